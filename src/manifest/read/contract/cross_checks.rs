//! Checks between the tables of a contract, which must wait until all of those tables have been read.

use std::collections::HashMap;

use serde_json::Value;

use super::draft::ContractDraft;
use crate::{
    format::{Case, Contract, Oracle, Place, Verify},
    manifest::{
        parse::tree::Node,
        read::{
            expressions::FINDINGS_VARIABLES,
            reader::{Reader, SeenIds},
        },
        suggest::{quoted, suggest},
    },
};

/// Checks that the ids of cases and oracles are unique, and that something reads every case.
pub fn check_cases(reader: &mut Reader, contract: &Contract, tree: &Node) {
    let mut shared_ids = SeenIds::new();
    for (id, place) in oracle_ids(&contract.expect, &contract.verify) {
        reader.check_unique(&mut shared_ids, "oracle id", id, place);
    }
    // An invalid key at the top level may be a misspelt `expect`.
    let all_are_read =
        tree.has_invalid_part() || tree.has("findings") || !contract.metrics.is_empty();
    let mut case_ids = HashMap::with_capacity(contract.cases.len());
    for case in &contract.cases {
        if let Some(earlier) = case_ids.insert(case.id.as_str(), &case.place) {
            reader.report_duplicate("case id", &case.id, &case.place, earlier);
        }
        let mut own_ids = HashMap::new();
        for (id, place) in oracle_ids(&case.expect, &case.verify) {
            if let Some(earlier) = own_ids.insert(id, place).or(shared_ids.get(id)) {
                reader.report_duplicate("oracle id", id, place, earlier);
            }
        }
        if !all_are_read {
            check_case_has_oracle(reader, contract, case);
        }
    }
}

/// Lists the ids of oracles and of `verify` programs, which share one set of names in reports.
fn oracle_ids<'a>(
    oracles: &'a [Oracle],
    programs: &'a [Verify],
) -> impl Iterator<Item = (&'a str, &'a Place)> {
    let of_oracles = oracles
        .iter()
        .filter_map(|oracle| Some((oracle.id.as_deref()?, &oracle.place)));
    let of_programs = programs
        .iter()
        .map(|program| (program.id.as_str(), &program.place));
    of_oracles.chain(of_programs)
}

/// An oracle with a `when` counts here. Whether that leaves the case unread is for the scorer to say.
fn check_case_has_oracle(reader: &mut Reader, contract: &Contract, case: &Case) {
    if contract.oracles_for(case).next().is_some() || contract.verify_for(case).next().is_some() {
        return;
    }
    let message = "no oracle or metric reads this case, so it would pass unchecked";
    let help = format!(
        "give {} an `expect`, or add an [[expect]] that applies to it",
        quoted(&case.id)
    );
    reader.current_case = Some(case.id.clone());
    reader.error(&case.place, message, help);
    reader.current_case = None;
}

/// Checks that the contract has what its `judge` oracles need.
pub fn check_judge_oracles(draft: &mut ContractDraft, tree: &Node) {
    let checked = draft
        .first_judge_oracle
        .as_ref()
        .map(|place| (place, "checked"));
    let played = draft
        .first_played_mock
        .as_ref()
        .map(|place| (place, "played"));
    if let Some((place, done)) = checked.or(played)
        && !tree.has("judge")
    {
        let message = format!(
            "this is {done} by a judge, and `{}` has no [judge]",
            tree.place.file
        );
        let help = "add [judge] to the contract, with runner = \"NAME\" of a model or an agent";
        draft.reader.error(place, message, help);
    }
    if let Some(place) = &draft.first_brief_oracle
        && draft.contract.requirements.is_empty()
        && !tree.has_invalid_part()
    {
        let message = "brief = true gives the judge only the requirements, and there are none";
        draft
            .reader
            .error(place, message, "state them under [requirements]");
    }
}

/// Checks that every requirement which a `covers` names is stated.
pub fn check_requirements_exist(draft: &mut ContractDraft, tree: &Node) {
    if tree.has_invalid("requirements") {
        return;
    }
    let requirements = &draft.contract.requirements;
    for (id, place) in &draft.covered_requirements {
        if !requirements.contains_key(id) {
            let message = format!("unknown requirement {}", quoted(id));
            let stated = requirements.keys().map(String::as_str);
            let help = suggest(id, stated, "state it under [requirements]");
            draft.reader.error(place, message, help);
        }
    }
}

/// Checks that the variables which `[findings]` and `[[verify]]` give are read only in contracts that have them.
pub fn check_variables_have_source(draft: &mut ContractDraft, tree: &Node) {
    if draft.outline.incomplete {
        return;
    }
    if !draft.outline.has_findings {
        for variable in FINDINGS_VARIABLES {
            report_if_read(&mut draft.reader, variable, "[findings]");
        }
    }
    let cases = &draft.contract.cases;
    let has_verify = tree.has("verify") || cases.iter().any(|case| !case.verify.is_empty());
    if !has_verify {
        report_if_read(&mut draft.reader, "verify", "[[verify]]");
    }
    // A broken mock is left out of the contract.
    if draft.reader.error_count() == 0 && draft.contract.all_mocks().next().is_none() {
        report_if_read(&mut draft.reader, "mock_calls", "[[mock]]");
    }
}

fn report_if_read(reader: &mut Reader, variable: &str, absent_table: &str) {
    if let Some(place) = reader.variables_read.get(variable).cloned() {
        let message = format!("`{variable}` comes from {absent_table}, and the contract has none");
        let help = format!("add {absent_table}, or read something else");
        reader.error(&place, message, help);
    }
}

/// Checks that some case has each key of `data` that an expression needs. An oracle that reads ground truth which is
/// not there would fail, and the target would be blamed.
pub fn check_data_keys_exist(draft: &mut ContractDraft) {
    let cases = &draft.contract.cases;
    if draft.outline.incomplete || cases.is_empty() {
        return;
    }
    for (key, place) in std::mem::take(&mut draft.reader.data_keys_read) {
        if cases
            .iter()
            .any(|case| case.data.value().get(&key).is_some())
        {
            continue;
        }
        let known = sample_data_keys(cases);
        let message = format!("no case has {} in its `data`", quoted(&key));
        let help = suggest(
            &key,
            known.iter().map(String::as_str),
            "add it to the cases' `data`",
        );
        draft.reader.error(&place, message, help);
    }
}

/// Lists the keys of the first `data` that is a table.
fn sample_data_keys(cases: &[Case]) -> Vec<String> {
    for case in cases {
        if let Value::Object(data) = case.data.value() {
            return data.keys().cloned().collect();
        }
    }
    Vec::new()
}
