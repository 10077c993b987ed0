//! A contract's values, with every default filled in. A run's plan stores them, so that it can be scored again.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use super::{CaseIndex, Grader, GraderRule, GraderTarget, Place, PluginEval, ProbeIndex, Trigger};
use crate::expr::{Expr, PackedJson, Pattern, Schema, Scope, Template};

/// A `files` table: each path in the workspace, with the path below the project's root that it is copied from.
pub type Files = BTreeMap<String, String>;

/// What is right for a suite: its cases, the oracles that check the answers, and the probes that test those oracles.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Contract {
    pub place: Place,
    pub version: Option<String>,
    pub prompt: Option<Template>,
    pub prompt_place: Option<Place>,
    /// Whether the contract has `output = "json"`, which promises that every answer is JSON.
    pub json_output: bool,
    /// Files or globs that every trial must leave.
    pub artifacts: Vec<String>,
    /// The ids of two cases that must get different answers, which shows that the input reaches the target.
    pub witnesses: Option<[String; 2]>,
    /// The value that must be the same in every repetition, for the `stability` measure.
    pub stable: Option<Expr>,
    /// Plain statements by id, which cases and probes name in `covers`.
    pub requirements: BTreeMap<String, String>,
    pub expect: Vec<Oracle>,
    pub verify: Vec<Verify>,
    /// The inline cases, and then those of the case files.
    pub cases: Vec<Case>,
    pub metrics: BTreeMap<String, Metric>,
    pub findings: Option<Findings>,
    pub judge: Option<JudgeSettings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<UserSettings>,
    pub probes: Vec<Probe>,
}

impl Contract {
    pub fn case(&self, index: CaseIndex) -> &Case {
        &self.cases[index.position()]
    }

    pub fn probe(&self, index: ProbeIndex) -> &Probe {
        &self.probes[index.position()]
    }

    pub fn indexed_cases(&self) -> impl Iterator<Item = (CaseIndex, &Case)> {
        self.cases
            .iter()
            .enumerate()
            .map(|(position, case)| (CaseIndex::new(position), case))
    }

    pub fn indexed_probes(&self) -> impl Iterator<Item = (ProbeIndex, &Probe)> {
        self.probes
            .iter()
            .enumerate()
            .map(|(position, probe)| (ProbeIndex::new(position), probe))
    }

    /// The simulated user of `case`. A trigger case and a `claude plugin eval` case have none: each is one prompt.
    pub fn user_for(&self, case: &Case) -> Option<&UserSettings> {
        if case.trigger.is_some() || case.plugin_eval.is_some() {
            return None;
        }
        self.user.as_ref()
    }

    /// Whether it has oracles, programs or metrics of its own, beside those of its cases.
    pub fn checks_every_case(&self) -> bool {
        !self.expect.is_empty()
            || !self.verify.is_empty()
            || !self.metrics.is_empty()
            || self.findings.is_some()
    }

    pub fn has_oracle_programs(&self) -> bool {
        self.all_oracles()
            .any(|oracle| matches!(oracle.matcher, Matcher::Command(_)))
    }

    /// Every oracle that applies to `case`, in the order in which they are checked, each with the index of its step.
    pub fn oracles_for<'a>(
        &'a self,
        case: &'a Case,
    ) -> impl Iterator<Item = (Option<usize>, &'a Oracle)> {
        case.oracles_beside(&self.expect)
    }

    /// Every oracle of the contract and of its cases, once each.
    pub fn all_oracles(&self) -> impl Iterator<Item = &Oracle> {
        self.expect
            .iter()
            .chain(self.cases.iter().flat_map(Case::own_oracles))
    }

    /// The `verify` programs that apply to `case`.
    pub fn has_verify(&self) -> bool {
        !self.verify.is_empty() || self.cases.iter().any(|case| !case.verify.is_empty())
    }

    pub fn verify_for<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = &'a Verify> {
        self.verify.iter().chain(&case.verify)
    }
}

