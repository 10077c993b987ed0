//! Writes what a workspace holds beside the snapshot: its layer, and the scaffold that all have.

use std::{io, path::Path, time::SystemTime};

use super::{errors::with_path, files::Folder, repository, snapshot::Snapshot};
use crate::layer::{FileChange, Layer};

/// How the provisioned folders get into a workspace.
#[derive(Clone, Copy)]
pub enum Provisioning {
    /// The workspace has empty folders, on which the enclosure mounts them.
    Mounts,
    Symlinks,
}

/// Returns `layer` with each path moved to where the snapshot's links lead it.
pub fn resolve_links(snapshot: &Snapshot, layer: &Layer) -> io::Result<Layer> {
    let mut resolved = Layer::default();
    for (path, change) in &layer.0 {
        let path = changed_path(snapshot, path, change).unwrap_or_else(|| path.clone());
        if snapshot.location.is_provisioned(Path::new(&path)) {
            let error = io::Error::other("a provisioned folder cannot be changed");
            return Err(with_path(&path)(error));
        }
        resolved.0.insert(path, change.clone());
    }
    Ok(resolved)
}

/// A write goes through a link at `path` itself, whereas other changes replace that link.
fn changed_path(snapshot: &Snapshot, path: &str, change: &FileChange) -> Option<String> {
    if let FileChange::Write { .. } = change {
        return snapshot.resolve(path);
    }
    let (parent, name) = path.rsplit_once('/')?;
    let parent = snapshot.resolve(parent)?;
    Some(Path::new(&parent).join(name).display().to_string())
}

pub fn apply(layer: &Layer, work: &Folder) -> io::Result<()> {
    for (path, change) in &layer.0 {
        let path = Path::new(path);
        match change {
            FileChange::Write { bytes, mode } => {
                let modified = match work.stamp(path) {
                    Some(replaced) => replaced.successor_time(),
                    None => SystemTime::now(),
                };
                work.write(path, &bytes[..], mode.permissions(), modified)?;
            }
            FileChange::Link { target } => work.symlink(path, Path::new(target))?,
            FileChange::Remove => work.remove(path)?,
        }
    }
    Ok(())
}

/// Adds what every workspace has beside the snapshot: a place for each provisioned folder, and for git.
pub fn write_scaffold(
    snapshot: &Snapshot,
    work: &Folder,
    provisioning: Provisioning,
) -> io::Result<()> {
    let location = &snapshot.location;
    for folder in location.provision.iter().map(Path::new) {
        match provisioning {
            Provisioning::Mounts => {
                work.make_folder(folder)?;
            }
            Provisioning::Symlinks => work.symlink(folder, &location.root.join(folder))?,
        }
    }
    if repository::is_wanted(snapshot) {
        repository::write_skeleton(work)?;
    }
    Ok(())
}
