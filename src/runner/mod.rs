//! Adapters: each turns a prompt into an `Answer`, or into its true fault.

mod agent;
mod chat;
mod check;
mod client;
mod command;
mod environment;
mod http;
mod identity;
mod mcp;
mod pace;
mod program;
pub mod prompt;
mod records;
mod report;
mod settings_digest;

use std::{
    path::Path,
    time::{Duration, Instant},
};

pub use agent::agent_needs;
pub use check::{run_oracle, verify};
pub use program::{describe_end, is_template};
use serde_json::Value;
pub use settings_digest::HashedSettings;

use self::{environment::Environment, pace::Pace, program::Program};
use crate::{
    format::{
        Adapter, Answer, Capabilities, Contract, Denial, Fault, FaultClass, Limits, Observation,
        Reply, RunnerIdentity, Suite, Usage, WorkspaceChanges,
    },
    layer::Layer,
    manifest::{self, Prices},
    sandbox::{Sandbox, Snapshot, Workspace},
};

/// One kind of target.
trait Target: Send + Sync {
    fn open<'a>(&'a self, setting: Setting<'a>) -> Result<Box<dyn Session<'a> + 'a>, Fault>;
    /// Adds what it knows of itself beyond its settings.
    fn identify(&self, _identity: &mut RunnerIdentity) {}
    /// Whether a refusal comes from the harness around the target, and so says nothing of the target.
    fn is_routine(&self, _denial: &Denial) -> bool {
        false
    }
    /// Ends the calls in flight that no sandbox holds.
    fn interrupt(&self) {}
}

/// A target's state during one trial.
trait Session<'a> {
    fn send(&mut self, prompt: &str, input: &Value) -> Result<Answer, Fault>;
    /// The workspace, if nothing runs in it between turns.
    fn at_rest(&mut self) -> Option<&mut Workspace<'a>> {
        None
    }
    /// Ends the trial, and gives up the workspace if it had one.
    fn close(self: Box<Self>) -> Option<Workspace<'a>>;
}

/// One `[runner.NAME]`, ready for use. Shared between threads.
pub struct Runner {
    target: Box<dyn Target>,
    identity: RunnerIdentity,
    secrets: Vec<String>,
    prices: Option<Prices>,
    pace: Pace,
}

impl Runner {
    /// `Err` is a fault that every launch would meet, such as an unset secret or a missing program.
    pub fn prepare(
        settings: &manifest::RunnerSettings,
        root: &Path,
        sandbox: &Sandbox,
    ) -> Result<Self, Fault> {
        let mut environment = Environment::gather(settings)?;
        let program = || Program::find(settings, &settings.command, root, &environment);
        let target: Box<dyn Target> = match settings.adapter {
            Adapter::Command => Box::new(command::Command::new(settings, program()?)?),
            Adapter::Records => Box::new(records::Records::load(settings, root)?),
            Adapter::Chat => Box::new(chat::Chat::new(settings, &environment)?),
            Adapter::Http if settings.command.is_empty() => {
                Box::new(http::Remote::new(settings, &environment)?)
            }
            Adapter::Http => Box::new(http::Local::new(settings, program()?, &environment)?),
            Adapter::Mcp => Box::new(mcp::Mcp::new(settings, program()?)),
            Adapter::Claude | Adapter::Codex | Adapter::Gemini => Box::new(agent::Agent::new(
                settings,
                root,
                &mut environment,
                sandbox,
            )?),
        };
        let mut identity = RunnerIdentity::of(settings, &environment);
        target.identify(&mut identity);
        let pace = Pace::new(settings.retries);
        Ok(Self {
            target,
            identity,
            secrets: environment.secrets,
            prices: settings.prices,
            pace,
        })
    }

    pub fn identity(&self) -> &RunnerIdentity {
        &self.identity
    }

    /// The values to redact, those in `home` files included.
    pub fn secrets(&self) -> Vec<String> {
        self.secrets.clone()
    }

    /// Whether its answers are known to carry a cost, reported or priced. Records cost nothing to read.
    pub fn is_priced(&self) -> bool {
        self.prices.is_some() || matches!(self.identity.adapter, Adapter::Claude | Adapter::Records)
    }

