//! Reads the entries of `cases`: files whose rows are cases, as they are or through a mapping.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    cases::read_case,
    columns::{cells_to_table, is_case_column},
    draft::ContractDraft,
    file_rows::{CaseFileMatch, RowOrigin, row_to_table, visit_case_rows},
    mapping::{RowMapping, read_mapped_cases},
    plugin_evals::{folders::named_folder, suite::read_plugin_evals},
    promptfoo_sheet::PromptfooSheet,
    skill_evals::{is_skill_eval, read_skill_eval},
    smithers::SmithersFile,
    triggers::{holds_triggers, measure_trigger_of_last_case, read_triggers},
};
use crate::{
    format::{Place, Split},
    globs::normalize_path,
    manifest::{
        diagnostic::Diagnostic,
        grammar::contract_keys::CASE,
        parse::{
            row_format::{RowFormat, SheetHeader},
            rows::{RowFile, stem_and_extension},
            tree::Node,
        },
        paths::{self, GitIgnored},
        promptfoo::{is_promptfoo_column, is_promptfoo_row},
        read::reader::Reader,
        suggest::{quoted, quoted_list},
    },
};

/// The most unknown keys of a row that one message lists.
const LISTED_KEYS: usize = 10;

/// The names that data sets give to what is asked, the likeliest first.
const INPUT_NAMES: &[&str] = &[
    "input",
    "prompt",
    "question",
    "query",
    "instruction",
    "problem",
    "task",
    "q",
];

/// An entry of `cases`, which is a path, a glob or a table.
struct CasesEntry<'a> {
    node: &'a Node,
    mapping: Option<RowMapping<'a>>,
}

/// Adds the cases of every file that one entry of `cases` names.
pub fn read_case_files(draft: &mut ContractDraft, node: &Node) {
    let errors_before = draft.reader.error_count();
    let first_case = draft.contract.cases.len();
    let entry = CasesEntry {
        node,
        mapping: RowMapping::read(&mut draft.reader, node),
    };
    let is_sound = draft.reader.error_count() == errors_before && !node.has_invalid_part();

    if let Some(pattern) = node.as_text().or(node.text("path")) {
        let place = node.place_of("path");
        let named_path = normalize_path(pattern);
        draft.files.named.insert(named_path.clone());
        for path in matching_files(&mut draft.reader, pattern, place) {
            if let Some(folder) = named_folder(draft.reader.root, &path) {
                read_plugin_evals(draft, node, &named_path, &folder);
                continue;
            }
            let matched = if path == named_path {
                CaseFileMatch::Named
            } else {
                CaseFileMatch::Globbed
            };
            // The files of a broken entry are still withheld, but every row of them would seem wrong.
            let readable = draft.files.add_answer_file(&mut draft.reader, &path, place);
            if is_sound && let Some(path) = readable {
                read_case_file(draft, &entry, &path, matched);
            }
        }
    }

    let split = node.choice("split");
    let tags = node.strings("tags");
    for case in &mut draft.contract.cases[first_case..] {
        case.split = split.unwrap_or(case.split);
        case.tags.reserve_exact(tags.len());
        case.tags.extend_from_slice(&tags);
    }
    if !is_sound || draft.reader.error_count() > errors_before {
        draft.outline.incomplete = true;
    }
}

fn matching_files(reader: &mut Reader, pattern: &str, place: &Place) -> Vec<String> {
    if !paths::is_glob(pattern) {
        return vec![normalize_path(pattern)];
    }
    let help = "mend the glob, which is relative to the root";
    let matches = paths::expand_glob(reader.root, pattern, GitIgnored::Include);
    let Some(mut matches) = reader.ok_or_error(matches, place, help) else {
        return Vec::new();
    };
    matches.retain(|path| {
        !reader.root.join(path).is_dir() || named_folder(reader.root, path).is_some()
    });
    if matches.is_empty() {
        let message = format!("{} matches no case file", quoted(pattern));
        reader.error(place, message, help);
    }
    matches
}

fn read_case_file(
    draft: &mut ContractDraft,
    entry: &CasesEntry,
    path: &str,
    matched: CaseFileMatch,
) {
    let errors_before = draft.reader.error_count();
    let first_case = draft.contract.cases.len();
    if let Err(diagnostic) = read_rows_as_cases(draft, entry, path, matched) {
        draft.reader.report(diagnostic);
    }
    let new_cases = &mut draft.contract.cases[first_case..];
    if new_cases.is_empty() && draft.reader.error_count() == errors_before {
        let message = format!("{} has no cases", quoted(path));
        let help = "add rows to it, or remove it from `cases`";
        draft
            .reader
            .error(entry.node.place_of("path"), message, help);
    }
    let (stem, _) = stem_and_extension(path);
    if stem.to_lowercase().ends_with("-holdout") {
        for case in new_cases {
            case.split = Split::HeldOut;
        }
    }
}

