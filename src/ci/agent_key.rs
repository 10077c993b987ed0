//! Decides whether a pipeline must supply an agent CLI's usual key.

use std::path::Path;

use crate::{manifest::RunnerSettings, runner};

/// The variable of the key that this runner takes from its host, unless the manifest gives it another way to sign in.
///
/// `pass_env` and `env_file` do not count, since what they find on this machine may be absent where the pipeline runs.
pub fn host_key_variable(settings: &RunnerSettings) -> Option<&'static str> {
    let agent = runner::agent_requirements(settings.adapter)?;
    let has_variable = agent
        .sign_in_variables
        .iter()
        .any(|name| sets(settings, name));
    (!has_variable && !copies(settings, agent.login_file)).then_some(agent.key_variable)
}

fn sets(settings: &RunnerSettings, variable: &str) -> bool {
    let value = settings.env.get(variable);
    value.is_some_and(|value| !value.is_empty())
        || settings.secrets.iter().any(|name| name == variable)
}

/// A copied folder does not count, since it may hold only settings where the pipeline runs.
fn copies(settings: &RunnerSettings, login_file: &str) -> bool {
    let mut destinations = settings.home.keys();
    destinations.any(|destination| Path::new(destination) == Path::new(login_file))
}
