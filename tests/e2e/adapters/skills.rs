//! How a skill reaches its trials, in workspaces of every kind, and trigger sets.

use serde_json::json;

use crate::project::Project;

const SKILL: &str = "---\nname: tidy\ndescription: Sorts photos\n---\nby-date\n";
const SUITE: &str = "repetitions = 1\nsubject = 'skills/tidy'";
const HOME: &str = "home = { '.agents/skills/tidy' = 'skills/tidy' }";
const AGENT: &str = "adapter = 'claude'\nmodel = 'any'";
const LIVE: &str = "thresholds = { pass_rate = '>= 1' }";
const BY_DATE: &str = "[[case]]\nid = 'a'\ninput = 'Go.'\nexpect = [{ equals = 'by-date' }]";

fn probe(file: &str, word: &str) -> String {
    format!("\n[[probe]]\nid = '{word}'\nfile = '{file}'\nreplace = '{word}'\nwith = 'wrong'")
}

#[test]
fn probes_and_the_second_arm_reach_what_home_installs() {
    let contract = format!("{BY_DATE}{}", probe("skills/tidy/SKILL.md", "by-date"));
    let script = "tail -1 ~/.agents/skills/tidy/SKILL.md || echo none";
    for workspace in ["", "workspace = 'empty'"] {
        let project =
            Project::shell_with(script, HOME, &format!("{SUITE}\n{workspace}"), &contract)
                .file("skills/tidy/SKILL.md", SKILL);
        let suite = project.result("run --against none", 0)["suites"][0].take();
        assert_eq!(suite["probes"][0]["state"], "caught");
        assert_eq!(suite["against"]["lift"]["value"], 1.0);
    }
}

#[test]
fn probes_and_the_second_arm_reach_a_commands_skills_dir() {
    let contract = format!("{BY_DATE}{}", probe("skills/tidy/SKILL.md", "by-date"));
    let script =
        "set -e; cd ~/.config/agent/skills; for skill in $(ls); do tail -1 $skill/SKILL.md; done";
    let runner = "skills_dir = '~/.config/agent/skills/'";
    for workspace in ["", "workspace = 'empty'"] {
        let project =
            Project::shell_with(script, runner, &format!("{SUITE}\n{workspace}"), &contract)
                .file("skills/tidy/SKILL.md", SKILL);
        let suite = project.result("run --against none", 0)["suites"][0].take();
        assert_eq!(suite["probes"][0]["state"], "caught");
        assert_eq!(suite["against"]["lift"]["value"], 1.0);
        assert!(!super::stored(&project).contains("can't cd"));
    }
}

#[test]
fn a_load_that_a_command_reports_is_that_of_the_installed_skill() {
    let call = json!({"name": "use", "kind": "skill", "input": {"skill": "tidy"}});
    let script = format!(
        "echo '{}' >$TRIALRUN_REPORT; echo by-date",
        json!({"tools": [call]})
    );
    let project = Project::shell_with(&script, "skills_dir = '~/skills'", SUITE, BY_DATE)
        .file("skills/tidy/SKILL.md", SKILL);
    assert_eq!(project.suite(0)["skill"]["loaded"], 1);
}

#[test]
fn skills_dir_must_be_below_home() {
    for folder in [
        "skills",
        "/etc/skills",
        "~",
        "~/",
        "~/../x",
        "~//x",
        "~/a/../..",
    ] {
        Project::shell_with("true", &format!("skills_dir = '{folder}'"), "", BY_DATE)
            .trialrun("check")
            .exits(10)
            .says("is not a folder below the trial's HOME");
    }
}

#[test]
fn git_status_opens_no_file_and_git_grep_does() {
    let contract = format!("{BY_DATE}{}", probe("notes.md", "French"));
    for (command, is_unread) in [("-c a.b=c status --short", true), ("grep -q French", false)] {
        let project = Project::shell(&format!("git {command}; echo by-date"), &contract)
            .file("notes.md", "French\n");
        project.git("init -q");
        let result = project.trialrun("run --json -").json();
        let probe = &result["suites"][0]["probes"][0];
        assert_eq!(probe["reason"] == "unread", is_unread, "{probe:#}");
    }
}

#[test]
fn a_subject_that_the_agent_would_never_get_is_a_defect() {
    let project = || {
        Project::with_runner(AGENT, &format!("{SUITE}\n{LIVE}"), BY_DATE)
            .file("skills/tidy/SKILL.md", SKILL)
            .file("skills/tidy/more.md", "x")
    };
    project().trialrun("check").exits(0);
    for ignored in ["skills", "SKILL.md"] {
        let ran = project().file(".gitignore", ignored).trialrun("check");
        ran.exits(10).says("would never get the subject");
    }
    let excluded = project();
    excluded.replace(
        "evals.toml",
        "[runner.local]",
        "[workspace]\nexclude = ['skills']\n[runner.local]",
    );
    excluded
        .trialrun("check")
        .exits(10)
        .says("would never get the subject");

    let suite = format!("subject = 'CLAUDE.md'\nworkspace = 'empty'\n{LIVE}");
    let outside = Project::with_runner(AGENT, &suite, BY_DATE).file("CLAUDE.md", "Be brief.");
    outside
        .trialrun("check")
        .exits(10)
        .says("leaves out the subject");
}

