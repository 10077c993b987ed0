//! A workspace's files: laying them out, seeing what a trial did to them, and putting them back.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ffi::{CString, OsString},
    fs,
    io::{self, Read},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use super::{
    Snapshot,
    folder::{self, Folder, at},
    git,
    snapshot::{Entry, file_digest, link_digest},
    stamp::{self, Stamp},
};
use crate::{
    digest::Digest,
    format::FileState,
    layer::{FileChange, Layer},
};

/// The most content that one trial's evidence keeps, of one file and in all.
const KEPT_OF_FILE: u64 = 4 << 20;
const KEPT_IN_ALL: u64 = 32 << 20;

pub struct Ground {
    pub snapshot: Arc<Snapshot>,
    /// The whole copy, or only an overlay's upper folder.
    pub store: PathBuf,
    pub is_overlay: bool,
    /// What lies on the snapshot, with paths resolved through its links.
    pub layer: Arc<Layer>,
    /// All that `store` held when it was last known to be right.
    ledger: HashMap<OsString, Stamp>,
    handed_out: i64,
}

/// How a workspace differs from its ledger.
#[derive(Default)]
pub struct Touched {
    /// Nothing that was at or below these paths is left, unless it is in `changed`.
    cleared: BTreeSet<PathBuf>,
    /// Perhaps only in times or permissions.
    changed: BTreeMap<PathBuf, Stamp>,
}

impl Touched {
    pub fn is_empty(&self) -> bool {
        self.cleared.is_empty() && self.changed.is_empty()
    }
}

/// `layer` with each path where the snapshot's links lead it.
pub fn resolve(snapshot: &Snapshot, layer: &Layer) -> io::Result<Layer> {
    let place = |(path, change): (&String, &FileChange)| {
        let resolved = match (change, path.rsplit_once('/')) {
            (FileChange::Write { .. }, _) => snapshot.resolve(path),
            (_, Some((parent, name))) => snapshot
                .resolve(parent)
                .map(|parent| Path::new(&parent).join(name).display().to_string()),
            _ => None,
        };
        let path = resolved.unwrap_or_else(|| path.clone());
        if snapshot
            .origin
            .provision
            .iter()
            .any(|folder| Path::new(&path).starts_with(folder))
        {
            return Err(at(&path)(io::Error::other(
                "a provisioned folder cannot be changed",
            )));
        }
        Ok((path, change.clone()))
    };
    layer
        .0
        .iter()
        .map(place)
        .collect::<io::Result<_>>()
        .map(Layer)
}

pub fn apply(layer: &Layer, view: &Folder) -> io::Result<()> {
    for (path, change) in &layer.0 {
        let path = Path::new(path);
        match change {
            FileChange::Write { bytes, executable } => {
                let modified = view
                    .stamp(path)
                    .map_or_else(SystemTime::now, |old| old.successor_time());
                view.write(path, &**bytes, folder::plain_mode(*executable), modified)?;
            }
            FileChange::Link { target } => view.link(path, target.as_ref())?,
            FileChange::Remove => view.remove(path)?,
        }
    }
    Ok(())
}

/// Adds what every workspace has beside the snapshot: a place for each provisioned folder, and for git.
pub fn furnish(snapshot: &Snapshot, view: &Folder, can_mount: bool) -> io::Result<()> {
    for folder in &snapshot.origin.provision {
        match can_mount {
            true => view.make(folder.as_ref()).map(drop)?,
            false => view.link(folder.as_ref(), &snapshot.origin.root.join(folder))?,
        }
    }
    if git::is_wanted(snapshot) {
        git::skeleton(view)
    } else {
        Ok(())
    }
}

impl Ground {
    pub fn new(
        snapshot: Arc<Snapshot>,
        store: PathBuf,
        is_overlay: bool,
        can_mount: bool,
    ) -> io::Result<Self> {
        fs::create_dir(&store).map_err(at(&store))?;
        let ground = Self {
            snapshot,
            store,
            is_overlay,
            layer: Arc::default(),
            ledger: HashMap::new(),
            handed_out: 0,
        };
        if !is_overlay {
            let view = Folder::open(&ground.store)?;
            ground.install(&ground.snapshot.entries, &view)?;
            furnish(&ground.snapshot, &view, can_mount)?;
        }
        Ok(ground)
    }

    fn install(&self, entries: &[Entry], view: &Folder) -> io::Result<()> {
        entries.iter().try_for_each(|Entry { path, stamp, .. }| {
            let mode = folder::plain_mode(stamp.is_executable());
            view.copy_in(
                path.as_ref(),
                &self.snapshot.content.join(path),
                stamp,
                mode,
            )
        })
    }

