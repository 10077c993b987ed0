//! The types in which tables and their keys are declared.

use crate::manifest::parse::toml_source::SCHEMA;

/// What the value of a key must be.
#[derive(Clone, Copy)]
pub enum ValueType {
    Any,
    Text,
    Bool,
    Number,
    /// A number from 0 to 1.
    Fraction,
    /// A whole number from the first bound to the second.
    Integer(i64, i64),
    /// One of these strings.
    Choice(&'static [&'static str]),
    List(&'static ValueType),
    /// A table whose keys the author chooses.
    Map(&'static ValueType),
    /// A table whose keys are declared.
    Table(&'static TableSpec),
    /// Alternatives. A value is held to the first one of its own kind: string, number, list and so on.
    Either(&'static [ValueType]),
}

/// The type of `schema`, in a manifest and in a contract.
pub const SCHEMA_VERSION: ValueType = ValueType::Integer(1, SCHEMA as i64);
/// A list of strings, or a single string.
pub const TEXTS: ValueType =
    ValueType::Either(&[ValueType::Text, ValueType::List(&ValueType::Text)]);
/// An id or a version, which authors often write as a number.
pub const LABEL: ValueType = ValueType::Either(&[ValueType::Text, ValueType::Number]);

/// The keys that one kind of table may have.
pub struct TableSpec {
    /// What messages call such a table. No two tables have the same name.
    pub name: &'static str,
    pub keys: &'static [KeySpec],
}

impl TableSpec {
    pub fn key(&self, name: &str) -> Option<&'static KeySpec> {
        self.keys.iter().find(|key| key.name == name)
    }

    pub fn key_names(&self) -> impl Iterator<Item = &'static str> + Clone {
        self.keys.iter().map(|key| key.name)
    }
}

pub struct KeySpec {
    pub name: &'static str,
    pub value_type: ValueType,
    pub required: bool,
    /// What the key is for. It is the help in diagnostics, and the description in the JSON Schema.
    pub help: &'static str,
}

impl KeySpec {
    /// Writes the help for a table that lacks this key.
    pub fn help_to_add(&self) -> String {
        format!("add `{}`: {}", self.name, self.help)
    }
}

/// Declares a key that may be left out.
pub const fn optional(name: &'static str, value_type: ValueType, help: &'static str) -> KeySpec {
    KeySpec {
        name,
        value_type,
        required: false,
        help,
    }
}

/// Declares a key that must be written.
pub const fn required(name: &'static str, value_type: ValueType, help: &'static str) -> KeySpec {
    KeySpec {
        name,
        value_type,
        required: true,
        help,
    }
}
