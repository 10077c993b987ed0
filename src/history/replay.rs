//! Scores the baselines of the suites that a run skips, with today's oracles.
//!
//! That launches nothing, so a pull request without keys can still find out that it broke an oracle. It says nothing of
//! today's target unless the baseline is fresh, which means that nothing that could change the answers has changed.

use rayon::prelude::*;

use super::{
    baseline::{self, reads_timings},
    staleness,
};
use crate::{
    digest::Digest,
    format::{
        Baseline, Case, Conformance, DeclaredDigests, Fault, Outline, Suite, Waivable,
        result::{Replay, Skipped, Verdict},
    },
    manifest::RunnerSettings,
    oracle::{self, Outcome, Scorer, TrialScore},
    runner::HashedSettings,
    stage::{
        check::{CheckedProject, PlannedRun, declared_digests},
        digest::digest_of_no_files,
    },
};

/// Adds its replay to each skipped suite of the plan that has a baseline.
pub fn replay_baselines(planned: &mut PlannedRun) {
    let PlannedRun { checked, plan, .. } = planned;
    let replays: Vec<_> = plan
        .skipped
        .par_iter()
        .map(|skipped| replay(checked, skipped))
        .collect();
    for (skipped, replay) in plan.skipped.iter_mut().zip(replays) {
        skipped.replay = replay;
        if plan.request.strict
            && let Some(replay) = &mut skipped.replay
            && !replay.stale.is_empty()
        {
            // Nothing measured the change, and the baseline cannot tell whether it is good or bad.
            replay.verdict = replay.verdict.max(Verdict::Weak);
            replay.message += "; under --strict a stale baseline blocks";
        }
    }
}

fn replay(checked: &CheckedProject, skipped: &Skipped) -> Option<Replay> {
    let baseline = match baseline::read(&checked.project, &skipped.suite, &skipped.runner) {
        Ok(baseline) => baseline?,
        Err(error) => {
            return Some(Replay {
                run: String::new(),
                stale: Vec::new(),
                verdict: Verdict::Invalid,
                message: error.to_string(),
            });
        }
    };
    let mut suites = checked.project.manifest.suites.iter();
    let suite = suites
        .find(|suite| suite.id == skipped.suite)
        .expect("a skipped suite is in the manifest");
    let then = &baseline.outline;
    let now = &checked.digests[&suite.id];
    let settings = &checked.project.manifest.runners[&skipped.runner];
    let declared = declared_digests(checked, suite, settings);
    let mut stale = staleness::changed_questions(&then.digests, now, then.declared, Some(declared));
    let can_replay = stale.is_empty();
    stale.extend(changed_around_the_questions(
        checked, suite, settings, declared, then,
    ));
    let same_workspace = then.digests.workspace == now.workspace;

    let finding = if can_replay {
        rescore(checked, suite, &baseline)
    } else {
        ReplayFinding::OtherQuestions
    };
    let verdict = match finding {
        ReplayFinding::Altered => Verdict::Invalid,
        // Only answers from today's project can fail today's target.
        ReplayFinding::FallsShort if stale.is_empty() && same_workspace => Verdict::Fail,
        _ => Verdict::Pass,
    };
    let mut message = finding.describe().to_owned();
    if stale.is_empty() && !same_workspace {
        message += "; files outside its subject have changed since, so it may be stale";
    }
    Some(Replay {
        run: then.run.clone(),
        stale: stale.into_iter().map(String::from).collect(),
        verdict,
        message,
    })
}

/// The names of the changes after which the stored answers can still be scored, but may not be today's.
fn changed_around_the_questions(
    checked: &CheckedProject,
    suite: &Suite,
    settings: &RunnerSettings,
    declared: DeclaredDigests,
    then: &Outline,
) -> Vec<&'static str> {
    let now = &checked.digests[&suite.id];
    let same_runner = match then.declared {
        Some(stored) => stored.runner == declared.runner,
        None => then.settings == HashedSettings::new(settings).request_digest(),
    };
    let mut changed = Vec::new();
    if then.digests.subject != now.subject {
        changed.push("subject");
    }
    // A suite that names no subject may be about any file.
    if then.digests.workspace != now.workspace && now.subject == digest_of_no_files() {
        changed.push("workspace");
    }
    if !same_runner {
        changed.push("runner or model");
    }
    if then.digests.referee != now.referee
        || staleness::referee_changed(then.declared, Some(declared))
    {
        changed.push("judge or oracle programs");
    }
    changed
}

