//! The ignored files that a workspace has after all.

use std::{collections::BTreeSet, path::Path};

use globset::GlobSet;

use super::{
    entry::SnapshotEntry,
    selection::{FileSelection, ProjectLocation},
};
use crate::{git::Git, sandbox::files::FileStamp};

/// Libraries often ignore these, and without one its tool asks the network what to build with.
const LOCK_FILES: [&str; 4] = ["Cargo.lock", "go.sum", "go.work.sum", "uv.lock"];

/// The files that the walk left out, and that git tracks, that are lock files or that are provisioned. Only the last
/// outweigh `exclude`.
pub fn wanted_though_ignored(
    location: &ProjectLocation,
    selection: &FileSelection,
    exclude: &GlobSet,
) -> Vec<SnapshotEntry> {
    let mut wanted = BTreeSet::new();
    if location.work_tree.is_some() && !location.left_out.is_empty() {
        let tracked = Git::in_project(&location.root).tracked_files().into_iter();
        wanted.extend(
            tracked.filter(|path| {
                location.is_below_left_out(Path::new(path)) && !exclude.is_match(path)
            }),
        );
    }
    for path in &location.left_out {
        if LOCK_FILES
            .iter()
            .any(|name| Path::new(path).ends_with(name))
            && !exclude.is_match(path)
        {
            wanted.insert(path.clone());
        }
    }
    wanted.extend(selection.provision.iter().cloned());
    let entries = wanted.into_iter().filter_map(|path| {
        let on_host = location.root.join(&path);
        let stamp = FileStamp::of(&on_host.symlink_metadata().ok()?);
        // Behind a link to a folder, it could be any file of the host.
        let folder = on_host.parent()?;
        let is_wanted = (stamp.is_file() || stamp.is_link())
            && location.is_below_left_out(Path::new(&path))
            && !location
                .shared_paths()
                .any(|shared| Path::new(&path).starts_with(shared))
            && folder.canonicalize().ok()? == folder
            && !location.withholds(&on_host);
        is_wanted.then(|| SnapshotEntry::new(path, stamp))
    });
    entries.collect()
}
