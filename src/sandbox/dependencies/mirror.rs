//! A workspace's own version of the dependency folders, made of links to the host's packages.
//!
//! Copying the packages would take seconds, and a link to the whole folder would lead back to the real project's source,
//! where no defect is planted. So only the upper levels are the trial's own. It can write there, and whatever there
//! names the project names the workspace instead.

use std::{
    collections::BTreeMap,
    fs::{self, DirEntry},
    io,
    ops::Bound,
    path::{Path, PathBuf},
};

use regex::{Captures, Regex};

use super::{
    DependencyFolder, DependencyKind, uv::UvInstall, virtual_environments::may_locate_source,
};
use crate::{
    globs::normalize_path,
    layer::{FileChange, FileMode, Layer},
    sandbox::{
        files::{Folder, recursive},
        layers,
        lookup::is_executable,
        snapshot::Snapshot,
    },
};

/// What tools keep beside the packages for their own use. It may stem from the real source, so a trial starts without it.
const CACHES: [&str; 6] = [".cache", ".lock", ".tmp", ".vite", ".vite-temp", ".vitest"];

/// A larger file among the programs is no script that an installer wrote.
const LARGEST_SCRIPT: u64 = 64 << 10;

/// The links and files by their workspace paths. They include the project's own absolute links into itself.
#[derive(Default)]
pub struct Mirror {
    entries: Layer,
    folders: Vec<String>,
    pub uv_installs: Vec<UvInstall>,
}

impl Mirror {
    /// `work` is the workspace's path as the target sees it.
    pub fn new(snapshot: &Snapshot, work: &Path) -> Self {
        let dependencies = &snapshot.location.dependencies;
        let mut builder = MirrorBuilder::new(snapshot, work);
        for folder in dependencies {
            builder.add_folder(folder, "");
        }
        for (path, target) in snapshot.links() {
            if target.is_absolute() && target.starts_with(&snapshot.location.root) {
                builder.add_link(path.into(), &target);
            }
        }
        Self {
            entries: builder.entries,
            folders: dependencies
                .iter()
                .map(|folder| folder.path.clone())
                .collect(),
            uv_installs: dependencies
                .iter()
                .flat_map(|folder| UvInstall::all_in(folder, &snapshot.location.root, work))
                .collect(),
        }
    }

    /// Writes the part that is at or below `top`. The empty path stands for all.
    pub fn write(&self, top: &Path, work: &Folder) -> io::Result<()> {
        for folder in self.folders.iter().map(Path::new) {
            if folder.starts_with(top) {
                work.make_folder(folder)?;
            }
        }
        let part = self
            .entries_from(top)
            .map(|(path, change)| (path.clone(), change.clone()));
        layers::apply(&Layer(part.collect()), work)
    }

    /// Whether the mirror has this path as a folder with something in it.
    pub fn has_folder(&self, path: &Path) -> bool {
        self.entries_from(path)
            .any(|(entry, _)| Path::new(entry) != path)
    }

    /// Whether a change at this path stays with the trial that made it: one to a cache, or to what was installed. A test
    /// runner that the target has tampered with must not reach a `verify`.
    pub fn keeps_to_itself(&self, path: &Path) -> bool {
        let Some(inner) = self
            .folders
            .iter()
            .find_map(|folder| path.strip_prefix(folder).ok())
        else {
            return false;
        };
        let mut above = path.ancestors().filter_map(Path::to_str);
        CACHES.iter().any(|cache| inner.starts_with(cache))
            || above.any(|above| self.entries.0.contains_key(above))
            || self.has_folder(path)
    }

    fn entries_from<'m>(
        &'m self,
        top: &'m Path,
    ) -> impl Iterator<Item = (&'m String, &'m FileChange)> {
        // A name that is not UTF-8 is not in the mirror, and neither is `/`.
        let name = top.to_str().unwrap_or("/");
        let onwards = self
            .entries
            .0
            .range::<str, _>((Bound::Included(name), Bound::Unbounded));
        onwards
            .take_while(move |(path, _)| path.starts_with(name))
            .filter(move |(path, _)| Path::new(path).starts_with(top))
    }
}

