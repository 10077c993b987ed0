//! Numbers the metrics of a suite, so that a scored trial need not hold their names.
//!
//! A metric here is anything that trials are tallied for: a `[metric.NAME]`, an oracle with
//! `gate = false` and an id, one of the three measures of `[findings]`, or `assertion_rate`.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use crate::format::{ASSERTION_RATE, Case, Contract, Formula, Measure, Split, Statistic, Suite};

pub const RECALL: &str = "recall";
pub const CLEAN_PRECISION: &str = "clean_precision";
pub const UNATTRIBUTED: &str = "unattributed";

/// A metric's position among the sorted names, so it depends only on the suite and its contract.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MetricId(u32);

#[derive(Clone, Copy, PartialEq)]
pub enum MetricKind {
    /// A share of something, which has a confidence interval.
    Ratio,
    Mean,
    /// The built-in `assertion_rate`, which is a share too.
    Assertions,
}

#[derive(Clone, Copy)]
pub struct TrackedMetric {
    pub id: MetricId,
    pub kind: MetricKind,
    pub has_threshold: bool,
}

pub struct MetricTable<'a>(BTreeMap<Cow<'a, str>, TrackedMetric>);

impl<'a> MetricTable<'a> {
    pub fn new(suite: &Suite, contract: &'a Contract) -> Self {
        let mut kinds = metric_kinds(contract, |_| true);
        // It costs judge calls about trials that have already failed, so it is measured only where it is wanted.
        if suite.against.is_some() || has_threshold(suite, ASSERTION_RATE) {
            kinds
                .entry(ASSERTION_RATE.into())
                .or_insert(MetricKind::Assertions);
        }
        let mut table = BTreeMap::new();
        for (index, (name, kind)) in (0..).zip(kinds) {
            let metric = TrackedMetric {
                id: MetricId(index),
                kind,
                has_threshold: has_threshold(suite, &name),
            };
            table.insert(name, metric);
        }
        Self(table)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(|name| &**name)
    }

    pub fn name_of(&self, id: MetricId) -> &str {
        self.names()
            .nth(id.0 as usize)
            .expect("ids are positions in the table")
    }

    pub fn get(&self, name: &str) -> Option<TrackedMetric> {
        self.0.get(name).copied()
    }

    /// Whether the name was made for the `score` of an oracle's program, and not written by the author.
    pub fn is_program_score(&self, name: &str) -> bool {
        matches!(self.0.get_key_value(name), Some((Cow::Owned(_), _)))
    }

    /// The built-in `assertion_rate`, if it is measured.
    pub fn assertion_rate(&self) -> Option<TrackedMetric> {
        self.get(ASSERTION_RATE)
            .filter(|metric| metric.kind == MetricKind::Assertions)
    }

    /// The metric that a measure is about, and which statistic of it. A pass-based measure has none.
    pub fn behind(&self, measure: &Measure) -> Option<(TrackedMetric, Statistic)> {
        let metric = self.get(metric_name(measure)?)?;
        match measure {
            Measure::Metric { statistic, .. } => Some((metric, *statistic)),
            _ => Some((metric, Statistic::Overall)),
        }
    }
}

/// The metrics that only held-out cases declare. One that a threshold names is the manifest's own, and is not among them.
pub fn held_out_metrics(suite: &Suite, contract: &Contract) -> BTreeSet<String> {
    let open = metric_kinds(contract, |case| case.split == Split::Dev);
    metric_kinds(contract, |_| true)
        .into_keys()
        .filter(|name| !open.contains_key(name) && !has_threshold(suite, name))
        .map(Cow::into_owned)
        .collect()
}

fn has_threshold(suite: &Suite, name: &str) -> bool {
    let mut thresholds = suite.thresholds.iter();
    thresholds.any(|threshold| metric_name(&threshold.measure) == Some(name))
}

/// The metrics of the contract itself and of some of its cases.
///
/// Where names collide, a `[metric.NAME]` wins over `[findings]`, which wins over an oracle.
fn metric_kinds(
    contract: &Contract,
    includes: fn(&Case) -> bool,
) -> BTreeMap<Cow<'_, str>, MetricKind> {
    let mut kinds = BTreeMap::new();
    let mut scores = Vec::new();
    let cases = contract.cases.iter().filter(|case| includes(case));
    for oracle in contract
        .expect
        .iter()
        .chain(cases.flat_map(Case::own_oracles))
    {
        scores.extend(oracle.score_measure());
        if !oracle.gate
            && let Some(id) = &oracle.id
        {
            kinds.insert(id.as_str(), MetricKind::Ratio);
        }
    }
    if contract.findings.is_some() {
        kinds.insert(RECALL, MetricKind::Ratio);
        kinds.insert(CLEAN_PRECISION, MetricKind::Ratio);
        kinds.insert(UNATTRIBUTED, MetricKind::Mean);
    }
    for (name, metric) in &contract.metrics {
        let kind = match metric.formula {
            Formula::Ratio { .. } => MetricKind::Ratio,
            Formula::Mean(_) => MetricKind::Mean,
        };
        kinds.insert(name, kind);
    }
    let scores = scores
        .into_iter()
        .map(|name| (name.into(), MetricKind::Mean));
    scores
        .chain(
            kinds
                .into_iter()
                .map(|(name, kind): (&str, _)| (name.into(), kind)),
        )
        .collect()
}

fn metric_name(measure: &Measure) -> Option<&str> {
    match measure {
        Measure::Recall => Some(RECALL),
        Measure::CleanPrecision => Some(CLEAN_PRECISION),
        Measure::Metric { name, .. } => Some(name),
        _ => None,
    }
}
