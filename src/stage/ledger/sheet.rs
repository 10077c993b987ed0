//! Names, scores and enters one evaluation's trials.

use std::{
    collections::BTreeSet,
    sync::{OnceLock, RwLock, RwLockReadGuard},
};

use super::book::{Arm, Book, Entry, Mark, TrialKey};
use crate::{
    format::{
        Case, Contract, DenialKind, Observation, Oracle, Probe, ProbeKind, Split, Suite, Usage,
    },
    oracle::{Outcome, Scorer},
    stage::{
        Evaluation, Plan,
        candidates::Candidates,
        hollow::{self, HollowKind},
    },
    store::{ArmKind, Evidence, TrialName, TrialRecord},
};

/// Indexes sorted by their ids, made on first use.
#[derive(Default)]
struct ById(OnceLock<Vec<u32>>);

impl ById {
    fn find<'a>(
        &self,
        id: &str,
        all: impl Iterator<Item = u32>,
        id_of: impl Fn(u32) -> &'a str,
    ) -> Option<u32> {
        let sorted = self.0.get_or_init(|| {
            let mut all: Vec<_> = all.collect();
            all.sort_by_key(|index| id_of(*index));
            all
        });
        sorted
            .binary_search_by_key(&id, |index| id_of(*index))
            .ok()
            .map(|position| sorted[position])
    }
}

/// One evaluation: its plan, and its book.
pub struct Sheet<'p> {
    pub plan: &'p Plan,
    pub evaluation: &'p Evaluation,
    pub contract: &'p Contract,
    pub scorer: Scorer<'p>,
    pub(in crate::stage) candidates: Candidates,
    pub(in crate::stage) first_trial: OnceLock<Option<TrialKey>>,
    /// For built-in hollow answers.
    pub(in crate::stage) rejecting: Suite,
    /// The files that probes change, sorted.
    watched: Vec<&'p str>,
    signed: Vec<u32>,
    book: RwLock<Book>,
    cases_by_id: ById,
    probes_by_id: ById,
}

impl<'p> Sheet<'p> {
    pub(super) fn new(plan: &'p Plan, evaluation: &'p Evaluation) -> Self {
        let contract = plan.contract(evaluation);
        let watched: BTreeSet<_> = evaluation
            .probes
            .iter()
            .flat_map(|probe| &probe.files)
            .map(String::as_str)
            .collect();
        let probes = evaluation.probes.iter().map(|probe| probe.index);
        Self {
            plan,
            evaluation,
            contract,
            scorer: Scorer::new(&evaluation.suite, contract),
            candidates: Candidates::new(contract),
            first_trial: OnceLock::new(),
            rejecting: hollow::rejecting(&evaluation.suite),
            watched: watched.into_iter().collect(),
            signed: probes
                .filter(|&probe| contract.probes[probe as usize].signature.is_some())
                .collect(),
            book: RwLock::new(Book {
                repetitions: evaluation.suite.repetitions,
                ..Book::default()
            }),
            cases_by_id: ById::default(),
            probes_by_id: ById::default(),
        }
    }

