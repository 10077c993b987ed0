//! Reads CSV and TSV as spreadsheets and people save them. Every cell is text.
//!
//! Such a file may have another separator than its name suggests, and titles above its header. So the first rows are
//! read with each likely separator, and the reading that fits best wins (see [`CsvFit`]). After that nothing is
//! guessed: a row that does not match the header is refused, since a guess could lose or change a case.

use std::{collections::BTreeSet, sync::Arc};

use csv::StringRecord;
use serde_json::Map;

use super::{
    row_format::{ColumnFilter, FileRow, RowFormat, RowSink, SheetHeader},
    text::{self, LineCounter},
};
use crate::{
    expr::lone_number,
    format::Place,
    manifest::{diagnostic::Diagnostic, files::ROW_LIMIT, suggest::quoted},
};

/// How many rows are looked at to find the separator and the header.
const SAMPLE_ROWS: usize = 30;

/// Hands each row below the header to `sink`, as an object from column names to cells.
pub fn read(
    text: &str,
    file: &Arc<str>,
    format: RowFormat,
    header: &SheetHeader,
    is_column: ColumnFilter,
    sink: RowSink,
) -> Result<(), Diagnostic> {
    let measure = |text: &str, separator| match header {
        SheetHeader::Given(names) => {
            CsvLayout::measure_without_header(text, separator, names.len())
        }
        _ => CsvLayout::measure(text, separator, is_column),
    };
    let (text, layout) = match split_declared_separator(text) {
        Some((separator, rest)) => (rest, measure(rest, separator)),
        None => (
            text,
            CsvLayout::detect(format, |separator| measure(text, separator)),
        ),
    };
    if matches!(header, SheetHeader::CheckedFirstRow) && layout.fit.known_columns == 0 {
        check_header_is_no_data(text, layout, file)?;
    }
    let mut records = filled_records(text, layout.separator).skip(layout.title_rows);
    let header = match header {
        SheetHeader::Given(names) => CsvHeader::given(names),
        _ => match records.next() {
            Some(first) => CsvHeader::new(first, file)?,
            None => return Ok(()),
        },
    };
    for record in records {
        // Files that were joined end to end repeat the header.
        if record
            .cells
            .iter()
            .map(str::trim)
            .eq(header.names.iter().map(str::trim))
        {
            continue;
        }
        let place = Place::line(file, record.line);
        if sink(header.to_row(&record, place)).is_break() {
            break;
        }
    }
    Ok(())
}

/// Refuses a header with a cell that is a number, a sentence, or the same as a cell below it. Taken for names, that
/// row would be lost as a case.
fn check_header_is_no_data(
    text: &str,
    layout: CsvLayout,
    file: &Arc<str>,
) -> Result<(), Diagnostic> {
    let rows = filled_records(text, layout.separator).skip(layout.title_rows);
    let sample: Vec<_> = rows.take(SAMPLE_ROWS).collect();
    let Some((header, below)) = sample.split_first() else {
        return Ok(());
    };
    for (column, cell) in header.cells.iter().enumerate() {
        let mut rows = below.iter().filter(|row| row.cells != header.cells);
        let is_repeated = rows.any(|row| row.cells.get(column) == Some(cell));
        let cell = cell.trim();
        let is_sentence = cell.contains(' ') && cell.ends_with(['.', '?', '!']);
        if !cell.is_empty() && (is_repeated || is_sentence || lone_number(cell).is_some()) {
            let message = format!("the header looks like data: it has {}", quoted(cell));
            let help = "if the sheet has no header, name its columns in the entry of `cases`, as in \
                        columns = [\"question\", \"answer\"]; if this is its header, give these same names there";
            return Err(Diagnostic::new(
                &Place::line(file, header.line),
                message,
                help,
            ));
        }
    }
    Ok(())
}

/// Reads a first line such as `sep=;`. The rest keeps that line's ending, so that its line numbers stay right.
fn split_declared_separator(text: &str) -> Option<(u8, &str)> {
    let declaration = text.strip_prefix("sep=")?;
    match declaration.as_bytes() {
        [separator, b'\n', ..] => Some((*separator, &declaration[1..])),
        _ => None,
    }
}

