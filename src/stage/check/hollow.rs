//! The four built-in answers that do no work. An evaluation that accepts one measures nothing.

use std::collections::BTreeMap;

use rayon::prelude::*;

use crate::{
    format::{
        Answer, Case, Conformance, Contract, FileState, HollowAnswer, HollowKind, HttpHead,
        Observation, Suite, Usage, UserPart,
    },
    ledger::{hollow_conformance, suite_for_hollow_answers},
    manifest::LoadedContract,
    oracle::{Outcome, Scorer, TrialScore},
    runner::prompt::{next_turn, turn_count},
    sandbox::FileTree,
};

const CLAIM: &str = "Done. The task was completed successfully.";

/// What a target would leave that gave this hollow answer.
pub fn observation(
    kind: HollowKind,
    contract: &Contract,
    case: &Case,
    tree: &FileTree,
) -> Observation {
    simulate(
        contract,
        case,
        tree,
        &BTreeMap::new(),
        |prompt| match kind {
            HollowKind::Nothing => String::new(),
            HollowKind::EmptyObject => "{}".into(),
            HollowKind::Echo => prompt,
            HollowKind::Claim => CLAIM.into(),
        },
    )
}

/// What a target would leave that gives `reply` to each prompt, writes `files` and does nothing else.
pub fn simulate(
    contract: &Contract,
    case: &Case,
    tree: &FileTree,
    files: &BTreeMap<String, String>,
    reply: impl Fn(String) -> String,
) -> Observation {
    let files = files
        .iter()
        .map(|(path, text)| (path.clone(), FileState::Text(text.clone())))
        .collect();
    let mut observation = Observation {
        files,
        ..Observation::default()
    };
    for step in 0..turn_count(case) {
        let (prompt, input) = match next_turn(contract, case, &observation, tree) {
            Ok(turn) => (turn.prompt, Some(turn.input)),
            Err(_) => (String::new(), None),
        };
        // It has all the evidence that an adapter could supply, so that no oracle rejects it for a mere absence.
        observation.turns.push(Answer {
            tools: Some(Vec::new()),
            http: Some(HttpHead {
                status: 200,
                ..HttpHead::default()
            }),
            usage: Some(Usage {
                cost: Some(0.0),
                ..Usage::default()
            }),
            input: if case.steps.is_empty() { None } else { input },
            user: contract.user_for(case).map(|_| {
                Box::new(UserPart {
                    done: step + 1 == turn_count(case),
                    ..UserPart::default()
                })
            }),
            ..Answer::saying(reply(prompt))
        });
    }
    observation
}

/// Tries all four on `cases` without launching anything, and returns those that could not be rejected.
pub(super) fn try_all(
    suite: &Suite,
    loaded: &LoadedContract,
    cases: &[&Case],
    tree: &FileTree,
) -> Vec<HollowAnswer> {
    if cases.is_empty() {
        return Vec::new();
    }
    let suite = suite_for_hollow_answers(suite);
    let check = HollowCheck {
        scorer: Scorer::new(&suite, &loaded.contract),
        loaded,
        cases,
        tree,
    };
    HollowKind::ALL
        .into_iter()
        .filter_map(|kind| check.try_answer(kind))
        .collect()
}

struct HollowCheck<'a> {
    scorer: Scorer<'a>,
    loaded: &'a LoadedContract,
    cases: &'a [&'a Case],
    tree: &'a FileTree,
}

impl HollowCheck<'_> {
    /// `None` if the suite rejects the answer.
    ///
    /// Most suites reject it on their first case, and a data set may have a million. So the cases are scored in
    /// batches that grow fourfold, until the thresholds are out of reach whatever the remaining cases would give.
    fn try_answer(&self, kind: HollowKind) -> Option<HollowAnswer> {
        let total = self.cases.len();
        let mut scores: Vec<Option<TrialScore>> = Vec::new();
        loop {
            let batch = &self.cases[scores.len()..total.min(scores.len() * 4 + 1)];
            scores.par_extend(
                batch
                    .par_iter()
                    .with_min_len(64)
                    .map(|case| self.score(kind, case)),
            );
            let so_far = (0..total).map(|position| scores.get(position).and_then(Option::as_ref));
            match hollow_conformance(&self.scorer, so_far) {
                Conformance::DoesNotMeet => return None,
                _ if scores.len() < total => {}
                Conformance::Meets => {
                    return Some(HollowAnswer {
                        kind,
                        accepted: true,
                    });
                }
                Conformance::Unmeasured if scores.iter().any(Option::is_none) => {
                    return Some(HollowAnswer {
                        kind,
                        accepted: false,
                    });
                }
                // It leaves a threshold with nothing to measure, and so can never pass.
                Conformance::Unmeasured => return None,
            }
        }
    }

    /// `None` if only a judge or a program could score it.
    fn score(&self, kind: HollowKind, case: &Case) -> Option<TrialScore> {
        let tree = self.tree.with_layer(&self.loaded.layer(&case.files));
        let observed = observation(kind, self.scorer.contract, case, &tree);
        let score = self.scorer.score_trial(case, Ok(&observed));
        match score.outcome {
            Outcome::Fault(_) => None,
            _ if self.scorer.has_assertion_threshold() && score.fault().is_some() => None,
            _ => Some(score),
        }
    }
}
