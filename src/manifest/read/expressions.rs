//! Compiles expressions and templates, and checks that each reads only the variables that exist where it is used.

use std::sync::LazyLock;

use super::reader::Reader;
use crate::{
    expr::{self, EVERY_ITEM, Expr, ONE_ITEM, Template},
    format::Place,
    manifest::{
        parse::tree::Node,
        suggest::{quoted, suggest},
    },
};

/// The variables that may be read in some position, in groups that are joined without copying.
pub type VariableGroups<'a> = &'a [&'a [&'static str]];

/// The variables that a case and its trial give.
pub static TRIAL_VARIABLES: LazyLock<Vec<&str>> =
    LazyLock::new(|| [&["input", "data"][..], &expr::EVIDENCE].concat());

/// The variables that `[findings]` adds.
pub const FINDINGS_VARIABLES: &[&str] = &[
    "hits",
    "misses",
    "false_positives",
    "unattributed",
    "reported",
    "planted",
];

/// Compiles an expression that trialrun itself wrote.
pub fn built_in_expression(source: &'static str) -> Expr {
    Expr::new(source).expect("a built-in expression compiles")
}

/// Reads the expression at `key`.
pub fn read_expression(
    reader: &mut Reader,
    table: &Node,
    key: &str,
    allowed: VariableGroups,
) -> Option<Expr> {
    let source = table.text(key)?;
    let place = table.place_of(key);
    let compiled =
        Expr::new(source).map_err(|why| format!("`{key}` is not a valid expression: {why}"));
    let help = "write it in CEL, as in json.total == 3 && text.startsWith('OK')";
    let expression = reader.ok_or_error(compiled, place, help)?;
    note_data_keys(reader, &expression, place);
    check_variables(reader, expression.variables(), place, allowed).then_some(expression)
}

/// Reads the template of a prompt, which may inline workspace files with `read()`.
pub fn read_prompt(reader: &mut Reader, node: &Node, allowed: VariableGroups) -> Option<Template> {
    let compiled = Template::new(node.as_text()?).map_err(|why| format!("invalid template: {why}"));
    let help = "write values as {{ input.name }}, and put literal braces between {% raw %} and {% endraw %}";
    let template = reader.ok_or_error(compiled, &node.place, help)?;
    check_variables(reader, template.variables(), &node.place, allowed).then_some(template)
}

/// Reads a template that is rendered where there is no workspace for `read()`.
pub fn read_template(
    reader: &mut Reader,
    node: &Node,
    allowed: VariableGroups,
) -> Option<Template> {
    let template = read_prompt(reader, node, allowed)?;
    if !template.reads().is_empty() {
        let help = "write the text here, or put it in `data`";
        reader.error(&node.place, "`read()` works only in prompts", help);
    }
    Some(template)
}

/// Notes the keys of `data` that an expression cannot do without, so that they can be looked for in the cases.
fn note_data_keys(reader: &mut Reader, expression: &Expr, place: &Place) {
    if expression.has_alternatives() {
        return;
    }
    for read in expression.reads() {
        if let [variable, key, ..] = &read.path[..]
            && variable == "data"
            && ![EVERY_ITEM, ONE_ITEM].contains(&key.as_str())
        {
            reader
                .data_keys_read
                .entry(key.clone())
                .or_insert_with(|| place.clone());
        }
    }
}

/// Notes the allowed variables as read, reports the others, and says whether all were allowed.
fn check_variables(
    reader: &mut Reader,
    variables: &[String],
    place: &Place,
    allowed: VariableGroups,
) -> bool {
    let allowed = allowed.iter().flat_map(|group| group.iter().copied());
    let mut all_allowed = true;
    for variable in variables {
        if let Some(name) = allowed.clone().find(|name| name == variable) {
            reader.note_variable(name, place);
            continue;
        }
        all_allowed = false;
        let message = format!("unknown variable {} here", quoted(variable));
        let help = match variable.as_str() {
            "item" => "`item` exists only in an oracle that has `each`".into(),
            "data" => {
                "`data` is ground truth and is never sent: put what the target needs in `input`"
                    .into()
            }
            _ => suggest(variable, allowed.clone(), "put literal text in quotes"),
        };
        reader.error(place, message, help);
    }
    all_allowed
}
