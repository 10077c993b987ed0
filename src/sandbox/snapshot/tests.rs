//! Which files a snapshot holds, and the frozen copy that runs share.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    thread,
    time::{Duration, SystemTime},
};

use tempfile::TempDir;

use super::{FileSelection, Snapshot};
use crate::{digest::Digest, git::Git, layer::FileChange, sandbox::files::set_mode};

const CACHE: &str = ".trialrun/cache";

struct SnapshotFixture(TempDir);

impl SnapshotFixture {
    /// Makes a project of these paths, each with its content.
    fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        for (path, content) in files {
            project.write(path, content);
        }
        project
    }

    fn root(&self) -> &Path {
        self.0.path()
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.root().join(relative)
    }

    fn write(&self, relative: &str, content: &str) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn set_modified(&self, relative: &str, time: SystemTime) {
        let file = File::open(self.path(relative)).unwrap();
        file.set_modified(time).unwrap();
    }

    fn git_init(&self) {
        Git::in_project(self.root()).run(&["init", "-q"]).unwrap();
        assert!(self.path(".git/HEAD").exists());
    }

    fn digest(&self) -> Digest {
        Snapshot::scan(&whole(self.root())).unwrap().digest()
    }

    /// Freezes the project, and checks that this gives the same digest as a scan.
    fn freeze(&self) -> Snapshot {
        let frozen = Snapshot::freeze(&whole(self.root()), &self.path(CACHE)).unwrap();
        assert_eq!(frozen.digest(), self.digest());
        frozen
    }

    fn frozen_copies(&self) -> usize {
        let entries = fs::read_dir(self.path(CACHE)).unwrap();
        let paths = entries.map(|entry| entry.unwrap().path());
        paths.filter(|path| path.is_dir()).count()
    }
}

fn whole(root: &Path) -> FileSelection {
    FileSelection {
        root: root.into(),
        ..FileSelection::default()
    }
}

fn names(selection: &FileSelection) -> Vec<String> {
    let snapshot = Snapshot::scan(selection).unwrap();
    snapshot.files().map(|(path, _)| path.into()).collect()
}

fn text(snapshot: &Snapshot, path: &str) -> Option<String> {
    let FileChange::Write { bytes, .. } = snapshot.read(path).unwrap()? else {
        panic!("not a file")
    };
    String::from_utf8(bytes.to_vec()).ok()
}

#[test]
fn only_the_projects_own_ignore_files_count() {
    if crate::skip::without("git") {
        return;
    }
    let project = SnapshotFixture::new(&[
        (".gitignore", "\u{feff}*.log\r\nbuild/\r\n"),
        ("sub/.gitignore", "!kept.log\n/local"),
        ("a.log", ""),
        ("build/x", ""),
        ("sub/kept.log", ""),
        ("sub/local", ""),
        ("local", ""),
        ("private", ""),
        ("docs/a.md", ""),
        ("docs/deep/b.md", ""),
        ("key", ""),
    ]);
    let selection = FileSelection {
        exclude: vec!["docs/*.md".into()],
        withheld: BTreeSet::from([project.path("key")]),
        ..whole(project.root())
    };
    let expected = [
        ".gitignore",
        "docs/deep/b.md",
        "local",
        "private",
        "sub/.gitignore",
        "sub/kept.log",
    ];
    assert_eq!(names(&selection), expected);
    project.git_init();
    project.write(".git/info/exclude", "private");
    assert_eq!(names(&selection), expected);
}

#[test]
fn a_repositorys_rules_reach_a_root_below_it_unless_they_ignore_that_root() {
    if crate::skip::without("git") {
        return;
    }
    let project = SnapshotFixture::new(&[
        (".gitignore", "*.log\n/scratch/*\n"),
        ("app/a.log", ""),
        ("app/a", ""),
        ("scratch/app/a.log", ""),
    ]);
    project.git_init();
    assert_eq!(names(&whole(&project.path("app"))), ["a"]);
    assert_eq!(names(&whole(&project.path("scratch/app"))), ["a.log"]);
}

