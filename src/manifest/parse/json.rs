//! Parses JSON text more strictly than serde_json does, and locates its errors.

use std::{collections::BTreeSet, fmt};

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::text;
use crate::{
    expr::{mend_json, parse_json},
    format::{DEPTH_LIMIT, Place},
    manifest::{diagnostic::Diagnostic, suggest::quoted},
};

/// The text of the error for too much nesting. A visitor's error can carry nothing but text through serde_json.
const TOO_DEEP: &str = "too deep";
/// serde_json hands a visitor any number but a 64-bit integer as an object with this key.
const NUMBER_KEY: &str = "$serde_json::private::Number";

/// Parses JSON text that starts on the line of `start`.
pub fn parse(json: &str, start: &Place) -> Result<Value, Diagnostic> {
    let json = &*mend_json(json);
    let mut deserializer = serde_json::Deserializer::from_str(json);
    StrictJsonCheck { depth: 1 }
        .deserialize(&mut deserializer)
        .and_then(|()| parse_json(json))
        .map_err(|error| to_diagnostic(&error, start))
}

/// Gives a string as it is, and anything else as JSON text.
pub fn to_text(value: &Value) -> String {
    match value.as_str() {
        Some(text) => text.into(),
        None => value.to_string(),
    }
}

/// Locates and explains an error in JSON text that starts on the line of `start`.
pub fn to_diagnostic(error: &serde_json::Error, start: &Place) -> Diagnostic {
    let place = Place {
        file: start.file.clone(),
        line: start.line + error.line().saturating_sub(1) as u32,
        span: (error.column().saturating_sub(1) as u32, 1),
    };
    // The position that serde_json appends counts from the start of this text, and not of the file.
    let message = error.to_string();
    let cause = match message.rsplit_once(" at line ") {
        Some((cause, _position)) => cause,
        None => &message,
    };
    if cause == TOO_DEEP {
        return text::too_deep(&place);
    }
    let help = if cause == "trailing characters" {
        "a .json file holds one value, and a .jsonl file one on each line, ended by LF or CRLF and no comma"
    } else if error.is_eof() {
        "the text is empty or cut short"
    } else if cause == "number out of range" {
        "write it as a string"
    } else if error.is_data() {
        // The only other data error that `StrictJsonCheck` raises is a repeated key.
        "keep one of the two"
    } else {
        "JSON takes double quotes, and no comments, Markdown fences or trailing commas"
    };
    Diagnostic::new(&place, format!("invalid JSON: {cause}"), help)
}

/// A visitor that builds nothing. It refuses JSON that is nested too deeply, or that repeats a key, whose first
/// value would otherwise be lost in silence.
#[derive(Clone, Copy)]
struct StrictJsonCheck {
    depth: usize,
}

impl StrictJsonCheck {
    /// Gives the check for the contents of a list or an object at this depth.
    fn descend<E: Error>(self) -> Result<Self, E> {
        if self.depth > DEPTH_LIMIT {
            return Err(E::custom(TOO_DEEP));
        }
        Ok(Self {
            depth: self.depth + 1,
        })
    }
}

impl<'de> DeserializeSeed<'de> for StrictJsonCheck {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for StrictJsonCheck {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let inner = self.descend()?;
        while items.next_element_seed(inner)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let mut next_key = entries.next_key::<String>()?;
        if next_key.as_deref() == Some(NUMBER_KEY) {
            return entries.next_value_seed(self);
        }
        let inner = self.descend()?;
        let mut keys = BTreeSet::new();
        while let Some(key) = next_key {
            if let Some(repeated) = keys.replace(key) {
                let message = format!("the key {} is given twice", quoted(&repeated));
                return Err(A::Error::custom(message));
            }
            entries.next_value_seed(inner)?;
            next_key = entries.next_key()?;
        }
        Ok(())
    }
}
