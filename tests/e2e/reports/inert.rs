//! What a target says stays text, and what is held out stays closed.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{GREETER, GREETINGS, greeter};

const ALL: &str = "--json r.json --junit r.xml --markdown r.md --html r.html";

#[test]
fn a_targets_answer_is_obeyed_nowhere() {
    let answer = "EVIL \u{1b}[2J\u{7}\u{202e}\u{ffff}</script><!--<script>]]>&x;\n::error::EVIL\n##[error]EVIL\n\
                  ```\n````\n| @EVIL [EVIL](https://example.invalid) <img src=EVIL></details>";
    for script in [
        "cat answer.txt",
        "cat answer.txt >&2; exit 3",
        "cat answer.txt >&2; echo connection refused >&2; exit 3",
    ] {
        let project = greeter(script, GREETINGS).file("answer.txt", answer);
        let (ran, explained) = (
            project.trialrun(&format!("run {ALL}")),
            project.trialrun("explain").says("EVIL"),
        );
        let xml = project.read("r.xml");
        for text in [
            &ran.stdout,
            &ran.stderr,
            &explained.stdout,
            &xml,
            &project.read("r.md"),
        ] {
            assert!(
                !text.contains(['\u{1b}', '\u{7}', '\u{202e}']) && !text.contains("##["),
                "{text}"
            );
            assert!(
                text.lines()
                    .all(|line| !line.trim_start().starts_with("::")),
                "{text}"
            );
        }
        assert!(
            ["<script", "]]>", "&x;", "\u{ffff}"]
                .iter()
                .all(|markup| !xml.contains(markup)),
            "{xml}"
        );
        let page = project.read("r.html");
        assert!(page.contains("EVIL") && !page.contains("<!--") && !page.contains("<img"));

        let mut in_code = false;
        for event in Parser::new_ext(&project.read("r.md"), Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => in_code = true,
                Event::End(TagEnd::CodeBlock) => in_code = false,
                Event::Code(_) => {}
                other => assert!(
                    in_code || !format!("{other:?}").contains("EVIL"),
                    "{other:?}"
                ),
            }
        }
    }
}

#[test]
fn held_out_details_stay_closed_until_revealed() {
    let held_out = r#"
[[case]]
id = "veiled"
split = "held-out"
input = "Quetzal"
tags = ["Quagga"]
expect = [{ equals = "Quokka" }]
[[case]]
id = "sound"
split = "held-out"
input = "Quail"
expect = [{ matches = "^\\w+ Quail$" }]
[[probe]]
id = "hidden"
split = "held-out"
file = "greeting.txt"
replace = "Hello"
with = "Quoll"
"#;
    let project = greeter(GREETER, &format!("{GREETINGS}{held_out}"));
    let shown = |flag: &str| {
        let commands = [
            format!("run --split all {ALL}"),
            "explain".into(),
            "explain --case sound".into(),
            "explain --probe hidden".into(),
        ];
        let mut texts: Vec<_> = commands
            .iter()
            .map(|command| project.trialrun(&format!("{command} {flag}")).stdout)
            .collect();
        texts.extend(["r.json", "r.xml", "r.md", "r.html"].map(|report| project.read(report)));
        texts
    };
    let secrets = ["Quetzal", "Quagga", "Quokka", "Quail", "Quoll"];
    for text in shown("") {
        assert!(
            ["veiled", "sound", "hidden"]
                .iter()
                .any(|id| text.contains(id)),
            "{text}"
        );
        assert!(
            secrets.iter().all(|secret| !text.contains(secret)),
            "{text}"
        );
    }
    assert!(
        !project.read("r.html").contains("\"edited\",\"hidden\""),
        "the page tells where the probe was tried"
    );
    let revealed = shown("--reveal");
    assert!(
        revealed
            .iter()
            .all(|text| secrets.iter().any(|secret| text.contains(secret)))
    );
    assert!(
        secrets
            .iter()
            .all(|secret| project.read("r.html").contains(secret))
    );
}
