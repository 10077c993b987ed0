//! `mutate`: a plan whose probes are generated edits of the subject's text. The stages judge them like any others.

mod markdown;
mod mutant;
mod prose;
mod scope;
#[cfg(test)]
mod tests;
mod wording;

pub use mutant::declared_edit;

use crate::{
    error::Error,
    format::{Adapter, Mutation, MutationScope, Request},
    layer::FileChange,
    sandbox::FileTree,
    stage::check::{CheckedProject, select},
};

/// Puts generated edits in the place of the suite's probes, and `--min-score` in the place of its floors.
pub fn generate_probes(
    checked: &mut CheckedProject,
    request: &Request,
    scope: &MutationScope,
) -> Result<(), Error> {
    let project = &checked.project;
    let tree = &checked.tree;
    let chosen = select::select(
        project,
        &Request {
            probes: Vec::new(),
            ..request.clone()
        },
    )?
    .selected;
    let Some(suite) = chosen.first().map(|choice| &choice.suite) else {
        return Ok(());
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
    checked.replace_probes(suite, mutation, request.min_score);
    Ok(())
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
