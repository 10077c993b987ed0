//! One trial's set-up: its case, the files as its arm has them, and the answer if nothing is to be launched.

use std::{
    borrow::Cow,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use super::{Budget, Runners, Setups, TrialCache, UntouchedRuns, setups::CaseFiles};
use crate::{
    format::{
        Case, Fault, FaultClass, Observation, Obstacle, ProbeKind, RunnerIdentity, Suite,
        result::Mode,
    },
    layer::Layer,
    ledger::{Arm, EvaluationState, TrialKey},
    manifest::{LoadedContract, RunnerSettings},
    runner::CheckerSetting,
    sandbox::{FileTree, FileUse, Sandbox},
    stage::check::{CheckedProject, PlannedRun, hollow, own_workspace, solution},
    store::Log,
};

/// What all trials of a run share.
pub struct TrialContext<'a> {
    pub planned: &'a PlannedRun,
    pub runners: &'a Runners,
    pub log: &'a Log,
    pub budget: &'a Budget,
    pub cache: &'a TrialCache,
    pub setups: &'a Setups,
    pub untouched_runs: &'a UntouchedRuns,
    /// The bytes of binary files that the run's folder holds. They are counted on first use.
    pub kept_bytes: &'a Mutex<Option<u64>>,
    pub cancelled: &'a AtomicBool,
}

impl TrialContext<'_> {
    pub(super) fn checked(&self) -> &CheckedProject {
        &self.planned.checked
    }

    pub(super) fn runner_settings(&self, name: &str) -> &RunnerSettings {
        &self.checked().project.manifest.runners[name]
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::SeqCst)
    }
}

pub struct Trial<'a> {
    pub context: &'a TrialContext<'a>,
    pub state: &'a EvaluationState<'a>,
    pub key: TrialKey,
    pub case: Cow<'a, Case>,
    pub loaded: &'a LoadedContract,
    /// The project's files, under the case's own and then the arm's.
    pub tree: FileTree,
    /// The files that the target works in. They are those of `tree`, unless the suite has a `workspace`.
    pub workspace: FileTree,
    /// What such a suite's workspace has, before the case's files.
    own_files: Option<Layer>,
    /// The arm's own files, which are empty but for a probe's and the second arm's.
    arm_files: Layer,
    /// The answer of a trial that does not launch the target.
    pub given: Option<Result<Observation, Fault>>,
}

impl<'a> Trial<'a> {
    pub fn new(
        context: &'a TrialContext<'a>,
        state: &'a EvaluationState<'a>,
        key: TrialKey,
    ) -> Self {
        let checked = context.checked();
        let suite = &state.evaluation.suite;
        let loaded = &checked.project.contracts[&suite.contract];
        let (case, example_answer) = match key.example() {
            Some(example) => {
                let (case, answer) = state.scorer.example(example);
                (Cow::Owned(case), Some(answer))
            }
            None => (Cow::Borrowed(state.case(key.case)), None),
        };
        let arm_files = files_of_arm(context, state, key.arm);
        let case_files = loaded.layer(&case.files);
        // Both compared arms are asked the same, so there the case's files lie on top.
        let tree = if key.arm == Arm::Against {
            let project = checked.tree.with_layer(&arm_files);
            project
                .with_layer(&case_files)
                .inlining_removed_files_as_empty()
        } else {
            checked.tree.with_layer(&case_files).with_layer(&arm_files)
        };
        let runner = context.runner_settings(&state.runner(key.arm).name);
        let own_files = own_workspace::files(suite, runner, &checked.tree.with_layer(&arm_files));
        let workspace = match &own_files {
            Some(files) => FileTree::of_layer(&files.with_layer(&case_files)),
            None => tree.clone(),
        };
        let mut trial = Self {
            context,
            state,
            key,
            case,
            loaded,
            tree,
            workspace,
            own_files,
            arm_files,
            given: None,
        };
        trial.given = example_answer
            .map(Ok)
            .or_else(|| trial.answer_without_launch());
        trial
    }

