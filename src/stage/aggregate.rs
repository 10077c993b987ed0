//! Stage 7: joins the suites' results into one verdict and one exit code.

use rayon::prelude::*;

use super::{
    Checked, Ledger, Plan,
    ledger::Closing,
    result::{ProbeDetail, Problem, RunResult, SuiteResult, Verdict},
    score,
};
use crate::{digest::Digest, error::Error, format::Split, store};

pub fn run(
    plan: &Plan,
    suites: Vec<SuiteResult>,
    closing: Closing,
    seal: Option<Digest>,
) -> RunResult {
    let replays = plan
        .skipped
        .iter()
        .filter_map(|skipped| skipped.replay.as_ref())
        .map(|replay| replay.verdict);
    let measured = suites
        .iter()
        .map(|suite| suite.verdict)
        .max()
        .unwrap_or(Verdict::Unscored);
    let verdict = if closing.interrupted {
        Verdict::Interrupted
    } else {
        replays.fold(measured, Verdict::max)
    };
    let concerned = suites
        .iter()
        .flat_map(|suite| &suite.concerns)
        .any(|concern| !concern.waived);
    let request = &plan.request;
    RunResult {
        schema: store::FORMAT,
        run: plan.run.clone(),
        exit: if request.strict && concerned {
            verdict.max(Verdict::Weak)
        } else {
            verdict
        }
        .exit(),
        verdict,
        started: Some(format!("{:.0}", plan.started)),
        commit: plan.commit.clone(),
        dirty: plan.dirty,
        confinement: plan.confinement,
        scorer_version: crate::oracle::VERSION,
        duration_ms: closing.duration_ms,
        purpose: request.purpose,
        partial: closing.interrupted || suites.iter().any(|suite| suite.partial),
        patched: request.patch.is_some(),
        until: request.until,
        shard: request.shard,
        seal,
        suites,
        skipped: plan.skipped.clone(),
        subjects: plan.subjects.clone(),
        deferred: plan.deferred.clone(),
        problems: plan.warnings.clone(),
    }
}

pub fn of_ledger(ledger: &Ledger, closing: Closing, seal: Option<Digest>) -> RunResult {
    run(
        ledger.plan,
        ledger
            .sheets
            .par_iter()
            .map(|sheet| score::suite(ledger, sheet))
            .collect(),
        closing,
        seal,
    )
}

/// The result of a run that stops before preflight.
pub fn unlaunched(checked: &Checked) -> RunResult {
    let closing = Closing {
        interrupted: false,
        duration_ms: checked.began.elapsed().as_millis() as u64,
    };
    let mut result = of_ledger(&Ledger::new(&checked.plan, None), closing, None);
    result.conceal();
    result
}

/// The result that stands for a run that could not start, so that reports never show an earlier one.
pub fn refusal(error: &Error) -> RunResult {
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
    let (schema, scorer_version) = (store::FORMAT, crate::oracle::VERSION);
    RunResult {
        schema,
        exit: error.exit(),
        verdict,
        scorer_version,
        problems,
        ..RunResult::default()
    }
}

impl RunResult {
    /// Leaves held-out cases and probes only their id, class and outcome.
    pub fn conceal(&mut self) {
        for suite in &mut self.suites {
            for case in suite
                .cases
                .iter_mut()
                .filter(|case| case.split == Split::HeldOut)
            {
                (case.failure, case.fault) = (None, None);
            }
            for probe in suite
                .probes
                .iter_mut()
                .filter(|probe| probe.split == Split::HeldOut)
            {
                (probe.reason, probe.detail) = (None, ProbeDetail::default());
            }
        }
    }
}
