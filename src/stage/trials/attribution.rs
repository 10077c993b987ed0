//! Recognises failures that the workspace itself caused, by differing from the project that the target was written in.
//!
//! These need the real project's files, so they are found while the trial runs and stored as its fault. Causes that can
//! be read from the evidence alone are the scorer's. All of these are guesses from what a program printed.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use crate::{
    format::{Confinement, Denial, DenialKind, Fault, FaultClass, Verify},
    stage::check::{CheckedProject, PlannedRun},
};

/// Python's and Node's words for a module that is not installed. The group is the package's name.
static MISSING_MODULE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:No module named|Cannot find (?:module|package)) '?(@[\w.-]+/[\w.-]+|\w[\w-]*)")
        .expect("a valid pattern")
});
static INTERPRETER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|/)(?:python[\d.]*|node|(?:ba|da|z)?sh|ruby|perl|php|g?awk)$")
        .expect("a valid pattern")
});
/// What interpreters say when they cannot find the script to run.
static CANNOT_LOAD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)can(?:no|')t open|could not open|no such file|no module named|cannot find module",
    )
    .expect("a valid pattern")
});

/// The fault behind a crash of the runner's `command`, if the workspace is to blame.
pub fn of_crash(
    planned: &PlannedRun,
    command: &[String],
    stderr: &str,
    denied: &[Denial],
) -> Option<Fault> {
    let checked = &planned.checked;
    let cause = dependency_left_out(checked, stderr).or_else(|| {
        denied
            .iter()
            .find_map(|denial| harmful_refusal(planned, denial, stderr))
    });
    if let Some(message) = cause {
        return Some(Fault {
            denied: denied.to_vec(),
            ..guessed_fault(message)
        });
    }
    let script = unloaded_script(command, stderr)?;
    if checked.tree.file(script).is_some() {
        return None;
    }
    Some(guessed_fault(explain_absence(checked, script)))
}

/// The fault behind a `verify` program's nonzero exit, if it never got to test anything.
pub fn of_verify_failure(planned: &PlannedRun, program: &Verify, output: &str) -> Option<Fault> {
    let cause = why_untested(&planned.checked, program, output)?;
    Some(guessed_fault(format!("verify `{}`: {cause}", program.id)))
}

fn why_untested(checked: &CheckedProject, program: &Verify, output: &str) -> Option<String> {
    if let Some(cause) = dependency_left_out(checked, output) {
        return Some(cause);
    }
    // The target may have been meant to write what is missing. That is a failure, but not one that "nonzero" asks for.
    let wants_failure = program.exit != Some(0);
    if let Some(script) = unloaded_script(&program.command, output) {
        let is_left_out =
            checked.project.root.join(script).is_file() && checked.tree.file(script).is_none();
        if wants_failure || is_left_out {
            return Some(explain_absence(checked, script));
        }
    }
    if !wants_failure {
        return None;
    }
    let complaint = MISSING_MODULE.find(output)?;
    Some(format!("it stopped at \"{}\"", complaint.as_str()))
}

fn guessed_fault(message: String) -> Fault {
    Fault {
        guessed: true,
        ..Fault::new(FaultClass::Launch, message)
    }
}

/// The script or module that a command hands to an interpreter, or runs by its path.
pub fn script_of(command: &[String]) -> Option<&str> {
    let (program, arguments) = command.split_first()?;
    let script = if INTERPRETER.is_match(program) {
        // After `-c` or `-e` comes code, not a file.
        let mut before_code = arguments
            .iter()
            .take_while(|flag| !["-c", "-e"].contains(&flag.as_str()));
        before_code.find(|word| !word.starts_with('-'))?
    } else if program.contains('/') {
        program
    } else {
        return None;
    };
    Some(script.trim_start_matches("./"))
}

/// The command's script, if the output says that the interpreter could not load it.
fn unloaded_script<'c>(command: &'c [String], output: &str) -> Option<&'c str> {
    let script = script_of(command)?;
    let complains = output
        .lines()
        .any(|line| names_whole_script(line, script) && CANNOT_LOAD.is_match(line));
    complains.then_some(script)
}

