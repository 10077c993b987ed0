//! One trial's part in each graded measure.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    evaluate::{Lack, View, applies},
    findings::Counts,
    matcher::quote,
};
use crate::{
    expr::{Expr, kind_of},
    format::{Contract, Formula, Measure, Metric, Suite},
};

pub const RECALL: &str = "recall";
pub const CLEAN_PRECISION: &str = "clean_precision";
pub const UNATTRIBUTED: &str = "unattributed";

/// Something that trials are tallied for: a metric, an ungated oracle or a measure of findings.
#[derive(Clone, Copy)]
pub struct Gauge {
    pub index: u32,
    /// A threshold names it.
    pub gated: bool,
    /// A share, which has an interval, and not a mean.
    pub is_ratio: bool,
}

#[derive(Clone, Debug)]
pub struct Tally {
    pub(super) gauge: u32,
    pub(super) part: Part,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Known {
        count: f64,
        of: f64,
    },
    /// The target gave nothing to count, though what it should have been counted against may be known.
    Unfit {
        of: Option<f64>,
    },
    /// A fault hid it.
    Unmeasured,
}

pub fn gauges<'a>(suite: &Suite, contract: &'a Contract) -> BTreeMap<&'a str, Gauge> {
    let mut is_ratio = BTreeMap::new();
    let oracles = contract
        .cases
        .iter()
        .flat_map(|case| contract.oracles_for(case))
        .map(|(_, oracle)| oracle);
    is_ratio.extend(
        oracles
            .filter(|oracle| !oracle.gate)
            .filter_map(|oracle| Some((oracle.id.as_deref()?, true))),
    );
    if contract.findings.is_some() {
        is_ratio.extend([
            (RECALL, true),
            (CLEAN_PRECISION, true),
            (UNATTRIBUTED, false),
        ]);
    }
    is_ratio.extend(
        contract
            .metrics
            .iter()
            .map(|(name, metric)| (&**name, matches!(metric.formula, Formula::Ratio { .. }))),
    );
    let gated = |name| {
        suite
            .thresholds
            .iter()
            .any(|threshold| gauge_name(&threshold.measure) == Some(name))
    };
    let gauge = |((name, is_ratio), index)| {
        (
            name,
            Gauge {
                index,
                gated: gated(name),
                is_ratio,
            },
        )
    };
    is_ratio.into_iter().zip(0..).map(gauge).collect()
}

pub fn gauge_name(measure: &Measure) -> Option<&str> {
    match measure {
        Measure::Recall => Some(RECALL),
        Measure::CleanPrecision => Some(CLEAN_PRECISION),
        Measure::Metric { name, .. } => Some(name),
        _ => None,
    }
}

/// A part, or why there is none, with the denominator if that is known.
pub type Reading = Result<(f64, f64), (Lack, Option<f64>)>;

pub fn part_of(reading: &Reading) -> Part {
    match *reading {
        Ok((count, of)) => Part::Known { count, of },
        Err((Lack::Unfit(_), of)) => Part::Unfit { of },
        Err((Lack::Fault(_), _)) => Part::Unmeasured,
    }
}

impl Counts {
    pub fn readings(&self) -> [(&'static str, Reading); 3] {
        let read = |of: Option<usize>, part: fn([usize; 5]) -> (usize, usize)| match self
            .lists
            .clone()
            .map(part)
        {
            Ok((count, of)) => Ok((count as f64, of as f64)),
            Err(lack) => Err((lack, of.map(|of| of as f64))),
        };
        [
            (
                RECALL,
                read(self.planted, |[_, hits, misses, ..]| (hits, hits + misses)),
            ),
            (
                CLEAN_PRECISION,
                read(None, |[reported, _, _, false_positives, _]| {
                    (reported - false_positives, reported)
                }),
            ),
            (
                UNATTRIBUTED,
                read(None, |[.., unattributed]| (unattributed, 1)),
            ),
        ]
    }
}

impl Metric {
    /// Whether it is a ratio whose denominator does not depend on the answer.
    pub(super) fn has_fixed_denominator(&self) -> bool {
        let is_given = |name: &String| matches!(name.as_str(), "input" | "data" | "planted");
        matches!(&self.formula, Formula::Ratio { of, .. } if of.variables().iter().all(is_given))
    }
}

impl View<'_> {
    /// `None` where the metric does not apply to the case.
    pub(super) fn read_metric(&self, metric: &Metric) -> Option<Reading> {
        match applies(metric.when.as_ref(), self.case) {
            Ok(false) => return None,
            Ok(true) => {}
            Err(why) => return Some(Err((Lack::Unfit(why), None))),
        }
        Some(match &metric.formula {
            Formula::Mean(value) => self
                .number(value)
                .map(|value| (value, 1.0))
                .map_err(|lack| (lack, None)),
            Formula::Ratio { count, of } => match (self.number(count), self.number(of)) {
                (_, Ok(of)) if of < 0.0 => Err((
                    Lack::Unfit(format!("`of` is {of}, which is negative")),
                    None,
                )),
                (Ok(count), Ok(of)) => Ok((count, of)),
                (Err(lack), of) => Err((lack, of.ok())),
                (_, Err(lack)) => Err((lack, None)),
            },
        })
    }

    /// A boolean counts as 0 or 1, and a list as its size.
    pub(super) fn number(&self, expr: &Expr) -> Result<f64, Lack> {
        match &*self.value(expr)? {
            Value::Bool(truth) => Ok(f64::from(*truth)),
            Value::Array(items) => Ok(items.len() as f64),
            other => other.as_f64().ok_or_else(|| {
                Lack::Unfit(format!(
                    "{} ({}, not a number)",
                    quote(other),
                    kind_of(other)
                ))
            }),
        }
    }
}

impl Part {
    pub fn plus(self, other: Self) -> Self {
        match (self, other) {
            (
                Self::Known { count, of },
                Self::Known {
                    count: more,
                    of: of_more,
                },
            ) => Self::Known {
                count: count + more,
                of: of + of_more,
            },
            (Self::Unfit { of: Some(of) }, Self::Unfit { of: Some(more) }) => Self::Unfit {
                of: Some(of + more),
            },
            _ => Self::Unmeasured,
        }
    }
}
