//! One tree of located values for TOML and for the rows of case files, so that one reader serves both.
//!
//! The `as_` methods view a node itself. The methods that take a `key` look into a table, and treat any other node
//! as a table without keys. None of them fails, because the grammar has already reported values of the wrong type.

use serde::de::{DeserializeOwned, value::StrDeserializer};
use serde_json::{Number, Value};

use crate::format::Place;

/// A value and the place where it was written.
#[derive(Clone, Debug)]
pub struct Node {
    pub place: Place,
    pub kind: NodeKind,
}

#[derive(Clone, Debug)]
pub enum NodeKind {
    Null,
    Bool(bool),
    Number(Number),
    /// A string, or a TOML date as its text.
    Text(String),
    List(Vec<Node>),
    /// A table's entries, in the order in which they were written.
    Table(Vec<TableEntry>),
    /// Something that has already been reported. It counts as present and has no value, so nothing more is said
    /// about it.
    Invalid,
}

#[derive(Clone, Debug)]
pub struct TableEntry {
    pub key: String,
    /// The place of the key. The value has its own.
    pub place: Place,
    pub value: Node,
}

impl Node {
    /// Makes a stand-in for something at `place` that has been reported.
    pub fn invalid(place: &Place) -> Self {
        Self {
            place: place.clone(),
            kind: NodeKind::Invalid,
        }
    }

    /// Converts a JSON value, every part of which counts as written at `place`.
    pub fn from_json(value: Value, place: &Place) -> Self {
        let kind = match value {
            Value::Null => NodeKind::Null,
            Value::Bool(boolean) => NodeKind::Bool(boolean),
            Value::Number(number) => NodeKind::Number(number),
            Value::String(text) => NodeKind::Text(text),
            Value::Array(items) => {
                let items = items.into_iter().map(|item| Self::from_json(item, place));
                NodeKind::List(items.collect())
            }
            Value::Object(fields) => {
                let entries = fields.into_iter().map(|(key, value)| TableEntry {
                    key,
                    place: place.clone(),
                    value: Self::from_json(value, place),
                });
                NodeKind::Table(entries.collect())
            }
        };
        Self {
            place: place.clone(),
            kind,
        }
    }

    /// Converts to JSON, with null for whatever is invalid.
    pub fn to_json(&self) -> Value {
        match &self.kind {
            NodeKind::Null | NodeKind::Invalid => Value::Null,
            NodeKind::Bool(boolean) => Value::Bool(*boolean),
            NodeKind::Number(number) => Value::Number(number.clone()),
            NodeKind::Text(text) => Value::String(text.clone()),
            NodeKind::List(items) => items.iter().map(Self::to_json).collect(),
            NodeKind::Table(entries) => entries
                .iter()
                .map(|entry| (entry.key.clone(), entry.value.to_json()))
                .collect(),
        }
    }

