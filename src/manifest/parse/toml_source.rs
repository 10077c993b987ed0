//! Parses TOML text into a tree of located values.

use std::{ops::Range, path::Path, sync::Arc};

use serde_json::Number;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{
    text,
    tree::{Node, NodeKind, TableEntry},
};
use crate::{
    format::{DEPTH_LIMIT, Place},
    manifest::{diagnostic::Diagnostic, files::DOCUMENT_LIMIT},
};

/// The newest `schema` of manifests and contracts that this version reads.
pub const SCHEMA: u64 = 1;

/// About how many bytes of inline cases are parsed at a time.
const BATCH_BYTES: usize = 64 << 10;
/// The most syntax errors that are shown for one file.
const SYNTAX_ERROR_LIMIT: usize = 20;

/// The text of a manifest or a contract.
pub struct TomlSource {
    /// The name that places in this text are given.
    pub file: Arc<str>,
    text: String,
    /// The offset at which each line starts in the text as it was read.
    line_starts: Vec<u32>,
}

/// What a stretch of a contract holds when it is parsed on its own.
enum TomlBatch {
    /// It has a syntax error, perhaps only because it ends inside a string or a list.
    Unparsable,
    /// It holds more than cases, or a bad value, and so is left for the parse of the whole text.
    Mixed,
    Cases(Vec<Node>),
}

impl TomlSource {
    pub fn read(root: &Path, file: Arc<str>) -> Result<Self, Diagnostic> {
        let text = text::normalize_line_endings(text::read(root, &file, DOCUMENT_LIMIT)?);
        let mut line_starts = vec![0];
        for (offset, _) in text.match_indices('\n') {
            line_starts.push(offset as u32 + 1);
        }
        Ok(Self {
            file,
            text,
            line_starts,
        })
    }

    /// Parses the whole text. Fails if it is not TOML, or has a `schema` that is too new for its keys to be judged.
    pub fn parse(&self) -> Result<Node, Vec<Diagnostic>> {
        let (table, errors) = DeTable::parse_recoverable(&self.text);
        let tree = if errors.is_empty() {
            self.build_tree(table.get_ref(), 0)
        } else {
            Err(self.syntax_diagnostics(&errors))
        };
        drop_iteratively(table.into_inner());
        let mut tree = tree?;
        tree.place = Place::line(&self.file, 1);
        if let Some(schema) = tree.number("schema")
            && schema > SCHEMA as f64
        {
            let version = env!("CARGO_PKG_VERSION");
            let message = format!(
                "schema {schema} is newer than schema {SCHEMA}, which trialrun {version} reads"
            );
            let place = tree.place_of("schema");
            return Err(vec![Diagnostic::new(place, message, "upgrade trialrun")]);
        }
        Ok(tree)
    }

    /// Takes most `[[case]]` tables out of a long contract, and hands them to `each` in order.
    ///
    /// The TOML parser needs some fifty times its input in memory, which is too much for a contract with a hundred
    /// thousand inline cases. So the text is cut, just before `[[case]]` headers, into batches that are parsed alone.
    ///
    /// What looks like a header may lie inside a multi-line string or list. The batch that ends there then fails to
    /// parse, and is tried again at twice the length. A batch that does parse cannot have ended inside a value, so
    /// every batch starts at a real header.
    ///
    /// A batch with nothing but cases is handed over and overwritten with as many spaces. [`Self::parse`] then reads
    /// all that is left, the first and last batches included, at unchanged offsets.
    pub fn take_inline_cases(&mut self, each: &mut dyn FnMut(Node)) {
        let mut start = 0;
        let mut length = BATCH_BYTES;
        while let Some(end) = self.next_case_header(start + length) {
            match self.parse_batch(start..end) {
                TomlBatch::Unparsable => {
                    length = 2 * (end - start);
                    continue;
                }
                TomlBatch::Mixed => {}
                TomlBatch::Cases(cases) => {
                    for case in cases {
                        each(case);
                    }
                    let blank = " ".repeat(end - start - 1) + "\n";
                    self.text.replace_range(start..end, &blank);
                }
            }
            start = end;
            length = BATCH_BYTES;
        }
    }

