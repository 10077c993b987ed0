//! Holds a tree to the tables in `keys`, and describes the same tables to editors as JSON Schema.

use serde_json::{Value, json};

use super::{
    Diagnostic,
    diagnostic::{nearest, quoted, suggest},
    keys,
    tree::{Entry, Kind, Node},
};

#[derive(Clone, Copy)]
pub enum Type {
    Any,
    Text,
    Bool,
    Number,
    /// A number from 0 to 1.
    Share,
    /// A whole number within these bounds.
    Whole(i64, i64),
    Choice(&'static [&'static str]),
    List(&'static Type),
    /// A table whose keys the author chooses.
    Map(&'static Type),
    Table(&'static Table),
    /// The first alternative of the value's kind.
    Either(&'static [Type]),
}

pub struct Table {
    /// As messages call it.
    pub name: &'static str,
    pub keys: &'static [Key],
}

pub struct Key {
    pub name: &'static str,
    pub kind: Type,
    pub required: bool,
    pub help: &'static str,
}

impl Type {
    /// Reports what does not fit and marks it `Bad`, so that readers meet only values of the declared types.
    pub fn enforce(self, node: &mut Node, name: &str, help: &str, defects: &mut Vec<Diagnostic>) {
        let fitting = self.alternative(&node.kind);
        let number = node.as_number().unwrap_or_default();
        let given = |node: &Node| quoted(&node.to_label());
        let (found, help) = match (fitting, &mut node.kind) {
            (_, Kind::Bad) => return,
            (None, kind) => (kind_name(kind).into(), help.into()),
            (Some(Self::Share), _) if !(0.0..=1.0).contains(&number) => (given(node), help.into()),
            (Some(Self::Whole(low, high)), _)
                if number.fract() != 0.0 || !(low..=high).contains(&(number as i64)) =>
            {
                (given(node), help.into())
            }
            (Some(Self::Choice(names)), Kind::Text(text)) if !names.contains(&text.as_str()) => {
                let help = nearest(text, names.iter().copied())
                    .map_or(help.into(), |n| format!("did you mean `{n}`?"));
                (quoted(text), help)
            }
            (Some(Self::List(item)), Kind::List(items)) => {
                let name = format!("each of {name}");
                return items
                    .iter_mut()
                    .for_each(|node| item.enforce(node, &name, help, defects));
            }
            (Some(Self::Map(value)), Kind::Table(entries)) => {
                return entries
                    .iter_mut()
                    .for_each(|e| value.enforce(&mut e.value, &quoted(&e.key), help, defects));
            }
            (Some(Self::Table(table)), _) => return table.enforce(node, defects),
            _ => return,
        };
        defects.push(Diagnostic::new(
            &node.place,
            format!("{name} must be {}, not {found}", self.describe()),
            help,
        ));
        node.kind = Kind::Bad;
    }

    fn alternative(self, kind: &Kind) -> Option<Self> {
        match (self, kind) {
            (Self::Either(types), _) => types.iter().find_map(|each| each.alternative(kind)),
            (Self::Any, _)
            | (Self::Text | Self::Choice(_), Kind::Text(_))
            | (Self::Bool, Kind::Bool(_))
            | (Self::Number | Self::Share | Self::Whole(..), Kind::Number(_))
            | (Self::List(_), Kind::List(_))
            | (Self::Map(_) | Self::Table(_), Kind::Table(_)) => Some(self),
            _ => None,
        }
    }

    fn describe(self) -> String {
        match self {
            Self::Any => "a value".into(),
            Self::Text => "a string".into(),
            Self::Bool => "true or false".into(),
            Self::Number => "a number".into(),
            Self::Share => "a number from 0 to 1".into(),
            Self::Whole(low, high) if low == high => low.to_string(),
            Self::Whole(low, high) => format!("a whole number from {low} to {high}"),
            Self::Choice(names) => names
                .iter()
                .map(|name| quoted(name))
                .collect::<Vec<_>>()
                .join(" or "),
            Self::List(Self::Table(_)) => {
                "a list of tables ([[double brackets]], or [{ … }])".into()
            }
            Self::List(_) => "a list".into(),
            Self::Map(_) | Self::Table(_) => "a table".into(),
            Self::Either(types) => types
                .iter()
                .map(|each| each.describe())
                .collect::<Vec<_>>()
                .join(" or "),
        }
    }

    fn schema(self) -> Value {
        match self {
            Self::Any => json!({}),
            Self::Text => json!({ "type": "string" }),
            Self::Bool => json!({ "type": "boolean" }),
            Self::Number => json!({ "type": "number" }),
            Self::Share => json!({ "type": "number", "minimum": 0, "maximum": 1 }),
            Self::Whole(low, high) => json!({ "type": "integer", "minimum": low, "maximum": high }),
            Self::Choice(names) => json!({ "enum": names }),
            Self::List(item) => json!({ "type": "array", "items": item.schema() }),
            Self::Map(value) => json!({ "type": "object", "additionalProperties": value.schema() }),
            Self::Table(table) => table.schema(),
            Self::Either(types) => {
                json!({ "anyOf": types.iter().map(|each| each.schema()).collect::<Value>() })
            }
        }
    }

    /// Adds every table at or below this type.
    fn tables(self, found: &mut Vec<&'static Table>) {
        match self {
            Self::List(inner) | Self::Map(inner) => inner.tables(found),
            Self::Either(types) => types.iter().for_each(|each| each.tables(found)),
            Self::Table(table) if !found.iter().any(|seen| seen.name == table.name) => {
                found.push(table);
                table.keys.iter().for_each(|key| key.kind.tables(found));
            }
            _ => {}
        }
    }
}

impl Table {
    pub fn key(&self, name: &str) -> Option<&'static Key> {
        self.keys.iter().find(|key| key.name == name)
    }

    /// As `Type::enforce`, for a node that is a table.
    pub fn enforce(&self, node: &mut Node, defects: &mut Vec<Diagnostic>) {
        let Kind::Table(entries) = &mut node.kind else {
            return;
        };
        entries.retain(|entry| {
            !matches!(entry.value.kind, Kind::Null) || self.key(&entry.key).is_none()
        });
        for index in 0..entries.len() {
            if let Some(key) = self.key(&entries[index].key) {
                key.kind.enforce(
                    &mut entries[index].value,
                    &format!("`{}`", key.name),
                    key.help,
                    defects,
                );
                continue;
            }
            let meant = nearest(&entries[index].key, self.keys.iter().map(|key| key.name));
            defects.push(self.unknown(&entries[index], meant));
            entries[index].value.kind = Kind::Bad;
            if let Some(meant) =
                meant.filter(|meant| entries.iter().all(|entry| entry.key != *meant))
            {
                entries[index].key = meant.into();
            }
        }
        for key in self.keys.iter().filter(|key| key.required) {
            if entries.iter().all(|entry| entry.key != key.name) {
                let help = format!("add `{}`: {}", key.name, key.help);
                defects.push(Diagnostic::new(
                    &node.place,
                    format!("{} has no `{}`", self.name, key.name),
                    help,
                ));
                let value = Node {
                    place: node.place.clone(),
                    kind: Kind::Bad,
                };
                entries.push(Entry {
                    key: key.name.into(),
                    place: node.place.clone(),
                    value,
                });
            }
        }
    }

    fn unknown(&self, entry: &Entry, meant: Option<&str>) -> Diagnostic {
        let mut tables = Vec::new();
        [&keys::MANIFEST, &keys::CONTRACT]
            .into_iter()
            .for_each(|top| Type::Table(top).tables(&mut tables));
        let homes: Vec<_> = tables
            .iter()
            .filter(|table| table.key(&entry.key).is_some())
            .map(|t| t.name)
            .collect();
        let help = if meant.is_some() || homes.is_empty() {
            suggest(&entry.key, self.keys.iter().map(|key| key.name), "")
        } else {
            let homes = homes.join(" or ");
            format!(
                "`{}` belongs in {homes}; in TOML, a key is part of the nearest [header] above it",
                entry.key
            )
        };
        Diagnostic::new(
            &entry.place,
            format!("unknown key {} in {}", quoted(&entry.key), self.name),
            help,
        )
    }

    fn schema(&self) -> Value {
        let property = |key: &Key| {
            let mut schema = key.kind.schema();
            schema["description"] = key.help.into();
            (key.name, schema)
        };
        json!({
            "type": "object",
            "properties": self.keys.iter().map(property).collect::<Value>(),
            "required": self.keys.iter().filter(|key| key.required).map(|key| key.name).collect::<Value>(),
            "additionalProperties": false,
        })
    }
}

fn kind_name(kind: &Kind) -> &'static str {
    match kind {
        Kind::Null | Kind::Bad => "null",
        Kind::Bool(_) => "a boolean",
        Kind::Number(_) => "a number",
        Kind::Text(_) => "a string",
        Kind::List(_) => "a list",
        Kind::Table(_) => "a table",
    }
}

/// A kind of file that authors write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Document {
    Manifest,
    Contract,
}

/// The JSON Schema that editors complete and check such a file by.
pub fn json_schema(which: Document) -> Value {
    let (table, title) = match which {
        Document::Manifest => (&keys::MANIFEST, "trialrun manifest"),
        Document::Contract => (&keys::CONTRACT, "trialrun contract"),
    };
    let mut schema = table.schema();
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = title.into();
    schema
}
