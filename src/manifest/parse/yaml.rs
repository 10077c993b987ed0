//! Parses YAML 1.2 into the tree of located values, with aliases and merge keys resolved.

use std::{fmt, panic::resume_unwind, sync::Arc, thread};

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Number;
use serde_saphyr::{
    Budget, Location, NonFiniteFloatPolicy, Options, Spanned, UserMessageFormatter,
};

use super::{
    text::unreadable,
    tree::{Node, NodeKind, TableEntry},
};
use crate::{
    expr::parse_number,
    format::{DEPTH_LIMIT, Place},
    manifest::{diagnostic::Diagnostic, files::FILE_LIMIT},
};

/// The most values in one file. The library's own limits suit settings, and not data sets.
const NODE_LIMIT: usize = 20_000_000;
/// At the deepest nesting that is allowed, the library can need more stack than a thread has by default.
const STACK_BYTES: usize = 16 << 20;

/// Parses each document of `text`, which starts on the first line of `file`. Empty documents are left out.
pub fn parse(text: &str, file: &Arc<str>) -> Result<Vec<Node>, Diagnostic> {
    let line_ends = text.match_indices('\n').map(|(offset, _)| offset + 1);
    let source = YamlSource {
        text,
        file,
        line_starts: [0].into_iter().chain(line_ends).collect(),
    };
    let read = || match serde_saphyr::from_multiple_with_options(text, options()) {
        Ok(documents) => Ok(source.nodes(documents)),
        Err(error) => Err(source.diagnostic(&error)),
    };
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(STACK_BYTES);
        let parser = parser
            .spawn_scoped(scope, read)
            .map_err(|error| unreadable(&Place::line(file, 1), &error))?;
        parser.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}

fn options() -> Options {
    let mut budget = Budget::default();
    budget.max_depth = DEPTH_LIMIT;
    budget.max_nodes = NODE_LIMIT;
    budget.max_events = 2 * NODE_LIMIT;
    budget.max_documents = NODE_LIMIT;
    budget.max_aliases = NODE_LIMIT;
    budget.max_merge_keys = NODE_LIMIT;
    budget.max_total_scalar_bytes = FILE_LIMIT as usize;
    // Every row may share one anchor. What aliases expand to is still limited.
    budget.enforce_alias_anchor_ratio = false;

    let mut options = Options::default();
    options.budget = Some(budget);
    options.with_snippet = false;
    // `no` and `007` stay text.
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    options.allow_numeric_underscores = false;
    options.non_finite_float_policy = NonFiniteFloatPolicy::PassThrough;
    // Dropping a tag such as `!include` would change what its value means.
    options.reject_unsupported_tags = true;
    options
}

struct YamlSource<'a> {
    text: &'a str,
    file: &'a Arc<str>,
    line_starts: Vec<usize>,
}

impl YamlSource<'_> {
    fn nodes(&self, values: Vec<Spanned<YamlValue>>) -> Vec<Node> {
        values.into_iter().map(|value| self.node(value)).collect()
    }

    fn node(&self, value: Spanned<YamlValue>) -> Node {
        let kind = match value.value {
            YamlValue::Scalar(kind) => kind,
            // The library rounds an integer beyond 128 bits, so the number is read from its text.
            YamlValue::Double(double) => self
                .written(value.defined)
                .and_then(parse_number)
                .or(Number::from_f64(double))
                .map_or(NodeKind::Null, NodeKind::Number),
            YamlValue::List(items) => NodeKind::List(self.nodes(items)),
            YamlValue::Table(entries) => {
                let entries = entries.into_iter().map(|(key, value)| TableEntry {
                    place: self.place(key.referenced),
                    key: key.value,
                    value: self.node(value),
                });
                NodeKind::Table(entries.collect())
            }
        };
        Node {
            place: self.place(value.referenced),
            kind,
        }
    }

    fn written(&self, location: Location) -> Option<&str> {
        let start = location.span().byte_offset()? as usize;
        let length = location.span().byte_len()? as usize;
        self.text.get(start..start + length)
    }

    fn place(&self, location: Location) -> Place {
        let line = (location.line() as usize).clamp(1, self.line_starts.len());
        let mut place = Place::line(self.file, line);
        if let Some(offset) = location.span().byte_offset()
            && let Some(column) = (offset as usize).checked_sub(self.line_starts[line - 1])
        {
            let length = location.span().byte_len().unwrap_or_default();
            place.span = (column as u32, length as u32);
        }
        place
    }

    fn diagnostic(&self, error: &serde_saphyr::Error) -> Diagnostic {
        let place = match error.location() {
            Some(location) => self.place(location),
            None => Place::line(self.file, 1),
        };
        let cause = error.render_with_formatter(&UserMessageFormatter);
        let help = "indent with spaces, give each key once, and put quotes around text that has `: ` or starts with a sign";
        Diagnostic::new(&place, format!("invalid YAML: {cause}"), help)
    }
}

/// A value as the library gives it.
enum YamlValue {
    Scalar(NodeKind),
    Double(f64),
    List(Vec<Spanned<Self>>),
    Table(Vec<(Spanned<String>, Spanned<Self>)>),
}

impl<'de> Deserialize<'de> for YamlValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(YamlVisitor)
    }
}

struct YamlVisitor;

impl<'de> Visitor<'de> for YamlVisitor {
    type Value = YamlValue;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar(NodeKind::Null))
    }

    fn visit_bool<E>(self, truth: bool) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar(NodeKind::Bool(truth)))
    }

    fn visit_i64<E>(self, number: i64) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar(NodeKind::Number(number.into())))
    }

    fn visit_u64<E>(self, number: u64) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar(NodeKind::Number(number.into())))
    }

    fn visit_i128<E>(self, number: i128) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar(NodeKind::Number(number.into())))
    }

    fn visit_u128<E>(self, number: u128) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar(NodeKind::Number(number.into())))
    }

    fn visit_f64<E>(self, number: f64) -> Result<YamlValue, E> {
        Ok(YamlValue::Double(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar(NodeKind::Text(text.into())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<YamlValue, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element()? {
            items.push(item);
        }
        Ok(YamlValue::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<YamlValue, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = access.next_entry()? {
            entries.push(entry);
        }
        Ok(YamlValue::Table(entries))
    }
}
