//! Reads a contract from start to end.

use std::{path::Path, sync::Arc};

use super::{
    calibration::read_judge_settings,
    case_files::read_case_files,
    cases::{read_case, read_steps},
    cross_checks,
    draft::ContractDraft,
    metrics::{read_findings, read_metric},
    mocks::read_mocks,
    named_files::WithheldPaths,
    oracles::read_oracles,
    outline::ContractOutline,
    probes::read_probes,
    shared_files::give_files_to_every_case,
    subject_paths::fill_subject_paths,
    user::read_user_settings,
    verify::read_verify_programs,
};
use crate::{
    format::Place,
    manifest::{
        diagnostic::Diagnostic,
        grammar::contract_keys::CONTRACT,
        parse::{
            toml_source::TomlSource,
            tree::{Node, TableEntry},
        },
        project::LoadedContract,
        read::expressions::{FINDINGS_VARIABLES, TRIAL_VARIABLES, read_expression, read_prompt},
        read::subject_names::{SubjectNames, set_value},
        suggest::quoted,
    },
};

/// All that came of reading one contract.
pub struct ContractReading {
    /// The contract, with stand-ins for whatever was broken. It is `None` if the file could not be parsed.
    pub salvaged: Option<(LoadedContract, ContractOutline)>,
    pub withheld: WithheldPaths,
    pub diagnostics: Vec<Diagnostic>,
    /// Whether it has `{subject}` or `{name}` in a path.
    pub depends_on_subject: bool,
}

/// `prompt` is a suite's, and takes the place of the contract's own.
pub fn read_contract(
    root: &Path,
    path: &str,
    names: Option<&SubjectNames>,
    prompt: Option<&Node>,
) -> ContractReading {
    let mut draft = ContractDraft::new(root);
    let mut tree = match parse_with_inline_cases(&mut draft, path.into()) {
        Ok(tree) => tree,
        Err(diagnostics) => return give_up(&draft, diagnostics, false),
    };
    let depends_on_subject = match fill_subject_paths(root, &mut tree, names) {
        Ok(is_filled) => is_filled,
        Err(diagnostic) => return give_up(&draft, vec![diagnostic], true),
    };
    if let Some(prompt) = prompt {
        set_value(&mut tree, "prompt", prompt.clone());
    }
    read_tables(&mut draft, &tree);
    finish(draft, depends_on_subject)
}

fn give_up(
    draft: &ContractDraft,
    diagnostics: Vec<Diagnostic>,
    depends_on_subject: bool,
) -> ContractReading {
    ContractReading {
        salvaged: None,
        withheld: draft.files.withheld_paths(draft.reader.root),
        diagnostics,
        depends_on_subject,
    }
}

/// Parses and validates the contract's file. The inline cases are read into the draft and left out of the tree, so
/// that no more than a batch of them need be held as nodes.
fn parse_with_inline_cases(
    draft: &mut ContractDraft,
    file: Arc<str>,
) -> Result<Node, Vec<Diagnostic>> {
    let first_line = Place::line(&file, 1);
    draft
        .files
        .add_answer_file(&mut draft.reader, &file, &first_line);
    let mut source =
        TomlSource::read(draft.reader.root, file).map_err(|diagnostic| vec![diagnostic])?;
    source.take_inline_cases(&mut |table| read_case(draft, table, None));
    let mut tree = source.parse()?;
    drop(source);

    let remaining = tree.take_tables("case");
    let has_inline_cases = !remaining.is_empty() || !draft.contract.cases.is_empty();
    for table in remaining {
        read_case(draft, table, None);
    }
    // The batches were read before the cases around them.
    draft
        .contract
        .cases
        .sort_unstable_by_key(|case| (case.place.line, case.place.span.0));

    draft.reader.validate(&CONTRACT, &mut tree);
    if tree.has_invalid_part() || tree.items("case").iter().any(Node::is_invalid) {
        draft.outline.incomplete = true;
    }
    if !has_inline_cases && tree.items("cases").is_empty() && !draft.outline.incomplete {
        let help = "add a [[case]], or case files in `cases`";
        draft
            .reader
            .error(&tree.place, "the contract has no cases", help);
    }
    Ok(tree)
}

