//! What a trial leaves behind. Scoring reads nothing else, so a run can be scored again from its log.

use std::{collections::BTreeMap, fmt, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::digest::Digest;

/// How deep lists and tables may nest, so that what is stored can be read again.
pub const DEPTH_LIMIT: usize = 64;

/// Whether the value has at most this many levels of lists and tables.
pub fn nests_within(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => {
            levels > 0 && items.iter().all(|item| nests_within(item, levels - 1))
        }
        Value::Object(table) => {
            levels > 0 && table.values().all(|item| nests_within(item, levels - 1))
        }
        _ => true,
    }
}

/// Everything seen of one launch of the target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observation {
    /// One answer for each step; a case without steps has one. Fewer if a step could not be built from the answers before it.
    pub turns: Vec<Answer>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, FileState>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deleted: Vec<String>,
    /// The earlier text of changed and deleted files, where it is small, for reports' diffs. No oracle reads it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub before: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<Denial>,
    /// Workspace files opened or inlined in a prompt, sorted. `None` when that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opened: Option<Vec<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub verify: BTreeMap<String, Verification>,
    /// What judges and oracle programs replied, by the digest of the question.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub replies: BTreeMap<Digest, Result<Reply, Fault>>,
    /// Where an oracle was written that the answer failed until a secret was redacted from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_unredacted: Option<String>,
    pub duration_ms: u64,
}

impl Observation {
    pub fn last(&self) -> Option<&Answer> {
        self.turns.last()
    }

    /// What the target used, over all turns.
    pub fn usage(&self) -> Option<Usage> {
        Usage::total(self.turns.iter().map(|turn| turn.usage))
    }
}

/// The target's answer to one turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    /// The answer untouched, whatever the adapter.
    pub stdout: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stderr: String,
    /// `None` when a signal ended the target.
    pub exit: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<i32>,
    /// How the turn ended, as the target or its adapter reported it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reported_status: Option<String>,
    /// A structured result that came beside the text; it then stands for `json`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structured: Option<Value>,
    /// `None` when the target reported nothing about tools, which is not the same as no calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<ToolCall>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpHead>,
    /// The row that a `records` runner read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<Value>,
    /// What this turn alone used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The model that really served the turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The input of a step, which `from` may have built during the trial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    /// The workspace after a step that is not the last, if that step's oracles read it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<WorkspaceChanges>,
    pub duration_ms: u64,
}

/// The files that the target had written or deleted at some point of a trial.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkspaceChanges {
    pub files: BTreeMap<String, FileState>,
    pub deleted: Vec<String>,
}

impl Answer {
    /// A plain answer from a target that finished.
    pub fn saying(text: impl Into<String>) -> Self {
        Self {
            stdout: text.into(),
            exit: Some(0),
            ..Self::default()
        }
    }

    pub fn text(&self) -> &str {
        self.stdout.trim()
    }

    pub fn crashed(&self) -> bool {
        self.exit != Some(0)
    }

    pub fn can_be_stored(&self) -> bool {
        let of_calls = self
            .tools
            .iter()
            .flatten()
            .flat_map(|call| [&call.input, &call.output]);
        let values = [&self.structured, &self.record, &self.input]
            .into_iter()
            .flatten();
        values
            .chain(of_calls)
            .all(|value| nests_within(value, DEPTH_LIMIT))
    }

    /// The reported status, except that a report cannot talk a crash into a finish.
    pub fn status(&self) -> &str {
        match self.reported_status.as_deref() {
            None | Some("finished") if self.crashed() => "failed",
            reported => reported.unwrap_or("finished"),
        }
    }
}

/// One call that the target made to a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    pub name: String,
    /// The kind of tool, which is the same across agents: `shell`, `read`, `write` or `skill`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    pub input: Value,
    pub output: Value,
}

/// The status and headers of an HTTP answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HttpHead {
    pub status: u16,
    /// Names are lower case.
    pub headers: BTreeMap<String, String>,
}

