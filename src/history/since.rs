//! `--since`: leaves out of a plan the suites that no change since a commit can reach.
//!
//! Any file of a workspace may be read, so each counts, with two exceptions. A stored run of that very commit may show
//! that a deterministic suite does not open the file. And a README counts only where something points to it.

use std::{
    collections::{BTreeSet, HashMap},
    io,
    path::Path,
};

use rayon::prelude::*;

use super::{
    reach::{NamedInputs, sees_whole_project, workspace_changes},
    reads::{names_of, opened_files},
};
use crate::{
    error::Error,
    exit::Exit,
    format::{Evaluation, Plan, result::Skipped},
    git::Git,
    layer::FileChange,
    stage::check::{CheckedProject, PlannedRun},
    store::Store,
};

/// How far back a run is looked for that shows what a suite opens.
const RECENT_RUNS: usize = 10;
/// The names of the documents that describe a project to people.
const DOCUMENTS: [&str; 3] = ["readme", "changelog", "contributing"];

pub fn skip_unreached(planned: &mut PlannedRun) -> Result<(), Error> {
    let PlannedRun { checked, plan, .. } = planned;
    let Some(revision) = plan.request.since.clone() else {
        return Ok(());
    };
    let change = Change::since(checked, plan, &revision)?;
    let evaluations = std::mem::take(&mut plan.evaluations).into_par_iter();
    let (reached, unreached): (Vec<_>, Vec<_>) =
        evaluations.partition(|evaluation| change.reaches(evaluation));
    plan.contracts
        .retain(|path, _| reached.iter().any(|kept| kept.suite.contract == *path));
    plan.evaluations = reached;
    plan.skipped
        .extend(unreached.into_iter().map(|evaluation| Skipped {
            suite: evaluation.suite.id,
            runner: evaluation.runner.name,
            reason: format!("no change since {revision} reaches it"),
            replay: None,
        }));
    Ok(())
}

struct Change<'a> {
    checked: &'a CheckedProject,
    /// Every path that differs, from the root.
    paths: BTreeSet<String>,
    /// Those that a workspace may hold.
    in_workspace: Vec<WorkspaceChange>,
    earlier_reads: HashMap<(String, String), EarlierReads>,
}

struct WorkspaceChange {
    path: String,
    /// Whether only its content differs. That a file has come or gone shows without its being opened.
    is_edit: bool,
    /// Whether it is a README or the like that no other file speaks of.
    is_lone_document: bool,
}

/// What a suite opened in the recent runs that recorded it.
struct EarlierReads {
    opened: BTreeSet<String>,
    /// Whether it would open no other file at the commit.
    is_complete: bool,
}

impl<'a> Change<'a> {
    fn since(checked: &'a CheckedProject, plan: &Plan, revision: &str) -> Result<Self, Error> {
        let CheckedProject { project, tree, .. } = checked;
        let unusable = |why: io::Error| {
            Error::Usage(format!(
                "--since cannot compare with `{revision}` ({why}); a shallow clone needs `git fetch --unshallow`"
            ))
        };
        let git = Git::in_project(&project.root);
        let commit = git.resolve_commit(revision).map_err(unusable)?;
        let mut differing = git.changes_since(&commit).map_err(unusable)?;
        differing.retain(|path, _| !Path::new(path).starts_with(Store::NAME));
        differing.extend(tree.layer.0.keys().map(|path| (path.clone(), false)));
        let paths = differing.keys().cloned().collect();
        let mut in_workspace = Vec::new();
        for path in workspace_changes(project, tree, &paths) {
            in_workspace.push(WorkspaceChange {
                path: path.clone(),
                is_edit: differing[path] && tree.snapshot.digest_of(path).is_some(),
                is_lone_document: is_lone_document(checked, path),
            });
        }
        // Shards must all leave out the same suites, whatever their machines have stored.
        let earlier_reads = if plan.shards == 1 && !in_workspace.is_empty() {
            earlier_reads(&project.root, &commit)
        } else {
            HashMap::new()
        };
        Ok(Self {
            checked,
            paths,
            in_workspace,
            earlier_reads,
        })
    }

