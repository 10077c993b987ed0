//! Takes the secrets out of a trial's evidence, without changing how it scores.
//!
//! Redaction can hide a leak from an oracle, and garble a right answer that only shares a word with a placeholder key.
//! So the oracles get one look before it.

use std::mem;

use super::trial::Trial;
use crate::{
    format::{Evidence, Observation},
    oracle::Outcome,
    secret::Secrets,
};

pub fn redact(trial: &Trial, evidence: Evidence) -> Evidence {
    let secrets = &trial.context.runners.secrets;
    match evidence {
        Evidence::Observed(original) if !secrets.is_empty() => {
            Evidence::Observed(redact_observation(trial, original))
        }
        other => secrets.scrub(other),
    }
}

fn redact_observation(trial: &Trial, original: Observation) -> Observation {
    let mut redacted = scrub(&trial.context.runners.secrets, original.clone());
    if redacted == original {
        return original;
    }
    let scorer = &trial.state.scorer;
    let contract = trial.state.evaluation.digests.contract;
    redacted.redaction = Some(Box::new(scorer.before_redaction(
        &trial.case,
        &original,
        contract,
    )));
    if let Outcome::Failed(check) = scorer.score_trial(&trial.case, Ok(&original)).outcome
        && !matches!(
            scorer.score_trial(&trial.case, Ok(&redacted)).outcome,
            Outcome::Failed(_)
        )
    {
        redacted.failed_unredacted = Some(check.place.to_string());
    }
    redacted
}

/// The ids of the `verify` programs are the contract's own words, by which their results are found.
fn scrub(secrets: &Secrets, mut observation: Observation) -> Observation {
    let verifications = mem::take(&mut observation.verify);
    let mut observation = secrets.scrub(observation);
    for (id, verification) in verifications {
        observation.verify.insert(id, secrets.scrub(verification));
    }
    observation
}
