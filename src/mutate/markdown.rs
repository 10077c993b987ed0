//! Edits that follow a Markdown document's structure: they drop a section, item, row or sentence, or swap two steps.
//!
//! An edit must leave the document well formed, or a case could catch the broken markup and not the lost rule. It must
//! also leave every other byte alone. So the document is never rendered again from a tree: one pass over the parser's
//! events, which come with their byte offsets, finds spans of the source to cut or exchange.
//!
//! The pass keeps a stack of the open blocks, and finds each kind of edit as soon as it knows enough:
//!
//! - Inline events are gathered until the next block starts or ends. That text is then split into sentences, each of
//!   which may be dropped, and is handed to [`wording`].
//! - A table row is dropped where it starts. Headings and table headers are never reworded.
//! - Items are gathered until their list ends, since the edits of one depend on the next.
//! - Headings are gathered to the end of the document, since a section runs to the next heading of its level or above.
//!
//! Last, a removal that would take half of a pair of tags is discarded.

use std::{ops::Range, sync::LazyLock};

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use regex::Regex;

use super::{
    draft::{DraftEdit, EditExtent},
    front_matter,
    inline_text::{InlinePiece, InlineText},
    markup_tags::{self, PairedTags},
    prose::{self, LINE_PREFIX, pattern},
    wording,
};
use crate::format::Operator;

/// Every edit of a document, wording edits included.
pub fn edits(text: &str) -> Vec<DraftEdit> {
    let parsed = markup_tags::blank_tag_lines(text);
    let body_start = front_matter::length(text);
    let mut finder = MarkdownEditFinder {
        text,
        parsed: &parsed,
        edits: front_matter::edits(&text[..body_start]),
        ..MarkdownEditFinder::default()
    };
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    for (event, span) in Parser::new_ext(&parsed[body_start..], options).into_offset_iter() {
        finder.visit(event, body_start + span.start..body_start + span.end);
    }
    finder.drop_sections();

    let paired_tags = PairedTags::of(text);
    let mut edits = finder.edits;
    edits.retain(|edit| !edit.is_removal() || paired_tags.can_drop(&text[edit.span.clone()]));
    edits
}

/// The state of the pass over one document.
#[derive(Default)]
struct MarkdownEditFinder<'a> {
    text: &'a str,
    /// The text as the parser is given it, with blank lines for those that hold only a tag. Its offsets are the same.
    parsed: &'a str,
    /// The blocks that are open, outermost first.
    open_blocks: Vec<Tag<'a>>,
    /// The lists that are open, outermost first, each with its items so far.
    open_lists: Vec<Vec<ListItem>>,
    inline: Option<InlineText>,
    /// The headings that are in no list or quote.
    headings: Vec<SectionHeading>,
    edits: Vec<DraftEdit>,
}

struct SectionHeading {
    level: HeadingLevel,
    span: Range<usize>,
}

struct ListItem {
    /// Where its bullet or number starts.
    marker_start: usize,
    /// All that follows the marker, nested blocks included.
    content: Range<usize>,
    /// The text that its edits are said to test. An item without a sentence has no edits.
    first_sentence: Option<Range<usize>>,
}

impl ListItem {
    fn at(text: &str, span: Range<usize>) -> Self {
        static MARKER: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^([\s>]*)(?:[-+*]|[0-9]+[.)])[ \t]*"));
        let mut item = Self {
            marker_start: span.start,
            content: span.clone(),
            first_sentence: None,
        };
        if let Some(found) = MARKER.captures(&text[span]) {
            item.marker_start += found[1].len();
            item.content.start += found[0].len();
        }
        item
    }

    fn marker_width(&self) -> usize {
        self.content.start - self.marker_start
    }

    /// Whether the line above has text, with no blank line between.
    fn follows_text(&self, text: &str) -> bool {
        let before = text[..self.marker_start].trim_end_matches(LINE_PREFIX);
        let above = before.strip_suffix('\n').unwrap_or_default();
        !above.is_empty()
            && !above
                .trim_end_matches([' ', '\t', '>', '\r'])
                .ends_with('\n')
    }
}

