//! What gives a runner's secrets away in a file of the project.

use super::{
    adapters::agent_requirements,
    support::{credentials, env_file::EnvFile, environment::host_secret},
};
use crate::manifest::RunnerSettings;

/// A shorter value is in many a file by chance.
const SHORTEST_TELLING_VALUE: usize = 8;

/// The values that this host has for the runner's secrets, and their names as a `.env` file assigns them.
pub fn secret_marks(settings: &RunnerSettings) -> Vec<String> {
    let agent_key = agent_requirements(settings.adapter).map(|agent| agent.key_variable);
    let names: Vec<_> = settings
        .secrets
        .iter()
        .map(String::as_str)
        .chain(agent_key)
        .collect();
    let mut marks: Vec<_> = names
        .iter()
        .filter_map(|name| host_secret(name))
        .map(|value| value.trim().to_owned())
        .collect();
    // A file that cannot be read is the runner's fault, once it is needed.
    marks.extend(EnvFile::of(settings).unwrap_or_default().credentials);
    for source in settings.home.values() {
        let _ = credentials::collect(source, &mut marks);
    }
    marks.retain(|value| value.len() >= SHORTEST_TELLING_VALUE);
    marks.extend(names.iter().map(|name| format!("{name}=")));
    marks
}
