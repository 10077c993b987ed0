//! What each check of a suite reads, and how strictly it checks that.
//!
//! Both are estimates from the form of an oracle. Nothing here is evaluated but `when`.

use std::{collections::BTreeSet, ptr};

use serde_json::Value;

use crate::{
    expr::{EVERY_ITEM, Expr, VariableRead, is_item_step},
    format::{Case, CaseMatcher, Contract, Matcher, Metric, Oracle},
    oracle::conditions::{is_ground_truth, surely_applies},
};

const SUCCESS_WORDS: [&str; 12] = [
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

/// How one oracle, metric, `verify` or `[findings]` uses the evidence.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct CheckUsage {
    pub reads: Vec<VariableRead>,
    pub strictness: Strictness,
}

/// How much a check demands of what it reads, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strictness {
    /// It looks only for a word of success in the answer.
    SuccessWord,
    /// It looks for one thing, or for its absence.
    Spot,
    /// It holds every part to some condition.
    Condition,
    /// It compares with everything that should be there.
    Complete,
    /// It wants one fixed value.
    Exact,
    /// It is a judge or a program, which may look at anything.
    Opaque,
}

impl CheckUsage {
    /// Whether it reads the whole of this part of the answer.
    pub fn covers(&self, path: &[String]) -> bool {
        if self.strictness == Strictness::Opaque {
            return true;
        }
        // An exact text leaves no part of its JSON free.
        if self.strictness == Strictness::Exact && self.reads_any(&["text", "stdout"]) {
            return true;
        }
        self.reads
            .iter()
            .any(|read| read.whole && is_prefix(&read.path, path))
    }

    /// Whether it reads this part of the answer, or anything in it.
    pub fn touches(&self, path: &[String]) -> bool {
        self.covers(path) || self.reads.iter().any(|read| is_prefix(path, &read.path))
    }

    pub fn reads_any(&self, variables: &[&str]) -> bool {
        self.reads
            .iter()
            .any(|read| variables.contains(&read.variable()))
    }
}

/// Whether `path` starts with `prefix`. One item of a list is not told from all of them.
fn is_prefix(prefix: &[String], path: &[String]) -> bool {
    prefix.len() <= path.len()
        && prefix
            .iter()
            .zip(path)
            .all(|(a, b)| a == b || (is_item_step(a) && is_item_step(b)))
}

/// Whether a word, or a key, is one with which targets say how they did.
pub fn is_success_word(word: &str) -> bool {
    let bare = word.trim_matches(|c: char| !c.is_alphanumeric());
    SUCCESS_WORDS
        .iter()
        .any(|known| bare.eq_ignore_ascii_case(known))
}

/// The distinct usages of all checks that apply to any of these cases.
pub fn check_usages(contract: &Contract, cases: &[&Case]) -> BTreeSet<CheckUsage> {
    let mut usages = BTreeSet::new();
    // The contract's oracles come again with every case, and are analysed only once.
    let mut analysed = BTreeSet::new();
    for case in cases {
        for (_, oracle) in contract.oracles_for(case) {
            let address = ptr::from_ref(oracle);
            if !analysed.contains(&address) && surely_applies(oracle, case) {
                analysed.insert(address);
                usages.insert(oracle_usage(oracle));
            }
        }
    }
    if !contract.verify.is_empty() || cases.iter().any(|case| !case.verify.is_empty()) {
        usages.insert(verify_usage());
    }
    usages.extend(contract.metrics.values().map(metric_usage));
    if let Some(findings) = &contract.findings {
        usages.insert(CheckUsage {
            reads: reads_of(&findings.reported),
            strictness: Strictness::Complete,
        });
    }
    usages
}

/// A `verify` program runs on the files that the target left.
fn verify_usage() -> CheckUsage {
    let all_files = VariableRead {
        path: vec!["files".into()],
        whole: true,
    };
    CheckUsage {
        reads: vec![all_files],
        strictness: Strictness::Condition,
    }
}

fn metric_usage(metric: &Metric) -> CheckUsage {
    let reads: Vec<_> = metric.expressions().flat_map(reads_of).collect();
    let strictness = if reads.iter().any(reads_ground_truth) {
        Strictness::Complete
    } else {
        Strictness::Condition
    };
    CheckUsage { reads, strictness }
}

