//! Reads the changes to files that are written out in a contract: edits, and files with their text.

use std::collections::BTreeMap;

use crate::{
    format::Edit,
    manifest::{parse::tree::Node, read::reader::Reader},
};

/// Reads the keys `file`, `replace` and `with`. Whether the edit fits the file is known only with a workspace.
pub fn read_edit(reader: &mut Reader, table: &Node) -> Option<Edit> {
    let file = reader.path_below_root(table.text("file")?, table.place_of("file"));
    let replace = table.string("replace")?;
    let with = table.string("with")?;
    if replace.is_empty() {
        let help = "give text that occurs exactly once in the file";
        reader.error(table.place_of("replace"), "`replace` is empty", help);
        return None;
    }
    if replace == with {
        let message = "`with` is the same as `replace`, so the edit changes nothing";
        let help = "make `with` the wrong version of that text";
        reader.error(table.place_of("with"), message, help);
        return None;
    }
    Some(Edit {
        file: file?,
        replace,
        with,
    })
}

/// Reads the `files` that come with a hollow answer or a calibration example, whose values are the files' text.
pub fn read_file_contents(reader: &mut Reader, table: &Node) -> BTreeMap<String, String> {
    let mut contents = BTreeMap::new();
    for entry in table.entries("files") {
        if let Some(path) = reader.path_below_root(&entry.key, &entry.place) {
            contents.insert(path, entry.value.to_text());
        }
    }
    contents
}
