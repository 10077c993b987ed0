//! Compiles a plan into the DAG that the scheduler runs.
//!
//! The digest and check stages have run by now, since they are what made the plan. For each evaluation, the rest is:
//!
//! ```text
//! preflight ─┬─► clean trials of probes' candidates ─► qualify ─► plant ─┬─► score ─► aggregate
//!            └─► the other clean trials, and the second arm's ─► sample ─┘
//! ```
//!
//! Only the first `repetitions` of each case are known in advance. Preflight, qualify, plant and sample ask for theirs as they go.

use std::collections::HashMap;

use petgraph::graph::{DiGraph, NodeIndex};

use crate::{
    format::{Evaluation, EvaluationIndex, ProbeIndex, Stage, declared_runner_name},
    ledger::{Arm, EvaluationState, Ledger, TrialKey},
    manifest::{Manifest, RunnerSettings},
    schedule::{self, Lane, LaneId, Lanes, Task},
    stage::qualify::{self, Candidates},
};

/// Calls in flight for each live runner, unless `-j` or `concurrency` says otherwise.
const LIVE_CALLS: usize = 8;
/// The costs of a launch, which only set the order: a live one takes far longer, so live suites start first.
const LOCAL_LAUNCH: u32 = 1;
const LIVE_LAUNCH: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DagNode {
    Preflight(EvaluationIndex),
    /// Joins the clean trials that some probes share, so that the edges grow with trials plus probes, not their product.
    Survey(EvaluationIndex),
    /// Finds the probe's witness.
    Qualify(EvaluationIndex, ProbeIndex),
    /// Has the probe's fresh trials run on its witness.
    Plant(EvaluationIndex, ProbeIndex),
    Trial(EvaluationIndex, TrialKey),
    /// Has more trials run where noise leaves something undecided. Only a live suite has it.
    Sample(EvaluationIndex),
    Score(EvaluationIndex),
    Aggregate,
}

impl DagNode {
    pub fn stage(self) -> Stage {
        match self {
            Self::Preflight(_) => Stage::Preflight,
            Self::Survey(_) | Self::Qualify(..) => Stage::Qualify,
            Self::Plant(..) | Self::Trial(..) | Self::Sample(_) => Stage::Trials,
            Self::Score(_) => Stage::Score,
            Self::Aggregate => Stage::Aggregate,
        }
    }

    /// The node's name in `trialrun plan`.
    pub fn label(self, ledger: &Ledger) -> String {
        let (verb, index, probe) = match self {
            Self::Aggregate => return self.stage().to_string(),
            Self::Trial(index, key) => {
                return format!("trial {}", ledger.evaluation(index).name(key));
            }
            Self::Preflight(index) => ("preflight", index, None),
            Self::Survey(index) => ("survey", index, None),
            Self::Qualify(index, probe) => ("qualify", index, Some(probe)),
            Self::Plant(index, probe) => ("plant", index, Some(probe)),
            Self::Sample(index) => ("sample", index, None),
            Self::Score(index) => ("score", index, None),
        };
        let state = ledger.evaluation(index);
        let suite = &state.evaluation.suite.id;
        let runner = &state.evaluation.runner.name;
        match probe {
            Some(probe) => format!("{verb} {suite}/{} on {runner}", state.probe(probe).id),
            None => format!("{verb} {suite} on {runner}"),
        }
    }
}

pub struct Graph<'a> {
    pub dag: DiGraph<Task<DagNode>, ()>,
    pub(super) lanes: Lanes,
    /// The most calls at once for each runner whose lane is wider than that, for the sake of a judge.
    pub(super) call_limits: Vec<(String, usize)>,
    /// The lane of the nodes that only decide, and launch nothing.
    deciding_lane: LaneId,
    /// The lane of each evaluation's trials.
    trial_lanes: Vec<LaneId>,
    /// The ranked candidates of each evaluation's probes. Their order is also that of the first clean trials.
    candidates: Vec<Candidates<'a>>,
}

