//! Turns the rows of a data set into cases, with the `rows`, `id`, `input` and `tags_from` expressions of an entry of `cases`.
//!
//! The whole row becomes the case's `data`. Rows are streamed, unless an expression needs the whole file.

use serde_json::Value;

use super::{
    columns::{ExpectedColumns, split_names},
    draft::ContractDraft,
    file_rows::{RowOrigin, visit_case_rows},
};
use crate::{
    expr::{Expr, Scope},
    format::{Case, DEPTH_LIMIT, nests_within},
    manifest::{
        diagnostic::Diagnostic,
        parse::{json, row_format::RowFormat, rows::RowFile, tree::Node},
        read::{
            expressions::{VariableGroups, read_expression},
            reader::Reader,
        },
        suggest::{quoted, quoted_list},
    },
};

/// What the `id` and `input` expressions may read.
const ROW_VARIABLES: VariableGroups = &[&["file", "row", "index"]];
/// The most keys of a row or a file that a help text lists.
const LISTED_KEYS: usize = 30;

/// The expressions of an entry of `cases`.
pub struct RowMapping<'a> {
    /// The entry's table, for the places of diagnostics.
    entry: &'a Node,
    rows: Option<Expr>,
    id: Option<Expr>,
    input: Option<Expr>,
    tags: Option<Expr>,
}

/// A row with what the mapping's expressions gave for it. Each is `None` if there is no such expression.
struct EvaluatedRow {
    row: Value,
    origin: RowOrigin,
    id: Option<Result<Value, String>>,
    input: Option<Result<Value, String>>,
    tags: Option<Result<Value, String>>,
}

impl<'a> RowMapping<'a> {
    /// Gives `None` for an entry that has no expression, and whose rows must therefore be cases already.
    pub fn read(reader: &mut Reader, entry: &'a Node) -> Option<Self> {
        if !["rows", "id", "input", "tags_from"]
            .iter()
            .any(|key| entry.has(key))
        {
            return None;
        }
        Some(Self {
            entry,
            rows: read_expression(reader, entry, "rows", &[&["file"]]),
            id: read_expression(reader, entry, "id", ROW_VARIABLES),
            input: read_expression(reader, entry, "input", ROW_VARIABLES),
            tags: read_expression(reader, entry, "tags_from", ROW_VARIABLES),
        })
    }

    fn expressions(&self) -> impl Iterator<Item = &Expr> {
        [&self.rows, &self.id, &self.input, &self.tags]
            .into_iter()
            .flatten()
    }

    fn needs_whole_file(&self) -> bool {
        let mut variables = self.expressions().flat_map(Expr::variables);
        self.rows.is_some() || variables.any(|name| name == "file")
    }

    /// Collects the columns that this mapping reads, and those that the contract reads as keys of `data`.
    fn expected_columns(&self, reader: &Reader, format: RowFormat) -> ExpectedColumns {
        let mut names = Vec::new();
        for read in self.expressions().flat_map(Expr::reads) {
            // A path starts with the variable, and goes on with the fields below it.
            names.extend_from_slice(&read.path[1..]);
        }
        names.extend(reader.data_keys_read.keys().cloned());
        if self.input.is_none() {
            names.push("input".into());
        }
        ExpectedColumns::new(names, format)
    }

    /// Evaluates the `rows` expression over the whole of a file.
    fn select_rows(
        &self,
        expression: &Expr,
        whole: &Value,
        path: &str,
    ) -> Result<Vec<Value>, Diagnostic> {
        let why = match expression.eval(&Scope::default().with("file", whole)) {
            Ok(Value::Array(rows)) => return Ok(rows),
            Ok(_) => "its value is not a list".into(),
            Err(why) => why,
        };
        let message = format!("`rows` fails on {}: {why}", quoted(path));
        let help = format!("`rows` must give a list; {}", describe("file", whole));
        Err(Diagnostic::new(self.entry.place_of("rows"), message, help))
    }
}

/// Adds a case for each row of a file. An error that ends the reading is returned, and any other is reported.
pub fn read_mapped_cases(
    draft: &mut ContractDraft,
    file: &RowFile,
    mapping: &RowMapping,
) -> Result<(), Diagnostic> {
    let columns = mapping.expected_columns(&draft.reader, file.format);
    if mapping.needs_whole_file() {
        return map_whole_file(draft, file, mapping, &columns);
    }
    visit_case_rows(
        draft,
        file,
        &|name| columns.contains(name),
        &mut |draft, row, origin| {
            let mapped = map_row(mapping, columns.respell(row), origin);
            add_mapped_case(draft, mapping, mapped);
        },
    )
}

fn map_row(mapping: &RowMapping, row: Value, origin: RowOrigin) -> EvaluatedRow {
    let index = Value::from(origin.index);
    let scope = Scope::default().with("row", &row).with("index", &index);
    let id = mapping.id.as_ref().map(|id| id.eval(&scope));
    let input = mapping.input.as_ref().map(|input| input.eval(&scope));
    let tags = mapping.tags.as_ref().map(|tags| tags.eval(&scope));
    drop(scope);
    EvaluatedRow {
        row,
        origin,
        id,
        input,
        tags,
    }
}

