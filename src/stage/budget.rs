//! `--max-launches` and `--max-cost`. Both stop new work; what is in flight finishes and is kept.

use std::sync::Mutex;

use crate::format::{Fault, FaultClass, Usage};

pub struct Budget {
    max_launches: Option<u64>,
    max_cost: Option<f64>,
    spent: Mutex<Spent>,
}

#[derive(Default)]
struct Spent {
    launches: u64,
    cost: f64,
    /// A live runner that answered without a cost.
    unpriced: Option<String>,
}

impl Budget {
    pub fn new(max_launches: Option<u64>, max_cost: Option<f64>) -> Self {
        Self {
            max_launches,
            max_cost,
            spent: Mutex::default(),
        }
    }

    /// Leave for one more start of the target, or with `launch` false for one more call to a judge.
    pub fn admit(&self, launch: bool) -> Result<(), Fault> {
        let mut spent = self.spent.lock().expect("counting does not panic");
        let refusal = match (self.max_cost, self.max_launches, &spent.unpriced) {
            (Some(_), _, Some(runner)) => {
                format!("runner `{runner}` reported no cost, so --max-cost cannot be kept")
            }
            (Some(most), ..) if spent.cost >= most => format!("--max-cost {most} is spent"),
            (_, Some(most), _) if launch && spent.launches >= most => {
                format!("--max-launches {most} is spent")
            }
            _ => {
                spent.launches += u64::from(launch);
                return Ok(());
            }
        };
        Err(Fault::new(FaultClass::Budget, refusal))
    }

    pub fn cost(&self) -> Option<f64> {
        Some(self.spent.lock().expect("counting does not panic").cost).filter(|cost| *cost > 0.0)
    }

    /// `payer` names a live runner whose call succeeded, and so must have cost something.
    pub fn charge(&self, usage: Option<Usage>, payer: Option<&str>) {
        let mut spent = self.spent.lock().expect("counting does not panic");
        match (usage.and_then(|usage| usage.cost), payer) {
            (Some(cost), _) => spent.cost += cost,
            (None, Some(runner)) => spent.unpriced = Some(runner.into()),
            (None, None) => {}
        }
    }
}
