//! What scoring needs a judge or a program to answer.
//!
//! Scoring launches nothing. It returns a [`Question`], a stage asks it and stores the reply in the
//! observation, and scoring runs again. So replies are evidence, and a stored run scores offline.

pub mod calls;
mod format_1;
mod judge_evidence;
mod judge_prompt;
mod judge_reply;
mod program_reply;

use serde_json::Value;

use self::{
    calls::Joinable,
    format_1::without_newer_fields,
    judge_evidence::{EvidenceBlock, evidence_blocks},
    judge_prompt::{JudgePrompt, joint_text},
    judge_reply::JudgeReplyReader,
};
use super::{
    decision::{CheckDecision, MissingValue},
    quote::quote,
    view::TrialView,
};
use crate::{
    digest::{Digest, Hasher},
    expr::Reads,
    format::{Fault, FaultClass, JudgeOracle, Observation, Oracle},
};

pub struct Question {
    /// Its key in `Observation::replies`: a digest of what is asked, and of whom.
    /// The stages drop stored replies when that judge's settings or that program's files change.
    pub key: Digest,
    pub kind: QuestionKind,
    reader: ReplyReader,
    /// Whoever answers must see no other question with it.
    is_private: bool,
}

pub enum QuestionKind {
    Judge,
    Program { command: Vec<String>, stdin: String },
}

/// What is needed to make a decision of a reply.
enum ReplyReader {
    Judge(JudgeReplyReader),
    Program { quoted_value: String },
}

impl Joinable for Question {
    fn can_join(&self, other: &Self) -> bool {
        match (self.judge_prompt(), other.judge_prompt()) {
            (Some(own), Some(others)) => {
                !self.is_private && !other.is_private && own.evidence == others.evidence
            }
            _ => false,
        }
    }
}

impl Question {
    /// The question that a judge oracle asks about `answer`, the value of its `that`.
    pub(super) fn for_judge(
        view: &TrialView,
        oracle: &Oracle,
        judge: &JudgeOracle,
        answer: &Value,
    ) -> Result<Self, MissingValue> {
        let evidence = if oracle.grader.is_some() {
            // A grader's criteria are written for a judge that sees nothing but its focus.
            vec![EvidenceBlock::answer(answer)]
        } else {
            require_all_files(view, oracle)?;
            require_all_calls(view)?;
            evidence_blocks(
                view,
                &judge.rubric,
                &without_newer_fields(answer, view.case),
            )
        };
        let prompt = JudgePrompt::new(view, judge, evidence)?;
        let runner = view.contract.judge.as_ref().map(|judge| &judge.runner);
        Ok(Self {
            key: Digest::of_json(&(runner, prompt.text())),
            kind: QuestionKind::Judge,
            reader: ReplyReader::Judge(JudgeReplyReader {
                prompt,
                threshold: judge.threshold,
            }),
            is_private: judge.brief,
        })
    }

    /// The question that a `command` oracle asks about `value`, the value of its `that`.
    pub(super) fn for_program(
        view: &TrialView,
        oracle: &Oracle,
        command: &[String],
        value: &Value,
    ) -> Result<Self, MissingValue> {
        require_all_files(view, oracle)?;
        require_all_calls(view)?;
        let variables = view.scope.clone().with("value", value).to_json();
        let stdin = format!("{variables}\n");
        let key = Hasher::default()
            .field(Digest::of_json(&command).0)
            .field(format!("{}\n", without_newer_fields(&variables, view.case)))
            .finish();
        Ok(Self {
            key,
            kind: QuestionKind::Program {
                command: command.to_vec(),
                stdin,
            },
            reader: ReplyReader::Program {
                quoted_value: quote(value),
            },
            is_private: true,
        })
    }

    /// Keeps the question out of a call with others, whose verdicts its criteria could sway.
    pub(super) fn kept_private(self) -> Self {
        Self {
            is_private: true,
            ..self
        }
    }

    /// The prompt that puts these questions to a judge. Each can join the first.
    pub fn joint_prompt(questions: &[Self]) -> String {
        let prompts: Vec<_> = questions.iter().filter_map(Self::judge_prompt).collect();
        joint_text(&prompts)
    }

    /// What to store of a reply, or else why it is no verdict. Of a reply to several questions, each keeps its own part.
    pub fn accept(&self, reply: &str, is_joint: bool) -> Result<String, String> {
        self.read_reply(reply)?;
        let own_part = match &self.reader {
            ReplyReader::Judge(reader) if is_joint => reader.own_part(reply),
            _ => None,
        };
        Ok(own_part.unwrap_or_else(|| reply.into()))
    }

    fn judge_prompt(&self) -> Option<&JudgePrompt> {
        match &self.reader {
            ReplyReader::Judge(reader) => Some(&reader.prompt),
            ReplyReader::Program { .. } => None,
        }
    }

    /// Decides the question from its stored reply. It is `None` if the question has not been asked.
    pub(super) fn decide(&self, observation: &Observation) -> Option<Result<CheckDecision, Fault>> {
        let decision = match observation.replies.get(&self.key)? {
            Ok(reply) => self
                .read_reply(&reply.text)
                .map_err(|why| Fault::new(FaultClass::Judge, why)),
            // `fail_on` is about the target, so it must never see a judge's timeout as one.
            Err(fault) if fault.class.can_be_the_targets() => Err(Fault {
                class: FaultClass::Judge,
                message: format!("{} gave no verdict: {fault}", self.respondent()),
                ..fault.clone()
            }),
            Err(fault) => Err(fault.clone()),
        };
        Some(decision)
    }

    /// The fault of a trial that is scored before this question has a reply.
    pub(super) fn unanswered_fault(&self) -> Fault {
        let message = format!("{} has not been asked about this answer", self.respondent());
        Fault::new(FaultClass::Judge, message)
    }

    fn read_reply(&self, reply: &str) -> Result<CheckDecision, String> {
        match &self.reader {
            ReplyReader::Judge(reader) => reader.read(reply),
            ReplyReader::Program { quoted_value } => program_reply::read(reply, quoted_value),
        }
    }

    fn respondent(&self) -> &'static str {
        match self.kind {
            QuestionKind::Judge => "the judge",
            QuestionKind::Program { .. } => "the oracle program",
        }
    }
}

/// A judge or program may look at any file, unless its oracle's `that` names what it is about.
fn require_all_files(view: &TrialView, oracle: &Oracle) -> Result<(), MissingValue> {
    if oracle.that.is_variable("text")
        && let Some(path) = view.scope.oversize_files().next()
    {
        let message = format!(
            "{path} is too large to be kept as evidence; if the oracle does not need it, narrow `that`"
        );
        return Err(MissingValue::Fault(Fault::new(
            FaultClass::Resource,
            message,
        )));
    }
    Ok(())
}

/// A judge or program is shown `tools` whatever its oracle reads, and would take a missing call for one not made.
fn require_all_calls(view: &TrialView) -> Result<(), MissingValue> {
    view.require_measured(&Reads::of_variables(["tools"]))
}
