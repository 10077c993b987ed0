//! Reads the rows of JSONL, JSON, YAML, CSV and TSV files, gzipped or not, and of Parquet files.

use std::{
    collections::BTreeMap,
    io::{BufRead, Read},
    ops::ControlFlow,
    path::Path,
    sync::Arc,
};

use serde_json::{Value, value::RawValue};

use super::{
    csv_rows, json, parquet_rows,
    row_format::{ColumnFilter, FileRow, RowFormat, RowSink, SheetHeader},
    text::{self, LineCounter},
    tree::{Node, NodeKind, parse_choice},
    yaml,
};
use crate::{
    expr::{mend_json, read_json},
    format::Place,
    manifest::{
        diagnostic::Diagnostic,
        files::{self, FILE_LIMIT, ROW_LIMIT},
    },
};

/// The keys under which a JSON or YAML file may list its rows.
const LIST_KEYS: [&str; 2] = ["evals", "cases"];

/// Streams the rows of a file to `each`, with their lines, and stops at the first error.
pub fn read_rows(
    root: &Path,
    path: &str,
    each: &mut dyn FnMut(Value, Place),
) -> Result<(), Diagnostic> {
    let file = RowFile::new(root, path, None)?;
    let mut outcome = Ok(());
    file.read(&|_| false, &mut |row| match row {
        Ok(row) => {
            each(row.value, row.place);
            ControlFlow::Continue(())
        }
        Err(diagnostic) => {
            outcome = Err(diagnostic);
            ControlFlow::Break(())
        }
    })?;
    outcome
}

/// Gives the id of a row that has none of its own. `index` counts a file's rows from 0.
pub fn default_case_id(path: &str, index: usize) -> String {
    let (stem, _) = stem_and_extension(path);
    format!("{stem}/{index}")
}

/// Splits a file's name, without its folder and any `.gz`, at its extension.
pub fn stem_and_extension(path: &str) -> (&str, &str) {
    let name = path.rsplit('/').next().unwrap_or(path);
    match name.rsplit_once('.') {
        Some((unzipped, extension)) if extension.eq_ignore_ascii_case("gz") => {
            stem_and_extension(unzipped)
        }
        Some(parts) => parts,
        None => (name, ""),
    }
}

/// A file of rows whose format is known.
pub struct RowFile<'a> {
    root: &'a Path,
    pub path: Arc<str>,
    pub format: RowFormat,
    pub header: SheetHeader,
}

impl<'a> RowFile<'a> {
    /// Takes the format from the file's extension, unless `format` gives it.
    pub fn new(root: &'a Path, path: &str, format: Option<RowFormat>) -> Result<Self, Diagnostic> {
        let path = Arc::from(path);
        let location = root.join(&*path);
        if files::starts_with(&location, b"version https://git-lfs.") {
            let message = format!("`{path}` is a Git LFS pointer, and not the file itself");
            let help = "run `git lfs pull`";
            return Err(Diagnostic::new(&Place::line(&path, 1), message, help));
        }
        let (_, extension) = stem_and_extension(&path);
        let format = format.or_else(|| match parse_choice(&extension.to_lowercase()) {
            Some(RowFormat::Json) if is_json_lines(&location) => Some(RowFormat::Jsonl),
            named => named,
        });
        let Some(format) = format else {
            let message = format!("the name `{path}` gives no known format");
            let help = "export it as .jsonl, .json, .yaml, .csv, .tsv or .parquet; an entry of `cases` can also give `format`";
            return Err(Diagnostic::new(&Place::line(&path, 1), message, help));
        };
        Ok(Self {
            root,
            path,
            format,
            header: SheetHeader::FirstRow,
        })
    }

    /// Hands each row to `sink`. An error in one row goes there too; an error that ends the reading is returned.
    pub fn read(&self, is_column: ColumnFilter, sink: RowSink) -> Result<(), Diagnostic> {
        match self.format {
            RowFormat::Jsonl => self.read_jsonl(sink),
            RowFormat::Json => self.read_json(sink),
            RowFormat::Csv | RowFormat::Tsv => {
                let text = self.text()?;
                csv_rows::read(
                    &text,
                    &self.path,
                    self.format,
                    &self.header,
                    is_column,
                    sink,
                )
            }
            RowFormat::Yaml => self.read_yaml(sink),
            RowFormat::Parquet => parquet_rows::read(self.root, &self.path, sink),
        }
    }

    /// Parses all of a JSON or YAML file as one value.
    pub fn parse_whole(&self) -> Result<Value, Diagnostic> {
        match self.format {
            RowFormat::Yaml => Ok(self.yaml_tree()?.to_json()),
            _ => json::parse(&self.text()?, &self.line(1)),
        }
    }

    /// The file's one document, or else the list of its documents.
    fn yaml_tree(&self) -> Result<Node, Diagnostic> {
        let documents = yaml::parse(&self.text()?, &self.path)?;
        Ok(match <[Node; 1]>::try_from(documents) {
            Ok([only]) => only,
            Err(documents) => Node {
                place: self.line(1),
                kind: NodeKind::List(documents),
            },
        })
    }

