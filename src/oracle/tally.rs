//! What one trial adds to one metric.

use super::metric_table::MetricId;

#[derive(Clone, Debug)]
pub struct MetricTally {
    pub metric: MetricId,
    pub contribution: Contribution,
}

/// Every metric is a sum of counts over a sum of denominators. For a mean, each denominator is 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contribution {
    Counted {
        count: f64,
        of: f64,
    },
    /// The target gave nothing to count, though the denominator may still be known.
    Uncountable {
        of: Option<f64>,
    },
    /// A fault hid the value.
    Unmeasured,
}

impl Contribution {
    /// What the metric would be if this were its only trial.
    pub fn value(self) -> Option<f64> {
        match self {
            Self::Counted { count, of } if of > 0.0 => Some(count / of),
            _ => None,
        }
    }

    /// Adds two contributions of one trial. The sum of different kinds is not known.
    pub fn plus(self, other: Self) -> Self {
        match (self, other) {
            (
                Self::Counted { count, of },
                Self::Counted {
                    count: other_count,
                    of: other_of,
                },
            ) => Self::Counted {
                count: count + other_count,
                of: of + other_of,
            },
            (Self::Uncountable { of: Some(of) }, Self::Uncountable { of: Some(other_of) }) => {
                Self::Uncountable {
                    of: Some(of + other_of),
                }
            }
            _ => Self::Unmeasured,
        }
    }
}
