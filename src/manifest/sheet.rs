//! CSV and TSV as spreadsheets and people save them. Every cell is text.

use std::{collections::BTreeSet, sync::Arc};

use csv::StringRecord;
use serde_json::{Map, Value};

use super::{
    Diagnostic,
    diagnostic::quoted,
    rows::{Format, Sink},
    text::{self, ROW_LIMIT},
};
use crate::format::Place;

/// Rows that are looked at to find the separator and the header.
const SAMPLE: usize = 30;

/// A row with something in it.
struct Record<'a> {
    cells: StringRecord,
    line: usize,
    /// From the row's start to the end of the file.
    raw: &'a str,
}

impl Record<'_> {
    fn filled(&self) -> usize {
        self.cells
            .iter()
            .filter(|cell| !cell.trim().is_empty())
            .count()
    }

    /// The csv crate reads any quoting, so an unclosed quote would silently swallow the rows below it.
    fn is_well_quoted(&self) -> bool {
        let mut raw = self.raw.as_bytes();
        self.cells.iter().all(|cell| {
            let written = if raw.starts_with(b"\"") {
                format!("\"{}\"", cell.replace('"', "\"\""))
            } else {
                cell.into()
            };
            raw.strip_prefix(written.as_bytes())
                .map(|rest| raw = rest.get(1..).unwrap_or_default())
                .is_some()
        })
    }
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = Record<'_>> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    let (mut counted, mut line) = (0, 1);
    // Text in memory, split at an ASCII byte with any number of cells, gives no errors.
    let records = reader.into_records().flatten().map(move |cells| {
        let start = cells
            .position()
            .map_or(0, |position| position.byte() as usize);
        let raw = text[start..].trim_start_matches(['\r', '\n']);
        let offset = text.len() - raw.len();
        line +=
            text::count_lines(&text.as_bytes()[std::mem::replace(&mut counted, offset)..offset]);
        Record { cells, line, raw }
    });
    records.filter(|record| record.filled() > 0)
}

/// One way to read a file.
struct Layout {
    separator: u8,
    /// Rows above the header.
    titles: usize,
    /// How well it fits: wanted columns, whether there are several, rows as wide as the header, and that width.
    fit: (usize, bool, usize, usize),
}

impl Layout {
    fn of(text: &str, separator: u8, is_column: &dyn Fn(&str) -> bool) -> Self {
        let sample: Vec<_> = records(text, separator).take(SAMPLE).collect();
        let wanted = |record: &Record| {
            record
                .cells
                .iter()
                .filter(|cell| is_column(cell.trim()))
                .count()
        };
        // A title is a lone cell that names no column. Nothing else is ever skipped.
        let is_header = |record: &Record| {
            wanted(record) > 0 || (record.filled() > 1 && !record.raw.starts_with("# "))
        };
        let titles = sample.iter().position(is_header).unwrap_or(0);
        let fit = sample.get(titles).map(|header| {
            let width = header.cells.len();
            let even = sample[titles..]
                .iter()
                .filter(|row| row.cells.len() == width && row.is_well_quoted())
                .count();
            (wanted(header), width > 1, even, width)
        });
        Self {
            separator,
            titles,
            fit: fit.unwrap_or_default(),
        }
    }
}

pub fn rows(
    text: &str,
    file: &Arc<str>,
    format: Format,
    is_column: &dyn Fn(&str) -> bool,
    sink: Sink,
) -> Result<(), Diagnostic> {
    // The format's own separator comes last, and so wins a tie.
    let separators: &[u8] = if format == Format::Csv {
        b"\t;,"
    } else {
        b";,\t"
    };
    let (separators, declared) = match text.as_bytes() {
        [b's', b'e', b'p', b'=', separator, b'\n', ..] => (std::slice::from_ref(separator), 1),
        _ => (separators, 0),
    };
    let text = &text[5 * declared..];
    let layouts: Vec<_> = separators
        .iter()
        .map(|separator| Layout::of(text, *separator, is_column))
        .collect();
    // A file of one column needs no separator but its own.
    let best = layouts
        .iter()
        .filter(|layout| layout.fit.1)
        .max_by_key(|layout| layout.fit);
    let own = &layouts[layouts.len() - 1];
    let layout = best.filter(|best| best.fit >= own.fit).unwrap_or(own);

    let mut records = records(text, layout.separator).skip(layout.titles);
    let Some(header) = records.next() else {
        return Ok(());
    };
    let sheet = Sheet::new(header, file)?;
    for record in records.filter(|record| record.cells != sheet.header.cells) {
        let place = Place::line(file, record.line);
        if !sink(sheet.row(&record, &place).map(|row| (row, place))) {
            break;
        }
    }
    Ok(())
}

struct Sheet<'a> {
    header: Record<'a>,
    /// The header has spaces after its separators, so spaces around cells are layout too.
    padded: bool,
}

impl<'a> Sheet<'a> {
    fn new(header: Record<'a>, file: &Arc<str>) -> Result<Self, Diagnostic> {
        let place = Place::line(file, header.line);
        check_form(&header, &place)?;
        let mut seen = BTreeSet::new();
        if let Some(name) = header
            .cells
            .iter()
            .map(str::trim)
            .find(|name| !name.is_empty() && !seen.insert(*name))
        {
            let help = "give each column its own name, in a header row above the data";
            return Err(Diagnostic::new(
                &place,
                format!("the header has two columns named {}", quoted(name)),
                help,
            ));
        }
        let padded = header.cells.len() > 1
            && header
                .cells
                .iter()
                .skip(1)
                .all(|name| name.starts_with(' '));
        Ok(Self { header, padded })
    }

    fn row(&self, record: &Record, place: &Place) -> Result<Value, Diagnostic> {
        check_form(record, place)?;
        let name = |index| self.header.cells.get(index).map_or("", str::trim);
        let uneven = |what: &str| {
            let message = format!("this row {what} the header on line {}", self.header.line);
            let help = "give every column a name and every row a cell for each; put quotes around a cell that holds \
                        the separator; remove notes above the header and below the rows";
            Err(Diagnostic::new(place, message, help))
        };
        if (record.cells.len()..self.header.cells.len()).any(|index| !name(index).is_empty()) {
            return uneven("has fewer cells than");
        }
        let mut row = Map::new();
        for (index, cell) in record.cells.iter().enumerate() {
            match name(index) {
                // Data frames write their row numbers in a first column with no name.
                "" if cell.trim().is_empty() || (index == 0 && cell.parse::<u64>().is_ok()) => {}
                "" => return uneven("has a cell with no column in"),
                name => drop(row.insert(
                    name.into(),
                    if self.padded { cell.trim() } else { cell }.into(),
                )),
            }
        }
        Ok(row.into())
    }
}

fn check_form(record: &Record, place: &Place) -> Result<(), Diagnostic> {
    if !record.is_well_quoted() {
        let help = "a cell that starts with a quote must end with one, and quotes within it are doubled: \"a \"\"b\"\"\"";
        return Err(Diagnostic::new(
            place,
            "a quote in this row is not closed at the end of its cell",
            help,
        ));
    }
    if record.cells.as_slice().len() as u64 > ROW_LIMIT {
        return Err(text::too_large(place, "the row", ROW_LIMIT));
    }
    Ok(())
}
