//! What a suite's `setup` left in its workspace and `HOME`, kept on disk for the trials that start from it.
//!
//! Times are kept with the files, so that a build tool finds its work done.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs,
    io::{self, Read},
    ops::Bound,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use memchr::memmem;

use super::{
    errors::with_path,
    files::{FileStamp, Folder, RemoveOnDrop, Symlinks, recursive},
    lookups::Lookups,
};
use crate::layer::Layer;

pub struct SetupOutput {
    /// The layer that the setup started from. Its files are among those saved.
    pub input: Arc<Layer>,
    /// The workspace files that it opened, through which a defect can reach a trial. `None` without a complete audit.
    pub opened: Option<Vec<String>>,
    /// `None` likewise.
    pub lookups: Option<Lookups>,
    pub work: SavedFolder,
    pub home: SavedFolder,
    pub _root: RemoveOnDrop,
}

impl SetupOutput {
    pub fn size(&self) -> u64 {
        self.work.size() + self.home.size()
    }
}

pub fn is_same(first: Option<&Arc<SetupOutput>>, second: Option<&Arc<SetupOutput>>) -> bool {
    first.map(Arc::as_ptr) == second.map(Arc::as_ptr)
}

/// The changes to one folder.
pub struct SavedFolder {
    pub location: PathBuf,
    /// Nothing that was at or below these paths is left, unless it is in `entries`.
    cleared: BTreeSet<PathBuf>,
    entries: BTreeMap<PathBuf, FileStamp>,
    /// The slot that the setup ran in, if programs saw its path. Scripts and build products may then name it.
    origin: Option<PathBuf>,
    naming_origin: BTreeSet<PathBuf>,
}

impl SavedFolder {
    /// `location` has the content of `entries` already.
    pub fn new(
        location: PathBuf,
        cleared: BTreeSet<PathBuf>,
        entries: BTreeMap<PathBuf, FileStamp>,
        origin: Option<&Path>,
    ) -> io::Result<Self> {
        let mut saved = Self {
            location,
            cleared,
            entries,
            origin: origin.map(Path::to_owned),
            naming_origin: BTreeSet::new(),
        };
        if let Some(origin) = origin {
            let finder = memmem::Finder::new(origin.as_os_str().as_bytes());
            for (path, stamp) in &saved.entries {
                if finder.find(&saved.stored_content(path, stamp)?).is_some() {
                    saved.naming_origin.insert(path.clone());
                }
            }
        }
        Ok(saved)
    }

    /// Saves all that is in `location`.
    pub fn whole(location: PathBuf, origin: Option<&Path>) -> io::Result<Self> {
        let mut entries = BTreeMap::new();
        recursive::visit(&location, &mut |path, metadata| {
            entries.insert(path.to_owned(), FileStamp::of(metadata));
            Ok(())
        })?;
        Self::new(location, BTreeSet::new(), entries, origin)
    }

    pub fn size(&self) -> u64 {
        let files = self.entries.values().filter(|stamp| !stamp.is_folder());
        files.map(|stamp| stamp.size).sum()
    }

    pub fn entry(&self, path: &Path) -> Option<&FileStamp> {
        self.entries.get(path)
    }

    /// Lists the entries at or below `top`, in order.
    pub fn entries_from<'s>(
        &'s self,
        top: &'s Path,
    ) -> impl Iterator<Item = (&'s PathBuf, &'s FileStamp)> {
        let onwards = self
            .entries
            .range::<Path, _>((Bound::Included(top), Bound::Unbounded));
        onwards.take_while(move |(path, _)| path.starts_with(top))
    }

    pub fn has_folder(&self, path: &Path) -> bool {
        let mut entries = self.entries_from(path);
        entries.any(|(entry, stamp)| stamp.is_folder() || entry != path)
    }

    /// Whether what the folder had at `path` before the setup is gone.
    pub fn hides(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.cleared.contains(above))
    }

    /// Whether the setup has put this path in a `node_modules` or a virtual environment.
    pub fn has_installed(&self, path: &Path) -> bool {
        let mut folders = path.ancestors();
        self.entries.contains_key(path)
            && folders.any(|folder| {
                folder.ends_with("node_modules")
                    || self.entries.contains_key(&folder.join("pyvenv.cfg"))
            })
    }

    pub fn changed_paths(&self) -> BTreeSet<&Path> {
        self.cleared
            .iter()
            .chain(self.entries.keys())
            .map(PathBuf::as_path)
            .collect()
    }

    /// Makes the changes at and below `top` to `destination`, which is in the slot at `slot`.
    pub fn write(&self, top: &Path, destination: &Folder, slot: &Path) -> io::Result<()> {
        let onwards = self
            .cleared
            .range::<Path, _>((Bound::Included(top), Bound::Unbounded));
        for path in onwards.take_while(|path| path.starts_with(top)) {
            destination.remove(path)?;
        }
        for (path, stamp) in self.entries_from(top) {
            if stamp.is_folder() {
                destination.make_folder_like(path, stamp)?;
            } else if !self.naming_origin.contains(path) {
                destination.copy_in(path, &self.location.join(path), stamp, stamp.mode)?;
            } else if stamp.is_link() {
                let target = self.content(path, stamp, slot)?;
                destination.symlink(path, Path::new(OsStr::from_bytes(&target)))?;
            } else {
                let content = self.content(path, stamp, slot)?;
                destination.write(path, &content[..], stamp.mode, stamp.modified_time())?;
            }
        }
        Ok(())
    }

    /// The bytes of a file, or the target of a link, as the slot at `slot` gets them.
    ///
    /// The paths of all slots have the same length, so one can replace another even in a binary.
    pub fn content(&self, path: &Path, stamp: &FileStamp, slot: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = self.stored_content(path, stamp)?;
        if let Some(origin) = &self.origin {
            let slot = slot.as_os_str().as_bytes();
            let starts: Vec<_> = memmem::find_iter(&bytes, origin.as_os_str().as_bytes()).collect();
            for start in starts {
                bytes[start..start + slot.len()].copy_from_slice(slot);
            }
        }
        Ok(bytes)
    }

    fn stored_content(&self, path: &Path, stamp: &FileStamp) -> io::Result<Vec<u8>> {
        if stamp.is_link() {
            let target = fs::read_link(self.location.join(path)).map_err(with_path(path))?;
            return Ok(target.into_os_string().into_vec());
        }
        let mut bytes = Vec::new();
        if let Some((mut file, _)) =
            Folder::open(&self.location)?.open_file(path, Symlinks::Refuse)?
        {
            file.read_to_end(&mut bytes).map_err(with_path(path))?;
        }
        Ok(bytes)
    }
}