    /// Begins one trial.
    pub fn open<'a>(
        &'a self,
        sandbox: &'a Sandbox,
        trial: TrialSetup<'a>,
    ) -> Result<Conversation<'a>, Fault> {
        self.converse(Setting::new(sandbox, trial.suite.timeout, Some(trial)))
    }

    /// One self-contained question, with nothing of the project in view. For judges and proposers.
    pub fn ask(&self, sandbox: &Sandbox, prompt: &str, timeout: Duration) -> Result<Reply, Fault> {
        let sent = self
            .converse(Setting::new(sandbox, timeout, None))?
            .send(prompt, &Value::from(prompt));
        // `fail_on` makes these classes the target's failure, and the target had no part in this.
        let answer = sent.map_err(|fault| match fault.class {
            FaultClass::Timeout | FaultClass::Resource | FaultClass::Parser => Fault {
                class: FaultClass::Judge,
                ..fault
            },
            _ => fault,
        })?;
        let refused = answer
            .http
            .as_ref()
            .map(|head| head.status)
            .filter(|status| *status >= 300);
        let trouble = match refused {
            Some(status) => format!("answered with HTTP {status}"),
            None if answer.crashed() => describe_end(&answer),
            None => {
                return Ok(Reply {
                    text: answer.stdout,
                    usage: answer.usage,
                });
            }
        };
        let fault = Fault::new(
            FaultClass::Judge,
            format!("runner `{}` {trouble}", self.identity.name),
        );
        Err(Fault {
            usage: answer.usage.map(Box::new),
            ..fault
        })
    }

    /// Calls `attempt` until it needs no retry or `retries` are spent. It backs off, honours `Retry-After`,
    /// and holds back this runner's other callers after a rate limit.
    pub fn retrying<T>(&self, attempt: impl FnMut() -> Result<T, Fault>) -> Result<T, Fault> {
        self.pace.retrying(attempt)
    }

    /// Ends every wait and call in flight.
    pub fn interrupt(&self) {
        self.pace.interrupt();
        self.target.interrupt();
    }

    fn converse<'a>(&'a self, setting: Setting<'a>) -> Result<Conversation<'a>, Fault> {
        Ok(Conversation {
            runner: self,
            setting,
            session: Some(self.target.open(setting)?),
            spent: None,
        })
    }

    /// Declared prices win over a reported cost: a CLI pointed at another provider guesses its own.
    fn priced(&self, usage: Usage) -> Usage {
        let counted = usage.input_tokens > 0 || usage.output_tokens > 0;
        let Some(prices) = self.prices.filter(|_| counted) else {
            return usage;
        };
        let fresh = usage.input_tokens.saturating_sub(usage.cached_tokens);
        let millionths = fresh as f64 * prices.input
            + usage.cached_tokens as f64 * prices.cached.unwrap_or(prices.input)
            + usage.output_tokens as f64 * prices.output;
        Usage {
            cost: Some(millionths / 1e6),
            ..usage
        }
    }
}

#[derive(Clone, Copy)]
pub struct TrialSetup<'a> {
    pub suite: &'a Suite,
    pub contract: &'a Contract,
    pub snapshot: &'a Snapshot,
    /// The arm's edit over the case's files.
    pub layer: &'a Layer,
    pub case: &'a str,
    pub repetition: u32,
    /// Whether `verify` or an oracle program will want the workspace, even if the adapter does not.
    pub keep_workspace: bool,
}

/// Where and for how long a session runs.
#[derive(Clone, Copy)]
struct Setting<'a> {
    sandbox: &'a Sandbox,
    /// `None` for a question, which sees nothing of the project.
    trial: Option<TrialSetup<'a>>,
    deadline: Instant,
}

impl<'a> Setting<'a> {
    fn new(sandbox: &'a Sandbox, timeout: Duration, trial: Option<TrialSetup<'a>>) -> Self {
        Self {
            sandbox,
            trial,
            deadline: deadline_after(timeout),
        }
    }

    fn limits(&self) -> Limits {
        self.trial
            .map(|trial| trial.suite.limits)
            .unwrap_or_default()
    }

    fn capabilities(&self) -> Capabilities {
        self.trial
            .map(|trial| trial.suite.capabilities.clone())
            .unwrap_or_default()
    }
}

