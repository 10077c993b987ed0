//! Reads the graded measures of a contract: `[metric.NAME]` and `[findings]`.

use std::collections::BTreeMap;

use super::{draft::ContractDraft, oracles::read_distance};
use crate::{
    expr::Expr,
    format::{Findings, Formula, Metric},
    manifest::{
        parse::tree::{Node, TableEntry},
        read::{
            expressions::{
                FINDINGS_VARIABLES, TRIAL_VARIABLES, built_in_expression, read_expression,
            },
            reader::Reader,
        },
        suggest::quoted,
    },
};

/// Adds one entry of `metric` to the contract.
pub fn read_metric(draft: &mut ContractDraft, entry: &TableEntry) {
    let name = &entry.key;
    let table = &entry.value;
    draft.reader.check_id(name, &entry.place);
    if !draft.declare_measure(name, &entry.place) {
        let message = format!("{} names both a metric and an oracle", quoted(name));
        draft.reader.error(&entry.place, message, "rename one");
    }
    let metric = Metric {
        place: table.place.clone(),
        formula: read_formula(&mut draft.reader, name, table),
        when: read_metric_expression(&mut draft.reader, table, "when"),
    };
    draft.contract.metrics.insert(name.clone(), metric);
}

/// Reads a ratio or a mean. A broken formula gives a constant as its stand-in.
fn read_formula(reader: &mut Reader, name: &str, table: &Node) -> Formula {
    let is_ratio = table.has("count") && table.has("of") && !table.has("value");
    let is_mean = table.has("value") && !table.has("count") && !table.has("of");
    if !is_ratio && !is_mean && !table.has_invalid_part() {
        let message = format!("metric {} has no single formula", quoted(name));
        let help = "give `count` and `of` for a ratio, or `value` for a mean";
        reader.error(&table.place, message, help);
    }
    let count = read_metric_expression(reader, table, "count");
    let of = read_metric_expression(reader, table, "of");
    let value = read_metric_expression(reader, table, "value");
    match count.zip(of) {
        Some((count, of)) => Formula::Ratio { count, of },
        None => Formula::Mean(value.unwrap_or_else(|| built_in_expression("0"))),
    }
}

fn read_metric_expression(reader: &mut Reader, table: &Node, key: &str) -> Option<Expr> {
    read_expression(reader, table, key, &[&TRIAL_VARIABLES, FINDINGS_VARIABLES])
}

/// Reads the contract's `[findings]`, which says how reported findings are matched with planted ones.
pub fn read_findings(reader: &mut Reader, contract: &Node) -> Option<Findings> {
    let table = contract.get("findings")?;
    if table.items("match").is_empty()
        && table.entries("near").is_empty()
        && !table.has_invalid_part()
    {
        let message = "[findings] has no `match`, so any finding would be a hit";
        let help = "add the keys that identify a finding, as in match = [\"file\", \"rule\"]";
        reader.error(&table.place, message, help);
    }
    let mut near = BTreeMap::new();
    for entry in table.entries("near") {
        if let Some(distance) = read_distance(reader, &entry.value) {
            near.insert(entry.key.clone(), distance);
        }
    }
    // All three are read before any failure returns, so that each has its errors reported.
    let reported = read_expression(reader, table, "reported", &[&TRIAL_VARIABLES]);
    let planted = read_expression(reader, table, "planted", &[&TRIAL_VARIABLES]);
    let clean = read_expression(reader, table, "clean", &[&TRIAL_VARIABLES, &["item"]]);
    Some(Findings {
        place: table.place.clone(),
        reported: reported?,
        planted: planted?,
        keys: table.strings("match"),
        near,
        clean,
    })
}
