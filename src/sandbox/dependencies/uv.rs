//! Carries uv's record of an editable install over to a workspace.
//!
//! uv notes the path that it built a package from, and the times of a few files there. All differ in a workspace, so
//! `uv run` would build the project again in every trial, with a build backend that may not be in the cache. An install
//! that is current on the host is therefore noted as current. Any other is left for uv to redo, as it would in a shell.

use std::{
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use serde_json::{Value, json};
use url::Url;

use super::{DependencyFolder, site_packages};
use crate::sandbox::files::{Folder, recursive, set_mode};

const ORIGIN_FILE: &str = "direct_url.json";
const TIMES_FILE: &str = "uv_cache.json";

/// By default uv builds again when one of these files has changed, or the folder has been made anew.
const BUILD_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
const SOURCE_FOLDER: &str = "src";

/// An editable install of a folder of the project, which uv takes to be current on the host.
pub struct UvInstall {
    /// The workspace path of its `dist-info` folder.
    record: PathBuf,
    /// The workspace path of the folder that it was built from.
    package: PathBuf,
    origin: Value,
    times: Value,
}

impl UvInstall {
    /// `work` is the workspace's path as the target sees it.
    pub fn all_in(environment: &DependencyFolder, root: &Path, work: &Path) -> Vec<Self> {
        site_packages(&environment.source)
            .flat_map(recursive::readable_entries)
            .map(|entry| entry.path())
            .filter(|path| path.extension() == Some("dist-info".as_ref()))
            .filter_map(|record| Self::read(environment, &record, root, work))
            .collect()
    }

    fn read(
        environment: &DependencyFolder,
        record: &Path,
        root: &Path,
        work: &Path,
    ) -> Option<Self> {
        let mut origin = read_json(&record.join(ORIGIN_FILE))?;
        let times = read_json(&record.join(TIMES_FILE))?;
        let url = Url::parse(origin["url"].as_str()?).ok()?;
        let source = url.to_file_path().ok()?.canonicalize().ok()?;
        if origin["dir_info"]["editable"] != true || with_times_of(&source, &times) != times {
            return None;
        }
        let package = source.strip_prefix(root).ok()?;
        let in_workspace: PathBuf = work.iter().chain(package).collect();
        origin["url"] = Url::from_file_path(in_workspace).ok()?.as_str().into();
        Some(Self {
            record: Path::new(&environment.path)
                .join(record.strip_prefix(&environment.source).ok()?),
            package: package.to_owned(),
            origin,
            times,
        })
    }

    /// The workspace paths at which a change means that the record no longer holds.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let mut paths = BUILD_FILES.map(|name| self.package.join(name)).to_vec();
        paths.push(self.record.join("RECORD"));
        paths
    }

    /// Writes the record for the workspace as it is now.
    pub fn note_as_current(&self, work: &Folder) -> io::Result<()> {
        let Ok(package) = work.subfolder(&self.package) else {
            return Ok(());
        };
        // In an overlay, a folder gets another time of birth with the first change in it. This is that change.
        if let Some(stamp) = package.stamp(Path::new(SOURCE_FOLDER))
            && stamp.is_folder()
        {
            set_mode(&package.path().join(SOURCE_FOLDER), stamp.mode)?;
        }
        let times = with_times_of(&package.path(), &self.times);
        for (name, content) in [(ORIGIN_FILE, &self.origin), (TIMES_FILE, &times)] {
            let text = content.to_string();
            work.write(
                &self.record.join(name),
                text.as_bytes(),
                0o644,
                SystemTime::now(),
            )?;
        }
        Ok(())
    }
}

fn read_json(path: &Path) -> Option<Value> {
    let value: Value = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    value.is_object().then_some(value)
}

/// Returns `recorded` with the times that uv would find in `package`.
fn with_times_of(package: &Path, recorded: &Value) -> Value {
    let mut times = recorded.clone();
    let files = BUILD_FILES.map(|name| package.join(name).metadata());
    let changes = files
        .iter()
        .flatten()
        .map(|file| (file.ctime(), file.ctime_nsec()));
    if let Some((seconds, nanoseconds)) = changes.max() {
        times["timestamp"] =
            json!({ "secs_since_epoch": seconds, "nanos_since_epoch": nanoseconds });
    }
    if let Some(folders) = times.get_mut("directories")
        && let Some(source) = folders.get_mut(SOURCE_FOLDER)
    {
        let folder = package.join(SOURCE_FOLDER).metadata();
        *source = folder.map_or(Value::Null, |folder| identity(&folder));
    }
    times
}

/// uv knows a folder by its time of birth, or by its inode where the file system keeps none.
fn identity(folder: &Metadata) -> Value {
    match folder.created() {
        Ok(birth) if birth >= UNIX_EPOCH => json!(birth),
        _ => json!(folder.ino()),
    }
}