    pub fn checker_setting(&self) -> CheckerSetting<'a> {
        let evaluation = self.state.evaluation;
        CheckerSetting {
            suite: &evaluation.suite,
            runner: self.context.runner_settings(&evaluation.runner.name),
        }
    }

    /// The sandbox whose workspaces have what the suite's `setup` makes of this trial's files.
    pub fn sandbox(&self) -> Result<Sandbox, Fault> {
        let mut bare = self.context.runners.sandbox()?.clone();
        let files = match &self.own_files {
            Some(files) => {
                bare = bare.without_project();
                files.clone()
            }
            None => self
                .context
                .checked()
                .tree
                .layer
                .with_layer(&self.arm_files),
        };
        let shared = self
            .context
            .setups
            .sandbox(&bare, self.checker_setting(), &files)
            .map_err(|fault| Fault {
                is_shared: fault.is_shared || self.arm_files.is_empty(),
                ..fault
            })?;
        if self.suite().setup.is_none() {
            return Ok(shared);
        }
        // What was built without a case's file would hide it.
        let case_files = self.loaded.layer(&self.case.files);
        let paths: Vec<_> = case_files
            .0
            .keys()
            .map(|path| self.workspace.real_path(path))
            .collect();
        let Some(path) = paths
            .iter()
            .find(|path| shared.setup_use_of(path) != FileUse::Unseen)
        else {
            return Ok(shared);
        };
        let files = CaseFiles {
            base: &files,
            shared: &shared,
            layer: &self.workspace.layer,
            paths: &paths,
        };
        self.context
            .setups
            .sandbox_for_case(&bare, self.checker_setting(), &files)
            .map_err(|fault| Fault {
                message: format!("with the case's own {path}, {}", fault.message),
                // Other cases may still show a planted defect.
                setup_failed: fault.setup_failed && self.arm_files.is_empty(),
                ..fault
            })
    }

    /// The sandbox for programs that work in the project. The `setup` of a suite with a `workspace` is not for that.
    pub fn sandbox_after_setup_on(&self, files: &Layer) -> Result<Sandbox, Fault> {
        let bare = self.context.runners.sandbox()?;
        if self.own_files.is_some() {
            return Ok(bare.clone());
        }
        self.context
            .setups
            .sandbox(bare, self.checker_setting(), files)
    }

    /// The runner that answers.
    pub fn runner(&self) -> &'a RunnerIdentity {
        self.state.runner(self.key.arm)
    }

    pub fn suite(&self) -> &'a Suite {
        &self.state.evaluation.suite
    }

    /// Whether its answer is one that does no work, built in or a probe's.
    pub fn is_hollow(&self) -> bool {
        let probe = self.key.arm.probe();
        matches!(self.key.arm, Arm::Hollow(_))
            || probe.is_some_and(|probe| self.state.probe(probe).is_hollow())
    }

    /// A defect is planted in a case that passes without it, so its imports lack no package.
    pub fn drop_ruled_out(&self, obstacles: &mut Vec<Obstacle>) {
        if matches!(self.key.arm, Arm::Edited(_) | Arm::Planted(_)) {
            obstacles.retain(|found| !matches!(found, Obstacle::UninstalledPackages { .. }));
        }
    }

    /// The changes that the case's `solution` makes.
    pub fn solution(&self) -> Result<Layer, Fault> {
        solution::changes(self.loaded, &self.case, &self.workspace)
            .map_err(|why| Fault::new(FaultClass::Verify, why))
    }

    /// A hollow answer, a solution, or a reply that was saved by hand.
    fn answer_without_launch(&self) -> Option<Result<Observation, Fault>> {
        let contract = self.state.contract;
        if self.key.arm == Arm::Solution {
            return Some(self.solution().map(|changes| {
                solution::observation(self.loaded, &self.case, &self.tree, &changes)
            }));
        }
        if let Arm::Hollow(kind) = self.key.arm {
            return Some(Ok(hollow::observation(
                kind, contract, &self.case, &self.tree,
            )));
        }
        if let Some(probe) = self.key.arm.probe()
            && let ProbeKind::Hollow { answer, files, .. } = &self.state.probe(probe).kind
        {
            return Some(Ok(hollow::simulate(
                contract,
                &self.case,
                &self.tree,
                files,
                |_| answer.clone(),
            )));
        }
        if self.state.evaluation.mode != Mode::Manual {
            return None;
        }
        let saved = self
            .context
            .planned
            .given_answers
            .get(&self.state.name(self.key));
        Some(saved.cloned().ok_or_else(|| {
            Fault::new(
                FaultClass::MissingArtifact,
                "no reply was saved for this bundle",
            )
        }))
    }
}

fn files_of_arm(context: &TrialContext, state: &EvaluationState, arm: Arm) -> Layer {
    let checked = context.checked();
    let suite = &state.evaluation.suite;
    match arm {
        Arm::Edited(probe) | Arm::Planted(probe) => {
            checked.probe_layers(suite, probe).wrong.clone()
        }
        Arm::Restored(probe) => checked.probe_layers(suite, probe).right.clone(),
        Arm::Against => context.planned.second_arm(state.evaluation).clone(),
        Arm::Clean
        | Arm::Survey(_)
        | Arm::Repeat
        | Arm::Hollow(_)
        | Arm::Solution
        | Arm::Calibration => Layer::default(),
    }
}
