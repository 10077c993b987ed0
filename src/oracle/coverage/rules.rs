//! The seven coverage rules. Each speaks only where the evidence shows that it matters.

use std::collections::BTreeSet;

use super::{
    answers::AnswerSummary,
    inputs::InputTypes,
    usage::{CheckUsage, Strictness, is_success_word},
};
use crate::{
    expr::{EVERY_ITEM, VariableRead},
    format::{Case, Contract, CoverageRule},
    oracle::quote::truncate,
};

const MAX_PATHS_SHOWN: usize = 4;

/// What the rules look at. Each rule returns its message if it is not met.
pub struct CoverageAudit<'a> {
    pub contract: &'a Contract,
    pub cases: &'a [&'a Case],
    pub answers: &'a AnswerSummary,
    pub checks: BTreeSet<CheckUsage>,
}

impl CoverageAudit<'_> {
    pub fn gaps(&self) -> Vec<(CoverageRule, String)> {
        let results = [
            (CoverageRule::MalformedInput, self.malformed_input()),
            (CoverageRule::WholeBody, self.whole_body()),
            (CoverageRule::PerRecord, self.per_record()),
            (CoverageRule::OmissionAndCompleteness, self.omission()),
            (
                CoverageRule::SuccessIndicatorSeparation,
                self.success_indicator(),
            ),
            (CoverageRule::StateChangeReadBack, self.read_back()),
            (CoverageRule::SiblingCrossCheck, self.sibling_cross_check()),
        ];
        results
            .into_iter()
            .filter_map(|(rule, message)| Some((rule, message?)))
            .collect()
    }

    /// Some case should send a field of the wrong type.
    fn malformed_input(&self) -> Option<String> {
        // Only a structured input that reaches the target as it is can have a wrong type.
        if self.contract.prompt.is_some() || self.answers.has_recorded_answers {
            return None;
        }
        let mut tags = self.cases.iter().flat_map(|case| &case.tags);
        if tags.any(|tag| tag == "malformed") {
            return None;
        }
        let types = InputTypes::of(self.cases);
        if types.vary() {
            return None;
        }
        let (field, kind) = types.example_field()?;
        Some(format!(
            "no case sends a wrong type: add one in which `{field}`, say, is not {kind}"
        ))
    }

    /// Where some keys of a table are read, all should be.
    fn whole_body(&self) -> Option<String> {
        let unread = self.answers.fields.keys().filter(|path| match &path[..] {
            [parent @ .., key] if !parent.is_empty() && key != EVERY_ITEM => {
                !self.is_touched(path) && self.is_touched(parent)
            }
            _ => false,
        });
        Some(format!(
            "no oracle reads {}: check each, or give the answer a `schema`",
            list_paths(unread)?
        ))
    }

    /// Where a list of several items is read, each item should be checked.
    fn per_record(&self) -> Option<String> {
        let unchecked = self
            .touched_lists(2)
            .filter(|list| !self.checks_each_item(list));
        Some(format!(
            "the items of {} are not checked one by one: add an oracle with `each`",
            list_paths(unchecked)?
        ))
    }

    fn checks_each_item(&self, list: &[String]) -> bool {
        let mut items = list.to_vec();
        items.push(EVERY_ITEM.into());
        let mut paths = self.answers.fields.keys();
        let has_records = paths.any(|path| path.len() > items.len() && path.starts_with(&items));
        self.checks.iter().any(|check| {
            // Looking for one thing in a list is enough for plain values, but not for records.
            let is_strict_enough = check.strictness > Strictness::Spot || !has_records;
            let reads_items = check.reads.iter().any(|read| read.path.starts_with(&items));
            reads_items || (is_strict_enough && check.covers(list))
        })
    }

    /// Where a list is read, an item that is missing from it should be noticed.
    fn omission(&self) -> Option<String> {
        let incomplete = self.touched_lists(1).filter(|list| {
            let is_nested = list.iter().any(|step| step == EVERY_ITEM);
            !is_nested
                && !self
                    .checks
                    .iter()
                    .any(|check| notices_omission(check, list))
        });
        Some(format!(
            "an item could be missing from {} unnoticed: compare with the whole expected list",
            list_paths(incomplete)?
        ))
    }

    /// Some check should read more than the target's word that it succeeded.
    fn success_indicator(&self) -> Option<String> {
        if self.checks.is_empty() || !self.checks.iter().all(reads_only_claims) {
            return None;
        }
        Some(
            "the oracles read only the target's own claim of success: check what it produced too"
                .into(),
        )
    }

    /// Where the target changes something, a check or a later step should read it back.
    fn read_back(&self) -> Option<String> {
        let changed = self.answers.state_change.as_ref()?;
        let is_read = self.checks.iter().any(|check| {
            check.strictness == Strictness::Opaque
                || check.reads_any(&["files", "deleted", "verify"])
        });
        if is_read || self.cases.iter().any(|case| case.steps.len() > 1) {
            return None;
        }
        Some(format!(
            "the target changes {changed}, and nothing reads it back: check `files`, or add a `verify` or a later step"
        ))
    }

    /// Numbers and lists at the top of an answer usually have to agree, as a total does with its
    /// lines. So a check should relate two fields, unless each is held to an exact value.
    fn sibling_cross_check(&self) -> Option<String> {
        let mut quantities = Vec::new();
        for (path, shape) in &self.answers.fields {
            if path.len() == 2 && (shape.is_number || shape.max_items.is_some()) {
                quantities.push(path);
            }
        }
        let [first, second, ..] = quantities[..] else {
            return None;
        };
        let reads_json = self.checks.iter().any(|check| check.reads_any(&["json"]));
        if !reads_json
            || self.checks.iter().any(relates_two_fields)
            || quantities.iter().all(|path| self.has_exact_check(path))
        {
            return None;
        }
        Some(format!(
            "no oracle compares two fields of the answer: relate {} to {}",
            show_path(first),
            show_path(second)
        ))
    }

    fn has_exact_check(&self, path: &[String]) -> bool {
        self.checks
            .iter()
            .any(|check| check.strictness >= Strictness::Exact && check.covers(path))
    }

    fn is_touched(&self, path: &[String]) -> bool {
        self.checks.iter().any(|check| check.touches(path))
    }

    /// The lists that some check looks at, and that had at least so many items in some answer.
    fn touched_lists(&self, min_items: usize) -> impl Iterator<Item = &Vec<String>> {
        let fields = self.answers.fields.iter();
        fields
            .filter(move |(path, shape)| {
                shape.max_items >= Some(min_items) && self.is_touched(path)
            })
            .map(|(path, _)| path)
    }
}

