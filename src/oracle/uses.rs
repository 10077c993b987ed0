//! What each check of a suite reads, and how closely.

use std::collections::BTreeSet;

use serde_json::Value;

use super::evaluate::applies;
use crate::{
    expr::{EVERY_ITEM, Expr, ONE_ITEM, VariableRead},
    format::{Case, Contract, Matcher, Oracle},
};

/// One oracle, metric or `[findings]`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Use {
    pub reads: Vec<VariableRead>,
    pub grip: Grip,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grip {
    /// Looks only for a word of success in the answer.
    Claim,
    /// Looks for one thing, or for its absence.
    Spot,
    /// Holds every part to some condition.
    Form,
    /// Compares with everything that should be there.
    Complete,
    /// Equals a fixed value.
    Exact,
    /// A judge, program or `verify`, which may look at anything.
    Opaque,
}

const CLAIMS: [&str; 12] = [
    "ok",
    "success",
    "successful",
    "successfully",
    "succeeded",
    "done",
    "complete",
    "completed",
    "passed",
    "status",
    "finished",
    "error",
];

pub fn is_claim(word: &str) -> bool {
    CLAIMS.contains(
        &word
            .trim_matches(|c: char| !c.is_alphanumeric())
            .to_ascii_lowercase()
            .as_str(),
    )
}

pub fn uses(contract: &Contract, cases: &[&Case]) -> BTreeSet<Use> {
    let mut uses = BTreeSet::new();
    let mut shared_seen = BTreeSet::new();
    for case in cases {
        for (_, oracle) in contract.oracles_for(case) {
            let address = std::ptr::from_ref(oracle);
            if !shared_seen.contains(&address) && applies(oracle.when.as_ref(), case) == Ok(true) {
                shared_seen.insert(address);
                uses.insert(of_oracle(oracle));
            }
        }
    }
    if !contract.verify.is_empty() || cases.iter().any(|case| !case.verify.is_empty()) {
        uses.insert(Use {
            reads: vec![VariableRead {
                path: vec!["files".into()],
                whole: true,
            }],
            grip: Grip::Form,
        });
    }
    for metric in contract.metrics.values() {
        let reads: Vec<_> = metric.expressions().flat_map(reads_of).collect();
        uses.insert(Use {
            grip: if reads_truth(&reads) {
                Grip::Complete
            } else {
                Grip::Form
            },
            reads,
        });
    }
    uses.extend(contract.findings.iter().map(|findings| Use {
        reads: reads_of(&findings.reported),
        grip: Grip::Complete,
    }));
    uses
}

fn reads_truth(reads: &[VariableRead]) -> bool {
    reads
        .iter()
        .any(|read| matches!(&*read.path[0], "data" | "input" | "planted"))
}

/// A step's answer counts as the answer.
fn reads_of(expr: &Expr) -> Vec<VariableRead> {
    let plain = |read: &VariableRead| match &read.path[..] {
        [steps, _, rest @ ..] if steps == "steps" && !rest.is_empty() => VariableRead {
            path: rest.to_vec(),
            ..*read
        },
        _ => read.clone(),
    };
    expr.reads().iter().map(plain).collect()
}

/// Whether an expression is nothing but a path.
fn is_path(expr: &Expr) -> bool {
    matches!(expr.reads(), [VariableRead { whole: true, .. }])
        && !expr.source().contains(['(', '=', '<', '>', ' '])
}

