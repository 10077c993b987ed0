//! One conversation with an agent CLI. The CLI runs once a turn, and resumes what it stored in `HOME`.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
};

use serde_json::Value;

use super::{
    cli::{AgentCli, AgentTurn, ExpectedServer, QuestionTool},
    ending::{self, turn_usage},
    failure::guess_fault,
    relay::{RelayTicket, RelayedCalls},
    skill_watch::SkillWatch,
    tool_calls,
};
use crate::{
    format::{Answer, Fault, FaultClass, Usage},
    runner::{
        context::AnswersQuestions,
        support::{
            faults::{excerpt, launch_fault, with_usage},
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
    /// How many of the calls in the CLI's own files were those of earlier turns.
    stored_so_far: usize,
    watch: Arc<SkillWatch>,
    /// What the watch has kept of the requests of earlier turns.
    marked_so_far: BTreeSet<String>,
    /// Graders read the trace, and also score a run that has used up its turns.
    pub is_plugin_eval: bool,
    /// The CLI's tool for questions, and who answers them.
    questions: Option<(&'static dyn QuestionTool, &'a dyn AnswersQuestions)>,
}

impl<'a> AgentSession<'a> {
    pub fn new(
        cli: &'static dyn AgentCli,
        workspace: Workspace<'a>,
        launch: Launch,
        ticket: Option<RelayTicket<'a>>,
        watch: Arc<SkillWatch>,
    ) -> Self {
        Self {
            cli,
            workspace,
            launch,
            ticket,
            session_id: None,
            usage_so_far: Usage::default(),
            stored_so_far: 0,
            watch,
            marked_so_far: BTreeSet::new(),
            is_plugin_eval: false,
            questions: None,
        }
    }

    /// Without such a tool, or without the relay, the agent can ask only by ending its turn.
    pub fn send_questions_to(&mut self, user: &'a dyn AnswersQuestions) {
        if let Some(tool) = self.cli.question_tool()
            && let Some(ticket) = &self.ticket
        {
            tool.enable(&ticket.question_url(), &mut self.launch);
            self.questions = Some((tool, user));
        }
    }

    /// An agent that asked and was not heard had no fair chance.
    fn check_questions_arrived(&self, relayed: &RelayedCalls) -> Result<(), Fault> {
        let Some((tool, _)) = self.questions else {
            return Ok(());
        };
        let asked = relayed
            .tool_calls
            .iter()
            .filter(|call| tool.is_due_an_answer(call));
        if asked.count() <= relayed.posted_questions {
            return Ok(());
        }
        Err(launch_fault(format!(
            "a question of `{}` never reached the simulated user, as when its settings turn hooks off",
            self.cli.facts().program
        )))
    }

    fn run_cli(&mut self, prompt: &str) -> Result<Answer, Fault> {
        let shared_arguments = self.launch.argv.len();
        let turn_arguments = self.cli.turn_arguments(self.session_id.as_deref());
        self.launch.argv.extend(turn_arguments);
        let mut run = || self.workspace.run(&self.launch, prompt.as_bytes());
        let output = match (&self.ticket, self.questions) {
            (Some(ticket), Some((tool, user))) => {
                ticket.answering_questions(|posted| tool.answer(posted, user), run)
            }
            _ => run(),
        };
        self.launch.argv.truncate(shared_arguments);
        output.map(into_answer)
    }

    /// Without a relay, fills `relayed` from the CLI's files. Returns what is still not known, each with its cause.
    fn complete_record(
        &mut self,
        turn: &AgentTurn,
        relayed: &mut RelayedCalls,
    ) -> BTreeMap<String, String> {
        let mut unmeasured = BTreeMap::new();
        if self.ticket.is_some() {
            return relayed.unmeasured();
        }
        if turn.hides_calls {
            let cause = format!(
                "a sub-agent ran, and `{}` does not list its calls. The relay would, but needs an API key",
                self.cli.facts().program
            );
            unmeasured.insert("tools".into(), cause);
        }
        let id = turn.session_id.as_deref().unwrap_or_default();
        match self
            .cli
            .stored_calls(&self.workspace, id, &self.usage_so_far)
        {
            Ok(stored) => {
                let earlier = mem::replace(&mut self.stored_so_far, stored.tool_calls.len());
                relayed.tool_calls = stored.tool_calls.into_iter().skip(earlier).collect();
                relayed.usage = stored.usage;
            }
            Err(cause) => {
                unmeasured.extend(["tools", "usage"].map(|path| (path.into(), cause.clone())));
            }
        }
        unmeasured
    }

    /// The CLI is the harness and not the target, so its every failure is a fault.
    fn decide(
        &self,
        turn: &AgentTurn,
        relayed: &RelayedCalls,
        process: &Answer,
    ) -> Result<Answer, Fault> {
        if relayed.fault.is_none() && !relayed.was_cut_short {
            self.check_questions_arrived(relayed)?;
        }
        if let Some(settled) = ending::settled_by_relay(relayed) {
            return settled;
        }
        if self.is_plugin_eval
            && let Some(words) = &turn.words_at_turn_limit
        {
            return Ok(Answer::saying(words.as_str()));
        }
        let outcome = match &turn.outcome {
            Some(Ok(text)) if !process.crashed() => Ok(text.as_str()),
            Some(Err(fault)) => Err(fault.clone()),
            _ => Err(self.unexplained_fault(process)),
        };
        let answer = ending::decide(outcome, relayed, |text| {
            self.check_whole(turn, text, relayed)
        })?;
        Ok(Answer {
            stderr: process.stderr.clone(),
            ..answer
        })
    }

    /// Fails if a turn that the CLI calls a success did not end on the model's last word.
    fn check_whole(
        &self,
        turn: &AgentTurn,
        text: &str,
        relayed: &RelayedCalls,
    ) -> Result<(), Fault> {
        let program = self.cli.facts().program;
        let has_called_model = match self.ticket {
            Some(_) => relayed.final_reply(text).is_some(),
            None => turn.usage.is_none_or(|usage| usage.input_tokens > 0),
        };
        if !has_called_model {
            return Err(launch_fault(format!(
                "`{program}` never called the model, as when it takes a prompt that begins with `/` for a command of its own. It said: {}",
                excerpt(text)
            )));
        }
        ending::check_not_dropped(program, text, relayed)?;
        if turn.session_id.is_none() {
            let message = "the CLI's output names no session";
            return Err(Fault::new(FaultClass::Parser, message));
        }
        Ok(())
    }

    /// A server that the target breaks in a later turn is its own doing, so only the first is checked.
    fn check_servers(
        &self,
        turn: &AgentTurn,
        relayed: &RelayedCalls,
        process: &Answer,
        expected: Vec<ExpectedServer>,
    ) -> Result<(), Fault> {
        let mut dead = turn.dead_servers.clone();
        if process.crashed() {
            dead.extend(self.cli.fatal_server(&process.stderr));
        }
        let offered = &relayed.offered_tools;
        for ExpectedServer { name, tool_prefix } in expected {
            if !offered.is_empty() && !offered.iter().any(|tool| tool.starts_with(&tool_prefix)) {
                dead.push(name);
            }
        }
        match dead.first() {
            Some(server) if self.session_id.is_none() => Err(launch_fault(format!(
                "the MCP server `{server}` did not start, or its tools were never offered to the model: mend it, allow the \
                 `exec` and `egress` that it needs, or leave its settings out with `workspace.exclude`"
            ))),
            _ => Ok(()),
        }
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
        let expected_servers = self.cli.expected_servers(&self.workspace)?;
        let ran = self.run_cli(prompt);
        let mut relayed = self
            .ticket
            .as_ref()
            .map(RelayTicket::take_calls)
            .unwrap_or_default();
        let process = match ran {
            Ok(process) => process,
            Err(fault) => return Err(with_usage(relayed.fault.unwrap_or(fault), relayed.usage)),
        };
        let turn = self
            .cli
            .read_turn(&parse_events(&process.stdout), &self.usage_so_far);
        let unmeasured = self.complete_record(&turn, &mut relayed);
        let usage = turn_usage(turn.usage, &relayed);
        let answer = self
            .check_servers(&turn, &relayed, &process, expected_servers)
            .and_then(|()| self.decide(&turn, &relayed, &process))
            .map_err(|fault| with_usage(fault, usage))?;
        self.session_id = turn.session_id.or(self.session_id.take());
        self.usage_so_far = Usage::total([Some(self.usage_so_far), usage]).unwrap_or_default();
        let calls = tool_calls::join(
            self.cli,
            &relayed.tool_calls,
            turn.tools,
            self.workspace.path(),
        );
        let calls = self.watch.with_loads(calls, &relayed, &self.marked_so_far);
        let offered_skill = self.watch.was_offered(&relayed);
        self.marked_so_far.append(&mut relayed.marked_texts);
        Ok(Answer {
            tools: Some(calls),
            trace: self
                .is_plugin_eval
                .then(|| process.stdout.trim_end().into()),
            offered_skill,
            usage,
            unmeasured,
            model: turn.model.or(answer.model.clone()),
            ..answer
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
        .filter_map(|line| crate::expr::read_json(line).ok())
        .collect()
}
