//! Pairs two sets of results by case and probe, and says whether things got worse.
//!
//! A suite that is not live has regressed as soon as one case breaks. On a live suite single cases move by chance, so
//! an exact test over all its trials decides.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    case_pairing::{new_ids, with_ids_of},
    difference, warnings,
};
use crate::{
    format::{
        CaseChange, ChangeOutcome, FORMAT, Outline,
        result::{Note, ProbeState, RunResult, Verdict},
    },
    oracle::{
        paired_trials::{self, ExactTest, PairedTrials},
        stats,
    },
};

/// The chance of calling any live suite of a run regressed when none is.
const ALPHA: f64 = 0.025;
/// The same for any single case, which can break while others hide that in the sum.
const CASE_ALPHA: f64 = 0.005;

/// The result of `compare`.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub schema: u32,
    pub exit: u8,
    pub verdict: Verdict,
    pub suites: Vec<SuiteComparison>,
    /// Suites with nothing to be compared with, as `suite on runner`.
    pub unpaired: Vec<String>,
}

impl Comparison {
    /// Drops the measures that the judged run's `result` does not have, as after it was concealed.
    pub fn keep_measures_of(&mut self, result: &RunResult) {
        let suites: BTreeMap<_, _> = result
            .suites
            .iter()
            .map(|suite| ((&suite.id, &suite.runner.name), suite))
            .collect();
        for pair in &mut self.suites {
            let suite = suites[&(&pair.id, &pair.runner)];
            pair.measures
                .retain(|name, _| suite.measures.contains_key(name));
        }
    }
}

/// One suite of a run, set against the same suite in another run or in a baseline.
#[derive(Clone, Debug, Serialize)]
pub struct SuiteComparison {
    pub id: String,
    pub runner: String,
    pub run: String,
    /// The run that it is compared with.
    pub against: String,
    pub live: bool,
    /// `fail` is a regression, and `weak` a lost catch.
    pub verdict: Verdict,
    pub regressed: bool,
    pub outcome: ChangeOutcome,
    /// Cases that both sides measured.
    pub paired: usize,
    pub lost: usize,
    pub gained: usize,
    /// The exact two-sided test over their trials, stratified by case.
    pub p: f64,
    /// The one-sided test that it got worse.
    pub p_worse: f64,
    /// The cases whose pass rate changed, the lost first.
    pub changes: Vec<CaseChange>,
    pub lost_catches: Vec<String>,
    /// Cases and probes that passed or were caught before, and that faults now leave open.
    pub unmeasured: Vec<String>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// The other side's cases that this run did not select.
    pub left_out: Vec<String>,
    /// Each measure that both have: before, then after.
    pub measures: BTreeMap<String, [f64; 2]>,
    /// The parts of the set-up that are not the same on both sides.
    pub differences: Vec<String>,
    pub notes: Vec<Note>,
    /// It is for the HTML page alone, since it may hold the answers to held-out cases.
    #[serde(skip)]
    pub earlier: EarlierSide,
}

/// Where the changed cases are on the side that a suite is compared with, and what they answered there.
#[derive(Clone, Debug, Default)]
pub struct EarlierSide {
    pub(super) runner: String,
    /// For the id of each changed case, the id that it had.
    pub(super) ids: BTreeMap<String, String>,
    /// The distinct answers to each changed case, the commonest first. It is empty until they are added.
    pub answers: BTreeMap<String, Vec<String>>,
}

/// Judges each suite of `after` against its counterpart in `before`.
///
/// `history` holds earlier runs, newest first, for warnings that take more than two runs to see.
pub fn compare(before: &[Outline], after: &[Outline], history: &[Outline]) -> Comparison {
    let mut sides = Vec::new();
    let mut unpaired = Vec::new();
    for new in after {
        match counterpart(new, before, after) {
            Some(old) => sides.push((with_ids_of(new, old), new)),
            None => unpaired.push(format!("{} on {}", new.suite, new.runner.name)),
        }
    }
    let mut suites: Vec<_> = sides
        .iter()
        .map(|(old, new)| pair(old, new, CASE_ALPHA / sides.len() as f64))
        .collect();
    mark_live_regressions(&mut suites);
    for (pair, (old, new)) in suites.iter_mut().zip(&sides) {
        pair.verdict = verdict_of(pair, old, new);
        if !pair.changes.is_empty()
            && let Some(as_stored) = counterpart(new, before, after)
        {
            pair.earlier = earlier_side(as_stored, new, &pair.changes);
        }
        if pair.regressed
            && let Some(note) = warnings::harness_only(old, new)
        {
            pair.notes.push(note);
        }
        let earlier = history
            .iter()
            .filter(|past| past.is_of(new) && past.run < new.run);
        let earlier: Vec<_> = earlier.map(|past| with_ids_of(new, past)).collect();
        pair.notes
            .extend(warnings::from_history(old, new, &earlier));
    }
    let worst = suites.iter().map(|pair| pair.verdict).max();
    let verdict = worst.unwrap_or(Verdict::Unscored);
    Comparison {
        schema: FORMAT,
        exit: verdict.exit(),
        verdict,
        suites,
        unpaired,
    }
}

