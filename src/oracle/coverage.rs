//! The seven coverage rules. Each speaks only where the evidence shows that it matters.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Shapes,
    uses::{Grip, Use, is_claim, uses},
};
use crate::{
    expr::{EVERY_ITEM, VariableRead, kind_of},
    format::{Case, Contract, CoverageRule, StepInput},
};

type Uses = BTreeSet<Use>;

impl Shapes {
    /// The relevant rules that these cases do not meet, each with a message that says what to add.
    pub fn gaps(&self, contract: &Contract, cases: &[&Case]) -> Vec<(CoverageRule, String)> {
        let uses = uses(contract, cases);
        let gaps = [
            (
                CoverageRule::MalformedInput,
                self.malformed_input(contract, cases),
            ),
            (CoverageRule::WholeBody, self.whole_body(&uses)),
            (CoverageRule::PerRecord, self.per_record(&uses)),
            (CoverageRule::OmissionAndCompleteness, self.omission(&uses)),
            (
                CoverageRule::SuccessIndicatorSeparation,
                success_indicator(&uses),
            ),
            (
                CoverageRule::StateChangeReadBack,
                self.read_back(&uses, cases),
            ),
            (CoverageRule::SiblingCrossCheck, self.siblings(&uses)),
        ];
        gaps.into_iter()
            .filter_map(|(rule, message)| Some((rule, message?)))
            .collect()
    }

    /// Only a structured input that reaches the target as it is can have a wrong type.
    fn malformed_input(&self, contract: &Contract, cases: &[&Case]) -> Option<String> {
        let mut kinds = BTreeMap::new();
        for case in cases {
            let steps = case.steps.iter().filter_map(|step| {
                if let StepInput::Input(input) = &step.says {
                    Some(input)
                } else {
                    None
                }
            });
            let own = case.steps.is_empty().then(|| case.input.value());
            own.iter()
                .chain(steps)
                .for_each(|input| note_kinds("input".into(), input, &mut kinds));
        }
        let varied = kinds.values().any(|kinds| kinds.len() > 1);
        let tagged = cases
            .iter()
            .any(|case| case.tags.iter().any(|tag| tag == "malformed"));
        let (field, kinds) = kinds
            .iter()
            .skip(1)
            .min_by_key(|(_, kinds)| !kinds.contains("a number"))?;
        (!varied && !tagged && contract.prompt.is_none() && !self.recorded).then(|| {
            let kind = kinds.first().copied().unwrap_or_default();
            format!("no case sends a wrong type: add one in which `{field}`, say, is not {kind}")
        })
    }

    fn whole_body(&self, uses: &Uses) -> Option<String> {
        let read = |path: &[String]| uses.iter().any(|check| check.touches(path));
        let is_key = |path: &[String]| path.len() > 1 && path[path.len() - 1] != EVERY_ITEM;
        let unread = self
            .fields
            .keys()
            .filter(|path| is_key(path) && !read(path) && read(&path[..path.len() - 1]));
        Some(format!(
            "no oracle reads {}: check each, or give the answer a `schema`",
            listed(unread)?
        ))
    }

    /// The lists with at least so many items that some check looks at.
    fn lists(&self, uses: &Uses, items: usize) -> impl Iterator<Item = &Vec<String>> {
        let long = self
            .fields
            .iter()
            .filter(move |(_, field)| field.items >= Some(items))
            .map(|(path, _)| path);
        long.filter(|path| uses.iter().any(|check| check.touches(path)))
    }

    fn per_record(&self, uses: &Uses) -> Option<String> {
        let unchecked = self.lists(uses, 2).filter(|path| {
            let items = [&path[..], &[EVERY_ITEM.into()]].concat();
            let has_records = self
                .fields
                .keys()
                .any(|other| other.len() > items.len() && other.starts_with(&items));
            !uses.iter().any(|check| {
                (check.covers(path) && (check.grip > Grip::Spot || !has_records))
                    || check.reads.iter().any(|read| read.path.starts_with(&items))
            })
        });
        Some(format!(
            "the items of {} are not checked one by one: add an oracle with `each`",
            listed(unchecked)?
        ))
    }

