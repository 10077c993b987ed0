//! Reads rows that were written for Smithers, and turns their expectations into oracles.

use std::mem::take;

use serde_json::{Value, json};

use super::{
    draft::ContractDraft,
    file_rows::RowOrigin,
    judge::{DEFAULT_PASSING_SCORE, prose_oracle},
    skill_evals::is_skill_eval,
};
use crate::{
    format::{Case, Matcher, Oracle, Place, Split},
    manifest::{
        grammar::{
            contract_keys::CASE,
            oracle_keys::ORACLE,
            spec::{
                LABEL, TableSpec,
                ValueType::{Any, Choice, Fraction, Map, Table, Text},
                optional, required,
            },
            validate::validate_value,
        },
        parse::{row_format::RowFormat, tree::Node},
        read::reader::Reader,
        suggest::quoted_list,
    },
};

const FINISHED: &str = "finished";

static ROW: TableSpec = TableSpec {
    name: "a Smithers row",
    keys: &[
        optional("id", LABEL, "the case's name"),
        optional("name", Text, "the case's name, where it has no `id`"),
        optional("input", Any, "what the target is given"),
        optional("expected", Table(&EXPECTED), "what must hold of the answer"),
        optional(
            "judge",
            Table(&JUDGE),
            "what a judge must find, as { \"instructions\": … }",
        ),
        optional(
            "metadata",
            Map(&Any),
            "notes, among them `split` and `category`",
        ),
        optional("annotations", Any, "notes"),
    ],
};

static EXPECTED: TableSpec = TableSpec {
    name: "a Smithers row's `expected`",
    keys: &[
        optional("status", Text, "how the run ends; \"finished\" by default"),
        optional("output", Any, "the whole answer"),
        optional("outputContains", Any, "a part of the answer"),
        optional("errorContains", Text, "a part of the error"),
    ],
};

static JUDGE: TableSpec = TableSpec {
    name: "a Smithers row's `judge`",
    keys: &[
        required("instructions", Text, "what a good answer does"),
        optional(
            "threshold",
            Fraction,
            "the lowest passing score; 0.8 by default",
        ),
    ],
};

/// Tells the Smithers rows of one file from rows of other kinds, and reads them.
pub struct SmithersFile {
    format: RowFormat,
    /// The position in the contract of the file's first case.
    first_case: usize,
    /// Whether a row has shown that the file is for Smithers.
    is_recognised: bool,
}

impl SmithersFile {
    pub fn new(draft: &ContractDraft, format: RowFormat) -> Self {
        Self {
            format,
            first_case: draft.contract.cases.len(),
            is_recognised: false,
        }
    }

    /// A row is known by keys that trialrun's own cases never have. Once one has been, so is a row with none of theirs.
    pub fn has_row(&self, row: &Value) -> bool {
        let Some(fields) = row.as_object() else {
            return false;
        };
        let expected = &row["expected"];
        if self.format.has_columns() || fields.contains_key("expect") || is_oracle_list(expected) {
            return false;
        }
        if self.format == RowFormat::Json && is_skill_eval(row) && !is_assertion_table(expected) {
            return false;
        }
        let mut other_keys = fields.keys().filter(|key| ROW.key(key).is_none());
        if !expected.is_null() || row["judge"].is_object() {
            true
        } else if self.is_recognised {
            other_keys.all(|key| CASE.key(key).is_none())
        } else {
            // With other keys it is more likely a row of a data set, which needs a mapping.
            let has_notes = row["metadata"].is_object() || row["annotations"].is_object();
            has_notes && other_keys.next().is_none()
        }
    }

    pub fn read_row(&mut self, draft: &mut ContractDraft, mut row: Value, origin: &RowOrigin) {
        if !self.is_recognised {
            self.is_recognised = true;
            // The rows above had only an input, which for Smithers means that the run must finish.
            for index in self.first_case..draft.contract.cases.len() {
                let case = &draft.contract.cases[index];
                if case.own_oracles().next().is_none()
                    && case.verify.is_empty()
                    && case.data.is_null()
                {
                    let place = case.place.clone();
                    let oracle = status_oracle(draft, FINISHED, &place);
                    draft.contract.cases[index].expect.push(oracle);
                }
            }
        }
        spell_out_expected(&mut row);
        take_other_keys(&mut draft.reader, &mut row, &origin.place);
        read_smithers_row(draft, row, origin);
    }
}

/// Whether `expected` is a misspelt `expect`.
fn is_oracle_list(expected: &Value) -> bool {
    let first = expected[0]
        .as_object()
        .filter(|table| !table.contains_key("id"));
    first
        .is_some_and(|table| !table.is_empty() && table.keys().all(|key| ORACLE.key(key).is_some()))
}

/// Whether `expected` holds assertions, and is not the answer itself. A misspelt assertion counts, to be reported.
fn is_assertion_table(expected: &Value) -> bool {
    let table = expected.as_object();
    table.is_some_and(|table| table.keys().all(|key| resembles_key(&EXPECTED, key)))
}

fn resembles_key(spec: &TableSpec, key: &str) -> bool {
    let mut names = spec.key_names();
    names.any(|name| strsim::osa_distance(&name.to_lowercase(), &key.to_lowercase()) <= 1)
}

