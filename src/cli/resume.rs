//! Chooses the run that `--resume` goes on with.

use std::path::Path;

use super::stored_runs;
use crate::{
    error::Error,
    exit::Exit,
    format::Request,
    store::{RunFolder, Store},
};

/// Finds the named run, or else the newest one that `request` could go on with.
pub fn choose_run(
    root: &Path,
    name: Option<&str>,
    request: &Request,
) -> Result<Option<RunFolder>, Error> {
    if let Some(name) = name {
        return stored_runs::find(root, name).map(Some);
    }
    let runs = Store::at(root).runs().into_iter();
    let mut candidates = runs.filter(|folder| could_resume(request, folder));
    if has_selection(request) {
        return Ok(candidates.next());
    }
    // A finished look at a few cases does not stand in for the sweep that was cut short before it.
    let mut newest_partial = None;
    for folder in candidates {
        if !is_finished_partial_run(&folder) {
            return Ok(Some(folder));
        }
        newest_partial.get_or_insert(folder);
    }
    Ok(newest_partial)
}

/// Gives a request that selects nothing itself the selection of the run in `folder`.
pub fn inherit_selection(request: &mut Request, folder: &RunFolder) -> Result<(), Error> {
    if has_selection(request) {
        return Ok(());
    }
    let (plan, _) = folder.plan()?;
    let sealed = plan.request;
    *request = Request {
        confinement: request.confinement.or(sealed.confinement),
        strict: request.strict || sealed.strict,
        ..sealed
    };
    Ok(())
}

fn could_resume(request: &Request, folder: &RunFolder) -> bool {
    // A damaged run is taken too, so that its damage is reported and not paid for again.
    let Ok((plan, _)) = folder.plan() else {
        return true;
    };
    if has_selection(request) {
        selection_of(&plan.request) == selection_of(request)
    } else {
        plan.request.purpose.is_plain()
    }
}

fn is_finished_partial_run(folder: &RunFolder) -> bool {
    let Ok(result) = folder.result() else {
        return false;
    };
    let was_cut_short = matches!(result.exit_status(), Exit::Inconclusive | Exit::Interrupted);
    result.partial && result.shard.is_none() && !was_cut_short
}

fn has_selection(request: &Request) -> bool {
    selection_of(request) != Request::default()
}

/// The request without the settings that have no say in which trials are run.
fn selection_of(request: &Request) -> Request {
    Request {
        confinement: None,
        strict: false,
        min_score: None,
        ..request.clone()
    }
}
