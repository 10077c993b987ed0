//! One trial from start to end: reuse or observe, ask the judges, and store.

use super::{TrialContext, ask, identity, observe, trial::Trial};
use crate::{
    error::Error,
    format::{Evidence, Observation, Record, TrialRecord},
    ledger::{EvaluationState, TrialKey},
    oracle::Outcome,
    stage::preflight::Preflight,
};

/// A trial that took this long is worth making it outlive a power cut.
const WORTH_SYNCING_MS: u64 = 1000;

/// The stage itself, for one trial. It stores nothing of a trial that an interruption spoiled.
///
/// Whatever goes wrong with the target becomes its evidence. An error means that the log could not be written.
pub fn run(
    context: &TrialContext,
    state: &EvaluationState,
    preflight: &Preflight,
    key: TrialKey,
) -> Result<(), Error> {
    let trial = Trial::new(context, state, key);
    let mut record = new_record(&trial);
    if let Some(earlier) = context
        .cache
        .find(record.identity)
        .find_map(|earlier| reuse(&trial, earlier))
    {
        record.evidence = earlier.evidence;
        record.reused = earlier.reused;
        record.referee = earlier.referee;
        return ask_and_store(&trial, record);
    }
    let observed = observe::observe(&trial, &mut record);
    if let Ok(observation) = &observed
        && preflight.first_trial() == Some(key)
    {
        observe::stop_runner_if_refused(&trial, observation);
    }
    // The interruption itself may be what ended the target.
    if context.is_cancelled() && !observed.as_ref().is_ok_and(observe::ended_by_itself) {
        return Ok(());
    }
    record.evidence = redact(
        &trial,
        observed.map_or_else(Evidence::Fault, Evidence::Observed),
    );
    ask_and_store(&trial, record)
}

fn new_record(trial: &Trial) -> Box<TrialRecord> {
    let identity = identity::of_trial(trial);
    let started_ms = trial.context.checked().clock.elapsed_ms();
    Box::new(TrialRecord {
        name: trial.state.name(trial.key),
        identity,
        referee: None,
        reused: None,
        launches: 0,
        spent: None,
        started_ms,
        ended_ms: started_ms,
        evidence: Evidence::Observed(Observation::default()),
    })
}

/// An earlier trial with this identity is worth having if it is measured, or lacks only replies.
fn reuse(trial: &Trial, mut earlier: TrialRecord) -> Option<TrialRecord> {
    let Evidence::Observed(observation) = &mut earlier.evidence else {
        return None;
    };
    if u128::from(observation.duration_ms) > trial.suite().timeout.as_millis() {
        return None;
    }
    let same_referee = earlier.referee == Some(identity::of_referee(trial));
    observation
        .replies
        .retain(|_, reply| same_referee && reply.is_ok());
    let lacks_replies = ask::next_question(trial, observation).is_some();
    if lacks_replies
        || trial
            .state
            .score(trial.key, &earlier.evidence)
            .is_measured()
    {
        Some(earlier)
    } else {
        None
    }
}

/// Removes the secrets. That must not turn a leak into a pass, so the oracles get one look before it.
fn redact(trial: &Trial, evidence: Evidence) -> Evidence {
    let secrets = &trial.context.runners.secrets;
    if secrets.is_empty() {
        return evidence;
    }
    let scorer = &trial.state.scorer;
    let mut redacted = secrets.scrub(evidence.clone());
    if redacted != evidence
        && let Outcome::Failed(check) = scorer
            .score_trial(&trial.case, evidence.as_result())
            .outcome
        && !matches!(
            scorer
                .score_trial(&trial.case, redacted.as_result())
                .outcome,
            Outcome::Failed(_)
        )
        && let Evidence::Observed(observation) = &mut redacted
    {
        observation.failed_unredacted = Some(check.place.to_string());
    }
    redacted
}

/// Asks one question at a time, since any reply may decide the trial and spare the rest.
fn ask_and_store(trial: &Trial, mut record: Box<TrialRecord>) -> Result<(), Error> {
    let context = trial.context;
    while let Evidence::Observed(observation) = &record.evidence
        && let Some(question) = ask::next_question(trial, observation)
    {
        // What has been paid for is stored before the next wait, so that a kill loses none of it.
        if trial.state.evaluation.live && (record.launches > 0 || record.spent.is_some()) {
            record = store(trial, record)?;
            record.launches = 0;
            record.spent = None;
        }
        let reply = ask::ask(trial, &question, &mut record.spent);
        if context.is_cancelled() && reply.is_err() {
            break;
        }
        if let Evidence::Observed(observation) = &mut record.evidence {
            observation
                .replies
                .insert(question.key, context.runners.secrets.scrub(reply));
            record.referee = Some(identity::of_referee(trial));
        }
    }
    store(trial, record)?;
    Ok(())
}

/// Appends the record to the log, enters its score in the ledger, and hands the record back.
fn store(trial: &Trial, mut record: Box<TrialRecord>) -> Result<Box<TrialRecord>, Error> {
    let context = trial.context;
    record.ended_ms = context.checked().clock.elapsed_ms();
    let scored = trial.state.score(trial.key, &record.evidence);
    let line = Record::Trial(record);
    let offset = context.log.append(&line)?;
    let Record::Trial(record) = line else {
        unreachable!("it was just wrapped")
    };
    if record.ended_ms - record.started_ms >= WORTH_SYNCING_MS {
        context.log.sync_soon()?;
    }
    trial.state.enter(trial.key, scored, &record, offset);
    Ok(record)
}