    fn omission(&self, uses: &Uses) -> Option<String> {
        let complete = |path: &[String]| {
            uses.iter().any(|check| {
                if check.grip == Grip::Complete {
                    check.touches(path)
                } else {
                    check.grip > Grip::Complete && check.covers(path)
                }
            })
        };
        let open = self
            .lists(uses, 1)
            .filter(|path| !path.iter().any(|step| step == EVERY_ITEM) && !complete(path));
        Some(format!(
            "an item could be missing from {} unnoticed: compare with the whole expected list",
            listed(open)?
        ))
    }

    fn read_back(&self, uses: &Uses, cases: &[&Case]) -> Option<String> {
        let changed = self.change.as_ref()?;
        let read = uses.iter().any(|check| {
            check.grip == Grip::Opaque || check.reads_variable(&["files", "deleted", "verify"])
        });
        let asked_again = cases.iter().any(|case| case.steps.len() > 1);
        (!read && !asked_again)
            .then(|| format!("the target changes {changed}, and nothing reads it back: check `files`, or add a `verify` or a later step"))
    }

    /// Numbers and lists side by side are the fields that usually have to agree.
    fn siblings(&self, uses: &Uses) -> Option<String> {
        let quantities = self
            .fields
            .iter()
            .filter(|(path, field)| path.len() == 2 && (field.number || field.items.is_some()));
        let quantities: Vec<_> = quantities.map(|(path, _)| path).collect();
        let pinned = |path: &&Vec<String>| {
            uses.iter()
                .any(|check| check.grip >= Grip::Exact && check.covers(path))
        };
        let relates = |check: &Use| {
            let of_answer = check
                .reads
                .iter()
                .filter(|read| matches!(&*read.path[0], "json" | "files" | "tools" | "http"));
            let paths: Vec<_> = of_answer.map(|read| &read.path).collect();
            check.grip != Grip::Spot
                && paths
                    .iter()
                    .any(|a| paths.iter().any(|b| !a.starts_with(b) && !b.starts_with(a)))
        };
        let unrelated =
            uses.iter().any(|check| check.reads_variable(&["json"])) && !uses.iter().any(relates);
        let [first, second, ..] = quantities[..] else {
            return None;
        };
        (unrelated && !quantities.iter().all(pinned)).then(|| {
            format!(
                "no oracle compares two fields of the answer: relate {} to {}",
                shown(first),
                shown(second)
            )
        })
    }
}

fn success_indicator(uses: &Uses) -> Option<String> {
    let is_own_claim = |read: &VariableRead| match &read.path[..] {
        [json, key] if json == "json" => is_claim(key),
        [http, status] if http == "http" => status == "status",
        path => matches!(&*path[0], "exit" | "status" | "input" | "data"),
    };
    let only_claims = |check: &Use| {
        check.grip == Grip::Claim
            || (check.grip != Grip::Opaque && check.reads.iter().all(is_own_claim))
    };
    (!uses.is_empty() && uses.iter().all(only_claims)).then(|| {
        "the oracles read only the target's own claim of success: check what it produced too".into()
    })
}

fn note_kinds(path: String, value: &Value, kinds: &mut BTreeMap<String, BTreeSet<&'static str>>) {
    value
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(key, inner)| note_kinds(format!("{path}.{key}"), inner, kinds));
    value
        .as_array()
        .into_iter()
        .flatten()
        .for_each(|item| note_kinds(format!("{path}{EVERY_ITEM}"), item, kinds));
    kinds.entry(path).or_default().insert(kind_of(value));
}

fn shown(path: &[String]) -> String {
    format!(
        "`{}`",
        super::matcher::cut(&path.join(".").replace(".[", "["))
    )
}

/// The first few, or `None` if there are none.
fn listed<'p>(paths: impl Iterator<Item = &'p Vec<String>>) -> Option<String> {
    let names: Vec<_> = paths.map(|path| shown(path)).collect();
    let more = if names.len() > 4 {
        format!(" and {} more", names.len() - 4)
    } else {
        String::new()
    };
    (!names.is_empty()).then(|| names[..names.len().min(4)].join(", ") + &more)
}
