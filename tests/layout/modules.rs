//! Parses a crate's files into modules: what each defines, imports and mentions. Test code is left out.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{
    Attribute, ImplItem, Item, Meta, Token, UseTree, Visibility,
    punctuated::Punctuated,
    visit::{self, Visit},
};

use crate::tokens;

/// The names in a path, such as `["crate", "store", "Log"]`.
pub type Segments = Vec<String>;

pub struct SourceTree {
    /// The text of every Rust file, by its path under `src`.
    pub files: BTreeMap<String, String>,
    /// Every module that `lib.rs` leads to, by its path. The crate root has the empty path.
    pub modules: BTreeMap<Segments, Module>,
}

/// One module. A function's own items and `use` lines count as its module's.
#[derive(Default)]
pub struct Module {
    pub file: String,
    /// The items other than modules.
    pub definitions: Vec<Definition>,
    pub uses: Vec<Use>,
    /// The paths in the code, outside `use` lines.
    pub mentions: BTreeSet<Segments>,
}

pub struct Definition {
    pub name: String,
    pub is_type: bool,
    pub is_public: bool,
}

pub struct Use {
    pub path: Segments,
    /// The name that it brings into scope, or `None` for a glob.
    pub name: Option<String>,
    pub is_public: bool,
}

impl SourceTree {
    pub fn read(folder: &str) -> Self {
        let mut files = BTreeMap::new();
        read_rust_files(Path::new(folder), Path::new(folder), &mut files);
        Self::parse(files)
    }

    pub fn parse(files: BTreeMap<String, String>) -> Self {
        let mut tree = Self {
            files,
            modules: BTreeMap::new(),
        };
        tree.add_file(&[], "lib.rs");
        tree
    }

    fn add_file(&mut self, path: &[String], file: &str) {
        let syntax = syn::parse_file(&self.files[file])
            .unwrap_or_else(|error| panic!("src/{file}: {error}"));
        if !is_test_only(&syntax.attrs) {
            self.add_module(path, file, &syntax.items);
        }
    }

    fn add_module(&mut self, path: &[String], file: &str, items: &[Item]) {
        let mut collector = Collector::default();
        collector.module.file = file.to_owned();
        for item in items {
            match item {
                Item::Mod(child) => self.add_child(path, file, child),
                _ => collector.visit_item(item),
            }
        }
        self.modules.insert(path.to_vec(), collector.module);
    }

    fn add_child(&mut self, parent: &[String], parent_file: &str, child: &syn::ItemMod) {
        if is_test_only(&child.attrs) {
            return;
        }
        let path = joined(parent, &child.ident.to_string());
        if let Some((_, items)) = &child.content {
            self.add_module(&path, parent_file, items);
            return;
        }
        let stem = path.join("/");
        let file = [format!("{stem}.rs"), format!("{stem}/mod.rs")]
            .into_iter()
            .find(|file| self.files.contains_key(file))
            .unwrap_or_else(|| panic!("src/{parent_file} declares {stem}, which has no file"));
        self.add_file(&path, &file);
    }
}

pub fn joined(path: &[String], name: &str) -> Segments {
    let mut path = path.to_vec();
    path.push(name.to_owned());
    path
}

fn read_rust_files(root: &Path, folder: &Path, files: &mut BTreeMap<String, String>) {
    let entries =
        fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    for entry in entries {
        let path = entry.unwrap().path();
        if path.is_dir() {
            read_rust_files(root, &path, files);
        } else if path.extension().is_some_and(|ending| ending == "rs") {
            let name = path.strip_prefix(root).unwrap().display().to_string();
            files.insert(name, fs::read_to_string(&path).unwrap());
        }
    }
}

/// Fills in one module while walking its items.
#[derive(Default)]
struct Collector {
    module: Module,
    /// The variables bound so far in the current item. They hide items of the same name.
    variables: BTreeSet<String>,
}

impl Collector {
    fn define(&mut self, name: &syn::Ident, visibility: &Visibility, item: &Item) {
        self.module.definitions.push(Definition {
            name: name.to_string(),
            is_type: matches!(
                item,
                Item::Struct(_) | Item::Enum(_) | Item::Union(_) | Item::Trait(_) | Item::Type(_)
            ),
            is_public: is_public(visibility),
        });
    }

    fn mention(&mut self, path: Segments) {
        let is_variable = path.len() == 1 && self.variables.contains(&path[0]);
        if !is_variable {
            self.module.mentions.insert(path);
        }
    }

