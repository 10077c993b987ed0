//! Finds the cases that a skill already has, and tries whether trialrun can load them.

use std::{
    collections::BTreeSet,
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    agent_runner::{LIVE_THRESHOLDS, runner_table},
    skills::ProjectSkill,
    text::{toml_string, toml_strings},
};
use crate::{
    error::Error,
    format::Case,
    manifest::{self, Project, SCHEMA, Severity, is_trigger_set},
    text::count,
};

const USUAL_CASE_FILES: [&str; 2] = ["evals/evals.json", "evals.json"];

/// A file of cases that a skill came with.
pub struct SkillCaseFile {
    pub path: String,
    /// How many cases it has, or what `check` would say against it.
    pub case_count: Result<usize, String>,
}

/// The skill's usual case file whether it loads or not, or else the first other one that does: in its
/// `evals/`, or elsewhere as `evals/NAME/evals.json`. A trigger set is none of these. `notes` gains a line if that
/// last one is all there is, and does not load.
pub fn find_case_file(
    root: &Path,
    files: &BTreeSet<String>,
    skill: &ProjectSkill,
    notes: &mut Vec<String>,
) -> Result<Option<SkillCaseFile>, Error> {
    let may_have_cases =
        |path: &str| !is_placeholder(&root.join(path)) && !is_trigger_set(root, path);
    for name in USUAL_CASE_FILES {
        let path = skill.path(name);
        if files.contains(&path) && may_have_cases(&path) {
            return try_loading(root, &path).map(Some);
        }
    }
    // The paths are sorted, so those in one folder are together.
    let folder = skill.path("evals/");
    let inside = files.range(folder.clone()..).map_while(|path| {
        let name = path.strip_prefix(&folder)?;
        let holds_rows = name.ends_with(".json") || name.ends_with(".jsonl");
        Some((holds_rows && !name.contains('/')).then_some(path))
    });
    let ending = format!("evals/{}/evals.json", skill.name);
    let elsewhere = files.iter().filter(|path| path.ends_with(&ending));
    let mut refusal = None;
    for path in inside
        .flatten()
        .chain(elsewhere)
        .filter(|path| may_have_cases(path))
    {
        let file = try_loading(root, path)?;
        match &file.case_count {
            Ok(_) => return Ok(Some(file)),
            Err(why) if path.ends_with(&ending) => {
                refusal = Some(format!("{path} is not used: {why}"))
            }
            Err(_) => {}
        }
    }
    notes.extend(refusal);
    Ok(None)
}

/// Whether the file is an empty list, kept for cases that are still to come.
fn is_placeholder(path: &Path) -> bool {
    let bytes = fs::read(path).unwrap_or_default();
    let json: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    json.get("evals")
        .unwrap_or(&json)
        .as_array()
        .is_some_and(Vec::is_empty)
}

fn try_loading(root: &Path, path: &str) -> Result<SkillCaseFile, Error> {
    Ok(SkillCaseFile {
        path: path.to_owned(),
        case_count: load_cases(root, &[path.into()])?.map(|cases| cases.len()),
    })
}

/// Loads a contract with these case files from a folder outside the project. The inner error is what `check` would say.
pub fn load_cases(root: &Path, paths: &[String]) -> Result<Result<Vec<Case>, String>, Error> {
    let contract = format!(
        "schema = {SCHEMA}\ncases = {}\njudge.runner = \"agent\"\n",
        toml_strings(paths)
    );
    let scratch = tempfile::tempdir().map_err(|error| scratch_error(paths, &error))?;
    let manifest = write_scratch_project(scratch.path(), root, &contract)
        .map_err(|error| scratch_error(paths, &error))?;
    let project = manifest::load(&manifest)
        .map_err(|error| Error::Usage(format!("cannot read {}: {error}", manifest.display())))?;
    Ok(cases_of(&project))
}

fn scratch_error(paths: &[String], error: &io::Error) -> Error {
    Error::Environment(format!("cannot try out {}: {error}", paths.join(", ")))
}

/// Writes into `scratch` a manifest with one suite for `contract`, and returns its path.
fn write_scratch_project(scratch: &Path, root: &Path, contract: &str) -> io::Result<PathBuf> {
    // The manifest reaches the root through a link, since the root's own path need not be UTF-8.
    symlink(root, scratch.join("root"))?;
    let contract_path = scratch.join("contract.toml");
    fs::write(&contract_path, contract)?;
    let runner = runner_table("agent", None);
    let quoted_path = toml_string(&contract_path.to_string_lossy());
    let manifest = format!(
        "schema = {SCHEMA}
root = \"root\"
{runner}[[suite]]
id = \"trial\"
contract = {quoted_path}
runner = \"agent\"
{LIVE_THRESHOLDS}"
    );
    let manifest_path = scratch.join("evals.toml");
    fs::write(&manifest_path, manifest)?;
    Ok(manifest_path)
}

/// The cases of `project`, or its first error and how many more there are.
fn cases_of(project: &Project) -> Result<Vec<Case>, String> {
    let errors: Vec<_> = project
        .diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.severity != Severity::Warning)
        .collect();
    match errors.as_slice() {
        [] => {
            let contracts = project.contracts.values();
            Ok(contracts
                .flat_map(|loaded| loaded.contract.cases.clone())
                .collect())
        }
        [only] => Err(only.message.clone()),
        [first, rest @ ..] => {
            let more = count(rest.len(), "more defect");
            Err(format!("{}, and {more}", first.message))
        }
    }
}
