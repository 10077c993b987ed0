//! Turns a file into its mutants: edits with line numbers, a short description and an id.
//!
//! Users keep ids in scripts and contracts, so the bytes that an id hashes must never change. They are the file's path
//! and the edited text with its white space collapsed, which lets an id outlive edits elsewhere and new line wrapping.

use std::{collections::HashMap, path::Path};

use super::{
    draft::{DraftEdit, EditExtent},
    markdown,
    prose::{collapse_whitespace, without_byte_order_mark},
    wording,
};
use crate::{
    digest::Digest,
    format::{Mutant, Operator},
};

/// Files with these extensions are parsed as Markdown.
const PROSE_EXTENSIONS: [&str; 13] = [
    "md", "markdown", "mdx", "mdc", "txt", "text", "rst", "prompt", "prompty", "j2", "jinja",
    "jinja2", "tmpl",
];
const ID_HEX_DIGITS: usize = 8;
/// The most characters of a dropped or moved passage that a description quotes.
const MOST_QUOTED: usize = 56;

/// Every edit of one file, in line order.
pub fn generate(file: &str, text: &str) -> Vec<Mutant> {
    let body = without_byte_order_mark(text);
    let mut drafts = if is_prose(file, body) {
        markdown::edits(body)
    } else {
        wording::code_edits(body, 0..body.len())
    };
    drafts.retain(|draft| body[draft.span.clone()] != draft.with);
    drafts.sort_by_key(|draft| (draft.tested.start, draft.operator));

    let mut labeller = MutantLabeller {
        file,
        body,
        body_offset: text.len() - body.len(),
        line_breaks: body.match_indices('\n').map(|(at, _)| at).collect(),
        id_uses: HashMap::new(),
    };
    drafts
        .into_iter()
        .map(|draft| labeller.label(draft))
        .collect()
}

/// A file with no extension is prose unless it is a script.
fn is_prose(file: &str, body: &str) -> bool {
    match Path::new(file).extension() {
        Some(extension) => {
            let extension = extension.to_string_lossy().to_lowercase();
            PROSE_EXTENSIONS.contains(&extension.as_str())
        }
        None => !body.starts_with("#!"),
    }
}

/// Gives the edits of one file their lines, descriptions and ids.
struct MutantLabeller<'a> {
    file: &'a str,
    body: &'a str,
    /// Where `body` starts in the file, which is after any byte-order mark.
    body_offset: usize,
    line_breaks: Vec<usize>,
    id_uses: HashMap<String, u32>,
}

impl MutantLabeller<'_> {
    fn label(&mut self, draft: DraftEdit) -> Mutant {
        let replace = &self.body[draft.span.clone()];
        let tested = collapse_whitespace(&self.body[draft.tested.clone()]);
        let change = describe(&draft, &tested);
        let id = if changes_structure(draft.operator) {
            self.unique_id(draft.operator, &tested)
        } else {
            let both_wordings = collapse_whitespace(&format!("{replace} {}", draft.with));
            self.unique_id(draft.operator, &both_wordings)
        };
        let last_byte = draft.tested.end.saturating_sub(1).max(draft.tested.start);
        Mutant {
            id,
            operator: draft.operator,
            file: self.file.into(),
            line: self.line_at(draft.tested.start),
            last_line: self.line_at(last_byte),
            change,
            broad: draft.extent == EditExtent::Broad,
            offset: self.body_offset + draft.span.start,
            replace: replace.into(),
            with: draft.with,
        }
    }

    /// A short hash may collide, and a line may be repeated. Either way the later edit gets a number.
    fn unique_id(&mut self, operator: Operator, edited_text: &str) -> String {
        let hash = Digest::of_json(&(self.file, edited_text)).hex();
        let id = format!("{operator}-{}", &hash[..ID_HEX_DIGITS]);
        let uses = self.id_uses.entry(id.clone()).or_default();
        *uses += 1;
        if *uses == 1 {
            id
        } else {
            format!("{id}-{uses}")
        }
    }

    fn line_at(&self, offset: usize) -> u32 {
        self.line_breaks.partition_point(|at| *at < offset) as u32 + 1
    }
}

/// Whether the operator drops or moves a passage, as against rewording one.
fn changes_structure(operator: Operator) -> bool {
    matches!(
        operator,
        Operator::DropSection
            | Operator::DropItem
            | Operator::DropRow
            | Operator::DropSentence
            | Operator::SwapSteps
    )
}

/// The edit in a few words.
fn describe(draft: &DraftEdit, tested: &str) -> String {
    if draft.operator == Operator::SwapSteps {
        return format!("put “{}” after the next step", opening_words(tested));
    }
    if changes_structure(draft.operator) {
        return format!("drop “{}”", opening_words(tested));
    }
    let kept_before = draft.tested.start - draft.span.start;
    let kept_after = draft.span.end - draft.tested.end;
    let new_words = &draft.with[kept_before..draft.with.len() - kept_after];
    format!("{tested} → {new_words}")
}

/// The start of a long text. It is cut between words, since redaction would not know part of a secret.
fn opening_words(text: &str) -> String {
    let Some((end, _)) = text.char_indices().nth(MOST_QUOTED) else {
        return text.into();
    };
    let whole_words = text[..end].trim_end_matches(|last: char| last.is_ascii_graphic());
    format!("{}…", whole_words.trim_end())
}