/// One input for the target, with what is known about the right answer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Case {
    pub id: String,
    pub place: Place,
    #[serde(skip_serializing_if = "PackedJson::is_null")]
    pub input: PackedJson,
    /// The ground truth, which oracles see and the target never does.
    #[serde(skip_serializing_if = "PackedJson::is_null")]
    pub data: PackedJson,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expect: Vec<Oracle>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub verify: Vec<Verify>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: Files,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub solution: Option<Box<Solution>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub covers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    pub split: Split,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub smoke: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Box<Trigger>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin_eval: Option<Box<PluginEval>>,
}

/// The changes that a right answer makes to a case's files.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Solution {
    Patch(String),
    Files(Files),
}

impl Case {
    /// How long the target may take, where the suite allows `usual`.
    pub fn timeout(&self, usual: Duration) -> Duration {
        let own = self.plugin_eval.as_ref().and_then(|own| own.timeout);
        own.unwrap_or(usual)
    }

    /// The files whose text its graders look at.
    pub fn graded_paths(&self) -> impl Iterator<Item = &String> {
        let graders = self
            .expect
            .iter()
            .filter_map(|oracle| oracle.grader.as_ref());
        graders.filter_map(|grader| match &grader.target {
            GraderTarget::File(path) => Some(path),
            _ => None,
        })
    }

    /// The variables that need no trial.
    pub fn scope(&self) -> Scope<'_> {
        Scope::default()
            .with("input", &self.input)
            .with("data", &self.data)
    }

    /// The oracles of the case and of its steps, without the contract's.
    pub fn own_oracles(&self) -> impl Iterator<Item = &Oracle> {
        self.oracles_beside(&[]).map(|(_, oracle)| oracle)
    }

    fn oracles_beside<'a>(
        &'a self,
        shared: &'a [Oracle],
    ) -> impl Iterator<Item = (Option<usize>, &'a Oracle)> {
        let of_steps =
            self.steps.iter().enumerate().flat_map(|(index, step)| {
                step.expect.iter().map(move |oracle| (Some(index), oracle))
            });
        let of_last_answer = shared.iter().chain(&self.expect);
        of_steps.chain(of_last_answer.map(|oracle| (None, oracle)))
    }
}

/// Held-out cases and probes are run only on request, and their details stay closed, so that nothing is tuned to them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Split {
    #[default]
    Dev,
    HeldOut,
}

/// One turn of a case that has several.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub place: Place,
    pub says: StepInput,
    pub expect: Vec<Oracle>,
}

impl Step {
    /// The step's first oracle that reads the workspace's files.
    pub fn first_oracle_reading_files(&self) -> Option<&Oracle> {
        self.expect.iter().find(|oracle| {
            oracle
                .variables()
                .any(|name| name == "files" || name == "deleted")
        })
    }
}

/// What a step sends: a fixed value, or something built from the earlier answers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepInput {
    Input(Value),
    Prompt(Template),
    From(Expr),
}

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

/// The contract's `[user]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UserSettings {
    pub place: Place,
    pub runner: String,
    pub instructions: Template,
    /// The most messages and answers to questions that it may give in one trial.
    pub max_turns: u32,
    /// Builds the target's input from the user's `message`. Without it the message is sent as it is.
    pub from: Option<Expr>,
}

impl UserSettings {
    pub fn instructions_for(&self, case: &Case) -> Result<String, String> {
        self.instructions.render_without_files(&case.scope())
    }
}

/// The contract's `[judge]`: which runner judges, and how it is calibrated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JudgeSettings {
    pub place: Place,
    pub runner: String,
    /// The labelled examples, whether they were written inline or as the rows of a file.
    pub calibration: Vec<Example>,
    /// Verdicts asked for each calibration example: 1, or 3 with a `brief` oracle.
    pub attempts: u32,
    pub min_agreement: f64,
}

/// An answer whose right verdict is known.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Example {
    pub place: Place,
    /// The case whose input, data and oracles it takes; else it has its own, and the contract's oracles.
    pub case: Option<String>,
    /// The one judge oracle that the label is about; else all that apply, together.
    pub oracle: Option<String>,
    pub input: Value,
    pub data: Value,
    pub answer: String,
    pub files: BTreeMap<String, String>,
    pub pass: bool,
}

