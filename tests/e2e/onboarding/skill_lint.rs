//! `check` holds every skill among the subjects to the specification, and to what the agents load.

use super::skill;
use crate::project::Project;

const DESCRIBED: &str = "---\nname: pdf\ndescription: Fills in forms.\n";

fn project() -> Project {
    let project = Project::empty()
        .file("skills/pdf/SKILL.md", skill("pdf"))
        .file("skills/pdf/scripts/fill.py", "")
        .file("skills/pdf/the forms.md", "")
        .file("skills/notes/SKILL.md", skill("notes"));
    project.trialrun("init --agent claude").exits(0);
    project
}

/// The line and the message of the only problem that `check` finds in this text.
fn only_problem(project: &Project, text: impl AsRef<[u8]>, exit: i32) -> (u64, String) {
    project.write("skills/pdf/SKILL.md", text);
    let problems = project.result("check", exit)["problems"].take();
    assert_eq!(problems.as_array().unwrap().len(), 1, "{problems}");
    assert_eq!(problems[0]["place"]["file"], "skills/pdf/SKILL.md");
    let line = problems[0]["place"]["line"].as_u64().unwrap();
    (line, problems[0]["message"].as_str().unwrap().into())
}

#[test]
fn what_an_agent_refuses_is_a_defect_at_its_line() {
    let project = project();
    let refused = [
        ("Do it.".into(), 1, "does not open with front matter"),
        (format!("\n{DESCRIBED}---\n"), 1, "does not open"),
        (format!("\u{feff}{DESCRIBED}---\n"), 1, "byte-order mark"),
        (DESCRIBED.into(), 1, "closes"),
        (
            "---\nname: pdf\ndescription: \"Use when: asked\n---\n".into(),
            3,
            "not valid YAML",
        ),
        (
            format!("{DESCRIBED}metadata:\n\ta: b\n---\n"),
            5,
            "not valid YAML",
        ),
        ("---\n- a\n---\n".into(), 2, "not a mapping"),
        (
            "---\ndescription: x\nmetadata:\n  name: pdf\n---\n".into(),
            1,
            "no `name`",
        ),
        (
            "---\nname: pdf\ndescription: \" \"\n---\n".into(),
            3,
            "no `description`",
        ),
        (
            "---\nname: pdf\ndescription: [a, b]\n---\n".into(),
            3,
            "is not text",
        ),
        (
            format!("{DESCRIBED}metadata: text\n---\n"),
            4,
            "`metadata` is not a mapping",
        ),
        (skill(&"a".repeat(65)), 2, "more than 64"),
    ];
    for (text, line, cause) in refused {
        let found = only_problem(&project, &text, 10);
        assert!(
            found.0 == line && found.1.contains(cause),
            "{text}: {found:?}"
        );
    }
    let latin = [skill("pdf").as_bytes(), b"caf\xe9"].concat();
    assert_eq!(only_problem(&project, latin, 10).0, 7);
    project.write(
        "skills/pdf/SKILL.md",
        format!("{DESCRIBED}name: pdf\n---\n"),
    );
    project.trialrun("check").exits(10).says("`name` twice");
}

#[test]
fn what_only_the_specification_forbids_is_a_warning() {
    let project = project();
    let long = format!("---\nname: pdf\ndescription: {}\n---\n", "é".repeat(1025));
    let doubtful = [
        (
            "---\nname: pdf\ndescription: Use when: asked\n---\n".into(),
            3,
            "not valid YAML",
        ),
        (
            format!("{DESCRIBED}argument-hint: [a] [b]\n---\n"),
            4,
            "not valid YAML",
        ),
        (skill("PDF forms"), 2, "lower-case"),
        (skill("pdf--x"), 2, "single hyphens"),
        (skill("forms"), 2, "folder"),
        (long, 3, "more than 1024"),
        (
            format!("{DESCRIBED}licence: MIT\n---\n"),
            4,
            "no key `licence`",
        ),
        (
            format!("{DESCRIBED}metadata:\n  tags: [a]\n---\n"),
            4,
            "text in `metadata`",
        ),
        (
            skill("pdf") + "See [the guide](guide.md#top).",
            7,
            "leads to no file",
        ),
    ];
    for (text, line, cause) in doubtful {
        let found = only_problem(&project, &text, 0);
        assert!(
            found.0 == line && found.1.contains(cause),
            "{text}: {found:?}"
        );
    }
}

