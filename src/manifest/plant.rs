//! Works out the files that a probe or an edit changes.

use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchSet};

use super::{Diagnostic, Project, diagnostic::quoted, history, paths, text::count_lines};
use crate::{
    format::{Edit, Probe, ProbeKind},
    layer::{FileChange, Layer},
};

const BOM: &[u8] = "\u{feff}".as_bytes();

/// A probe's two arms.
#[derive(Clone, Debug, Default)]
pub struct ProbeLayers {
    pub wrong: Layer,
    /// Empty, but for `fixed_by`: the files as that commit left them.
    pub right: Layer,
}

/// Gives a workspace file, if there is one.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<FileChange>;

/// Works out the files that a probe changes. Empty for a hollow answer.
pub fn plant(project: &Project, probe: &Probe, lookup: Lookup) -> Result<ProbeLayers, Diagnostic> {
    let wrong = |wrong| ProbeLayers {
        wrong,
        right: Layer::default(),
    };
    let (planted, help) = match &probe.kind {
        ProbeKind::Hollow { .. } => return Ok(ProbeLayers::default()),
        ProbeKind::Edit(edit) => (
            apply_edit(edit, lookup).map(wrong),
            "`file` must be in the workspace, and `replace` must be text that occurs exactly once in it today",
        ),
        ProbeKind::Patch(diff) => (
            apply_patch(diff, lookup).map(wrong),
            "make the change to today's files, and save what `git diff --relative` prints in the root",
        ),
        ProbeKind::FixedBy(revision) => (
            history::before_and_after(project, revision, lookup),
            "name a commit that changed the target; a shallow clone needs `git fetch --unshallow` first",
        ),
    };
    planted.map_err(|why| {
        Diagnostic::new(
            &probe.place,
            format!("probe {} cannot be planted: {why}", quoted(&probe.id)),
            help,
        )
    })
}

/// Applies one edit, keeping the file's mode and line endings.
pub fn apply_edit(edit: &Edit, lookup: Lookup) -> Result<Layer, String> {
    let path = paths::inside(&edit.file)?;
    let (bytes, executable) = content(&path, lookup(&path))?;
    let (replace, with) = (
        edit.replace.replace("\r\n", "\n"),
        edit.with.replace("\r\n", "\n"),
    );
    if replace.is_empty() {
        return Err("`replace` is empty".into());
    }
    let lines: Vec<_> = replace.split('\n').map(regex::escape).collect();
    let sought =
        regex::bytes::Regex::new(&lines.join("\r?\n")).map_err(|_| "`replace` is too long")?;
    let Some(found) = sought.find(&bytes) else {
        let why = if bytes.contains(&0) {
            ", which is not UTF-8 text"
        } else {
            ""
        };
        return Err(format!(
            "{} does not occur in {}{why}",
            quoted(&replace),
            quoted(&path)
        ));
    };
    // Occurrences may overlap. One that starts with a line break also matches from its `\n`.
    let onward = found.start()
        + if found.as_bytes().starts_with(b"\r\n") {
            2
        } else {
            1
        };
    if let Some(second) = sought.find_at(&bytes, onward) {
        let [first, second] = [found, second].map(|each| 1 + count_lines(&bytes[..each.start()]));
        let (times, replace, path) = (
            sought.find_iter(&bytes).count().max(2),
            quoted(&replace),
            quoted(&path),
        );
        return Err(format!(
            "{replace} occurs {times} times in {path}, first on lines {first} and {second}"
        ));
    }
    if replace == with {
        return Err("`with` is the same as `replace`, so the edit changes nothing".into());
    }
    let crlf = first_break_is_crlf(&bytes[found.start()..]).or_else(|| first_break_is_crlf(&bytes));
    let with = if crlf == Some(true) {
        with.replace('\n', "\r\n")
    } else {
        with
    };
    let mut layer = Layer::default();
    layer.write(
        path,
        [
            &bytes[..found.start()],
            with.as_bytes(),
            &bytes[found.end()..],
        ]
        .concat(),
        executable,
    );
    Ok(layer)
}

/// Applies a unified diff of any number of files.
pub fn apply_patch(diff: &str, lookup: Lookup) -> Result<Layer, String> {
    // With CRLF even in its headers, the diff was converted as a whole.
    let converted = diff
        .split('\n')
        .any(|line| line.starts_with("+++ ") && line.ends_with('\r'));
    let mut diff = if converted {
        diff.replace("\r\n", "\n")
    } else {
        diff.into()
    };
    if !diff.ends_with('\n') {
        diff.push('\n');
    }
    let from_git = diff.lines().any(|line| line.starts_with("diff --git "));
    let options = if from_git {
        ParseOptions::gitdiff()
    } else {
        ParseOptions::unidiff()
    };
    let mut layer = Layer::default();
    for file in PatchSet::parse_bytes(diff.as_bytes(), options) {
        apply_file(
            &file.map_err(|error| format!("the patch is not a unified diff: {error}"))?,
            &mut layer,
            lookup,
        )?;
    }
    layer
        .0
        .retain(|path, change| *change != lookup(path).unwrap_or(FileChange::Remove));
    if layer.is_empty() {
        Err("the patch changes nothing".into())
    } else {
        Ok(layer)
    }
}

