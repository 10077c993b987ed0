//! Stage 5: performs one trial of any arm, and puts its evidence in the log and its score in the ledger.

mod ask;
mod observe;

use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, Ordering},
};

use super::{
    Arm, Checked, Sheet, TrialKey,
    budget::Budget,
    digest::{sent_digest, verify_digest},
    hollow::pretend,
    lab::Lab,
    ledger::Entry,
    recall::Recall,
    result::Mode,
};
use crate::{
    digest::Digest,
    error::Error,
    format::{Case, Fault, FaultClass, Observation, ProbeKind, Verification},
    manifest::LoadedContract,
    oracle::Outcome,
    sandbox::FileTree,
    store::{Evidence, Log, Record, TrialName, TrialRecord},
};

/// What all trials of a run share.
pub struct Bench<'a> {
    pub checked: &'a Checked,
    pub lab: &'a Lab,
    pub log: &'a Log,
    pub budget: &'a Budget,
    pub recall: &'a Recall,
    /// Answers that were collected by hand.
    pub given: &'a HashMap<TrialName, Observation>,
    pub cancelled: &'a AtomicBool,
}

impl Bench<'_> {
    /// Stores nothing of a trial that an interruption spoiled.
    pub fn perform(&self, sheet: &Sheet, key: TrialKey) -> Result<(), Error> {
        let example =
            (key.arm == Arm::Calibration).then(|| sheet.scorer.example(key.case as usize));
        let case = example
            .as_ref()
            .map_or_else(|| sheet.case(key.case), |(case, _)| case);
        let loaded = &self.checked.project.contracts[&sheet.evaluation.suite.contract];
        let plant = |probe: u32| self.checked.plant(&sheet.evaluation.suite, probe);
        let tree = self.checked.tree.under(&loaded.layer(&case.files));
        let tree = match key.arm {
            Arm::Edited(probe) | Arm::Planted(probe) => tree.under(&plant(probe).wrong),
            Arm::Restored(probe) => tree.under(&plant(probe).right),
            _ => tree,
        };
        let given = example
            .as_ref()
            .map(|(_, seen)| Ok(seen.clone()))
            .or_else(|| self.given(sheet, key, &tree));
        Attempt {
            bench: self,
            sheet,
            key,
            case,
            loaded,
            tree,
            given,
        }
        .perform()
    }

    /// The answer of a trial that does not launch the target.
    fn given(
        &self,
        sheet: &Sheet,
        key: TrialKey,
        tree: &FileTree,
    ) -> Option<Result<Observation, Fault>> {
        let (contract, case) = (sheet.contract, sheet.case(key.case));
        match (
            key.arm,
            key.arm.probe().map(|probe| &sheet.probe(probe).kind),
        ) {
            (Arm::Hollow(kind), _) => Some(Ok(kind.observation(contract, case, tree))),
            (_, Some(ProbeKind::Hollow { answer, files, .. })) => {
                Some(Ok(pretend(contract, case, tree, files, |_| answer.clone())))
            }
            _ if sheet.evaluation.mode == Mode::Manual => {
                let missing = || {
                    Fault::new(
                        FaultClass::MissingArtifact,
                        "no reply was saved for this bundle",
                    )
                };
                Some(
                    self.given
                        .get(&sheet.name(key))
                        .cloned()
                        .ok_or_else(missing),
                )
            }
            _ => None,
        }
    }

    fn now_ms(&self) -> u64 {
        self.checked.began.elapsed().as_millis() as u64
    }
}

struct Attempt<'a> {
    bench: &'a Bench<'a>,
    sheet: &'a Sheet<'a>,
    key: TrialKey,
    case: &'a Case,
    loaded: &'a LoadedContract,
    /// The files as this arm sees them.
    tree: FileTree,
    given: Option<Result<Observation, Fault>>,
}

