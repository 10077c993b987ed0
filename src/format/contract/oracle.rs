//! An oracle, and what it can require of a value.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use crate::{
    expr::{Expr, Pattern, Schema, Template},
    format::{Grader, GraderRule, Place},
};

/// One check of an answer: the value of `that` must satisfy `matcher`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Oracle {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub place: Place,
    /// The value to check. It is `text` by default, and `item` under `each`.
    pub that: Expr,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub each: Option<Expr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<Expr>,
    /// Whether it can fail a trial. If not, it is only measured.
    pub gate: bool,
    pub matcher: Matcher,
    /// What it checks, in the words of another tool's case file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grader: Option<Box<Grader>>,
}

impl Oracle {
    /// The expressions that read the trial: `each`, if there is one, and `that`.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.each.iter().chain([&self.that])
    }

    /// The variables that those expressions name.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.expressions()
            .flat_map(Expr::variables)
            .map(String::as_str)
    }

    pub fn judges_faithfulness(&self) -> bool {
        matches!(&self.matcher, Matcher::Judge(judge) if matches!(judge.rubric, Rubric::Faithfulness))
    }

    /// The name of the measure that keeps the `score` of its program.
    pub fn score_measure(&self) -> Option<String> {
        match (&self.matcher, &self.id, &self.each) {
            (Matcher::Command(_), Some(id), None) => Some(format!("{id}.score")),
            _ => None,
        }
    }

    /// Whether only a judge or a program can decide it.
    pub fn needs_reply(&self) -> bool {
        matches!(self.matcher, Matcher::Judge(_) | Matcher::Command(_))
    }
}

/// What an oracle requires of its value. The last two need a reply from a judge or a program.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Matcher {
    True,
    Equals(Value),
    OneOf(Vec<Value>),
    Contains(Value),
    Excludes(Value),
    /// A recursive subset and never a substring: Smithers' `outputContains`.
    Subset(Value),
    Matches(Pattern),
    Near {
        value: Number,
        within: f64,
    },
    /// One of the matchers above, whose value each case gives.
    FromCase(CaseMatcher, Expr),
    Schema(Schema),
    /// The rule of a grader of `claude plugin eval`.
    Graded(Arc<GraderRule>),
    Judge(Arc<JudgeOracle>),
    Command(Vec<String>),
}

/// The matchers that can take their value from the case.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CaseMatcher {
    Equals,
    OneOf,
    Contains,
    Excludes,
    Matches,
    Near { within: f64 },
}

/// What a judge is asked, and the least score that passes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JudgeOracle {
    pub instructions: Option<Instructions>,
    pub rubric: Rubric,
    pub threshold: f64,
    /// Whether the criteria are the contract's requirements.
    pub brief: bool,
}

/// The criteria that a judge is given.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Instructions {
    Template(Template),
    /// Prose from another tool's case file, in which braces mean nothing.
    Plain(String),
}

/// What a judge's scores stand for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rubric {
    #[default]
    None,
    /// `rubric = { "1" = "…", "0.5" = "…" }`, lowest score first.
    Anchors(Vec<(f64, String)>),
    /// `rubric = "faithfulness"`
    Faithfulness,
    /// `rubric = "relevancy"`
    Relevancy,
}
