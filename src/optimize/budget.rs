//! Holds `--max-launches` and `--max-cost` across all the runs and proposals of one optimization.
//!
//! A winner is worth nothing until the held-out cases have judged it, so every round leaves room for their two runs.

use crate::{error::Error, format::Split, run::Options};

pub struct SearchBudget<'a> {
    options: &'a Options,
    /// The most launches that one run of the development cases takes.
    round_launches: u64,
    /// The most launches that the original and the winner together take on the held-out cases.
    reserved_launches: u64,
    launches: u64,
    run_cost: f64,
    proposal_cost: f64,
    dearest_proposal: f64,
    /// A live proposer answered without a cost, so there is no telling what another round would spend.
    has_unpriced_proposal: bool,
}

impl<'a> SearchBudget<'a> {
    /// Takes the launches of one run of each split, and refuses a limit that would allow no round.
    pub fn new(
        options: &'a Options,
        round_launches: u64,
        held_out_launches: u64,
    ) -> Result<Self, Error> {
        let reserved_launches = 2 * held_out_launches;
        let least = 2 * round_launches + reserved_launches;
        if options.max_launches.is_some_and(|most| most < least) {
            return Err(Error::Usage(format!(
                "--max-launches must be at least {least}: {round_launches} for the original, {round_launches} for \
                 each round, and {reserved_launches} for the held-out cases"
            )));
        }
        Ok(Self {
            options,
            round_launches,
            reserved_launches,
            launches: 0,
            run_cost: 0.0,
            proposal_cost: 0.0,
            dearest_proposal: 0.0,
            has_unpriced_proposal: false,
        })
    }

    pub fn launches(&self) -> u64 {
        self.launches
    }

    /// The dollars spent, if anything reported a cost.
    pub fn cost(&self) -> Option<f64> {
        let total = self.run_cost + self.proposal_cost;
        (total > 0.0).then_some(total)
    }

    pub fn charge_run(&mut self, launches: u64, cost: f64) {
        self.launches += launches;
        self.run_cost += cost;
    }

    pub fn charge_proposal(&mut self, cost: f64) {
        self.proposal_cost += cost;
        self.dearest_proposal = self.dearest_proposal.max(cost);
    }

    pub fn note_unpriced_proposal(&mut self) {
        self.has_unpriced_proposal = true;
    }

    /// Whether one more proposal and its run would leave room for the held-out cases.
    pub fn affords_round(&self) -> bool {
        let is_unknown = self.options.max_cost.is_some() && self.has_unpriced_proposal;
        !is_unknown && self.affords_run_and(self.dearest_proposal)
    }

    /// Whether one more run of the development cases would leave that room.
    pub fn affords_run(&self) -> bool {
        self.affords_run_and(0.0)
    }

    fn affords_run_and(&self, dollars: f64) -> bool {
        let needed = self.round_launches + self.reserved_launches;
        let has_launches = self
            .options
            .max_launches
            .is_none_or(|most| self.launches + needed <= most);
        has_launches
            && self
                .dollars_left_after(needed)
                .is_none_or(|left| left > dollars)
    }

    /// The options for one run, whose limits are what is left of the whole.
    pub fn options_for(&self, split: Split) -> Options {
        let reserve = match split {
            Split::Dev => self.reserved_launches,
            Split::HeldOut => 0,
        };
        Options {
            max_launches: self
                .options
                .max_launches
                .map(|most| most.saturating_sub(self.launches + reserve)),
            max_cost: self.dollars_left_after(reserve).map(|left| left.max(0.0)),
            ..self.options.clone()
        }
    }

    /// The dollars that would be left after more launches at the mean price so far, if there is a limit.
    fn dollars_left_after(&self, more_launches: u64) -> Option<f64> {
        let price = self.run_cost / self.launches.max(1) as f64;
        let spent = self.run_cost + self.proposal_cost + price * more_launches as f64;
        Some(self.options.max_cost? - spent)
    }
}
