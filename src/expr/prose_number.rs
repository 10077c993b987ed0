//! Reads the one number in a text, as it is written in English, and refuses to guess.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Number;

use super::numbers::parse_number;

/// Anything that looks like a number, with what stands around it and may change its meaning.
static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
        # Digits in a name, such as H2O or GPT-4, are no number.
        [A-Za-z]+ -? [0-9] (?: [.-]? [A-Za-z0-9] )*
        | [A-Za-z] \.+
        | (?<open> \( )?
          (?<minus> [-−–] | (?i: \b (?:minus|negative) \s+ ) )?
          [*_`\\]* (?: \p{Sc} \x20? )? (?<late_minus> [-−–] )?
          (?<digits> \.? [0-9]+ (?: [.,'’\u{a0}\u{2009}\u{202f}] [0-9]+ )* (?: [eE] [+-]? [0-9]+ )? )
          (?<scale>
            \x20? [\p{No}万萬億亿千百] | (?: [kKmMBT] | bn | mn ) \b
            | [*_`\s-]* (?i: hundred|thousand|million|billion|trillion|dozen|lakh|crore|bn\b )
          )?
          (?<close> \) )?",
    )
});

/// Digits in groups of three, or the Indian way, or in none; and a point before any fraction.
static UNAMBIGUOUS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^
        (?: [0-9]* | [1-9][0-9]{0,2} (?: [^0-9.eE] [0-9]{3} )+ | [1-9][0-9]? (?: ,[0-9]{2} )+ ,[0-9]{3} )
        (?: \. [0-9]+ )? (?: [eE] [+-]? [0-9]+ )? $",
    )
});

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// The only number in a text, or why there is none.
pub fn number_in(text: &str) -> Result<Number, String> {
    // LaTeX writes a separator as `{,}`.
    let text = text.replace("{,}", ",");
    let mut numbers = CANDIDATE
        .captures_iter(&text)
        .filter(|found| found.name("digits").is_some());
    match (numbers.next(), numbers.next()) {
        (None, _) => Err("there is no number".into()),
        (Some(only), None) => read(&only),
        (Some(first), Some(second)) => Err(format!(
            "there are several numbers, such as {:.40} and {:.40}",
            &first["digits"], &second["digits"]
        )),
    }
}

/// As [`number_in`], for a text that has signs and marks beside its number, but no words.
pub fn lone_number(text: &str) -> Option<Number> {
    if let Some(plain) = parse_number(text.trim()) {
        return Some(plain);
    }
    if text.contains(|character: char| character.is_alphabetic() || "<>≤≥≠".contains(character))
    {
        return None;
    }
    number_in(text).ok()
}

fn read(found: &Captures) -> Result<Number, String> {
    let has = |name| found.name(name).is_some();
    let digits = &found["digits"];
    let doubt = if !UNAMBIGUOUS.is_match(digits) {
        "its separators can be read in more than one way"
    } else if has("scale") {
        "what follows the digits may change their value"
    } else if has("open") && has("close") && !has("minus") {
        "brackets may mean that it is negative"
    } else {
        let mut plain = digits.replace(|c: char| !c.is_ascii_digit() && !".eE+-".contains(c), "");
        if has("minus") || has("late_minus") {
            plain.insert(0, '-');
        }
        return parse_number(&plain).ok_or_else(|| "the number is out of range".into());
    };
    Err(format!("`{:.40}` is ambiguous: {doubt}", &found[0]))
}
