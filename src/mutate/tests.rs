//! What must hold of every edit, over documents put together at random.

use std::collections::HashSet;

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::mutant::generate;
use crate::{format::Operator, layer::FileChange, manifest::apply_edit};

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

fn documents() -> impl Iterator<Item = String> {
    let mut random = fastrand::Rng::with_seed(8);
    (0..60).map(move |_| {
        let blocks: Vec<_> = (0..random.usize(1..7))
            .map(|_| BLOCKS[random.usize(..BLOCKS.len())])
            .collect();
        let front = if random.bool() {
            "---\nname: must-2\nlimit: 5\n---\n"
        } else {
            ""
        };
        let text = format!(
            "{front}# Title\n\n{}{}",
            blocks.join("\n\n"),
            if random.bool() { "\n" } else { "" }
        );
        if random.bool() {
            format!("\u{feff}{}", text.replace('\n', "\r\n"))
        } else {
            text
        }
    })
}

/// Its markup, in order, without the text.
fn structure(text: &str) -> Vec<String> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let markup = Parser::new_ext(text.trim_start_matches('\u{feff}'), options).filter_map(
        |event| match event {
            Event::Start(Tag::Paragraph) => None,
            Event::Start(tag) => Some(format!("{:?}", tag.to_end())),
            Event::Code(_) => Some("code".into()),
            _ => None,
        },
    );
    markup.collect()
}

#[test]
fn an_edit_never_breaks_markup() {
    for text in documents() {
        let before = structure(&text);
        for mutant in generate("a.md", &text) {
            let edited = String::from_utf8(mutant.applied_to(text.as_bytes())).unwrap();
            let (mut after, mut left) = (structure(&edited), before.clone());
            let context = format!("{mutant:?} in\n{text}");
            assert_ne!(edited, text, "{context}");
            if mutant.with.is_empty() {
                assert!(
                    after.iter().all(|tag| left
                        .iter()
                        .position(|old| old == tag)
                        .map(|at| left.remove(at))
                        .is_some()),
                    "{context}"
                );
            } else {
                if mutant.operator == Operator::SwapSteps {
                    after.sort();
                    left.sort();
                }
                assert_eq!(after, left, "{context}");
            }
            for (open, close) in [
                ("<rules>", "</rules>"),
                ("<!--", "-->"),
                ("{% if", "{% endif"),
                ("[", "]"),
            ] {
                assert_eq!(
                    edited.matches(open).count(),
                    edited.matches(close).count(),
                    "{context}"
                );
            }
            assert!(
                ["**", "```", "`"]
                    .iter()
                    .all(|mark| edited.matches(mark).count().is_multiple_of(2)),
                "{context}"
            );
            assert_eq!(
                edited.starts_with('\u{feff}'),
                text.starts_with('\u{feff}'),
                "{context}"
            );
            assert_eq!(
                edited.matches('\r').count(),
                edited.matches("\r\n").count(),
                "{context}"
            );
            assert!(
                !text.contains('\r')
                    || edited.matches('\r').count() == edited.matches('\n').count(),
                "{context}"
            );
        }
    }
}

#[test]
fn an_adopted_edit_plants_the_very_same_bytes() {
    for text in documents().take(20) {
        let lookup = |_: &str| {
            Some(FileChange::Write {
                bytes: text.as_bytes().into(),
                executable: false,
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
                    executable: false
                },
                "{mutant:?}"
            );
        }
    }
}

#[test]
fn ids_are_unique_and_do_not_depend_on_line_endings() {
    let ids = |text: &str| {
        generate("a.md", text)
            .into_iter()
            .map(|mutant| (mutant.id, mutant.line))
            .collect::<Vec<_>>()
    };
    for text in documents() {
        let own = ids(&text);
        assert_eq!(
            own.iter().map(|(id, _)| id).collect::<HashSet<_>>().len(),
            own.len()
        );
        assert_eq!(own, ids(&text.replace(['\r', '\u{feff}'], "")), "{text}");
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
