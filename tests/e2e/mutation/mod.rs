//! `mutate`, `optimize` and `run --patch`.

mod coverage;
mod operators;
mod optimize;
mod patch;
mod selection;

use serde_json::Value;

use crate::project::Project;

const SKILL: &str = "skill/SKILL.md";

/// Line 1 is checked, line 2 shows in the answer unchecked, and line 3 changes nothing.
const RULES: &str = "- Always say `yes`.\n- Always sign `bot`.\n- Think hard.\n";

/// It says what the rules that begin with "Always" quote.
const AGENT: &str = r#"sed -n 's/.*Always [a-z]* `\(.*\)`.*/\1/p' skill/SKILL.md"#;

const CASE: &str = "[[case]]\nid = \"a\"\ninput = \"hello\"\nexpect = [{ contains = \"yes\" }]\n";

fn skill_with(agent: &str, runner: &str, suite: &str, contract: &str) -> Project {
    Project::shell_with(
        agent,
        runner,
        &format!("subject = \"skill\"\n{suite}"),
        contract,
    )
    .file(SKILL, RULES)
}

fn skill() -> Project {
    skill_with(AGENT, "", "repetitions = 1", CASE)
}

fn items(list: &Value) -> &[Value] {
    list.as_array()
        .unwrap_or_else(|| panic!("not a list: {list}"))
}

fn texts<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    items(list)
        .iter()
        .map(|item| item[key].as_str().unwrap_or("-"))
        .collect()
}

/// The edits that `--list` gives with these flags.
#[track_caller]
fn listed(project: &Project, flags: &str) -> Value {
    project.result(&format!("mutate s --list {flags}"), 0)["probes"].take()
}

/// Of each line of the first file.
fn statuses(result: &Value) -> Vec<&str> {
    texts(&result["suites"][0]["mutation"][0]["lines"], "status")
}
