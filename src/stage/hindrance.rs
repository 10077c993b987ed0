//! Crashes that the workspace itself caused, by differing from the project that the target was written in.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use super::Checked;
use crate::format::{Confinement, Denial, DenialKind, Fault, FaultClass, Verify};

static MISSING_MODULE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:No module named|Cannot find (?:module|package)) '?(@[\w.-]+/[\w.-]+|\w[\w-]*)")
        .expect("a valid pattern")
});

/// The fault behind a crash that left this on stderr, if the workspace is to blame.
pub fn behind(checked: &Checked, stderr: &str, denied: &[Denial]) -> Option<Fault> {
    let module = MISSING_MODULE
        .captures_iter(stderr)
        .last()
        .map(|found| found[1].to_owned());
    let installed = module
        .as_ref()
        .and_then(|module| Some((module, left_behind(checked, module)?)));
    let message = match installed {
        Some((module, folder)) => {
            format!(
                "`{module}` is in {folder}, which git ignores: add that to `workspace.provision`"
            )
        }
        None => denied
            .iter()
            .find_map(|denial| refusal(checked, denial, stderr, module.is_some()))?,
    };
    Some(Fault {
        guessed: true,
        denied: denied.to_vec(),
        ..Fault::new(FaultClass::Launch, message)
    })
}

/// The script or module that a command hands to an interpreter, or runs by its path.
pub fn script_of(command: &[String]) -> Option<&str> {
    static INTERPRETER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:^|/)(?:python[\d.]*|node|(?:ba|da|z)?sh|ruby|perl|php|g?awk)$")
            .expect("a valid pattern")
    });
    let (program, arguments) = command.split_first()?;
    let script = match INTERPRETER.is_match(program) {
        true => arguments
            .iter()
            .take_while(|flag| !["-c", "-e"].contains(&flag.as_str()))
            .find(|word| !word.starts_with('-')),
        false => program.contains('/').then_some(program),
    };
    script.map(|script| script.trim_start_matches("./"))
}

/// The command's script, if stderr says that the interpreter could not load it.
pub fn unloaded<'c>(command: &'c [String], stderr: &str) -> Option<&'c str> {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?i)can(?:no|')t open|could not open|no such file|no module named|cannot find module",
        )
        .expect("a valid pattern")
    });
    let script = script_of(command)?;
    let in_name = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
    // A script that did load names itself with a line number.
    let is_about_it = |line: &&str| {
        line.split_once(script).is_some_and(|(before, rest)| {
            !before.ends_with(in_name)
                && !rest.starts_with(|next| in_name(next) || next == '/')
                && !rest
                    .trim_start_matches([':', ' '])
                    .trim_start_matches("line ")
                    .starts_with(|next: char| next.is_ascii_digit())
        })
    };
    stderr
        .lines()
        .filter(is_about_it)
        .any(|line| COMPLAINT.is_match(line))
        .then_some(script)
}

/// The fault behind a runner that never got as far as its own script.
pub fn unstarted(checked: &Checked, command: &[String], stderr: &str) -> Option<Fault> {
    let script = unloaded(command, stderr).filter(|script| checked.tree.file(script).is_none())?;
    Some(Fault {
        guessed: true,
        ..Fault::new(FaultClass::Launch, absence(checked, script))
    })
}

/// The fault behind a `verify` program's failure, if it never got to test anything.
pub fn untested(checked: &Checked, program: &Verify, said: &str) -> Option<Fault> {
    // The target may have been meant to write the script. That is a failure, but not one that "nonzero" asks for.
    let wants_failure = program.exit != Some(0);
    let left_out = |script: &&str| {
        checked.project.root.join(script).is_file() && checked.tree.file(script).is_none()
    };
    let lacking = MISSING_MODULE
        .find(said)
        .filter(|_| wants_failure)
        .map(|lack| format!("it stopped at \"{}\"", lack.as_str()));
    let unloaded =
        unloaded(&program.command, said).filter(|script| wants_failure || left_out(script));
    let cause = behind(checked, said, &[])
        .map(|fault| fault.message)
        .or(unloaded.map(|script| absence(checked, script)))
        .or(lacking)?;
    Some(Fault {
        guessed: true,
        ..Fault::new(
            FaultClass::Launch,
            format!("verify `{}`: {cause}", program.id),
        )
    })
}

fn absence(checked: &Checked, script: &str) -> String {
    let (root, path) = (&checked.project.root, Path::new(script));
    let why = match () {
        () if !root.join(path).exists() => "does not exist",
        () if path.starts_with(root) => "is in the real project: name it by a relative path",
        () if path.is_absolute() || path.starts_with("..") => {
            "is outside the workspace: give its absolute path, and list it in the runner's `read`"
        }
        () => {
            "is ignored, excluded or withheld, and so not in the workspace; `workspace.provision` shows an ignored folder"
        }
    };
    format!("the script `{script}` {why}")
}

/// The folder of dependencies at the root that has this module, and that trials do not get.
fn left_behind(checked: &Checked, module: &str) -> Option<String> {
    let children = |folder: PathBuf| {
        std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    let has_it = |folder: &PathBuf| match folder.ends_with("node_modules") {
        true => folder.join(module).exists(),
        false => {
            let mut packages = children(folder.join("lib"))
                .map(|python| python.join("site-packages").join(module));
            folder.join("pyvenv.cfg").exists()
                && packages.any(|path| path.exists() || path.with_extension("py").exists())
        }
    };
    let mut names = children(checked.project.root.clone())
        .filter(has_it)
        .filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned()));
    names.find(|name| {
        !is_provisioned(checked, Path::new(name)) && !in_workspace(checked, Path::new(name))
    })
}

fn refusal(checked: &Checked, denial: &Denial, stderr: &str, lacks_module: bool) -> Option<String> {
    let path = Path::new(&denial.what);
    let relative = path.strip_prefix(&checked.project.root).unwrap_or(path);
    let is_named = stderr.contains(relative.to_str()?);
    let shown = relative.display();
    match denial.kind {
        DenialKind::Write if is_named && is_provisioned(checked, relative) => Some(format!(
            "it tried to write {shown}, and `workspace.provision` folders are read-only: let it write elsewhere"
        )),
        DenialKind::Write
            if is_named
                && checked.plan.confinement == Some(Confinement::Landlock)
                && path.parent() == Some(Path::new("/tmp"))
                && !path.exists() =>
        {
            Some(format!(
                "it tried to write {shown}, and the `landlock` tier has no private /tmp: let it use TMPDIR"
            ))
        }
        DenialKind::Read
            if (is_named || lacks_module)
                && path.is_absolute()
                && in_workspace(checked, relative) =>
        {
            Some(format!(
                "it looked for {shown} in the real project, as an editable install or an absolute path does, and must use the \
             workspace's: name it by a relative path, as with env = {{ PYTHONPATH = \"src\" }}"
            ))
        }
        _ => None,
    }
}

fn is_provisioned(checked: &Checked, path: &Path) -> bool {
    checked
        .project
        .manifest
        .workspace
        .provision
        .iter()
        .any(|folder| path.starts_with(folder.trim_start_matches("./")))
}

fn in_workspace(checked: &Checked, path: &Path) -> bool {
    checked
        .tree
        .snapshot
        .files()
        .any(|(file, _)| Path::new(file).starts_with(path))
}
