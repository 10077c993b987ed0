//! Digests a whole project.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use rayon::prelude::*;

use super::{SnapshotMode, suite::SuiteDigests, take_snapshot};
use crate::{
    error::Error,
    format::Request,
    git::{Git, Revision},
    manifest::{self, Diagnostic, Project, Severity},
    sandbox::{FileTree, Snapshot},
    store::Store,
};

/// A project as it was at one moment. It may still have authoring errors.
pub struct DigestedProject {
    pub project: Project,
    /// The snapshot, with the request's patch on top.
    pub tree: FileTree,
    pub revision: Revision,
    /// One entry for each of the manifest's suites, in their order.
    pub suites: Vec<SuiteDigests>,
    pub clock: RunClock,
}

/// When a run began, and how long this stage took.
#[derive(Clone, Copy)]
pub struct RunClock {
    pub started: Timestamp,
    began: Instant,
    digest_time: Duration,
}

impl RunClock {
    fn start() -> Self {
        Self {
            started: Timestamp::now(),
            began: Instant::now(),
            digest_time: Duration::ZERO,
        }
    }

    pub fn elapsed_ms(&self) -> u64 {
        self.began.elapsed().as_millis() as u64
    }

    pub fn digest_ms(&self) -> u64 {
        self.digest_time.as_millis() as u64
    }

    pub fn since_digest_ms(&self) -> u64 {
        self.began
            .elapsed()
            .saturating_sub(self.digest_time)
            .as_millis() as u64
    }
}

/// Whether a diagnostic keeps `request` from running. A gap in coverage blocks only a sweep of the whole project.
pub fn blocks(diagnostic: &Diagnostic, request: &Request) -> bool {
    match diagnostic.severity {
        Severity::Error => true,
        Severity::Coverage => request.is_sweep(),
        Severity::Warning => false,
    }
}

/// Takes the project's snapshot, and digests every suite.
pub fn run(
    mut project: Project,
    request: &Request,
    mode: SnapshotMode,
) -> Result<DigestedProject, Error> {
    let clock = RunClock::start();
    let is_defective = project
        .diagnostics
        .iter()
        .any(|diagnostic| blocks(diagnostic, request));
    // A project that cannot run is only scanned, so that `check` can find its other errors.
    let taken = if mode == SnapshotMode::Freeze && !is_defective {
        freeze(&mut project)
    } else {
        take_snapshot(&mut project, SnapshotMode::Scan)
            .map(|snapshot| (snapshot, Revision::default()))
    };
    match taken {
        Ok((snapshot, revision)) => digest_suites(project, request, snapshot, revision, clock),
        Err(_) if is_defective => Err(Error::Defects {
            root: project.root,
            defects: project.diagnostics,
        }),
        Err(error) => Err(error),
    }
}

/// As [`run`], on a snapshot that was taken earlier, whatever has become of the project's files since.
pub fn run_on(
    project: Project,
    request: &Request,
    snapshot: Arc<Snapshot>,
    revision: Revision,
) -> Result<DigestedProject, Error> {
    digest_suites(project, request, snapshot, revision, RunClock::start())
}

/// Freezing and `git status` each walk the whole project, so they run side by side.
fn freeze(project: &mut Project) -> Result<(Arc<Snapshot>, Revision), Error> {
    let root = project.root.clone();
    thread::scope(|scope| {
        // The store is left out by name, since git may see it before it has its `.gitignore`.
        let revision = thread::Builder::new()
            .spawn_scoped(scope, || Git::in_project(&root).revision(Store::NAME))
            .map_err(Error::no_thread)?;
        let snapshot = take_snapshot(project, SnapshotMode::Freeze)?;
        Ok((snapshot, revision.join().unwrap_or_default()))
    })
}

fn digest_suites(
    project: Project,
    request: &Request,
    snapshot: Arc<Snapshot>,
    revision: Revision,
    mut clock: RunClock,
) -> Result<DigestedProject, Error> {
    let mut tree = FileTree::new(snapshot);
    if let Some(diff) = &request.patch {
        let patch = manifest::apply_patch(diff, &|path| tree.file(path))
            .map_err(|error| Error::Usage(format!("the patch does not apply: {error}")))?;
        tree = tree.with_layer(&patch);
    }
    let suites = project
        .manifest
        .suites
        .par_iter()
        .map(|suite| SuiteDigests::of(&project, suite, &tree))
        .collect();
    clock.digest_time = clock.began.elapsed();
    Ok(DigestedProject {
        project,
        tree,
        revision,
        suites,
        clock,
    })
}
