//! Decides whether an agent signs in with an API key or with a stored login, and finds the key.

use std::path::Path;

use super::cli::AgentCliFacts;
use crate::{
    format::{Fault, FaultClass},
    manifest::RunnerSettings,
    runner::support::environment::{RunnerEnvironment, host_secret},
};

/// Finds the API key, and moves it from the variables, which the agent will see, to the secrets. It returns `None` if
/// the CLI is to use a stored login.
pub fn take_api_key(
    facts: &AgentCliFacts,
    settings: &RunnerSettings,
    environment: &mut RunnerEnvironment,
) -> Result<Option<String>, Fault> {
    let Some(key) = find_api_key(facts, settings, environment)? else {
        return Ok(None);
    };
    environment
        .variables
        .retain(|name, value| !facts.key_variables.contains(&name.as_str()) && value.trim() != key);
    environment.secrets.push(key.clone());
    Ok(Some(key))
}

/// A key that the runner names comes first, then a stored login, then a key that the host happens to have.
fn find_api_key(
    facts: &AgentCliFacts,
    settings: &RunnerSettings,
    environment: &RunnerEnvironment,
) -> Result<Option<String>, Fault> {
    for name in facts.key_variables {
        if let Some(key) = environment.variables.get(*name)
            && !key.is_empty()
        {
            return Ok(Some(environment.expand(key.trim())?));
        }
    }
    let has_login_variable = facts
        .login_variables
        .iter()
        .chain(facts.cloud_variables)
        .any(|name| environment.variables.contains_key(*name));
    if copies_login_file(facts, settings) || has_login_variable {
        return Ok(None);
    }
    for name in facts.key_variables {
        if let Some(key) = host_secret(name) {
            return Ok(Some(key.trim().into()));
        }
    }
    // Logins are kept in more places than the usual file. If none is in `home`, the CLI will say so.
    if !settings.home.is_empty() {
        return Ok(None);
    }
    let key = facts.key_variables[0];
    let login = facts.login_file;
    let mut message = format!(
        "{key} is not set; set it, or copy a login with `home = {{ \"{login}\" = \"~/{login}\" }}`"
    );
    if let Some(token) = facts.login_variables.first() {
        message += &format!(", or pass a subscription's token with `secrets = [\"{token}\"]`");
    }
    Err(Fault::new(FaultClass::Auth, message))
}

/// Whether `home` copies the CLI's login file, by itself or within a folder.
fn copies_login_file(facts: &AgentCliFacts, settings: &RunnerSettings) -> bool {
    settings.home.iter().any(|(destination, source)| {
        Path::new(facts.login_file)
            .strip_prefix(destination)
            .is_ok_and(|rest| rest.as_os_str().is_empty() || source.join(rest).is_file())
    })
}
