//! The tags that prompts put around Markdown, such as `<rules>` and `{% if %}`, which edits have to leave in pairs.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;

use super::prose::{self, pattern};

/// Blanks each line that holds only a tag, since the parser would take it for the start of raw HTML.
pub fn blank_tag_lines(text: &str) -> String {
    static TAG_LINE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?mR)^[ \t]*(?:</?[A-Za-z][^<>\n]*>|\{%[^{}\n]*%\})[ \t]*$"));
    prose::mask(text, &TAG_LINE, " ")
}

/// The names of the tags that a document closes somewhere. Others, such as `<br>`, have no other half.
pub struct PairedTags<'a>(HashSet<&'a str>);

impl<'a> PairedTags<'a> {
    pub fn of(document: &'a str) -> Self {
        Self(
            tags(document)
                .filter(|tag| tag.closes)
                .map(|tag| tag.name)
                .collect(),
        )
    }

    /// Whether dropping this text leaves every tag, comment and template block with its other half.
    pub fn can_drop(&self, text: &str) -> bool {
        let mut depth = 0isize;
        for tag in tags(text) {
            if self.0.contains(tag.name) {
                depth += if tag.closes { -1 } else { 1 };
            }
        }
        let has_whole_comments = text.matches("<!--").count() == text.matches("-->").count();
        depth == 0 && has_whole_comments && !text.contains("{%")
    }
}

struct MarkupTag<'a> {
    name: &'a str,
    closes: bool,
}

fn tags(text: &str) -> impl Iterator<Item = MarkupTag<'_>> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"<(/?)([A-Za-z][\w-]*)[\s>]"));
    TAG.captures_iter(text).map(|found| {
        let (_, [slash, name]) = found.extract();
        MarkupTag {
            name,
            closes: !slash.is_empty(),
        }
    })
}
