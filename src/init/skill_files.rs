//! The suite that measures what needs no model: a skill's front matter, and the files that it names.

use std::{
    io::{self, Write},
    path::Path,
    process::{Command, Stdio},
};

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use rayon::prelude::*;

use super::{draft::Draft, find::Skill, quote};
use crate::error::Error;

pub const ID: &str = "skill-files";
const SCRIPT: &str = include_str!("files/check.sh");
const SHOWN: &[(&str, &str)] = &[
    ("check.sh", SCRIPT),
    ("specimen.md", include_str!("files/specimen.md")),
];
const DAYS_TO_MEND: i32 = 30;

/// Adds its files, and gives the manifest's tables. A skill that fails already gets a waiver that lapses.
pub fn draft(
    draft: &mut Draft,
    skills: &[Skill],
    owner: &str,
    notes: &mut Vec<String>,
) -> Result<String, Error> {
    let cases: String = skills.iter().map(case).collect();
    let contract =
        |folder: &str| include_str!("files/skill-files.toml").replace("FOLDER", folder) + &cases;
    let folder = draft.folder(&format!("suites/{ID}"), &contract, SHOWN);
    let mut tables = format!(
        "[runner.check-files]
command = [\"sh\", \"{folder}/check.sh\"]

# It says nothing of what a skill makes an agent do, so it names no subject and covers none.
[[suite]]
id = \"{ID}\"
contract = \"{folder}/contract.toml\"
runner = \"check-files\"
repetitions = 1
"
    );
    let answers: io::Result<Vec<_>> = skills
        .par_iter()
        .map(|skill| answer(draft.root, skill))
        .collect();
    let answers = answers
        .map_err(|error| Error::Environment(format!("cannot check the skills' files: {error}")))?;
    let expires = TimeZone::UTC
        .to_datetime(Timestamp::now())
        .date()
        .saturating_add(DAYS_TO_MEND.days());
    for (skill, answer) in skills
        .iter()
        .zip(answers)
        .filter(|(skill, answer)| *answer != sound(skill))
    {
        let problems = answer.replace('\n', "; ");
        notes.push(format!(
            "{}: {problems} (waived until {expires})",
            skill.entry()
        ));
        let [item, owner, reason] = [
            &format!("case:{}", skill.id),
            owner,
            &format!("init found that {problems}"),
        ]
        .map(quote);
        tables += &format!(
            "\n[[waiver]]\nsuite = \"{ID}\"\nitem = {item}\nowner = {owner}\nreason = {reason}\nexpires = {expires}\n"
        );
    }
    Ok(tables)
}

fn input(skill: &Skill) -> String {
    skill
        .named
        .iter()
        .fold(skill.entry(), |input, path| input + "\n" + path)
}

fn sound(skill: &Skill) -> String {
    format!("sound: {}", skill.entry())
}

fn case(skill: &Skill) -> String {
    let [id, input, sound] = [skill.id.as_str(), &input(skill), &sound(skill)].map(quote);
    format!("\n[[case]]\nid = {id}\ninput = {input}\nexpect = [{{ equals = {sound} }}]\n")
}

/// What the suite's own script says of this skill today.
fn answer(root: &Path, skill: &Skill) -> io::Result<String> {
    let mut sh = Command::new("sh");
    sh.args(["-c", SCRIPT])
        .current_dir(root)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = sh.spawn()?;
    child
        .stdin
        .take()
        .into_iter()
        .try_for_each(|mut stdin| stdin.write_all(input(skill).as_bytes()))?;
    let output = child.wait_with_output()?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(io::Error::other(text(&output.stderr)))
    }
}
