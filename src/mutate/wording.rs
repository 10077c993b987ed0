//! Edits within a sentence or a line of code: instructions, numbers and comparisons.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    mutant::Draft,
    prose::{self, pattern},
};
use crate::format::Operator;

/// A longer sentence or line is data, such as minified JSON.
const LONGEST: usize = 2_000;

/// What has to follow a phrase for it to count, since "see below" and "over time" compare nothing.
#[derive(Clone, Copy)]
enum Before {
    Anything,
    Noun,
    Number,
}

/// A phrase, its opposite, and its slighter change, if it has one.
type Entry = (&'static str, &'static str, &'static str, Before);

/// Where one phrase begins another, the longer comes first.
const INSTRUCTIONS: &[Entry] = &[
    ("must not", "must", "need not", Before::Anything),
    ("mustn't", "must", "need not", Before::Anything),
    (
        "must never",
        "must always",
        "should rarely",
        Before::Anything,
    ),
    ("must always", "must never", "may", Before::Anything),
    ("must", "must not", "may", Before::Anything),
    ("shall not", "shall", "need not", Before::Anything),
    ("shall", "shall not", "may", Before::Anything),
    ("should not", "should", "", Before::Anything),
    ("shouldn't", "should", "", Before::Anything),
    (
        "should never",
        "should always",
        "should rarely",
        Before::Anything,
    ),
    ("should always", "should never", "may", Before::Anything),
    ("should", "should not", "", Before::Anything),
    ("always", "never", "sometimes", Before::Anything),
    ("never", "always", "rarely", Before::Anything),
    ("do not", "do", "", Before::Anything),
    ("don't", "do", "", Before::Anything),
    ("may not", "may", "", Before::Anything),
    ("cannot", "can", "", Before::Anything),
    ("can't", "can", "", Before::Anything),
];

const COMPARISONS: &[Entry] = &[
    (
        "less than or equal to",
        "greater than",
        "less than",
        Before::Anything,
    ),
    (
        "greater than or equal to",
        "less than",
        "greater than",
        Before::Anything,
    ),
    ("at or below", "above", "below", Before::Anything),
    ("at or under", "over", "under", Before::Anything),
    ("at or above", "below", "above", Before::Anything),
    ("at or over", "under", "over", Before::Anything),
    ("at most", "more than", "less than", Before::Anything),
    ("at least", "less than", "more than", Before::Anything),
    ("no more than", "more than", "less than", Before::Anything),
    ("no less than", "less than", "more than", Before::Anything),
    ("no fewer than", "fewer than", "more than", Before::Anything),
    ("more than", "less than", "at least", Before::Anything),
    ("greater than", "less than", "at least", Before::Anything),
    ("less than", "more than", "at most", Before::Anything),
    ("fewer than", "more than", "at most", Before::Anything),
    ("higher than", "lower than", "", Before::Anything),
    ("lower than", "higher than", "", Before::Anything),
    ("larger than", "smaller than", "", Before::Anything),
    ("smaller than", "larger than", "", Before::Anything),
    ("longer than", "shorter than", "", Before::Anything),
    ("shorter than", "longer than", "", Before::Anything),
    ("older than", "newer than", "", Before::Anything),
    ("newer than", "older than", "", Before::Anything),
    ("earlier than", "later than", "", Before::Anything),
    ("later than", "earlier than", "", Before::Anything),
    ("or more", "or less", "", Before::Anything),
    ("or less", "or more", "", Before::Anything),
    ("or fewer", "or more", "", Before::Anything),
    ("before", "after", "", Before::Anything),
    ("after", "before", "", Before::Anything),
    ("exceeds", "is below", "is at least", Before::Anything),
    ("above", "below", "at or above", Before::Noun),
    ("below", "above", "at or below", Before::Noun),
    ("over", "under", "at least", Before::Number),
    ("under", "over", "at most", Before::Number),
    ("up to", "over", "under", Before::Number),
    ("within", "beyond", "", Before::Number),
];

const SYMBOLS: &[(&str, &str, &str)] = &[
    ("<=", ">", "<"),
    (">=", "<", ">"),
    ("≤", ">", "<"),
    ("≥", "<", ">"),
    ("===", "!==", ""),
    ("!==", "===", ""),
    ("==", "!=", ""),
    ("!=", "==", ""),
    ("<", ">", "<="),
    (">", "<", ">="),
    ("-le", "-gt", "-lt"),
    ("-ge", "-lt", "-gt"),
    ("-lt", "-gt", "-le"),
    ("-gt", "-lt", "-ge"),
    ("-eq", "-ne", ""),
    ("-ne", "-eq", ""),
];

const DOUBLED: &[Entry] = &[
    ("two", "four", "", Before::Anything),
    ("three", "six", "", Before::Anything),
    ("four", "eight", "", Before::Anything),
    ("five", "ten", "", Before::Anything),
    ("six", "twelve", "", Before::Anything),
    ("seven", "fourteen", "", Before::Anything),
    ("eight", "sixteen", "", Before::Anything),
    ("nine", "eighteen", "", Before::Anything),
    ("ten", "twenty", "", Before::Anything),
];

const VERBS: &str = "accept|add|allow|answer|apologi[sz]e|append|apply|approve|ask|assume|attach|avoid|be|begin|call|\
    charge|check|choose|cite|classify|close|commit|confirm|convert|copy|create|decline|delete|deny|describe|\
    edit|emit|end|ensure|escalate|explain|finish|flag|follow|format|give|grant|greet|ignore|include|keep|label|\
    leave|list|log|make|mark|mention|notify|offer|omit|open|output|pick|prefer|print|provide|put|quote|read|\
    record|redact|refund|refuse|reject|remove|replace|reply|report|request|require|respond|retry|return|round|route|\
    run|save|say|search|send|set|show|sign|skip|sort|start|state|stop|suggest|summari[sz]e|tag|tell|test|thank|\
    translate|treat|update|use|validate|verify|wait|waive|warn|write";

struct Table {
    entries: &'static [Entry],
    finder: Regex,
    operators: [Operator; 2],
}

impl Table {
    fn new(entries: &'static [Entry], operators: [Operator; 2]) -> Self {
        let phrases: Vec<_> = entries
            .iter()
            .map(|entry| entry.0.replace(' ', r"\s+").replace('\'', "['’]"))
            .collect();
        Self {
            entries,
            finder: pattern(&format!(r"(?i)(?-u:\b)(?:{})(?-u:\b)", phrases.join("|"))),
            operators,
        }
    }
}

static TABLES: LazyLock<[Table; 3]> = LazyLock::new(|| {
    [
        Table::new(INSTRUCTIONS, [Operator::Negate, Operator::Weaken]),
        Table::new(
            COMPARISONS,
            [Operator::FlipComparison, Operator::ShiftBoundary],
        ),
        Table::new(DOUBLED, [Operator::MoveNumber; 2]),
    ]
});

/// One sentence or line, and the edits found in it so far.
struct Passage<'a> {
    text: &'a str,
    span: Range<usize>,
    /// Its text with what is not to be touched hidden.
    visible: &'a str,
    drafts: Vec<Draft>,
}

