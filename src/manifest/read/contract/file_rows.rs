//! What the different kinds of case file share: going through their rows, and knowing where each came from.

use std::ops::ControlFlow;

use serde_json::Value;

use super::draft::ContractDraft;
use crate::{
    format::Place,
    manifest::{
        diagnostic::Diagnostic,
        parse::{
            row_format::ColumnFilter,
            rows::{RowFile, default_case_id},
            tree::Node,
        },
        read::reader::Reader,
    },
};

/// How an entry of `cases` led to a file.
#[derive(Clone, Copy, PartialEq)]
pub enum CaseFileMatch {
    Named,
    /// A glob matched it, so other files may have cases with the same ids.
    Globbed,
}

/// Where a row was found.
pub struct RowOrigin {
    pub place: Place,
    /// The row's position in its file, counted from 0.
    pub index: usize,
}

impl RowOrigin {
    pub fn default_case_id(&self) -> String {
        default_case_id(&self.place.file, self.index)
    }
}

/// Hands each sound row of a case file to `each`, and reports the others.
pub fn visit_case_rows(
    draft: &mut ContractDraft,
    file: &RowFile,
    is_column: ColumnFilter,
    each: &mut dyn FnMut(&mut ContractDraft, Value, RowOrigin),
) -> Result<(), Diagnostic> {
    let mut index = 0;
    file.read(is_column, &mut |row| {
        // One row past the limit on cases is still handed over, so that the limit is reported.
        let was_full = draft.is_full();
        if let Some(row) = draft.reader.ok_or_report(row) {
            let origin = RowOrigin {
                place: row.place,
                index,
            };
            each(draft, row.value, origin);
        }
        index += 1;
        if was_full {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })
}

/// Converts a row to a tree. A row that is not an object is reported, and gives an invalid node.
pub fn row_to_table(reader: &mut Reader, row: Value, place: &Place) -> Node {
    if row.is_object() {
        return Node::from_json(row, place);
    }
    let help = "write each row as { \"key\": value, … }";
    reader.error(place, "this row is not a JSON object", help);
    Node::invalid(place)
}
