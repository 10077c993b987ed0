//! For a project with no skill: a sample one, and a stand-in agent that follows it.

use super::{
    agent_runner::{AgentChoice, LIVE_THRESHOLDS, runner_table},
    pending_files::{BundledFile, PendingFiles},
};

const CONTRACT: &str = include_str!("files/shipping.toml");
const TRIAL_FILES: &[BundledFile] = &[
    BundledFile {
        name: "shipping/SKILL.md",
        text: include_str!("files/shipping.md"),
    },
    BundledFile {
        name: "agent.awk",
        text: include_str!("files/agent.awk"),
    },
];

/// Adds the sample's files, and returns its part of the manifest.
pub fn add(pending: &mut PendingFiles, agent: Option<&AgentChoice>) -> String {
    let folder = pending.add_folder("sample", CONTRACT, TRIAL_FILES);
    let suite = format!(
        "
[[suite]]
id = \"shipping\"
subject = \"{folder}/shipping\"
contract = \"{folder}/contract.toml\"
"
    );
    if agent.is_some() {
        let runner = runner_table("agent", agent);
        format!("{runner}{suite}runner = \"agent\"\n{LIVE_THRESHOLDS}floors = {{ defect = 1 }}\n")
    } else {
        let runner = stand_in_table(&folder);
        format!("{runner}{suite}runner = \"stand-in\"\n")
    }
}

fn stand_in_table(folder: &str) -> String {
    format!(
        "
# A script in place of a model, so that the sample runs with no key and no network.
[runner.stand-in]
command = [\"awk\", \"-f\", \"{folder}/agent.awk\"]
"
    )
}
