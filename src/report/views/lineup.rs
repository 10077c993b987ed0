//! The table of a suite's runners, prompts and arms, laid out for a terminal.

use console::{Alignment, measure_text_width, pad_str};

use crate::{
    report::analysis::{
        lineup::{LineupRow, LineupTable},
        remarks::QUOTE_WIDTH,
    },
    text::{brief, count},
};

/// The HTML and JSON reports have the rest.
pub const MOST_TAGS: usize = 10;
const CELL_WIDTH: usize = 60;
/// The columns that do not fit go on below.
const TABLE_WIDTH: usize = 112;
const GAP: &str = "   ";

/// The lines are inert.
pub fn lines(table: &LineupTable) -> Vec<String> {
    let mut rows = vec![cells("", table.columns.iter())];
    rows.extend(table.rows.iter().map(|row| row_cells("", row)));
    let tags = table.tags.iter().take(MOST_TAGS);
    rows.extend(tags.map(|row| row_cells("tag ", row)));
    let widths: Vec<_> = (0..=table.columns.len())
        .map(|column| {
            let widths = rows.iter().map(|row| measure_text_width(&row[column]));
            widths.max().unwrap_or(0)
        })
        .collect();

    let mut lines = Vec::new();
    for columns in fitting_groups(&widths) {
        if !lines.is_empty() {
            lines.push(String::new());
        }
        for row in &rows {
            let mut line = pad_str(&row[0], widths[0], Alignment::Left, None).into_owned();
            for &column in &columns {
                line += GAP;
                line += &pad_str(&row[column], widths[column], Alignment::Left, None);
            }
            lines.push(line);
        }
    }
    lines.extend(unlisted_tags(table));
    lines.extend(table.findings.iter().map(|text| brief(text, QUOTE_WIDTH)));
    lines
}

pub fn unlisted_tags(table: &LineupTable) -> Option<String> {
    let unlisted = table.tags.len().saturating_sub(MOST_TAGS);
    (unlisted > 0).then(|| format!("The HTML report has {}.", count(unlisted, "more tag")))
}

fn row_cells(prefix: &str, row: &LineupRow) -> Vec<String> {
    let texts = row.cells.iter().map(|cell| &cell.text);
    cells(&format!("{prefix}{}", row.label), texts)
}

fn cells<'a>(label: &str, texts: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut cells = vec![brief(label, CELL_WIDTH)];
    cells.extend(texts.map(|text| brief(text, CELL_WIDTH)));
    cells
}

/// Splits the columns after the labels into groups that each fit beside those.
fn fitting_groups(widths: &[usize]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut used = 0;
    for (column, width) in widths.iter().enumerate().skip(1) {
        let needed = GAP.len() + width;
        match groups.last_mut() {
            Some(group) if used + needed <= TABLE_WIDTH => group.push(column),
            _ => {
                groups.push(vec![column]);
                used = widths[0];
            }
        }
        used += needed;
    }
    groups
}
