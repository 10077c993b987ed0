//! What each node of the DAG does: it calls its stage.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
};

use super::{DagNode, Event, Graph, Observer, Options};
use crate::{
    error::Error,
    format::{
        EvaluationIndex, ProbeIndex, Record,
        result::{RunResult, SuiteResult},
    },
    ledger::{Arm, Closing, Decided, Ledger, TrialKey},
    schedule::TaskOutcome,
    stage::{
        aggregate,
        preflight::Preflight,
        qualify::{self, ProbeTrials, Qualification},
        score,
        trials::{self, Sample, TrialContext},
    },
};

/// A lock for each survey trial that has been asked for.
type SurveyLocks = HashMap<(EvaluationIndex, TrialKey), Arc<Mutex<()>>>;

pub struct NodeRunner<'a> {
    ledger: &'a Ledger<'a>,
    graph: &'a Graph<'a>,
    context: TrialContext<'a>,
    options: &'a Options,
    observer: Observer<'a>,
    preflights: Vec<Preflight<'a>>,
    survey_locks: Mutex<SurveyLocks>,
    /// The results of the score nodes, until the aggregate node takes them.
    suites: Mutex<HashMap<EvaluationIndex, SuiteResult>>,
    result: OnceLock<Result<RunResult, Error>>,
    /// Set if a trial could not be logged, after which nothing more may be spent.
    log_error: OnceLock<Error>,
}

impl<'a> NodeRunner<'a> {
    pub fn new(
        ledger: &'a Ledger<'a>,
        graph: &'a Graph<'a>,
        context: TrialContext<'a>,
        options: &'a Options,
        observer: Observer<'a>,
    ) -> Self {
        Self {
            ledger,
            graph,
            context,
            options,
            observer,
            preflights: ledger.evaluations.iter().map(Preflight::new).collect(),
            survey_locks: Mutex::default(),
            suites: Mutex::default(),
            result: OnceLock::new(),
            log_error: OnceLock::new(),
        }
    }

    pub fn perform(&self, node: DagNode) -> TaskOutcome<DagNode> {
        match node {
            DagNode::Preflight(index) => return self.follow(index, self.preflight(index)),
            DagNode::Qualify(index, probe) => {
                return self.follow(index, self.with_probe(index, probe, has_witness));
            }
            DagNode::Plant(index, probe) => {
                return self.follow(index, self.with_probe(index, probe, has_votes));
            }
            DagNode::Sample(index) => return self.follow(index, self.is_sampled(index)),
            // A trial that ends in a fault is still done. What follows from the fault is for its descendants to say.
            DagNode::Trial(index, key) => self.trial(index, key),
            DagNode::Survey(_) => {}
            DagNode::Score(index) => {
                let suite = self.score(index);
                self.suites
                    .lock()
                    .expect("nothing panics under this lock")
                    .insert(index, suite);
            }
            DagNode::Aggregate => {
                self.result.get_or_init(|| self.aggregate());
            }
        }
        TaskOutcome::Done
    }

    /// The reason why a trial could not be logged, if one could not.
    pub fn log_error(&self) -> Option<&Error> {
        self.log_error.get()
    }

    /// The run's result. Under `--until` the DAG has no aggregate node, so the run is aggregated now, as far as it got.
    pub fn into_result(mut self) -> Result<RunResult, Error> {
        self.result.take().unwrap_or_else(|| self.aggregate())
    }

    /// Turns a decision into the scheduler's terms: go on, block the descendants, or launch these and ask again.
    fn follow(&self, index: EvaluationIndex, decided: Decided<bool>) -> TaskOutcome<DagNode> {
        match decided {
            Ok(true) => TaskOutcome::Done,
            Ok(false) => TaskOutcome::Failed,
            Err(needed) => TaskOutcome::Needs(
                needed
                    .into_iter()
                    .map(|key| self.graph.task(DagNode::Trial(index, key), 1))
                    .collect(),
            ),
        }
    }

    fn preflight(&self, index: EvaluationIndex) -> Decided<bool> {
        let scores = self.ledger.evaluation(index).scores();
        self.preflights[index.position()].run(self.ledger, &scores)
    }

    fn is_sampled(&self, index: EvaluationIndex) -> Decided<bool> {
        let state = self.ledger.evaluation(index);
        let missing = Sample::of(state, &state.scores()).missing;
        if missing.is_empty() {
            Ok(true)
        } else {
            Err(missing)
        }
    }

    fn with_probe(
        &self,
        index: EvaluationIndex,
        probe: ProbeIndex,
        decide: fn(&ProbeTrials) -> Decided<bool>,
    ) -> Decided<bool> {
        let state = self.ledger.evaluation(index);
        let planned = state.evaluation.planned_probe(probe);
        decide(&ProbeTrials::new(
            state,
            &state.scores(),
            self.graph.candidates(index),
            planned,
        ))
    }

    fn trial(&self, index: EvaluationIndex, key: TrialKey) {
        // Two probes can ask for the same survey trial at once. The second waits, and then finds it done.
        let lock = self.survey_lock(index, key);
        let _held = lock.as_deref().map(Mutex::lock);
        let state = self.ledger.evaluation(index);
        if state.scores().get(key).is_some() {
            return;
        }
        if let Err(error) = trials::run(&self.context, state, key) {
            self.log_error.get_or_init(|| error);
            self.options.interrupt.now();
            return;
        }
        if let Some(cost) = self.context.budget.cost() {
            (self.observer)(Event::Spent(cost));
        }
        (self.observer)(Event::Trial { state, key });
    }

    fn survey_lock(&self, index: EvaluationIndex, key: TrialKey) -> Option<Arc<Mutex<()>>> {
        if !matches!(key.arm, Arm::Survey(_)) {
            return None;
        }
        let mut locks = self
            .survey_locks
            .lock()
            .expect("nothing panics under this lock");
        Some(locks.entry((index, key)).or_default().clone())
    }

    fn score(&self, index: EvaluationIndex) -> SuiteResult {
        score::run(
            self.ledger,
            self.ledger.evaluation(index),
            self.graph.candidates(index),
        )
    }

    /// Closes the log, so that the result can carry its seal, and joins the suites' results.
    fn aggregate(&self) -> Result<RunResult, Error> {
        let plan = self.ledger.plan;
        let log = self.context.log;
        let closing = Closing {
            interrupted: self.options.interrupt.is_set(),
            duration_ms: self.context.planned.checked.clock.elapsed_ms(),
        };
        log.append(&Record::Closed {
            interrupted: closing.interrupted,
            duration_ms: closing.duration_ms,
        })?;
        if plan.evaluations.iter().any(|evaluation| evaluation.live) {
            log.sync()?;
        }
        log.finish_syncing()?;
        let mut scored = self.suites.lock().expect("nothing panics under this lock");
        let indexes = (0..plan.evaluations.len()).map(EvaluationIndex::new);
        let suites =
            indexes.map(|index| scored.remove(&index).unwrap_or_else(|| self.score(index)));
        Ok(aggregate::run(
            self.ledger,
            suites.collect(),
            closing,
            Some(log.chain()),
        ))
    }
}

fn has_witness(trials: &ProbeTrials) -> Decided<bool> {
    Ok(matches!(qualify::run(trials)?, Qualification::Witness(_)))
}

fn has_votes(trials: &ProbeTrials) -> Decided<bool> {
    let Qualification::Witness(witness) = qualify::run(trials)? else {
        return Ok(false);
    };
    trials.votes(witness)?;
    Ok(true)
}
