//! JSON text to values, with located defects.

use std::{collections::BTreeSet, fmt};

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::{
    Diagnostic,
    diagnostic::quoted,
    text::{self, DEPTH_LIMIT},
};
use crate::format::Place;

const TOO_DEEP: &str = "too deep";

/// JSON text that starts at `place`.
pub fn parse(json: &str, place: &Place) -> Result<Value, Diagnostic> {
    let checked = Sound { depth: 1 }.deserialize(&mut serde_json::Deserializer::from_str(json));
    checked
        .and_then(|()| serde_json::from_str(json))
        .map_err(|error| invalid(&error, place))
}

/// Refuses JSON that is nested too deeply, or that repeats a key, whose first value would be lost in silence.
#[derive(Clone, Copy)]
struct Sound {
    depth: usize,
}

impl Sound {
    fn below<E: Error>(self) -> Result<Self, E> {
        if self.depth > DEPTH_LIMIT {
            Err(E::custom(TOO_DEEP))
        } else {
            Ok(Self {
                depth: self.depth + 1,
            })
        }
    }
}

impl<'de> DeserializeSeed<'de> for Sound {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($method:ident($($kind:ty)?)),+) => {$(
        fn $method<E>(self $(, _: $kind)?) -> Result<(), E> {
            Ok(())
        }
    )+};
}

impl<'de> Visitor<'de> for Sound {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let below = self.below()?;
        while items.next_element_seed(below)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let (below, mut seen) = (self.below()?, BTreeSet::new());
        while let Some(key) = entries.next_key::<String>()? {
            if let Some(key) = seen.replace(key) {
                return Err(A::Error::custom(format!(
                    "the key {} is given twice",
                    quoted(&key)
                )));
            }
            entries.next_value_seed(below)?;
        }
        Ok(())
    }
}

/// The defect in JSON text that starts at `start`.
pub fn invalid(error: &serde_json::Error, start: &Place) -> Diagnostic {
    let line = start.line + error.line().saturating_sub(1) as u32;
    let place = Place {
        file: start.file.clone(),
        line,
        span: (error.column().saturating_sub(1) as u32, 1),
    };
    let message = error.to_string();
    let cause = message
        .rsplit_once(" at line ")
        .map_or(message.as_str(), |(cause, _)| cause);
    let help = match cause {
        TOO_DEEP => return text::too_deep(&place),
        "trailing characters" => {
            "a .json file holds one value, and a .jsonl file one on each line, ended by LF or CRLF and no comma"
        }
        _ if error.is_eof() => "the text is empty or cut short",
        _ if error.is_data() => "keep one of the two",
        _ => {
            "JSON takes double quotes, and no comments, Markdown fences, NaN, Infinity or trailing commas"
        }
    };
    Diagnostic::new(&place, format!("invalid JSON: {cause}"), help)
}
