//! The candidates that are worth rewriting, and the choice of a winner.
//!
//! Always to rewrite the best candidate gets stuck: a version that mends one hard case and breaks two easy ones is
//! thrown away, though the next round might have kept the gain and mended the rest. So the pool is a Pareto front over
//! the development cases. A candidate is a member while it has the top score on some case, and no other dominates it.
//! Of two that are equal on every case the earlier dominates, so the pool always has a member and never has twins.
//!
//! Members take turns as the parent. The winner is chosen apart from that, among all that were ever measured.
//! Membership is worked out anew on each call, since a search has only a few candidates.

use std::cmp::Reverse;

use super::measurement::Measurement;

/// One version of the file.
pub struct Candidate {
    /// The round that proposed it, or 0 for the original.
    pub round: usize,
    pub text: String,
    /// How it did on the development cases.
    pub measured: Measurement,
}

/// Orders candidates by these fields in turn. The greater is the better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CandidateRank {
    passing_cases: usize,
    passed_trials: u32,
    earliness: Reverse<usize>,
}

impl Candidate {
    fn rank(&self) -> CandidateRank {
        CandidateRank {
            passing_cases: self.measured.passing_cases(),
            passed_trials: self.measured.passed_trials(),
            earliness: Reverse(self.round),
        }
    }

    /// Whether it does at least as well on every case, and ranks higher.
    fn dominates(&self, other: &Self) -> bool {
        let mut cases = self.measured.cases.iter().zip(&other.measured.cases);
        cases.all(|(own, others)| own.passed >= others.passed) && self.rank() > other.rank()
    }
}

pub struct CandidatePool {
    /// Every candidate that was measured, member or not, in order. The first is the original.
    candidates: Vec<Candidate>,
    /// The parent of each round so far, by the round that proposed that parent.
    parents: Vec<usize>,
}

impl CandidatePool {
    pub fn new(original: Candidate) -> Self {
        Self {
            candidates: vec![original],
            parents: Vec::new(),
        }
    }

    pub fn original(&self) -> &Candidate {
        &self.candidates[0]
    }

    pub fn get(&self, round: usize) -> &Candidate {
        self.candidates
            .iter()
            .find(|candidate| candidate.round == round)
            .expect("a parent was measured")
    }

    pub fn has_tried(&self, text: &str) -> bool {
        self.candidates
            .iter()
            .any(|candidate| candidate.text == text)
    }

    /// Records a candidate, and says whether it has become a member.
    pub fn add(&mut self, candidate: Candidate) -> bool {
        let round = candidate.round;
        self.candidates.push(candidate);
        self.is_member(self.get(round))
    }

    pub fn members(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates
            .iter()
            .filter(|candidate| self.is_member(candidate))
    }

    fn is_member(&self, candidate: &Candidate) -> bool {
        let mut cases = candidate.measured.cases.iter().enumerate();
        let leads_on_a_case = cases.any(|(position, case)| case.passed == self.top_score(position));
        leads_on_a_case
            && !self
                .candidates
                .iter()
                .any(|other| other.dominates(candidate))
    }

    /// The most trials that any candidate passed in one case.
    fn top_score(&self, case_position: usize) -> u32 {
        self.candidates
            .iter()
            .map(|each| each.measured.cases[case_position].passed)
            .max()
            .unwrap_or(0)
    }

    /// Picks the member that has been a parent least often, and of those the best. It is named by its round.
    pub fn next_parent(&mut self) -> usize {
        let next = self
            .members()
            .max_by_key(|member| (Reverse(self.turns_as_parent(member)), member.rank()));
        let round = next.map_or(0, |member| member.round);
        self.parents.push(round);
        round
    }

    fn turns_as_parent(&self, member: &Candidate) -> usize {
        self.parents
            .iter()
            .filter(|parent| **parent == member.round)
            .count()
    }

    /// The best of the candidates that meet every threshold that the original does.
    fn best(&self) -> &Candidate {
        let original = self.original();
        self.candidates
            .iter()
            .filter(|each| {
                each.measured
                    .thresholds_lost_since(&original.measured)
                    .is_empty()
            })
            .max_by_key(|each| each.rank())
            .unwrap_or(original)
    }

    pub fn most_passing(&self) -> usize {
        self.best().measured.passing_cases()
    }

    pub fn is_solved(&self) -> bool {
        self.most_passing() == self.original().measured.cases.len()
    }

    /// The best candidate, if more cases pass with it than with the original.
    pub fn winner(&self) -> Option<&Candidate> {
        let best = self.best();
        let is_better = best.measured.passing_cases() > self.original().measured.passing_cases();
        is_better.then_some(best)
    }
}
