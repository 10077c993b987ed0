//! `mutate`: a plan whose probes are generated edits of the subject's text. The stages judge them like any others.

mod coverage;
mod markdown;
mod mutant;
mod prose;
mod scope;
#[cfg(test)]
mod tests;
mod wording;

use std::{collections::BTreeMap, sync::Arc};

pub use coverage::{FileCoverage, LineStatus};
pub use mutant::Mutant;
pub use scope::Scope;
use serde::{Deserialize, Serialize};

use crate::{
    error::Error,
    format::{Adapter, Edit, Place, Probe, ProbeClass, ProbeKind, Split},
    layer::{FileChange, Layer},
    manifest::{ProbeLayers, Project},
    sandbox::FileTree,
    secret::Secrets,
    stage::{Plan, Request, select},
};

/// The edits of one run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mutation {
    /// One for each of the contract's probes, by file and line.
    pub mutants: Vec<Mutant>,
    /// The text of each file that they edit.
    pub sources: BTreeMap<String, String>,
    /// How many there were before a sample was taken.
    pub generated: usize,
    /// Files in scope that are not UTF-8 text.
    pub skipped: Vec<String>,
}

/// Puts generated edits in the place of the suite's probes, and `--min-score` in the place of its floors.
pub fn implant(
    project: &mut Project,
    tree: &FileTree,
    request: &Request,
) -> Result<Option<Mutation>, Error> {
    let Some(scope) = &request.mutation else {
        return Ok(None);
    };
    let (chosen, _) = select::select(
        project,
        &Request {
            probes: Vec::new(),
            ..request.clone()
        },
    )?;
    let Some(suite) = chosen.first().map(|choice| &choice.suite) else {
        return Ok(None);
    };
    if chosen.iter().any(|choice| choice.suite.id != suite.id) {
        return Err(Error::Usage(
            "`mutate` takes one suite, and this name matches several".into(),
        ));
    }
    if let Some(choice) = chosen
        .iter()
        .find(|each| project.manifest.runners[&each.runner].adapter == Adapter::Records)
    {
        return Err(Error::Usage(format!(
            "runner `{}` only reads records, so no edit can reach it",
            choice.runner
        )));
    }

    let (mut mutation, base) = (Mutation::default(), scope.base(&project.root)?);
    for path in scope.paths(project, suite, tree)? {
        let Some(text) = text_of(tree, &path) else {
            mutation.skipped.push(path);
            continue;
        };
        let mut mutants = mutant::generate(&path, &text);
        if let Some(commit) = &base {
            let changed = scope::changed_lines(&project.root, commit, &path, &text);
            mutants.retain(|mutant| {
                (mutant.line..=mutant.last_line).any(|line| changed.contains(&line))
            });
        }
        mutation
            .sources
            .extend((!mutants.is_empty()).then_some((path, text)));
        mutation.mutants.extend(mutants);
    }
    mutation.generated = mutation.mutants.len();
    if mutation.generated == 0 && base.is_none() {
        let why = mutation
            .skipped
            .first()
            .map(|path| format!("; {path} is not UTF-8 text"))
            .unwrap_or_default();
        return Err(Error::Usage(format!(
            "these files have no sentence, number or comparison to edit{why}"
        )));
    }
    scope.take_sample(&mut mutation.mutants);

    let loaded = project
        .contracts
        .get_mut(&suite.contract)
        .expect("a suite's contract is loaded");
    Arc::make_mut(&mut loaded.contract).probes =
        mutation.mutants.iter().map(Mutant::probe).collect();
    for declared in project
        .manifest
        .suites
        .iter_mut()
        .filter(|declared| declared.id == suite.id)
    {
        declared.floors = request
            .min_score
            .map(|score| (ProbeClass::Defect, score))
            .into_iter()
            .collect();
    }
    Ok(Some(mutation))
}

/// A workspace file exactly as it is, if it is text.
pub fn text_of(tree: &FileTree, path: &str) -> Option<String> {
    let FileChange::Write { bytes, .. } = tree.file(path)? else {
        return None;
    };
    str::from_utf8(&bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
        .map(String::from)
}

/// The plan quotes the project's files, where a secret may be written out.
pub fn redact(plan: &mut Plan, secrets: &Secrets) {
    let Some(mutation) = plan.mutation.take() else {
        return;
    };
    let mutation = secrets.scrub(mutation);
    for contract in plan.contracts.values_mut() {
        Arc::make_mut(contract).probes = mutation.mutants.iter().map(Mutant::probe).collect();
    }
    plan.mutation = Some(mutation);
}

impl Mutant {
    /// Its `replace` may occur elsewhere in the file too, since [`Mutant::plant`] goes by position.
    fn probe(&self) -> Probe {
        Probe {
            id: self.id.clone(),
            place: Place {
                file: self.file.as_str().into(),
                line: self.line,
                span: (0, 0),
            },
            class: ProbeClass::Defect,
            cases: Vec::new(),
            covers: Vec::new(),
            split: Split::Dev,
            kind: ProbeKind::Edit(Edit {
                file: self.file.clone(),
                replace: self.replace.clone(),
                with: self.with.clone(),
            }),
            signature: None,
        }
    }

    /// Made for each trial, since a copy of the file for every edit would grow with the square of its size.
    pub fn plant(&self, tree: &FileTree) -> ProbeLayers {
        let mut wrong = Layer::default();
        if let Some(FileChange::Write { bytes, executable }) = tree.file(&self.file) {
            wrong.write(&self.file, self.applied_to(&bytes), executable);
        }
        ProbeLayers {
            wrong,
            right: Layer::default(),
        }
    }
}
