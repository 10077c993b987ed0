//! Tells from what the model was sent which skills it was offered, and which it loaded.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde_json::json;

use super::discovery::{Skill, TrialSkills, names_of_skills_in};
use crate::{
    expr::own_pattern,
    format::ToolCall,
    manifest::SKILL_FILE,
    runner::{
        adapters::agent::cli::{AgentDialect, SkillMarkers},
        support::json::texts_in,
    },
};

/// How many characters of a description any agent is taken to show.
const KEPT_OF_DESCRIPTION: usize = 60;
/// The most letters of a description that are looked for. Every CLI cuts one that is longer than the specification allows.
const LONGEST_DESCRIPTION: usize = 1000;

/// Whether a list of skills has this one's description. A CLI that has too many skills cuts theirs short.
pub fn is_described(
    skill: &Skill,
    markers: Option<&SkillMarkers>,
    sent: &BTreeSet<String>,
) -> bool {
    let marker = markers.map_or("", |markers| markers.list);
    let mut lists = sent.iter().filter_map(|text| text.split_once(marker));
    lists.any(|(_, list)| has_description(skill, list, LONGEST_DESCRIPTION))
}

/// Whether `text` names the skill and says what it is for, in whatever form an agent lists its skills.
pub fn is_mentioned(skill: &Skill, text: &str) -> bool {
    skill.is_named_in(text) && has_description(skill, text, KEPT_OF_DESCRIPTION)
}

/// Whether `text` has the first `length` characters of the skill's description.
fn has_description(skill: &Skill, text: &str, length: usize) -> bool {
    let description = skill.description.as_deref().unwrap_or_default();
    let start: String = description.chars().take(length).collect();
    letters(text).contains(&letters(&start))
}

/// What is left of a text however a CLI wraps or escapes it.
fn letters(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| own_pattern(r"&(?:[a-z]+|#\w+);"));
    let mut letters = ESCAPE.replace_all(text, "").into_owned();
    letters.retain(char::is_alphanumeric);
    letters
}

pub fn is_listed(skill: &Skill, markers: &SkillMarkers, sent: &BTreeSet<String>) -> bool {
    let location = format!("/{}/{SKILL_FILE}", skill.name);
    let mut lists = sent.iter().filter_map(|text| text.split_once(markers.list));
    lists.any(|(_, list)| {
        let mut names = list
            .lines()
            .filter_map(|line| line.strip_prefix("- ")?.split(' ').next());
        list.contains(&location) || names.any(|name| skill.is_called(name.trim_end_matches(':')))
    })
}

/// Adds a call of the kind `skill` for each load that did not go through the CLI's tool for that.
/// `sent` has the marked texts that are new in this turn.
pub fn mark_loads<'t>(
    dialect: &dyn AgentDialect,
    skills: &TrialSkills,
    calls: Vec<ToolCall>,
    sent: impl Iterator<Item = &'t String>,
) -> Vec<ToolCall> {
    let mut marked = Vec::new();
    for mut call in calls {
        // The same oracle should hold for a skill in a plugin as for one that is installed alone.
        if let Some(name) = call.loaded_skill().filter(|name| name.contains(':'))
            && let Some(skill) = skills.called(name)
        {
            call.input["skill"] = skill.name.as_str().into();
        }
        let reads = loads_by_reading(&call, skills);
        let is_replaced = !reads.is_empty() && dialect.only_reads(&call);
        marked.extend(reads);
        if !is_replaced {
            marked.push(call);
        }
    }
    for name in sent.filter_map(|text| name_in_instructions(text, dialect.skill_markers()?)) {
        let name = installed_name(name, skills);
        let mut loaded = marked.iter().filter_map(ToolCall::loaded_skill);
        if !loaded.any(|other| installed_name(other, skills).rsplit(':').next() == Some(name)) {
            marked.insert(0, load_by_prompt(name));
        }
    }
    marked
}

/// Codex has no tool for skills, and any agent may open a skill's file by itself.
fn loads_by_reading(call: &ToolCall, skills: &TrialSkills) -> Vec<ToolCall> {
    let can_read = matches!(call.kind.as_deref(), Some("shell" | "read"));
    if !can_read || !call.input.to_string().contains(SKILL_FILE) {
        return Vec::new();
    }
    let output = texts_in(&call.output).join("\n");
    let loads = names_of_skills_in(&output).map(|name| {
        let mut load = call.clone();
        load.kind = Some("skill".into());
        load.input["skill"] = installed_name(&name, skills).into();
        load
    });
    loads.collect()
}

fn name_in_instructions<'t>(text: &'t str, markers: &SkillMarkers) -> Option<&'t str> {
    let rest = text.strip_prefix(markers.instructions)?;
    rest.split(['\n', '<', '"']).next()?.rsplit('/').next()
}

fn installed_name<'n>(name: &'n str, skills: &'n TrialSkills) -> &'n str {
    skills.called(name).map_or(name, |skill| &skill.name)
}

/// The CLI loaded it because the prompt named it, as `/name` or `$name`.
fn load_by_prompt(name: &str) -> ToolCall {
    ToolCall {
        name: "prompt".into(),
        kind: Some("skill".into()),
        input: json!({ "skill": name }),
        ..ToolCall::default()
    }
}
