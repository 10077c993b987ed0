//! TOML text to a tree of located values.

use std::{ops::Range, path::Path, sync::Arc};

use serde_json::Number;
use toml::de::{DeTable, DeValue};

use super::{
    Diagnostic, SCHEMA,
    text::{self, DEPTH_LIMIT, DOCUMENT_LIMIT},
    tree::{Entry, Kind, Node},
};
use crate::format::Place;

/// Bytes of inline cases that are parsed at a time. The parser needs some fifty times its input in memory.
const BATCH: usize = 64 << 10;

pub struct Source {
    pub file: Arc<str>,
    pub text: String,
    line_starts: Vec<u32>,
}

impl Source {
    pub fn read(root: &Path, file: Arc<str>) -> Result<Self, Diagnostic> {
        let text = text::with_line_feeds(text::read(root, &file, DOCUMENT_LIMIT)?);
        let after_breaks = text
            .match_indices('\n')
            .map(|(offset, _)| offset as u32 + 1);
        let line_starts = std::iter::once(0).chain(after_breaks).collect();
        Ok(Self {
            file,
            text,
            line_starts,
        })
    }

    /// The whole document. `Err` if it is not TOML, or not a schema that this version reads.
    pub fn parse(&self) -> Result<Node, Vec<Diagnostic>> {
        let (table, errors) = DeTable::parse_recoverable(&self.text);
        let tree = if errors.is_empty() {
            self.tree(table.get_ref(), 0)
        } else {
            Err(self.syntax_defects(&errors))
        };
        discard(table.into_inner());
        let mut tree = tree?;
        tree.place = Place::line(&self.file, 1);
        match tree.number("schema") {
            Some(schema) if schema > SCHEMA as f64 => {
                let version = env!("CARGO_PKG_VERSION");
                let message = format!(
                    "schema {schema} is newer than schema {SCHEMA}, which trialrun {version} reads"
                );
                Err(vec![Diagnostic::new(
                    tree.at("schema"),
                    message,
                    "upgrade trialrun",
                )])
            }
            _ => Ok(tree),
        }
    }

    /// Hands over, a batch at a time, the stretches of a long contract that hold only `[[case]]` tables, and blanks
    /// them so that `parse` reads the rest at unchanged places.
    pub fn take_cases(&mut self, each: &mut dyn FnMut(Node)) {
        let (mut start, mut length) = (0, BATCH);
        loop {
            let from = self.text.ceil_char_boundary(start + length);
            let Some(end) = self.text[from..]
                .find("\n[[case]]")
                .map(|found| from + found + 1)
            else {
                return;
            };
            // A stretch that parses alone cannot have ended inside a string or a list.
            let (table, errors) = DeTable::parse_recoverable(&self.text[start..end]);
            let only_cases = errors.is_empty() && start > 0 && table.get_ref().len() == 1;
            let tree = only_cases
                .then(|| self.tree(table.get_ref(), start).ok())
                .flatten();
            discard(table.into_inner());
            if !errors.is_empty() {
                length = 2 * (end - start);
                continue;
            }
            if let Some(Node {
                kind: Kind::Table(mut entries),
                ..
            }) = tree
                && let Kind::List(cases) = entries.remove(0).value.kind
            {
                cases.into_iter().for_each(&mut *each);
                self.text
                    .replace_range(start..end, &(" ".repeat(end - start - 1) + "\n"));
            }
            (start, length) = (end, BATCH);
        }
    }

