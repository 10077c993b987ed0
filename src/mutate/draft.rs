//! An edit as it is first found, before it has line numbers and an id.

use std::ops::Range;

use crate::format::Operator;

/// The replacement of one span of a text. Ranges are in bytes, counted from after any byte-order mark.
pub struct DraftEdit {
    pub operator: Operator,
    /// The text that is replaced.
    pub span: Range<usize>,
    pub with: String,
    /// The text that the edit puts to the test, which decides its lines.
    pub tested: Range<usize>,
    pub extent: EditExtent,
}

/// Whether an edit changes more than the text that it tests.
#[derive(Clone, Copy, PartialEq)]
pub enum EditExtent {
    Narrow,
    /// A catch may be owed to the other text, as when a section goes with its heading.
    Broad,
}

impl DraftEdit {
    pub fn removal(
        operator: Operator,
        span: Range<usize>,
        tested: Range<usize>,
        extent: EditExtent,
    ) -> Self {
        Self {
            operator,
            span,
            with: String::new(),
            tested,
            extent,
        }
    }

    pub fn is_removal(&self) -> bool {
        self.with.is_empty()
    }
}
