//! Decides between an answer and a fault at the end of an agent's turn. What the relay saw counts for more than what
//! the agent says.

use super::relay::RelayedCalls;
use crate::format::{Answer, Fault, FaultClass, Usage};

/// How the turn ended, if the relay ended it. What the agent says is then of no account.
pub fn settled_by_relay(relayed: &RelayedCalls) -> Option<Result<Answer, Fault>> {
    // Even an answer is suspect then: the agent carried on without a reply that it had asked for.
    if let Some(fault) = &relayed.fault {
        return Some(Err(fault.clone()));
    }
    if relayed.was_cut_short {
        return Some(Ok(Answer::saying("")));
    }
    relayed.block().map(|block| block.reply.answer())
}

/// Decides any other turn. `outcome` is the agent's final text or its complaint. `check_whole` may still
/// refuse the text.
pub fn decide(
    outcome: Result<&str, Fault>,
    relayed: &RelayedCalls,
    check_whole: impl FnOnce(&str) -> Result<(), Fault>,
) -> Result<Answer, Fault> {
    if outcome.is_err()
        && let Some(rejection) = &relayed.rejection
    {
        return Err(rejection.clone());
    }
    let last = relayed.final_reply(outcome.as_deref().unwrap_or_default());
    let mut answer = match last {
        Some(last) => last.reply.answer()?,
        None => Answer::saying(""),
    };
    let text = outcome?;
    check_whole(text)?;
    // An agent may pass over a refusal, which is then only in the reply.
    if !text.is_empty() {
        let earlier_text = last.map_or("", |last| &last.earlier_text);
        // An agent that streams its text has joined the pieces itself.
        let rest = text.strip_prefix(earlier_text).unwrap_or(text);
        answer.stdout = format!("{earlier_text}{rest}");
    }
    Ok(answer)
}

/// Fails if the agent gave up its task without saying so.
pub fn check_not_dropped(program: &str, text: &str, relayed: &RelayedCalls) -> Result<(), Fault> {
    if !relayed.ended_on_tool_call(text) {
        return Ok(());
    }
    let message = format!(
        "`{program}` stopped after a tool call, before the model had answered, as when the context window is full or \
         the model goes in circles"
    );
    Err(Fault::new(FaultClass::Resource, message))
}

/// The relay counts the tokens of every call, and only the agent can know a cost. One that fails reports zeros.
pub fn turn_usage(reported: Option<Usage>, relayed: &RelayedCalls) -> Option<Usage> {
    let reported = reported.filter(|usage| usage.input_tokens > 0 || usage.cost > Some(0.0));
    let Some(counted) = relayed.usage else {
        return reported;
    };
    let cost = reported.and_then(|usage| usage.cost).or(counted.cost);
    Some(Usage { cost, ..counted })
}
