//! Reads the contracts that suites name. One that speaks of `{subject}` or `{name}` is read anew for each subject.

use std::{collections::BTreeMap, path::Path};

use rayon::prelude::*;

use super::{
    contract::top_level::{ContractReading, read_contract},
    subject_names::SubjectNames,
    suite_prompts::own_prompt,
    suites::DeclaredSuite,
};

/// Reads in parallel, and gives each reading under the key that its suites then have as their `contract`: the path, or
/// `PATH#SUBJECT` where it depends on the subject, or `PATH#prompt:SUITE` where the suite has its own prompt.
pub fn read_contracts(
    root: &Path,
    suites: &mut [DeclaredSuite],
) -> BTreeMap<String, ContractReading> {
    let mut by_path = BTreeMap::<String, Vec<&mut DeclaredSuite>>::new();
    let mut with_prompts = Vec::new();
    for declared in suites {
        if declared.suite.contract.is_empty() {
            continue;
        }
        if declared.suite.variant.is_some() {
            with_prompts.push(declared);
        } else {
            let path = declared.suite.contract.clone();
            by_path.entry(path).or_default().push(declared);
        }
    }
    by_path
        .into_par_iter()
        .flat_map_iter(|(path, suites)| read_for_suites(root, &path, suites))
        .chain(
            with_prompts
                .into_par_iter()
                .map(|declared| read_with_prompt(root, declared)),
        )
        .collect()
}

fn read_with_prompt(root: &Path, declared: &mut DeclaredSuite) -> (String, ContractReading) {
    let names = names_of(root, declared);
    let prompt = own_prompt(declared.table).map(|entry| &entry.value);
    let suite = &mut declared.suite;
    let reading = read_contract(root, &suite.contract, names.as_ref(), prompt);
    suite.contract += &format!("#prompt:{}", suite.id);
    (suite.contract.clone(), reading)
}

fn read_for_suites(
    root: &Path,
    path: &str,
    suites: Vec<&mut DeclaredSuite>,
) -> Vec<(String, ContractReading)> {
    let first = read_contract(root, path, names_of(root, suites[0]).as_ref(), None);
    if !first.depends_on_subject {
        return vec![(path.into(), first)];
    }
    let mut by_key = BTreeMap::new();
    for declared in suites {
        let names = names_of(root, declared);
        if let Some(names) = &names {
            declared.suite.contract = format!("{path}#{}", names.path);
        }
        by_key.insert(declared.suite.contract.clone(), names);
    }
    by_key
        .into_par_iter()
        .map(|(key, names)| (key, read_contract(root, path, names.as_ref(), None)))
        .collect()
}

fn names_of(root: &Path, declared: &DeclaredSuite) -> Option<SubjectNames> {
    match declared.suite.subjects.as_slice() {
        [subject] => Some(SubjectNames::of(root, subject)),
        _ => None,
    }
}
