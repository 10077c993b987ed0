//! Puts a trial's open questions to the judge and to oracle programs.

use super::trial::Trial;
use crate::{
    digest::Digest,
    expr::prompt_for,
    format::{Fault, FaultClass, Observation, Oracle, Reply, Usage},
    layer::Layer,
    ledger::{Arm, needs_all_assertions},
    oracle::{Question, QuestionKind, take_call},
    runner::{
        self,
        prompt::{next_turn, user_turn},
    },
};

/// Replies by the keys of their questions.
type Replies = Vec<(Digest, Result<Reply, Fault>)>;

/// Adds what the target was told, if a judge is to hold its claims to that.
pub fn add_prompts(trial: &Trial, observation: &mut Observation) {
    let contract = trial.state.contract;
    if contract.judge.is_none() {
        return;
    }
    let of_case = contract.oracles_for(&trial.case).map(|(_, oracle)| oracle);
    if !of_case
        .chain(trial.state.probe_oracles(trial.key.arm))
        .any(Oracle::judges_faithfulness)
    {
        return;
    }
    observation.prompts.clear();
    let mut so_far = Observation::default();
    for answer in &observation.turns {
        let turn = match answer.user.as_ref().and_then(|user| user.message.as_ref()) {
            Some(message) => user_turn(contract, &trial.case, &so_far, &trial.tree, message),
            None => next_turn(contract, &trial.case, &so_far, &trial.tree),
        };
        if let Ok(turn) = turn
            && turn.prompt != prompt_for(&turn.input)
        {
            let prompt = trial.context.runners.secrets.redact(&turn.prompt);
            observation.prompts.push(prompt.into_owned());
        }
        so_far.turns.push(answer.clone());
    }
}

/// The questions for the next call of a judge or a program. There are none once scoring has all that it needs.
pub fn next_questions(trial: &Trial, observation: &Observation) -> Vec<Question> {
    if trial.key.arm == Arm::Solution {
        return Vec::new();
    }
    let scorer = &trial.state.scorer;
    let is_open = |question: &Question| !observation.replies.contains_key(&question.key);
    let mut needed = match trial.key.example() {
        Some(example) => scorer.example_questions(example, observation),
        None if needs_all_assertions(scorer, trial.key.arm) => {
            scorer.all_questions(&trial.case, observation)
        }
        None => scorer.questions(
            &trial.case,
            observation,
            &trial.state.probe_oracles(trial.key.arm),
        ),
    };
    needed.retain(is_open);
    if needed.is_empty() {
        return needed;
    }
    let mut index = 0;
    // A label may be about one oracle. The judge still gets all that it would get with that one in a trial.
    if let Some(example) = trial.key.example() {
        let mut in_a_trial = scorer.example_trial_questions(example, observation);
        in_a_trial.retain(is_open);
        let mut keys = in_a_trial.iter().map(|question| question.key);
        if let Some(position) = keys.position(|key| key == needed[0].key) {
            needed = in_a_trial;
            index = position;
        }
    }
    let judge = trial.state.evaluation.judge.as_ref();
    take_call(&mut needed, index, judge.map(|judge| judge.adapter))
}

/// Gets replies to at least one of [`next_questions`], and adds what that cost to `spent`.
pub fn ask(trial: &Trial, questions: &[Question], spent: &mut Option<Usage>) -> Replies {
    let replies = match &questions[0].kind {
        QuestionKind::Program { command, stdin } => {
            return vec![(questions[0].key, ask_program(trial, command, stdin))];
        }
        QuestionKind::Judge => ask_judge(trial, questions, spent),
    };
    replies.unwrap_or_else(|fault| {
        let keys = questions.iter().map(|question| question.key);
        keys.map(|key| (key, Err(fault.clone()))).collect()
    })
}

fn ask_program(trial: &Trial, command: &[String], stdin: &str) -> Result<Reply, Fault> {
    // It sees the clean project: a planted defect must not reach what judges it.
    let files = trial.loaded.command_layer(command);
    let reply = runner::run_oracle(
        &trial.sandbox_after_setup_on(&Layer::default())?,
        trial.checker_setting(),
        &files,
        command,
        stdin,
    );
    let tripped = reply
        .as_ref()
        .is_err_and(|fault| fault.class == FaultClass::Judge);
    // A program that trips over a hollow answer has not accepted it.
    if tripped && matches!(trial.key.arm, Arm::Hollow(_)) && !trial.context.is_cancelled() {
        return Ok(Reply {
            text: "false".into(),
            usage: None,
        });
    }
    reply
}

/// A reply that holds no verdict is asked for again, as often as the judge's `retries` allow. Where it holds only some,
/// the other questions stay open for the next call.
fn ask_judge(
    trial: &Trial,
    questions: &[Question],
    spent: &mut Option<Usage>,
) -> Result<Replies, Fault> {
    let context = trial.context;
    let judge = trial
        .state
        .evaluation
        .judge
        .as_ref()
        .expect("`check` requires a judge for judge oracles");
    let settings = context.runner_settings(&judge.name);
    let prompt = Question::joint_prompt(questions);
    let mut rejection = String::new();
    for _ in 0..=settings.retries.unwrap_or(runner::FEWEST_RETRIES) {
        let reply = ask_within_budget(trial, &judge.name, &prompt, spent)?;
        match accepted_verdicts(questions, &reply) {
            Ok(replies) => return Ok(replies),
            Err(why) => rejection = why,
        }
    }
    Err(Fault::new(
        FaultClass::Judge,
        format!("judge `{}` gave no verdict: {rejection}", judge.name),
    ))
}

/// Puts one prompt to a judge or a simulated user, and adds what that cost to `spent`.
pub fn ask_within_budget(
    trial: &Trial,
    name: &str,
    prompt: &str,
    spent: &mut Option<Usage>,
) -> Result<Reply, Fault> {
    let context = trial.context;
    context.runners.call(name, |runner, sandbox| {
        context.budget.allow_question()?;
        let reply = runner.ask(sandbox, prompt, trial.suite().timeout);
        let usage = match &reply {
            Ok(reply) => reply.usage,
            Err(fault) => fault.spent(),
        };
        context.budget.charge(usage);
        if reply.is_ok() {
            context
                .budget
                .require_cost(context.runner_settings(name), usage);
        }
        *spent = Usage::total([*spent, usage]);
        reply
    })
}

/// The sound verdicts of one reply, of which the first carries its usage. If there are none, says what is wrong with one.
fn accepted_verdicts(questions: &[Question], reply: &Reply) -> Result<Replies, String> {
    let mut usage = reply.usage;
    let mut replies = Vec::new();
    let mut rejection = None;
    for question in questions {
        match question.accept(&reply.text, questions.len() > 1) {
            Ok(text) => {
                let usage = usage.take();
                replies.push((question.key, Ok(Reply { text, usage })));
            }
            Err(why) => rejection = rejection.or(Some(why)),
        }
    }
    match rejection {
        Some(why) if replies.is_empty() => Err(why),
        _ => Ok(replies),
    }
}