fn earlier_side(before: &Outline, after: &Outline, changes: &[CaseChange]) -> EarlierSide {
    let old_ids: BTreeMap<_, _> = new_ids(before, after)
        .into_iter()
        .map(|(old, new)| (new, old))
        .collect();
    let mut side = EarlierSide {
        runner: before.runner.name.clone(),
        ..EarlierSide::default()
    };
    for change in changes {
        if let Some(&old) = old_ids.get(change.case.as_str()) {
            side.ids.insert(change.case.clone(), old.into());
        }
    }
    side
}

/// The outline in `before` that `new`, which is one of `after`, is compared with.
fn counterpart<'a>(new: &Outline, before: &'a [Outline], after: &[Outline]) -> Option<&'a Outline> {
    if let Some(old) = before.iter().find(|old| old.is_of(new)) {
        return Some(old);
    }
    // Two runs of one suite on different runners are a comparison of those runners.
    only_outline_of(&new.suite, after)?;
    only_outline_of(&new.suite, before)
}

/// The suite's outline, if it ran on exactly one runner.
fn only_outline_of<'a>(suite: &str, outlines: &'a [Outline]) -> Option<&'a Outline> {
    let mut matching = outlines.iter().filter(|outline| outline.suite == suite);
    let first = matching.next()?;
    matching.next().is_none().then_some(first)
}

/// Decides which live suites have regressed, by Holm's step-down method.
///
/// To test each of n suites at [`ALPHA`] would raise a false alarm up to n times as often. So the p-values are taken
/// from the smallest up: the first is held against `ALPHA / n`, the next against `ALPHA / (n - 1)`, and so on. The
/// first that misses its bound ends the search, and no later suite counts as regressed, even if it meets its own.
/// The chance of any false alarm in the run is then at most `ALPHA`, whether or not the suites are independent.
fn mark_live_regressions(suites: &mut [SuiteComparison]) {
    let mut live: Vec<_> = suites.iter_mut().filter(|pair| pair.live).collect();
    live.sort_by(|a, b| a.p_worse.total_cmp(&b.p_worse));
    let tests = live.len();
    for (rank, pair) in live.into_iter().enumerate() {
        let bound = ALPHA / (tests - rank) as f64;
        if !stats::at_least(bound, pair.p_worse) {
            break;
        }
        pair.regressed = true;
        pair.outcome = ChangeOutcome::Worse;
    }
}

fn verdict_of(pair: &SuiteComparison, before: &Outline, after: &Outline) -> Verdict {
    if before.verdict == Verdict::Invalid || after.verdict == Verdict::Invalid {
        Verdict::Invalid
    } else if pair.regressed {
        Verdict::Fail
    } else if !pair.lost_catches.is_empty() {
        Verdict::Weak
    } else if pair.paired == 0 || !pair.unmeasured.is_empty() {
        Verdict::Inconclusive
    } else {
        Verdict::Pass
    }
}

/// All that two outlines show by themselves. The verdict, the notes and a live regression are filled in later.
fn pair(before: &Outline, after: &Outline, case_alpha: f64) -> SuiteComparison {
    let live = before.live || after.live;
    let mut outcomes = PairedOutcomes {
        live,
        ..PairedOutcomes::default()
    };
    outcomes.pair_cases(before, after, case_alpha / after.cases.len() as f64);
    outcomes.pair_probes(before, after);
    let lost = outcomes.changes.iter().filter(|change| change.lost).count();
    let gained = outcomes.changes.len() - lost;
    let test = paired_trials::exact_test(&outcomes.trials);
    let absent_now = AbsentCases::of(before, after);
    SuiteComparison {
        id: after.suite.clone(),
        runner: after.runner.name.clone(),
        run: after.run.clone(),
        against: before.run.clone(),
        live,
        verdict: Verdict::Inconclusive,
        regressed: outcomes.regressed,
        outcome: outcomes.outcome(&test),
        paired: outcomes.trials.len(),
        lost,
        gained,
        p: (2.0 * test.worse.min(test.better)).min(1.0),
        p_worse: test.worse,
        changes: outcomes.changes,
        lost_catches: outcomes.lost_catches,
        unmeasured: outcomes.unmeasured,
        added: ids(AbsentCases::of(after, before).not_in_suite),
        removed: ids(absent_now.not_in_suite),
        left_out: ids(absent_now.not_selected),
        measures: shared_measures(before, after),
        differences: difference::names(&difference::differences(before, after)),
        notes: Vec::new(),
        earlier: EarlierSide::default(),
    }
}

