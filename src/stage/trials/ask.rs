//! Puts a trial's open questions to the judge and to oracle programs.

use super::trial::Trial;
use crate::{
    expr::prompt_for,
    format::{Fault, FaultClass, Observation, Oracle, Reply, Usage},
    layer::Layer,
    ledger::Arm,
    oracle::{Question, QuestionKind},
    runner::{self, prompt::next_turn},
};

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
        if let Ok(turn) = next_turn(contract, &trial.case, &so_far, &trial.tree)
            && turn.prompt != prompt_for(&turn.input)
        {
            let prompt = trial.context.runners.secrets.redact(&turn.prompt);
            observation.prompts.push(prompt.into_owned());
        }
        so_far.turns.push(answer.clone());
    }
}

/// The next question that scoring needs a reply to, if any.
pub fn next_question(trial: &Trial, observation: &Observation) -> Option<Question> {
    if trial.key.arm == Arm::Solution {
        return None;
    }
    let scorer = &trial.state.scorer;
    let questions = match trial.key.example() {
        Some(example) => scorer.example_questions(example, observation),
        None => scorer.questions(
            &trial.case,
            observation,
            &trial.state.probe_oracles(trial.key.arm),
        ),
    };
    questions
        .into_iter()
        .find(|question| !observation.replies.contains_key(&question.key))
}

/// Gets the reply, and adds what it cost to `spent`.
pub fn ask(trial: &Trial, question: &Question, spent: &mut Option<Usage>) -> Result<Reply, Fault> {
    match &question.kind {
        QuestionKind::Program { command, stdin } => ask_program(trial, command, stdin),
        QuestionKind::Judge { prompt } => ask_judge(trial, question, prompt, spent),
    }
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

/// A reply that holds no verdict is asked for again, as often as the judge's `retries` allow.
fn ask_judge(
    trial: &Trial,
    question: &Question,
    prompt: &str,
    spent: &mut Option<Usage>,
) -> Result<Reply, Fault> {
    let context = trial.context;
    let judge = trial
        .state
        .evaluation
        .judge
        .as_ref()
        .expect("`check` requires a judge for judge oracles");
    let settings = context.runner_settings(&judge.name);
    let mut rejection = String::new();
    for _ in 0..=settings.retries.unwrap_or(runner::FEWEST_RETRIES) {
        let reply = context.runners.call(&judge.name, |runner, sandbox| {
            context.budget.allow_judge_call()?;
            let reply = runner.ask(sandbox, prompt, trial.suite().timeout);
            let usage = match &reply {
                Ok(reply) => reply.usage,
                Err(fault) => fault.spent(),
            };
            context.budget.charge(usage);
            if reply.is_ok() {
                context.budget.require_cost(settings, usage);
            }
            *spent = Usage::total([*spent, usage]);
            reply
        })?;
        match question.rejection_reason(&reply.text) {
            Some(why) => rejection = why,
            None => return Ok(reply),
        }
    }
    Err(Fault::new(
        FaultClass::Judge,
        format!("judge `{}` gave no verdict: {rejection}", judge.name),
    ))
}