    /// Gives a string as it is, and anything else as JSON text.
    pub fn to_text(&self) -> String {
        match self.as_text() {
            Some(text) => text.into(),
            None => self.to_json().to_string(),
        }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.kind, NodeKind::Table(_))
    }

    pub fn is_invalid(&self) -> bool {
        matches!(self.kind, NodeKind::Invalid)
    }

    /// Whether this node, or one of its own items or keys, is invalid. What seems absent may then be misspelt.
    pub fn has_invalid_part(&self) -> bool {
        self.as_items().iter().any(Self::is_invalid)
            || self
                .as_entries()
                .iter()
                .any(|entry| entry.value.is_invalid())
    }

    pub fn as_text(&self) -> Option<&str> {
        match &self.kind {
            NodeKind::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_number(&self) -> Option<f64> {
        match &self.kind {
            NodeKind::Number(number) => number.as_f64(),
            _ => None,
        }
    }

    /// Views a string as the enum variant of that name.
    pub fn as_choice<T: DeserializeOwned>(&self) -> Option<T> {
        parse_choice(self.as_text()?)
    }

    /// Views a list as its items, and anything else as a list of one.
    pub fn as_items(&self) -> &[Node] {
        match &self.kind {
            NodeKind::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn as_entries(&self) -> &[TableEntry] {
        match &self.kind {
            NodeKind::Table(entries) => entries,
            _ => &[],
        }
    }

    /// Lists the values below a table by their dotted names, since TOML reads the bare key `a.b` as two tables.
    pub fn dotted_entries(&self) -> Vec<(String, &TableEntry)> {
        let mut leaves = Vec::new();
        for entry in self.as_entries() {
            let below = entry.value.dotted_entries();
            if below.is_empty() {
                leaves.push((entry.key.clone(), entry));
            }
            for (name, leaf) in below {
                leaves.push((format!("{}.{name}", entry.key), leaf));
            }
        }
        leaves
    }

    /// Removes the tables from the list at `key`, and leaves whatever else is there to be reported.
    pub fn take_tables(&mut self, key: &str) -> Vec<Node> {
        if let NodeKind::Table(entries) = &mut self.kind
            && let Some(entry) = entries.iter_mut().find(|entry| entry.key == key)
            && let NodeKind::List(items) = &mut entry.value.kind
        {
            return items.extract_if(.., |item| item.is_table()).collect();
        }
        Vec::new()
    }

    pub fn entry(&self, key: &str) -> Option<&TableEntry> {
        self.as_entries().iter().find(|entry| entry.key == key)
    }

    /// Whether the key was written, with a valid value or not.
    pub fn has(&self, key: &str) -> bool {
        self.entry(key).is_some()
    }

    /// Whether the key was written, and its value is invalid.
    pub fn has_invalid(&self, key: &str) -> bool {
        self.entry(key)
            .is_some_and(|entry| entry.value.is_invalid())
    }

    /// Gives the key's value, unless that is invalid.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let value = &self.entry(key)?.value;
        if value.is_invalid() {
            None
        } else {
            Some(value)
        }
    }

    /// Gives the place of the key's value, or that of this table if it lacks the key.
    pub fn place_of(&self, key: &str) -> &Place {
        match self.entry(key) {
            Some(entry) => &entry.value.place,
            None => &self.place,
        }
    }

    /// Gives the key's value if it is a string.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_text()
    }

    /// Gives the key's value of any type as a string, so that the id `7` is `"7"`.
    pub fn string(&self, key: &str) -> Option<String> {
        self.get(key).map(Self::to_text)
    }

    pub fn boolean(&self, key: &str) -> Option<bool> {
        match self.get(key)?.kind {
            NodeKind::Bool(boolean) => Some(boolean),
            _ => None,
        }
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.get(key)?.as_number()
    }

    pub fn choice<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        self.get(key)?.as_choice()
    }

    /// Gives the key's value as JSON, or null.
    pub fn json(&self, key: &str) -> Value {
        self.get(key).map_or(Value::Null, Self::to_json)
    }

    /// Gives the items of the list at `key`, the invalid ones included.
    pub fn items(&self, key: &str) -> &[Node] {
        self.entry(key).map_or(&[], |entry| entry.value.as_items())
    }

    /// Gives the items of the list at `key` that are not invalid.
    pub fn valid_items<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a Node> + use<'a> {
        self.items(key).iter().filter(|item| !item.is_invalid())
    }

    /// Gives the entries of the table at `key`.
    pub fn entries(&self, key: &str) -> &[TableEntry] {
        self.get(key).map_or(&[], Self::as_entries)
    }

    /// Gives the strings in the list at `key`, each with its place.
    pub fn texts_with_places<'a>(
        &'a self,
        key: &str,
    ) -> impl Iterator<Item = (&'a str, &'a Place)> + use<'a> {
        self.items(key)
            .iter()
            .filter_map(|item| Some((item.as_text()?, &item.place)))
    }

    /// Gives the valid items of the list at `key` as strings.
    pub fn strings(&self, key: &str) -> Vec<String> {
        let mut strings: Vec<_> = self.valid_items(key).map(Self::to_text).collect();
        // Every case keeps such lists for the whole run, so spare capacity adds up.
        strings.shrink_to_fit();
        strings
    }
}

/// Finds the variant of a plain enum that files call `name`.
pub fn parse_choice<T: DeserializeOwned>(name: &str) -> Option<T> {
    T::deserialize(StrDeserializer::<serde::de::value::Error>::new(name)).ok()
}
