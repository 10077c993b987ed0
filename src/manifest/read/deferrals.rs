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
        for deferral in one_for_each_subject(reader, table) {
            if let Some(name) = deferral.id.as_ref().or(deferral.subject.as_ref()) {
                reader.check_unique(&mut names, "deferral", name, &table.place);
                check_not_expired(reader, table, name, deferral.expires, today);
            }
            deferrals.push(deferral);
        }
    }
    deferrals
}

fn check_not_expired(
    reader: &mut Reader,
    table: &Node,
    name: &str,
    expires: Option<Date>,
    today: Date,
) {
    if let Some(last_day) = expires
        && last_day < today
    {
        let message = format!("the deferral of {} expired on {last_day}", quoted(name));
        let help = "write the suite that is owed, or agree a new date with the owner";
        reader.error(table.place_of("expires"), message, help);
    }
}

/// There is no glob here, since a new subject would then be deferred without anyone's choosing so.
fn one_for_each_subject(reader: &mut Reader, table: &Node) -> Vec<Deferral> {
    let shared = read_deferral(reader, table);
    let mut deferrals = Vec::new();
    for (path, place) in table.texts_with_places("subject") {
        deferrals.push(Deferral {
            subject: read_subject(reader, path, place),
            ..shared.clone()
        });
    }
    if deferrals.is_empty() {
        deferrals.push(shared);
    } else if deferrals.len() > 1 {
        reader.exclusive_key(
            table,
            &["subject", "id"],
            "a list of subjects needs no `id`",
        );
    }
    deferrals
}

fn read_deferral(reader: &mut Reader, table: &Node) -> Deferral {
    if table.items("subject").is_empty() && !table.has("id") {
        let message = "[[deferred]] has neither `subject` nor `id`";
        let help = "add the `subject` that has no suite yet, or an `id` for other owed work";
        reader.error(&table.place, message, help);
    }
    Deferral {
        subject: None,
        id: table.get("id").map(|_| read_statement(reader, table, "id")),
        owner: read_statement(reader, table, "owner"),
        missing_evidence: read_statement(reader, table, "missing_evidence"),
        exit_condition: read_statement(reader, table, "exit_condition"),
        expires: read_expiry(reader, table),
    }
}
