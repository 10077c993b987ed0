//! Edits that follow a document's structure, and so leave it well formed.

use std::{collections::HashSet, ops::Range, sync::LazyLock};

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use regex::Regex;

use super::{
    mutant::Draft,
    prose::{self, HIDDEN, pattern},
    wording,
};
use crate::format::Operator;

pub fn drafts(text: &str) -> Vec<Draft> {
    // Prompts wrap Markdown in tags such as <rules>, which the parser would take for the start of raw HTML.
    static TAG_LINE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?mR)^[ \t]*(?:</?[A-Za-z][^<>\n]*>|\{%[^{}\n]*%\})[ \t]*$"));
    let parsed = prose::blanked(text, &TAG_LINE, " ");
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    let body = front_matter_end(text);
    let mut walk = Walk {
        text,
        parsed: &parsed,
        drafts: front_matter(text, body),
        ..Walk::default()
    };
    for (event, span) in Parser::new_ext(&parsed[body..], options).into_offset_iter() {
        walk.visit(event, body + span.start..body + span.end);
    }
    walk.sections();
    let closed: HashSet<_> = tags(text)
        .filter(|(closes, _)| *closes)
        .map(|(_, name)| name)
        .collect();
    walk.drafts.retain(|draft| {
        !draft.with.is_empty() || is_self_contained(&text[draft.span.clone()], &closed)
    });
    walk.drafts
}

fn front_matter_end(text: &str) -> usize {
    let options = Options::ENABLE_YAML_STYLE_METADATA_BLOCKS
        | Options::ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS;
    // Only the first block is asked about: further down, text between two rules is not metadata.
    match Parser::new_ext(text, options).into_offset_iter().next() {
        Some((Event::Start(Tag::MetadataBlock(_)), span)) => span.end,
        _ => 0,
    }
}

/// Values may change, but not the keys, nor what identifies the file.
fn front_matter(text: &str, end: usize) -> Vec<Draft> {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:- +)?([\w.-]+) *[:=](?:\s+[|>][-+0-9]*$|\s|$)"));
    let of_line = |line: Range<usize>| match KEY.captures(&text[line.clone()]) {
        Some(key) if ["name", "id", "version", "license"].contains(&&key[1]) => Vec::new(),
        key => wording::of_code(
            text,
            line.start + key.map_or(0, |key| key[0].len())..line.end,
        ),
    };
    prose::lines(text, 0..end).flat_map(of_line).collect()
}

/// Each markup tag: whether it closes, and its name.
fn tags(text: &str) -> impl Iterator<Item = (bool, &str)> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"<(/?)([A-Za-z][\w-]*)[\s>]"));
    TAG.captures_iter(text)
        .map(|found| found.extract())
        .map(|(_, [slash, name])| (!slash.is_empty(), name))
}

/// Whether dropping this text leaves every tag, comment and template block with its other half.
fn is_self_contained(dropped: &str, closed: &HashSet<&str>) -> bool {
    let depth: isize = tags(dropped)
        .filter(|tag| closed.contains(tag.1))
        .map(|tag| if tag.0 { -1 } else { 1 })
        .sum();
    depth == 0
        && dropped.matches("<!--").count() == dropped.matches("-->").count()
        && !dropped.contains("{%")
}

#[derive(Default)]
struct Walk<'a> {
    text: &'a str,
    /// The same, with blank lines for those that hold only a tag.
    parsed: &'a str,
    /// The blocks that are open, outermost first.
    blocks: Vec<Tag<'a>>,
    /// The open lists, each with its items so far.
    lists: Vec<Vec<Item>>,
    inline: Option<Inline>,
    headings: Vec<(HeadingLevel, Range<usize>)>,
    drafts: Vec<Draft>,
}

/// The text of one paragraph, item or cell.
#[derive(Default)]
struct Inline {
    span: Range<usize>,
    /// What a reader sees, as against markup and link addresses.
    words: Vec<Range<usize>>,
    /// Emphasis, links and code, in which no sentence ends.
    unbroken: Vec<Range<usize>>,
}

