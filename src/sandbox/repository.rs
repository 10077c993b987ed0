//! The repository that a target finds in a git project: one commit, of exactly what its workspace holds.
//!
//! A workspace starts with only enough of `.git` to be recognised. The rest is built when a trial
//! first looks inside, once for each layer, so trials that never use git do not pay for it.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex},
    time::{Duration, UNIX_EPOCH},
};

use tempfile::TempDir;

use super::{
    files::{FileStamp, Folder, recursive},
    locking::lock,
    lookup::find_program,
    snapshot::Snapshot,
};
use crate::{
    digest::Digest,
    git::Git,
    layer::{FileChange, FileMode, Layer},
};

pub const HEAD_PATH: &str = ".git/HEAD";
pub const HEAD_CONTENT: &[u8] = b"ref: refs/heads/main\n";

/// The commit's time is fixed, so that its id depends on the files alone.
const COMMIT_TIME: u64 = 946_684_800;

const CONFIG: &str = "[core]\n\
    \trepositoryformatversion = 0\n\
    \tfilemode = true\n\
    \tbare = false\n\
    [user]\n\
    \tname = Developer\n\
    \temail = developer@example.invalid\n\
    [gc]\n\
    \tauto = 0\n\
    [maintenance]\n\
    \tauto = false\n";

/// The commit holds the bytes as they are, so no conversion may make them look modified.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";

/// Makes one quickly compressed pack, without deltas, loose objects or a reflog.
const FAST_IMPORT: &[&str] = &[
    "-c",
    "core.compression=1",
    "-c",
    "fastimport.unpackLimit=0",
    "-c",
    "core.logAllRefUpdates=false",
    "fast-import",
    "--quiet",
    "--depth=0",
];

const MAX_CACHED_REPOSITORIES: usize = 16;

static GIT_PROGRAM: LazyLock<Option<PathBuf>> = LazyLock::new(|| find_program("git"));

/// Whether workspaces of this snapshot get a repository.
pub fn is_wanted(snapshot: &Snapshot) -> bool {
    !snapshot.location.history.is_empty() && GIT_PROGRAM.is_some()
}

/// Makes the least that git and other tools recognise as a repository.
pub fn write_skeleton(work: &Folder) -> io::Result<()> {
    work.make_folder(Path::new(".git/objects"))?;
    work.make_folder(Path::new(".git/refs/heads"))?;
    let modified = UNIX_EPOCH + Duration::from_secs(COMMIT_TIME);
    work.write(Path::new(HEAD_PATH), HEAD_CONTENT, 0o644, modified)
}

/// Whether a path is at or below any `.git`.
pub fn is_git_path(path: &Path) -> bool {
    path.iter().any(|part| part == ".git")
}

/// Each has a lock of its own, so that trials of one layer wait for one build while others go on.
type LazyRepository = Arc<Mutex<Option<TempDir>>>;

/// The repositories that a run has built, by the digest of their layer.
pub struct RepositoryCache {
    snapshot: Arc<Snapshot>,
    scratch: PathBuf,
    built: Mutex<HashMap<Digest, LazyRepository>>,
}

impl RepositoryCache {
    pub fn new(snapshot: Arc<Snapshot>, scratch: PathBuf) -> Self {
        Self {
            snapshot,
            scratch,
            built: Mutex::default(),
        }
    }

    /// Fills in the `.git` of a workspace that holds `layer`, and returns the bytes that this added.
    pub fn install(&self, layer: &Layer, work: &Folder) -> io::Result<u64> {
        let repository = self.entry_for(layer);
        let source = match &mut *lock(&repository) {
            Some(built) => built.path().join(".git"),
            vacant => vacant.insert(self.build(layer)?).path().join(".git"),
        };
        let mut bytes = 0;
        recursive::visit(&source, &mut |path, metadata| {
            let destination = Path::new(".git").join(path);
            if work.contains(&destination) {
                return Ok(());
            }
            bytes += metadata.len();
            let stamp = FileStamp::of(metadata);
            work.copy_in(&destination, &source.join(path), &stamp, 0o644)
        })?;
        Ok(bytes)
    }

