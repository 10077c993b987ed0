use std::fs;

use serde_json::json;

use super::{KEY, LIVE, ONCE, case, faults, says_yes, stored};
use crate::project::Project;

#[test]
fn a_command_sees_only_what_its_runner_lists() {
    let script = r#"echo "$LITERAL $PASSED ${UNLISTED:-unset} ${ABSENT:-unset} $TRIALRUN_MODEL $TRIALRUN_PARAMETERS""#;
    let runner = "env = { LITERAL = \"one\" }\npass_env = [\"PASSED\", \"ABSENT\"]\nmodel = \"m\"\nparameters = { k = 1 }";
    let contract = case("\"x\"", r#"{ equals = 'one two unset unset m {"k":1}' }"#);
    Project::shell_with(script, runner, LIVE, &contract)
        .env("PASSED", "two")
        .env("UNLISTED", "leak")
        .suite(0);
}

#[test]
fn repetitions_count_from_one() {
    let contract = case("\"x\"", "{ one_of = [\"1\", \"2\"] }");
    let suite = Project::shell_with(
        "echo $TRIALRUN_REPETITION",
        "",
        "repetitions = 3",
        &contract,
    )
    .suite(1);
    assert_eq!(
        (&suite["cases"][0]["passed"], &suite["cases"][0]["failed"]),
        (&json!(2), &json!(1))
    );
}

#[test]
fn an_argument_template_gives_one_argument_and_no_shell_reads_it() {
    let runner = r#"command = ["printf", "[%s]", "{{ input.name }}"]"#;
    let contract = case(
        r#"{ name = "a b; $(id) {{ 1 }}" }"#,
        r#"{ equals = "[a b; $(id) {{ 1 }}]" }"#,
    );
    Project::with_runner(runner, ONCE, &contract).suite(0);
}

#[test]
fn steps_share_a_workspace_and_a_home() {
    let script = "cat >> notes; echo . >> \"$HOME/turns\"; echo \"$(cat notes) $(grep -c . \"$HOME/turns\")\"";
    let contract = r#"
        [[case]]
        id = "a"
        step = [
            { input = "x", expect = [{ equals = "x 1" }] },
            { from = "steps[0].text", expect = [{ equals = "xx 1 2" }] },
        ]"#;
    Project::shell_with(script, "", "repetitions = 2", contract).suite(0);
}

fn reporting(report: &str, then: &str) -> String {
    format!("echo '{report}' > \"$TRIALRUN_REPORT\"; {then}")
}

#[test]
fn a_report_gives_status_tools_and_usage_and_is_no_artifact() {
    let report = r#"{"status": "waiting", "tools": [{"name": "find"}], "usage": {"prompt_tokens": 7, "cost": 0.5}}"#;
    let holds = "status == 'waiting' && tools[0].name == 'find' && usage.input_tokens == 7 && size(files) == 0";
    let suite = Project::shell(
        &reporting(report, "true"),
        &case("\"x\"", &format!("{{ that = \"{holds}\" }}")),
    )
    .suite(0);
    assert_eq!(suite["usage"]["cost"], 0.5);
}

#[test]
fn a_malformed_report_is_a_parser_fault() {
    let reports = [
        "{",
        "[]",
        r#"{"tool": []}"#,
        r#"{"tools": [{}]}"#,
        r#"{"usage": {"tokens": 1}}"#,
        r#"{"usage": {"cost": -1}}"#,
    ];
    for report in reports {
        faults(
            &Project::shell(&reporting(report, "echo yes"), &says_yes()),
            "parser",
        );
    }
}

#[test]
fn a_crash_fails_whatever_its_report_says() {
    for report in ["{", r#"{"status": "finished"}"#] {
        Project::shell(&reporting(report, "echo yes; exit 1"), &says_yes()).suite(1);
    }
}

#[test]
fn each_broken_environment_has_its_class() {
    for program in ["no-such-program", "./no-such-program", "/no/such/program"] {
        let project =
            Project::with_runner(&format!("command = [\"{program}\"]"), ONCE, &says_yes());
        faults(&project, "launch");
        project.trialrun("run").says(program);
    }
    let unset = Project::shell_with("echo yes", "secrets = [\"EMPTY\"]", LIVE, &says_yes())
        .env("EMPTY", "");
    assert_eq!(faults(&unset, "auth")["launches"], 0);
    faults(
        &Project::shell_with("sleep 60", "", "timeout = \"200ms\"", &says_yes()),
        "timeout",
    );
    faults(
        &Project::shell_with("yes", "", "output = \"4KiB\"", &says_yes()),
        "resource",
    );
    faults(
        &Project::shell(
            "echo yes",
            &format!("artifacts = [\"out.txt\"]\n{}", says_yes()),
        ),
        "missing-artifact",
    );
}

#[test]
fn a_declared_exit_code_is_retried_only_if_its_cause_can_pass() {
    let passing = Project::shell_with(
        "exit 75",
        "fault_exit_codes = [75]\nretries = 1",
        ONCE,
        &says_yes(),
    );
    assert_eq!(faults(&passing, "transport")["launches"], 2);
    let lasting = Project::shell_with(
        "exit 77",
        "fault_exit_codes = { 77 = \"auth\" }",
        ONCE,
        &says_yes(),
    );
    assert_eq!(faults(&lasting, "auth")["launches"], 1);
}

#[test]
fn a_failure_or_a_guessed_fault_is_never_retried() {
    assert_eq!(
        Project::shell("echo no", &says_yes()).suite(1)["launches"],
        1
    );
    assert_eq!(
        Project::shell("exit 1", &says_yes()).suite(1)["launches"],
        1
    );
    let crash = Project::shell(
        "echo 'HTTP 503 Service Unavailable' >&2; exit 1",
        &says_yes(),
    );
    assert_eq!(faults(&crash, "transport")["launches"], 1);
}

#[test]
fn an_answer_that_mentions_an_outage_is_no_fault() {
    let suite = Project::shell("echo 'HTTP 503 Service Unavailable'; exit 1", &says_yes()).suite(1);
    assert_eq!(suite["faults"], json!({}));
    Project::shell(
        "echo 'HTTP 503'; echo 'HTTP 503' >&2",
        &case("\"x\"", "{ contains = \"503\" }"),
    )
    .suite(0);
}

#[test]
fn secrets_and_stored_logins_arrive_and_are_never_stored() {
    let outside = Project::empty().file("login.json", r#"{"token": "login-4b7a9e21c3"}"#);
    let runner = format!(
        "secrets = [\"KEY\"]\nhome = {{ \".login\" = {:?} }}",
        outside.path("login.json")
    );
    let script =
        "echo $KEY; cut -d '\"' -f 4 \"$HOME/.login\"; echo ${#KEY} $(wc -c < \"$HOME/.login\")";
    let contract = case("\"x\"", &format!("{{ contains = \"{} 29\" }}", KEY.len()));
    let project = Project::shell_with(script, &runner, LIVE, &contract).env("KEY", KEY);
    project.suite(0);
    let stored = stored(&project);
    assert!(
        stored.contains(" 29") && !stored.contains(KEY) && !stored.contains("4b7a9e21c3"),
        "{stored}"
    );
}

#[test]
fn a_changed_program_is_never_served_an_old_result() {
    let outside = Project::empty()
        .file("main.sh", ". \"${0%/*}/part.sh\"")
        .file("part.sh", "echo yes");
    let runner = format!(
        "command = [\"sh\", {:?}]\nread = [{:?}]",
        outside.path("main.sh"),
        outside.root()
    );
    let project = Project::with_runner(&runner, ONCE, &says_yes());
    project.suite(0);
    assert_eq!(project.result("run --reuse", 0)["suites"][0]["launches"], 0);

    let before = fs::metadata(outside.path("part.sh"))
        .unwrap()
        .modified()
        .unwrap();
    outside.write("part.sh", "echo nay");
    fs::File::open(outside.path("part.sh"))
        .unwrap()
        .set_modified(before)
        .unwrap();
    project.result("run --reuse", 1);
}

#[test]
fn a_changed_variable_is_a_new_runner_and_a_changed_secret_is_not() {
    let project = Project::shell_with(
        "echo yes",
        "pass_env = [\"MODE\"]\nsecrets = [\"KEY\"]",
        LIVE,
        &says_yes(),
    );
    let digest = |project: &Project| project.suite(0)["runner"]["digest"].take();
    let project = project.env("MODE", "a").env("KEY", KEY);
    let first = digest(&project);
    let project = project.env("KEY", "another-key-91d0");
    assert_eq!(digest(&project), first);
    assert_ne!(digest(&project.env("MODE", "b")), first);
}

#[test]
fn another_version_behind_a_shim_is_a_new_runner() {
    let outside = Project::empty()
        .executable(".pyenv/shims/tool", "#!/bin/sh\necho yes")
        .file(".pyenv/version", "1");
    let project = Project::with_runner(
        &format!("command = [{:?}]", outside.path(".pyenv/shims/tool")),
        ONCE,
        &says_yes(),
    );
    let digest = |project: &Project| project.suite(0)["runner"]["digest"].take();
    let first = digest(&project);
    outside.write(".pyenv/version", "2");
    let second = digest(&project);
    assert!(first != second && second != digest(&project.env("PYENV_VERSION", "3")));
}
