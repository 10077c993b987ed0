//! Secret values, and their removal from everything that is written or shown.
//!
//! A secret can leak in two kinds of disguise. Encodings such as base64 are few, so `encodings`
//! lists them and they are searched for beside the value. Escapes are too many to list, since
//! encoders differ in which characters they escape, so `unescape` undoes them in the text instead.

mod encodings;
mod unescape;

use std::{borrow::Cow, collections::BTreeSet, ops::Range};

use aho_corasick::AhoCorasick;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

pub use self::encodings::as_utf8_and_utf16;
use self::{encodings::written_forms, unescape::UnescapedText};

pub const REDACTED: &str = "[redacted]";
/// Escapes nest, as in a JSON log line that quotes a JSON body that holds a URL.
const MAX_ESCAPE_LAYERS: usize = 3;

#[derive(Default)]
pub struct Secrets {
    /// Finds every written form of every secret. It is `None` when there are no secrets.
    searcher: Option<AhoCorasick>,
}

/// A place in a JSON document that holds a secret.
struct SecretLocation {
    /// A JSON pointer to the value.
    pointer: String,
    /// Set if the value is an object, and the secret is in this key of it.
    key: Option<String>,
}

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let forms: BTreeSet<String> = values
            .into_iter()
            .flat_map(|value| written_forms(value.trim()))
            .collect();
        if forms.is_empty() {
            return Self::default();
        }
        Self {
            searcher: Some(AhoCorasick::new(forms).expect("secrets fit in memory")),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.searcher.is_none()
    }

    /// Replaces each secret with a mark. Secrets that overlap share one.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut spans = self.find(text.as_bytes(), MAX_ESCAPE_LAYERS);
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        spans.sort_by_key(|span| span.start);
        let mut clean = String::new();
        let mut handled = 0;
        for span in spans {
            let start = text.floor_char_boundary(span.start);
            let end = text.ceil_char_boundary(span.end);
            if start >= handled {
                clean += &text[handled..start];
                clean += REDACTED;
            }
            handled = handled.max(end);
        }
        clean += &text[handled..];
        Cow::Owned(clean)
    }

    /// Redacts every string in an observation or a fault, keys and paths included.
    ///
    /// It works on the value's JSON form. A secret such as `time` is also part of the format's own
    /// words, like the fault class `timeout`, which tell nothing and must stay. They are recognised
    /// by their effect: once one is redacted, the JSON no longer reads back as the same `T`.
    pub fn scrub<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        if self.is_empty() {
            return value;
        }
        let Ok(mut document) = serde_json::to_value(&value) else {
            return value;
        };
        let mut locations = Vec::new();
        self.locate(&document, String::new(), &mut locations);
        if locations.is_empty() {
            return value;
        }
        if let Some(clean) = self.try_redact(&mut document, &locations) {
            return clean;
        }
        // Some location belongs to the format, so redact each that can be redacted by itself.
        let mut cleanest = value;
        for location in locations.chunks(1) {
            if let Some(cleaner) = self.try_redact(&mut document, location) {
                cleanest = cleaner;
            }
        }
        cleanest
    }

    /// The spans of `bytes` that hold a secret, under at most `layers` layers of escapes.
    fn find(&self, bytes: &[u8], layers: usize) -> Vec<Range<usize>> {
        let Some(searcher) = &self.searcher else {
            return Vec::new();
        };
        let mut spans: Vec<_> = searcher
            .find_overlapping_iter(bytes)
            .map(|found| found.range())
            .collect();
        if layers > 0
            && let Some(unescaped) = UnescapedText::new(bytes)
        {
            for span in self.find(unescaped.bytes(), layers - 1) {
                spans.push(unescaped.source_span(span));
            }
        }
        spans
    }

    fn appear_in(&self, text: &str) -> bool {
        !self.find(text.as_bytes(), MAX_ESCAPE_LAYERS).is_empty()
    }

    /// Lists the locations below `pointer`. Inner ones come first, so that each is redacted before a
    /// key on its path changes.
    fn locate(&self, value: &Value, pointer: String, locations: &mut Vec<SecretLocation>) {
        match value {
            Value::String(text) if self.appear_in(text) => {
                locations.push(SecretLocation { pointer, key: None });
            }
            Value::Number(number) if self.appear_in(&number.to_string()) => {
                locations.push(SecretLocation { pointer, key: None });
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.locate(item, format!("{pointer}/{index}"), locations);
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    let step = key.replace('~', "~0").replace('/', "~1");
                    self.locate(field, format!("{pointer}/{step}"), locations);
                    if self.appear_in(key) {
                        locations.push(SecretLocation {
                            pointer: pointer.clone(),
                            key: Some(key.clone()),
                        });
                    }
                }
            }
            _ => {}
        }
    }

    /// Redacts these locations if the result survives a round trip through `T`, and returns that
    /// `T`. Otherwise the document is left as it was.
    fn try_redact<T: Serialize + DeserializeOwned>(
        &self,
        document: &mut Value,
        locations: &[SecretLocation],
    ) -> Option<T> {
        let mut redacted = document.clone();
        for location in locations {
            self.redact_at(&mut redacted, location);
        }
        let clean = T::deserialize(&redacted).ok()?;
        if serde_json::to_value(&clean).ok()? != redacted {
            return None;
        }
        *document = redacted;
        Some(clean)
    }

    fn redact_at(&self, document: &mut Value, location: &SecretLocation) {
        match (document.pointer_mut(&location.pointer), &location.key) {
            (Some(Value::Object(fields)), Some(key)) => {
                if let Some(field) = fields.remove(key) {
                    fields.insert(self.redact(key).into(), field);
                }
            }
            (Some(Value::String(text)), None) => *text = self.redact(text).into(),
            (Some(number), None) => *number = REDACTED.into(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use base64::{
        Engine,
        engine::general_purpose::{STANDARD, URL_SAFE},
    };
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

    use super::*;
    use crate::format::{Answer, Fault, FaultClass, FileState, Observation};

    const VALUE: &str = "sk-9f/Qé+\"x<y z>?~~~7Kd02mB";

    fn secrets(value: &str) -> Secrets {
        Secrets::new([value.to_owned()])
    }

    #[test]
    fn every_escaped_form_is_removed_whole() {
        let json = |text: &str| {
            serde_json::to_string(text)
                .unwrap()
                .strip_prefix('"')
                .unwrap()
                .strip_suffix('"')
                .unwrap()
                .to_owned()
        };
        let url = utf8_percent_encode(VALUE, NON_ALPHANUMERIC).to_string();
        let forms = [
            VALUE.into(),
            json(VALUE),
            json(&json(VALUE)),
            json(VALUE)
                .replace('é', r"\u00e9")
                .replace('/', r"\/")
                .replace('<', r"\u003c"),
            url.replace("%2F", "%2f").replace("%20", "+"),
            url.replace('%', "%25"),
            VALUE
                .replace('"', "&quot;")
                .replace('<', "&#60;")
                .replace('>', "&#x3e;"),
            VALUE.replace("7K", "7\r\nK"),
            hex::encode(VALUE),
        ];
        for form in forms {
            assert_eq!(
                secrets(VALUE).redact(&format!("a\\n%41 {form} é\n")),
                "a\\n%41 [redacted] é\n",
                "{form}"
            );
        }
    }

    #[test]
    fn colours_within_a_secret_do_not_hide_it() {
        for colour in ["\x1b[01;31m\x1b[K", "\x1b(B\x1b[m", r"\u001b[38;5;2m"] {
            let text = format!("\x1b[1m<{}>", VALUE.replace("7K", &format!("7{colour}K")));
            assert_eq!(secrets(VALUE).redact(&text), "\x1b[1m<[redacted]>");
        }
    }

    #[test]
    fn utf16_is_found_in_either_byte_order_and_within_base64() {
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<_> = VALUE.encode_utf16().flat_map(to_bytes).collect();
            let text = String::from_utf8_lossy(&bytes);
            assert_eq!(secrets(VALUE).redact(&text), REDACTED);
            let encoded = STANDARD.encode(&bytes);
            let left = secrets(VALUE).redact(&encoded).replace(REDACTED, "");
            assert!(left.len() <= 3, "{left}");
        }
    }

    #[test]
    fn base64_is_found_at_any_alignment_and_across_lines() {
        for (before, engine) in ["", "u", "u:", "user:"]
            .into_iter()
            .flat_map(|before| [(before, STANDARD), (before, URL_SAFE)])
        {
            let text = engine.encode(format!("{before}{VALUE}\n"));
            for text in [text.clone(), format!("{}\n{}", &text[..20], &text[20..])] {
                let clean = secrets(VALUE).redact(&text).replace(REDACTED, "");
                assert!(
                    clean.len() <= before.len() * 4 / 3 + 6,
                    "{text} left {clean}"
                );
            }
        }
    }

    #[test]
    fn overlapping_secrets_leave_nothing_and_other_text_is_kept() {
        let both = Secrets::new(["abcdef12".into(), "ef12ghij".into(), String::new()]);
        assert_eq!(both.redact("<abcdef12ghij>"), "<[redacted]>");
        assert!(matches!(both.redact("abcdef1 \\n %zz"), Cow::Borrowed(_)));
    }

    #[test]
    fn scrubbing_reaches_keys_and_spares_the_format() {
        let files = [("out/text-1".to_owned(), FileState::Text("a text".into()))].into();
        let clean = secrets("text").scrub(Observation {
            turns: vec![Answer::saying("text")],
            files,
            ..Observation::default()
        });
        assert_eq!(clean.turns[0].stdout, REDACTED);
        assert_eq!(
            clean.files["out/[redacted]-1"],
            FileState::Text("a [redacted]".into())
        );
        let clean = secrets("stdout").scrub(Answer::saying("on stdout"));
        assert_eq!(clean.stdout, "on [redacted]");
        let clean = secrets("time").scrub(Fault::new(FaultClass::Timeout, "no time"));
        assert_eq!(
            (clean.class, &*clean.message),
            (FaultClass::Timeout, "no [redacted]")
        );
    }
}
