//! Masking text that leaves for good, so that nothing need be put back.

use crate::find::find;
use crate::mask::OUTPUT_MASK;

/// The text without the secrets that can be told by their look.
pub fn masked(text: &str) -> String {
    let mut masked = text.to_owned();
    for place in find(text).into_iter().rev() {
        masked.replace_range(place, OUTPUT_MASK);
    }
    masked
}
