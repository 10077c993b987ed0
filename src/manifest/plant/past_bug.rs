//! Takes a past bug from git, for a `fixed_by` probe: the files that its fix touched, before and after.

use super::{probe_layers::ProbeLayers, workspace_file::FileLookup};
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

/// Gives the files that the commit `revision` touched: wrong as at its first parent, and right as at the commit.
///
/// The evaluation's own files, its baselines and the excluded files stay as they are today.
pub fn layers_around_fix(
    project: &Project,
    revision: &str,
    lookup: FileLookup,
) -> Result<ProbeLayers, String> {
    let git = Git::in_project(&project.root);
    let commit = quoted(revision);
    let listing = list_changes(&git, revision)?;
    let excluded = path_glob_set(&project.manifest.workspace.exclude)?;
    let baselines = baselines_folder(&project.manifest_path);

    let mut layers = ProbeLayers::default();
    let mut fields = listing.split('\0');
    while let (Some(header), Some(path)) = (fields.next(), fields.next()) {
        let absolute = project.root.join(path);
        let is_withheld = project.withheld.contains(&absolute) && lookup(path).is_none();
        if is_withheld || absolute.starts_with(&baselines) || excluded.is_match(path) {
            continue;
        }
        let (before, after) = parse_header(header)?;
        for (layer, version) in [(&mut layers.wrong, before), (&mut layers.right, after)] {
            if version.mode == MODE_SUBMODULE {
                return Err(format!(
                    "commit {commit} changes the submodule {}",
                    quoted(path)
                ));
            }
            let is_already_absent = version.mode == MODE_ABSENT && lookup(path).is_none();
            if !is_already_absent {
                layer.0.insert(path.into(), version.read(&git)?);
            }
        }
    }
    if layers.wrong == layers.right {
        return Err(format!("commit {commit} changes no file of the workspace"));
    }
    Ok(layers)
}

/// Lists what a commit changed below the root. Each file has a header and a path, and both end with NUL.
fn list_changes(git: &Git, revision: &str) -> Result<String, String> {
    let commit = quoted(revision);
    let fix = git
        .resolve_commit(revision)
        .map_err(|why| format!("cannot find commit {commit} ({why})"))?;
    let parent = git
        .resolve_commit(&format!("{fix}^"))
        .map_err(|_| format!("commit {commit} has no parent in this clone"))?;
    let arguments = [
        "diff-tree",
        "-r",
        "-z",
        "--raw",
        "--no-renames",
        "--relative",
        &parent,
        &fix,
    ];
    let listing = git.run(&arguments).map_err(|error| error.to_string())?;
    String::from_utf8(listing)
        .map_err(|_| format!("commit {commit} touches a path that is not UTF-8"))
}

/// Reads `:OLD_MODE NEW_MODE OLD_BLOB NEW_BLOB STATUS` as a file before and after the commit.
fn parse_header(header: &str) -> Result<(CommittedFile<'_>, CommittedFile<'_>), String> {
    let fields: Vec<_> = header.trim_start_matches(':').split(' ').collect();
    let [old_mode, new_mode, old_blob, new_blob, _status] = fields[..] else {
        return Err("git's listing is unreadable".into());
    };
    let before = CommittedFile {
        mode: old_mode,
        blob: old_blob,
    };
    let after = CommittedFile {
        mode: new_mode,
        blob: new_blob,
    };
    Ok((before, after))
}

/// A file as one commit has it.
struct CommittedFile<'a> {
    mode: &'a str,
    blob: &'a str,
}

impl CommittedFile<'_> {
    /// Gives the change that makes a workspace's file like this one.
    fn read(&self, git: &Git) -> Result<FileChange, String> {
        if self.mode == MODE_ABSENT {
            return Ok(FileChange::Remove);
        }
        let bytes = git
            .run(&["cat-file", "blob", self.blob])
            .map_err(|error| error.to_string())?;
        if self.mode == MODE_LINK {
            let target = String::from_utf8_lossy(&bytes).into_owned();
            return Ok(FileChange::Link { target });
        }
        Ok(FileChange::Write {
            bytes: bytes.into(),
            mode: if self.mode == MODE_EXECUTABLE {
                FileMode::Executable
            } else {
                FileMode::Plain
            },
        })
    }
}
