//! Reads `[[verify]]`: programs that test the workspace which a trial left.

use super::{draft::ContractDraft, edits::read_edit, named_files::FilesAudience};
use crate::{
    command_line::reads_the_case,
    format::Verify,
    manifest::{
        parse::tree::Node,
        read::{
            expressions::{TRIAL_VARIABLES, read_template},
            reader::Reader,
        },
    },
};

/// Reads the `verify` of a contract or a case.
pub fn read_verify_programs(draft: &mut ContractDraft, owner: &Node) -> Vec<Verify> {
    owner
        .items("verify")
        .iter()
        .map(|table| read_verify_program(draft, table))
        .collect()
}

fn read_verify_program(draft: &mut ContractDraft, table: &Node) -> Verify {
    let reader = &mut draft.reader;
    let id = table.string("id");
    if let Some(id) = &id {
        reader.check_id(id, table.place_of("id"));
    }
    check_argument_templates(reader, table);
    Verify {
        // The place stands in for a broken id, so that two broken ids do not seem to be duplicates.
        id: id.unwrap_or_else(|| table.place.to_string()),
        place: table.place.clone(),
        command: reader.command(table),
        stdin: table
            .get("stdin")
            .and_then(|stdin| read_template(reader, stdin, &[&TRIAL_VARIABLES])),
        files: draft.files.read_files_table(
            reader,
            table.entries("files"),
            FilesAudience::VerifyProgram,
        ),
        edit: table.get("edit").and_then(|edit| read_edit(reader, edit)),
        timeout: reader.timeout(table),
        exit: passing_exit_code(table),
        junit: table
            .text("junit")
            .and_then(|pattern| reader.glob(pattern, table.place_of("junit"))),
        protect: reader.globs(table, "protect"),
        editable: reader.globs(table, "editable"),
        description: None,
    }
}

/// Other braces, such as those of `awk` or of a Python f-string, are the program's own.
fn check_argument_templates(reader: &mut Reader, table: &Node) {
    for argument in table.items("command") {
        let text = argument.as_text().unwrap_or_default();
        if reads_the_case(text) {
            read_template(reader, argument, &[&["input", "data"]]);
        } else if text.contains("{{ ") {
            let message =
                "this argument is passed as it is, since it reads neither `input` nor `data`";
            reader.warn(&argument.place, message, "send the answer through `stdin`");
        }
    }
}

/// Reads `exit`. `None` stands for `"nonzero"`.
fn passing_exit_code(table: &Node) -> Option<i32> {
    if table.text("exit") == Some("nonzero") {
        return None;
    }
    Some(table.number("exit").unwrap_or_default() as i32)
}