/// Reads everything but the inline cases.
fn read_tables(draft: &mut ContractDraft, tree: &Node) {
    // The shared oracles come before the case files, because the keys of `data` that they read name CSV columns.
    read_settings(draft, tree);
    read_requirements(draft, tree);
    draft.contract.expect = read_oracles(draft, tree);
    draft.contract.verify = read_verify_programs(draft, tree);
    draft.contract.mocks = read_mocks(&mut draft.reader, tree);
    draft.contract.user = read_user_settings(&mut draft.reader, tree);
    let shared_steps = read_steps(draft, tree);
    for entry in tree.entries("metric") {
        read_metric(draft, entry);
    }
    draft.outline.has_findings = tree.has("findings");
    draft.contract.findings = read_findings(&mut draft.reader, tree);

    for entry in tree.items("cases") {
        read_case_files(draft, entry);
    }
    draft.contract.cases.shrink_to_fit();
    for case in &mut draft.contract.cases {
        if case.steps.is_empty() {
            case.steps.clone_from(&shared_steps);
        }
    }
    give_files_to_every_case(draft, tree);

    // From here on all cases are known, and can be referred to.
    cross_checks::check_cases(&mut draft.reader, &draft.contract, tree);
    draft.contract.witnesses = read_witnesses(draft, tree);
    read_probes(draft, tree);
    cross_checks::check_judge_oracles(draft, tree);
    draft.contract.judge = read_judge_settings(draft, tree);
    cross_checks::check_requirements_exist(draft, tree);
    cross_checks::check_variables_have_source(draft, tree);
    cross_checks::check_data_keys_exist(draft);
}

/// Reads the keys of the top level that hold a single value.
fn read_settings(draft: &mut ContractDraft, tree: &Node) {
    let reader = &mut draft.reader;
    let contract = &mut draft.contract;
    contract.place = tree.place.clone();
    contract.version = tree.string("version");
    if let Some(prompt) = tree.get("prompt") {
        contract.prompt = read_prompt(reader, prompt, &[&["input"]]);
        contract.prompt_place = Some(prompt.place.clone());
    }
    contract.json_output = tree.text("output") == Some("json");
    contract.artifacts = reader.globs(tree, "artifacts");
    draft.outline.artifacts_place = tree.place_of("artifacts").clone();
    contract.stable = read_expression(
        reader,
        tree,
        "stable",
        &[&TRIAL_VARIABLES, FINDINGS_VARIABLES],
    );
}

fn read_requirements(draft: &mut ContractDraft, tree: &Node) {
    for TableEntry { key: id, value, .. } in tree.entries("requirements") {
        let statement = value.to_text();
        if statement.trim().is_empty() {
            let message = format!("requirement {} is blank", quoted(id));
            draft
                .reader
                .error(&value.place, message, "say it in a sentence");
        }
        draft.contract.requirements.insert(id.clone(), statement);
    }
}

fn read_witnesses(draft: &mut ContractDraft, tree: &Node) -> Option<[String; 2]> {
    let list = tree.get("witnesses")?;
    if list.has_invalid_part() {
        return None;
    }
    for id in list.as_items() {
        draft.check_case_reference(&id.to_text(), &id.place);
    }
    match <[String; 2]>::try_from(tree.strings("witnesses")) {
        Ok(pair) if pair[0] != pair[1] => Some(pair),
        _ => {
            let message = "`witnesses` must name two different cases";
            let help = "pick two whose answers must differ";
            draft.reader.error(&list.place, message, help);
            None
        }
    }
}

fn finish(draft: ContractDraft, depends_on_subject: bool) -> ContractReading {
    let ContractDraft {
        mut reader,
        files,
        contract,
        mut outline,
        ..
    } = draft;
    let withheld = files.withheld_paths(reader.root);
    let loaded = LoadedContract {
        contract: Arc::new(contract),
        digest: files.digest(),
        showable: files.showable(),
        sources: files.sources(),
        attachments: files.attachments.0,
    };
    outline.given_to_target = files.given_to_target;
    outline.variables_read = std::mem::take(&mut reader.variables_read);
    ContractReading {
        salvaged: Some((loaded, outline)),
        withheld,
        diagnostics: reader.into_diagnostics(),
        depends_on_subject,
    }
}
