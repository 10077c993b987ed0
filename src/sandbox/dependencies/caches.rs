//! The packages that Cargo, Go and Maven have downloaded, which they look for below `HOME`.
//!
//! Only the packages are shown. Settings and logins lie beside them, and a trial's own `HOME` takes the tools' locks.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::sandbox::{
    files::{Folder, recursive},
    lookup::first_set,
    snapshot::Snapshot,
};

#[derive(Default)]
pub struct OfflineCaches {
    /// Each path below a trial's `HOME`, with the host's folder that it leads to.
    links: Vec<(PathBuf, PathBuf)>,
}

impl OfflineCaches {
    /// Finds those of the tools that have a manifest somewhere in the project.
    pub fn find(snapshot: &Snapshot) -> Self {
        let mut caches = Self::default();
        if has_file_named(snapshot, "Cargo.toml")
            && let Some(home) = first_set(&[("CARGO_HOME", ""), ("HOME", ".cargo")])
        {
            // Cargo unpacks what it needs from these, also a package that the host has only downloaded.
            for part in ["registry/index", "registry/cache", "git/db"] {
                caches.add(Path::new(".cargo").join(part), home.join(part));
            }
        }
        if has_file_named(snapshot, "go.mod")
            && let Some(modules) = first_set(&[
                ("GOMODCACHE", ""),
                ("GOPATH", "pkg/mod"),
                ("HOME", "go/pkg/mod"),
            ])
        {
            for mut part in
                recursive::readable_entries(&modules).map(|entry| PathBuf::from(entry.file_name()))
            {
                // The rest of `cache` is clones, whose settings may hold a token.
                if part == Path::new("cache") {
                    part.push("download");
                }
                caches.add(Path::new("go/pkg/mod").join(&part), modules.join(&part));
            }
        }
        if has_file_named(snapshot, "pom.xml")
            && let Some(repository) = first_set(&[("HOME", ".m2/repository")])
        {
            caches.add(".m2/repository".into(), repository);
        }
        caches
    }

    fn add(&mut self, link: PathBuf, source: PathBuf) {
        if source.is_absolute() && source.is_dir() {
            self.links.push((link, source));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    pub fn sources(&self) -> impl Iterator<Item = &PathBuf> {
        self.links.iter().map(|(_, source)| source)
    }

    pub fn link_into(&self, home: &Folder) -> io::Result<()> {
        for (link, source) in &self.links {
            home.symlink(link, source)?;
        }
        Ok(())
    }
}

pub fn has_file_named(snapshot: &Snapshot, name: &str) -> bool {
    let mut folders = snapshot
        .files()
        .filter_map(|(path, _)| path.strip_suffix(name));
    folders.any(|folder| folder.is_empty() || folder.ends_with('/'))
}
