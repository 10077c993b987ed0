//! Says where what was wanted and what was seen differ, when quoting them would not show it.

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::quote::MAX_QUOTED_CHARS;
use crate::expr::{plain_char, same};

/// The most characters of a difference that are listed.
const SHOWN_CHARS: usize = 4;
/// How much of an answer is searched for a look-alike.
const SEARCHED_CHARS: usize = 100_000;

/// Explains the first difference between two values that should be equal, if it is hard to see.
pub fn between(wanted: &Value, seen: &Value) -> Option<String> {
    match (wanted, seen) {
        (Value::String(wanted), Value::String(seen)) => between_texts(wanted, seen),
        (Value::Array(wanted), Value::Array(seen)) => {
            let mut pairs = wanted.iter().zip(seen).enumerate();
            let (index, (wanted, seen)) = pairs.find(|(_, (a, b))| !same(a, b))?;
            Some(format!("in item {index}, {}", between(wanted, seen)?))
        }
        (Value::Object(wanted), Value::Object(seen)) => wanted.iter().find_map(|(key, wanted)| {
            Some(format!("in `{key}`, {}", between(wanted, seen.get(key)?)?))
        }),
        _ => None,
    }
}

/// Explains why `seen` does not contain `part`, if it seems to.
pub fn within(part: &Value, seen: &Value) -> Option<String> {
    match (part, seen) {
        (Value::String(part), Value::String(seen)) if !seen.contains(part) => {
            let (shape, offsets) = appearance(seen);
            let (part_shape, _) = appearance(part);
            let start = shape.find(&part_shape)?;
            let end = *offsets.get(start + part_shape.len()).unwrap_or(&seen.len());
            between_texts(part, &seen[*offsets.get(start)?..end])
        }
        (Value::Array(parts), _) => parts.iter().find_map(|part| within(part, seen)),
        (_, Value::Array(items)) if !items.contains(part) => {
            items.iter().find_map(|item| between(part, item))
        }
        (Value::Object(_), _) => between(part, seen),
        _ => None,
    }
}

fn between_texts(wanted: &str, seen: &str) -> Option<String> {
    let position = common_length(wanted.chars(), seen.chars());
    let wanted_rest: Vec<char> = wanted.chars().skip(position).take(SEARCHED_CHARS).collect();
    let seen_rest: Vec<char> = seen.chars().skip(position).take(SEARCHED_CHARS).collect();
    let suffix = common_length(wanted_rest.iter().rev(), seen_rest.iter().rev());
    let wanted_part = &wanted_rest[..wanted_rest.len() - suffix];
    let seen_part = &seen_rest[..seen_rest.len() - suffix];

    // A letter of another script, such as a Cyrillic "а", takes the place of one that looks the same.
    let is_swapped_letter =
        matches!((wanted_part, seen_part), ([a], [b]) if a.is_ascii() != b.is_ascii());
    let is_hidden = position >= MAX_QUOTED_CHARS
        || is_swapped_letter
        || appearance(wanted).0.trim() == appearance(seen).0.trim();
    if wanted == seen || !is_hidden {
        return None;
    }
    Some(format!(
        "at character {}, wanted {} and saw {}",
        position + 1,
        code_points(wanted_part),
        code_points(seen_part)
    ))
}

fn common_length<T: PartialEq>(a: impl Iterator<Item = T>, b: impl Iterator<Item = T>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

/// What a text looks like, with the offset in the text of each of its bytes.
fn appearance(text: &str) -> (String, Vec<usize>) {
    let mut shape = String::new();
    let mut offsets = Vec::new();
    for (offset, character) in text.char_indices().take(SEARCHED_CHARS) {
        for plain in character.nfkd().filter_map(plain_char) {
            if plain.is_whitespace() {
                if !shape.ends_with(' ') {
                    shape.push(' ');
                }
            } else if !plain.is_control() {
                shape.push(plain);
            }
        }
        offsets.resize(shape.len(), offset);
    }
    (shape, offsets)
}

fn code_points(characters: &[char]) -> String {
    if characters.is_empty() {
        return "nothing".into();
    }
    let shown = &characters[..characters.len().min(SHOWN_CHARS)];
    let codes: Vec<_> = shown
        .iter()
        .map(|c| format!("U+{:04X}", *c as u32))
        .collect();
    let more = if shown.len() < characters.len() {
        " …"
    } else {
        ""
    };
    format!("{:?} ({}{more})", String::from_iter(shown), codes.join(" "))
}
