//! Secret values, and their removal from everything that is written or shown.

use std::{borrow::Cow, collections::BTreeSet, ops::Range, sync::LazyLock};

use aho_corasick::AhoCorasick;
use base64::{
    Engine,
    engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD},
};
use regex::bytes::Regex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

const MARK: &str = "[redacted]";
/// A shorter piece of an encoding would turn up by chance.
const SHORTEST_ENCODED: usize = 6;
/// Escapes within escapes, as in a JSON log line that quotes a JSON body that holds a URL.
const DEEPEST: usize = 3;

/// One character as JSON, a URL, a shell or HTML writes it; or a line break, which wrapping puts anywhere.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) \\u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4} | \\u[[:xdigit:]]{4} | (?:\\x|%)[[:xdigit:]]{2} | \\[[:punct:]\x20bfnrt]
        | &\#x[[:xdigit:]]{1,6}; | &\#[0-9]{1,7}; | &(?:amp|lt|gt|quot|apos); | [\r\n]";
    Regex::new(pattern).expect("a valid pattern")
});

/// A JSON pointer, and the key there if it is the key that holds a secret.
type Place = (String, Option<String>);

#[derive(Default)]
pub struct Secrets {
    forms: Option<AhoCorasick>,
}

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let forms: BTreeSet<_> = values
            .into_iter()
            .flat_map(|value| forms(value.trim()))
            .collect();
        Self {
            forms: (!forms.is_empty())
                .then(|| AhoCorasick::new(forms).expect("secrets fit in memory")),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.forms.is_none()
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut found = self.find(text.as_bytes(), DEEPEST);
        if found.is_empty() {
            return text.into();
        }
        found.sort_by_key(|span| span.start);
        let (mut clean, mut copied) = (String::new(), 0);
        for span in found {
            let (start, end) = (
                text.floor_char_boundary(span.start),
                text.ceil_char_boundary(span.end),
            );
            if start >= copied {
                clean += &text[copied..start];
                clean += MARK;
            }
            copied = copied.max(end);
        }
        (clean + &text[copied..]).into()
    }

    /// Escapes are undone rather than guessed at, since encoders differ in which characters they escape.
    fn find(&self, bytes: &[u8], depth: usize) -> Vec<Range<usize>> {
        let Some(forms) = &self.forms else {
            return Vec::new();
        };
        let mut found: Vec<_> = forms
            .find_overlapping_iter(bytes)
            .map(|found| found.range())
            .collect();
        if depth > 0 && ESCAPE.is_match(bytes) {
            let plain = Unescaped::from(bytes);
            found.extend(
                self.find(&plain.bytes, depth - 1)
                    .into_iter()
                    .map(|span| plain.source(span)),
            );
        }
        found
    }

    /// Redacts every string in an observation or a fault, keys and paths included.
    pub fn scrub<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        let Some(Ok(mut tree)) = self.forms.as_ref().map(|_| serde_json::to_value(&value)) else {
            return value;
        };
        let mut places = Vec::new();
        self.suspects(&tree, String::new(), &mut places);
        if places.is_empty() {
            return value;
        }
        let mut attempt = |places: &[Place]| {
            let mut changed = tree.clone();
            places
                .iter()
                .for_each(|place| self.redact_at(&mut changed, place));
            let clean = T::deserialize(&changed)
                .ok()
                .filter(|clean| serde_json::to_value(clean).is_ok_and(|again| again == changed))?;
            tree = changed;
            Some(clean)
        };
        // A secret such as `time` is also part of the format's own words, which tell nothing and must stay.
        attempt(&places).unwrap_or_else(|| {
            places
                .chunks(1)
                .fold(value, |clean, place| attempt(place).unwrap_or(clean))
        })
    }

    /// The places that hold a secret, inner ones first.
    fn suspects(&self, value: &Value, pointer: String, places: &mut Vec<Place>) {
        let holds = |text: &str| !self.find(text.as_bytes(), DEEPEST).is_empty();
        match value {
            Value::String(text) if holds(text) => places.push((pointer, None)),
            Value::Number(number) if holds(&number.to_string()) => places.push((pointer, None)),
            Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| {
                self.suspects(item, format!("{pointer}/{index}"), places)
            }),
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.suspects(
                        field,
                        format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")),
                        places,
                    );
                    places.extend(holds(key).then(|| (pointer.clone(), Some(key.clone()))));
                }
            }
            _ => {}
        }
    }

    fn redact_at(&self, tree: &mut Value, (pointer, key): &Place) {
        match (tree.pointer_mut(pointer), key) {
            (Some(Value::Object(fields)), Some(key)) => {
                let field = fields.remove(key);
                fields.extend(field.map(|field| (self.redact(key).into(), field)));
            }
            (Some(Value::String(text)), None) => *text = self.redact(text).into(),
            (Some(number), None) => *number = MARK.into(),
            _ => {}
        }
    }
}

