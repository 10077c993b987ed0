//! The workspace's files, as edits and patches see them.

use crate::{
    layer::{FileChange, FileMode},
    manifest::suggest::quoted,
};

/// Gives the file that the workspace has at a path, if there is one.
pub type FileLookup<'a> = &'a dyn Fn(&str) -> Option<FileChange>;

/// A regular file that is about to be changed.
#[derive(Default)]
pub struct EditableFile {
    pub bytes: Vec<u8>,
    pub mode: FileMode,
}

impl EditableFile {
    /// Takes what a lookup found at `path`, or says why that cannot be edited.
    pub fn new(path: &str, found: Option<FileChange>) -> Result<Self, String> {
        match found {
            Some(FileChange::Write { bytes, mode }) => Ok(Self {
                bytes: bytes.to_vec(),
                mode,
            }),
            Some(FileChange::Link { target }) => Err(format!(
                "{} is a link; name its target, {}",
                quoted(path),
                quoted(&target)
            )),
            Some(FileChange::Remove) | None => Err(format!(
                "{} is not in the workspace: it is missing, ignored, excluded or withheld",
                quoted(path)
            )),
        }
    }
}

/// Gives the ending of the first line, `"\r\n"` or `"\n"`, if it has one.
pub fn first_line_ending(bytes: &[u8]) -> Option<&'static str> {
    let line_feed = bytes.iter().position(|byte| *byte == b'\n')?;
    if bytes[..line_feed].ends_with(b"\r") {
        Some("\r\n")
    } else {
        Some("\n")
    }
}