fn apply_file(file: &FilePatch<[u8]>, layer: &mut Layer, lookup: Lookup) -> Result<(), String> {
    let current = |path: &str| {
        layer
            .0
            .get(path)
            .cloned()
            .or_else(|| lookup(path))
            .filter(|c| *c != FileChange::Remove)
    };
    let path = |bytes: &[u8], prefix: &str| {
        let path = String::from_utf8_lossy(bytes);
        let path = paths::inside(path.strip_prefix(prefix).unwrap_or(&path))?;
        if path.is_empty() {
            Err("a path in the patch names no file".to_owned())
        } else {
            Ok(path)
        }
    };
    let (from, to) = match file.operation() {
        FileOperation::Create(to) => (None, Some(path(to, "b/")?)),
        FileOperation::Delete(from) => (Some(path(from, "a/")?), None),
        FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
            (Some(path(from, "")?), Some(path(to, "")?))
        }
        // `diff -u x.orig x` and `diff -u x x.new` both mean the one that exists.
        FileOperation::Modify { original, modified } => {
            let modified = path(
                modified,
                if original.starts_with(b"a/") {
                    "b/"
                } else {
                    ""
                },
            );
            let path = modified
                .ok()
                .filter(|path| current(path).is_some())
                .map_or_else(|| path(original, "a/"), Ok)?;
            (Some(path.clone()), Some(path))
        }
    };
    let name = quoted(to.as_ref().or(from.as_ref()).map_or("", String::as_str));
    if to != from && to.as_deref().is_some_and(|to| current(to).is_some()) {
        return Err(format!("the patch creates {name}, which exists"));
    }
    let (old, executable) = from
        .as_deref()
        .map_or(Ok((Vec::new(), false)), |from| content(from, current(from)))?;
    let hunks = file
        .patch()
        .as_text()
        .ok_or_else(|| format!("the patch to {name} is binary"))?;
    let new = apply_hunks(&old, hunks)
        .map_err(|error| format!("the patch does not apply to {name}: {error}"))?;
    if let Some(from) = from.filter(|_| !file.operation().is_copy()) {
        layer.0.insert(from, FileChange::Remove);
    }
    match (to, file.new_mode()) {
        (None, _) => {}
        (Some(_), Some(FileMode::Symlink | FileMode::Gitlink)) => {
            return Err(format!("{name} is not a plain file"));
        }
        (Some(to), mode) => layer.write(
            to,
            new,
            mode.map_or(executable, |mode| *mode == FileMode::Executable),
        ),
    }
    Ok(())
}

/// Where the hunks do not fit as they are, fits them to the text without its byte-order mark and CRLF.
fn apply_hunks(old: &[u8], hunks: &diffy::Patch<[u8]>) -> Result<Vec<u8>, diffy::ApplyError> {
    let (mark, body) = old.split_at(if old.starts_with(BOM) { BOM.len() } else { 0 });
    diffy::apply_bytes(old, hunks).or_else(|error| {
        let text = str::from_utf8(body).map_err(|_| error)?;
        let new = diffy::apply_bytes(text.replace("\r\n", "\n").as_bytes(), hunks)?;
        let ending = if first_break_is_crlf(body) == Some(true) {
            "\r\n"
        } else {
            "\n"
        };
        Ok([
            mark,
            String::from_utf8_lossy(&new)
                .replace("\r\n", "\n")
                .replace('\n', ending)
                .as_bytes(),
        ]
        .concat())
    })
}

fn first_break_is_crlf(bytes: &[u8]) -> Option<bool> {
    bytes
        .iter()
        .position(|byte| *byte == b'\n')
        .map(|end| bytes[..end].ends_with(b"\r"))
}

fn content(path: &str, file: Option<FileChange>) -> Result<(Vec<u8>, bool), String> {
    match file {
        Some(FileChange::Write { bytes, executable }) => Ok((bytes.to_vec(), executable)),
        Some(FileChange::Link { target }) => Err(format!(
            "{} is a link; name its target, {}",
            quoted(path),
            quoted(&target)
        )),
        Some(FileChange::Remove) | None => Err(format!(
            "{} is not in the workspace: it is missing, ignored, excluded or withheld",
            quoted(path)
        )),
    }
}
