//! Examples of how numbers, text and JSON are read as their writers mean them.

use serde_json::{Value, json};

use super::*;

/// Evaluates with `text` and, if that is JSON, `json`.
fn eval(source: &str, text: &str) -> Result<Value, String> {
    let json = parse_answer_json(text).unwrap_or_default();
    let text = json!(text);
    let scope = Scope::default().with("text", &text).with("json", &json);
    Expr::new(source)?.eval(&scope)
}

const WIDE: &str = r#"{"a": 40000000000000000000000001, "b": 40000000000000000000000002, "round": 10000000000000000000000000,
    "huge": -1000000000000000000000000000000000000000000001, "x": 1.50}"#;

#[test]
fn integers_beyond_64_bits_are_exact() {
    for truth in [
        "!(json.a == json.b) && json.a == json.a && json.a != json.b && [json.a] != [json.b]",
        "json.a < json.b && json.a <= json.b && json.b > json.a && !(json.a >= json.b)",
        "5 < json.a && json.a > 0.5 && json.huge < 0",
        "json.round == 1e25 && 1e25 == json.round && json.round + 1 != 1e25",
        "json.b - json.a == 1 && json.a % 10 == 1 && [json.a, 1].sum() == json.b",
        "json.a in [1, json.a] && !(json.a in [json.b]) && !subset([json.a], [json.b])",
        "string(json.a) == '40000000000000000000000001' && double(json.a) == 4e25",
        "math.abs(json.huge) + json.huge == 0",
        "number('40,000,000,000,000,000,000,000,001') == json.a",
    ] {
        assert_eq!(eval(truth, WIDE), Ok(json!(true)), "{truth}");
    }
    let sum = eval("[json.a + 2, json.x]", WIDE).unwrap();
    assert_eq!(sum.to_string(), "[40000000000000000000000003,1.5]");

    let wide = parse_json(WIDE).unwrap();
    assert!(!same(&wide["a"], &wide["b"]) && same(&wide["round"], &json!(1e25)));
    let template =
        Template::new("{{ input.a + 1 }} {{ input.huge }} {{ [input.huge, input.x] }}").unwrap();
    let huge = &wide["huge"];
    assert_eq!(
        template.render_without_files(&Scope::default().with("input", &wide)),
        Ok(format!("{} {huge} [{huge},1.5]", wide["b"]))
    );
    let schema = Schema::new(json!({"type": "integer", "minimum": 0})).unwrap();
    assert!(schema.violation(&wide["a"]).is_none() && schema.violation(huge).is_some());
    assert!(parse_json("[1e999]").is_err());
}

