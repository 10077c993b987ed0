//! Reads a stored file of any released format as today's types.
//!
//! An old file is parsed as plain JSON, taken through each migration from its format to today's, and only then read
//! as a type. The file itself is never rewritten, so its digests and the evidence log's chain still hold.
//!
//! To change a format, add a function to [`MIGRATIONS`], and add samples of the new format to `tests/stored`. A new
//! field with a default needs neither, and nor does a new variant of an enum.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

/// The format that this release writes. All stored files share one number.
pub const FORMAT: u32 = 1 + MIGRATIONS.len() as u32;

/// The first takes format 1 to format 2, the next takes 2 to 3, and so on.
const MIGRATIONS: &[Migration] = &[];

type Migration = fn(StoredKind, &mut Value);

/// The kinds of document that are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StoredKind {
    Plan,
    /// A line of the evidence log. It states no format, and has that of its run's plan.
    Record,
    Result,
    Baseline,
    BundleIndex,
}

/// Why a stored document cannot be read. Each message follows the file's name.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("has format {0}, and this trialrun reads format {FORMAT}: upgrade trialrun")]
    Unknown(u32),
}

/// The format that a file states in its `schema` field.
pub fn stated_format(bytes: &[u8]) -> Result<u32, FormatError> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }
    Ok(serde_json::from_slice::<Versioned>(bytes)?.schema)
}

/// Reads a document that was written in `format`.
pub fn read<T: DeserializeOwned>(
    kind: StoredKind,
    format: u32,
    bytes: &[u8],
) -> Result<T, FormatError> {
    read_with(MIGRATIONS, kind, format, bytes)
}

fn read_with<T: DeserializeOwned>(
    migrations: &[Migration],
    kind: StoredKind,
    format: u32,
    bytes: &[u8],
) -> Result<T, FormatError> {
    let already_applied = (format as usize).checked_sub(1);
    let Some(pending) = already_applied.and_then(|count| migrations.get(count..)) else {
        return Err(FormatError::Unknown(format));
    };
    if pending.is_empty() {
        return Ok(serde_json::from_slice(bytes)?);
    }
    let mut document: Value = serde_json::from_slice(bytes)?;
    for migrate in pending {
        migrate(kind, &mut document);
    }
    if let Some(schema) = document.get_mut("schema") {
        *schema = Value::from(migrations.len() + 1);
    }
    Ok(serde_json::from_value(document)?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn add_name(_: StoredKind, document: &mut Value) {
        document["name"] = json!("first");
    }

    fn shout_in_plans(kind: StoredKind, document: &mut Value) {
        if kind == StoredKind::Plan {
            document["name"] = json!(document["name"].as_str().unwrap().to_uppercase());
        }
    }

    fn read_at_format_3(kind: StoredKind, document: &Value) -> Result<Value, FormatError> {
        let bytes = document.to_string().into_bytes();
        read_with(
            &[add_name, shout_in_plans],
            kind,
            stated_format(&bytes)?,
            &bytes,
        )
    }

    #[test]
    fn a_document_goes_through_the_migrations_after_its_format_in_order() {
        for (kind, stored, name) in [
            (StoredKind::Plan, json!({"schema": 1}), "FIRST"),
            (StoredKind::Result, json!({"schema": 1}), "first"),
            (StoredKind::Plan, json!({"schema": 2, "name": "own"}), "OWN"),
            (StoredKind::Plan, json!({"schema": 3, "name": "own"}), "own"),
        ] {
            let migrated = read_at_format_3(kind, &stored).unwrap();
            assert_eq!(migrated, json!({"schema": 3, "name": name}), "{stored}");
        }
    }

    #[test]
    fn a_format_that_was_never_released_is_refused() {
        for format in [0, 4] {
            let refused = read_at_format_3(StoredKind::Plan, &json!({"schema": format}));
            assert!(matches!(refused, Err(FormatError::Unknown(stated)) if stated == format));
        }
    }
}
