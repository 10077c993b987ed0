//! What a runner takes from the host: its variables, and the secrets that must be redacted.

use std::{collections::BTreeMap, env};

use super::credentials;
use crate::{
    format::{Fault, FaultClass},
    manifest::RunnerSettings,
};

/// The variables and secrets of one runner, read once before any trial.
pub struct RunnerEnvironment {
    /// The variables that `env`, `pass_env` and `secrets` give the runner.
    pub variables: BTreeMap<String, String>,
    /// The values to redact, which include the credentials in `home` files.
    pub secrets: Vec<String>,
}

impl RunnerEnvironment {
    /// Reads the host's variables and stored logins. A secret that is missing is an `auth` fault.
    pub fn gather(settings: &RunnerSettings) -> Result<Self, Fault> {
        let mut variables = settings.env.clone();
        for name in &settings.pass_env {
            if let Ok(value) = env::var(name) {
                variables.insert(name.clone(), value);
            }
        }
        let mut secrets = Vec::new();
        for name in &settings.secrets {
            let Some(value) = host_secret(name) else {
                let message = format!("the secret {name} is not set, or is empty");
                return Err(Fault::new(FaultClass::Auth, message));
            };
            secrets.push(value.trim().to_owned());
            variables.insert(name.clone(), value);
        }
        for source in settings.home.values() {
            if let Err(error) = credentials::collect(source, &mut secrets) {
                let message = format!("`home` cannot read {}: {error}", source.display());
                return Err(Fault::new(FaultClass::Auth, message));
            }
        }
        Ok(Self { variables, secrets })
    }

    pub fn is_secret(&self, value: &str) -> bool {
        self.secrets.iter().any(|secret| secret == value.trim())
    }

    /// Replaces each `${NAME}` with that variable. Values are not expanded again.
    pub fn expand(&self, text: &str) -> Result<String, Fault> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, reference)) = rest.split_once("${")
            && let Some((name, after)) = reference.split_once('}')
        {
            let Some(value) = self.variables.get(name) else {
                let message = format!("${{{name}}} is unset, or not in `secrets` or `pass_env`");
                return Err(Fault::new(FaultClass::Auth, message));
            };
            expanded.push_str(before);
            expanded.push_str(value.trim());
            rest = after;
        }
        Ok(expanded + rest)
    }
}

/// The value of a host variable, unless it is blank: CI systems give an absent secret as an empty string.
pub fn host_secret(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}