/// Makes an assertion of an `expected` that is the answer itself.
fn spell_out_expected(row: &mut Value) {
    let expected = &row["expected"];
    if !expected.is_null() && !is_assertion_table(expected) {
        let is_part = expected.is_object() || expected.is_array();
        let key = if is_part { "outputContains" } else { "output" };
        row["expected"] = json!({ key: expected });
    }
}

/// Smithers ignores a row's other keys or, if it has no `input`, sends them as that. Misspelt keys stay, to be reported.
fn take_other_keys(reader: &mut Reader, row: &mut Value, place: &Place) {
    let Value::Object(fields) = row else {
        return;
    };
    let (own, others): (serde_json::Map<_, _>, _) = take(fields)
        .into_iter()
        .partition(|(key, _)| resembles_key(&ROW, key));
    *fields = own;
    if others.is_empty() {
        return;
    }
    let names = quoted_list(others.keys(), ", ");
    let help =
        "to choose what is sent and keep the rest as `data`, give the entry of `cases` an `input`";
    if fields.contains_key("input") {
        reader.warn(place, format!("a Smithers row's {names} is ignored"), help);
        return;
    }
    if others.len() > 1 {
        let message = format!("this Smithers row has no `input`, so the target is sent {names}");
        reader.warn(place, message, help);
    }
    fields.insert("input".into(), others.into());
}

/// What a row expects of the answer. These are taken from the JSON, because validation takes a null for an absent
/// key, and here null is an answer to expect.
struct SmithersOutput {
    whole: Option<Value>,
    part: Option<Value>,
}

fn read_smithers_row(draft: &mut ContractDraft, row: Value, origin: &RowOrigin) {
    let place = &origin.place;
    let output = SmithersOutput {
        whole: row["expected"].get("output").cloned(),
        part: row["expected"].get("outputContains").cloned(),
    };
    let mut table = Node::from_json(row, place);
    let own_id = table.string("id").or_else(|| table.string("name"));
    let id = own_id.unwrap_or_else(|| origin.default_case_id());

    draft.reader.current_case = Some(id.clone());
    draft.reader.validate(&ROW, &mut table);
    let expect = to_oracles(draft, &table, output);
    let metadata = table.json("metadata");
    let split = read_split(&mut draft.reader, &metadata, place);
    draft.reader.current_case = None;

    let tags = match metadata["category"].as_str() {
        Some(category) => vec![category.into()],
        None => Vec::new(),
    };
    draft.add_case(Case {
        id,
        place: place.clone(),
        input: table.json("input").into(),
        data: metadata.into(),
        expect,
        tags,
        split,
        ..Case::default()
    });
}

fn to_oracles(draft: &mut ContractDraft, row: &Node, output: SmithersOutput) -> Vec<Oracle> {
    let place = &row.place;
    // The status is checked even where the row does not mention it.
    let status = expected_text(row, "status").unwrap_or(FINISHED);
    let mut oracles = vec![status_oracle(draft, status, place)];
    if let Some(whole) = output.whole {
        oracles.push(answer_oracle(draft, Matcher::Equals, whole, place));
    }
    if let Some(part) = output.part {
        oracles.push(answer_oracle(draft, Matcher::Subset, part, place));
    }
    if let Some(error) = expected_text(row, "errorContains") {
        oracles.push(draft.implied_oracle("stderr", Matcher::Contains(error.into()), place));
    }
    if let Some(judge) = row.get("judge") {
        let instructions = judge.string("instructions").unwrap_or_default();
        let threshold = judge.number("threshold").unwrap_or(DEFAULT_PASSING_SCORE);
        oracles.push(prose_oracle(draft, "judge", instructions, threshold, place));
    }
    oracles.shrink_to_fit();
    oracles
}

fn expected_text<'a>(row: &'a Node, key: &str) -> Option<&'a str> {
    row.get("expected")?.text(key)
}

fn status_oracle(draft: &mut ContractDraft, status: &str, place: &Place) -> Oracle {
    draft.implied_oracle("status", Matcher::Equals(status.into()), place)
}

/// A string is compared with the answer's text, which may be that string as JSON. Any other value is compared with the
/// answer parsed as JSON.
fn answer_oracle(
    draft: &mut ContractDraft,
    matcher: fn(Value) -> Matcher,
    expected: Value,
    place: &Place,
) -> Oracle {
    if !expected.is_string() {
        return draft.implied_oracle("json", matcher(expected), place);
    }
    let as_json = expected.to_string();
    let mut spellings = vec![
        expected,
        as_json.as_str().into(),
        escape_non_ascii(&as_json).into(),
    ];
    spellings.dedup();
    draft.implied_oracle("text", Matcher::OneOf(spellings), place)
}

/// Writes JSON text as Python does by default.
fn escape_non_ascii(json: &str) -> String {
    let mut escaped = String::new();
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => escaped.push(byte.into()),
            _ => escaped += &format!("\\u{unit:04x}"),
        }
    }
    escaped
}

fn read_split(reader: &mut Reader, metadata: &Value, place: &Place) -> Split {
    let Some(written) = metadata.get("split") else {
        return Split::Dev;
    };
    let mut split = Node::from_json(written.clone(), place);
    let mut diagnostics = Vec::new();
    let choices = Choice(&["dev", "holdout", "held-out"]);
    validate_value(
        choices,
        &mut split,
        "`split`",
        "use one of those",
        &mut diagnostics,
    );
    reader.report_all(diagnostics);
    match split.as_text() {
        Some("dev") => Split::Dev,
        _ => Split::HeldOut,
    }
}
