//! A skill's behavioral contract, and the suite or deferral that goes with it.

use std::{collections::BTreeSet, fs, path::Path};

use super::{
    LIVE_STANDARD,
    account::{Account, Found},
    commented,
    draft::Draft,
    find::Skill,
    quote,
};
use crate::{
    error::Error,
    manifest::{SCHEMA, Severity},
    report::text::{count, inert},
};

const USUAL_CASE_FILES: [&str; 2] = ["evals/evals.json", "evals.json"];

pub struct Behaviour<'a> {
    skill: &'a Skill,
    contract: String,
    file: Option<CaseFile>,
}

struct CaseFile {
    path: String,
    /// How many it has, or what `check` would say against it.
    cases: Result<usize, String>,
}

impl<'a> Behaviour<'a> {
    pub fn of(root: &Path, files: &BTreeSet<String>, skill: &'a Skill) -> Result<Self, Error> {
        let file = case_file(root, files, skill)?;
        let contract = match &file {
            Some(file) => contract(skill, &listing(&file.path), ""),
            None => contract(skill, "", &first_case(skill)),
        };
        Ok(Self {
            skill,
            contract,
            file,
        })
    }

    /// Adds the contract, and gives the manifest's tables.
    pub fn draft(
        &self,
        draft: &mut Draft,
        wants_live: bool,
        owner: &str,
        account: &mut Account,
    ) -> String {
        let contract = draft.contract(&format!("suites/{}", self.skill.id), self.contract.clone());
        let (id, subject) = (&self.skill.id, quote(&self.skill.subject()));
        let suite = format!(
            "[[suite]]\nid = \"{id}\"\nsubject = {subject}\ncontract = \"{contract}\"\nrunner = \"agent\"\n{LIVE_STANDARD}"
        );
        let (cases, unusable) = match &self.file {
            None => ("no case file".into(), None),
            Some(CaseFile {
                path,
                cases: Ok(cases),
            }) => (format!("{} in {path}", count(*cases, "case")), None),
            Some(CaseFile {
                path,
                cases: Err(why),
            }) => {
                account.notes.push(format!(
                    "`{id}` stays deferred until {path} is mended: {why}"
                ));
                ("its case file does not load".into(), Some(path))
            }
        };
        let live = wants_live && unusable.is_none();
        account.skills.push(Found {
            subject: self.skill.subject(),
            cases,
            live,
        });
        if live {
            return format!("\n{suite}");
        }
        let mending = unusable
            .map(|path| format!("{path} loads, and "))
            .unwrap_or_default();
        format!(
            "
# To measure what this skill does, delete the deferral and uncomment the suite.
[[deferred]]
subject = {subject}
owner = {}
missing_evidence = \"No agent has been run with this skill.\"
exit_condition = {}
{}",
            quote(owner),
            quote(&format!(
                "{mending}{contract} runs in an agent and catches a planted defect."
            )),
            commented(&suite)
        )
    }
}

/// The usual file whether it loads or not; else the first other one in `evals/` that does.
fn case_file(
    root: &Path,
    files: &BTreeSet<String>,
    skill: &Skill,
) -> Result<Option<CaseFile>, Error> {
    if let Some(path) = USUAL_CASE_FILES
        .map(|name| skill.path(name))
        .into_iter()
        .find(|path| files.contains(path))
    {
        return try_out(root, skill, path).map(Some);
    }
    let folder = skill.path("evals/");
    let names = files
        .range(folder.clone()..)
        .map_while(|path| path.strip_prefix(&folder));
    let names = names.filter(|name| {
        !name.contains('/') && (name.ends_with(".json") || name.ends_with(".jsonl"))
    });
    let mut tried = names.map(|name| try_out(root, skill, format!("{folder}{name}")));
    tried
        .find(|file| !matches!(file, Ok(CaseFile { cases: Err(_), .. })))
        .transpose()
}

/// Loads the contract that this file would get, from a folder outside the project.
fn try_out(root: &Path, skill: &Skill, path: String) -> Result<CaseFile, Error> {
    let failed =
        |error: std::io::Error| Error::Environment(format!("cannot try out {path}: {error}"));
    let scratch = tempfile::tempdir().map_err(failed)?;
    let [manifest, link, trial] =
        ["evals.toml", "root", "contract.toml"].map(|name| scratch.path().join(name));
    let tables = format!(
        "schema = {SCHEMA}\nroot = \"root\"\n{}[[suite]]\nid = \"trial\"\ncontract = {}\nrunner = \"agent\"\n{LIVE_STANDARD}",
        super::agent_runner(None),
        quote(&trial.to_string_lossy())
    );
    // The root's own path need not be UTF-8.
    std::os::unix::fs::symlink(root, link)
        .and_then(|()| fs::write(&trial, contract(skill, &listing(&path), "")))
        .and_then(|()| fs::write(&manifest, tables))
        .map_err(failed)?;
    let project = crate::load(&manifest)?;
    let defects: Vec<_> = project
        .defects
        .iter()
        .filter(|defect| defect.severity != Severity::Warning)
        .collect();
    let cases = match &defects[..] {
        [] => Ok(project
            .contracts
            .values()
            .map(|loaded| loaded.contract.cases.len())
            .sum()),
        [only] => Err(only.message.clone()),
        [first, rest @ ..] => Err(format!(
            "{}, and {}",
            first.message,
            count(rest.len(), "more defect")
        )),
    };
    Ok(CaseFile { path, cases })
}

fn listing(path: &str) -> String {
    format!("cases = [{}]\n", quote(path))
}

fn contract(skill: &Skill, case_files: &str, cases: &str) -> String {
    let probe = format!(
        "[[probe]]\nid = \"drops-a-rule\"\nfile = {}\nreplace = \"a sentence that the cases depend on\"\nwith = \"\"",
        quote(&skill.entry())
    );
    format!(
        "# What an agent must do with {}.
schema = {SCHEMA}
{case_files}
# The agent judges whatever is asked in prose. It is a concern until `calibration` gives it labelled answers.
[judge]
runner = \"agent\"
{cases}
# A pass means little until the suite has caught a defect. Plant one like this, and give the suite
# `floors = {{ defect = 0.8 }}` in the manifest.
{}",
        inert(&skill.entry()),
        commented(&probe)
    )
}

fn first_case(skill: &Skill) -> String {
    let input = format!(
        "Use the {} skill on a small example of your own, and show the result.",
        skill.name
    );
    format!(
        "
# This only shows the skill in use. Replace it with real requests, and oracles such as {{ contains = \"…\" }}.
[[case]]
id = \"own-example\"
input = {}
data.purpose = {}
expect = [{{ judge = \"The answer works a concrete example through, and serves this purpose: {{{{ data.purpose }}}}\" }}]
",
        quote(&input),
        quote(&description(&skill.text).unwrap_or_else(|| skill.name.clone()))
    )
}

/// Only a judge reads it, so YAML's quotes and escapes may stay.
fn description(text: &str) -> Option<String> {
    let front = text
        .lines()
        .skip(1)
        .take_while(|line| line.trim_end() != "---");
    let mut lines = front.skip_while(|line| !line.starts_with("description:"));
    let first = lines
        .next()?
        .split_once(':')?
        .1
        .trim()
        .trim_start_matches(['>', '|', '-', '+']);
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t']));
    let words: Vec<_> = [first]
        .into_iter()
        .chain(rest)
        .flat_map(str::split_whitespace)
        .collect();
    (!words.is_empty()).then(|| words.join(" "))
}
