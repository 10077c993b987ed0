//! A case whose own data decides an oracle is an authoring defect.

use crate::project::{Project, Ran};

/// Checks a sound case `a` and a case `b` with this data, under one oracle.
fn check(condition: &str, data: &str) -> Ran {
    let contract = format!(
        "expect = [{{ that = {condition:?} }}, {{ contains = 'yes' }}]
         [[case]]\nid = 'a'\ninput = 1\ndata = {{ x = '12', all = ['1'] }}
         [[case]]\nid = 'b'\ninput = 2\ndata = {{ {data} }}"
    );
    Project::shell("echo yes", &contract).trialrun("check")
}

#[test]
fn a_missing_key_is_found_however_the_condition_is_spelled() {
    for condition in [
        "text == data.x",
        "exit == 0 && text == data.x",
        "text == data.x && (exit == 0 || exit == 1)",
        "text == data.x + '?'",
        "!(exit == 0 || text == data['x'])",
        "exit == 0 ? text == data.x : stderr == data.x",
        "json.items.exists(item, item == data.x)",
        "json.items.all(item, item == data.x)",
        "cel.bind(wanted, data.x, text == wanted)",
        "text.split(' ').map(word, word == 'yes', data.x) == ['12']",
    ] {
        check(condition, "y = 1")
            .exits(10)
            .says("for case `b`, there is no `data.x`")
            .never_says("case `a`");
    }
}

#[test]
fn a_guard_or_an_alternative_lets_a_case_do_without_a_key() {
    for condition in [
        "!has(data.x) || text == data.x",
        "text == data.x || !('x' in data)",
        "has(data.x) ? text == data.x : text == 'yes'",
        "text == data.?x.orValue('yes')",
        "text.contains(data.?x.orValue(''))",
        "text == 'yes' || text == data.x",
        "!(exit == 1 && text == data.x)",
        "data.all.all(item, text.contains(item + data.x))",
        "json.items.all(data, data.x > 0)",
        "json.items.all(item, item == data.all[0])",
        "data.all.filter(item, text.contains(item)).all(item, item in data.x)",
        "size(text.split(' ').map(word, has(data.x), data.x)) < 9",
        "cel.bind(truth, data, !has(truth.x) || text == truth.x)",
    ] {
        check(condition, "all = []").exits(0);
    }
}

#[test]
fn a_value_that_the_oracle_cannot_use_is_no_failure_of_the_target() {
    for (condition, value) in [
        ("json == int(data.x)", "1,200"),
        ("json == int(data.x)", ""),
        ("cel.bind(truth, data, json == int(truth.x))", "many"),
        ("exit == 0 && json > double(data.x)", "n/a"),
        ("text.matches(data.x)", "(12"),
        ("size(captures(text, data.x)) > 0", "[1"),
    ] {
        check(condition, &format!("x = '{value}'"))
            .exits(10)
            .says("for case `b`")
            .says("cannot be evaluated")
            .never_says("case `a`");
    }
}

#[test]
fn a_blank_value_that_settles_the_oracle_is_refused() {
    for (condition, outcome) in [
        ("text.contains(data.x)", "holds for"),
        (
            "text.lowerAscii().startsWith(data.x.lowerAscii())",
            "holds for",
        ),
        ("text.endsWith(data.x) || text == 'no'", "holds for"),
        ("text.matches(data.x)", "holds for"),
        ("exit == 0 && !text.contains(data.x)", "fails on"),
    ] {
        check(condition, "x = ''")
            .exits(10)
            .says(&format!("{outcome} every answer"));
    }
}

#[test]
fn a_blank_value_is_accepted_where_it_is_guarded_or_leaves_something_to_check() {
    for condition in [
        "data.x == '' || text.contains(data.x)",
        "text.contains(data.x) && text.contains('y')",
        "stderr == data.x",
    ] {
        check(condition, "x = ''").exits(0);
    }
}

#[test]
fn a_blank_cell_is_named_by_its_line() {
    let contract = "cases = [{ path = 'rivers.csv', input = 'row.river' }]
                    expect = [{ that = 'text.contains(data.sea)' }]";
    let project = Project::shell("echo wrong", contract)
        .file("rivers.csv", "river,sea\nElbe,North\nOder,\nPo,Adriatic\n");
    project.trialrun("run").exits(10).says("rivers.csv:3");
}
