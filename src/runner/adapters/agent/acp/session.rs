//! One conversation with an ACP agent, which lives across the steps of a trial.
//!
//! Many agents pass on a provider's error as if it were the model's text, and end the turn cleanly. So a turn is an
//! answer only if its text is the model's.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use regex::Regex;
use serde_json::{Value, json};

use super::{
    client::AcpClient,
    tools::{self, AcpDialect},
    turn::AcpTurn,
};
use crate::{
    expr::own_pattern,
    format::{Answer, Fault, FaultClass, ToolCall, Usage},
    runner::{
        adapters::agent::{
            ending::{self, turn_usage},
            failure::guess_fault,
            relay::{RelayTicket, RelayedCalls},
            skill_watch::SkillWatch,
            tool_calls,
        },
        model_apis::{ModelToolCall, ReplyEnding, usage},
        support::{
            faults::{excerpt, launch_fault, with_usage},
            json::{text_or_empty, texts_in},
        },
        target::Session,
    },
    sandbox::Workspace,
};

/// A text that opens as agents word a failure of their own, such as `API Error: 529` or `Ran into this error: …`.
static ERROR_REPORT: LazyLock<Regex> = LazyLock::new(|| {
    own_pattern(r"(?i)^\W*(\w+ ){0,3}\w*(error|exception|failed)\]?( ?[:(]| [45]\d\d\b)")
});

pub struct AcpSession<'a> {
    client: AcpClient<'a>,
    /// A failure to begin is kept for the first turn, whose fault also says what the sandbox refused.
    session_id: Result<String, Fault>,
    workspace: Workspace<'a>,
    ticket: Option<RelayTicket<'a>>,
    watch: Arc<SkillWatch>,
    cost_so_far: f64,
    /// The ids of the tool calls of earlier turns, of which the agent may still send news.
    earlier_calls: BTreeSet<String>,
}

impl<'a> AcpSession<'a> {
    pub fn new(
        client: AcpClient<'a>,
        session_id: Result<String, Fault>,
        workspace: Workspace<'a>,
        ticket: Option<RelayTicket<'a>>,
        watch: Arc<SkillWatch>,
    ) -> Self {
        Self {
            client,
            session_id,
            workspace,
            ticket,
            watch,
            cost_so_far: 0.0,
            earlier_calls: BTreeSet::new(),
        }
    }

    /// Returns why the turn stopped.
    fn take_turn(&mut self, prompt: &str, turn: &mut AcpTurn) -> Result<String, Fault> {
        let session_id = self.session_id.clone()?;
        let result = self.client.prompt(&session_id, prompt, |update| {
            let is_late = update["sessionUpdate"] == "tool_call_update"
                && !turn.has_call(&update["toolCallId"])
                && self
                    .earlier_calls
                    .contains(text_or_empty(&update["toolCallId"]));
            if !is_late {
                turn.observe(update);
            }
        })?;
        let ids = turn
            .calls
            .iter()
            .map(|call| text_or_empty(&call["toolCallId"]).to_owned());
        self.earlier_calls.extend(ids);
        Ok(text_or_empty(&result["stopReason"]).into())
    }

    /// The cost of this turn. An agent reports zero for a model whose prices it does not know.
    fn reported_usage(&mut self, turn: &AcpTurn) -> Option<Usage> {
        let total = turn
            .session_cost
            .filter(|&total| total > self.cost_so_far)?;
        let cost = Some(total - self.cost_so_far);
        self.cost_so_far = total;
        Some(Usage {
            cost,
            ..Usage::default()
        })
    }

    fn decide(
        &self,
        stopped: Result<String, Fault>,
        turn: &AcpTurn,
        relayed: &RelayedCalls,
    ) -> Result<Answer, Fault> {
        if let Some(settled) = ending::settled_by_relay(relayed) {
            return settled;
        }
        // A rejected request, as for a title, is not why the agent ran out of time.
        if let Err(fault) = &stopped
            && fault.class == FaultClass::Timeout
        {
            return Err(fault.clone());
        }
        let is_refusal = stopped.as_deref().is_ok_and(|reason| reason == "refusal");
        let outcome = stopped
            .and_then(|reason| self.check_ending(&reason, turn, relayed))
            .map(|()| turn.text.as_str());
        let mut answer = ending::decide(outcome, relayed, |text| {
            ending::check_not_dropped(self.client.program, text, relayed)
        })?;
        if is_refusal && answer.reported_status.is_none() {
            answer.reported_status = Some("refused".into());
            answer.exit = Some(1);
        }
        if answer.reasoning.is_empty() {
            answer.reasoning = turn.reasoning.clone();
        }
        Ok(answer)
    }

