//! Runs each suite's `setup` once for each version of the project's files, and keeps what it made.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, OnceLock},
};

use crate::{
    digest::Digest,
    format::Fault,
    layer::Layer,
    runner::{CheckerSetting, run_setup},
    sandbox::{FileUse, Sandbox},
};

/// Past this many bytes on disk, the outputs that were used longest ago go. `mutate` makes one for every edit.
const MOST_BYTES_KEPT: u64 = 8 << 30;

const NEVER_POISONED: &str = "nothing panics under this lock";

type LazySetup = Arc<OnceLock<Result<FinishedSetup, Fault>>>;

struct FinishedSetup {
    sandbox: Sandbox,
    bytes: u64,
}

/// The project with a case's files, some of which the setup would notice.
pub(super) struct CaseFiles<'a> {
    /// The project without them, and what the setup has made of that.
    pub base: &'a Layer,
    pub shared: &'a Sandbox,
    /// The project with them.
    pub layer: &'a Layer,
    pub paths: &'a [String],
}

#[derive(Default)]
pub struct Setups {
    /// Those that were asked for, the latest last.
    runs: Mutex<Vec<(Digest, LazySetup)>>,
    /// For each version of the project and each list of a case's paths, the first layer that had them.
    first_with_paths: Mutex<HashMap<Digest, Layer>>,
}

impl Setups {
    /// Returns the sandbox for trials on the project with `layer` on top. Those that ask for the same wait for one run.
    pub(super) fn sandbox(
        &self,
        bare: &Sandbox,
        setting: CheckerSetting,
        layer: &Layer,
    ) -> Result<Sandbox, Fault> {
        self.run_once(bare, setting, layer, &[])
    }

    /// As `sandbox`. Cases whose files have the same paths share one run, if that has seen no more than their names.
    pub(super) fn sandbox_for_case(
        &self,
        bare: &Sandbox,
        setting: CheckerSetting,
        files: &CaseFiles,
    ) -> Result<Sandbox, Fault> {
        let reads_none = |sandbox: &Sandbox| {
            let mut paths = files.paths.iter();
            paths.all(|path| sandbox.setup_use_of(path) < FileUse::Content)
        };
        if reads_none(files.shared)
            && let Ok(sandbox) = self.sandbox(bare, setting, &self.first_like(files))
            && reads_none(&sandbox)
        {
            return Ok(sandbox);
        }
        // The setup would write over a case's version of a file that it makes.
        let mut on_top = files.paths.to_vec();
        on_top.retain(|path| files.shared.setup_made(path));
        self.run_once(bare, setting, files.layer, &on_top)
    }

    fn first_like(&self, files: &CaseFiles) -> Layer {
        let key = Digest::of_json(&(files.base.digest(), files.paths));
        let mut first = self.first_with_paths.lock().expect(NEVER_POISONED);
        first
            .entry(key)
            .or_insert_with(|| files.layer.clone())
            .clone()
    }

    fn run_once(
        &self,
        bare: &Sandbox,
        setting: CheckerSetting,
        layer: &Layer,
        on_top: &[String],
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
            setting.suite.workspace.is_some(),
            layer.digest(),
            on_top,
        ));
        self.once(key, || run_setup(bare, setting, setup, layer, on_top))
    }

    /// Keeps the sandbox that `make` gives, for all who come with the same key.
    pub(super) fn once(
        &self,
        key: Digest,
        make: impl FnOnce() -> Result<Sandbox, Fault>,
    ) -> Result<Sandbox, Fault> {
        let entry = self.mark_used(key);
        let outcome = entry.get_or_init(|| {
            self.make_room();
            let sandbox = make()?;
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
        self.runs.lock().expect(NEVER_POISONED)
    }
}

fn bytes_of(entry: &LazySetup) -> u64 {
    match entry.get() {
        Some(Ok(done)) => done.bytes,
        _ => 0,
    }
}
