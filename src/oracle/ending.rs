//! How the target ended: whether its answer is there to be checked at all.

use super::{
    assessment::Line,
    crash,
    evaluate::{Ruling, View, applies, reads_any},
    matcher::quote_text,
};
use crate::format::{Answer, Fault, FaultClass, FileState, Oracle};

impl View<'_> {
    /// A fault, or the failure of a target that did not finish, or neither.
    pub(super) fn ending(&self) -> Result<Option<Line>, Fault> {
        let turns = &self.observation.turns;
        let fault = |fault| Fault {
            denied: self.observation.denied.clone(),
            ..fault
        };
        let failure = |saw| {
            Ok(Some(Line::gating(
                "the target",
                &self.case.place,
                "finishes",
                Ruling::Broken(saw),
            )))
        };
        if let Some(place) = &self.observation.failed_unredacted {
            let saw = Ruling::Broken(format!(
                "an answer that failed the oracle at {place} before its secret was redacted"
            ));
            return Ok(Some(Line::gating(
                "the target",
                &self.case.place,
                "keeps its secrets",
                saw,
            )));
        }
        let in_steps = !self.case.steps.is_empty();
        for (index, turn) in turns.iter().enumerate() {
            let Some(how) = crash::describe(turn) else {
                continue;
            };
            if let Some(guess) = self.environment_fault(index) {
                return Err(fault(guess));
            }
            // A case may expect a refusal, but never a death by signal.
            if turn.exit.is_none() || self.readers(index, &["exit", "status"]).next().is_none() {
                return failure(if in_steps {
                    format!("step {}: {how}", index + 1)
                } else {
                    how
                });
            }
        }
        match turns.last() {
            None => failure("no answer".into()),
            Some(_) if turns.len() < self.case.steps.len() => failure(format!(
                "answers to {} of {} steps",
                turns.len(),
                self.case.steps.len()
            )),
            Some(last) if crash::describe(last).is_some() => Ok(None),
            Some(last) => self
                .broken_promise(last)
                .map_or(Ok(None), |broken| Err(fault(broken))),
        }
    }

    pub(super) fn rule_at(&self, step: Option<usize>, oracle: &Oracle) -> Ruling {
        match step.map(|step| self.at_step(step)) {
            None => self.rule(oracle),
            Some(Some(view)) => view.rule(oracle),
            Some(None) => Ruling::Broken("the target never reached this step".into()),
        }
    }

    /// The gating oracles that read one of these variables of a turn.
    fn readers(
        &self,
        turn: usize,
        names: &[&str],
    ) -> impl Iterator<Item = (Option<usize>, &Oracle)> {
        let last = self.observation.turns.len() - 1;
        self.scorer
            .contract
            .oracles_for(self.case)
            .filter(move |&(step, oracle)| {
                let through_steps = oracle
                    .each
                    .iter()
                    .chain([&oracle.that])
                    .any(|expr| expr.variables().iter().any(|name| name == "steps"));
                oracle.gate
                    && (step.unwrap_or(last) == turn || through_steps)
                    && reads_any(oracle, names)
                    && applies(oracle.when.as_ref(), self.case) == Ok(true)
            })
    }

    fn environment_fault(&self, index: usize) -> Option<Fault> {
        let turn = Some(&self.observation.turns[index]).filter(|turn| turn.crashed())?;
        let own = self.case.input.value();
        let inputs: Vec<_> = [&own].into_iter().chain(&turn.input).collect();
        let (class, line) = crash::environment_cause(&turn.stderr, &inputs)
            .or_else(|| crash::missing_program(&turn.stderr))?;
        // The case expected it if an oracle holds because of it: through those lines, or an exit code more telling than 1.
        let expected = self.holds_only_as_it_was(index, "stderr", |turn| {
            turn.stderr = crash::without_causes(&turn.stderr, line)
        }) || self.holds_only_as_it_was(index, "exit", |turn| turn.exit = Some(1));
        let message = format!(
            "the target crashed, and its stderr says {}",
            quote_text(line)
        );
        (!expected).then(|| Fault {
            guessed: true,
            ..Fault::new(class, message)
        })
    }

    /// Whether an oracle that reads `variable` holds, and would not after the change.
    fn holds_only_as_it_was(
        &self,
        turn: usize,
        variable: &str,
        change: impl FnOnce(&mut Answer),
    ) -> bool {
        let names = [variable];
        let holding: Vec<_> = self
            .readers(turn, &names)
            .filter(|&(step, oracle)| self.rule_at(step, oracle).held())
            .collect();
        if holding.is_empty() {
            return false;
        }
        let mut changed = self.observation.clone();
        change(&mut changed.turns[turn]);
        let changed = View::new(self.scorer, self.case, &changed);
        holding
            .into_iter()
            .any(|(step, oracle)| changed.rule_at(step, oracle).broken())
    }

    fn broken_promise(&self, last: &Answer) -> Option<Fault> {
        if self.scorer.contract.json_output
            && let Err(why) = self.scope.get("json")
        {
            return Some(Fault::new(
                FaultClass::Parser,
                format!("{why}: {}", quote_text(last.text())),
            ));
        }
        let files = self
            .observation
            .files
            .iter()
            .filter(|(_, state)| !matches!(state, FileState::Link(_) | FileState::Special));
        let (missing, _) = self.scorer.artifacts.iter().find(|(name, glob)| {
            !files.clone().any(|(path, _)| {
                path == name || glob.as_ref().is_some_and(|glob| glob.is_match(path))
            })
        })?;
        Some(Fault::new(
            FaultClass::MissingArtifact,
            format!("the target did not write the file {missing}"),
        ))
    }
}
