//! Examples of what expressions, templates and schemas do.

use std::sync::Arc;

use serde_json::{Value, json};

use super::*;

/// Evaluates with an answer as the variables `text` and `json`.
fn eval_on(source: &str, answer: &str) -> Result<Value, EvalError> {
    let input = json!({"n": 3, "list": [3, 1, 2]});
    let text = json!(answer);
    let json = parse_answer_json(answer).unwrap();
    let scope = Scope::default()
        .with("input", &input)
        .with("text", &text)
        .with("json", &json);
    let expr = Expr::new(source).unwrap_or_else(|why| panic!("{source}: {why}"));
    expr.value(&scope).map(|value| value.into_owned())
}

#[test]
fn expressions_give_what_users_expect() {
    let answer =
        r#"{"n": 2, "x": 0.5, "big": 18446744073709551615, "t": {"c": 1, "a": 2, "d": 0, "b": 3}}"#;
    for (source, wanted) in [
        ("json.n + 1", json!(3)),
        ("json.n - input.n", json!(-1)),
        ("size(input.list) / 2.0", json!(1.5)),
        ("7 / 2", json!(3)),
        ("json.x * json.n == 1 && json.n > json.x", json!(true)),
        ("json.big", json!(u64::MAX)),
        ("json.t.map(k, k)", json!(["a", "b", "c", "d"])),
        ("json.t.filter(k, json.t[k] > 1)", json!(["a", "b"])),
        ("' A,b '.trim().lowerAscii().split(',')", json!(["a", "b"])),
        ("input.list.sort() + [4]", json!([1, 2, 3, 4])),
        (
            "input.list.sortBy(x, -x).sortBy(x, x % 2)",
            json!([2, 3, 1]),
        ),
        ("[1, 2.5].sum()", json!(3.5)),
        ("cel.bind(d, json.n * 2, d + d)", json!(8)),
        (
            "math.greatest(1, json.n) + math.least(input.list) + math.abs(-1)",
            json!(4),
        ),
        ("json.?absent.orValue(5)", json!(5)),
        ("type(json.n) == int && json.n != null", json!(true)),
        ("parse_json('[1]')[0] + 1", json!(2)),
        (r"captures('a1 b22', '\\d+')", json!(["1", "22"])),
        (
            r"captures('a1 b22', r'(\w)(\d+)')",
            json!(["a", "1", "b", "22"]),
        ),
        (
            r"captures('a1', r'(?<k>\w)(?<v>\d)')",
            json!([{"k": "a", "v": "1"}]),
        ),
        ("subset(json, {'t': {'a': 2.0}})", json!(true)),
        ("text.matches('^.\"n') && matches(text, 'big')", json!(true)),
        ("'%s'.format([json.t])", json!("{a: 2, b: 3, c: 1, d: 0}")),
    ] {
        assert_eq!(eval_on(source, answer), Ok(wanted), "{source}");
    }
}

#[test]
fn missing_or_mistyped_evidence_has_no_value() {
    for (source, why) in [
        ("json.absent != 1", "no key `absent`"),
        ("json.n != 'denied'", "cannot compare int with string"),
        ("!(json.n == 'denied')", "cannot compare int with string"),
        ("!subset(json.n, {'a': 1})", "cannot compare"),
        (
            "!json.n.contains('x')",
            "`contains` does not apply to int and string",
        ),
        ("!has(json.n.error)", "cannot look up"),
        ("!(0.0 / 0 > 1)", "division by zero"),
        ("[] + json", "does not apply"),
        ("input.list[3]", "no item 3"),
    ] {
        let Err(EvalError::Failed(said)) = eval_on(source, r#"{"n": 2}"#) else {
            panic!("{source} has a value")
        };
        assert!(said.contains(why), "{source}: {said}");
    }
}

#[test]
fn mistakes_are_refused_when_compiled() {
    for (source, why) in [
        ("len(text) > 0", "use `size`"),
        ("text.trim(1)", "cannot be called as a method with 1"),
        ("[1].exists(x, x.nope())", "no function `nope`"),
        ("text.matches('(')", "not a valid regular expression"),
        ("json.a ==", "column"),
        ("Point{x: 1}", "only JSON values"),
        (&"a".repeat(20_000), "the limit is 16384"),
    ] {
        let said = Expr::new(source).unwrap_err();
        assert!(said.contains(why), "{source}: {said}");
    }
}

#[test]
fn variables_leave_out_what_is_bound_or_built_in() {
    let expr =
        Expr::new("json.items.all(x, x.n > math.abs(input.n) && type(x) == map) && x").unwrap();
    assert_eq!(expr.variables(), ["input", "json", "x"]);
}

#[test]
fn json_is_the_answer_or_its_only_fenced_block() {
    for answer in [
        "\u{feff} [1]\r\n",
        "So:\r\n```json\r\n[1]\r\n```\r\nDone",
        "```sh\nls\n```\n```\n[1]\n```",
        "<answer>\n```JSON\n[1]\n```\n</answer>",
    ] {
        assert_eq!(parse_answer_json(answer), Ok(json!([1])), "{answer}");
    }
    for answer in [
        "",
        "it is [1]",
        "```json\n[1]\n```\n```json\n[2]\n```",
        "```json\n[1\n```",
        &"[".repeat(100_000),
    ] {
        assert!(parse_answer_json(answer).is_err(), "{answer}");
    }
}

