//! Plants a probe of any kind.

use super::{
    edit::apply_edit, past_bug::layers_around_fix, patch::apply_patch, probe_layers::ProbeLayers,
    workspace_file::FileLookup,
};
use crate::{
    format::{Probe, ProbeKind},
    manifest::{diagnostic::Diagnostic, project::Project, suggest::quoted},
};

/// Works out the files that a probe changes. A hollow answer changes none, and nor does another runner.
pub fn plant_probe(
    project: &Project,
    probe: &Probe,
    lookup: FileLookup,
) -> Result<ProbeLayers, Diagnostic> {
    let (planted, help) = match &probe.kind {
        ProbeKind::Hollow { .. } | ProbeKind::Runner(_) => return Ok(ProbeLayers::default()),
        ProbeKind::Edit(edit) => (
            apply_edit(edit, lookup).map(ProbeLayers::from_wrong),
            "`file` must be in the workspace, and `replace` must be text that occurs exactly once in it today",
        ),
        ProbeKind::Patch(diff) => (
            apply_patch(diff, lookup).map(ProbeLayers::from_wrong),
            "make the change to today's files, and save what `git diff --relative` prints in the root",
        ),
        ProbeKind::FixedBy(revision) => (
            layers_around_fix(project, revision, lookup),
            "name a commit that changed the target; a shallow clone needs `git fetch --unshallow` first",
        ),
    };
    planted.map_err(|why| {
        let message = format!("probe {} cannot be planted: {why}", quoted(&probe.id));
        Diagnostic::new(&probe.place, message, help)
    })
}
