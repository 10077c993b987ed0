//! Each operator, by the files that its edits would give.

use super::{items, listed, skill, texts};

fn edited_in(file: &str, text: &str, operator: &str) -> Vec<String> {
    let edits = listed(&skill().file(file, text), &format!("--file {file}"));
    let apply = |edit: &serde_json::Value| {
        let (offset, replace) = (
            edit["offset"].as_u64().unwrap() as usize,
            edit["replace"].as_str().unwrap(),
        );
        format!(
            "{}{}{}",
            &text[..offset],
            edit["with"].as_str().unwrap(),
            text[offset..].strip_prefix(replace).unwrap()
        )
    };
    items(&edits)
        .iter()
        .filter(|edit| operator.is_empty() || edit["operator"] == operator)
        .map(apply)
        .collect()
}

fn edited(text: &str, operator: &str) -> Vec<String> {
    edited_in("skill/a.md", text, operator)
}

/// Each pair is a sentence and what the operator makes of it, or "" for nothing.
#[track_caller]
fn rewrites(operator: &str, pairs: &[(&str, &str)]) {
    let text: String = pairs.iter().map(|(old, _)| format!("{old}\n\n")).collect();
    let edits = listed(&skill().file("skill/a.md", text), "--file skill/a.md");
    let own = items(&edits)
        .iter()
        .filter(|edit| edit["operator"] == operator);
    let made: Vec<_> = own
        .map(|edit| {
            (
                edit["replace"].as_str().unwrap(),
                edit["with"].as_str().unwrap(),
            )
        })
        .collect();
    assert_eq!(
        made,
        pairs
            .iter()
            .copied()
            .filter(|(_, new)| !new.is_empty())
            .collect::<Vec<_>>()
    );
}

#[test]
fn drops_a_sentence() {
    assert_eq!(
        edited(
            "Be kind, e.g. Say hi. **Wait. Then go.** Pay 1.5\nunits!\n\nAlone.\n",
            "drop-sentence"
        ),
        [
            "**Wait. Then go.** Pay 1.5\nunits!\n\nAlone.\n",
            "Be kind, e.g. Say hi. Pay 1.5\nunits!\n\nAlone.\n",
            "Be kind, e.g. Say hi. **Wait. Then go.**\n\nAlone.\n",
            "Be kind, e.g. Say hi. **Wait. Then go.** Pay 1.5\nunits!\n\n",
        ]
    );
    assert_eq!(
        edited_in("skill/p.txt", "be kind\nbe quick\n", "drop-sentence"),
        ["be quick\n", "be kind\n"]
    );
}

#[test]
fn drops_an_item_with_all_that_is_in_it() {
    assert_eq!(
        edited("- a\n  - b\n- c\n", "drop-item"),
        ["- c\n", "- a\n- c\n", "- a\n  - b\n"]
    );
    assert_eq!(
        edited("Do:\n1. a\n2. b\n", "drop-item"),
        ["Do:\n1. b\n", "Do:\n1. a\n"]
    );
    assert_eq!(
        edited("<rules>\n- a\n- b\n</rules>\n", "drop-item"),
        ["<rules>\n- b\n</rules>\n", "<rules>\n- a\n</rules>\n"]
    );
}

#[test]
fn drops_a_section_but_not_the_whole_document() {
    assert_eq!(
        edited(
            "# T\n## A\na\n### B\nb\n## Empty\n## C\nc\n",
            "drop-section"
        ),
        [
            "# T\n## Empty\n## C\nc\n",
            "# T\n## A\na\n## Empty\n## C\nc\n",
            "# T\n## A\na\n### B\nb\n## Empty\n"
        ]
    );
}

#[test]
fn edits_a_table_by_its_body_rows_and_cells() {
    let head = "| Must | 1 |\n|---|---|\n";
    assert_eq!(
        edited(&format!("{head}| a | 5 |\n"), ""),
        [head.to_owned(), format!("{head}| a | 10 |\n")]
    );
}

#[test]
fn negates_an_instruction() {
    rewrites(
        "negate",
        &[
            ("You must reply.", "You must not reply."),
            ("You MUST NOT lie.", "You MUST lie."),
            ("**Never** guess.", "**Always** guess."),
            ("Don’t shout.", "Do shout."),
            ("Reply in JSON.", "Do not reply in JSON."),
            (
                "If it is late, refuse it.",
                "If it is late, do not refuse it.",
            ),
            ("`run` is a command.", ""),
            ("The always-on mustard is [here](never.md).", ""),
        ],
    );
}

