//! Reads the `files` of a row of a skill's `evals.json`.

use serde_json::{Map, Value, json};

use super::{draft::ContractDraft, named_files::FilesAudience};
use crate::{
    format::{Files, Place},
    globs::normalize_path,
    manifest::{parse::tree::Node, paths, suggest::quoted},
};

/// Gives the folder of the skill, which holds the case file either itself or in a folder named `evals`.
pub fn skill_folder(case_file: &str) -> String {
    let folder = normalize_path(&format!("{case_file}/.."));
    if folder.rsplit('/').next() == Some("evals") {
        normalize_path(&format!("{folder}/.."))
    } else {
        folder
    }
}

/// Views a list as its items, null as none, and anything else as a list of one.
pub fn as_items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        _ => std::slice::from_ref(value),
    }
}

/// Each file is a path or a `{ path, content }`, and appears in the workspace at that path.
pub fn read_skill_files(draft: &mut ContractDraft, listed: &Value, place: &Place) -> Files {
    let mut on_disk = Vec::new();
    let mut inline = Files::new();
    for item in as_items(listed).iter().filter(|item| !item.is_null()) {
        match (item.as_str().or(item["path"].as_str()), &item["content"]) {
            (Some(path), Value::Null) => on_disk.push(path),
            (Some(path), Value::String(content)) => {
                if let Some(path) = draft.reader.path_below_root(path, place) {
                    inline.insert(path, draft.files.attach_inline(&place.file, content));
                }
            }
            _ => {
                let message = format!("{} in `files` is not a file", quoted(&item.to_string()));
                let help = "give a path from the skill's folder, or { \"path\": …, \"content\": … } with two strings";
                draft.reader.error(place, message, help);
            }
        }
    }
    let mut files = attach(draft, &on_disk, place, FilesAudience::Target);
    files.extend(inline);
    files
}

/// Gives a command those of the skill's files that it names, so that it finds them as it would in the skill's folder.
pub fn files_named_by(draft: &mut ContractDraft, command: &str, place: &Place) -> Files {
    let skill = draft.reader.root.join(skill_folder(&place.file));
    let words = shlex::split(command).unwrap_or_default();
    let mut named: Vec<_> = words.iter().map(String::as_str).collect();
    named.retain(|word| paths::within_root(word).is_ok_and(|path| skill.join(path).is_file()));
    attach(draft, &named, place, FilesAudience::VerifyProgram)
}

fn attach(
    draft: &mut ContractDraft,
    listed: &[&str],
    place: &Place,
    audience: FilesAudience,
) -> Files {
    let mut sources = Map::new();
    for path in listed {
        let source = source_of(draft, path, &place.file);
        let destination = paths::within_root(path).unwrap_or_else(|_| source.clone());
        // Anything outside `evals` is part of the skill, which would not work without it.
        if !source.split('/').any(|folder| folder == "evals") {
            draft.files.keep_in_workspace(source.clone());
        }
        sources.insert(destination, source.into());
    }
    let table = Node::from_json(json!({ "files": sources }), place);
    draft
        .files
        .read_files_table(&mut draft.reader, table.entries("files"), audience)
}

/// A path starts at the skill's folder, or else at that of the case file.
fn source_of(draft: &ContractDraft, path: &str, case_file: &str) -> String {
    let exists = |source: &str| draft.reader.root.join(source).exists();
    let in_skill = normalize_path(&format!("./{}/{path}", skill_folder(case_file)));
    let beside = normalize_path(&format!("./{case_file}/../{path}"));
    if !exists(&in_skill) && exists(&beside) {
        beside
    } else {
        in_skill
    }
}
