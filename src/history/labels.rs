//! Adds the labels that the HTML page saved to the calibration examples of their contracts.
//!
//! A contract's `calibration` is the author's, in whatever format they chose. Labels go to a file of their own, which
//! `[judge]` names as `labels`.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, BufRead},
    path::Path,
};

use serde::Serialize;

use crate::{
    error::Error,
    format::{JudgeSettings, JudgedAnswer, SavedLabel, Split, question_digest},
    globs::normalize_path,
    manifest::{Project, open_decoded},
    oracle::judge_oracles,
    store,
};

/// What became of the labels for one contract.
pub struct AddedLabels {
    /// The file that holds them, from the project's root.
    pub file: String,
    pub added: usize,
    /// Answers that the file already had, and whose label and note are now the new ones.
    pub replaced: usize,
}

/// A row of the file of labels, which is a calibration example.
#[derive(Serialize)]
struct LabelRow<'a> {
    pass: bool,
    #[serde(skip_serializing_if = "str::is_empty")]
    note: &'a str,
    #[serde(flatten)]
    example: &'a JudgedAnswer,
}

/// Nothing is written unless every label fits the project as it is now.
pub fn add_labels(project: &Project, saved: &Path) -> Result<Vec<AddedLabels>, Error> {
    let mut writes = Vec::new();
    let mut outcomes = Vec::new();
    for (contract, (judge, labels)) in read_by_contract(project, saved)? {
        let mut named_in_contract = None;
        let file = match &judge.labels {
            Some(file) => file.clone(),
            None => {
                let file = unused_file_beside(project, contract)?;
                named_in_contract = Some(with_labels_key(project, contract, &file)?);
                file
            }
        };
        let (text, outcome) = merge_rows(project, judge, file, &labels)?;
        writes.push((project.root.join(&outcome.file), text));
        writes.extend(named_in_contract.map(|text| (project.root.join(contract), text)));
        outcomes.push(outcome);
    }
    for (path, text) in writes {
        // A link to the file stays a link.
        let path = path.canonicalize().unwrap_or(path);
        store::write_whole(&path, |sink| sink.write_all(text.as_bytes()))?;
    }
    Ok(outcomes)
}

type LabelsByContract<'p> = BTreeMap<&'p str, (&'p JudgeSettings, Vec<SavedLabel>)>;

fn read_by_contract<'p>(project: &'p Project, saved: &Path) -> Result<LabelsByContract<'p>, Error> {
    let mut by_contract = LabelsByContract::new();
    for (number, line) in (1..).zip(read_lines(saved)?) {
        if line.trim().is_empty() {
            continue;
        }
        let refuse = |why: String| Error::Usage(format!("{}:{number}: {why}", saved.display()));
        let label: SavedLabel = serde_json::from_str(&line)
            .map_err(|error| refuse(format!("this is not a label that a report saved: {error}")))?;
        let (contract, judge) = find_judge(project, &label).map_err(refuse)?;
        let (_, labels) = by_contract.entry(contract).or_insert((judge, Vec::new()));
        // Of two labels for one answer, the later holds.
        labels.retain(|earlier| earlier.example != label.example);
        labels.push(label);
    }
    if by_contract.is_empty() {
        return Err(Error::Usage(format!("{} has no labels", saved.display())));
    }
    Ok(by_contract)
}

fn read_lines(path: &Path) -> Result<Vec<String>, Error> {
    open_decoded(path)
        .and_then(|reader| reader.lines().collect::<io::Result<_>>())
        .map_err(|error| Error::Usage(format!("cannot read {}: {error}", path.display())))
}

/// The contract that a label belongs to, with its judge, or why it belongs to none.
fn find_judge<'p>(
    project: &'p Project,
    label: &SavedLabel,
) -> Result<(&'p str, &'p JudgeSettings), String> {
    let suite_id = &label.suite;
    let case_id = &label.example.case;
    let mut suites = project.manifest.suites.iter();
    let (path, loaded) = suites
        .find(|suite| suite.id == *suite_id)
        .and_then(|suite| project.contracts.get_key_value(&suite.contract))
        .ok_or_else(|| format!("there is no suite `{suite_id}`"))?;
    let contract = &*loaded.contract;
    let Some(case) = contract.cases.iter().find(|case| case.id == *case_id) else {
        return Err(format!("suite `{suite_id}` has no case `{case_id}`"));
    };
    if question_digest(case) != label.question {
        return Err(format!(
            "the input of case `{case_id}` has changed since this answer was given"
        ));
    }
    if case.split == Split::HeldOut {
        return Err(format!("case `{case_id}` is held out"));
    }
    match &contract.judge {
        Some(judge) if judge_oracles(contract, case).next().is_some() => Ok((path, judge)),
        _ => Err(format!("no judge oracle applies to case `{case_id}`")),
    }
}

fn unused_file_beside(project: &Project, contract: &str) -> Result<String, Error> {
    let file = Path::new(contract).with_extension("labels.jsonl");
    let name = file.to_string_lossy().into_owned();
    if project.root.join(file).exists() {
        return Err(Error::Usage(format!(
            "{name} is in the way: name it as `labels` in the [judge] of {contract}, or move it"
        )));
    }
    Ok(name)
}

/// The contract's text with `labels` in its `[judge]`. Its comments and layout stay.
fn with_labels_key(project: &Project, contract: &str, file: &str) -> Result<String, Error> {
    let refusal = || {
        Error::Usage(format!(
            "{contract} is not a TOML contract with a [judge], so it cannot take labels"
        ))
    };
    let text = fs::read_to_string(project.root.join(contract)).map_err(|_| refusal())?;
    let mut document: toml_edit::DocumentMut = text.parse().map_err(|_| refusal())?;
    let judge = document
        .get_mut("judge")
        .and_then(|judge| judge.as_table_like_mut());
    judge
        .ok_or_else(refusal)?
        .insert("labels", toml_edit::value(file));
    let mut edited = document.to_string();
    if text.contains("\r\n") {
        edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    Ok(edited)
}

/// The file's new text. A label for an answer that it already has takes that row's place.
fn merge_rows(
    project: &Project,
    judge: &JudgeSettings,
    file: String,
    labels: &[SavedLabel],
) -> Result<(String, AddedLabels), Error> {
    let mut rows = Vec::new();
    if judge.labels.is_some() {
        if !file.ends_with(".jsonl") {
            return Err(Error::Usage(format!(
                "`labels` names {file}, which is not a .jsonl file"
            )));
        }
        rows = read_lines(&project.root.join(&file))?;
    }
    let mut outcome = AddedLabels {
        file,
        added: 0,
        replaced: 0,
    };
    for label in labels {
        let row = LabelRow {
            pass: label.pass,
            note: label.note.trim(),
            example: &label.example,
        };
        let row = serde_json::to_string(&row).expect("a label is plain data");
        let mut examples = judge.calibration.iter();
        match examples.find(|example| label.example.is_labelled_by(example)) {
            Some(example) if *example.place.file == *normalize_path(&outcome.file) => {
                rows[example.place.line as usize - 1] = row;
                outcome.replaced += 1;
            }
            Some(example) => {
                return Err(Error::Usage(format!(
                    "an answer to case `{}` is already labelled at {}: change it there",
                    label.example.case, example.place
                )));
            }
            None => {
                rows.push(row);
                outcome.added += 1;
            }
        }
    }
    Ok((rows.join("\n") + "\n", outcome))
}
