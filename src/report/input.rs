//! What every view of a run is made from: its result, its evidence, and how the user asked for it.

use std::{collections::HashMap, path::Path};

use crate::{
    exit::Exit,
    format::{
        EvaluationIndex, Stage,
        result::{RunResult, SuiteResult, Verdict},
    },
    history::{Comparison, SuiteComparison},
    ledger::{Arm, EvaluationState, Ledger, TrialDetail, TrialKey},
    text,
};

/// How a suggested `trialrun explain` can refer to the run that is reported.
#[derive(Clone, Copy, Default)]
pub enum RunReference<'a> {
    /// It is the newest run, and so needs no name.
    #[default]
    Newest,
    /// The user gave this id or folder.
    Named(&'a str),
    /// There is no way, because the result was scored anew and is not the stored one.
    Rescored,
}

/// A run's result, with all else that a view may show of the run.
pub struct Report<'a> {
    /// Its held-out details are already concealed, unless they are to be shown.
    pub result: &'a RunResult,
    /// The evidence that transcripts are read from.
    pub ledger: Option<&'a Ledger<'a>>,
    /// Whether transcripts of held-out trials may be shown.
    pub reveal: bool,
    pub run_reference: RunReference<'a>,
    /// Whether this command only scored the launches of an earlier one.
    pub is_scored_again: bool,
    /// The flags that a suggested command needs to find this project. Each follows a space.
    pub(super) project_flags: String,
    /// The flags that a suggested command needs to repeat this run, the project's included and the models' not. Each follows a space.
    pub(super) rerun_flags: String,
    /// What `--model` asked for.
    pub(super) models: Vec<String>,
    /// The change from the baseline, or from the run that this one is compared with.
    pub(super) comparison: Option<&'a Comparison>,
    comparison_gates: bool,
    /// The comparison's entries, by suite and runner.
    pairs: HashMap<(&'a str, &'a str), &'a SuiteComparison>,
    /// How many runners each suite ran on.
    runner_counts: HashMap<&'a str, usize>,
}

impl<'a> Report<'a> {
    /// A report of the result alone, with no evidence and no comparison.
    pub fn new(result: &'a RunResult) -> Self {
        let mut runner_counts = HashMap::new();
        for suite in &result.suites {
            *runner_counts.entry(suite.id.as_str()).or_default() += 1;
        }
        Self {
            result,
            ledger: None,
            reveal: false,
            run_reference: RunReference::Newest,
            is_scored_again: false,
            project_flags: String::new(),
            rerun_flags: String::new(),
            models: Vec::new(),
            comparison: None,
            comparison_gates: false,
            pairs: HashMap::new(),
            runner_counts,
        }
    }

    /// Has suggested commands name the manifest and the models, as the user did.
    pub fn with_flags(mut self, manifest: Option<&Path>, models: &[&str]) -> Self {
        if let Some(path) = manifest {
            self.project_flags = format!(" --manifest={}", text::word(&path.to_string_lossy()));
        }
        self.models = models.iter().map(|&model| model.into()).collect();
        let patch = if self.result.patched {
            " --patch FILE"
        } else {
            ""
        };
        self.rerun_flags = format!("{patch}{}", self.project_flags);
        self
    }

    /// Has the views mention the change from the baseline.
    pub fn with_comparison(mut self, comparison: &'a Comparison) -> Self {
        self.comparison = Some(comparison);
        self.pairs = comparison
            .suites
            .iter()
            .map(|pair| ((pair.id.as_str(), pair.runner.as_str()), pair))
            .collect();
        self
    }

    /// As [`Report::with_comparison`], and the comparison decides the exit code.
    pub fn gated_on(mut self, comparison: &'a Comparison) -> Self {
        self.comparison_gates = true;
        self.with_comparison(comparison)
    }

    /// The comparison, if it is what decides the exit code.
    pub fn gate(&self) -> Option<&'a Comparison> {
        if self.comparison_gates {
            self.comparison
        } else {
            None
        }
    }

    /// The exit code of the gating comparison, or else of the run.
    pub(super) fn exit_code(&self) -> u8 {
        match self.gate() {
            Some(comparison) => comparison.exit,
            None => self.result.exit,
        }
    }

    /// Whether [`Report::exit_code`] is a failure.
    pub(super) fn is_red(&self) -> bool {
        self.exit_code() != Exit::Success.code()
    }

    /// Whether the run stopped before any stage that launches the target.
    pub(super) fn only_checked(&self) -> bool {
        self.result.until.is_some_and(|stage| stage <= Stage::Check)
    }

    pub(super) fn suite(&self, index: EvaluationIndex) -> &'a SuiteResult {
        &self.result.suites[index.position()]
    }

    /// The result of each suite on each runner. They are in the order of the plan's evaluations.
    pub(super) fn indexed_suites(
        &self,
    ) -> impl Iterator<Item = (EvaluationIndex, &'a SuiteResult)> + use<'a> {
        let suites = self.result.suites.iter().enumerate();
        suites.map(|(position, suite)| (EvaluationIndex::new(position), suite))
    }

    /// The number of suites, where one that ran on several runners counts once.
    pub(super) fn distinct_suites(&self) -> usize {
        self.runner_counts.len()
    }

    /// Whether the suite's id alone would be ambiguous in this run.
    pub(super) fn has_several_runners(&self, suite: &SuiteResult) -> bool {
        self.runner_counts[suite.id.as_str()] > 1
    }

    /// The comparison's entry for this suite and runner.
    pub(super) fn pair(&self, suite: &SuiteResult) -> Option<&'a SuiteComparison> {
        let key = (suite.id.as_str(), suite.runner.name.as_str());
        self.pairs.get(&key).copied()
    }

    /// Whether more than the trial's outcome may be shown.
    pub(super) fn may_show(&self, state: &EvaluationState, key: TrialKey) -> bool {
        key.arm != Arm::Calibration && (self.reveal || !state.is_held_out(key))
    }

    /// Whether the trial's name and outcome may be shown. Even which cases a held-out probe was tried on is closed,
    /// so only the compared arms appear without details.
    pub(super) fn may_list(&self, state: &EvaluationState, key: TrialKey) -> bool {
        matches!(key.arm, Arm::Clean | Arm::Against) || self.may_show(state, key)
    }

    /// Reads a trial in full, if it was made and may be shown.
    pub(super) fn visible_trial<'l>(
        &self,
        ledger: &'l Ledger<'l>,
        state: &'l EvaluationState<'l>,
        key: TrialKey,
    ) -> Option<TrialDetail<'l>> {
        if !self.may_show(state, key) {
            return None;
        }
        ledger.detail(state, key)
    }
}

/// Whether the run's own exit code is a failure, whatever a comparison says.
pub(super) fn is_red_run(result: &RunResult) -> bool {
    result.exit != Exit::Success.code()
}

/// Whether this verdict fails a command even without `--strict`.
pub(super) fn is_red_verdict(verdict: Verdict) -> bool {
    verdict.exit_status() != Exit::Success
}
