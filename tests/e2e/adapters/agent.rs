//! The agent adapters and their relay, with a script in Claude Code's place.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    Failure, KEY, LIVE, TIERS, case, faults, says_yes,
    server::{Reply, Server},
    stored, with_stand_in,
};
use crate::project::Project;

const PRELUDE: &str = r#"
[ "$1" = --version ] && { echo '9.8.7 (stand-in)'; exit; }
call() { ./stand-in "${1:-$ANTHROPIC_BASE_URL/v1/messages}" "x-api-key: $ANTHROPIC_API_KEY" '{"n":1}'; }
status() { call "$@" | awk 'NR == 1 { print $2 }'; }
say() { echo "{\"type\":\"result\",\"subtype\":\"success\",\"session_id\":\"s1\",\"result\":\"$*\"}"; }
"#;

fn agent(server: &Server, script: &str, runner: &str, suite: &str, contract: &str) -> Project {
    let usual = "adapter = \"claude\"\nmodel = \"m\"\ncommand = [\"sh\", \"cli.sh\"]\nretries = 1";
    let project = Project::with_runner(
        &format!("{usual}\nurl = \"{}\"\n{runner}", server.url),
        suite,
        contract,
    );
    with_stand_in(
        project
            .file("cli.sh", format!("{PRELUDE}{script}"))
            .env("ANTHROPIC_API_KEY", KEY),
    )
}

fn opening() -> Value {
    json!({"type": "message_start", "message": {"model": "served", "usage": {"input_tokens": 9, "output_tokens": 1}}})
}

fn finished() -> Reply {
    Reply::events(&[opening(), json!({"type": "message_stop"})])
}

fn model() -> Server {
    Server::start(|_| finished())
}

fn answers(text: &str) -> String {
    case("\"ask\"", &format!("{{ equals = \"{text}\" }}"))
}

#[test]
fn the_relay_adds_the_real_key_which_the_agent_never_holds() {
    let server = model();
    let script = format!(
        "say $(call | grep -c message_stop) $(env | grep -c {})",
        &KEY[..12]
    );
    let runner = "secrets = [\"ANTHROPIC_API_KEY\"]\npass_env = [\"COPY\"]";
    let suite = agent(&server, &script, runner, LIVE, &answers("2 0"))
        .env("COPY", KEY)
        .suite(0);
    let seen = &server.seen()[0];
    assert_eq!(
        (&*seen.path, &*seen.headers["x-api-key"], &*seen.body),
        ("/v1/messages", KEY, "{\"n\":1}")
    );
    assert_eq!(
        (&suite["runner"]["version"], &suite["usage"]["input_tokens"]),
        (&json!("9.8.7"), &json!(9))
    );
}

#[test]
fn the_relay_passes_on_only_model_calls_at_the_trials_own_address() {
    let server = model();
    let script = "say $(status ${ANTHROPIC_BASE_URL%/*}/made-up/v1/messages) $(status $ANTHROPIC_BASE_URL/v1/files) $(status)";
    for tier in TIERS {
        agent(&server, script, "", LIVE, &answers("401 404 200"))
            .result(&format!("run --confinement {tier}"), 0);
    }
    assert_eq!(server.seen().len(), TIERS.len());
}

#[test]
fn a_key_may_have_another_name() {
    let server = model();
    let runner = "secrets = [\"OTHER\"]\nenv = { ANTHROPIC_API_KEY = \"${OTHER}\" }";
    let project = agent(
        &server,
        "say $(status) ${OTHER:-unset}",
        runner,
        LIVE,
        &answers("200 unset"),
    );
    project.env("OTHER", "other-key-52e8").suite(0);
    assert_eq!(server.seen()[0].headers["x-api-key"], "other-key-52e8");
}