impl Attempt<'_> {
    fn perform(&self) -> Result<(), Error> {
        let (identity, started_ms) = (self.identity(), self.bench.now_ms());
        let mut record = Box::new(TrialRecord {
            name: self.sheet.name(self.key),
            identity,
            referee: None,
            reused: None,
            launches: 0,
            spent: None,
            started_ms,
            ended_ms: started_ms,
            evidence: Evidence::Observed(Observation::default()),
        });
        if let Some(earlier) = self
            .bench
            .recall
            .find(identity)
            .find_map(|earlier| self.salvage(earlier))
        {
            (record.evidence, record.reused, record.referee) =
                (earlier.evidence, earlier.reused, earlier.referee);
        } else {
            let observed = self.observe(&mut record);
            // The interruption itself may have ended the target.
            if self.bench.cancelled.load(Ordering::SeqCst)
                && !observed.as_ref().is_ok_and(ended_by_itself)
            {
                return Ok(());
            }
            record.evidence =
                self.redact(observed.map_or_else(Evidence::Fault, Evidence::Observed));
        }
        loop {
            let questions = record
                .evidence
                .as_result()
                .map(|seen| self.questions(seen))
                .unwrap_or_default();
            let paid_for = record.launches > 0 || record.spent.is_some();
            // What has been paid for is stored before the next wait, so that a kill loses none of it.
            if questions.is_empty() || (paid_for && self.sheet.evaluation.live) {
                record = self.store(record)?;
                if questions.is_empty() {
                    return Ok(());
                }
                (record.launches, record.spent) = (0, None);
            }
            let reply = self.ask(&questions[0], &mut record);
            if self.bench.cancelled.load(Ordering::SeqCst) && reply.is_err() {
                return self.store(record).map(drop);
            }
            if let Evidence::Observed(observation) = &mut record.evidence {
                observation
                    .replies
                    .insert(questions[0].key, self.bench.lab.secrets.scrub(reply));
                record.referee = Some(self.referee());
            }
        }
    }

    /// Redaction must not turn a leak into a pass, so the oracles get one look before it.
    fn redact(&self, evidence: Evidence) -> Evidence {
        let secrets = &self.bench.lab.secrets;
        if secrets.is_empty() {
            return evidence;
        }
        let outcome = |evidence: &Evidence| {
            self.sheet
                .scorer
                .trial(self.case, evidence.as_result())
                .outcome
        };
        let mut redacted = secrets.scrub(evidence.clone());
        if redacted != evidence
            && let Outcome::Failed(check) = outcome(&evidence)
            && !matches!(outcome(&redacted), Outcome::Failed(_))
            && let Evidence::Observed(observation) = &mut redacted
        {
            observation.failed_unredacted = Some(check.place.to_string());
        }
        redacted
    }

    fn store(&self, mut record: Box<TrialRecord>) -> Result<Box<TrialRecord>, Error> {
        record.ended_ms = self.bench.now_ms();
        let entry = self.sheet.score(self.key, &record.evidence);
        let line = Record::Trial(record);
        let offset = self.bench.log.append(&line)?;
        let Record::Trial(record) = line else {
            unreachable!("it was just wrapped")
        };
        // A trial that took a second is worth making it outlive a power cut.
        if record.ended_ms - record.started_ms >= 1000 {
            self.bench.log.sync_soon()?;
        }
        self.sheet.enter(self.key, entry, &record, offset);
        Ok(record)
    }

    /// Everything that could change what the target does. The oracles are no part of it.
    fn identity(&self) -> Digest {
        let (evaluation, contract) = (self.sheet.evaluation, self.sheet.contract);
        let suite = &evaluation.suite;
        let name = self.sheet.name(self.key);
        let verify = [&contract.verify, &self.case.verify];
        let verify = verify.iter().any(|programs| !programs.is_empty()).then(|| {
            (
                verify.map(|programs| verify_digest(self.loaded, programs)),
                &self.case.input,
                &self.case.data,
            )
        });
        Digest::of_json(&(
            (
                name,
                evaluation.digests.workspace,
                evaluation.runner.digest,
                self.sheet.plan.confinement,
            ),
            (&suite.capabilities, suite.limits, &suite.subjects),
            &self.bench.checked.project.manifest.workspace.provision,
            (
                sent_digest(contract, self.case, &self.tree),
                self.tree.layer.digest(),
                verify,
                &self.given,
            ),
        ))
    }

    fn referee(&self) -> Digest {
        let evaluation = self.sheet.evaluation;
        Digest::of_json(&(
            evaluation.digests.referee,
            evaluation.judge.as_ref().map(|judge| judge.digest),
        ))
    }

    /// An earlier trial is worth having if it is measured, or lacks only replies.
    fn salvage(&self, mut earlier: TrialRecord) -> Option<TrialRecord> {
        let Evidence::Observed(observation) = &mut earlier.evidence else {
            return None;
        };
        // The timeout is no part of the identity, so that raising it costs only the trials that ran out of time.
        if u128::from(observation.duration_ms) > self.sheet.evaluation.suite.timeout.as_millis() {
            return None;
        }
        let same_referee = earlier.referee == Some(self.referee());
        observation
            .replies
            .retain(|_, reply| same_referee && reply.is_ok());
        let unasked = !self.questions(observation).is_empty();
        (unasked || Entry::is_measured(&self.sheet.score(self.key, &earlier.evidence)))
            .then_some(earlier)
    }
}

fn ended_by_itself(observation: &Observation) -> bool {
    let verified = |verification| !matches!(verification, &Verification::Fault(_));
    observation.turns.iter().all(|turn| !turn.crashed())
        && observation.verify.values().all(verified)
}
