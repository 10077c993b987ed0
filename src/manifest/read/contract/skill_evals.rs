//! Reads the rows of a skill's `evals.json`, whose expectations are prose and so become judge oracles.
//!
//! The format has no one definition. So each part has several names here, and unknown keys are let pass.

use serde_json::{Map, Value, json};

use super::{
    draft::ContractDraft,
    file_rows::{CaseFileMatch, RowOrigin},
    judge::{DEFAULT_PASSING_SCORE, prose_oracle},
    named_files::FilesAudience,
};
use crate::{
    format::{Case, Files, Oracle, Place},
    globs::normalize_path,
    manifest::{
        parse::{json::to_text, tree::Node},
        paths,
        suggest::quoted,
    },
};

const ID_KEYS: &[&str] = &["id", "name"];
const PROMPT_KEYS: &[&str] = &["prompt", "task", "question"];
/// The keys that describe a whole right answer.
const DESCRIPTION_KEYS: &[&str] = &["expected_output", "ground_truth"];
/// The keys that list statements which must be true of an answer.
const ASSERTION_KEYS: &[&str] = &["assertions", "expectations", "expected_behavior"];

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
    let skill_name = last_part(&skill);
    if matched == CaseFileMatch::Globbed && !skill_name.is_empty() {
        id = format!("{skill_name}/{id}");
    }

    draft.reader.current_case = Some(id.clone());
    let expect = read_expectations(draft, &row, place);
    let files = read_skill_files(draft, &row["files"], &skill, place);
    let input = first_present(&row, PROMPT_KEYS)
        .cloned()
        .unwrap_or_default();
    if input.is_null() {
        let help = "give `prompt` the text to send";
        draft.reader.error(place, "the case has no prompt", help);
    }
    draft.reader.current_case = None;

    draft.add_case(Case {
        id,
        place: place.clone(),
        input: input.into(),
        data: row.into(),
        expect,
        files,
        ..Case::default()
    });
}

/// Gives the folder of the skill, which holds the case file either itself or in a folder named `evals`.
fn skill_folder(case_file: &str) -> String {
    let folder = normalize_path(&format!("{case_file}/.."));
    if last_part(&folder) == "evals" {
        normalize_path(&format!("{folder}/.."))
    } else {
        folder
    }
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Gives the value of the first of `keys` that is present and not null.
fn first_present<'a>(row: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter()
        .map(|key| &row[key])
        .find(|value| !value.is_null())
}

/// Views a list as its items, and anything else as a list of one.
fn as_items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        _ => std::slice::from_ref(value),
    }
}

/// Makes a judge oracle of each sentence. It is named after its key, with a number if that key holds a list.
fn read_expectations(draft: &mut ContractDraft, row: &Value, place: &Place) -> Vec<Oracle> {
    let mut oracles = Vec::new();
    for key in DESCRIPTION_KEYS.iter().chain(ASSERTION_KEYS) {
        match &row[key] {
            Value::Null => {}
            Value::Array(sentences) => {
                for (index, sentence) in sentences.iter().enumerate() {
                    let id = format!("{key}-{}", index + 1);
                    oracles.extend(read_sentence(draft, key, &id, sentence, place));
                }
            }
            sentence => oracles.extend(read_sentence(draft, key, key, sentence, place)),
        }
    }
    oracles
}

/// Reads a string or `{ "text": … }` that was found at `key`. A blank one gives no oracle.
fn read_sentence(
    draft: &mut ContractDraft,
    key: &str,
    id: &str,
    sentence: &Value,
    place: &Place,
) -> Option<Oracle> {
    let Some(text) = sentence.as_str().or(sentence["text"].as_str()) else {
        let message = format!(
            "{} in `{key}` is not a sentence",
            quoted(&sentence.to_string())
        );
        let help = "write a string, or { \"text\": … }";
        draft.reader.error(place, message, help);
        return Some(draft.stand_in_oracle(place));
    };
    let text = text.trim();
    if text.is_empty() {
        return None;
    }
    let instructions = if DESCRIPTION_KEYS.contains(&key) {
        format!("The answer fits this description: {text}")
    } else {
        format!("This is true of the answer: {text}")
    };
    Some(prose_oracle(
        draft,
        id,
        instructions,
        DEFAULT_PASSING_SCORE,
        place,
    ))
}

/// Reads a row's `files`. Each is found from the skill's folder, and appears in the workspace at the listed path.
fn read_skill_files(
    draft: &mut ContractDraft,
    listed: &Value,
    skill: &str,
    place: &Place,
) -> Files {
    let mut sources = Map::new();
    for item in as_items(listed) {
        let Some(path) = item.as_str() else {
            if !item.is_null() {
                let help = "give each from the skill's folder";
                draft
                    .reader
                    .error(place, "`files` must be a list of paths", help);
            }
            continue;
        };
        let source = normalize_path(&format!("./{skill}/{path}"));
        let destination = paths::within_root(path).unwrap_or_else(|_| source.clone());
        // Anything outside `evals` is part of the skill, which would not work without it.
        if !source.split('/').any(|folder| folder == "evals") {
            draft.files.keep_in_workspace(source.clone());
        }
        sources.insert(destination, source.into());
    }
    let table = Node::from_json(json!({ "files": sources }), place);
    draft.files.read_files_table(
        &mut draft.reader,
        table.entries("files"),
        FilesAudience::Target,
    )
}
