//! A plan's DAG and its cost, as text, JSON and Graphviz.

use std::fmt::Write;

use petgraph::{
    dot::{Config, Dot},
    visit::EdgeRef,
};
use serde_json::{Value, json};

use super::text::{count, deferral_name, inert};
use crate::stage::{
    Ledger, Sheet, Stage,
    graph::{Graph, Launches},
};

fn total(ledger: &Ledger) -> Launches {
    ledger
        .sheets
        .iter()
        .map(Launches::of)
        .fold(Launches::default(), |sum, one| Launches {
            clean: sum.clean + one.clean,
            expected: sum.expected + one.expected,
            most: sum.most + one.most,
        })
}

fn own_probes(sheet: &Sheet) -> usize {
    sheet
        .evaluation
        .probes
        .iter()
        .filter(|planned| sheet.plan.owns(&sheet.probe(planned.index).id))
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
    for sheet in ledger
        .sheets
        .iter()
        .filter(|_| request.reaches(Stage::Preflight))
    {
        let evaluation = sheet.evaluation;
        let live = if evaluation.live { " (live)" } else { "" };
        let _ = writeln!(
            out,
            "  {} on {}{live}: {}",
            evaluation.suite.id,
            evaluation.runner.name,
            cost(Launches::of(sheet))
        );
        let stages = [
            (Stage::Preflight, String::new()),
            (
                Stage::Qualify,
                format!(" {}", count(own_probes(sheet), "probe")),
            ),
            (
                Stage::Trials,
                format!(
                    " {} x {}",
                    count(sheet.own_cases().count(), "case"),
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
            inert(deferral_name(deferral)),
            inert(&deferral.owner)
        );
    }
    out + &format!(
        "\n{}; {}, retries and judge calls aside\n",
        count(graph.dag.node_count(), "node"),
        cost(total(ledger))
    )
}

pub fn json(ledger: &Ledger, graph: &Graph) -> Value {
    let suite = |sheet: &Sheet| {
        let evaluation = sheet.evaluation;
        json!({
            "id": evaluation.suite.id, "runner": evaluation.runner.name, "live": evaluation.live,
            "cases": sheet.own_cases().count(), "repetitions": evaluation.suite.repetitions,
            "probes": own_probes(sheet), "launches": Launches::of(sheet),
        })
    };
    let nodes = graph.dag.node_weights().enumerate();
    let nodes = nodes.map(|(id, task)| json!({ "id": id, "stage": task.job.stage(), "label": task.job.label(ledger) }));
    json!({
        "schema": 1,
        "launches": total(ledger),
        "suites": ledger.sheets.iter().map(suite).collect::<Value>(),
        "skipped": ledger.plan.skipped,
        "deferred": ledger.plan.deferred,
        "nodes": nodes.collect::<Value>(),
        "edges": graph.dag.edge_references().map(|edge| json!([edge.source().index(), edge.target().index()])).collect::<Value>(),
    })
}

pub fn dot(ledger: &Ledger, graph: &Graph) -> String {
    let labelled = graph
        .dag
        .map(|_, task| inert(&task.job.label(ledger)), |_, ()| "");
    Dot::with_config(&labelled, &[Config::EdgeNoLabel]).to_string()
}
