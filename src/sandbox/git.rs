//! The repository that a target finds in a git project: one commit, of exactly what its workspace holds.
//!
//! A workspace starts with only enough of `.git` to be recognised. The rest is built when a trial first
//! looks inside, once for each layer, so trials that never use git do not pay for it.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex},
    time::{Duration, UNIX_EPOCH},
};

use super::{
    Snapshot,
    folder::{self, Folder},
    locate, lock,
    stamp::Stamp,
};
use crate::{
    digest::Digest,
    git::Git,
    layer::{FileChange, Layer},
};

pub const HEAD: (&str, &[u8]) = (".git/HEAD", b"ref: refs/heads/main\n");
/// Fixed, so that the commit's id depends on the files alone.
const COMMITTED: u64 = 946_684_800;
const CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n\
    [user]\n\tname = Developer\n\temail = developer@example.invalid\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";
/// The commit holds the bytes as they are, so no conversion may make them look modified.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";
const MOST_KEPT: usize = 16;

static GIT: LazyLock<Option<PathBuf>> = LazyLock::new(|| locate("git"));

pub fn is_wanted(snapshot: &Snapshot) -> bool {
    !snapshot.origin.history.is_empty() && GIT.is_some()
}

pub fn skeleton(view: &Folder) -> io::Result<()> {
    view.make(".git/objects".as_ref())?;
    view.make(".git/refs/heads".as_ref())?;
    view.write(
        HEAD.0.as_ref(),
        HEAD.1,
        0o644,
        UNIX_EPOCH + Duration::from_secs(COMMITTED),
    )
}

type Built = Arc<Mutex<Option<tempfile::TempDir>>>;

pub struct Repositories {
    snapshot: Arc<Snapshot>,
    scratch: PathBuf,
    built: Mutex<HashMap<Digest, Built>>,
}

impl Repositories {
    pub fn new(snapshot: Arc<Snapshot>, scratch: PathBuf) -> Self {
        Self {
            snapshot,
            scratch,
            built: Mutex::default(),
        }
    }

    /// Fills in the `.git` of a workspace that holds `layer`, and gives the bytes that this took.
    pub fn install(&self, layer: &Layer, view: &Folder) -> io::Result<u64> {
        let slot = {
            let (mut built, digest) = (lock(&self.built), layer.digest());
            if built.len() >= MOST_KEPT {
                built.retain(|kept, _| *kept == digest);
            }
            built.entry(digest).or_default().clone()
        };
        let source = match &mut *lock(&slot) {
            Some(built) => built.path().join(".git"),
            vacant => vacant.insert(self.build(layer)?).path().join(".git"),
        };
        let mut bytes = 0;
        folder::visit(&source, &mut |path, metadata| {
            let place = Path::new(".git").join(path);
            if view.handle(&place).is_ok() {
                return Ok(());
            }
            bytes += metadata.len();
            view.copy_in(&place, &source.join(path), &Stamp::of(metadata), 0o644)
        })?;
        Ok(bytes)
    }

    fn build(&self, layer: &Layer) -> io::Result<tempfile::TempDir> {
        let place = tempfile::tempdir_in(&self.scratch)?;
        skeleton(&Folder::open(place.path())?)?;
        let repository = place.path().join(".git");
        let provisioned: String = self
            .snapshot
            .origin
            .provision
            .iter()
            .map(|folder| format!("/{folder}\n"))
            .collect();
        fs::create_dir(repository.join("info"))?;
        for (name, text) in [
            ("config", CONFIG),
            ("info/attributes", ATTRIBUTES),
            ("info/exclude", &provisioned),
        ] {
            fs::write(repository.join(name), text)?;
        }
        let settings = [
            "-c",
            "core.compression=1",
            "-c",
            "fastimport.unpackLimit=0",
            "-c",
            "core.logAllRefUpdates=false",
        ];
        let git = Git::isolated(place.path());
        git.feed(
            &[&settings[..], &["fast-import", "--quiet", "--depth=0"]].concat(),
            |out| self.commit(layer, out),
        )?;
        git.run(&["read-tree", "HEAD"])?;
        Ok(place)
    }

    /// What the layer replaces is never sent, so not even a loose object tells of it.
    fn commit(&self, layer: &Layer, out: &mut dyn Write) -> io::Result<()> {
        writeln!(
            out,
            "commit refs/heads/main\ncommitter Developer <developer@example.invalid> {COMMITTED} +0000"
        )?;
        writeln!(out, "data <<END\nInitial commit\nEND")?;
        let mut add = |path: &str, mode: &str, size: u64, content: &mut dyn io::Read| {
            let quoted = path
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('\n', "\\n");
            writeln!(out, "M {mode} inline \"{quoted}\"\ndata {size}")?;
            io::copy(content, out).and_then(|_| writeln!(out))
        };
        let file_mode = |executable| if executable { "100755" } else { "100644" };
        let replaced = |path: &str| {
            Path::new(path)
                .ancestors()
                .filter_map(Path::to_str)
                .any(|above| layer.0.contains_key(above))
        };
        for entry in self
            .snapshot
            .entries
            .iter()
            .filter(|entry| !replaced(&entry.path))
        {
            let source = self.snapshot.content.join(&entry.path);
            if entry.stamp.is_link() {
                let target = fs::read_link(source)?;
                add(
                    &entry.path,
                    "120000",
                    target.as_os_str().len() as u64,
                    &mut target.as_os_str().as_bytes(),
                )?;
            } else if entry.stamp.is_file() {
                let mut file = File::open(source)?;
                add(
                    &entry.path,
                    file_mode(entry.stamp.is_executable()),
                    file.metadata()?.len(),
                    &mut file,
                )?;
            }
        }
        layer
            .0
            .iter()
            .filter(|(path, _)| !Path::new(path).iter().any(|part| part == ".git"))
            .try_for_each(|(path, change)| match change {
                FileChange::Write { bytes, executable } => add(
                    path,
                    file_mode(*executable),
                    bytes.len() as u64,
                    &mut &**bytes,
                ),
                FileChange::Link { target } => {
                    add(path, "120000", target.len() as u64, &mut target.as_bytes())
                }
                FileChange::Remove => Ok(()),
            })
    }
}
