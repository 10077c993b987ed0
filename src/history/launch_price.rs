//! Estimates the price of one launch, from what recent runs paid or else from a runner's `prices`.

use std::path::Path;

use crate::{
    format::{Evaluation, Observation, Plan, Usage, result::SuiteResult},
    manifest::Prices,
    runner::prompt::next_turn,
    stage::check::PlannedRun,
    store::Store,
};

/// How far back the price of a launch is looked for.
const RECENT_RUNS: usize = 20;
/// How many cases' prompts are measured.
const SAMPLED_CASES: usize = 100;
const BYTES_PER_TOKEN: usize = 4;

/// In US dollars.
#[derive(Clone, Copy)]
pub enum LaunchPrice {
    /// What a launch cost earlier, with its share of the judge's calls.
    Earlier(f64),
    /// What it costs to send the prompt, since nothing tells how long the answers are.
    PromptOnly(f64),
}

/// The price in US dollars of the dearest launch among the plan's runners. It is unknown if any runner's is.
pub fn recent_price(root: &Path, plan: &Plan) -> Option<f64> {
    let recent = recent_suites(root);
    let mut prices = Vec::new();
    for evaluation in &plan.evaluations {
        prices.push(earlier_price(&recent, evaluation, None)?);
    }
    prices.into_iter().reduce(f64::max)
}

/// The price for each of the plan's evaluations, where anything tells it.
pub fn launch_prices(planned: &PlannedRun) -> Vec<Option<LaunchPrice>> {
    let project = &planned.checked.project;
    let recent = recent_suites(&project.root);
    let price_of = |evaluation: &Evaluation| {
        let prices = project.manifest.runners[&evaluation.runner.name].prices;
        match earlier_price(&recent, evaluation, prices) {
            Some(price) => Some(LaunchPrice::Earlier(price)),
            None => Some(LaunchPrice::PromptOnly(
                prices?.cost_of(&mean_prompt(planned, evaluation)),
            )),
        }
    };
    planned.plan.evaluations.iter().map(price_of).collect()
}

/// The newest come first.
fn recent_suites(root: &Path) -> Vec<SuiteResult> {
    let runs = Store::at(root).runs();
    let results = runs
        .iter()
        .take(RECENT_RUNS)
        .filter_map(|run| run.result().ok());
    results.flat_map(|result| result.suites).collect()
}

/// The mean cost of a launch in the newest run of this runner and model, on this suite if it has had one.
/// What a suite's launches cost. The share of its simulated user counts only for a suite that has one too.
fn cost_of_suite(suite: &SuiteResult, prices: Option<Prices>, has_user: bool) -> Option<f64> {
    let mut usage = suite.usage;
    if let Some(usage) = &mut usage {
        usage.cost = usage.cost.or(prices.map(|prices| prices.cost_of(usage)));
    }
    if has_user {
        usage = Usage::total([usage, suite.user_usage]);
    }
    usage?.cost
}

fn earlier_price(
    recent: &[SuiteResult],
    evaluation: &Evaluation,
    prices: Option<Prices>,
) -> Option<f64> {
    let now = &evaluation.runner;
    let mut of_other_suite = None;
    for suite in recent {
        let then = &suite.runner;
        let is_same_runner =
            then.name == now.name && then.adapter == now.adapter && then.model == now.model;
        if is_same_runner
            && suite.launches > 0
            && let Some(cost) = cost_of_suite(suite, prices, evaluation.user.is_some())
        {
            let price = cost / suite.launches as f64;
            if suite.id == evaluation.suite.id {
                return Some(price);
            }
            of_other_suite.get_or_insert(price);
        }
    }
    of_other_suite
}

fn mean_prompt(planned: &PlannedRun, evaluation: &Evaluation) -> Usage {
    let contract = planned.plan.contract(evaluation);
    let mut lengths = Vec::new();
    for &case in evaluation.cases.iter().take(SAMPLED_CASES) {
        let turn = next_turn(
            contract,
            contract.case(case),
            &Observation::default(),
            &planned.checked.tree,
        );
        lengths.extend(turn.map(|turn| turn.prompt.len()));
    }
    let mean = lengths.iter().sum::<usize>() / lengths.len().max(1);
    Usage {
        input_tokens: mean.div_ceil(BYTES_PER_TOKEN) as u64,
        ..Usage::default()
    }
}
