//! The packages that Cargo, Go, Maven and uv have downloaded, which they look for below `HOME`.
//!
//! Only the packages are shown, since settings and logins lie beside them. A trial gets folders of its own with links to
//! the packages, so that it can add more. A cache can be large, so that is done only once the trial is about to use it.

use std::{
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use super::maven::MavenModules;
use crate::sandbox::{
    files::{Folder, recursive},
    lookup::first_set,
    snapshot::Snapshot,
};

const UV_CACHE: &str = ".cache/uv";
/// uv's folders have a version after these names. It looks into the first two before it needs any other.
const UV_INDEXES: [&str; 2] = ["simple-v", "wheels-v"];
const UV_SOURCES: &str = "sdists-v";
const UV_ARCHIVE: &str = "archive-v";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CacheTool {
    Cargo,
    Go,
    Maven,
    Uv,
}

/// What a trial is about to use.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct CacheUse {
    tool: CacheTool,
    /// One package of uv's archive, by its path below `HOME`. `None` stands for all the rest.
    package: Option<PathBuf>,
}

impl CacheUse {
    pub fn by_program(file: &Path) -> Option<Self> {
        let tool = match file.file_name()?.to_str()? {
            "cargo" => CacheTool::Cargo,
            "go" => CacheTool::Go,
            "mvn" => CacheTool::Maven,
            _ => return None,
        };
        Some(Self {
            tool,
            package: None,
        })
    }

    /// `uv run` seldom needs its cache, so starting uv is no sign. `path` is below `HOME`.
    pub fn by_path(path: &Path) -> Option<Self> {
        let mut parts = path.strip_prefix(UV_CACHE).ok()?.iter();
        let folder = parts.next()?;
        let package = if has_prefix(folder, &UV_INDEXES) {
            None
        } else if has_prefix(folder, &[UV_ARCHIVE]) {
            Some(Path::new(UV_CACHE).join(folder).join(parts.next()?))
        } else {
            return None;
        };
        Some(Self {
            tool: CacheTool::Uv,
            package,
        })
    }
}

