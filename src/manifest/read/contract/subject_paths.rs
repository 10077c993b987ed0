//! Fills in `{subject}` and `{name}` in the paths of a contract that many subjects share.

use crate::manifest::{
    diagnostic::Diagnostic,
    parse::tree::{Node, NodeKind},
    paths,
    read::{
        subject_names::{SubjectNames, contract_paths},
        suite_patterns::absent_file,
    },
};

/// Says whether there was anything to fill in. It fails where that cannot be done, or a case file is then absent.
pub fn fill_subject_paths(
    root: &std::path::Path,
    contract: &mut Node,
    names: Option<&SubjectNames>,
) -> Result<bool, Diagnostic> {
    let mut is_filled = false;
    for node in contract_paths(contract) {
        let Some(names) = names else {
            let message = "this path is for the suite's subject, and a suite that uses it has none or several";
            let help = "give that suite one `subject`, or remove its `id` to get a suite for each";
            return Err(Diagnostic::new(&node.place, message, help));
        };
        let written = node.to_text();
        let path = names.fill(&written);
        let is_glob = paths::is_glob(&written.replace("{subject}", "").replace("{name}", ""));
        if !is_glob && !root.join(&path).exists() {
            return Err(absent_file(&names.path, &path, &node.place));
        }
        node.kind = NodeKind::Text(path);
        is_filled = true;
    }
    Ok(is_filled)
}
