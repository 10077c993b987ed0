//! A project that is read only when a command first needs it.

use super::flags::{GlobalFlags, ReportFlags};
use crate::{
    error::Error,
    manifest::{Project, baselines_folder},
};

/// A stored run may be read where there is no project at all, so the commands that take one load it on demand.
pub struct LazyProject<'a> {
    global: &'a GlobalFlags,
    loaded: Option<Project>,
}

impl<'a> LazyProject<'a> {
    pub fn new(global: &'a GlobalFlags) -> Self {
        Self {
            global,
            loaded: None,
        }
    }

    pub fn get(&mut self) -> Result<&Project, Error> {
        let project = self.take()?;
        Ok(self.loaded.insert(project))
    }

    /// Hands the project over, as planning needs. Any later use reads it again.
    pub fn take(&mut self) -> Result<Project, Error> {
        match self.loaded.take() {
            Some(project) => Ok(project),
            None => self.global.load_project(),
        }
    }

    /// Whether the project has a folder of baselines, which is known without loading it.
    pub fn has_baselines(&self) -> bool {
        self.global
            .manifest_path()
            .is_ok_and(|manifest| baselines_folder(&manifest).is_dir())
    }

    /// Hides the report files from the project's targets. Where there is no project, their paths are only checked.
    pub fn withhold_reports(&mut self, reports: &ReportFlags) -> Result<(), Error> {
        if !reports.wants_any() {
            return Ok(());
        }
        match self.get() {
            Ok(project) => reports.withhold(&project.root),
            Err(_) => reports.require_distinct_paths(),
        }
    }
}
