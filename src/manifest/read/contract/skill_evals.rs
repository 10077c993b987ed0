//! Reads the rows of a skill's `evals.json`.
//!
//! The format has no one definition, so each part has several names here. A key that is not understood is reported, since
//! it may state a check.

use serde_json::Value;

use super::{
    draft::ContractDraft,
    file_rows::{CaseFileMatch, RowOrigin},
    skill_assertions::{check_keys, read_checks, warn_of_unread_keys},
    skill_files::{read_skill_files, skill_folder},
};
use crate::{format::Case, manifest::parse::json::to_text};

const ID_KEYS: &[&str] = &["id", "name", "eval_id", "eval_name"];
const NAME_KEYS: &[&str] = &["name", "eval_name"];
const PROMPT_KEYS: &[&str] = &["prompt", "task", "question"];
/// The other keys that are understood, here or by trigger evaluation.
const OTHER_KEYS: &[&str] = &["files", "expected_skill", "should_trigger"];

/// Recognises such a row by its having a prompt, and neither of the main keys of trialrun's own cases.
pub fn is_skill_eval(row: &Value) -> bool {
    row.get("input").is_none()
        && row.get("expect").is_none()
        && PROMPT_KEYS.iter().any(|key| row.get(key).is_some())
}

pub fn read_skill_eval(
    draft: &mut ContractDraft,
    row: Value,
    origin: &RowOrigin,
    matched: CaseFileMatch,
) {
    let place = &origin.place;
    let skill = skill_folder(&place.file);
    let mut id = match first_present(&row, ID_KEYS) {
        Some(id) => to_text(id),
        None => origin.default_case_id(),
    };
    // Every skill numbers its cases from 1, so the cases of several skills need their names too.
    let skill_name = skill.rsplit('/').next().unwrap_or_default();
    if matched == CaseFileMatch::Globbed && !skill_name.is_empty() {
        id = format!("{skill_name}/{id}");
    }

    draft.reader.current_case = Some(id.clone());
    let mut case = Case {
        id,
        place: place.clone(),
        files: read_skill_files(draft, &row["files"], place),
        ..Case::default()
    };
    case.input = read_prompt(draft, &row, &case).into();
    case.tags
        .extend(first_present(&row, NAME_KEYS).map(to_text));
    read_checks(draft, &row, &mut case);
    let mut known = [ID_KEYS, PROMPT_KEYS, OTHER_KEYS].concat();
    known.extend(check_keys());
    warn_of_unread_keys(draft, &row, &known, place);
    draft.reader.current_case = None;

    case.data = row.into();
    draft.add_case(case);
}

/// Gives the prompt, followed by the paths of the case's files as skill-creator gives them.
fn read_prompt(draft: &mut ContractDraft, row: &Value, case: &Case) -> Value {
    match first_present(row, PROMPT_KEYS) {
        Some(Value::String(prompt)) if !case.files.is_empty() => {
            let paths: Vec<_> = case.files.keys().map(String::as_str).collect();
            format!("{prompt}\n\nInput files: {}", paths.join(", ")).into()
        }
        Some(prompt) => prompt.clone(),
        None => {
            let help = "give `prompt` the text to send";
            draft
                .reader
                .error(&case.place, "the case has no prompt", help);
            Value::Null
        }
    }
}

/// Gives the value of the first of `keys` that is present and not null.
fn first_present<'a>(row: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter()
        .map(|key| &row[key])
        .find(|value| !value.is_null())
}