/// What became of the cases and probes of the earlier side.
#[derive(Default)]
struct PairedOutcomes {
    live: bool,
    /// One entry for each case that both sides measured.
    trials: Vec<PairedTrials>,
    /// A case broke, and that cannot be chance.
    regressed: bool,
    changes: Vec<CaseChange>,
    lost_catches: Vec<String>,
    unmeasured: Vec<String>,
}

impl PairedOutcomes {
    /// A live suite is not called worse here, since that depends on how many there are.
    fn outcome(&self, test: &ExactTest) -> ChangeOutcome {
        if self.regressed {
            return ChangeOutcome::Worse;
        }
        if self.trials.is_empty() || !self.unmeasured.is_empty() {
            return ChangeOutcome::Undecided;
        }
        if !self.live {
            let has_gained = self.changes.first().is_some_and(|change| !change.lost);
            return if has_gained {
                ChangeOutcome::Better
            } else {
                ChangeOutcome::Same
            };
        }
        match paired_trials::outcome_under_noise(&self.trials, test, ALPHA) {
            ChangeOutcome::Worse => ChangeOutcome::Undecided,
            outcome => outcome,
        }
    }

    fn pair_cases(&mut self, before: &Outline, after: &Outline, alpha: f64) {
        for (id, new) in &after.cases {
            let Some(old) = before.cases.get(id) else {
                continue;
            };
            if old.measured() == 0 || new.waived {
                continue;
            }
            // One of the trials that are missing might have failed.
            if old.passed > 0
                && new.failed == 0
                && (new.measured() < after.repetitions || new.unmeasured > 0)
            {
                self.unmeasured.push(format!("case:{id}"));
            }
            if new.measured() == 0 {
                continue;
            }
            let in_rounds = PairedTrials {
                before: old.in_rounds(),
                after: new.in_rounds(),
            };
            if in_rounds.before[1] > 0 && in_rounds.after[1] > 0 {
                self.trials.push(in_rounds);
            }
            let trials = PairedTrials {
                before: [old.passed, old.measured()],
                after: [new.passed, new.measured()],
            };
            let Some(lost) = trials.is_lower() else {
                continue;
            };
            let confirmed =
                self.live && lost && paired_trials::exact_test(&[trials]).worse <= alpha;
            self.regressed |= confirmed || (!self.live && trials.has_broken());
            self.changes.push(CaseChange {
                case: id.clone(),
                lost,
                before: trials.before,
                after: trials.after,
                confirmed,
            });
        }
        self.changes.sort_by_key(|change| !change.lost);
    }

    fn pair_probes(&mut self, before: &Outline, after: &Outline) {
        for (id, old) in &before.probes {
            if old.state != ProbeState::Caught {
                continue;
            }
            let Some(new) = after.probes.get(id) else {
                // A partial run, or one in another mode, is not expected to have every probe.
                if after.whole.contains(&old.split) && after.mode == before.mode {
                    self.lost_catches.push(id.clone());
                }
                continue;
            };
            if new.waived {
                continue;
            }
            match new.state {
                ProbeState::Caught => {}
                // A case that has regressed can witness nothing, and that is reported as the regression.
                ProbeState::Unqualified if self.regressed => {}
                ProbeState::Unmeasured => self.unmeasured.push(format!("probe:{id}")),
                ProbeState::Missed | ProbeState::Unqualified => self.lost_catches.push(id.clone()),
            }
        }
    }
}

/// The cases that one run has and another lacks.
#[derive(Default)]
struct AbsentCases<'a> {
    /// The other run measured their split whole, so its suite does not have them.
    not_in_suite: Vec<&'a str>,
    not_selected: Vec<&'a str>,
}

impl<'a> AbsentCases<'a> {
    fn of(one: &'a Outline, other: &Outline) -> Self {
        let mut absent = Self::default();
        for (id, case) in &one.cases {
            if other.cases.contains_key(id) {
                continue;
            }
            if other.whole.contains(&case.split) {
                absent.not_in_suite.push(id);
            } else {
                absent.not_selected.push(id);
            }
        }
        absent
    }
}

fn ids(borrowed: Vec<&str>) -> Vec<String> {
    borrowed.into_iter().map(String::from).collect()
}

fn shared_measures(before: &Outline, after: &Outline) -> BTreeMap<String, [f64; 2]> {
    let mut shared = BTreeMap::new();
    for (name, new) in &after.measures {
        if let Some(new) = new
            && let Some(Some(old)) = before.measures.get(name)
        {
            shared.insert(name.clone(), [*old, *new]);
        }
    }
    shared
}
