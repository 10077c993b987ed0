//! Reads one metric from one trial.

use serde_json::Value;

use super::{
    conditions::{applies, is_ground_truth},
    decision::MissingValue,
    findings::PairedFindings,
    metric_table::{CLEAN_PRECISION, RECALL, UNATTRIBUTED},
    tally::Contribution,
    view::TrialView,
};
use crate::{
    expr::Expr,
    format::{Formula, Metric},
};

/// A metric's value on one trial. Unlike a [`Contribution`], it keeps the reason for a missing value.
pub enum MetricReading {
    Counted {
        count: f64,
        of: f64,
    },
    /// `of` is the denominator, if that is known all the same.
    Missing {
        why: MissingValue,
        of: Option<f64>,
    },
}

impl MetricReading {
    fn missing(why: MissingValue) -> Self {
        Self::Missing { why, of: None }
    }

    pub fn denominator(&self) -> Option<f64> {
        match *self {
            Self::Counted { of, .. } => Some(of),
            Self::Missing { of, .. } => of,
        }
    }

    pub fn contribution(&self) -> Contribution {
        match *self {
            Self::Counted { count, of } => Contribution::Counted { count, of },
            Self::Missing { ref why, of } => match why {
                MissingValue::BadEvidence(_) => Contribution::Uncountable { of },
                MissingValue::Fault(_) => Contribution::Unmeasured,
            },
        }
    }
}

/// Returns `None` where the metric does not apply to the case.
pub fn read_metric(view: &TrialView, metric: &Metric) -> Option<MetricReading> {
    match applies(metric.when.as_ref(), view.case) {
        Ok(true) => {}
        Ok(false) => return None,
        Err(why) => return Some(MetricReading::missing(MissingValue::BadEvidence(why))),
    }
    let reading = match &metric.formula {
        Formula::Ratio { count, of } => read_ratio(view, count, of),
        Formula::Mean(value) => match view.number(value) {
            Ok(count) => MetricReading::Counted { count, of: 1.0 },
            Err(why) => MetricReading::missing(why),
        },
    };
    Some(reading)
}

fn read_ratio(view: &TrialView, count: &Expr, of: &Expr) -> MetricReading {
    match (view.number(count), view.number(of)) {
        (_, Ok(of)) if of < 0.0 => {
            let why = format!("`of` is {of}, which is negative");
            MetricReading::missing(MissingValue::BadEvidence(why))
        }
        (Ok(count), Ok(of)) => MetricReading::Counted { count, of },
        (Err(why), of) => MetricReading::Missing { why, of: of.ok() },
        (Ok(_), Err(why)) => MetricReading::missing(why),
    }
}

/// Whether a metric is a ratio whose denominator does not depend on the answer.
pub fn has_fixed_denominator(metric: &Metric) -> bool {
    match &metric.formula {
        Formula::Ratio { of, .. } => of.variables().iter().all(|name| is_ground_truth(name)),
        Formula::Mean(_) => false,
    }
}

/// Reads the three metrics of `[findings]`, each with its name.
pub fn read_findings_metrics(findings: &PairedFindings) -> [(&'static str, MetricReading); 3] {
    let lists = match &findings.lists {
        Ok(lists) => lists,
        Err(why) => {
            // A report that cannot be read has still missed everything that was planted.
            let recall = MetricReading::Missing {
                why: why.clone(),
                of: findings.planted.as_ref().map(length),
            };
            return [
                (RECALL, recall),
                (CLEAN_PRECISION, MetricReading::missing(why.clone())),
                (UNATTRIBUTED, MetricReading::missing(why.clone())),
            ];
        }
    };
    let recall = MetricReading::Counted {
        count: length(&lists.hits),
        of: length(&lists.hits) + length(&lists.misses),
    };
    let clean_precision = MetricReading::Counted {
        count: length(&lists.reported) - length(&lists.false_positives),
        of: length(&lists.reported),
    };
    let unattributed = MetricReading::Counted {
        count: length(&lists.unattributed),
        of: 1.0,
    };
    [
        (RECALL, recall),
        (CLEAN_PRECISION, clean_precision),
        (UNATTRIBUTED, unattributed),
    ]
}

fn length(list: &Value) -> f64 {
    list.as_array().map_or(0, Vec::len) as f64
}
