//! A second arm in the same run, and a probe that names another runner.

use serde_json::{Value, json};

use crate::project::Project;

/// It passes each case that `skill/rules.md` lists, and case `easy` anyway.
const TARGET: &str = r#"read -r case
echo '{"usage": {"input_tokens": '$(cat skill/rules.md 2>/dev/null | wc -w)', "output_tokens": 1}}' > "$TRIALRUN_REPORT"
if grep -qw "not-$case" skill/rules.md; then echo wrong
elif [ "$case" = easy ] || grep -qw "$case" skill/rules.md; then echo right
else echo wrong; fi"#;
const CONTRACT: &str = r#"expect = [{ contains = "right" }]
case = [{ id = "a", input = "a" }, { id = "b", input = "b" }, { id = "easy", input = "easy" }]"#;
const SUITE: &str = "subject = \"skill\"\nthresholds = { pass_rate = \">= 0.1\" }";
const LIVE: &str = "model = \"m\"";

fn project(runner: &str, suite: &str, rules: &str) -> Project {
    Project::shell_with(TARGET, runner, suite, CONTRACT).file("skill/rules.md", rules)
}

fn commit(project: &Project) {
    for step in ["init -q", "add -A", "commit -qm change"] {
        project.git(step);
    }
}

fn against(project: &Project, what: &str, exit: i32) -> Value {
    project.result(&format!("run --against {what}"), exit)["suites"][0]["against"].take()
}

#[test]
fn a_subject_that_helps_one_that_does_nothing_and_one_that_harms_are_told_apart() {
    for runner in ["", LIVE] {
        for (rules, exit, outcome, lift) in [
            ("a b", 0, "better", 2.0),
            ("idle", 0, "same", 0.0),
            ("not-easy", 1, "worse", -1.0),
        ] {
            let found = against(&project(runner, SUITE, rules), "none", exit);
            assert_eq!(found["outcome"], outcome, "{runner}: {found}");
            let [low, value, high] =
                ["low", "value", "high"].map(|end| found["lift"][end].as_f64().unwrap());
            assert!(
                (value - lift / 3.0).abs() < 1e-9 && low < value && value < high,
                "{found}"
            );
        }
    }
}

#[test]
fn the_result_has_both_arms() {
    let project = project("", &format!("{SUITE}\nagainst = \"none\""), "a x y");
    let found = project.suite(0)["against"].take();
    assert_eq!(
        found["tokens"],
        json!({ "before": 1.0, "after": 4.0, "change": 3.0 })
    );
    assert_eq!(
        found["differ"],
        json!([{ "case": "a", "lost": false, "before": [0, 3], "after": [3, 3] }])
    );
    assert_eq!(found["pass_either_way"], json!(["easy"]));
    assert!((found["measures"]["pass_rate"]["value"].as_f64().unwrap() - 1.0 / 3.0).abs() < 1e-9);
    project
        .trialrun("report")
        .says("better than without its subject: lift +0.33")
        .says("pass_rate              0.67 [0.20, 0.94]   0.33 [0.06, 0.80]");
    assert_eq!(
        project.result("score --current", 0)["suites"][0]["against"],
        found
    );
}

#[test]
fn lift_can_have_a_threshold() {
    let keys = "subject = \"skill\"\nthresholds = { pass_rate = \">= 0\", lift = \">= 0.5\" }";
    assert_eq!(
        against(&project("", keys, "a b"), "none", 0)["lift"]["decision"],
        "meets"
    );
    let weak = project("", keys, "a");
    weak.trialrun("run --against none")
        .exits(1)
        .says("lift is 0.333333, and must be >= 0.5");
    weak.trialrun("run")
        .exits(2)
        .says("nothing to measure for lift");
    // A contract's own measure keeps that name.
    weak.replace("evals.toml", ">= 0\"", ">= 0.1\"");
    weak.write(
        "suite.toml",
        weak.read("suite.toml") + "\nmetric.lift.value = \"1\"",
    );
    weak.trialrun("run").exits(0);
}