#[test]
fn what_the_relay_saw_decides_the_fault_whatever_the_cli_claims() {
    fn error(status: u16) -> Reply {
        Reply::json(
            status,
            json!({"error": {"message": format!("refused {KEY}")}}),
        )
    }
    let failures: [Failure; 5] = [
        (|| error(401), "auth", 1),
        (|| error(429), "rate-limit", 2),
        (|| error(500), "transport", 2),
        (|| Reply::events(&[opening()]), "transport", 2),
        (
            || Reply::events(&[json!({"type": "error", "error": {"type": "rate_limit_error"}})]),
            "rate-limit",
            2,
        ),
    ];
    for (reply, class, attempts) in failures {
        let server = Server::start(move |_| reply());
        let project = agent(&server, "call; call; echo; say yes", "", LIVE, &says_yes());
        assert_eq!(faults(&project, class)["launches"], 1);
        assert_eq!(
            server.seen().len(),
            attempts,
            "a spoiled trial makes no more calls"
        );
        assert!(!stored(&project).contains(KEY));
    }
}

#[test]
fn an_answer_that_ended_at_the_token_limit_is_not_scored() {
    let limit = json!({"type": "message_delta", "delta": {"stop_reason": "max_tokens"}});
    let server = Server::start(move |_| {
        Reply::events(&[opening(), limit.clone(), json!({"type": "message_stop"})])
    });
    faults(
        &agent(&server, "call >&2; say yes", "", LIVE, &says_yes()),
        "resource",
    );
}

#[test]
fn a_rejected_request_counts_only_if_the_cli_gives_up() {
    let server = Server::start(|seen| match seen.number {
        1 => finished(),
        _ => Reply::json(
            400,
            json!({"error": {"message": format!("too long for {KEY}")}}),
        ),
    });
    let script = format!(
        "call > reply; call >&2; say $(grep -c 'too long' reply) $(grep -c {} reply)",
        &KEY[..12]
    );
    agent(&server, &script, "", LIVE, &answers("1 0")).suite(0);
    agent(&server, "call; exit 1", "", LIVE, &says_yes())
        .trialrun("run")
        .exits(2)
        .says("HTTP 400: too long");
}

#[test]
fn a_cli_that_fails_by_itself_is_never_the_targets_failure() {
    let api_error = r#"echo '{"type":"result","subtype":"success","is_error":true,"api_error_status":401,"result":"yes"}'"#;
    for (script, class) in [
        ("exit 3", "launch"),
        ("call > reply; say yes; exit 3", "launch"),
        ("echo yes", "parser"),
        (api_error, "auth"),
    ] {
        faults(&agent(&model(), script, "", LIVE, &says_yes()), class);
    }
}

#[test]
fn without_a_key_nothing_starts_unless_there_is_a_login() {
    let server = model();
    let keyless = agent(&server, "say yes", "", LIVE, &says_yes()).env("ANTHROPIC_API_KEY", "");
    assert_eq!(faults(&keyless, "auth")["launches"], 0);

    let outside = Project::empty().file("login", "login-77c0ffee12");
    let runner = format!(
        "home = {{ \".claude/.credentials.json\" = {:?} }}",
        outside.path("login")
    );
    let script =
        "./stand-in $ANTHROPIC_BASE_URL/v1/messages \"authorization: $(cat ~/.claude/.credentials.json)\" {} >&2
        say ${ANTHROPIC_API_KEY:-keyless}";
    agent(&server, script, &runner, LIVE, &answers("keyless")).suite(0);
    assert_eq!(
        server.seen()[0].headers["authorization"],
        "login-77c0ffee12"
    );
}

#[test]
fn usage_is_not_measured_if_one_reply_came_without_it() {
    let server = Server::start(|seen| match seen.number {
        0 => finished(),
        _ => Reply::events(&[json!({"type": "message_stop"})]),
    });
    let frugal = case(
        "'ask'",
        "{ equals = 'yes' }, { that = 'usage.input_tokens < 10' }",
    );
    agent(&server, "call >&2; call >&2; say yes", "", LIVE, &frugal)
        .trialrun("run")
        .exits(2)
        .says("`usage` was not measured");
}

#[test]
fn without_the_relay_tools_are_not_measured_if_a_sub_agent_made_unlisted_calls() {
    let cloud = "env = { CLAUDE_CODE_USE_BEDROCK = '1' }";
    let harmless = case(
        "'ask'",
        "{ equals = 'yes' }, { that = 'tools', excludes = { kind = 'shell' } }",
    );
    for (calls, exit) in [(0, 0), (1, 2)] {
        let progress = json!({"type": "system", "task_id": "t", "usage": {"tool_uses": calls}});
        agent(
            &model(),
            &format!("echo '{progress}'; say yes"),
            cloud,
            LIVE,
            &harmless,
        )
        .suite(exit);
    }
}

