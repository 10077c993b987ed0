//! Counts, durations and untrusted text, as messages show them.

/// Escapes whatever a terminal or a CI log would obey in a user's or a target's text.
pub fn inert(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if alters_layout(character) {
            escaped.extend(character.escape_unicode());
        } else if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    // GitHub's runners obey `##[` anywhere in a line, and `::` only at its start, where no view puts such text.
    escaped.replace("##[", "## [")
}

/// Whether this is one of Unicode's bidirectional controls, or its line or paragraph separator.
fn alters_layout(character: char) -> bool {
    matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// Cuts `text` to `max_characters`, and makes it [`inert`].
pub fn brief(text: &str, max_characters: usize) -> String {
    match text.char_indices().nth(max_characters) {
        Some((end, _)) => inert(&text[..end]) + "…",
        None => inert(text),
    }
}

/// A number with its noun, such as `1 case` or `2 launches`.
pub fn count(number: usize, noun: &str) -> String {
    let ending = if number == 1 {
        ""
    } else if noun.ends_with("ch") {
        "es"
    } else {
        "s"
    };
    format!("{number} {noun}{ending}")
}

pub fn duration(milliseconds: u64) -> String {
    match milliseconds {
        0..1_000 => format!("{milliseconds} ms"),
        1_000..120_000 => format!("{:.1} s", milliseconds as f64 / 1e3),
        _ => format!("{} min", (milliseconds + 30_000) / 60_000),
    }
}

/// A cost below a cent gets more digits, so that it does not read as free.
pub fn dollars(cost: f64) -> String {
    if cost > 0.0 && cost < 0.01 {
        format!("${cost:.4}")
    } else {
        format!("${cost:.2}")
    }
}

/// Quotes `text` as one word of a command that a user may paste into a shell.
pub fn word(text: &str) -> String {
    shlex::try_quote(&inert(text))
        .map(String::from)
        .unwrap_or_default()
}

/// Cuts the middle of a text that is over `max_bytes`, and says how many bytes went. Both ends stay, since a
/// conclusion or an error tends to come last.
pub fn keep_ends(text: &str, max_bytes: usize) -> (String, usize) {
    if text.len() <= max_bytes {
        return (text.into(), 0);
    }
    let tail_bytes = max_bytes / 3;
    let head_end = text.floor_char_boundary(max_bytes - tail_bytes);
    let tail_start = text.ceil_char_boundary(text.len() - tail_bytes);
    let cut = tail_start - head_end;
    let head = &text[..head_end];
    let tail = &text[tail_start..];
    (format!("{head}\n[… {cut} bytes cut …]\n{tail}"), cut)
}
