//! The rows of JSONL, JSON, CSV and TSV files.

use std::{
    collections::BTreeMap,
    io::{BufRead, Read},
    path::Path,
    sync::Arc,
};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{
    Diagnostic,
    json::{invalid, parse},
    sheet,
    text::{self, FILE_LIMIT, ROW_LIMIT},
    tree::choice,
};
use crate::format::Place;

/// Takes each row, or the defect in it, and says whether to go on.
pub type Sink<'a> = &'a mut dyn FnMut(Result<(Value, Place), Diagnostic>) -> bool;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[serde(alias = "ndjson")]
    Jsonl,
    Json,
    Csv,
    #[serde(alias = "tab")]
    Tsv,
}

impl Format {
    pub fn is_sheet(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv)
    }
}

pub struct RowFile<'a> {
    pub root: &'a Path,
    pub file: Arc<str>,
    pub format: Format,
}

/// A file's name without its folder and `.gz`, split at its extension.
pub fn stem_and_extension(path: &str) -> (&str, &str) {
    let name = path.rsplit('/').next().unwrap_or(path);
    match name.rsplit_once('.') {
        Some((unzipped, last)) if last.eq_ignore_ascii_case("gz") => stem_and_extension(unzipped),
        parts => parts.unwrap_or((name, "")),
    }
}

/// The id of a row that gives none. `index` counts a file's rows from 0.
pub fn default_id(path: &str, index: usize) -> String {
    format!("{}/{index}", stem_and_extension(path).0)
}

/// Streams the rows of a JSONL, JSON, CSV or TSV file, gzipped or not, each with its line.
pub fn read_rows(
    root: &Path,
    path: &str,
    each: &mut dyn FnMut(Value, Place),
) -> Result<(), Diagnostic> {
    let mut outcome = Ok(());
    RowFile::new(root, path, None)?.rows(&|_| false, &mut |row| {
        outcome = row.map(|(value, place)| each(value, place));
        outcome.is_ok()
    })?;
    outcome
}

impl<'a> RowFile<'a> {
    pub fn new(root: &'a Path, path: &str, format: Option<Format>) -> Result<Self, Diagnostic> {
        let file = Arc::from(path);
        let Some(format) = format.or_else(|| choice(&stem_and_extension(path).1.to_lowercase()))
        else {
            let help = "export it as .jsonl, .json, .csv or .tsv; an entry of `cases` can also give `format`";
            return Err(Diagnostic::new(
                &Place::line(&file, 1),
                format!("the name `{path}` gives no known format"),
                help,
            ));
        };
        Ok(Self { root, file, format })
    }

    /// `Err` is a defect of the whole file. `is_column` knows the columns that the caller wants of a sheet.
    pub fn rows(&self, is_column: &dyn Fn(&str) -> bool, sink: Sink) -> Result<(), Diagnostic> {
        match self.format {
            Format::Jsonl => self.lines(sink),
            Format::Json => self.items(sink),
            Format::Csv | Format::Tsv => {
                sheet::rows(&self.text()?, &self.file, self.format, is_column, sink)
            }
        }
    }

    /// All of a JSON file, as one value.
    pub fn whole(&self) -> Result<Value, Diagnostic> {
        parse(&self.text()?, &Place::line(&self.file, 1))
    }

    fn text(&self) -> Result<String, Diagnostic> {
        text::read(self.root, &self.file, FILE_LIMIT).map(text::with_line_feeds)
    }

    fn lines(&self, sink: Sink) -> Result<(), Diagnostic> {
        let opened = text::open(&self.root.join(&*self.file));
        let mut lines =
            opened.map_err(|error| text::unreadable(&Place::line(&self.file, 1), &error))?;
        let (mut total, mut first) = (0, true);
        for number in 1.. {
            let (place, mut bytes) = (Place::line(&self.file, number), Vec::new());
            let read = lines
                .by_ref()
                .take(ROW_LIMIT + 1)
                .read_until(b'\n', &mut bytes);
            let length = read.map_err(|error| text::unreadable(&place, &error))? as u64;
            total += length;
            match length {
                0 => break,
                _ if length > ROW_LIMIT => {
                    return Err(text::too_large(&place, "the row", ROW_LIMIT));
                }
                _ if total > FILE_LIMIT => {
                    return Err(text::too_large(&place, "the file", FILE_LIMIT));
                }
                _ => {}
            }
            let line = text::validate(bytes, &self.file, number)?;
            // Files that were joined end to end have a byte-order mark at each seam.
            let line = line.trim_start_matches('\u{feff}').trim_end();
            if line.is_empty() {
                continue;
            }
            if std::mem::take(&mut first) && matches!(line.trim_start(), "[" | "{") {
                let help = "put each row on one line, or give the file the extension .json";
                return Err(Diagnostic::new(
                    &place,
                    "this is JSON spread over several lines, not JSONL",
                    help,
                ));
            }
            if !sink(parse(line, &place).map(|row| (row, place))) {
                break;
            }
        }
        Ok(())
    }

    /// A list; a table whose `evals` or `cases` is a list; or a single row.
    fn items(&self, sink: Sink) -> Result<(), Diagnostic> {
        let text = self.text()?;
        let whole: &RawValue =
            serde_json::from_str(&text).map_err(|e| invalid(&e, &Place::line(&self.file, 1)))?;
        let table: BTreeMap<String, &RawValue> =
            serde_json::from_str(whole.get()).unwrap_or_default();
        let mut lists = [Some(&whole), table.get("evals"), table.get("cases")]
            .into_iter()
            .flatten();
        let items = lists.find_map(|list| serde_json::from_str::<Vec<&RawValue>>(list.get()).ok());
        let (mut counted, mut line) = (0, 1);
        for item in items.unwrap_or_else(|| vec![whole]) {
            let offset = item.get().as_ptr().addr() - text.as_ptr().addr();
            line += text::count_lines(
                &text.as_bytes()[std::mem::replace(&mut counted, offset)..offset],
            );
            let place = Place::line(&self.file, line);
            if item.get().len() as u64 > ROW_LIMIT {
                return Err(text::too_large(&place, "the row", ROW_LIMIT));
            }
            if !sink(parse(item.get(), &place).map(|row| (row, place))) {
                break;
            }
        }
        Ok(())
    }
}
