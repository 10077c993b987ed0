//! Holds a tree to the declared keys and types.
//!
//! Validation also repairs the tree. Whatever it reports becomes `NodeKind::Invalid`, so afterwards every declared
//! key has either a value of its type or an invalid one, and every required key is present.

use super::{
    contract_keys::CONTRACT,
    manifest_keys::MANIFEST,
    spec::{TableSpec, ValueType},
};
use crate::manifest::{
    diagnostic::Diagnostic,
    parse::tree::{Node, NodeKind, TableEntry},
    suggest::{nearest, quoted, quoted_list, suggest},
};

/// Validates a table and all below it. Any other node is left alone.
pub fn validate_table(spec: &TableSpec, node: &mut Node, diagnostics: &mut Vec<Diagnostic>) {
    let NodeKind::Table(entries) = &mut node.kind else {
        return;
    };
    // Rows that were exported as JSON write null for a key that they do not use.
    entries.retain(|entry| {
        !matches!(entry.value.kind, NodeKind::Null) || spec.key(&entry.key).is_none()
    });
    for index in 0..entries.len() {
        match spec.key(&entries[index].key) {
            Some(key) => {
                let name = format!("`{}`", key.name);
                let value = &mut entries[index].value;
                validate_value(key.value_type, value, &name, key.help, diagnostics);
            }
            None => diagnostics.push(reject_unknown_key(spec, entries, index)),
        }
    }
    for key in spec.keys {
        if key.required && !has_key(entries, key.name) {
            let message = format!("{} has no `{}`", spec.name, key.name);
            diagnostics.push(Diagnostic::new(&node.place, message, key.help_to_add()));
            entries.push(TableEntry {
                key: key.name.into(),
                place: node.place.clone(),
                value: Node::invalid(&node.place),
            });
        }
    }
}

/// Validates a value and all below it. `name` is what messages call the value.
pub fn validate_value(
    expected: ValueType,
    node: &mut Node,
    name: &str,
    help: &str,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let alternative = alternative_for(expected, &node.kind);
    match (alternative, &mut node.kind) {
        (_, NodeKind::Invalid) => {}
        (Some(ValueType::List(item_type)), NodeKind::List(items)) => {
            let name = format!("each of {name}");
            for item in items {
                validate_value(*item_type, item, &name, help, diagnostics);
            }
        }
        (Some(ValueType::Map(value_type)), NodeKind::Table(entries)) => {
            for entry in entries {
                let name = quoted(&entry.key);
                validate_value(*value_type, &mut entry.value, &name, help, diagnostics);
            }
        }
        (Some(ValueType::Table(spec)), _) => validate_table(spec, node, diagnostics),
        _ => {
            let found = match alternative {
                Some(scalar) if is_in_range(scalar, node) => return,
                Some(_) => quoted(&node.to_text()),
                None => describe_kind(&node.kind).into(),
            };
            let message = format!("{name} must be {}, not {found}", describe_type(expected));
            let help = misspelt_choice_help(alternative, node).unwrap_or_else(|| help.into());
            diagnostics.push(Diagnostic::new(&node.place, message, help));
            node.kind = NodeKind::Invalid;
        }
    }
}

/// Finds the alternative within `expected` that takes this kind of value.
fn alternative_for(expected: ValueType, kind: &NodeKind) -> Option<ValueType> {
    let takes_kind = match expected {
        ValueType::Either(alternatives) => {
            return alternatives
                .iter()
                .find_map(|alternative| alternative_for(*alternative, kind));
        }
        ValueType::Any => true,
        ValueType::Text | ValueType::Choice(_) => matches!(kind, NodeKind::Text(_)),
        ValueType::Bool => matches!(kind, NodeKind::Bool(_)),
        ValueType::Number | ValueType::Fraction | ValueType::Integer(..) => {
            matches!(kind, NodeKind::Number(_))
        }
        ValueType::List(_) => matches!(kind, NodeKind::List(_)),
        ValueType::Map(_) | ValueType::Table(_) => matches!(kind, NodeKind::Table(_)),
    };
    takes_kind.then_some(expected)
}

