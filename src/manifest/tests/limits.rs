//! Files past the stated limits are refused by name.

use super::support::*;

#[test]
fn nesting() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let inline = |depth| echoing(&format!("{CASE}data = {}", nested(depth)));
    let row = |name, depth| with_rows("'c.*'", name, format!("{{\"input\":{}}}", nested(depth)));
    for project in [inline(60), row("c.jsonl", 60)] {
        sound(&project);
    }
    for project in [70, 100_000]
        .into_iter()
        .flat_map(|n| [inline(n), row("c.jsonl", n), row("c.json", n)])
    {
        has_only(&project, "nested deeper than the limit of 64 levels");
    }
    let dotted = format!(
        "{CASE}data = {}1{}",
        format!("{{ {} = ", ["a"; 70].join(".")).repeat(70),
        "}".repeat(70)
    );
    has_only(&echoing(&dotted), "nested deeper");
}

#[test]
fn size() {
    let row = format!("{{}}\n{{\"input\":\"{}\"}}", "x".repeat(17 << 20));
    has_only(
        &with_rows("'c.jsonl'", "c.jsonl", row),
        "c.jsonl:2: the row is larger than the limit of 16 MiB",
    );
    let project = echoing(CASE);
    std::fs::File::create(project.path("evals.toml"))
        .unwrap()
        .set_len(65 << 20)
        .unwrap();
    has_only(&project, "the file is larger than the limit of 64 MiB");
}
