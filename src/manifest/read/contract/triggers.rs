//! Reads trigger sets, whose rows say whether a prompt should load a skill.
//!
//! The format has no one definition. So each part has several names here, and unknown keys are let pass.

use std::path::Path;

use serde_json::Value;

use super::{
    draft::ContractDraft,
    file_rows::{CaseFileMatch, RowOrigin},
};
use crate::{
    format::{Case, FALSE_TRIGGER_RATE, Matcher, Oracle, Place, Split, TRIGGER_RECALL, Trigger},
    manifest::{
        parse::{
            json::to_text,
            rows::{default_case_id, read_rows},
        },
        read::expressions::built_in_expression,
        skill::SKILL_FILE,
    },
};

const SHOULD_TRIGGER: &str = "should_trigger";
const EXPECTED_SKILL: &str = "expected_skill";
const PROMPT_KEYS: &[&str] = &["query", "prompt", "question", "task", "intent"];
/// A row with one of these asks more than which skill loads.
const ANSWER_KEYS: &[&str] = &[
    "input",
    "expect",
    "expected_output",
    "ground_truth",
    "assertions",
    "expectations",
    "expected_behavior",
];

const LOADS: &str = "tools.exists(call, has(call.tested))";
const DOES_NOT_LOAD: &str = "!tools.exists(call, has(call.tested))";

/// Whether the file at `path` below `root` is a trigger set and nothing else.
pub fn is_trigger_set(root: &Path, path: &str) -> bool {
    let mut rows = Vec::new();
    let read = read_rows(root, path, &mut |row, _| rows.push(holds_triggers(&row)));
    read.is_ok() && !rows.is_empty() && !rows.contains(&false)
}

/// Whether it is a trigger row, or a table with lists of them.
pub fn holds_triggers(row: &Value) -> bool {
    is_trigger_row(row) || (row.get("input").is_none() && !wrapped_rows(row).is_empty())
}

fn is_trigger_row(row: &Value) -> bool {
    let is_blank = |value: &Value| {
        value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
    };
    has_trigger_key(row)
        && PROMPT_KEYS.iter().any(|key| row.get(key).is_some())
        && ANSWER_KEYS.iter().all(|key| is_blank(&row[key]))
}

fn has_trigger_key(row: &Value) -> bool {
    row.get(SHOULD_TRIGGER).is_some() || row.get(EXPECTED_SKILL).is_some()
}

fn wrapped_rows(wrapper: &Value) -> Vec<&Value> {
    let values = wrapper
        .as_object()
        .into_iter()
        .flat_map(|table| table.values());
    let lists = values.filter_map(Value::as_array);
    lists
        .filter(|list| list.iter().any(is_trigger_row))
        .flatten()
        .collect()
}

pub fn read_triggers(
    draft: &mut ContractDraft,
    row: &Value,
    origin: &RowOrigin,
    matched: CaseFileMatch,
) {
    let place = &origin.place;
    let owner = skill_around(draft.reader.root, &place.file);
    let (rows, first_index) = if is_trigger_row(row) {
        (vec![row], origin.index)
    } else {
        (wrapped_rows(row), 0)
    };
    let skill = row["skill_name"].as_str().or(owner.as_deref());
    for (index, row) in (first_index..).zip(rows) {
        let mut id = match &row["id"] {
            Value::Null => default_case_id(&place.file, index),
            id => to_text(id),
        };
        // The sets of several skills tend to have the same file name.
        if matched == CaseFileMatch::Globbed
            && let Some(skill) = skill
        {
            id = format!("{skill}/{id}");
        }
        draft.reader.current_case = Some(id.clone());
        let case = read_case(draft, row, skill, place);
        draft.reader.current_case = None;
        match case {
            Some(case) => draft.add_case(Case { id, ..case }),
            None => draft.outline.incomplete = true,
        }
    }
}

