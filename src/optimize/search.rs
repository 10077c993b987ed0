//! Runs the rounds of one optimization, and then has the held-out cases decide on the winner.

use std::sync::Arc;

use super::{
    description,
    goal::Goal,
    measure::{MeasureError, Measurer},
    measurement::Measurement,
    patch::unified_diff,
    pool::{Candidate, CandidatePool},
    prompt,
    proposer::Proposer,
    reply,
    restore::Restorer,
    result::{Optimization, OptimizationDecision, Round, StopReason},
    verdict::{self, Conclusion},
};
use crate::{
    error::Error,
    format::{Contract, Evaluation, FORMAT, Purpose, Request, Split, SplitChoice},
    manifest::Project,
    run::{Event, Observer, Options, require_prices},
    stage::{
        check::{self, PlannedRun},
        digest::{self, SnapshotMode},
        trials::Runners,
    },
};

/// Rounds in a row with no net new passing case, after which no more are paid for.
const PATIENCE: usize = 3;

/// Searches for a better version of the goal's file, and changes nothing in the project.
///
/// `request` names one suite on one runner. The limits in `options` are for all rounds together.
pub fn optimize(
    project: Project,
    request: &Request,
    goal: &Goal,
    options: &Options,
    observer: Observer,
    on_round: &dyn Fn(&Round),
) -> Result<Optimization, Error> {
    let planned = plan_original(project, request)?;
    for warning in &planned.checked.warnings {
        observer(Event::Warning(warning));
    }
    let mut search = CandidateSearch::start(&planned, goal, options, observer)?;
    let conclusion = match search.conclude(on_round) {
        Ok(conclusion) => conclusion,
        Err(MeasureError::Refused(reason) | MeasureError::Unmeasured(reason)) => {
            Conclusion::new(OptimizationDecision::Inconclusive, reason)
        }
        Err(MeasureError::WeakJudge(reason)) => Conclusion::new(OptimizationDecision::Weak, reason),
        Err(MeasureError::Interrupted) => Conclusion::new(
            OptimizationDecision::Interrupted,
            "finished trials and proposals are kept for `--resume`",
        ),
        Err(MeasureError::Fatal(error)) => return Err(error),
    };
    Ok(Optimization {
        decision: conclusion.decision,
        exit: conclusion.decision.exit_status().code(),
        reason: conclusion.reason,
        launches: search.measurer.budget.launches(),
        cost: search.measurer.budget.cost(),
        ..search.result
    })
}

/// Plans the development run of the unchanged project. Every later run shares its frozen workspace.
fn plan_original(project: Project, request: &Request) -> Result<PlannedRun, Error> {
    let request = Request {
        purpose: Purpose::Candidate,
        split: Some(SplitChoice::Dev),
        ..request.clone()
    };
    let digested = digest::run(project, &request, SnapshotMode::Freeze)?;
    let checked = check::validate(digested, &request)?;
    check::plan(checked, &request)
}

struct CandidateSearch<'a> {
    planned: &'a PlannedRun,
    goal: &'a Goal,
    options: &'a Options,
    proposer: Proposer<'a>,
    measurer: Measurer<'a>,
    original: String,
    description_only: bool,
    /// Filled in step by step, so that a search that is cut short still reports what it has paid for.
    result: Optimization,
}

impl<'a> CandidateSearch<'a> {
    fn start(
        planned: &'a PlannedRun,
        goal: &'a Goal,
        options: &'a Options,
        observer: Observer<'a>,
    ) -> Result<Self, Error> {
        let original = goal.original_text(planned)?;
        let description_only =
            goal.keeps_to_description(&planned.plan.evaluations[0].suite, &original)?;
        let runners = Arc::new(Runners::open(planned, &[&goal.proposer]));
        options.interrupt.watch(&runners);
        require_prices(planned, &runners, options)?;
        runners
            .ready(&goal.proposer)
            .map_err(|fault| Error::Environment(format!("the proposer cannot start: {fault}")))?;
        let result = Optimization {
            schema: FORMAT,
            suite: planned.plan.evaluations[0].suite.id.clone(),
            file: goal.file.clone(),
            proposer: goal.proposer.clone(),
            confinement: runners.sandbox().ok().map(|sandbox| sandbox.confinement()),
            ..Optimization::default()
        };
        let measurer = Measurer::new(planned, options, observer)?;
        if runners.secrets.redact(&original) != original {
            return Err(Error::Usage(format!(
                "{} holds the value of a secret, which no proposer may be sent",
                goal.file
            )));
        }
        Ok(Self {
            planned,
            goal,
            options,
            proposer: Proposer {
                planned,
                goal,
                runners,
            },
            measurer,
            original,
            description_only,
            result,
        })
    }

