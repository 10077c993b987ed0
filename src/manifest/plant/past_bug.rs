//! Takes a past bug from git, for a `fixed_by` probe: the files that its fix touched, before and after.

use super::{
    committed_files::changed_files, probe_layers::ProbeLayers, workspace_file::FileLookup,
};
use crate::{
    git::Git,
    manifest::{project::Project, suggest::quoted},
};

/// Gives the files that the commit `revision` touched: wrong as at its first parent, and right as at the commit.
pub fn layers_around_fix(
    project: &Project,
    revision: &str,
    lookup: FileLookup,
) -> Result<ProbeLayers, String> {
    let git = Git::in_project(&project.root);
    let commit = quoted(revision);
    let fix = git
        .resolve_commit(revision)
        .map_err(|why| format!("cannot find commit {commit} ({why})"))?;
    let parent = git
        .resolve_commit(&format!("{fix}^"))
        .map_err(|_| format!("commit {commit} has no parent in this clone"))?;

    let mut layers = ProbeLayers::default();
    for file in changed_files(project, &[&parent, &fix], lookup)? {
        for (layer, version) in [
            (&mut layers.wrong, file.before),
            (&mut layers.right, file.after),
        ] {
            let is_already_absent = version.is_absent() && lookup(version.path()).is_none();
            if !is_already_absent {
                layer
                    .0
                    .insert(version.path().into(), version.read(project)?);
            }
        }
    }
    if layers.wrong == layers.right {
        return Err(format!("commit {commit} changes no file of the workspace"));
    }
    Ok(layers)
}
