//! Reads one folder that an entry of `cases` names.

use std::path::Path;

use super::{
    case::read_case,
    conditions::CaseFolder,
    folders::{
        CASE_FILE, GRADERS_FOLDER, PROMPT_FILE, RESULTS_FOLDER, enclosing_plugin, is_case,
        last_part, names_in, subfolders, suite_folder,
    },
};
use crate::{
    format::Place,
    manifest::{
        parse::tree::Node,
        read::{contract::draft::ContractDraft, reader::Reader},
        suggest::quoted,
    },
};

/// The keys of an entry of `cases` that mean something for a folder.
const ENTRY_KEYS: [&str; 3] = ["path", "split", "tags"];

/// `pattern` is the entry's tidy path or glob.
pub fn read_plugin_evals(draft: &mut ContractDraft, entry: &Node, pattern: &str, folder: &str) {
    let place = entry.place_of("path");
    for key in entry.as_entries() {
        if !ENTRY_KEYS.contains(&key.key.as_str()) {
            let message = format!("{} is only for files of rows", quoted(&key.key));
            draft.reader.error(&key.place, message, "remove it");
        }
    }
    let Some(folder) = draft.reader.path_below_root(folder, place) else {
        return;
    };
    let root = draft.reader.root;
    let suite = suite_folder(root, &folder);
    let plugin = enclosing_plugin(root, &suite);
    let mut material = Vec::new();
    list_material(draft, &suite, &suite, &mut material);
    let mut cases = Vec::new();
    find_cases(&mut draft.reader, &folder, place, &mut cases);
    for path in &cases {
        let case = CaseFolder {
            path,
            suite: &suite,
            plugin: plugin.as_deref(),
            material: &material,
        };
        // The cases of several plugins may have the same names.
        let is_among_several = !Path::new(pattern).starts_with(&suite);
        let prefix = match &plugin {
            Some(plugin) if is_among_several && !plugin.is_empty() => {
                format!("{}/", last_part(plugin))
            }
            _ => String::new(),
        };
        read_case(draft, &case, &prefix);
    }
}

fn find_cases(reader: &mut Reader, folder: &str, entry: &Place, cases: &mut Vec<String>) {
    let on_disk = reader.root.join(folder);
    if is_case(&on_disk) {
        cases.push(folder.into());
        return;
    }
    let has_graders =
        on_disk.join(GRADERS_FOLDER).is_dir() && !is_case(&on_disk.join(GRADERS_FOLDER));
    if on_disk.join("case.yml").exists()
        || (has_graders && subfolders(&on_disk).is_ok_and(|all| all.len() == 1))
    {
        let message = format!("{} looks like a case, and is none", quoted(folder));
        reader.error(entry, message, "give it a `prompt.md` or a `case.yaml`");
    }
    match subfolders(&on_disk) {
        Ok(names) => {
            for name in names {
                find_cases(reader, &format!("{folder}/{name}"), entry, cases);
            }
        }
        Err(error) => reader.report_unreadable(folder, entry, &error),
    }
}

/// Withholds every file of the suite, and lists those that a scaffold may use: all but the checks and the reports.
fn list_material(draft: &mut ContractDraft, suite: &str, folder: &str, material: &mut Vec<String>) {
    let root = draft.reader.root;
    let is_in_case = is_case(&root.join(folder));
    for name in names_in(&root.join(folder)).unwrap_or_default() {
        let path = format!("{folder}/{name}");
        let on_disk = root.join(&path);
        let is_check = is_in_case && [PROMPT_FILE, CASE_FILE, GRADERS_FOLDER].contains(&&*name);
        if is_check || (folder == suite && name == RESULTS_FOLDER) {
            draft.files.withhold(path);
        } else if on_disk.is_dir() && !on_disk.is_symlink() {
            list_material(draft, suite, &path, material);
        } else {
            material.push(path.clone());
            draft.files.withhold(path);
        }
    }
}
