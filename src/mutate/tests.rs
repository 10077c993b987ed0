//! What must hold of every edit, over documents put together at random.

use std::collections::HashSet;

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::mutant::generate;
use crate::{
    format::{Mutant, Operator},
    layer::{FileChange, FileMode},
    manifest::apply_edit,
};

const BLOCKS: [&str; 16] = [
    "## Limits",
    "Setext\n------",
    "Never guess. Ask **at most 3** times. Stop.",
    "Never guess.",
    "A [link. To](https://example.invalid/9) and `x >= 2. Y` must stay. Prices é\nwrap over 5 lines.",
    "**Always greet. Then wait.** Do not sign.",
    "- Never guess.\n- Keep 2 copies. Be brief.\n  - Nested must hold.\n- Never guess.",
    "Steps:\n1. Read it.\n2. Check it\n   twice.\n3. Send it.",
    "9. Nine\n\n   ```sh\n   test $n -le 4\n   ```\n10. Ten",
    "> Quoted must be short. Really\n> short.\n>\n> - Under 5 words\n> - Plain",
    "| Tier | Limit |\n|---|---|\n| gold | at most 5 |\n| basic | `n \\| m` < 2 |",
    "```python\nif total <= 10:\n    # never\n    stop()\n```",
    "<rules>\nYou must reply.\n- Always sign.\n</rules>",
    "<!-- You must not\nread 3 of these lines. -->",
    "- [ ] Check 4 things\n- [x] \\*Done\\* &amp; 必须。不要。",
    "{% if strict %}\nNever round. Give {{ 2 }} digits.\n{% endif %}",
];

const FRONT_MATTER: &str = "---\nname: must-2\nlimit: 5\n---\n";
const PAIRS: [(&str, &str); 4] = [
    ("<rules>", "</rules>"),
    ("<!--", "-->"),
    ("{% if", "{% endif"),
    ("[", "]"),
];

fn documents() -> impl Iterator<Item = String> {
    let mut random = fastrand::Rng::with_seed(8);
    (0..60).map(move |_| random_document(&mut random))
}

fn random_document(random: &mut fastrand::Rng) -> String {
    let mut blocks = Vec::new();
    for _ in 0..random.usize(1..7) {
        blocks.push(BLOCKS[random.usize(..BLOCKS.len())]);
    }
    let front_matter = if random.bool() { FRONT_MATTER } else { "" };
    let last_break = if random.bool() { "\n" } else { "" };
    let text = format!(
        "{front_matter}# Title\n\n{}{last_break}",
        blocks.join("\n\n")
    );
    if random.bool() {
        format!("\u{feff}{}", text.replace('\n', "\r\n"))
    } else {
        text
    }
}

/// A document's markup, in order, without the text.
fn structure(text: &str) -> Vec<String> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let mut markup = Vec::new();
    for event in Parser::new_ext(text.trim_start_matches('\u{feff}'), options) {
        match event {
            Event::Start(Tag::Paragraph) => {}
            Event::Start(tag) => markup.push(format!("{:?}", tag.to_end())),
            Event::Code(_) => markup.push("code".into()),
            _ => {}
        }
    }
    markup
}

#[test]
fn an_edit_never_breaks_markup() {
    for text in documents() {
        for mutant in generate("a.md", &text) {
            let edited = String::from_utf8(mutant.applied_to(text.as_bytes())).unwrap();
            let context = format!("{mutant:?} in\n{text}");
            assert_ne!(edited, text, "{context}");
            assert_no_new_structure(&mutant, &text, &edited, &context);
            assert_pairs_are_whole(&edited, &context);
            assert_same_encoding(&text, &edited, &context);
        }
    }
}

/// A removal may lose markup, and a swap may reorder it. Any other edit leaves it as it is.
fn assert_no_new_structure(mutant: &Mutant, text: &str, edited: &str, context: &str) {
    let mut before = structure(text);
    let mut after = structure(edited);
    if mutant.with.is_empty() {
        for tag in after {
            let position = before.iter().position(|old| *old == tag).expect(context);
            before.remove(position);
        }
        return;
    }
    if mutant.operator == Operator::SwapSteps {
        before.sort();
        after.sort();
    }
    assert_eq!(after, before, "{context}");
}

