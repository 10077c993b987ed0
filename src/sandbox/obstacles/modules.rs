//! Looks on the host for the modules that Python or Node could not import in a trial.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{
    format::Obstacle,
    import_errors::missing_modules,
    layer::FileChange,
    sandbox::{
        dependencies::site_packages,
        snapshot::{ProjectLocation, Snapshot},
    },
};

/// What an import may leave off the name of a module's file or folder.
const MODULE_ENDINGS: [&str; 8] = ["", ".py", ".so", ".js", ".cjs", ".mjs", ".ts", ".json"];

pub fn find(snapshot: &Snapshot, printed: &str) -> Vec<Obstacle> {
    let names: BTreeSet<_> = missing_modules(printed).collect();
    let mut found = Vec::new();
    for name in names {
        let parts = name_parts(name);
        let place = in_left_out(&snapshot.location, &parts).or_else(|| outside_project(&parts));
        if let Some(place) = place {
            found.push(Obstacle::HiddenModule {
                name: name.into(),
                place,
            });
        } else if let Some(file) = listing_file(snapshot, name) {
            found.push(Obstacle::UninstalledModule {
                name: name.into(),
                listed_in: file.into(),
            });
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

/// The file at the project's root that lists `name` as a dependency.
fn listing_file<'s>(snapshot: &'s Snapshot, name: &str) -> Option<&'s str> {
    snapshot
        .files()
        .map(|(path, _)| path)
        .filter(|path| lists_dependencies(path))
        .find(|file| {
            let Ok(Some(FileChange::Write { bytes, .. })) = snapshot.read(file) else {
                return false;
            };
            let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
            requirements(file, &text)
                .iter()
                .any(|requirement| requires(requirement, name))
        })
}

fn lists_dependencies(path: &str) -> bool {
    let top = path.split('/').next().unwrap_or_default();
    ["package.json", "pyproject.toml"].contains(&path)
        || (top.contains("requirements") && path.ends_with(".txt"))
}

fn requirements(file: &str, text: &str) -> Vec<String> {
    let mut listed = Vec::new();
    match file {
        "package.json" => {
            let package: Value = serde_json::from_str(text).unwrap_or_default();
            for key in ["dependencies", "devDependencies"] {
                listed.extend(
                    package[key]
                        .as_object()
                        .into_iter()
                        .flatten()
                        .map(|(name, _)| name.clone()),
                );
            }
        }
        "pyproject.toml" => {
            let project: Value = toml::from_str(text).unwrap_or_default();
            let mut lists = vec![&project["project"]["dependencies"]];
            for groups in [
                &project["project"]["optional-dependencies"],
                &project["dependency-groups"],
            ] {
                lists.extend(
                    groups
                        .as_object()
                        .into_iter()
                        .flat_map(|groups| groups.values()),
                );
            }
            let items = lists.into_iter().filter_map(Value::as_array).flatten();
            listed.extend(items.filter_map(Value::as_str).map(String::from));
        }
        _ => listed.extend(text.lines().map(String::from)),
    }
    listed
}

/// Whether a requirement such as `Foo-Bar>=1` is for the module `foo_bar`.
fn requires(requirement: &str, module: &str) -> bool {
    let package = requirement
        .trim()
        .split([' ', '=', '<', '>', '~', '!', '[', ';'])
        .next();
    package.is_some_and(|package| {
        package
            .replace('-', "_")
            .eq_ignore_ascii_case(&module.replace('-', "_"))
    })
}
