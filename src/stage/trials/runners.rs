//! What a run launches with: the sandbox, the runners that it needs, and their secrets.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Condvar, Mutex, MutexGuard, OnceLock,
        mpsc::{Receiver, RecvTimeoutError},
    },
    time::Duration,
};

use rayon::prelude::*;

use super::stagger::Stagger;
use crate::{
    format::{Fault, FaultClass, Plan, RunnerIdentity, result::Mode},
    manifest::{Project, RunnerSettings},
    runner::{Runner, RunnerRole},
    sandbox::Sandbox,
    schedule,
    secret::Secrets,
    stage::check::PlannedRun,
};

/// A preflight that takes longer than this leaves time to get workspaces ready.
const SLOW_PREFLIGHT: Duration = Duration::from_millis(100);

/// Opening these never fails. A fault is kept, and becomes the fault of each trial that it prevents.
pub struct Runners {
    sandbox: Result<Sandbox, Fault>,
    slots: BTreeMap<String, RunnerSlot>,
    pub secrets: Secrets,
    pub(super) stagger: Stagger,
}

/// One runner, shared by every suite that it serves as target, judge or simulated user.
struct RunnerSlot {
    runner: Result<Runner, Fault>,
    /// The `auth` fault that stopped the runner, after which no more calls are wasted on it.
    stopped: OnceLock<Fault>,
    /// How many more calls its `concurrency` allows. The scheduler limits its trials, but cannot see its calls as a judge.
    free_calls: Mutex<usize>,
    call_ended: Condvar,
}

impl Runners {
    /// Opens the plan's runners, judges and simulated users, and the runners named in `extra`.
    pub fn open(planned: &PlannedRun, extra: &[&str]) -> Self {
        let project = &planned.checked.project;
        let manifest = &project.manifest;
        let confinement = planned
            .plan
            .request
            .confinement
            .unwrap_or(manifest.confinement);
        let sandbox = Sandbox::open(
            planned.checked.tree.snapshot.clone(),
            confinement,
            manifest.workspace.mode,
        );

        let evaluations = &planned.plan.evaluations;
        let mut roles = BTreeMap::new();
        for evaluation in evaluations
            .iter()
            .filter(|evaluation| evaluation.mode != Mode::Manual)
        {
            for runner in [&evaluation.runner]
                .into_iter()
                .chain(&evaluation.probe_runners)
            {
                roles.insert(runner.name.as_str(), RunnerRole::Target);
            }
        }
        let respondents = evaluations
            .iter()
            .flat_map(|evaluation| evaluation.judge.iter().chain(&evaluation.user))
            .map(|respondent| respondent.name.as_str());
        for name in respondents.chain(extra.iter().copied()) {
            roles.insert(name, RunnerRole::Respondent);
        }
        let slots: BTreeMap<_, _> = roles
            .into_par_iter()
            .map(|(name, role)| {
                (
                    name.to_owned(),
                    RunnerSlot::open(&manifest.runners[name], role, project, &sandbox),
                )
            })
            .collect();
        let secrets = Secrets::new(
            slots
                .values()
                .flat_map(|slot| &slot.runner)
                .flat_map(Runner::secrets),
        );
        Self {
            sandbox,
            slots,
            secrets,
            stagger: Stagger::new(schedule::cores()),
        }
    }

    /// Completes the plan with the tier and the programs that were really found, and takes the secrets out of it.
    pub fn complete_plan(&self, plan: &mut Plan) {
        plan.confinement = self.sandbox.as_ref().ok().map(Sandbox::confinement);
        for evaluation in &mut plan.evaluations {
            if evaluation.mode != Mode::Manual {
                self.identify(&mut evaluation.runner);
            }
            for runner in evaluation
                .judge
                .iter_mut()
                .chain(&mut evaluation.user)
                .chain(&mut evaluation.probe_runners)
            {
                self.identify(runner);
            }
        }
        // Generated edits quote the project's files, where a secret may be written out.
        if let Some(mutation) = plan.mutation.take() {
            let mutation = self.secrets.scrub(mutation);
            for contract in plan.contracts.values_mut() {
                Arc::make_mut(contract).probes = mutation.probes();
            }
            plan.mutation = Some(mutation);
        }
    }