#[test]
fn a_fixture_folder_is_the_whole_workspace() {
    let contract = format!(
        r#"files = {{ "." = "shared" }}
        [[verify]]
        id = "v"
        command = ["sh", "check.sh"]
        [[case]]
        id = "a"
        input = "Go."
        files = {{ "." = "own" }}
        expect = [{{ equals = "app.txt built one.txt target.sh two.txt fixture fixture shared own" }}]
        [[case]]
        id = "b"
        input = "Go on."
        expect = [{{ equals = "app.txt built one.txt target.sh two.txt fixture fixture shared shared" }}]{}"#,
        probe("fixtures/app/app.txt", "fixture")
    );
    let suite = "repetitions = 1\nworkspace = 'fixtures/app'\nsetup = ['cp', 'app.txt', 'built']";
    let project = Project::shell_with(
        "echo $(ls -A; cat app.txt built one.txt two.txt); touch out",
        "",
        suite,
        &contract,
    )
    .file("check.sh", "test -f out && test ! -f CLAUDE.md")
    .file("CLAUDE.md", "notes")
    .file("fixtures/app/app.txt", "fixture\n")
    .file("shared/one.txt", "shared\n")
    .file("shared/two.txt", "shared\n")
    .file("own/two.txt", "own\n");
    assert_eq!(project.suite(0)["probes"][0]["state"], "caught");

    project.write(".gitignore", "fixtures");
    project
        .trialrun("check")
        .exits(10)
        .says("has no file that a trial may get");
    project.replace("evals.toml", "fixtures/app", "emtpy");
    project.trialrun("check").exits(10).says("is not a folder");
}

/// Reports that it loaded the skill that its prompt names.
const ROUTER: &str = r#"read name; [ "$name" = none ] || call='{"name": "use", "kind": "skill", "input": {"skill": "'$name'"}}'
    echo "{\"tools\": [$call]}" > "$TRIALRUN_REPORT"; echo "$name""#;

fn routing(file: &str, rows: &str) -> Project {
    let suite =
        format!("{SUITE}\nthresholds = {{ pass_rate = '>= 0', trigger_recall = '>= 0.5' }}");
    Project::shell_with(ROUTER, "", &suite, &format!("cases = ['{file}']"))
        .file("skills/tidy/SKILL.md", SKILL)
        .file(file, rows)
}

#[test]
fn trigger_sets_load_in_each_of_their_forms() {
    let rows = [
        ("tidy", true),
        ("other", true),
        ("none", false),
        ("other", false),
    ];
    let flagged = rows.map(|(query, should)| json!({"query": query, "should_trigger": should}));
    let named = rows.map(
        |(query, should)| json!({"prompt": query, "expected_skill": should.then_some("tidy")}),
    );
    for (file, text) in [
        ("set.json", json!(flagged).to_string()),
        (
            "set.json",
            json!({"skill_name": "tidy", "queries": flagged}).to_string(),
        ),
        (
            "skills/tidy/evals/evals.json",
            json!({ "evals": named }).to_string(),
        ),
        (
            "set.jsonl",
            named.each_ref().map(|row| row.to_string()).join("\n"),
        ),
    ] {
        let suite = routing(file, &text).suite(0);
        assert_eq!(suite["measures"]["trigger_recall"]["value"], 0.5, "{text}");
        assert_eq!(suite["measures"]["false_trigger_rate"]["value"], 0.0);
        assert_eq!(suite["measures"]["pass_rate"]["value"], 0.75);
        assert_eq!(suite["skill"]["instead"], json!({"other": 1}));
    }
}

#[test]
fn a_trigger_set_can_hold_rows_out_and_has_no_lift() {
    let rows = json!([
        {"query": "tidy", "should_trigger": true},
        {"query": "other", "should_trigger": true, "split": "held-out"},
    ]);
    let project = routing("set.json", &rows.to_string());
    assert_eq!(project.suite(0)["measures"]["trigger_recall"]["value"], 1.0);
    project.trialrun("run --split held-out").exits(1);
    project
        .trialrun("run --against none")
        .exits(64)
        .says("asks only about the skill's own use");
}

#[test]
fn a_trigger_row_that_cannot_be_measured_is_a_defect() {
    let unclear = routing("set.json", r#"[{"query": "tidy", "should_trigger": "no"}]"#);
    unclear
        .trialrun("check")
        .exits(10)
        .says("does not say whether");
    Project::with_runner(AGENT, &format!("{SUITE}\n{LIVE}"), "cases = ['set.json']")
        .file("skills/tidy/SKILL.md", SKILL)
        .file(
            "set.json",
            r#"[{"query": "Go.", "expected_skill": "tidey"}]"#,
        )
        .trialrun("check")
        .exits(10)
        .says("the skill `tidey`");
}

#[test]
fn an_expected_skill_beside_assertions_is_measured_and_does_not_gate() {
    let rows = r#"[{"id": 1, "question": "other", "expected_skill": "tidy", "ground_truth": "It answers."}]"#;
    let project = routing("evals.json", rows);
    project.write(
        "suite.toml",
        "schema = 1\ncases = ['evals.json']\n[judge]\nrunner = 'local'",
    );
    project.trialrun("run");
    let plan = std::fs::read_to_string(project.runs()[0].join("plan.json")).unwrap();
    let plan: serde_json::Value = serde_json::from_str(&plan).unwrap();
    let oracles = plan["contracts"]["suite.toml"]["cases"][0]["expect"]
        .as_array()
        .unwrap();
    let gates: Vec<_> = oracles
        .iter()
        .map(|oracle| json!([oracle["id"], oracle["gate"]]))
        .collect();
    assert_eq!(
        gates,
        [
            json!(["ground_truth", true]),
            json!(["trigger_recall", false])
        ]
    );
}
