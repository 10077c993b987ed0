//! Drafts the plan for a request.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use rayon::prelude::*;

use super::{
    CheckedProject, hollow,
    other_model::with_models,
    sampling,
    select::{self, SelectedSuite},
};
use crate::{
    digest::Digest,
    error::Error,
    format::{
        Adapter, Contract, DeclaredDigests, Evaluation, FORMAT, HollowAnswer, Matcher,
        MutationScope, Observation, Plan, PlannedProbe, ProbeIndex, Request, RunnerIdentity, Stage,
        Suite, SuiteKind, TrialName, Waiver,
        result::{Mode, Problem, Subject},
    },
    layer::{FileChange, Layer},
    manifest::{Diagnostic, Manifest, Project, RunnerSettings, Severity, expiry_date_of},
    runner::HashedSettings,
    sandbox::FileTree,
    stage::digest::{
        command_files_digest, local_host_digest, outside_programs_digest, portable_host_digest,
    },
};

/// All that a run needs before it starts.
pub struct PlannedRun {
    pub checked: CheckedProject,
    pub plan: Plan,
    /// Where the plan's answers are given by hand, the caller puts them here.
    pub given_answers: HashMap<TrialName, Observation>,
    /// The caller also puts here the files of each `against` arm, by suite and runner.
    pub second_arms: HashMap<(String, String), Layer>,
}

impl PlannedRun {
    pub fn second_arm(&self, evaluation: &Evaluation) -> &Layer {
        &self.second_arms[&(evaluation.suite.id.clone(), evaluation.runner.name.clone())]
    }
}

/// Selects what `request` asks for, and tries the hollow answers on it.
pub fn plan(mut checked: CheckedProject, request: &Request) -> Result<PlannedRun, Error> {
    let mut selection = select::select(&checked.project, request)?;
    require_patch_in_force(&checked, &selection.selected)?;
    selection.selected = with_models(&mut checked, selection.selected, request)?;
    let project = &checked.project;
    let manifest_path = project
        .manifest_path
        .strip_prefix(&project.root)
        .unwrap_or(&project.manifest_path);
    let mut plan = Plan {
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
        host: BTreeMap::new(),
        host_content: None,
    };
    if request.reaches(Stage::Preflight) {
        add_host_digests(&mut plan, &checked);
    }
    Ok(PlannedRun {
        checked,
        plan,
        given_answers: HashMap::new(),
        second_arms: HashMap::new(),
    })
}

fn add_host_digests(plan: &mut Plan, checked: &CheckedProject) {
    let project = &checked.project;
    let names: BTreeSet<_> = plan
        .evaluations
        .iter()
        .flat_map(Evaluation::runners)
        .map(|runner| &runner.name)
        .collect();
    let mut contents = Vec::new();
    for name in names {
        let runner = &project.manifest.runners[name];
        plan.host.insert(
            name.clone(),
            local_host_digest(project, runner, &checked.tree.snapshot),
        );
        if plan.shards > 1 {
            contents.push(portable_host_digest(project, runner));
        }
    }
    if !contents.is_empty() {
        plan.host_content = Some(Digest::of_json(&contents));
    }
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
    let user = user_of(&checked.project, &suite);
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
    let probe_runners = probe_runners(&checked.project, &suite, &probes);
    let mut runners = [runner]
        .into_iter()
        .chain(judge)
        .chain(user)
        .chain(probe_runners.clone());
    let live = runners.any(RunnerSettings::is_live);
    let is_sampled = live && mode == Mode::Headless && rules.samples_further;
    let mut evaluation = Evaluation {
        sampling: is_sampled
            .then(|| sampling::limits(&suite, cases.len()))
            .flatten(),
        against_commit: None,
        probe_runners: probe_runners.into_iter().map(declared_identity).collect(),
        runner: identity,
        settings: HashedSettings::new(runner).request_digest(),
        declared: Some(declared_digests(checked, &suite, runner)),
        judge: judge.map(declared_identity),
        user: user.map(declared_identity),
        mode,
        live,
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

/// The runners that these probes name, each once.
fn probe_runners<'p>(
    project: &'p Project,
    suite: &Suite,
    probes: &[ProbeIndex],
) -> Vec<&'p RunnerSettings> {
    let contract = &project.contracts[&suite.contract].contract;
    let names = probes
        .iter()
        .filter_map(|&probe| contract.probe(probe).runner());
    let names: BTreeSet<_> = names.collect();
    names
        .into_iter()
        .map(|name| &project.manifest.runners[name])
        .collect()
}

fn judge_of<'p>(project: &'p Project, suite: &Suite) -> Option<&'p RunnerSettings> {
    let judge = project.contracts[&suite.contract].contract.judge.as_ref()?;
    Some(&project.manifest.runners[&judge.runner])
}

fn user_of<'p>(project: &'p Project, suite: &Suite) -> Option<&'p RunnerSettings> {
    let user = project.contracts[&suite.contract].contract.user.as_ref()?;
    Some(&project.manifest.runners[&user.runner])
}

/// The digest of a judge's or a simulated user's settings, and of the scripts that its command names.
fn respondent_digest(checked: &CheckedProject, runner: &RunnerSettings) -> Digest {
    let project = &checked.project;
    let scripts = command_files_digest(project, &checked.tree.snapshot, &runner.command);
    Digest::of_json(&(
        HashedSettings::declared_digest(runner, &project.root),
        scripts,
    ))
}

/// The digests of `runner` and of those that speak to it or check its answers, as far as they can be taken without them.
pub fn declared_digests(
    checked: &CheckedProject,
    suite: &Suite,
    runner: &RunnerSettings,
) -> DeclaredDigests {
    let project = &checked.project;
    let contract = &project.contracts[&suite.contract].contract;
    let settings = HashedSettings::declared_digest(runner, &project.root);
    let verify_commands = contract.all_verify().map(|verify| &verify.command);
    let oracle_commands = contract
        .all_oracles()
        .filter_map(|oracle| match &oracle.matcher {
            Matcher::Command(command) => Some(command),
            _ => None,
        });
    DeclaredDigests {
        runner: Digest::of_json(&(settings, &project.manifest.workspace.provision)),
        judge: judge_of(project, suite).map(|judge| respondent_digest(checked, judge)),
        user: user_of(project, suite).map(|user| respondent_digest(checked, user)),
        outside_verify: outside_programs_digest(project, verify_commands),
        outside_oracles: outside_programs_digest(project, oracle_commands),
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
        .filter(|waiver| suite.is_named(&waiver.suite) && waiver.expires >= today)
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
