//! The order in which cases are tried as a probe's witness: the likeliest first.

use std::{
    collections::{BTreeSet, HashMap},
    sync::OnceLock,
};

use super::select;
use crate::format::{Case, Contract, Probe, ProbeKind};

/// Past this many cases, indexing their words costs more than it saves.
const MOST_INDEXED: usize = 5_000;

pub struct Candidates {
    ranked: Vec<OnceLock<Vec<u32>>>,
    /// Each word, with the cases that have it.
    words: OnceLock<HashMap<String, Vec<u32>>>,
}

impl Candidates {
    pub fn new(contract: &Contract) -> Self {
        Self {
            ranked: vec![OnceLock::new(); contract.probes.len()],
            words: OnceLock::new(),
        }
    }

    /// Cases that cover the same requirement, then those that share rare words with the edit, then by id.
    pub fn of(&self, contract: &Contract, index: u32) -> &[u32] {
        self.ranked[index as usize].get_or_init(|| {
            let probe = &contract.probes[index as usize];
            let mut cases = select::candidates(contract, probe);
            let likeness = if (2..=MOST_INDEXED).contains(&cases.len()) {
                self.likeness(contract, probe)
            } else {
                [].into()
            };
            cases.sort_by_cached_key(|index| {
                let case = &contract.cases[*index as usize];
                let related = case
                    .covers
                    .iter()
                    .any(|requirement| probe.covers.contains(requirement));
                (
                    !related,
                    std::cmp::Reverse(likeness.get(index).copied()),
                    &case.id,
                )
            });
            cases
        })
    }

    fn likeness(&self, contract: &Contract, probe: &Probe) -> HashMap<u32, usize> {
        let text = match &probe.kind {
            ProbeKind::Edit(edit) => &edit.replace,
            ProbeKind::Patch(diff) => diff,
            ProbeKind::FixedBy(_) | ProbeKind::Hollow { .. } => return HashMap::new(),
        };
        let index = self.words.get_or_init(|| {
            let mut index = HashMap::<_, Vec<u32>>::new();
            for (number, case) in (0..).zip(&contract.cases) {
                words(&text_of(case))
                    .into_iter()
                    .for_each(|word| index.entry(word).or_default().push(number));
            }
            index
        });
        let mut likeness = HashMap::new();
        for cases in words(text).iter().filter_map(|word| index.get(word)) {
            cases
                .iter()
                .for_each(|case| *likeness.entry(*case).or_default() += 1_000_000 / cases.len());
        }
        likeness
    }
}

fn text_of(case: &Case) -> String {
    let oracles = case
        .expect
        .iter()
        .chain(case.steps.iter().flat_map(|step| &step.expect));
    let oracles: Vec<_> = oracles
        .map(|oracle| (&oracle.that, &oracle.matcher))
        .collect();
    let steps: Vec<_> = case.steps.iter().map(|step| &step.says).collect();
    serde_json::to_string(&(&case.id, &case.input, &case.data, oracles, steps))
        .expect("plain data serialises")
}

fn words(text: &str) -> BTreeSet<String> {
    text.split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}
