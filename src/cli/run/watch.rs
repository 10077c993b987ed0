//! `run --watch`: waits for an edit, and reruns the suites that it could change.

use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    io::{Read, Seek, SeekFrom},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use super::Args;
use crate::{
    cli::{
        Exit, Global,
        options::{find_run, on_signal},
        output,
    },
    digest::Digest,
    manifest::Project,
    report::text::{count, inert},
    stage::{self, Error, Evaluation, Plan, Request, result::RunResult},
    store::{Evidence, Record, Store},
};

const POLL: Duration = Duration::from_millis(200);
const INTERRUPTED: u8 = 130;

pub fn watch(args: &Args, global: &Global) -> Exit {
    let project = args.load(global)?;
    let mut watcher = Watcher::new(&project, args.patch.as_deref());
    let (mut known, mut edits) = (Known::default(), Edits::default());
    let mut first = true;
    loop {
        let mut round = || {
            let (project, request) = (args.load(global)?, args.request()?);
            watcher.include(&project);
            let root = project.root.clone();
            let Some(request) = known.affected(project, request, &edits)? else { return Ok(None) };
            if !first {
                let which =
                    if request.suites.is_empty() { "all suites".into() } else { inert(&request.suites.join(", ")) };
                output::say(&format!("\n{} {} changed: running {which}\n", watcher.mark, edits.describe()));
            }
            let result = args.measure(global, args.load(global)?, request)?;
            known.learn(&root, &result)?;
            Ok(Some(result))
        };
        let outcome = round().transpose();
        // After a refusal nothing was measured, so its edits are still owed a run.
        if !matches!(outcome, Some(Err(_))) {
            edits = Edits::default();
        }
        match outcome.map(|outcome| args.deliver(global, outcome)) {
            Some(Err(error @ Error::Usage(_))) if first => return Err(error),
            Some(Err(error)) => {
                output::complain(&error);
                output::say(&format!("{} nothing ran\n", watcher.mark));
            }
            None => output::say(&format!("{} no suite is affected\n", watcher.mark)),
            Some(Ok(_)) => {}
        }
        args.reports.show(&format!("{} waiting for edits; Ctrl-C ends it\n", watcher.mark))?;
        first = false;
        if !watcher.wait(&mut edits) {
            return Ok(INTERRUPTED);
        }
    }
}

/// Paths are from the root, for files below it.
#[derive(Default)]
struct Edits {
    paths: BTreeSet<String>,
    /// A file came or went.
    of_layout: bool,
    of_manifest: bool,
}

impl Edits {
    fn describe(&self) -> String {
        match self.paths.first().filter(|_| self.paths.len() == 1) {
            Some(path) => inert(path),
            None => count(self.paths.len(), "file"),
        }
    }
}

/// What each suite's last run depended on, by suite and runner.
#[derive(Default)]
struct Known(HashMap<(String, String), Dependencies>);

struct Dependencies {
    definition: Digest,
    workspace: Digest,
    /// `None` if some trial's reading was not recorded.
    opened: Option<BTreeSet<String>>,
    passed: bool,
}

impl Known {
    /// `request`, narrowed to the suites that `edits` could change; `None` if there are none.
    fn affected(&self, project: Project, mut request: Request, edits: &Edits) -> Result<Option<Request>, Error> {
        if self.0.is_empty() || edits.of_manifest {
            return Ok(Some(request));
        }
        let evaluations = stage::check(project, &request)?.plan.evaluations;
        let is_affected = |now: &&Evaluation| {
            let Some(then) = self.0.get(&key(now)) else { return true };
            let was_read = || then.opened.as_ref().is_none_or(|opened| !opened.is_disjoint(&edits.paths));
            // A red suite may have been waiting for just the file that has come.
            let is_news = || was_read() || (edits.of_layout && !then.passed);
            then.definition != definition(now) || (then.workspace != now.digests.workspace && is_news())
        };
        let mut suites: Vec<_> = evaluations.iter().filter(is_affected).map(|now| now.suite.id.clone()).collect();
        let (any, all) = (!suites.is_empty(), suites.len() == evaluations.len());
        suites.dedup();
        if !all {
            request.suites = suites;
        }
        Ok(any.then_some(request))
    }

