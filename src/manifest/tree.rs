//! One tree of located values for TOML and for the rows of case files, so that one reader serves both.

use serde::de::{DeserializeOwned, value::StrDeserializer};
use serde_json::{Number, Value};

use crate::format::Place;

#[derive(Debug)]
pub struct Node {
    pub place: Place,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Null,
    Bool(bool),
    Number(Number),
    /// A TOML date is its text.
    Text(String),
    List(Vec<Node>),
    /// In the order written.
    Table(Vec<Entry>),
    /// Something already reported. It counts as present and has no value, so nothing more is said about it.
    Bad,
}

#[derive(Debug)]
pub struct Entry {
    pub key: String,
    /// Of the key.
    pub place: Place,
    pub value: Node,
}

impl Node {
    /// A value whose every part was written at `place`.
    pub fn from_json(value: Value, place: &Place) -> Self {
        let entry = |(key, value)| Entry {
            key,
            place: place.clone(),
            value: Self::from_json(value, place),
        };
        let kind = match value {
            Value::Null => Kind::Null,
            Value::Bool(flag) => Kind::Bool(flag),
            Value::Number(number) => Kind::Number(number),
            Value::String(text) => Kind::Text(text),
            Value::Array(items) => Kind::List(
                items
                    .into_iter()
                    .map(|item| Self::from_json(item, place))
                    .collect(),
            ),
            Value::Object(entries) => Kind::Table(entries.into_iter().map(entry).collect()),
        };
        Self {
            place: place.clone(),
            kind,
        }
    }

    pub fn to_json(&self) -> Value {
        match &self.kind {
            Kind::Null | Kind::Bad => Value::Null,
            Kind::Bool(flag) => Value::Bool(*flag),
            Kind::Number(number) => Value::Number(number.clone()),
            Kind::Text(text) => Value::String(text.clone()),
            Kind::List(items) => items.iter().map(Self::to_json).collect(),
            Kind::Table(entries) => entries
                .iter()
                .map(|entry| (entry.key.clone(), entry.value.to_json()))
                .collect(),
        }
    }

    pub fn is_bad(&self) -> bool {
        matches!(self.kind, Kind::Bad)
    }

    /// Whether it, or one of its own keys or items, has been reported. What seems absent may then be misspelt.
    pub fn is_damaged(&self) -> bool {
        self.as_items().iter().any(Self::is_bad)
            || self.as_entries().iter().any(|entry| entry.value.is_bad())
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Kind::Text(text) = &self.kind {
            Some(text)
        } else {
            None
        }
    }

    pub fn as_number(&self) -> Option<f64> {
        if let Kind::Number(number) = &self.kind {
            number.as_f64()
        } else {
            None
        }
    }

    pub fn as_choice<T: DeserializeOwned>(&self) -> Option<T> {
        choice(self.as_text()?)
    }

    /// A list's items. Anything else is its own only item.
    pub fn as_items(&self) -> &[Node] {
        if let Kind::List(items) = &self.kind {
            items
        } else {
            std::slice::from_ref(self)
        }
    }

    pub fn as_entries(&self) -> &[Entry] {
        if let Kind::Table(entries) = &self.kind {
            entries
        } else {
            &[]
        }
    }

    /// The values below a table by their dotted names, since TOML reads the bare key `a.b` as two tables.
    pub fn leaves(&self) -> Vec<(String, &Entry)> {
        let mut leaves = Vec::new();
        for entry in self.as_entries() {
            match entry.value.leaves() {
                below if below.is_empty() => leaves.push((entry.key.clone(), entry)),
                below => leaves.extend(
                    below
                        .into_iter()
                        .map(|(name, leaf)| (format!("{}.{name}", entry.key), leaf)),
                ),
            }
        }
        leaves
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.as_entries().iter().find(|entry| entry.key == key)
    }

    /// Removes the tables from the list at `key`, and leaves whatever else is there to be reported.
    pub fn take_tables(&mut self, key: &str) -> Vec<Node> {
        let Kind::Table(entries) = &mut self.kind else {
            return Vec::new();
        };
        match entries
            .iter_mut()
            .find(|entry| entry.key == key)
            .map(|entry| &mut entry.value.kind)
        {
            Some(Kind::List(items)) => items
                .extract_if(.., |item| matches!(item.kind, Kind::Table(_)))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Whether the key was written, well or badly.
    pub fn has(&self, key: &str) -> bool {
        self.entry(key).is_some()
    }

    /// The key's value, unless it has been reported.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key)
            .map(|entry| &entry.value)
            .filter(|value| !value.is_bad())
    }

    /// The place of the key's value, else of this table.
    pub fn at(&self, key: &str) -> &Place {
        self.entry(key)
            .map_or(&self.place, |entry| &entry.value.place)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_text()
    }

    pub fn string(&self, key: &str) -> Option<String> {
        self.get(key).map(Self::to_label)
    }

    /// A string as it is, and anything else as JSON.
    pub fn to_label(&self) -> String {
        self.as_text()
            .map_or_else(|| self.to_json().to_string(), String::from)
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        if let Kind::Bool(flag) = self.get(key)?.kind {
            Some(flag)
        } else {
            None
        }
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.get(key)?.as_number()
    }

    pub fn choice<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        self.get(key)?.as_choice()
    }

    pub fn json(&self, key: &str) -> Value {
        self.get(key).map_or(Value::Null, Self::to_json)
    }

    /// Reported items are included.
    pub fn items(&self, key: &str) -> &[Node] {
        self.entry(key).map_or(&[], |entry| entry.value.as_items())
    }

    pub fn entries(&self, key: &str) -> &[Entry] {
        self.get(key).map_or(&[], Self::as_entries)
    }

    /// The sound items of a list of strings, each with its place.
    pub fn located<'a>(
        &'a self,
        key: &str,
    ) -> impl Iterator<Item = (&'a str, &'a Place)> + use<'a> {
        self.items(key)
            .iter()
            .filter_map(|item| Some((item.as_text()?, &item.place)))
    }

    pub fn strings(&self, key: &str) -> Vec<String> {
        let mut strings: Vec<_> = self
            .items(key)
            .iter()
            .filter(|item| !item.is_bad())
            .map(Self::to_label)
            .collect();
        strings.shrink_to_fit();
        strings
    }
}

/// The variant of a plain enum that files call `name`.
pub fn choice<T: DeserializeOwned>(name: &str) -> Option<T> {
    T::deserialize(StrDeserializer::<serde::de::value::Error>::new(name)).ok()
}
