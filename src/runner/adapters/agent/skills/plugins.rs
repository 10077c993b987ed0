//! Finds the Claude Code plugins that a subject is, holds or is part of.

use std::path::Path;

use serde_json::Value;

use crate::{globs::normalize_path, sandbox::FileTree};

pub const PLUGIN_FILE: &str = ".claude-plugin/plugin.json";
/// Where a plugin has its parts, unless its file names other places too.
const PARTS: [&str; 6] = [
    "skills",
    "commands",
    "agents",
    "hooks",
    ".mcp.json",
    ".claude-plugin",
];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Plugin {
    /// Its folder in the project, which is empty for the root.
    pub folder: String,
    /// The project's paths of its parts.
    parts: Vec<String>,
    /// Those of them that are skills, or folders of skills.
    skill_places: Vec<String>,
}

impl Plugin {
    fn at(tree: &FileTree, folder: &Path) -> Option<Self> {
        let text = tree
            .text(&folder.join(PLUGIN_FILE).to_string_lossy())
            .ok()?;
        // A broken file is the CLI's to complain of.
        let settings: Value = serde_json::from_str(&text).unwrap_or_default();
        let places = |part: &str| {
            let named = &settings[part];
            let listed = named
                .as_array()
                .map_or(std::slice::from_ref(named), Vec::as_slice);
            let paths = listed.iter().filter_map(Value::as_str).chain([part]);
            Vec::from_iter(paths.map(|path| normalize_path(&folder.join(path).to_string_lossy())))
        };
        Some(Self {
            folder: folder.to_string_lossy().into(),
            parts: PARTS.into_iter().flat_map(places).collect(),
            skill_places: places("skills"),
        })
    }

    /// Whether the CLI finds the skill in this folder by loading the plugin.
    pub fn provides(&self, skill: &str) -> bool {
        let skill = Path::new(skill);
        let mut places = self.skill_places.iter().map(Path::new);
        places.any(|place| skill == place || skill.parent() == Some(place))
    }
}

/// A part need not exist, so that an arm without one skill still has the rest of its plugin.
pub fn plugins_of_subject(tree: &FileTree, subject: &Path) -> Vec<Plugin> {
    for folder in subject.ancestors() {
        if let Some(plugin) = Plugin::at(tree, folder)
            && (folder == subject || plugin.parts.iter().any(|part| subject.starts_with(part)))
        {
            return vec![plugin];
        }
    }
    tree.paths()
        .filter_map(|path| {
            Some(Path::new(
                path.strip_suffix(PLUGIN_FILE)?.strip_suffix('/')?,
            ))
        })
        .filter(|folder| folder.starts_with(subject))
        .filter_map(|folder| Plugin::at(tree, folder))
        .collect()
}