fn has_prefix(name: &OsStr, prefixes: &[&str]) -> bool {
    prefixes
        .iter()
        .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// Paths below a trial's `HOME`, each with the target of its link, or none for a folder.
type CacheListing = Vec<(PathBuf, Option<PathBuf>)>;

struct CacheFolder {
    tool: CacheTool,
    in_home: PathBuf,
    source: PathBuf,
    listing: OnceLock<CacheListing>,
}

impl CacheFolder {
    /// uv takes no link for a folder of a package, so each starts empty and is filled when it is used.
    fn is_uv_archive(&self) -> bool {
        self.tool == CacheTool::Uv
            && self
                .source
                .file_name()
                .is_some_and(|name| has_prefix(name, &[UV_ARCHIVE]))
    }

    /// Whether a folder is one package, to which nothing is ever added.
    fn is_package(&self, folder: &Path, modules: &MavenModules) -> bool {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        match self.tool {
            CacheTool::Cargo => self.source.ends_with("db") || name == ".git",
            CacheTool::Go => name.contains('@') && name != "@v",
            CacheTool::Maven if modules.installs_into(folder) => false,
            CacheTool::Maven => recursive::readable_entries(folder)
                .any(|entry| entry.path().extension() == Some("jar".as_ref())),
            CacheTool::Uv => name == "src" && !self.is_uv_archive(),
        }
    }

    fn list(&self, folder: &Path, modules: &MavenModules) -> CacheListing {
        let mut listing = CacheListing::new();
        for entry in recursive::readable_entries(folder) {
            let source = entry.path();
            let Ok(kind) = entry.file_type() else {
                continue;
            };
            let in_home = self.in_home.join(
                source
                    .strip_prefix(&self.source)
                    .expect("it was found there"),
            );
            if kind.is_symlink() {
                listing.push((in_home, fs::read_link(&source).ok()));
            } else if kind.is_dir() && !self.is_package(&source, modules) {
                listing.push((in_home, None));
                if !(self.is_uv_archive() && folder == self.source) {
                    listing.extend(self.list(&source, modules));
                }
            } else if self.is_uv_archive() || source.extension() != Some("lock".as_ref()) {
                listing.push((in_home, Some(source)));
            }
        }
        listing
    }
}

#[derive(Default)]
pub struct OfflineCaches {
    folders: Vec<CacheFolder>,
    pub maven_modules: MavenModules,
}

impl OfflineCaches {
    /// Finds those of the tools whose language is somewhere in the project.
    pub fn find(snapshot: &Snapshot) -> Self {
        let mut caches = Self::default();
        if has_file_named(snapshot, "Cargo.toml")
            && let Some(home) = first_set(&[("CARGO_HOME", ""), ("HOME", ".cargo")])
        {
            // Cargo unpacks what it needs from these, also a package that the host has only downloaded.
            for part in ["registry/index", "registry/cache", "git/db"] {
                caches.add(
                    CacheTool::Cargo,
                    Path::new(".cargo").join(part),
                    home.join(part),
                );
            }
        }
        if has_file_named(snapshot, "go.mod")
            && let Some(modules) = first_set(&[
                ("GOMODCACHE", ""),
                ("GOPATH", "pkg/mod"),
                ("HOME", "go/pkg/mod"),
            ])
        {
            for name in recursive::names(&modules).unwrap_or_default() {
                // The rest of `cache` is clones, whose settings may hold a token.
                let part = if name == "cache" {
                    "cache/download".into()
                } else {
                    name
                };
                caches.add(
                    CacheTool::Go,
                    Path::new("go/pkg/mod").join(&part),
                    modules.join(&part),
                );
            }
        }
        if has_file_named(snapshot, "pom.xml")
            && let Some(repository) = first_set(&[("HOME", ".m2/repository")])
            && let Ok(repository) = repository.canonicalize()
        {
            caches.maven_modules = MavenModules::find(snapshot, &repository);
            caches.add(CacheTool::Maven, ".m2/repository".into(), repository);
        }
        if snapshot.files().any(|(path, _)| path.ends_with(".py"))
            && let Some(cache) = first_set(&[
                ("UV_CACHE_DIR", ""),
                ("XDG_CACHE_HOME", "uv"),
                ("HOME", UV_CACHE),
            ])
        {
            for name in recursive::names(&cache).unwrap_or_default() {
                if has_prefix(&name, &UV_INDEXES) || has_prefix(&name, &[UV_SOURCES, UV_ARCHIVE]) {
                    caches.add(
                        CacheTool::Uv,
                        Path::new(UV_CACHE).join(&name),
                        cache.join(&name),
                    );
                }
            }
        }
        caches
    }

    fn add(&mut self, tool: CacheTool, in_home: PathBuf, source: PathBuf) {
        if source.is_absolute() && source.is_dir() {
            self.folders.push(CacheFolder {
                tool,
                in_home,
                source,
                listing: OnceLock::new(),
            });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.folders.is_empty()
    }

    /// The variables that tell the tools to make do with these caches.
    pub fn offline_settings(&self) -> Vec<(&'static str, String)> {
        let has = |tool| self.folders.iter().any(|folder| folder.tool == tool);
        let mut variables = Vec::new();
        if has(CacheTool::Cargo) {
            variables.push(("CARGO_NET_OFFLINE", "true".into()));
        }
        if has(CacheTool::Go) {
            variables.push(("GOPROXY", "off".into()));
        }
        if has(CacheTool::Uv) {
            variables.push(("UV_OFFLINE", "1".into()));
        }
        variables
    }

    pub fn sources(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders.iter().map(|folder| &folder.source)
    }

    /// Adds what `wanted` needs to `home`, and leaves all that is there already.
    pub fn lay_out(&self, wanted: &CacheUse, home: &Folder) -> io::Result<()> {
        for folder in self
            .folders
            .iter()
            .filter(|folder| folder.tool == wanted.tool)
        {
            let Some(package) = &wanted.package else {
                write(
                    folder
                        .listing
                        .get_or_init(|| folder.list(&folder.source, &self.maven_modules)),
                    home,
                )?;
                continue;
            };
            if let Ok(name) = package.strip_prefix(&folder.in_home) {
                write(
                    &folder.list(&folder.source.join(name), &self.maven_modules),
                    home,
                )?;
            }
        }
        Ok(())
    }

    /// Links to the host's folders themselves, for a trial that nothing watches.
    pub fn link_into(&self, home: &Folder) -> io::Result<()> {
        for folder in &self.folders {
            home.symlink(&folder.in_home, &folder.source)?;
        }
        Ok(())
    }
}

fn write(listing: &CacheListing, home: &Folder) -> io::Result<()> {
    for (path, target) in listing.iter().filter(|(path, _)| !home.contains(path)) {
        match target {
            Some(target) => home.symlink(path, target)?,
            None => drop(home.make_folder(path)?),
        }
    }
    Ok(())
}

pub fn has_file_named(snapshot: &Snapshot, name: &str) -> bool {
    let mut folders = snapshot
        .files()
        .filter_map(|(path, _)| path.strip_suffix(name));
    folders.any(|folder| folder.is_empty() || folder.ends_with('/'))
}
