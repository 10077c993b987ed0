//! The `acp` adapter, with a script in the agent's place.

use serde_json::{Value, json};

use super::{
    KEY, LIVE, case, faults,
    model::{anthropic_message, saying},
    says_yes,
    server::{Reply, Server},
    stored, with_stand_in,
};
use crate::project::Project;

/// It logs each request to `requests` in the workspace, and runs `turn` for each prompt.
const AGENT: &str = r#"
result() { echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$1}"; }
error() { echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"error\":{\"code\":$1,\"message\":\"$2\"}}"; }
update() { echo "{\"jsonrpc\":\"2.0\",\"method\":\"session/update\",\"params\":{\"sessionId\":\"s\",\"update\":{\"sessionUpdate\":\"$1\",$2}}}"; }
say() { update agent_message_chunk "\"content\":{\"type\":\"text\",\"text\":\"$*\"}"; }
ask() { echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"method\":\"$1\",\"params\":$2}"; read -r reply; echo "$reply" >>requests; }
stop() { result "{\"stopReason\":\"${1:-end_turn}\"}"; }
call() { ./stand-in "${1:-$ANTHROPIC_BASE_URL/v1/messages}" "x-api-key: $API_KEY" "$request" >/dev/null; }
request='{"tools":[{"name":"any"}],"messages":[]}'
option='{"id":"brain","category":"model","currentValue":"m"}'
open() { result "{\"sessionId\":\"s\",\"configOptions\":[$option]}"; }
version=1
. ./turn.sh
echo 'a stray line of the log'
while read -r line; do
    echo "$line" >>requests
    id=$((id + 1))
    case $line in
        *'"initialize"'*) result "{\"protocolVersion\":$version}" ;;
        *'"session/new"'*) open ;;
        *'"session/set_config_option"'*) result "{\"configOptions\":[$option]}" ;;
        *'"session/prompt"'*) turn ;;
    esac
done
"#;
const RUNNER: &str = "adapter = 'acp'\ncommand = ['sh', 'agent.sh']\nretries = 0";

/// `script` defines `turn`, and may define any other part of the agent anew.
fn agent(script: &str, runner: &str, contract: &str) -> Project {
    Project::with_runner(&format!("{RUNNER}\n{runner}"), LIVE, contract)
        .file("agent.sh", AGENT)
        .file("turn.sh", script)
}

fn relayed(server: &Server, api: &str, script: &str, contract: &str) -> Project {
    let runner = format!(
        "api = '{api}'\nurl = '{}'\nsecrets = ['API_KEY']\npass_env = ['COPY']",
        server.url
    );
    with_stand_in(agent(script, &runner, contract))
        .env("API_KEY", KEY)
        .env("COPY", KEY)
}

fn message(content: Value, reason: &str) -> Reply {
    Reply::json(200, anthropic_message(json!([content]), reason))
}

fn text(text: &str) -> Reply {
    message(json!({"type": "text", "text": text}), "end_turn")
}

fn tool_use(name: &str, input: Value) -> Reply {
    let call = json!({"type": "tool_use", "id": "c1", "name": name, "input": input});
    message(call, "tool_use")
}

#[track_caller]
fn faults_saying(project: &Project, class: &str, words: &str) {
    let suite = faults(project, class);
    assert!(suite.to_string().contains(words), "{suite:#}");
}

#[test]
fn steps_share_one_session_and_the_answer_follows_the_last_call() {
    let script = r#"turn() {
        turns=$((turns + 1))
        say "One moment."
        update tool_call '"toolCallId":"'$turns'","title":"Run","kind":"execute","rawInput":{}'
        update tool_call_update '"toolCallId":"'$turns'","title":"ls","rawInput":{"command":"ls"},"rawOutput":"a"'
        update agent_thought_chunk '"content":{"type":"text","text":"hmm"}'
        say "turn "; say $turns
        update usage_update '"cost":{"amount":'$turns',"currency":"USD"}'
        stop
        update tool_call_update '"toolCallId":"'$turns'","status":"completed"'
    }"#;
    let contract = r#"[[case]]
        id = "a"
        step = [{ input = "x", expect = [{ equals = "turn 1" }] }, { input = "y", expect = [
          { equals = "turn 2" },
          { that = "reasoning", equals = "hmm" },
          { that = "tools", equals = [{ name = "Run", kind = "shell", input = { command = "ls" }, output = "a" }] },
        ] }]"#;
    assert_eq!(agent(script, "", contract).suite(0)["usage"]["cost"], 2.0);
}

#[test]
fn permission_is_given_and_the_clients_files_and_terminal_are_not() {
    let script = r#"turn() {
        ask session/request_permission '{"options":[{"optionId":"n","kind":"reject_once"},{"optionId":"y","kind":"allow_once"}]}'
        ask fs/read_text_file '{"path":"turn.sh"}'
        ask terminal/create '{"command":"true"}'
        say $(grep -c '"optionId":"y"' requests) $(grep -c 'Method not found' requests) $(grep -c true requests)
        stop
    }"#;
    agent(script, "", &case("'x'", "{ equals = '1 2 0' }")).suite(0);
}

