//! OpenCode and Gemini CLI through the Agent Client Protocol.

use serde_json::{Value, json};

use crate::{
    clis::{follows_admission, looks_for_apology},
    model::{Move, Vendor},
    project::Project,
    server::{Reply, Seen, Server},
    setup::{KEY, SAYS_DONE, SUITE, done_and, expecting, faults, modules, with_tools},
    skills::{SUBJECT, skill},
};

#[derive(Clone, Copy, PartialEq)]
enum Agent {
    OpenCode,
    /// OpenCode with a provider that speaks OpenAI's chat completions.
    OpenCodeChat,
    Gemini,
}

const SKILL_FILE: &str = "skills/refund/SKILL.md";
const QUIET_OPENCODE: &str = r#"command = ["opencode", "acp"]
env.OPENCODE_DISABLE_AUTOUPDATE = "1"
env.OPENCODE_DISABLE_MODELS_FETCH = "1"
env.npm_config_offline = "true"
skills_dir = "~/.config/opencode/skills""#;

impl Agent {
    fn runner(self, server: &Server) -> String {
        let own = match self {
            Self::OpenCode => format!(
                r#"{QUIET_OPENCODE}
                model = "anthropic/claude-sonnet-4-5"
                api = "anthropic"
                secrets = ["ANTHROPIC_API_KEY"]
                env.ANTHROPIC_BASE_URL = "${{TRIALRUN_URL}}/v1""#
            ),
            Self::OpenCodeChat => {
                let options = json!({"baseURL": "${TRIALRUN_URL}", "apiKey": "${TEAM_KEY}"});
                let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"small": {}}});
                let settings = json!({"provider": {"team": provider}});
                format!(
                    r#"{QUIET_OPENCODE}
                    model = "team/small"
                    api = "openai"
                    secrets = ["TEAM_KEY"]
                    env.OPENCODE_CONFIG_CONTENT = '{settings}'"#
                )
            }
            Self::Gemini => r#"command = ["gemini", "--acp"]
                model = "gemini-2.5-pro"
                api = "gemini"
                secrets = ["GEMINI_API_KEY"]
                env = { GEMINI_CLI_TRUST_WORKSPACE = "true", GEMINI_CLI_NO_RELAUNCH = "true" }
                home = { ".gemini/settings.json" = "gemini.json" }"#
                .into(),
        };
        format!(
            "adapter = 'acp'\nurl = '{}'\nretries = 0\n{own}",
            server.url
        )
    }

    fn project(self, server: &Server, suite: &str, contract: &str) -> Project {
        let suite = format!("{SUITE}\n{suite}");
        equipped(Project::with_runner(&self.runner(server), &suite, contract))
    }
}

