//! Finds a project's trigger sets, and the skills that each is about.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use rayon::prelude::*;

use super::{case_file::load_cases, skills::ProjectSkill};
use crate::{
    error::Error,
    format::Trigger,
    manifest::{is_test_fixture, is_trigger_set},
};

/// Only a file with one of these in its path is opened, since a project may hold much other JSON.
const PATH_WORDS: [&str; 3] = ["eval", "trigger", "routing"];

/// The sets that one suite runs.
pub struct TriggerSets<'a> {
    /// The one skill that they are about, or else all of them.
    pub skills: Vec<&'a ProjectSkill>,
    pub paths: Vec<String>,
    /// Whether some prompt should load a skill, and whether some prompt should not.
    pub has_positive: bool,
    pub has_negative: bool,
}

/// The sets among `files` that load. `notes` gains a line for each that must be left out.
pub fn find_trigger_sets<'a>(
    root: &Path,
    files: &BTreeSet<String>,
    skills: &'a [ProjectSkill],
    notes: &mut Vec<String>,
) -> Result<Vec<TriggerSets<'a>>, Error> {
    let paths: Vec<_> = files
        .par_iter()
        .filter(|path| may_be_trigger_set(path) && is_trigger_set(root, path))
        .collect();
    let mut by_owner = BTreeMap::<_, Vec<String>>::new();
    for path in paths {
        if !belongs_to_test_data(path, files) {
            let owner = owner_of(path, skills);
            by_owner.entry(owner).or_default().push(path.clone());
        }
    }
    let mut found = Vec::new();
    for (owner, paths) in by_owner {
        let mut sets = TriggerSets {
            skills: match owner {
                Some(index) => vec![&skills[index]],
                None => distinct_skills(skills),
            },
            paths: Vec::new(),
            has_positive: false,
            has_negative: false,
        };
        for path in paths {
            if let Err(why) = sets.add(root, &path, skills)? {
                notes.push(format!("the trigger set {path} is left out: {why}"));
            }
        }
        if !sets.paths.is_empty() {
            found.push(sets);
        }
    }
    Ok(found)
}

impl TriggerSets<'_> {
    /// The inner error says why `check` would refuse the suite with this set in it.
    fn add(
        &mut self,
        root: &Path,
        path: &str,
        all_skills: &[ProjectSkill],
    ) -> Result<Result<(), String>, Error> {
        let mut paths = self.paths.clone();
        paths.push(path.into());
        let cases = match load_cases(root, &paths)? {
            Ok(cases) => cases,
            Err(why) => return Ok(Err(why)),
        };
        let triggers: Vec<_> = cases.into_iter().filter_map(|case| case.trigger).collect();
        if let Some(why) = triggers
            .iter()
            .find_map(|row| self.objection(row, all_skills))
        {
            return Ok(Err(why));
        }
        self.paths = paths;
        self.has_positive = triggers.iter().any(|trigger| trigger.should_load);
        self.has_negative = triggers.iter().any(|trigger| !trigger.should_load);
        Ok(Ok(()))
    }

    fn objection(&self, trigger: &Trigger, all_skills: &[ProjectSkill]) -> Option<String> {
        let Some(name) = &trigger.skill else {
            return (trigger.should_load && self.skills.len() > 1)
                .then(|| "it does not say which skill it is about".into());
        };
        let is_installed = |skill: &ProjectSkill| {
            let mut subjects = self.skills.iter();
            subjects.any(|subject| subject.parent() == skill.parent())
        };
        let mut installed = all_skills.iter().filter(|skill| is_installed(skill));
        if installed.any(|skill| skill.is_called(name)) {
            return None;
        }
        Some(format!("it is about `{name}`, which is no skill here"))
    }
}

fn may_be_trigger_set(path: &str) -> bool {
    let path = path.to_lowercase();
    (path.ends_with(".json") || path.ends_with(".jsonl"))
        && PATH_WORDS.iter().any(|word| path.contains(word))
}

/// The skill whose folder holds the file, else the one that the nearest part of its path is named after.
fn owner_of(path: &str, skills: &[ProjectSkill]) -> Option<usize> {
    let holds_it = |skill: &ProjectSkill| {
        !skill.folder.is_empty() && Path::new(path).starts_with(&skill.folder)
    };
    if let Some(index) = skills.iter().position(holds_it) {
        return Some(index);
    }
    for part in path.rsplit('/') {
        // `pdf-forms-workspace` is named after `pdf-forms` rather than `pdf`.
        let named = (0..skills.len()).filter(|&index| is_named_after(part, &skills[index].id));
        if let Some(index) = named.max_by_key(|&index| skills[index].id.len()) {
            return Some(index);
        }
    }
    None
}

fn is_named_after(part: &str, name: &str) -> bool {
    part.strip_prefix(name)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '_', '.']))
}

/// Whether the file lies in a skill that `init` passed over as test data.
fn belongs_to_test_data(path: &str, files: &BTreeSet<String>) -> bool {
    let mut folders = Path::new(path).ancestors().filter_map(Path::to_str);
    folders.any(|folder| is_test_fixture(folder) && files.contains(&format!("{folder}/SKILL.md")))
}

/// Two skills of one name cannot be installed together. The one with the numbered id is usually a packaged copy.
fn distinct_skills(skills: &[ProjectSkill]) -> Vec<&ProjectSkill> {
    let mut by_name = BTreeMap::new();
    for skill in skills {
        let kept = by_name.entry(&skill.name).or_insert(skill);
        if skill.has_plain_name() {
            *kept = skill;
        }
    }
    by_name.into_values().collect()
}
