//! Stage 6: one evaluation's result, as a pure function of the plan and the ledger.

use std::collections::BTreeMap;

use super::{
    Arm, Ledger, Purpose, Sheet, Stage, concerns,
    ledger::Book,
    preflight::{self, Witnesses},
    result::{
        CaseResult, Decision, Note, ProbeResult, ProbeState, Reason, Strength, SuiteResult,
        TrialCounts, Unqualified, Verdict,
    },
    strength,
};
use crate::{
    format::{Conformance, Fault, ProbeClass},
    oracle::{Measures, Outcome},
};

/// Over the cases that gate, each in the arm that `arm` picks.
pub fn measures(sheet: &Sheet, book: &Book, arm: impl Fn(u32) -> Arm) -> Measures {
    let trials = |case, arm| {
        sheet
            .repeated(arm, case)
            .map(|key| book.get(key).map(|entry| &entry.scored))
    };
    let sound = |case| {
        trials(case, Arm::Clean)
            .all(|trial| trial.is_some_and(|trial| sheet.scorer.goes_wrong(trial) == Some(false)))
    };
    let gates = |case: &u32| {
        sheet
            .evaluation
            .waiver("case", &sheet.case(*case).id)
            .is_none()
            || sound(*case)
    };
    sheet.scorer.measures(
        &sheet
            .own_cases()
            .filter(gates)
            .map(|case| trials(case, arm(case)).collect())
            .collect::<Vec<_>>(),
    )
}

pub fn suite(ledger: &Ledger, sheet: &Sheet) -> SuiteResult {
    let (plan, evaluation, book) = (sheet.plan, sheet.evaluation, sheet.book());
    let request = &plan.request;
    let mut cases = Vec::with_capacity(evaluation.cases.len());
    cases.extend(
        sheet
            .own_cases()
            .map(|case| case_result(sheet, &book, case)),
    );
    let planned = evaluation
        .probes
        .iter()
        .filter(|planned| plan.owns(&sheet.probe(planned.index).id));
    let probes = planned
        .filter(|_| request.reaches(Stage::Qualify))
        .map(|planned| strength::probe(ledger, sheet, &book, planned));
    let probes: Vec<_> = probes.collect();
    let mutation = plan.mutation.as_ref().filter(|_| request.shard.is_none());
    let (faults, first_fault) = faults(sheet, &book);
    let mut result = SuiteResult {
        id: evaluation.suite.id.clone(),
        verdict: Verdict::Inconclusive,
        target: Conformance::Unmeasured,
        trust: Conformance::Unmeasured,
        reasons: Vec::new(),
        mode: evaluation.mode,
        live: evaluation.live,
        partial: evaluation.partial
            || request.shard.is_some()
            || !request.reaches(Stage::Aggregate),
        contract_version: sheet.contract.version.clone(),
        runner: evaluation.runner.clone(),
        served_models: book.served_models.iter().cloned().collect(),
        digests: evaluation.digests,
        repetitions: evaluation.suite.repetitions,
        trials: TrialCounts {
            expected: cases.len() * evaluation.suite.repetitions as usize,
            completed: cases
                .iter()
                .map(|case| (case.passed + case.failed) as usize)
                .sum(),
            reused: book
                .entries()
                .filter(|(key, entry)| key.arm == Arm::Clean && entry.reused)
                .count(),
        },
        launches: book.launches,
        faults,
        first_fault,
        measures: BTreeMap::new(),
        cases,
        mutation: mutation
            .map(|mutation| mutation.coverage(&probes))
            .unwrap_or_default(),
        probes,
        strength: BTreeMap::new(),
        requirements: concerns::requirements(sheet),
        calibration: None,
        concerns: Vec::new(),
        hints: Vec::new(),
        waivers: Vec::new(),
        usage: book.spent(),
        duration_ms: book.span_ms.map_or(0, |(first, last)| last - first),
    };
    let mut judging = Judging {
        ledger,
        sheet,
        book: &book,
        result: &mut result,
        distrusted: false,
    };
    judging.decide();
    result
}

