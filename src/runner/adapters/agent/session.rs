//! One conversation with an agent CLI. The CLI runs once a turn, and resumes what it stored in `HOME`.

use std::path::Path;

use serde_json::Value;

use super::{
    cli::AgentCli,
    failure::guess_fault,
    relay::{RelayTicket, RelayedCalls},
};
use crate::{
    format::{Answer, Fault, FaultClass, ToolCall, Usage},
    runner::{
        support::{
            faults::{launch_fault, with_usage},
            process_output::{describe_exit, into_answer},
        },
        target::Session,
    },
    sandbox::{Launch, Workspace},
};

/// One trial's workspace and relay ticket, and what a turn must know of the turns before it.
pub struct AgentSession<'a> {
    cli: &'static dyn AgentCli,
    workspace: Workspace<'a>,
    /// The launch with the arguments that all turns share.
    launch: Launch,
    ticket: Option<RelayTicket<'a>>,
    /// The CLI's own id for the conversation, known after the first turn.
    session_id: Option<String>,
    usage_so_far: Usage,
}

impl<'a> AgentSession<'a> {
    pub fn new(
        cli: &'static dyn AgentCli,
        workspace: Workspace<'a>,
        launch: Launch,
        ticket: Option<RelayTicket<'a>>,
    ) -> Self {
        Self {
            cli,
            workspace,
            launch,
            ticket,
            session_id: None,
            usage_so_far: Usage::default(),
        }
    }

    fn run_cli(&mut self, prompt: &str) -> Result<Answer, Fault> {
        let shared_arguments = self.launch.argv.len();
        let turn_arguments = self.cli.turn_arguments(self.session_id.as_deref());
        self.launch.argv.extend(turn_arguments);
        let output = self.workspace.run(&self.launch, prompt.as_bytes());
        self.launch.argv.truncate(shared_arguments);
        output.map(into_answer)
    }

    /// Decides between the turn's final text and a fault. What the relay saw counts for more than what the CLI says.
    ///
    /// The CLI is the harness and not the target, so its every failure is a fault.
    fn final_text(
        &self,
        outcome: Option<Result<String, Fault>>,
        relayed: RelayedCalls,
        process: &Answer,
    ) -> Result<String, Fault> {
        // Even an answer is suspect then: the agent carried on without a reply that it had asked for.
        if let Some(fault) = relayed.fault {
            return Err(fault);
        }
        if relayed.is_truncated && relayed.rejection.is_none() {
            return Err(Fault::new(
                FaultClass::Resource,
                "the model's last reply was cut off at the token limit",
            ));
        }
        let cli_fault = match outcome {
            Some(Ok(text)) if !process.crashed() => return Ok(text),
            Some(Err(fault)) => fault,
            _ => self.unexplained_fault(process),
        };
        Err(relayed.rejection.unwrap_or(cli_fault))
    }

    /// The fault of a CLI that crashed or printed no result, and did not say why in its events.
    fn unexplained_fault(&self, process: &Answer) -> Fault {
        let program = self.cli.facts().program;
        let ending = describe_exit(process);
        if !process.crashed() {
            let message = format!("`{program}` printed no result, and {ending}");
            Fault::new(FaultClass::Parser, message)
        } else if process.signal.is_some() {
            launch_fault(format!("`{program}` {ending}"))
        } else {
            guess_fault(&format!("`{program}` {ending}"))
        }
    }
}

impl<'a> Session<'a> for AgentSession<'a> {
    fn send(&mut self, prompt: &str, _input: &Value) -> Result<Answer, Fault> {
        let ran = self.run_cli(prompt);
        let mut relayed = match &self.ticket {
            Some(ticket) => ticket.take_calls(),
            None => RelayedCalls::default(),
        };
        let process = match ran {
            Ok(process) => process,
            Err(fault) => return Err(with_usage(relayed.fault.unwrap_or(fault), relayed.usage)),
        };
        let events = parse_events(&process.stdout);
        let mut turn = self.cli.read_turn(&events, &self.usage_so_far);
        // A CLI that fails reports zeros, or nothing.
        let reported_usage = turn.usage.filter(|usage| usage.input_tokens > 0);
        let usage = reported_usage.or(relayed.usage);
        let model = turn.model.or(relayed.model.take());
        let text = self
            .final_text(turn.outcome, relayed, &process)
            .map_err(|fault| with_usage(fault, usage))?;
        if turn.session_id.is_none() {
            let message = "the CLI's output names no session";
            return Err(Fault::new(FaultClass::Parser, message));
        }
        self.session_id = turn.session_id;
        self.usage_so_far = Usage::total([Some(self.usage_so_far), usage]).unwrap_or_default();
        for call in &mut turn.tools {
            add_common_input_key(call, self.workspace.path());
        }
        Ok(Answer {
            stderr: process.stderr,
            tools: Some(turn.tools),
            usage,
            model,
            ..Answer::saying(text)
        })
    }

    fn idle_workspace(&mut self) -> Option<&mut Workspace<'a>> {
        Some(&mut self.workspace)
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        Some(self.workspace)
    }
}

/// The lines of `stdout` that are JSON.
fn parse_events(stdout: &str) -> Vec<Value> {
    stdout
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}

/// Adds the input key that is the same across agents: `path`, relative to the workspace, or `skill`.
fn add_common_input_key(call: &mut ToolCall, workspace: &Path) {
    let (key, aliases): (&str, &[&str]) = match call.kind.as_deref() {
        Some("read" | "write") => ("path", &["file_path", "notebook_path", "dir_path", "path"]),
        Some("skill") => ("skill", &["skill", "name"]),
        _ => return,
    };
    let Some(value) = aliases.iter().find_map(|alias| call.input[alias].as_str()) else {
        return;
    };
    let path = Path::new(value);
    let relative = path
        .strip_prefix(workspace)
        .or_else(|_| path.strip_prefix("."))
        .unwrap_or(path);
    call.input[key] = relative.to_string_lossy().into();
}