    fn read_yaml(&self, sink: RowSink) -> Result<(), Diagnostic> {
        let whole = self.yaml_tree()?;
        let mut lists = LIST_KEYS.iter().filter_map(|key| whole.get(key));
        let list = lists.find(|node| matches!(node.kind, NodeKind::List(_)));
        for row in list.unwrap_or(&whole).as_items() {
            let place = self.line(row.place.line as usize);
            let value = row.to_json();
            if value.to_string().len() as u64 > ROW_LIMIT {
                return Err(text::too_large(&place, "the row", ROW_LIMIT));
            }
            if sink(Ok(FileRow { value, place })).is_break() {
                break;
            }
        }
        Ok(())
    }

    pub fn line(&self, number: usize) -> Place {
        Place::line(&self.path, number)
    }

    fn text(&self) -> Result<String, Diagnostic> {
        text::read(self.root, &self.path, FILE_LIMIT).map(text::normalize_line_endings)
    }

    /// Holds only one line in memory at a time.
    fn read_jsonl(&self, sink: RowSink) -> Result<(), Diagnostic> {
        let mut file = files::open_decoded(&self.root.join(&*self.path))
            .map_err(|error| text::unreadable(&self.line(1), &error))?;
        let mut total_bytes = 0;
        let mut is_first_row = true;
        for number in 1.. {
            let place = self.line(number);
            let bytes = read_line(&mut file, &place)?;
            if bytes.is_empty() {
                break;
            }
            total_bytes += bytes.len() as u64;
            if total_bytes > FILE_LIMIT {
                return Err(text::too_large(&place, "the file", FILE_LIMIT));
            }
            let line = text::decode(bytes, &self.path, number)?;
            // Files that were joined end to end have a byte-order mark at each seam.
            let line = line.trim_start_matches('\u{feff}').trim_end();
            if is_blank_or_comment(line) {
                continue;
            }
            if is_first_row && matches!(line.trim_start(), "[" | "{") {
                let message = "this is JSON spread over several lines, not JSONL";
                let help = "put each row on one line, or give the file the extension .json";
                return Err(Diagnostic::new(&place, message, help));
            }
            is_first_row = false;
            if sink(parse_row(line, place)).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn read_json(&self, sink: RowSink) -> Result<(), Diagnostic> {
        let text = self.text()?;
        let text = mend_json(&text);
        let whole: &RawValue = serde_json::from_str(&text)
            .map_err(|error| json::to_diagnostic(&error, &self.line(1)))?;
        let mut lines = LineCounter::new(&text);
        for row in split_json_rows(whole) {
            // A raw value is a slice of the text, so its address tells where it was written.
            let offset = row.get().as_ptr().addr() - text.as_ptr().addr();
            let place = self.line(lines.line_at(offset));
            if row.get().len() as u64 > ROW_LIMIT {
                return Err(text::too_large(&place, "the row", ROW_LIMIT));
            }
            if sink(parse_row(row.get(), place)).is_break() {
                break;
            }
        }
        Ok(())
    }
}

fn is_blank_or_comment(line: &str) -> bool {
    matches!(line.trim_start().chars().next(), None | Some('#'))
}

/// Whether the file has a whole object on its first line, and another starts on the next. No JSON file does.
fn is_json_lines(path: &Path) -> bool {
    let Ok(file) = files::open_decoded(path) else {
        return false;
    };
    let lines = file.take(2 * ROW_LIMIT).lines().map_while(Result::ok);
    let mut lines = lines.filter(|line| !is_blank_or_comment(line));
    match (lines.next(), lines.next()) {
        (Some(first), Some(second)) if second.trim_start().starts_with('{') => {
            read_json(&first).is_ok_and(|row| row.is_object())
        }
        _ => false,
    }
}

/// Reads the next line with its ending, so that only the end of the file gives no bytes.
fn read_line(file: &mut impl BufRead, place: &Place) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    file.by_ref()
        .take(ROW_LIMIT + 1)
        .read_until(b'\n', &mut bytes)
        .map_err(|error| text::unreadable(place, &error))?;
    if bytes.len() as u64 > ROW_LIMIT {
        return Err(text::too_large(place, "the row", ROW_LIMIT));
    }
    Ok(bytes)
}

fn parse_row(text: &str, place: Place) -> Result<FileRow, Diagnostic> {
    let value = json::parse(text, &place)?;
    Ok(FileRow { value, place })
}

/// Finds the rows of a JSON file. It is a list, an object whose `evals` or `cases` is a list, or a single row.
fn split_json_rows(whole: &RawValue) -> Vec<&RawValue> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(whole.get()).unwrap_or_default();
    let lists = LIST_KEYS.iter().filter_map(|key| fields.get(*key));
    for candidate in [&whole].into_iter().chain(lists) {
        if let Ok(rows) = serde_json::from_str(candidate.get()) {
            return rows;
        }
    }
    vec![whole]
}
