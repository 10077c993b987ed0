//! The digests that say when an earlier trial may stand for this one.
//!
//! They are stored with each trial, and `--resume` and `--reuse` compare them across releases. So every hashed field is
//! named here. A new key may be hashed only where it is set, or it would make every old trial a stranger.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{skill_use, trial::Trial, verify};
use crate::{
    digest::Digest,
    format::{Adapter, Allow, Capabilities, Limits},
    stage::digest::{sent_digest, verify_digest},
};

/// Raised when more is asked of a `verify` program, since an earlier pass may then not be one.
const VERIFY_CAPTURE: u32 = 2;
/// Raised when a model is sent more, or more is recorded of its replies.
const MODEL_CAPTURE: u32 = 2;
/// Raised when what counts as the load of a skill changes.
const SKILL_CAPTURE: u32 = 1;

#[derive(Serialize)]
struct HashedCapabilities<'a> {
    write: &'a Allow,
    exec: &'a Allow,
}

#[derive(Serialize)]
struct HashedLimits {
    memory: u64,
    processes: u64,
    output: u64,
    writes: u64,
}

/// The digest of everything that could change what the target does. The oracles are no part of it, so that editing one
/// costs no launch. Nor is the timeout, so that raising it costs only the trials that ran out of time.
pub fn of_trial(trial: &Trial) -> Digest {
    let state = trial.state;
    let evaluation = state.evaluation;
    let which = (
        state.name(trial.key),
        evaluation.digests.workspace,
        trial.runner().digest,
        state.plan.confinement,
    );

    // There is no `..`, so that a new key does not compile until it is hashed or left out on purpose.
    let Capabilities { write, exec } = &evaluation.suite.capabilities;
    let Limits {
        memory,
        processes,
        output,
        writes,
    } = evaluation.suite.limits;
    let allowed = (
        HashedCapabilities { write, exec },
        HashedLimits {
            memory,
            processes,
            output,
            writes,
        },
        &evaluation.suite.subjects,
    );

    let provision = &trial.context.checked().project.manifest.workspace.provision;
    let sent = sent_digest(state.contract, &trial.case, &trial.tree);
    let supplied = (
        sent,
        trial.tree.layer.digest(),
        verified_by(trial),
        &trial.given,
    );
    let mut identity = Digest::of_json(&(which, allowed, provision, supplied));
    let adapter = trial.runner().adapter;
    if adapter.is_agent() || adapter == Adapter::Chat {
        identity = Digest::of_json(&(identity, MODEL_CAPTURE));
    }
    if adapter.is_agent() || trial.case.trigger.is_some() {
        let trigger = (&trial.case.trigger, skill_use::ends_at_load(trial));
        identity = Digest::of_json(&(identity, SKILL_CAPTURE, trigger));
    }
    if trial.case.plugin_eval.is_some() {
        // Only the files that graders name are kept whole.
        let kept = BTreeSet::from_iter(trial.case.graded_paths());
        identity = Digest::of_json(&(identity, kept));
    }
    if let Some(user) = &evaluation.user {
        identity = Digest::of_json(&(identity, user.digest));
    }
    if verify::is_due(trial) {
        Digest::of_json(&(identity, VERIFY_CAPTURE))
    } else {
        identity
    }
}

/// The `verify` programs' results are part of the evidence, and those programs may be sent the case's values.
fn verified_by<'a>(trial: &'a Trial) -> Option<impl Serialize + 'a> {
    let contract = trial.state.contract;
    let case = &*trial.case;
    contract.verify_for(case).next()?;
    let mut programs = vec![
        verify_digest(trial.loaded, &contract.verify),
        verify_digest(trial.loaded, &case.verify),
    ];
    programs.extend(trial.state.evaluation.outside_verify());
    Some((programs, &case.input, &case.data))
}

/// The digest of the judge and the oracle programs. While it is the same, their stored replies still hold.
pub fn of_referee(trial: &Trial) -> Digest {
    let evaluation = trial.state.evaluation;
    let judge = evaluation.judge.as_ref().map(|judge| judge.digest);
    match evaluation.outside_oracles() {
        Some(programs) => Digest::of_json(&(evaluation.digests.referee, judge, programs)),
        None => Digest::of_json(&(evaluation.digests.referee, judge)),
    }
}
