//! Everything that is printed passes through here, so text from specs, models and checks cannot steer a terminal.

mod progress;

use std::io;
use std::io::{IsTerminal, Write};

use agentloop_text as text;
use comfy_table::{Table, presets};
pub use progress::Progress;
use serde_json::Value;

/// A reader that has gone, as `head` does, is no error.
pub fn raw(bytes: impl AsRef<[u8]>) {
    let _ = io::stdout().lock().write_all(bytes.as_ref());
}

/// A result, on stdout.
pub fn line(text: impl AsRef<str>) {
    raw(text::printable(text.as_ref()) + "\n");
}

/// Progress or an error, on stderr.
pub fn note(text: impl AsRef<str>) {
    let _ = io::stderr()
        .lock()
        .write_all((text::printable(text.as_ref()) + "\n").as_bytes());
}

pub fn notes(notes: &[String]) {
    notes.iter().for_each(|text| note(format!("note: {text}")));
}

pub fn json(value: &Value) {
    json_text(&format!("{value:#}\n"));
}

/// A JSON array that is printed as it grows, one element to a line.
#[derive(Default)]
pub struct JsonArray {
    has_begun: bool,
}

impl JsonArray {
    pub fn push(&mut self, value: &Value) {
        json_text(&format!(
            "{}\n{value}",
            if std::mem::replace(&mut self.has_begun, true) {
                ","
            } else {
                "["
            }
        ));
    }

    pub fn finish(self) {
        raw(if self.has_begun { "\n]\n" } else { "[]\n" });
    }
}

fn json_text(json: &str) {
    // Windows PowerShell reads a pipe in the console's code page, and escapes survive that.
    let ascii_only = cfg!(windows) && !io::stdout().is_terminal();
    let mut shown = String::new();
    for character in json.chars() {
        if character < '\x7f' || !ascii_only && !text::steers_terminals(character) {
            shown.push(character);
        } else {
            shown.extend(
                character
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04x}")),
            );
        }
    }
    raw(shown);
}

/// Columns line up by display width, in which Thai's vowel and tone marks take none.
pub fn table<const N: usize>(
    header: Option<[&str; N]>,
    rows: impl IntoIterator<Item = [String; N]>,
) {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    header.map(|header| table.set_header(header));
    table.add_rows(
        rows.into_iter()
            .map(|row| row.map(|cell| text::printable(&cell).replace('\t', " "))),
    );
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    raw(table.trim_fmt() + "\n");
}

/// The first words of a text, in at most this many columns.
pub fn cell(text: &str, width: usize) -> String {
    console::truncate_str(
        &text::printable(&text::one_line(text, width * 12)),
        width,
        "…",
    )
    .into()
}

/// An RFC 3339 time in this machine's zone.
pub fn local_time(time: &str) -> String {
    let local = time
        .parse()
        .map(|time| jiff::tz::TimeZone::system().to_datetime(time));
    local.map_or(time.into(), |local| {
        local.strftime("%Y-%m-%d %H:%M:%S").to_string()
    })
}
