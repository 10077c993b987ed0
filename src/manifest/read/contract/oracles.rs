//! Reads oracles and their matchers.

use std::sync::Arc;

use super::{draft::ContractDraft, judge::read_judge_oracle, oracle_hints::warn_of_slips};
use crate::{
    command_line::reads_the_case,
    expr::{Pattern, Schema},
    format::{CaseMatcher, Matcher, Oracle, Place},
    manifest::{
        parse::{
            json,
            tree::{Node, NodeKind},
        },
        read::{
            expressions::{
                FINDINGS_VARIABLES, TRIAL_VARIABLES, VariableGroups, built_in_expression,
                read_expression,
            },
            reader::Reader,
        },
    },
};

/// The keys that give an oracle its matcher. An oracle has at most one of them.
const MATCHER_KEYS: &[&str] = &[
    "equals",
    "one_of",
    "contains",
    "excludes",
    "matches",
    "near",
    "schema",
    "judge",
    "command",
    "equals_from",
    "one_of_from",
    "contains_from",
    "excludes_from",
    "matches_from",
];

/// Reads the `expect` of a contract, a case or a step.
pub fn read_oracles(draft: &mut ContractDraft, owner: &Node) -> Vec<Oracle> {
    owner
        .items("expect")
        .iter()
        .map(|table| read_oracle(draft, table))
        .collect()
}

/// Reads one oracle. A broken one gives a stand-in that keeps its id, its gate and its matcher, to which
/// calibration examples and thresholds may refer.
pub fn read_oracle(draft: &mut ContractDraft, table: &Node) -> Oracle {
    let errors_before = draft.reader.error_count();
    let id = read_oracle_id(draft, table);
    let gate = gates(table);

    let (item_variable, default_that): (&[&str], _) = if table.has("each") {
        (&["item"], "item")
    } else {
        (&[], "text")
    };
    let variables: VariableGroups = &[&TRIAL_VARIABLES, FINDINGS_VARIABLES, item_variable];
    let reader = &mut draft.reader;
    let that = read_expression(reader, table, "that", variables)
        .unwrap_or_else(|| built_in_expression(default_that));
    let each = read_expression(
        reader,
        table,
        "each",
        &[&TRIAL_VARIABLES, FINDINGS_VARIABLES],
    );
    let when = read_expression(reader, table, "when", &[&["input", "data"]]);
    let matcher = read_matcher(draft, table, variables).unwrap_or(Matcher::True);

    if draft.reader.error_count() > errors_before || table.has_invalid_part() {
        return Oracle {
            id,
            gate,
            matcher,
            ..draft.stand_in_oracle(&table.place)
        };
    }
    let oracle = Oracle {
        id,
        place: table.place.clone(),
        that,
        each,
        when,
        gate,
        matcher,
        description: None,
        grader: None,
    };
    warn_of_slips(&mut draft.reader, &oracle, table);
    if let Some(measure) = oracle.score_measure() {
        draft.declare_measure(&measure, table.place_of("id"));
    }
    oracle
}

/// Whether a trial fails if the oracle does not hold.
fn gates(oracle: &Node) -> bool {
    oracle.boolean("gate").unwrap_or(true)
}

/// Reads an oracle's `id`. If the oracle does not gate, that is also the name of a measure.
fn read_oracle_id(draft: &mut ContractDraft, table: &Node) -> Option<String> {
    if table.has_invalid("id") || table.has_invalid("gate") {
        draft.outline.incomplete = true;
    }
    let is_measure = !gates(table);
    if is_measure && !table.has("id") {
        let message = "an oracle with gate = false and no `id` cannot be named in thresholds";
        draft.reader.warn(&table.place, message, "give it an `id`");
    }
    let id = table.string("id")?;
    draft.reader.check_id(&id, table.place_of("id"));
    if is_measure {
        draft.declare_measure(&id, table.place_of("id"));
    }
    Some(id)
}

