//! Compiles a plan into the one DAG of the run.

use std::collections::HashMap;

use petgraph::graph::{DiGraph, NodeIndex};

use super::{Arm, Ledger, Sheet, Stage, TrialKey, preflight, qualify::Search, result::Mode};
use crate::{
    format::ProbeKind,
    manifest::Project,
    schedule::{Lane, Limits, Task},
};

/// Calls in flight per live runner, unless `-j` or `concurrency` says otherwise.
const LIVE_CALLS: usize = 8;
/// Work that launches nothing.
const THINKING: u32 = 0;

pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// `sheet` indexes the plan's evaluations, and `probe` that evaluation's probes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Job {
    Digest,
    Check,
    Preflight {
        sheet: u32,
    },
    /// Waits for the clean trials that some probes share.
    Survey {
        sheet: u32,
    },
    Qualify {
        sheet: u32,
        probe: u32,
    },
    Plant {
        sheet: u32,
        probe: u32,
    },
    Trial {
        sheet: u32,
        key: TrialKey,
    },
    Score {
        sheet: u32,
    },
    Aggregate,
}

impl Job {
    pub fn stage(self) -> Stage {
        match self {
            Self::Digest => Stage::Digest,
            Self::Check => Stage::Check,
            Self::Preflight { .. } => Stage::Preflight,
            Self::Survey { .. } | Self::Qualify { .. } => Stage::Qualify,
            Self::Plant { .. } | Self::Trial { .. } => Stage::Trials,
            Self::Score { .. } => Stage::Score,
            Self::Aggregate => Stage::Aggregate,
        }
    }

    pub fn label(self, ledger: &Ledger) -> String {
        let (sheet, what) = match self {
            Self::Digest | Self::Check | Self::Aggregate => return self.stage().to_string(),
            Self::Trial { sheet, key } => {
                return format!("trial {}", ledger.sheets[sheet as usize].name(key));
            }
            Self::Preflight { sheet } => (sheet, "preflight"),
            Self::Survey { sheet } => (sheet, "survey"),
            Self::Qualify { sheet, .. } => (sheet, "qualify"),
            Self::Plant { sheet, .. } => (sheet, "plant"),
            Self::Score { sheet } => (sheet, "score"),
        };
        let sheet = &ledger.sheets[sheet as usize];
        let probe = match self {
            Self::Qualify { probe, .. } | Self::Plant { probe, .. } => {
                format!(
                    "/{}",
                    sheet
                        .probe(sheet.evaluation.probes[probe as usize].index)
                        .id
                )
            }
            _ => String::new(),
        };
        format!(
            "{what} {}{probe} on {}",
            sheet.evaluation.suite.id, sheet.evaluation.runner.name
        )
    }
}

pub struct Graph {
    pub dag: DiGraph<Task<Job>, ()>,
    pub limits: Limits,
    /// Each evaluation's.
    lanes: Vec<u32>,
}

impl Graph {
    pub fn compile(ledger: &Ledger, project: &Project, jobs: Option<usize>) -> Self {
        let cores = cores();
        let limits = Limits {
            shared: jobs.unwrap_or(cores),
            lanes: vec![Lane {
                limit: cores,
                shared: false,
            }],
        };
        let mut graph = Self {
            dag: DiGraph::new(),
            limits,
            lanes: Vec::new(),
        };
        let mut known = HashMap::new();
        for evaluation in &ledger.plan.evaluations {
            // A local target's trials mostly wait on a live judge, so they take that judge's pace.
            let runner = &project.manifest.runners[&evaluation.runner.name];
            let lane = match (jobs, runner.concurrency) {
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
            };
            let paced_by = evaluation
                .judge
                .as_ref()
                .filter(|_| evaluation.live && !runner.is_live() && runner.concurrency.is_none());
            let index = *known
                .entry(paced_by.map_or(&runner.name, |judge| &judge.name))
                .or_insert_with(|| {
                    graph.limits.lanes.push(lane);
                    graph.limits.lanes.len() as u32 - 1
                });
            graph.lanes.push(index);
        }
        let request = &ledger.plan.request;
        let digest = graph.add(Job::Digest, 0, []);
        if request.reaches(Stage::Check) {
            let check = graph.add(Job::Check, 0, [digest]);
            let sheets = (0..)
                .zip(&ledger.sheets)
                .filter(|_| request.reaches(Stage::Preflight));
            let scores: Vec<_> = sheets
                .filter_map(|(index, sheet)| graph.add_evaluation(index, sheet, check))
                .collect();
            if request.reaches(Stage::Aggregate) {
                graph.add(
                    Job::Aggregate,
                    0,
                    scores
                        .iter()
                        .copied()
                        .chain(scores.is_empty().then_some(check)),
                );
            }
        }
        graph
    }

    /// The most trials of one runner that could be under way at once.
    pub fn width(&self) -> usize {
        let mut trials = vec![0; self.limits.lanes.len()];
        let planned = self
            .dag
            .node_weights()
            .filter(|task| matches!(task.job, Job::Trial { .. }));
        planned.for_each(|task| trials[task.lane as usize] += 1);
        let room = |lane: &Lane| {
            if lane.shared {
                lane.limit.min(self.limits.shared)
            } else {
                lane.limit
            }
        };
        trials
            .into_iter()
            .zip(&self.limits.lanes)
            .map(|(trials, lane)| room(lane).min(trials))
            .max()
            .unwrap_or(0)
    }

