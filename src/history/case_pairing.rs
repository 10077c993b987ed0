//! Finds each case of an earlier run in a later one.
//!
//! An id is not enough: default ids are row numbers, which shift when a row is inserted.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    mem,
};

use crate::format::{CaseOutline, Outline};

/// What two cases must share, beside what they ask.
#[derive(Clone, Copy)]
enum CaseLikeness {
    IdAndAnswer,
    Answer,
    Id,
}

#[derive(PartialEq, Eq, Hash)]
struct PairingKey<'a> {
    question: &'a str,
    id: Option<&'a str>,
    answer: Option<(&'a Option<String>, &'a BTreeSet<String>)>,
}

impl CaseLikeness {
    /// The surest comes first, for where several cases ask the same.
    const ALL: [Self; 3] = [Self::IdAndAnswer, Self::Answer, Self::Id];

    fn key<'a>(self, id: &'a str, case: &'a CaseOutline) -> Option<PairingKey<'a>> {
        Some(PairingKey {
            question: case.question.as_deref()?,
            id: matches!(self, Self::IdAndAnswer | Self::Id).then_some(id),
            answer: matches!(self, Self::IdAndAnswer | Self::Answer)
                .then_some((&case.data, &case.oracles)),
        })
    }
}

/// Returns `before` with each case under the id that it has in `after`. One that is not there gets an id that is not.
pub fn with_ids_of(after: &Outline, before: &Outline) -> Outline {
    let new_ids = new_ids(before, after);
    let mut renamed = before.clone();
    for (id, case) in mem::take(&mut renamed.cases) {
        let new_id = match new_ids.get(id.as_str()) {
            Some(&new_id) => new_id.to_owned(),
            None if after.cases.contains_key(&id) => format!("{id} (as it was)"),
            None => id,
        };
        renamed.cases.insert(new_id, case);
    }
    renamed
}

/// Maps ids of `before` to ids of `after`.
pub fn new_ids<'a>(before: &'a Outline, after: &'a Outline) -> HashMap<&'a str, &'a str> {
    let mut new_ids = HashMap::new();
    let mut unpaired: Vec<_> = after.cases.iter().collect();
    for likeness in CaseLikeness::ALL {
        let mut waiting = HashMap::<_, VecDeque<&str>>::new();
        for (id, case) in &before.cases {
            if !new_ids.contains_key(id.as_str()) {
                waiting
                    .entry(likeness.key(id, case))
                    .or_default()
                    .push_back(id);
            }
        }
        waiting.remove(&None);
        unpaired.retain(|&(id, case)| {
            let alike = waiting.get_mut(&likeness.key(id, case));
            let Some(old_id) = alike.and_then(VecDeque::pop_front) else {
                return true;
            };
            new_ids.insert(old_id, id.as_str());
            false
        });
    }
    // A baseline from 0.1.0 does not say what each case asked, so a row number holds only if no question has changed.
    let same_questions = before.digests.prompts == after.digests.prompts;
    for (id, case) in &before.cases {
        if case.question.is_none() && (same_questions || !is_row_number(id)) {
            new_ids.insert(id, id);
        }
    }
    new_ids
}

fn is_row_number(id: &str) -> bool {
    id.rsplit_once('/')
        .is_some_and(|(_, index)| index.parse::<u64>().is_ok())
}
