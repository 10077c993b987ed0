//! Gets the evidence log onto the disk, with all that is needed to read it back.
//!
//! The kernel reports a failed write to one sync only, and lets the next succeed though the data is lost. So the first
//! failure is kept, and every later call returns it.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, MutexGuard, OnceLock,
        mpsc::{SyncSender, sync_channel},
    },
    thread::{self, JoinHandle},
};

use super::files::failed_to;
use crate::error::Error;

pub struct Syncer {
    files: Arc<SyncedFiles>,
    /// It is started on first use.
    thread: Mutex<Option<SyncThread>>,
}

struct SyncedFiles {
    log: File,
    log_path: PathBuf,
    /// The files and folders that are still to be synced. They do not change, so once is enough.
    prerequisites: Mutex<Vec<PathBuf>>,
    failure: OnceLock<String>,
}

/// Requests that come during one sync share the next.
struct SyncThread {
    requests: SyncSender<()>,
    handle: JoinHandle<()>,
}

impl Syncer {
    pub fn new(log: &File, log_path: &Path, prerequisites: Vec<PathBuf>) -> Result<Self, Error> {
        let files = SyncedFiles {
            log: log.try_clone().map_err(failed_to("write", log_path))?,
            log_path: log_path.to_owned(),
            prerequisites: Mutex::new(prerequisites),
            failure: OnceLock::new(),
        };
        Ok(Self {
            files: Arc::new(files),
            thread: Mutex::default(),
        })
    }

    pub fn sync(&self) -> Result<(), Error> {
        self.files.sync();
        self.files.outcome()
    }

    /// Starts a sync on another thread, or does it here if the host has none to spare.
    pub fn sync_soon(&self) -> Result<(), Error> {
        let mut thread = self.thread();
        if thread.is_none() {
            *thread = SyncThread::start(self.files.clone()).ok();
        }
        match &*thread {
            // If the channel is full, the request that waits in it covers this one.
            Some(thread) => drop(thread.requests.try_send(())),
            None => self.files.sync(),
        }
        self.files.outcome()
    }

    /// Waits for the syncs that were started.
    pub fn finish(&self) -> Result<(), Error> {
        if let Some(SyncThread { requests, handle }) = self.thread().take() {
            drop(requests);
            handle.join().expect("syncing does not panic");
        }
        self.files.outcome()
    }

    fn thread(&self) -> MutexGuard<'_, Option<SyncThread>> {
        self.thread.lock().expect("syncing does not panic")
    }
}

impl Drop for Syncer {
    fn drop(&mut self) {
        // A run that has not called `finish` is ending with an error of its own.
        let _ = self.finish();
    }
}

impl SyncedFiles {
    fn sync(&self) {
        if let Err(error) = self.try_sync() {
            self.failure.get_or_init(|| error.to_string());
        }
    }

    fn try_sync(&self) -> Result<(), Error> {
        let mut prerequisites = self.prerequisites.lock().expect("syncing does not panic");
        for path in prerequisites.drain(..) {
            match File::open(&path).and_then(|file| file.sync_all()) {
                // Some shared file systems cannot sync a folder.
                Err(error) if error.kind() == io::ErrorKind::InvalidInput && path.is_dir() => {}
                outcome => outcome.map_err(failed_to("write", &path))?,
            }
        }
        self.log
            .sync_data()
            .map_err(failed_to("write", &self.log_path))
    }

    fn outcome(&self) -> Result<(), Error> {
        match self.failure.get() {
            Some(message) => Err(Error::Environment(message.clone())),
            None => Ok(()),
        }
    }
}

impl SyncThread {
    fn start(files: Arc<SyncedFiles>) -> io::Result<Self> {
        let (requests, requested) = sync_channel(1);
        let handle = thread::Builder::new().spawn(move || {
            while requested.recv().is_ok() {
                files.sync();
            }
        })?;
        Ok(Self { requests, handle })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_in_the_background_ends_the_run() {
        // A device cannot be synced.
        let path = Path::new("/dev/null");
        let syncer = Syncer::new(&File::open(path).unwrap(), path, Vec::new()).unwrap();
        let _may_be_too_early_to_know = syncer.sync_soon();
        let message = syncer.finish().unwrap_err().to_string();
        assert!(message.starts_with("cannot write /dev/null"), "{message}");
    }

    #[test]
    fn a_failure_is_not_forgotten_when_the_next_sync_succeeds() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let log = File::create(&path).unwrap();
        let sound = Syncer::new(&log, &path, vec![folder.path().into()]).unwrap();
        sound.sync().unwrap();

        let syncer = Syncer::new(&log, &path, vec![folder.path().join("plan")]).unwrap();
        for _ in 0..2 {
            let message = syncer.sync().unwrap_err().to_string();
            assert!(message.contains("plan"), "{message}");
        }
    }
}
