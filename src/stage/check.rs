//! Stage 2: finds every authoring defect in one pass and drafts the plan. It launches nothing.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use jiff::{Timestamp, tz::TimeZone};
use rayon::prelude::*;

use super::{
    Evaluation, Plan, Purpose, Request, Stage, digest, history,
    hollow::{self, Hollow},
    plan::PlannedProbe,
    result::{Digests, Mode, Problem, Subject},
    select::{self, Chosen},
};
use crate::{
    error::Error,
    format::{Adapter, RunnerIdentity, Suite, SuiteKind},
    layer::{FileChange, Layer},
    manifest::{self, Diagnostic, ProbeLayers, Project, RunnerSettings, Severity},
    mutate::{self, Mutant},
    oracle::Scorer,
    sandbox::{FileTree, Snapshot},
    store,
};

const MOST_PER_SUITE: usize = 20;

/// A project without defects, fixed at one moment, with the plan for a request.
pub struct Checked {
    pub project: Project,
    pub plan: Plan,
    pub warnings: Vec<Diagnostic>,
    /// The snapshot under `--patch`.
    pub(super) tree: FileTree,
    /// By contract, one for each of its probes.
    plants: BTreeMap<String, Vec<ProbeLayers>>,
    /// Under `mutate`, these are the probes instead.
    mutants: Vec<Mutant>,
    /// By suite, also for those that are not selected.
    pub(super) digests: HashMap<String, Digests>,
    pub(super) began: Instant,
    pub(super) digest_time: Duration,
}

/// Checks the whole project, and plans `request`.
pub fn check(project: Project, request: &Request) -> Result<Checked, Error> {
    check_for(project, request, false)
}

pub(super) fn check_for(
    project: Project,
    request: &Request,
    freeze: bool,
) -> Result<Checked, Error> {
    check_on(project, request, |project, is_sound| {
        let freeze = freeze && is_sound;
        thread::scope(|scope| {
            let revision = freeze.then(|| scope.spawn(|| digest::revision(&project.root)));
            (
                digest::snapshot(project, freeze),
                revision
                    .and_then(|thread| thread.join().ok())
                    .unwrap_or_default(),
            )
        })
    })
}

/// The project's files, with their commit and whether they differ from it.
type Taken = (Result<Arc<Snapshot>, Error>, (Option<String>, bool));

fn check_on(
    mut project: Project,
    request: &Request,
    take: impl FnOnce(&Project, bool) -> Taken,
) -> Result<Checked, Error> {
    let (began, started) = (Instant::now(), Timestamp::now());
    let mut defects = std::mem::take(&mut project.defects);
    let blocks = |defect: &Diagnostic| match defect.severity {
        Severity::Error => true,
        Severity::Coverage => request.is_sweep(),
        Severity::Warning => false,
    };
    let (snapshot, (commit, dirty)) = take(&project, !defects.iter().any(blocks));
    let mut tree = match snapshot {
        Ok(snapshot) => FileTree {
            snapshot,
            layer: Arc::default(),
        },
        Err(_) if defects.iter().any(blocks) => {
            return Err(Error::Defects {
                root: project.root,
                defects,
            });
        }
        Err(error) => return Err(error),
    };
    if let Some(diff) = &request.patch {
        let patch = manifest::apply_patch(diff, &|path| tree.file(path));
        tree = tree.under(
            &patch.map_err(|error| Error::Usage(format!("the patch does not apply: {error}")))?,
        );
    }
    let errors = defects
        .iter()
        .filter(|defect| defect.severity == Severity::Error);
    let faulty: HashSet<_> = errors.map(|defect| defect.place.file.clone()).collect();
    let of_suite = |suite: &Suite| {
        let (loaded, mut found) = (&project.contracts[&suite.contract], Vec::new());
        let digests = digest::digests(&project, suite, &tree, &mut found);
        // What was salvaged from a faulty contract would only give follow-on defects.
        let places = || {
            loaded
                .contract
                .cases
                .iter()
                .map(|case| &case.place)
                .chain([&loaded.contract.place])
        };
        if !faulty.is_empty() && places().any(|place| faulty.contains(&place.file)) {
            found.retain(|defect| defect.place == suite.place);
        } else {
            found.extend(case_defects(&Scorer::new(suite, &loaded.contract)));
        }
        ((suite.id.clone(), digests), found)
    };
    let (digests, found): (HashMap<_, _>, Vec<_>) =
        project.manifest.suites.par_iter().map(of_suite).unzip();
    let digest_time = began.elapsed();
    defects.extend(found.into_iter().flatten());
    let known = defects.len();
    let plants = plant_all(&project, &tree, &mut defects);
    for defect in defects[known..]
        .iter_mut()
        .filter(|_| request.patch.is_some())
    {
        defect.message += ", with --patch applied";
    }
    defects.sort_by(|a, b| {
        (&a.place.file, a.place.line, &a.message).cmp(&(&b.place.file, b.place.line, &b.message))
    });
    defects.dedup_by(|a, b| a.place == b.place && a.message == b.message);
    for defect in &mut defects {
        defect.severity = if blocks(defect) {
            Severity::Error
        } else {
            Severity::Warning
        };
    }
    if defects.iter().any(blocks) {
        return Err(Error::Defects {
            root: project.root,
            defects,
        });
    }

    let mutation = mutate::implant(&mut project, &tree, request)?;
    let mutants = mutation
        .as_ref()
        .map(|mutation| mutation.mutants.clone())
        .unwrap_or_default();
    let (chosen, skipped) = select::select(&project, request)?;
    require_patch_in_force(&project, &tree, &chosen)?;
    if let Some(model) = &request.model {
        for choice in &chosen {
            project
                .manifest
                .runners
                .entry(choice.runner.clone())
                .and_modify(|runner| runner.model = Some(model.clone()));
        }
    }
    let used = chosen.iter().map(|choice| &choice.suite.contract);
    let plan = Plan {
        schema: store::FORMAT,
        run: None,
        follows: None,
        started,
        manifest: project
            .manifest_path
            .strip_prefix(&project.root)
            .unwrap_or(&project.manifest_path)
            .display()
            .to_string(),
        commit,
        dirty,
        confinement: None,
        request: request.clone(),
        shards: request.shard.map_or(1, |shard| shard.count),
        evaluations: Vec::new(),
        skipped,
        subjects: subjects(&project),
        deferred: project.manifest.deferred.clone(),
        warnings: defects.iter().map(Problem::from).collect(),
        contracts: used
            .map(|path| (path.clone(), project.contracts[path].contract.clone()))
            .collect(),
        mutation,
    };
    let mut checked = Checked {
        project,
        plan,
        warnings: defects,
        tree,
        plants,
        mutants,
        digests,
        began,
        digest_time,
    };
    checked.plan.evaluations = chosen
        .into_par_iter()
        .map(|choice| checked.evaluation(choice))
        .collect();
    let replays: Vec<_> = checked
        .plan
        .skipped
        .par_iter()
        .map(|skipped| history::replay(&checked, skipped))
        .collect();
    checked
        .plan
        .skipped
        .iter_mut()
        .zip(replays)
        .for_each(|(skipped, replay)| skipped.replay = replay);
    Ok(checked)
}

