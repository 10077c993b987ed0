//! Sends a trial's turns: those that the case gives, and then the simulated user's.

use super::{trial::Trial, user::SimulatedUser};
use crate::{
    expr::prompt_for,
    format::{DEPTH_LIMIT, Fault, FaultClass, Observation, UserPart},
    runner::{
        Conversation,
        prompt::{Turn, fixed_turn_count, next_turn, require_measured, user_turn},
    },
};

/// Adds each answer to `observation`, and returns the files that the prompts inlined.
pub fn send_turns(
    trial: &Trial,
    user: Option<&SimulatedUser>,
    conversation: &mut Conversation,
    observation: &mut Observation,
) -> Result<Vec<String>, Fault> {
    let mut sender = TurnSender {
        trial,
        user,
        conversation,
        observation,
        inlined: Vec::new(),
    };
    if sender.send_fixed_turns()?
        && let Some(user) = user
    {
        sender.send_user_turns(user)?;
    }
    Ok(sender.inlined)
}

struct TurnSender<'a, 'c> {
    trial: &'a Trial<'a>,
    user: Option<&'a SimulatedUser<'a>>,
    conversation: &'a mut Conversation<'c>,
    observation: &'a mut Observation,
    inlined: Vec<String>,
}

impl TurnSender<'_, '_> {
    /// Returns whether all were sent.
    fn send_fixed_turns(&mut self) -> Result<bool, Fault> {
        let Trial {
            state, case, tree, ..
        } = self.trial;
        let turns = fixed_turn_count(state.contract, case);
        for step in 0..turns {
            require_measured(case, self.observation)?;
            let turn = match next_turn(state.contract, case, self.observation, tree) {
                Ok(turn) => turn,
                // An answer that the next step cannot be built from leaves that step unanswered, which fails.
                Err(_) if step > 0 => return Ok(false),
                Err(error) => {
                    let message = format!("the prompt cannot be rendered: {error}");
                    return Err(Fault::new(FaultClass::Launch, message));
                }
            };
            self.send(turn, None)?;
            // The last turn's files are those of the whole trial.
            let may_go_on = step + 1 < turns || self.user.is_some();
            let reads_files = case
                .steps
                .get(step)
                .is_some_and(|step| step.first_oracle_reading_files().is_some());
            if may_go_on && reads_files {
                self.observation.turns[step].changes = self.conversation.changes()?;
            }
        }
        Ok(true)
    }

    /// A crash or a refusing status leaves the user nothing to reply to, and ends the conversation.
    fn send_user_turns(&mut self, user: &SimulatedUser) -> Result<(), Fault> {
        let Trial {
            state, case, tree, ..
        } = self.trial;
        while self
            .observation
            .last()
            .is_none_or(|last| !last.crashed() && last.status_fault.is_none())
        {
            let Some(message) = self.conversation.between_turns(|| user.next_message())? else {
                break;
            };
            let turn = self.conversation.between_turns(|| {
                user_turn(state.contract, case, self.observation, tree, &message).map_err(|why| {
                    user.fault(format!("`from` cannot make an input of its message: {why}"))
                })
            })?;
            self.send(turn, Some(message))?;
        }
        if let Some(last) = self.observation.turns.last_mut() {
            last.user.get_or_insert_default().done = user.is_done();
        }
        Ok(())
    }

    /// `message` is what the simulated user said, if the turn is its own.
    fn send(&mut self, turn: Turn, message: Option<String>) -> Result<(), Fault> {
        if let Some(user) = self.user {
            // The user is shown the input, and not what the contract's prompt puts around it, such as the skill.
            match &message {
                Some(message) => user.begin_turn(message),
                None if turn.input.is_null() => user.begin_turn(&turn.prompt),
                None => user.begin_turn(&prompt_for(&turn.input)),
            }
        }
        let mut answer = self.conversation.send(&turn.prompt, &turn.input)?;
        if !self.trial.case.steps.is_empty() || message.is_some() {
            answer.input = Some(turn.input);
        }
        if !answer.can_be_stored() {
            let message = format!("the answer is nested deeper than {DEPTH_LIMIT} levels");
            return Err(Fault::new(FaultClass::Parser, message));
        }
        if let Some(user) = self.user {
            let questions = user.end_turn(answer.text());
            answer.user = Some(Box::new(UserPart {
                message,
                questions,
                done: false,
            }));
        }
        self.inlined.extend(turn.inlined);
        self.observation.turns.push(answer);
        Ok(())
    }
}
