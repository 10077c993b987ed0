//! What a run launches with: the sandbox, the runners that it needs, and their secrets.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Condvar, Mutex, OnceLock,
        mpsc::{Receiver, RecvTimeoutError},
    },
    time::Duration,
};

use rayon::prelude::*;

use super::{Checked, Plan, graph, ramp::Ramp, result::Mode};
use crate::{
    format::{Fault, FaultClass},
    mutate,
    runner::Runner,
    sandbox::Sandbox,
    secret::Secrets,
};

const SLOW_PREFLIGHT: Duration = Duration::from_millis(100);

pub struct Lab {
    sandbox: Result<Sandbox, Fault>,
    stations: BTreeMap<String, Station>,
    pub secrets: Secrets,
    pub ramp: Ramp,
}

/// One runner, shared by every suite that it serves as target or judge.
struct Station {
    runner: Result<Runner, Fault>,
    /// An `auth` fault stops the runner everywhere.
    stopped: OnceLock<Fault>,
    /// The scheduler limits a runner's trials, but cannot see its calls as a judge.
    free_slots: Mutex<usize>,
    slot_freed: Condvar,
}

impl Lab {
    /// A fault here is kept, and becomes the fault of each trial that it prevents.
    pub fn open(checked: &Checked) -> Self {
        Self::with(checked, None)
    }

    /// With one more runner than the plan needs.
    pub fn with(checked: &Checked, extra: Option<&String>) -> Self {
        let manifest = &checked.project.manifest;
        let confinement = checked
            .plan
            .request
            .confinement
            .unwrap_or(manifest.confinement);
        let sandbox = Sandbox::open(
            checked.tree.snapshot.clone(),
            confinement,
            manifest.workspace.mode,
        );
        let needed = checked.plan.evaluations.iter().flat_map(|evaluation| {
            let target = (evaluation.mode != Mode::Manual).then_some(&evaluation.runner);
            target
                .into_iter()
                .chain(&evaluation.judge)
                .map(|identity| &identity.name)
        });
        let station = |name: &String| {
            let settings = &manifest.runners[name];
            let sandbox = sandbox.as_ref().map_err(Fault::clone);
            let runner = sandbox
                .and_then(|sandbox| Runner::prepare(settings, &checked.project.root, sandbox));
            let free_slots = Mutex::new(settings.concurrency.unwrap_or(usize::MAX));
            (
                name.clone(),
                Station {
                    runner,
                    stopped: OnceLock::new(),
                    free_slots,
                    slot_freed: Condvar::new(),
                },
            )
        };
        let stations: BTreeMap<_, _> = needed
            .chain(extra)
            .collect::<BTreeSet<_>>()
            .into_par_iter()
            .map(station)
            .collect();
        let secrets = Secrets::new(
            stations
                .values()
                .flat_map(|station| &station.runner)
                .flat_map(Runner::secrets),
        );
        Self {
            sandbox,
            stations,
            secrets,
            ramp: Ramp::new(graph::cores()),
        }
    }

    /// Puts what was really found into the plan.
    pub fn identify(&self, plan: &mut Plan) {
        plan.confinement = self.sandbox.as_ref().ok().map(Sandbox::confinement);
        mutate::redact(plan, &self.secrets);
        for evaluation in &mut plan.evaluations {
            let target = (evaluation.mode != Mode::Manual).then_some(&mut evaluation.runner);
            for identity in target.into_iter().chain(&mut evaluation.judge) {
                if let Ok(runner) = &self.stations[&identity.name].runner {
                    *identity = self.secrets.scrub(runner.identity().clone());
                }
            }
        }
    }

    pub fn sandbox(&self) -> Result<&Sandbox, Fault> {
        self.sandbox.as_ref().map_err(Fault::clone)
    }

    pub fn runners(&self) -> impl Iterator<Item = &Runner> {
        self.stations.values().flat_map(|station| &station.runner)
    }

    /// Why the runner can do nothing, if so.
    pub fn ready(&self, name: &str) -> Result<&Runner, Fault> {
        let station = &self.stations[name];
        station
            .stopped
            .get()
            .map_or(station.runner.as_ref(), Err)
            .map_err(Fault::clone)
    }

    /// Calls on a runner within its `concurrency`, with its retries.
    pub fn call<T>(
        &self,
        name: &str,
        mut attempt: impl FnMut(&Runner, &Sandbox) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let (station, runner, sandbox) = (&self.stations[name], self.ready(name)?, self.sandbox()?);
        let slots = || station.free_slots.lock().expect("counting does not panic");
        *station
            .slot_freed
            .wait_while(slots(), |free| *free == 0)
            .expect("counting does not panic") -= 1;
        let outcome = runner.retrying(|| attempt(self.ready(name)?, sandbox));
        if let Err(fault) = &outcome {
            self.note(name, fault);
        }
        *slots() += 1;
        station.slot_freed.notify_one();
        outcome
    }

    pub fn note(&self, name: &str, fault: &Fault) {
        if let (FaultClass::Auth, Some(station)) = (fault.class, self.stations.get(name)) {
            station
                .stopped
                .get_or_init(|| Fault::new(FaultClass::Auth, &fault.message));
        }
    }

    /// While a slow preflight waits, readies up to `spare` workspaces for the trials behind it.
    pub fn prewarm(&self, spare: usize, first_trial: &Receiver<()>) {
        let still_waits =
            |patience| first_trial.recv_timeout(patience) == Err(RecvTimeoutError::Timeout);
        if let (Ok(sandbox), true) = (&self.sandbox, spare > 0 && still_waits(SLOW_PREFLIGHT)) {
            (0..spare).all(|_| sandbox.prewarm() && still_waits(Duration::ZERO));
        }
    }

    pub fn interrupt(&self) {
        self.sandbox.iter().for_each(Sandbox::interrupt);
        self.runners().for_each(Runner::interrupt);
    }
}