fn notices_omission(check: &CheckUsage, list: &[String]) -> bool {
    match check.strictness {
        Strictness::Complete => check.touches(list),
        Strictness::Exact | Strictness::Opaque => check.covers(list),
        _ => false,
    }
}

fn reads_only_claims(check: &CheckUsage) -> bool {
    match check.strictness {
        Strictness::SuccessWord => true,
        Strictness::Opaque => false,
        _ => check.reads.iter().all(is_claim_or_given),
    }
}

/// Whether a read is of the target's own claim of success, or of the case and not the answer at all.
fn is_claim_or_given(read: &VariableRead) -> bool {
    match &read.path[..] {
        [variable, key] if variable == "json" => is_success_word(key),
        [variable, key] if variable == "http" => key == "status",
        _ => matches!(read.variable(), "exit" | "status" | "input" | "data"),
    }
}

/// Whether a check reads two parts of the answer, of which neither is inside the other.
fn relates_two_fields(check: &CheckUsage) -> bool {
    if check.strictness == Strictness::Spot {
        return false;
    }
    let paths: Vec<&[String]> = check
        .reads
        .iter()
        .filter(|read| {
            matches!(
                read.variable(),
                "json" | "files" | "tools" | "mock_calls" | "http"
            )
        })
        .map(|read| &read.path[..])
        .collect();
    paths
        .iter()
        .any(|a| paths.iter().any(|b| !a.starts_with(b) && !b.starts_with(a)))
}

fn show_path(path: &[String]) -> String {
    let written = path.join(".").replace(".[", "[");
    format!("`{}`", truncate(&written))
}

/// Names the first few paths, or returns `None` if there are none.
fn list_paths<'p>(paths: impl Iterator<Item = &'p Vec<String>>) -> Option<String> {
    let names: Vec<_> = paths.map(|path| show_path(path)).collect();
    if names.is_empty() {
        return None;
    }
    if names.len() <= MAX_PATHS_SHOWN {
        return Some(names.join(", "));
    }
    let (shown, rest) = names.split_at(MAX_PATHS_SHOWN);
    Some(format!("{} and {} more", shown.join(", "), rest.len()))
}
