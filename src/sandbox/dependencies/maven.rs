//! The project's own Maven modules, as `mvn install` has left them in the host's repository.
//!
//! A trial may install its own over them. It may also use the host's, but only one that was built from the source that
//! the trial has: any other would pass where a planted defect or the target's edit should have decided.

use std::{
    collections::HashMap,
    ops::Range,
    path::{Path, PathBuf},
};

use quick_xml::{Reader, events::Event};

use crate::{
    layer::{FileChange, Layer},
    sandbox::{
        files::{FileStamp, Folder},
        snapshot::Snapshot,
    },
};

const ARCHIVE_EXTENSIONS: [&str; 5] = ["jar", "war", "ear", "aar", "zip"];

pub struct MavenModule {
    /// Its workspace path, which is empty or ends in a slash.
    prefix: String,
    /// Its `group:artifact`.
    name: String,
    /// The canonical folder of its group in the host's repository.
    group: PathBuf,
    /// The folder of its version there, or of all its versions if a property gives that.
    installed: PathBuf,
}

impl MavenModule {
    fn read(snapshot: &Snapshot, prefix: &str, repository: &Path) -> Option<Self> {
        let FileChange::Write { bytes, .. } = snapshot.read(&format!("{prefix}pom.xml")).ok()??
        else {
            return None;
        };
        let fields = element_texts(&String::from_utf8_lossy(&bytes));
        let inherited = |name: &str| {
            let own = fields.get(&format!("project/{name}"));
            own.filter(|text| !text.starts_with("${project.parent."))
                .or_else(|| fields.get(&format!("project/parent/{name}")))
        };
        let group_id = inherited("groupId")?;
        let artifact = fields.get("project/artifactId")?;
        let group = repository.join(group_id.replace('.', "/"));
        let mut installed = group.join(artifact);
        installed.extend(inherited("version").filter(|version| !version.contains('$')));
        Some(Self {
            prefix: prefix.into(),
            name: format!("{group_id}:{artifact}"),
            group,
            installed,
        })
    }

    /// Says why a trial that has another version of the file `changed` cannot use the host's build.
    pub fn describe_stale(&self, changed: &str) -> String {
        format!(
            "the project's own module {} was taken from `~/.m2`, where it was built without this version of {changed}; \
             build it in the same command, as with `mvn -am`, or run `mvn install` as the suite's `setup`",
            self.name
        )
    }
}

#[derive(Default)]
pub struct MavenModules(Vec<MavenModule>);

impl MavenModules {
    /// `repository` is canonical.
    pub fn find(snapshot: &Snapshot, repository: &Path) -> Self {
        let modules = snapshot
            .files()
            .filter_map(|(path, _)| path.strip_suffix("pom.xml"))
            .filter(|prefix| prefix.is_empty() || prefix.ends_with('/'))
            .filter_map(|prefix| MavenModule::read(snapshot, prefix, repository));
        Self(modules.collect())
    }

    /// Whether installing a module adds files to this canonical folder of the host's repository.
    pub fn installs_into(&self, folder: &Path) -> bool {
        self.0
            .iter()
            .any(|module| folder.starts_with(&module.installed))
    }

    /// Whether installing a module may rewrite this file. The lists of versions and plugins lie above the module's own.
    pub fn may_rewrite(&self, file: &Path) -> bool {
        self.0.iter().any(|module| file.starts_with(&module.group))
    }

    /// Finds the module whose code this file of the host's repository holds.
    pub fn packaged_in(&self, file: &Path) -> Option<&MavenModule> {
        if !ARCHIVE_EXTENSIONS.contains(&file.extension()?.to_str()?) {
            return None;
        }
        self.0
            .iter()
            .find(|module| file.starts_with(&module.installed))
    }

    /// Finds a file of `module` that the layer has changed, or that was last changed within `period`.
    pub fn changed_source<'s>(
        &self,
        module: &MavenModule,
        snapshot: &'s Snapshot,
        layer: &'s Layer,
        work: &Folder,
        period: Range<i64>,
    ) -> Option<&'s str> {
        let is_own = |path: &&str| self.prefix_of(path) == Some(&module.prefix);
        let mut layered = layer.0.keys().map(String::as_str).filter(is_own);
        if let Some(path) =
            layered.find(|path| snapshot.secret_files.0.get(*path) != layer.0.get(*path))
        {
            return Some(path);
        }
        let is_recent = |stamp: FileStamp| stamp.is_file() && period.contains(&stamp.modified);
        let mut sources = snapshot.files().map(|(path, _)| path).filter(is_own);
        sources.find(|path| {
            !layer.0.contains_key(*path) && work.stamp(Path::new(path)).is_some_and(is_recent)
        })
    }

    /// A file belongs to the innermost module around it.
    fn prefix_of(&self, path: &str) -> Option<&String> {
        let prefixes = self.0.iter().map(|module| &module.prefix);
        prefixes.filter(|prefix| path.starts_with(*prefix)).max()
    }
}

/// The text of each element, by a path such as `project/parent/version`.
fn element_texts(xml: &str) -> HashMap<String, String> {
    let mut reader = Reader::from_str(xml);
    let mut open = Vec::new();
    let mut texts = HashMap::new();
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag)) => {
                open.push(String::from_utf8_lossy(tag.name().as_ref()).into_owned())
            }
            Ok(Event::End(_)) => drop(open.pop()),
            Ok(Event::Text(text)) if !text.trim_ascii().is_empty() => {
                texts.insert(
                    open.join("/"),
                    String::from_utf8_lossy(text.trim_ascii()).into(),
                );
            }
            Ok(Event::Eof) | Err(_) => return texts,
            Ok(_) => {}
        }
    }
}
