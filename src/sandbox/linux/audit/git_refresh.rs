//! Tells when git opens a file only to see whether it has changed.
//!
//! A new index knows nothing of the files' times, so the first `git status` opens them all. Agents run one as they start.

use std::{fs, path::Path};

use super::call::TrappedCall;

/// The commands that show nothing of a file which is as it was committed.
const COMPARING_COMMANDS: [&str; 10] = [
    "status",
    "diff",
    "diff-files",
    "diff-index",
    "update-index",
    "ls-files",
    "describe",
    "add",
    "commit",
    "stash",
];
/// The options before a command that take the next argument as their value.
const OPTIONS_WITH_VALUE: [&str; 4] = ["-c", "-C", "--git-dir", "--work-tree"];

pub fn only_compares(call: &TrappedCall, path: &Path) -> bool {
    // Git obeys files such as `.gitignore`.
    if path
        .file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b".git"))
    {
        return false;
    }
    let line = fs::read(call.proc_folder().join("cmdline")).unwrap_or_default();
    is_comparing_command(&String::from_utf8_lossy(&line))
}

fn is_comparing_command(line: &str) -> bool {
    let mut arguments = line.split('\0');
    if !arguments
        .next()
        .is_some_and(|program| Path::new(program).ends_with("git"))
    {
        return false;
    }
    while let Some(argument) = arguments.next() {
        if OPTIONS_WITH_VALUE.contains(&argument) {
            arguments.next();
        } else if !argument.starts_with('-') {
            // With these it reads a file for its content.
            let reads = |option: &str| {
                option == "--no-index" || option.starts_with("-F") || option.starts_with("--file")
            };
            return COMPARING_COMMANDS.contains(&argument) && !arguments.any(reads);
        }
    }
    false
}