    /// Lays `layer` on the bare snapshot, unless it is there already, and starts watching for changes.
    pub fn lay(&mut self, layer: Layer, view: &Folder) -> io::Result<()> {
        if self.ledger.is_empty() || *self.layer != layer {
            self.layer = Arc::new(layer);
            apply(&self.layer, view)?;
            let mut ledger = HashMap::with_capacity(self.ledger.capacity());
            self.host_features(view, &mut |path, stamp| {
                ledger.insert(path.into(), stamp);
            })?;
            self.ledger = ledger;
        }
        self.handed_out = stamp::now();
        Ok(())
    }

    /// The bytes in `store` before the trial.
    pub fn size(&self) -> u64 {
        self.ledger
            .values()
            .filter(|stamp| !stamp.is_folder())
            .map(|stamp| stamp.size)
            .sum()
    }

    fn host_features(&self, view: &Folder, each: &mut dyn FnMut(&Path, Stamp)) -> io::Result<()> {
        let mut see = |path: &Path, metadata: &fs::Metadata| {
            let stamp = Stamp::of(metadata);
            each(path, stamp);
            if stamp.is_folder() && stamp.mode & 0o700 != 0o700 {
                let place = view.path().iter().chain(path).collect::<PathBuf>();
                folder::set_mode(&place, stamp.mode | 0o700).map_err(at(path))?;
            }
            Ok(())
        };
        see(Path::new(""), &self.store.metadata()?)?;
        folder::visit(&self.store, &mut see)
    }

    /// Only while nothing of the trial is running.
    pub fn touched(&self, view: &Folder) -> io::Result<Touched> {
        let (mut touched, mut known) = (Touched::default(), 0);
        self.host_features(view, &mut |path, stamp| {
            let before = self.ledger.get(path.as_os_str());
            known += usize::from(before.is_some());
            let below_cleared = !touched.cleared.is_empty()
                && path
                    .ancestors()
                    .any(|above| touched.cleared.contains(above));
            let sure = || {
                !stamp.is_file()
                    || stamp.settled_by(self.handed_out)
                    || self.is_as_laid(path, &stamp, view)
            };
            if before == Some(&stamp) && !below_cleared && sure() {
                return;
            }
            let is_whiteout = self.is_overlay && stamp.mode & libc::S_IFMT == libc::S_IFCHR;
            let replaced = match stamp.is_folder() {
                true => {
                    before.is_some_and(|before| !before.is_folder())
                        || self.is_overlay && is_opaque(&self.store.join(path))
                }
                false => {
                    is_whiteout
                        || path
                            .to_str()
                            .is_some_and(|path| self.snapshot.has_folder(path))
                }
            };
            if replaced {
                touched.cleared.insert(path.into());
            }
            if !is_whiteout {
                touched.changed.insert(path.into(), stamp);
            }
        })?;
        if known < self.ledger.len() {
            let missing = self
                .ledger
                .keys()
                .map(PathBuf::from)
                .filter(|path| view.handle(path).is_err());
            touched.cleared.extend(missing);
        }
        Ok(touched)
    }

    /// The size and digest that the file at `path` had before the trial.
    fn expected(&self, path: &str) -> Option<(u64, Digest)> {
        let of_file = |bytes: &[u8], executable| {
            Some((bytes.len() as u64, file_digest(bytes, executable).ok()?))
        };
        match self.layer.0.get(path) {
            Some(FileChange::Write { bytes, executable }) => of_file(bytes, *executable),
            Some(FileChange::Link { target }) => {
                Some((target.len() as u64, link_digest(target.as_ref())))
            }
            Some(FileChange::Remove) => None,
            None if path == git::HEAD.0 => of_file(git::HEAD.1, false),
            None if Path::new(path).ancestors().any(|above| {
                above
                    .to_str()
                    .is_some_and(|above| self.layer.0.contains_key(above))
            }) =>
            {
                None
            }
            None => self
                .snapshot
                .entry(path)
                .filter(|entry| !entry.stamp.is_folder())
                .map(|entry| (entry.stamp.size, entry.digest)),
        }
    }

    fn is_as_laid(&self, path: &Path, stamp: &Stamp, view: &Folder) -> bool {
        let digest = || match stamp.is_link() {
            true => Some(link_digest(&fs::read_link(self.store.join(path)).ok()?)),
            false => file_digest(view.file(path, false).ok()??.0, stamp.is_executable()).ok(),
        };
        let expected = path.to_str().and_then(|path| self.expected(path));
        expected.is_some_and(|(size, expected)| size == stamp.size && digest() == Some(expected))
    }

