//! The text of the contract that says what an agent must do with one skill.

use super::{
    skills::ProjectSkill,
    text::{commented_out, toml_string},
};
use crate::{
    manifest::{FrontMatter, SCHEMA},
    text::inert,
};

/// The contract for all skills that have their cases at `path` in their folder.
pub fn shared(path: &str, judge: &str) -> String {
    format!(
        "# What an agent must do with each skill that has {path}.
# To plant defects in one skill, give it a [[suite]] of its own in the manifest, with a copy of this file.
schema = {SCHEMA}
cases = [\"{{subject}}/{path}\"]
{}",
        judge_table(judge)
    )
}

/// The contract for a skill whose cases are in the file at `path`.
pub fn with_case_file(skill: &ProjectSkill, path: &str, judge: &str) -> String {
    let cases_key = format!("cases = [{}]\n", toml_string(path));
    contract_text(skill, &(cases_key + &judge_table(judge)))
}

/// The contract for a skill that has no cases yet, with one to start from.
pub fn with_starter_case(skill: &ProjectSkill, judge: &str) -> String {
    contract_text(skill, &(judge_table(judge) + &starter_case(skill)))
}

pub fn judge_table(judge: &str) -> String {
    format!(
        "
# This runner judges whatever is asked in prose. It is a concern until `calibration` gives it labelled answers.
[judge]
runner = {}
",
        toml_string(judge)
    )
}

/// The first line names the skill, and is how a later `init` recognises the contract.
fn contract_text(skill: &ProjectSkill, body: &str) -> String {
    let skill_file = skill.skill_file();
    let probe = format!(
        "[[probe]]
id = \"drops-a-rule\"
file = {}
replace = \"a sentence that the cases depend on\"
with = \"\"",
        toml_string(&skill_file)
    );
    format!(
        "# What an agent must do with {}.
schema = {SCHEMA}
{body}
# A pass means little until the suite has caught a defect. Plant one like this, and give the suite
# `floors = {{ defect = 0.8 }}` in the manifest.
{}",
        inert(&skill_file),
        commented_out(&probe)
    )
}

fn starter_case(skill: &ProjectSkill) -> String {
    let input = toml_string(&format!(
        "Use the {} skill on a small example of your own, and show the result.",
        skill.name
    ));
    let front_matter = FrontMatter::parse(&skill.text).ok();
    let description = front_matter.and_then(|front| front.text("description"));
    let purpose = toml_string(description.as_ref().unwrap_or(&skill.name));
    format!(
        "
# This only shows the skill in use. Replace it with real requests, and oracles such as {{ contains = \"…\" }}.
[[case]]
id = \"own-example\"
input = {input}
data.purpose = {purpose}
expect = [{{ judge = \"The answer works a concrete example through, and serves this purpose: {{{{ data.purpose }}}}\" }}]
"
    )
}
