//! Digests of what trials get from the host, beside the snapshot.
//!
//! Hashing a folder of dependencies would slow every run. So a run records only where each of its host paths led, and
//! `--reuse` asks their change times. Shards come from other machines, and only they hash the content.

use std::{
    env,
    path::{Path, PathBuf},
    slice,
};

use crate::{
    digest::Digest,
    globs::normalize_path,
    manifest::{Project, RunnerSettings},
    runner::{fingerprint, holds_credential, source_files_in},
    sandbox::{CREDENTIALS, SYSTEM_FOLDERS, Snapshot, locale},
};

/// A larger file is known by its size, since a `read` path may hold models and data sets.
const LARGEST_HASHED_FILE: u64 = 1 << 20;

/// What a runner's programs get from the host, beside the system and its toolchains.
///
/// A well-known login is left out, like any secret: renewing it must not cost the trials that are already measured.
pub fn host_paths(project: &Project, runner: &RunnerSettings) -> Vec<PathBuf> {
    let provision = project.manifest.workspace.provision.iter();
    let mut paths: Vec<_> = provision.map(|folder| project.root.join(folder)).collect();
    paths.extend_from_slice(&runner.read);
    for (destination, source) in &runner.home {
        if !CREDENTIALS
            .iter()
            .any(|login| Path::new(destination).starts_with(login))
        {
            paths.push(source.clone());
        }
    }
    paths
}

/// Where the runner's host paths lead on this machine, with all else that is in no other digest.
pub fn local_host_digest(
    project: &Project,
    runner: &RunnerSettings,
    snapshot: &Snapshot,
) -> Digest {
    let mut places = Vec::new();
    for path in host_paths(project, runner)
        .into_iter()
        .chain(snapshot.dependency_sources().cloned())
    {
        let real = path.canonicalize().ok();
        places.push([Some(path), real].map(|path| Some(below_root(project, &path?))));
    }
    Digest::of_json(&(
        places,
        locale().to_string_lossy(),
        Vec::from_iter(snapshot.empty_folders()),
    ))
}

/// What is at the runner's host paths, the same on every machine that has the same files.
pub fn portable_host_digest(project: &Project, runner: &RunnerSettings) -> Digest {
    let home = env::home_dir();
    let mut contents = Vec::new();
    for path in host_paths(project, runner) {
        // No two machines agree on all that is in these.
        if project.root.starts_with(&path) || home.as_ref() == Some(&path) || is_system_path(&path)
        {
            continue;
        }
        let may_be_login = runner.home.values().any(|source| *source == path);
        let mut files = Vec::new();
        for file in source_files_in(&path).filter(|file| !(may_be_login && holds_credential(file)))
        {
            let size = file.metadata().map_or(0, |metadata| metadata.len());
            let content = if size > LARGEST_HASHED_FILE {
                None
            } else {
                fingerprint(slice::from_ref(&file), &project.root).ok()
            };
            files.push((
                file.strip_prefix(&path)
                    .ok()
                    .map(|name| name.display().to_string()),
                size,
                content,
            ));
        }
        contents.push(Digest::of_json(&files));
    }
    Digest::of_json(&(contents, locale().to_string_lossy()))
}

/// The digest of the files that these commands name by an absolute path, outside the system's folders. It is `None` if
/// they name none.
pub fn outside_programs_digest<'c>(
    project: &Project,
    commands: impl Iterator<Item = &'c Vec<String>>,
) -> Option<Digest> {
    let mut files: Vec<_> = commands
        .flatten()
        .filter(|argument| argument.starts_with('/'))
        .map(PathBuf::from)
        .collect();
    files.sort();
    files.dedup();
    files.retain(|file| !is_system_path(file) && !file.starts_with("/proc") && file.is_file());
    if files.is_empty() {
        return None;
    }
    // One that cannot be read cannot be run either, which is then each trial's fault.
    Some(fingerprint(&files, &project.root).unwrap_or_default())
}

/// The digest of the files that a command names, in the project and outside it.
pub fn command_files_digest(
    project: &Project,
    snapshot: &Snapshot,
    command: &Vec<String>,
) -> Digest {
    let inside: Vec<_> = command
        .iter()
        .filter_map(|argument| snapshot.digest_of(&normalize_path(argument)))
        .collect();
    Digest::of_json(&(
        inside,
        outside_programs_digest(project, [command].into_iter()),
    ))
}

fn is_system_path(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

fn below_root(project: &Project, path: &Path) -> String {
    path.strip_prefix(&project.root)
        .unwrap_or(path)
        .display()
        .to_string()
}
