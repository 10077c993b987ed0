//! Pairs what a target reported with what was planted.

use serde_json::Value;

use super::{
    evaluate::{Lack, View},
    matcher::near,
};
use crate::{
    expr::{pair_up, same},
    format::Findings,
};

/// The variables that need a readable report, in the order of `Sorted`. `planted` is there without one.
pub const LISTS: [&str; 5] = [
    "reported",
    "hits",
    "misses",
    "false_positives",
    "unattributed",
];

type Sorted = [Value; LISTS.len()];

/// How many of each there are.
pub struct Counts {
    pub planted: Option<usize>,
    pub lists: Result<[usize; LISTS.len()], Lack>,
}

impl View<'_> {
    /// Calls `then` with the lists of `[findings]` in scope.
    pub(super) fn with_findings<T>(&self, then: impl FnOnce(&View, Option<Counts>) -> T) -> T {
        let Some(findings) = &self.scorer.contract.findings else {
            return then(self, None);
        };
        let planted = self.list(&findings.planted);
        let sorted = planted
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|planted| self.sort(findings, planted));
        let planted = planted.ok().map(Value::Array);
        let mut view = View {
            no_findings: sorted.as_ref().err(),
            ..self.clone()
        };
        let lists = LISTS.into_iter().zip(sorted.iter().flatten());
        for (name, list) in lists.chain(planted.iter().map(|planted| ("planted", planted))) {
            view.scope = view.scope.with(name, list);
        }
        let size = |list: &Value| list.as_array().map_or(0, Vec::len);
        let lists = sorted
            .as_ref()
            .map(|lists| lists.each_ref().map(size))
            .map_err(Clone::clone);
        then(
            &view,
            Some(Counts {
                planted: planted.as_ref().map(size),
                lists,
            }),
        )
    }

    fn sort(&self, findings: &Findings, planted: &[Value]) -> Result<Sorted, Lack> {
        let reported = self.list(&findings.reported)?;
        // Which of two rival reports is left over must not depend on the order in which they came.
        let mut offers: Vec<_> = reported.iter().collect();
        offers.sort_by_cached_key(|item| item.to_string());
        let owners = pair_up(planted.len(), offers.len(), |plant, offer| {
            is_match(findings, &planted[plant], offers[offer])
        });
        // Hits are the planted items, so that a field such as severity is the author's and not the target's.
        let (mut hits, mut misses) = (Vec::new(), Vec::new());
        for (index, plant) in planted.iter().enumerate() {
            if owners.contains(&Some(index)) {
                &mut hits
            } else {
                &mut misses
            }
            .push(plant.clone());
        }
        let spare = offers
            .into_iter()
            .zip(&owners)
            .filter(|(_, owner)| owner.is_none());
        let spare: Vec<Value> = spare.map(|(item, _)| item.clone()).collect();
        let in_clean_code = match &findings.clean {
            Some(clean) => self.value_for_each(clean, &spare),
            None => vec![Ok(planted.is_empty().into()); spare.len()],
        };
        let (mut false_positives, mut unattributed) = (Vec::new(), Vec::new());
        for (item, clean) in spare.into_iter().zip(in_clean_code) {
            match clean {
                Err(fault @ Lack::Fault(_)) => return Err(fault),
                Ok(Value::Bool(false)) => unattributed.push(item),
                // A finding too malformed to place gets no benefit of the doubt.
                _ => false_positives.push(item),
            }
        }
        Ok([reported, hits, misses, false_positives, unattributed].map(Value::Array))
    }
}

/// With no keys to go by, whole items are compared.
fn is_match(findings: &Findings, planted: &Value, reported: &Value) -> bool {
    if findings.keys.is_empty() && findings.near.is_empty() {
        return same(planted, reported);
    }
    let both = |key: &String| planted.get(key).zip(reported.get(key));
    let numbers = |key| both(key).and_then(|(a, b)| a.as_f64().zip(b.as_f64()));
    let mut exact = findings
        .keys
        .iter()
        .filter(|&key| !findings.near.contains_key(key));
    exact.all(|key| both(key).is_some_and(|(a, b)| same(a, b)))
        && findings
            .near
            .iter()
            .all(|(key, &within)| numbers(key).is_some_and(|(a, b)| near(a, b, within)))
}