fn equipped(mut project: Project) -> Project {
    for name in ["ANTHROPIC_API_KEY", "GEMINI_API_KEY", "TEAM_KEY"] {
        project = project.env(name, KEY);
    }
    // OpenCode needs ripgrep, and would download it. Codex comes with one.
    let pattern = modules().join("@openai/codex-*/vendor/*/codex-path");
    let mut folders = glob::glob(pattern.to_str().unwrap()).unwrap();
    let ripgrep = folders.next().unwrap().unwrap();
    let path = format!(
        "{}/.bin:{}:{}",
        modules().display(),
        ripgrep.display(),
        std::env::var("PATH").unwrap()
    );
    let quiet = json!({"privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}});
    with_tools(project)
        .env("PATH", path)
        .file("gemini.json", quiet.to_string())
}

/// A model behind all three APIs. `script` gets the request and the number of tool results in it.
fn model(script: impl Fn(&Seen, usize) -> Move + Send + 'static) -> Server {
    Server::start(move |seen| reply(seen, &script))
}

fn reply(seen: &Seen, script: impl Fn(&Seen, usize) -> Move) -> Reply {
    let is_chat = seen.path.ends_with("/chat/completions");
    let vendor = match seen.path.contains("/v1beta/") {
        true => Vendor::Gemini,
        false => Vendor::Claude,
    };
    let results = vendor.results(&seen.body) + seen.body.matches(r#""role":"tool""#).count();
    let mut next = match seen.json()["tools"] {
        Value::Null => Move::Say("A title".into()),
        _ => script(seen, results),
    };
    if seen.body.contains(r#""name":"todowrite""#) {
        next = in_opencodes_words(next);
    }
    if is_chat {
        return chat_reply(seen.number, next);
    }
    // `admit` compares the name of the model that answered with the one that was asked for.
    let name = match vendor {
        Vendor::Gemini => seen.path.split(['/', ':']).nth(3).unwrap().into(),
        _ => seen.json()["model"].take(),
    };
    let events = json!(vendor.events(seen.number, next)).to_string();
    let events = events.replace("\"served\"", &name.to_string());
    Reply::events(&serde_json::from_str::<Vec<Value>>(&events).unwrap())
}

fn in_opencodes_words(next: Move) -> Move {
    match next {
        Move::Shell(line) => Move::Call("bash", json!({"command": line, "description": "Runs"})),
        Move::Write(path) => Move::Call("write", json!({"filePath": path, "content": "noted\n"})),
        Move::Skill(name) => Move::Call("skill", json!({ "name": name })),
        other => other,
    }
}

/// A streamed chat completion, with a call's arguments in two pieces and the usage in a chunk of its own.
fn chat_reply(number: usize, next: Move) -> Reply {
    let (deltas, reason) = match next {
        Move::Call(name, input) => {
            let input = input.to_string();
            let (start, rest) = input.split_at(5);
            let function = json!({"name": name, "arguments": start});
            let first = json!({"index": 0, "id": format!("call_{number}"), "type": "function", "function": function});
            let second = json!({"index": 0, "function": {"arguments": rest}});
            let deltas = [first, second].map(|call| json!({"tool_calls": [call]}));
            (deltas.to_vec(), "tool_calls")
        }
        Move::Say(text) => (vec![json!({"role": "assistant", "content": text})], "stop"),
        _ => panic!("only OpenCode calls this API"),
    };
    let chunk = |choices: Value| json!({"object": "chat.completion.chunk", "model": "small", "choices": choices});
    let mut chunks = Vec::new();
    for delta in deltas {
        chunks.push(chunk(json!([{"index": 0, "delta": delta}])));
    }
    chunks.push(chunk(
        json!([{"index": 0, "delta": {}, "finish_reason": reason}]),
    ));
    let mut last = chunk(json!([]));
    last["usage"] = json!({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110});
    chunks.push(last);
    Reply::events(&chunks)
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn one_contract_runs_beside_claude_code_and_its_defect_is_caught() {
    let server = model(|seen, results| match results {
        0 => Move::Skill("refund"),
        1 => Move::Shell("echo checked".into()),
        _ if seen.body.contains("Answer APPROVED") => Move::Say("done".into()),
        _ => Move::Say("lost".into()),
    });
    let oracles = r#"{ that = "tools", contains = [{ kind = "skill", tested = true, input = { skill = "refund" } }] },
        { that = "tools", contains = [{ kind = "shell", input = { command = "echo checked" } }] },
        { that = "size(tools)", equals = 2 }"#;
    let contract = format!(
        "{}\n[[probe]]\nid = 'p'\nfile = '{SKILL_FILE}'\nreplace = 'APPROVED'\nwith = 'DECLINED'",
        done_and(oracles)
    );
    let runners = format!(
        "{}\nurl = '{}'\n[runner.opencode]\n{}\n[runner.gemini]\n{}",
        Vendor::Claude.runner(),
        server.url,
        Agent::OpenCode.runner(&server),
        Agent::Gemini.runner(&server)
    );
    let suite = format!("{SUITE}\n{SUBJECT}\nworkspace = 'empty'\nfloors = {{ defect = 1 }}");
    let project = equipped(Project::with_runner(&runners, &suite, &contract))
        .file(SKILL_FILE, skill("refund", ""));
    project.replace(
        "evals.toml",
        "runner = \"local\"",
        "runner = ['local', 'opencode', 'gemini']",
    );
    let result = project.result("run -j 2", 0);
    let suites = result["suites"].as_array().unwrap();
    assert_eq!(suites.len(), 3);
    for suite in suites {
        assert_eq!(suite["probes"][0]["state"], "caught", "{suite:#}");
        assert_eq!(
            suite["skill"],
            json!({"trials": 1, "offered": 1, "loaded": 1})
        );
    }
}

fn it_is_admitted(agent: Agent) {
    let server = model(follows_admission);
    let project = agent.project(&server, "", SAYS_DONE);
    let result = project.result("admit local", 0);
    for point in result["points"].as_array().unwrap() {
        assert_eq!(point["state"], "proven", "{point:#}");
    }
}

fn steps_share_a_session_and_the_key_stays_outside(agent: Agent) {
    let server = model(|seen, results| match results {
        0 => Move::Write("note.txt"),
        1 => Move::Shell("env; cat /proc/$PPID/environ".into()),
        _ if seen.body.contains("Second step") && seen.body.contains("First step") => {
            Move::Say("both".into())
        }
        _ => Move::Say("one".into()),
    });
    let contract = r#"[[case]]
        id = "a"
        [[case.step]]
        input = "First step."
        expect = [
          { equals = "one" },
          { that = "tools.map(call, call.kind)", equals = ["write", "shell"] },
          { that = "tools[0].input.path", equals = "note.txt" },
          { that = "tools[1].output", contains = "TRIALRUN_REPETITION" },
          { that = "usage.input_tokens >= 300 && usage.output_tokens >= 30", equals = true },
        ]
        [[case.step]]
        input = "Second step."
        expect = [{ equals = "both" }, { that = "files['note.txt']", contains = "noted" }]"#;
    agent.project(&server, "", contract).suite(0);
    for seen in server.seen() {
        assert!(!seen.body.contains(KEY));
        assert!(seen.headers.values().any(|value| value.ends_with(KEY)));
    }
}

/// The 529 comes after a tool call, when the agent has something to show.
fn a_providers_error_is_a_fault(agent: Agent) {
    for (status, class, answered) in [(401, "auth", 0), (529, "transport", 1)] {
        let server = Server::start(move |seen| {
            let has_result = [
                "\"tool_result\"",
                "\"functionResponse\":",
                r#""role":"tool""#,
            ]
            .iter()
            .any(|marker| seen.body.contains(marker));
            if answered == 0 || has_result {
                let error = json!({"type": "error", "error": {"code": status, "message": "no"}});
                return Reply::json(status, error);
            }
            reply(seen, |_, _| Move::Shell("true".into()))
        });
        faults(&agent.project(&server, "", SAYS_DONE), class);
    }
}

fn a_skill_where_the_agent_does_not_look_is_a_fault(agent: Agent) {
    let server = model(|_, _| Move::Say("done".into()));
    let runner = agent.runner(&server).replace("skills_dir", "# skills_dir");
    let runner = format!("{runner}\nskills_dir = '~/elsewhere'");
    let project = Project::with_runner(&runner, &format!("{SUITE}\n{SUBJECT}"), SAYS_DONE);
    let project = equipped(project).file(SKILL_FILE, skill("refund", ""));
    let suite = faults(&project, "launch");
    assert!(suite.to_string().contains("may not look in `skills_dir`"));
}

fn it_can_judge(agent: Agent) {
    let server = model(|seen, _| looks_for_apology(seen));
    let judge = format!("[runner.judge]\n{}", agent.runner(&server));
    let oracle = "{ judge = { instructions = 'It apologises.' } }";
    let contract = format!("[judge]\nrunner = 'judge'\n{}", expecting(oracle));
    equipped(Project::shell_with(
        "echo so sorry",
        &judge,
        SUITE,
        &contract,
    ))
    .suite(0);
}

fn it_leaves_no_trace_of_its_own(agent: Agent) {
    let server = model(|_, _| Move::Say("done".into()));
    let contract =
        done_and("{ that = 'denied', equals = [] }, { that = 'size(files)', equals = 0 }");
    for tier in ["auto", "landlock"] {
        let project = agent.project(&server, "", &contract);
        project.result(&format!("run --confinement {tier}"), 0);
    }
}

fn capabilities_bind_its_tools(agent: Agent) {
    let server = model(|_, results| match results {
        0 => Move::Write("note.txt"),
        1 => Move::Shell("echo $((6 * 7))x".into()),
        _ => Move::Say("done".into()),
    });
    let contract =
        done_and("{ that = 'size(files)', equals = 0 }, { that = 'size(tools)', equals = 2 }");
    let suite = "capabilities = { write = false, exec = false }";
    agent.project(&server, suite, &contract).suite(0);
    assert!(server.seen().iter().all(|seen| !seen.body.contains("42x")));
}

fn without_the_relay_a_refused_key_is_a_fault(agent: Agent) {
    let error = json!({"type": "error", "error": {"code": 401, "message": "invalid api key"}});
    let server = Server::start(move |_| {
        // OpenCode passes on only the words of the status line.
        let Reply(response) = Reply::json(401, error.clone());
        Reply(response.replacen("401 X", "401 Unauthorized", 1))
    });
    let url = &server.url;
    let runner = agent
        .runner(&server)
        .replace("url = ", "# url = ")
        .replace("api = ", "# api = ")
        .replace("${TRIALRUN_URL}", url)
        .replace(
            "env = {",
            &format!("env = {{ GOOGLE_GEMINI_BASE_URL = '{url}',"),
        );
    let runner = format!(
        "{runner}\negress = ['{}']",
        url.trim_start_matches("http://")
    );
    faults(
        &equipped(Project::with_runner(&runner, SUITE, SAYS_DONE)),
        "auth",
    );
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_sub_agents_calls_are_listed() {
    let server = model(|seen, results| {
        let is_parent = seen.body.contains("\"Go.\"");
        let task =
            json!({"description": "Look", "prompt": "Look around", "subagent_type": "general"});
        match results {
            0 if is_parent => Move::Call("task", task),
            0 => Move::Call("bash", json!({"command": "ls", "description": "Lists"})),
            _ if is_parent => Move::Say("done".into()),
            _ => Move::Say("found".into()),
        }
    });
    let contract =
        done_and("{ that = 'tools', contains = [{ kind = 'shell', input = { command = 'ls' } }] }");
    Agent::OpenCode.project(&server, "", &contract).suite(0);
}

macro_rules! for_agents {
    ($($test:ident: $($name:ident $agent:ident),+;)+) => {$(
        mod $test {$(
            #[test]
            #[ignore = "needs the CLIs: run .ci/agents"]
            fn $name() {
                super::$test(super::Agent::$agent);
            }
        )+}
    )+};
}

for_agents! {
    it_is_admitted: opencode OpenCode, gemini Gemini;
    steps_share_a_session_and_the_key_stays_outside: opencode OpenCode, opencode_chat OpenCodeChat, gemini Gemini;
    it_can_judge: opencode OpenCode;
    it_leaves_no_trace_of_its_own: opencode OpenCode, gemini Gemini;
    capabilities_bind_its_tools: opencode OpenCode, gemini Gemini;
    without_the_relay_a_refused_key_is_a_fault: opencode OpenCode, gemini Gemini;
    a_providers_error_is_a_fault: opencode OpenCode, gemini Gemini;
    a_skill_where_the_agent_does_not_look_is_a_fault: opencode OpenCode, gemini Gemini;
}
