//! Stage 7: joins the suites' results into one verdict and one exit code.

mod lineups;
mod pairs;

use rayon::prelude::*;

use super::{qualify::Candidates, score};
use crate::{
    digest::Digest,
    error::Error,
    format::{
        FORMAT, Plan,
        result::{Problem, RunResult, SuiteResult, Verdict},
    },
    ledger::{Closing, Ledger},
    oracle,
};

/// The stage itself. `seal` is the last link of the evidence log's chain, if there is a log.
pub fn run(
    ledger: &Ledger,
    suites: Vec<SuiteResult>,
    closing: Closing,
    seal: Option<Digest>,
) -> RunResult {
    let plan = ledger.plan;
    let request = &plan.request;
    let verdict = if closing.interrupted {
        Verdict::Interrupted
    } else {
        gravest_verdict(plan, &suites)
    };
    let has_concerns = suites
        .iter()
        .flat_map(|suite| &suite.concerns)
        .any(|concern| !concern.waived);
    let exit = if request.strict && has_concerns {
        verdict.max(Verdict::Weak).exit()
    } else {
        verdict.exit()
    };
    RunResult {
        schema: FORMAT,
        run: plan.run.clone(),
        exit,
        verdict,
        started: Some(format!("{:.0}", plan.started)),
        commit: plan.commit.clone(),
        dirty: plan.dirty,
        confinement: plan.confinement,
        scorer_version: oracle::VERSION,
        duration_ms: closing.duration_ms,
        purpose: request.purpose,
        partial: closing.interrupted || suites.iter().any(|suite| suite.partial),
        patched: request.patch.is_some(),
        until: request.until,
        shard: request.shard,
        seal,
        lineups: lineups::of_run(ledger, &suites),
        suites,
        skipped: plan.skipped.clone(),
        subjects: plan.subjects.clone(),
        deferred: plan.deferred.clone(),
        problems: plan.warnings.clone(),
    }
}

/// A replayed baseline can make a run worse, but a run that measured nothing is never a pass.
fn gravest_verdict(plan: &Plan, suites: &[SuiteResult]) -> Verdict {
    let measured = suites
        .iter()
        .map(|suite| suite.verdict)
        .max()
        .unwrap_or(Verdict::Unscored);
    let replays = plan
        .skipped
        .iter()
        .filter_map(|skipped| skipped.replay.as_ref());
    replays
        .map(|replay| replay.verdict)
        .fold(measured, Verdict::max)
}

/// Scores and aggregates a ledger to which no more trials will come, so that nothing needs scheduling.
pub fn of_ledger(ledger: &Ledger, closing: Closing, seal: Option<Digest>) -> RunResult {
    let suites = ledger
        .evaluations
        .par_iter()
        .map(|state| score::run(ledger, state, &Candidates::new(state.contract)));
    run(ledger, suites.collect(), closing, seal)
}

/// The result that stands for a run that could not start, so that reports never show an earlier one.
pub fn of_error(error: &Error) -> RunResult {
    let problem = Problem {
        blocking: true,
        place: None,
        message: error.to_string(),
        help: None,
    };
    let (verdict, problems) = match error {
        Error::Defects { defects, .. } => (
            Verdict::Defective,
            defects.iter().map(Problem::from).collect(),
        ),
        Error::Invalid(_) => (Verdict::Invalid, vec![problem]),
        Error::Usage(_) | Error::Environment(_) => (Verdict::Inconclusive, vec![problem]),
    };
    RunResult {
        schema: FORMAT,
        exit: error.exit(),
        verdict,
        scorer_version: oracle::VERSION,
        problems,
        ..RunResult::default()
    }
}
