//! Seeded property tests of subsets, matching and expressions.

use fastrand::Rng;
use serde_json::{Value, json};

use super::*;

fn any_value(rng: &mut Rng, depth: u32) -> Value {
    match rng.u8(..if depth == 0 { 4 } else { 8 }) {
        0 => json!(rng.i8(0..3)),
        1 => json!(f64::from(rng.i8(0..5)) / 2.0),
        2 => json!(["", "a", "é"][rng.usize(..3)]),
        3 => [json!(null), json!(true)][rng.usize(..2)].clone(),
        4 | 5 => (0..rng.u8(..5))
            .map(|_| any_value(rng, depth - 1))
            .collect(),
        _ => (0..rng.u8(..4))
            .map(|_| (["a", "b", "c"][rng.usize(..3)], any_value(rng, depth - 1)))
            .collect(),
    }
}

/// Drops some keys and items, and shuffles the rest.
fn some_part(rng: &mut Rng, value: &Value) -> Value {
    match value {
        Value::Array(items) => {
            let mut kept: Vec<_> = items.iter().map(|item| some_part(rng, item)).collect();
            kept.retain(|_| rng.bool());
            rng.shuffle(&mut kept);
            kept.into()
        }
        Value::Object(table) => {
            let parts: Vec<_> = table
                .iter()
                .map(|(key, item)| (key, some_part(rng, item)))
                .collect();
            parts.into_iter().filter(|_| rng.bool()).collect()
        }
        _ => value.clone(),
    }
}

#[test]
fn every_part_is_a_subset_and_one_item_more_is_not() {
    assert!(subset(&json!([{"a": 1}, {"b": 2}]), &json!([{}, {"a": 1}])));
    assert!(!same(
        &json!(9_007_199_254_740_993_i64),
        &json!(9_007_199_254_740_992.0)
    ));
    let rng = &mut Rng::with_seed(1);
    for _ in 0..3000 {
        let value = any_value(rng, 3);
        let part = some_part(rng, &value);
        assert!(subset(&value, &part), "{value} {part}");
        assert!(
            !subset(&json!([value, "other"]), &json!([part, part])),
            "{value} {part}"
        );
    }
}

#[test]
fn pairing_is_as_large_as_exhaustive_search_finds() {
    fn most(fits: &[Vec<bool>], taken: u32) -> usize {
        let Some((first, rest)) = fits.split_first() else {
            return 0;
        };
        let free = (0..first.len()).filter(|&offer| first[offer] && taken & 1 << offer == 0);
        free.map(|offer| 1 + most(rest, taken | 1 << offer))
            .fold(most(rest, taken), usize::max)
    }
    let rng = &mut Rng::with_seed(2);
    for _ in 0..2000 {
        let (wanted, offered) = (rng.usize(..7), rng.usize(..7));
        let fits: Vec<Vec<_>> = (0..wanted)
            .map(|_| (0..offered).map(|_| rng.u8(..3) == 0).collect())
            .collect();
        let owners = maximum_matching(wanted, offered, |want, offer| fits[want][offer]);
        assert!(
            owners
                .iter()
                .enumerate()
                .all(|(offer, want)| want.is_none_or(|want| fits[want][offer]))
        );
        let served = |owners: Vec<Option<usize>>| {
            owners
                .into_iter()
                .flatten()
                .collect::<std::collections::BTreeSet<_>>()
        };
        let reversed = maximum_matching(wanted, offered, |want, offer| {
            fits[want][offered - 1 - offer]
        });
        assert_eq!(owners.iter().flatten().count(), most(&fits, 0));
        assert_eq!(served(owners.clone()).len(), most(&fits, 0));
        assert_eq!(served(owners), served(reversed));
    }
}

fn any_expression(rng: &mut Rng, depth: u32) -> String {
    const LEAVES: &str = "input;data;input.a;0;-1;2.5;9223372036854775807;-9223372036854775808;1e308;18446744073709551615u;'';'é%s';'(';b'a';null;true;[];{};double('NaN');duration('1h');timestamp(0)";
    const FORMS: &str = "X+X;X-X;X*X;X/X;X%X;-X;!X;X==X;X!=X;X<X;X in X;X&&X;X?X:X;X[X];X[?X];X.?a;[X,X,X];{X:X};has(X.a);size(X);int(X);uint(X);string(X);double(X);X.map(x,X);X.all(x,X);X.sortBy(x,X);X.sort();X.sum();X.slice(X,X);X.flatten(X);X.distinct();X.join(X);X.split(X,X);X.substring(X,X);X.charAt(X);X.indexOf(X,X);X.lastIndexOf(X,X);X.replace(X,X,X);X.format([X]);X.matches(X);captures(X,X);subset(X,X);parse_json(X);math.abs(X);math.least(X,X);math.bitShiftLeft(X,X);timestamp(X);duration(X);sets.contains(X,X)";
    let choices: Vec<_> = if depth == 0 || rng.u8(..4) == 0 {
        LEAVES
    } else {
        FORMS
    }
    .split(';')
    .collect();
    let chosen = choices[rng.usize(..choices.len())];
    chosen
        .chars()
        .map(|c| {
            if c == 'X' {
                format!("({})", any_expression(rng, depth - 1))
            } else {
                c.into()
            }
        })
        .collect()
}

#[test]
fn no_expression_panics_or_changes_its_mind() {
    let rng = &mut Rng::with_seed(3);
    let mut valued = 0;
    for round in 0..12_000 {
        let mut source: Vec<char> = any_expression(rng, 1 + round % 3).chars().collect();
        if round % 4 == 0 {
            let at = rng.usize(..source.len());
            source[at] = rng
                .choice("\\'\"é.?{[(\n`r0".chars().collect::<Vec<_>>())
                .unwrap();
        }
        let source: String = source.into_iter().collect();
        let Ok(expr) = Expr::new(&source) else {
            continue;
        };
        let (input, data) = (any_value(rng, 2), any_value(rng, 2));
        let scope = Scope::default().with("input", &input).with("data", &data);
        let first = expr.eval(&scope);
        assert_eq!(first, expr.eval(&scope), "{source}");
        valued += usize::from(first.is_ok());
    }
    assert!(valued > 2000, "{valued}");
}

/// The fast parser is the library's newer one; the generated parser follows CEL's published grammar.
#[test]
fn the_fast_parser_agrees_with_the_reference() {
    let rng = &mut Rng::with_seed(4);
    let operators = [
        "+", "-", "*", "/", "%", "<", "==", "!=", "&&", "||", "? 1 :", "in",
    ];
    let operands = [
        "1",
        "-2",
        "7",
        "true",
        "!false",
        "[1, 7]",
        "[3][0]",
        "size('\\x41\\n')",
        "size(r'\\n')",
        "0x10",
    ];
    let context = cel::Context::default();
    for _ in 0..300 {
        let mut source = rng.choice(operands).unwrap().to_owned();
        for _ in 0..rng.u8(1..4) {
            source += &format!(
                " {} {}",
                rng.choice(operators).unwrap(),
                rng.choice(operands).unwrap()
            );
        }
        let trees = [
            cel::parser::PrattParser::new().parse(&source),
            cel::parser::Parser::new().parse(&source),
        ];
        let [fast, reference] = trees.map(|tree| context.resolve(&tree.unwrap()).ok());
        assert_eq!(fast, reference, "{source}");
    }
}
