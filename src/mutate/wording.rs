//! Edits within a sentence or a line of code: instructions, numbers and comparisons.
//!
//! The aim is an edit that changes what a rule means and nothing else, so that a catch shows that the rule is tested.
//! Each passage is searched in a masked copy, in which markup, addresses and template tags are hidden. The copy is as
//! long as the original, so a match in it is replaced at the same offsets in the real text.
//!
//! There are four searches: for the phrases of [`super::vocabulary`], for a verb that gives an order, for amounts, and
//! for comparison operators. Each looks at what surrounds a match, since `<` may be a bracket and "over" need not
//! compare. Every edit changes one match. The order of the searches decides the numbering of equal ids.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    draft::{DraftEdit, EditExtent},
    numbers,
    prose::{self, pattern},
    vocabulary::{COMPARISONS, DOUBLED, FollowedBy, INSTRUCTIONS, Rewording, SYMBOLS, VERBS},
};
use crate::format::Operator;

/// A longer sentence or line is data, such as minified JSON.
const LONGEST_PASSAGE: usize = 2_000;
const COMMENT_STARTS: [&str; 5] = ["#", "//", "/*", "* ", "-- "];

/// The edits of the sentence at `span` of `text`. `visible` is that sentence with its markup hidden.
pub fn sentence_edits(text: &str, span: Range<usize>, visible: &str) -> Vec<DraftEdit> {
    if span.len() > LONGEST_PASSAGE {
        return Vec::new();
    }
    let mut passage = Passage::new(text, span, visible);
    passage.reword_phrases();
    passage.negate_imperative();
    passage.move_numbers();
    passage.change_symbols();
    passage.edits
}

/// The edits of each line of code in `block`, comments aside.
///
/// Nothing is dropped from code or data: the syntax error would be caught by any case, and prove nothing.
pub fn code_edits(text: &str, block: Range<usize>) -> Vec<DraftEdit> {
    prose::lines(text, block)
        .flat_map(|line| code_line_edits(text, line))
        .collect()
}

fn code_line_edits(text: &str, span: Range<usize>) -> Vec<DraftEdit> {
    let line = &text[span.clone()];
    let is_comment = COMMENT_STARTS.iter().any(|start| line.starts_with(start));
    if is_comment || line.len() > LONGEST_PASSAGE {
        return Vec::new();
    }
    let visible = prose::mask_literals(line);
    let mut passage = Passage::new(text, span, &visible);
    if prose::reads_as_prose(&visible) {
        passage.reword_phrases();
        // In code, a line that begins with `return` or `print` is a statement.
        if visible.starts_with(char::is_uppercase) {
            passage.negate_imperative();
        }
    }
    passage.move_numbers();
    passage.change_symbols();
    passage.edits
}

/// One table of phrases, ready to be searched for.
struct PhraseFinder {
    rewordings: &'static [Rewording],
    /// Matches any of the phrases, in any case and across line breaks.
    any_phrase: Regex,
    opposite_operator: Operator,
    slighter_operator: Operator,
}

static PHRASE_FINDERS: LazyLock<[PhraseFinder; 3]> = LazyLock::new(|| {
    [
        PhraseFinder::new(INSTRUCTIONS, Operator::Negate, Operator::Weaken),
        PhraseFinder::new(
            COMPARISONS,
            Operator::FlipComparison,
            Operator::ShiftBoundary,
        ),
        PhraseFinder::new(DOUBLED, Operator::MoveNumber, Operator::MoveNumber),
    ]
});

impl PhraseFinder {
    fn new(
        rewordings: &'static [Rewording],
        opposite_operator: Operator,
        slighter_operator: Operator,
    ) -> Self {
        let phrases: Vec<_> = rewordings
            .iter()
            .map(|rewording| rewording.phrase.replace(' ', r"\s+").replace('\'', "['’]"))
            .collect();
        Self {
            rewordings,
            any_phrase: pattern(&format!(r"(?i)(?-u:\b)(?:{})(?-u:\b)", phrases.join("|"))),
            opposite_operator,
            slighter_operator,
        }
    }

    fn rewording_of(&self, phrase: &str) -> Option<&Rewording> {
        self.rewordings
            .iter()
            .find(|rewording| rewording.phrase.eq_ignore_ascii_case(phrase))
    }
}

/// One sentence or line, and the edits found in it so far.
struct Passage<'a> {
    original: &'a str,
    /// Where the passage lies in its file.
    span: Range<usize>,
    /// The passage with what is not to be touched hidden.
    visible: &'a str,
    edits: Vec<DraftEdit>,
}

impl<'a> Passage<'a> {
    fn new(text: &'a str, span: Range<usize>, visible: &'a str) -> Self {
        Self {
            original: &text[span.clone()],
            span,
            visible,
            edits: Vec::new(),
        }
    }

