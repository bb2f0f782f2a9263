//! Some notices as one message of a limited size. Sizes and places are in UTF-16 units, which is
//! the strictest way that a service counts.

use std::ops::Range;

use agentloop_text as text;

use crate::notify::notice::Notice;

pub struct Message {
    pub text: String,
    /// Where each notice's words are. Between them are only our own links.
    pub words: Vec<Range<usize>>,
}

impl Message {
    pub fn of(notices: &[Notice], limit: usize, escape: fn(char) -> String) -> Self {
        // Each may need an ellipsis, and a blank line after it.
        let share = limit / notices.len() - 3;
        let mut text = String::new();
        let mut words = Vec::new();
        for notice in notices {
            if !text.is_empty() {
                text += "\n\n";
            }
            let link = match &notice.link {
                Some(link) if link.len() < share => format!("\n{link}"),
                _ => String::new(),
            };
            let start = units(&text);
            text += &fit(&text::printable(&notice.text()), share - link.len(), escape);
            words.push(start..units(&text));
            text += &link;
        }
        Self { text, words }
    }
}

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

/// Never cuts inside an escape.
fn fit(text: &str, mut room: usize, escape: fn(char) -> String) -> String {
    let mut shown = String::new();
    for piece in text.chars().map(escape) {
        if units(&piece) > room {
            shown.push('…');
            break;
        }
        room -= units(&piece);
        shown += &piece;
    }
    shown
}
