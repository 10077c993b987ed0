//! Tables for the decisions that need no run: the pool, and the verdict.

use serde_json::json;

use super::{
    measurement::{MeasuredCase, Measurement},
    pool::{Candidate, CandidatePool},
    result::{OptimizationDecision::*, Round, StopReason},
    verdict::{self, WinnerEvidence},
};
use crate::format::Case;

/// Cases `c0`, `c1` and so on, each with this many passed trials out of two.
fn measured(passed: &[u32]) -> Measurement {
    let cases = passed
        .iter()
        .enumerate()
        .map(|(position, passed)| MeasuredCase {
            id: format!("c{position}"),
            passed: *passed,
            failure: None,
        })
        .collect();
    Measurement {
        run: String::new(),
        repetitions: 2,
        cases,
        thresholds_met: Default::default(),
    }
}

fn candidate(round: usize, passed: &[u32]) -> Candidate {
    Candidate {
        round,
        text: format!("round {round}"),
        measured: measured(passed),
    }
}

fn pool_of(scores: &[[u32; 3]]) -> CandidatePool {
    let mut pool = CandidatePool::new(candidate(0, &scores[0]));
    for (round, passed) in scores.iter().enumerate().skip(1) {
        pool.add(candidate(round, passed));
    }
    pool
}

#[test]
fn the_pool_keeps_each_candidate_that_leads_somewhere_and_is_not_dominated() {
    let table = [
        (
            "better everywhere",
            vec![[2, 0, 0], [2, 2, 0]],
            vec![1],
            Some(1),
        ),
        ("worse", vec![[2, 2, 0], [2, 0, 0]], vec![0], None),
        ("a twin", vec![[2, 0, 0], [2, 0, 0]], vec![0], None),
        (
            "a rare strength",
            vec![[2, 2, 0], [0, 0, 2]],
            vec![0, 1],
            None,
        ),
        (
            "leads nowhere",
            vec![[2, 0, 0], [0, 2, 2], [1, 1, 1]],
            vec![0, 1],
            Some(1),
        ),
        (
            "more trials, no more cases",
            vec![[2, 0, 0], [2, 1, 1]],
            vec![1],
            None,
        ),
        (
            "equal ranks",
            vec![[0, 0, 0], [2, 0, 0], [0, 2, 0]],
            vec![1, 2],
            Some(1),
        ),
    ];
    for (name, scores, members, winner) in table {
        let pool = pool_of(&scores);
        let rounds: Vec<_> = pool.members().map(|member| member.round).collect();
        assert_eq!(rounds, members, "{name}");
        assert_eq!(pool.winner().map(|best| best.round), winner, "{name}");
    }
}

#[test]
fn members_take_turns_as_the_parent_starting_with_the_best() {
    let mut pool = pool_of(&[[0, 0, 2], [2, 2, 0]]);
    let parents: Vec<_> = (0..4).map(|_| pool.next_parent()).collect();
    assert_eq!(parents, [1, 0, 1, 0]);
}

#[test]
fn a_candidate_that_loses_a_threshold_cannot_win() {
    let mut original = candidate(0, &[2, 0]);
    original.measured.thresholds_met.insert("recall".into());
    let mut pool = CandidatePool::new(original);
    assert!(pool.add(candidate(1, &[2, 2])));
    assert!(pool.winner().is_none());
    assert!(!pool.is_solved());
}

#[test]
fn the_held_out_cases_decide_on_the_winner() {
    // The trials passed before and after, whether the suite is live, and whether the winner quotes its cases.
    let table = [
        ([2, 0], [2, 2], false, false, Accepted, "improved too"),
        ([2, 0], [2, 0], false, false, Accepted, "no worse"),
        ([2, 0], [1, 2], false, false, Rejected, "got worse: c0"),
        ([2, 0], [1, 2], true, false, Accepted, "improved too"),
        ([2, 1], [0, 2], true, false, Rejected, "got worse: c0"),
        ([2, 0], [2, 0], false, true, Rejected, "quotes"),
        ([2, 0], [2, 1], false, true, Accepted, "improved too"),
        ([2, 2], [2, 2], false, true, Accepted, "no worse"),
    ];
    for (before, after, is_live, quotes_gained_cases, decision, reason) in table {
        let held_out = verdict::compare_held_out(&measured(&before), &measured(&after));
        let conclusion = verdict::of_winner(&WinnerEvidence {
            held_out: &held_out,
            is_live,
            quotes_gained_cases,
        });
        assert_eq!(conclusion.decision, decision, "{before:?} to {after:?}");
        assert!(conclusion.reason.contains(reason), "{}", conclusion.reason);
    }
}

#[test]
fn a_lost_held_out_threshold_rejects_even_a_gain() {
    let mut before = measured(&[0]);
    before.thresholds_met.insert("recall".into());
    let conclusion = verdict::of_winner(&WinnerEvidence {
        held_out: &verdict::compare_held_out(&before, &measured(&[2])),
        is_live: false,
        quotes_gained_cases: false,
    });
    assert_eq!(conclusion.decision, Rejected);
    assert_eq!(
        conclusion.reason,
        "the held-out cases no longer meet recall"
    );
}

#[test]
fn a_winner_quotes_its_cases_only_if_it_quotes_all_that_it_gained() {
    let cases: Vec<Case> = serde_json::from_value(json!([
        { "id": "c0", "input": { "words": [" crash "], "note": "" } },
        { "id": "c1", "input": 42 },
    ]))
    .unwrap();
    let original = candidate(0, &[0, 0]);
    let table = [
        ("crash and 42", [2, 2], true),
        ("crash", [2, 2], false),
        ("crash", [2, 0], true),
        ("a general rule", [2, 0], false),
    ];
    for (text, passed, expected) in table {
        let winner = Candidate {
            text: text.into(),
            ..candidate(1, &passed)
        };
        assert_eq!(
            verdict::quotes_gained_cases(&cases, &original, &winner),
            expected,
            "{text}"
        );
    }
}

#[test]
fn without_a_winner_an_unmeasured_round_leaves_it_open() {
    let faulty = Round {
        fault: Some("timeout".into()),
        ..Round::default()
    };
    let table = [
        (StopReason::AllPass, vec![], NothingToImprove),
        (StopReason::Budget, vec![], Inconclusive),
        (StopReason::Budget, vec![Round::default()], NoImprovement),
        (
            StopReason::NoProgress,
            vec![Round::default()],
            NoImprovement,
        ),
        (
            StopReason::Rounds,
            vec![faulty, Round::default()],
            Inconclusive,
        ),
    ];
    for (stop, rounds, decision) in table {
        assert_eq!(
            verdict::without_winner(stop, &rounds).decision,
            decision,
            "{stop:?}"
        );
    }
}
