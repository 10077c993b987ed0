//! Shortens and quotes values for messages, however large an answer is.

use std::io::Cursor;

use serde_json::Value;

pub const MAX_QUOTED_CHARS: usize = 300;
const TAIL_CHARS: usize = 240;

/// Cuts a text after [`MAX_QUOTED_CHARS`] characters, and marks the cut.
pub fn truncate(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// The start of a text, as a JSON string.
pub fn quote_text(text: &str) -> String {
    Value::String(truncate(text)).to_string()
}

/// The start of a value, as JSON.
pub fn quote(value: &Value) -> String {
    if let Value::String(text) = value {
        return quote_text(text);
    }
    // Writing stops when the buffer is full. It has room for one character more than is kept, at
    // four bytes each, so that `truncate` sees that something was cut.
    let mut buffer = [0; (MAX_QUOTED_CHARS + 1) * 4];
    let mut cursor = Cursor::new(&mut buffer[..]);
    let _fails_when_full = serde_json::to_writer(&mut cursor, value);
    let length = cursor.position() as usize;
    truncate(&String::from_utf8_lossy(&buffer[..length]))
}

/// The end of what a program printed, as a suffix for a message such as `exit 1`. It prefers
/// `stderr`, and is empty if the program printed nothing.
pub fn output_suffix(stderr: &str, stdout: &str) -> String {
    let mut output = stderr.trim();
    if output.is_empty() {
        output = stdout.trim();
    }
    if output.is_empty() {
        return String::new();
    }
    match output.char_indices().nth_back(TAIL_CHARS) {
        Some((start, _)) if start > 0 => format!(": …{}", quote_text(&output[start..])),
        _ => format!(": {}", quote_text(output)),
    }
}
