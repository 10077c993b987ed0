//! `{subject}` and `{name}`, with which one text can speak of each of many subjects.

use crate::manifest::{
    parse::tree::{Node, NodeKind, TableEntry},
    skill::SKILL_FILE,
};

pub const NAME: &str = "{name}";
const SUBJECT: &str = "{subject}";

/// What the placeholders stand for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SubjectNames {
    /// The subject's path. For a `SKILL.md` it is that of the skill's folder.
    pub path: String,
    /// Its last part, less the extension of a file and whatever a suite's id cannot hold.
    pub name: String,
}

impl SubjectNames {
    pub fn of(root: &std::path::Path, subject: &str) -> Self {
        let path = match subject.rsplit_once('/') {
            Some((folder, SKILL_FILE)) => folder,
            None if subject == SKILL_FILE || subject.is_empty() => ".",
            _ => subject,
        };
        let location = root.join(path);
        let last_part = if location.is_file() {
            location.file_stem()
        } else {
            location.file_name()
        };
        let name = last_part.unwrap_or_default().to_string_lossy();
        let name = name.replace(|c: char| !c.is_alphanumeric() && !"_.".contains(c), "-");
        Self {
            path: path.into(),
            name: name.trim_start_matches(['-', '_', '.']).into(),
        }
    }

    pub fn fill(&self, text: &str) -> String {
        // The name has no braces, so what it puts in cannot be taken for the other placeholder.
        text.replace(NAME, &self.name).replace(SUBJECT, &self.path)
    }

    /// A copy of `node` with every string filled in.
    pub fn fill_all(&self, node: &Node) -> Node {
        let kind = match &node.kind {
            NodeKind::Null => NodeKind::Null,
            NodeKind::Invalid => NodeKind::Invalid,
            NodeKind::Bool(boolean) => NodeKind::Bool(*boolean),
            NodeKind::Number(number) => NodeKind::Number(number.clone()),
            NodeKind::Text(text) => NodeKind::Text(self.fill(text)),
            NodeKind::List(items) => {
                NodeKind::List(items.iter().map(|item| self.fill_all(item)).collect())
            }
            NodeKind::Table(entries) => {
                let entries = entries.iter().map(|entry| TableEntry {
                    key: entry.key.clone(),
                    place: entry.place.clone(),
                    value: self.fill_all(&entry.value),
                });
                NodeKind::Table(entries.collect())
            }
        };
        Node {
            place: node.place.clone(),
            kind,
        }
    }
}

pub fn has_placeholder(text: &str) -> bool {
    text.contains(NAME) || text.contains(SUBJECT)
}

/// The value at `key` of a table, to be changed.
pub fn value_mut<'a>(table: &'a mut Node, key: &str) -> Option<&'a mut Node> {
    let NodeKind::Table(entries) = &mut table.kind else {
        return None;
    };
    let entry = entries.iter_mut().find(|entry| entry.key == key)?;
    Some(&mut entry.value)
}

pub fn set_value(table: &mut Node, key: &str, value: Node) {
    if let Some(old) = value_mut(table, key) {
        *old = value;
    } else if let NodeKind::Table(entries) = &mut table.kind {
        entries.push(TableEntry {
            key: key.into(),
            place: value.place.clone(),
            value,
        });
    }
}

/// The strings of a contract that may have placeholders: the paths of its case files and of the files that its probes
/// edit. Everything else there is the user's text.
pub fn contract_paths(contract: &mut Node) -> Vec<&mut Node> {
    let NodeKind::Table(entries) = &mut contract.kind else {
        return Vec::new();
    };
    let mut paths = Vec::new();
    for entry in entries {
        let key = match entry.key.as_str() {
            "cases" => "path",
            "probe" => "file",
            _ => continue,
        };
        for item in items_mut(&mut entry.value) {
            if item.is_table() {
                paths.extend(value_mut(item, key));
            } else {
                paths.push(item);
            }
        }
    }
    paths.retain(|path| path.as_text().is_some_and(has_placeholder));
    paths
}

fn items_mut(node: &mut Node) -> &mut [Node] {
    if !matches!(node.kind, NodeKind::List(_)) {
        return std::slice::from_mut(node);
    }
    match &mut node.kind {
        NodeKind::List(items) => items,
        _ => &mut [],
    }
}
