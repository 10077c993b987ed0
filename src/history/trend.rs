//! Lists stored runs over time, in series of runs that can be compared with each other.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use super::{
    difference::{self, SetupDifference},
    outline::outlines,
    stored_run::mark_held_out_measures,
};
use crate::{
    format::{
        Outline, Purpose,
        result::{ProbeState, Verdict},
    },
    store::{RunFolder, Store},
};

/// Runs of one suite that can be set side by side: same runner, model, contract, fixtures and cases.
#[derive(Serialize)]
pub struct TrendSeries {
    pub suite: String,
    pub runner: String,
    pub model: Option<String>,
    /// What sets it apart from the suite's series before it.
    pub differences: Vec<String>,
    /// The runs, oldest first.
    pub points: Vec<TrendPoint>,
}

/// The figures of one run in a series.
#[derive(Serialize)]
pub struct TrendPoint {
    pub run: String,
    pub started: String,
    pub commit: Option<String>,
    pub verdict: Verdict,
    pub passing_cases: usize,
    pub cases: usize,
    pub caught: usize,
    pub probes: usize,
    pub measures: BTreeMap<String, Option<f64>>,
}

impl TrendPoint {
    fn of(outline: &Outline) -> Self {
        let probes = outline.probes.values();
        Self {
            run: outline.run.clone(),
            started: outline.started.clone(),
            commit: outline.commit.clone(),
            verdict: outline.verdict,
            passing_cases: outline.cases.values().filter(|case| case.passes()).count(),
            cases: outline.cases.len(),
            caught: probes
                .filter(|probe| probe.state == ProbeState::Caught)
                .count(),
            probes: outline.probes.len(),
            measures: outline.measures.clone(),
        }
    }
}

/// The outlines of the newest `most` runs that measured the project itself, newest first.
///
/// Their evidence is not verified again.
pub fn recent_outlines(store: &Store, most: usize) -> Vec<Outline> {
    let mut runs = Vec::new();
    // Some runs do not count, so it is not known beforehand how many have to be read.
    for batch in store.runs().chunks(most.max(1)) {
        runs.par_extend(batch.par_iter().filter_map(outlines_of_whole_run));
        if runs.len() >= most {
            break;
        }
    }
    runs.into_iter().take(most).flatten().collect()
}

fn outlines_of_whole_run(folder: &RunFolder) -> Option<Vec<Outline>> {
    let mut result = folder.result().ok()?;
    let is_evaluation = result.purpose.is_plain() || result.purpose == Purpose::Manual;
    if !is_evaluation || result.patched || result.partial {
        return None;
    }
    let (plan, _) = folder.plan().ok()?;
    mark_held_out_measures(&mut result, &plan);
    result.conceal();
    Some(outlines(&plan, &result))
}

/// A series, with the run that started it and that later ones are matched against.
struct OpenSeries<'a> {
    first: &'a Outline,
    series: TrendSeries,
}

/// Groups `history`, which is newest first, into series, sorted by suite and runner.
pub fn trend(history: &[Outline]) -> Vec<TrendSeries> {
    let mut open: Vec<OpenSeries> = Vec::new();
    for outline in history.iter().rev() {
        match open
            .iter_mut()
            .find(|each| is_comparable(each.first, outline))
        {
            Some(own) => own.series.points.push(TrendPoint::of(outline)),
            None => open.push(start_series(outline, &open)),
        }
    }
    let mut all: Vec<_> = open.into_iter().map(|each| each.series).collect();
    all.sort_by(|a, b| (&a.suite, &a.runner).cmp(&(&b.suite, &b.runner)));
    all
}

fn is_comparable(one: &Outline, other: &Outline) -> bool {
    one.is_of(other)
        && one.mode == other.mode
        && one.runner.model == other.runner.model
        && one.scorer_version == other.scorer_version
        && one.digests.contract == other.digests.contract
        && one.digests.fixtures == other.digests.fixtures
        && has_same_cases(one, other)
}

fn has_same_cases(one: &Outline, other: &Outline) -> bool {
    one.cases.keys().eq(other.cases.keys())
}

fn start_series<'a>(first: &'a Outline, earlier: &[OpenSeries]) -> OpenSeries<'a> {
    let differences = match earlier.iter().rfind(|each| each.first.is_of(first)) {
        Some(previous) => what_sets_apart(previous.first, first),
        None => Vec::new(),
    };
    let series = TrendSeries {
        suite: first.suite.clone(),
        runner: first.runner.name.clone(),
        model: first.runner.model.clone(),
        differences,
        points: vec![TrendPoint::of(first)],
    };
    OpenSeries { first, series }
}

fn what_sets_apart(previous: &Outline, next: &Outline) -> Vec<String> {
    let mut parts = difference::differences(previous, next);
    // A series is there to follow changes to the project, so those set nothing apart.
    parts.retain(|part| !matches!(part, SetupDifference::Workspace | SetupDifference::Subject));
    if !has_same_cases(previous, next) {
        parts.push(SetupDifference::Cases);
    }
    difference::names(&parts)
}