#[test]
fn a_lift_on_its_bound_gets_more_trials_though_the_outcome_is_clear() {
    // With the skill, two of the three cases pass every other time.
    let target = format!("[ $((TRIALRUN_REPETITION % 2)) = 0 ] || cd \"$HOME\"\n{TARGET}");
    for measure in ["lift", "assertion_rate.lift"] {
        let suite = format!(
            "subject = 'skill'\nrepetitions = 10\nmax_repetitions = 14\n\
             thresholds = {{ pass_rate = '>= 0.1', '{measure}' = '>= 0.33' }}"
        );
        let project =
            Project::shell_with(&target, LIVE, &suite, CONTRACT).file("skill/rules.md", "a b");
        let suite = project.result("run --against none", 0)["suites"][0].take();
        assert_eq!(suite["against"]["outcome"], "better", "{suite}");
        assert_eq!(suite["launches"], 2 * 3 * 14, "{measure}");
        assert!(suite["concerns"].to_string().contains("too-close"));
    }
}

#[test]
fn without_its_subject_a_trial_can_read_it_nowhere() {
    let target =
        "cat skill/rules.md alias.md; git show HEAD:skill/rules.md; git log -p; cat; echo end";
    let contract = "prompt = \"{{ read('skill/rules.md') }}\"\ncase = [{ id = \"a\", input = \"\", expect = [{ contains = \"SECRET\" }, { contains = \"end\" }] }]";
    let project = Project::shell_with(target, "", SUITE, contract).file("skill/rules.md", "SECRET");
    std::os::unix::fs::symlink("skill/rules.md", project.path("alias.md")).unwrap();
    commit(&project);
    assert_eq!(against(&project, "none", 0)["lift"]["value"], 1.0);
    project.replace(
        "evals.toml",
        "[[suite]]",
        &format!("read = [{:?}]\n[[suite]]", project.path("skill")),
    );
    project
        .trialrun("run --against none")
        .exits(64)
        .says("skill/rules.md");
}

#[test]
fn a_check_that_only_the_subject_can_meet_gives_no_lift() {
    let target = r#"[ -e skill/rules.md ] && kind=skill || kind=read
echo '{"tools": [{"name": "t", "kind": "'$kind'", "input": {}}]}' > "$TRIALRUN_REPORT"; echo right"#;
    for loaded in [
        "that = \"tools\", contains = [{ kind = \"skill\" }]",
        "that = \"tools.exists(call, call.kind == 'skill')\"",
    ] {
        // The program is asked in both arms, though one has already failed.
        let contract = format!(
            "expect = [{{ {loaded} }}, {{ command = [\"sh\", \"-c\", \"grep -q right && echo true || echo false\"] }}]\ncase = [{{ id = \"a\", input = \"a\" }}]"
        );
        let project =
            Project::shell_with(target, "", SUITE, &contract).file("skill/rules.md", "idle");
        let found = against(&project, "none", 0);
        assert_eq!(
            (&found["outcome"], &found["lift"]["value"]),
            (&json!("same"), &json!(0.0)),
            "{found}"
        );
        assert_eq!(found["measures"]["pass_rate"]["value"], 0.0);
    }
}

#[test]
fn against_a_revision_a_broken_case_is_a_regression_whatever_else_improved() {
    for runner in ["", LIVE] {
        let project = project(runner, SUITE, "idle");
        commit(&project);
        project.write("skill/rules.md", "a b not-easy");
        let found = against(&project, "HEAD", 1);
        assert_eq!(
            (&found["outcome"], &found["differ"][0]["case"]),
            (&json!("worse"), &json!("easy"))
        );
        assert_eq!(found["commit"], project.git("rev-parse HEAD"));
        project
            .trialrun("report")
            .says("--against=HEAD --case=easy");
    }
    assert_eq!(
        against(&project("", SUITE, "a b not-easy"), "none", 0)["outcome"],
        "better"
    );
}

#[test]
fn a_revision_has_its_own_files_and_todays_questions_and_tests() {
    let target = "cat skill/* lib.txt fixture.txt local.txt > out.txt";
    let contract = "verify = [{ id = \"check\", command = [\"sh\", \"check.sh\"] }]\ncase = [{ id = \"a\", input = \"a\" }]";
    let project = Project::shell_with(
        target,
        "",
        &format!("{SUITE}\nfixtures = [\"fixture.txt\"]"),
        contract,
    );
    for file in [
        "skill/a",
        "skill/gone",
        "lib.txt",
        "fixture.txt",
        "check.sh",
    ] {
        project.write(file, format!("old-{file} "));
    }
    commit(&project);
    for file in [
        "skill/a",
        "skill/untracked",
        "lib.txt",
        "fixture.txt",
        "local.txt",
    ] {
        project.write(file, format!("new-{file} "));
    }
    std::fs::remove_file(project.path("skill/gone")).unwrap();
    let then = "old-skill/a old-skill/gone old-lib.txt new-fixture.txt new-local.txt ";
    project.write("check.sh", format!("[ \"$(cat out.txt)\" = '{then}' ]"));
    assert_eq!(against(&project, "HEAD", 1)["lift"]["value"], -1.0);
}