    fn evaluation(&self) -> &'a Evaluation {
        &self.planned.plan.evaluations[0]
    }

    fn contract(&self) -> &'a Contract {
        self.planned.plan.contract(self.evaluation())
    }

    fn conclude(&mut self, on_round: &dyn Fn(&Round)) -> Result<Conclusion, MeasureError> {
        let measured = self.measure_original(Split::Dev)?;
        self.result.before = Some(measured.tally());
        let mut pool = CandidatePool::new(Candidate {
            round: 0,
            text: self.original.clone(),
            measured,
        });
        let stop = self.run_rounds(&mut pool, on_round)?;
        self.result.stopped = Some(stop);
        let Some(winner) = pool.winner() else {
            return Ok(verdict::without_winner(stop, &self.result.rounds));
        };
        if self.description_only {
            return self.judge_winner(pool.original(), winner);
        }
        let mut restorer = Restorer {
            file: &self.goal.file,
            original: pool.original(),
            winner,
            is_live: self.evaluation().live,
            measurer: &mut self.measurer,
        };
        match restorer.run() {
            Ok(None) => self.judge_winner(pool.original(), winner),
            Ok(Some(restored)) => {
                self.result.restored_lines = restored.lines;
                self.judge_winner(pool.original(), &restored.candidate)
            }
            Err(MeasureError::Refused(why)) => Ok(Conclusion::rejected(why)),
            Err(other) => Err(other),
        }
    }

    fn judge_winner(
        &mut self,
        original: &Candidate,
        winner: &Candidate,
    ) -> Result<Conclusion, MeasureError> {
        self.result.winner = Some(winner.round);
        self.result.after = Some(winner.measured.tally());
        let patch = unified_diff(&self.goal.file, &self.original, &winner.text);
        let before = self.measure_original(Split::HeldOut)?;
        let after = match self.measurer.measure(Some(&patch), Split::HeldOut) {
            Ok(measured) => measured,
            Err(MeasureError::Refused(why)) => {
                return Ok(Conclusion::rejected(format!(
                    "on the held-out cases, {why}"
                )));
            }
            Err(other) => return Err(other),
        };
        let held_out = verdict::compare_held_out(&before, &after);
        let evidence = verdict::WinnerEvidence {
            held_out: &held_out,
            is_live: self.evaluation().live,
            quotes_gained_cases: verdict::quotes_gained_cases(
                &self.contract().cases,
                original,
                winner,
            ),
        };
        let conclusion = verdict::of_winner(&evidence);
        self.result.held_out = Some(held_out);
        if conclusion.decision == OptimizationDecision::Accepted {
            self.result.patch = Some(patch);
        }
        Ok(conclusion)
    }

    /// What would only refuse a candidate makes the whole search invalid when the original does it.
    fn measure_original(&mut self, split: Split) -> Result<Measurement, MeasureError> {
        match self.measurer.measure(None, split) {
            Err(MeasureError::Refused(why)) => Err(Error::Invalid(why).into()),
            other => other,
        }
    }

    fn run_rounds(
        &mut self,
        pool: &mut CandidatePool,
        on_round: &dyn Fn(&Round),
    ) -> Result<StopReason, MeasureError> {
        let mut idle_rounds = 0;
        loop {
            if let Some(stop) = self.reason_to_stop(pool, idle_rounds) {
                return Ok(stop);
            }
            let passing_before = pool.most_passing();
            let mut round = Round {
                number: self.result.rounds.len() + 1,
                parent: pool.next_parent(),
                ..Round::default()
            };
            let prompt = prompt::for_round(
                &self.goal.file,
                self.description_only,
                self.contract(),
                pool,
                round.parent,
                &self.result.rounds,
            );
            let reply = self.proposer.ask(&prompt, &mut self.measurer.budget)?;
            if self.options.interrupt.is_set() {
                return Err(MeasureError::Interrupted);
            }
            match &reply {
                Ok(reply) => self.try_reply(reply, &mut round, pool)?,
                Err(fault) => {
                    round.fault = Some(format!("the proposer gave no answer: {}", fault.message))
                }
            }
            on_round(&round);
            self.result.rounds.push(round);
            if reply.is_err() {
                return Ok(StopReason::Proposer);
            }
            if pool.most_passing() > passing_before {
                idle_rounds = 0;
            } else {
                idle_rounds += 1;
            }
        }
    }

    fn reason_to_stop(&self, pool: &CandidatePool, idle_rounds: usize) -> Option<StopReason> {
        let rounds_done = self.result.rounds.len();
        if pool.is_solved() {
            Some(StopReason::AllPass)
        } else if idle_rounds == PATIENCE {
            Some(StopReason::NoProgress)
        } else if self.goal.max_rounds.is_some_and(|most| rounds_done >= most) {
            Some(StopReason::Rounds)
        } else if !self.measurer.budget.affords_round() {
            Some(StopReason::Budget)
        } else {
            None
        }
    }

    /// Offers the reply to the pool, and notes in `round` what became of it. An error ends the search.
    fn try_reply(
        &mut self,
        reply: &str,
        round: &mut Round,
        pool: &mut CandidatePool,
    ) -> Result<(), MeasureError> {
        match self.measure_reply(reply, round.number, pool) {
            Ok(candidate) => {
                let parent = &pool.get(round.parent).measured;
                round.measured = Some(candidate.measured.tally());
                round.gained = candidate.measured.cases_better_than(parent);
                round.lost = parent.cases_better_than(&candidate.measured);
                round.kept = pool.add(candidate);
            }
            Err(MeasureError::Refused(why)) => round.refused = Some(why),
            Err(MeasureError::Unmeasured(why) | MeasureError::WeakJudge(why)) => {
                round.fault = Some(why)
            }
            Err(other) => return Err(other),
        }
        Ok(())
    }

    fn measure_reply(
        &mut self,
        reply: &str,
        round: usize,
        pool: &CandidatePool,
    ) -> Result<Candidate, MeasureError> {
        let text = if self.description_only {
            description::new_file(reply, &self.original)
        } else {
            reply::new_file(reply, &self.original)
        };
        let text = text.map_err(|why| MeasureError::Refused(why.into()))?;
        if pool.has_tried(&text) {
            return Err(MeasureError::Refused(
                "this text has been measured already".into(),
            ));
        }
        let patch = unified_diff(&self.goal.file, &self.original, &text);
        let measured = self.measurer.measure(Some(&patch), Split::Dev)?;
        Ok(Candidate {
            round,
            text,
            measured,
        })
    }
}