#[test]
fn an_answer_without_a_model_call_is_a_fault() {
    agent(&model(), "say yes", "", LIVE, &says_yes())
        .trialrun("run")
        .exits(2)
        .says("launch fault: `claude` never called the model");
}

#[test]
fn the_relay_obeys_the_clis_own_variable_for_a_url() {
    let server = model();
    // With the proxy, a relay that turned to the vendor would still stay on loopback.
    let runner = "pass_env = [\"HTTPS_PROXY\"]";
    let project = agent(&server, "say $(status)", runner, LIVE, &answers("200"))
        .env("HTTPS_PROXY", &server.url);
    project.replace(
        "evals.toml",
        &format!("url = \"{}\"", server.url),
        &format!(
            "env = {{ ANTHROPIC_BASE_URL = \"{}/gateway\" }}",
            server.url
        ),
    );
    project.suite(0);
    assert_eq!(server.seen()[0].path, "/gateway/v1/messages");
}

#[test]
fn the_wait_before_a_retry_does_not_count_against_the_timeout() {
    let server = Server::start(|seen| match seen.number {
        0 => Reply::json(429, json!({})).header("retry-after: 4"),
        _ => finished(),
    });
    let suite = format!("{LIVE}\ntimeout = \"3s\"");
    let result = agent(&server, "say $(status)", "", &suite, &answers("200")).suite(0);
    assert_eq!(result["launches"], 1);
    let seen = server.seen();
    assert!(seen[1].at - seen[0].at >= Duration::from_secs(4));
}

#[test]
fn a_skill_is_installed_as_its_arm_has_it() {
    let contract = r#"
        [[case]]
        id = "a"
        input = "x"
        expect = [{ equals = "yes" }, { that = "size(files) == 0" }]
        [[probe]]
        id = "read"
        file = "skills/polite/answer.txt"
        replace = "yes"
        with = "no"
        [[probe]]
        id = "idle"
        file = "skills/polite/SKILL.md"
        replace = "Agree"
        with = "Assent"
        [[probe]]
        id = "unread"
        file = "skills/polite/other.txt"
        replace = "x"
        with = "y""#;
    let script = "call >&2; cd ~/.claude/skills; cat polite/SKILL.md >&2; [ $(ls) = polite ] && say $(cat polite/answer.txt)";
    let server = model();
    for subject in ["skills/polite", "skills/polite/SKILL.md", "skills"] {
        let suite = format!("{LIVE}\nsubject = \"{subject}\"\nfloors = {{ defect = 0.3 }}");
        let skill = "---\nname: polite\ndescription: For replies.\n---\nAgree.";
        let project =
            agent(&server, script, "", &suite, contract).file("skills/polite/SKILL.md", skill);
        let probes = project
            .file("skills/polite/answer.txt", "yes")
            .file("skills/polite/other.txt", "x")
            .suite(0)["probes"]
            .take();
        let outcomes = json!([probes[0]["state"], probes[1]["reason"], probes[2]["reason"]]);
        assert_eq!(
            outcomes,
            json!(["caught", "no-effect", "unread"]),
            "{subject}"
        );
    }
}

#[test]
fn a_later_step_resumes_the_session_and_has_its_own_usage() {
    let script = r#"case $* in *'--resume s1') cost=0.75 ;; *) cost=0.5 ;; esac
        call >&2
        echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"Read","input":{"file_path":"'$PWD'/a"}}]}}'
        say $(cat) | sed 's/}$/,"total_cost_usd":'$cost',"usage":{"input_tokens":5}}/'"#;
    let contract = r#"
        [[case]]
        id = "a"
        step = [
            { input = "one", expect = [{ that = "tools", contains = [{ kind = "read", input = { path = "a" } }] }] },
            { input = "two", expect = [{ equals = "two" }] },
        ]"#;
    let usage = agent(&model(), script, "", LIVE, contract).suite(0)["usage"].take();
    assert_eq!(
        (&usage["cost"], &usage["input_tokens"]),
        (&json!(0.75), &json!(18))
    );
}
