//! Pairs two sets of results by case and probe, and says whether things got worse.

use std::{cmp::Ordering, collections::BTreeMap};

use serde::Serialize;

use super::{differences, warnings};
use crate::{
    format::{
        CaseOutline, Outline,
        result::{Note, ProbeState, Verdict},
    },
    oracle::stats,
};

/// The chance of calling any live suite of a run regressed when none is.
const ALPHA: f64 = 0.05;

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub schema: u32,
    pub exit: u8,
    pub verdict: Verdict,
    pub suites: Vec<Pair>,
    /// Suites with nothing to be compared with, as `suite on runner`.
    pub unpaired: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Pair {
    pub id: String,
    pub runner: String,
    pub run: String,
    /// The run that it is compared with.
    pub against: String,
    pub live: bool,
    /// `fail` is a regression, and `weak` a lost catch.
    pub verdict: Verdict,
    pub regressed: bool,
    /// Cases that both sides measured.
    pub paired: usize,
    pub lost: usize,
    pub gained: usize,
    /// The exact two-sided sign test over those cases, which for single trials is McNemar's.
    pub p: f64,
    /// The one-sided test that it got worse.
    pub p_worse: f64,
    /// The cases whose pass rate changed, the lost first.
    pub changes: Vec<Change>,
    pub lost_catches: Vec<String>,
    /// Cases and probes that passed or were caught before, and that faults now leave open.
    pub unmeasured: Vec<String>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// The other side's cases that this run did not select.
    pub left_out: Vec<String>,
    /// Each measure that both have: before, then after.
    pub measures: BTreeMap<String, [f64; 2]>,
    pub differences: Vec<String>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub case: String,
    pub lost: bool,
    /// Passed trials, then measured trials.
    pub before: [u32; 2],
    pub after: [u32; 2],
}

/// `history` holds earlier runs, newest first, for warnings that take more than two runs to see.
pub fn compare(before: &[Outline], after: &[Outline], history: &[Outline]) -> Comparison {
    let (mut sides, mut unpaired) = (Vec::new(), Vec::new());
    for new in after {
        let only = |outlines: &[Outline]| {
            outlines
                .iter()
                .filter(|outline| outline.suite == new.suite)
                .count()
                == 1
        };
        // Two runs of one suite on different runners are a comparison of those runners.
        let by_suite = || {
            before
                .iter()
                .find(|old| old.suite == new.suite)
                .filter(|_| only(before) && only(after))
        };
        match before.iter().find(|old| old.is_of(new)).or_else(by_suite) {
            Some(old) => sides.push((old, new)),
            None => unpaired.push(format!("{} on {}", new.suite, new.runner.name)),
        }
    }
    let mut suites: Vec<_> = sides.iter().map(|(old, new)| pair(old, new)).collect();
    // Holm's method keeps the 5% for the run as a whole, however many live suites it has.
    let mut live: Vec<_> = suites.iter_mut().filter(|pair| pair.live).collect();
    live.sort_by(|a, b| a.p_worse.total_cmp(&b.p_worse));
    let tests = live.len();
    for (rank, pair) in live.into_iter().enumerate() {
        pair.regressed = stats::at_least(ALPHA / (tests - rank) as f64, pair.p_worse);
        if !pair.regressed {
            break;
        }
    }
    for (pair, (old, new)) in suites.iter_mut().zip(sides) {
        pair.verdict = match () {
            () if [old, new]
                .iter()
                .any(|side| side.verdict == Verdict::Invalid) =>
            {
                Verdict::Invalid
            }
            () if pair.regressed => Verdict::Fail,
            () if !pair.lost_catches.is_empty() => Verdict::Weak,
            () if pair.paired == 0 || !pair.unmeasured.is_empty() => Verdict::Inconclusive,
            () => Verdict::Pass,
        };
        pair.notes = warnings::about(pair.regressed, old, new, history);
    }
    let verdict = suites
        .iter()
        .map(|pair| pair.verdict)
        .max()
        .unwrap_or(Verdict::Unscored);
    Comparison {
        schema: crate::format::FORMAT,
        exit: verdict.exit(),
        verdict,
        suites,
        unpaired,
    }
}

fn pair(before: &Outline, after: &Outline) -> Pair {
    let (mut changes, mut unmeasured, mut paired, mut broke) = (Vec::new(), Vec::new(), 0, false);
    let shared = after
        .cases
        .iter()
        .filter_map(|(id, new)| Some((id, before.cases.get(id)?, new)));
    for (id, old, new) in shared.filter(|(_, old, new)| old.measured() > 0 && !new.waived) {
        if old.passed > 0 && new.failed == 0 && new.measured() < after.repetitions {
            unmeasured.push(format!("case:{id}"));
        }
        if new.measured() == 0 {
            continue;
        }
        paired += 1;
        broke |= (old.failed == 0 && new.failed > 0) || (old.passed > 0 && new.passed == 0);
        let counts = |case: &CaseOutline| [case.passed, case.measured()];
        match (u64::from(new.passed) * u64::from(old.measured()))
            .cmp(&(u64::from(old.passed) * u64::from(new.measured())))
        {
            Ordering::Equal => {}
            order => changes.push(Change {
                case: id.clone(),
                lost: order.is_lt(),
                before: counts(old),
                after: counts(new),
            }),
        }
    }
    changes.sort_by_key(|change| !change.lost);
    let mut lost_catches = Vec::new();
    for (id, old) in before
        .probes
        .iter()
        .filter(|(_, old)| old.state == ProbeState::Caught)
    {
        match after.probes.get(id).map(|new| (new.state, new.waived)) {
            Some((ProbeState::Caught, _) | (_, true)) => {}
            // A case that has regressed can witness nothing, and that is reported as the regression.
            Some((ProbeState::Unqualified, _)) if broke && !(before.live || after.live) => {}
            Some((ProbeState::Unmeasured, _)) => unmeasured.push(format!("probe:{id}")),
            None if !after.whole.contains(&old.split) || after.mode != before.mode => {}
            _ => lost_catches.push(id.clone()),
        }
    }
    let lost = changes.iter().filter(|change| change.lost).count();
    let (gained, live) = (changes.len() - lost, before.live || after.live);
    let only_in = |one: &Outline, other: &Outline| {
        let absent = one.cases.iter().filter(|(id, case)| {
            !other.cases.contains_key(*id) && other.whole.contains(&case.split)
        });
        absent.map(|(id, _)| id.clone()).collect()
    };
    let measures = after
        .measures
        .iter()
        .filter_map(|(name, new)| Some((name.clone(), [(*before.measures.get(name)?)?, (*new)?])));
    Pair {
        id: after.suite.clone(),
        runner: after.runner.name.clone(),
        run: after.run.clone(),
        against: before.run.clone(),
        live,
        verdict: Verdict::Inconclusive,
        regressed: broke && !live,
        paired,
        lost,
        gained,
        p: (2.0 * stats::sign_test(lost.max(gained), lost.min(gained))).min(1.0),
        p_worse: stats::sign_test(lost, gained),
        changes,
        lost_catches,
        unmeasured,
        added: only_in(after, before),
        removed: only_in(before, after),
        left_out: (before.cases.iter())
            .filter(|(id, case)| {
                !after.cases.contains_key(*id) && !after.whole.contains(&case.split)
            })
            .map(|(id, _)| id.clone())
            .collect(),
        measures: measures.collect(),
        differences: differences(before, after),
        notes: Vec::new(),
    }
}