    pub fn trial(&self, sheet: u32, key: TrialKey) -> Task<Job> {
        Task {
            job: Job::Trial { sheet, key },
            lane: self.lanes[sheet as usize],
            cost: 1,
            always: false,
        }
    }

    fn add(
        &mut self,
        job: Job,
        cost: u32,
        after: impl IntoIterator<Item = NodeIndex>,
    ) -> NodeIndex {
        let node = self.dag.add_node(match job {
            Job::Trial { sheet, key } => Task {
                cost,
                ..self.trial(sheet, key)
            },
            _ => Task {
                job,
                lane: THINKING,
                cost,
                always: job.stage() >= Stage::Score,
            },
        });
        after
            .into_iter()
            .for_each(|before| _ = self.dag.add_edge(before, node, ()));
        node
    }

    /// Returns its score node, if the run goes that far.
    fn add_evaluation(&mut self, index: u32, sheet: &Sheet, check: NodeIndex) -> Option<NodeIndex> {
        let request = &sheet.plan.request;
        // A live launch takes far longer than a local one, so live suites start first.
        let launch = if sheet.evaluation.live { 1000 } else { 1 };
        let preflight = self.add(Job::Preflight { sheet: index }, launch, [check]);
        let mut ends = vec![preflight];
        let (mut surveyed, mut surveys) = (HashMap::new(), HashMap::new());
        let book = sheet.book();
        for (probe, planned) in (0..)
            .zip(&sheet.evaluation.probes)
            .filter(|_| request.reaches(Stage::Qualify))
        {
            let declared = sheet.probe(planned.index);
            if !sheet.plan.owns(&declared.id) {
                continue;
            }
            let survey = *surveys
                .entry((&declared.cases, declared.split as u8))
                .or_insert_with(|| {
                    let keys = Search::new(sheet, &book, planned)
                        .survey()
                        .collect::<Vec<_>>();
                    let mut node = |key| {
                        *surveyed.entry(key).or_insert_with(|| {
                            self.add(Job::Trial { sheet: index, key }, launch, [preflight])
                        })
                    };
                    let trials: Vec<_> =
                        keys.into_iter().map(&mut node).chain([preflight]).collect();
                    self.add(Job::Survey { sheet: index }, 0, trials)
                });
            let qualify = self.add(
                Job::Qualify {
                    sheet: index,
                    probe,
                },
                2 * launch,
                [survey],
            );
            if request.reaches(Stage::Trials) {
                ends.push(self.add(
                    Job::Plant {
                        sheet: index,
                        probe,
                    },
                    launch,
                    [qualify],
                ));
            }
        }
        let clean = sheet
            .own_cases()
            .flat_map(|case| sheet.repeated(Arm::Clean, case));
        for key in clean.filter(|key| request.reaches(Stage::Trials) && !surveyed.contains_key(key))
        {
            ends.push(self.add(Job::Trial { sheet: index, key }, launch, [preflight]));
        }
        request
            .reaches(Stage::Score)
            .then(|| self.add(Job::Score { sheet: index }, 0, ends))
    }
}

/// What an evaluation would cost in starts of the target, retries aside.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Launches {
    pub clean: usize,
    /// If every probe's first candidate is its witness.
    pub expected: usize,
    /// If every probe has to try every case.
    pub most: usize,
}

impl Launches {
    pub fn of(sheet: &Sheet) -> Self {
        let (evaluation, request) = (sheet.evaluation, &sheet.plan.request);
        if evaluation.mode != Mode::Headless || !request.reaches(Stage::Preflight) {
            return Self::default();
        }
        let repetitions = evaluation.suite.repetitions as usize;
        let (leg, votes) = (
            if evaluation.live { repetitions } else { 1 },
            if request.reaches(Stage::Trials) {
                repetitions
            } else {
                0
            },
        );
        let mut shared: std::collections::HashSet<_> =
            preflight::first_trial(sheet).into_iter().collect();
        shared.extend(
            preflight::witness_trials(sheet)
                .into_iter()
                .filter(|_| sheet.plan.leads()),
        );
        let (mut launches, book) = (Self::default(), sheet.book());
        let mut surveys = HashMap::new();
        for planned in evaluation
            .probes
            .iter()
            .filter(|_| request.reaches(Stage::Qualify))
        {
            let (search, probe) = (
                Search::new(sheet, &book, planned),
                sheet.probe(planned.index),
            );
            if !sheet.plan.owns(&probe.id) {
                continue;
            }
            let candidates = *surveys
                .entry((&probe.cases, probe.split as u8))
                .or_insert_with(|| {
                    shared.extend(search.survey());
                    search.candidates().len()
                });
            if !matches!(probe.kind, ProbeKind::Hollow { .. }) {
                launches.expected += 2 * leg + votes;
                launches.most += 2 * leg * candidates + votes;
            }
        }
        let early = shared.iter().filter(|key| key.arm == Arm::Clean).count();
        launches.clean = if request.reaches(Stage::Trials) {
            sheet.own_cases().count() * repetitions
        } else {
            early
        };
        launches.expected += launches.clean + shared.len() - early;
        launches.most += launches.clean + shared.len() - early;
        launches
    }
}
