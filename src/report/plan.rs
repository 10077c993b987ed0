//! A plan's DAG and its cost, as text, JSON and Graphviz.

use std::fmt::Write;

use petgraph::{
    Direction,
    dot::{Config, Dot},
    graph::{DiGraph, NodeIndex},
    visit::EdgeRef,
};
use serde_json::{Value, json};

use crate::{
    format::Stage,
    ledger::{EvaluationState, Ledger},
    run::{Graph, Launches},
    text::{count, inert},
};

fn total(ledger: &Ledger) -> Launches {
    ledger
        .evaluations
        .iter()
        .map(crate::run::forecast)
        .fold(Launches::default(), |sum, one| Launches {
            clean: sum.clean + one.clean,
            expected: sum.expected + one.expected,
            most: sum.most + one.most,
        })
}

fn own_probes(state: &EvaluationState) -> usize {
    state
        .evaluation
        .probes
        .iter()
        .filter(|planned| state.plan.owns(&state.probe(planned.index).id))
        .count()
}

pub fn text(ledger: &Ledger, graph: &Graph) -> String {
    let request = &ledger.plan.request;
    let cost = |launches: Launches| {
        format!(
            "{}, at most {}",
            count(launches.expected, "launch"),
            launches.most
        )
    };
    let mut out = String::from("digest\n");
    out.extend(request.reaches(Stage::Check).then_some("check\n"));
    for state in ledger
        .evaluations
        .iter()
        .filter(|_| request.reaches(Stage::Preflight))
    {
        let evaluation = state.evaluation;
        let live = if evaluation.live { " (live)" } else { "" };
        let _ = writeln!(
            out,
            "  {} on {}{live}: {}",
            evaluation.suite.id,
            evaluation.runner.name,
            cost(crate::run::forecast(state))
        );
        let stages = [
            (Stage::Preflight, String::new()),
            (
                Stage::Qualify,
                format!(" {}", count(own_probes(state), "probe")),
            ),
            (
                Stage::Trials,
                format!(
                    " {} x {}",
                    count(state.own_cases().count(), "case"),
                    evaluation.suite.repetitions
                ),
            ),
            (Stage::Score, String::new()),
        ];
        let stages = stages
            .iter()
            .filter(|(stage, _)| request.reaches(*stage))
            .map(|(stage, size)| format!("{stage}{size}"));
        let _ = writeln!(out, "    {}", stages.collect::<Vec<_>>().join(" -> "));
    }
    out.extend(request.reaches(Stage::Aggregate).then_some("aggregate\n"));
    for skipped in &ledger.plan.skipped {
        let _ = writeln!(
            out,
            "skipped {} on {}: {}",
            skipped.suite, skipped.runner, skipped.reason
        );
    }
    for deferral in &ledger.plan.deferred {
        let _ = writeln!(
            out,
            "deferred {} (owner: {})",
            inert(deferral.name()),
            inert(&deferral.owner)
        );
    }
    out + &format!(
        "\n{}; {}, retries and judge calls aside\n",
        count(early_stages(ledger).len() + graph.dag.node_count(), "node"),
        cost(total(ledger))
    )
}

pub fn json(ledger: &Ledger, graph: &Graph) -> Value {
    let suite = |state: &EvaluationState| {
        let evaluation = state.evaluation;
        json!({
            "id": evaluation.suite.id, "runner": evaluation.runner.name, "live": evaluation.live,
            "cases": state.own_cases().count(), "repetitions": evaluation.suite.repetitions,
            "probes": own_probes(state), "launches": crate::run::forecast(state),
        })
    };
    let dag = whole_dag(ledger, graph);
    let nodes = dag
        .node_weights()
        .enumerate()
        .map(|(id, node)| json!({ "id": id, "stage": node.stage, "label": node.label }));
    json!({
        "schema": 1,
        "launches": total(ledger),
        "suites": ledger.evaluations.iter().map(suite).collect::<Value>(),
        "skipped": ledger.plan.skipped,
        "deferred": ledger.plan.deferred,
        "nodes": nodes.collect::<Value>(),
        "edges": dag.edge_references().map(|edge| json!([edge.source().index(), edge.target().index()])).collect::<Value>(),
    })
}

pub fn dot(ledger: &Ledger, graph: &Graph) -> String {
    let labelled = whole_dag(ledger, graph).map(|_, node| inert(&node.label), |_, ()| "");
    Dot::with_config(&labelled, &[Config::EdgeNoLabel]).to_string()
}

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

/// The graph that the scheduler runs, behind a node for each early stage.
fn whole_dag(ledger: &Ledger, graph: &Graph) -> DiGraph<ShownNode, ()> {
    let mut dag = DiGraph::new();
    let mut last_early = None;
    for &stage in early_stages(ledger) {
        let added = dag.add_node(ShownNode {
            stage,
            label: stage.to_string(),
        });
        if let Some(before) = last_early.replace(added) {
            dag.add_edge(before, added, ());
        }
    }
    let offset = dag.node_count();
    for index in graph.dag.node_indices() {
        let node = graph.dag[index].job;
        let added = dag.add_node(ShownNode {
            stage: node.stage(),
            label: node.label(ledger),
        });
        let parents = graph.dag.neighbors_directed(index, Direction::Incoming);
        let mut parents: Vec<_> = parents
            .map(|parent| NodeIndex::new(parent.index() + offset))
            .collect();
        if parents.is_empty() {
            parents.extend(last_early);
        }
        // petgraph lists the newest edge first.
        for parent in parents.into_iter().rev() {
            dag.add_edge(parent, added, ());
        }
    }
    dag
}