    pub fn book(&self) -> RwLockReadGuard<'_, Book> {
        self.book.read().expect("book-keeping does not panic")
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut Book)) {
        change(&mut self.book.write().expect("book-keeping does not panic"));
    }

    pub fn case(&self, index: u32) -> &'p Case {
        &self.contract.cases[index as usize]
    }

    pub fn probe(&self, index: u32) -> &'p Probe {
        &self.contract.probes[index as usize]
    }

    pub fn case_index(&self, id: &str) -> Option<u32> {
        self.cases_by_id
            .find(id, self.evaluation.cases.iter().copied(), |case| {
                &self.case(case).id
            })
    }

    pub fn probe_index(&self, id: &str) -> Option<u32> {
        self.probes_by_id.find(
            id,
            self.evaluation.probes.iter().map(|probe| probe.index),
            |probe| &self.probe(probe).id,
        )
    }

    /// The selected cases that this run, or this shard, scores.
    pub fn own_cases(&self) -> impl Iterator<Item = u32> + Clone {
        self.evaluation
            .cases
            .iter()
            .copied()
            .filter(|&case| self.plan.owns(&self.case(case).id))
    }

    /// The arm in which `shard` sees a case clean.
    pub fn clean_arm(&self, case: u32, shard: u32) -> Arm {
        if self.plan.owner(&self.case(case).id) == shard {
            Arm::Clean
        } else {
            Arm::Survey { shard }
        }
    }

    pub fn repeated(&self, arm: Arm, case: u32) -> impl Iterator<Item = TrialKey> + Clone + use<> {
        (1..=self.evaluation.suite.repetitions).map(move |repetition| TrialKey {
            arm,
            case,
            repetition,
        })
    }

    /// Whether the trial opened one of `files`; `None` if that is not known.
    pub fn opened(&self, entry: &Entry, files: &[String]) -> Option<bool> {
        let mut watched = files
            .iter()
            .filter_map(|file| self.watched.binary_search(&file.as_str()).ok());
        entry.audited.then(|| {
            watched.any(|file| {
                entry
                    .marks
                    .binary_search(&Mark::Opened(file as u32))
                    .is_ok()
            })
        })
    }

    pub fn is_held_out(&self, key: TrialKey) -> bool {
        key.arm != Arm::Calibration && self.case(key.case).split == Split::HeldOut
    }

    pub fn name(&self, key: TrialKey) -> TrialName {
        let probe = key.arm.probe().map(|probe| self.probe(probe).id.clone());
        let (arm, of) = match key.arm {
            Arm::Clean => (ArmKind::Clean, None),
            Arm::Survey { shard } => (ArmKind::Survey, Some(shard.to_string())),
            Arm::Repeat => (ArmKind::Repeat, None),
            Arm::Edited(_) => (ArmKind::Edited, probe),
            Arm::Restored(_) => (ArmKind::Restored, probe),
            Arm::Planted(_) => (ArmKind::Planted, probe),
            Arm::Hollow(kind) => (ArmKind::Hollow, Some(kind.to_string())),
            Arm::Calibration => (ArmKind::Calibration, None),
        };
        let case = if arm == ArmKind::Calibration {
            (key.case + 1).to_string()
        } else {
            self.case(key.case).id.clone()
        };
        let (suite, runner) = (
            self.evaluation.suite.id.clone(),
            self.evaluation.runner.name.clone(),
        );
        TrialName {
            suite,
            runner,
            case,
            arm,
            of,
            repetition: key.repetition,
        }
    }

    /// `None` if this evaluation has no such trial.
    pub fn key(&self, name: &TrialName) -> Option<TrialKey> {
        let of = name.of.as_deref().unwrap_or_default();
        let probe = || self.probe_index(of);
        let arm = match name.arm {
            ArmKind::Clean => Arm::Clean,
            ArmKind::Survey => Arm::Survey {
                shard: of.parse().ok()?,
            },
            ArmKind::Repeat => Arm::Repeat,
            ArmKind::Edited => Arm::Edited(probe()?),
            ArmKind::Restored => Arm::Restored(probe()?),
            ArmKind::Planted => Arm::Planted(probe()?),
            ArmKind::Hollow => Arm::Hollow(
                HollowKind::ALL
                    .into_iter()
                    .find(|kind| kind.to_string() == of)?,
            ),
            ArmKind::Calibration => Arm::Calibration,
        };
        let (case, repetitions) = if arm == Arm::Calibration {
            let judge = self.contract.judge.as_ref()?;
            let example = name.case.parse::<u32>().ok()?.checked_sub(1)?;
            (
                ((example as usize) < judge.calibration.len()).then_some(example)?,
                judge.attempts,
            )
        } else {
            (
                self.case_index(&name.case)?,
                self.evaluation.suite.repetitions,
            )
        };
        (1..=repetitions)
            .contains(&name.repetition)
            .then_some(TrialKey {
                arm,
                case,
                repetition: name.repetition,
            })
    }

    /// The probe's own oracles that apply in this arm: its `signature` and its `naive`.
    pub fn probe_oracles(&self, arm: Arm) -> [Option<&'p Oracle>; 2] {
        let Some(probe) = arm.probe().map(|probe| self.probe(probe)) else {
            return [None, None];
        };
        match (&probe.kind, arm) {
            (ProbeKind::Hollow { naive, .. }, Arm::Edited(_)) => {
                [probe.signature.as_ref(), naive.as_deref()]
            }
            _ => [probe.signature.as_ref(), None],
        }
    }

    pub fn score(&self, key: TrialKey, evidence: &Evidence) -> Entry {
        let scored = match key.arm {
            Arm::Calibration => self.scorer.trial(
                &self.scorer.example(key.case as usize).0,
                evidence.as_result(),
            ),
            Arm::Hollow(_) => Scorer::new(&self.rejecting, self.contract)
                .trial(self.case(key.case), evidence.as_result()),
            _ => self.scorer.trial(self.case(key.case), evidence.as_result()),
        };
        let mut entry = Entry {
            scored,
            offset: 0,
            reused: false,
            audited: false,
            undecided: false,
            marks: [].into(),
        };
        match evidence {
            Evidence::Observed(observation) if key.arm == Arm::Calibration => {
                // The example may fail the other oracles; only the judge's replies matter here.
                let fault = observation
                    .replies
                    .values()
                    .find_map(|reply| reply.clone().err());
                entry.scored.outcome =
                    fault.map_or(Outcome::Passed, |fault| Outcome::Fault(fault.into()));
            }
            Evidence::Observed(observation) => self.mark(key, observation, &mut entry),
            Evidence::Fault(_) => {}
        }
        entry
    }

    fn mark(&self, key: TrialKey, observation: &Observation, entry: &mut Entry) {
        let opened = observation.opened.iter().flatten();
        let watched = opened.filter_map(|path| self.watched.binary_search(&path.as_str()).ok());
        let mut marks: Vec<_> = watched.map(|file| Mark::Opened(file as u32)).collect();
        let holds = |oracle| self.scorer.holds(oracle, self.case(key.case), observation);
        if let Some(probe) = key.arm.probe() {
            let [signature, naive] = self.probe_oracles(key.arm).map(|oracle| oracle.map(holds));
            entry.undecided = [&signature, &naive]
                .iter()
                .any(|answer| matches!(answer, Some(Err(_))));
            marks.extend(matches!(signature, Some(Ok(true))).then_some(Mark::Signature(probe)));
            marks.extend(matches!(naive, Some(Ok(false))).then_some(Mark::NaiveRejects));
        } else {
            // No judge is asked about a signature here; the restored trials settle those.
            let shows = |probe: &&u32| {
                self.probe(**probe)
                    .signature
                    .as_ref()
                    .is_some_and(|s| holds(s) == Ok(true))
            };
            marks.extend(
                self.signed
                    .iter()
                    .filter(shows)
                    .map(|probe| Mark::Signature(*probe)),
            );
        }
        marks.sort_unstable();
        (entry.marks, entry.audited) = (marks.into(), observation.opened.is_some());
    }

    pub fn enter(&self, key: TrialKey, entry: Entry, record: &TrialRecord, offset: u64) {
        let entry = Entry {
            offset,
            reused: record.reused.is_some(),
            ..entry
        };
        let denied = record
            .evidence
            .as_result()
            .map_or_else(|fault| &fault.denied, |observation| &observation.denied);
        let breaches = denied
            .iter()
            .filter(|denial| denial.kind == DenialKind::Withheld);
        let spent = record.spent.map(|usage| Usage {
            cost: usage.cost.map(|cost| (cost * 1e9).round()),
            ..usage
        });
        self.update(|book| {
            book.launches += u64::from(record.launches);
            book.spent = Usage::total([book.spent, spent]);
            let (first, last) = book.span_ms.unwrap_or((u64::MAX, 0));
            book.span_ms = Some((first.min(record.started_ms), last.max(record.ended_ms)));
            book.breaches
                .extend(breaches.map(|denial| denial.what.clone()));
            if key.arm != Arm::Clean {
                book.others.insert(key, entry);
                return;
            }
            if let (Evidence::Observed(observation), true) = (&record.evidence, entry.is_measured())
            {
                book.served_models.extend(
                    observation
                        .turns
                        .iter()
                        .filter_map(|turn| turn.model.clone()),
                );
                // Hints quote what they saw, so they see nothing that is held out.
                if !self.is_held_out(key) {
                    book.shapes.add(self.case(key.case), observation);
                }
            }
            if book.clean.is_empty() {
                book.clean.resize_with(
                    self.contract.cases.len() * book.repetitions as usize,
                    || None,
                );
            }
            let slot = book.slot(key);
            book.clean[slot] = Some(entry);
        });
    }
}