/// One row as the csv crate read it.
struct CsvRecord<'a> {
    cells: StringRecord,
    line: usize,
    /// The text from the start of the row to the end of the file.
    raw: &'a str,
}

impl CsvRecord<'_> {
    fn filled_cells(&self) -> usize {
        self.cells
            .iter()
            .filter(|cell| !cell.trim().is_empty())
            .count()
    }

    fn known_columns(&self, is_column: ColumnFilter) -> usize {
        self.cells
            .iter()
            .filter(|cell| is_column(cell.trim()))
            .count()
    }

    /// A title is a lone cell or a `# ` comment that names no column. Nothing else above the header is skipped.
    fn is_title(&self, is_column: ColumnFilter) -> bool {
        self.known_columns(is_column) == 0
            && (self.filled_cells() <= 1 || self.raw.starts_with("# "))
    }

    /// Whether writing the cells out again gives the text that they were read from.
    ///
    /// The csv crate accepts any quoting, so an unclosed quote would silently swallow the rows below it.
    fn is_well_quoted(&self) -> bool {
        let mut raw = self.raw.as_bytes();
        for cell in &self.cells {
            let rest = if raw.starts_with(b"\"") {
                let written = format!("\"{}\"", cell.replace('"', "\"\""));
                raw.strip_prefix(written.as_bytes())
            } else {
                raw.strip_prefix(cell.as_bytes())
            };
            let Some(rest) = rest else {
                return false;
            };
            // Step over the separator or the line's end.
            raw = rest.get(1..).unwrap_or_default();
        }
        true
    }

    fn check_quotes_and_size(&self, place: &Place) -> Result<(), Diagnostic> {
        if !self.is_well_quoted() {
            let message = "a quote in this row is not closed at the end of its cell";
            let help = "a cell that starts with a quote must end with one, and quotes within it are doubled: \"a \"\"b\"\"\"";
            return Err(Diagnostic::new(place, message, help));
        }
        if self.cells.as_slice().len() as u64 > ROW_LIMIT {
            return Err(text::too_large(place, "the row", ROW_LIMIT));
        }
        Ok(())
    }
}

/// Reads the rows that have something in them.
fn filled_records(text: &str, separator: u8) -> impl Iterator<Item = CsvRecord<'_>> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    let mut lines = LineCounter::new(text);
    // Text in memory, split at an ASCII byte into any number of cells, gives no errors for `flatten` to drop.
    let records = reader.into_records().flatten().map(move |cells| {
        // A record's position lies before any blank lines that were skipped to reach it.
        let start = cells
            .position()
            .map_or(0, |position| position.byte() as usize);
        let raw = text[start..].trim_start_matches(['\r', '\n']);
        let line = lines.line_at(text.len() - raw.len());
        CsvRecord { cells, line, raw }
    });
    records.filter(|record| record.filled_cells() > 0)
}

/// One way to read a file.
#[derive(Clone, Copy)]
struct CsvLayout {
    separator: u8,
    /// How many rows lie above the header.
    title_rows: usize,
    fit: CsvFit,
}

/// How well a layout fits the first rows of a file. Greater is better, and the fields are compared in their order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct CsvFit {
    /// How many of the header's names the caller expects.
    known_columns: usize,
    has_several_columns: bool,
    /// How many rows are well quoted and as wide as the header.
    regular_rows: usize,
    width: usize,
}

impl CsvLayout {
    /// Chooses the separator that fits best. The format's own wins a tie.
    fn detect(format: RowFormat, measure: impl Fn(u8) -> Self) -> Self {
        let (own, others) = match format {
            RowFormat::Csv => (b',', [b';', b'\t']),
            _ => (b'\t', [b',', b';']),
        };
        let mut best = measure(own);
        for separator in others {
            let layout = measure(separator);
            // A file of one column needs no separator but its own.
            if layout.fit.has_several_columns && layout.fit > best.fit {
                best = layout;
            }
        }
        best
    }