    fn identify(&self, declared: &mut RunnerIdentity) {
        if let Ok(runner) = &self.slots[&declared.name].runner {
            *declared = self.secrets.scrub(runner.identity().clone());
        }
    }

    pub fn sandbox(&self) -> Result<&Sandbox, Fault> {
        self.sandbox.as_ref().map_err(Fault::clone)
    }

    /// The runners that could be opened.
    pub fn opened(&self) -> impl Iterator<Item = &Runner> {
        self.slots.values().flat_map(|slot| &slot.runner)
    }

    /// The runner, or the reason why it can do nothing.
    pub fn ready(&self, name: &str) -> Result<&Runner, Fault> {
        let slot = &self.slots[name];
        match slot.stopped.get() {
            Some(fault) => Err(fault.clone()),
            None => slot.runner.as_ref().map_err(Fault::clone),
        }
    }

    /// Holds a runner to `limit` calls at once, if it is one of these. No call may be in flight.
    pub fn limit_calls(&self, name: &str, limit: usize) {
        if let Some(slot) = self.slots.get(name) {
            *slot.free_calls() = limit;
        }
    }

    /// Calls on a runner within its `concurrency`, with its retries.
    pub fn call<T>(
        &self,
        name: &str,
        mut attempt: impl FnMut(&Runner, &Sandbox) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let runner = self.ready(name)?;
        let sandbox = self.sandbox()?;
        let slot = &self.slots[name];
        slot.begin_call();
        // Another trial may stop the runner while this one waits.
        let outcome = runner.retrying(|| attempt(self.ready(name)?, sandbox));
        if let Err(fault) = &outcome
            && fault.class == FaultClass::Auth
            && fault.is_shared
        {
            slot.stopped
                .get_or_init(|| Fault::new(FaultClass::Auth, &fault.message).shared());
        }
        slot.end_call();
        outcome
    }

    /// Within a [`Self::call`] on `name`, gives up its place for as long as `work` takes. That work may call on the same
    /// runner, and would else wait for ever.
    pub(super) fn while_idle<T>(&self, name: &str, work: impl FnOnce() -> T) -> T {
        let slot = &self.slots[name];
        slot.end_call();
        let outcome = work();
        slot.begin_call();
        outcome
    }

    /// While a slow preflight waits, gets up to `spare` workspaces ready for the trials behind it. It stops at the first
    /// message on `trial_ended`.
    pub fn prewarm(&self, spare: usize, trial_ended: &Receiver<()>) {
        let Ok(sandbox) = &self.sandbox else { return };
        if spare == 0 || !stays_silent(trial_ended, SLOW_PREFLIGHT) {
            return;
        }
        for _ in 0..spare {
            if !sandbox.prewarm() || !stays_silent(trial_ended, Duration::ZERO) {
                break;
            }
        }
    }

    /// Ends every program, call and wait in flight.
    pub fn interrupt(&self) {
        if let Ok(sandbox) = &self.sandbox {
            sandbox.interrupt();
        }
        for runner in self.opened() {
            runner.interrupt();
        }
    }
}

fn stays_silent(channel: &Receiver<()>, patience: Duration) -> bool {
    channel.recv_timeout(patience) == Err(RecvTimeoutError::Timeout)
}

impl RunnerSlot {
    fn open(
        settings: &RunnerSettings,
        role: RunnerRole,
        project: &Project,
        sandbox: &Result<Sandbox, Fault>,
    ) -> Self {
        let runner = match sandbox {
            Ok(sandbox) => Runner::prepare(settings, &project.root, sandbox, role),
            Err(fault) => Err(fault.clone()),
        };
        Self {
            runner: runner.map_err(Fault::shared),
            stopped: OnceLock::new(),
            free_calls: Mutex::new(settings.concurrency.unwrap_or(usize::MAX)),
            call_ended: Condvar::new(),
        }
    }

    fn begin_call(&self) {
        let waited = self
            .call_ended
            .wait_while(self.free_calls(), |free| *free == 0);
        *waited.expect("counting does not panic") -= 1;
    }

    fn end_call(&self) {
        *self.free_calls() += 1;
        self.call_ended.notify_one();
    }

    fn free_calls(&self) -> MutexGuard<'_, usize> {
        self.free_calls.lock().expect("counting does not panic")
    }
}
