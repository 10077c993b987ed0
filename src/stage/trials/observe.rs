//! Gets a trial's answer from the target, turn by turn.

use std::time::Instant;

use super::{attribution, trial::Trial, verify};
use crate::{
    format::{
        Answer, DEPTH_LIMIT, Fault, FaultClass, Observation, TrialRecord, Usage, Verification,
        result::Mode,
    },
    oracle::Outcome,
    runner::{
        Conversation, Runner, TrialSetup,
        prompt::{next_turn, turn_count},
    },
    sandbox::Sandbox,
};

/// Launches the target, with retries, unless the answer is given. It counts launches and cost in `record`.
pub fn observe(trial: &Trial, record: &mut TrialRecord) -> Result<Observation, Fault> {
    if let Some(given) = &trial.given {
        let mut observation = given.clone()?;
        verify::on_given_files(trial, &mut observation)?;
        return Ok(observation);
    }
    let runners = trial.context.runners;
    let evaluation = trial.state.evaluation;
    // An answer that nobody can judge would be paid for in vain.
    if let Some(judge) = &evaluation.judge {
        runners.ready(&judge.name)?;
    }
    runners.call(&evaluation.runner.name, |runner, sandbox| {
        if evaluation.launches_target() {
            launch(trial, runner, sandbox, record)
        } else {
            converse(trial, runner, sandbox)
        }
    })
}

/// Whether the target and its `verify` programs all came to their own end.
pub fn ended_by_itself(observation: &Observation) -> bool {
    let verify_faulted = observation
        .verify
        .values()
        .any(|verification| matches!(verification, Verification::Fault(_)));
    !verify_faulted && !observation.turns.iter().any(Answer::crashed)
}

/// Stops a live runner whose crash says that its key was refused.
///
/// That is a guess from one case's stderr, so it is made only on preflight's first trial.
pub fn stop_runner_if_refused(trial: &Trial, observation: &Observation) {
    let name = &trial.state.evaluation.runner.name;
    if observation.last().is_some_and(Answer::crashed)
        && trial.context.runner_settings(name).is_live()
        && let Outcome::Fault(fault) = trial
            .state
            .scorer
            .score_trial(&trial.case, Ok(observation))
            .outcome
    {
        trial.context.runners.stop_if_refused(name, &fault);
    }
}

/// One start of the target, within the budget.
fn launch(
    trial: &Trial,
    runner: &Runner,
    sandbox: &Sandbox,
    record: &mut TrialRecord,
) -> Result<Observation, Fault> {
    let context = trial.context;
    let settings = context.runner_settings(&trial.state.evaluation.runner.name);
    context.budget.allow_launch()?;
    record.launches += 1;
    let observed = if settings.command.is_empty() {
        converse(trial, runner, sandbox)
    } else {
        context
            .runners
            .stagger
            .start(|| converse(trial, runner, sandbox))
    };
    let usage = match &observed {
        Ok(observation) => observation.usage(),
        Err(fault) => fault.spent(),
    };
    context.budget.charge(usage);
    if observed.as_ref().is_ok_and(ended_by_itself) {
        context.budget.require_cost(settings, usage);
    }
    record.spent = Usage::total([record.spent, usage]);
    observed
}

/// Sends every turn, collects what the target left, and runs the `verify` programs on that.
fn converse(trial: &Trial, runner: &Runner, sandbox: &Sandbox) -> Result<Observation, Fault> {
    let began = Instant::now();
    let setup = TrialSetup {
        suite: trial.suite(),
        contract: trial.state.contract,
        snapshot: &trial.tree.snapshot,
        layer: &trial.tree.layer,
        case: &trial.case.id,
        repetition: trial.key.repetition,
        keep_workspace: verify::is_due(trial),
    };
    let mut conversation = runner.open(sandbox, setup)?;
    let mut observation = Observation::default();
    let inlined = send_turns(trial, &mut conversation, &mut observation)?;
    observation.duration_ms = match trial.state.evaluation.mode {
        Mode::Records => observation.turns.iter().map(|turn| turn.duration_ms).sum(),
        _ => began.elapsed().as_millis() as u64,
    };
    let workspace = conversation.finish(&mut observation)?;
    // A file that was inlined in a prompt reached the target as surely as one that it opened.
    if let Some(opened) = &mut observation.opened
        && !inlined.is_empty()
    {
        opened.extend(inlined.iter().map(|path| trial.tree.real_path(path)));
        opened.sort();
        opened.dedup();
    }
    observation.before = trial
        .tree
        .earlier_texts(observation.files.keys().chain(&observation.deleted));
    if let Some(fault) = workspace_fault(trial, &observation) {
        return Err(fault);
    }
    if let Some(workspace) = &workspace {
        verify::run_all(trial, workspace, &mut observation);
    }
    Ok(observation)
}

/// Adds each answer to `observation`, and returns the files that the prompts inlined.
fn send_turns(
    trial: &Trial,
    conversation: &mut Conversation,
    observation: &mut Observation,
) -> Result<Vec<String>, Fault> {
    let case = &*trial.case;
    let turns = turn_count(case);
    let mut inlined = Vec::new();
    for step in 0..turns {
        let turn = match next_turn(trial.state.contract, case, observation, &trial.tree) {
            Ok(turn) => turn,
            // An answer that the next step cannot be built from leaves that step unanswered, which fails.
            Err(_) if step > 0 => break,
            Err(error) => {
                return Err(Fault::new(
                    FaultClass::Launch,
                    format!("the prompt cannot be rendered: {error}"),
                ));
            }
        };
        let mut answer = conversation.send(&turn.prompt, &turn.input)?;
        answer.input = if case.steps.is_empty() {
            None
        } else {
            Some(turn.input)
        };
        if !answer.can_be_stored() {
            return Err(Fault::new(
                FaultClass::Parser,
                format!("the answer is nested deeper than {DEPTH_LIMIT} levels"),
            ));
        }
        // The last step's files are those of the whole trial.
        if step + 1 < turns && case.steps[step].first_oracle_reading_files().is_some() {
            answer.changes = conversation.changes()?;
        }
        inlined.extend(turn.inlined);
        observation.turns.push(answer);
    }
    Ok(inlined)
}

/// The fault behind a crash that would fail the trial, if the workspace and not the target is to blame.
fn workspace_fault(trial: &Trial, observation: &Observation) -> Option<Fault> {
    let planned = trial.context.planned;
    let command = &trial
        .context
        .runner_settings(&trial.state.evaluation.runner.name)
        .command;
    let mut crashes = observation
        .turns
        .iter()
        .filter(|turn| turn.crashed() && turn.record.is_none());
    let fault = crashes.find_map(|turn| {
        attribution::of_crash(planned, command, &turn.stderr, &observation.denied)
    })?;
    match trial
        .state
        .scorer
        .score_trial(&trial.case, Ok(observation))
        .outcome
    {
        Outcome::Failed(_) => Some(Fault {
            usage: observation.usage().map(Box::new),
            ..fault
        }),
        _ => None,
    }
}
