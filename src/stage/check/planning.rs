//! Drafts the plan for a request.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use rayon::prelude::*;

use super::{
    CheckedProject, hollow,
    select::{self, SelectedSuite},
};
use crate::{
    error::Error,
    format::{
        Adapter, Contract, DeclaredDigests, Evaluation, FORMAT, HollowAnswer, MutationScope,
        Observation, Plan, PlannedProbe, ProbeIndex, Request, RunnerIdentity, Stage, Suite,
        SuiteKind, TrialName, Waiver,
        result::{Mode, Problem, Subject},
    },
    layer::{FileChange, Layer},
    manifest::{Diagnostic, Manifest, Project, RunnerSettings, Severity, expiry_date_of},
    runner::HashedSettings,
    sandbox::FileTree,
};

/// All that a run needs before it starts.
pub struct PlannedRun {
    pub checked: CheckedProject,
    pub plan: Plan,
    /// Where the plan's answers are given by hand, the caller puts them here.
    pub given_answers: HashMap<TrialName, Observation>,
}

/// Selects what `request` asks for, and tries the hollow answers on it.
pub fn plan(mut checked: CheckedProject, request: &Request) -> Result<PlannedRun, Error> {
    let selection = select::select(&checked.project, request)?;
    require_patch_in_force(&checked, &selection.selected)?;
    if let Some(model) = &request.model {
        for selected in &selection.selected {
            if let Some(runner) = checked.project.manifest.runners.get_mut(&selected.runner) {
                runner.model = Some(model.clone());
            }
        }
    }
    let project = &checked.project;
    let manifest_path = project
        .manifest_path
        .strip_prefix(&project.root)
        .unwrap_or(&project.manifest_path);
    let plan = Plan {
        schema: FORMAT,
        run: None,
        follows: None,
        started: checked.clock.started,
        manifest: manifest_path.display().to_string(),
        commit: checked.revision.commit.clone(),
        dirty: checked.revision.dirty,
        confinement: None,
        request: request.clone(),
        shards: request.shard.map_or(1, |shard| shard.count),
        contracts: used_contracts(project, &selection.selected),
        evaluations: selection
            .selected
            .into_par_iter()
            .map(|selected| evaluation(&checked, request, selected))
            .collect(),
        skipped: selection.skipped,
        subjects: subjects(&project.manifest),
        deferred: project.manifest.deferred.clone(),
        warnings: checked.warnings.iter().map(Problem::from).collect(),
        mutation: checked.mutation.clone(),
    };
    Ok(PlannedRun {
        checked,
        plan,
        given_answers: HashMap::new(),
    })
}

/// A runner that may read the real project could pass on the unpatched file.
fn require_patch_in_force(
    checked: &CheckedProject,
    selected: &[SelectedSuite],
) -> Result<(), Error> {
    let project = &checked.project;
    for SelectedSuite { runner: name, .. } in selected {
        for path in checked.tree.layer.0.keys() {
            let real_file = project.root.join(path);
            let mut readable = project.manifest.runners[name]
                .read
                .iter()
                .filter_map(|read| read.canonicalize().ok());
            if readable.any(|read| real_file.starts_with(read)) {
                return Err(Error::Usage(format!(
                    "runner `{name}` can `read` the unpatched {path}, so the patch cannot be measured: narrow its `read`"
                )));
            }
        }
    }
    Ok(())
}

fn used_contracts(
    project: &Project,
    selected: &[SelectedSuite],
) -> BTreeMap<String, Arc<Contract>> {
    let paths = selected.iter().map(|selected| &selected.suite.contract);
    paths
        .map(|path| (path.clone(), project.contracts[path].contract.clone()))
        .collect()
}

/// Each subject, with what accounts for it.
fn subjects(manifest: &Manifest) -> Vec<Subject> {
    let mut covering = HashMap::<_, Vec<_>>::new();
    for suite in manifest
        .suites
        .iter()
        .filter(|suite| suite.kind == SuiteKind::Behavioral)
    {
        for subject in &suite.subjects {
            covering.entry(subject).or_default().push(suite.id.clone());
        }
    }
    let subjects = manifest.subjects.iter().map(|path| Subject {
        path: path.clone(),
        suites: covering.get(path).cloned().unwrap_or_default(),
        deferred: manifest
            .deferred
            .iter()
            .any(|deferral| deferral.subject.as_ref() == Some(path)),
    });
    subjects.collect()
}