/// A program, such as a hidden test, that runs on a copy of what the target left.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verify {
    pub id: String,
    pub place: Place,
    /// An argument may be a template over the case.
    pub command: Vec<String>,
    pub stdin: Option<Template>,
    pub files: Files,
    pub edit: Option<Edit>,
    /// Without one, the suite's timeout applies.
    pub timeout: Option<Duration>,
    /// The exit code that passes. `None` stands for `"nonzero"`.
    pub exit: Option<i32>,
    /// A path or glob of the JUnit XML files that the program writes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub junit: Option<String>,
    /// Globs of the files in which the target's changes do not count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub protect: Vec<String>,
    /// Globs of the files that are the target's to change, though they look like part of the test.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub editable: Vec<String>,
    /// What it checks, in the words of another tool's case file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

impl Verify {
    /// Whether it is told nothing of the answer but the files, and so can be tried on a case's `solution`.
    pub fn tests_only_files(&self) -> bool {
        let mut variables = self.stdin.iter().flat_map(|stdin| stdin.variables());
        variables.all(|name| ["input", "data", "files"].contains(&name.as_str()))
    }

    pub fn accepts(&self, exit: i32) -> bool {
        match self.exit {
            Some(wanted) => exit == wanted,
            None => exit != 0,
        }
    }
}

/// Replaces text that occurs exactly once in a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    pub file: String,
    pub replace: String,
    pub with: String,
}

/// A number that is read from each trial, and summed up over the suite.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Metric {
    pub place: Place,
    pub when: Option<Expr>,
    pub formula: Formula,
}

/// A ratio sums both of its parts over all trials; a mean averages one value.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Formula {
    Ratio { count: Expr, of: Expr },
    Mean(Expr),
}

impl Metric {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let (first, second) = match &self.formula {
            Formula::Ratio { count, of } => (count, Some(of)),
            Formula::Mean(value) => (value, None),
        };
        [first].into_iter().chain(second)
    }
}

/// How to pair what a reviewing target reports with what was planted for it to find.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Findings {
    pub place: Place,
    pub reported: Expr,
    pub planted: Expr,
    /// The fields that must be equal for two findings to be the same one. The contract's key is `match`.
    pub keys: Vec<String>,
    pub near: BTreeMap<String, f64>,
    pub clean: Option<Expr>,
}

/// A defect that is planted on purpose, to show that the evaluation can fail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub id: String,
    pub place: Place,
    pub class: ProbeClass,
    /// The ids or globs of the cases that may witness it. With none, any case of its split may.
    pub cases: Vec<String>,
    pub covers: Vec<String>,
    pub split: Split,
    #[serde(rename = "way")]
    pub kind: ProbeKind,
    /// An oracle that recognises this very defect, so that another failure does not count as its catch.
    pub signature: Option<Oracle>,
}

impl Probe {
    /// The runner that has the defect, if that is how the probe goes wrong.
    pub fn runner(&self) -> Option<&String> {
        match &self.kind {
            ProbeKind::Runner(name) => Some(name),
            _ => None,
        }
    }

    /// Whether it supplies a wrong answer itself, and so needs no launch of the target.
    pub fn is_hollow(&self) -> bool {
        matches!(self.kind, ProbeKind::Hollow { .. })
    }

    /// The simple check that a hollow answer is meant to get past.
    pub fn naive(&self) -> Option<&Oracle> {
        match &self.kind {
            ProbeKind::Hollow { naive, .. } => naive.as_deref(),
            _ => None,
        }
    }
}

/// What a probe tests. Each class has its own floor, except that every canary must be caught.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum ProbeClass {
    Defect,
    ZeroAction,
    Gameability,
    Canary,
}

/// How a probe makes the target go wrong.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProbeKind {
    Edit(Edit),
    /// The diff's text, whether the contract gave it inline or as a path.
    Patch(String),
    /// A git commit that fixed a real bug, which is planted by undoing it.
    FixedBy(String),
    /// Another runner, which has the defect.
    Runner(String),
    /// `files` maps a path to its content. A table given as `answer` is held as its JSON text.
    Hollow {
        answer: String,
        files: BTreeMap<String, String>,
        naive: Option<Box<Oracle>>,
    },
}

crate::display_as_serialized!(Split, ProbeClass);
