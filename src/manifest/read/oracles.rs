//! `expect` and `verify`.

use std::sync::{Arc, LazyLock};

use super::{contracts::Draft, reader::fixed};
use crate::{
    expr::{Pattern, Schema},
    format::{Edit, Matcher, Oracle, Place, Verify},
    manifest::{
        json,
        tree::{Kind, Node},
    },
};

/// The variables that a case and its trial give.
pub static EVIDENCE: LazyLock<Vec<&str>> =
    LazyLock::new(|| [&["input", "data"][..], &crate::expr::EVIDENCE].concat());

/// The variables that `[findings]` adds.
pub const FINDINGS: &[&str] = &[
    "hits",
    "misses",
    "false_positives",
    "unattributed",
    "reported",
    "planted",
];

const MATCHERS: &[&str] = &[
    "equals", "one_of", "contains", "excludes", "matches", "near", "schema", "judge", "command",
];

impl Draft<'_> {
    pub fn oracles(&mut self, table: &Node) -> Vec<Oracle> {
        table
            .items("expect")
            .iter()
            .map(|node| self.oracle(node))
            .collect()
    }

    pub fn oracle(&mut self, node: &Node) -> Oracle {
        let before = self.reader.errors;
        let (id, gate) = (node.string("id"), node.flag("gate").unwrap_or(true));
        match &id {
            Some(id) if gate => self.reader.check_id(id, node.at("id")),
            Some(id) => {
                self.reader.check_id(id, node.at("id"));
                self.declare_measure(id, node.at("id"));
            }
            None if !gate && !node.has("id") => {
                let message =
                    "an oracle with gate = false and no `id` cannot be named in thresholds";
                self.reader.warn(&node.place, message, "give it an `id`");
            }
            None => {}
        }
        self.outline.incomplete |= ["id", "gate"]
            .iter()
            .any(|key| node.has(key) && node.get(key).is_none());
        let item: &[&str] = if node.has("each") { &["item"] } else { &[] };
        let that = self
            .reader
            .expression(node, "that", &[&EVIDENCE, FINDINGS, item]);
        let that = that.unwrap_or_else(|| fixed(if item.is_empty() { "text" } else { "item" }));
        let each = self.reader.expression(node, "each", &[&EVIDENCE, FINDINGS]);
        let when = self.reader.expression(node, "when", &[&["input", "data"]]);
        let matcher = self.matcher(node, item).unwrap_or(Matcher::True);
        if self.reader.errors > before || node.is_damaged() {
            return Oracle {
                id,
                gate,
                matcher,
                ..self.stand_in(&node.place)
            };
        }
        if that.source() == "text"
            && matches!(&matcher, Matcher::Equals(value) if !value.is_string())
        {
            let help =
                "put the value in quotes, or add that = \"json\" to compare the parsed answer";
            self.reader.warn(
                node.at("equals"),
                "`text` is a string, so it never equals this value",
                help,
            );
        }
        Oracle {
            id,
            place: node.place.clone(),
            that,
            each,
            when,
            gate,
            matcher,
        }
    }

    /// Takes the place of a broken oracle. It never holds, so it cannot make a hollow answer seem accepted.
    pub fn stand_in(&mut self, place: &Place) -> Oracle {
        self.plain("false", Matcher::True, place)
    }

    /// An oracle of trialrun's own making.
    pub fn plain(&mut self, that: &'static str, matcher: Matcher, place: &Place) -> Oracle {
        self.reader
            .variables
            .entry(that)
            .or_insert_with(|| place.clone());
        let that = fixed(that);
        Oracle {
            id: None,
            place: place.clone(),
            that,
            each: None,
            when: None,
            gate: true,
            matcher,
        }
    }

    fn matcher(&mut self, node: &Node, item: &[&'static str]) -> Option<Matcher> {
        let Some(key) = self.reader.one_of(
            node,
            MATCHERS,
            "an oracle has one matcher: write one oracle for each",
        ) else {
            if !node.has("that") && !node.has("each") && !node.is_damaged() {
                let help = "add a matcher such as `equals` or `contains`, or a `that` that is true or false";
                self.reader
                    .error(&node.place, "this oracle checks nothing", help);
            }
            return None;
        };
        let value = node.get(key)?;
        Some(match key {
            "equals" => Matcher::Equals(value.to_json()),
            "contains" => Matcher::Contains(value.to_json()),
            "excludes" => Matcher::Excludes(value.to_json()),
            "one_of" => {
                if value.as_items().is_empty() {
                    self.reader.error(
                        &value.place,
                        "`one_of` is empty, so it can never hold",
                        "list the right values",
                    );
                }
                Matcher::OneOf(value.as_items().iter().map(Node::to_json).collect())
            }
            "matches" => Matcher::Matches(self.pattern(value)?),
            "near" => Matcher::Near {
                within: self.distance(value.get("within")?)?,
                value: value.number("value")?,
            },
            "schema" => Matcher::Schema(self.schema(value)?),
            "judge" => Matcher::Judge(Arc::new(self.judge_oracle(value, item))),
            _ => {
                self.named.arguments(&mut self.reader, node);
                Matcher::Command(self.reader.command(node))
            }
        })
    }

    pub fn distance(&mut self, node: &Node) -> Option<f64> {
        let distance = node.as_number()?;
        let checked = if distance < 0.0 {
            Err("a distance cannot be negative".into())
        } else {
            Ok(distance)
        };
        self.reader.accept(checked, &node.place, "give 0 or more")
    }

    fn pattern(&mut self, node: &Node) -> Option<Pattern> {
        let compiled = Pattern::new(node.as_text()?).map_err(|why| format!("`matches` is {why}"));
        let help = "escape literal brackets with a backslash; look-around and back-references are not supported";
        self.reader.accept(compiled, &node.place, help)
    }

    fn schema(&mut self, node: &Node) -> Option<Schema> {
        let key = node.to_label();
        if let Some(known) = self.schemas.get(&key) {
            return Some(known.clone());
        }
        let source = match &node.kind {
            Kind::Text(path) => {
                let text = self.named.text(&mut self.reader, path, &node.place)?;
                let parsed = json::parse(&text, &Place::line(&path.as_str().into(), 1));
                parsed.map_err(|defect| self.reader.report(defect)).ok()?
            }
            _ => node.to_json(),
        };
        let compiled = Schema::new(source).map_err(|why| format!("`schema` is {why}"));
        let schema = self.reader.accept(
            compiled,
            &node.place,
            "mend the schema; a `$ref` can only point within it",
        )?;
        Some(self.schemas.entry(key).or_insert(schema).clone())
    }

    pub fn verifiers(&mut self, table: &Node) -> Vec<Verify> {
        table
            .items("verify")
            .iter()
            .map(|node| self.verify(node))
            .collect()
    }

    fn verify(&mut self, node: &Node) -> Verify {
        Verify {
            id: node
                .string("id")
                .inspect(|id| self.reader.check_id(id, node.at("id")))
                .unwrap_or(node.place.to_string()),
            place: node.place.clone(),
            command: self.reader.command(node),
            stdin: self.reader.template(node.get("stdin"), &[&EVIDENCE]),
            files: self.named.files(&mut self.reader, node, false),
            edit: node.get("edit").and_then(|edit| self.edit(edit)),
            timeout: self.reader.timeout(node),
            exit: node
                .text("exit")
                .is_none()
                .then(|| node.number("exit").unwrap_or_default() as i32),
        }
    }

    /// The keys `file`, `replace` and `with`.
    pub fn edit(&mut self, node: &Node) -> Option<Edit> {
        let file = self.reader.below(node.text("file")?, node.at("file"));
        let (replace, with) = (node.string("replace")?, node.string("with")?);
        if replace.is_empty() {
            self.reader.error(
                node.at("replace"),
                "`replace` is empty",
                "give text that occurs exactly once in the file",
            );
        } else if replace == with {
            let message = "`with` is the same as `replace`, so the edit changes nothing";
            self.reader.error(
                node.at("with"),
                message,
                "make `with` the wrong version of that text",
            );
        } else {
            return Some(Edit {
                file: file?,
                replace,
                with,
            });
        }
        None
    }
}
