//! Turns a `[[suite]]` with `prompts` into one table for each prompt, which then has only that one.

use super::{reader::Reader, subject_names::value_mut};
use crate::{
    format::PromptVariant,
    manifest::parse::tree::{Node, NodeKind, TableEntry},
};

pub fn expand_prompts(reader: &mut Reader, table: Node) -> Vec<Node> {
    let (Some(id), Some(prompts)) = (table.text("id"), table.get("prompts")) else {
        return vec![table];
    };
    let entries = table.entries("prompts");
    if entries.is_empty() {
        if !prompts.has_invalid_part() {
            let help = "name each prompt, as in { terse = \"Be brief. {{ input }}\" }";
            reader.error(&prompts.place, "`prompts` is empty", help);
        }
        return vec![table];
    }
    let mut tables = Vec::new();
    for entry in entries {
        reader.check_name("prompt", &entry.key, &entry.place);
        let mut copy = table.clone();
        if let Some(own_id) = value_mut(&mut copy, "id") {
            own_id.kind = NodeKind::Text(format!("{id}.{}", entry.key));
        }
        if let Some(own_prompts) = value_mut(&mut copy, "prompts") {
            own_prompts.kind = NodeKind::Table(vec![entry.clone()]);
        }
        tables.push(copy);
    }
    tables
}

/// The name and the template of an expanded table's prompt.
pub fn own_prompt(table: &Node) -> Option<&TableEntry> {
    table.entries("prompts").first()
}

pub fn read_variant(table: &Node) -> Option<PromptVariant> {
    let prompt = own_prompt(table)?.key.clone();
    let suite = table.text("id")?.strip_suffix(&format!(".{prompt}"))?;
    Some(PromptVariant {
        suite: suite.into(),
        prompt,
    })
}
