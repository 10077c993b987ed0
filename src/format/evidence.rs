//! What a trial leaves behind. Scoring reads nothing else, so a run can be scored again from its log.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Denial, Fault, GradedFiles, Obstacle, SkillUse, Usage, UserPart, Verification};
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
    /// The answers to a simulated user follow them.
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
    /// What may be behind a turn that crashed or gave nothing, or behind its duration.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub obstacles: Vec<Obstacle>,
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
    /// Set if a secret was redacted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redaction: Option<Box<Redaction>>,
    /// The rendered prompts that say more than their inputs. They are kept only for a judge of faithfulness.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prompts: Vec<String>,
    /// Set if the trial was about a skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<Box<SkillUse>>,
    /// Set for a case of `claude plugin eval`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub graded_files: Option<Box<GradedFiles>>,
    pub duration_ms: u64,
}

impl Observation {
    pub fn last(&self) -> Option<&Answer> {
        self.turns.last()
    }

    pub fn passed_before_redaction(&self) -> bool {
        self.redaction
            .as_ref()
            .is_some_and(|redaction| redaction.passed)
    }

    /// Whether it can be scored under the contract with this digest. What was redacted, a new oracle cannot see.
    pub fn holds_under(&self, contract: Digest) -> bool {
        self.redaction
            .as_ref()
            .is_none_or(|redaction| redaction.contract == contract)
    }

    /// What the target used, over all turns.
    pub fn usage(&self) -> Option<Usage> {
        Usage::total(self.turns.iter().map(|turn| turn.usage))
    }
}

/// How an answer scored before its secrets were redacted, which cannot be worked out later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Redaction {
    /// The digest of the contract that it was scored under.
    pub contract: Digest,
    /// Whether it met every gating check that needs no judge or program.
    pub passed: bool,
    /// What it added to each metric, as a count and a denominator.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counts: BTreeMap<String, (f64, f64)>,
}

/// The target's answer to one turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    /// The answer untouched, whatever the adapter.
    pub stdout: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stderr: String,
    /// The thinking that an API gave apart from the answer.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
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
    /// The fault that a remote service's status stands for, unless the case asks for that status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_fault: Option<Box<Fault>>,
    /// The row that a `records` runner read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<Value>,
    /// What this turn alone used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The parts of `tools` and `usage` that are not the whole truth, such as `usage.output_tokens`, each with the cause.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unmeasured: BTreeMap<String, String>,
    /// The model that really served the turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The input of a step, which `from` may have built during the trial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    /// Set on every turn of a trial that has a simulated user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<Box<UserPart>>,
    /// The workspace after a step that is not the last, if that step's oracles read it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<WorkspaceChanges>,
    /// The CLI's events as it printed them. They are kept only for a case of `claude plugin eval`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<String>,
    /// Whether the model was told of the tested skill, if that was seen. It is stored in [`Observation::skill`].
    #[serde(skip)]
    pub offered_skill: Option<bool>,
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

    /// The answer, without any thinking before it.
    pub fn text(&self) -> &str {
        split_thinking(&self.stdout).1
    }

    /// All its thinking, whether that came apart or in a `<think>` block.
    pub fn all_reasoning(&self) -> String {
        let parts = [self.reasoning.trim(), split_thinking(&self.stdout).0];
        parts.join("\n").trim().into()
    }

    /// All that was not measured, as in [`Self::unmeasured`], with the usage or the cost that is simply absent.
    pub fn gaps(&self) -> impl Iterator<Item = (&str, &str)> {
        let absent = match self.usage {
            None => Some(("usage", "the runner reported none")),
            Some(Usage { cost: None, .. }) => Some((
                "usage.cost",
                "the runner reported none, and has no `prices`",
            )),
            Some(_) => None,
        };
        let noted = self.unmeasured.iter();
        noted
            .map(|(path, cause)| (path.as_str(), cause.as_str()))
            .chain(absent)
    }

    pub fn crashed(&self) -> bool {
        self.exit != Some(0)
    }

    /// Whether it printed on stderr and nowhere else.
    pub fn only_complained(&self) -> bool {
        self.text().is_empty() && !self.stderr.is_empty()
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

/// Splits a model's output into the content of a leading `<think>` block and the rest, both trimmed. A block that is
/// never closed leaves no answer.
pub fn split_thinking(output: &str) -> (&str, &str) {
    let Some(inside) = output.trim_start().strip_prefix("<think>") else {
        return ("", output.trim());
    };
    let (thinking, answer) = inside.split_once("</think>").unwrap_or((inside, ""));
    (thinking.trim(), answer.trim())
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
    /// Whether it loaded the skill that the trial is about.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tested: bool,
}

impl ToolCall {
    /// The name of the skill that it loaded, if it loaded one.
    pub fn loaded_skill(&self) -> Option<&str> {
        match self.kind.as_deref() {
            Some("skill") => self.input["skill"].as_str(),
            _ => None,
        }
    }
}

/// The status and headers of an HTTP answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HttpHead {
    pub status: u16,
    /// Names are lower case.
    pub headers: BTreeMap<String, String>,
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

/// What a judge or an oracle program said, untouched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}
