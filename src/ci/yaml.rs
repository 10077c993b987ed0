//! The little that is needed to write YAML as text, which keeps its comments and its layout.

/// Quotes `text` as a JSON string, which is a YAML string too.
pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Indents every line, and ends each with a newline.
pub fn indent(text: &str, spaces: usize) -> String {
    text.lines()
        .map(|line| format!("{:spaces$}{line}\n", ""))
        .collect()
}