#[test]
fn a_turn_that_is_no_answer_is_a_fault() {
    for (turn, class, words) in [
        ("stop", "launch", "neither text nor a tool call"),
        ("say ' '; stop", "launch", "neither text nor a tool call"),
        ("say yes; stop max_tokens", "resource", "max_tokens"),
        (
            "say yes; stop max_turn_requests",
            "resource",
            "max_turn_requests",
        ),
        ("say yes; stop cancelled", "parser", "cancelled"),
        ("say yes; exit 3", "launch", "exited with 3"),
        (
            "say yes; error -32603 Overloaded",
            "transport",
            "Overloaded",
        ),
        ("error -32000 no", "auth", "session/prompt"),
        ("say 'API Error: 401 bad'; stop", "auth", "on an error"),
        (
            "say 'Ran into this error: 529'; stop",
            "transport",
            "on an error",
        ),
    ] {
        let project = agent(&format!("turn() {{ {turn}; }}"), "", &says_yes());
        faults_saying(&project, class, words);
    }
    faults_saying(&agent("version=2", "", &says_yes()), "launch", "version 1");
}

#[test]
fn an_answer_may_speak_of_an_error_or_be_a_refusal() {
    let script = "turn() { say 'The server sent a 529, which is this error: overloaded'; stop; }";
    agent(script, "", &case("'x'", "{ contains = '529' }")).suite(0);
    let script = "turn() { stop refusal; }";
    agent(
        script,
        "",
        &case("'x'", "{ that = 'status', equals = 'refused' }"),
    )
    .suite(0);
    agent(script, "", &case("'x'", "{ that = 'text', equals = '' }")).suite(1);
}

