//! Reads the checks of a row of a skill's `evals.json`. Prose is for a judge, and what has a known `type` is not.

use serde_json::Value;

use super::{
    draft::ContractDraft,
    judge::{DEFAULT_PASSING_SCORE, prose_oracle},
    skill_files::as_items,
    typed_assertions::{OPERAND_KEYS, TypedAssertion, TypedCheck, type_names},
};
use crate::{
    format::{Case, Oracle, Place, Verify},
    manifest::{
        parse::json::to_text,
        suggest::{quoted, suggest},
    },
};

const DESCRIBES: &str = "The answer fits this description";
const AFFIRMS: &str = "This is true of the answer";
const FORBIDS: &str = "Neither the answer nor the work behind it does this";

/// The keys that hold checks, each with the words that put its sentences to a judge.
const CHECK_KEYS: &[(&str, &str)] = &[
    ("expected_output", DESCRIBES),
    ("ground_truth", DESCRIBES),
    ("assertions", AFFIRMS),
    ("expectations", AFFIRMS),
    ("expected_behavior", AFFIRMS),
    ("must_not", FORBIDS),
];
const ID_KEYS: &[&str] = &["id", "name"];
const TEXT_KEYS: &[&str] = &["text", "description", "check"];
/// These say something about a case or an assertion, and state no check.
const REMARK_KEYS: &[&str] = &[
    "category",
    "comment",
    "description",
    "metadata",
    "note",
    "notes",
    "setup_notes",
    "skill",
    "skill_name",
    "tags",
    "title",
];

pub fn check_keys() -> impl Iterator<Item = &'static str> {
    CHECK_KEYS.iter().map(|(key, _)| *key)
}

/// Gives the case an oracle or a `verify` program for each check of its row.
pub fn read_checks(draft: &mut ContractDraft, row: &Value, case: &mut Case) {
    for &(key, lead) in CHECK_KEYS {
        for (index, item) in as_items(&row[key]).iter().enumerate() {
            let id = match own_id(item, case) {
                Some(id) => id,
                None if row[key].is_array() => format!("{key}-{}", index + 1),
                None => key.into(),
            };
            draft.reader.check_id(&id, &case.place);
            let check = WrittenCheck {
                key,
                lead,
                id,
                item,
            };
            if let Err((why, help)) = check.add_to(draft, case) {
                let message = format!("{} in `{key}` {why}", quoted(&check.id));
                draft.reader.error(&case.place, message, help);
                case.expect.push(draft.stand_in_oracle(&case.place));
            }
        }
    }
}

/// An assertion's own id or name, unless an earlier one has it too.
fn own_id(item: &Value, case: &Case) -> Option<String> {
    let written = ID_KEYS.iter().map(|key| &item[key]).find(|id| is_set(id))?;
    let id = to_text(written);
    let is_taken = case
        .expect
        .iter()
        .any(|oracle| oracle.id.as_ref() == Some(&id))
        || case.verify.iter().any(|program| program.id == id);
    (!is_taken).then_some(id)
}

/// One string or object under one of [`CHECK_KEYS`].
struct WrittenCheck<'a> {
    key: &'a str,
    lead: &'a str,
    id: String,
    item: &'a Value,
}

impl WrittenCheck<'_> {
    /// An `Err` says what is wrong with it, and how to mend that.
    fn add_to(&self, draft: &mut ContractDraft, case: &mut Case) -> Result<(), (String, String)> {
        let Some(typed) = TypedAssertion::of(self.item) else {
            return self.add_prose(draft, case);
        };
        if self.lead == FORBIDS {
            let help = "move it to `assertions`, with a type such as `not_contains_pattern`";
            return Err((
                "has a `type`, so it is unclear what it forbids".into(),
                help.into(),
            ));
        }
        // A key such as `ignore_case` would change the verdict.
        let known = [ID_KEYS, TEXT_KEYS, REMARK_KEYS, &["type"], typed.keys()].concat();
        if let Some(key) = other_keys(self.item, &known).next() {
            let why = format!("has {}, which its `type` does not read", quoted(key));
            let help = "remove it, or say it in the `pattern`, where (?i) ignores letter case";
            return Err((why, help.into()));
        }
        let id = self.id.clone();
        let description = Some(
            self.text()
                .map_or_else(|| self.item.to_string(), String::from),
        );
        match typed.read(draft, case)? {
            TypedCheck::Oracle(oracle) => case.expect.push(Oracle {
                id: Some(id),
                description,
                ..oracle
            }),
            TypedCheck::Program(program) => case.verify.push(Verify {
                id,
                description,
                ..program
            }),
        }
        Ok(())
    }

    /// A blank sentence gives no oracle.
    fn add_prose(
        &self,
        draft: &mut ContractDraft,
        case: &mut Case,
    ) -> Result<(), (String, String)> {
        if let Some(operand) = OPERAND_KEYS.iter().find(|key| is_set(&self.item[key])) {
            let kind = self.item["type"].as_str().unwrap_or_default();
            let otherwise = "give it a `type` such as `contains_pattern`, or leave only its sentence for a judge";
            let why = format!("has `{operand}`, and no known `type` that says what to do with it");
            return Err((why, suggest(kind, type_names(), otherwise)));
        }
        let Some(text) = self.text() else {
            let help = "write a string, or { \"text\": … }";
            return Err(("is not a sentence".into(), help.into()));
        };
        let known = [ID_KEYS, TEXT_KEYS, &["type"]].concat();
        warn_of_unread_keys(draft, self.item, &known, &case.place);
        if text.is_empty() {
            return Ok(());
        }
        let instructions = format!("{}: {text}", self.lead);
        let mut oracle = prose_oracle(
            draft,
            &self.id,
            instructions,
            DEFAULT_PASSING_SCORE,
            &case.place,
        );
        oracle.description = Some(match self.key {
            "must_not" => format!("Must not: {text}"),
            _ => text.into(),
        });
        case.expect.push(oracle);
        Ok(())
    }

    fn text(&self) -> Option<&str> {
        let mut written = TEXT_KEYS.iter().filter_map(|key| self.item[key].as_str());
        let text = self.item.as_str().or(written.next())?;
        Some(text.trim())
    }
}

/// Warns, once for each file, of a key that may state a check and that nothing reads.
pub fn warn_of_unread_keys(
    draft: &mut ContractDraft,
    table: &Value,
    known: &[&str],
    place: &Place,
) {
    for key in other_keys(table, &[known, REMARK_KEYS].concat()) {
        if !draft.reader.data_keys_read.contains_key(key)
            && draft
                .unread_keys
                .insert((place.file.to_string(), key.clone()))
        {
            let message = format!(
                "{} is not checked, here or elsewhere in this file",
                quoted(key)
            );
            let help = "if it states a check, write that in `assertions`, or as an [[expect]] that reads the row as `data`";
            // It is about the whole file, so it names no case.
            let case = draft.reader.current_case.take();
            draft.reader.warn(place, message, help);
            draft.reader.current_case = case;
        }
    }
}

/// The keys of a table that say something, and are not among the `known`.
fn other_keys<'v>(table: &'v Value, known: &[&str]) -> impl Iterator<Item = &'v String> {
    let entries = table.as_object().into_iter().flatten();
    entries
        .filter(|(key, value)| is_set(value) && !known.contains(&key.as_str()))
        .map(|(key, _)| key)
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.trim().is_empty(),
        Value::Array(items) => !items.is_empty(),
        _ => true,
    }
}
