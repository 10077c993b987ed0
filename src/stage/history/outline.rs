//! One evaluation of one run, reduced to what comparisons need. Baselines store it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    digest::Digest,
    format::{Oracle, ProbeClass, RunnerIdentity, Split, Threshold, Verify},
    stage::{
        Evaluation, Plan, Purpose, Sheet,
        result::{Digests, Mode, ProbeState, RunResult, SuiteResult, Verdict},
    },
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outline {
    pub suite: String,
    pub run: String,
    pub started: String,
    pub commit: Option<String>,
    pub scorer_version: u32,
    pub verdict: Verdict,
    pub mode: Mode,
    pub live: bool,
    pub runner: RunnerIdentity,
    pub settings: Digest,
    pub digests: Digests,
    pub repetitions: u32,
    /// The splits that were measured whole, probes included.
    pub whole: Vec<Split>,
    pub thresholds: Vec<Threshold>,
    pub floors: BTreeMap<ProbeClass, f64>,
    /// A short digest of each gating oracle that applies to every case.
    pub oracles: BTreeSet<String>,
    pub measures: BTreeMap<String, Option<f64>>,
    pub probes: BTreeMap<String, ProbeOutline>,
    pub cases: BTreeMap<String, CaseOutline>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseOutline {
    pub passed: u32,
    pub failed: u32,
    pub split: Split,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waived: bool,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub oracles: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProbeOutline {
    pub class: ProbeClass,
    pub state: ProbeState,
    pub split: Split,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waived: bool,
}

impl CaseOutline {
    pub fn measured(&self) -> u32 {
        self.passed + self.failed
    }

    pub fn passes(&self) -> bool {
        self.passed > 0 && self.failed == 0
    }
}

impl Outline {
    /// One for each suite of a result that was made from `plan`.
    pub fn all(plan: &Plan, result: &RunResult) -> Vec<Self> {
        let ledger = crate::stage::Ledger::new(plan, None);
        ledger
            .sheets
            .iter()
            .zip(&result.suites)
            .map(|(sheet, suite)| Self::of(sheet, suite, result.scorer_version))
            .collect()
    }

    /// With no outcome in it yet.
    pub fn planned(plan: &Plan, evaluation: &Evaluation) -> Self {
        let (contract, request) = (plan.contract(evaluation), &plan.request);
        let is_whole = !evaluation.partial
            && request.shard.is_none()
            && request.purpose == Purpose::Evaluation;
        Self {
            suite: evaluation.suite.id.clone(),
            run: plan.run.clone().unwrap_or_default(),
            started: format!("{:.0}", plan.started),
            commit: plan.commit.clone(),
            scorer_version: crate::oracle::VERSION,
            verdict: Verdict::Unscored,
            mode: evaluation.mode,
            live: evaluation.live,
            runner: evaluation.runner.clone(),
            settings: evaluation.settings,
            digests: evaluation.digests,
            repetitions: evaluation.suite.repetitions,
            whole: [Split::Dev, Split::HeldOut]
                .into_iter()
                .filter(|split| is_whole && request.includes(*split))
                .collect(),
            thresholds: evaluation.suite.thresholds.clone(),
            floors: evaluation.suite.floors.clone(),
            oracles: fingerprints(&contract.expect, &contract.verify),
            measures: BTreeMap::new(),
            probes: BTreeMap::new(),
            cases: BTreeMap::new(),
        }
    }

    fn of(sheet: &Sheet, suite: &SuiteResult, scorer_version: u32) -> Self {
        let cases = sheet
            .own_cases()
            .map(|case| sheet.case(case))
            .zip(&suite.cases)
            .map(|(case, result)| {
                let of_steps = case.steps.iter().flat_map(|step| &step.expect);
                let oracles = fingerprints(case.expect.iter().chain(of_steps), &case.verify);
                let (passed, failed, waived) = (result.passed, result.failed, result.waived);
                (
                    case.id.clone(),
                    CaseOutline {
                        passed,
                        failed,
                        split: case.split,
                        waived,
                        oracles,
                    },
                )
            });
        let probes = suite.probes.iter().map(|probe| {
            (
                probe.id.clone(),
                ProbeOutline {
                    class: probe.class,
                    state: probe.state,
                    split: probe.split,
                    waived: probe.waived,
                },
            )
        });
        Self {
            scorer_version,
            verdict: suite.verdict,
            measures: suite
                .measures
                .iter()
                .map(|(name, measured)| (name.clone(), measured.value))
                .collect(),
            probes: probes.collect(),
            cases: cases.collect(),
            ..Self::planned(sheet.plan, sheet.evaluation)
        }
    }

    pub fn is_of(&self, other: &Self) -> bool {
        self.suite == other.suite && self.runner.name == other.runner.name
    }
}

/// They leave out places and ids, so moving or naming an oracle does not change it.
fn fingerprints<'a>(
    oracles: impl IntoIterator<Item = &'a Oracle>,
    programs: &[Verify],
) -> BTreeSet<String> {
    let oracles = oracles.into_iter().filter(|oracle| oracle.gate);
    let oracles = oracles.map(|oracle| {
        Digest::of_json(&(&oracle.that, &oracle.each, &oracle.when, &oracle.matcher))
    });
    let programs = programs
        .iter()
        .map(|program| Digest::of_json(&(&program.command, &program.edit, program.exit)));
    oracles
        .chain(programs)
        .map(|digest| digest.short())
        .collect()
}

/// What is not the same in two runs' set-up.
pub fn differences(before: &Outline, after: &Outline) -> Vec<String> {
    let (old, new) = (&before.digests, &after.digests);
    let model = |outline: &Outline| outline.runner.model.clone().unwrap_or("none".into());
    let same_model = model(before) == model(after);
    let same_runner = before.runner.name == after.runner.name
        && before.runner.version == after.runner.version
        && (before.runner.digest == after.runner.digest || !same_model);
    let parts = [
        ("contract".to_owned(), old.contract == new.contract),
        ("fixtures".into(), old.fixtures == new.fixtures),
        ("prompts".into(), old.prompts == new.prompts),
        ("subject".into(), old.subject == new.subject),
        ("workspace".into(), old.workspace == new.workspace),
        ("runner".into(), same_runner),
        (
            format!("model ({} to {})", model(before), model(after)),
            same_model,
        ),
        (
            "judge or oracle programs".into(),
            old.referee == new.referee,
        ),
        (
            "thresholds".into(),
            before.thresholds == after.thresholds && before.floors == after.floors,
        ),
        (
            "repetitions".into(),
            before.repetitions == after.repetitions,
        ),
        ("mode".into(), before.mode == after.mode),
        (
            "scorer version".into(),
            before.scorer_version == after.scorer_version,
        ),
    ];
    parts
        .into_iter()
        .filter(|(_, same)| !same)
        .map(|(name, _)| name)
        .collect()
}
