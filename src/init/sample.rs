//! For a project with no skill: a sample one, and a stand-in agent that follows it.

use super::{Agent, LIVE_STANDARD, agent_runner, draft::Draft};

const SHOWN: &[(&str, &str)] = &[
    ("shipping/SKILL.md", include_str!("files/shipping.md")),
    ("agent.awk", include_str!("files/agent.awk")),
];

/// Adds its files, and gives the manifest's tables.
pub fn draft(draft: &mut Draft, agent: Option<&Agent>) -> String {
    let folder = draft.folder(
        "sample",
        &|folder| include_str!("files/shipping.toml").replace("FOLDER", folder),
        SHOWN,
    );
    let stand_in = format!(
        "\n# A script in place of a model, so that the sample runs with no key and no network.
[runner.stand-in]
command = [\"awk\", \"-f\", \"{folder}/agent.awk\"]\n"
    );
    let (runner, keys) = match agent {
        Some(_) => (
            agent_runner(agent),
            format!("runner = \"agent\"\n{LIVE_STANDARD}floors = {{ defect = 1 }}\n"),
        ),
        None => (stand_in, "runner = \"stand-in\"\n".into()),
    };
    format!(
        "{runner}
[[suite]]
id = \"shipping\"
subject = \"{folder}/shipping\"
contract = \"{folder}/contract.toml\"
{keys}"
    )
}
