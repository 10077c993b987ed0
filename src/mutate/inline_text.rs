//! The text of one Markdown paragraph, item or cell, put together from the parser's events.

use std::ops::Range;

use super::prose::{self, HIDDEN};

/// A run of inline content. All ranges are offsets into the document, and are in order.
pub struct InlineText {
    pub span: Range<usize>,
    /// What a reader sees, as against markup and link addresses.
    words: Vec<Range<usize>>,
    /// The outermost emphasis, links and code, in which no sentence ends.
    unbroken: Vec<Range<usize>>,
}

/// What one event of the parser adds to a run of inline content.
#[derive(Clone, Copy, PartialEq)]
pub enum InlinePiece {
    Words,
    /// Inline code, which is read like words but never split.
    Code,
    /// Emphasis, a link or inline HTML. Any words in it come as pieces of their own.
    Markup,
}

impl InlineText {
    pub fn starting_at(document: &str, mut start: usize) -> Self {
        // The parser leaves the backslash of an escape out of every event.
        if document[..start].ends_with('\\') {
            start -= 1;
        }
        Self {
            span: start..start,
            words: Vec::new(),
            unbroken: Vec::new(),
        }
    }

    pub fn push(&mut self, piece: InlinePiece, span: Range<usize>) {
        self.span.end = self.span.end.max(span.end);
        let is_nested = self
            .unbroken
            .last()
            .is_some_and(|outer| span.start < outer.end);
        if piece != InlinePiece::Words && !is_nested {
            self.unbroken.push(span.clone());
        }
        if piece != InlinePiece::Markup {
            self.words.push(span);
        }
    }

    pub fn sentences(&self, document: &str) -> Vec<Range<usize>> {
        prose::sentences(document, self.span.clone(), &self.unbroken)
    }

    /// The text of `span`, with all but its words hidden.
    pub fn visible(&self, document: &str) -> String {
        let mut visible = String::with_capacity(self.span.len());
        let mut done = self.span.start;
        for word in &self.words {
            let start = word.start.max(done);
            let end = word.end.max(start);
            push_hidden(&mut visible, &document[done..start]);
            visible.push_str(&document[start..end]);
            done = end;
        }
        push_hidden(&mut visible, &document[done..self.span.end]);
        prose::mask_literals(&visible)
    }
}

/// White space stays a space, so that a phrase is still found across a line break.
fn push_hidden(visible: &mut String, markup: &str) {
    for byte in markup.bytes() {
        visible.push_str(if byte.is_ascii_whitespace() {
            " "
        } else {
            HIDDEN
        });
    }
}