    fn reaches(&self, evaluation: &Evaluation) -> bool {
        let CheckedProject { project, tree, .. } = self.checked;
        let named = NamedInputs::of(project, tree, evaluation);
        if self
            .paths
            .iter()
            .any(|path| named.include(path) || decides_what_is_seen(path))
        {
            return true;
        }
        if !sees_whole_project(project, tree, evaluation) {
            return false;
        }
        let earlier = self.earlier_reads.get(&names_of(evaluation));
        self.in_workspace.iter().any(|change| match earlier {
            Some(reads) if reads.opened.contains(&change.path) => true,
            Some(reads) if reads.is_complete && change.is_edit => false,
            _ => !change.is_lone_document || self.contract_speaks_of(evaluation, &change.path),
        })
    }

    fn contract_speaks_of(&self, evaluation: &Evaluation, document: &str) -> bool {
        let contract = &self.checked.project.contracts[&evaluation.suite.contract].contract;
        let text = serde_json::to_vec(&**contract).unwrap_or_default();
        document_name(document).is_none_or(|name| speaks_of(&text, name))
    }
}

fn decides_what_is_seen(path: &str) -> bool {
    let path = Path::new(path);
    path.ends_with(".gitignore") || path.ends_with(".gitattributes")
}

/// Which of the [`DOCUMENTS`] a file is.
fn document_name(path: &str) -> Option<&'static str> {
    let name = path.rsplit('/').next()?.to_lowercase();
    let (stem, extension) = name.split_once('.').unwrap_or((&name, "txt"));
    let is_prose = ["md", "txt", "rst"].contains(&extension);
    DOCUMENTS
        .into_iter()
        .find(|document| is_prose && stem == *document)
}

fn is_lone_document(checked: &CheckedProject, path: &str) -> bool {
    let Some(name) = document_name(path) else {
        return false;
    };
    let tree = &checked.tree;
    let others: Vec<_> = tree
        .paths()
        .filter(|other| document_name(other).is_none())
        .collect();
    !others.into_par_iter().any(|other| match tree.file(other) {
        Some(FileChange::Write { bytes, .. }) => speaks_of(&bytes, name),
        Some(FileChange::Link { target }) => speaks_of(target.as_bytes(), name),
        _ => false,
    })
}

/// Whether a text names the document, or all Markdown files.
fn speaks_of(text: &[u8], name: &str) -> bool {
    let text = text.to_ascii_lowercase();
    [name, "*.md"]
        .iter()
        .any(|mark| memchr::memmem::find(&text, mark.as_bytes()).is_some())
}

/// A run that cannot be read shows nothing, which only means that more suites run.
fn earlier_reads(root: &Path, commit: &str) -> HashMap<(String, String), EarlierReads> {
    let mut reads = HashMap::new();
    for folder in Store::at(root).runs().iter().take(RECENT_RUNS) {
        let (Ok(result), Ok(evaluations)) = (folder.result(), opened_files(folder)) else {
            continue;
        };
        let is_whole_run_of_commit = result.commit.as_deref() == Some(commit)
            && !result.dirty
            && result.purpose.is_plain()
            && result.until.is_none()
            && result.shard.is_none()
            && result.exit_status() == Exit::Success;
        let contracts = folder
            .plan()
            .map(|(plan, _)| plan.contracts)
            .unwrap_or_default();
        for (evaluation, opened) in evaluations {
            let Some(opened) = opened else {
                continue;
            };
            let contract = contracts.get(&evaluation.suite.contract);
            let has_all_cases = contract.is_some_and(|contract| {
                contract.cases.len() == evaluation.cases.len()
                    && contract.probes.len() == evaluation.probes.len()
            });
            // A model may open other files next time, and nothing records what `setup` reads.
            let is_repeatable = !evaluation.live && evaluation.suite.setup.is_none();
            let is_complete = is_whole_run_of_commit && has_all_cases && is_repeatable;
            let known = reads.entry(names_of(&evaluation)).or_insert(EarlierReads {
                opened: BTreeSet::new(),
                is_complete: false,
            });
            known.opened.extend(opened);
            known.is_complete |= is_complete;
        }
    }
    reads
}
