//! Reads `[judge]`, with the labelled examples against which the judge is calibrated.

use std::ops::ControlFlow;

use super::{
    columns::cells_to_table, draft::ContractDraft, edits::read_file_contents,
    file_rows::row_to_table,
};
use crate::{
    format::{Case, Contract, Example, ExampleTurn, JudgeSettings, Matcher, Place},
    manifest::{
        diagnostic::Diagnostic,
        grammar::contract_keys::EXAMPLE,
        parse::{
            row_format::{FileRow, RowFormat},
            rows::RowFile,
            tree::Node,
        },
        read::reader::Reader,
        suggest::{quoted, suggest},
    },
};

const DEFAULT_MIN_AGREEMENT: f64 = 0.9;
/// How many verdicts are asked for each example by default.
const DEFAULT_ATTEMPTS: u32 = 1;
/// The default in a contract that has a `brief` oracle.
const DEFAULT_ATTEMPTS_WITH_BRIEF: u32 = 3;

/// Reads the contract's `[judge]`. All cases and oracles must have been read.
pub fn read_judge_settings(draft: &mut ContractDraft, contract: &Node) -> Option<JudgeSettings> {
    let table = contract.get("judge")?;
    let mut calibration = match table.text("calibration") {
        Some(path) => read_calibration_file(draft, path, table.place_of("calibration")),
        None => table
            .items("calibration")
            .iter()
            .filter_map(|example| read_example(draft, example))
            .collect(),
    };
    if let Some(path) = table.text("labels") {
        calibration.extend(read_calibration_file(draft, path, table.place_of("labels")));
    }
    let attempts = match table.number("attempts") {
        Some(attempts) => attempts as u32,
        None if draft.first_brief_oracle.is_some() => DEFAULT_ATTEMPTS_WITH_BRIEF,
        None => DEFAULT_ATTEMPTS,
    };
    Some(JudgeSettings {
        place: table.place_of("runner").clone(),
        runner: table.string("runner").unwrap_or_default(),
        calibration,
        labels: table.string("labels"),
        attempts,
        min_agreement: table
            .number("min_agreement")
            .unwrap_or(DEFAULT_MIN_AGREEMENT),
        images: table.boolean("images").unwrap_or_default(),
    })
}

fn read_calibration_file(draft: &mut ContractDraft, path: &str, place: &Place) -> Vec<Example> {
    let errors_before = draft.reader.error_count();
    let mut examples = Vec::new();
    let Some(path) = draft.files.add_answer_file(&mut draft.reader, path, place) else {
        return examples;
    };
    if let Err(diagnostic) = read_example_rows(draft, &path, &mut examples) {
        draft.reader.report(diagnostic);
    }
    if examples.is_empty() && draft.reader.error_count() == errors_before {
        let message = format!("{} has no examples", quoted(&path));
        draft
            .reader
            .error(place, message, "add rows with `answer` and `pass`");
    }
    examples
}

/// Adds the file's rows to `examples`, up to an error that ends the reading.
fn read_example_rows(
    draft: &mut ContractDraft,
    path: &str,
    examples: &mut Vec<Example>,
) -> Result<(), Diagnostic> {
    let file = RowFile::new(draft.reader.root, path, None)?;
    file.read(&is_example_column, &mut |row| {
        if let Some(row) = draft.reader.ok_or_report(row) {
            let table = to_example_table(&mut draft.reader, row, file.format);
            examples.extend(read_example(draft, &table));
        }
        ControlFlow::Continue(())
    })
}

fn is_example_column(column: &str) -> bool {
    EXAMPLE.key(&column.to_lowercase()).is_some()
}

fn to_example_table(reader: &mut Reader, mut row: FileRow, format: RowFormat) -> Node {
    if format.has_columns() {
        row.value = cells_to_table(row.value, &EXAMPLE);
    }
    let mut table = row_to_table(reader, row.value, &row.place);
    reader.validate(&EXAMPLE, &mut table);
    table
}

fn read_example(draft: &mut ContractDraft, table: &Node) -> Option<Example> {
    if !table.is_table() {
        return None;
    }
    let help = "an example takes its input and data from the case that it names";
    draft.reader.exclusive_key(table, &["case", "input"], help);
    draft.reader.exclusive_key(table, &["case", "data"], help);
    let case = table.string("case");
    if let Some(id) = &case {
        draft.check_case_reference(id, table.place_of("case"));
    }
    let example = Example {
        place: table.place.clone(),
        case,
        oracle: table.string("oracle"),
        input: table.json("input"),
        data: table.json("data"),
        files: read_file_contents(&mut draft.reader, table),
        answer: table.string("answer")?,
        turns: read_turns(&mut draft.reader, table),
        pass: table.boolean("pass")?,
        note: table.string("note"),
    };
    if !draft.outline.incomplete && !table.has_invalid_part() {
        check_example_is_judged(&mut draft.reader, &draft.contract, &example, table);
    }
    Some(example)
}

fn read_turns(reader: &mut Reader, example: &Node) -> Vec<ExampleTurn> {
    let Some(turns) = example.get("turns") else {
        return Vec::new();
    };
    serde_json::from_value(turns.to_json()).unwrap_or_else(|error| {
        let help = "write a list of tables with `input`, `tools` and `answer`";
        reader.error(
            &turns.place,
            format!("`turns` cannot be read: {error}"),
            help,
        );
        Vec::new()
    })
}

/// Checks that a judge oracle applies to an example. Without one, it would agree with its label by default.
fn check_example_is_judged(
    reader: &mut Reader,
    contract: &Contract,
    example: &Example,
    table: &Node,
) {
    // An example that names no case has only the contract's oracles, as an empty case does.
    let empty_case = Case::default();
    let case = match &example.case {
        Some(id) => contract.cases.iter().find(|case| case.id == *id),
        None => Some(&empty_case),
    };
    let Some(case) = case else {
        return;
    };
    let mut judge_ids = Vec::new();
    for (_, oracle) in contract.oracles_for(case) {
        if matches!(oracle.matcher, Matcher::Judge(_)) {
            judge_ids.push(oracle.id.as_deref());
        }
    }
    if judge_ids.is_empty() {
        let message = "no judge oracle applies to this calibration example";
        let help = "name a `case` that has a judge oracle, or add one to the contract's [[expect]]";
        reader.error(&table.place, message, help);
    } else if let Some(id) = example.oracle.as_deref()
        && !judge_ids.contains(&Some(id))
    {
        let message = format!("unknown judge oracle {}", quoted(id));
        let known = judge_ids.iter().flatten().copied();
        let help = suggest(id, known, "give the judge oracle that `id`");
        reader.error(table.place_of("oracle"), message, help);
    }
}
