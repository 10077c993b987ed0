//! Generates the edits for a request, and makes them the probes of its suite.

use super::{mutant, scope};
use crate::{
    error::Error,
    format::{Adapter, Mutation, MutationScope, Request, Suite},
    manifest::Project,
    stage::{
        check::{CheckedProject, select},
        digest::text_of,
    },
};

/// Puts generated edits in the place of the suite's probes, and `--min-score` in the place of its floors.
pub fn generate_probes(
    checked: &mut CheckedProject,
    request: &Request,
    scope: &MutationScope,
) -> Result<(), Error> {
    let Some(suite) = suite_to_mutate(&checked.project, request)? else {
        return Ok(());
    };
    let mut mutation = all_edits(checked, &suite, scope)?;
    // With `--since`, to have nothing to edit is an ordinary outcome.
    if mutation.generated == 0 && scope.since.is_none() {
        return Err(nothing_to_edit(&mutation));
    }
    scope::take_sample(scope, &mut mutation.mutants);
    checked.replace_probes(&suite, mutation, request.min_score);
    Ok(())
}

/// The one suite that the request selects, if it selects any.
fn suite_to_mutate(project: &Project, request: &Request) -> Result<Option<Suite>, Error> {
    // The request's probe ids name edits that do not exist yet.
    let without_probes = Request {
        probes: Vec::new(),
        ..request.clone()
    };
    let selected = select::select(project, &without_probes)?.selected;
    let Some(first) = selected.first() else {
        return Ok(None);
    };
    if selected
        .iter()
        .any(|other| other.suite.id != first.suite.id)
    {
        return Err(Error::Usage(
            "`mutate` takes one suite, and this name matches several".into(),
        ));
    }
    for choice in &selected {
        if project.manifest.runners[&choice.runner].adapter == Adapter::Records {
            return Err(Error::Usage(format!(
                "runner `{}` only reads records, so no edit can reach it",
                choice.runner
            )));
        }
    }
    Ok(Some(first.suite.clone()))
}

/// Every edit that is in scope, before a sample is taken.
fn all_edits(
    checked: &CheckedProject,
    suite: &Suite,
    scope: &MutationScope,
) -> Result<Mutation, Error> {
    let root = &checked.project.root;
    let since = scope::since_commit(scope, root)?;
    let mut mutation = Mutation::default();
    for path in scope::files_to_edit(scope, &checked.project, suite, &checked.tree)? {
        let Some(text) = text_of(&checked.tree, &path) else {
            mutation.skipped.push(path);
            continue;
        };
        let mut mutants = mutant::generate(&path, &text);
        if let Some(commit) = &since {
            let changed = scope::changed_lines(root, commit, &path, &text);
            mutants.retain(|mutant| {
                (mutant.line..=mutant.last_line).any(|line| changed.contains(&line))
            });
        }
        if !mutants.is_empty() {
            mutation.sources.insert(path, text);
            mutation.mutants.extend(mutants);
        }
    }
    mutation.generated = mutation.mutants.len();
    Ok(mutation)
}

fn nothing_to_edit(mutation: &Mutation) -> Error {
    let hint = match mutation.skipped.first() {
        Some(path) => format!("; {path} is not UTF-8 text"),
        None => String::new(),
    };
    Error::Usage(format!(
        "these files have no sentence, number or comparison to edit{hint}"
    ))
}
