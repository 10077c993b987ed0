//! Puts a trial's open questions to the judge and to oracle programs.

use std::sync::atomic::Ordering;

use super::{Attempt, Bench};
use crate::{
    format::{Fault, FaultClass, Observation, Oracle, Reply, Usage},
    oracle::{Question, QuestionKind},
    runner,
    stage::Arm,
    store::TrialRecord,
};

impl Attempt<'_> {
    pub(super) fn questions(&self, observation: &Observation) -> Vec<Question> {
        let extra: Vec<&Oracle> = self
            .sheet
            .probe_oracles(self.key.arm)
            .into_iter()
            .flatten()
            .collect();
        let mut questions = match self.key.arm {
            Arm::Calibration => self.sheet.scorer.example_questions(self.key.case as usize),
            _ => self.sheet.scorer.questions(self.case, observation, &extra),
        };
        questions.retain(|question| !observation.replies.contains_key(&question.key));
        questions
    }

    pub(super) fn ask(
        &self,
        question: &Question,
        record: &mut TrialRecord,
    ) -> Result<Reply, Fault> {
        let Bench {
            lab,
            budget,
            checked,
            ..
        } = self.bench;
        let suite = &self.sheet.evaluation.suite;
        let prompt = match &question.asks {
            QuestionKind::Program { command, stdin } => {
                // It sees the clean project: a planted defect must not reach what judges it.
                let reply = runner::run_oracle(
                    lab.sandbox()?,
                    suite,
                    &self.loaded.command_layer(command),
                    command,
                    stdin,
                );
                return match (reply, self.key.arm) {
                    // A program that trips over a hollow answer has not accepted it.
                    (
                        Err(Fault {
                            class: FaultClass::Judge,
                            ..
                        }),
                        Arm::Hollow(_),
                    ) if !self.bench.cancelled.load(Ordering::SeqCst) => Ok(Reply {
                        text: "false".into(),
                        usage: None,
                    }),
                    (reply, _) => reply,
                };
            }
            QuestionKind::Judge { prompt } => prompt,
        };
        let judge = self
            .sheet
            .evaluation
            .judge
            .as_ref()
            .expect("`check` requires a judge for judge oracles");
        let settings = &checked.project.manifest.runners[&judge.name];
        let mut rejection = String::new();
        for _ in 0..=settings.retries {
            let reply = lab.call(&judge.name, |runner, sandbox| {
                budget.admit(false)?;
                let reply = runner.ask(sandbox, prompt, suite.timeout);
                let usage = reply
                    .as_ref()
                    .map_or_else(|fault| fault.usage.as_deref().copied(), |reply| reply.usage);
                budget.charge(
                    usage,
                    (reply.is_ok() && settings.is_live()).then_some(&judge.name),
                );
                record.spent = Usage::total([record.spent, usage]);
                reply
            })?;
            match question.reject(&reply.text) {
                Some(why) => rejection = why,
                None => return Ok(reply),
            }
        }
        Err(Fault::new(
            FaultClass::Judge,
            format!("judge `{}` gave no verdict: {rejection}", judge.name),
        ))
    }
}
