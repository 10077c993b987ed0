//! The `.trialrun` folder and the runs in it.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};

use super::{Log, LogReader, Tail, failed_to, parse_versioned, unreadable, write_whole};
use crate::{digest::Digest, error::Error};

const PLAN: &str = "plan.json";
const EVIDENCE: &str = "evidence.jsonl";
const RESULT: &str = "result.json";

pub struct Store {
    folder: PathBuf,
}

impl Store {
    pub fn at(root: &Path) -> Self {
        Self {
            folder: root.join(".trialrun"),
        }
    }

    pub fn create(&self) -> Result<(), Error> {
        let runs = self.folder.join("runs");
        fs::create_dir_all(&runs).map_err(failed_to("create", &runs))?;
        let ignore = self.folder.join(".gitignore");
        if ignore.exists() {
            Ok(())
        } else {
            write_whole(&ignore, |file| file.write_all(b"*\n"))
        }
    }

    /// Where frozen workspaces are kept.
    pub fn cache(&self) -> PathBuf {
        self.folder.join("cache")
    }

    /// Ids sort by time, and differ between runs that start together.
    pub fn new_id() -> String {
        format!(
            "{}-{:04x}",
            jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f"),
            fastrand::u16(..)
        )
        .replace('.', "")
    }

    /// Seals `plan` in a new run folder, which appears whole or not at all.
    pub fn begin(&self, id: &str, plan: &impl Serialize) -> Result<(RunFolder, LogReader), Error> {
        self.create()?;
        let draft = self.folder.join("runs").join(format!(".{id}"));
        let mut folder = RunFolder::at(draft.clone());
        let sealed = write_whole(&draft.join(PLAN), |file| {
            Ok(serde_json::to_writer(file, plan)?)
        })
        .and_then(|()| {
            let path = draft.with_file_name(id);
            File::create(draft.join(EVIDENCE)).map_err(failed_to("write", &draft))?;
            let origin = File::open(draft.join(PLAN))
                .and_then(Digest::of_reader)
                .map_err(unreadable(&draft))?;
            folder.claim()?;
            fs::rename(&draft, &path).map_err(failed_to("create", &path))?;
            folder.path = path;
            Ok(LogReader {
                path: folder.path.join(EVIDENCE),
                origin,
            })
        });
        match sealed {
            Ok(reader) => Ok((folder, reader)),
            Err(error) => {
                let _ = fs::remove_dir_all(draft);
                Err(error)
            }
        }
    }

    /// Newest first.
    pub fn runs(&self) -> Vec<RunFolder> {
        let entries = fs::read_dir(self.folder.join("runs"))
            .into_iter()
            .flatten()
            .flatten();
        let mut runs: Vec<_> = entries.map(|entry| RunFolder::at(entry.path())).collect();
        runs.retain(|run| !run.id().starts_with('.') && run.path.is_dir());
        runs.sort_by(|a, b| b.path.cmp(&a.path));
        runs
    }

    /// Reports quote expected answers, so later runs must know to withhold them.
    pub fn remember_reports(&self, paths: &[PathBuf]) -> Result<(), Error> {
        let list = self.folder.join("reports.jsonl");
        let known = self.reports();
        for path in paths.iter().filter(|path| !known.contains(*path)) {
            self.create()?;
            let line = format!("{}\n", serde_json::Value::from(path.to_string_lossy()));
            let mut file = File::options()
                .append(true)
                .create(true)
                .open(&list)
                .map_err(failed_to("write", &list))?;
            file.write_all(line.as_bytes())
                .map_err(failed_to("write", &list))?;
        }
        Ok(())
    }

    pub fn reports(&self) -> BTreeSet<PathBuf> {
        let list = fs::read_to_string(self.folder.join("reports.jsonl")).unwrap_or_default();
        list.lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }
}

#[derive(Debug)]
pub struct RunFolder {
    path: PathBuf,
    /// Held while this process writes the run.
    claim: Option<File>,
}

impl RunFolder {
    pub fn at(path: PathBuf) -> Self {
        Self { path, claim: None }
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

    pub fn is_run(&self) -> bool {
        [PLAN, EVIDENCE]
            .iter()
            .any(|file| self.path.join(file).is_file())
    }

    pub fn has_result(&self) -> bool {
        self.path.join(RESULT).is_file()
    }

    /// Fails if another process is writing this run.
    pub fn claim(&mut self) -> Result<(), Error> {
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
        self.claim = Some(file);
        Ok(())
    }

    /// The sealed plan, and the log that must follow from it.
    pub fn plan<T: DeserializeOwned>(&self) -> Result<(T, LogReader), Error> {
        let path = self.path.join(PLAN);
        let bytes = fs::read(&path).map_err(unreadable(&path))?;
        Ok((
            parse_versioned(&path, &bytes)?,
            LogReader {
                path: self.path.join(EVIDENCE),
                origin: Digest::of(&bytes),
            },
        ))
    }

    /// Opens the log for more records. A result that it had no longer tells the whole story, and goes.
    pub fn append_from(&self, tail: Tail) -> Result<Log, Error> {
        if self.has_result() {
            fs::remove_file(self.path.join(RESULT)).map_err(failed_to("update", &self.path))?;
        }
        Log::open(self.path.join(EVIDENCE), tail)
    }

    pub fn result<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let path = self.path.join(RESULT);
        parse_versioned(&path, &fs::read(&path).map_err(unreadable(&path))?)
    }

    pub fn write_result(&self, result: &impl Serialize) -> Result<(), Error> {
        write_whole(&self.path.join(RESULT), |file| {
            Ok(serde_json::to_writer_pretty(file, result)?)
        })
    }

    /// Fails, and removes nothing, if the run is still going.
    pub fn remove(mut self) -> Result<(), Error> {
        if self.path.join(EVIDENCE).exists() {
            self.claim()?;
        }
        fs::remove_dir_all(&self.path).map_err(failed_to("remove", &self.path))
    }
}

impl LogReader {
    /// The tail of a log with no records.
    pub fn start(&self) -> Tail {
        Tail {
            chain: self.origin,
            length: 0,
            torn: false,
        }
    }
}
