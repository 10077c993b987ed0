//! What the checks of a contract read.

use std::slice;

use crate::{
    expr::Reads,
    format::{Contract, Instructions, Matcher, Oracle, Place},
};

/// What an oracle's `each`, `that` and matcher read.
pub fn oracle_reads(oracle: &Oracle) -> Reads<'_> {
    let reads = match &oracle.each {
        Some(each) => Reads::of_each(each, &oracle.that),
        None => Reads::of(&oracle.that),
    };
    match &oracle.matcher {
        Matcher::Equals(value)
        | Matcher::Contains(value)
        | Matcher::Excludes(value)
        | Matcher::Subset(value) => reads.expecting(slice::from_ref(value)),
        Matcher::OneOf(values) => reads.expecting(values),
        Matcher::Schema(schema) => reads.expecting(slice::from_ref(schema.source())),
        _ => reads,
    }
}

/// The reads of every expression and template that scoring evaluates, each with where it is written.
pub fn contract_reads(contract: &Contract) -> impl Iterator<Item = (&Place, Reads<'_>)> {
    let mut expressions = Vec::new();
    expressions.extend(contract.stable.iter().map(|expr| (&contract.place, expr)));
    for metric in contract.metrics.values() {
        expressions.extend(metric.expressions().map(|expr| (&metric.place, expr)));
    }
    if let Some(findings) = &contract.findings {
        let of_findings = findings.clean.iter().chain([&findings.reported]);
        expressions.extend(of_findings.map(|expr| (&findings.place, expr)));
    }
    let of_oracles = contract.all_oracles().flat_map(|oracle| {
        let reads = instructions_reads(oracle).into_iter();
        let reads = reads.chain([oracle_reads(oracle)]);
        reads.map(|reads| (&oracle.place, reads))
    });
    expressions
        .into_iter()
        .map(|(place, expr)| (place, Reads::of(expr)))
        .chain(of_oracles)
}

fn instructions_reads(oracle: &Oracle) -> Option<Reads<'_>> {
    if let Matcher::Judge(judge) = &oracle.matcher
        && let Some(Instructions::Template(template)) = &judge.instructions
    {
        return Some(Reads::of_template(template));
    }
    None
}