#[test]
fn the_digest_covers_content_modes_and_links_but_not_place_or_time() {
    let plain = SnapshotFixture::new(&[("a", "x")]).digest();
    assert_eq!(SnapshotFixture::new(&[("a", "x")]).digest(), plain);

    let linked = SnapshotFixture::new(&[]);
    symlink("x", linked.path("a")).unwrap();
    let executable = SnapshotFixture::new(&[("a", "x")]);
    set_mode(&executable.path("a"), 0o755).unwrap();
    let edited = SnapshotFixture::new(&[("a", "y")]);
    let renamed = SnapshotFixture::new(&[("b", "x")]);
    for other in [linked, executable, edited, renamed] {
        assert_ne!(other.digest(), plain);
    }
}

#[test]
fn an_edit_that_keeps_size_and_time_is_never_missed() {
    let project = SnapshotFixture::new(&[("a", "00")]);
    let modified = project.path("a").metadata().unwrap().modified().unwrap();
    for round in 10..60 {
        let content = round.to_string();
        project.write("a", &content);
        project.set_modified("a", modified);
        assert_eq!(text(&project.freeze(), "a"), Some(content));
    }
}

#[test]
fn a_copy_in_use_never_changes_and_unused_ones_go() {
    let project = SnapshotFixture::new(&[("a", "first"), ("shape/inner", "")]);
    let cache = project.path(CACHE);
    let first = project.freeze();
    drop(project.freeze());
    assert_eq!(project.frozen_copies(), 1);

    project.write("a", "second");
    let second = project.freeze();
    assert_eq!(text(&first, "a").unwrap(), "first");
    assert_eq!(text(&second, "a").unwrap(), "second");
    assert_eq!(Snapshot::prune(&cache).unwrap(), 0);
    drop(first);
    drop(second);

    fs::remove_dir_all(project.path("shape")).unwrap();
    project.write("shape", "now a file");
    assert_eq!(text(&project.freeze(), "shape").unwrap(), "now a file");
    // A process that another test is starting may hold the lock for a moment.
    let is_emptied =
        (0..10_000).any(|_| Snapshot::prune(&cache).is_ok() && project.frozen_copies() == 0);
    assert!(is_emptied);
}

#[test]
fn a_damaged_copy_is_not_used() {
    let project = SnapshotFixture::new(&[("a", "right")]);
    drop(project.freeze());

    fs::remove_file(project.path(".trialrun/cache/tree-0/files/a")).unwrap();
    assert_eq!(text(&project.freeze(), "a").unwrap(), "right");

    project.write(".trialrun/cache/tree-1/index", "trialrun index 1\nshort");
    assert_eq!(text(&project.freeze(), "a").unwrap(), "right");

    project.write(".trialrun/cache/tree-2/files/stray", "");
    let later = SystemTime::now() + Duration::from_secs(5);
    project.set_modified(".trialrun/cache/tree-2/files", later);
    drop(project.freeze());
    assert!(project.path(".trialrun/cache/tree-3/files/a").exists());
}

#[test]
fn runs_may_freeze_at_once() {
    let project = SnapshotFixture::new(&[]);
    for file in 0..50 {
        project.write(&format!("d{}/{file}", file % 7), "x");
    }
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(text(&project.freeze(), "d0/49").unwrap(), "x"));
        }
    });
    assert_eq!(project.frozen_copies(), 1);
}

#[test]
fn reading_follows_only_links_that_stay_inside() {
    let project = SnapshotFixture::new(&[("root/real/a", "inside"), ("outside", "x")]);
    for (link, target) in [("folder", "real"), ("out", "../outside"), ("loop", "loop")] {
        symlink(target, project.path("root").join(link)).unwrap();
    }
    let snapshot = Snapshot::scan(&whole(&project.path("root"))).unwrap();
    assert_eq!(text(&snapshot, "folder/a").unwrap(), "inside");
    for path in ["out", "loop", "real"] {
        assert_eq!(text(&snapshot, path), None, "{path}");
    }
}
