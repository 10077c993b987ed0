//! Replaces the `description` in a skill's front matter, and leaves every other byte of the file alone.

use std::ops::Range;

use serde_json::Value;

use super::reply::{inside_tags, normalized};

pub const OPENING_TAG: &str = "<new-description>";
pub const CLOSING_TAG: &str = "</new-description>";
/// The limit of the Agent Skills specification.
pub const MOST_CHARACTERS: usize = 1024;

/// Where the entry stands: from its key to the end of its last line that is not blank, without the line break.
pub fn entry(text: &str) -> Option<Range<usize>> {
    let mut lines = text.split_inclusive('\n');
    let fence = lines.next()?;
    if normalized(fence).trim_end() != "---" {
        return None;
    }
    let mut start = fence.len();
    let mut found: Option<Range<usize>> = None;
    for line in lines {
        let end = start + line.trim_end().len();
        match &mut found {
            Some(_) if line.trim().is_empty() => {}
            Some(entry) if line.starts_with([' ', '\t']) => entry.end = end,
            Some(_) => return found,
            None if line.starts_with("description:") => found = Some(start..end),
            None if line.trim_end() == "---" => return None,
            None => {}
        }
        start += line.len();
    }
    None
}

/// The original with the reply as its description, or why the reply is none.
pub fn new_file(reply: &str, original: &str) -> Result<String, &'static str> {
    let reply = normalized(reply);
    let words: Vec<_> = inside_tags(&reply, OPENING_TAG, CLOSING_TAG)?
        .split_whitespace()
        .collect();
    if words.contains(&"---") && words.contains(&"description:") {
        return Err("the reply is a whole file, and only the description was asked for");
    }
    let description = words.join(" ");
    if description.is_empty() {
        return Err("the reply holds no description");
    }
    if description.chars().count() > MOST_CHARACTERS {
        return Err("the description is longer than a skill's may be");
    }
    let mut text = original.to_owned();
    let entry = entry(original).expect("the goal requires a description");
    // A JSON string is a YAML string too, whatever colons and quotes it has.
    text.replace_range(entry, &format!("description: {}", Value::from(description)));
    Ok(text)
}