    fn learn(&mut self, root: &Path, result: &RunResult) -> Result<(), Error> {
        let Some(run) = &result.run else { return Ok(()) };
        let (plan, log): (Plan, _) = find_run(root, Some(run))?.plan()?;
        for (evaluation, suite) in plan.evaluations.iter().zip(&result.suites) {
            // Nothing records what `verify` programs read, or that a patch is read.
            let contract = plan.contract(evaluation);
            let is_audited = contract.verify.is_empty()
                && contract.cases.iter().all(|case| case.verify.is_empty())
                && plan.request.patch.is_none();
            let dependencies = Dependencies {
                definition: definition(evaluation),
                workspace: evaluation.digests.workspace,
                opened: is_audited.then(BTreeSet::new),
                passed: suite.verdict.exit() == 0,
            };
            self.0.insert(key(evaluation), dependencies);
        }
        let reading = |_, record| {
            let Record::Trial(trial) = record else { return None };
            let opened = match trial.evidence {
                Evidence::Observed(seen) if seen.replies.is_empty() => seen.opened,
                _ => None,
            };
            // A hollow answer launches nothing.
            (trial.launches > 0 || opened.is_some()).then_some(((trial.name.suite, trial.name.runner), opened))
        };
        log.read(reading, |reading| {
            if let Some((known, opened)) = reading.and_then(|(key, opened)| Some((self.0.get_mut(&key)?, opened))) {
                known.opened = known.opened.take().zip(opened).map(|(mut all, more)| {
                    all.extend(more);
                    all
                });
            }
            Ok(())
        })?;
        Ok(())
    }
}

fn key(evaluation: &Evaluation) -> (String, String) {
    (evaluation.suite.id.clone(), evaluation.runner.name.clone())
}

/// Of its contract, prompts, fixtures, subject and programs.
fn definition(evaluation: &Evaluation) -> Digest {
    Digest::of_json(&stage::result::Digests { workspace: Digest::default(), ..evaluation.digests })
}

/// A file's change time, size and inode. No edit keeps all three.
type Stamps = HashMap<PathBuf, (i64, i64, u64, u64)>;

struct Watcher {
    root: PathBuf,
    manifest: PathBuf,
    /// Files of the evaluation, which may be ignored by git or lie outside the root.
    named: BTreeSet<PathBuf>,
    /// It begins our own lines, and so tells a file that they are being sent to.
    mark: String,
    logs: BTreeSet<PathBuf>,
    stamps: Stamps,
}

impl Watcher {
    fn new(project: &Project, patch: Option<&Path>) -> Self {
        let mut watcher = Self {
            root: project.root.clone(),
            manifest: project.manifest_path.clone(),
            named: patch
                .and_then(|patch| patch.canonicalize().ok())
                .into_iter()
                .chain(project.withheld.clone())
                .collect(),
            mark: format!("[watch {}]", std::process::id()),
            logs: BTreeSet::new(),
            stamps: Stamps::new(),
        };
        watcher.stamps = watcher.scan();
        watcher
    }

    fn include(&mut self, project: &Project) {
        self.named.extend(project.withheld.iter().cloned());
    }

    fn scan(&self) -> Stamps {
        let mut walk = ignore::WalkBuilder::new(&self.root);
        walk.hidden(false).ignore(false).parents(false).git_global(false).git_exclude(false).require_git(false);
        walk.filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != ".trialrun");
        let stamp = |path: PathBuf| {
            let found = path.metadata().ok().filter(|found| found.is_file())?;
            Some((path, (found.ctime(), found.ctime_nsec(), found.len(), found.ino())))
        };
        walk.build()
            .flatten()
            .map(|entry| entry.into_path())
            .chain(self.named.iter().cloned())
            .filter_map(stamp)
            .collect()
    }

    /// Adds to `edits` until there is one and a poll brings no more. False if the user interrupts.
    fn wait(&mut self, edits: &mut Edits) -> bool {
        let (interrupt, mut any, mut rest) = (on_signal(), false, POLL);
        loop {
            let until = Instant::now() + rest;
            while Instant::now() < until && !interrupt.is_set() {
                std::thread::sleep(POLL / 4);
            }
            if interrupt.is_set() {
                return false;
            }
            let began = Instant::now();
            let more = self.poll(edits);
            if any && !more {
                return true;
            }
            // A large project is polled less often, so that waiting takes a small share of one core.
            (any, rest) = (more, POLL.max(began.elapsed() * 5));
        }
    }

    fn poll(&mut self, edits: &mut Edits) -> bool {
        let now = self.scan();
        let before = std::mem::replace(&mut self.stamps, now);
        let gone = before.keys().filter(|path| !self.stamps.contains_key(*path));
        let changed = self.stamps.iter().filter(|(path, stamp)| before.get(*path) != Some(stamp)).map(|(path, _)| path);
        let (reports, mut any) = (Store::at(&self.root).reports(), false);
        for path in changed.chain(gone).filter(|path| !reports.contains(*path)) {
            if self.logs.contains(path) || ends_with_mark(path, &self.mark).unwrap_or(false) {
                self.logs.insert(path.clone());
                continue;
            }
            any = true;
            edits.paths.insert(path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy().into());
            edits.of_layout |= before.contains_key(path) != self.stamps.contains_key(path);
            edits.of_manifest |= *path == self.manifest;
        }
        any
    }
}

fn ends_with_mark(path: &Path, mark: &str) -> std::io::Result<bool> {
    let (mut file, mut tail) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(1 << 16)))?;
    file.take(1 << 16).read_to_end(&mut tail)?;
    Ok(String::from_utf8_lossy(&tail).contains(mark))
}