struct Item {
    marker: usize,
    content: Range<usize>,
    first_sentence: Option<Range<usize>>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, event: Event<'a>, span: Range<usize>) {
        match event {
            Event::Start(tag) if is_inline(tag.to_end()) => self.inline(span, false, true),
            Event::End(end) if is_inline(end) => {}
            Event::Start(tag) => {
                self.end_of_inline();
                self.open(&tag, span);
                self.blocks.push(tag);
            }
            Event::End(end) => {
                self.end_of_inline();
                self.blocks.pop();
                if let TagEnd::List(ordered) = end {
                    let items = self.lists.pop().unwrap_or_default();
                    self.list(&items, ordered);
                }
            }
            Event::Text(_) | Event::Html(_) => match self.blocks.last() {
                Some(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                    self.drafts.extend(wording::of_code(self.text, span))
                }
                Some(Tag::CodeBlock(_) | Tag::HtmlBlock) => self.loose_lines(span),
                _ => self.inline(span, true, false),
            },
            Event::Code(_) => self.inline(span, true, true),
            Event::InlineHtml(_) => self.inline(span, false, true),
            Event::Rule => self.end_of_inline(),
            _ => {}
        }
    }

    fn open(&mut self, tag: &Tag, span: Range<usize>) {
        static MARKER: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^([\s>]*)(?:[-+*]|[0-9]+[.)])[ \t]*"));
        let span = self.trimmed(span);
        match tag {
            Tag::Heading { level, .. } if self.blocks.is_empty() => {
                self.headings.push((*level, span))
            }
            Tag::TableRow => self.drop_lines(Operator::DropRow, &span, span.clone(), false),
            Tag::List(_) => self.lists.push(Vec::new()),
            Tag::Item => {
                let found = MARKER.captures(&self.text[span.clone()]);
                let (indent, lead) = found.map_or((0, 0), |found| (found[1].len(), found[0].len()));
                let item = Item {
                    marker: span.start + indent,
                    content: span.start + lead..span.end,
                    first_sentence: None,
                };
                self.lists
                    .last_mut()
                    .expect("an item is in a list")
                    .push(item);
            }
            _ => {}
        }
    }

    /// Without the blank lines, quoted or not, that the parser counts to a block.
    fn trimmed(&self, span: Range<usize>) -> Range<usize> {
        let mut block = self.parsed[span.clone()].trim_end();
        while let Some(rest) = block.trim_end_matches([' ', '\t', '>']).strip_suffix('\n') {
            block = rest.trim_end();
        }
        span.start..span.start + block.len()
    }

    fn inline(&mut self, span: Range<usize>, is_words: bool, is_unbroken: bool) {
        // The parser leaves the backslash of an escape out of every event.
        let start = span.start - usize::from(self.text[..span.start].ends_with('\\'));
        let inline = self.inline.get_or_insert_with(|| Inline {
            span: start..span.end,
            ..Inline::default()
        });
        inline.span.end = inline.span.end.max(span.end);
        if is_unbroken
            && inline
                .unbroken
                .last()
                .is_none_or(|outer| outer.end <= span.start)
        {
            inline.unbroken.push(span.clone());
        }
        inline.words.extend(is_words.then_some(span));
    }

    fn end_of_inline(&mut self) {
        let Some(Inline {
            span,
            words,
            unbroken,
        }) = self.inline.take()
        else {
            return;
        };
        if self
            .blocks
            .iter()
            .any(|block| matches!(block, Tag::Heading { .. } | Tag::TableHead))
        {
            return;
        }
        let hide = |byte: u8| {
            if byte.is_ascii_whitespace() {
                " "
            } else {
                HIDDEN
            }
        };
        let mut visible = String::with_capacity(span.len());
        for word in words.into_iter().chain(std::iter::once(span.end..span.end)) {
            let start = word.start.max(span.start + visible.len());
            visible.extend(
                self.text[span.start + visible.len()..start]
                    .bytes()
                    .map(hide),
            );
            visible.push_str(&self.text[start..word.end.max(start)]);
        }
        let visible = prose::without_literals(visible);
        if matches!(self.blocks.last(), Some(Tag::TableCell)) {
            return self
                .drafts
                .extend(wording::of_sentence(self.text, span, &visible));
        }
        let sentences = prose::sentences(self.text, span, &unbroken);
        if let Some(item) = self.lists.last_mut().and_then(|items| items.last_mut()) {
            item.first_sentence.get_or_insert(sentences[0].clone());
        }
        self.paragraph(&sentences, &visible);
    }

    /// In a prompt, an indented block or raw HTML is as likely to hold rules as code.
    fn loose_lines(&mut self, block: Range<usize>) {
        for line in prose::lines(self.text, block) {
            let visible = prose::without_literals(self.text[line.clone()].into());
            if prose::reads_as_prose(&visible) {
                self.paragraph(&prose::sentences(self.text, line, &[]), &visible);
            } else {
                self.drafts.extend(wording::of_code(self.text, line));
            }
        }
    }

    /// `visible` runs from the first of `sentences` to the last.
    fn paragraph(&mut self, sentences: &[Range<usize>], visible: &str) {
        for (index, sentence) in sentences.iter().enumerate() {
            let visible = &visible[sentence.start - sentences[0].start..][..sentence.len()];
            self.drafts
                .extend(wording::of_sentence(self.text, sentence.clone(), visible));
            let span = match (index.checked_sub(1), sentences.get(index + 1)) {
                _ if !visible.contains(char::is_alphabetic) => None,
                (_, Some(next)) => Some(sentence.start..next.start),
                (Some(previous), None) => Some(sentences[previous].end..sentence.end),
                // `None` behind a list marker, where the item is dropped instead.
                (None, None) => prose::whole_lines(self.text, sentence),
            };
            self.drafts.extend(
                span.map(|span| dropping(Operator::DropSentence, span, sentence.clone(), false)),
            );
        }
    }

    fn drop_lines(
        &mut self,
        operator: Operator,
        span: &Range<usize>,
        about: Range<usize>,
        broad: bool,
    ) {
        self.drafts.extend(
            prose::whole_lines(self.text, span).map(|span| dropping(operator, span, about, broad)),
        );
    }

    fn list(&mut self, items: &[Item], ordered: bool) {
        let text = self.text;
        for (index, item) in items.iter().enumerate() {
            let Some(about) = item.first_sentence.clone() else {
                continue;
            };
            let (next, broad) = (
                items.get(index + 1).filter(|_| ordered),
                about.end < item.content.end,
            );
            let above = text[..item.marker]
                .trim_end_matches([' ', '\t', '>'])
                .strip_suffix('\n')
                .unwrap_or_default();
            let follows_text = !above.is_empty()
                && !above
                    .trim_end_matches([' ', '\t', '>', '\r'])
                    .ends_with('\n');
            match next {
                // Straight after text, a list is one only if it starts at 1.
                Some(next) if index == 0 && follows_text => {
                    let span = item.content.start..next.content.start;
                    self.drafts
                        .push(dropping(Operator::DropItem, span, about.clone(), broad));
                }
                _ => self.drop_lines(
                    Operator::DropItem,
                    &(item.marker..item.content.end),
                    about.clone(),
                    broad,
                ),
            }
            let Some(next) = next else { continue };
            let [first, second] = [item, next].map(|step| &text[step.content.clone()]);
            // The later lines of a step are indented to fit its own number.
            if item.content.start - item.marker == next.content.start - next.marker
                || !first.contains('\n')
            {
                let with = [second, &text[item.content.end..next.content.start], first].concat();
                let span = item.content.start..next.content.end;
                self.drafts.push(Draft {
                    operator: Operator::SwapSteps,
                    span,
                    with,
                    about,
                    broad: true,
                });
            }
        }
    }

    fn sections(&mut self) {
        for (index, (level, heading)) in self.headings.iter().enumerate() {
            let next = self.headings[index + 1..]
                .iter()
                .find(|(other, _)| other <= level);
            let end = next.map_or(self.text.len(), |(_, next)| next.start);
            // A title's section is the whole document, whose loss any case would notice.
            let is_title = index == 0 && next.is_none() && *level == HeadingLevel::H1;
            if !is_title && !self.text[heading.end..end].trim().is_empty() {
                self.drafts.push(dropping(
                    Operator::DropSection,
                    heading.start..end,
                    heading.clone(),
                    true,
                ));
            }
        }
    }
}

fn dropping(operator: Operator, span: Range<usize>, about: Range<usize>, broad: bool) -> Draft {
    Draft {
        operator,
        span,
        with: String::new(),
        about,
        broad,
    }
}

fn is_inline(tag: TagEnd) -> bool {
    matches!(
        tag,
        TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Link | TagEnd::Image
    )
}
