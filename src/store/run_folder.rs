//! One run's folder: the sealed plan, the evidence log and, once the run has ended, its result.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;

use super::{
    Log, LogReader, LogTail,
    files::{failed_to, parse_stored, parse_with_format, unreadable, write_whole},
};
use crate::{
    digest::Digest,
    error::Error,
    format::{FORMAT, Plan, PlanHeading, migration::StoredKind, result::RunResult},
};

const PLAN: &str = "plan.json";
const EVIDENCE: &str = "evidence.jsonl";
const RESULT: &str = "result.json";

#[derive(Debug)]
pub struct RunFolder {
    path: PathBuf,
    /// A lock on the log, held while this process writes the run.
    lock: Option<File>,
}

impl RunFolder {
    pub fn at(path: PathBuf) -> Self {
        Self { path, lock: None }
    }

    /// Makes the folder `id` in `parent`. It is filled under a hidden name, so that it appears whole or not at all.
    pub(super) fn create(parent: &Path, id: &str, plan: &Plan) -> Result<(Self, LogReader), Error> {
        let draft = parent.join(format!(".{id}"));
        let created = Self::at(draft.clone()).seal(plan, parent.join(id));
        if created.is_err() {
            let _ = fs::remove_dir_all(draft);
        }
        created
    }

    fn seal(mut self, plan: &Plan, final_path: PathBuf) -> Result<(Self, LogReader), Error> {
        let plan_path = self.path.join(PLAN);
        write_whole(&plan_path, |file| Ok(serde_json::to_writer(file, plan)?))?;
        File::create(self.path.join(EVIDENCE)).map_err(failed_to("write", &self.path))?;
        let origin = File::open(plan_path)
            .and_then(Digest::of_reader)
            .map_err(unreadable(&self.path))?;
        self.lock()?;
        fs::rename(&self.path, &final_path).map_err(failed_to("create", &final_path))?;
        self.path = final_path;
        let log = LogReader {
            path: self.path.join(EVIDENCE),
            origin,
            format: FORMAT,
        };
        Ok((self, log))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn id(&self) -> String {
        self.path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// Whether the folder holds a run, even a damaged one.
    pub fn is_run(&self) -> bool {
        [PLAN, EVIDENCE]
            .iter()
            .any(|file| self.path.join(file).is_file())
    }

    pub fn has_result(&self) -> bool {
        self.path.join(RESULT).is_file()
    }

    /// Takes the right to write this run. It fails if another process has that.
    pub fn lock(&mut self) -> Result<(), Error> {
        let path = self.path.join(EVIDENCE);
        let file = File::options()
            .append(true)
            .open(&path)
            .map_err(unreadable(&path))?;
        file.try_lock().map_err(|error| match error {
            fs::TryLockError::WouldBlock => {
                failed_to("use", &self.path)(io::Error::other("that run is still going"))
            }
            fs::TryLockError::Error(error) => failed_to("lock", &path)(error),
        })?;
        self.lock = Some(file);
        Ok(())
    }

    /// The sealed plan, and the log that must follow from it.
    pub fn plan(&self) -> Result<(Plan, LogReader), Error> {
        self.read_plan()
    }

    /// As [`RunFolder::plan`], without compiling the plan's contracts.
    pub fn plan_heading(&self) -> Result<(PlanHeading, LogReader), Error> {
        self.read_plan()
    }

    fn read_plan<T: DeserializeOwned>(&self) -> Result<(T, LogReader), Error> {
        let path = self.path.join(PLAN);
        let bytes = fs::read(&path).map_err(unreadable(&path))?;
        let (plan, format) = parse_with_format(StoredKind::Plan, &path, &bytes)?;
        let log = LogReader {
            path: self.path.join(EVIDENCE),
            origin: Digest::of(&bytes),
            format,
        };
        Ok((plan, log))
    }

    /// Opens the log for more records. An earlier result would no longer tell the whole story, so it is removed.
    pub fn append_from(&self, tail: LogTail) -> Result<Log, Error> {
        if self.has_result() {
            fs::remove_file(self.path.join(RESULT)).map_err(failed_to("update", &self.path))?;
        }
        // A file is found again after a power cut only if the folders that name it were synced too.
        let prerequisites = [PLAN, ".", ".."].map(|name| self.path.join(name)).into();
        Log::open(self.path.join(EVIDENCE), tail, prerequisites)
    }

    /// The stored result, which this does not verify against the evidence.
    pub fn result(&self) -> Result<RunResult, Error> {
        let path = self.path.join(RESULT);
        let bytes = fs::read(&path).map_err(unreadable(&path))?;
        parse_stored(StoredKind::Result, &path, &bytes)
    }

    pub fn write_result(&self, result: &RunResult) -> Result<(), Error> {
        write_whole(&self.path.join(RESULT), |file| {
            Ok(serde_json::to_writer_pretty(file, result)?)
        })
    }

    /// Removes the folder. It fails, and removes nothing, if the run is still going.
    pub fn remove(mut self) -> Result<(), Error> {
        if self.path.join(EVIDENCE).exists() {
            self.lock()?;
        }
        fs::remove_dir_all(&self.path).map_err(failed_to("remove", &self.path))
    }
}
