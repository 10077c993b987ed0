//! Scores one trial: the crash rules, the runner's promises, then every oracle and metric.

use super::{
    Outcome, Question, QuestionKind, Scorer, TrialScore,
    assessment::{Assessment, Line, Subject},
    crash,
    evaluate::{Ruling, View, applies, reads_any},
    matcher::cut,
};
use crate::{
    digest::{Digest, Hasher},
    format::{Case, Check, Fault, FaultClass, Observation, Oracle},
};

/// The faults that `fail_on` can lay at the target's door.
pub const TARGETS_OWN: [FaultClass; 4] = [
    FaultClass::Timeout,
    FaultClass::Resource,
    FaultClass::Parser,
    FaultClass::MissingArtifact,
];

impl Scorer<'_> {
    /// Applies `fail_on`, `output`, `artifacts`, the crash rules and every oracle. A question with no reply is a `judge` fault.
    pub fn trial(&self, case: &Case, evidence: Result<&Observation, &Fault>) -> TrialScore {
        let Assessment {
            fault,
            lines,
            tallies,
            stable,
        } = self.assess(case, evidence);
        let denied = evidence.map_or_else(|fault| &fault.denied, |observation| &observation.denied);
        let gating = || lines.iter().filter(|line| line.gate);
        let failure = gating()
            .find(|line| line.ruling.broken())
            .and_then(|line| line.check(denied));
        let undecided = || {
            gating().find_map(|line| match &line.ruling {
                Ruling::Undecided(fault) => Some(fault.clone()),
                Ruling::Ask(question) => Some(question.unanswered()),
                _ => None,
            })
        };
        let outcome = match (fault, failure) {
            (Some(fault), _) => Outcome::Fault(fault.into()),
            (None, Some(check)) => Outcome::Failed(check.into()),
            (None, None) => {
                undecided().map_or(Outcome::Passed, |fault| Outcome::Fault(fault.into()))
            }
        };
        let held: Vec<u8> = lines.iter().map(|line| line.ruling.held().into()).collect();
        TrialScore {
            stable: stable.unwrap_or(1 + u64::from(matches!(outcome, Outcome::Passed))),
            outcome,
            answer: evidence.map_or_else(|fault| Digest::of_json(&fault.class), answer_digest),
            checks: Digest::of(held).number(),
            tallies: tallies.into(),
        }
    }

    /// Every check of a trial, for reports.
    pub fn checks(&self, case: &Case, observation: &Observation) -> Vec<Check> {
        self.assess(case, Ok(observation))
            .lines
            .iter()
            .filter_map(|line| line.check(&observation.denied))
            .collect()
    }

    /// What must still be asked before `trial` and `holds` (for the `extra` oracles) can decide; nothing
    /// that cannot change the result. Call again after the replies are stored, until it is empty.
    pub fn questions(
        &self,
        case: &Case,
        observation: &Observation,
        extra: &[&Oracle],
    ) -> Vec<Question> {
        let mut all = self
            .contract
            .oracles_for(case)
            .map(|(_, oracle)| oracle)
            .chain(extra.iter().copied());
        if !all.any(Oracle::needs_reply) {
            return Vec::new();
        }
        let Assessment {
            fault: None, lines, ..
        } = self.assess(case, Ok(observation))
        else {
            return Vec::new();
        };
        let decided = lines.iter().any(|line| line.gate && line.ruling.broken());
        let (mut questions, mut gating) = (Vec::new(), Vec::new());
        let extra = extra
            .iter()
            .map(|oracle| (false, self.rule_alone(oracle, case, observation)));
        for (gate, ruling) in lines
            .into_iter()
            .map(|line| (line.gate, line.ruling))
            .chain(extra)
        {
            if let Ruling::Ask(question) = ruling {
                if gate { &mut gating } else { &mut questions }.push(question);
            }
        }
        // One at a time and programs first, since any of them may decide the trial.
        let next = gating
            .into_iter()
            .min_by_key(|question| matches!(question.asks, QuestionKind::Judge { .. }));
        questions.extend(next.filter(|_| !decided));
        questions.sort_by_key(|question| question.key);
        questions.dedup_by_key(|question| question.key);
        questions
    }

    /// One oracle alone, such as a `signature`.
    pub fn holds(
        &self,
        oracle: &Oracle,
        case: &Case,
        observation: &Observation,
    ) -> Result<bool, Fault> {
        match self.rule_alone(oracle, case, observation) {
            Ruling::Undecided(fault) => Err(fault),
            Ruling::Ask(question) => Err(question.unanswered()),
            ruling => Ok(ruling.held()),
        }
    }

    fn rule_alone(&self, oracle: &Oracle, case: &Case, observation: &Observation) -> Ruling {
        let crashed = observation.last().and_then(crash::describe);
        match (applies(oracle.when.as_ref(), case), crashed) {
            (Ok(true), Some(how)) if !reads_any(oracle, &["exit", "status", "stderr"]) => {
                Ruling::Broken(how)
            }
            (Ok(true), _) => {
                View::new(self, case, observation).with_findings(|view, _| view.rule(oracle))
            }
            _ => Ruling::Broken("its `when` does not hold".into()),
        }
    }

    fn assess(&self, case: &Case, evidence: Result<&Observation, &Fault>) -> Assessment {
        let seen = evidence.map(|observation| View::new(self, case, observation));
        let stopped = seen
            .as_ref()
            .map_err(|&fault| fault.clone())
            .and_then(View::ending);
        let failure = match stopped {
            Ok(failure) => failure,
            Err(fault) if self.suite.fail_on.contains(&fault.class) => {
                let expected = format!("causes no {} fault", fault.class);
                Some(Line::gating(
                    "the target",
                    &case.place,
                    &expected,
                    Ruling::Broken(cut(&fault.message)),
                ))
            }
            Err(fault) => {
                return Assessment {
                    fault: Some(fault),
                    ..Assessment::default()
                };
            }
        };
        let mut assessment = Assessment::default();
        match (failure, &seen) {
            (None, Ok(view)) => assessment.examine(view, Subject::Finished),
            // What a crashed target left earns nothing, so it is measured as if it had given no answer.
            (failure, _) => {
                assessment.lines.extend(failure);
                let nothing = Observation::default();
                assessment.examine(
                    &View::new(self, case, &nothing),
                    Subject::Unfinished(seen.as_ref().ok()),
                );
            }
        }
        for line in &mut assessment.lines {
            if let Ruling::Undecided(fault) = &line.ruling
                && self.suite.fail_on.contains(&fault.class)
            {
                line.ruling = Ruling::Broken(cut(&fault.to_string()));
            }
        }
        assessment
    }
}

fn answer_digest(observation: &Observation) -> Digest {
    let mut hasher = Hasher::default();
    for turn in &observation.turns {
        let calls: Vec<_> = turn
            .tools
            .iter()
            .flatten()
            .map(|call| (&call.name, &call.input))
            .collect();
        let rest = (
            turn.exit,
            turn.status(),
            &turn.structured,
            turn.http.as_ref().map(|head| head.status),
            calls,
        );
        hasher.field(turn.text()).field(Digest::of_json(&rest).0);
    }
    hasher
        .field(Digest::of_json(&(&observation.files, &observation.deleted)).0)
        .finish()
}
