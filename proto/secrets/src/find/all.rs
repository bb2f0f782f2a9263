//! All the rules together.

use std::ops::Range;

use super::{address, named, private_key, vendor};
use crate::mask::MASK_START;

/// The places of the secrets, in order. None overlaps another or holds the end of a line, so a
/// masked file has the same lines as the real one.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut places = vendor::find(text);
    places.extend(private_key::find(text));
    places.extend(address::find(text));
    places.extend(named::find(text));
    for place in &mut places {
        // U+FFFD stands for bytes that could not be put back from the text.
        if let Some(end) = text[place.clone()].find(['\r', '\n', '\u{fffd}']) {
            place.end = place.start + end;
        }
    }
    places.retain(|place| !place.is_empty() && !text[place.clone()].contains(MASK_START));
    merged(places)
}

/// In order, with those that overlap made into one.
pub fn merged(mut places: Vec<Range<usize>>) -> Vec<Range<usize>> {
    places.sort_by_key(|place| place.start);
    let mut merged: Vec<Range<usize>> = Vec::new();
    for place in places {
        match merged.last_mut() {
            Some(last) if place.start < last.end => last.end = last.end.max(place.end),
            _ => merged.push(place),
        }
    }
    merged
}
