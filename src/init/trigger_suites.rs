//! The suites that measure whether an agent chooses a skill, and their contracts.

use std::collections::BTreeMap;

use super::{
    pending_files::PendingFiles,
    skills::ProjectSkill,
    summary::InitSummary,
    text::{first_available_name, suite_table, toml_strings},
    trigger_sets::TriggerSets,
};
use crate::{manifest::SCHEMA, text::inert};

const SHARED_ID: &str = "{name}-triggers";

/// Adds a contract for each of `found`, and returns their part of the manifest. Suites that would differ only in the
/// skill share an entry.
pub fn add_trigger_suites(
    found: &[TriggerSets],
    runner: &str,
    is_free_id: impl Fn(&str) -> bool,
    pending: &mut PendingFiles,
    summary: &mut InitSummary,
) -> String {
    let mut entries = BTreeMap::<_, Vec<String>>::new();
    for sets in found {
        let (wanted_id, about) = match sets.skills.as_slice() {
            [skill] => (SHARED_ID.replace("{name}", &skill.id), skill.skill_file()),
            _ => ("triggers".into(), "each skill".into()),
        };
        let mut id = first_available_name(&wanted_id, &is_free_id);
        let text = contract_text(&id, &about, &sets.paths);
        let mut contract = pending.add_contract(&format!("suites/{id}"), text);
        for path in &sets.paths {
            summary.trigger_sets.push((path.clone(), id.clone()));
        }
        if matches!(sets.skills.as_slice(), [skill] if skill.has_plain_name())
            && id == wanted_id
            && contract == format!("suites/{id}.toml")
        {
            id = SHARED_ID.into();
            contract = format!("suites/{SHARED_ID}.toml");
        }
        let subjects = entries.entry((id, contract, thresholds(sets))).or_default();
        subjects.extend(sets.skills.iter().copied().map(ProjectSkill::subject));
    }
    let mut tables = String::new();
    for ((id, contract, thresholds), subjects) in entries {
        let head = format!("id = \"{id}\"\ntype = \"routing\"\n");
        tables += &suite_table(&head, &subjects, &contract, runner, &thresholds);
    }
    tables
}

/// The first line is how a later `init` recognises the contract.
fn contract_text(id: &str, about: &str, paths: &[String]) -> String {
    format!(
        "# For the suite `{id}`: which prompts should make an agent load {}.\nschema = {SCHEMA}\ncases = {}\n",
        inert(about),
        toml_strings(paths)
    )
}

/// A rate gets a threshold only if some prompt measures it.
fn thresholds(sets: &TriggerSets) -> String {
    let mut line = String::from("thresholds = { pass_rate = \">= 0\"");
    if sets.has_positive {
        line += ", trigger_recall = \">= 0.8\"";
    }
    if sets.has_negative {
        line += ", false_trigger_rate = \"<= 0.2\"";
    }
    line + " }\n"
}
