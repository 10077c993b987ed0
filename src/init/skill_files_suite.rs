//! The suite that measures what needs no model: a skill's front matter, and the files that it names.

use std::{
    io::{self, Write},
    path::Path,
    process::{Command, Stdio},
};

use jiff::{Timestamp, ToSpan, civil::Date};
use rayon::prelude::*;

use super::{
    pending_files::{BundledFile, PendingFiles},
    skills::ProjectSkill,
    text::toml_string,
};
use crate::{error::Error, manifest::expiry_date_of};

pub const ID: &str = "skill-files";
const CONTRACT: &str = include_str!("files/skill-files.toml");
const CHECK_SCRIPT: &str = include_str!("files/check.sh");
const TRIAL_FILES: &[BundledFile] = &[
    BundledFile {
        name: "check.sh",
        text: CHECK_SCRIPT,
    },
    BundledFile {
        name: "specimen.md",
        text: include_str!("files/specimen.md"),
    },
];
const WAIVER_DAYS: i32 = 30;

/// Adds the suite's files, and returns its part of the manifest. A skill that fails already gets a waiver that lapses,
/// and a line in `notes`.
pub fn add(
    pending: &mut PendingFiles,
    skills: &[ProjectSkill],
    owner: &str,
    notes: &mut Vec<String>,
) -> Result<String, Error> {
    let cases: String = skills.iter().map(case_table).collect();
    let folder = pending.add_folder(&format!("suites/{ID}"), CONTRACT, &cases, TRIAL_FILES);
    let root = pending.root();
    let answers: Vec<String> = skills
        .par_iter()
        .map(|skill| run_check_script(root, skill))
        .collect::<io::Result<_>>()
        .map_err(|error| Error::Environment(format!("cannot check the skills' files: {error}")))?;
    let today = expiry_date_of(Timestamp::now());
    let expires = today.saturating_add(WAIVER_DAYS.days());
    let mut tables = runner_and_suite_tables(&folder);
    for (skill, answer) in skills.iter().zip(answers) {
        if answer != passing_answer(skill) {
            let problems = answer.replace('\n', "; ");
            let file = skill.skill_file();
            notes.push(format!("{file}: {problems} (waived until {expires})"));
            tables += &waiver_table(skill, &problems, owner, expires);
        }
    }
    Ok(tables)
}

fn runner_and_suite_tables(folder: &str) -> String {
    format!(
        "[runner.check-files]
command = [\"sh\", \"{folder}/check.sh\"]

# It says nothing of what a skill makes an agent do, so it names no subject and covers none.
[[suite]]
id = \"{ID}\"
contract = \"{folder}/contract.toml\"
runner = \"check-files\"
repetitions = 1
"
    )
}

fn waiver_table(skill: &ProjectSkill, problems: &str, owner: &str, expires: Date) -> String {
    let item = toml_string(&format!("case:{}", skill.id));
    let owner = toml_string(owner);
    let reason = toml_string(&format!("init found that {problems}"));
    format!(
        "
[[waiver]]
suite = \"{ID}\"
item = {item}
owner = {owner}
reason = {reason}
expires = {expires}
"
    )
}

fn case_table(skill: &ProjectSkill) -> String {
    let id = toml_string(&skill.id);
    let input = toml_string(&script_input(skill));
    let expected = toml_string(&passing_answer(skill));
    format!(
        "
[[case]]
id = {id}
input = {input}
expect = [{{ equals = {expected} }}]
"
    )
}

/// What the script reads: the path of the `SKILL.md`, and then a line for each file that it names.
fn script_input(skill: &ProjectSkill) -> String {
    let mut input = skill.skill_file();
    for path in &skill.referenced_files {
        input.push('\n');
        input.push_str(path);
    }
    input
}

/// What the script prints if it finds nothing wrong.
fn passing_answer(skill: &ProjectSkill) -> String {
    format!("sound: {}", skill.skill_file())
}

/// What the suite's own script says of this skill today.
fn run_check_script(root: &Path, skill: &ProjectSkill) -> io::Result<String> {
    let mut child = Command::new("sh")
        .args(["-c", CHECK_SCRIPT])
        .current_dir(root)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(script_input(skill).as_bytes())?;
    }
    let output = child.wait_with_output()?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(stderr.trim()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