#[test]
fn an_old_version_that_lacks_a_named_file_is_not_beaten_for_that() {
    let contract =
        format!("prompt = \"{{{{ input }}}}\\n{{{{ read('skill/notes.md') }}}}\"\n{CONTRACT}");
    for (old, new, named_in) in [
        ("skill/notes.md", "skill/hints.md", "suite.toml"),
        ("extra", "more", "evals.toml"),
    ] {
        let suite = SUITE.replace("\"skill\"", "['skill', 'extra']");
        let project = Project::shell_with(TARGET, "", &suite, &contract)
            .file("skill/rules.md", "a b")
            .file("skill/notes.md", "notes")
            .file("extra/file", "extra");
        commit(&project);
        project.trialrun("run").exits(0);
        project.trialrun("accept").exits(0);
        std::fs::rename(project.path(old), project.path(new)).unwrap();
        project.replace(named_in, old, new);
        project
            .trialrun("run --against HEAD")
            .exits(64)
            .says(&format!("that commit has no {new}"));
        project
            .trialrun("run --against baseline")
            .exits(64)
            .says("accept the suite again");
    }
}

#[test]
fn a_subject_goes_back_though_a_fixture_glob_or_a_verify_names_it() {
    let suite = format!("{SUITE}\nfixtures = ['skill/*', 'skill/data/*']");
    let target = format!("[ -f skill/data/new ] || exit 3\n{TARGET}");
    let project = Project::shell_with(&target, "", &suite, CONTRACT).file("skill/rules.md", "a b");
    commit(&project);
    project.write("skill/rules.md", "a");
    project.write("skill/data/new", "");
    assert_eq!(against(&project, "HEAD", 1)["differ"][0]["case"], "b");

    let contract = "verify = [{ id = 'runs', command = ['sh', 'skill/program.sh', '{{ input }}'] }]\n\
        expect = [{ contains = 'done' }]\ncase = [{ id = 'a', input = 'a' }, { id = 'b', input = 'b' }]";
    let project =
        Project::shell_with("echo done", "", SUITE, contract).file("skill/program.sh", "true");
    commit(&project);
    project.write("skill/program.sh", "[ $1 = a ]");
    assert_eq!(against(&project, "HEAD", 1)["differ"][0]["case"], "b");
}

#[test]
fn a_provisioned_part_of_the_subject_cannot_be_taken_away() {
    let suite = format!("{SUITE}\n[workspace]\nprovision = ['skill/built']");
    project("", &suite, "a")
        .file(".gitignore", "built")
        .file("skill/built/rules.md", "b")
        .trialrun("run --against none")
        .exits(64)
        .says("today's skill/built");
}

#[test]
fn the_lift_that_is_asked_over_one_arm_is_not_owed_over_another() {
    let suite = "subject = 'skill'\nagainst = 'none'\nthresholds = { pass_rate = '>= 0.1', lift = '>= 0.5' }";
    let project = project("", suite, "a b");
    commit(&project);
    assert_eq!(against(&project, "HEAD", 0)["outcome"], "same");
    project.write("skill/rules.md", "a");
    assert_eq!(against(&project, "none", 1)["outcome"], "better");
}

#[test]
fn a_case_that_is_lost_by_its_own_metric_says_so() {
    let contract = format!("{CONTRACT}\n[metric.length]\nvalue = 'size(text)'");
    let target = "read -r case; echo right; grep -qw $case skill/rules.md && echo more; true";
    let suite = "subject = 'skill'\nthresholds = { length = '<= 9' }";
    let project = Project::shell_with(target, "", suite, &contract).file("skill/rules.md", "none");
    commit(&project);
    project.write("skill/rules.md", "a");
    project
        .trialrun("run --against HEAD")
        .exits(1)
        .says("its own metrics miss their thresholds")
        .says("the lost cases' own metrics");
}

