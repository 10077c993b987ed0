//! What identifies a runner: the one list of the settings that can change its answers.
//!
//! Runs and baselines store these digests, so their values must never change for a manifest that has not. Every
//! hashed field is therefore named here. To hash a new key, add it to [`HashedSettings`] with `skip_serializing_if`
//! for its default, so that a runner that does not use the key keeps its identity.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Serialize;
use serde_json::Value;

use crate::{
    digest::Digest,
    expr::Expr,
    format::{Adapter, FaultClass},
    manifest::{ApiKind, RunnerSettings},
};

/// A runner's settings as they are hashed, the same on every machine. The names and order are those of format 1,
/// which also hashed `name`, `place`, `label`, `retries` and `concurrency`. Those stay, at fixed values.
#[derive(Serialize)]
pub struct HashedSettings<'a> {
    name: &'static str,
    place: HashedPlace,
    adapter: Adapter,
    command: &'a [String],
    model: &'a Option<String>,
    parameters: &'a BTreeMap<String, Value>,
    label: (),
    url: &'a Option<String>,
    env: &'a BTreeMap<String, String>,
    pass_env: &'a [String],
    secrets: &'a [String],
    egress: Vec<HashedEndpoint<'a>>,
    /// Only the last part of each path, since host paths differ between machines.
    read: Vec<PathBuf>,
    /// Only the destinations, for the same reason.
    home: BTreeMap<&'a str, &'static str>,
    fault_exit_codes: &'a BTreeMap<i32, FaultClass>,
    retries: u32,
    concurrency: (),
    prices: Option<HashedPrices>,
    path: &'a Option<String>,
    map: &'a BTreeMap<String, Expr>,
    ready: &'a Option<String>,
    headers: &'a BTreeMap<String, String>,
    tools: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    env_file: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    api: Option<ApiKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skills_dir: Option<&'a str>,
}

#[derive(Default, Serialize)]
struct HashedPlace {
    file: &'static str,
    line: u32,
}

#[derive(Serialize)]
struct HashedEndpoint<'a> {
    host: &'a str,
    port: u16,
}

#[derive(Serialize)]
struct HashedPrices {
    input: f64,
    output: f64,
    cached: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_write: Option<f64>,
}

impl<'a> HashedSettings<'a> {
    pub fn new(settings: &'a RunnerSettings) -> Self {
        // There is no `..`, so that a new key does not compile until it is hashed or left out on purpose.
        let RunnerSettings {
            adapter,
            command,
            model,
            parameters,
            url,
            env,
            env_file,
            pass_env,
            secrets,
            egress,
            read,
            home,
            fault_exit_codes,
            prices,
            path,
            map,
            ready,
            headers,
            tools,
            api,
            skills_dir,
            // It is among the `parameters`.
            system: _,
            // These only name the runner or pace its calls.
            name: _,
            place: _,
            label: _,
            retries: _,
            concurrency: _,
        } = settings;
        Self {
            name: "",
            place: HashedPlace::default(),
            adapter: *adapter,
            command,
            model,
            parameters,
            label: (),
            url,
            env,
            pass_env,
            secrets,
            egress: egress
                .iter()
                .map(|endpoint| HashedEndpoint {
                    host: &endpoint.host,
                    port: endpoint.port,
                })
                .collect(),
            read: read
                .iter()
                .map(|path| path.file_name().unwrap_or_default().into())
                .collect(),
            home: home
                .keys()
                .map(|destination| (destination.as_str(), ""))
                .collect(),
            fault_exit_codes,
            retries: 0,
            concurrency: (),
            prices: prices.map(|prices| HashedPrices {
                input: prices.input,
                output: prices.output,
                cached: prices.cached,
                cache_write: prices.cache_write,
            }),
            path,
            map,
            ready,
            headers,
            tools,
            api: *api,
            skills_dir: skills_dir.as_deref(),
            env_file: env_file
                .as_ref()
                .and_then(|path| path.file_name())
                .map(PathBuf::from),
        }
    }

    /// The runner as the manifest of the project at `root` declares it. A baseline can be held to this where the runner
    /// is not installed.
    pub fn declared_digest(settings: &RunnerSettings, root: &Path) -> Digest {
        let paths = settings.read.iter().chain(settings.home.values());
        let as_written: Vec<_> = paths.map(|path| as_written(path, root)).collect();
        let hashed = HashedSettings {
            read: Vec::new(),
            ..HashedSettings::new(settings)
        };
        Digest::of_json(&(hashed, as_written))
    }

    /// The runner with the values of the variables that it gets, as a trial's identity includes it.
    pub fn digest_with(&self, variables: &[(&String, &String)]) -> Digest {
        Digest::of_json(&(self, variables))
    }

    /// The part that says what is sent, and to whom. It is the stored field `settings`, and part of the digest `referee`.
    pub fn request_digest(&self) -> Digest {
        let digest = Digest::of_json(&(
            self.adapter,
            self.command,
            self.url,
            self.model,
            self.parameters,
            self.env,
            self.headers,
            self.path,
            self.map,
        ));
        match self.api {
            Some(api) => Digest::of_json(&(digest, api)),
            None => digest,
        }
    }
}

/// A baseline is committed, and the root and the home folder are elsewhere in another checkout.
fn as_written(path: &Path, root: &Path) -> String {
    if let Ok(relative) = path.strip_prefix(root) {
        return relative.display().to_string();
    }
    match std::env::home_dir().and_then(|home| path.strip_prefix(home).ok()) {
        Some(relative) => format!("~/{}", relative.display()),
        None => path.display().to_string(),
    }
}
