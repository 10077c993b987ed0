//! The state of one contract while it is being read.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::Path,
};

use super::{named_files::NamedFiles, outline::ContractOutline};
use crate::{
    expr::Schema,
    format::{Case, Contract, Matcher, Oracle, Place},
    manifest::{
        parse::tree::Node,
        read::{expressions::built_in_expression, measures::is_reserved_name, reader::Reader},
        suggest::{quoted, suggest},
    },
};

/// The most cases in one contract.
const CASE_LIMIT: usize = 1_000_000;

/// A contract as far as it has been read, with notes for the checks that must wait until all of it has.
pub struct ContractDraft<'a> {
    pub reader: Reader<'a>,
    pub files: NamedFiles,
    pub contract: Contract,
    pub outline: ContractOutline,
    /// For each requirement that a `covers` names, the first place that does so.
    pub covered_requirements: BTreeMap<String, Place>,
    /// The place of the first oracle that asks a judge.
    pub first_judge_oracle: Option<Place>,
    /// The place of the first oracle that gives the judge only the requirements.
    pub first_brief_oracle: Option<Place>,
    /// The place of the first mock whose answers the judge makes up.
    pub first_played_mock: Option<Place>,
    /// The compiled schemas, keyed by their path or their JSON text, so that each is read once however many cases
    /// use it.
    pub schemas: HashMap<String, Schema>,
    /// Each case file with each key of its rows that has been reported as unread.
    pub unread_keys: BTreeSet<(String, String)>,
}

impl<'a> ContractDraft<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self {
            reader: Reader::new(root),
            files: NamedFiles::default(),
            contract: Contract::default(),
            outline: ContractOutline::default(),
            covered_requirements: BTreeMap::new(),
            first_judge_oracle: None,
            first_brief_oracle: None,
            first_played_mock: None,
            schemas: HashMap::new(),
            unread_keys: BTreeSet::new(),
        }
    }

    /// Whether the contract has as many cases as it may.
    pub fn is_full(&self) -> bool {
        self.contract.cases.len() >= CASE_LIMIT
    }

    pub fn add_case(&mut self, case: Case) {
        self.reader.check_id(&case.id, &case.place);
        if self.is_full() {
            let message = format!("the contract has more than the limit of {CASE_LIMIT} cases");
            let help = "divide them between several suites";
            self.reader.error(&case.place, message, help);
            return;
        }
        self.contract.cases.push(case);
    }

    /// Reports the `id` at `place` if there is certainly no such case. All cases must have been read.
    pub fn check_case_reference(&mut self, id: &str, place: &Place) {
        let ids = self.contract.cases.iter().map(|case| case.id.as_str());
        if !self.outline.incomplete && !ids.clone().any(|known| known == id) {
            let message = format!("unknown case {}", quoted(id));
            let help = suggest(id, ids, "add that case");
            self.reader.error(place, message, help);
        }
    }

    /// Notes a name that thresholds can use, and says whether it is new.
    pub fn declare_measure(&mut self, name: &str, place: &Place) -> bool {
        if is_reserved_name(name) {
            let message = format!("{} is the name of a built-in measure", quoted(name));
            self.reader.error(place, message, "rename it");
        }
        self.outline.measures.insert(name.into())
    }

    /// Reads the `covers` of a case or a probe. Whether those requirements exist is checked later.
    pub fn read_covers(&mut self, table: &Node) -> Vec<String> {
        for (id, place) in table.texts_with_places("covers") {
            self.covered_requirements
                .entry(id.into())
                .or_insert_with(|| place.clone());
        }
        table.strings("covers")
    }

    /// Makes an oracle that the author did not write out, which applies `matcher` to one variable.
    pub fn implied_oracle(
        &mut self,
        that: &'static str,
        matcher: Matcher,
        place: &Place,
    ) -> Oracle {
        self.reader.note_variable(that, place);
        Oracle {
            id: None,
            place: place.clone(),
            that: built_in_expression(that),
            each: None,
            when: None,
            gate: true,
            matcher,
            description: None,
            grader: None,
        }
    }

    /// Makes the stand-in for a broken oracle. It never holds, so it cannot make a hollow answer seem accepted.
    pub fn stand_in_oracle(&mut self, place: &Place) -> Oracle {
        self.implied_oracle("false", Matcher::True, place)
    }
}