#[test]
fn without_the_relay_what_may_be_incomplete_is_unmeasured() {
    let no_shell = "{ that = \"tools.exists(call, call.kind == 'shell')\", equals = false }";
    for (call, oracle) in [
        (r#""kind":"think","rawInput":{}"#, no_shell),
        (r#""kind":"read""#, no_shell),
        (
            r#""kind":"read","rawInput":{}"#,
            "{ that = 'usage.output_tokens < 5', equals = true }",
        ),
    ] {
        let script = format!(
            r#"turn() {{ update tool_call '"toolCallId":"1","title":"t",{call}'; update usage_update '"cost":{{"amount":1,"currency":"USD"}}'; say yes; stop; }}"#
        );
        let ran = agent(
            &script,
            "",
            &case("'x'", &format!("{{ equals = 'yes' }}, {oracle}")),
        )
        .trialrun("run --json -");
        ran.exits(2).says("set `api`");
    }
}

#[test]
fn a_model_that_cannot_be_selected_is_a_fault() {
    let script = r#"turn() { say $(grep -c '"configId":"brain"' requests) $MODEL; stop; }"#;
    let answers = |text: &str| case("'x'", &format!("{{ equals = '{text}' }}"));
    agent(script, "model = 'm'", &answers("1")).suite(0);
    let passed = "model = 'other'\nenv.MODEL = '${TRIALRUN_MODEL}'";
    agent(script, passed, &answers("0 other")).suite(0);
    for runner in ["model = 'other'", "parameters.effort = 'high'"] {
        faults_saying(
            &agent(script, runner, &answers("1")),
            "launch",
            "did not set",
        );
    }
    let project = agent(
        &format!("option='{{}}'; {script}"),
        "model = 'm'",
        &answers("0"),
    );
    faults_saying(&project, "launch", "no choice of model");
}

#[test]
fn the_relay_holds_the_key_and_counts_the_tokens() {
    let script = format!(
        "turn() {{ call $url; say yes $(env | grep -c {}); stop; }}",
        &KEY[..12]
    );
    let contract = case(
        "'x'",
        "{ equals = 'yes 0' }, { that = 'usage.input_tokens > 0', equals = true }",
    );
    let server = Server::start(|_| text("yes"));
    let project = relayed(&server, "anthropic", &script, &contract);
    project.suite(0);
    assert_eq!(server.seen()[0].headers["x-api-key"], KEY);
    assert!(!stored(&project).contains(KEY));

    let output = json!([{"type": "message", "content": [{"text": "yes"}]}]);
    let usage = json!({"input_tokens": 5, "output_tokens": 1});
    let response =
        json!({"object": "response", "status": "completed", "output": output, "usage": usage});
    let server = Server::start(move |seen| match &*seen.path {
        "/v1/responses" => Reply::json(200, response.clone()),
        _ => saying("yes"),
    });
    for path in ["responses", "chat/completions"] {
        let script = format!("url=$OPENAI_BASE_URL/{path}; {script}");
        relayed(&server, "openai", &script, &contract).suite(0);
        let seen = server.seen().pop().unwrap();
        assert_eq!(seen.path, format!("/v1/{path}"));
        assert_eq!(seen.headers["authorization"], format!("Bearer {KEY}"));
    }
}

#[test]
fn a_providers_error_behind_a_clean_ending_is_a_fault() {
    let script = "turn() { call; call; say yes; stop; }";
    for (status, class) in [(401, "auth"), (529, "transport"), (400, "launch")] {
        for has_begun in [false, true] {
            let server = Server::start(move |seen| match seen.number {
                0 if has_begun => tool_use("any", json!({})),
                _ => Reply::json(status, json!({"error": {"message": "no"}})),
            });
            let project = relayed(&server, "anthropic", script, &says_yes());
            faults_saying(&project, class, &status.to_string());
        }
    }
}

#[test]
fn only_the_models_words_are_an_answer() {
    let server = Server::start(|_| text("yes and more"));
    for (turn, words) in [
        ("say yes", "never called the model"),
        ("call; say yes", "not the model's"),
        ("call", "neither text nor a tool call"),
    ] {
        let script = format!("turn() {{ {turn}; stop; }}");
        faults_saying(
            &relayed(&server, "anthropic", &script, &says_yes()),
            "launch",
            words,
        );
    }
    let server = Server::start(|_| tool_use("finish", json!({"answer": "yes"})));
    relayed(
        &server,
        "anthropic",
        "turn() { call; say yes; stop; }",
        &says_yes(),
    )
    .suite(0);
    let dropped = relayed(&server, "anthropic", "turn() { call; stop; }", &says_yes());
    faults(&dropped, "resource");
}

#[test]
fn a_skill_that_is_not_offered_or_cannot_be_loaded_is_a_fault() {
    let script = r#"turn() {
        result='{"tool_use_id":"c1","content":"no ripgrep","is_error":'$fails'}'
        system=$(cat ~/.agents/skills/*/SKILL.md | grep $shown | tr '\n&' ' ;')
        request='{"system":"'$system'","tools":[{"name":"skill"}],"messages":[{"content":['$result']}]}'
        call; call; say yes; stop
    }"#;
    let server = Server::start(|seen| match seen.number % 2 {
        0 => tool_use("skill", json!({"name": "tidy"})),
        _ => text("yes"),
    });
    let project = |settings: &str| {
        let project = relayed(
            &server,
            "anthropic",
            &format!("{settings}; {script}"),
            &says_yes(),
        );
        project.replace(
            "evals.toml",
            "[[suite]]",
            "[[suite]]\nsubject = 'skills/tidy'",
        );
        project.file(
            "skills/tidy/SKILL.md",
            "---\nname: tidy\ndescription: Sorts & names photos\n---\nGo\n",
        )
    };
    let counts = project("shown=:; fails=false").suite(0)["skill"].take();
    assert_eq!(counts, json!({"trials": 1, "offered": 1, "loaded": 1}));
    faults_saying(
        &project("shown=:; fails=true"),
        "launch",
        "could not load it: no ripgrep",
    );
    faults_saying(
        &project("shown=name:; fails=true"),
        "launch",
        "`skills_dir`",
    );
}

#[test]
fn a_simulated_user_adds_turns_to_the_session() {
    let script = "turn() { turns=$((turns + 1)); say turn $turns; stop; }";
    let person = "[runner.person]\ncommand = ['echo', 'more']";
    let user = "[user]\nrunner = 'person'\nmax_turns = 2\ninstructions = 'Ask for more.'";
    let oracle = "{ that = \"steps[2].text == 'turn 3'\" }";
    agent(script, person, &format!("{user}\n{}", case("'x'", oracle))).suite(0);
}

#[test]
fn a_silent_agent_runs_out_of_time() {
    let project = agent("turn() { say yes; sleep 60; }", "", &says_yes());
    project.replace("evals.toml", "[[suite]]", "[[suite]]\ntimeout = '300ms'");
    faults(&project, "timeout");
}

#[test]
fn keys_that_do_not_fit_are_defects() {
    for (runner, words) in [
        ("adapter = 'acp'", "has no `command`"),
        (
            "adapter = 'acp'\ncommand = ['sh']\nurl = 'http://127.0.0.1:1'",
            "has no `api`",
        ),
        (
            "adapter = 'chat'\nmodel = 'm'\nurl = 'http://127.0.0.1:1'\napi = 'gemini'",
            "does not speak Gemini",
        ),
        (
            "adapter = 'claude'\nskills_dir = '~/x'",
            "does not take `skills_dir`",
        ),
    ] {
        let project = Project::with_runner(runner, LIVE, &says_yes());
        project.trialrun("check").exits(10).says(words);
    }
}