#[test]
fn sound_skills_raise_no_alarm() {
    let project = project();
    let sound = [
        skill("pdf").replace('\n', "\r\n"),
        "--- \nname: 'pdf'\ndescription: >-\n  Folded: and\n  long.\nmetadata: { a: no }\n---"
            .into(),
        skill("pdf")
            + "[a](./scripts/fill.py) [b](the%20forms.md \"Forms\") [c](#top) [d](https://a.b/c)",
        skill("pdf")
            + "Write `[text](file.md)`, [text](url) or [x]({base}/y.md).\n\n```\n[a](absent.md)\n```",
    ];
    for text in sound {
        project.write("skills/pdf/SKILL.md", &text);
        let result = project.result("check", 0);
        assert_eq!(result["problems"], serde_json::json!([]), "{text}");
    }
    let own = Project::copy_of(&["skills"]);
    own.trialrun("init").exits(0).never_says("note:");
    own.trialrun("check").exits(0).never_says("SKILL.md:");
}

#[test]
fn a_refused_skill_stops_its_own_suite_and_the_sweep_but_no_other() {
    let project = project().file("skills/pdf/SKILL.md", "Do it.");
    for command in ["run", "run pdf", "check p*"] {
        project
            .trialrun(command)
            .exits(10)
            .says("skills/pdf/SKILL.md:1");
    }
    project.trialrun("check notes").exits(0).never_says("pdf");
    project.trialrun("check absent").exits(64);
    assert!(project.runs().is_empty());
}

#[test]
fn a_deferred_skill_is_linted_and_init_tells_of_it() {
    let project = Project::empty().file("pdf/SKILL.md", "Do it.");
    project
        .trialrun("init")
        .exits(0)
        .says("note: pdf/SKILL.md:1");
    project.trialrun("run").exits(10).says("refuse to load");
}

#[test]
fn a_subject_stands_for_the_skills_below_it_but_not_for_their_test_data() {
    let contract = "[[case]]\nid = \"a\"\ninput = \"x\"\nexpect = [{ equals = \"ok\" }]";
    let project = Project::shell_with("echo ok", "", "subject = \"plugin\"", contract)
        .file("plugin/tests/bad/SKILL.md", "Broken on purpose.")
        .file("plugin/skills/a/SKILL.md", skill("a"))
        .file("plugin/skills/a/template/SKILL.md", "A template.");
    project.trialrun("check").exits(0);
    project.write("plugin/skills/b/SKILL.md", "Added later.");
    project
        .trialrun("check")
        .exits(10)
        .says("plugin/skills/b/SKILL.md:1");
    // No agent is given it here.
    project.trialrun("run").exits(0);
}

#[test]
fn a_habit_of_many_skills_is_told_once_and_a_named_suite_gets_only_its_own_warnings() {
    let evals = r#"{"evals": [{"id": 1, "prompt": "Go.", "expected_output": "Done.", "expected_script": "go.py"}]}"#;
    let project = Project::empty();
    for name in ["a", "b", "c", "d", "e"] {
        let links = "[Gone](gone.md)\n".repeat(5);
        project.write(&format!("skills/{name}/SKILL.md"), skill(name) + &links);
        project.write(&format!("skills/{name}/evals/evals.json"), evals);
    }
    project.trialrun("init --agent claude").exits(0);
    let problems = |command| project.result(command, 0)["problems"].take();
    assert_eq!(problems("check").as_array().unwrap().len(), 2);
    project
        .trialrun("check")
        .says("and in 24 more places")
        .says("and in 4 more places");
    assert_eq!(problems("check c").as_array().unwrap().len(), 6);
    project
        .trialrun("run c --tier deterministic")
        .exits(0)
        .says("skills/c/evals/evals.json")
        .never_says("skills/a/");
}
