//! Finds the skills and plugins that a suite's subjects stand for, as one arm has them.

use std::{collections::BTreeSet, path::Path, sync::LazyLock};

use regex::Regex;

use super::plugins::{Plugin, plugins_of_subject};
use crate::{
    expr::own_pattern,
    format::{Suite, ToolCall, Trigger},
    manifest::{FrontMatter, SKILL_FILE},
    sandbox::FileTree,
};

/// Front matter with text after it, also where a tool has numbered the lines. The group is the skill's `name`.
static NAMED_SKILL: LazyLock<Regex> = LazyLock::new(|| {
    let margin = r"\x{feff}?(?:[ \t]*[0-9]+[\t→:] ?)?";
    let fence = format!(r"{margin}---[ \t\r]*\n");
    let name = format!(r#"{margin}name:[ \t]*["']?([^"'\s#][^"'\n#]*?)["']?[ \t\r]*(?:#.*)?\n"#);
    own_pattern(&format!(
        r"(?m)^{fence}(?:.*\n)*?{name}(?:.*\n)*?{fence}\P{{L}}*\p{{L}}"
    ))
});

/// The names of the skills whose files `text` shows, each up to the start of its instructions at least.
pub fn names_of_skills_in(text: &str) -> impl Iterator<Item = String> {
    NAMED_SKILL.captures_iter(text).map(|found| found[1].into())
}

#[derive(Clone)]
pub struct Skill {
    /// Its folder in the project, which is empty for the root.
    pub folder: String,
    /// The name of the folder that it is installed as.
    pub name: String,
    /// The name in its front matter, which some agents go by.
    declared_name: Option<String>,
    pub description: Option<String>,
    /// Whether the trial is about it. The others are only there to compete with it.
    pub is_tested: bool,
}

impl Skill {
    pub fn is_named_in(&self, text: &str) -> bool {
        let mut names = self.declared_name.iter().chain([&self.name]);
        names.any(|name| text.contains(name))
    }

    /// An agent puts the name of a plugin before those of its skills.
    pub fn is_called(&self, name: &str) -> bool {
        let bare = name.rsplit(':').next().unwrap_or(name);
        bare == self.name
            || self
                .declared_name
                .as_deref()
                .is_some_and(|own| own == bare || own == name)
    }
}

/// What is installed for one trial.
#[derive(Clone, Default)]
pub struct TrialSkills {
    pub skills: Vec<Skill>,
    pub plugins: Vec<Plugin>,
}

impl TrialSkills {
    pub fn of(suite: &Suite, tree: &FileTree, trigger: Option<&Trigger>) -> Self {
        let mut found = Self::default();
        let mut folders = BTreeSet::new();
        for subject in &suite.subjects {
            let subject = Path::new(subject);
            let subject = subject.strip_prefix(".").unwrap_or(subject);
            folders.extend(skills_of_subject(tree, subject));
            found.plugins.extend(plugins_of_subject(tree, subject));
        }
        found.plugins.sort();
        found.plugins.dedup();
        for folder in &folders {
            found.skills.push(read_skill(suite, tree, folder));
        }
        if trigger.is_some_and(|trigger| trigger.is_whole_case) {
            found.add_siblings(suite, tree, &folders);
        }
        if let Some(name) = trigger.and_then(|trigger| trigger.skill.as_deref())
            && found.called(name).is_some()
        {
            for skill in &mut found.skills {
                skill.is_tested = skill.is_called(name);
            }
        }
        found
    }

    pub fn called(&self, name: &str) -> Option<&Skill> {
        self.skills.iter().find(|skill| skill.is_called(name))
    }

    pub fn tested(&self) -> impl Iterator<Item = &Skill> {
        self.skills.iter().filter(|skill| skill.is_tested)
    }

    pub fn has_siblings(&self) -> bool {
        self.skills.iter().any(|skill| !skill.is_tested)
    }

    pub fn is_tested_load(&self, call: &ToolCall) -> bool {
        call.loaded_skill()
            .is_some_and(|name| self.tested().any(|skill| skill.is_called(name)))
    }

    /// The project's folders that are installed. The root is the empty one.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        let skills = self.skills.iter().map(|skill| skill.folder.as_str());
        skills.chain(self.plugins.iter().map(|plugin| plugin.folder.as_str()))
    }

    /// Whether an agent gets this path of the project through a skill or a plugin.
    pub fn install_path(&self, path: &str) -> bool {
        self.folders().any(|folder| {
            path == "."
                || Path::new(path).starts_with(folder)
                || Path::new(folder).starts_with(path)
        })
    }

    /// Adds the skills that lie in the same folder as one of the subject's.
    fn add_siblings(&mut self, suite: &Suite, tree: &FileTree, subjects: &BTreeSet<String>) {
        let parents: BTreeSet<_> = subjects
            .iter()
            .map(|folder| Path::new(folder).parent())
            .collect();
        for folder in skill_folders(tree) {
            if !parents.contains(&folder.parent()) || !is_skill(tree, folder) {
                continue;
            }
            let sibling = read_skill(suite, tree, &folder.to_string_lossy());
            if self.skills.iter().all(|skill| skill.name != sibling.name) {
                self.skills.push(Skill {
                    is_tested: false,
                    ..sibling
                });
            }
        }
    }
}

