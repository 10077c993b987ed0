//! Compiles each distinct source once, however many cases repeat it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// Patterns can be built from answers, so the cache must not grow with the run.
const CAPACITY: usize = 1024;

/// Compiled values by their source. The map is made on first use, so that the cache can be a `static`.
pub struct CompileCache<T>(Mutex<Option<HashMap<String, Arc<T>>>>);

impl<T> CompileCache<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// The lock is not held while `compile` runs. Errors are not cached.
    pub fn get_or_compile(
        &self,
        source: &str,
        compile: impl FnOnce() -> Result<T, String>,
    ) -> Result<Arc<T>, String> {
        if let Some(known) = self.lock().get_or_insert_default().get(source) {
            return Ok(known.clone());
        }
        let compiled = Arc::new(compile()?);
        let mut guard = self.lock();
        let entries = guard.get_or_insert_default();
        if entries.len() >= CAPACITY {
            entries.clear();
        }
        entries.insert(source.into(), compiled.clone());
        Ok(compiled)
    }

    fn lock(&self) -> MutexGuard<'_, Option<HashMap<String, Arc<T>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
