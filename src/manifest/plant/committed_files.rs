//! Reads the files that differ between two states of the project's git repository.

use super::workspace_file::FileLookup;
use crate::{
    git::Git,
    globs::path_glob_set,
    layer::{FileChange, FileMode},
    manifest::{
        project::{Project, baselines_folder},
        suggest::quoted,
    },
};

// The file modes in git's listings, apart from that of a plain file.
const MODE_ABSENT: &str = "000000";
const MODE_EXECUTABLE: &str = "100755";
const MODE_LINK: &str = "120000";
const MODE_SUBMODULE: &str = "160000";

/// A file as one commit has it.
pub struct CommittedFile {
    path: String,
    mode: String,
    blob: String,
}

/// A file that differs between two states.
pub struct ChangedFile {
    pub before: CommittedFile,
    pub after: CommittedFile,
}

/// Lists what differs below the root between two commits, or between one and today's tracked files.
///
/// The evaluation's own files, its baselines and the excluded files are left out.
pub fn changed_files(
    project: &Project,
    commits: &[&str],
    lookup: FileLookup,
) -> Result<Vec<ChangedFile>, String> {
    let flags = [
        "--no-optional-locks",
        "diff",
        "-z",
        "--raw",
        "--no-abbrev",
        "--no-renames",
        "--relative",
    ];
    let listing = Git::in_project(&project.root)
        .run(&[&flags, commits, &["--"]].concat())
        .map_err(|error| error.to_string())?;
    let listing = String::from_utf8(listing).map_err(|_| "a changed path is not UTF-8")?;
    let excluded = path_glob_set(&project.manifest.workspace.exclude)?;
    let baselines = baselines_folder(&project.manifest_path);

    // Each file has a header and a path, and both end with NUL.
    let mut changed = Vec::new();
    let mut fields = listing.split('\0');
    while let (Some(header), Some(path)) = (fields.next(), fields.next()) {
        let absolute = project.root.join(path);
        let is_withheld = project.withheld.contains(&absolute) && lookup(path).is_none();
        if !is_withheld && !absolute.starts_with(&baselines) && !excluded.is_match(path) {
            changed.push(parse_header(header, path)?);
        }
    }
    Ok(changed)
}

/// Reads `:OLD_MODE NEW_MODE OLD_BLOB NEW_BLOB STATUS`.
fn parse_header(header: &str, path: &str) -> Result<ChangedFile, String> {
    let fields: Vec<_> = header.trim_start_matches(':').split(' ').collect();
    let [old_mode, new_mode, old_blob, new_blob, _status] = fields[..] else {
        return Err("git's listing is unreadable".into());
    };
    Ok(ChangedFile {
        before: CommittedFile::new(path, old_mode, old_blob),
        after: CommittedFile::new(path, new_mode, new_blob),
    })
}

impl CommittedFile {
    fn new(path: &str, mode: &str, blob: &str) -> Self {
        Self {
            path: path.into(),
            mode: mode.into(),
            blob: blob.into(),
        }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn is_absent(&self) -> bool {
        self.mode == MODE_ABSENT
    }

    /// Gives the change that makes a workspace's file like this one, as a checkout would write it.
    pub fn read(&self, project: &Project) -> Result<FileChange, String> {
        let git = Git::in_project(&project.root);
        let path = format!("--path={}", self.path);
        let read = match self.mode.as_str() {
            MODE_ABSENT => return Ok(FileChange::Remove),
            MODE_SUBMODULE => return Err(format!("the submodule {} differs", quoted(&self.path))),
            MODE_LINK => git.run(&["cat-file", "blob", &self.blob]),
            _ => git.run(&["cat-file", "--filters", &path, &self.blob]),
        };
        let bytes = read.map_err(|error| error.to_string())?;
        let mode = match self.mode.as_str() {
            MODE_LINK => {
                let target = String::from_utf8_lossy(&bytes).into_owned();
                return Ok(FileChange::Link { target });
            }
            MODE_EXECUTABLE => FileMode::Executable,
            _ => FileMode::Plain,
        };
        Ok(FileChange::Write {
            bytes: bytes.into(),
            mode,
        })
    }
}