struct MirrorBuilder {
    /// Each host folder that a workspace has its own version of, with the path of that. Inner ones come last.
    places: BTreeMap<String, String>,
    /// Finds one of those folders in a text. It is built only if there is a text to search.
    place_pattern: Option<Regex>,
    entries: Layer,
}

impl MirrorBuilder {
    fn new(snapshot: &Snapshot, work: &Path) -> Self {
        let location = &snapshot.location;
        let mut places = BTreeMap::from([(text_of(&location.root), text_of(work))]);
        for folder in &location.dependencies {
            places.insert(text_of(&folder.source), text_of(&work.join(&folder.path)));
        }
        Self {
            places,
            place_pattern: None,
            entries: Layer::default(),
        }
    }

    /// `prefix` is a path within the dependency folder, which is empty or ends in a slash.
    fn add_folder(&mut self, folder: &DependencyFolder, prefix: &str) {
        for entry in recursive::readable_entries(folder.source.join(prefix)) {
            let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else {
                continue;
            };
            let inner = format!("{prefix}{name}");
            let path = format!("{}/{inner}", folder.path);
            if CACHES.contains(&inner.as_str()) {
                continue;
            }
            if let Ok(target) = fs::read_link(entry.path()) {
                self.add_link(path, &folder.source.join(prefix).join(target));
            } else if kind.is_dir() && is_upper_level(folder.kind, &inner) {
                self.add_folder(folder, &format!("{inner}/"));
            } else if (prefix.ends_with("bin/") || may_locate_source(&name))
                && let Some(text) = self.relocated_text(&entry)
            {
                let mode = if is_executable(&entry.path()) {
                    FileMode::Executable
                } else {
                    FileMode::Plain
                };
                self.entries.write(path, text.into_bytes(), mode);
            } else {
                self.entries.0.insert(
                    path,
                    FileChange::Link {
                        target: text_of(&entry.path()),
                    },
                );
            }
        }
    }

    /// `target` is absolute.
    fn add_link(&mut self, path: String, target: &Path) {
        let target = PathBuf::from(normalize_path(&text_of(target)));
        let relocated = self.places.iter().rev().find_map(|(host, seen)| {
            let below = target.strip_prefix(host).ok()?;
            Some(Path::new(seen).iter().chain(below).collect())
        });
        self.entries.0.insert(
            path,
            FileChange::Link {
                target: text_of(&relocated.unwrap_or(target)),
            },
        );
    }

    /// The file's text with the workspace's paths, if it has any of the host's.
    fn relocated_text(&mut self, file: &DirEntry) -> Option<String> {
        if file.metadata().ok()?.len() > LARGEST_SCRIPT {
            return None;
        }
        let text = fs::read_to_string(file.path()).ok()?;
        let places = &self.places;
        let pattern = self.place_pattern.get_or_insert_with(|| {
            let folders: Vec<_> = places
                .keys()
                .rev()
                .map(|host| regex::escape(host))
                .collect();
            // A folder counts only where it is not part of a longer name.
            let source = format!(r#"(?mR)(^|[\s!=:'"])({})($|[/\s:'"])"#, folders.join("|"));
            Regex::new(&source).expect("escaped paths")
        });
        let relocated = pattern.replace_all(&text, |found: &Captures| {
            [&found[1], &places[&found[2]], &found[3]].concat()
        });
        (relocated != text).then(|| relocated.into_owned())
    }
}

/// Whether the folder holds packages or their programs, and is not itself a package.
fn is_upper_level(kind: DependencyKind, inner: &str) -> bool {
    let parts: Vec<_> = inner.split('/').collect();
    match (kind, &parts[..]) {
        (DependencyKind::NodeModules, [name]) => *name == ".bin" || name.starts_with('@'),
        (DependencyKind::VirtualEnvironment, ["bin" | "lib"] | ["lib", _, "site-packages"]) => true,
        (DependencyKind::VirtualEnvironment, ["lib", name]) => name.starts_with("py"),
        // uv takes no link for the record of an installed package.
        (DependencyKind::VirtualEnvironment, ["lib", _, "site-packages", name]) => {
            name.ends_with(".dist-info")
        }
        _ => false,
    }
}

fn text_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
