//! The order in which cases are tried as a probe's witness: the likeliest first, since each try is a launch.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    sync::OnceLock,
};

use crate::{
    format::{Case, CaseIndex, Contract, Probe, ProbeIndex, ProbeKind},
    stage::check::select,
};

/// Past this many cases, indexing their words costs more than it saves.
const MOST_INDEXED: usize = 5_000;
/// The weight of a word that only one case has. One that two cases have weighs half as much, and so on.
const UNIQUE_WORD: usize = 1_000_000;

/// The ranked candidates of one contract's probes. Each list is made on first use.
pub struct Candidates<'a> {
    contract: &'a Contract,
    ranked: Vec<OnceLock<Vec<CaseIndex>>>,
    cases_by_word: OnceLock<HashMap<String, Vec<CaseIndex>>>,
}

impl<'a> Candidates<'a> {
    pub fn new(contract: &'a Contract) -> Self {
        Self {
            contract,
            ranked: vec![OnceLock::new(); contract.probes.len()],
            cases_by_word: OnceLock::new(),
        }
    }

    /// Cases that cover the same requirement come first, then those that share rare words with the edit, then by id.
    pub fn of(&self, probe: ProbeIndex) -> &[CaseIndex] {
        self.ranked[probe.position()].get_or_init(|| self.rank(self.contract.probe(probe)))
    }

    fn rank(&self, probe: &Probe) -> Vec<CaseIndex> {
        let mut cases = select::candidates(self.contract, probe);
        let likeness = if (2..=MOST_INDEXED).contains(&cases.len()) {
            self.likeness(probe)
        } else {
            HashMap::new()
        };
        cases.sort_by_cached_key(|index| {
            let case = self.contract.case(*index);
            let is_related = case
                .covers
                .iter()
                .any(|requirement| probe.covers.contains(requirement));
            (
                Reverse(is_related),
                Reverse(likeness.get(index).copied()),
                &case.id,
            )
        });
        cases
    }

    /// For each case, the summed weights of the words that it shares with the text that the probe changes.
    fn likeness(&self, probe: &Probe) -> HashMap<CaseIndex, usize> {
        let changed_text = match &probe.kind {
            ProbeKind::Edit(edit) => &edit.replace,
            ProbeKind::Patch(diff) => diff,
            ProbeKind::FixedBy(_) | ProbeKind::Runner(_) | ProbeKind::Hollow { .. } => {
                return HashMap::new();
            }
        };
        let cases_by_word = self
            .cases_by_word
            .get_or_init(|| index_words(self.contract));
        let mut likeness = HashMap::new();
        for cases in words(changed_text)
            .iter()
            .filter_map(|word| cases_by_word.get(word))
        {
            for case in cases {
                *likeness.entry(*case).or_default() += UNIQUE_WORD / cases.len();
            }
        }
        likeness
    }
}

fn index_words(contract: &Contract) -> HashMap<String, Vec<CaseIndex>> {
    let mut cases_by_word = HashMap::<_, Vec<_>>::new();
    for (index, case) in contract.indexed_cases() {
        for word in words(&text_of(case)) {
            cases_by_word.entry(word).or_default().push(index);
        }
    }
    cases_by_word
}

/// All that a case sends and expects.
fn text_of(case: &Case) -> String {
    let oracles: Vec<_> = case
        .own_oracles()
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