#[test]
fn weakens_must_always_and_never() {
    rewrites(
        "weaken",
        &[
            ("You must reply.", "You may reply."),
            ("You must not lie.", "You need not lie."),
            ("Always greet.", "Sometimes greet."),
            ("NEVER guess.", "RARELY guess."),
            ("Reply in JSON.", ""),
        ],
    );
}

#[test]
fn moves_a_number_that_is_an_amount() {
    rewrites(
        "move-number",
        &[
            ("Pay $1,500.", "Pay $3,000."),
            ("Wait 30s.", "Wait 60s."),
            ("A 14-day term.", "A 28-day term."),
            ("Score 0.8 here.", "Score 0.4 here."),
            ("Cover 90% of it.", "Cover 45% of it."),
            ("Allow 0 errors.", "Allow 1 errors."),
            ("Three tries.", "Six tries."),
            ("Pass `--depth 2`.", "Pass `--depth 4`."),
            (
                "See v2, utf-8, 1.2.3, 2024-01-31, 10:30, the 3rd, {{ 4 }} and https://example.invalid/5.",
                "",
            ),
            ("It is 99999999999999999999999 long.", ""),
        ],
    );
}

#[test]
fn flips_a_comparison_in_words_or_symbols() {
    rewrites(
        "flip-comparison",
        &[
            ("It is at or below the limit.", "It is above the limit."),
            ("At least one.", "Less than one."),
            ("It is over $5.", "It is under $5."),
            ("When `a >= b` holds.", "When `a < b` holds."),
            ("When size < limit.", "When size > limit."),
            ("See below, go over it, a -> b, `x > out.txt`, Vec<T>.", ""),
        ],
    );
}

#[test]
fn shifts_a_boundary() {
    rewrites(
        "shift-boundary",
        &[
            ("It is at or below the limit.", "It is below the limit."),
            ("More than that.", "At least that."),
            ("When n ≤ m.", "When n < m."),
            ("When `a == b`.", ""),
        ],
    );
}

#[test]
fn swaps_steps_and_keeps_their_numbers() {
    assert_eq!(
        edited("1. a\n   more\n2. b\n3. c\n\n- x\n- y\n", "swap-steps"),
        [
            "1. b\n2. a\n   more\n3. c\n\n- x\n- y\n",
            "1. a\n   more\n2. c\n3. b\n\n- x\n- y\n"
        ]
    );
}

#[test]
fn front_matter_and_fences_change_only_in_their_values() {
    let text = "---\nname: must-do\nversion: 2\nretries: 3\nabout: >\n  plain\n---\n```sh\n# 7 times\n[ $a -le $b ] 2>&1\n```\n";
    let expected = [("retries: 3", "retries: 6"), ("-le", "-gt"), ("-le", "-lt")]
        .map(|(old, new)| text.replace(old, new));
    assert_eq!(edited(text, ""), expected);
}

#[test]
fn nothing_is_dropped_from_code_or_data() {
    let text =
        "# limit 9\nif n <= 5:\n    say(\"you must come back later\")\nreturn a if b else c\n";
    let changes = [
        ("<=", ">"),
        ("<=", "<"),
        ("5", "10"),
        ("must", "must not"),
        ("must", "may"),
    ];
    assert_eq!(
        edited_in("skill/a.py", text, ""),
        changes.map(|(old, new)| text.replace(old, new))
    );
    assert_eq!(
        edited_in("skill/a.json", "{\"most\": 4, \"list\": [1,2]}\n", ""),
        ["{\"most\": 8, \"list\": [1,2]}\n"]
    );
}

#[test]
fn ids_outlast_changes_to_other_lines() {
    let project = skill().file(
        "skill/a.md",
        "## Rules\n\nNever guess. Ask at most\n3 times.\n\n1. Read.\n2. Sign.\n",
    );
    let before = listed(&project, "");
    project.write(
        "skill/a.md",
        "New.\n\n## Rules\n\nAlso new. Never guess.\nAsk at most 3 times.\n\n1. Wait.\n2. Read.\n3. Sign.\n",
    );
    let after = listed(&project, "");
    let kept = texts(&after, "id");
    assert_eq!(
        texts(&before, "id")
            .into_iter()
            .filter(|id| !kept.contains(id))
            .collect::<Vec<_>>(),
        [""; 0]
    );
}