    fn tree(&self, table: &DeTable, base: usize) -> Result<Node, Vec<Diagnostic>> {
        let mut builder = Builder {
            source: self,
            base,
            defects: Vec::new(),
        };
        let tree = Node {
            place: self.place(base..base),
            kind: builder.table(table, 0),
        };
        if builder.defects.is_empty() {
            Ok(tree)
        } else {
            Err(builder.defects)
        }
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

    /// One defect a line, up to the first that leaves the parser lost.
    fn syntax_defects(&self, errors: &[toml::de::Error]) -> Vec<Diagnostic> {
        let last = self.text.trim_end().len().saturating_sub(1);
        let start = |error: &toml::de::Error| error.span().map_or(0, |span| span.start.min(last));
        let mut errors: Vec<_> = errors.iter().collect();
        errors.sort_by_key(|error| start(error));
        let mut defects: Vec<Diagnostic> = Vec::new();
        for error in errors {
            let place = self.place(
                start(error)..start(error) + error.span().map_or(0, |span| span.len()).max(1),
            );
            let message = error.message();
            if message.contains("recurs") {
                return vec![text::too_deep(&place)];
            }
            let line = self.text[start(error) - place.span.0 as usize..]
                .lines()
                .next()
                .unwrap_or_default();
            let (help, contained) = if line.starts_with("```") {
                ("remove the Markdown fence", false)
            } else if line.contains('\u{a0}') {
                (
                    "this line has a no-break space, as text copied from a page can: type a plain space",
                    true,
                )
            } else if message.contains("duplicate key") {
                (
                    "give each key and table once; a table that repeats is written in double brackets, as [[case]]",
                    true,
                )
            } else if message.contains("escape") {
                ("put text that has backslashes in 'single quotes'", true)
            } else if message.contains("must be quoted") {
                ("put the text in plain \"double quotes\"", true)
            } else {
                (
                    "look here, and just above, for a missing quote, comma, bracket or `=`",
                    false,
                )
            };
            if defects
                .last()
                .is_none_or(|previous| previous.place.line != place.line)
            {
                defects.push(Diagnostic::new(
                    &place,
                    format!("invalid TOML: {message}"),
                    help,
                ));
            }
            if !contained || defects.len() == 20 {
                break;
            }
        }
        defects
    }
}

/// Drops without recursion: dotted keys in nested tables can go deeper than the stack.
fn discard(table: DeTable) {
    let mut pending = vec![DeValue::Table(table)];
    while let Some(value) = pending.pop() {
        match value {
            DeValue::Table(table) => {
                pending.extend(table.into_iter().map(|(_, value)| value.into_inner()))
            }
            DeValue::Array(items) => {
                pending.extend(items.into_iter().map(toml::Spanned::into_inner))
            }
            _ => {}
        }
    }
}

struct Builder<'a> {
    source: &'a Source,
    /// Where the parsed stretch starts in the text.
    base: usize,
    defects: Vec<Diagnostic>,
}

impl Builder<'_> {
    fn place(&self, span: Range<usize>) -> Place {
        self.source
            .place(self.base + span.start..self.base + span.end)
    }

    fn table(&mut self, table: &DeTable, depth: usize) -> Kind {
        let mut entries = Vec::with_capacity(table.len());
        for (key, value) in table {
            let value = self.node(value, depth + 1);
            entries.push(Entry {
                key: key.get_ref().to_string(),
                place: self.place(key.span()),
                value,
            });
        }
        entries.sort_by_key(|entry| (entry.place.line, entry.place.span.0));
        Kind::Table(entries)
    }

    fn node(&mut self, value: &toml::Spanned<DeValue>, depth: usize) -> Node {
        let place = self.place(value.span());
        let mut number = |number: Option<Number>| {
            let help = "use a finite number that fits in 64 bits, or put it in quotes";
            self.defects.extend(
                number
                    .is_none()
                    .then(|| Diagnostic::new(&place, "this number is out of range", help)),
            );
            number.map_or(Kind::Bad, Kind::Number)
        };
        let kind = match value.get_ref() {
            DeValue::String(text) => Kind::Text(text.to_string()),
            DeValue::Datetime(date) => Kind::Text(date.to_string()),
            DeValue::Boolean(flag) => Kind::Bool(*flag),
            DeValue::Float(float) => number(float.as_str().parse().ok().and_then(Number::from_f64)),
            DeValue::Integer(whole) => number(
                i128::from_str_radix(whole.as_str(), whole.radix())
                    .ok()
                    .and_then(Number::from_i128),
            ),
            DeValue::Array(_) | DeValue::Table(_) if depth > DEPTH_LIMIT => {
                self.defects.push(text::too_deep(&place));
                Kind::Bad
            }
            DeValue::Array(items) => Kind::List(
                items
                    .iter()
                    .map(|item| self.node(item, depth + 1))
                    .collect(),
            ),
            DeValue::Table(table) => self.table(table, depth),
        };
        Node { place, kind }
    }
}