fn oracle_usage(oracle: &Oracle) -> CheckUsage {
    let mut reads = reads_of(&oracle.that);
    // A table given to these matchers reads only its own keys of the value.
    if let Matcher::Contains(part) | Matcher::Subset(part) | Matcher::Excludes(part) =
        &oracle.matcher
        && part.is_object()
        && oracle.that.is_plain_path()
    {
        let path = reads.remove(0).path;
        add_leaves(&mut reads, path, part);
    }
    if let Some(each) = &oracle.each {
        reads = resolve_item(reads, each);
    }
    let strictness = oracle_strictness(oracle, &reads);
    CheckUsage { reads, strictness }
}

/// Adds a read for each value in `part` that is not itself a table.
fn add_leaves(reads: &mut Vec<VariableRead>, path: Vec<String>, part: &Value) {
    let Value::Object(table) = part else {
        reads.push(VariableRead { path, whole: true });
        return;
    };
    for (key, inner) in table {
        let mut inner_path = path.clone();
        inner_path.push(key.clone());
        add_leaves(reads, inner_path, inner);
    }
}

/// Rewrites the reads of `item` as reads of the list that `each` takes its items from, and adds the
/// reads of `each` itself.
fn resolve_item(reads: Vec<VariableRead>, each: &Expr) -> Vec<VariableRead> {
    let (item_reads, mut resolved): (Vec<_>, Vec<_>) = reads
        .into_iter()
        .partition(|read| read.variable() == "item");
    let each_is_path = each.is_plain_path();
    for list in reads_of(each) {
        // In `list.filter(…)`, the range of the loop is where the items come from.
        let is_loop_range = !list.whole && list.path.iter().all(|step| step != EVERY_ITEM);
        if each_is_path || is_loop_range {
            resolved.extend(item_reads.iter().map(|read| read.with_item_of(&list)));
        }
        resolved.push(VariableRead {
            whole: list.whole && !each_is_path,
            path: list.path,
        });
    }
    resolved
}

fn oracle_strictness(oracle: &Oracle, reads: &[VariableRead]) -> Strictness {
    let is_about_text = oracle.that.is_variable("text") || oracle.that.is_variable("stdout");
    match (&oracle.matcher, &oracle.each) {
        (Matcher::Judge(_) | Matcher::Command(_), _) => Strictness::Opaque,
        (Matcher::Equals(Value::String(word)) | Matcher::Contains(Value::String(word)), _)
            if is_about_text && is_success_word(word) =>
        {
            Strictness::SuccessWord
        }
        (Matcher::Contains(Value::Object(table)), _) if table.values().any(Value::is_array) => {
            Strictness::Complete
        }
        // An oracle that walks the expected items notices one that is missing.
        (_, Some(each)) if each.reads().iter().any(reads_ground_truth) => Strictness::Complete,
        (_, Some(_)) => Strictness::Condition,
        (matcher, None) => single_value_strictness(matcher, &oracle.that, reads),
    }
}

/// The strictness of an oracle that has no `each`.
fn single_value_strictness(matcher: &Matcher, that: &Expr, reads: &[VariableRead]) -> Strictness {
    match matcher {
        Matcher::Equals(_) | Matcher::FromCase(CaseMatcher::Equals, _) if that.is_plain_path() => {
            Strictness::Exact
        }
        Matcher::Equals(Value::Array(_))
        | Matcher::Contains(Value::Array(_))
        | Matcher::Subset(_) => Strictness::Complete,
        Matcher::Contains(_) | Matcher::Excludes(_) | Matcher::Matches(_) => Strictness::Spot,
        Matcher::True if compares_with_all_expected(that, reads) => Strictness::Complete,
        _ => Strictness::Condition,
    }
}

/// Whether a condition walks or equals the expected items, and does not merely test the given ones.
fn compares_with_all_expected(condition: &Expr, reads: &[VariableRead]) -> bool {
    let (truth, answer): (Vec<_>, Vec<_>) = reads.iter().partition(|read| reads_ground_truth(read));
    // A loop reads only the shape of its range, so a read that is not whole is the sign of one.
    let walks_truth = truth.iter().any(|read| !read.whole);
    let tests_given_items = condition.has_all_loop() && answer.iter().any(|read| !read.whole);
    let equals_truth = !truth.is_empty() && condition.has_equality() && !tests_given_items;
    condition.compares_lists() || walks_truth || equals_truth
}

fn reads_ground_truth(read: &VariableRead) -> bool {
    is_ground_truth(read.variable())
}

/// The reads of an expression, in which a step's answer counts as the answer.
fn reads_of(expr: &Expr) -> Vec<VariableRead> {
    let reads = expr.reads().iter().map(|read| VariableRead {
        path: read.within_step().to_vec(),
        whole: read.whole,
    });
    reads.collect()
}
