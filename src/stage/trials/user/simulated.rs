//! The simulated user during one launch of the target.

use std::{
    mem,
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::prompt::{Speaker, UserPrompt, UserReply, Utterance};
use crate::{
    format::{AskedQuestion, Fault, FaultClass, Usage, UserSettings},
    runner::{AnswersQuestions, FEWEST_RETRIES},
    stage::trials::{ask::ask_within_budget, trial::Trial},
};

/// What a question gets once `max_turns` are spent.
const NO_ANSWER: &str = "(The user has left, and gives no answer.)";

pub struct SimulatedUser<'a> {
    trial: &'a Trial<'a>,
    settings: &'a UserSettings,
    /// An adapter may bring a question from another thread.
    state: Mutex<UserState>,
}

#[derive(Default)]
struct UserState {
    conversation: Vec<Utterance>,
    /// Those of the turn that is under way.
    questions: Vec<AskedQuestion>,
    turns_taken: u32,
    is_done: bool,
    spent: Option<Usage>,
}

impl<'a> SimulatedUser<'a> {
    pub fn of(trial: &'a Trial<'a>) -> Option<Self> {
        Some(Self {
            trial,
            settings: trial.state.contract.user_for(&trial.case)?,
            state: Mutex::default(),
        })
    }

    /// Notes what the target is about to be sent, by the case or by the user itself.
    pub fn begin_turn(&self, said: &str) {
        self.note(&mut self.state(), Speaker::User, said);
    }

    /// Notes the target's answer, and returns the questions that it asked on the way.
    pub fn end_turn(&self, answer: &str) -> Vec<AskedQuestion> {
        let mut state = self.state();
        self.note(&mut state, Speaker::Assistant, answer);
        mem::take(&mut state.questions)
    }

    /// What the user says next. It is `None` once it is done, or has no turn left.
    pub fn next_message(&self) -> Result<Option<String>, Fault> {
        let mut state = self.state();
        if state.is_done {
            return Ok(None);
        }
        // It is asked even with no turn left, to learn whether it was done or is cut off.
        let UserReply { message, done } = self.reply(&mut state)?;
        state.is_done = done;
        Ok((!message.is_empty() && self.take_turn(&mut state)).then_some(message))
    }

    pub fn is_done(&self) -> bool {
        self.state().is_done
    }

    pub fn spent(&self) -> Option<Usage> {
        self.state().spent
    }

    /// A fault of the user's own. It is a new one, so that nothing takes it for the target's: not `fail_on`, not the
    /// target's retries, and not the stop after a refused key.
    pub fn fault(&self, why: impl std::fmt::Display) -> Fault {
        let name = &self.settings.runner;
        Fault::new(
            FaultClass::User,
            format!("the simulated user `{name}`: {why}"),
        )
    }

    /// Fails if its runner can do nothing, so that no launch is paid for in vain.
    pub fn require_ready(&self) -> Result<(), Fault> {
        let ready = self.trial.context.runners.ready(&self.settings.runner);
        ready.map(drop).map_err(|fault| self.own_fault(fault))
    }

    fn own_fault(&self, cause: Fault) -> Fault {
        match cause.class {
            FaultClass::Budget => cause,
            // That class is what `Runner::ask` makes of a crash or a timeout.
            FaultClass::Judge => self.fault(cause.message),
            _ => Fault {
                is_shared: cause.is_shared,
                ..self.fault(&cause)
            },
        }
    }

    fn take_turn(&self, state: &mut UserState) -> bool {
        let has_turn = state.turns_taken < self.settings.max_turns;
        state.turns_taken += u32::from(has_turn);
        has_turn
    }

    fn note(&self, state: &mut UserState, speaker: Speaker, text: &str) {
        let text = self.trial.context.runners.secrets.redact(text).into_owned();
        state.conversation.push(Utterance { speaker, text });
    }

    /// A reply that cannot be used is asked for again, as often as the runner's `retries` allow.
    fn reply(&self, state: &mut UserState) -> Result<UserReply, Fault> {
        let Trial { context, case, .. } = self.trial;
        let name = &self.settings.runner;
        let instructions = self.settings.instructions_for(case);
        let instructions = instructions.map_err(|why| self.fault(why))?;
        let prompt = UserPrompt::new(&instructions, &state.conversation);
        let mut rejection = "";
        for _ in 0..=context
            .runner_settings(name)
            .retries
            .unwrap_or(FEWEST_RETRIES)
        {
            let ask = || ask_within_budget(self.trial, name, &prompt.text(), &mut state.spent);
            let reply = context.runners.while_idle(&self.trial.runner().name, ask);
            match prompt.read(&reply.map_err(|fault| self.own_fault(fault))?.text) {
                Ok(reply) => return Ok(reply),
                Err(why) => rejection = why,
            }
        }
        Err(self.fault(rejection))
    }

    fn state(&self) -> MutexGuard<'_, UserState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl AnswersQuestions for SimulatedUser<'_> {
    fn answer(&self, question: &str) -> Result<String, Fault> {
        let mut state = self.state();
        self.note(&mut state, Speaker::Questioner, question);
        let mut answer = None;
        if self.take_turn(&mut state) {
            let message = self.reply(&mut state)?.message;
            self.note(&mut state, Speaker::User, &message);
            answer = Some(message);
        }
        state.questions.push(AskedQuestion {
            question: question.into(),
            answer: answer.clone(),
        });
        Ok(answer.unwrap_or_else(|| NO_ANSWER.into()))
    }
}