impl<'a> Graph<'a> {
    /// `jobs` is the value of `-j`.
    pub fn compile(ledger: &Ledger<'a>, manifest: &Manifest, jobs: Option<usize>) -> Self {
        let cores = schedule::cores();
        let mut lanes = Lanes::new(jobs.unwrap_or(cores));
        let deciding_lane = lanes.add(Lane {
            limit: cores,
            shared: false,
        });
        let has_several_models = ledger.plan.request.models().len() > 1;
        let mut lanes_by_runner = HashMap::new();
        let mut trial_lanes = Vec::new();
        let mut call_limits = Vec::new();
        for evaluation in &ledger.plan.evaluations {
            let runner = pacing_runner(evaluation, manifest);
            // The models of one runner share its `concurrency`, and only their common lane can hold them to that.
            let lane = lanes_by_runner
                .entry(declared_runner_name(&runner.name))
                .or_insert_with(|| {
                    let mut lane = lane_for(evaluation, runner, jobs, cores);
                    let for_judge = widest_judge(runner, &ledger.plan.evaluations, manifest);
                    if for_judge > lane.limit && !has_several_models {
                        call_limits.push((runner.name.clone(), lane.limit));
                        lane = Lane {
                            limit: for_judge,
                            shared: jobs.is_some(),
                        };
                    }
                    lanes.add(lane)
                });
            trial_lanes.push(*lane);
        }
        let mut graph = Self {
            dag: DiGraph::new(),
            lanes,
            call_limits,
            deciding_lane,
            trial_lanes,
            candidates: Vec::new(),
        };

        let request = &ledger.plan.request;
        if request.reaches(Stage::Preflight) {
            let mut scores = Vec::new();
            for state in &ledger.evaluations {
                scores.extend(graph.add_evaluation(state));
            }
            if request.reaches(Stage::Aggregate) {
                graph.add(DagNode::Aggregate, 0, &scores);
            }
        }
        graph
    }

    pub(super) fn candidates(&self, index: EvaluationIndex) -> &Candidates<'a> {
        &self.candidates[index.position()]
    }

    /// The most trials of one runner that could be under way at once.
    pub(super) fn width(&self) -> usize {
        let mut trials = HashMap::<LaneId, usize>::new();
        for task in self
            .dag
            .node_weights()
            .filter(|task| matches!(task.job, DagNode::Trial(..)))
        {
            *trials.entry(task.lane).or_default() += 1;
        }
        trials
            .into_iter()
            .map(|(lane, count)| self.lanes.room(lane).min(count))
            .max()
            .unwrap_or(0)
    }

    pub(super) fn task(&self, node: DagNode, cost: u32) -> Task<DagNode> {
        let lane = match node {
            DagNode::Trial(index, _) => self.trial_lanes[index.position()],
            _ => self.deciding_lane,
        };
        // Scoring runs whatever failed before it, so that every planned trial is accounted for.
        Task {
            job: node,
            lane,
            cost,
            always: node.stage() >= Stage::Score,
        }
    }

    fn add(&mut self, node: DagNode, cost: u32, after: &[NodeIndex]) -> NodeIndex {
        let added = self.dag.add_node(self.task(node, cost));
        for &before in after {
            self.dag.add_edge(before, added, ());
        }
        added
    }

    /// Adds the next evaluation, and returns its score node if the run goes that far.
    fn add_evaluation(&mut self, state: &EvaluationState<'a>) -> Option<NodeIndex> {
        let request = &state.plan.request;
        let index = EvaluationIndex::new(self.candidates.len());
        let candidates = Candidates::new(state.contract);
        let launch_cost = if state.evaluation.live {
            LIVE_LAUNCH
        } else {
            LOCAL_LAUNCH
        };
        let preflight = self.add(DagNode::Preflight(index), launch_cost, &[]);
        let mut nodes = EvaluationNodes {
            index,
            launch_cost,
            preflight,
            surveyed: HashMap::new(),
            last: vec![preflight],
        };
        if request.reaches(Stage::Qualify) {
            self.add_probes(state, &candidates, &mut nodes);
        }
        self.candidates.push(candidates);
        if request.reaches(Stage::Trials) {
            self.add_trials(state, &mut nodes);
        }
        if !request.reaches(Stage::Score) {
            return None;
        }
        Some(self.add(DagNode::Score(index), 0, &nodes.last))
    }

    /// Adds the trials that no survey has, and what decides whether they are enough.
    fn add_trials(&mut self, state: &EvaluationState, nodes: &mut EvaluationNodes) {
        let mut trials = Vec::new();
        let clean = state
            .own_cases()
            .flat_map(|case| state.repetitions(Arm::Clean, case));
        for key in clean.flat_map(|key| state.in_compared_arms(key)) {
            match nodes.surveyed.get(&key) {
                Some(&surveyed) if state.evaluation.is_sequential() => trials.push(surveyed),
                Some(_) => {}
                None => trials.push(self.add(
                    DagNode::Trial(nodes.index, key),
                    nodes.launch_cost,
                    &[nodes.preflight],
                )),
            }
        }
        if state.evaluation.is_sequential() {
            trials.push(nodes.preflight);
            nodes
                .last
                .push(self.add(DagNode::Sample(nodes.index), 0, &trials));
        } else {
            nodes.last.extend(trials);
        }
    }

    fn add_probes(
        &mut self,
        state: &EvaluationState,
        candidates: &Candidates,
        nodes: &mut EvaluationNodes,
    ) {
        // Probes that name the same cases of the same split have the same candidates, and so share one survey.
        let mut surveys = HashMap::new();
        for planned in state.own_probes() {
            let probe = state.probe(planned.index);
            let survey = *surveys
                .entry((&probe.cases, probe.split))
                .or_insert_with(|| {
                    let survey = qualify::survey_trials(state, probe, candidates.of(planned.index));
                    // The second arm keeps step with the clean one, so that drift in a model meets both alike.
                    self.add_survey(survey.flat_map(|key| state.in_compared_arms(key)), nodes)
                });
            let qualify = self.add(
                DagNode::Qualify(nodes.index, planned.index),
                2 * nodes.launch_cost,
                &[survey],
            );
            if state.plan.request.reaches(Stage::Trials) {
                let plant = self.add(
                    DagNode::Plant(nodes.index, planned.index),
                    nodes.launch_cost,
                    &[qualify],
                );
                nodes.last.push(plant);
            }
        }
    }

    fn add_survey(
        &mut self,
        trials: impl Iterator<Item = TrialKey>,
        nodes: &mut EvaluationNodes,
    ) -> NodeIndex {
        let mut after = Vec::new();
        for key in trials {
            let trial = nodes.surveyed.entry(key).or_insert_with(|| {
                self.add(
                    DagNode::Trial(nodes.index, key),
                    nodes.launch_cost,
                    &[nodes.preflight],
                )
            });
            after.push(*trial);
        }
        after.push(nodes.preflight);
        self.add(DagNode::Survey(nodes.index), 0, &after)
    }
}

