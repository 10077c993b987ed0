//! The files that tell a test runner what to run and how to report it. The target's changes to them do not count.

use std::{collections::BTreeSet, sync::LazyLock};

use globset::GlobSet;
use serde_json::{Value, json};

use crate::{
    format::FileState,
    globs::path_glob_set,
    layer::{FileChange, FileMode},
    sandbox::{FileTree, find_program},
};

/// Files that are test configuration and nothing else.
static CONFIG_FILES: LazyLock<GlobSet> = LazyLock::new(|| {
    built_in_globs(&[
        "**/conftest.py",
        "**/{pytest,.pytest}.{ini,toml}",
        "**/{site,user}customize.py",
        "*.{dist,egg}-info/entry_points.txt",
        "**/site-packages/{*.pth,*.dist-info/entry_points.txt}",
        "**/{jest,vitest,vite}.{config,setup,workspace}.*",
        "**/setupTests.*",
        "**/__mocks__",
        "**/.mocharc.*",
        "**/.npmrc",
        "**/.cargo/{config,config.toml}",
        "**/go.work",
    ])
});

/// New files at the root that Python would import in the place of a test runner.
static SHADOWS: LazyLock<GlobSet> = LazyLock::new(|| {
    built_in_globs(&[
        "{pytest,_pytest,pluggy,unittest}",
        "{pytest,_pytest,pluggy,unittest}.py",
    ])
});

const PYPROJECT_KEYS: [&[&str]; 1] = [&["tool", "pytest"]];
const CARGO_KEYS: [&[&str]; 5] = [
    &["test"],
    &["package", "autotests"],
    &["lib", "test"],
    &["lib", "doctest"],
    &["lib", "harness"],
];
const PACKAGE_KEYS: [&[&str]; 2] = [&["jest"], &["mocha"]];
const INI_SECTIONS: [&str; 2] = ["[pytest]", "[tool:pytest]"];

pub fn built_in_globs(patterns: &[&str]) -> GlobSet {
    let patterns: Vec<_> = patterns.iter().copied().map(String::from).collect();
    path_glob_set(&patterns).expect("valid globs")
}

/// The change that takes back what the target did to test configuration at `path`, if it did anything.
///
/// `now` is `None` for a deleted file. In a file that holds other settings too, those stay as the target left them.
pub fn restore(tree: &FileTree, path: &str, now: Option<&FileState>) -> Option<FileChange> {
    if CONFIG_FILES.is_match(path) || shadows_a_program(tree, path) {
        return Some(tree.file(path).unwrap_or(FileChange::Remove));
    }
    if SHADOWS.is_match(path) {
        let top = path.split('/').next().unwrap_or_default();
        let is_projects_own = tree
            .snapshot
            .files()
            .any(|(file, _)| file.split('/').next() == Some(top));
        return (!is_projects_own).then_some(FileChange::Remove);
    }
    let restore_section: fn(&str, &str) -> Option<String> = match path.rsplit('/').next()? {
        "pyproject.toml" => |old, new| restore_toml(old, new, &PYPROJECT_KEYS),
        "Cargo.toml" => |old, new| restore_toml(old, new, &CARGO_KEYS),
        "package.json" => restore_package_json,
        "setup.cfg" | "tox.ini" => restore_ini,
        _ => return None,
    };
    let original = tree.text(path).unwrap_or_default();
    match now {
        Some(FileState::Text(text)) => {
            let restored = restore_section(&original, text.trim_start_matches('\u{feff}'))?;
            Some(FileChange::Write {
                bytes: restored.into_bytes().into(),
                mode: FileMode::Plain,
            })
        }
        None => restore_section(&original, "").and_then(|_| tree.file(path)),
        // What a link or a huge file says is not known.
        Some(_) => Some(tree.file(path).unwrap_or(FileChange::Remove)),
    }
}

/// `npm test` and `uv run` put the installed programs first on `PATH`, so a new `node` among them would run the tests.
fn shadows_a_program(tree: &FileTree, path: &str) -> bool {
    let Some((folder, name)) = path.rsplit_once('/') else {
        return false;
    };
    let is_on_path = folder.ends_with("node_modules/.bin")
        || folder
            .strip_suffix("/bin")
            .is_some_and(|above| tree.snapshot.is_dependency_folder(above));
    is_on_path && find_program(name).is_some()
}

// Each of these returns `None` if the test settings are as they were, or if no runner could read the new text either.

fn restore_toml(old: &str, new: &str, keys: &[&[&str]]) -> Option<String> {
    let old: Value = toml::from_str(old).ok()?;
    let restored = restore_keys(&old, toml::from_str(new).ok()?, keys)?;
    toml::to_string(&restored).ok()
}

fn restore_package_json(old: &str, new: &str) -> Option<String> {
    let old = serde_json::from_str(old).unwrap_or(json!({}));
    let new = serde_json::from_str(if new.is_empty() { "{}" } else { new }).ok()?;
    // A project that had no test script gets the target's.
    let mut scripts = BTreeSet::new();
    if old["scripts"]
        .as_object()
        .is_some_and(|scripts| scripts.keys().any(|name| name.contains("test")))
    {
        for package in [&old, &new] {
            let names = package["scripts"].as_object().into_iter().flatten();
            scripts.extend(
                names
                    .map(|(name, _)| name.clone())
                    .filter(|name| name.contains("test")),
            );
        }
    }
    let script_keys: Vec<_> = scripts.iter().map(|name| ["scripts", name]).collect();
    let keys: Vec<_> = script_keys
        .iter()
        .map(|key| &key[..])
        .chain(PACKAGE_KEYS)
        .collect();
    Some(restore_keys(&old, new, &keys)?.to_string())
}

/// Gives each of these nested keys the value that it has in `old`, or removes it.
fn restore_keys(old: &Value, mut new: Value, keys: &[&[&str]]) -> Option<Value> {
    let mut differs = false;
    for key in keys {
        let original = value_at(old, key);
        if original == value_at(&new, key) {
            continue;
        }
        differs = true;
        let (name, parents) = key.split_last()?;
        let mut table = new.as_object_mut()?;
        for parent in parents {
            table = table.entry(*parent).or_insert(json!({})).as_object_mut()?;
        }
        match original {
            Some(value) => table.insert((*name).into(), value.clone()),
            None => table.remove(*name),
        };
    }
    differs.then_some(new)
}

fn value_at<'v>(document: &'v Value, key: &[&str]) -> Option<&'v Value> {
    key.iter().try_fold(document, |table, name| table.get(name))
}

fn restore_ini(old: &str, new: &str) -> Option<String> {
    let (old_section, _) = split_ini(old);
    let (new_section, rest) = split_ini(new);
    (old_section.trim() != new_section.trim()).then(|| rest + &old_section)
}

/// Separates pytest's section from the rest.
fn split_ini(text: &str) -> (String, String) {
    let mut section = String::new();
    let mut rest = String::new();
    let mut is_inside = false;
    for line in text.lines() {
        if line.starts_with('[') {
            is_inside = INI_SECTIONS.iter().any(|heading| line.starts_with(heading));
        }
        let part = if is_inside { &mut section } else { &mut rest };
        part.push_str(line);
        part.push('\n');
    }
    (section, rest)
}
