//! What a runner takes from the host: its variables, the secrets that must be redacted, and its own scripts.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Component, Path},
};

use super::{credentials, env_file::EnvFile, faults::launch_fault};
use crate::{
    format::{Fault, FaultClass},
    globs::normalize_path,
    layer::{FileMode, Layer},
    manifest::RunnerSettings,
    sandbox::is_executable,
};

/// The variables and secrets of one runner, read once before any trial.
pub struct RunnerEnvironment {
    /// The variables that `env_file`, `env`, `pass_env` and `secrets` give the runner.
    pub variables: BTreeMap<String, String>,
    /// The values to redact, which include the credentials in `home` files.
    pub secrets: Vec<String>,
    /// The project files that its command names, without which a judge could not start in an empty folder.
    pub own_files: Layer,
}

impl RunnerEnvironment {
    /// Reads the host's variables and stored logins. A secret that is missing is an `auth` fault.
    pub fn gather(settings: &RunnerSettings) -> Result<Self, Fault> {
        let file = EnvFile::of(settings)?;
        let mut variables = file.secret.clone();
        variables.extend(open_variables(settings, &file));
        let mut secrets = file.credentials;
        for name in &settings.secrets {
            let Some(value) = host_secret(name).or_else(|| file.secret.get(name).cloned()) else {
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
        Ok(Self {
            variables,
            secrets,
            own_files: Layer::default(),
        })
    }

    /// Reads them now, so that an edit during the run does not reach a later question.
    pub fn read_own_files(&mut self, command: &[String], root: &Path) -> Result<(), Fault> {
        for argument in command {
            let path = normalize_path(argument);
            let is_in_project = Path::new(&path)
                .components()
                .all(|part| matches!(part, Component::Normal(_)));
            let source = root.join(&path);
            if is_in_project && source.is_file() {
                let content = fs::read(&source)
                    .map_err(|error| launch_fault(format!("cannot read {path}: {error}")))?;
                let mode = if is_executable(&source) {
                    FileMode::Executable
                } else {
                    FileMode::Plain
                };
                self.own_files.write(path, content, mode);
            }
        }
        Ok(())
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

/// The runner's variables that are no secrets: those of its `env_file`, then of `env`, then of `pass_env`.
pub fn open_variables(settings: &RunnerSettings, file: &EnvFile) -> BTreeMap<String, String> {
    let mut variables = file.open.clone();
    let search_path = env::var("PATH").unwrap_or_default();
    for (name, value) in &settings.env {
        variables.insert(name.clone(), value.replace("${PATH}", &search_path));
    }
    for name in &settings.pass_env {
        if let Ok(value) = env::var(name) {
            variables.insert(name.clone(), value);
        }
    }
    variables.retain(|name, _| !settings.secrets.contains(name));
    variables
}

/// The value of a host variable, unless it is blank: CI systems give an absent secret as an empty string.
pub fn host_secret(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}
