//! JSON on stdout.

use std::io::{self, IsTerminal};

use agentloop_text as text;
use serde_json::Value;

use crate::render::lines::raw;

pub fn json(value: &Value) {
    print_escaped(&format!("{value:#}\n"));
}

/// A JSON array that is printed as it grows, one element to a line.
#[derive(Default)]
pub struct JsonArray {
    has_begun: bool,
}

impl JsonArray {
    pub fn push(&mut self, value: &Value) {
        let before = if self.has_begun { "," } else { "[" };
        self.has_begun = true;
        print_escaped(&format!("{before}\n{value}"));
    }

    pub fn finish(self) {
        raw(if self.has_begun { "\n]\n" } else { "[]\n" });
    }
}

fn print_escaped(json: &str) {
    // Windows PowerShell reads a pipe in the console's code page, and escapes survive that.
    let ascii_only = cfg!(windows) && !io::stdout().is_terminal();
    let mut shown = String::new();
    for character in json.chars() {
        // Below this, JSON has already escaped what needs it.
        let is_plain = character < '\x7f';
        if !is_plain && (ascii_only || text::steers_terminals(character)) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                shown += &format!("\\u{unit:04x}");
            }
        } else {
            shown.push(character);
        }
    }
    raw(shown);
}