fn evaluation(checked: &CheckedProject, request: &Request, selected: SelectedSuite) -> Evaluation {
    let SelectedSuite {
        suite,
        runner,
        cases,
        probes,
        partial,
    } = selected;
    let rules = request.purpose.rules();
    let runner = &checked.project.manifest.runners[&runner];
    let judge = judge_of(&checked.project, &suite);
    let mut identity = declared_identity(runner);
    let mut mode = if runner.adapter == Adapter::Records {
        Mode::Records
    } else {
        Mode::Headless
    };
    if rules.answered_by_hand {
        // Whoever answered, it was not the declared runner.
        identity = RunnerIdentity {
            name: identity.name,
            model: request.model.clone(),
            ..RunnerIdentity::default()
        };
        mode = Mode::Manual;
    }
    let mut evaluation = Evaluation {
        runner: identity,
        settings: HashedSettings::new(runner).request_digest(),
        declared: Some(declared_digests(&checked.project, &suite, runner)),
        judge: judge.map(declared_identity),
        mode,
        live: runner.is_live() || judge.is_some_and(RunnerSettings::is_live),
        partial: partial
            || request
                .mutation
                .as_ref()
                .is_some_and(MutationScope::is_narrowed),
        digests: checked.digests[&suite.id],
        cases,
        probes: probes
            .into_iter()
            .map(|probe| planned_probe(checked, &suite, probe))
            .collect(),
        hollow: Vec::new(),
        waivers: waivers_in_force(checked, &suite),
        suite,
    };
    if rules.judges_strength && request.reaches(Stage::Check) {
        evaluation.hollow = hollow_answers(checked, request, &evaluation);
    }
    evaluation
}

fn judge_of<'p>(project: &'p Project, suite: &Suite) -> Option<&'p RunnerSettings> {
    let judge = project.contracts[&suite.contract].contract.judge.as_ref()?;
    Some(&project.manifest.runners[&judge.runner])
}

/// The digests of `runner` and of the suite's judge, as the manifest declares them.
pub fn declared_digests(
    project: &Project,
    suite: &Suite,
    runner: &RunnerSettings,
) -> DeclaredDigests {
    DeclaredDigests {
        runner: HashedSettings::declared_digest(runner, &project.root),
        judge: judge_of(project, suite)
            .map(|judge| HashedSettings::declared_digest(judge, &project.root)),
    }
}

/// What is known of a runner before it is looked for on this machine.
fn declared_identity(runner: &RunnerSettings) -> RunnerIdentity {
    RunnerIdentity {
        name: runner.name.clone(),
        adapter: runner.adapter,
        label: runner.label.clone(),
        model: runner.model.clone(),
        parameters: runner.parameters.clone(),
        ..RunnerIdentity::default()
    }
}

fn waivers_in_force(checked: &CheckedProject, suite: &Suite) -> Vec<Waiver> {
    let today = expiry_date_of(checked.clock.started);
    let waivers = checked.project.manifest.waivers.iter();
    waivers
        .filter(|waiver| waiver.suite == suite.id && waiver.expires >= today)
        .cloned()
        .collect()
}

fn planned_probe(checked: &CheckedProject, suite: &Suite, index: ProbeIndex) -> PlannedProbe {
    let tree = &checked.tree;
    if let Some(mutant) = checked.mutant(index) {
        return PlannedProbe {
            index,
            files: vec![tree.real_path(&mutant.file)],
            line: Some(mutant.line),
        };
    }
    let defect = &checked.probe_layers(suite, index).wrong;
    PlannedProbe {
        index,
        files: defect.0.keys().map(|path| tree.real_path(path)).collect(),
        line: first_changed_line(tree, defect),
    }
}

/// The line on which a layer's first file begins to differ, if both versions are plain files.
fn first_changed_line(tree: &FileTree, layer: &Layer) -> Option<u32> {
    let (path, FileChange::Write { bytes: after, .. }) = layer.0.first_key_value()? else {
        return None;
    };
    let FileChange::Write { bytes: before, .. } = tree.file(path)? else {
        return None;
    };
    let shared = before
        .iter()
        .zip(after.iter())
        .take_while(|(old, new)| old == new);
    Some(shared.filter(|(byte, _)| **byte == b'\n').count() as u32 + 1)
}

/// Hollow answers face the whole suite even in a partial run: a clean control alone would rightly accept "nothing found".
fn hollow_answers(
    checked: &CheckedProject,
    request: &Request,
    evaluation: &Evaluation,
) -> Vec<HollowAnswer> {
    let mut suite = &evaluation.suite;
    if evaluation.partial {
        // The smoke tier has cut down the evaluation's own copy of the suite.
        let mut declared = checked.project.manifest.suites.iter();
        suite = declared
            .find(|declared| declared.id == suite.id)
            .unwrap_or(suite);
    }
    let loaded = &checked.project.contracts[&suite.contract];
    let cases = loaded.contract.cases.iter();
    let gating: Vec<_> = cases
        .filter(|case| request.includes(case.split) && !evaluation.waives_case(case))
        .collect();
    hollow::try_all(suite, loaded, &gating, &checked.tree)
}

impl From<&Diagnostic> for Problem {
    fn from(diagnostic: &Diagnostic) -> Self {
        Self {
            blocking: diagnostic.severity != Severity::Warning,
            place: Some(diagnostic.place.clone()),
            message: diagnostic.message.clone(),
            help: Some(diagnostic.help.clone()),
        }
    }
}
