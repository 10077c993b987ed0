//! Counts, durations and untrusted text, as messages show them.

/// Users' and targets' text, with nothing left in it that a terminal or a CI log would obey.
pub fn inert(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}' => {
                plain.extend(letter.escape_unicode())
            }
            _ if letter.is_control() => plain.extend(letter.escape_default()),
            _ => plain.push(letter),
        }
    }
    // GitHub's runners obey `##[` anywhere in a line, and `::` only at its start, where no view puts such text.
    plain.replace("##[", "## [")
}

/// As [`inert`], cut to `most` characters.
pub fn brief(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => inert(&text[..end]) + "…",
        None => inert(text),
    }
}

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

pub fn dollars(cost: f64) -> String {
    if cost > 0.0 && cost < 0.01 {
        format!("${cost:.4}")
    } else {
        format!("${cost:.2}")
    }
}

/// One word of a command that a user may paste into a shell.
pub fn word(text: &str) -> String {
    shlex::try_quote(&inert(text))
        .map(String::from)
        .unwrap_or_default()
}