/// Gives `None` if the oracle has no matcher, or a broken one. `variables` are what a judge's instructions may read.
fn read_matcher(
    draft: &mut ContractDraft,
    oracle: &Node,
    variables: VariableGroups,
) -> Option<Matcher> {
    let reader = &mut draft.reader;
    let help = "an oracle has one matcher: write one oracle for each";
    let Some(key) = reader.exclusive_key(oracle, MATCHER_KEYS, help) else {
        if !oracle.has("that") && !oracle.has("each") && !oracle.has_invalid_part() {
            let help =
                "add a matcher such as `equals` or `contains`, or a `that` that is true or false";
            reader.error(&oracle.place, "this oracle checks nothing", help);
        }
        return None;
    };
    let value = oracle.get(key)?;
    Some(match key {
        "equals" => Matcher::Equals(value.to_json()),
        "contains" => Matcher::Contains(value.to_json()),
        "excludes" => Matcher::Excludes(value.to_json()),
        "one_of" => read_one_of(reader, value),
        "matches" => Matcher::Matches(read_pattern(reader, value)?),
        "equals_from" => from_case(reader, CaseMatcher::Equals, oracle, key)?,
        "one_of_from" => from_case(reader, CaseMatcher::OneOf, oracle, key)?,
        "contains_from" => from_case(reader, CaseMatcher::Contains, oracle, key)?,
        "excludes_from" => from_case(reader, CaseMatcher::Excludes, oracle, key)?,
        "matches_from" => from_case(reader, CaseMatcher::Matches, oracle, key)?,
        "near" => read_near(reader, value)?,
        "schema" => Matcher::Schema(read_schema(draft, value)?),
        "judge" => Matcher::Judge(Arc::new(read_judge_oracle(draft, value, variables))),
        "command" => read_command(draft, oracle),
        _ => unreachable!("`{key}` is not in MATCHER_KEYS"),
    })
}

fn read_command(draft: &mut ContractDraft, oracle: &Node) -> Matcher {
    let reader = &mut draft.reader;
    draft.files.attach_command_arguments(reader, oracle);
    for (argument, place) in oracle.texts_with_places("command") {
        if reads_the_case(argument) {
            let message = "an oracle's `command` is not a template";
            let help = "read `input` and `data` from the JSON on its stdin";
            reader.error(place, message, help);
        }
    }
    Matcher::Command(reader.command(oracle))
}

fn from_case(
    reader: &mut Reader,
    matcher: CaseMatcher,
    table: &Node,
    key: &str,
) -> Option<Matcher> {
    let value = read_expression(reader, table, key, &[&["input", "data"]])?;
    Some(Matcher::FromCase(matcher, value))
}

fn read_near(reader: &mut Reader, near: &Node) -> Option<Matcher> {
    let within = read_distance(reader, near.get("within")?)?;
    match &near.get("value")?.kind {
        NodeKind::Number(number) => Some(Matcher::Near {
            value: number.clone(),
            within,
        }),
        _ => from_case(reader, CaseMatcher::Near { within }, near, "value"),
    }
}

fn read_one_of(reader: &mut Reader, list: &Node) -> Matcher {
    let items = list.as_items();
    if items.is_empty() {
        let message = "`one_of` is empty, so it can never hold";
        reader.error(&list.place, message, "list the right values");
    }
    Matcher::OneOf(items.iter().map(Node::to_json).collect())
}

/// Reads how far apart two numbers may be and still count as near.
pub fn read_distance(reader: &mut Reader, node: &Node) -> Option<f64> {
    let distance = node.as_number()?;
    if distance < 0.0 {
        reader.error(
            &node.place,
            "a distance cannot be negative",
            "give 0 or more",
        );
        return None;
    }
    Some(distance)
}

fn read_pattern(reader: &mut Reader, node: &Node) -> Option<Pattern> {
    let compiled = Pattern::new(node.as_text()?).map_err(|why| format!("`matches` is {why}"));
    let help = "escape literal brackets with a backslash; look-around and back-references are not supported";
    reader.ok_or_error(compiled, &node.place, help)
}

/// Reads a JSON Schema, which is given as a table or as the path of a file.
fn read_schema(draft: &mut ContractDraft, node: &Node) -> Option<Schema> {
    let cache_key = node.to_text();
    if let Some(schema) = draft.schemas.get(&cache_key) {
        return Some(schema.clone());
    }
    let reader = &mut draft.reader;
    let source = match node.as_text() {
        Some(path) => {
            let text = draft.files.read_support_file(reader, path, &node.place)?;
            reader.ok_or_report(json::parse(&text, &Place::line(&path.into(), 1)))?
        }
        None => node.to_json(),
    };
    let compiled = Schema::new(source).map_err(|why| format!("`schema` is {why}"));
    let help = "mend the schema; a `$ref` can only point within it";
    let schema = reader.ok_or_error(compiled, &node.place, help)?;
    draft.schemas.insert(cache_key, schema.clone());
    Some(schema)
}
