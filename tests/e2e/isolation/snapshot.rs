//! Which files a workspace holds, and the frozen copy that runs share.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    os::unix::fs::symlink,
    path::Path,
    thread,
};

use trialrun::{
    layer::FileChange,
    sandbox::{FileSelection, Snapshot},
};

use crate::project::Project;

fn whole(root: &Path) -> FileSelection {
    FileSelection {
        root: root.into(),
        ..FileSelection::default()
    }
}

fn names(selection: &FileSelection) -> Vec<String> {
    Snapshot::scan(selection)
        .unwrap()
        .files()
        .map(|(path, _)| path.into())
        .collect()
}

fn freeze(project: &Project) -> Snapshot {
    let frozen =
        Snapshot::freeze(&whole(project.root()), &project.path(".trialrun/cache")).unwrap();
    assert_eq!(
        frozen.digest(),
        Snapshot::scan(&whole(project.root())).unwrap().digest()
    );
    frozen
}

fn text(snapshot: &Snapshot, path: &str) -> Option<String> {
    let FileChange::Write { bytes, .. } = snapshot.read(path).unwrap()? else {
        panic!("not a file")
    };
    String::from_utf8(bytes.to_vec()).ok()
}

fn copies(project: &Project) -> usize {
    fs::read_dir(project.path(".trialrun/cache"))
        .unwrap()
        .filter(|entry| entry.as_ref().unwrap().path().is_dir())
        .count()
}

#[test]
fn only_the_projects_own_ignore_files_count() {
    let project = Project::empty()
        .file(".gitignore", "\u{feff}*.log\r\nbuild/\r\n")
        .file("sub/.gitignore", "!kept.log\n/local");
    [
        "a.log",
        "build/x",
        "sub/kept.log",
        "sub/local",
        "local",
        "private",
        "docs/a.md",
        "docs/deep/b.md",
        "key",
    ]
    .iter()
    .for_each(|file| project.write(file, ""));
    let withheld = BTreeSet::from([project.path("key")]);
    let selection = FileSelection {
        exclude: vec!["docs/*.md".into()],
        withheld,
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
    project.git("init -q");
    project.write(".git/info/exclude", "private");
    assert_eq!(names(&selection), expected);
}

#[test]
fn a_users_global_ignore_file_changes_no_digest() {
    let home = Project::empty().file(".config/git/ignore", "target.sh");
    let project = Project::shell("echo held", super::host::ONE_CASE);
    project.git("init -q");
    let plain = project.trialrun("digest").exits(0).stdout;
    assert_eq!(
        project
            .env("HOME", home.root().to_str().unwrap())
            .trialrun("digest")
            .exits(0)
            .stdout,
        plain
    );
}

#[test]
fn a_repositorys_rules_reach_a_root_below_it_unless_they_ignore_that_root() {
    let project = Project::empty().file(".gitignore", "*.log\n/scratch/*\n");
    ["app/a.log", "app/a", "scratch/app/a.log"]
        .iter()
        .for_each(|file| project.write(file, ""));
    project.git("init -q");
    assert_eq!(names(&whole(&project.path("app"))), ["a"]);
    assert_eq!(names(&whole(&project.path("scratch/app"))), ["a.log"]);
}

#[test]
fn the_digest_covers_content_modes_and_links_but_not_place_or_time() {
    let digest = |project: Project| Snapshot::scan(&whole(project.root())).unwrap().digest();
    let linked = Project::empty();
    symlink("x", linked.path("a")).unwrap();
    let others = [
        linked,
        Project::empty().executable("a", "x"),
        Project::empty().file("a", "y"),
        Project::empty().file("b", "x"),
    ];
    let plain = digest(Project::empty().file("a", "x"));
    assert_eq!(digest(Project::empty().file("a", "x")), plain);
    assert!(others.into_iter().all(|other| digest(other) != plain));
}

#[test]
fn an_edit_that_keeps_size_and_time_is_never_missed() {
    let project = Project::empty().file("a", "00");
    let modified = project.path("a").metadata().unwrap().modified().unwrap();
    for round in 10..60 {
        project.write("a", round.to_string());
        File::open(project.path("a"))
            .unwrap()
            .set_modified(modified)
            .unwrap();
        assert_eq!(text(&freeze(&project), "a"), Some(round.to_string()));
    }
}

#[test]
fn a_copy_in_use_never_changes_and_unused_ones_go() {
    let project = Project::empty().file("a", "first").file("shape/inner", "");
    let first = freeze(&project);
    drop(freeze(&project));
    assert_eq!(copies(&project), 1);
    project.write("a", "second");
    let second = freeze(&project);
    assert_eq!(
        (text(&first, "a").unwrap(), text(&second, "a").unwrap()),
        ("first".into(), "second".into())
    );
    assert_eq!(
        Snapshot::prune(&project.path(".trialrun/cache")).unwrap(),
        0
    );
    drop((first, second));

    fs::remove_dir_all(project.path("shape")).unwrap();
    project.write("shape", "now a file");
    assert_eq!(text(&freeze(&project), "shape").unwrap(), "now a file");
    // A process that another test is starting may hold the lock for a moment.
    assert!((0..10_000).any(
        |_| Snapshot::prune(&project.path(".trialrun/cache")).is_ok() && copies(&project) == 0
    ));
}

#[test]
fn a_damaged_copy_is_not_used() {
    let project = Project::empty().file("a", "right");
    drop(freeze(&project));
    fs::remove_file(project.path(".trialrun/cache/tree-0/files/a")).unwrap();
    assert_eq!(text(&freeze(&project), "a").unwrap(), "right");
    project.write(".trialrun/cache/tree-1/index", "trialrun index 1\nshort");
    assert_eq!(text(&freeze(&project), "a").unwrap(), "right");
    project.write(".trialrun/cache/tree-2/files/stray", "");
    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(5);
    File::open(project.path(".trialrun/cache/tree-2/files"))
        .unwrap()
        .set_modified(later)
        .unwrap();
    drop(freeze(&project));
    assert!(project.path(".trialrun/cache/tree-3/files/a").exists());
}

#[test]
fn runs_may_freeze_at_once() {
    let project = Project::empty();
    (0..50).for_each(|file| project.write(&format!("d{}/{file}", file % 7), "x"));
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(text(&freeze(&project), "d0/49").unwrap(), "x"));
        }
    });
    assert_eq!(copies(&project), 1);
}

#[test]
fn reading_follows_only_links_that_stay_inside() {
    let project = Project::empty()
        .file("root/real/a", "inside")
        .file("outside", "x");
    for (link, target) in [("folder", "real"), ("out", "../outside"), ("loop", "loop")] {
        symlink(target, project.path("root").join(link)).unwrap();
    }
    let snapshot = Snapshot::scan(&whole(&project.path("root"))).unwrap();
    assert_eq!(
        ["folder/a", "out", "loop", "real"].map(|path| text(&snapshot, path)),
        [Some("inside".into()), None, None, None]
    );
}