    fn entry_for(&self, layer: &Layer) -> LazyRepository {
        let digest = layer.digest();
        let mut built = lock(&self.built);
        if built.len() >= MAX_CACHED_REPOSITORIES {
            built.retain(|cached, _| *cached == digest);
        }
        built.entry(digest).or_default().clone()
    }

    fn build(&self, layer: &Layer) -> io::Result<TempDir> {
        let folder = tempfile::tempdir_in(&self.scratch)?;
        write_skeleton(&Folder::open(folder.path())?)?;
        let provision = self.snapshot.location.shared_paths();
        let excluded: String = provision.map(|folder| format!("/{folder}\n")).collect();
        let git_dir = folder.path().join(".git");
        fs::create_dir(git_dir.join("info"))?;
        fs::write(git_dir.join("config"), CONFIG)?;
        fs::write(git_dir.join("info/attributes"), ATTRIBUTES)?;
        fs::write(git_dir.join("info/exclude"), excluded)?;

        let program = GIT_PROGRAM.as_deref().ok_or(io::ErrorKind::NotFound)?;
        let git = Git::isolated(program, folder.path());
        git.feed(FAST_IMPORT, |out| self.write_commit(layer, out))?;
        git.run(&["read-tree", "HEAD"])?;
        Ok(folder)
    }

    /// Writes the input for `git fast-import`. What the layer replaces is never sent, so not even a
    /// loose object tells of it.
    fn write_commit(&self, layer: &Layer, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "commit refs/heads/main")?;
        writeln!(
            out,
            "committer Developer <developer@example.invalid> {COMMIT_TIME} +0000"
        )?;
        writeln!(out, "data <<END\nInitial commit\nEND")?;
        for entry in &self.snapshot.entries {
            if layer_replaces(layer, &entry.path) {
                continue;
            }
            let source = self.snapshot.content_root().join(&entry.path);
            if entry.stamp.is_link() {
                let target = fs::read_link(source)?;
                write_link(out, &entry.path, target.as_os_str().as_bytes())?;
            } else if entry.stamp.is_file() {
                let file = File::open(source)?;
                let mode = git_mode(entry.stamp.file_mode());
                write_blob(out, &entry.path, mode, file.metadata()?.len(), file)?;
            }
        }
        for (path, change) in &layer.0 {
            if is_git_path(Path::new(path)) {
                continue;
            }
            match change {
                FileChange::Write { bytes, mode } => {
                    let size = bytes.len() as u64;
                    write_blob(out, path, git_mode(*mode), size, &bytes[..])?;
                }
                FileChange::Link { target } => write_link(out, path, target.as_bytes())?,
                FileChange::Remove => {}
            }
        }
        Ok(())
    }
}

/// Whether `layer` changes `path` or a folder above it.
pub fn layer_replaces(layer: &Layer, path: &str) -> bool {
    let mut ancestors = Path::new(path).ancestors().filter_map(Path::to_str);
    ancestors.any(|above| layer.0.contains_key(above))
}

fn git_mode(mode: FileMode) -> &'static str {
    match mode {
        FileMode::Plain => "100644",
        FileMode::Executable => "100755",
    }
}

fn write_link(out: &mut dyn Write, path: &str, target: &[u8]) -> io::Result<()> {
    write_blob(out, path, "120000", target.len() as u64, target)
}

fn write_blob(
    out: &mut dyn Write,
    path: &str,
    mode: &str,
    size: u64,
    mut content: impl Read,
) -> io::Result<()> {
    let quoted = path
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n");
    writeln!(out, "M {mode} inline \"{quoted}\"\ndata {size}")?;
    io::copy(&mut content, out)?;
    writeln!(out)
}
