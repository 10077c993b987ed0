//! The rules of structure. Each returns every violation, as a line or a paragraph to show.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::{
    modules::SourceTree,
    resolve::{self, DependencyKind},
    tokens,
};

/// For each file, the files that it imports from, each with one of the items imported.
type ImportGraph = BTreeMap<String, BTreeMap<String, String>>;

/// Modules without a row, and files that use a module in their own row or above. `rows` runs from the top down.
///
/// Re-exporting from a module counts, and so does reaching an item through it. The crate root stands outside the rows.
pub fn layer_violations(tree: &SourceTree, rows: &[&[&str]]) -> Vec<String> {
    let row_of = |module: &str| rows.iter().position(|row| row.contains(&module));
    let mut violations = Vec::new();
    for path in tree.modules.keys() {
        if let [module] = path.as_slice()
            && row_of(module).is_none()
        {
            violations.push(format!("{module} has no row"));
        }
    }
    let mut upward: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for dependency in resolve::dependencies(tree) {
        let from = first_component(&dependency.from);
        let to = first_component(&dependency.to);
        if let Some(own_row) = row_of(from)
            && let Some(other_row) = row_of(to)
            && from != to
            && other_row <= own_row
        {
            let heading = format!("src/{} imports from {to}", dependency.from);
            let items = upward.entry(heading).or_default();
            if dependency.item != to {
                items.insert(dependency.item);
            }
        }
    }
    for (heading, items) in upward {
        violations.push(format!("{heading} [{}]", Vec::from_iter(items).join(", ")));
    }
    violations
}

/// Circles of imports, shortest first.
///
/// A tangle can hold exponentially many circles, so this takes the shortest one through each import, and shows it if
/// it has an import that no earlier circle showed. Every import that lies on any circle is thus shown.
pub fn import_circles(tree: &SourceTree) -> Vec<String> {
    let graph = import_graph(tree);
    let mut circles = Vec::new();
    for (from, imports) in &graph {
        for to in imports.keys() {
            if let Some(mut circle) = shortest_route(&graph, to, from) {
                circle.insert(0, from);
                circles.push(circle);
            }
        }
    }
    circles.sort_by_key(Vec::len);

    let mut shown = BTreeSet::new();
    let mut violations = Vec::new();
    for circle in circles {
        let shown_before = shown.len();
        let mut text = format!("src/{}", circle[0]);
        for edge in circle.windows(2) {
            shown.insert((edge[0], edge[1]));
            text += &format!(" -({})-> src/{}", graph[edge[0]][edge[1]], edge[1]);
        }
        if shown.len() > shown_before {
            violations.push(text);
        }
    }
    violations
}

fn import_graph(tree: &SourceTree) -> ImportGraph {
    let mut graph = ImportGraph::new();
    for dependency in resolve::dependencies(tree) {
        if dependency.kind == DependencyKind::Import {
            let imports = graph.entry(dependency.from).or_default();
            imports.entry(dependency.to).or_insert(dependency.item);
        }
    }
    graph
}

/// The files on a shortest chain of imports from `start` to `goal`, both included.
fn shortest_route<'a>(graph: &'a ImportGraph, start: &'a str, goal: &str) -> Option<Vec<&'a str>> {
    let mut reached = BTreeSet::from([start]);
    let mut routes = VecDeque::from([vec![start]]);
    while let Some(route) = routes.pop_front() {
        let end = route[route.len() - 1];
        if end == goal {
            return Some(route);
        }
        for next in graph.get(end).into_iter().flat_map(BTreeMap::keys) {
            if reached.insert(next) {
                routes.push_back([route.as_slice(), &[next]].concat());
            }
        }
    }
    None
}

/// How `src/stage` differs from `mod.rs` and one file or folder for each of `stages`.
pub fn stage_violations(tree: &SourceTree, stages: &[&str]) -> Vec<String> {
    let mut present = BTreeSet::new();
    for file in tree.files.keys() {
        if let Some(inside) = file.strip_prefix("stage/") {
            present.insert(first_component(inside));
        }
    }
    let mut expected = BTreeSet::from(["mod"]);
    expected.extend(stages);

    let mut violations = Vec::new();
    for name in expected.difference(&present) {
        violations.push(format!("src/stage lacks {name}"));
    }
    for name in present.difference(&expected) {
        violations.push(format!("src/stage holds {name}, which is not a stage"));
    }
    violations
}

pub fn repeated_type_names(tree: &SourceTree) -> Vec<String> {
    let mut files_by_name: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for module in tree.modules.values() {
        for definition in module.definitions.iter().filter(|it| it.is_type) {
            let files = files_by_name.entry(&definition.name).or_default();
            files.push(format!("src/{}", module.file));
        }
    }
    files_by_name
        .into_iter()
        .filter(|(_, files)| files.len() > 1)
        .map(|(name, files)| format!("{name} is defined in {}", files.join(", ")))
        .collect()
}

/// Uses of `unsafe` and of the Linux-only crates outside the module `allowed`. Test code counts too.
pub fn platform_code_outside(tree: &SourceTree, allowed: &str) -> Vec<String> {
    let mut violations = BTreeSet::new();
    for (file, text) in &tree.files {
        if first_component(file) == allowed {
            continue;
        }
        for pair in tokens::flatten(text.parse().unwrap()).windows(2) {
            let is_platform_code = match pair[0].as_str() {
                "unsafe" => true,
                "libc" | "nix" | "landlock" => pair[1] == "::",
                _ => false,
            };
            if is_platform_code {
                violations.insert(format!("src/{file} uses {}", pair[0]));
            }
        }
    }
    Vec::from_iter(violations)
}

/// `store` for both `store.rs` and `store/log.rs`.
fn first_component(file: &str) -> &str {
    file.split(['/', '.']).next().unwrap()
}