fn case_result(sheet: &Sheet, book: &Book, index: u32) -> CaseResult {
    let case = sheet.case(index);
    let (id, split) = (case.id.clone(), case.split);
    let mut result = CaseResult {
        id,
        passed: 0,
        failed: 0,
        faults: 0,
        skipped: 0,
        split,
        waived: false,
        failure: None,
        fault: None,
    };
    let mut sound = true;
    for scored in sheet
        .repeated(Arm::Clean, index)
        .map(|key| book.get(key).map(|entry| &entry.scored))
    {
        sound &= scored.is_some_and(|scored| sheet.scorer.goes_wrong(scored) == Some(false));
        match scored.map(|scored| &scored.outcome) {
            None => result.skipped += 1,
            Some(Outcome::Passed) => result.passed += 1,
            Some(Outcome::Failed(check)) => {
                result.failed += 1;
                result.failure.get_or_insert_with(|| check.clone());
            }
            Some(Outcome::Fault(fault)) => {
                result.faults += 1;
                result.fault.get_or_insert_with(|| fault.clone());
            }
        }
    }
    result.waived = !sound && sheet.evaluation.waiver("case", &case.id).is_some();
    result
}

fn faults(
    sheet: &Sheet,
    book: &Book,
) -> (BTreeMap<crate::format::FaultClass, usize>, Option<Fault>) {
    let (mut counts, mut open, mut closed) = (BTreeMap::new(), None, None);
    for (key, entry) in book.entries() {
        let Outcome::Fault(fault) = &entry.scored.outcome else {
            continue;
        };
        *counts.entry(fault.class).or_default() += 1;
        // Other faults can quote what the target printed about a held-out case.
        if sheet.is_held_out(key) && !fault.is_about_the_host() {
            closed.get_or_insert_with(|| {
                Fault::new(
                    fault.class,
                    "on a held-out case; `--reveal` shows the case's fault",
                )
            });
        } else {
            open.get_or_insert_with(|| Fault::clone(fault));
        }
    }
    (counts, open.or(closed))
}

/// Gathers the reasons, of which the gravest is the verdict.
struct Judging<'a> {
    ledger: &'a Ledger<'a>,
    sheet: &'a Sheet<'a>,
    book: &'a Book,
    result: &'a mut SuiteResult,
    /// Something showed that the evaluation cannot tell good from bad.
    distrusted: bool,
}