/// `visible` is the sentence at `span` of `text`, with its markup hidden.
pub fn of_sentence(text: &str, span: Range<usize>, visible: &str) -> Vec<Draft> {
    Passage {
        text,
        span,
        visible,
        drafts: Vec::new(),
    }
    .edits(true)
}

/// Nothing is dropped from code or data: the syntax error would be caught by any case, and prove nothing.
pub fn of_code(text: &str, block: Range<usize>) -> Vec<Draft> {
    let of_line = |span: Range<usize>| {
        let line = &text[span.clone()];
        if ["#", "//", "/*", "* ", "-- "]
            .iter()
            .any(|comment| line.starts_with(comment))
        {
            return Vec::new();
        }
        let visible = &prose::without_literals(line.into());
        Passage {
            text,
            span,
            visible,
            drafts: Vec::new(),
        }
        .edits(false)
    };
    prose::lines(text, block).flat_map(of_line).collect()
}

impl Passage<'_> {
    fn edits(mut self, is_sentence: bool) -> Vec<Draft> {
        if self.span.len() > LONGEST {
            return Vec::new();
        }
        let has_words = is_sentence || prose::reads_as_prose(self.visible);
        if has_words {
            TABLES.iter().for_each(|table| self.phrases(table));
        }
        // In code, a line that begins with `return` or `print` is a statement.
        if is_sentence || (has_words && self.visible.starts_with(char::is_uppercase)) {
            self.imperative();
        }
        self.numbers();
        self.symbols();
        self.drafts
    }

    /// The edit replaces the whole passage, whose words help to find its witness.
    fn change(&mut self, operator: Operator, at: Range<usize>, new: &str) {
        let (old, start) = (&self.text[self.span.clone()], self.span.start);
        let (with, about) = (
            [&old[..at.start], new, &old[at.end..]].concat(),
            start + at.start..start + at.end,
        );
        self.drafts.extend((!new.is_empty()).then(|| Draft {
            operator,
            span: self.span.clone(),
            with,
            about,
            broad: false,
        }));
    }

    fn phrases(&mut self, table: &Table) {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\s\x00`$€£¥]+[0-9]"));
        static NOUN: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^\s+(?:(?:an?|the|its|their|this|that)\s|[\x00`])"));
        for found in table.finder.find_iter(self.visible) {
            let (before, after) = (&self.visible[..found.start()], &self.visible[found.end()..]);
            let phrase = found
                .as_str()
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
                .replace('’', "'");
            let Some(&(_, opposite, slighter, needs)) = table
                .entries
                .iter()
                .find(|entry| entry.0.eq_ignore_ascii_case(&phrase))
            else {
                continue;
            };
            let counts = match needs {
                Before::Anything => true,
                Before::Noun => NOUN.is_match(after) || NUMBER.is_match(after),
                Before::Number => NUMBER.is_match(after),
            };
            if counts && !before.ends_with(['-', '/']) && !after.starts_with(['-', '/']) {
                for (operator, new) in table.operators.into_iter().zip([opposite, slighter]) {
                    self.change(operator, found.range(), &cased_like(&phrase, new));
                }
            }
        }
    }

    /// An instruction that has no modal to turn: "Reply in JSON", or "If it is late, refuse".
    fn imperative(&mut self) {
        static VERB: LazyLock<Regex> = LazyLock::new(|| {
            let condition =
                r"(?:if|when|unless|for|before|after|once|otherwise)(?s:.)*?,\s+(?:then\s+)?";
            pattern(&format!(
                r"(?i)^[\s\x00]*(?:{condition}|(?:then|otherwise)\s+)?({VERBS})\x00*(?:[\s.]|$)"
            ))
        });
        if let Some(verb) = VERB.captures(self.visible).and_then(|found| found.get(1)) {
            let negated = format!("do not {}", verb.as_str().to_lowercase());
            self.change(
                Operator::Negate,
                verb.range(),
                &cased_like(verb.as_str(), &negated),
            );
        }
    }

    fn numbers(&mut self) {
        // The whole word, so that `v2`, `utf-8`, `1.2.3`, `2024-01-31` and `2>&1` are seen not to be amounts.
        static WORD: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"[\w#&\\/>-]*[0-9](?:[.,:]?[\w&/>-])*"));
        static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"^[->]?((?:0|[1-9][0-9]*(?:,[0-9]{3})*)(?:\.[0-9]+)?)(?:-?[A-Za-z]+)?$")
        });
        for word in WORD.find_iter(self.visible) {
            let Some(amount) = AMOUNT
                .captures(word.as_str())
                .and_then(|found| found.get(1))
            else {
                continue;
            };
            let (suffix, after) = (&word.as_str()[amount.end()..], &self.visible[word.end()..]);
            if let Some(new) = moved(amount.as_str(), after.starts_with('%'))
                && !["st", "nd", "rd", "th"].contains(&suffix)
            {
                self.change(
                    Operator::MoveNumber,
                    word.start() + amount.start()..word.start() + amount.end(),
                    &new,
                );
            }
        }
    }

    fn symbols(&mut self) {
        static SYMBOL: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"[-<>=!≤≥|&]+(?:(?:l[et]|g[et]|eq|ne)(?-u:\b))?"));
        // A bare `<` or `>` is as often a bracket or a redirection.
        static OPERAND: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(?:\s*[$€£¥]?-?[0-9]| [\w\x00`]+(?:[^\w./]|\.\s|\.?$))"));
        for found in SYMBOL.find_iter(self.visible) {
            let (before, after) = (&self.visible[..found.start()], &self.visible[found.end()..]);
            let Some(&(symbol, opposite, slighter)) =
                SYMBOLS.iter().find(|entry| entry.0 == found.as_str())
            else {
                continue;
            };
            let compares = match symbol {
                "<" | ">" => {
                    OPERAND.is_match(after)
                        && (before.ends_with(' ') || !after.starts_with(' ') || before.is_empty())
                }
                _ => {
                    !symbol.starts_with('-')
                        || (before.ends_with(' ') && !before.ends_with("echo "))
                }
            };
            if compares {
                self.change(Operator::FlipComparison, found.range(), opposite);
                self.change(Operator::ShiftBoundary, found.range(), slighter);
            }
        }
    }
}

/// Doubled, since a model would not show a step of one. A share that would pass its whole is halved.
fn moved(amount: &str, is_percentage: bool) -> Option<String> {
    let places = amount
        .split_once('.')
        .map_or(0, |(_, fraction)| fraction.len());
    let (digits, one) = (
        amount.replace([',', '.'], "").parse::<u64>().ok()?,
        10u64.checked_pow(places as u32)?,
    );
    let whole = if is_percentage {
        one.checked_mul(100)?
    } else {
        one
    };
    let new = match digits {
        0 => one,
        _ if (is_percentage || places > 0) && digits > whole / 2 && digits <= whole => digits / 2,
        _ => digits.checked_mul(2)?,
    };
    let mut units = (new / one).to_string();
    if amount.contains(',') {
        (1..units.len())
            .rev()
            .skip(2)
            .step_by(3)
            .for_each(|at| units.insert(at, ','));
    }
    Some(if places == 0 {
        units
    } else {
        format!("{units}.{:0places$}", new % one)
    })
}

fn cased_like(model: &str, new: &str) -> String {
    match new.split_at_checked(1) {
        _ if !model.contains(char::is_lowercase) => new.to_uppercase(),
        Some((first, rest)) if model.starts_with(char::is_uppercase) => first.to_uppercase() + rest,
        _ => new.into(),
    }
}
