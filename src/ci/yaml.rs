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

/// A step that runs `script`. `keys` holds its other keys, as lines of YAML.
pub fn shell_step(name: &str, keys: &str, script: &str) -> String {
    format!(
        "- name: {name}\n{}  run: |\n{}",
        indent(keys, 2),
        indent(script, 4)
    )
}
