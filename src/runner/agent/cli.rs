//! What trialrun must know of an agent CLI and of its vendor's API.

use std::{path::Path, sync::LazyLock};

use regex::RegexSet;
use serde_json::Value;
use url::Url;

use crate::{
    format::{Fault, FaultClass, ToolCall, Usage},
    manifest,
    runner::launch_fault,
    sandbox::{Launch, Workspace},
};

pub trait Cli: Send + Sync {
    fn facts(&self) -> &'static Facts;
    /// The programs that its tools need, where a suite lists what may run.
    fn helpers(&self, may_exec: bool) -> Vec<&'static str>;
    /// Adds the arguments, variables and files that every turn needs.
    fn set_up(
        &self,
        setup: &Setup,
        launch: &mut Launch,
        workspace: &mut Workspace,
    ) -> Result<(), Fault>;
    /// The last arguments of one turn, which continues `session` if there is one.
    fn turn(&self, session: Option<&str>) -> Vec<String> {
        session
            .into_iter()
            .flat_map(|id| ["--resume".into(), id.into()])
            .collect()
    }
    /// Reads one turn's stdout. `so_far` is what earlier turns used, for figures that a CLI accumulates.
    fn read(&self, events: &[Value], so_far: &Usage) -> Transcript;

    /// What the paths that it asks for are relative to. People write `url` with and without the version.
    fn base(&self, url: Url) -> Url;
    /// `None` for a part of the API that an agent has no business with.
    fn route(&self, method: &str, path: &str) -> Option<Route>;
    /// Notes one event of a streamed reply, or a whole reply.
    fn observe(&self, event: &Value, reply: &mut Generation);
}

pub struct Facts {
    pub program: &'static str,
    /// On npm.
    pub package: &'static str,
    pub url: &'static str,
    /// The variables that may hold the key. The CLI reads the first.
    pub keys: &'static [&'static str],
    /// The key's header, and what goes before the key there.
    pub header: (&'static str, &'static str),
    /// Below `HOME`.
    pub login_file: &'static str,
    /// Variables with which the CLI signs in without a key.
    pub login_variables: &'static [&'static str],
    /// Hosts that replace a refresh token when it is used are left out: the user's own copy would stop working.
    pub login_hosts: &'static [&'static str],
    /// Where it looks for skills, in a project and in `HOME`. They are installed in the first.
    pub skill_folders: &'static [&'static str],
}

pub struct Setup<'a> {
    pub settings: &'a manifest::RunnerSettings,
    /// The relay, or with a login the runner's `url`.
    pub url: Option<String>,
    pub has_key: bool,
    pub may_write: bool,
    pub may_exec: bool,
}

#[derive(Default)]
pub struct Transcript {
    /// The final text or the CLI's complaint; `None` if it never got to say.
    pub outcome: Option<Result<String, Fault>>,
    pub id: Option<String>,
    pub tools: Vec<ToolCall>,
    pub usage: Option<Usage>,
    pub model: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    /// A model's reply, on which the trial depends.
    Generate,
    /// Such as counting tokens, which a CLI can do without.
    Aside,
}

/// One reply of the model, as it passed the relay.
#[derive(Default)]
pub struct Generation {
    pub is_complete: bool,
    /// It ended at the token limit.
    pub is_truncated: bool,
    /// An error inside the stream: the status that it stands for, and its text.
    pub error: Option<(u16, String)>,
    pub usage: Option<Usage>,
    pub model: Option<String>,
}

pub fn string(value: &Value) -> Option<String> {
    value.as_str().map(Into::into)
}

pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

pub fn with_path(mut url: Url, change: impl FnOnce(&str) -> String) -> Url {
    url.set_path(&change(url.path().trim_end_matches('/')));
    url
}

/// Sets variables that the runner's own `env` has not.
pub fn default_env(launch: &mut Launch, defaults: &[(&str, &str)]) {
    for (name, value) in defaults {
        launch
            .env
            .entry((*name).into())
            .or_insert_with(|| (*value).into());
    }
}

/// A settings file in `HOME`: what `home` put there, then `ours`, then the runner's `parameters`.
pub fn settings(
    workspace: &mut Workspace,
    path: &str,
    parse: fn(&[u8]) -> Result<Value, String>,
    ours: Value,
    setup: &Setup,
) -> Result<Value, Fault> {
    let copied = workspace
        .take_home(path)?
        .map(|bytes| parse(&bytes))
        .transpose();
    let mut merged = copied
        .map_err(|error| launch_fault(format!("{path} from `home`: {error}")))?
        .unwrap_or_default();
    merge(&mut merged, ours);
    merge(
        &mut merged,
        Value::from_iter(setup.settings.parameters.clone()),
    );
    Ok(merged)
}

pub fn merge(lower: &mut Value, upper: Value) {
    match (lower, upper) {
        (Value::Object(lower), Value::Object(upper)) => {
            upper
                .into_iter()
                .for_each(|(key, value)| merge(lower.entry(key).or_insert(Value::Null), value));
        }
        (lower, upper) => *lower = upper,
    }
}

/// Adds the input keys that are the same across agents: `path`, within the workspace, and `skill`.
pub fn harmonise(call: &mut ToolCall, workspace: &Path) {
    let (key, aliases): (_, &[_]) = match call.kind.as_deref() {
        Some("read" | "write") => ("path", &["file_path", "notebook_path", "dir_path", "path"]),
        Some("skill") => ("skill", &["skill", "name"]),
        _ => return,
    };
    if let Some(value) = aliases.iter().find_map(|alias| call.input[alias].as_str()) {
        let relative = Path::new(value)
            .strip_prefix(workspace)
            .or_else(|_| Path::new(value).strip_prefix("."));
        call.input[key] = relative
            .map_or(value.into(), |path| path.to_string_lossy())
            .into();
    }
}

/// The class of a CLI's complaint, where no relay saw the cause.
pub fn guess(complaint: &str) -> Fault {
    const SIGNS: [(FaultClass, &str); 4] = [
        (
            FaultClass::RateLimit,
            r"(?i)\b429\b|too many requests|rate.?limit|usage limit|quota|RESOURCE_EXHAUSTED",
        ),
        (
            FaultClass::Auth,
            r"(?i)\b40[13]\b|unauthori[sz]ed|authenticat|api.key|\blog ?in\b|logged in|refresh token|auth method",
        ),
        (
            FaultClass::Resource,
            r"(?i)context window|too long|token (limit|maximum)|max.*turns|out of memory",
        ),
        (
            FaultClass::Transport,
            r"(?i)\b5\d\d\b|high demand|overloaded|stream|connect|fetch failed|sending request|timed out",
        ),
    ];
    static SET: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(SIGNS.map(|sign| sign.1)).expect("valid patterns"));
    match SET.matches(complaint).iter().next() {
        Some(sign) => Fault {
            guessed: true,
            ..Fault::new(SIGNS[sign].0, complaint)
        },
        None => launch_fault(complaint),
    }
}