/// Whether the line is about the script itself. One that did load names itself with a line number.
fn names_whole_script(line: &str, script: &str) -> bool {
    let Some((before, after)) = line.split_once(script) else {
        return false;
    };
    let is_part_of_longer_name = before.ends_with(is_name_letter)
        || after.starts_with(is_name_letter)
        || after.starts_with('/');
    let position = after
        .trim_start_matches([':', ' '])
        .trim_start_matches("line ");
    !is_part_of_longer_name && !position.starts_with(|next: char| next.is_ascii_digit())
}

fn is_name_letter(letter: char) -> bool {
    letter.is_alphanumeric() || "._-".contains(letter)
}

fn explain_absence(checked: &CheckedProject, script: &str) -> String {
    let root = &checked.project.root;
    let path = Path::new(script);
    let why = if !root.join(path).exists() {
        "does not exist"
    } else if path.starts_with(root) {
        "is in the real project: name it by a relative path"
    } else if path.is_absolute() || path.starts_with("..") {
        "is outside the workspace: give its absolute path, and list it in the runner's `read`"
    } else {
        "is ignored, excluded or withheld, and so not in the workspace; `workspace.provision` shows an ignored folder"
    };
    format!("the script `{script}` {why}")
}

/// Whether the last module that the output misses is installed at the project's root, in a folder that trials lack.
fn dependency_left_out(checked: &CheckedProject, output: &str) -> Option<String> {
    let missing = MISSING_MODULE.captures_iter(output).last()?;
    let module = &missing[1];
    for folder in children(&checked.project.root).filter(|folder| has_module(folder, module)) {
        let Some(name) = folder.file_name().and_then(|name| name.to_str()) else {
            continue;
        };
        if !is_provisioned(checked, Path::new(name)) && !is_in_workspace(checked, Path::new(name)) {
            return Some(format!(
                "`{module}` is in {name}, which git ignores: add that to `workspace.provision`"
            ));
        }
    }
    None
}

/// Whether the folder is a `node_modules` or a virtual environment with this module in it.
fn has_module(folder: &Path, module: &str) -> bool {
    if folder.ends_with("node_modules") {
        return folder.join(module).exists();
    }
    if !folder.join("pyvenv.cfg").exists() {
        return false;
    }
    children(&folder.join("lib"))
        .map(|python| python.join("site-packages").join(module))
        .any(|package| package.exists() || package.with_extension("py").exists())
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// Advice, if this refusal is of something that works in the real project and is what the crash speaks of.
fn harmful_refusal(planned: &PlannedRun, denial: &Denial, stderr: &str) -> Option<String> {
    let checked = &planned.checked;
    let path = Path::new(&denial.what);
    let relative = path.strip_prefix(&checked.project.root).unwrap_or(path);
    let is_named = stderr.contains(relative.to_str()?);
    let shown = relative.display();
    let lacks_private_tmp = planned.plan.confinement == Some(Confinement::Landlock);
    match denial.kind {
        DenialKind::Write if is_named && is_provisioned(checked, relative) => Some(format!(
            "it tried to write {shown}, and `workspace.provision` folders are read-only: let it write elsewhere"
        )),
        DenialKind::Write
            if is_named
                && lacks_private_tmp
                && path.parent() == Some(Path::new("/tmp"))
                && !path.exists() =>
        {
            Some(format!(
                "it tried to write {shown}, and the `landlock` tier has no private /tmp: let it use TMPDIR"
            ))
        }
        DenialKind::Read
            if (is_named || MISSING_MODULE.is_match(stderr))
                && path.is_absolute()
                && is_in_workspace(checked, relative) =>
        {
            Some(format!(
                "it looked for {shown} in the real project, as an editable install or an absolute path does, and must use the \
                 workspace's: name it by a relative path, as with env = {{ PYTHONPATH = \"src\" }}"
            ))
        }
        _ => None,
    }
}

fn is_provisioned(checked: &CheckedProject, path: &Path) -> bool {
    let provision = &checked.project.manifest.workspace.provision;
    provision
        .iter()
        .any(|folder| path.starts_with(folder.trim_start_matches("./")))
}

fn is_in_workspace(checked: &CheckedProject, path: &Path) -> bool {
    checked
        .tree
        .snapshot
        .files()
        .any(|(file, _)| Path::new(file).starts_with(path))
}
