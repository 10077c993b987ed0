//! The starter's offline suite finds real slips in real skills, and only those.

use serde_json::json;

use super::skill;
use crate::project::Project;

fn project() -> Project {
    Project::empty()
        .file("pdf/SKILL.md", skill("pdf"))
        .file("pdf/scripts/fill.py", "")
        .file("pdf/the forms.md", "")
}

#[test]
fn a_later_slip_fails_the_skill_and_not_the_evaluation() {
    let project = project()
        .file(".gitignore", "local.md")
        .file("pdf/local.md", "");
    project.trialrun("init").exits(0).never_says("note:");
    let slips = [
        ("Do it.".into(), "front matter between"),
        (
            "---\nname: pdf\ndescription: Never closed.\n".into(),
            "front matter between",
        ),
        (
            "---\ndescription: Nameless.\nmetadata:\n  name: inner\n---\n".into(),
            "has no name",
        ),
        (
            "---\nname: pdf\ndescription: >\n---\n".into(),
            "has no description",
        ),
        (
            "---\nname: pdf\ndescription: \"\"\n---\n".into(),
            "has no description",
        ),
        (
            skill("pdf") + "See [the guide](guide.md#top).",
            "refers to guide.md",
        ),
        (
            skill("pdf") + "```\ncode\n```\nRun [it](scripts/sign.py).",
            "refers to scripts/sign.py",
        ),
        (
            skill("pdf") + "See [my notes](local.md).",
            "refers to local.md",
        ),
    ];
    for (text, problem) in slips {
        project.write("pdf/SKILL.md", text);
        let suite = project.suite(1);
        assert!(
            suite["cases"].to_string().contains(problem),
            "{problem}: {suite}"
        );
        assert_eq!(suite["strength"]["defect"]["caught"], 3);
    }
}

#[test]
fn a_file_named_outside_a_link_must_stay_for_as_long_as_it_is_named() {
    let project = project().file(
        "pdf/SKILL.md",
        skill("pdf") + "```\npython ./scripts/fill.py\n```\n",
    );
    project.trialrun("init").exits(0);
    project.suite(0);
    std::fs::remove_file(project.path("pdf/scripts/fill.py")).unwrap();
    project
        .trialrun("run")
        .exits(1)
        .says("refers to scripts/fill.py");
    project.write("pdf/SKILL.md", skill("pdf"));
    project.suite(0);
}

#[test]
fn sound_skills_raise_no_alarm() {
    let project = project();
    project.trialrun("init").exits(0);
    let sound = [
        format!("\u{feff}{}", skill("pdf").replace('\n', "\r\n")),
        "---\nname: 'pdf'\ndescription: >-\n  Folded,\n  and long.\n---\n".into(),
        skill("pdf")
            + "[a](./scripts/fill.py) [b](the%20forms.md \"Forms\") `scripts/fill.py` [c](#top) [d](https://a.b/c)",
        skill("pdf")
            + "Write `[text](file.md)` or [text](url) or [x]({base}/y.md), as `scripts/example.py` might.",
        skill("pdf") + "````md\n```\n[a](absent.md)\n```\n[b](absent.md)\n````",
    ];
    for text in sound {
        project.write("pdf/SKILL.md", text);
        project.suite(0);
    }
}

#[test]
fn a_slip_that_is_there_already_is_shown_and_waived() {
    let project = project().file("bare/SKILL.md", "See [more](more.md).");
    project
        .trialrun("init")
        .exits(0)
        .says("note: bare/SKILL.md")
        .says("more.md")
        .says("waived until");
    let suite = project.suite(0);
    assert_eq!(
        (&suite["verdict"], &suite["waivers"][0]["item"]),
        (&json!("waived"), &json!("case:bare"))
    );
}

#[test]
fn the_repositorys_own_skill_is_sound() {
    let project = Project::copy_of(&["skills"]);
    project
        .trialrun("init")
        .exits(0)
        .says("found skills/trialrun");
    assert_eq!(project.suite(0)["verdict"], "pass");
}
