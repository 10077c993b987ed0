//! Reads rows that were written for Smithers, and turns their expectations into oracles.

use serde_json::Value;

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
            spec::{
                LABEL, TableSpec,
                ValueType::{Any, Choice, Fraction, Map, Table, Text},
                optional, required,
            },
            validate::validate_value,
        },
        parse::tree::Node,
        read::reader::Reader,
    },
};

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

/// Recognises a Smithers row by the tables that trialrun's own cases never have.
pub fn is_smithers_row(row: &Value) -> bool {
    let has_smithers_table = ["expected", "judge", "metadata"]
        .iter()
        .any(|key| row.get(key).is_some_and(Value::is_object));
    has_smithers_table && row.get("expect").is_none() && !is_skill_eval(row)
}

/// What a row expects of the answer. These are taken from the JSON, because validation takes a null for an absent
/// key, and here null is an answer to expect.
struct SmithersOutput {
    whole: Option<Value>,
    part: Option<Value>,
}

pub fn read_smithers_row(draft: &mut ContractDraft, row: Value, origin: &RowOrigin) {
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
    let status = expected_text(row, "status").unwrap_or("finished");
    let mut oracles = vec![draft.implied_oracle("status", Matcher::Equals(status.into()), place)];
    if let Some(whole) = output.whole {
        let variable = answer_variable(&whole);
        oracles.push(draft.implied_oracle(variable, Matcher::Equals(whole), place));
    }
    if let Some(part) = output.part {
        let variable = answer_variable(&part);
        oracles.push(draft.implied_oracle(variable, Matcher::Subset(part), place));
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

/// A string is compared with the answer's text, and any other value with the answer parsed as JSON.
fn answer_variable(expected: &Value) -> &'static str {
    if expected.is_string() { "text" } else { "json" }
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
