//! Pairs the findings that a target reported with those that were planted.

use serde_json::Value;

use super::{
    decision::MissingValue,
    matchers::near,
    view::{FINDING_LISTS, TrialView},
};
use crate::{
    expr::{maximum_matching, same},
    format::Findings,
};

/// The result of `[findings]` on one trial. Each list is a JSON array, so that a scope can borrow it.
pub struct PairedFindings {
    /// This is known even when the report cannot be read.
    pub planted: Option<Value>,
    pub lists: Result<FindingLists, MissingValue>,
}

pub struct FindingLists {
    pub reported: Value,
    /// The planted items that were found. They are not the reports, so that a field such as severity
    /// is the author's and not the target's.
    pub hits: Value,
    pub misses: Value,
    /// The unpaired reports about something that is known to be clean.
    pub false_positives: Value,
    /// The other unpaired reports, which may be real problems that nobody planted.
    pub unattributed: Value,
}

impl FindingLists {
    /// The lists in the order of [`FINDING_LISTS`].
    fn in_order(&self) -> [&Value; FINDING_LISTS.len()] {
        [
            &self.reported,
            &self.hits,
            &self.misses,
            &self.false_positives,
            &self.unattributed,
        ]
    }
}

/// Calls `then` with the variables of `[findings]` in scope, if the contract has that section.
pub fn with_findings<T>(
    view: &TrialView,
    then: impl FnOnce(&TrialView, Option<&PairedFindings>) -> T,
) -> T {
    let Some(findings) = &view.contract.findings else {
        return then(view, None);
    };
    let paired = match view.list(&findings.planted) {
        Ok(planted) => PairedFindings {
            lists: pair(view, findings, &planted),
            planted: Some(Value::Array(planted)),
        },
        Err(error) => PairedFindings {
            lists: Err(error),
            planted: None,
        },
    };

    let mut view = view.clone();
    match &paired.lists {
        Ok(lists) => {
            for (name, list) in FINDING_LISTS.into_iter().zip(lists.in_order()) {
                view.scope = view.scope.with(name, list);
            }
        }
        Err(error) => view.findings_error = Some(error),
    }
    if let Some(planted) = &paired.planted {
        view.scope = view.scope.with("planted", planted);
    }
    then(&view, Some(&paired))
}

fn pair(
    view: &TrialView,
    findings: &Findings,
    planted: &[Value],
) -> Result<FindingLists, MissingValue> {
    let reported = view.list(&findings.reported)?;
    // Which of two rival reports is left over must not depend on the order in which they came.
    let mut sorted_reports: Vec<&Value> = reported.iter().collect();
    sorted_reports.sort_by_cached_key(|report| report.to_string());
    let partners = maximum_matching(planted.len(), sorted_reports.len(), |plant, report| {
        is_match(findings, &planted[plant], sorted_reports[report])
    });

    let mut hits = Vec::new();
    let mut misses = Vec::new();
    for (index, plant) in planted.iter().enumerate() {
        if partners.contains(&Some(index)) {
            hits.push(plant.clone());
        } else {
            misses.push(plant.clone());
        }
    }
    let mut unpaired = Vec::new();
    for (report, partner) in sorted_reports.into_iter().zip(partners) {
        if partner.is_none() {
            unpaired.push(report.clone());
        }
    }
    let (false_positives, unattributed) = split_unpaired(view, findings, planted, unpaired)?;
    Ok(FindingLists {
        reported: Value::Array(reported),
        hits: Value::Array(hits),
        misses: Value::Array(misses),
        false_positives: Value::Array(false_positives),
        unattributed: Value::Array(unattributed),
    })
}

/// Splits the unpaired reports into the false positives and the unattributed.
fn split_unpaired(
    view: &TrialView,
    findings: &Findings,
    planted: &[Value],
    unpaired: Vec<Value>,
) -> Result<(Vec<Value>, Vec<Value>), MissingValue> {
    // Without `clean`, a case that plants nothing is clean throughout.
    let cleanliness = match &findings.clean {
        Some(clean) => view.value_for_each(clean, &unpaired),
        None => vec![Ok(Value::Bool(planted.is_empty())); unpaired.len()],
    };
    let mut false_positives = Vec::new();
    let mut unattributed = Vec::new();
    for (report, is_clean) in unpaired.into_iter().zip(cleanliness) {
        match is_clean {
            Err(fault @ MissingValue::Fault(_)) => return Err(fault),
            Ok(Value::Bool(false)) => unattributed.push(report),
            // A finding too malformed to place gets no benefit of the doubt.
            _ => false_positives.push(report),
        }
    }
    Ok((false_positives, unattributed))
}

/// Whether a report is about a planted item. With no keys to go by, whole items are compared.
fn is_match(findings: &Findings, planted: &Value, reported: &Value) -> bool {
    if findings.keys.is_empty() && findings.near.is_empty() {
        return same(planted, reported);
    }
    let keys_are_equal = findings
        .keys
        .iter()
        .filter(|&key| !findings.near.contains_key(key))
        .all(|key| match (planted.get(key), reported.get(key)) {
            (Some(a), Some(b)) => same(a, b),
            _ => false,
        });
    keys_are_equal
        && findings.near.iter().all(|(key, &within)| {
            match (planted[key].as_f64(), reported[key].as_f64()) {
                (Some(a), Some(b)) => near(a, b, within),
                _ => false,
            }
        })
}