    /// Finds the start of the first line after `offset` that begins with `[[case]]`.
    fn next_case_header(&self, offset: usize) -> Option<usize> {
        let from = self.text.ceil_char_boundary(offset);
        let line_feed = self.text[from..].find("\n[[case]]")?;
        Some(from + line_feed + 1)
    }

    fn parse_batch(&self, span: Range<usize>) -> TomlBatch {
        let start = span.start;
        let (table, errors) = DeTable::parse_recoverable(&self.text[span]);
        // Every batch but the first starts with `[[case]]`, so if it has a single key, that key is `case`.
        let has_only_cases = start > 0 && table.get_ref().len() == 1;
        let batch = if !errors.is_empty() {
            TomlBatch::Unparsable
        } else if has_only_cases
            && let Ok(tree) = self.build_tree(table.get_ref(), start)
            && let NodeKind::Table(mut entries) = tree.kind
            && let NodeKind::List(cases) = entries.remove(0).value.kind
        {
            TomlBatch::Cases(cases)
        } else {
            TomlBatch::Mixed
        };
        drop_iteratively(table.into_inner());
        batch
    }

    /// Converts a table that was parsed from the text that starts at `offset`.
    fn build_tree(&self, table: &DeTable, offset: usize) -> Result<Node, Vec<Diagnostic>> {
        let mut builder = TomlTreeBuilder {
            source: self,
            offset,
            diagnostics: Vec::new(),
        };
        let kind = builder.table(table, 0);
        if !builder.diagnostics.is_empty() {
            return Err(builder.diagnostics);
        }
        Ok(Node {
            place: self.place(offset..offset),
            kind,
        })
    }

    fn place(&self, span: Range<usize>) -> Place {
        let line = self
            .line_starts
            .partition_point(|start| *start as usize <= span.start);
        let column = span.start as u32 - self.line_starts[line - 1];
        Place {
            file: self.file.clone(),
            line: line as u32,
            span: (column, span.len() as u32),
        }
    }

    /// Reports at most one syntax error for each line, up to the first error that leaves the parser lost.
    fn syntax_diagnostics(&self, errors: &[toml::de::Error]) -> Vec<Diagnostic> {
        // An error at the end of the input is shown on the last character that can be seen.
        let last_visible = self.text.trim_end().len().saturating_sub(1);
        let mut located = Vec::new();
        for error in errors {
            let span = error.span().unwrap_or_default();
            let start = span.start.min(last_visible);
            located.push((start..start + span.len().max(1), error.message()));
        }
        located.sort_by_key(|(span, _)| span.start);

        let mut diagnostics: Vec<Diagnostic> = Vec::new();
        for (span, message) in located {
            let place = self.place(span.clone());
            // The parser has a recursion limit of its own, and names it only in the text of its error.
            if message.contains("recurs") {
                return vec![text::too_deep(&place)];
            }
            let line_start = span.start - place.span.0 as usize;
            let line = self.text[line_start..].lines().next().unwrap_or_default();
            let cause = TomlErrorCause::guess(line, message);
            if diagnostics
                .last()
                .is_none_or(|previous| previous.place.line != place.line)
            {
                let message = format!("invalid TOML: {message}");
                diagnostics.push(Diagnostic::new(&place, message, cause.help()));
            }
            if cause.derails_parser() || diagnostics.len() == SYNTAX_ERROR_LIMIT {
                break;
            }
        }
        diagnostics
    }
}

/// The likely cause of a syntax error.
#[derive(Clone, Copy)]
enum TomlErrorCause {
    MarkdownFence,
    NoBreakSpace,
    DuplicateKey,
    BadEscape,
    UnquotedString,
    Unknown,
}

impl TomlErrorCause {
    /// Guesses from the source line and from the parser's message, which is all that its errors offer.
    fn guess(line: &str, message: &str) -> Self {
        if line.starts_with("```") {
            Self::MarkdownFence
        } else if line.contains('\u{a0}') {
            Self::NoBreakSpace
        } else if message.contains("duplicate key") {
            Self::DuplicateKey
        } else if message.contains("escape") {
            Self::BadEscape
        } else if message.contains("must be quoted") {
            Self::UnquotedString
        } else {
            Self::Unknown
        }
    }

