//! Finds a suite's cases on disk, and the plugin that they belong to. Paths start from the project's root.

use std::{collections::BTreeSet, fs, io, path::Path};

use serde_json::Value;

use crate::{globs::normalize_path, manifest::skill::is_test_fixture};

pub const PROMPT_FILE: &str = "prompt.md";
pub const CASE_FILE: &str = "case.yaml";
pub const GRADERS_FOLDER: &str = "graders";
pub const MOCKS_FOLDER: &str = "mocks";
/// Where `claude plugin eval` writes its reports, in the suite's folder.
pub const RESULTS_FOLDER: &str = "results";
pub const PLUGIN_FILES: [&str; 2] = [".claude-plugin/plugin.json", "plugin.json"];

/// The folder of each plugin among `files` that has a suite, with the folder of that suite.
pub fn plugin_eval_suites_among(root: &Path, files: &BTreeSet<String>) -> Vec<(String, String)> {
    let mut suites = Vec::new();
    for file in files {
        if !Path::new(file).ends_with(PLUGIN_FILES[0]) {
            continue;
        }
        let plugin = parent(parent(file));
        let usual = || normalize_path(&format!("./{plugin}/evals"));
        let suite = declared_folder(root, plugin).unwrap_or_else(usual);
        if !is_test_fixture(plugin) && holds_plugin_evals(&root.join(&suite)) {
            suites.push((plugin.into(), suite));
        }
    }
    suites
}

/// Whether `folder` is a case of `claude plugin eval`, or has one somewhere below it.
fn holds_plugin_evals(folder: &Path) -> bool {
    if is_case(folder) {
        // Other tools have files of these names too.
        let yaml = fs::read_to_string(folder.join(CASE_FILE)).unwrap_or_default();
        return folder.join(GRADERS_FOLDER).is_dir() || yaml.contains("graders:");
    }
    let groups = subfolders(folder).unwrap_or_default();
    groups
        .iter()
        .any(|name| holds_plugin_evals(&folder.join(name)))
}

/// The folder that an entry of `cases` stands for, if it names such a suite, one of its cases, or a case's main file.
pub fn named_folder(root: &Path, path: &str) -> Option<String> {
    let is_main_file = [PROMPT_FILE, CASE_FILE].contains(&last_part(path));
    let folder = if is_main_file { parent(path) } else { path };
    let on_disk = root.join(folder);
    let is_whole = !is_main_file || root.join(path).is_file();
    (is_whole && holds_plugin_evals(&on_disk)).then(|| folder.into())
}

pub fn is_case(folder: &Path) -> bool {
    folder.join(PROMPT_FILE).is_file() || folder.join(CASE_FILE).is_file()
}

/// The names in a folder, in order.
pub fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.sort();
    Ok(names)
}

/// The names of the folders that may hold cases. Links are not followed.
pub fn subfolders(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = names_in(folder)?;
    names.retain(|name| {
        let path = folder.join(name);
        let is_reserved = [RESULTS_FOLDER, MOCKS_FOLDER, "node_modules"].contains(&name.as_str());
        let is_skipped = name.starts_with('.') || (is_reserved && !is_case(&path));
        path.is_dir() && !path.is_symlink() && !is_skipped
    });
    Ok(names)
}

/// The nearest plugin or skill that holds `folder`.
pub fn enclosing_plugin(root: &Path, folder: &str) -> Option<String> {
    let above = Path::new(folder).ancestors().skip(1);
    let mut found = above.filter(|above| {
        let mut markers = PLUGIN_FILES.iter().chain(&["SKILL.md"]);
        markers.any(|marker| root.join(above).join(marker).is_file())
    });
    Some(found.next()?.to_string_lossy().into())
}

/// The folder of the whole suite that `folder` is part of: the one that its plugin declares, or the nearest `evals`.
pub fn suite_folder(root: &Path, folder: &str) -> String {
    let declared = enclosing_plugin(root, folder).and_then(|plugin| declared_folder(root, &plugin));
    let mut ancestors = Path::new(folder).ancestors();
    let suite = ancestors.find(|above| match &declared {
        Some(declared) if Path::new(folder).starts_with(declared) => *above == Path::new(declared),
        _ => above.ends_with("evals"),
    });
    suite.map_or(folder.into(), |suite| suite.to_string_lossy().into())
}

fn declared_folder(root: &Path, plugin: &str) -> Option<String> {
    let mut files = PLUGIN_FILES.iter();
    let text = files.find_map(|file| fs::read(root.join(plugin).join(file)).ok())?;
    let settings: Value = serde_json::from_slice(&text).ok()?;
    let declared = settings["experimental"]["evals"].as_str()?;
    Some(normalize_path(&format!("./{plugin}/{declared}")))
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
