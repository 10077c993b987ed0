//! Crashes that the workspace itself caused, by differing from the project that the target was written in.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use super::Checked;
use crate::{
    evidence::{Denial, DenialKind, Fault, FaultClass},
    policy::Confinement,
};

static MISSING_MODULE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:No module named|Cannot find (?:module|package)) '?(@[\w.-]+/[\w.-]+|\w[\w-]*)")
        .expect("a valid pattern")
});

/// The fault behind a crash that left this on stderr, if the workspace is to blame.
pub fn behind(checked: &Checked, stderr: &str, denied: &[Denial]) -> Option<Fault> {
    let module = MISSING_MODULE.captures_iter(stderr).last().map(|found| found[1].to_owned());
    let installed = module.as_ref().and_then(|module| Some((module, left_behind(checked, module)?)));
    let message = match installed {
        Some((module, folder)) => {
            format!("`{module}` is in {folder}, which git ignores: add that to `workspace.provision`")
        }
        None => denied.iter().find_map(|denial| refusal(checked, denial, stderr, module.is_some()))?,
    };
    Some(Fault { guessed: true, denied: denied.to_vec(), ..Fault::new(FaultClass::Launch, message) })
}

/// The folder of dependencies at the root that has this module, and that trials do not get.
fn left_behind(checked: &Checked, module: &str) -> Option<String> {
    let children =
        |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let has_it = |folder: &PathBuf| match folder.ends_with("node_modules") {
        true => folder.join(module).exists(),
        false => {
            let mut packages = children(folder.join("lib")).map(|python| python.join("site-packages").join(module));
            folder.join("pyvenv.cfg").exists()
                && packages.any(|path| path.exists() || path.with_extension("py").exists())
        }
    };
    let mut names = children(checked.project.root.clone())
        .filter(has_it)
        .filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned()));
    names.find(|name| !is_provisioned(checked, Path::new(name)) && !in_workspace(checked, Path::new(name)))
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
            Some(format!("it tried to write {shown}, and the `landlock` tier has no private /tmp: let it use TMPDIR"))
        }
        DenialKind::Read if (is_named || lacks_module) && path.is_absolute() && in_workspace(checked, relative) => {
            Some(format!(
                "it looked for {shown} in the real project, as an editable install or an absolute path does, and must use the \
             workspace's: name it by a relative path, as with env = {{ PYTHONPATH = \"src\" }}"
            ))
        }
        _ => None,
    }
}

fn is_provisioned(checked: &Checked, path: &Path) -> bool {
    checked.project.manifest.workspace.provision.iter().any(|folder| path.starts_with(folder.trim_start_matches("./")))
}

fn in_workspace(checked: &Checked, path: &Path) -> bool {
    checked.tree.snapshot.files().any(|(file, _)| Path::new(file).starts_with(path))
}
