//! Looks on the host for the modules that Python or Node could not import in a trial.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
};

use super::{
    declared::{DeclaredPackage, declared_packages, normalized},
    installed::PythonInstallation,
};
use crate::{
    format::Obstacle,
    import_errors::{missing_modules, missing_python_modules},
    sandbox::{
        audit::TrialAudit,
        dependencies::site_packages,
        snapshot::{ProjectLocation, Snapshot},
    },
};

/// What an import may leave off the name of a module's file or folder.
const MODULE_ENDINGS: [&str; 8] = ["", ".py", ".so", ".js", ".cjs", ".mjs", ".ts", ".json"];

pub fn find(python: &PythonInstallation, printed: &str) -> Vec<Obstacle> {
    let snapshot = &python.audit.snapshot;
    let names: BTreeSet<_> = missing_modules(printed).collect();
    let mut found = Vec::new();
    for name in names {
        let declared = declared_packages(snapshot);
        let parts = name_parts(name);
        let place = in_left_out(&snapshot.location, &parts).or_else(|| outside_project(&parts));
        if let Some(place) = place {
            found.push(Obstacle::HiddenModule {
                name: name.into(),
                place,
            });
        } else if let Some(package) = declared
            .iter()
            .find(|package| is_named_after(snapshot, name, package))
        {
            found.push(Obstacle::UninstalledModule {
                name: name.into(),
                listed_in: package.file.into(),
            });
        } else if missing_python_modules(printed).any(|missing| missing == name) {
            found.extend(uninstalled_packages(python, &declared, name));
        }
    }
    found
}

/// Node separates a name's parts with slashes, and Python with dots.
fn name_parts(name: &str) -> Vec<&str> {
    let separator = if name.contains('/') { '/' } else { '.' };
    let parts = name.split(separator);
    parts
        .filter(|part| !["", ".", ".."].contains(part))
        .collect()
}

/// The ignored or excluded path that has the module: a folder of packages, or the module itself or its package.
fn in_left_out(location: &ProjectLocation, parts: &[&str]) -> Option<String> {
    let holds_module = location.left_out.iter().find(|left_out| {
        let path = location.root.join(left_out);
        package_folders(&path)
            .iter()
            .any(|folder| has_module(folder, parts))
            || is_on_the_way(&path, parts)
    });
    holds_module.cloned()
}

fn package_folders(path: &Path) -> Vec<PathBuf> {
    if path.ends_with("node_modules") {
        vec![path.to_owned()]
    } else if path.join("pyvenv.cfg").exists() {
        site_packages(path).collect()
    } else {
        Vec::new()
    }
}

/// Whether one of the name's parts is `path`, and the rest of them lead on from there to a module.
fn is_on_the_way(path: &Path, parts: &[&str]) -> bool {
    let Some(folder) = path.parent() else {
        return false;
    };
    (0..parts.len()).any(|first| {
        let mut names = MODULE_ENDINGS
            .iter()
            .map(|ending| format!("{}{ending}", parts[first]));
        names.any(|name| path.ends_with(name)) && has_module(folder, &parts[first..])
    })
}

/// The folder that has the module, of those that the user's own shell adds to the search.
fn outside_project(parts: &[&str]) -> Option<String> {
    let mut folders = Vec::new();
    for variable in ["PYTHONPATH", "NODE_PATH"] {
        if let Some(list) = env::var_os(variable) {
            folders.extend(env::split_paths(&list).filter(|folder| folder.is_absolute()));
        }
    }
    if let Some(home) = env::home_dir() {
        folders.extend(site_packages(&home.join(".local")));
    }
    let folder = folders.iter().find(|folder| has_module(folder, parts))?;
    Some(folder.display().to_string())
}

fn has_module(folder: &Path, parts: &[&str]) -> bool {
    let name = parts.join("/");
    !name.is_empty()
        && MODULE_ENDINGS
            .iter()
            .any(|ending| folder.join(format!("{name}{ending}")).exists())
}

/// A module that no declared package is named after may still be one of theirs, as `bs4` is `beautifulsoup4`'s.
fn uninstalled_packages(
    python: &PythonInstallation,
    declared: &[DeclaredPackage],
    module: &str,
) -> Option<Obstacle> {
    let mut lacking: Vec<_> = declared
        .iter()
        .filter(|package| package.is_python() && !package.is_conditional)
        .collect();
    if lacking.is_empty() || is_own_module(python.audit, module) {
        return None;
    }
    let installed = python.distributions()?;
    lacking.retain(|package| !installed.contains(&normalized(&package.name)));
    let listed_in = lacking.first()?.file;
    lacking.retain(|package| package.file == listed_in);
    Some(Obstacle::UninstalledPackages {
        module: module.into(),
        packages: lacking.iter().map(|package| package.name.clone()).collect(),
        listed_in: listed_in.into(),
    })
}

/// Whether the project has a Python module or package by the name's first part, other than inside a package.
fn is_own_module(audit: &TrialAudit, module: &str) -> bool {
    let top = module.split('.').next().unwrap_or_default();
    let sources: BTreeSet<_> = (audit.snapshot.files().map(|(path, _)| path))
        .chain(audit.layer.0.keys().map(String::as_str))
        .filter(|path| path.ends_with(".py"))
        .map(Path::new)
        .collect();
    let mut places = sources.iter().flat_map(|source| source.ancestors());
    places.any(|place| {
        place.file_stem().is_some_and(|stem| stem == top)
            && !sources.contains(&*place.with_file_name("__init__.py"))
    })
}

/// A path below a Node package, such as `lodash/fp`, counts unless that package is there: then the path is wrong.
fn is_named_after(snapshot: &Snapshot, module: &str, package: &DeclaredPackage) -> bool {
    let modules = snapshot.location.root.join("node_modules");
    normalized(module) == normalized(&package.name)
        || (module.starts_with(&format!("{}/", package.name))
            && !modules.join(&package.name).exists())
}
