//! Collects what a conversion leaves out, and writes it as `[[deferred]]` tables.

use std::collections::BTreeMap;

use crate::{
    init::text::toml_string,
    manifest::promptfoo::{Omission, UniqueNames},
};

/// Each omission, with the names of the tests that it concerns.
#[derive(Default)]
pub struct Omissions(BTreeMap<Omission, Vec<String>>);

impl Omissions {
    pub fn add(&mut self, what: impl Into<String>, why: impl Into<String>) {
        self.0.entry(Omission::new(what, why)).or_default();
    }

    /// A test comes here once for each prompt and provider, and is named once.
    pub fn add_for_test(&mut self, omission: Omission, test: &str) {
        let tests = self.0.entry(omission).or_default();
        if !tests.iter().rev().any(|known| known == test) {
            tests.push(test.into());
        }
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
                missing += &format!(" It concerns {}.", tests.join(", "));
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