fn map_whole_file(
    draft: &mut ContractDraft,
    file: &RowFile,
    mapping: &RowMapping,
    columns: &ExpectedColumns,
) -> Result<(), Diagnostic> {
    let mut rows = Vec::new();
    let mut places = Vec::new();
    // With a `rows` expression, a JSON or YAML file can have any shape, and has no rows of its own.
    if !file.format.is_document() || mapping.rows.is_none() {
        visit_case_rows(
            draft,
            file,
            &|name| columns.contains(name),
            &mut |_, row, origin| {
                rows.push(columns.respell(row));
                places.push(origin.place);
            },
        )?;
    }
    let whole = if file.format.is_document() {
        file.parse_whole()?
    } else {
        Value::Array(rows.clone())
    };
    if let Some(expression) = &mapping.rows {
        rows = mapping.select_rows(expression, &whole, &file.path)?;
        // An expression's result has no lines, so the file's first stands for them all.
        places = vec![file.line(1); rows.len()];
    }

    let mut ids = evaluate_for_all(mapping.id.as_ref(), &whole, &rows).into_iter();
    let mut inputs = evaluate_for_all(mapping.input.as_ref(), &whole, &rows).into_iter();
    let mut tags = evaluate_for_all(mapping.tags.as_ref(), &whole, &rows).into_iter();
    for (index, (row, place)) in rows.into_iter().zip(places).enumerate() {
        let mapped = EvaluatedRow {
            row,
            origin: RowOrigin { place, index },
            id: ids.next(),
            input: inputs.next(),
            tags: tags.next(),
        };
        add_mapped_case(draft, mapping, mapped);
    }
    Ok(())
}

/// Evaluates an expression for all rows at once, so that `file` is bound only once. No expression gives no values.
fn evaluate_for_all(
    expression: Option<&Expr>,
    whole: &Value,
    rows: &[Value],
) -> Vec<Result<Value, String>> {
    let Some(expression) = expression else {
        return Vec::new();
    };
    let scope = Scope::default().with("file", whole);
    let values = expression.value_for_each(&scope, "row", rows);
    values
        .into_iter()
        .map(|value| value.map_err(|why| why.to_string()))
        .collect()
}

fn add_mapped_case(draft: &mut ContractDraft, mapping: &RowMapping, mapped: EvaluatedRow) {
    let EvaluatedRow {
        row,
        origin,
        id,
        input,
        tags,
    } = mapped;
    let id = match id {
        Some(value) => value.and_then(to_case_id),
        None => Ok(origin.default_case_id()),
    };
    let input = match input {
        Some(value) => value.and_then(check_depth),
        None => Ok(own_input(draft, mapping, &row)),
    };
    let tags = tags.map_or(Ok(Vec::new()), |value| value.and_then(to_tags));
    let failures = [
        ("id", id.as_ref().err()),
        ("input", input.as_ref().err()),
        ("tags_from", tags.as_ref().err()),
    ];
    for (key, why) in failures {
        if let Some(why) = why {
            draft
                .reader
                .report(failure_on_row(mapping, key, why, &row, &origin));
        }
    }
    if let (Ok(id), Ok(input), Ok(tags)) = (id, input, tags) {
        draft.add_case(Case {
            id,
            place: origin.place,
            input: input.into(),
            data: row.into(),
            tags,
            ..Case::default()
        });
    }
}

fn to_case_id(value: Value) -> Result<String, String> {
    if !value.is_string() && !value.is_number() {
        return Err("its value is neither a string nor a number".into());
    }
    Ok(json::to_text(&value))
}

/// A list gives a tag for each item, and a string one for each name between its commas.
fn to_tags(value: Value) -> Result<Vec<String>, String> {
    match value {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) => items.into_iter().map(to_case_id).collect(),
        Value::String(cell) => Ok(split_names(&cell).map(String::from).collect()),
        other => Ok(vec![to_case_id(other)?]),
    }
}

fn check_depth(value: Value) -> Result<Value, String> {
    if !nests_within(&value, DEPTH_LIMIT) {
        return Err(format!(
            "its value is nested deeper than {DEPTH_LIMIT} levels"
        ));
    }
    Ok(value)
}

/// Gives the row's own `input`. Whether having none is an error depends on the runner, so that is only noted.
fn own_input(draft: &mut ContractDraft, mapping: &RowMapping, row: &Value) -> Value {
    if let Some(input) = row.get("input") {
        return input.clone();
    }
    let place = &mapping.entry.place;
    draft
        .outline
        .mapping_without_input
        .get_or_insert_with(|| place.clone());
    Value::Null
}

/// Makes the diagnostic for a row on which the expression at `key` fails.
fn failure_on_row(
    mapping: &RowMapping,
    key: &str,
    why: &str,
    row: &Value,
    origin: &RowOrigin,
) -> Diagnostic {
    let source = mapping.entry.text(key).unwrap_or_default();
    let message = format!("`{key} = {source:?}` fails on this row: {why}");
    let help = format!(
        "mend the row (index {}), or the expression at {}; {}",
        origin.index,
        mapping.entry.place_of(key),
        describe("row", row)
    );
    Diagnostic::new(&origin.place, message, help)
}

/// Says what shape a variable has, so that the author can see what an expression could read.
fn describe(variable: &str, value: &Value) -> String {
    match value {
        Value::Object(fields) => {
            let keys = quoted_list(fields.keys().take(LISTED_KEYS), ", ");
            format!("`{variable}` has {keys}")
        }
        Value::Array(_) => format!("`{variable}` is a list"),
        _ => format!("`{variable}` is a single value"),
    }
}
