//! The ways of writing a secret that undoing escapes does not turn back into it.

use base64::{
    Engine,
    engine::general_purpose::{GeneralPurpose, STANDARD_NO_PAD, URL_SAFE_NO_PAD},
};

/// A shorter piece of an encoding would turn up by chance.
const MIN_ENCODED_LENGTH: usize = 6;

/// The value itself, and each other form to search for. None of them is empty.
pub fn written_forms(value: &str) -> Vec<String> {
    let mut forms = vec![
        value.to_owned(),
        // A URL's query writes a space as `+`.
        value.replace(' ', "+"),
        // Unescaped text has lost its line breaks, the secret's own among them.
        value.replace(['\r', '\n'], ""),
        // A shell ends a quoted word in order to write a quote.
        value.replace('\'', r"'\''"),
    ];
    forms.retain(|form| !form.is_empty());

    let mut encoded = Vec::new();
    for bytes in as_utf8_and_utf16(value) {
        // Output is read as UTF-8, whatever it was written in.
        encoded.push(String::from_utf8_lossy(&bytes).into_owned());
        encoded.push(hex::encode(&bytes));
        encoded.push(hex::encode_upper(&bytes));
        for offset in 0..3 {
            encoded.push(base64_at_offset(&bytes, offset, &STANDARD_NO_PAD));
            encoded.push(base64_at_offset(&bytes, offset, &URL_SAFE_NO_PAD));
        }
    }
    encoded.retain(|form| form.len() >= MIN_ENCODED_LENGTH);

    forms.append(&mut encoded);
    forms
}

pub fn as_utf8_and_utf16(value: &str) -> [Vec<u8>; 3] {
    [
        value.as_bytes().to_vec(),
        value.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        value.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ]
}

/// How the value appears in the base64 of a longer text.
///
/// Base64 encodes groups of three bytes, so the value looks different at each `offset` into a group.
/// A character holds six bits, and those at either end mix in bits of the neighbouring bytes. Only
/// the characters that the value alone decides are returned.
fn base64_at_offset(value: &[u8], offset: usize, engine: &GeneralPurpose) -> String {
    let mut bytes = vec![0; offset];
    bytes.extend_from_slice(value);
    let start = (offset * 8).div_ceil(6);
    let end = bytes.len() * 8 / 6;
    let text = engine.encode(bytes);
    text.get(start..end).unwrap_or_default().into()
}
