//! The text of a bundle's prompt: the files that the target would find in its workspace, and then the messages.
//!
//! A bundle's name has a digest of this text, so any change to the layout makes every earlier export stale.

use std::{collections::BTreeSet, fmt::Write as _};

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    error::Error,
    format::{Answer, Case, Contract, Observation},
    layer::FileChange,
    runner::prompt::{next_turn, turn_count},
    sandbox::FileTree,
};

const SHORTEST_FENCE: usize = 3;

/// Each of `paths` is attached, unless a message inlines it already.
pub fn prompt_text(
    contract: &Contract,
    case: &Case,
    tree: &FileTree,
    mut paths: BTreeSet<&str>,
) -> Result<String, Error> {
    let mut messages = Vec::new();
    // No step depends on an answer, so empty ones serve to get from one turn to the next.
    let mut so_far = Observation::default();
    for _ in 0..turn_count(case) {
        let turn = next_turn(contract, case, &so_far, tree)
            .map_err(|error| Error::Usage(format!("case `{}`: {error}", case.id)))?;
        for inlined in &turn.inlined {
            paths.remove(&**inlined);
        }
        messages.push(turn.prompt);
        so_far.turns.push(Answer::default());
    }
    let mut text = String::new();
    for path in paths {
        attach_file(&mut text, tree, path);
    }
    append_messages(&mut text, &messages);
    Ok(text)
}

fn attach_file(text: &mut String, tree: &FileTree, path: &str) {
    let Some(FileChange::Write { bytes, .. }) = tree.file(path) else {
        return;
    };
    let (encoding, content) = match tree.text(path) {
        Ok(content) => ("", content),
        Err(_) => (" (base64)", BASE64_STANDARD.encode(&bytes)),
    };
    let fence = fence_around(&content);
    let content = content.strip_suffix('\n').unwrap_or(&content);
    let _ = writeln!(
        text,
        "# File {path:?}{encoding}\n\n{fence}\n{content}\n{fence}\n"
    );
}

/// A fence that is longer than any run of backticks in the content, and so cannot be closed by it.
fn fence_around(content: &str) -> String {
    let longest_run = content
        .split(|letter| letter != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    "`".repeat(SHORTEST_FENCE.max(longest_run + 1))
}

fn append_messages(text: &mut String, messages: &[String]) {
    if let [only] = messages {
        if !text.is_empty() {
            text.push_str("# Task\n\n");
        }
        let _ = writeln!(text, "{only}");
        return;
    }
    let count = messages.len();
    for (number, message) in (1..).zip(messages) {
        let _ = writeln!(text, "# Message {number} of {count}\n\n{message}\n");
    }
}
