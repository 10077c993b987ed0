//! Reads `[[case]]`, whether it is written inline or as a row.

use super::{
    draft::ContractDraft, mocks::read_mocks, named_files::FilesAudience, oracles::read_oracles,
    verify::read_verify_programs,
};
use crate::{
    format::{Case, Solution, Step, StepInput},
    manifest::{
        grammar::contract_keys::CASE,
        parse::tree::Node,
        read::{
            expressions::{VariableGroups, read_expression, read_prompt},
            reader::Reader,
        },
    },
};

/// What the input of a step can be computed from.
const STEP_VARIABLES: VariableGroups = &[&["input", "steps"]];

/// Validates a table that has the keys of `[[case]]`, and adds it to the contract. Only a row has a `default_case_id`.
pub fn read_case(draft: &mut ContractDraft, mut table: Node, default_case_id: Option<String>) {
    let errors_before = draft.reader.error_count();
    draft.reader.current_case = unvalidated_id(&table);
    draft.reader.validate(&CASE, &mut table);
    let id = table.string("id").or(default_case_id);
    if id.is_none() && !table.has("id") {
        let help = "add `id`: the case's name, unique in its contract";
        draft
            .reader
            .error(&table.place, "[[case]] has no `id`", help);
    }
    // A case without an id is read all the same, for the errors in it.
    let mut case = read_case_keys(draft, &table);
    // The error may have cost the case its oracles, and it must not then be reported as unchecked too.
    if draft.reader.error_count() > errors_before && case.expect.is_empty() {
        case.expect.push(draft.stand_in_oracle(&table.place));
    }
    draft.reader.current_case = None;
    match id {
        Some(id) => draft.add_case(Case { id, ..case }),
        None => draft.outline.incomplete = true,
    }
}

/// Gives the id with which messages name the case, those of validation included.
fn unvalidated_id(table: &Node) -> Option<String> {
    let id = table.get("id")?;
    let is_usable = id.as_text().is_some() || id.as_number().is_some();
    is_usable.then(|| id.to_text())
}

/// Reads every key but `id`.
fn read_case_keys(draft: &mut ContractDraft, table: &Node) -> Case {
    Case {
        id: String::new(),
        place: table.place.clone(),
        input: table.json("input").into(),
        data: table.json("data").into(),
        expect: read_oracles(draft, table),
        verify: read_verify_programs(draft, table),
        steps: read_steps(draft, table),
        mocks: read_mocks(&mut draft.reader, table),
        files: draft.files.read_files_table(
            &mut draft.reader,
            table.entries("files"),
            FilesAudience::Target,
        ),
        solution: read_solution(draft, table).map(Box::new),
        covers: draft.read_covers(table),
        tags: table.strings("tags"),
        split: table.choice("split").unwrap_or_default(),
        smoke: table.boolean("smoke").unwrap_or_default(),
        trigger: None,
        plugin_eval: None,
    }
}

fn read_solution(draft: &mut ContractDraft, case: &Node) -> Option<Solution> {
    let reader = &mut draft.reader;
    if case.get("solution")?.as_text().is_some() {
        return draft
            .files
            .read_patch(reader, case, "solution")
            .map(Solution::Patch);
    }
    let files = draft.files.read_files_table(
        reader,
        case.entries("solution"),
        FilesAudience::VerifyProgram,
    );
    Some(Solution::Files(files))
}

/// Reads the `step` of a case or of the contract.
pub fn read_steps(draft: &mut ContractDraft, owner: &Node) -> Vec<Step> {
    let steps = owner.items("step").iter();
    steps.map(|step| read_step(draft, step)).collect()
}

fn read_step(draft: &mut ContractDraft, table: &Node) -> Step {
    // A literal input also stands in for a computed one that is broken.
    let computed = read_computed_input(&mut draft.reader, table);
    Step {
        place: table.place.clone(),
        says: computed.unwrap_or_else(|| StepInput::Input(table.json("input"))),
        expect: read_oracles(draft, table),
    }
}

/// Checks that a step has exactly one way to give its input, and reads that if it is `prompt` or `from`.
fn read_computed_input(reader: &mut Reader, step: &Node) -> Option<StepInput> {
    let help = "give each step one of `input`, `prompt` and `from`";
    match reader.exclusive_key(step, &["input", "prompt", "from"], help) {
        Some("prompt") => {
            read_prompt(reader, step.get("prompt")?, STEP_VARIABLES).map(StepInput::Prompt)
        }
        Some("from") => read_expression(reader, step, "from", STEP_VARIABLES).map(StepInput::From),
        None if !step.has_invalid_part() => {
            reader.error(&step.place, "the step sends nothing", help);
            None
        }
        _ => None,
    }
}
