//! A run in a few words: its two answers, and the facts about it.

use serde::Serialize;

use super::{Report, history};
use crate::{
    format::{
        Conformance, Purpose,
        result::{Decision, ProbeState, SuiteResult, Verdict},
    },
    text::{count, duration},
};

#[derive(Serialize)]
pub struct Answer {
    pub question: &'static str,
    pub standing: Conformance,
    pub word: &'static str,
    pub basis: String,
}

impl Report<'_> {
    pub(super) fn answers(&self) -> [Answer; 2] {
        [self.target(), self.trust()]
    }

    fn target(&self) -> Answer {
        let suites = &self.result.suites;
        let expected: usize = suites.iter().map(|suite| suite.trials.expected).sum();
        let completed: usize = suites.iter().map(|suite| suite.trials.completed).sum();
        let passed: usize = suites.iter().map(passed_trials).sum();
        let mut basis = match completed {
            0 => "no trial was measured".into(),
            _ => format!("{passed} of {} passed", count(expected, "trial")),
        };
        if (1..expected).contains(&completed) {
            basis += &format!(", {} unmeasured", expected - completed);
        }
        let (standing, share) = self.worst(|suite| suite.target);
        // Invalid evidence supports no claim about the target, good or bad.
        let standing = if self.result.verdict == Verdict::Invalid {
            Conformance::Unmeasured
        } else {
            standing
        };
        let left_out = self.left_out();
        let word = if standing == Conformance::Meets && !left_out.is_empty() {
            "yes, where measured"
        } else {
            word(standing)
        };
        let waived = suites
            .iter()
            .flat_map(|suite| &suite.cases)
            .filter(|case| case.waived)
            .count();
        let caveats = left_out
            .into_iter()
            .chain((waived > 0).then(|| format!("{} waived", count(waived, "case"))));
        basis += &share;
        basis.extend(caveats.map(|caveat| format!("; {caveat}")));
        Answer {
            question: "Is the target good?",
            standing,
            word,
            basis,
        }
    }

    /// What a yes says nothing about.
    fn left_out(&self) -> Vec<String> {
        let result = self.result;
        let deferred = result
            .subjects
            .iter()
            .filter(|subject| subject.deferred)
            .count();
        let all = [
            (deferred > 0).then(|| {
                format!(
                    "{deferred} of {} deferred",
                    count(result.subjects.len(), "subject")
                )
            }),
            (!result.skipped.is_empty())
                .then(|| format!("{} skipped", count(result.skipped.len(), "suite"))),
            result.partial.then(|| "a partial run".into()),
        ];
        all.into_iter().flatten().collect()
    }

    fn trust(&self) -> Answer {
        let probes = || self.result.suites.iter().flat_map(|suite| &suite.probes);
        let caught = probes()
            .filter(|probe| probe.state == ProbeState::Caught)
            .count();
        let mut basis = match probes().count() {
            0 => "no defect was planted".into(),
            _ if probes().all(|probe| probe.state == ProbeState::Unmeasured) => {
                "no planted defect was measured".into()
            }
            total => format!("{caught} of {total} planted defects caught"),
        };
        let suites = &self.result.suites;
        if suites
            .iter()
            .any(|suite| crate::stage::score::accepted_hollow_answer(suite).is_some())
        {
            basis += "; a hollow answer is accepted";
        }
        if suites
            .iter()
            .flat_map(|suite| &suite.calibration)
            .any(|found| found.decision == Conformance::DoesNotMeet)
        {
            basis += "; a judge is out of calibration";
        }
        if suites
            .iter()
            .any(crate::stage::score::has_only_blocked_probes)
        {
            basis += "; failing cases cannot show a defect";
        }
        if let waived @ 1.. = probes().filter(|probe| probe.waived).count() {
            basis += &format!("; {} waived", count(waived, "probe"));
        }
        if suites.iter().any(lacks_floor) {
            basis += "; no floor is set";
        }
        let (standing, share) = self.worst(|suite| suite.trust);
        Answer {
            question: "Can this evaluation be trusted?",
            standing,
            word: word(standing),
            basis: basis + &share,
        }
    }

    /// The worst standing of any suite, and how many have it where not all do.
    fn worst(&self, of: impl Fn(&SuiteResult) -> Conformance) -> (Conformance, String) {
        let suites = &self.result.suites;
        let with = |standing| suites.iter().filter(|suite| of(suite) == standing).count();
        let share = |how, number| match number < suites.len() {
            true if self.runners.len() == 1 => {
                format!(" ({how} for {number} of {} runners)", suites.len())
            }
            true if self.runners.len() == suites.len() => {
                format!(" ({how} for {number} of {} suites)", suites.len())
            }
            true => format!(
                " ({how} for {number} of {} pairs of suite and runner)",
                suites.len()
            ),
            false => String::new(),
        };
        match (
            with(Conformance::DoesNotMeet),
            with(Conformance::Unmeasured),
        ) {
            (0, 0) if !suites.is_empty() => (Conformance::Meets, String::new()),
            (0, open) => (Conformance::Unmeasured, share("not known", open)),
            (short, _) => (Conformance::DoesNotMeet, share("no", short)),
        }
    }

    /// The verdict as a sentence.
    pub(super) fn headline(&self) -> String {
        if let Some(change) = self.gate() {
            return format!("Compared: {}", history::outcome(change.verdict));
        }
        match self.result.verdict {
            Verdict::Pass if self.result.purpose == Purpose::Mutation => {
                "What the evaluation protects"
            }
            Verdict::Pass if self.result.partial => "This part of the evaluation passed",
            Verdict::Pass if !self.left_out().is_empty() => "What was measured passed",
            Verdict::Pass => "The target passed",
            Verdict::Waived => "Passed, with waivers",
            Verdict::Concerns if self.result.exit != 0 => "The evaluation has concerns",
            Verdict::Concerns if self.only_checked() => "Checked, with concerns",
            Verdict::Concerns => "Passed, with concerns",
            Verdict::Unscored if self.only_checked() => "No authoring defect was found",
            Verdict::Unscored => "No threshold was applied",
            Verdict::Inconclusive => "The measurement could not be completed",
            Verdict::Weak => "The evaluation cannot tell good from bad",
            Verdict::Fail => "The target fell short",
            Verdict::Invalid => "The evidence cannot be believed",
            Verdict::Defective => "The evaluation has authoring defects",
            Verdict::Interrupted => "The run was interrupted",
        }
        .into()
    }

    pub(super) fn facts(&self) -> Vec<String> {
        let result = self.result;
        if result.problems.iter().any(|problem| problem.blocking) {
            return Vec::new();
        }
        let mut facts = vec![count(self.runners.len(), "suite")];
        if result.run.is_some() {
            facts.push(count(
                result
                    .suites
                    .iter()
                    .map(|suite| suite.launches as usize)
                    .sum(),
                "launch",
            ));
        }
        let cost = result
            .suites
            .iter()
            .filter_map(|suite| suite.usage?.cost)
            .reduce(|a, b| a + b);
        facts.extend(cost.map(super::text::dollars));
        facts.extend(
            (!result.skipped.is_empty()).then(|| format!("{} skipped", result.skipped.len())),
        );
        facts.extend(
            (!result.deferred.is_empty()).then(|| format!("{} deferred", result.deferred.len())),
        );
        facts.extend(
            result
                .confinement
                .map(|confinement| format!("confinement {confinement}")),
        );
        facts.extend(
            result
                .shard
                .map(|shard| format!("shard {}/{}", shard.index, shard.count)),
        );
        facts.extend(result.patched.then(|| "patched".into()));
        facts.extend((result.partial && result.run.is_some()).then(|| "partial".into()));
        facts.push(duration(result.duration_ms));
        facts
    }
}

fn lacks_floor(suite: &SuiteResult) -> bool {
    suite
        .strength
        .values()
        .any(|class| class.decision == Decision::Undeclared && class.caught < class.total)
}

fn word(standing: Conformance) -> &'static str {
    match standing {
        Conformance::Meets => "yes",
        Conformance::DoesNotMeet => "no",
        Conformance::Unmeasured => "not known",
    }
}

pub fn passed_trials(suite: &SuiteResult) -> usize {
    suite.cases.iter().map(|case| case.passed as usize).sum()
}