#[derive(Clone, Copy)]
enum ReplayFinding {
    OtherQuestions,
    LacksTimings,
    Altered,
    Meets,
    LacksEvidence,
    StillFallsShort,
    FallsShort,
}

impl ReplayFinding {
    fn describe(self) -> &'static str {
        match self {
            Self::OtherQuestions => {
                "its baseline answers other questions than today's, and was not replayed"
            }
            Self::LacksTimings => {
                "today's oracles read timings or usage that its baseline lacks, so it was not replayed"
            }
            Self::Altered => {
                "replayed, its baseline does not give the scores that it states; it was altered"
            }
            Self::Meets => "replayed, its baseline meets today's thresholds",
            Self::LacksEvidence => {
                "replayed, its baseline lacks evidence or replies that today's oracles need"
            }
            Self::StillFallsShort => "replayed, its baseline falls short, as it did when accepted",
            Self::FallsShort => {
                "replayed, its baseline falls short under today's oracles and thresholds"
            }
        }
    }
}

fn rescore(checked: &CheckedProject, suite: &Suite, baseline: &Baseline) -> ReplayFinding {
    let then = &baseline.outline;
    let loaded = &checked.project.contracts[&suite.contract];
    if reads_timings(&loaded.contract) && !baseline.has_timings {
        return ReplayFinding::LacksTimings;
    }
    let suite = Suite {
        repetitions: then.repetitions,
        ..suite.clone()
    };
    let scorer = Scorer::new(&suite, &loaded.contract);
    let same_rules =
        loaded.digest == then.digests.contract && oracle::scores_like(then.scorer_version);
    let mut gating = Vec::new();
    for case in &loaded.contract.cases {
        let Some(accepted) = then.cases.get(&case.id) else {
            continue;
        };
        let scores = score_answers(&scorer, case, baseline, loaded.digest);
        let passed = scores
            .iter()
            .flatten()
            .filter(|score| matches!(score.outcome, Outcome::Passed))
            .count();
        let has_fault = scores
            .iter()
            .flatten()
            .any(|score| matches!(score.outcome, Outcome::Fault(_)));
        let may_differ = has_fault && then.scorer_version != oracle::VERSION;
        if same_rules && !may_differ && passed != accepted.passed as usize {
            return ReplayFinding::Altered;
        }
        let mut waivers = checked.project.manifest.waivers.iter();
        if !waivers
            .any(|waiver| suite.is_named(&waiver.suite) && waiver.excuses(Waivable::Case(&case.id)))
        {
            gating.push(scores);
        }
    }
    let cases: Vec<Vec<_>> = gating
        .iter()
        .map(|scores| scores.iter().map(Option::as_ref).collect())
        .collect();
    match scorer.measures(&cases).conformance {
        Conformance::Meets => ReplayFinding::Meets,
        Conformance::Unmeasured => ReplayFinding::LacksEvidence,
        Conformance::DoesNotMeet if then.verdict == Verdict::Fail => ReplayFinding::StillFallsShort,
        Conformance::DoesNotMeet => ReplayFinding::FallsShort,
    }
}

/// One score for each of the case's repetitions, or `None` for one that the baseline cannot tell of.
fn score_answers(
    scorer: &Scorer,
    case: &Case,
    baseline: &Baseline,
    contract: Digest,
) -> Vec<Option<TrialScore>> {
    let accepted = baseline.outline.cases[&case.id].measured();
    let repetitions = scorer.suite.repetitions.max(accepted) as usize;
    let mut scores = Vec::new();
    for (times, observation) in baseline.answers.get(&case.id).into_iter().flatten() {
        let count = (*times as usize).min(repetitions - scores.len());
        scores.extend(std::iter::repeat_n(
            observation
                .holds_under(contract)
                .then(|| scorer.score_trial(case, Ok(observation))),
            count,
        ));
    }
    // The repetitions without an answer ended in a fault that `fail_on` made a failure.
    scores.resize_with(repetitions, || {
        let fault = Fault::new(*scorer.suite.fail_on.first()?, "as accepted");
        Some(scorer.score_trial(case, Err(&fault)))
    });
    scores
}
