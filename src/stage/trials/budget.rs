//! `--max-launches` and `--max-cost`. Both stop new work; what is in flight finishes and is kept.

use std::sync::{Mutex, MutexGuard};

use crate::{
    format::{Fault, FaultClass, Usage},
    manifest::RunnerSettings,
};

pub struct Budget {
    max_launches: Option<u64>,
    max_cost: Option<f64>,
    spent: Mutex<Spent>,
}

#[derive(Default)]
struct Spent {
    launches: u64,
    cost: f64,
    /// A live runner that answered without a cost, after which the total is not known.
    unpriced_runner: Option<String>,
}

impl Budget {
    pub fn new(max_launches: Option<u64>, max_cost: Option<f64>) -> Self {
        Self {
            max_launches,
            max_cost,
            spent: Mutex::default(),
        }
    }

    /// Counts one more start of the target, if there is room for it.
    pub(super) fn allow_launch(&self) -> Result<(), Fault> {
        let mut spent = self.spent();
        self.require_money(&spent)?;
        if let Some(most) = self.max_launches
            && spent.launches >= most
        {
            return Err(refusal(format!("--max-launches {most} is spent")));
        }
        spent.launches += 1;
        Ok(())
    }

    pub(super) fn allow_question(&self) -> Result<(), Fault> {
        self.require_money(&self.spent())
    }

    pub(super) fn charge(&self, usage: Option<Usage>) {
        if let Some(cost) = usage.and_then(|usage| usage.cost) {
            self.spent().cost += cost;
        }
    }

    /// For a call that succeeded, which on a live runner must have cost something.
    pub(super) fn require_cost(&self, runner: &RunnerSettings, usage: Option<Usage>) {
        if runner.is_live() && usage.and_then(|usage| usage.cost).is_none() {
            self.spent().unpriced_runner = Some(runner.name.clone());
        }
    }

    /// The dollars spent so far, if any were.
    pub fn cost(&self) -> Option<f64> {
        let cost = self.spent().cost;
        (cost > 0.0).then_some(cost)
    }

    fn require_money(&self, spent: &Spent) -> Result<(), Fault> {
        let Some(most) = self.max_cost else {
            return Ok(());
        };
        if let Some(runner) = &spent.unpriced_runner {
            return Err(refusal(format!(
                "runner `{runner}` reported no cost, so --max-cost cannot be kept"
            )));
        }
        if spent.cost >= most {
            return Err(refusal(format!("--max-cost {most} is spent")));
        }
        Ok(())
    }

    fn spent(&self) -> MutexGuard<'_, Spent> {
        self.spent.lock().expect("counting does not panic")
    }
}

fn refusal(message: String) -> Fault {
    Fault::new(FaultClass::Budget, message)
}
