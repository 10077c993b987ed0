//! Estimates the price of one launch from what recent runs paid.

use std::path::Path;

use crate::{
    format::{Evaluation, Plan},
    store::{RunFolder, Store},
};

/// How far back the price of a launch is looked for.
const RECENT_RUNS: usize = 20;

/// The price in US dollars of the dearest launch among the plan's runners. It is unknown if any runner's is.
pub fn recent_price(root: &Path, plan: &Plan) -> Option<f64> {
    let mut runs = Store::at(root).runs();
    runs.truncate(RECENT_RUNS);
    let mut prices = Vec::new();
    for evaluation in &plan.evaluations {
        prices.push(newest_price(&runs, evaluation)?);
    }
    prices.into_iter().reduce(f64::max)
}

/// The mean cost of a launch in the newest run of this suite and runner that has a cost.
fn newest_price(runs: &[RunFolder], evaluation: &Evaluation) -> Option<f64> {
    for result in runs.iter().filter_map(|run| run.result().ok()) {
        for suite in result.suites {
            let is_same =
                suite.id == evaluation.suite.id && suite.runner.digest == evaluation.runner.digest;
            if is_same
                && suite.launches > 0
                && let Some(cost) = suite.usage.and_then(|usage| usage.cost)
            {
                return Some(cost / suite.launches as f64);
            }
        }
    }
    None
}