/// What calls to a model used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    /// All input tokens, the cached ones included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// In US dollars; absent when neither reported nor priced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl Usage {
    pub fn total(parts: impl IntoIterator<Item = Option<Usage>>) -> Option<Usage> {
        parts.into_iter().flatten().reduce(|a, b| Usage {
            input_tokens: a.input_tokens.saturating_add(b.input_tokens),
            cached_tokens: a.cached_tokens.saturating_add(b.cached_tokens),
            output_tokens: a.output_tokens.saturating_add(b.output_tokens),
            cost: a.cost.into_iter().chain(b.cost).reduce(|a, b| a + b),
        })
    }
}

/// A file that the target created or changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileState {
    Text(String),
    /// A file that is not UTF-8.
    Binary {
        size: u64,
        digest: Digest,
    },
    /// Past the size that evidence keeps, so an oracle that needs the content cannot be decided.
    Oversize {
        size: u64,
    },
    /// A symbolic link's target, which is never followed.
    Link(String),
    /// A FIFO, socket or device.
    Special,
}

/// Something that exists, and that confinement refused.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Denial {
    pub kind: DenialKind,
    /// A path or `host:port`.
    pub what: String,
}

/// What kind of access was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DenialKind {
    Read,
    Write,
    Exec,
    Host,
    /// A withheld file at its real path: the run is invalid.
    Withheld,
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = &self.what;
        match self.kind {
            DenialKind::Read => write!(
                f,
                "reading {what} was refused; the runner's `read` would allow it"
            ),
            DenialKind::Write => {
                write!(
                    f,
                    "writing {what} was refused; `capabilities.write` allows workspace folders only"
                )
            }
            DenialKind::Exec => write!(
                f,
                "running {what} was refused; `capabilities.exec` would allow it"
            ),
            DenialKind::Host => write!(
                f,
                "reaching {what} was refused; the runner's `egress` would allow it"
            ),
            DenialKind::Withheld => write!(f, "the target reached for the withheld file {what}"),
        }
    }
}

/// How one `verify` program ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verification {
    Exited {
        exit: i32,
        stdout: String,
        stderr: String,
    },
    /// What the target left does not allow the check, as when its `edit` finds no match: a failure.
    #[serde(rename = "unfit")]
    CannotRun(String),
    Fault(Fault),
}

/// What a judge or an oracle program said, untouched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

/// The reason why a trial measured nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    pub class: FaultClass,
    pub message: String,
    /// Set only where trialrun saw a passing cause itself, or `fault_exit_codes` declares one.
    /// It holds the wait that the other side asked for, else zero.
    #[serde(skip)]
    pub retry_after: Option<Duration>,
    /// Whether it was read from the target's stderr, and so is never retried.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub guessed: bool,
    /// What confinement refused before the fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub denied: Vec<Denial>,
    /// What was spent before the fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Box<Usage>>,
}

impl Fault {
    pub fn new(class: FaultClass, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            class,
            message,
            retry_after: None,
            guessed: false,
            denied: Vec::new(),
            usage: None,
        }
    }

    /// Whether it arose before the target could say anything about a case.
    pub fn is_about_the_host(&self) -> bool {
        !self.guessed
            && matches!(
                self.class,
                FaultClass::Launch | FaultClass::Auth | FaultClass::Budget
            )
    }

    /// What was used before the fault, which still has to be paid for.
    pub(crate) fn spent(&self) -> Option<Usage> {
        self.usage.as_deref().copied()
    }

    pub fn retry_after(self, wait: Duration) -> Self {
        Self {
            retry_after: Some(wait),
            ..self
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} fault: {}", self.class, self.message)
    }
}

/// What kind of thing kept a trial from being measured.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum FaultClass {
    Launch,
    Auth,
    RateLimit,
    Transport,
    Timeout,
    Resource,
    Parser,
    MissingArtifact,
    Judge,
    Budget,
}

crate::display_as_serialized!(FaultClass);
