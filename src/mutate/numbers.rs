//! Finds the amounts in a passage, and moves each far enough for a case to show it.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::prose::pattern;

const ORDINAL_ENDINGS: [&str; 4] = ["st", "nd", "rd", "th"];

/// Each amount in a masked passage, with the number to put in its place.
pub fn moved_amounts(visible: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    // The whole word, so that `v2`, `utf-8`, `1.2.3`, `2024-01-31` and `2>&1` are seen not to be amounts.
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[\w#&\\/>-]*[0-9](?:[.,:]?[\w&/>-])*"));
    static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^[->]?((?:0|[1-9][0-9]*(?:,[0-9]{3})*)(?:\.[0-9]+)?)(?:-?[A-Za-z]+)?$")
    });
    WORD.find_iter(visible).filter_map(|word| {
        let amount = AMOUNT.captures(word.as_str())?.get(1)?;
        if ORDINAL_ENDINGS.contains(&&word.as_str()[amount.end()..]) {
            return None;
        }
        let span = word.start() + amount.start()..word.start() + amount.end();
        Some((span, moved(amount.as_str(), &visible[word.end()..])?))
    })
}

/// The amount doubled, since a model would not show a step of one. Zero becomes one, and a share that would pass its
/// whole is halved. `following` is the text after the amount, which tells whether it is a percentage.
///
/// The arithmetic is in units of the last decimal place, so the new number is written like the old. One that is too
/// long for that is left alone.
fn moved(amount: &str, following: &str) -> Option<String> {
    let places = match amount.split_once('.') {
        Some((_, fraction)) => fraction.len(),
        None => 0,
    };
    let old: u64 = amount.replace([',', '.'], "").parse().ok()?;
    let one = 10u64.checked_pow(places as u32)?;
    let is_percentage = following.starts_with('%');
    let whole = if is_percentage {
        one.checked_mul(100)?
    } else {
        one
    };
    let is_share = (is_percentage || places > 0) && old <= whole;
    let new = if old == 0 {
        one
    } else if is_share && old > whole / 2 {
        old / 2
    } else {
        old.checked_mul(2)?
    };
    let mut integer_part = (new / one).to_string();
    if amount.contains(',') {
        group_thousands(&mut integer_part);
    }
    if places == 0 {
        return Some(integer_part);
    }
    Some(format!("{integer_part}.{:0places$}", new % one))
}

fn group_thousands(digits: &mut String) {
    let mut at = digits.len();
    while at > 3 {
        at -= 3;
        digits.insert(at, ',');
    }
}
