//! Gives meaning to the columns of CSV and TSV rows, whose names have any letter case and whose cells are all text.

use serde_json::{Map, Value};

use crate::{
    format::Place,
    manifest::{
        grammar::{
            contract_keys::CASE,
            spec::{KeySpec, TableSpec, ValueType},
        },
        parse::{json, row_format::RowFormat},
    },
};

/// The keys whose cells are lists of names, separated by commas or semicolons unless they are JSON.
const NAME_LIST_KEYS: &[&str] = &["tags", "covers"];
/// The keys whose cells may be JSON.
const JSON_KEYS: &[&str] = &["tags", "covers", "expect", "verify", "step", "files"];

/// The names by which expressions read the columns of a mapped file.
pub struct ExpectedColumns {
    names: Vec<String>,
    format: RowFormat,
}

impl ExpectedColumns {
    pub fn new(names: Vec<String>, format: RowFormat) -> Self {
        Self { names, format }
    }

    /// Whether an expression reads this column, in any letter case.
    pub fn contains(&self, column: &str) -> bool {
        self.names
            .iter()
            .any(|name| equal_ignoring_case(name, column))
    }

    /// Gives a row's columns the letter case in which expressions name them. The keys of JSON rows stay as they are.
    pub fn respell(&self, mut row: Value) -> Value {
        if self.format.has_columns()
            && let Value::Object(cells) = &mut row
        {
            for name in &self.names {
                if let Some(column) = self.other_spelling(name, cells)
                    && let Some(cell) = cells.remove(&column)
                {
                    cells.insert(name.clone(), cell);
                }
            }
        }
        row
    }

    /// Finds the column to rename to `name`. One that an expression reads by its present spelling is left alone.
    fn other_spelling(&self, name: &str, cells: &Map<String, Value>) -> Option<String> {
        if cells.contains_key(name) {
            return None;
        }
        cells
            .keys()
            .find(|column| equal_ignoring_case(column, name) && !self.names.contains(column))
            .cloned()
    }
}

fn equal_ignoring_case(left: &str, right: &str) -> bool {
    left.to_lowercase() == right.to_lowercase()
}

/// What the name of a column stands for: a key, or for a name such as `input.amount`, a field within a key.
struct ColumnPath<'a> {
    /// The key, in lower case.
    key: String,
    field: Option<&'a str>,
}

impl<'a> ColumnPath<'a> {
    fn parse(column: &'a str) -> Self {
        match column.split_once('.') {
            Some((key, field)) => Self {
                key: key.to_lowercase(),
                field: Some(field),
            },
            None => Self {
                key: column.to_lowercase(),
                field: None,
            },
        }
    }
}

/// Whether a column stands for a key of `[[case]]`, or for a field within one.
pub fn is_case_column(column: &str) -> bool {
    CASE.key(&ColumnPath::parse(column).key).is_some()
}

/// Converts a row of cells to the table of kind `spec` that it stands for.
///
/// Nothing is reported here. An unknown column or a cell that cannot be converted is kept, for the grammar to report.
pub fn cells_to_table(row: Value, spec: &TableSpec) -> Value {
    let Value::Object(cells) = row else {
        return row;
    };
    let mut table = Map::new();
    for (column, cell) in cells {
        let path = ColumnPath::parse(&column);
        let Some(key) = spec.key(&path.key) else {
            table.insert(column, cell);
            continue;
        };
        if let Some(value) = convert_cell(cell, key, &path) {
            insert_cell(&mut table, &column, path, value);
        }
    }
    table.into()
}

/// Converts a cell only if its key cannot be text, so that an input such as `007` stays as it is. An empty cell
/// gives `None`, which leaves the key at its default.
fn convert_cell(cell: Value, key: &KeySpec, path: &ColumnPath) -> Option<Value> {
    let text = cell.as_str().unwrap_or_default().trim();
    Some(match key.value_type {
        ValueType::Any => cell,
        _ if text.is_empty() => return None,
        ValueType::Bool => match text.to_lowercase().as_str() {
            "true" | "yes" | "1" | "pass" => true.into(),
            "false" | "no" | "0" | "fail" => false.into(),
            _ => cell,
        },
        _ if NAME_LIST_KEYS.contains(&key.name) && !text.starts_with('[') => {
            split_names(text).collect()
        }
        _ if JSON_KEYS.contains(&key.name) && path.field.is_none() => {
            json::parse(text, &Place::default()).unwrap_or(cell)
        }
        _ => text.into(),
    })
}

/// Splits a cell that lists names.
pub fn split_names(cell: &str) -> impl Iterator<Item = &str> {
    let names = cell.split([',', ';']).map(str::trim);
    names.filter(|name| !name.is_empty())
}

fn insert_cell(table: &mut Map<String, Value>, column: &str, path: ColumnPath, value: Value) {
    match (path.field, table.get_mut(&path.key)) {
        (None, None) => {
            table.insert(path.key, value);
        }
        (Some(field), None) => {
            table.insert(path.key, Value::from_iter([(field, value)]));
        }
        (Some(field), Some(Value::Object(fields))) if !fields.contains_key(field) => {
            fields.insert(field.into(), value);
        }
        // A column that would overwrite another gets a name of its own, which is then reported as unknown.
        _ => {
            table.insert(format!("{column} (repeated)"), value);
        }
    }
}