fn render(source: &str, input: Value) -> Result<(String, Vec<String>), String> {
    let read: FileReader = Arc::new(|path| Ok(format!("{{{{ {path} }}}}")));
    Template::new(source)?.render(&Scope::default().with("input", &input), read)
}

#[test]
fn templates_leave_values_as_they_are() {
    let input = json!({"a": "<b> & {{ input }}", "t": {"ok": true, "no": null}});
    let rendered = render(
        "{{ input.a }} {{ input.t }} {{ input.t.ok }} {{ read('x.html') }}\n",
        input,
    )
    .unwrap();
    assert_eq!(
        rendered,
        (
            "<b> & {{ input }} {\"no\":null,\"ok\":true} true {{ x.html }}\n".into(),
            vec!["x.html".into()]
        )
    );
    let filtered = render(
        "{{ input | tojson }}{{ 1 if false }} {{ [1] | tojson(indent=2) }}",
        json!("<'>"),
    )
    .unwrap();
    assert_eq!(filtered.0, "\"<'>\" [\n  1\n]");
    for source in [
        "{{ input.absent }}",
        "{% if input.absent %}{% endif %}",
        "{{ input.absent | tojson }}",
        "{{ input.absent ~ 1 }}",
        "{{ [input.absent] }}",
        "{{ data }}",
    ] {
        assert!(render(source, json!({})).is_err(), "{source}");
    }
}

#[test]
fn templates_know_what_they_read() {
    let source = "read('a') {# {{ read('b') }} #}{% raw %}{{ read('c') }}{% endraw %}{{read(\"d\")}}{{ read(input) }}{{ range(1) }}";
    let template = Template::new(source).unwrap();
    assert_eq!(
        (template.reads(), template.variables()),
        (&["d".to_owned()][..], &["input".to_owned()][..])
    );
}

#[test]
fn templates_do_bounded_work() {
    let spin = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    assert!(render(spin, Value::Null).unwrap_err().contains("steps"));
    let flood = "{% for a in range(99) %}{{ 'x' * 1000000 }}{% endfor %}";
    assert!(render(flood, Value::Null).unwrap_err().contains("64 MiB"));
    assert!(
        render(
            "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
            Value::Null
        )
        .is_err()
    );
}

/// Test threads have the smallest stack that trialrun runs on, and unoptimised frames are the largest.
#[test]
fn no_nesting_overflows_the_stack() {
    let shapes = [
        ("(", ")"),
        ("[", "]"),
        ("{'a':", "}"),
        ("-(", ")"),
        ("", "+1"),
        ("", ".a"),
        ("", "[0]"),
        ("", ".trim()"),
        ("", "|string"),
        ("not ", ""),
        ("!", ""),
        ("-", ""),
        ("!-", ""),
        ("", "||true"),
        ("true?1:", ""),
        ("1 if true else ", ""),
        ("string(", ")"),
        ("[1].map(x,", ")"),
        ("[1].all(x,", ")"),
        ("[1].sortBy(x,", ")"),
    ];
    let (mut accepted, mut refused) = (0, 0);
    for (before, after) in shapes {
        for depth in (1..50).chain([70, 140, 200, 490, 990, 1900, 5000, 30_000]) {
            let source = format!("{}input{}", before.repeat(depth), after.repeat(depth));
            match Expr::new(&source) {
                Ok(expr) => {
                    accepted += usize::from(
                        expr.eval(&Scope::default().with("input", &json!(1)))
                            .is_ok(),
                    )
                }
                Err(_) => refused += 1,
            }
            let _either = render(&format!("{{{{ {source} }}}}"), json!(1));
        }
    }
    assert!(accepted > 200 && refused > 200, "{accepted} {refused}");
    for (open, close) in [
        ("{% if true %}", "{% endif %}"),
        ("{% for x in [1] %}", "{% endfor %}"),
    ] {
        assert!(render(&(open.repeat(5000) + &close.repeat(5000)), Value::Null).is_err());
    }
    let branches = |count| {
        format!(
            "{{% if false %}}{}{{% endif %}}",
            "{% elif false %}".repeat(count)
        )
    };
    assert!(
        render(&branches(500), Value::Null).is_ok()
            && render(&branches(30_000), Value::Null).is_err()
    );
}

#[test]
fn schemas_fetch_nothing_and_check_formats() {
    assert!(Schema::new(json!({"$ref": "other.json"})).is_err());
    assert!(Schema::new(json!({"type": "text"})).is_err());
    let schema = Schema::new(json!({"properties": {"day": {"format": "date"}}})).unwrap();
    assert_eq!(schema.violation(&json!({"day": "2020-02-29"})), None);
    assert!(
        schema
            .violation(&json!({"day": "soon"}))
            .unwrap()
            .starts_with("at /day")
    );
}
