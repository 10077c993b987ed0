//! Finds the authoring errors that show only when contracts meet their cases and the project's files.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use rayon::prelude::*;

use super::{own_workspace, sendable, skill_lint, solution, subject_reach, supplied, warnings};
use crate::{
    error::Error,
    format::{Contract, Mutant, Mutation, ProbeClass, ProbeIndex, Request, Suite, result::Digests},
    git::Revision,
    layer::FileChange,
    manifest::{self, Diagnostic, ProbeLayers, Project, Severity},
    oracle::Scorer,
    sandbox::FileTree,
    stage::digest::{DigestedProject, RunClock, blocks},
};

/// The most places that are reported for one suite's cases.
const MOST_PER_SUITE: usize = 20;

/// A project that has no authoring errors, as it was at one moment.
pub struct CheckedProject {
    pub project: Project,
    /// The snapshot, with the request's patch on top.
    pub tree: FileTree,
    pub revision: Revision,
    /// The digests of every suite, selected or not, by its id.
    pub digests: HashMap<String, Digests>,
    pub warnings: Vec<Diagnostic>,
    pub clock: RunClock,
    /// For each contract, the files that each of its declared probes changes.
    declared_probes: BTreeMap<String, Vec<ProbeLayers>>,
    /// Generated edits that stand in for the declared probes. Unlike the plan's copy, this one is not redacted.
    pub(super) mutation: Option<Mutation>,
}

/// Checks the whole project, whatever part of it `request` selects.
pub fn validate(digested: DigestedProject, request: &Request) -> Result<CheckedProject, Error> {
    let DigestedProject {
        mut project,
        tree,
        revision,
        suites,
        clock,
    } = digested;
    let mut diagnostics = std::mem::take(&mut project.diagnostics);
    let broken_files = files_with_errors(&diagnostics);
    let mut digests = HashMap::new();
    let mut from_digest = Vec::new();
    for (suite, digested_suite) in project.manifest.suites.iter().zip(suites) {
        digests.insert(suite.id.clone(), digested_suite.digests);
        from_digest.push((suite, digested_suite.diagnostics));
    }
    diagnostics.par_extend(from_digest.into_par_iter().flat_map_iter(|(suite, found)| {
        suite_diagnostics(&project, &tree, suite, found, &broken_files)
    }));

    let (declared_probes, mut unplantable) = plant_probes(&project, &tree);
    if request.patch.is_some() {
        for diagnostic in &mut unplantable {
            diagnostic.message += ", with --patch applied";
        }
    }
    diagnostics.append(&mut unplantable);
    diagnostics.extend(skill_lint::diagnostics(&project, &tree, request));

    settle(&mut diagnostics, request);
    warnings::thin_out(&mut diagnostics, &project, request);
    if diagnostics
        .iter()
        .any(|diagnostic| diagnostic.severity == Severity::Error)
    {
        return Err(Error::Defects {
            root: project.root,
            defects: diagnostics,
        });
    }
    Ok(CheckedProject {
        project,
        tree,
        revision,
        digests,
        warnings: diagnostics,
        clock,
        declared_probes,
        mutation: None,
    })
}

impl CheckedProject {
    /// Puts generated edits in the place of a suite's probes, and `floor` in the place of its floors.
    pub fn replace_probes(&mut self, suite: &Suite, mutation: Mutation, floor: Option<f64>) {
        let loaded = self
            .project
            .contracts
            .get_mut(&suite.contract)
            .expect("a suite's contract is loaded");
        Arc::make_mut(&mut loaded.contract).probes = mutation.probes();
        for declared in &mut self.project.manifest.suites {
            if declared.id == suite.id {
                declared.floors =
                    BTreeMap::from_iter(floor.map(|floor| (ProbeClass::Defect, floor)));
            }
        }
        self.mutation = Some(mutation);
    }

    /// The files that one of a suite's probes changes.
    pub fn probe_layers(&self, suite: &Suite, probe: ProbeIndex) -> Cow<'_, ProbeLayers> {
        match self.mutant(probe) {
            Some(mutant) => Cow::Owned(self.plant_mutant(mutant)),
            None => Cow::Borrowed(&self.declared_probes[&suite.contract][probe.position()]),
        }
    }

    /// The generated edit behind a probe, if the probes are generated.
    pub(super) fn mutant(&self, probe: ProbeIndex) -> Option<&Mutant> {
        self.mutation.as_ref()?.mutants.get(probe.position())
    }

    /// Done for each trial, since keeping a copy of the file for every edit would grow with the square of its size.
    fn plant_mutant(&self, mutant: &Mutant) -> ProbeLayers {
        let mut layers = ProbeLayers::default();
        if let Some(FileChange::Write { bytes, mode }) = self.tree.file(&mutant.file) {
            layers
                .wrong
                .write(&mutant.file, mutant.applied_to(&bytes), mode);
        }
        layers
    }
}

