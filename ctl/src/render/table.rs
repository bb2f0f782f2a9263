//! Tables, and the values in their cells.

use agentloop_text as text;
use comfy_table::{Table, presets};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::render::lines::raw;

/// Columns line up by display width, in which Thai's vowel and tone marks take none.
pub fn table<const N: usize>(
    header: Option<[&str; N]>,
    rows: impl IntoIterator<Item = [String; N]>,
) {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if let Some(header) = header {
        table.set_header(header);
    }
    for row in rows {
        table.add_row(row.map(|cell| text::printable(&cell).replace('\t', " ")));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    raw(table.trim_fmt() + "\n");
}

/// The first words of a text, in at most this many columns.
pub fn cell(text: &str, width: usize) -> String {
    // One column can take many bytes, where marks are stacked on a letter.
    let start = text::printable(&text::one_line(text, width * 12));
    console::truncate_str(&start, width, "…").into()
}

/// An RFC 3339 time in this machine's zone. Anything else, such as no time yet, stays as it is.
pub fn local_time(time: &str) -> String {
    let Ok(instant) = time.parse::<Timestamp>() else {
        return time.into();
    };
    let local = TimeZone::system().to_datetime(instant);
    local.strftime("%Y-%m-%d %H:%M:%S").to_string()
}
