//! Reads `[[deferred]]`: evaluation work that is still owed.

use jiff::civil::Date;

use super::{
    reader::{Reader, SeenIds},
    statements::{read_expiry, read_statement},
    subjects::read_subject,
};
use crate::{
    format::Deferral,
    manifest::{parse::tree::Node, suggest::quoted},
};

pub fn read_deferrals(reader: &mut Reader, manifest: &Node, today: Date) -> Vec<Deferral> {
    let mut deferrals = Vec::new();
    let mut names = SeenIds::new();
    for table in manifest.valid_items("deferred") {
        let deferral = read_deferral(reader, table);
        if let Some(name) = deferral.id.as_ref().or(deferral.subject.as_ref()) {
            reader.check_unique(&mut names, "deferral", name, &table.place);
            if let Some(last_day) = deferral.expires
                && last_day < today
            {
                let message = format!("the deferral of {} expired on {last_day}", quoted(name));
                let help = "write the suite that is owed, or agree a new date with the owner";
                reader.error(table.place_of("expires"), message, help);
            }
        }
        deferrals.push(deferral);
    }
    deferrals
}

fn read_deferral(reader: &mut Reader, table: &Node) -> Deferral {
    if !table.has("subject") && !table.has("id") {
        let message = "[[deferred]] has neither `subject` nor `id`";
        let help = "add the `subject` that has no suite yet, or an `id` for other owed work";
        reader.error(&table.place, message, help);
    }
    Deferral {
        subject: table
            .text("subject")
            .and_then(|path| read_subject(reader, path, table.place_of("subject"))),
        id: table.get("id").map(|_| read_statement(reader, table, "id")),
        owner: read_statement(reader, table, "owner"),
        missing_evidence: read_statement(reader, table, "missing_evidence"),
        exit_condition: read_statement(reader, table, "exit_condition"),
        expires: read_expiry(reader, table),
    }
}
