//! The values by which people answer for a deferral, a waiver or a gate: an owner, a reason and a last day.

use jiff::civil::Date;

use super::reader::Reader;
use crate::manifest::{parse::tree::Node, suggest::quoted};

/// Words that mark a text as unfinished, even when more follows them.
const TODO_MARKS: &[&str] = &["tbd", "tba", "tbc", "todo", "fixme", "xxx"];

/// Whole texts that say nothing, reduced to their lower-case letters and digits.
const NON_ANSWERS: &[&str] = &[
    "",
    "x",
    "na",
    "none",
    "null",
    "nobody",
    "noone",
    "someone",
    "somebody",
    "unknown",
    "unassigned",
    "later",
    "pending",
    "placeholder",
    "changeme",
    "tobedetermined",
    "tobedecided",
    "tobedone",
];

/// Reads the text at `key`, which must really say something.
pub fn read_statement(reader: &mut Reader, table: &Node, key: &str) -> String {
    let Some(text) = table.text(key) else {
        return String::new();
    };
    if is_placeholder(text) {
        let message = if text.trim().is_empty() {
            format!("`{key}` is blank")
        } else {
            format!("`{key}` is a placeholder, {}", quoted(text))
        };
        let help = match key {
            "owner" => "name the team or role that answers for it",
            _ => "say it in a sentence",
        };
        reader.error(table.place_of(key), message, help);
    }
    text.trim().into()
}

fn is_placeholder(text: &str) -> bool {
    let text = text.trim();
    // "TODO: find an owner" is a placeholder; "todo-app team" is not.
    let first_word = text.split_whitespace().next().unwrap_or_default();
    let starts_with_mark = TODO_MARKS.contains(&letters_of(first_word).as_str())
        && (first_word.ends_with(':') || first_word == first_word.to_uppercase());
    // "<owner>" is left from a template; "<qa@example.com>" is an address.
    let is_template_field = text.starts_with('<') && text.ends_with('>') && !text.contains('@');
    let letters = letters_of(text);
    let says_nothing =
        TODO_MARKS.contains(&letters.as_str()) || NON_ANSWERS.contains(&letters.as_str());
    starts_with_mark || is_template_field || says_nothing
}

fn letters_of(text: &str) -> String {
    let letters: String = text
        .chars()
        .filter(|character| character.is_alphanumeric())
        .collect();
    letters.to_lowercase()
}

/// Reads `expires`, the last day on which a deferral or a waiver holds.
pub fn read_expiry(reader: &mut Reader, table: &Node) -> Option<Date> {
    let text = table.text("expires")?;
    let date = text
        .parse()
        .map_err(|_| format!("`expires` must be a date, not {}", quoted(text)));
    reader.ok_or_error(date, table.place_of("expires"), "write it as YYYY-MM-DD")
}
