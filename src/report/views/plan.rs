//! A plan's DAG and its cost, as text, JSON and Graphviz.

use petgraph::{
    Direction,
    dot::{Config, Dot},
    graph::{DiGraph, NodeIndex},
    visit::EdgeRef,
};
use serde_json::{Value, json};

use super::plan_cost::PlanCost;
use crate::{
    format::{FORMAT, Stage},
    history::LaunchPrice,
    ledger::{EvaluationState, Ledger},
    run::Graph,
    stage::trials::Sample,
    text::{count, inert},
};

/// The stages in their order, with what each suite would launch.
pub fn text(ledger: &Ledger, graph: &Graph, prices: &[Option<LaunchPrice>]) -> String {
    let costs = costs(ledger, prices);
    let plan = ledger.plan;
    let mut out = String::new();
    for stage in early_stages(ledger) {
        out += &format!("{stage}\n");
    }
    if plan.request.reaches(Stage::Preflight) {
        for (state, cost) in ledger.evaluations.iter().zip(&costs) {
            out += &describe_evaluation(state, cost);
        }
    }
    if plan.request.reaches(Stage::Aggregate) {
        out += "aggregate\n";
    }
    for skipped in &plan.skipped {
        out += &format!(
            "skipped {} on {}: {}\n",
            skipped.suite, skipped.runner, skipped.reason
        );
    }
    for deferral in &plan.deferred {
        let name = inert(deferral.name());
        out += &format!("deferred {name} (owner: {})\n", inert(&deferral.owner));
    }
    let nodes = count(early_stages(ledger).len() + graph.dag.node_count(), "node");
    let total = PlanCost::total(&costs).describe();
    out + &format!("\n{nodes}; {total}, retries aside\n")
}

/// `prices` has an entry for each evaluation.
fn costs(ledger: &Ledger, prices: &[Option<LaunchPrice>]) -> Vec<PlanCost> {
    let priced = ledger.evaluations.iter().zip(prices);
    priced
        .map(|(state, price)| PlanCost::of(state, *price))
        .collect()
}

/// Two lines: the suite with its cost, and the stages that it goes through.
fn describe_evaluation(state: &EvaluationState, cost: &PlanCost) -> String {
    let evaluation = state.evaluation;
    let mut stages = Vec::new();
    for stage in [
        Stage::Preflight,
        Stage::Qualify,
        Stage::Trials,
        Stage::Score,
    ] {
        if state.plan.request.reaches(stage) {
            stages.push(describe_stage(state, stage));
        }
    }
    let live = if evaluation.live { " (live)" } else { "" };
    format!(
        "  {} on {}{live}: {}\n    {}\n",
        evaluation.suite.id,
        evaluation.runner.name,
        cost.describe(),
        stages.join(" -> ")
    )
}

fn describe_stage(state: &EvaluationState, stage: Stage) -> String {
    match stage {
        Stage::Qualify => format!("{stage} {}", count(state.own_probes().count(), "probe")),
        Stage::Trials => {
            let cases = count(state.own_cases().count(), "case");
            let (fewest, most) = Sample::range(state);
            let mut text = format!("{stage} {cases} x {fewest}");
            if most > fewest {
                text += &format!(" to {most}");
            }
            if let Some(against) = &state.evaluation.suite.against {
                text += &format!(", against {}", inert(&against.to_string()));
            }
            text
        }
        _ => stage.to_string(),
    }
}

/// The costs and the whole DAG. An edge is the ids of two nodes, of which the second waits for the first.
pub fn json(ledger: &Ledger, graph: &Graph, prices: &[Option<LaunchPrice>]) -> Value {
    let costs = costs(ledger, prices);
    let total = PlanCost::total(&costs);
    let dag = whole_dag(ledger, graph);
    let suites: Value = ledger
        .evaluations
        .iter()
        .zip(&costs)
        .map(evaluation_json)
        .collect();
    let nodes: Value = dag
        .node_weights()
        .enumerate()
        .map(|(id, node)| json!({ "id": id, "stage": node.stage, "label": node.label }))
        .collect();
    let edges: Value = dag
        .edge_references()
        .map(|edge| json!([edge.source().index(), edge.target().index()]))
        .collect();
    json!({
        "schema": FORMAT,
        "launches": total.launches,
        "judge_calls": total.judge_calls,
        "user_calls": total.user_calls,
        "dollars": total.dollars,
        "suites": suites,
        "skipped": ledger.plan.skipped,
        "deferred": ledger.plan.deferred,
        "nodes": nodes,
        "edges": edges,
    })
}

fn evaluation_json((state, cost): (&EvaluationState, &PlanCost)) -> Value {
    let evaluation = state.evaluation;
    json!({
        "id": evaluation.suite.id,
        "runner": evaluation.runner.name,
        "live": evaluation.live,
        "cases": state.own_cases().count(),
        "repetitions": evaluation.suite.repetitions,
        "max_repetitions": evaluation.max_repetitions(),
        "against": evaluation.suite.against,
        "probes": state.own_probes().count(),
        "launches": cost.launches,
        "judge_calls": cost.judge_calls,
        "user_calls": cost.user_calls,
        "dollars": cost.dollars,
    })
}

/// The whole DAG in Graphviz's language.
pub fn dot(ledger: &Ledger, graph: &Graph) -> String {
    let labelled = whole_dag(ledger, graph).map(|_, node| inert(&node.label), |_, ()| "");
    Dot::with_config(&labelled, &[Config::EdgeNoLabel]).to_string()
}

/// A node as the user sees it, whether the scheduler runs it or it stands for an early stage.
struct ShownNode {
    stage: Stage,
    label: String,
}

/// The stages that have run by the time there is a graph, since they are what made it.
fn early_stages(ledger: &Ledger) -> &'static [Stage] {
    if ledger.plan.request.reaches(Stage::Check) {
        &[Stage::Digest, Stage::Check]
    } else {
        &[Stage::Digest]
    }
}

/// The graph that the scheduler runs, behind a chain with a node for each early stage.
///
/// The scheduler's nodes keep their order, so each one's index only moves up by the length of that chain. Those that
/// wait for nothing are shown to wait for the chain's end.
fn whole_dag(ledger: &Ledger, graph: &Graph) -> DiGraph<ShownNode, ()> {
    let mut dag = DiGraph::new();
    let mut chain_end = None;
    for &stage in early_stages(ledger) {
        let added = dag.add_node(ShownNode {
            stage,
            label: stage.to_string(),
        });
        if let Some(previous) = chain_end {
            dag.add_edge(previous, added, ());
        }
        chain_end = Some(added);
    }
    let chain_length = dag.node_count();
    for index in graph.dag.node_indices() {
        let node = graph.dag[index].job;
        let added = dag.add_node(ShownNode {
            stage: node.stage(),
            label: node.label(ledger),
        });
        let mut parents: Vec<_> = graph
            .dag
            .neighbors_directed(index, Direction::Incoming)
            .map(|parent| NodeIndex::new(parent.index() + chain_length))
            .collect();
        if parents.is_empty() {
            parents.extend(chain_end);
        }
        // petgraph lists the newest edge first.
        for parent in parents.into_iter().rev() {
            dag.add_edge(parent, added, ());
        }
    }
    dag
}
