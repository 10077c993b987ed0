//! What a trial did to its workspace, in the form that evidence keeps.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, Read},
    path::Path,
};

use super::{
    errors::with_path,
    files::{FileStamp, Folder, Symlinks},
    repository::is_git_path,
    workspace_files::{TouchedPaths, WorkspaceFiles},
};
use crate::format::{Denial, FileState};

/// The most content that one trial's evidence keeps, of one file and in all.
const MAX_KEPT_PER_FILE: u64 = 4 << 20;
const MAX_KEPT_PER_TRIAL: u64 = 32 << 20;

pub struct WorkspaceEffects {
    /// What was created or really changed, compared with the snapshot under this workspace's layer.
    pub files: BTreeMap<String, FileState>,
    pub deleted: Vec<String>,
    pub denied: Vec<Denial>,
    /// The workspace files that were opened, in order. It is `None` without a complete audit.
    pub opened: Option<Vec<String>>,
}

/// Reads the files that were created or really changed, outside `.git`.
pub fn changed_files(
    files: &WorkspaceFiles,
    touched: &TouchedPaths,
    work: &Folder,
) -> io::Result<BTreeMap<String, FileState>> {
    let mut changed = Vec::new();
    for (path, stamp) in &touched.changed {
        if !stamp.is_folder()
            && !is_git_path(path)
            && !files.keeps_to_itself(path)
            && !files.has_original_content(path, stamp, work)
        {
            changed.push((path, stamp));
        }
    }
    // Small files come first, so that a large build product does not crowd out an answer.
    changed.sort_by_key(|(_, stamp)| stamp.size);

    let mut room = MAX_KEPT_PER_TRIAL;
    let mut states = BTreeMap::new();
    for (path, stamp) in changed {
        let state = if stamp.is_link() {
            let target = fs::read_link(files.store.join(path))?;
            FileState::Link(target.to_string_lossy().into())
        } else {
            read_state(work, path, &mut room)?
        };
        states.insert(path.to_string_lossy().into(), state);
    }
    Ok(states)
}

/// Reads a file if it fits, and takes its size from `room`.
fn read_state(work: &Folder, path: &Path, room: &mut u64) -> io::Result<FileState> {
    let Some((mut file, FileStamp { size, .. })) = work.open_file(path, Symlinks::Refuse)? else {
        return Ok(FileState::Special);
    };
    if size > MAX_KEPT_PER_FILE.min(*room) {
        return Ok(FileState::Oversize { size });
    }
    *room -= size;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(with_path(path))?;
    Ok(match String::from_utf8(bytes) {
        Ok(text) => FileState::Text(text),
        Err(error) => FileState::binary(error.as_bytes()),
    })
}

/// Lists, in order, the files and links outside `.git` that are gone or have become folders.
pub fn deleted_files(files: &WorkspaceFiles, touched: &TouchedPaths) -> Vec<String> {
    let mut candidates = BTreeSet::new();
    for cleared in touched.cleared.iter().filter(|path| !is_git_path(path)) {
        let Some(cleared) = cleared.to_str() else {
            continue;
        };
        candidates.insert(cleared);
        for path in files.layer.0.keys() {
            if Path::new(path).starts_with(cleared) {
                candidates.insert(path.as_str());
            }
        }
        for entry in files.snapshot.entries_below(cleared) {
            candidates.insert(entry.path.as_str());
        }
        if let Some(saved) = files.saved() {
            let entries = saved.entries_from(Path::new(cleared));
            candidates.extend(entries.filter_map(|(path, _)| path.to_str()));
        }
    }

    let mut deleted = Vec::new();
    for path in candidates {
        let now = touched.changed.get(Path::new(path));
        if now.is_none_or(FileStamp::is_folder) && files.had_file(path) {
            deleted.push(path.to_owned());
        }
    }
    deleted
}
