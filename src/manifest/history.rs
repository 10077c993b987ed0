//! A past bug, taken from git: the files that its fix touched, before and after.

use super::{Lookup, ProbeLayers, Project, diagnostic::quoted};
use crate::{git::Git, globs::globs, layer::FileChange};

pub fn before_and_after(
    project: &Project,
    revision: &str,
    lookup: Lookup,
) -> Result<ProbeLayers, String> {
    let root = &project.root;
    let git = Git::in_project(root);
    let name = quoted(revision);
    let fix = git
        .resolve_commit(revision)
        .map_err(|why| format!("cannot find commit {name} ({why})"))?;
    let parent = git
        .resolve_commit(&format!("{fix}^"))
        .map_err(|_| format!("commit {name} has no parent in this clone"))?;
    let listing = git
        .run(&[
            "diff-tree",
            "-r",
            "-z",
            "--raw",
            "--no-renames",
            "--relative",
            &parent,
            &fix,
        ])
        .map_err(|error| error.to_string())?;
    let listing = String::from_utf8(listing)
        .map_err(|_| format!("commit {name} touches a path that is not UTF-8"))?;

    let excluded = globs(&project.manifest.workspace.exclude)?;
    let baselines = project.manifest_path.with_file_name("baselines");
    let mut plant = ProbeLayers::default();
    let mut fields = listing.split('\0');
    while let (Some(header), Some(path)) = (fields.next(), fields.next()) {
        let absolute = root.join(path);
        let withheld = project.withheld.contains(&absolute) && lookup(path).is_none();
        if withheld || absolute.starts_with(&baselines) || excluded.is_match(path) {
            continue;
        }
        let header: Vec<_> = header.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old, new, _] = header[..] else {
            return Err("git's listing is unreadable".into());
        };
        for (layer, mode, blob) in [
            (&mut plant.wrong, old_mode, old),
            (&mut plant.right, new_mode, new),
        ] {
            let bytes = || {
                git.run(&["cat-file", "blob", blob])
                    .map_err(|error| error.to_string())
            };
            let change = match mode {
                "160000" => {
                    return Err(format!(
                        "commit {name} changes the submodule {}",
                        quoted(path)
                    ));
                }
                "000000" if lookup(path).is_none() => continue,
                "000000" => FileChange::Remove,
                "120000" => FileChange::Link {
                    target: String::from_utf8_lossy(&bytes()?).into_owned(),
                },
                _ => FileChange::Write {
                    bytes: bytes()?.into(),
                    executable: mode == "100755",
                },
            };
            layer.0.insert(path.into(), change);
        }
    }
    if plant.wrong == plant.right {
        return Err(format!("commit {name} changes no file of the workspace"));
    }
    Ok(plant)
}