fn read_rows_as_cases(
    draft: &mut ContractDraft,
    entry: &CasesEntry,
    path: &str,
    matched: CaseFileMatch,
) -> Result<(), Diagnostic> {
    let mut file = RowFile::new(draft.reader.root, path, entry.node.choice("format"))?;
    file.header = read_header(entry.node, file.format)?;
    if let Some(mapping) = &entry.mapping {
        return read_mapped_cases(draft, &file, mapping);
    }
    let format = file.format;
    let mut smithers = SmithersFile::new(draft, format);
    // The contract may then hold an answer to `expected_skill` in its own way.
    let has_own_checks = draft.contract.checks_every_case();
    let mut promptfoo = PromptfooSheet::default();
    let is_column = |name: &str| is_case_column(name) || is_promptfoo_column(name);
    visit_case_rows(draft, &file, &is_column, &mut |draft, row, origin| {
        // Without a mapping a row is a case already, in another tool's form or in trialrun's own.
        let is_eval = format == RowFormat::Json && is_skill_eval(&row);
        if format.has_columns() && is_promptfoo_row(&row) {
            promptfoo.read_row(draft, &row, &origin);
        } else if smithers.has_row(&row) {
            smithers.read_row(draft, row, &origin);
        } else if !format.has_columns() && holds_triggers(&row) && !(is_eval && has_own_checks) {
            read_triggers(draft, &row, &origin, matched);
        } else if is_eval {
            read_skill_eval(draft, row, &origin, matched);
            measure_trigger_of_last_case(draft);
        } else {
            read_native_row(draft, row, &origin, format);
        }
    })
}

fn read_header(entry: &Node, format: RowFormat) -> Result<SheetHeader, Diagnostic> {
    if !entry.has("columns") {
        return Ok(SheetHeader::CheckedFirstRow);
    }
    let place = entry.place_of("columns");
    if !format.has_columns() {
        let message = "`columns` is only for CSV and TSV files";
        return Err(Diagnostic::new(place, message, "remove it"));
    }
    let names = entry.strings("columns");
    let distinct: BTreeSet<_> = names.iter().map(|name| name.trim()).collect();
    if names.is_empty() || distinct.len() < names.len() {
        let message = "`columns` must give each column a name of its own";
        return Err(Diagnostic::new(
            place,
            message,
            "list them from left to right",
        ));
    }
    Ok(SheetHeader::Given(names))
}

/// Reads a row that should have the keys of `[[case]]`.
fn read_native_row(
    draft: &mut ContractDraft,
    mut row: Value,
    origin: &RowOrigin,
    format: RowFormat,
) {
    if format.has_columns() {
        row = cells_to_table(row, &CASE);
    }
    let table = row_to_table(&mut draft.reader, row, &origin.place);
    if let Some(diagnostic) = suggest_mapping(&table, format) {
        draft.reader.report(diagnostic);
    } else if !table.is_invalid() {
        read_case(draft, table, Some(origin.default_case_id()));
    }
}

/// Gives one diagnostic for a row that looks like part of a data set, and so needs a mapping.
///
/// The unknown keys of a JSON row that has `input` and no `expected` are more likely misspelt, and are left to the
/// grammar, which suggests the right spelling.
fn suggest_mapping(table: &Node, format: RowFormat) -> Option<Diagnostic> {
    let has_input = table.has("input");
    if has_input && !table.has("expected") && !format.has_columns() {
        return None;
    }
    let keys = table.as_entries().iter().map(|entry| entry.key.as_str());
    let unknown = keys.clone().filter(|key| CASE.key(key).is_none());
    unknown.clone().next()?;
    let names = quoted_list(unknown.take(LISTED_KEYS), ", ");
    let message = format!("unknown key {names} in a row of cases");
    let path = &table.place.file;
    // Any other column may be the answer key, so none is proposed.
    let input_key = INPUT_NAMES
        .iter()
        .find_map(|name| keys.clone().find(|key| key.eq_ignore_ascii_case(name)))
        .unwrap_or("THE COLUMN TO SEND");
    let help = format!(
        "rows have the keys of [[case]], such as `id`, `input`, `data` and `expect`; to read other rows, map \
         them, as in cases = [{{ path = {path:?}, input = \"row['{input_key}']\" }}], and each becomes its case's `data`",
    );
    Some(Diagnostic::new(&table.place, message, help))
}
