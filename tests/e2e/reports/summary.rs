use std::process::Stdio;

use super::{GREETER, green, inconclusive, red, weak};
use crate::project::{Project, Ran};

#[test]
fn a_red_summary_says_whose_turn_it_is() {
    for (project, exit, whose) in [
        (red(), 1, "target"),
        (weak(), 11, "evaluation"),
        (inconclusive(), 2, "environment"),
    ] {
        let ran = project
            .trialrun("run")
            .exits(exit)
            .says(&format!("next: fix the {whose}"));
        assert_eq!(ran.stdout.matches("fix the").count(), 1, "{}", ran.stdout);
        project
            .trialrun("explain")
            .exits(0)
            .says(&format!("fix the {whose}: "));
    }
    green().trialrun("run").exits(0).never_says("next:");
}

#[test]
fn a_summary_points_to_the_evidence_of_the_run_that_it_shows() {
    let project = red();
    project.trialrun("run").exits(1);
    let run = project.runs()[0]
        .file_name()
        .unwrap()
        .to_str()
        .unwrap()
        .to_owned();
    project
        .trialrun(&format!("report {run}"))
        .says(&format!("trialrun explain {run}\n"));
    project
        .trialrun("score --current")
        .exits(1)
        .never_says("trialrun explain");
}

#[test]
fn the_two_answers_are_kept_apart() {
    let answers = |project: Project| {
        let ran = project.trialrun("run");
        let words = ran
            .stdout
            .lines()
            .filter_map(|line| line.split_once('?')?.1.trim().split(':').next());
        words.map(String::from).collect::<Vec<_>>()
    };
    assert_eq!(answers(green()), ["yes", "yes"]);
    assert_eq!(answers(weak()), ["yes", "no"]);
    assert_eq!(answers(red()), ["no", "not known"]);
    assert_eq!(answers(inconclusive()), ["not known", "not known"]);
}

#[test]
fn a_yes_names_what_it_leaves_out() {
    let skill = "---\nname: tone\ndescription: For replies.\n---\nBe kind.";
    let project = green().file("skills/tone/SKILL.md", skill);
    project.replace(
        "evals.toml",
        "schema = 1",
        "schema = 1\nsubjects = ['skills/*']",
    );
    project.replace("evals.toml", "id = \"tone\"", "subject = 'skills/tone'");
    project
        .trialrun("run")
        .exits(0)
        .says("yes, where measured: 1 of 1 trial passed; 1 of 1 subject deferred");
}

#[test]
fn every_summary_lists_the_deferrals() {
    let project = green();
    project.trialrun("run").exits(0);
    project.trialrun("accept").exits(0);
    for command in [
        "run",
        "check",
        "score",
        "score --current",
        "report",
        "compare",
        "explain",
    ] {
        for quiet in ["", "--quiet"] {
            project
                .trialrun(&format!("{command} {quiet}"))
                .exits(0)
                .says("deferred tone (owner: support team)");
        }
    }
    assert_eq!(project.trialrun("run -q").stdout.lines().count(), 2);
}

#[test]
fn the_baseline_is_mentioned_and_only_compare_gates_on_it() {
    let contract = "[[case]]\nid = 'a'\ninput = 'A'\nexpect = [{ equals = 'Hello A' }]\n\
                    [[case]]\nid = 'b'\ninput = 'B'\nexpect = [{ matches = '^H.* B' }]";
    let suite = "repetitions = 1\nthresholds = { pass_rate = '>= 0.5' }";
    let project = Project::shell_with(GREETER, "", suite, contract).file("greeting.txt", "Hello");
    project.trialrun("run").exits(0).never_says("baseline");
    project.trialrun("accept").exits(0);
    project
        .trialrun("run")
        .exits(0)
        .says("same results as the baseline");
    let new_case = "\n[[case]]\nid = 'c'\ninput = 'C'\nexpect = [{ equals = 'never' }]";
    let before = project.read("suite.toml");
    project.write("suite.toml", before.clone() + new_case);
    project.trialrun("run").exits(0).never_says("same results");
    project.write("suite.toml", before);
    project.write("greeting.txt", "Howdy");
    project
        .trialrun("run")
        .exits(0)
        .says("baseline: regressed: 1 lost")
        .says("lost: a (1/1 to 0/1)");
    project
        .trialrun("compare --junit j.xml --markdown m.md --html h.html")
        .exits(1);
    assert!(
        project
            .read("j.xml")
            .contains("<failure message=\"regressed: 1 lost")
    );
    assert!(
        project
            .read("m.md")
            .starts_with("## ❌ trialrun: Compared: regressed")
    );
    assert!(
        project
            .read("h.html")
            .contains("<title>trialrun: Compared: regressed")
    );

    project.write("baselines/s/local.json", "{");
    project
        .trialrun("run")
        .exits(0)
        .says("no comparison with the baselines");
}