    fn check_ending(
        &self,
        reason: &str,
        turn: &AcpTurn,
        relayed: &RelayedCalls,
    ) -> Result<(), Fault> {
        let program = self.client.program;
        if !matches!(reason, "end_turn" | "refusal") {
            let class = match reason {
                "max_tokens" | "max_turn_requests" => FaultClass::Resource,
                _ => FaultClass::Parser,
            };
            let message =
                format!("`{program}` did not finish its turn: it stopped with `{reason}`");
            return Err(Fault::new(class, message));
        }
        let text = turn.text.trim();
        if self.ticket.is_some() {
            self.check_is_from_model(text, relayed)?;
        } else if ERROR_REPORT.is_match(text) {
            let message = format!("`{program}` ended its turn on an error: {}", excerpt(text));
            return Err(guess_fault(&message));
        }
        let has_acted = !turn.calls.is_empty() || !relayed.tool_calls.is_empty();
        let has_refused = reason == "refusal"
            || relayed
                .final_reply(text)
                .is_some_and(|last| last.reply.ending == Some(ReplyEnding::Declined));
        if text.is_empty() && !has_acted && !has_refused {
            return Err(launch_fault(format!(
                "`{program}` ended its turn with neither text nor a tool call"
            )));
        }
        Ok(())
    }

    fn check_is_from_model(&self, text: &str, relayed: &RelayedCalls) -> Result<(), Fault> {
        let program = self.client.program;
        let Some(last) = relayed.final_reply(text) else {
            return Err(launch_fault(format!(
                "`{program}` never called the model through the relay: it must take its API's address from \
                 `${{TRIALRUN_URL}}`, and may take a prompt that begins with `/` for a command. It said: {}",
                excerpt(text)
            )));
        };
        let said = last.reply.text.trim();
        // An agent may drop the model's thinking from the start, and add notes of its own.
        let is_quoted = !said.is_empty() && text.contains(said) && last.reply.calls.is_empty();
        let has_rejection_after = relayed.rejection.is_some() && !text.ends_with(said);
        // Some have the model answer through a tool.
        let mut inputs = last.reply.calls.iter().map(ModelToolCall::input);
        let is_argument =
            inputs.any(|input| texts_in(&input).iter().any(|part| part.trim() == text));
        if said.ends_with(text) || (is_quoted && !has_rejection_after) || is_argument {
            return Ok(());
        }
        Err(launch_fault(format!(
            "`{program}` ended its turn on words that are not the model's: {}",
            excerpt(text)
        )))
    }

    fn tool_calls(&self, turn: &AcpTurn, relayed: &RelayedCalls) -> Vec<ToolCall> {
        let reported = match self.ticket {
            Some(_) => tools::relayed_calls(&relayed.tool_calls, &turn.calls),
            None => tools::reported_calls(&turn.calls),
        };
        let calls = tool_calls::join(
            &AcpDialect,
            &relayed.tool_calls,
            reported,
            self.workspace.path(),
        );
        self.watch.with_loads(calls, relayed, &BTreeSet::new())
    }

    /// Fails if the model asked for a skill on offer and never got it, as when the agent lacks a program that it needs.
    fn check_loads(&self, calls: &[ToolCall], relayed: &RelayedCalls) -> Result<(), Fault> {
        let skills = &self.watch.skills;
        if self.watch.was_offered(relayed) != Some(true)
            || calls.iter().any(|call| skills.is_tested_load(call))
        {
            return Ok(());
        }
        for made in &relayed.tool_calls {
            let asked = tool_calls::as_asked(&AcpDialect, &made.call);
            if let Some(output) = &made.output
                && asked.iter().any(|call| skills.is_tested_load(call))
            {
                return Err(launch_fault(format!(
                    "`{}` offered the skill, and could not load it: {}",
                    self.client.program,
                    excerpt(&texts_in(output).join(" "))
                )));
            }
        }
        Ok(())
    }
}

impl<'a> Session<'a> for AcpSession<'a> {
    fn send(&mut self, prompt: &str, _input: &Value) -> Result<Answer, Fault> {
        let mut turn = AcpTurn::default();
        let stopped = self.take_turn(prompt, &mut turn);
        let relayed = self
            .ticket
            .as_ref()
            .map(RelayTicket::take_calls)
            .unwrap_or_default();
        let usage = turn_usage(self.reported_usage(&turn), &relayed);
        let calls = self.tool_calls(&turn, &relayed);
        let answer = self
            .decide(stopped, &turn, &relayed)
            .and_then(|answer| self.check_loads(&calls, &relayed).map(|()| answer))
            .map_err(|fault| with_usage(fault, usage))?;
        let unmeasured = match self.ticket {
            Some(_) => relayed.unmeasured(),
            None => unmeasured_without_relay(&turn),
        };
        Ok(Answer {
            tools: Some(calls),
            offered_skill: self.watch.was_offered(&relayed),
            usage,
            unmeasured,
            ..answer
        })
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        Some(self.workspace)
    }
}

/// The tokens that agents report are not used: one counts those of a turn, and another those of its last call alone.
fn unmeasured_without_relay(turn: &AcpTurn) -> BTreeMap<String, String> {
    let remedy = "set `api`, so that the relay sees the model's calls";
    let mut unmeasured = usage::unreported(&json!({}));
    for cause in unmeasured.values_mut() {
        *cause = format!("ACP gives no reliable count of tokens; {remedy}");
    }
    if let Some(gap) = tools::gap_in_reports(&turn.calls) {
        unmeasured.insert("tools".into(), format!("{gap}; {remedy}"));
    }
    unmeasured
}