    /// Measures how many of the first rows have `width` cells.
    fn measure_without_header(text: &str, separator: u8, width: usize) -> Self {
        let sample = filled_records(text, separator).take(SAMPLE_ROWS);
        let fit = CsvFit {
            has_several_columns: width > 1,
            regular_rows: sample.filter(|row| row.cells.len() == width).count(),
            ..CsvFit::default()
        };
        Self {
            separator,
            title_rows: 0,
            fit,
        }
    }

    /// Finds the header with this separator, and measures how well the first rows fit it.
    fn measure(text: &str, separator: u8, is_column: ColumnFilter) -> Self {
        let sample: Vec<_> = filled_records(text, separator).take(SAMPLE_ROWS).collect();
        let title_rows = sample
            .iter()
            .position(|record| !record.is_title(is_column))
            .unwrap_or(0);
        let mut fit = CsvFit::default();
        if let Some(header) = sample.get(title_rows) {
            let width = header.cells.len();
            let regular_rows = sample[title_rows..]
                .iter()
                .filter(|row| row.cells.len() == width && row.is_well_quoted())
                .count();
            fit = CsvFit {
                known_columns: header.known_columns(is_column),
                has_several_columns: width > 1,
                regular_rows,
                width,
            };
        }
        Self {
            separator,
            title_rows,
            fit,
        }
    }
}

/// The row that names the columns.
struct CsvHeader {
    names: StringRecord,
    /// It is `None` where `columns` gives the names.
    line: Option<usize>,
    /// Whether the header has a space after each separator. Spaces around cells are then mere layout too.
    is_padded: bool,
}

impl CsvHeader {
    fn given(names: &[String]) -> Self {
        Self {
            names: names.iter().collect(),
            line: None,
            is_padded: false,
        }
    }

    fn new(record: CsvRecord, file: &Arc<str>) -> Result<Self, Diagnostic> {
        let place = Place::line(file, record.line);
        record.check_quotes_and_size(&place)?;
        let names = record.cells;
        let mut seen = BTreeSet::new();
        for name in names.iter().map(str::trim) {
            if !name.is_empty() && !seen.insert(name) {
                let message = format!("the header has two columns named {}", quoted(name));
                let help = "give each column its own name, in a header row above the data";
                return Err(Diagnostic::new(&place, message, help));
            }
        }
        let is_padded = names.len() > 1 && names.iter().skip(1).all(|name| name.starts_with(' '));
        Ok(Self {
            names,
            line: Some(record.line),
            is_padded,
        })
    }

    /// Gives the name of a column, which is empty beyond the last one.
    fn name(&self, column: usize) -> &str {
        self.names.get(column).map_or("", str::trim)
    }

    fn to_row(&self, record: &CsvRecord, place: Place) -> Result<FileRow, Diagnostic> {
        record.check_quotes_and_size(&place)?;
        let mut missing_columns = record.cells.len()..self.names.len();
        if missing_columns.any(|column| !self.name(column).is_empty()) {
            return Err(self.mismatch(&place, "has fewer cells than"));
        }
        let mut fields = Map::new();
        for (column, cell) in record.cells.iter().enumerate() {
            let name = self.name(column);
            if name.is_empty() {
                // Data frames write their row numbers in a first column with no name.
                let is_row_number = column == 0 && cell.parse::<u64>().is_ok();
                if is_row_number || cell.trim().is_empty() {
                    continue;
                }
                return Err(self.mismatch(&place, "has a cell with no column in"));
            }
            let cell = if self.is_padded { cell.trim() } else { cell };
            fields.insert(name.into(), cell.into());
        }
        Ok(FileRow {
            value: fields.into(),
            place,
        })
    }

    fn mismatch(&self, place: &Place, difference: &str) -> Diagnostic {
        let message = match self.line {
            Some(line) => format!("this row {difference} the header on line {line}"),
            None => format!("this row {difference} `columns`"),
        };
        let help = "give every column a name and every row a cell for each; put quotes around a cell that holds \
                    the separator; remove notes above the header and below the rows";
        Diagnostic::new(place, message, help)
    }
}
