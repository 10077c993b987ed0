//! `score --current`: stored evidence under today's oracles.

use std::collections::HashSet;

use super::{
    Evaluation, Ledger, Plan, Stored, aggregate, check,
    digest::has_oracle_programs,
    result::{Digests, RunResult},
};
use crate::{
    digest::Digest,
    error::Error,
    manifest::Project,
    store::{Evidence, TrialRecord},
};

/// What has changed, of the things that shaped the answers and that no scorer can make up for.
pub fn outdated(then: &Digests, now: &Digests) -> Vec<&'static str> {
    let parts = [
        ("prompts", then.prompts == now.prompts),
        ("fixtures", then.fixtures == now.fixtures),
        ("verify programs", then.verify == now.verify),
    ];
    parts
        .into_iter()
        .filter(|(_, same)| !same)
        .map(|(name, _)| name)
        .collect()
}

impl Stored {
    /// This run's plan with today's contracts, thresholds and waivers.
    pub fn current_plan(&self, project: Project) -> Result<Plan, Error> {
        let today = check(project, &self.plan.request)?.plan;
        let refuse = |then: &Evaluation, why: String| {
            Error::Invalid(format!(
                "run {} is stale for suite `{}`: {why}; run it again",
                self.folder.id(),
                then.suite.id
            ))
        };
        let mut evaluations = Vec::new();
        for then in &self.plan.evaluations {
            let same = |now: &&Evaluation| {
                now.suite.id == then.suite.id && now.runner.name == then.runner.name
            };
            let mut now = today
                .evaluations
                .iter()
                .find(same)
                .ok_or_else(|| refuse(then, "it is gone".into()))?
                .clone();
            let changed = outdated(&then.digests, &now.digests);
            if !changed.is_empty() {
                return Err(refuse(
                    then,
                    format!("its {} have changed", changed.join(" and ")),
                ));
            }
            // An oracle program may load any file of the project, so its old replies hold only for the old project.
            let moved = then.digests.workspace != now.digests.workspace
                && has_oracle_programs(today.contract(&now));
            let referee = if moved {
                Digest::of_json(&(now.digests.referee, now.digests.workspace))
            } else {
                now.digests.referee
            };
            // The rest say what was measured, and that is still what it was.
            now.digests = Digests {
                contract: now.digests.contract,
                referee,
                ..then.digests
            };
            now.settings = then.settings;
            (now.runner, now.mode, now.live) = (then.runner.clone(), then.mode, then.live);
            now.suite.repetitions = then.suite.repetitions;
            evaluations.push(now);
        }
        let (contracts, deferred, subjects, warnings) = (
            today.contracts,
            today.deferred,
            today.subjects,
            today.warnings,
        );
        Ok(Plan {
            evaluations,
            contracts,
            deferred,
            subjects,
            warnings,
            ..self.plan.clone()
        })
    }

    /// Scores the evidence under a [`Stored::current_plan`]. What only a new launch or reply could tell is unmeasured.
    pub fn score_under<'p>(&self, plan: &'p Plan) -> Result<(Ledger<'p>, RunResult), Error> {
        let ledger = Ledger::new(plan, Some(self.log.clone()));
        let (mut same_probes, mut same_referee) = (HashSet::new(), HashSet::new());
        for (then, now) in self.plan.evaluations.iter().zip(&plan.evaluations) {
            let way = |probe: &crate::format::Probe| {
                let mut way = probe.kind.clone();
                if let crate::format::ProbeKind::Hollow { naive, .. } = &mut way {
                    *naive = None;
                }
                Digest::of_json(&(&probe.id, way))
            };
            let before: HashSet<_> = self.plan.contract(then).probes.iter().map(way).collect();
            let kept = plan
                .contract(now)
                .probes
                .iter()
                .filter(|probe| before.contains(&way(probe)));
            same_probes.extend(kept.map(|probe| (&now.suite.id, &probe.id)));
            same_referee
                .extend((then.digests.referee == now.digests.referee).then_some(&now.suite.id));
        }
        let still_holds = |record: &mut TrialRecord| {
            if let (Evidence::Observed(observation), false) = (
                &mut record.evidence,
                same_referee.contains(&record.name.suite),
            ) {
                observation.replies.clear();
            }
            ledger.locate(&record.name).is_some_and(|(sheet, key)| {
                key.arm.probe().is_none_or(|probe| {
                    same_probes.contains(&(&record.name.suite, &sheet.probe(probe).id))
                })
            })
        };
        let (closing, stored) = self.replay_into(&ledger, still_holds)?;
        let result = aggregate::of_ledger(&ledger, closing, stored.seal);
        Ok((ledger, result))
    }
}
