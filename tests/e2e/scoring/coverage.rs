use std::sync::LazyLock;

use serde_json::Value;

use crate::project::Project;

/// The name of every coverage rule, from the manifest's schema.
static RULES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let schema = Project::empty().trialrun("schema manifest").exits(0).json();
    find_rule_names(&schema)
        .expect("the schema lists the rules")
        .clone()
});

fn find_rule_names(schema: &Value) -> Option<&Vec<Value>> {
    match schema {
        Value::Array(names) if names.contains(&"whole-body".into()) => Some(names),
        Value::Array(parts) => parts.iter().find_map(find_rule_names),
        Value::Object(parts) => parts.values().find_map(find_rule_names),
        _ => None,
    }
}

/// The coverage rules among these hints or concerns.
pub fn rules_in(notes: &Value) -> Vec<&str> {
    let codes = notes.as_array().unwrap().iter().map(|note| &note["code"]);
    codes
        .filter(|&code| RULES.contains(code))
        .filter_map(Value::as_str)
        .collect()
}

fn case(oracles: &str) -> String {
    format!("[[case]]\nid = 'a'\ninput = 'go'\ndata.ids = [1, 2]\nexpect = [{oracles}]\n")
}

/// The rule speaks up under the weak contract, and is silent under each of the strong ones.
#[track_caller]
fn shows(rule: &str, script: &str, weak: &str, strong: &[&str]) {
    let hinted = |contract: &str| {
        rules_in(&Project::shell(script, contract).suite(0)["hints"]).contains(&rule)
    };
    assert!(hinted(weak), "{weak}");
    strong
        .iter()
        .for_each(|contract| assert!(!hinted(contract), "{contract}"));
    let required = Project::shell_with(script, "", &format!("require = ['{rule}']"), weak).suite(0);
    assert_eq!(rules_in(&required["concerns"]), [rule]);
    assert!(!rules_in(&required["hints"]).contains(&rule));
}

const ROWS: &str = r#"echo '{"rows": [{"id": 1}, {"id": 2}], "total": 2}'"#;

#[test]
fn malformed_input() {
    let weak = "[[expect]]\nequals = 'x'\n[[case]]\nid = 'a'\ninput = { n = 1 }\n";
    let strong = format!("{weak}[[case]]\nid = 'b'\ninput = {{ n = 'one' }}\n");
    shows(
        "malformed-input",
        "echo x",
        weak,
        &[&strong, &case("{ equals = 'x' }")],
    );
}

#[test]
fn whole_body() {
    shows(
        "whole-body",
        ROWS,
        &case("{ that = 'json', contains = { total = 2 } }"),
        &[
            &case(
                "{ that = 'json.total', equals = 2 }, { each = 'json.rows', that = 'item.id > 0' }",
            ),
            &case("{ that = 'json', schema = { required = ['rows', 'total'] } }"),
        ],
    );
}

#[test]
fn per_record() {
    shows(
        "per-record",
        ROWS,
        &case("{ that = 'json.rows[0].id == 1 && size(json.rows) == 2' }"),
        &[
            &case("{ each = 'json.rows', that = 'item.id > 0' }"),
            &case("{ that = 'json.rows.all(row, row.id > 0)' }"),
            &case("{ that = 'json.rows', equals = [{ id = 1 }, { id = 2 }] }"),
        ],
    );
}

#[test]
fn omission_and_completeness() {
    shows(
        "omission-and-completeness",
        ROWS,
        &case("{ that = 'json.rows.all(row, row.id in data.ids)' }"),
        &[
            &case("{ that = 'json.rows.map(row, row.id) == data.ids' }"),
            &case("{ that = 'data.ids.all(id, json.rows.exists(row, row.id == id))' }"),
            &case("{ that = 'json.rows', contains = [{ id = 1 }, { id = 2 }] }"),
        ],
    );
}

#[test]
fn success_indicator_separation() {
    let claim = "{ that = 'json.status', equals = 'saved' }";
    let strong = case(&format!("{claim}, {{ that = 'json.id', equals = 7 }}"));
    shows(
        "success-indicator-separation",
        r#"echo '{"status": "saved", "id": 7}'"#,
        &case(claim),
        &[&strong],
    );
}

#[test]
fn state_change_read_back() {
    let weak = case("{ equals = 'noted' }");
    shows(
        "state-change-read-back",
        "echo 7 > note; echo noted",
        &weak,
        &[
            &case("{ that = 'files.note', contains = '7' }"),
            &format!("{weak}verify = [{{ id = 'read', command = ['grep', '7', 'note'] }}]"),
        ],
    );
}

#[test]
fn sibling_cross_check() {
    shows(
        "sibling-cross-check",
        ROWS,
        &case("{ that = 'json.total > 0' }, { that = 'size(json.rows) > 0' }"),
        &[
            &case("{ that = 'json.total == size(json.rows)' }"),
            &case("{ that = 'json', equals = { rows = [{ id = 1 }, { id = 2 }], total = 2 } }"),
        ],
    );
}

#[test]
fn a_plain_question_and_answer_draws_no_rule() {
    let suite = Project::shell("echo Paris", &case("{ contains = 'Paris' }")).suite(0);
    assert_eq!(rules_in(&suite["hints"]), [""; 0]);
}