fn assert_pairs_are_whole(edited: &str, context: &str) {
    for (open, close) in PAIRS {
        assert_eq!(
            edited.matches(open).count(),
            edited.matches(close).count(),
            "{context}"
        );
    }
    for mark in ["**", "```", "`"] {
        assert!(edited.matches(mark).count().is_multiple_of(2), "{context}");
    }
}

fn assert_same_encoding(text: &str, edited: &str, context: &str) {
    assert_eq!(
        edited.starts_with('\u{feff}'),
        text.starts_with('\u{feff}'),
        "{context}"
    );
    let carriage_returns = edited.matches('\r').count();
    assert_eq!(
        carriage_returns,
        edited.matches("\r\n").count(),
        "{context}"
    );
    if text.contains('\r') {
        assert_eq!(carriage_returns, edited.matches('\n').count(), "{context}");
    }
}

#[test]
fn each_kind_of_edit_keeps_the_id_that_the_first_release_gave_it() {
    let text = "# Title\n\n## Limits\n\nYou must ask at most 3 times. Stop.\n\n1. Read it.\n2. Send it.\n\n\
                | A |\n|---|\n| b |\n\nStop.\n";
    let ids: Vec<_> = generate("a.md", text)
        .into_iter()
        .map(|mutant| mutant.id)
        .collect();
    let expected = [
        "drop-section-173db85c",
        "drop-sentence-b3b22d19",
        "negate-f38c917e",
        "weaken-41ddeb3d",
        "flip-comparison-83c9b3ac",
        "shift-boundary-72e53944",
        "move-number-327f32bb",
        "drop-sentence-50e8f207",
        "negate-7ec64413",
        "drop-item-f5a2ec00",
        "negate-e9da3ece",
        "swap-steps-f5a2ec00",
        "drop-item-b27c2ccf",
        "negate-5cfac17f",
        "drop-row-fc20da7a",
        "drop-sentence-50e8f207-2",
        "negate-7ec64413-2",
    ];
    assert_eq!(ids, expected);
}

#[test]
fn an_adopted_edit_plants_the_very_same_bytes() {
    for text in documents().take(20) {
        let lookup = |_: &str| {
            Some(FileChange::Write {
                bytes: text.as_bytes().into(),
                mode: FileMode::Plain,
            })
        };
        for mutant in generate("a.md", &text) {
            let planted = apply_edit(&super::declared_edit(&mutant, &text), &lookup)
                .unwrap_or_else(|why| panic!("{why}: {mutant:?}"));
            let bytes = mutant.applied_to(text.as_bytes()).into();
            assert_eq!(
                planted.0["a.md"],
                FileChange::Write {
                    bytes,
                    mode: FileMode::Plain
                },
                "{mutant:?}"
            );
        }
    }
}

fn ids_and_lines(text: &str) -> Vec<(String, u32)> {
    generate("a.md", text)
        .into_iter()
        .map(|mutant| (mutant.id, mutant.line))
        .collect()
}

#[test]
fn ids_are_unique_and_do_not_depend_on_line_endings() {
    for text in documents() {
        let own = ids_and_lines(&text);
        let distinct: HashSet<_> = own.iter().map(|(id, _)| id).collect();
        assert_eq!(distinct.len(), own.len());
        assert_eq!(
            own,
            ids_and_lines(&text.replace(['\r', '\u{feff}'], "")),
            "{text}"
        );
    }
}

#[test]
fn no_text_makes_it_panic() {
    let mut random = fastrand::Rng::with_seed(9);
    let pieces: Vec<_> = BLOCKS
        .iter()
        .flat_map(|block| block.split_inclusive([' ', '\n']))
        .chain(["\t", "\r", "é", "\\", ">", "    "])
        .collect();
    for _ in 0..2_000 {
        let text: String = (0..random.usize(..25))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        for mutant in ["a.md", "a.py"]
            .iter()
            .flat_map(|file| generate(file, &text))
        {
            assert!(
                text[mutant.offset..].starts_with(&mutant.replace),
                "{text:?}"
            );
        }
    }
}