    fn add_uses(&mut self, prefix: &[String], tree: &UseTree, visibility: &Visibility) {
        let (mut path, rename) = match tree {
            UseTree::Path(step) => {
                let prefix = joined(prefix, &step.ident.to_string());
                return self.add_uses(&prefix, &step.tree, visibility);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_uses(prefix, tree, visibility);
                }
                return;
            }
            UseTree::Glob(_) => (prefix.to_vec(), None),
            UseTree::Name(leaf) => (joined(prefix, &leaf.ident.to_string()), None),
            UseTree::Rename(leaf) => (
                joined(prefix, &leaf.ident.to_string()),
                Some(leaf.rename.to_string()),
            ),
        };
        if path.len() > 1 {
            path.pop_if(|last| last == "self");
        }
        let name = match tree {
            UseTree::Glob(_) => None,
            _ => rename.or(path.last().cloned()),
        };
        self.module.uses.push(Use {
            path,
            name,
            is_public: is_public(visibility),
        });
    }
}

impl Visit<'_> for Collector {
    fn visit_item(&mut self, item: &Item) {
        if is_test_only(attributes(item)) {
            return;
        }
        match item {
            Item::Use(it) => self.add_uses(&[], &it.tree, &it.vis),
            Item::Const(it) => self.define(&it.ident, &it.vis, item),
            Item::Enum(it) => self.define(&it.ident, &it.vis, item),
            Item::Fn(it) => self.define(&it.sig.ident, &it.vis, item),
            Item::Static(it) => self.define(&it.ident, &it.vis, item),
            Item::Struct(it) => self.define(&it.ident, &it.vis, item),
            Item::Trait(it) => self.define(&it.ident, &it.vis, item),
            Item::Type(it) => self.define(&it.ident, &it.vis, item),
            Item::Union(it) => self.define(&it.ident, &it.vis, item),
            Item::Macro(syn::ItemMacro {
                ident: Some(name), ..
            }) => self.define(name, &Visibility::Inherited, item),
            _ => {}
        }
        let outer = std::mem::take(&mut self.variables);
        visit::visit_item(self, item);
        self.variables = outer;
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        let test_only = match item {
            ImplItem::Const(it) => is_test_only(&it.attrs),
            ImplItem::Fn(it) => is_test_only(&it.attrs),
            _ => false,
        };
        if !test_only {
            self.variables.clear();
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        let name = pattern.ident.to_string();
        // A capital marks a constant or a variant, which the pattern matches and does not bind.
        if name.starts_with(char::is_uppercase) {
            self.mention(vec![name]);
        } else {
            self.variables.insert(name);
        }
        visit::visit_pat_ident(self, pattern);
    }

    /// The path in `pub(in crate::x)` imports nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            let names = path.segments.iter().map(|part| part.ident.to_string());
            self.mention(names.collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        for path in tokens::paths(call.tokens.clone()) {
            self.mention(path);
        }
        for name in tokens::defined_types(call.tokens.clone()) {
            self.module.definitions.push(Definition {
                name,
                is_type: true,
                is_public: true,
            });
        }
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        let Meta::List(list) = &attribute.meta else {
            return;
        };
        let mut paths = tokens::paths(list.tokens.clone());
        // A single word is one of the attribute's own keys.
        paths.retain(|path| path.len() > 1);
        if list.path.is_ident("serde") || list.path.is_ident("schemars") {
            paths.extend(tokens::quoted_paths(list.tokens.clone()));
        }
        self.module.mentions.extend(paths);
    }
}

fn is_public(visibility: &Visibility) -> bool {
    !matches!(visibility, Visibility::Inherited)
}

fn attributes(item: &Item) -> &[Attribute] {
    match item {
        Item::Const(it) => &it.attrs,
        Item::Enum(it) => &it.attrs,
        Item::Fn(it) => &it.attrs,
        Item::Impl(it) => &it.attrs,
        Item::Macro(it) => &it.attrs,
        Item::Mod(it) => &it.attrs,
        Item::Static(it) => &it.attrs,
        Item::Struct(it) => &it.attrs,
        Item::Trait(it) => &it.attrs,
        Item::Type(it) => &it.attrs,
        Item::Union(it) => &it.attrs,
        Item::Use(it) => &it.attrs,
        _ => &[],
    }
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        let path = attribute.path();
        path.is_ident("test")
            || path.is_ident("cfg") && attribute.parse_args().is_ok_and(|it| requires_test(&it))
    })
}

/// Whether a `cfg` condition can hold only in a test build.
fn requires_test(condition: &Meta) -> bool {
    match condition {
        Meta::Path(name) => name.is_ident("test") || name.is_ident("doctest"),
        Meta::List(list) if list.path.is_ident("all") => list
            .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
            .is_ok_and(|parts| parts.iter().any(requires_test)),
        _ => false,
    }
}
