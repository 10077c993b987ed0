//! Reads the YAML files of a case, and its Markdown files with their front matter.

use std::sync::Arc;

use super::keys::{CASE_YAML, CONTEXT, EXECUTION};
use crate::{
    format::Place,
    manifest::{
        diagnostic::Diagnostic,
        files::DOCUMENT_LIMIT,
        grammar::spec::TableSpec,
        parse::{
            text,
            tree::{Node, NodeKind},
            yaml,
        },
        read::{contract::draft::ContractDraft, reader::Reader},
        suggest::{nearest, quoted},
    },
};

/// How the texts that `claude plugin eval init --bare` writes begin.
const PLACEHOLDER: &str = "TODO: describe what";

pub struct MarkdownFile {
    /// A table, which is empty if the file has no front matter.
    pub front_matter: Node,
    /// The rest, trimmed.
    pub body: String,
    pub body_place: Place,
}

pub fn read_markdown(draft: &mut ContractDraft, path: &str) -> Option<MarkdownFile> {
    let file: Arc<str> = path.into();
    let text = read_text(draft, &file)?;
    draft.reader.ok_or_report(split_markdown(&text, &file))
}

fn split_markdown(text: &str, file: &Arc<str>) -> Result<MarkdownFile, Diagnostic> {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let is_fence = |line: &&str| line.trim_end() == "---";
    let is_blank = |line: &&&str| line.trim().is_empty();
    let opening = lines.iter().take_while(is_blank).count();
    let mut front_matter = String::new();
    let mut body_start = 0;
    if lines.get(opening).is_some_and(is_fence) {
        let first = opening + 1;
        let Some(length) = lines[first..].iter().position(is_fence) else {
            let place = Place::line(file, first);
            let help = "end it with a line that has only `---`";
            return Err(Diagnostic::new(&place, "the front matter never ends", help));
        };
        // Blank lines keep the line numbers right.
        front_matter = "\n".repeat(first) + &lines[first..first + length].concat();
        body_start = first + length + 1;
    }
    body_start += lines[body_start..].iter().take_while(is_blank).count();
    Ok(MarkdownFile {
        front_matter: parse_table(&front_matter, file)?,
        body: lines[body_start..].concat().trim().into(),
        body_place: Place::line(file, (body_start + 1).min(lines.len().max(1))),
    })
}

pub fn read_case_yaml(draft: &mut ContractDraft, path: &str) -> Option<Node> {
    let file: Arc<str> = path.into();
    let text = read_text(draft, &file)?;
    let reader = &mut draft.reader;
    let mut table = reader.ok_or_report(parse_table(&text, &file))?;
    drop_own_keys(reader, &CASE_YAML, &mut table);
    reader.validate(&CASE_YAML, &mut table);
    Some(table)
}

/// Claude Code lets unknown keys pass in this file. One that is misspelt or misplaced stays, and is an error.
fn drop_own_keys(reader: &mut Reader, spec: &TableSpec, table: &mut Node) {
    let NodeKind::Table(entries) = &mut table.kind else {
        return;
    };
    entries.retain_mut(|entry| {
        match entry.key.as_str() {
            "context" => drop_own_keys(reader, &CONTEXT, &mut entry.value),
            "execution" => drop_own_keys(reader, &EXECUTION, &mut entry.value),
            _ => {}
        }
        let known = [&CASE_YAML, &CONTEXT, &EXECUTION].map(TableSpec::key_names);
        let is_known = nearest(&entry.key, known.into_iter().flatten()).is_some();
        if !is_known {
            let message = format!("{} in {} has no effect", quoted(&entry.key), spec.name);
            let help =
                "remove it, or make it a comment; `claude plugin eval` does not read it either";
            reader.warn(&entry.place, message, help);
        }
        is_known
    });
}

fn read_text(draft: &mut ContractDraft, file: &Arc<str>) -> Option<String> {
    let reader = &mut draft.reader;
    draft
        .files
        .add_answer_file(reader, file, &Place::line(file, 1))?;
    let text = reader.ok_or_report(text::read(reader.root, file, DOCUMENT_LIMIT))?;
    Some(text::normalize_line_endings(text))
}

fn parse_table(text: &str, file: &Arc<str>) -> Result<Node, Diagnostic> {
    let mut documents = yaml::parse(text, file)?;
    match documents.pop() {
        None => Ok(empty_table(&Place::line(file, 1))),
        Some(table) if table.is_table() && documents.is_empty() => Ok(table),
        Some(other) => {
            let help = "write one `key: value` on each line";
            let message = "this must be one table of keys";
            Err(Diagnostic::new(&other.place, message, help))
        }
    }
}

pub fn empty_table(place: &Place) -> Node {
    Node {
        place: place.clone(),
        kind: NodeKind::Table(Vec::new()),
    }
}

/// Reports a prompt, a pattern or criteria that are not there, or not yet written.
pub fn check_written(reader: &mut Reader, what: &str, text: &str, place: &Place) {
    if text.trim().is_empty() {
        let help = format!("write it below the front matter, or as `{what}` in case.yaml");
        reader.error(place, format!("there is no `{what}`"), help);
    } else if text.starts_with(PLACEHOLDER) {
        let help = "replace the TODO with your own text";
        reader.error(place, format!("the `{what}` is a placeholder"), help);
    }
}
