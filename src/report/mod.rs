//! Views of a result.

pub mod annotations;
pub mod explain;
mod gap;
pub mod history;
pub mod html;
pub mod junit;
pub mod markdown;
pub mod mutation;
pub mod optimization;
pub mod plan;
pub mod progress;
mod remarks;
mod standing;
pub mod terminal;
mod transcript;

use std::{collections::HashMap, path::Path};

use crate::{
    format::{
        Stage,
        result::{ProbeState, RunResult, SuiteResult, Verdict},
    },
    history::{Comparison, Pair},
    ledger::Ledger,
    text,
};

/// How `trialrun explain` could find the result again.
#[derive(Clone, Copy, Default)]
pub enum Origin<'a> {
    #[default]
    Newest,
    /// As the user named the run.
    Named(&'a str),
    /// It could not: the result is not the stored one.
    Rescored,
}

/// What every view is made from.
pub struct Report<'a> {
    /// With held-out details already concealed, unless they are to be shown.
    pub result: &'a RunResult,
    /// The evidence, for transcripts.
    pub ledger: Option<&'a Ledger<'a>>,
    /// Whether transcripts of held-out trials may be shown.
    pub reveal: bool,
    pub origin: Origin<'a>,
    /// What a suggested command needs to find this project, and to repeat this run. Each flag follows a space.
    locating: String,
    flags: String,
    change: Option<&'a Comparison>,
    gated_on_change: bool,
    pairs: HashMap<(&'a str, &'a str), &'a Pair>,
    /// How many runners each suite has.
    runners: HashMap<&'a str, usize>,
}

impl<'a> Report<'a> {
    pub fn of(result: &'a RunResult) -> Self {
        let mut runners = HashMap::new();
        result
            .suites
            .iter()
            .for_each(|suite| *runners.entry(suite.id.as_str()).or_default() += 1);
        let (ledger, reveal, origin, locating, flags, change, gated_on_change, pairs) =
            Default::default();
        Self {
            result,
            ledger,
            reveal,
            origin,
            locating,
            flags,
            change,
            gated_on_change,
            pairs,
            runners,
        }
    }

    /// Has suggested commands name the manifest and the model, as the user did.
    pub fn asked_with(self, manifest: Option<&Path>, model: Option<&str>) -> Self {
        let flag = |name: &str, value: &str| format!(" --{name}={}", text::word(value));
        let locating = manifest
            .map(|path| flag("manifest", &path.to_string_lossy()))
            .unwrap_or_default();
        let model = model.map(|model| flag("model", model)).unwrap_or_default();
        let patch = if self.result.patched {
            " --patch FILE"
        } else {
            ""
        };
        Self {
            flags: format!("{model}{patch}{locating}"),
            locating,
            ..self
        }
    }

    /// Mentions the change from the baseline.
    pub fn beside(self, change: &'a Comparison) -> Self {
        let pairs = change
            .suites
            .iter()
            .map(|pair| ((&*pair.id, &*pair.runner), pair))
            .collect();
        Self {
            change: Some(change),
            pairs,
            ..self
        }
    }

    /// As [`Report::beside`], and the change decides the exit code.
    pub fn gated_on(self, change: &'a Comparison) -> Self {
        Self {
            gated_on_change: true,
            ..self.beside(change)
        }
    }

    /// The comparison, if it is what decides the exit code.
    pub fn gate(&self) -> Option<&'a Comparison> {
        self.change.filter(|_| self.gated_on_change)
    }

    pub fn exit(&self) -> u8 {
        self.gate().map_or(self.result.exit, |change| change.exit)
    }

    fn pair(&self, suite: &SuiteResult) -> Option<&'a Pair> {
        self.pairs
            .get(&(suite.id.as_str(), suite.runner.name.as_str()))
            .copied()
    }

    fn has_rivals(&self, suite: &SuiteResult) -> bool {
        self.runners[suite.id.as_str()] > 1
    }

    /// With its runner, where the id alone is ambiguous.
    fn name(&self, suite: &SuiteResult) -> String {
        if self.has_rivals(suite) {
            format!("{} on {}", suite.id, suite.runner.name)
        } else {
            suite.id.clone()
        }
    }

    fn only_checked(&self) -> bool {
        self.result.until.is_some_and(|stage| stage <= Stage::Check)
    }

    fn word(&self, verdict: Verdict) -> String {
        if verdict == Verdict::Unscored && self.only_checked() {
            "checked".into()
        } else {
            verdict.to_string()
        }
    }

    /// Whether the suite has anything to tell beyond its counts.
    fn is_notable(&self, suite: &SuiteResult) -> bool {
        !matches!(suite.verdict, Verdict::Pass | Verdict::Unscored)
            || suite.cases.iter().any(|case| case.failed > 0)
            || suite
                .probes
                .iter()
                .any(|probe| probe.state == ProbeState::Missed)
            || self
                .pair(suite)
                .is_some_and(|pair| pair.verdict != Verdict::Pass)
    }

    /// The gravest first, and otherwise as the manifest has them.
    fn by_gravity(&self) -> Vec<&'a SuiteResult> {
        let mut suites: Vec<_> = self.result.suites.iter().collect();
        suites
            .sort_by_cached_key(|suite| std::cmp::Reverse((self.is_notable(suite), suite.verdict)));
        suites
    }
}