impl Judging<'_> {
    fn decide(&mut self) {
        let plan = self.sheet.plan;
        let request = &plan.request;
        let scored = request.shard.is_none() && request.reaches(Stage::Aggregate);
        let cleared = !request.reaches(Stage::Preflight) || !plan.leads() || self.preflight();
        if plan.judges_strength() && request.reaches(Stage::Check) {
            self.result.concerns = concerns::of_contract(self.sheet, &self.result.requirements);
            self.result.hints.extend(concerns::unplanted(self.sheet));
            self.hollow_answers(cleared);
        }
        for path in &self.book.breaches {
            self.because(
                Verdict::Invalid,
                format!("the target reached for the withheld file {path}"),
            );
        }
        if request.shard.is_none() && request.reaches(Stage::Score) {
            self.thresholds(scored && cleared);
        }
        if scored && cleared {
            self.floors();
            self.canaries();
        }
        if scored && cleared && plan.judges_strength() {
            let (concerns, hints) =
                concerns::of_evidence(self.sheet, self.book, &self.result.probes);
            self.result.concerns.extend(concerns);
            self.result.hints.extend(hints);
        }
        if !scored {
            match self.result.first_fault.as_ref().map(Fault::to_string) {
                Some(fault) => self.because(Verdict::Inconclusive, fault),
                None if request.shard.is_some() => {
                    self.because(Verdict::Unscored, "thresholds apply at `trialrun merge`")
                }
                None => self.because(Verdict::Unscored, "no threshold was applied"),
            }
        }
        self.concerns_and_waivers();
        if self.distrusted {
            self.result.trust = Conformance::DoesNotMeet;
        }
        self.result
            .reasons
            .sort_by_key(|reason| std::cmp::Reverse(reason.verdict));
        self.result.verdict = self
            .result
            .reasons
            .first()
            .map_or(Verdict::Pass, |reason| reason.verdict);
    }

    fn because(&mut self, verdict: Verdict, message: impl Into<String>) {
        self.distrusted |= matches!(verdict, Verdict::Weak | Verdict::Invalid);
        self.result.reasons.push(Reason {
            verdict,
            message: message.into(),
        });
    }

    fn unmeasured(&mut self, what: &str) {
        let cause = self
            .result
            .first_fault
            .as_ref()
            .map(|fault| format!(": {fault}"))
            .unwrap_or_default();
        self.because(Verdict::Inconclusive, format!("{what}{cause}"));
    }

    /// Whether scores can be believed. If not, the target is neither passed nor blamed.
    fn preflight(&mut self) -> bool {
        let calibration = preflight::calibration(self.ledger, self.sheet, self.book);
        self.result.calibration = calibration.clone().ok().flatten();
        match calibration {
            Ok(Some(found)) if found.decision == Conformance::DoesNotMeet => {
                let (agreement, least) = (found.agreement.unwrap_or(0.0), found.min_agreement);
                let short =
                    || format!("it agrees with {agreement:.2} of the labels, and needs {least}");
                self.because(
                    Verdict::Weak,
                    format!(
                        "the judge is out of calibration: {}",
                        found.basis.unwrap_or_else(short)
                    ),
                );
                return false;
            }
            Ok(None) => {}
            Ok(Some(found)) if found.decision == Conformance::Meets => {}
            _ => {
                self.unmeasured("the judge could not be calibrated");
                return false;
            }
        }
        match preflight::witnesses(self.sheet, self.book) {
            Ok(Witnesses::Sound) => return true,
            Ok(Witnesses::Failed(message)) => self.because(Verdict::Invalid, message),
            _ => self.unmeasured("the witnesses could not be tried"),
        }
        false
    }

    fn hollow_answers(&mut self, cleared: bool) {
        let due = if self.sheet.plan.request.reaches(Stage::Preflight) {
            preflight::untested_hollow(self.sheet)
        } else {
            Vec::new()
        };
        let (mut accepted, mut untested, mut faulted) = (Vec::new(), Vec::new(), false);
        for hollow in &self.sheet.evaluation.hollow {
            match due
                .contains(&hollow.kind)
                .then(|| preflight::accepts_hollow(self.sheet, self.book, hollow.kind))
            {
                _ if hollow.accepted => accepted.push(hollow.kind.describe()),
                None => untested.push(hollow.kind.describe()),
                Some(Ok(Some(true))) => accepted.push(hollow.kind.describe()),
                Some(Ok(Some(false))) => {}
                Some(_) => faulted = true,
            }
        }
        let waived = self
            .sheet
            .evaluation
            .waiver("concern", "hollow-answer")
            .is_some();
        if !accepted.is_empty() {
            let message = format!(
                "the suite accepts {}: add an oracle that only real work can meet",
                accepted.join(", and ")
            );
            self.result
                .concerns
                .push(Note::new("hollow-answer", &message));
            if !waived {
                self.because(Verdict::Weak, message);
            }
        } else if faulted && cleared && !waived && self.result.trials.completed > 0 {
            self.unmeasured("the hollow answers could not be tried");
        } else if !untested.is_empty() {
            let message = format!(
                "only a judge or a program can reject {}; a whole run tests that",
                untested.join(", or ")
            );
            self.result
                .hints
                .push(Note::new("hollow-untested", message));
        }
    }

    fn thresholds(&mut self, apply: bool) {
        let Measures {
            values,
            mut standing,
        } = measures(self.sheet, self.book, |_| Arm::Clean);
        let gating = || self.result.cases.iter().filter(|case| !case.waived);
        let open: u32 = gating().map(|case| case.faults + case.skipped).sum();
        if gating().next().is_none() {
            // A waiver excuses a result, not the lack of any.
            if apply && self.result.trials.completed == 0 {
                self.unmeasured("no trial was measured");
            }
            self.result.measures = values;
            return;
        }
        let with = |decision| {
            values
                .iter()
                .filter(move |(_, measured)| measured.decision == Some(decision))
        };
        match standing {
            _ if !apply => standing = Conformance::Unmeasured,
            Conformance::Meets => {}
            Conformance::DoesNotMeet => {
                for (name, measured) in with(Conformance::DoesNotMeet) {
                    let (value, needed) = (
                        measured.value.map(shown).unwrap_or_default(),
                        measured.threshold.as_deref(),
                    );
                    self.because(
                        Verdict::Fail,
                        format!(
                            "{name} is {value}, and must be {}",
                            needed.unwrap_or_default()
                        ),
                    );
                }
                if !self
                    .result
                    .reasons
                    .iter()
                    .any(|reason| reason.verdict == Verdict::Fail)
                {
                    self.because(Verdict::Fail, "a threshold is missed");
                }
            }
            Conformance::Unmeasured if open > 0 => self.unmeasured(&format!(
                "{open} of {} trials went unmeasured",
                self.result.trials.expected
            )),
            Conformance::Unmeasured => {
                let bases = with(Conformance::Unmeasured).map(|(name, measured)| {
                    format!(
                        "{name}: {}",
                        measured.basis.as_deref().unwrap_or("no value")
                    )
                });
                self.because(
                    Verdict::Inconclusive,
                    format!(
                        "there is nothing to measure for {}",
                        bases.collect::<Vec<_>>().join("; ")
                    ),
                );
            }
        }
        (self.result.measures, self.result.target) = (values, standing);
    }

    fn floors(&mut self) {
        let classes = strength::classes(self.sheet, &self.result.probes);
        let caught_one = classes.values().any(|(strength, _)| strength.caught > 0);
        // With no floor there is no standard to meet, short of catching everything.
        let holds = |(strength, standing): &(Strength, Conformance)| match strength.decision {
            Decision::Undeclared => strength.caught == strength.total,
            _ => *standing == Conformance::Meets,
        };
        if caught_one && classes.values().all(holds) {
            self.result.trust = Conformance::Meets;
        }
        for (class, (strength, standing)) in classes {
            let floor = strength.floor.map(shown).unwrap_or_default();
            let basis = strength.basis.as_deref().unwrap_or_default();
            match standing {
                Conformance::Meets => {}
                Conformance::DoesNotMeet => self.because(
                    Verdict::Weak,
                    format!("the {class} floor of {floor} is missed: {basis}"),
                ),
                Conformance::Unmeasured => self.unmeasured(&format!(
                    "the {class} floor of {floor} is undecided, with {basis}"
                )),
            }
            self.result.strength.insert(class, strength);
        }
        let unmeasured = |probe: &ProbeResult| probe.state == ProbeState::Unmeasured;
        if self.sheet.plan.request.purpose == Purpose::Mutation
            && self.result.probes.iter().any(unmeasured)
        {
            self.unmeasured("some edits went unmeasured");
        }
    }

    fn canaries(&mut self) {
        let canaries = self
            .result
            .probes
            .iter()
            .filter(|probe| probe.class == ProbeClass::Canary && !probe.waived);
        for (id, state, reason) in canaries
            .map(|probe| (probe.id.clone(), probe.state, probe.reason))
            .collect::<Vec<_>>()
        {
            match (state, reason) {
                (ProbeState::Caught, _) => {}
                (ProbeState::Unmeasured, _) => self.unmeasured(&format!("the canary `{id}` went unmeasured")),
                // A failing target must be reported as that, and `invalid` would outrank it.
                (_, Some(Unqualified::CleanFails)) => {
                    self.because(Verdict::Weak, format!("the canary `{id}` has no case that passes clean"))
                }
                _ => self.because(
                    Verdict::Invalid,
                    format!("the canary `{id}` was not caught, so these trials do not measure the target"),
                ),
            }
        }
    }

    fn concerns_and_waivers(&mut self) {
        let evaluation = self.sheet.evaluation;
        for concern in &mut self.result.concerns {
            concern.waived = evaluation.waiver("concern", &concern.code).is_some();
        }
        let result = &*self.result;
        let cases = result
            .cases
            .iter()
            .filter(|case| case.waived)
            .map(|case| ("case", &case.id));
        let probes = result
            .probes
            .iter()
            .filter(|probe| probe.waived)
            .map(|probe| ("probe", &probe.id));
        let concerns = result
            .concerns
            .iter()
            .filter(|concern| concern.waived)
            .map(|concern| ("concern", &concern.code));
        let mut waivers: Vec<_> = cases
            .chain(probes)
            .chain(concerns)
            .filter_map(|(kind, id)| evaluation.waiver(kind, id))
            .collect();
        waivers.sort_by_key(|waiver| &waiver.item);
        waivers.dedup();
        let standing = result
            .concerns
            .iter()
            .filter(|concern| !concern.waived && concern.code != "hollow-answer");
        for message in standing
            .map(|concern| format!("{}: {}", concern.code, concern.message))
            .collect::<Vec<_>>()
        {
            self.because(Verdict::Concerns, message);
        }
        for waiver in waivers {
            self.because(
                Verdict::Waived,
                format!(
                    "{} is waived until {} by {}: {}",
                    waiver.item, waiver.expires, waiver.owner, waiver.reason
                ),
            );
            self.result.waivers.push(waiver.clone());
        }
    }
}

/// Enough digits that a value just short of a bound does not look equal to it.
fn shown(value: f64) -> String {
    format!("{value:.6}")
        .trim_end_matches('0')
        .trim_end_matches('.')
        .to_owned()
}