    /// The files that were created or really changed.
    pub fn files(
        &self,
        touched: &Touched,
        view: &Folder,
    ) -> io::Result<BTreeMap<String, FileState>> {
        let reported = |(path, stamp): &(&PathBuf, &Stamp)| {
            !stamp.is_folder() && !is_git(path) && !self.is_as_laid(path, stamp, view)
        };
        let mut changed: Vec<_> = touched.changed.iter().filter(reported).collect();
        // Small files first, so that a large build product does not crowd out an answer.
        changed.sort_by_key(|(_, stamp)| stamp.size);
        let mut room = KEPT_IN_ALL;
        let mut state = |path: &Path, stamp: &Stamp| {
            if stamp.is_link() {
                return Ok(FileState::Link(
                    fs::read_link(self.store.join(path))?
                        .to_string_lossy()
                        .into(),
                ));
            }
            let Some((mut file, Stamp { size, .. })) = view.file(path, false)? else {
                return Ok(FileState::Special);
            };
            if size > KEPT_OF_FILE.min(room) {
                return Ok(FileState::Oversize { size });
            }
            room -= size;
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map_err(at(path))?;
            let binary = |error: std::string::FromUtf8Error| FileState::Binary {
                size,
                digest: Digest::of(error.as_bytes()),
            };
            io::Result::Ok(String::from_utf8(bytes).map_or_else(binary, FileState::Text))
        };
        changed
            .into_iter()
            .map(|(path, stamp)| Ok((path.to_string_lossy().into(), state(path, stamp)?)))
            .collect()
    }

    pub fn deleted(&self, touched: &Touched) -> Vec<String> {
        let mut deleted = BTreeSet::new();
        for cleared in touched
            .cleared
            .iter()
            .filter(|path| !is_git(path))
            .filter_map(|path| path.to_str())
        {
            let laid = self
                .layer
                .0
                .keys()
                .filter(|path| Path::new(path).starts_with(cleared));
            let frozen = self.snapshot.below(cleared).iter().map(|entry| &entry.path);
            deleted.extend(laid.chain(frozen).map(String::as_str).chain([cleared]));
        }
        let gone = |path: &&str| {
            touched
                .changed
                .get(Path::new(path))
                .is_none_or(Stamp::is_folder)
        };
        deleted
            .into_iter()
            .filter(gone)
            .filter(|path| self.expected(path).is_some())
            .map(Into::into)
            .collect()
    }

    /// Does to `copy` what was done to `view`.
    pub fn replay(&self, touched: &Touched, view: &Folder, copy: &Folder) -> io::Result<()> {
        touched
            .cleared
            .iter()
            .try_for_each(|path| copy.remove(path))?;
        touched
            .changed
            .iter()
            .try_for_each(|(path, stamp)| match view.file(path, false)? {
                Some((file, _)) => copy.write(path, file, stamp.mode, stamp.modified_time()),
                None => copy.copy_in(path, &self.store.join(path), stamp, 0),
            })
    }

    /// Goes back to the bare snapshot. An overlay must not be mounted meanwhile.
    pub fn restore(&mut self, touched: &Touched, can_mount: bool) -> io::Result<()> {
        let layer = std::mem::take(&mut self.layer);
        self.ledger.clear();
        if self.is_overlay {
            folder::remove(&self.store)?;
            return fs::create_dir(&self.store);
        }
        let view = Folder::open(&self.store)?;
        folder::set_mode(&self.store, 0o755)?;
        let laid = layer.0.keys().flat_map(|path| Path::new(path).ancestors());
        let suspects: BTreeSet<_> = touched
            .cleared
            .iter()
            .chain(touched.changed.keys())
            .map(PathBuf::as_path)
            .chain(laid)
            .collect();
        let mut renewed: Option<&Path> = None;
        for path in suspects
            .into_iter()
            .filter(|path| !path.as_os_str().is_empty())
        {
            let name = path.to_str().unwrap_or("/");
            if renewed.is_some_and(|above| path.starts_with(above)) {
                continue;
            }
            if self.snapshot.has_folder(name) && view.child(path).is_ok() {
                folder::set_mode(&self.store.join(path), 0o755)?;
                continue;
            }
            view.remove(path)?;
            self.install(
                self.snapshot
                    .entry(name)
                    .map_or(&[][..], std::slice::from_ref),
                &view,
            )?;
            self.install(self.snapshot.below(name), &view)?;
            renewed = Some(path);
        }
        furnish(&self.snapshot, &view, can_mount)
    }
}

fn is_git(path: &Path) -> bool {
    path.iter().any(|part| part == ".git")
}

/// Whether a folder in an overlay's upper layer hides the one below it.
fn is_opaque(folder: &Path) -> bool {
    let Ok(path) = CString::new(folder.as_os_str().as_bytes()) else {
        return false;
    };
    let mut value = 0u8;
    // SAFETY: both names are C strings, and there is room for the one byte that is asked for.
    let length = unsafe {
        libc::lgetxattr(
            path.as_ptr(),
            c"user.overlay.opaque".as_ptr(),
            (&raw mut value).cast(),
            1,
        )
    };
    length == 1 && value == b'y'
}