/// The nodes of the evaluation that is being added.
struct EvaluationNodes {
    index: EvaluationIndex,
    launch_cost: u32,
    preflight: NodeIndex,
    /// The trials that some survey waits for.
    surveyed: HashMap<TrialKey, NodeIndex>,
    /// The nodes that scoring waits for.
    last: Vec<NodeIndex>,
}

/// The runner whose lane an evaluation's trials take. A local target's mostly wait on a live judge, and take its pace.
fn pacing_runner<'m>(evaluation: &Evaluation, manifest: &'m Manifest) -> &'m RunnerSettings {
    let runner = &manifest.runners[&evaluation.runner.name];
    match &evaluation.judge {
        Some(judge) if evaluation.live && !runner.is_live() && runner.concurrency.is_none() => {
            &manifest.runners[&judge.name]
        }
        _ => runner,
    }
}

/// The highest `concurrency` among the judges of the trials in `runner`'s lane. A trial keeps its place in the lane while
/// it is judged, so a narrower lane would hold the judge back.
fn widest_judge(runner: &RunnerSettings, evaluations: &[Evaluation], manifest: &Manifest) -> usize {
    evaluations
        .iter()
        .filter(|evaluation| pacing_runner(evaluation, manifest).name == runner.name)
        .flat_map(|evaluation| &evaluation.judge)
        .filter_map(|judge| manifest.runners[&judge.name].concurrency)
        .max()
        .unwrap_or(0)
}

/// With `-j`, all trials count towards it. Without, local targets share the cores and live ones do not.
fn lane_for(
    evaluation: &Evaluation,
    runner: &RunnerSettings,
    jobs: Option<usize>,
    cores: usize,
) -> Lane {
    match (jobs, runner.concurrency) {
        (Some(jobs), declared) => Lane {
            limit: declared.unwrap_or(jobs),
            shared: true,
        },
        (None, Some(limit)) => Lane {
            limit,
            shared: false,
        },
        (None, None) if evaluation.live => Lane {
            limit: LIVE_CALLS,
            shared: false,
        },
        (None, None) => Lane {
            limit: cores,
            shared: true,
        },
    }
}
