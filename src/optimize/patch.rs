//! Writes the change to one file as a patch that `git apply` and `run --patch` accept.

use diffy::PatchFormatter;
use serde_json::Value;

/// It has no `diff --git` line: with one, `git apply` in a root below the top of the repository would skip the file.
pub fn unified_diff(file: &str, old: &str, new: &str) -> String {
    let formatter = PatchFormatter::new().suppress_blank_empty(false);
    let diff = formatter
        .fmt_patch(&diffy::create_patch(old, new))
        .to_string();
    // The two header lines are not diffy's, which garbles a quoted name that is not ASCII.
    let hunks = diff.splitn(3, '\n').nth(2).unwrap_or_default();
    let old_name = quoted_if_needed(format!("a/{file}"));
    let new_name = quoted_if_needed(format!("b/{file}"));
    format!("--- {old_name}\n+++ {new_name}\n{hunks}")
}

fn quoted_if_needed(name: String) -> String {
    if name.contains(['"', '\\', '\t', '\n', '\r']) {
        Value::from(name).to_string()
    } else {
        name
    }
}