impl<'a> MarkdownEditFinder<'a> {
    fn visit(&mut self, event: Event<'a>, span: Range<usize>) {
        match event {
            Event::Start(tag) if is_inline(tag.to_end()) => self.gather(InlinePiece::Markup, span),
            Event::End(end) if is_inline(end) => {}
            Event::Start(tag) => self.open_block(tag, span),
            Event::End(end) => self.close_block(end),
            Event::Text(_) | Event::Html(_) => match self.open_blocks.last() {
                Some(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                    self.edits.extend(wording::code_edits(self.text, span));
                }
                Some(Tag::CodeBlock(_) | Tag::HtmlBlock) => self.edit_loose_lines(span),
                _ => self.gather(InlinePiece::Words, span),
            },
            Event::Code(_) => self.gather(InlinePiece::Code, span),
            Event::InlineHtml(_) => self.gather(InlinePiece::Markup, span),
            Event::Rule => self.finish_inline(),
            _ => {}
        }
    }

    fn open_block(&mut self, tag: Tag<'a>, span: Range<usize>) {
        self.finish_inline();
        let span = self.without_trailing_blank_lines(span);
        match tag {
            Tag::Heading { level, .. } if self.open_blocks.is_empty() => {
                self.headings.push(SectionHeading { level, span });
            }
            Tag::TableRow => {
                if let Some(lines) = prose::whole_lines(self.text, &span) {
                    self.edits.push(DraftEdit::removal(
                        Operator::DropRow,
                        lines,
                        span,
                        EditExtent::Narrow,
                    ));
                }
            }
            Tag::List(_) => self.open_lists.push(Vec::new()),
            Tag::Item => {
                let list = self.open_lists.last_mut().expect("an item is in a list");
                list.push(ListItem::at(self.text, span));
            }
            _ => {}
        }
        self.open_blocks.push(tag);
    }

    fn close_block(&mut self, end: TagEnd) {
        self.finish_inline();
        self.open_blocks.pop();
        if let TagEnd::List(is_numbered) = end {
            let items = self.open_lists.pop().unwrap_or_default();
            if is_numbered {
                self.edit_steps(&items);
            } else {
                for item in &items {
                    self.drop_item_lines(item);
                }
            }
        }
    }

    /// The parser counts the blank lines after a block, quoted or not, to the block.
    fn without_trailing_blank_lines(&self, span: Range<usize>) -> Range<usize> {
        let mut block = self.parsed[span.clone()].trim_end();
        while let Some(rest) = block.trim_end_matches(LINE_PREFIX).strip_suffix('\n') {
            block = rest.trim_end();
        }
        span.start..span.start + block.len()
    }

    fn gather(&mut self, piece: InlinePiece, span: Range<usize>) {
        self.inline
            .get_or_insert_with(|| InlineText::starting_at(self.text, span.start))
            .push(piece, span);
    }

    /// Finds the edits of the inline text gathered so far.
    fn finish_inline(&mut self) {
        let Some(inline) = self.inline.take() else {
            return;
        };
        if self.open_blocks.iter().any(is_header) {
            return;
        }
        let visible = inline.visible(self.text);
        if matches!(self.open_blocks.last(), Some(Tag::TableCell)) {
            self.edits
                .extend(wording::sentence_edits(self.text, inline.span, &visible));
            return;
        }
        let sentences = inline.sentences(self.text);
        if let Some(item) = self.open_lists.last_mut().and_then(|list| list.last_mut()) {
            item.first_sentence.get_or_insert(sentences[0].clone());
        }
        self.edit_sentences(&sentences, &visible);
    }

    /// In a prompt, an indented block or raw HTML is as likely to hold rules as code, so each line is judged alone.
    fn edit_loose_lines(&mut self, block: Range<usize>) {
        for line in prose::lines(self.text, block) {
            let visible = prose::mask_literals(&self.text[line.clone()]);
            if prose::reads_as_prose(&visible) {
                self.edit_sentences(&prose::sentences(self.text, line, &[]), &visible);
            } else {
                self.edits.extend(wording::code_edits(self.text, line));
            }
        }
    }

