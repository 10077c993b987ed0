//! Reads the contract's own `files`, which every case gets.

use super::{draft::ContractDraft, named_files::FilesAudience};
use crate::{
    format::Files,
    layer::Layer,
    manifest::{parse::tree::Node, paths},
};

/// Adds them to the `files` of each case, whose own version of a file wins.
pub fn give_files_to_every_case(draft: &mut ContractDraft, tree: &Node) {
    let entries = tree.entries("files");
    let shared = draft
        .files
        .read_files_table(&mut draft.reader, entries, FilesAudience::Target);
    if shared.is_empty() {
        return;
    }
    let attachments = &draft.files.attachments;
    for case in &mut draft.contract.cases {
        if case.files.is_empty() {
            case.files = shared.clone();
            continue;
        }
        // Two folders may have the same destination, which a table can hold only once.
        let mut files = file_by_file(&shared, attachments);
        files.extend(file_by_file(&case.files, attachments));
        case.files = files;
    }
}

fn file_by_file(files: &Files, attachments: &Layer) -> Files {
    let mut single = Files::new();
    for (destination, source) in files {
        for (suffix, _) in paths::at_or_below(&attachments.0, source) {
            let path = format!("{destination}{suffix}");
            single.insert(
                path.trim_start_matches('/').into(),
                format!("{source}{suffix}"),
            );
        }
    }
    single
}
