//! Follows each path in a crate, through imports and re-exports, to the file that defines the item.
//!
//! There is no type inference, so a method call leads nowhere, and `Type::method` leads to the file of the type.

use std::collections::{BTreeMap, BTreeSet};

use crate::modules::{Segments, SourceTree, joined};

/// One file's use of something in the crate.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependency {
    pub from: String,
    pub to: String,
    pub kind: DependencyKind,
    pub item: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DependencyKind {
    /// `from` imports or mentions an item that `to` defines.
    Import,
    /// `from` only re-exports the item, or only names the module on the way to an item.
    Reference,
}

/// What a name stands for. One name can stand for both, as with `mod run` beside `fn run`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Module(Segments),
    Item { module: Segments, name: String },
}

pub fn dependencies(tree: &SourceTree) -> BTreeSet<Dependency> {
    let mut resolver = Resolver {
        tree,
        resolved_uses: BTreeMap::new(),
    };
    let mut found = BTreeSet::new();
    for (scope, module) in &tree.modules {
        for import in &module.uses {
            // Where a `use` names both a module and a function, only the code shows whether the function is needed.
            let targets = resolver.resolve(scope, &import.path);
            let names_module = targets.iter().any(|it| matches!(it, Target::Module(_)));
            let kind = if import.is_public || names_module {
                DependencyKind::Reference
            } else {
                DependencyKind::Import
            };
            found.extend(resolver.dependencies_of(scope, &import.path, kind));
        }
        for path in &module.mentions {
            found.extend(resolver.dependencies_of(scope, path, DependencyKind::Import));
        }
    }
    found.retain(|dependency| dependency.from != dependency.to);
    found
}

struct Resolver<'a> {
    tree: &'a SourceTree,
    /// What each `use` stands for, by its module and path. One that is being resolved stands for nothing, since
    /// `use run::run` leads back to itself.
    resolved_uses: BTreeMap<(Segments, Segments), BTreeSet<Target>>,
}

impl Resolver<'_> {
    /// The dependencies on the item at the end of `path`, and on each module along it.
    fn dependencies_of(
        &mut self,
        scope: &[String],
        path: &[String],
        kind: DependencyKind,
    ) -> Vec<Dependency> {
        let mut found = Vec::new();
        for length in 1..=path.len() {
            let is_whole = length == path.len();
            for target in self.resolve(scope, &path[..length]) {
                let (module, kind) = match &target {
                    Target::Item { module, .. } if is_whole => (module, kind),
                    Target::Item { .. } => continue,
                    // A single word in code is a value or a type, even where a module has the same name.
                    Target::Module(_) if path.len() == 1 && kind == DependencyKind::Import => {
                        continue;
                    }
                    Target::Module(module) => (module, DependencyKind::Reference),
                };
                found.push(Dependency {
                    from: self.tree.modules[scope].file.clone(),
                    to: self.tree.modules[module].file.clone(),
                    kind,
                    item: match &target {
                        Target::Item { name, .. } => name.clone(),
                        Target::Module(module) => module.join("::"),
                    },
                });
            }
        }
        found
    }

    /// What `path` stands for in the module `scope`. Paths into other crates stand for nothing.
    fn resolve(&mut self, scope: &[String], path: &[String]) -> BTreeSet<Target> {
        let mut targets = BTreeSet::from([Target::Module(scope.to_vec())]);
        for segment in path {
            let module = targets.iter().find_map(|target| match target {
                Target::Module(module) => Some(module.clone()),
                Target::Item { .. } => None,
            });
            let Some(module) = module else {
                // The rest of the path is a variant or a method of a type. No path goes on past a function.
                targets.retain(|target| match target {
                    Target::Item { name, .. } => name.starts_with(char::is_uppercase),
                    Target::Module(_) => false,
                });
                break;
            };
            targets = match segment.as_str() {
                "crate" => BTreeSet::from([Target::Module(Vec::new())]),
                "self" => BTreeSet::from([Target::Module(module)]),
                "super" => BTreeSet::from([Target::Module(module[..module.len() - 1].to_vec())]),
                name => self.look_up(&module, name, scope, &mut BTreeSet::new()),
            };
        }
        targets
    }

    /// What `name` stands for in `module`, as seen from the module `viewer`.
    ///
    /// Globs can lead in a circle, so `searched` holds the modules that this look-up has been through.
    fn look_up(
        &mut self,
        module: &[String],
        name: &str,
        viewer: &[String],
        searched: &mut BTreeSet<Segments>,
    ) -> BTreeSet<Target> {
        if !searched.insert(module.to_vec()) {
            return BTreeSet::new();
        }
        let mut targets = self.defined_in(module, name, viewer);
        // An item or a named import hides what a glob brings.
        let mut hides_globs = targets.iter().any(|it| matches!(it, Target::Item { .. }));
        let mut globs = Vec::new();
        for import in &self.tree.modules[module].uses {
            if !import.is_public && !viewer.starts_with(module) {
                continue;
            }
            match &import.name {
                Some(imported) if imported == name => {
                    hides_globs = true;
                    targets.extend(self.resolve_use(module, &import.path));
                }
                Some(_) => {}
                None => globs.push(&import.path),
            }
        }
        if hides_globs {
            return targets;
        }
        for glob in globs {
            for source in self.resolve_use(module, glob) {
                if let Target::Module(source) = source {
                    targets.extend(self.look_up(&source, name, module, searched));
                }
            }
        }
        targets
    }

    fn resolve_use(&mut self, module: &[String], path: &[String]) -> BTreeSet<Target> {
        let key = (module.to_vec(), path.to_vec());
        if let Some(known) = self.resolved_uses.get(&key) {
            return known.clone();
        }
        self.resolved_uses.insert(key.clone(), BTreeSet::new());
        let targets = self.resolve(module, path);
        self.resolved_uses.insert(key, targets.clone());
        targets
    }

    fn defined_in(&self, module: &[String], name: &str, viewer: &[String]) -> BTreeSet<Target> {
        let mut targets = BTreeSet::new();
        let child = joined(module, name);
        if self.tree.modules.contains_key(&child) {
            targets.insert(Target::Module(child));
        }
        for definition in &self.tree.modules[module].definitions {
            if definition.name == name && (definition.is_public || viewer.starts_with(module)) {
                targets.insert(Target::Item {
                    module: module.to_vec(),
                    name: name.to_owned(),
                });
            }
        }
        targets
    }
}