    /// Rewords and drops each sentence of a paragraph. `visible` is the masked text from the first to the last.
    fn edit_sentences(&mut self, sentences: &[Range<usize>], visible: &str) {
        for (index, sentence) in sentences.iter().enumerate() {
            let start = sentence.start - sentences[0].start;
            let words = &visible[start..start + sentence.len()];
            self.edits
                .extend(wording::sentence_edits(self.text, sentence.clone(), words));
            if words.contains(char::is_alphabetic)
                && let Some(span) = self.sentence_with_its_space(sentences, index)
            {
                self.edits.push(DraftEdit::removal(
                    Operator::DropSentence,
                    span,
                    sentence.clone(),
                    EditExtent::Narrow,
                ));
            }
        }
    }

    /// What to cut to drop a sentence. An only sentence behind a list marker has no such span: its item is dropped.
    fn sentence_with_its_space(
        &self,
        sentences: &[Range<usize>],
        index: usize,
    ) -> Option<Range<usize>> {
        let sentence = &sentences[index];
        if let Some(next) = sentences.get(index + 1) {
            Some(sentence.start..next.start)
        } else if index > 0 {
            Some(sentences[index - 1].end..sentence.end)
        } else {
            prose::whole_lines(self.text, sentence)
        }
    }

    /// Drops each item of a numbered list, and swaps each with the next.
    fn edit_steps(&mut self, steps: &[ListItem]) {
        for (index, step) in steps.iter().enumerate() {
            let Some(next) = steps.get(index + 1) else {
                self.drop_item_lines(step);
                break;
            };
            if index == 0 && step.follows_text(self.text) {
                // Straight after text, a list is one only if it starts at 1. So the second step takes that number.
                self.drop_item(step, step.content.start..next.content.start);
            } else {
                self.drop_item_lines(step);
            }
            self.swap_steps(step, next);
        }
    }

    fn drop_item_lines(&mut self, item: &ListItem) {
        if let Some(lines) = prose::whole_lines(self.text, &(item.marker_start..item.content.end)) {
            self.drop_item(item, lines);
        }
    }

    fn drop_item(&mut self, item: &ListItem, span: Range<usize>) {
        let Some(tested) = item.first_sentence.clone() else {
            return;
        };
        let extent = if tested.end < item.content.end {
            EditExtent::Broad
        } else {
            EditExtent::Narrow
        };
        self.edits
            .push(DraftEdit::removal(Operator::DropItem, span, tested, extent));
    }

    /// Exchanges the contents of two neighbours, and leaves their numbers in place.
    fn swap_steps(&mut self, step: &ListItem, next: &ListItem) {
        let Some(tested) = step.first_sentence.clone() else {
            return;
        };
        let first = &self.text[step.content.clone()];
        let between = &self.text[step.content.end..next.content.start];
        let second = &self.text[next.content.clone()];
        // The later lines of a step are indented to fit its own number.
        if first.contains('\n') && step.marker_width() != next.marker_width() {
            return;
        }
        self.edits.push(DraftEdit {
            operator: Operator::SwapSteps,
            span: step.content.start..next.content.end,
            with: [second, between, first].concat(),
            tested,
            extent: EditExtent::Broad,
        });
    }

    /// Drops each section that has content, with its subsections.
    fn drop_sections(&mut self) {
        for (index, heading) in self.headings.iter().enumerate() {
            let later = &self.headings[index + 1..];
            let end = match later.iter().find(|other| other.level <= heading.level) {
                Some(next) => next.span.start,
                // A title's section is the whole document, whose loss any case would notice.
                None if index == 0 && heading.level == HeadingLevel::H1 => continue,
                None => self.text.len(),
            };
            if !self.text[heading.span.end..end].trim().is_empty() {
                self.edits.push(DraftEdit::removal(
                    Operator::DropSection,
                    heading.span.start..end,
                    heading.span.clone(),
                    EditExtent::Broad,
                ));
            }
        }
    }
}

fn is_header(block: &Tag) -> bool {
    matches!(block, Tag::Heading { .. } | Tag::TableHead)
}

fn is_inline(tag: TagEnd) -> bool {
    matches!(
        tag,
        TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Link | TagEnd::Image
    )
}
