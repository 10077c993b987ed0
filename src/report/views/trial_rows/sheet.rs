//! CSV in which a spreadsheet finds no formula.

use std::io::{self, Write};

use serde_json::Value;

use crate::text::inert;

/// Without it, Excel does not read the file as UTF-8.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Excel's cells hold 32,767 UTF-16 units. What is beyond can spill into a new cell, and begin a formula there.
const MAX_CELL_UNITS: usize = 32_000;
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// Text is always quoted, since spreadsheets may also split at semicolons and tabs.
pub fn write_line(
    sink: &mut dyn Write,
    cells: impl IntoIterator<Item = impl AsRef<[u8]>>,
) -> io::Result<()> {
    // It is written to memory first, so that a closed pipe stays recognisable as that.
    let mut line = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(Vec::new());
    line.write_record(cells)?;
    sink.write_all(&line.into_inner().map_err(|error| error.into_error())?)
}

/// A list is written as JSON, and null as nothing.
pub fn cell(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::String(text) => without_formula(cut(escape_controls(&text))),
        Value::Array(_) | Value::Object(_) => cut(value.to_string()),
    }
}

/// A cell may have line breaks and tabs.
fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for piece in text.replace("\r\n", "\n").split_inclusive(['\n', '\t']) {
        let body = piece.trim_end_matches(['\n', '\t']);
        escaped += &inert(body);
        escaped += &piece[body.len()..];
    }
    escaped
}

fn cut(text: String) -> String {
    let mut units = 0;
    for (start, character) in text.char_indices() {
        units += character.len_utf16();
        if units > MAX_CELL_UNITS {
            return format!("{}[… {} bytes cut]", &text[..start], text.len() - start);
        }
    }
    text
}

/// A leading apostrophe marks a cell as text. A negative number is no formula, and is left for data frames to read.
fn without_formula(text: String) -> String {
    let is_negative_number = text.starts_with('-') && text.parse::<f64>().is_ok_and(f64::is_finite);
    if text.trim_start().starts_with(FORMULA_STARTS) && !is_negative_number {
        format!("'{text}")
    } else {
        text
    }
}
