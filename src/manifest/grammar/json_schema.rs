//! Describes the declared keys to editors, as JSON Schema.

use serde_json::{Map, Value, json};

use super::{
    contract_keys::CONTRACT,
    manifest_keys::MANIFEST,
    spec::{TableSpec, ValueType},
};

/// A kind of file that authors write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DocumentKind {
    Manifest,
    Contract,
}

/// Builds the JSON Schema with which editors complete and check such a file.
pub fn json_schema(document: DocumentKind) -> Value {
    let (table, title) = match document {
        DocumentKind::Manifest => (&MANIFEST, "trialrun manifest"),
        DocumentKind::Contract => (&CONTRACT, "trialrun contract"),
    };
    let mut schema = table_schema(table);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = title.into();
    schema
}

fn table_schema(table: &TableSpec) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for key in table.keys {
        let mut schema = value_schema(&key.value_type);
        schema["description"] = key.help.into();
        properties.insert(key.name.into(), schema);
        if key.required {
            required.push(key.name);
        }
    }
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

fn value_schema(value_type: &ValueType) -> Value {
    match value_type {
        ValueType::Any => json!({}),
        ValueType::Text => json!({ "type": "string" }),
        ValueType::Bool => json!({ "type": "boolean" }),
        ValueType::Number => json!({ "type": "number" }),
        ValueType::Fraction => json!({ "type": "number", "minimum": 0, "maximum": 1 }),
        ValueType::Integer(low, high) => {
            json!({ "type": "integer", "minimum": low, "maximum": high })
        }
        ValueType::Choice(names) => json!({ "enum": names }),
        ValueType::List(item) => json!({ "type": "array", "items": value_schema(item) }),
        ValueType::Map(value) => {
            json!({ "type": "object", "additionalProperties": value_schema(value) })
        }
        ValueType::Table(table) => table_schema(table),
        ValueType::Either(alternatives) => {
            let schemas: Vec<_> = alternatives.iter().map(value_schema).collect();
            json!({ "anyOf": schemas })
        }
    }
}
