//! A trial's `HOME`: what it starts with, and what adapters put there and take back.

use std::{
    fs::{File, Metadata},
    io::{self, Read},
    path::Path,
    time::SystemTime,
};

use super::Workspace;
use crate::{
    format::{Confinement, Fault, FaultClass},
    sandbox::{
        errors::{sandbox_fault, with_path},
        files::{FileStamp, Folder, Symlinks, recursive},
    },
};

impl Workspace<'_> {
    pub(super) fn fill_home(&mut self) -> io::Result<()> {
        let context = &self.pool.context;
        let caches = &context.toolchains.caches;
        let files = &self.slot().files;
        if let Some(setup) = files.setup.clone() {
            let home = self.open_home_for_writing()?;
            setup
                .home
                .write(Path::new(""), &home, &self.slot().dirs.root)?;
            self.initial_bytes += setup.home.size();
        } else if context.tier == Confinement::Off
            && context.is_project(&files.snapshot)
            && !caches.is_empty()
        {
            caches.link_into(&self.open_home_for_writing()?)?;
        }
        for (destination, source) in self.policy.home.clone() {
            self.copy_to_home(Path::new(&destination), &source)?;
        }
        Ok(())
    }

    /// `HOME` as the target sees it.
    pub fn home(&self) -> &Path {
        &self.slot().dirs.seen.home
    }

    pub(super) fn open_home_for_writing(&mut self) -> io::Result<Folder> {
        self.dirty.home = true;
        Folder::open(&self.slot().dirs.host.home)
    }

    /// Copies a file, or a folder with all in it, from the host to below `HOME`.
    fn copy_to_home(&mut self, destination: &Path, source: &Path) -> io::Result<()> {
        let home = self.open_home_for_writing()?;
        let source = source.canonicalize().map_err(with_path(source))?;
        self.copy_unless_withheld(&home, destination, &source, &source.metadata()?)?;
        if source.is_dir() {
            recursive::visit(&source, &mut |path, metadata| {
                let destination = destination.join(path);
                self.copy_unless_withheld(&home, &destination, &source.join(path), metadata)
            })?;
        }
        Ok(())
    }

    fn copy_unless_withheld(
        &mut self,
        home: &Folder,
        destination: &Path,
        source: &Path,
        metadata: &Metadata,
    ) -> io::Result<()> {
        if self.pool.context.project.location.withholds(source) {
            return Ok(());
        }
        let stamp = FileStamp::of(metadata);
        self.initial_bytes += stamp.size;
        home.copy_in(destination, source, &stamp, stamp.mode | 0o600)
    }

    /// Writes a file below `HOME`, making its folders and replacing what was there.
    pub fn write_home(&mut self, relative: &str, bytes: &[u8]) -> Result<(), Fault> {
        self.initial_bytes += bytes.len() as u64;
        let home = self.open_home_for_writing().map_err(sandbox_fault)?;
        home.write(Path::new(relative), bytes, 0o600, SystemTime::now())
            .map_err(sandbox_fault)
    }

    /// Makes a folder below `HOME`, unless it is there.
    pub fn make_home_folder(&mut self, relative: &str) -> Result<(), Fault> {
        let home = self.open_home_for_writing().map_err(sandbox_fault)?;
        home.make_folder(Path::new(relative))
            .map(drop)
            .map_err(sandbox_fault)
    }

    /// As `write_home`, for a link to a path as the target sees it.
    pub fn link_home(&mut self, relative: &str, target: &Path) -> Result<(), Fault> {
        let home = self.open_home_for_writing().map_err(sandbox_fault)?;
        home.symlink(Path::new(relative), target)
            .map_err(sandbox_fault)
    }

    /// Removes a file or a folder below `HOME`.
    pub fn remove_from_home(&mut self, relative: &str) -> Result<(), Fault> {
        let home = self.open_home_for_writing().map_err(sandbox_fault)?;
        home.remove(Path::new(relative)).map_err(sandbox_fault)
    }

    /// Opens the plain files below a folder of `HOME` in order of path, never through a link.
    pub fn home_files(&self, relative: &str) -> io::Result<impl Iterator<Item = io::Result<File>>> {
        let folder = Folder::open(&self.slot().dirs.host.home)?.subfolder(Path::new(relative))?;
        let mut paths = Vec::new();
        recursive::visit(&folder.path(), &mut |path, _| {
            paths.push(path.to_owned());
            Ok(())
        })?;
        paths.sort();
        Ok(paths.into_iter().filter_map(move |path| {
            let opened = folder.open_file(&path, Symlinks::Refuse).transpose()?;
            Some(opened.map(|(file, _)| file))
        }))
    }

    /// Reads and removes a plain file below `HOME`, never through a link.
    pub fn take_home(&mut self, relative: &str) -> Result<Option<Vec<u8>>, Fault> {
        if !self.dirty.home && !self.may_have_written() {
            return Ok(None);
        }
        let path = Path::new(relative);
        let home = Folder::open(&self.slot().dirs.host.home).map_err(sandbox_fault)?;
        let opened = home.open_file(path, Symlinks::Refuse);
        let Some((mut file, stamp)) = opened.map_err(sandbox_fault)? else {
            return Ok(None);
        };
        if stamp.size > self.policy.limits.output {
            let message = format!("~/{relative} is larger than the limit on output");
            return Err(Fault::new(FaultClass::Resource, message));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(sandbox_fault)?;
        home.remove(path).map_err(sandbox_fault)?;
        Ok(Some(bytes))
    }
}
