//! Reads the dependencies that the files at a project's root declare.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{expr::own_pattern, layer::FileChange, sandbox::snapshot::Snapshot};

const NODE_LIST: &str = "package.json";

/// A name, with what may follow it in a requirement. An option, a path or a bare URL does not match.
static REQUIREMENT: LazyLock<Regex> =
    LazyLock::new(|| own_pattern(r"^\s*([A-Za-z0-9][\w.-]*)\s*(?:$|[\[(=<>~!;@#\\])"));

pub struct DeclaredPackage<'s> {
    pub name: String,
    pub file: &'s str,
    /// Whether it is only for some platforms or versions, so that a complete installation may lack it.
    pub is_conditional: bool,
}

impl DeclaredPackage<'_> {
    pub fn is_python(&self) -> bool {
        self.file != NODE_LIST
    }
}

/// The form in which `Foo-Bar`, `foo.bar` and `foo_bar` are the same name.
pub fn normalized(name: &str) -> String {
    name.to_ascii_lowercase().replace(['-', '.'], "_")
}

pub fn declared_packages(snapshot: &Snapshot) -> Vec<DeclaredPackage<'_>> {
    let mut packages = Vec::new();
    for (file, _) in snapshot.files() {
        if lists_dependencies(file)
            && let Ok(Some(FileChange::Write { bytes, .. })) = snapshot.read(file)
        {
            let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
            packages.extend(packages_in(file, &text));
        }
    }
    packages
}

fn lists_dependencies(path: &str) -> bool {
    let top = path.split('/').next().unwrap_or_default();
    [NODE_LIST, "pyproject.toml", "Pipfile"].contains(&path)
        || (top.contains("requirements") && path.ends_with(".txt"))
}

fn packages_in<'s>(file: &'s str, text: &str) -> Vec<DeclaredPackage<'s>> {
    match file {
        NODE_LIST => {
            let list: Value = serde_json::from_str(text).unwrap_or_default();
            from_tables(file, [&list["dependencies"], &list["devDependencies"]])
        }
        "Pipfile" => {
            let list: Value = toml::from_str(text).unwrap_or_default();
            from_tables(file, [&list["packages"], &list["dev-packages"]])
        }
        "pyproject.toml" => from_pyproject(file, &toml::from_str(text).unwrap_or_default()),
        _ => from_requirements(file, text.lines()),
    }
}

fn from_pyproject<'s>(file: &'s str, pyproject: &Value) -> Vec<DeclaredPackage<'s>> {
    let project = &pyproject["project"];
    let mut lists = vec![&project["dependencies"]];
    lists.extend(values(&project["optional-dependencies"]));
    lists.extend(values(&pyproject["dependency-groups"]));
    let items = lists.into_iter().filter_map(Value::as_array).flatten();
    let mut packages = from_requirements(file, items.filter_map(Value::as_str));

    let poetry = &pyproject["tool"]["poetry"];
    let mut tables = vec![&poetry["dependencies"], &poetry["dev-dependencies"]];
    tables.extend(values(&poetry["group"]).map(|group| &group["dependencies"]));
    packages.extend(from_tables(file, tables));

    // An extra may name the project itself, and Poetry lists the interpreter.
    let own_name = normalized(project["name"].as_str().unwrap_or_default());
    packages.retain(|package| package.name != "python" && normalized(&package.name) != own_name);
    packages
}

fn values(table: &Value) -> impl Iterator<Item = &Value> {
    table
        .as_object()
        .into_iter()
        .flat_map(|table| table.values())
}

fn from_requirements<'s, 'r>(
    file: &'s str,
    requirements: impl Iterator<Item = &'r str>,
) -> Vec<DeclaredPackage<'s>> {
    let mut packages = Vec::new();
    for requirement in requirements {
        let (requirement, _comment) = requirement.split_once(" #").unwrap_or((requirement, ""));
        if let Some(found) = REQUIREMENT.captures(requirement) {
            packages.push(DeclaredPackage {
                name: found[1].into(),
                file,
                is_conditional: requirement.contains(';'),
            });
        }
    }
    packages
}

/// Each table maps a name to a version, or to a table of details.
fn from_tables<'s, 'v>(
    file: &'s str,
    tables: impl IntoIterator<Item = &'v Value>,
) -> Vec<DeclaredPackage<'s>> {
    let conditions = ["markers", "platform", "sys_platform", "python"];
    let entries = tables.into_iter().filter_map(Value::as_object).flatten();
    entries
        .map(|(name, details)| DeclaredPackage {
            name: name.clone(),
            file,
            is_conditional: conditions.iter().any(|key| details.get(key).is_some()),
        })
        .collect()
}
