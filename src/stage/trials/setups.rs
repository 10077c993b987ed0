//! Runs each suite's `setup` once for each version of the project's files, and keeps what it made.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use crate::{
    digest::Digest,
    format::Fault,
    layer::Layer,
    runner::{CheckerSetting, run_setup},
    sandbox::Sandbox,
};

/// Past this many bytes on disk, the outputs that were used longest ago go. `mutate` makes one for every edit.
const MOST_BYTES_KEPT: u64 = 8 << 30;

type LazySetup = Arc<OnceLock<Result<FinishedSetup, Fault>>>;

struct FinishedSetup {
    sandbox: Sandbox,
    bytes: u64,
}

/// The setups that were asked for, the latest last.
#[derive(Default)]
pub struct Setups(Mutex<Vec<(Digest, LazySetup)>>);

impl Setups {
    /// Returns the sandbox for trials on the project with `layer` on top. Those that ask for the same wait for one run.
    pub(super) fn sandbox(
        &self,
        bare: &Sandbox,
        setting: CheckerSetting,
        layer: &Layer,
    ) -> Result<Sandbox, Fault> {
        let Some(setup) = &setting.suite.setup else {
            return Ok(bare.clone());
        };
        let runner = setting.runner;
        let key = Digest::of_json(&(
            setup,
            setting.suite.limits,
            (
                &runner.env,
                &runner.env_file,
                &runner.pass_env,
                &runner.secrets,
                &runner.read,
            ),
            layer.digest(),
        ));
        let entry = self.mark_used(key);
        let outcome = entry.get_or_init(|| {
            self.make_room();
            let sandbox = run_setup(bare, setting, setup, layer)?;
            let bytes = sandbox.setup_size();
            Ok(FinishedSetup { sandbox, bytes })
        });
        match outcome {
            Ok(done) => Ok(done.sandbox.clone()),
            Err(fault) => Err(fault.clone()),
        }
    }

    fn mark_used(&self, key: Digest) -> LazySetup {
        let mut all = self.all();
        let entry = match all.iter().rposition(|(known, _)| *known == key) {
            Some(position) => all.remove(position).1,
            None => LazySetup::default(),
        };
        all.push((key, entry.clone()));
        entry
    }

    fn make_room(&self) {
        let mut all = self.all();
        let mut total: u64 = all.iter().map(|(_, entry)| bytes_of(entry)).sum();
        all.retain(|(_, entry)| {
            if total <= MOST_BYTES_KEPT || bytes_of(entry) == 0 {
                return true;
            }
            total = total.saturating_sub(bytes_of(entry));
            false
        });
    }

    fn all(&self) -> MutexGuard<'_, Vec<(Digest, LazySetup)>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

fn bytes_of(entry: &LazySetup) -> u64 {
    match entry.get() {
        Some(Ok(done)) => done.bytes,
        _ => 0,
    }
}
