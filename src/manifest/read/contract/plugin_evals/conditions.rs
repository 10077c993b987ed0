//! Reads the conditions under which a case runs.

use std::{path::Path, time::Duration};

use crate::{
    format::{Place, PluginEval, Scaffold},
    globs::normalize_path,
    layer::Layer,
    manifest::{
        parse::tree::Node,
        paths,
        read::{contract::draft::ContractDraft, reader::Reader},
        suggest::quoted,
        tool_grants::{split_rules, tool_of_rule},
    },
};

const DEFAULT_MAX_TURNS: u32 = 10;

/// Where a case lies. Paths start from the project's root.
pub struct CaseFolder<'a> {
    pub path: &'a str,
    pub suite: &'a str,
    pub plugin: Option<&'a str>,
    /// The suite's files that a scaffold may use.
    pub material: &'a [String],
}

impl CaseFolder<'_> {
    /// Gives the path from the root of a file or folder that the case names.
    pub fn resolve(&self, reader: &mut Reader, written: &str, place: &Place) -> Option<String> {
        let path = normalize_path(&format!("{}/{written}", self.path));
        let problem = if written.starts_with('/') || !Path::new(&path).starts_with(self.suite) {
            "lies outside the suite"
        } else if !reader.root.join(&path).exists() {
            "does not exist"
        } else {
            return Some(path);
        };
        let help = "give a path from the case's own folder";
        reader.error(place, format!("{} {problem}", quoted(written)), help);
        None
    }
}

/// A case's keys, which the front matter of `prompt.md` overrides one by one.
pub struct CaseKeys {
    pub front_matter: Node,
    pub yaml: Node,
}

impl CaseKeys {
    /// The table to read `key` from.
    pub fn table(&self, key: &str) -> &Node {
        let nested = ["execution", "context"].map(|name| self.yaml.get(name));
        let mut tables = [&self.front_matter]
            .into_iter()
            .chain(nested.into_iter().flatten());
        tables.find(|table| table.has(key)).unwrap_or(&self.yaml)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.table(key).get(key)
    }

    pub fn number(&self, key: &str) -> Option<u32> {
        Some(self.get(key)?.as_number()? as u32)
    }
}

pub fn read_conditions(
    draft: &mut ContractDraft,
    keys: &CaseKeys,
    folder: &CaseFolder,
) -> PluginEval {
    let reader = &mut draft.reader;
    check_supported(reader, keys);
    let seconds = keys.number("timeout_seconds");
    let mut conditions = PluginEval {
        max_turns: keys.number("max_turns").unwrap_or(DEFAULT_MAX_TURNS),
        timeout: seconds.map(|seconds| Duration::from_secs(seconds.into())),
        allowed_tools: read_tools(keys, "allowed_tools"),
        disallowed_tools: read_tools(keys, "disallowed_tools"),
        append_system_prompt: keys.get("append_system_prompt").map(Node::to_text),
        ..PluginEval::default()
    };
    for entry in keys.table("env").entries("env") {
        let is_plain = |letter: char| matches!(letter, 'A'..='Z' | '0'..='9' | '_');
        if !entry.key.starts_with("EVAL_") || !entry.key.chars().all(is_plain) {
            let message = format!("a case cannot set the variable {}", quoted(&entry.key));
            let help = "name it `EVAL_…` in capitals, or set it in the runner's `env`";
            reader.error(&entry.place, message, help);
        }
        conditions
            .env
            .insert(entry.key.clone(), entry.value.to_text());
    }
    read_context(draft, keys, folder, &mut conditions);
    conditions
}

fn read_tools(keys: &CaseKeys, key: &str) -> Vec<String> {
    let lists = keys.table(key).strings(key);
    lists.iter().flat_map(|list| split_rules(list)).collect()
}

fn check_supported(reader: &mut Reader, keys: &CaseKeys) {
    if let Some(version) = keys.get("schema_version")
        && version.to_text().split('.').next() != Some("1")
    {
        let message = format!("unknown `schema_version` {}", quoted(&version.to_text()));
        reader.error(&version.place, message, "trialrun reads version \"1.1\"");
    }
    let help = "remove it, or run this case with `claude plugin eval`";
    for key in ["artifact_publish", "growthbook_overrides"] {
        let table = keys.table(key);
        if table.boolean(key) == Some(true) || !table.entries(key).is_empty() {
            let message = format!("trialrun cannot give a case `{key}`");
            reader.error(table.place_of(key), message, help);
        }
    }
    let rules = read_tools(keys, "allowed_tools");
    if rules.iter().any(|rule| tool_of_rule(rule) == "WebSearch") {
        let place = keys.table("allowed_tools").place_of("allowed_tools");
        let message = "trialrun cannot grant `WebSearch`, which would get past its confinement";
        reader.error(place, message, help);
    }
}

/// Reads the keys that name files, and attaches those.
fn read_context(
    draft: &mut ContractDraft,
    keys: &CaseKeys,
    folder: &CaseFolder,
    conditions: &mut PluginEval,
) {
    let mut attached = Vec::new();
    if let Some(script) = attach(draft, keys, "scaffold_script", folder).pop() {
        let place = keys.table("scaffold_script").place_of("scaffold_script");
        for path in folder.material {
            // A link that leads nowhere is of no use to a script.
            if draft.reader.root.join(path).exists() {
                draft.files.attach(&mut draft.reader, path, place);
            }
        }
        attached.push(folder.suite.to_owned());
        conditions.scaffold = Some(Scaffold {
            script,
            suite_folder: folder.suite.into(),
            plugin_folder: folder.plugin.map(String::from),
        });
    }
    conditions.history_file = attach(draft, keys, "history_file", folder).pop();
    conditions.add_dirs = attach(draft, keys, "add_dirs", folder);
    attached.extend(conditions.shown_paths().cloned());

    let mut files = Layer::default();
    for path in &attached {
        for (suffix, file) in paths::at_or_below(&draft.files.attachments.0, path) {
            files.0.insert(format!("{path}{suffix}"), file.clone());
        }
    }
    conditions.files_digest = (!files.is_empty()).then(|| files.digest());
}

fn attach(
    draft: &mut ContractDraft,
    keys: &CaseKeys,
    key: &str,
    folder: &CaseFolder,
) -> Vec<String> {
    let mut attached = Vec::new();
    for (written, place) in keys.table(key).texts_with_places(key) {
        let reader = &mut draft.reader;
        let Some(path) = folder.resolve(reader, written, place) else {
            continue;
        };
        let wants_folder = key == "add_dirs";
        if reader.root.join(&path).is_dir() != wants_folder {
            let wanted = if wants_folder { "folder" } else { "file" };
            let message = format!("{} is not a {wanted}", quoted(written));
            reader.error(place, message, format!("name a {wanted} in `{key}`"));
            continue;
        }
        attached.extend(draft.files.attach(reader, &path, place));
        // What the agent is given must not hold the graders.
        if key != "scaffold_script" {
            draft.files.given_to_target.insert(path, place.clone());
        }
    }
    attached
}