/// A runner that may read the real project could pass on the unpatched file.
fn require_patch_in_force(
    project: &Project,
    tree: &FileTree,
    chosen: &[Chosen],
) -> Result<(), Error> {
    let runners = chosen
        .iter()
        .map(|choice| &project.manifest.runners[&choice.runner]);
    for (runner, path) in
        runners.flat_map(|runner| tree.layer.0.keys().map(move |path| (runner, path)))
    {
        if runner
            .read
            .iter()
            .filter_map(|read| read.canonicalize().ok())
            .any(|read| project.root.join(path).starts_with(read))
        {
            let name = &runner.name;
            return Err(Error::Usage(format!(
                "runner `{name}` can `read` the unpatched {path}, so the patch cannot be measured: narrow its `read`"
            )));
        }
    }
    Ok(())
}

/// One slip can show in every row of a data set, so each place is reported once.
fn case_defects(scorer: &Scorer) -> Vec<Diagnostic> {
    let mut found: Vec<_> = scorer
        .contract
        .cases
        .par_iter()
        .with_min_len(64)
        .flat_map_iter(|case| scorer.case_defects(case))
        .collect();
    let mut places = HashSet::new();
    found.retain(|defect| {
        places.len() < MOST_PER_SUITE
            && places.insert((defect.place.file.clone(), defect.place.line))
    });
    found.extend(scorer.example_defects());
    found
}

fn plant_all(
    project: &Project,
    tree: &FileTree,
    defects: &mut Vec<Diagnostic>,
) -> BTreeMap<String, Vec<ProbeLayers>> {
    let of_contract = |(path, loaded): (&String, &manifest::LoadedContract)| {
        let planted = loaded
            .contract
            .probes
            .iter()
            .map(|probe| manifest::plant(project, probe, &|path| tree.file(path)));
        (path.clone(), planted.collect::<Vec<_>>())
    };
    let planted: Vec<_> = project.contracts.par_iter().map(of_contract).collect();
    let mut or_report = |plant: Result<ProbeLayers, Diagnostic>| {
        plant
            .map_err(|defect| defects.push(defect))
            .unwrap_or_default()
    };
    planted
        .into_iter()
        .map(|(path, plants)| (path, plants.into_iter().map(&mut or_report).collect()))
        .collect()
}

fn subjects(project: &Project) -> Vec<Subject> {
    let manifest = &project.manifest;
    let mut covering = HashMap::<_, Vec<_>>::new();
    for suite in manifest
        .suites
        .iter()
        .filter(|suite| suite.kind == SuiteKind::Behavioral)
    {
        suite
            .subjects
            .iter()
            .for_each(|subject| covering.entry(subject).or_default().push(suite.id.clone()));
    }
    let subject = |path: &String| Subject {
        path: path.clone(),
        suites: covering.get(path).cloned().unwrap_or_default(),
        deferred: manifest
            .deferred
            .iter()
            .any(|deferral| deferral.subject.as_ref() == Some(path)),
    };
    manifest.subjects.iter().map(subject).collect()
}

