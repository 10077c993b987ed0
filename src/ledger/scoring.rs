//! Reduces one trial's evidence to what the ledger keeps of it.

use std::collections::BTreeSet;

use super::{
    Arm, ScoredTrial, TrialKey,
    hollow::suite_for_hollow_probes,
    scores::{Effort, Flag, WatchedFile},
    suite_for_hollow_answers,
};
use crate::{
    format::{
        Contract, Evaluation, Evidence, Fault, FaultClass, Observation, Oracle, ProbeIndex,
        Request, Suite,
    },
    oracle::{Outcome, Scorer},
    store::LogOffset,
};

/// A probe's own oracles that apply to one trial.
#[derive(Clone, Copy, Default)]
pub struct ProbeOracles<'p> {
    pub signature: Option<&'p Oracle>,
    pub naive: Option<&'p Oracle>,
}

/// Whether the trials of an arm count in `assertion_rate`. In any other, the first failure is all that matters.
pub fn needs_all_assertions(scorer: &Scorer, arm: Arm) -> bool {
    match arm {
        Arm::Clean | Arm::Against => scorer.measures_assertions(),
        Arm::Hollow(_) => scorer.has_assertion_threshold(),
        _ => false,
    }
}

/// Scores the trials of every arm of one evaluation.
pub struct ArmScorer<'p> {
    contract: &'p Contract,
    hollow_suite: Suite,
    hollow_probe_suite: Suite,
    /// The files that the selected probes change, in ascending order.
    watched_files: Vec<&'p str>,
    /// The selected probes that have a `signature`.
    signatures: Vec<(ProbeIndex, &'p Oracle)>,
    /// Whether the evaluation may be set beside another arm, runner, model or prompt.
    keeps_effort: bool,
}

impl<'p> ArmScorer<'p> {
    pub fn new(request: &Request, evaluation: &'p Evaluation, contract: &'p Contract) -> Self {
        let suite = &evaluation.suite;
        let mut watched_files = BTreeSet::new();
        let mut signatures = Vec::new();
        for planned in &evaluation.probes {
            watched_files.extend(planned.files.iter().map(String::as_str));
            if let Some(signature) = &contract.probe(planned.index).signature {
                signatures.push((planned.index, signature));
            }
        }
        Self {
            contract,
            hollow_suite: suite_for_hollow_answers(&evaluation.suite),
            hollow_probe_suite: suite_for_hollow_probes(&evaluation.suite),
            watched_files: watched_files.into_iter().collect(),
            signatures,
            keeps_effort: suite.against.is_some()
                || suite.runners.len() > 1
                || suite.variant.is_some()
                || !request.more_models.is_empty(),
        }
    }

