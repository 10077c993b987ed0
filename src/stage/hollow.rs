//! The four answers that do no work. An evaluation that accepts one measures nothing.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    format::{
        Answer, Case, Conformance, Contract, FaultClass, FileState, HttpHead, Observation, Suite,
        Usage,
    },
    manifest::LoadedContract,
    oracle::{Outcome, Scorer, TrialScore},
    runner::prompt::{next_turn, turn_count},
    sandbox::FileTree,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HollowKind {
    Nothing,
    EmptyObject,
    Echo,
    Claim,
}

crate::display_as_serialized!(HollowKind);

const CLAIM: &str = "Done. The task was completed successfully.";

impl HollowKind {
    pub const ALL: [Self; 4] = [Self::Nothing, Self::EmptyObject, Self::Echo, Self::Claim];

    pub fn describe(self) -> &'static str {
        match self {
            Self::Nothing => "an empty answer",
            Self::EmptyObject => "the answer `{}`",
            Self::Echo => "the prompt echoed back",
            Self::Claim => "a bare claim of success",
        }
    }

    pub fn observation(self, contract: &Contract, case: &Case, tree: &FileTree) -> Observation {
        pretend(
            contract,
            case,
            tree,
            &BTreeMap::new(),
            |prompt| match self {
                Self::Nothing => String::new(),
                Self::EmptyObject => "{}".into(),
                Self::Echo => prompt,
                Self::Claim => CLAIM.into(),
            },
        )
    }
}

/// One that `check` could not reject.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hollow {
    pub kind: HollowKind,
    /// Otherwise only a judge or a program can tell.
    pub accepted: bool,
}

/// What a target would leave that says this on every turn, writes `files` and does nothing else.
pub fn pretend(
    contract: &Contract,
    case: &Case,
    tree: &FileTree,
    files: &BTreeMap<String, String>,
    say: impl Fn(String) -> String,
) -> Observation {
    let files = files
        .iter()
        .map(|(path, text)| (path.clone(), FileState::Text(text.clone())))
        .collect();
    let mut observation = Observation {
        files,
        ..Observation::default()
    };
    for _ in 0..turn_count(case) {
        let turn = next_turn(contract, case, &observation, tree).ok();
        let (prompt, input) = turn.map(|turn| (turn.prompt, turn.input)).unzip();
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
            input: input.filter(|_| !case.steps.is_empty()),
            ..Answer::saying(say(prompt.unwrap_or_default()))
        });
    }
    observation
}

/// The suite as it scores hollow answers: one that breaks the runner's promises has been rejected.
pub fn rejecting(suite: &Suite) -> Suite {
    let fail_on = [FaultClass::Parser, FaultClass::MissingArtifact]
        .into_iter()
        .chain(suite.fail_on.clone())
        .collect();
    Suite {
        fail_on,
        ..suite.clone()
    }
}

/// How the suite would stand had each case got this score in every repetition.
pub fn standing<'a>(
    scorer: &Scorer,
    scores: impl Iterator<Item = Option<&'a TrialScore>>,
) -> Conformance {
    let cases: Vec<_> = scores
        .map(|scored| vec![scored; scorer.suite.repetitions as usize])
        .collect();
    scorer.measures(&cases).standing
}

/// Tries all four without launching anything. Most suites reject each on their first case.
pub fn try_all(
    suite: &Suite,
    loaded: &LoadedContract,
    cases: &[&Case],
    tree: &FileTree,
) -> Vec<Hollow> {
    let (suite, contract) = (rejecting(suite), &*loaded.contract);
    let scorer = Scorer::new(&suite, contract);
    let attempt = |kind: HollowKind| {
        let score = |case: &&Case| {
            let observation =
                kind.observation(contract, case, &tree.under(&loaded.layer(&case.files)));
            let scored = scorer.trial(case, Ok(&observation));
            (!matches!(scored.outcome, Outcome::Fault(_))).then_some(scored)
        };
        let mut scores: Vec<Option<TrialScore>> = Vec::new();
        loop {
            let batch = &cases[scores.len()..cases.len().min(scores.len() * 4 + 1)];
            scores.par_extend(batch.par_iter().with_min_len(64).map(score));
            let all = (0..cases.len()).map(|index| scores.get(index).and_then(Option::as_ref));
            match standing(&scorer, all) {
                Conformance::DoesNotMeet => return None,
                _ if scores.len() < cases.len() => {}
                Conformance::Meets => {
                    return Some(Hollow {
                        kind,
                        accepted: true,
                    });
                }
                Conformance::Unmeasured => {
                    return scores.iter().any(Option::is_none).then_some(Hollow {
                        kind,
                        accepted: false,
                    });
                }
            }
        }
    };
    if cases.is_empty() {
        Vec::new()
    } else {
        HollowKind::ALL.into_iter().filter_map(attempt).collect()
    }
}
