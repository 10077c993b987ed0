//! A past bug, taken from git: the files that its fix touched, before and after.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use super::{Lookup, Plant, Project, defect::quoted};
use crate::globs::globs;
use crate::layer::Change;

pub fn before_and_after(
    project: &Project,
    revision: &str,
    lookup: Lookup,
) -> Result<Plant, String> {
    let root = &project.root;
    let resolve = |name: String| {
        let id = git(root, &["rev-parse", "--verify", "--end-of-options", &name])?;
        Ok::<_, String>(String::from_utf8_lossy(&id).trim().to_owned())
    };
    let name = quoted(revision);
    let fix = resolve(format!("{revision}^{{commit}}"))
        .map_err(|why| format!("cannot find commit {name} ({why})"))?;
    let parent = resolve(format!("{fix}^"))
        .map_err(|_| format!("commit {name} has no parent in this clone"))?;
    let listing = git(
        root,
        &[
            "diff-tree",
            "-r",
            "-z",
            "--raw",
            "--no-renames",
            "--relative",
            &parent,
            &fix,
        ],
    )?;
    let listing = String::from_utf8(listing)
        .map_err(|_| format!("commit {name} touches a path that is not UTF-8"))?;

    let excluded = globs(&project.manifest.workspace.exclude)?;
    let baselines = project.manifest_path.with_file_name("baselines");
    let mut plant = Plant::default();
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
            let bytes = || git(root, &["cat-file", "blob", blob]);
            let change = match mode {
                "160000" => {
                    return Err(format!(
                        "commit {name} changes the submodule {}",
                        quoted(path)
                    ));
                }
                "000000" if lookup(path).is_none() => continue,
                "000000" => Change::Remove,
                "120000" => Change::Link {
                    target: String::from_utf8_lossy(&bytes()?).into_owned(),
                },
                _ => Change::Write {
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

pub fn git(root: &Path, arguments: &[&str]) -> Result<Vec<u8>, String> {
    let mut git = Command::new("git");
    // A git hook sets these for its own repository and folder.
    git.env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE");
    let output = git
        .args(arguments)
        .current_dir(root)
        .stdin(Stdio::null())
        .output();
    let output = output.map_err(|error| format!("cannot start git: {error}"))?;
    if !output.status.success() {
        return Err(format!(
            "git: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ));
    }
    Ok(output.stdout)
}
