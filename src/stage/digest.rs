//! Stage 1: fixes what the target may see, and takes the digests that identify a run.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use rayon::prelude::*;

use super::result::Digests;
use crate::{
    digest::{Digest, Hasher},
    error::Error,
    format::{
        Case, Contract, Matcher, Observation, Oracle, Place, ProbeKind, StepInput, Suite, Verify,
    },
    globs,
    layer::Layer,
    manifest::{Diagnostic, LoadedContract, Project, RunnerSettings},
    runner::prompt::next_turn,
    sandbox::{FileSelection, FileTree, Snapshot},
    store::Store,
};

pub fn baselines_folder(project: &Project) -> PathBuf {
    project.manifest_path.with_file_name("baselines")
}

/// Only a run needs the snapshot frozen; the other commands write nothing into the project.
pub fn snapshot(project: &Project, freeze: bool) -> Result<Arc<Snapshot>, Error> {
    let store = Store::at(&project.root);
    let mut withheld = project.withheld.clone();
    for suite in &project.manifest.suites {
        for path in shown(suite, &project.contracts[&suite.contract]) {
            withheld.remove(&project.root.join(path));
        }
    }
    withheld.insert(baselines_folder(project));
    withheld.extend(store.reports());
    let settings = &project.manifest.workspace;
    let (exclude, provision) = (settings.exclude.clone(), settings.provision.clone());
    let selection = FileSelection {
        root: project.root.clone(),
        exclude,
        provision,
        withheld,
    };
    let taken = if freeze {
        store.create()?;
        Snapshot::freeze(&selection, &store.cache())
    } else {
        Snapshot::scan(&selection)
    };
    taken
        .map(Arc::new)
        .map_err(|error| Error::Environment(format!("cannot take the project's snapshot: {error}")))
}

/// Files that a contract names for its own use, but that the suite also means the target to have.
fn shown<'a>(suite: &Suite, loaded: &'a LoadedContract) -> Vec<&'a String> {
    if loaded.showable.is_empty() {
        return Vec::new();
    }
    let contract = &loaded.contract;
    let fixtures = globs::globs(&suite.fixtures).unwrap_or_default();
    let steps = contract
        .cases
        .iter()
        .flat_map(|case| &case.steps)
        .filter_map(|step| match &step.says {
            StepInput::Prompt(template) => Some(template),
            _ => None,
        });
    let mut named: BTreeSet<_> = steps
        .chain(&contract.prompt)
        .flat_map(|template| template.reads())
        .collect();
    named.extend(
        contract
            .probes
            .iter()
            .filter_map(|probe| match &probe.kind {
                ProbeKind::Edit(edit) => Some(&edit.file),
                _ => None,
            }),
    );
    loaded
        .showable
        .iter()
        .filter(|path| named.contains(path) || fixtures.is_match(path))
        .collect()
}

pub fn digests(
    project: &Project,
    suite: &Suite,
    tree: &FileTree,
    defects: &mut Vec<Diagnostic>,
) -> Digests {
    let loaded = &project.contracts[&suite.contract];
    let contract = &loaded.contract;
    let judge = contract
        .judge
        .as_ref()
        .and_then(|judge| project.manifest.runners.get(&judge.runner));
    let judge = judge.map(settings);
    let case_verify = contract.cases.iter().filter(|case| !case.verify.is_empty());
    let case_verify: Vec<_> = case_verify
        .map(|case| (&case.id, verify_digest(loaded, &case.verify)))
        .collect();
    for pattern in suite
        .fixtures
        .iter()
        .filter(|pattern| matching(tree, std::slice::from_ref(pattern)).is_empty())
    {
        let help = "mend the glob; files that are ignored, excluded or withheld do not count";
        defects.push(Diagnostic::new(
            &suite.place,
            format!("the fixture `{pattern}` matches no file"),
            help,
        ));
    }
    Digests {
        contract: loaded.digest,
        fixtures: Digest::of_json(&matching(tree, &suite.fixtures)),
        prompts: prompts(loaded, tree, defects),
        workspace: match tree.layer.is_empty() {
            true => tree.snapshot.digest(),
            false => Digest::of_json(&(tree.snapshot.digest(), tree.layer.digest())),
        },
        subject: Digest::of_json(&matching(tree, &suite.subjects)),
        verify: Digest::of_json(&(
            verify_digest(loaded, &contract.verify),
            case_verify,
            verified_truth(contract),
        )),
        referee: Digest::of_json(&(judge, oracle_programs(loaded).digest())),
    }
}

/// The workspace files that these globs match, each with its digest.
pub fn matching<'a>(tree: &'a FileTree, patterns: &[String]) -> Vec<(&'a str, Digest)> {
    if patterns.is_empty() {
        return Vec::new();
    }
    let globs = globs::globs(patterns).unwrap_or_default();
    let patched = tree
        .layer
        .0
        .keys()
        .map(|path| (path.as_str(), tree.layer.digest()));
    let named = |path: &str| {
        patterns
            .iter()
            .any(|pattern| pattern == "." || Path::new(path).starts_with(pattern))
    };
    tree.snapshot
        .files()
        .chain(patched)
        .filter(|(path, _)| globs.is_match(path) || named(path))
        .collect()
}