fn files_with_errors(diagnostics: &[Diagnostic]) -> HashSet<Arc<str>> {
    diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.severity == Severity::Error)
        .map(|diagnostic| diagnostic.place.file.clone())
        .collect()
}

/// Adds what is wrong with a suite's cases to what `digest` has `found` in it.
fn suite_diagnostics(
    project: &Project,
    tree: &FileTree,
    suite: &Suite,
    mut found: Vec<Diagnostic>,
    broken_files: &HashSet<Arc<str>>,
) -> Vec<Diagnostic> {
    let loaded = &project.contracts[&suite.contract];
    let contract = &loaded.contract;
    if is_read_from(contract, broken_files) {
        // What could be read of a broken contract would only give follow-on errors.
        found.retain(|diagnostic| diagnostic.place == suite.place);
    } else {
        found.extend(case_diagnostics(&Scorer::new(suite, contract)));
        let runners = &project.manifest.runners;
        let own_files = suite
            .runners
            .iter()
            .find_map(|name| own_workspace::files(suite, runners.get(name)?, tree));
        let workspace = own_files.map_or_else(|| tree.clone(), |files| FileTree::of_layer(&files));
        found.extend(
            solution::diagnostics(loaded, &workspace)
                .into_iter()
                .take(MOST_PER_SUITE),
        );
        for runner in suite
            .runners
            .iter()
            .filter_map(|name| project.manifest.runners.get(name))
        {
            found.extend(sendable::diagnostics(runner, loaded, tree).take(MOST_PER_SUITE));
            found.extend(subject_reach::diagnostics(project, tree, suite, runner));
            found.extend(supplied::diagnostics(runner, contract).take(MOST_PER_SUITE));
        }
    }
    found
}

fn is_read_from(contract: &Contract, files: &HashSet<Arc<str>>) -> bool {
    if files.is_empty() {
        return false;
    }
    files.contains(&contract.place.file)
        || contract
            .cases
            .iter()
            .any(|case| files.contains(&case.place.file))
}

/// One slip can show in every row of a data set, so each place is reported once.
fn case_diagnostics(scorer: &Scorer) -> Vec<Diagnostic> {
    let cases = scorer.contract.cases.par_iter().with_min_len(64);
    let mut found: Vec<_> = cases
        .flat_map_iter(|case| scorer.case_diagnostics(case))
        .collect();
    let mut places = HashSet::new();
    found.retain(|diagnostic| {
        places.len() < MOST_PER_SUITE
            && places.insert((diagnostic.place.file.clone(), diagnostic.place.line))
    });
    found.extend(scorer.example_diagnostics());
    found
}

/// Works out what each declared probe changes, by contract. One that cannot be planted gives a diagnostic.
fn plant_probes(
    project: &Project,
    tree: &FileTree,
) -> (BTreeMap<String, Vec<ProbeLayers>>, Vec<Diagnostic>) {
    let attempts: Vec<(_, Vec<_>)> = project
        .contracts
        .par_iter()
        .map(|(path, loaded)| {
            let probes = loaded.contract.probes.iter();
            (
                path,
                probes
                    .map(|probe| manifest::plant_probe(project, probe, &|path| tree.file(path)))
                    .collect(),
            )
        })
        .collect();
    let mut planted = BTreeMap::new();
    let mut diagnostics = Vec::new();
    for (path, outcomes) in attempts {
        let mut layers = Vec::new();
        for outcome in outcomes {
            match outcome {
                Ok(probe_layers) => layers.push(probe_layers),
                Err(diagnostic) => diagnostics.push(diagnostic),
            }
        }
        planted.insert(path.clone(), layers);
    }
    (planted, diagnostics)
}

/// Sorts the diagnostics, drops repeats, and makes each an error or a warning as `request` has it.
fn settle(diagnostics: &mut Vec<Diagnostic>, request: &Request) {
    diagnostics.sort_by(|a, b| {
        (&a.place.file, a.place.line, &a.message).cmp(&(&b.place.file, b.place.line, &b.message))
    });
    diagnostics.dedup_by(|a, b| a.place == b.place && a.message == b.message);
    for diagnostic in diagnostics {
        diagnostic.severity = if blocks(diagnostic, request) {
            Severity::Error
        } else {
            Severity::Warning
        };
    }
}
