//! `[[case]]`, written inline or as a row.

use std::collections::HashMap;

use super::contracts::Draft;
use crate::{
    format::{Case, Contract, Step, StepInput},
    manifest::{diagnostic::quoted, keys, tree::Node},
};

const CASE_LIMIT: usize = 1_000_000;

impl Draft<'_> {
    /// Reads a table that has the keys of `[[case]]`. A row has a default id.
    pub fn add_case(&mut self, mut node: Node, default_id: Option<String>) {
        let before = self.reader.errors;
        self.reader.case = node
            .get("id")
            .filter(|id| id.as_text().is_some() || id.as_number().is_some())
            .map(Node::to_label);
        self.reader.enforce(&keys::CASE, &mut node);
        let id = node.string("id").or(default_id);
        if !node.has("id") && id.is_none() {
            self.reader.error(
                &node.place,
                "[[case]] has no `id`",
                "add `id`: the case's name, unique in its contract",
            );
        }
        self.outline.incomplete |= id.is_none();
        let mut case = Case {
            id: id.clone().unwrap_or_default(),
            place: node.place.clone(),
            input: node.json("input").into(),
            data: node.json("data").into(),
            expect: self.oracles(&node),
            verify: self.verifiers(&node),
            steps: node
                .items("step")
                .iter()
                .map(|step| self.step(step))
                .collect(),
            files: self.named.files(&mut self.reader, &node, true),
            covers: self.covers(&node),
            tags: node.strings("tags"),
            split: node.choice("split").unwrap_or_default(),
            smoke: node.flag("smoke").unwrap_or_default(),
        };
        if self.reader.errors > before && case.expect.is_empty() {
            case.expect.push(self.stand_in(&node.place));
        }
        self.reader.case = None;
        if id.is_some() {
            self.push_case(case);
        }
    }

    pub fn push_case(&mut self, case: Case) {
        self.reader.check_id(&case.id, &case.place);
        if self.is_full() {
            let message = format!("the contract has more than the limit of {CASE_LIMIT} cases");
            return self
                .reader
                .error(&case.place, message, "divide them between several suites");
        }
        self.contract.cases.push(case);
    }

    /// Whether the limit on cases has been reached.
    pub fn is_full(&self) -> bool {
        self.contract.cases.len() >= CASE_LIMIT
    }

    fn step(&mut self, node: &Node) -> Step {
        const SEEN: &[&[&str]] = &[&["input", "steps"]];
        let help = "give each step one of `input`, `prompt` and `from`";
        let says = match self.reader.one_of(node, &["input", "prompt", "from"], help) {
            Some("prompt") => self
                .reader
                .prompt(node.get("prompt"), SEEN)
                .map(StepInput::Prompt),
            Some("from") => self
                .reader
                .expression(node, "from", SEEN)
                .map(StepInput::From),
            None if !node.is_damaged() => {
                self.reader
                    .accept(Err("the step sends nothing".into()), &node.place, help)
            }
            _ => None,
        };
        let says = says.unwrap_or_else(|| StepInput::Input(node.json("input")));
        Step {
            place: node.place.clone(),
            says,
            expect: self.oracles(node),
        }
    }

    /// What can only be checked once every case, and all that applies to every case, has been read.
    pub fn check_cases(&mut self, tree: &Node) {
        let Self {
            reader, contract, ..
        } = self;
        let mut shared = HashMap::new();
        let oracle_ids = contract
            .expect
            .iter()
            .filter_map(|oracle| oracle.id.as_ref().map(|id| (id, &oracle.place)));
        for (id, place) in oracle_ids.chain(
            contract
                .verify
                .iter()
                .map(|verify| (&verify.id, &verify.place)),
        ) {
            reader.unique(&mut shared, "oracle id", id, place);
        }
        let mut ids = HashMap::with_capacity(contract.cases.len());
        let all_read = tree.is_damaged() || tree.has("findings") || !contract.verify.is_empty();
        for case in &contract.cases {
            if let Some(first) = ids.insert(case.id.as_str(), &case.place) {
                reader.duplicate("case id", &case.id, &case.place, first);
            }
            let mut own = HashMap::new();
            let oracle_ids = case
                .expect
                .iter()
                .filter_map(|oracle| oracle.id.as_ref().map(|id| (id, &oracle.place)));
            for (id, place) in
                oracle_ids.chain(case.verify.iter().map(|verify| (&verify.id, &verify.place)))
            {
                if let Some(first) = own.insert(id, place).or(shared.get(id)) {
                    reader.duplicate("oracle id", id, place, first);
                }
            }
            if !all_read && !is_read(contract, case) {
                reader.case = Some(case.id.clone());
                let help = format!(
                    "give {} an `expect`, or add an [[expect]] that applies to it",
                    quoted(&case.id)
                );
                reader.error(
                    &case.place,
                    "no oracle or metric reads this case, so it would pass unchecked",
                    help,
                );
                reader.case = None;
            }
        }
    }
}

/// Whether a `when` leaves the case unread is for the scorer to say.
fn is_read(contract: &Contract, case: &Case) -> bool {
    !case.verify.is_empty()
        || !contract.metrics.is_empty()
        || contract.oracles_for(case).next().is_some()
}
