//! The text of the contract that says what an agent must do with one skill.

use super::{
    skills::ProjectSkill,
    text::{commented_out, toml_string},
};
use crate::{manifest::SCHEMA, text::inert};

/// The contract for a skill whose cases are in the file at `path`.
pub fn with_case_file(skill: &ProjectSkill, path: &str) -> String {
    let cases_key = format!("cases = [{}]\n", toml_string(path));
    contract_text(skill, &cases_key, "")
}

/// The contract for a skill that has no cases yet, with one to start from.
pub fn with_starter_case(skill: &ProjectSkill) -> String {
    contract_text(skill, "", &starter_case(skill))
}

/// The first line names the skill, and is how a later `init` recognises the contract.
fn contract_text(skill: &ProjectSkill, cases_key: &str, case_tables: &str) -> String {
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
{cases_key}
# The agent judges whatever is asked in prose. It is a concern until `calibration` gives it labelled answers.
[judge]
runner = \"agent\"
{case_tables}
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
    let description = front_matter_description(&skill.text);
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

/// The `description` in a skill's front matter, on one line. Only a judge reads it, so YAML's quotes and escapes may
/// stay.
fn front_matter_description(text: &str) -> Option<String> {
    let mut front_matter = text
        .lines()
        .skip(1)
        .take_while(|line| line.trim_end() != "---");
    let first_line = front_matter.find_map(|line| line.strip_prefix("description:"))?;
    // A value over several lines begins with a mark such as `>-`, and goes on while the lines are indented.
    let first_line = first_line.trim().trim_start_matches(['>', '|', '-', '+']);
    let mut words: Vec<&str> = first_line.split_whitespace().collect();
    for line in front_matter {
        if !line.is_empty() && !line.starts_with([' ', '\t']) {
            break;
        }
        words.extend(line.split_whitespace());
    }
    (!words.is_empty()).then(|| words.join(" "))
}