    fn help(self) -> &'static str {
        match self {
            Self::MarkdownFence => "remove the Markdown fence",
            Self::NoBreakSpace => {
                "this line has a no-break space, as text copied from a page can: type a plain space"
            }
            Self::DuplicateKey => {
                "give each key and table once; a table that repeats is written in double brackets, as [[case]]"
            }
            Self::BadEscape => "put text that has backslashes in 'single quotes'",
            Self::UnquotedString => "put the text in plain \"double quotes\"",
            Self::Unknown => {
                "look here, and just above, for a missing quote, comma, bracket or `=`"
            }
        }
    }

    /// Whether the errors on later lines may be mere consequences of this one.
    fn derails_parser(self) -> bool {
        matches!(self, Self::MarkdownFence | Self::Unknown)
    }
}

/// Drops a table without recursion, because dotted keys in nested tables can go deeper than the stack.
fn drop_iteratively(table: DeTable) {
    let mut pending = vec![DeValue::Table(table)];
    while let Some(value) = pending.pop() {
        match value {
            DeValue::Table(table) => {
                pending.extend(table.into_iter().map(|(_, value)| value.into_inner()))
            }
            DeValue::Array(items) => pending.extend(items.into_iter().map(Spanned::into_inner)),
            _ => {}
        }
    }
}

/// Converts the parser's values into nodes, and reports those that are out of range or nested too deeply.
struct TomlTreeBuilder<'a> {
    source: &'a TomlSource,
    /// Where the parsed stretch starts in the source's text.
    offset: usize,
    diagnostics: Vec<Diagnostic>,
}

impl TomlTreeBuilder<'_> {
    fn place(&self, span: Range<usize>) -> Place {
        self.source
            .place(self.offset + span.start..self.offset + span.end)
    }

    fn table(&mut self, table: &DeTable, depth: usize) -> NodeKind {
        let mut entries = Vec::with_capacity(table.len());
        for (key, value) in table {
            entries.push(TableEntry {
                key: key.get_ref().to_string(),
                place: self.place(key.span()),
                value: self.node(value, depth + 1),
            });
        }
        // The parser's tables do not keep the order in which keys were written.
        entries.sort_by_key(|entry| (entry.place.line, entry.place.span.0));
        NodeKind::Table(entries)
    }

    fn node(&mut self, value: &Spanned<DeValue>, depth: usize) -> Node {
        let place = self.place(value.span());
        let kind = match value.get_ref() {
            DeValue::String(text) => NodeKind::Text(text.to_string()),
            DeValue::Datetime(date) => NodeKind::Text(date.to_string()),
            DeValue::Boolean(boolean) => NodeKind::Bool(*boolean),
            DeValue::Float(float) => {
                let parsed = float.as_str().parse().ok();
                self.number(parsed.and_then(Number::from_f64), &place)
            }
            DeValue::Integer(integer) => {
                let parsed = i128::from_str_radix(integer.as_str(), integer.radix()).ok();
                let number = match integer.radix() {
                    10 => crate::expr::parse_number(integer.as_str()),
                    _ => parsed.and_then(Number::from_i128),
                };
                self.number(number, &place)
            }
            DeValue::Array(_) | DeValue::Table(_) if depth > DEPTH_LIMIT => {
                self.diagnostics.push(text::too_deep(&place));
                NodeKind::Invalid
            }
            DeValue::Array(items) => {
                let items = items.iter().map(|item| self.node(item, depth + 1));
                NodeKind::List(items.collect())
            }
            DeValue::Table(table) => self.table(table, depth),
        };
        Node { place, kind }
    }

    /// `number` is `None` where JSON cannot hold what was written.
    fn number(&mut self, number: Option<Number>, place: &Place) -> NodeKind {
        if let Some(number) = number {
            return NodeKind::Number(number);
        }
        let message = "this number is out of range";
        let help = "use a finite number that fits in 64 bits, or put it in quotes";
        self.diagnostics.push(Diagnostic::new(place, message, help));
        NodeKind::Invalid
    }
}