/// Whether a value of the right kind also lies within its type's bounds or choices.
fn is_in_range(expected: ValueType, node: &Node) -> bool {
    let number = node.as_number().unwrap_or_default();
    match expected {
        ValueType::Fraction => (0.0..=1.0).contains(&number),
        ValueType::Integer(low, high) => {
            number.fract() == 0.0 && (low..=high).contains(&(number as i64))
        }
        ValueType::Choice(names) => node.as_text().is_some_and(|text| names.contains(&text)),
        _ => true,
    }
}

fn misspelt_choice_help(alternative: Option<ValueType>, node: &Node) -> Option<String> {
    let ValueType::Choice(names) = alternative? else {
        return None;
    };
    let meant = nearest(node.as_text()?, names.iter().copied())?;
    Some(format!("did you mean `{meant}`?"))
}

fn has_key(entries: &[TableEntry], key: &str) -> bool {
    entries.iter().any(|entry| entry.key == key)
}

/// Marks the entry at `index` as invalid, and gives the diagnostic for its key.
///
/// A misspelt key is renamed to the one that was meant, so that this key is not reported as missing as well.
fn reject_unknown_key(spec: &TableSpec, entries: &mut [TableEntry], index: usize) -> Diagnostic {
    let entry = &entries[index];
    let meant = nearest(&entry.key, spec.key_names());
    let homes = tables_with_key(&entry.key);
    let message = format!("unknown key {} in {}", quoted(&entry.key), spec.name);
    let help = if meant.is_some() || homes.is_empty() {
        suggest(&entry.key, spec.key_names(), "")
    } else {
        let key = &entry.key;
        let homes = homes.join(" or ");
        format!(
            "`{key}` belongs in {homes}; in TOML, a key is part of the nearest [header] above it"
        )
    };
    let diagnostic = Diagnostic::new(&entry.place, message, help);

    entries[index].value.kind = NodeKind::Invalid;
    if let Some(meant) = meant
        && !has_key(entries, meant)
    {
        entries[index].key = meant.into();
    }
    diagnostic
}

/// Names the tables of manifests and contracts in which `key` may be written.
fn tables_with_key(key: &str) -> Vec<&'static str> {
    let mut tables = Vec::new();
    collect_tables(ValueType::Table(&MANIFEST), &mut tables);
    collect_tables(ValueType::Table(&CONTRACT), &mut tables);
    tables.retain(|table| table.key(key).is_some());
    tables.iter().map(|table| table.name).collect()
}

/// Adds every table at or below a type to `found`, once each.
fn collect_tables(value_type: ValueType, found: &mut Vec<&'static TableSpec>) {
    match value_type {
        ValueType::List(inner) | ValueType::Map(inner) => collect_tables(*inner, found),
        ValueType::Either(alternatives) => {
            for alternative in alternatives {
                collect_tables(*alternative, found);
            }
        }
        ValueType::Table(table) if !found.iter().any(|seen| seen.name == table.name) => {
            found.push(table);
            for key in table.keys {
                collect_tables(key.value_type, found);
            }
        }
        _ => {}
    }
}

fn describe_type(value_type: ValueType) -> String {
    match value_type {
        ValueType::Any => "a value".into(),
        ValueType::Text => "a string".into(),
        ValueType::Bool => "true or false".into(),
        ValueType::Number => "a number".into(),
        ValueType::Fraction => "a number from 0 to 1".into(),
        ValueType::Integer(low, high) if low == high => low.to_string(),
        ValueType::Integer(low, high) => format!("a whole number from {low} to {high}"),
        ValueType::Choice(names) => quoted_list(names, " or "),
        ValueType::List(ValueType::Table(_)) => {
            "a list of tables ([[double brackets]], or [{ … }])".into()
        }
        ValueType::List(_) => "a list".into(),
        ValueType::Map(_) | ValueType::Table(_) => "a table".into(),
        ValueType::Either(alternatives) => {
            let described: Vec<_> = alternatives.iter().copied().map(describe_type).collect();
            described.join(" or ")
        }
    }
}

fn describe_kind(kind: &NodeKind) -> &'static str {
    match kind {
        NodeKind::Null | NodeKind::Invalid => "null",
        NodeKind::Bool(_) => "a boolean",
        NodeKind::Number(_) => "a number",
        NodeKind::Text(_) => "a string",
        NodeKind::List(_) => "a list",
        NodeKind::Table(_) => "a table",
    }
}