#[test]
fn many_suites_make_a_short_summary_and_a_comment_that_fits() {
    let suite =
        |n| format!("[[suite]]\nid = 's{n}'\ncontract = 'c.toml'\nrunner = 'r'\nrepetitions = 1\n");
    let manifest = format!(
        "schema = 1\n[runner.r]\nadapter = 'records'\npath = 'r.jsonl'\n{}",
        (0..200).map(suite).collect::<String>()
    );
    let project = Project::empty()
        .file("evals.toml", manifest)
        .file(
            "c.toml",
            "schema = 1\n[[case]]\nid = 'a'\ninput = 'x'\nexpect = [{ equals = 'right' }]",
        )
        .file(
            "r.jsonl",
            format!(
                "{{\"case\": \"a\", \"text\": \"{}\"}}",
                "wrong ".repeat(500)
            ),
        );
    let ran = project
        .trialrun("run --markdown m.md")
        .exits(1)
        .says("180 more suites");
    assert!(ran.stdout.lines().count() < 80, "{}", ran.stdout);
    let comment = project.read("m.md");
    assert!(
        comment.len() < 65_536 && comment.contains("Left out for size"),
        "{}",
        comment.len()
    );
}

#[test]
fn a_closed_pipe_changes_no_exit_code() {
    let project = red();
    for (command, exit) in [
        ("run", 1),
        ("explain", 0),
        ("score --junit -", 1),
        ("score --html -", 1),
        ("report --markdown -", 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = project
            .command(command)
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        Ran::from(output).exits(exit).never_says("error:");
    }
}

#[test]
fn colour_is_for_terminals_and_those_who_force_it() {
    let project = red();
    project.trialrun("run").never_says("\u{1b}");
    let forced = project
        .command("report")
        .env_remove("NO_COLOR")
        .env("CLICOLOR_FORCE", "1")
        .output()
        .unwrap();
    Ran::from(forced).says("\u{1b}[31m");
}

#[test]
fn the_terminal_and_the_json_give_the_same_answer_about_trust() {
    for (project, word, trust) in [
        (green(), "yes", "meets"),
        (weak(), "no", "does-not-meet"),
        (red(), "not known", "unmeasured"),
        (inconclusive(), "not known", "unmeasured"),
    ] {
        let ran = project
            .trialrun("run --json -")
            .says(&format!("trusted?  {word}:"));
        assert_eq!(ran.json()["suites"][0]["trust"], trust);
    }
}

#[test]
fn a_failing_target_excuses_only_the_probes_that_it_may_have_blocked() {
    let unread =
        "[[probe]]\nid = \"unread\"\nfile = \"notes.md\"\nreplace = \"old\"\nwith = \"new\"";
    let held_out = format!(
        "[[case]]\nid = \"h\"\nsplit = \"held-out\"\nexpect = [{{ contains = \"Bye\" }}]\n{unread}\nsplit = \"held-out\""
    );
    for (suite, contract, word, trust) in [
        (
            "floors = { defect = 1, gameability = 1 }",
            "",
            "no",
            "does-not-meet",
        ),
        // Whether a held-out probe's file was read is one of its closed details.
        ("", held_out.as_str(), "not known", "unmeasured"),
    ] {
        let project = crate::pipeline::greeter(suite, contract)
            .file("skill.md", "Bye Hello")
            .file("notes.md", "old");
        let ran = project
            .trialrun("run --split all --json -")
            .exits(1)
            .says(&format!("trusted?  {word}:"));
        assert_eq!(ran.json()["suites"][0]["trust"], trust);
    }
}