#[test]
fn what_python_writes_is_read_but_nan_is_no_json_answer() {
    let written = r#"{"a": NaN, "b": [-Infinity], "c": "NaN \ud83d \ud83d\ude00 \\ud83d \ude00"}"#;
    let wanted = json!({"a": null, "b": [null], "c": "NaN \u{fffd} 😀 \\ud83d \u{fffd}"});
    assert_eq!(read_json(written).unwrap(), wanted);
    assert_eq!(parse_answer_json(r#""\ud83d""#), Ok(json!("\u{fffd}")));
    assert!(parse_answer_json("[NaN]").is_err());
}

#[test]
fn a_fence_may_share_a_line() {
    for answer in [
        "Here: ```json\n{\"a\": \"```\"}\n```",
        "```json {\"a\": \"```\"} ```",
        "```json\n{\"a\": \"```\"}``` Done.",
        "So ```{\"a\": \"```\"}``` it is, with ```5``` left.",
        "```sh\nls\n```\nGives: ```JSON{\"a\": \"```\"}\n```",
    ] {
        assert_eq!(
            parse_answer_json(answer),
            Ok(json!({"a": "```"})),
            "{answer}"
        );
    }
    for answer in [
        "Either ```json [1]``` or ```json [2]```",
        "First ```json [1]```\n```json\n[2]\n```",
        "First ```json [1]```, no: ```json [2,]```",
        "````md\nWrite ```json [1]```\n````",
        "```sh\nls\n```\n[1]\n```sh\nls\n```",
    ] {
        assert!(parse_answer_json(answer).is_err(), "{answer}");
    }
}

#[test]
fn the_number_in_a_text_is_read() {
    for (text, wanted) in [
        ("2,500", json!(2500)),
        ("$2500.00", json!(2500.0)),
        ("20%", json!(20)),
        ("The total is **2500**.", json!(2500)),
        ("GPT-4 says -$1,234.5 for H2O", json!(-1234.5)),
        ("−.5 kg", json!(-0.5)),
        ("minus 3", json!(-3)),
        ("It is...5", json!(5)),
        ("1,00,000", json!(100_000)),
        ("1\u{202f}000", json!(1000)),
        (r"\boxed{2{,}500}", json!(2500)),
        ("6e3", json!(6000.0)),
        ("答案是25", json!(25)),
    ] {
        assert_eq!(eval("number(text)", text), Ok(wanted), "{text}");
    }
    for text in [
        "none",
        "2,5",
        "1.234,56",
        "1.2.3",
        "0,500",
        "3-5",
        "1/2",
        "2 + 2",
        "12:30",
        "2.5k",
        "3 million",
        "2½",
        "10²",
        "($500)",
        "1 000",
        "1e999",
    ] {
        assert!(eval("number(text)", text).is_err(), "{text}");
    }
    assert_eq!(lone_number("not 5"), None);
    assert_eq!(lone_number("< 5"), None);
}

#[test]
fn text_is_normalised_and_measured() {
    for (source, text, wanted) in [
        (
            "normalize(text)",
            "won’t cre\u{300}me 5\u{202f}k\u{200b}g ﬁ",
            json!("won't crème 5 kg fi"),
        ),
        ("normalize(text, 'NFC')", "e\u{300}’", json!("è’")),
        ("casefold(text)", "ÜBER Straße", json!("über strasse")),
        ("edit_distance(text, 'sitting')", "kitten", json!(3)),
        ("edit_distance(text, 'e')", "é", json!(1)),
        ("rouge_n(text, '我爱猫', 1)", "我爱狗狗狗", json!(0.5)),
        (
            "json.?a.optMap(a, a + 1).orValue(0)",
            r#"{"a": 1}"#,
            json!(2),
        ),
        (
            "json.?b.optMap(b, b + 1).orValue(0)",
            r#"{"a": 1}"#,
            json!(0),
        ),
        (
            "json.?a.optFlatMap(a, a.?b).orValue(0)",
            r#"{"a": {"b": 7}}"#,
            json!(7),
        ),
        (
            "json.?a.optFlatMap(a, a.?c).hasValue()",
            r#"{"a": {}}"#,
            json!(false),
        ),
    ] {
        assert_eq!(eval(source, text), Ok(wanted), "{source}");
    }
    assert!(Expr::new("normalize(text, 'nfc')").is_err());
}

/// The values are those of Google's `rouge-score` package, without stemming.
#[test]
fn rouge_agrees_with_the_reference() {
    let source =
        "[rouge_n(json[0], json[1], 1), rouge_n(json[0], json[1], 2), rouge_l(json[0], json[1])]";
    for (pair, wanted) in [
        (
            ["police kill the gunman", "police killed the gunman"],
            [0.75, 0.333333, 0.75],
        ),
        (
            ["the gunman kill police", "police killed the gunman"],
            [0.75, 0.333333, 0.5],
        ),
        (
            [
                "The cat, the cat; THE mat!",
                "A cat sat on the mat, and the dog didn't.",
            ],
            [0.470588, 0.133333, 0.352941],
        ),
        (["", "a b"], [0.0; 3]),
    ] {
        let scores = eval(source, &json!(pair).to_string()).unwrap();
        for (index, wanted) in wanted.into_iter().enumerate() {
            assert!(
                (scores[index].as_f64().unwrap() - wanted).abs() < 1e-6,
                "{pair:?}: {scores}"
            );
        }
    }
}