/// One trial's turns. The suite's timeout covers them all.
pub struct Conversation<'a> {
    runner: &'a Runner,
    setting: Setting<'a>,
    /// `None` after a fault.
    session: Option<Box<dyn Session<'a> + 'a>>,
    spent: Option<Usage>,
}

impl<'a> Conversation<'a> {
    /// `input` is what `http`, `mcp` and argument templates use; the others send `prompt`.
    /// A crash is an `Answer`: the scorer decides whether its stderr makes it a fault.
    /// A fault ends the conversation, and carries all that the trial spent and was refused.
    pub fn send(&mut self, prompt: &str, input: &Value) -> Result<Answer, Fault> {
        let session = self.session.as_mut().ok_or_else(already_ended)?;
        let started = Instant::now();
        match session.send(prompt, input) {
            Ok(answer) => {
                let usage = answer.usage.map(|usage| self.runner.priced(usage));
                self.spent = Usage::total([self.spent, usage]);
                Ok(Answer {
                    usage,
                    duration_ms: started.elapsed().as_millis() as u64,
                    ..answer
                })
            }
            Err(mut fault) => {
                let workspace = self.session.take().and_then(|session| session.close());
                if let Some(Ok(effects)) = workspace.map(|mut workspace| workspace.effects()) {
                    fault.denied.extend(effects.denied);
                    fault
                        .denied
                        .retain(|denial| !self.runner.target.is_routine(denial));
                    fault.denied.sort();
                    fault.denied.dedup();
                }
                let last = fault.usage.take().map(|usage| self.runner.priced(*usage));
                Err(Fault {
                    usage: Usage::total([self.spent, last]).map(Box::new),
                    ..fault
                })
            }
        }
    }

    /// What the turns so far have done to the files, where that can be seen without stopping a service.
    pub fn changes(&mut self) -> Result<Option<WorkspaceChanges>, Fault> {
        let effects = self
            .session
            .as_mut()
            .and_then(|session| session.at_rest())
            .map(Workspace::effects)
            .transpose();
        let effects = effects.map_err(|fault| Fault {
            usage: self.spent.map(Box::new),
            ..fault
        })?;
        Ok(effects.map(|effects| WorkspaceChanges {
            files: effects.files,
            deleted: effects.deleted,
        }))
    }

    /// Fills in files, refusals and opens. An adapter that touches no workspace has opened nothing.
    pub fn finish(self, observation: &mut Observation) -> Result<Option<Workspace<'a>>, Fault> {
        let charged = |fault| Fault {
            usage: self.spent.map(Box::new),
            ..fault
        };
        let Some(mut workspace) = self.session.ok_or_else(already_ended)?.close() else {
            observation.opened = Some(Vec::new());
            let trial = self.setting.trial.filter(|trial| trial.keep_workspace);
            let untouched = |trial: TrialSetup| {
                self.setting
                    .sandbox
                    .workspace(trial.layer, &check::policy(trial.suite))
            };
            return trial.map(untouched).transpose().map_err(charged);
        };
        let effects = workspace.effects().map_err(charged)?;
        observation.files = effects.files;
        observation.deleted = effects.deleted;
        observation.denied = effects.denied;
        observation
            .denied
            .retain(|denial| !self.runner.target.is_routine(denial));
        observation.opened = effects.opened;
        Ok(Some(workspace))
    }
}

fn deadline_after(timeout: Duration) -> Instant {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    Instant::now() + timeout.min(YEAR)
}

/// The one class that `fail_on` can never turn into the target's failure.
fn launch_fault(message: impl Into<String>) -> Fault {
    Fault::new(FaultClass::Launch, message)
}

/// A string as it is, and anything else as JSON.
fn as_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// A list's items; none for anything else.
fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn already_ended() -> Fault {
    launch_fault("the trial has already ended in a fault")
}

/// The end of a text on one line, short enough for a message. It is cut between words, since
/// redaction would not know part of a secret.
fn excerpt(text: &str) -> String {
    const MOST: usize = 500;
    let mut length = 0;
    let fits = |word: &&str| {
        length += word.len() + 1;
        length <= MOST
    };
    let mut words: Vec<&str> = text.split_whitespace().rev().take_while(fits).collect();
    if length > MOST {
        words.push("…");
    }
    words.reverse();
    words.join(" ")
}