fn read_case(
    draft: &mut ContractDraft,
    row: &Value,
    skill: Option<&str>,
    place: &Place,
) -> Option<Case> {
    let prompt = PROMPT_KEYS.iter().find_map(|key| row[key].as_str());
    let Some(prompt) = prompt.filter(|prompt| !prompt.trim().is_empty()) else {
        draft.reader.error(
            place,
            "the case has no prompt",
            "give `query` the text to send",
        );
        return None;
    };
    let Some(trigger) = trigger_of(row, skill) else {
        let message = "the case does not say whether a skill should load";
        let help = "give `should_trigger` true or false, or `expected_skill` one name or null";
        draft.reader.error(place, message, help);
        return None;
    };
    if row["files"]
        .as_array()
        .is_some_and(|files| !files.is_empty())
    {
        let help = "give them in the contract's `files`, or in the suite's `workspace`";
        draft
            .reader
            .error(place, "a row of a trigger set cannot have `files`", help);
    }
    let (id, that) = if trigger.should_load {
        ("loads-the-skill", LOADS)
    } else {
        ("leaves-the-skill", DOES_NOT_LOAD)
    };
    draft.reader.note_variable("tools", place);
    Some(Case {
        place: place.clone(),
        input: Value::from(prompt).into(),
        data: row.clone().into(),
        split: if row["split"] == "held-out" {
            Split::HeldOut
        } else {
            Split::Dev
        },
        expect: vec![oracle(id, that, place), measure(draft, &trigger, place)],
        trigger: Some(Box::new(trigger)),
        ..Case::default()
    })
}

/// Measures the trigger of the last case, if its row has one beside its assertions. That must not gate: the arm without
/// the skill could never pass, whatever it answered.
pub fn measure_trigger_of_last_case(draft: &mut ContractDraft) {
    let Some(mut case) = draft.contract.cases.pop() else {
        return;
    };
    if let Some(trigger) = trigger_of(&case.data.value(), None) {
        case.expect.push(measure(draft, &trigger, &case.place));
        case.trigger = Some(Box::new(Trigger {
            is_whole_case: false,
            ..trigger
        }));
    }
    draft.contract.cases.push(case);
}

fn trigger_of(row: &Value, skill: Option<&str>) -> Option<Trigger> {
    let expected = match row.get(EXPECTED_SKILL) {
        Some(Value::String(name)) => Some(name.as_str()).filter(|name| !name.is_empty()),
        Some(Value::Null) | None => None,
        Some(_) => return None,
    };
    let should_load = match row.get(SHOULD_TRIGGER) {
        Some(should) => should.as_bool()?,
        None if has_trigger_key(row) => expected.is_some(),
        None => return None,
    };
    // Beside `should_trigger: false`, an expected skill is the one that should win instead.
    let named = if should_load { expected } else { None };
    Some(Trigger {
        skill: named
            .or(row["skill_name"].as_str())
            .or(skill)
            .map(String::from),
        should_load,
        is_whole_case: true,
    })
}

/// The name of the skill whose folder holds the file.
fn skill_around(root: &Path, file: &str) -> Option<String> {
    let mut folders = Path::new(file).ancestors().skip(1);
    let folder = folders.find(|folder| root.join(folder).join(SKILL_FILE).is_file())?;
    Some(folder.file_name()?.to_string_lossy().into())
}

/// Both measures are the share of trials in which the skill loads, each over its own kind of case.
fn measure(draft: &mut ContractDraft, trigger: &Trigger, place: &Place) -> Oracle {
    let name = if trigger.should_load {
        TRIGGER_RECALL
    } else {
        FALSE_TRIGGER_RATE
    };
    draft.outline.measures.insert(name.into());
    Oracle {
        gate: false,
        ..oracle(name, LOADS, place)
    }
}

fn oracle(id: &str, that: &'static str, place: &Place) -> Oracle {
    Oracle {
        id: Some(id.into()),
        description: None,
        place: place.clone(),
        that: built_in_expression(that),
        each: None,
        when: None,
        gate: true,
        grader: None,
        matcher: Matcher::True,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trigger_set_is_told_from_other_case_files() {
        let root = tempfile::tempdir().unwrap();
        for (text, expected) in [
            (r#"[{"query": "a", "should_trigger": true}]"#, true),
            (
                r#"{"queries": [{"prompt": "a", "expected_skill": null}]}"#,
                true,
            ),
            (
                r#"[{"question": "a", "expected_skill": "b", "ground_truth": "c"}]"#,
                false,
            ),
            (r#"[{"query": "a"}]"#, false),
            ("[]", false),
            ("[", false),
        ] {
            std::fs::write(root.path().join("set.json"), text).unwrap();
            assert_eq!(is_trigger_set(root.path(), "set.json"), expected, "{text}");
        }
    }
}