/// The `subject` or `fixtures` digest of a suite that names none.
pub fn no_files() -> Digest {
    Digest::of_json(&[(); 0])
}

/// Of the cases' values that reach a `verify` program through its `stdin`.
fn verified_truth(contract: &Contract) -> Digest {
    let reads_case = |program: &Verify| {
        program
            .stdin
            .iter()
            .flat_map(|stdin| stdin.variables())
            .any(|name| name == "data" || name == "input")
    };
    let cases = contract
        .cases
        .iter()
        .filter(|case| contract.verify.iter().chain(&case.verify).any(reads_case));
    Digest::of_json(
        &cases
            .map(|case| Digest::of_json(&(&case.id, &case.input, &case.data)))
            .collect::<BTreeSet<_>>(),
    )
}

/// Of what a manifest says of a runner that could change its answers, the same on every machine.
pub fn settings(runner: &RunnerSettings) -> Digest {
    let RunnerSettings {
        adapter,
        command,
        url,
        model,
        parameters,
        env,
        headers,
        path,
        map,
        ..
    } = runner;
    Digest::of_json(&(
        adapter, command, url, model, parameters, env, headers, path, map,
    ))
}

pub fn has_oracle_programs(contract: &Contract) -> bool {
    oracles(contract).any(|oracle| matches!(oracle.matcher, Matcher::Command(_)))
}

pub fn verify_digest(loaded: &LoadedContract, programs: &[Verify]) -> Digest {
    let mut hasher = Hasher::default();
    for program in programs {
        let Verify {
            id,
            command,
            stdin,
            edit,
            timeout,
            ..
        } = program;
        hasher.field(Digest::of_json(&(id, command, stdin, edit, timeout)).0);
        hasher.field(loaded.layer(&program.files).digest().0);
    }
    hasher.finish()
}

pub fn oracles(contract: &Contract) -> impl Iterator<Item = &Oracle> {
    let of_cases = contract.cases.iter().flat_map(|case| {
        case.expect
            .iter()
            .chain(case.steps.iter().flat_map(|s| &s.expect))
    });
    contract.expect.iter().chain(of_cases)
}

/// The withheld files that oracle programs name.
fn oracle_programs(loaded: &LoadedContract) -> Layer {
    let of_probes = loaded.contract.probes.iter().flat_map(|probe| {
        let naive = match &probe.kind {
            ProbeKind::Hollow { naive, .. } => naive.as_deref(),
            _ => None,
        };
        probe.signature.iter().chain(naive)
    });
    let files = oracles(&loaded.contract)
        .chain(of_probes)
        .filter_map(|oracle| match &oracle.matcher {
            Matcher::Command(command) => Some(loaded.command_layer(command).0),
            _ => None,
        });
    Layer(files.flatten().collect())
}

/// Of all that one case sends. Later steps depend on the answers, so their sources stand for them.
pub fn sent_digest(contract: &Contract, case: &Case, tree: &FileTree) -> Result<Digest, String> {
    let first = next_turn(contract, case, &Observation::default(), tree)?;
    let mut hasher = Hasher::default();
    hasher
        .field(&case.id)
        .field(&first.prompt)
        .field(first.input.to_string());
    if case.steps.len() > 1 {
        let steps: Vec<_> = case.steps.iter().map(|step| &step.says).collect();
        hasher.field(Digest::of_json(&(steps, &case.input, &contract.prompt)).0);
    }
    Ok(hasher.finish())
}

fn prompts(loaded: &LoadedContract, tree: &FileTree, defects: &mut Vec<Diagnostic>) -> Digest {
    let contract = &loaded.contract;
    let of_case = |case: &Case| {
        let files = loaded.layer(&case.files);
        let sent = sent_digest(contract, case, &tree.under(&files)).map_err(Box::<str>::from)?;
        Ok(if files.is_empty() {
            sent
        } else {
            Hasher::default()
                .field(sent.0)
                .field(files.digest().0)
                .finish()
        })
    };
    let rendered: Vec<Result<Digest, Box<str>>> = contract
        .cases
        .par_iter()
        .with_min_len(64)
        .map(of_case)
        .collect();
    let mut reported = BTreeSet::new();
    for (case, error) in contract
        .cases
        .iter()
        .zip(&rendered)
        .filter_map(|(case, r)| Some((case, r.as_ref().err()?)))
    {
        if reported.len() < 10 && reported.insert(error) {
            let place: &Place = contract
                .prompt_place
                .as_ref()
                .filter(|_| case.steps.is_empty())
                .unwrap_or(&case.place);
            let message = format!(
                "the prompt for case `{}` cannot be rendered: {error}",
                case.id
            );
            defects.push(Diagnostic::new(
                place,
                message,
                "mend the template, or give the case what it reads",
            ));
        }
    }
    let mut sorted: Vec<_> = rendered.into_iter().flatten().collect();
    sorted.sort_unstable();
    sorted
        .iter()
        .fold(&mut Hasher::default(), |hasher, digest| {
            hasher.field(digest.0)
        })
        .finish()
}

/// The commit that the root is at, and whether its files differ from that.
pub fn revision(root: &Path) -> (Option<String>, bool) {
    let revision = crate::git::Git::in_project(root).revision(".trialrun");
    (revision.commit, revision.dirty)
}
