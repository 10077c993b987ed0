//! The candidates worth rewriting: each is best on some case, and none is outdone by another on every case.

use std::cmp::Reverse;

use super::measure::Measurement;

pub struct Candidate {
    /// 0 for the original.
    pub round: usize,
    pub text: String,
    /// On the development cases.
    pub measured: Measurement,
}

pub struct Pool {
    /// Every one that was measured, in order.
    candidates: Vec<Candidate>,
    /// The parent of each round so far.
    parents: Vec<usize>,
}

impl Candidate {
    fn passed(&self) -> impl Iterator<Item = u32> {
        self.measured.cases.iter().map(|case| case.passed)
    }

    /// Of equals, the earlier is better.
    fn rank(&self) -> (usize, u32, Reverse<usize>) {
        let tally = self.measured.tally();
        (tally.passing, tally.passed_trials, Reverse(self.round))
    }

    fn outdoes(&self, other: &Self) -> bool {
        self.passed()
            .zip(other.passed())
            .all(|(own, others)| own >= others)
            && self.rank() > other.rank()
    }
}

impl Pool {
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

    /// Whether it stays.
    pub fn add(&mut self, candidate: Candidate) -> bool {
        let round = candidate.round;
        self.candidates.push(candidate);
        self.members().any(|member| member.round == round)
    }

    pub fn members(&self) -> impl Iterator<Item = &Candidate> {
        let top = |case: usize| {
            self.candidates
                .iter()
                .map(|each| each.measured.cases[case].passed)
                .max()
        };
        self.candidates.iter().filter(move |candidate| {
            candidate
                .passed()
                .enumerate()
                .any(|(case, passed)| Some(passed) == top(case))
                && !self.candidates.iter().any(|other| other.outdoes(candidate))
        })
    }

    /// Members take turns, the best first, so that one with a rare strength gets built on too.
    pub fn next_parent(&mut self) -> usize {
        let turns = |member: &Candidate| {
            self.parents
                .iter()
                .filter(|parent| **parent == member.round)
                .count()
        };
        let next = self
            .members()
            .max_by_key(|member| (Reverse(turns(member)), member.rank()));
        let round = next.map_or(0, |member| member.round);
        self.parents.push(round);
        round
    }

    /// The best of those that meet every threshold that the original does.
    fn best(&self) -> &Candidate {
        let holds = |each: &&Candidate| {
            each.measured
                .thresholds_lost_since(&self.original().measured)
                .is_empty()
        };
        self.candidates
            .iter()
            .filter(holds)
            .max_by_key(|candidate| candidate.rank())
            .unwrap_or(self.original())
    }

    pub fn most_passing(&self) -> usize {
        self.best().measured.tally().passing
    }

    pub fn is_solved(&self) -> bool {
        self.most_passing() == self.original().measured.cases.len()
    }

    pub fn winner(&self) -> Option<&Candidate> {
        (self.most_passing() > self.original().measured.tally().passing).then(|| self.best())
    }
}
