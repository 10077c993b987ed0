//! Collects what a conversion leaves out, and writes it as `[[deferred]]` tables.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    init::text::toml_string,
    manifest::promptfoo::{Omission, UniqueNames},
};

/// Each omission, with the numbers of the tests that it concerns.
#[derive(Default)]
pub struct Omissions(BTreeMap<Omission, BTreeSet<usize>>);

impl Omissions {
    pub fn add(&mut self, what: impl Into<String>, why: impl Into<String>) {
        self.0.entry(Omission::new(what, why)).or_default();
    }

    pub fn add_for_test(&mut self, omission: Omission, test: usize) {
        self.0.entry(omission).or_default().insert(test);
    }

    pub fn one_line_each(&self) -> Vec<String> {
        let omissions = self.0.keys();
        omissions
            .map(|Omission { what, why }| format!("{what}: {why}"))
            .collect()
    }

    pub fn tables(&self, config: &str, owner: &str) -> String {
        let mut ids = UniqueNames::default();
        let mut tables = String::new();
        for (Omission { what, why }, tests) in &self.0 {
            let mut missing = format!("Not carried over from {config}: {what}, because {why}.");
            if !tests.is_empty() {
                let numbers = Vec::from_iter(tests.iter().map(usize::to_string));
                missing += &format!(" It concerns test {}.", numbers.join(", "));
            }
            tables += &format!(
                "\n[[deferred]]\nid = {}\nowner = {}\nmissing_evidence = {}\n\
                 exit_condition = \"A suite has its counterpart, or its owner finds that none is needed.\"\n",
                toml_string(&ids.claim(what)),
                toml_string(owner),
                toml_string(&missing),
            );
        }
        tables
    }
}
