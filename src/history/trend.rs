//! History, like with like.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use super::differences;
use crate::{
    format::{
        Outline, Plan,
        result::{ProbeState, RunResult, Verdict},
    },
    store::{RunFolder, Store},
};

/// Runs of one suite that can be set side by side: same runner, model, contract, fixtures and cases.
#[derive(Serialize)]
pub struct Series {
    pub suite: String,
    pub runner: String,
    pub model: Option<String>,
    /// What sets it apart from the suite's series before it.
    pub differences: Vec<String>,
    /// Oldest first.
    pub points: Vec<Point>,
}

#[derive(Serialize)]
pub struct Point {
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

/// Of the newest `most` runs that measured the project itself, newest first. Their evidence is not verified again.
pub fn recent_outlines(store: &Store, most: usize) -> Vec<Outline> {
    let read = |folder: &RunFolder| {
        let result: RunResult = folder.result().ok()?;
        let plain = result.purpose.is_plain() || result.purpose == crate::format::Purpose::Manual;
        let (plan, _): (Plan, _) =
            (plain && !result.patched && !result.partial).then(|| folder.plan().ok())??;
        Some(super::outlines(&plan, &result))
    };
    let mut found = Vec::new();
    for batch in store.runs().chunks(most.max(1)) {
        found.par_extend(batch.par_iter().filter_map(read));
        if found.len() >= most {
            break;
        }
    }
    found.into_iter().take(most).flatten().collect()
}

/// `history` is newest first.
pub fn trend(history: &[Outline]) -> Vec<Series> {
    let mut series: Vec<(&Outline, Series)> = Vec::new();
    for outline in history.iter().rev() {
        let alike = |other: &Outline| {
            other.is_of(outline)
                && (other.mode, &other.runner.model, other.scorer_version)
                    == (outline.mode, &outline.runner.model, outline.scorer_version)
                && (other.digests.contract, other.digests.fixtures)
                    == (outline.digests.contract, outline.digests.fixtures)
                && other.cases.keys().eq(outline.cases.keys())
        };
        let position = series
            .iter()
            .position(|(first, _)| alike(first))
            .unwrap_or_else(|| {
                let previous = series.iter().rev().find(|(first, _)| first.is_of(outline));
                let mut differences = previous
                    .map(|(first, _)| differences(first, outline))
                    .unwrap_or_default();
                differences.retain(|part| part != "workspace" && part != "subject");
                differences.extend(
                    previous
                        .filter(|(first, _)| first.cases.keys().ne(outline.cases.keys()))
                        .map(|_| "cases".into()),
                );
                let (suite, runner, model) = (
                    outline.suite.clone(),
                    outline.runner.name.clone(),
                    outline.runner.model.clone(),
                );
                series.push((
                    outline,
                    Series {
                        suite,
                        runner,
                        model,
                        differences,
                        points: Vec::new(),
                    },
                ));
                series.len() - 1
            });
        series[position].1.points.push(Point {
            run: outline.run.clone(),
            started: outline.started.clone(),
            commit: outline.commit.clone(),
            verdict: outline.verdict,
            passing_cases: outline.cases.values().filter(|case| case.passes()).count(),
            cases: outline.cases.len(),
            caught: outline
                .probes
                .values()
                .filter(|probe| probe.state == ProbeState::Caught)
                .count(),
            probes: outline.probes.len(),
            measures: outline.measures.clone(),
        });
    }
    let mut series: Vec<_> = series.into_iter().map(|(_, series)| series).collect();
    series.sort_by(|a, b| (&a.suite, &a.runner).cmp(&(&b.suite, &b.runner)));
    series
}
