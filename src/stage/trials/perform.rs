//! One trial from start to end: reuse or observe, ask the judges, and store.

use super::{TrialContext, ask, identity, observe, redact::redact, trial::Trial};
use crate::{
    error::Error,
    format::{Evidence, Fault, Observation, Record, TrialRecord},
    ledger::{EvaluationState, TrialKey},
    oracle::Outcome,
};

/// A trial that took this long is worth making it outlive a power cut.
const WORTH_SYNCING_MS: u64 = 1000;

/// The stage itself, for one trial. It stores nothing of a trial that an interruption spoiled.
///
/// Whatever goes wrong with the target becomes its evidence. An error means that the log could not be written.
pub fn run(context: &TrialContext, state: &EvaluationState, key: TrialKey) -> Result<(), Error> {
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
    if context.is_cancelled() && may_be_spoiled(&trial, &observed) {
        return Ok(());
    }
    record.evidence = redact(
        &trial,
        observed.map_or_else(Evidence::Fault, Evidence::Observed),
    );
    if let Evidence::Observed(observation) = &mut record.evidence {
        ask::add_prompts(&trial, observation);
    }
    ask_and_store(&trial, record)
}

/// Whatever interrupts a run may have signalled the trial's processes too, so a failure at that time is not believed.
fn may_be_spoiled(trial: &Trial, observed: &Result<Observation, Fault>) -> bool {
    let Ok(observation) = observed else {
        return true;
    };
    let score = trial.state.scorer.score_trial(&trial.case, Ok(observation));
    !observe::ended_by_itself(observation) || matches!(score.outcome, Outcome::Failed(_))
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
        user_spent: None,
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
    if u128::from(observation.duration_ms) > trial.case.timeout(trial.suite().timeout).as_millis()
        || !observation.holds_under(trial.state.evaluation.digests.contract)
    {
        return None;
    }
    ask::add_prompts(trial, observation);
    let same_referee = earlier.referee == Some(identity::of_referee(trial));
    observation
        .replies
        .retain(|_, reply| same_referee && reply.is_ok());
    let lacks_replies = !ask::next_questions(trial, observation).is_empty();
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

/// Makes one call at a time, since any reply may decide the trial and spare the rest.
fn ask_and_store(trial: &Trial, mut record: Box<TrialRecord>) -> Result<(), Error> {
    let context = trial.context;
    while let Evidence::Observed(observation) = &record.evidence
        && let questions = ask::next_questions(trial, observation)
        && !questions.is_empty()
    {
        // What has been paid for is stored before the next wait, so that a kill loses none of it.
        if trial.state.evaluation.live && (record.launches > 0 || record.spent.is_some()) {
            record = store(trial, record)?;
            record.launches = 0;
            record.spent = None;
            record.user_spent = None;
        }
        let replies = ask::ask(trial, &questions, &mut record.spent);
        if context.is_cancelled() && replies.iter().any(|(_, reply)| reply.is_err()) {
            break;
        }
        if let Evidence::Observed(observation) = &mut record.evidence {
            for (key, reply) in replies {
                let reply = context.runners.secrets.scrub(reply);
                observation.replies.insert(key, reply);
            }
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