impl Checked {
    /// Plans another request for the same moment, whatever has become of the project since.
    pub(super) fn replan(&self, request: &Request) -> Result<Self, Error> {
        let taken = (
            Ok(self.tree.snapshot.clone()),
            (self.plan.commit.clone(), self.plan.dirty),
        );
        check_on(self.project.clone(), request, |_, _| taken)
    }

    pub(super) fn plant(&self, suite: &Suite, probe: u32) -> Cow<'_, ProbeLayers> {
        let generated = self
            .mutants
            .get(probe as usize)
            .map(|mutant| Cow::Owned(mutant.plant(&self.tree)));
        generated.unwrap_or_else(|| Cow::Borrowed(&self.plants[&suite.contract][probe as usize]))
    }

    fn evaluation(&self, choice: Chosen) -> Evaluation {
        let Chosen {
            suite,
            runner,
            cases,
            probes,
            partial,
        } = choice;
        let manifest = &self.project.manifest;
        let contract = &self.project.contracts[&suite.contract].contract;
        let runner = &manifest.runners[&runner];
        let judge = contract
            .judge
            .as_ref()
            .map(|judge| &manifest.runners[&judge.runner]);
        let today = TimeZone::UTC.to_datetime(self.plan.started).date();
        let waivers = manifest
            .waivers
            .iter()
            .filter(|waiver| waiver.suite == suite.id && waiver.expires >= today);
        let planned = |index: u32| {
            if let Some(mutant) = self.mutants.get(index as usize) {
                return PlannedProbe {
                    index,
                    files: vec![self.tree.real_path(&mutant.file)],
                    line: Some(mutant.line),
                };
            }
            let wrong = &self.plant(&suite, index).wrong;
            let files = wrong
                .0
                .keys()
                .map(|path| self.tree.real_path(path))
                .collect();
            PlannedProbe {
                index,
                files,
                line: self.first_changed_line(wrong),
            }
        };
        let mode = match (self.plan.request.purpose, runner.adapter) {
            (Purpose::Manual, _) => Mode::Manual,
            (_, Adapter::Records) => Mode::Records,
            _ => Mode::Headless,
        };
        let mut evaluation = Evaluation {
            runner: declared_identity(runner),
            settings: digest::settings(runner),
            judge: judge.map(declared_identity),
            mode,
            live: runner.is_live() || judge.is_some_and(RunnerSettings::is_live),
            partial: partial
                || self
                    .plan
                    .request
                    .mutation
                    .as_ref()
                    .is_some_and(mutate::Scope::is_narrowed),
            digests: self.digests[&suite.id],
            cases,
            probes: probes.into_iter().map(planned).collect(),
            hollow: Vec::new(),
            waivers: waivers.cloned().collect(),
            suite,
        };
        if mode == Mode::Manual {
            // Whoever answered, it was not the declared runner.
            let (name, model) = (runner.name.clone(), self.plan.request.model.clone());
            evaluation.runner = RunnerIdentity {
                name,
                model,
                ..RunnerIdentity::default()
            };
        }
        if self.plan.judges_strength() && self.plan.request.reaches(Stage::Check) {
            evaluation.hollow = self.hollow_answers(&evaluation);
        }
        evaluation
    }

    /// They face the whole suite even in a partial run: a clean control alone would rightly accept "nothing found".
    fn hollow_answers(&self, evaluation: &Evaluation) -> Vec<Hollow> {
        let suites = &self.project.manifest.suites;
        let declared = || suites.iter().find(|suite| suite.id == evaluation.suite.id);
        let suite = evaluation
            .partial
            .then(declared)
            .flatten()
            .unwrap_or(&evaluation.suite);
        let loaded = &self.project.contracts[&suite.contract];
        let gates = |case: &&crate::format::Case| {
            self.plan.request.includes(case.split) && evaluation.waiver("case", &case.id).is_none()
        };
        hollow::try_all(
            suite,
            loaded,
            &loaded
                .contract
                .cases
                .iter()
                .filter(gates)
                .collect::<Vec<_>>(),
            &self.tree,
        )
    }

    fn first_changed_line(&self, wrong: &Layer) -> Option<u32> {
        let (path, FileChange::Write { bytes: after, .. }) = wrong.0.first_key_value()? else {
            return None;
        };
        let FileChange::Write { bytes: before, .. } = self.tree.file(path)? else {
            return None;
        };
        let shared = before
            .iter()
            .zip(after.iter())
            .take_while(|(old, new)| old == new);
        Some(shared.filter(|(byte, _)| **byte == b'\n').count() as u32 + 1)
    }
}

/// What is known of a runner before it is looked for.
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

impl From<&Diagnostic> for Problem {
    fn from(defect: &Diagnostic) -> Self {
        Self {
            blocking: defect.severity != Severity::Warning,
            place: Some(defect.place.clone()),
            message: defect.message.clone(),
            help: Some(defect.help.clone()),
        }
    }
}
