//! Warns of oracles that are valid, and almost surely not what their author meant.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{
    format::{Matcher, Oracle},
    manifest::{parse::tree::Node, read::reader::Reader},
};

pub fn warn_of_slips(reader: &mut Reader, oracle: &Oracle, table: &Node) {
    let is_on_text = oracle.that.is_variable("text");
    let (key, message, help) = match &oracle.matcher {
        Matcher::Equals(expected) if is_on_text && !expected.is_string() => (
            "equals",
            "`text` is a string, so it never equals this value",
            "put the value in quotes, or add that = \"json\" to compare the parsed answer",
        ),
        Matcher::Schema(schema) if is_on_text && describes_structure(schema.source()) => (
            "schema",
            "`text` is a string, and this schema describes parsed JSON",
            "add that = \"json\"",
        ),
        Matcher::Contains(part) if oracle.that.is_variable("files") && !part.is_object() => {
            ("contains", FILES_MESSAGE, FILES_HELP)
        }
        Matcher::Excludes(part) if oracle.that.is_variable("files") && !part.is_object() => {
            ("excludes", FILES_MESSAGE, FILES_HELP)
        }
        _ => return warn_of_templates(reader, table),
    };
    reader.warn(table.place_of(key), message, help);
}

const FILES_MESSAGE: &str = "`files` is a table from path to content, so this oracle never holds";
const FILES_HELP: &str = "for a file's content write that = \"files['PATH']\", and for its presence that = \"'PATH' in files\"";

/// Whether a schema rejects every string or, with no `type`, says only what holds of tables and lists.
fn describes_structure(schema: &Value) -> bool {
    match &schema["type"] {
        Value::String(name) => name != "string",
        Value::Array(names) => !names.contains(&"string".into()),
        _ => ["properties", "required", "items"]
            .iter()
            .any(|key| schema.get(key).is_some()),
    }
}

fn warn_of_templates(reader: &mut Reader, table: &Node) {
    static TEMPLATE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\{\{\s*((?:data|input)\b[^{}]*?)\s*\}\}").expect("a valid pattern")
    });
    for key in ["equals", "one_of", "contains", "excludes"] {
        for (text, place) in table.texts_with_places(key) {
            if let Some(found) = TEMPLATE.captures(text) {
                let message =
                    format!("`{key}` is not a template, so the braces are compared as they are");
                let help = format!(
                    "to take the value from the case, write {key}_from = {:?}",
                    &found[1]
                );
                reader.warn(place, message, help);
            }
        }
    }
}