fn of_oracle(oracle: &Oracle) -> Use {
    let mut reads = reads_of(&oracle.that);
    let direct = is_path(&oracle.that);
    if let (Matcher::Contains(part) | Matcher::Subset(part) | Matcher::Excludes(part), true) =
        (&oracle.matcher, direct)
        && part.is_object()
    {
        let path = reads.remove(0).path;
        leaves(path, part, &mut reads);
    }
    if let Some(each) = &oracle.each {
        let list = reads_of(each);
        let (of_item, others): (Vec<_>, _) =
            reads.into_iter().partition(|read| read.path[0] == "item");
        reads = others;
        for list in list {
            let filtered = !list.whole && list.path.iter().all(|step| step != EVERY_ITEM);
            if is_path(each) || filtered {
                let rooted = |read: &VariableRead| VariableRead {
                    path: [&list.path, &[EVERY_ITEM.into()][..], &read.path[1..]].concat(),
                    ..*read
                };
                reads.extend(of_item.iter().map(rooted));
            }
            reads.push(VariableRead {
                whole: list.whole && !is_path(each),
                path: list.path,
            });
        }
    }
    let about_text = direct && matches!(oracle.that.source(), "text" | "stdout");
    let grip = match &oracle.matcher {
        Matcher::Judge(_) | Matcher::Command(_) => Grip::Opaque,
        Matcher::Equals(Value::String(word)) | Matcher::Contains(Value::String(word))
            if about_text && is_claim(word) =>
        {
            Grip::Claim
        }
        Matcher::Equals(_) if direct && oracle.each.is_none() => Grip::Exact,
        Matcher::Equals(Value::Array(_))
        | Matcher::Contains(Value::Array(_))
        | Matcher::Subset(_)
            if oracle.each.is_none() =>
        {
            Grip::Complete
        }
        Matcher::Contains(Value::Object(table)) if table.values().any(Value::is_array) => {
            Grip::Complete
        }
        Matcher::Contains(_) | Matcher::Excludes(_) | Matcher::Matches(_)
            if oracle.each.is_none() =>
        {
            Grip::Spot
        }
        _ if oracle
            .each
            .as_ref()
            .is_some_and(|each| reads_truth(each.reads())) =>
        {
            Grip::Complete
        }
        Matcher::True if oracle.each.is_none() && compares_sets(&oracle.that, &reads) => {
            Grip::Complete
        }
        _ => Grip::Form,
    };
    Use { reads, grip }
}

/// Whether a condition walks or equals the expected items, and does not merely test the given ones.
fn compares_sets(condition: &Expr, reads: &[VariableRead]) -> bool {
    let source: String = condition.source().split_whitespace().collect();
    let (truth, answer): (Vec<_>, Vec<_>) = reads
        .iter()
        .cloned()
        .partition(|read| reads_truth(std::slice::from_ref(read)));
    let walks = |reads: &[VariableRead]| reads.iter().any(|read| !read.whole);
    let equates = ["==[", "]==", "subset(", "sets."]
        .iter()
        .any(|sign| source.contains(sign));
    let tests_each = source.contains(".all(") && walks(&answer);
    equates || walks(&truth) || (!truth.is_empty() && source.contains("==") && !tests_each)
}

fn leaves(path: Vec<String>, part: &Value, reads: &mut Vec<VariableRead>) {
    match part {
        Value::Object(table) => table
            .iter()
            .for_each(|(key, part)| leaves([&path, &[key.clone()][..]].concat(), part, reads)),
        _ => reads.push(VariableRead { path, whole: true }),
    }
}

impl Use {
    /// Whether it reads the whole of this part of the answer.
    pub fn covers(&self, path: &[String]) -> bool {
        let whole_answer = |read: &VariableRead| {
            self.grip == Grip::Exact && matches!(&*read.path[0], "text" | "stdout")
        };
        self.grip == Grip::Opaque
            || self
                .reads
                .iter()
                .any(|read| whole_answer(read) || (read.whole && leads_to(&read.path, path)))
    }

    /// Whether it reads this part, or anything in it.
    pub fn touches(&self, path: &[String]) -> bool {
        self.covers(path) || self.reads.iter().any(|read| leads_to(path, &read.path))
    }

    pub fn reads_variable(&self, names: &[&str]) -> bool {
        self.reads
            .iter()
            .any(|read| names.contains(&read.path[0].as_str()))
    }
}

fn leads_to(start: &[String], path: &[String]) -> bool {
    let is_item = |step: &String| step == EVERY_ITEM || step == ONE_ITEM;
    start.len() <= path.len()
        && start
            .iter()
            .zip(path)
            .all(|(a, b)| a == b || (is_item(a) && is_item(b)))
}