fn read_skill(suite: &Suite, tree: &FileTree, folder: &str) -> Skill {
    let path = Path::new(folder);
    let text = tree
        .text(&path.join(SKILL_FILE).to_string_lossy())
        .unwrap_or_default();
    let declared_name = names_of_skills_in(&text).next();
    let is_folder_name = |name: &String| name.chars().all(|c| c.is_alphanumeric() || c == '-');
    Skill {
        folder: folder.into(),
        name: match path.file_name() {
            Some(name) => name.to_string_lossy().into(),
            // The project's root is the skill. A model chooses by the name, so each suite must show it the same one.
            None => declared_name
                .clone()
                .filter(is_folder_name)
                .unwrap_or(suite.id.clone()),
        },
        declared_name,
        description: FrontMatter::parse(&text)
            .ok()
            .and_then(|front| front.text("description")),
        is_tested: true,
    }
}

/// The folder of the skill that `subject` is or is part of, or else those of the skills below it.
fn skills_of_subject(tree: &FileTree, subject: &Path) -> Vec<String> {
    if let Some(skill) = subject.ancestors().find(|folder| is_skill(tree, folder)) {
        return vec![skill.to_string_lossy().into()];
    }
    skill_folders(tree)
        .filter(|folder| folder.starts_with(subject) && is_outermost_skill(tree, folder))
        .map(|folder| folder.to_string_lossy().into())
        .collect()
}

/// The folders that have a skill's file, or had one before the arm's edit.
fn skill_folders(tree: &FileTree) -> impl Iterator<Item = &Path> {
    tree.paths()
        .filter_map(|path| Some(Path::new(path.strip_suffix(SKILL_FILE)?.strip_suffix('/')?)))
}

/// Whether `folder` is a skill, and lies within no other.
fn is_outermost_skill(tree: &FileTree, folder: &Path) -> bool {
    let mut folders_above = folder.ancestors().skip(1);
    is_skill(tree, folder) && !folders_above.any(|above| is_skill(tree, above))
}

fn is_skill(tree: &FileTree, folder: &Path) -> bool {
    tree.file(&folder.join(SKILL_FILE).to_string_lossy())
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skill_is_shown_only_with_some_of_its_instructions() {
        let names = |text| Vec::from_iter(names_of_skills_in(text));
        assert_eq!(
            names("Output:\n---\nname: a-b\ndescription: x\n---\n\n# Go\n"),
            ["a-b"]
        );
        assert_eq!(
            names("---\r\ndescription: x\r\nname: \"a\" # old\r\n---\r\nGo"),
            ["a"]
        );
        assert_eq!(names("1\t---\n2\tname: a\n3\t---\n4\t\n5\tGo"), ["a"]);
        assert_eq!(
            names("---\nname: a\n---\nGo\n---\nname: b\n---\nGo\n"),
            ["a", "b"]
        );
        assert!(names("---\nname: a\ndescription: x\n---\n\n").is_empty());
        assert!(names("1\t---\n2\tname: a\n3\t---\n4\t\n").is_empty());
        assert!(names("skills/a/SKILL.md:name: a\n").is_empty());
    }
}