#[test]
fn a_baseline_is_launched_as_it_was_accepted() {
    let project = project("", SUITE, "idle");
    commit(&project);
    project
        .trialrun("run --against baseline")
        .exits(64)
        .says("it has no baseline");
    project
        .trialrun("run --against nowhere")
        .exits(64)
        .says("`nowhere`");

    // The run's own commit lacks the edit that it measured.
    project.write("skill/rules.md", "a b");
    project.trialrun("run").exits(0);
    project.trialrun("accept").exits(0);
    project
        .trialrun("run --against baseline")
        .exits(64)
        .says("no commit with the subject");
    commit(&project);
    let accepted = project.git("rev-parse HEAD");
    project.write("skill/rules.md", "a");
    commit(&project);
    let found = against(&project, "baseline", 1);
    assert_eq!(
        (&found["outcome"], &found["commit"]),
        (&json!("worse"), &json!(accepted))
    );
}

#[test]
fn a_suite_that_compares_with_its_baseline_can_make_the_first() {
    let keys = "subject = \"skill\"\nagainst = \"baseline\"\nthresholds = { pass_rate = \">= 0.1\", lift = \">= 0\" }";
    let project = project("", keys, "a");
    commit(&project);
    project.trialrun("run").exits(0).says("it has no baseline");
    project.trialrun("accept").exits(0);
    assert_eq!(project.suite(0)["against"]["outcome"], "same");
}

#[test]
fn a_fault_in_the_second_arm_is_no_lift() {
    let target = "[ -e skill/rules.md ] || exit 75; echo right";
    let project = Project::shell_with(
        target,
        "fault_exit_codes = [75]\nretries = 0",
        SUITE,
        CONTRACT,
    )
    .file("skill/rules.md", "");
    let found = against(&project, "none", 2);
    assert_eq!(
        (&found["outcome"], &found["lift"]["value"]),
        (&json!("undecided"), &Value::Null)
    );
}

#[test]
fn the_arms_take_turns_and_shards_give_the_same_result() {
    let project = project(LIVE, &format!("{SUITE}\nmax_repetitions = 8"), "a");
    let mut whole = project.result("run --against none -j 1", 0)["suites"][0]["against"].take();
    let log = std::fs::read_to_string(project.runs()[0].join("evidence.jsonl")).unwrap();
    let mut lead = 0;
    for line in log.lines() {
        lead += i32::from(line.contains("\"arm\":\"clean\""))
            - i32::from(line.contains("\"arm\":\"against\""));
        assert!((-1..=1).contains(&lead), "{log}");
    }
    for shard in ["1/2", "2/2"] {
        project
            .trialrun(&format!("run --against none --shard {shard}"))
            .exits(0);
    }
    let mut merged = project.result("merge .trialrun/runs", 0)["suites"][0]["against"].take();
    whole["duration_ms"].take();
    merged["duration_ms"].take();
    assert_eq!(merged, whole);
}

#[test]
fn a_probe_may_go_wrong_on_another_runner() {
    for (live, old_answer, exit, state) in [
        ("", "wrong", 0, "caught"),
        (LIVE, "wrong", 0, "caught"),
        ("", "right", 11, "unqualified"),
    ] {
        let runners = format!("[runner.old]\ncommand = [\"echo\", \"{old_answer}\"]\n{live}");
        let contract = format!("{CONTRACT}\nprobe = [{{ id = \"bug\", runner = \"old\" }}]");
        let keys = "thresholds = { pass_rate = \">= 1\" }\nfloors = { defect = 1 }";
        let project = Project::shell_with("echo right", &runners, keys, &contract);
        assert_eq!(
            project.suite(exit)["probes"][0]["state"],
            state,
            "{live} {old_answer}"
        );

        // The other runner is part of its trials' identity.
        project.replace("evals.toml", &format!("\"{old_answer}\""), "\"right\"");
        project.trialrun("run --reuse").exits(11);
        project.replace("suite.toml", "\"old\"", "\"local\"");
        project
            .trialrun("check")
            .exits(10)
            .says("which suite `s` evaluates");
        project.replace("suite.toml", "\"local\"", "\"older\"");
        project.trialrun("check").exits(10).says("`older`");
    }
}
