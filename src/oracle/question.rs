//! What scoring needs a judge or a program to answer. The replies become evidence.

use serde_json::Value;

use super::{
    evaluate::{Lack, Ruling, View},
    judge::Rules,
    matcher::{cut, quote, quote_text},
};
use crate::{
    digest::{Digest, Hasher},
    format::{Fault, FaultClass, Observation, Oracle},
};

pub struct Question {
    /// Its key in `Observation::replies`: a digest of what is asked, and of whom.
    /// The stages drop stored replies when that judge's settings or that program's files change.
    pub key: Digest,
    pub asks: QuestionKind,
    pub(super) reading: Reading,
}

pub enum QuestionKind {
    Judge { prompt: String },
    Program { command: Vec<String>, stdin: String },
}

pub(super) enum Reading {
    Judge(Rules),
    /// With the value that the program was asked about, quoted.
    Program(String),
}

impl Question {
    /// Why a reply is no verdict, so that a judge can be asked again.
    pub fn reject(&self, reply: &str) -> Option<String> {
        self.read(reply).err()
    }

    fn read(&self, reply: &str) -> Result<Ruling, String> {
        match &self.reading {
            Reading::Judge(rules) => rules.read(reply),
            Reading::Program(value) => {
                let verdict: Value = serde_json::from_str(reply).unwrap_or_default();
                let pass = verdict
                    .as_bool()
                    .or_else(|| verdict.get("pass")?.as_bool())
                    .ok_or_else(|| {
                        format!(
                            "the oracle program printed {}, not true, false or {{\"pass\": …}}",
                            quote_text(reply.trim())
                        )
                    })?;
                let reason = verdict.get("reason").and_then(Value::as_str);
                Ok(Ruling::of(
                    pass,
                    reason.map_or_else(
                        || value.clone(),
                        |reason| format!("{value} ({})", cut(reason)),
                    ),
                ))
            }
        }
    }

    pub(super) fn ruling(self, observation: &Observation) -> Ruling {
        match observation.replies.get(&self.key) {
            None => Ruling::Ask(self),
            Some(Ok(reply)) => self
                .read(&reply.text)
                .unwrap_or_else(|why| Ruling::Undecided(Fault::new(FaultClass::Judge, why))),
            // `fail_on` is about the target, so it must never see a judge's timeout as one.
            Some(Err(fault)) if super::trial::TARGETS_OWN.contains(&fault.class) => {
                let message = format!("{} gave no verdict: {fault}", self.asked());
                Ruling::Undecided(Fault {
                    class: FaultClass::Judge,
                    message,
                    ..fault.clone()
                })
            }
            Some(Err(fault)) => Ruling::Undecided(fault.clone()),
        }
    }

    pub(super) fn unanswered(&self) -> Fault {
        Fault::new(
            FaultClass::Judge,
            format!("{} has not been asked about this answer", self.asked()),
        )
    }

    fn asked(&self) -> &'static str {
        match self.asks {
            QuestionKind::Judge { .. } => "the judge",
            QuestionKind::Program { .. } => "the oracle program",
        }
    }
}

impl View<'_> {
    pub(super) fn ask_program(
        &self,
        oracle: &Oracle,
        command: &[String],
        value: &Value,
    ) -> Result<Question, Lack> {
        self.all_files_kept(oracle)?;
        let stdin = format!("{}\n", self.scope.clone().with("value", value).to_json());
        let mut key = Hasher::default();
        key.field(Digest::of_json(&command).0).field(&stdin);
        let asks = QuestionKind::Program {
            command: command.to_vec(),
            stdin,
        };
        Ok(Question {
            key: key.finish(),
            asks,
            reading: Reading::Program(quote(value)),
        })
    }

    /// A judge or program may look at any file, unless its oracle names what it is about.
    pub(super) fn all_files_kept(&self, oracle: &Oracle) -> Result<(), Lack> {
        match self.scope.oversize_files().next() {
            Some(path) if oracle.that.source() == "text" => Err(Lack::Fault(Fault::new(
                FaultClass::Resource,
                format!(
                    "{path} is too large to be kept as evidence; if the oracle does not need it, narrow `that`"
                ),
            ))),
            _ => Ok(()),
        }
    }
}
