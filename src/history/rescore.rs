//! `score --current`: a run's stored evidence under today's oracles and thresholds.

use std::collections::HashSet;

use super::{ScoredRun, StoredRun, staleness};
use crate::{
    digest::Digest,
    error::Error,
    format::{
        Contract, Evaluation, Evidence, Plan, Probe, ProbeKind, TrialRecord, result::Digests,
    },
    ledger::Ledger,
    stage::aggregate,
};

/// The run's plan, with the contracts, thresholds and waivers of `today`, a new plan for the same request.
pub fn current_plan(run: &StoredRun, today: Plan) -> Result<Plan, Error> {
    let mut evaluations = Vec::new();
    for then in &run.plan.evaluations {
        let updated = current_evaluation(then, &today).map_err(|why| {
            Error::Invalid(format!(
                "run {} is stale for suite `{}`: {why}; run it again",
                run.folder.id(),
                then.suite.id
            ))
        })?;
        evaluations.push(updated);
    }
    Ok(Plan {
        evaluations,
        contracts: today.contracts,
        deferred: today.deferred,
        subjects: today.subjects,
        warnings: today.warnings,
        ..run.plan.clone()
    })
}

/// Today's version of an evaluation, except in what says how its answers were got. An error says why there is none.
fn current_evaluation(then: &Evaluation, today: &Plan) -> Result<Evaluation, String> {
    let same = today
        .evaluations
        .iter()
        .find(|now| now.suite.id == then.suite.id && now.runner.name == then.runner.name);
    let mut now = same.ok_or("it is gone")?.clone();
    let changed =
        staleness::changed_questions(&then.digests, &now.digests, then.declared, now.declared);
    if !changed.is_empty() {
        return Err(format!("its {} have changed", changed.join(" and ")));
    }
    if today.contract(&now).has_verify() {
        if then.digests.workspace != now.digests.workspace {
            return Err(
                "the project has changed, and its `verify` programs may load any file".into(),
            );
        }
        // Only 0.1.0 stored none.
        if then.declared.is_none() {
            return Err("nothing in it shows that its `verify` programs ran their tests".into());
        }
    }
    let mut referee = now.digests.referee;
    // An oracle program may load any file of the project, so its old replies hold only for the old project.
    if then.digests.workspace != now.digests.workspace && today.contract(&now).has_oracle_programs()
    {
        referee = Digest::of_json(&(referee, now.digests.workspace));
    }
    now.digests = Digests {
        contract: now.digests.contract,
        referee,
        ..then.digests
    };
    now.settings = then.settings;
    now.runner = then.runner.clone();
    now.user = then.user.clone();
    now.mode = then.mode;
    now.live = then.live;
    now.suite.repetitions = then.suite.repetitions;
    now.suite.against = then.suite.against.clone();
    now.against_commit = then.against_commit.clone();
    now.sampling = then.sampling;
    now.probe_runners = then.probe_runners.clone();
    Ok(now)
}

/// Scores the evidence under a [`current_plan`]. What only a new launch or reply could tell is unmeasured.
pub fn score_under<'p>(run: &StoredRun, plan: &'p Plan) -> Result<ScoredRun<'p>, Error> {
    let ledger = Ledger::with_log(plan, run.log.clone());
    let unchanged = Unchanged::between(&run.plan, plan);
    let (closing, stored) = run.replay_into(&ledger, |record| unchanged.keeps(&ledger, record))?;
    let result = aggregate::of_ledger(&ledger, closing, stored.seal);
    Ok(ScoredRun { ledger, result })
}

/// The parts of an old plan whose stored trials and replies still hold.
#[derive(Default)]
struct Unchanged<'p> {
    /// The ids of a suite and of its probe that plants the same defect as it did.
    probes: HashSet<(&'p str, &'p str)>,
    /// The ids of the suites that have the same judge and oracle programs.
    referees: HashSet<&'p str>,
}

impl<'p> Unchanged<'p> {
    fn between(old: &Plan, new: &'p Plan) -> Self {
        let mut unchanged = Self::default();
        for (then, now) in old.evaluations.iter().zip(&new.evaluations) {
            let old_defects = defects(old.contract(then));
            for probe in &new.contract(now).probes {
                if old_defects.contains(&defect_digest(probe)) {
                    unchanged.probes.insert((&now.suite.id, &probe.id));
                }
            }
            if then.digests.referee == now.digests.referee
                && !staleness::referee_changed(then.declared, now.declared)
            {
                unchanged.referees.insert(&now.suite.id);
            }
        }
        unchanged
    }

    /// Drops the record's outdated replies, and says whether the rest of it still holds.
    fn keeps(&self, ledger: &Ledger, record: &mut TrialRecord) -> bool {
        let suite = record.name.suite.as_str();
        if let Evidence::Observed(observation) = &mut record.evidence
            && !self.referees.contains(suite)
        {
            observation.replies.clear();
        }
        let Some((state, key)) = ledger.locate(&record.name) else {
            return false;
        };
        if let Evidence::Observed(observation) = &record.evidence
            && !observation.holds_under(state.evaluation.digests.contract)
        {
            return false;
        }
        key.arm
            .probe()
            .is_none_or(|probe| self.probes.contains(&(suite, &state.probe(probe).id)))
    }
}

fn defects(contract: &Contract) -> HashSet<Digest> {
    contract.probes.iter().map(defect_digest).collect()
}

/// The digest of a probe's id and of what it plants. Its oracles are scored afresh, and so are left out.
fn defect_digest(probe: &Probe) -> Digest {
    let mut kind = probe.kind.clone();
    if let ProbeKind::Hollow { naive, .. } = &mut kind {
        *naive = None;
    }
    Digest::of_json(&(&probe.id, kind))
}
