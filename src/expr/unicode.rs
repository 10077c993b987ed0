//! Unicode normal forms and case folding.

use unicode_normalization::UnicodeNormalization;

/// NFKC, with plain quotes and hyphens for typographic ones, and without invisible characters.
pub fn normalize(text: &str) -> String {
    text.nfkd().filter_map(plain_char).nfc().collect()
}

/// One of the standard's normal forms.
pub fn normalize_to(text: &str, form: &str) -> Result<String, String> {
    match form {
        "NFC" => Ok(text.nfc().collect()),
        "NFD" => Ok(text.nfd().collect()),
        "NFKC" => Ok(text.nfkc().collect()),
        "NFKD" => Ok(text.nfkd().collect()),
        _ => Err(format!(
            "`{form}` is no normal form; use 'NFC', 'NFD', 'NFKC' or 'NFKD'"
        )),
    }
}

pub fn casefold(text: &str) -> String {
    caseless::default_case_fold_str(text)
}

/// The keyboard's character for a typographic one, and `None` for one that is not seen.
pub fn plain_char(character: char) -> Option<char> {
    match character {
        '\u{2018}'..='\u{201b}' | '\u{2bc}' => Some('\''),
        '\u{201c}'..='\u{201f}' => Some('"'),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => Some('-'),
        // The soft hyphen, zero-width characters, marks of direction, variation selectors and the byte-order mark.
        '\u{ad}'
        | '\u{200b}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}'
        | '\u{fe00}'..='\u{fe0f}'
        | '\u{feff}' => None,
        _ => Some(character),
    }
}
