//! Remembers what each `verify` program does on files that no target has changed.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
};

use crate::{digest::Digest, format::UntouchedRun, runner::StartedPrograms};

#[derive(Clone)]
pub struct UntouchedFacts {
    pub run: UntouchedRun,
    pub started: StartedPrograms,
}

type LazyRun = Arc<OnceLock<Option<UntouchedFacts>>>;

#[derive(Default)]
pub struct UntouchedRuns(Mutex<HashMap<Digest, LazyRun>>);

impl UntouchedRuns {
    /// Trials that ask with the same key wait for one run.
    pub(super) fn get_or_run(
        &self,
        key: Digest,
        run: impl FnOnce() -> Option<UntouchedFacts>,
    ) -> Option<UntouchedFacts> {
        let entry = self
            .0
            .lock()
            .expect("nothing panics under this lock")
            .entry(key)
            .or_default()
            .clone();
        entry.get_or_init(run).clone()
    }
}