/// The ways of writing a value that undoing escapes does not turn back into it.
fn forms(value: &str) -> Vec<Vec<u8>> {
    let mut encoded = vec![hex::encode(value), hex::encode_upper(value)];
    for (offset, engine) in
        (0..3).flat_map(|offset| [(offset, STANDARD_NO_PAD), (offset, URL_SAFE_NO_PAD)])
    {
        // Only the characters that the value alone decides: those at either end mix in its neighbours.
        let text = engine.encode([&[0; 2][..offset], value.as_bytes()].concat());
        encoded.extend(
            text.get((offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6)
                .map(String::from),
        );
    }
    encoded.retain(|form| form.len() >= SHORTEST_ENCODED);
    let plain = [
        value.into(),
        value.replace(' ', "+"),
        value.replace(['\r', '\n'], ""),
        value.replace('\'', r"'\''"),
    ];
    plain
        .into_iter()
        .chain(encoded)
        .filter(|form| !form.is_empty())
        .map(String::into_bytes)
        .collect()
}

/// Text with one layer of escapes undone.
struct Unescaped {
    bytes: Vec<u8>,
    /// Each escape's place here and in the source.
    escapes: Vec<(Range<usize>, Range<usize>)>,
}

impl From<&[u8]> for Unescaped {
    fn from(source: &[u8]) -> Self {
        let (mut bytes, mut escapes, mut copied) =
            (Vec::with_capacity(source.len()), Vec::new(), 0);
        for escape in ESCAPE.find_iter(source) {
            bytes.extend(&source[copied..escape.start()]);
            let start = bytes.len();
            bytes.extend(
                str::from_utf8(escape.as_bytes())
                    .ok()
                    .and_then(meaning)
                    .unwrap_or_default(),
            );
            escapes.push((start..bytes.len(), escape.range()));
            copied = escape.end();
        }
        bytes.extend(&source[copied..]);
        Self { bytes, escapes }
    }
}

impl Unescaped {
    fn source(&self, span: Range<usize>) -> Range<usize> {
        let of_byte = |at: usize| match self.escapes
            [..self.escapes.partition_point(|(here, _)| here.start <= at)]
            .last()
        {
            Some((here, there)) if at < here.end => there.clone(),
            Some((here, there)) => there.end + at - here.end..there.end + at - here.end + 1,
            None => at..at + 1,
        };
        of_byte(span.start).start..of_byte(span.end - 1).end
    }
}

/// `None` for a line break, written out or escaped.
fn meaning(escape: &str) -> Option<Vec<u8>> {
    let character = |digits: &str, radix| {
        Some(char::from_u32(u32::from_str_radix(digits, radix).ok()?)?.to_string())
    };
    let text = match escape.as_bytes() {
        [b'%', digits @ ..] | [b'\\', b'x', digits @ ..] => return hex::decode(digits).ok(),
        [b'\\', b'n' | b'r'] | [b'\r' | b'\n'] => None,
        [b'\\', b'u' | b'b' | b'f' | b't', ..] => {
            serde_json::from_str(&format!("\"{escape}\"")).ok()
        }
        [b'\\', itself] => return Some(vec![*itself]),
        [b'&', b'#', b'x', ..] => character(&escape[3..escape.len() - 1], 16),
        [b'&', b'#', ..] => character(&escape[2..escape.len() - 1], 10),
        _ => {
            let entities = [
                ("&amp;", "&"),
                ("&lt;", "<"),
                ("&gt;", ">"),
                ("&quot;", "\""),
                ("&apos;", "'"),
            ];
            entities
                .iter()
                .find(|(entity, _)| *entity == escape)
                .map(|(_, text)| String::from(*text))
        }
    };
    text.map(String::into_bytes)
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::{STANDARD, URL_SAFE};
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
    fn base64_is_found_at_any_alignment_and_across_lines() {
        for (before, engine) in ["", "u", "u:", "user:"]
            .into_iter()
            .flat_map(|before| [(before, STANDARD), (before, URL_SAFE)])
        {
            let text = engine.encode(format!("{before}{VALUE}\n"));
            for text in [text.clone(), format!("{}\n{}", &text[..20], &text[20..])] {
                let clean = secrets(VALUE).redact(&text).replace(MARK, "");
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
        assert_eq!(clean.turns[0].stdout, MARK);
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
