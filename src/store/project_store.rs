//! A project's `.trialrun` folder.

use std::{
    collections::BTreeSet,
    fs::{self, File, Permissions},
    io::{ErrorKind, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::{
    LogReader, RunFolder,
    files::{failed_to, write_whole},
};
use crate::{error::Error, format::Plan};

pub struct Store {
    folder: PathBuf,
}

impl Store {
    /// The folder's name, below the project's root.
    pub const NAME: &str = ".trialrun";

    pub fn at(root: &Path) -> Self {
        Self {
            folder: root.join(Self::NAME),
        }
    }

    /// Makes the folder, and keeps it from other users and out of git.
    pub fn create(&self) -> Result<(), Error> {
        let runs = self.runs_folder();
        fs::create_dir_all(&runs).map_err(failed_to("create", &runs))?;
        self.make_private()?;
        let ignore = self.folder.join(".gitignore");
        if !ignore.exists() {
            write_whole(&ignore, |file| file.write_all(b"*\n"))?;
        }
        Ok(())
    }

    /// The store holds copies of the project's files, and answers that quote them. Some may be for their owner alone.
    fn make_private(&self) -> Result<(), Error> {
        const OWNER_ONLY: u32 = 0o700;
        match fs::set_permissions(&self.folder, Permissions::from_mode(OWNER_ONLY)) {
            // The folder is another user's, who has chosen to share it, or its file system has no permissions.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::PermissionDenied | ErrorKind::Unsupported
                ) =>
            {
                Ok(())
            }
            outcome => outcome.map_err(failed_to("protect", &self.folder)),
        }
    }

    /// Where frozen workspaces are kept.
    pub fn cache(&self) -> PathBuf {
        self.folder.join("cache")
    }

    /// Makes the folder in which `optimize` keeps its proposer's replies.
    pub fn proposals(&self) -> Result<PathBuf, Error> {
        self.create()?;
        let folder = self.folder.join("proposals");
        fs::create_dir_all(&folder).map_err(failed_to("create", &folder))?;
        Ok(folder)
    }

    /// An id for a run. Ids sort by time, and differ between runs that start together.
    pub fn new_id() -> String {
        let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f");
        format!("{time}-{:04x}", fastrand::u16(..)).replace('.', "")
    }

    /// Gives `plan` a new id, and seals it in a new run folder.
    pub fn begin_run(&self, plan: &mut Plan) -> Result<(RunFolder, LogReader), Error> {
        self.create()?;
        let id = plan.run.insert(Self::new_id()).clone();
        RunFolder::create(&self.runs_folder(), &id, plan)
    }

    /// The folder of the run with this id, which need not exist.
    pub fn run(&self, id: &str) -> RunFolder {
        RunFolder::at(self.runs_folder().join(id))
    }

    /// All runs, the newest first.
    pub fn runs(&self) -> Vec<RunFolder> {
        let entries = fs::read_dir(self.runs_folder())
            .into_iter()
            .flatten()
            .flatten();
        let mut runs: Vec<_> = entries.map(|entry| RunFolder::at(entry.path())).collect();
        runs.retain(|run| !run.id().starts_with('.') && run.path().is_dir());
        runs.sort_by(|a, b| b.path().cmp(a.path()));
        runs
    }

    /// Adds to [`Store::reports`]. Reports quote expected answers, so later runs must know to withhold them.
    pub fn remember_reports(&self, paths: &[PathBuf]) -> Result<(), Error> {
        let list = self.report_list();
        let known = self.reports();
        for path in paths.iter().filter(|path| !known.contains(*path)) {
            self.create()?;
            let line = format!("{}\n", serde_json::Value::from(path.to_string_lossy()));
            File::options()
                .append(true)
                .create(true)
                .open(&list)
                .and_then(|mut file| file.write_all(line.as_bytes()))
                .map_err(failed_to("write", &list))?;
        }
        Ok(())
    }

    /// The reports that were ever written inside the project.
    pub fn reports(&self) -> BTreeSet<PathBuf> {
        let list = fs::read_to_string(self.report_list()).unwrap_or_default();
        list.lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    fn runs_folder(&self) -> PathBuf {
        self.folder.join("runs")
    }

    fn report_list(&self) -> PathBuf {
        self.folder.join("reports.jsonl")
    }
}
