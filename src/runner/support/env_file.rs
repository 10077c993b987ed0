//! Reads a runner's `env_file`.

use std::{collections::BTreeMap, io::Read, path::Path};

use super::{credentials, faults::launch_fault};
use crate::{
    format::Fault,
    manifest::{RunnerSettings, normalize_line_endings, open_decoded},
};

#[derive(Default)]
pub struct EnvFile {
    /// The variables that hold no credential.
    pub open: BTreeMap<String, String>,
    /// Those that do, or that `secrets` names.
    pub secret: BTreeMap<String, String>,
    /// The values to redact.
    pub credentials: Vec<String>,
}

impl EnvFile {
    /// It is empty for a runner that has none.
    pub fn of(settings: &RunnerSettings) -> Result<Self, Fault> {
        let mut file = Self::default();
        let Some(path) = &settings.env_file else {
            return Ok(file);
        };
        let variables = parse(path).map_err(|why| {
            launch_fault(format!("`env_file` cannot read {}: {why}", path.display()))
        })?;
        for (name, value) in variables {
            let mut found = credentials::in_variable(&name, &value);
            if found.is_empty() && !settings.secrets.contains(&name) {
                file.open.insert(name, value);
            } else if !value.trim().is_empty() {
                found.push(value.trim().to_owned());
                file.credentials.append(&mut found);
                file.secret.insert(name, value);
            }
        }
        Ok(file)
    }
}

fn parse(path: &Path) -> Result<BTreeMap<String, String>, String> {
    let mut text = String::new();
    open_decoded(path)
        .and_then(|mut file| file.read_to_string(&mut text))
        .map_err(|error| error.to_string())?;
    let text = normalize_line_endings(text);
    let mut variables = BTreeMap::new();
    let mut previous = None;
    for assignment in dotenvy::from_read_iter(text.as_bytes()) {
        // The parser's own message quotes the line, which may hold a secret.
        let (name, value) = assignment.map_err(|_| {
            let which = previous.as_ref().map_or("the first entry".into(), |name| format!("the entry after {name}"));
            format!("{which} is not NAME=value; put a value with spaces, quotes or a backslash in single quotes")
        })?;
        previous = Some(name.clone());
        variables.insert(name, value);
    }
    Ok(variables)
}