    pub fn hollow_scorer(&self) -> Scorer<'_> {
        Scorer::new(&self.hollow_suite, self.contract)
    }

    pub fn probe_oracles(&self, arm: Arm) -> ProbeOracles<'p> {
        let Some(index) = arm.probe() else {
            return ProbeOracles::default();
        };
        let probe = self.contract.probe(index);
        // `naive` only decides which case is the witness, so the later arms do not ask it.
        let naive = if arm == Arm::Edited(index) {
            probe.naive()
        } else {
            None
        };
        ProbeOracles {
            signature: probe.signature.as_ref(),
            naive,
        }
    }

    /// Whether the trial opened one of `files`, or `None` if that is not known or there are none.
    pub fn opened(&self, trial: &ScoredTrial, files: &[String]) -> Option<bool> {
        if !trial.audited || files.is_empty() {
            return None;
        }
        Some(self.opened_flags(files).any(|flag| trial.has_flag(flag)))
    }

    pub fn score(&self, scorer: &Scorer, key: TrialKey, evidence: &Evidence) -> ScoredTrial {
        let evidence = evidence.as_result();
        let mut score = match (key.example(), key.arm) {
            (Some(example), _) => scorer.score_trial(&scorer.example(example).0, evidence),
            (None, Arm::Solution) => scorer.score_solution(self.contract.case(key.case), evidence),
            (None, Arm::Hollow(_)) => self
                .hollow_scorer()
                .score_trial(self.contract.case(key.case), evidence),
            (None, arm) if self.is_hollow_probe(arm) => {
                Scorer::new(&self.hollow_probe_suite, self.contract)
                    .score_trial(self.contract.case(key.case), evidence)
            }
            (None, _) => scorer.score_trial(self.contract.case(key.case), evidence),
        };
        if !needs_all_assertions(scorer, key.arm) {
            score.assertions = None;
        }
        let mut trial = ScoredTrial {
            score,
            effort: None,
            skill: evidence
                .ok()
                .and_then(|observation| observation.skill.clone()),
            offset: LogOffset::default(),
            reused: false,
            duration_ms: 0,
            audited: false,
            undecided: false,
            flags: Box::default(),
        };
        if self.keeps_effort {
            trial.effort = effort(scorer.suite, evidence).map(Box::new);
        }
        match evidence {
            Ok(observation) if key.arm == Arm::Calibration => {
                trial.score.outcome = calibration_outcome(observation)
            }
            Ok(_) if key.arm == Arm::Solution => {}
            Ok(observation) => self.add_flags(scorer, key, observation, &mut trial),
            Err(_) => {}
        }
        trial
    }

    fn is_hollow_probe(&self, arm: Arm) -> bool {
        arm.probe()
            .is_some_and(|probe| self.contract.probe(probe).is_hollow())
    }

    fn add_flags(
        &self,
        scorer: &Scorer,
        key: TrialKey,
        observation: &Observation,
        trial: &mut ScoredTrial,
    ) {
        let case = self.contract.case(key.case);
        let opened = observation.opened.as_deref().unwrap_or_default();
        let mut flags: Vec<_> = self.opened_flags(opened).collect();
        if let Some(probe) = key.arm.probe() {
            let oracles = self.probe_oracles(key.arm);
            match oracles
                .signature
                .map(|oracle| scorer.holds(oracle, case, observation))
            {
                Some(Ok(true)) => flags.push(Flag::Signature(probe)),
                Some(Err(_)) => trial.undecided = true,
                _ => {}
            }
            match oracles
                .naive
                .map(|oracle| scorer.holds(oracle, case, observation))
            {
                Some(Ok(false)) => flags.push(Flag::NaiveRejects),
                Some(Err(_)) => trial.undecided = true,
                _ => {}
            }
        } else {
            // No judge is asked about a signature here. The restored trials settle those that need one.
            for (probe, signature) in &self.signatures {
                if scorer.holds(signature, case, observation) == Ok(true) {
                    flags.push(Flag::Signature(*probe));
                }
            }
        }
        flags.sort_unstable();
        trial.flags = flags.into();
        trial.audited = observation.opened.is_some();
    }

    /// A flag for each of `paths` that is watched.
    fn opened_flags(&self, paths: &[String]) -> impl Iterator<Item = Flag> {
        paths
            .iter()
            .filter_map(|path| self.watched_files.binary_search(&path.as_str()).ok())
            .map(|position| Flag::Opened(WatchedFile(position as u32)))
    }
}

/// A trial that ran out of time took all of it. Without those, the slowest target could look the quickest.
fn effort(suite: &Suite, evidence: Result<&Observation, &Fault>) -> Option<Effort> {
    match evidence {
        Ok(observation) => Some(Effort {
            usage: observation.usage(),
            duration_ms: observation.duration_ms,
        }),
        Err(fault) if fault.class == FaultClass::Timeout => Some(Effort {
            usage: None,
            duration_ms: suite.timeout.as_millis() as u64,
        }),
        Err(_) => None,
    }
}

/// An example may well fail the contract's other oracles. All that matters is whether the judge replied.
fn calibration_outcome(observation: &Observation) -> Outcome {
    match observation
        .replies
        .values()
        .find_map(|reply| reply.as_ref().err())
    {
        Some(fault) => Outcome::Fault(Box::new(fault.clone())),
        None => Outcome::Passed,
    }
}
