//! Edits, patches and past bugs, as changes to files.

use super::{project_folder::copy, support::*};
use crate::{
    format::Edit,
    layer::{FileChange, FileMode, Layer},
    manifest::{self, apply_edit, apply_patch, plant_probe},
};

/// Makes the lookup of a workspace with these files, of which the `.sh` ones are executable.
fn holding(files: &[(&str, &str)]) -> impl Fn(&str) -> Option<FileChange> + use<> {
    let mut layer = Layer::default();
    for (path, text) in files {
        let mode = if path.ends_with(".sh") {
            FileMode::Executable
        } else {
            FileMode::Plain
        };
        layer.write(*path, text.as_bytes(), mode);
    }
    move |path| layer.0.get(path).cloned()
}

/// Writes a layer on one line, with `*` after the name of an executable file.
fn shown(layer: Layer) -> String {
    let each = layer.0.into_iter().map(|(path, change)| match change {
        FileChange::Write { bytes, mode } => {
            format!(
                "{path}{}={}",
                if mode == FileMode::Executable {
                    "*"
                } else {
                    ""
                },
                String::from_utf8_lossy(&bytes)
            )
        }
        other => format!("{path}:{other:?}"),
    });
    each.collect::<Vec<_>>().join(" ")
}

fn edited(text: &str, replace: &str, with: &str) -> String {
    let edit = Edit {
        file: "./f.sh".into(),
        replace: replace.into(),
        with: with.into(),
    };
    apply_edit(&edit, &holding(&[("f.sh", text)])).map_or_else(|why| why, shown)
}

#[test]
fn an_edit_keeps_mode_mark_and_line_endings() {
    assert_eq!(edited("a.*\nb\n", ".*\nb", "$0"), "f.sh*=a$0\n");
    assert_eq!(
        edited("\u{feff}a\r\nb\r\nc\r\n", "a\nb", "b\na"),
        "f.sh*=\u{feff}b\r\na\r\nc\r\n"
    );
    assert_eq!(edited("a\r\nb", "\nb", "\nc"), "f.sh*=a\r\nc");
    assert_eq!(edited("a\r\nb", "b", "b\nc"), "f.sh*=a\r\nb\r\nc");
    assert_eq!(edited("a\nb\r\nc\n", "a\nb\nc", "d"), "f.sh*=d\n");
}

#[test]
fn an_edit_must_fit_once_and_change_something() {
    assert_eq!(
        edited("a\nb\na", "a", "c"),
        "`a` occurs 2 times in `f.sh`, first on lines 1 and 3"
    );
    assert!(edited("aaa", "aa", "b").contains("occurs 2 times"));
    assert_eq!(edited("a", "b", "c"), "`b` does not occur in `f.sh`");
    assert!(edited("a\n", "a\n", "a\r\n").contains("changes nothing"));
}

#[test]
fn a_git_patch_changes_creates_deletes_and_renames() {
    if crate::skip::without("git") {
        return;
    }
    let files = [
        ("keep.sh", "a\nb\n"),
        ("gone", "x\n"),
        ("old name", "1\n2\n3\n"),
        ("mode", "m\n"),
    ];
    let project = files
        .iter()
        .fold(ProjectFolder::empty(), |project, (path, text)| {
            project.file(path, text)
        });
    let project = project.executable("keep.sh", "a\nb\n");
    for step in [
        "init -q",
        "add .",
        "commit -qm one",
        "rm -q gone",
        "mv 'old name' 'né w'",
    ] {
        project.git(step);
    }
    let project = project
        .file("keep.sh", "a\nc")
        .file("sub/new", "n\n")
        .executable("mode", "m\n");
    project.git("add .");
    let diff = project.git("diff --cached -M");
    let wanted = "gone:Remove keep.sh*=a\nc mode*=m\n né w=1\n2\n3\n old name:Remove sub/new=n\n";
    for diff in [diff.replace('\n', "\r\n"), diff] {
        assert_eq!(shown(apply_patch(&diff, &holding(&files)).unwrap()), wanted);
    }
}

#[test]
fn a_patch_fits_a_file_saved_on_windows_or_says_why_not() {
    let patched = |diff: &str, text| {
        apply_patch(diff, &holding(&[("f", text)])).map_or_else(|why| why, shown)
    };
    let diff = "--- f.orig\n+++ f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n";
    assert_eq!(patched(diff, "\u{feff}a\r\nb\r\n"), "f=\u{feff}a\r\nc\r\n");
    assert!(patched(diff, "x\n").contains("does not apply to `f`"));
    assert!(patched(&diff.replace("+c", "+b"), "a\nb\n").contains("changes nothing"));
    assert!(
        patched("--- /dev/null\n+++ b/../x\n@@ -0,0 +1 @@\n+x\n", "").contains("leaves the root")
    );
    assert!(patched("--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+x\n", "").contains("which exists"));
    assert!(patched("some words\n", "").contains("not a unified diff"));
}

#[test]
fn a_past_bug_is_the_fix_s_files_before_and_after() {
    if crate::skip::without("git") {
        return;
    }
    let inner = echoing(&format!(
        "{CASE}[[probe]]\nid = 'p'\nfixed_by = 'fix'\n[[probe]]\nid = 'q'\nfixed_by = 'fix^'"
    ));
    let repository = ProjectFolder::empty()
        .file("app/f", "wrong")
        .file("outside", "1");
    for step in ["init -q", "add .", "commit -qm bug"] {
        repository.git(step);
    }
    copy(inner.root(), &repository.path("app"));
    let repository = repository
        .file("app/f", "right")
        .file("app/added", "new")
        .file("outside", "2");
    for step in ["add .", "commit -qm fix", "tag fix"] {
        repository.git(step);
    }

    let project =
        manifest::read::load::load_on(&repository.path("app/evals.toml"), jiff::civil::Date::MIN)
            .unwrap();
    let probes = &project.contracts["suite.toml"].contract.probes;
    let today = holding(&[("f", "later"), ("added", "new")]);
    let planted = plant_probe(&project, &probes[0], &today).unwrap();
    assert_eq!(
        [shown(planted.wrong), shown(planted.right)],
        ["added:Remove f=wrong", "added=new f=right"]
    );
    assert!(
        plant_probe(&project, &probes[1], &today)
            .unwrap_err()
            .message
            .contains("has no parent")
    );
}