    /// Adds an edit that puts `new` at the offsets `at` of the passage.
    ///
    /// The edit replaces the whole passage, whose words help to find the case that catches it.
    fn add_edit(&mut self, operator: Operator, at: Range<usize>, new: &str) {
        self.edits.push(DraftEdit {
            operator,
            span: self.span.clone(),
            with: [&self.original[..at.start], new, &self.original[at.end..]].concat(),
            tested: self.span.start + at.start..self.span.start + at.end,
            extent: EditExtent::Narrow,
        });
    }

    fn reword_phrases(&mut self) {
        for finder in PHRASE_FINDERS.iter() {
            for found in finder.any_phrase.find_iter(self.visible) {
                let phrase = prose::collapse_whitespace(found.as_str()).replace('’', "'");
                let Some(rewording) = finder.rewording_of(&phrase) else {
                    continue;
                };
                let before = &self.visible[..found.start()];
                let after = &self.visible[found.end()..];
                // As in "must-have" and "before/after".
                let is_in_compound = before.ends_with(['-', '/']) || after.starts_with(['-', '/']);
                if is_in_compound || !starts_with(after, rewording.followed_by) {
                    continue;
                }
                let opposite = cased_like(&phrase, rewording.opposite);
                self.add_edit(finder.opposite_operator, found.range(), &opposite);
                if let Some(slighter) = rewording.slighter {
                    let slighter = cased_like(&phrase, slighter);
                    self.add_edit(finder.slighter_operator, found.range(), &slighter);
                }
            }
        }
    }

    /// Negates an instruction that has no modal to turn: "Reply in JSON", or "If it is late, refuse".
    fn negate_imperative(&mut self) {
        static VERB: LazyLock<Regex> = LazyLock::new(|| {
            let condition =
                r"(?:if|when|unless|for|before|after|once|otherwise)(?s:.)*?,\s+(?:then\s+)?";
            pattern(&format!(
                r"(?i)^[\s\x00]*(?:{condition}|(?:then|otherwise)\s+)?({VERBS})\x00*(?:[\s.]|$)"
            ))
        });
        if let Some(verb) = VERB.captures(self.visible).and_then(|found| found.get(1)) {
            let negated = format!("do not {}", verb.as_str().to_lowercase());
            let negated = cased_like(verb.as_str(), &negated);
            self.add_edit(Operator::Negate, verb.range(), &negated);
        }
    }

    fn move_numbers(&mut self) {
        for (at, new) in numbers::moved_amounts(self.visible) {
            self.add_edit(Operator::MoveNumber, at, &new);
        }
    }

    fn change_symbols(&mut self) {
        // A whole run of symbols is matched, so that `->` and `<<` are seen not to be comparisons.
        static SYMBOL: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"[-<>=!≤≥|&]+(?:(?:l[et]|g[et]|eq|ne)(?-u:\b))?"));
        for found in SYMBOL.find_iter(self.visible) {
            let symbol = found.as_str();
            let Some(rewording) = SYMBOLS.iter().find(|known| known.phrase == symbol) else {
                continue;
            };
            let before = &self.visible[..found.start()];
            let after = &self.visible[found.end()..];
            if !is_comparison(before, symbol, after) {
                continue;
            }
            self.add_edit(Operator::FlipComparison, found.range(), rewording.opposite);
            if let Some(slighter) = rewording.slighter {
                self.add_edit(Operator::ShiftBoundary, found.range(), slighter);
            }
        }
    }
}

fn starts_with(text: &str, expected: FollowedBy) -> bool {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\s\x00`$€£¥]+[0-9]"));
    static NOUN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^\s+(?:(?:an?|the|its|their|this|that)\s|[\x00`])"));
    match expected {
        FollowedBy::Anything => true,
        FollowedBy::Noun => NOUN.is_match(text) || NUMBER.is_match(text),
        FollowedBy::Number => NUMBER.is_match(text),
    }
}

/// Whether `symbol` compares two things, to judge by the text on each side of it.
fn is_comparison(before: &str, symbol: &str, after: &str) -> bool {
    static OPERAND: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:\s*[$€£¥]?-?[0-9]| [\w\x00`]+(?:[^\w./]|\.\s|\.?$))"));
    if symbol == "<" || symbol == ">" {
        // A bare `<` or `>` is as often a bracket or a redirection.
        let closes_bracket = !before.is_empty() && !before.ends_with(' ') && after.starts_with(' ');
        OPERAND.is_match(after) && !closes_bracket
    } else if symbol.starts_with('-') {
        // In `echo -ne`, it is a pair of flags.
        before.ends_with(' ') && !before.ends_with("echo ")
    } else {
        true
    }
}

/// `new` in capitals, or with a capital first letter, if `old` is written so.
fn cased_like(old: &str, new: &str) -> String {
    if !old.contains(char::is_lowercase) {
        return new.to_uppercase();
    }
    if old.starts_with(char::is_uppercase)
        && let Some((first, rest)) = new.split_at_checked(1)
    {
        return first.to_uppercase() + rest;
    }
    new.into()
}
