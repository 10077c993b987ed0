//! Finds the verdict in a judge's reply, and holds a passing one to the evidence.

use serde::Deserialize;

use super::{judge_evidence::EvidenceBlock, judge_prompt::JudgePrompt};
use crate::format::split_thinking;
use crate::oracle::{
    decision::CheckDecision,
    quote::{quote_text, truncate},
    stats::at_least,
};

pub struct JudgeReplyReader {
    pub prompt: JudgePrompt,
    /// The lowest passing score.
    pub threshold: f64,
}

/// The JSON object that the prompt asks for.
#[derive(Deserialize)]
struct JudgeVerdict {
    score: f64,
    #[serde(default)]
    reason: String,
    #[serde(default)]
    quotes: Vec<String>,
    /// What the judge looked for, if the criteria are met because it does not appear.
    absent: Option<String>,
}

impl JudgeReplyReader {
    /// An `Err` says why the reply is no verdict. That includes a pass that the evidence does not
    /// bear out, which is the judge's error and not the target's.
    pub fn read(&self, reply: &str) -> Result<CheckDecision, String> {
        let verdicts = self.verdicts(reply);
        let Some((verdict, _)) = verdicts.last() else {
            return Err(format!(
                "the judge's reply has no `{} {{…}}` verdict: {}",
                self.prompt.marker(),
                quote_text(split_thinking(reply).1.trim())
            ));
        };
        let score = verdict.score;
        if verdicts.iter().any(|(other, _)| other.score != score) {
            return Err("the judge gave verdicts with different scores".into());
        }
        if !(0.0..=1.0).contains(&score) {
            return Err(format!("the judge's score {score} is not between 0 and 1"));
        }

        let held = at_least(score, self.threshold);
        let reason = truncate(&verdict.reason);
        let saw = if held {
            format!("score {score}: {reason} ({})", self.support(verdict)?)
        } else {
            format!("score {score}: {reason}")
        };
        Ok(CheckDecision { held, saw })
    }

    /// This question's part of a reply to several.
    pub fn own_part(&self, reply: &str) -> Option<String> {
        let (_, json) = self.verdicts(reply).pop()?;
        Some(format!("{} {json}", self.prompt.marker()))
    }

    /// Each verdict that follows this question's marker, with its text.
    fn verdicts<'r>(&self, reply: &'r str) -> Vec<(JudgeVerdict, &'r str)> {
        let (_, reply) = split_thinking(reply);
        reply
            .match_indices(&self.prompt.marker())
            .filter_map(|(start, marker)| leading_verdict(&reply[start + marker.len()..]))
            .collect()
    }

    /// Describes what bears out a pass: a quote from the target, or else something that is absent.
    fn support(&self, verdict: &JudgeVerdict) -> Result<String, String> {
        if let Some(quote) = self.check_quotes(&verdict.quotes)? {
            return Ok(format!("quoting {}", quote_text(quote)));
        }
        match &verdict.absent {
            Some(what) if !what.trim().is_empty() => Ok(format!("absent: {}", truncate(what))),
            _ => Err("the judge passed the answer without quoting from it".into()),
        }
    }

    /// Checks that every quote is in the evidence, and returns the first from the target's own output.
    fn check_quotes<'q>(&self, quotes: &'q [String]) -> Result<Option<&'q str>, String> {
        let blocks: Vec<_> = self
            .prompt
            .evidence
            .iter()
            .map(|block| EvidenceBlock {
                text: normalise(&block.text),
                ..*block
            })
            .collect();
        let mut first_from_target = None;
        for quote in quotes {
            let wanted = normalise(quote);
            let mut sources = blocks
                .iter()
                .filter(|block| block.text.contains(&wanted))
                .peekable();
            if sources.peek().is_none() {
                return Err(format!(
                    "the judge quoted {}, which is not in the evidence",
                    quote_text(quote)
                ));
            }
            if !wanted.is_empty() && sources.any(|block| block.is_from_target) {
                first_from_target.get_or_insert(quote.as_str());
            }
        }
        Ok(first_from_target)
    }
}

/// Parses the object that follows a marker, past any Markdown that a model wraps around either.
fn leading_verdict(after_marker: &str) -> Option<(JudgeVerdict, &str)> {
    let text = after_marker
        .trim_start_matches(|c: char| c.is_whitespace() || "`*:".contains(c))
        .trim_start_matches("json")
        .trim_start();
    if !text.starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let verdict = values.next()?.ok()?;
    Some((verdict, &text[..values.byte_offset()]))
}

/// Removes the differences that models bring in when they copy: they re-wrap lines, straighten
/// quotes, drop emphasis and undo JSON's escapes.
fn normalise(text: &str) -> String {
    let text = text
        .replace(['‘', '’'], "'")
        .replace(['“', '”'], "\"")
        .replace("\\n", " ")
        .replace(['*', '`', '\\'], "");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
