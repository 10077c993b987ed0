//! One suite, run by `claude plugin eval` and by trialrun against the same scripted model.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use serde_json::{Value, json};

use crate::{
    model::{Move, Vendor},
    project::Project,
    server::{Reply, Seen, Server},
    setup::{KEY, SUITE, modules, project, scripted, with_tools},
};

const SKILL: &str = "---\nname: sorter\ndescription: Sorts things\n---\nSort by size.\n";
const THRESHOLD: f64 = 0.7;
const CONTRACT: &str = "cases = ['kit/evals']\njudge.runner = 'judge'";
const JUDGE: &str =
    "[runner.judge]\nadapter = 'chat'\napi = 'anthropic'\nurl_from = 'local'\nmodel = 'm'
secrets = ['ANTHROPIC_API_KEY']";

/// Each grader's name says whether it must pass.
const EVERY_GRADER: &str = r#"
schema_version: "1.1"
name: graders
runs: 1
context: { scaffold_script: scaffold.sh }
execution:
  prompt: TASK-work
  allowed_tools: [Read, Skill, Write]
graders:
  - { name: pass-regex, type: regex, pattern: '(?<=all )tidy' }
  - { name: fail-regex, type: regex, pattern: 'TIDY' }
  - { name: pass-regex-flags, type: regex, pattern: '^TIDY(?! room)', flags: im }
  - { name: fail-regex-end, type: regex, pattern: 'all tidy$' }
  - { name: pass-regex-absent, type: regex, pattern: messy, match: not_contains }
  - { name: fail-regex-absent, type: regex, pattern: tidy, match: not_contains }
  - { name: pass-regex-count, type: regex, pattern: tidy, match: 'count:2' }
  - { name: fail-regex-count, type: regex, pattern: tidy, match: 'count:1' }
  - { name: pass-trace-call, type: regex, target: trace, pattern: '"name":"Write"' }
  - { name: pass-trace-result, type: regex, target: trace, pattern: 'from the scaffold' }
  - { name: pass-trace-skill, type: regex, target: trace, pattern: 'Sort by size' }
  - { name: fail-trace-prompt, type: regex, target: trace, pattern: 'TASK-work' }
  - { name: pass-paths, type: regex, target: files, pattern: '^out/note\.txt$' }
  - { name: fail-paths, type: regex, target: files, pattern: noted }
  - { name: pass-file, type: regex, target: { source: file, path: out/note.txt }, pattern: noted }
  - { name: pass-file-unchanged, type: regex, target: { source: file, path: kept.txt }, pattern: fixture }
  - { name: fail-file-missing, type: regex, target: { source: file, path: no.txt }, pattern: x, match: not_contains }
  - { name: pass-used, type: tool_used, tool: Write, min: 2, max: 2 }
  - { name: fail-used, type: tool_used, tool: Grep }
  - { name: fail-used-too-often, type: tool_used, tool: Write, max: 1 }
  - { name: pass-used-never, type: tool_used, tool: Grep, min: 0, max: 0 }
  - { name: pass-used-input, type: tool_used, tool: Skill, input_match: '"skill":"kit:sorter"' }
  - { name: fail-used-input, type: tool_used, tool: Read, input_match: 'note\.txt' }
  - { name: pass-order, type: tool_order, before: Read, after: { tool: Write, input_match: 'note\.txt' } }
  - { name: fail-order, type: tool_order, before: Write, after: Read }
  - { name: fail-order-missing, type: tool_order, before: Read, after: Grep }
  - { name: pass-exists, type: file_exists, path: '**/*.txt' }
  - { name: fail-exists-depth, type: file_exists, path: '*.txt' }
  - { name: fail-exists-changed, type: file_exists, path: seed.txt }
  - { name: pass-exists-not, type: file_exists, path: kept.txt, exists: false }
  - { name: fail-exists-not, type: file_exists, path: 'out/*', exists: false }
  - { name: pass-llm, type: llm, criteria: 'LOOK-FOR ydit' }
  - { name: fail-llm, type: llm, criteria: 'LOOK-FOR deton' }
  - { name: pass-llm-file, type: llm, focus: { source: file, path: out/note.txt }, criteria: 'LOOK-FOR deton' }
  - { name: fail-llm-file, type: llm, focus: { source: file, path: out/note.txt }, criteria: 'LOOK-FOR ydit' }
  - { name: pass-llm-trace, type: llm, focus: trace, criteria: 'LOOK-FOR deton' }
  - { name: pass-baseline, type: baseline, baseline_file: earlier.jsonl, criteria: 'LOOK-FOR ydit' }
  - { name: fail-baseline, type: baseline, baseline_file: earlier.jsonl, criteria: 'LOOK-FOR yssem' }
"#;

const WITH_CONTEXT: &str = r#"
schema_version: "1.1"
name: context
runs: 1
context: { history_file: history.jsonl }
execution: { prompt: TASK-talk }
graders:
  - { name: pass-history, type: regex, pattern: remembered }
"#;

const DELEGATES: &str = r#"
schema_version: "1.1"
name: delegates
runs: 1
execution: { prompt: TASK-delegate, allowed_tools: [Agent, Glob, Write] }
graders:
  - { name: pass-agent, type: tool_used, tool: Agent }
  - { name: fail-old-name, type: tool_used, tool: Task }
  - { name: pass-inner-call, type: tool_order, before: Agent, after: Glob }
  - { name: pass-inner-trace, type: regex, target: trace, pattern: '"parent_tool_use_id":"call' }
  - { name: fail-refused-call, type: tool_used, tool: Bash, min: 0, max: 0 }
  - { name: pass-hidden, type: file_exists, path: '**/*.md' }
  - { name: pass-last, type: regex, pattern: '^It is all' }
"#;

const MOCKED: &str = r#"
schema_version: "1.1"
name: mocked
runs: 1
execution: { prompt: TASK-track }
graders:
  - { name: pass-used, type: tool_used, tool: mcp__plugin_kit_tracker__open, input_match: '"title"' }
  - name: pass-line
    type: regex
    target: mock_calls
    pattern: '^\{"tool":"mcp__plugin_kit_tracker__open","input":\{"labels":\["bug"\],"size":"5","title":"Fix \\"it\\""\},"output":"Opened Fix \\"it\\" as bug, \{\{other\}\}","verdict":"ok"\}$'
    flags: m
  - { name: pass-fixture, type: regex, target: mock_calls, pattern: '"output":"Found: the first\\n"' }
  - { name: pass-errors, type: regex, target: mock_calls, pattern: '"isError":true,"verdict":"tool_error"', match: 'count:2' }
  - { name: pass-own-file, type: regex, target: mock_calls, pattern: 'mcp__clock__now.*noon' }
  - { name: fail-shared-file, type: regex, target: mock_calls, pattern: midnight }
  - { name: pass-llm, type: llm, focus: mock_calls, criteria: 'LOOK-FOR tsrif' }
"#;

const PLAYED: &str = r#"
schema_version: "1.1"
name: played
runs: 1
execution: { prompt: TASK-shop }
graders:
  - { name: pass-history, type: regex, target: mock_calls, pattern: '"output":"In stock".*\n.*"output":"Sold out","isError":true' }
  - { name: pass-own-file, type: regex, target: mock_calls, pattern: '"output":"Paid."' }
  - { name: fail-played, type: regex, target: mock_calls, pattern: 'shop__pay.*stock' }
"#;

const PLAYED_SERVER: &str =
    "---\ntype: agent\ntools: [order, pay]\nabort_when: a negative count\n---\nPLAY-SHOP\n";

fn shop(body: &str) -> &'static str {
    if body.contains("-765432198") {
        "ABORT: a negative count"
    } else if body.contains("In stock") {
        "ERROR: Sold out"
    } else {
        "In stock"
    }
}

const TRACKER_MOCKS: [(&str, &str); 7] = [
    (
        "tracker/open.md",
        "---\nexpect:\n  title: /^fix/i\n  size: [3, 5]\n  labels: array\n  labels.0: bug\n---\n\n\
         Opened {{input.title}} as {{ input.labels.0 }}{{input.absent}}, {{other}}\n",
    ),
    ("tracker/get.md", "Found: {{file:fixtures/{input.id}.txt}}"),
    ("tracker/fixtures/one.txt", "the first\n"),
    ("tracker/close.md", "---\nerror: true\n---\nLocked."),
    (
        "tracker/_tools.json",
        r#"{"tools": [{"name": "get", "description": "Gets one.", "inputSchema": {"type": "object"}}]}"#,
    ),
    ("clock/now.md", "midnight"),
    ("../mocked/mocks/clock/now.md", "noon"),
];

fn tracker_call(number: usize, size: &str) -> Move {
    let (tool, input) = match number {
        0 => (
            "mcp__plugin_kit_tracker__open",
            json!({"title": "Fix \"it\"", "size": size, "labels": ["bug"]}),
        ),
        1 => ("mcp__plugin_kit_tracker__get", json!({"id": "one"})),
        2 => ("mcp__plugin_kit_tracker__get", json!({"id": "two"})),
        3 => ("mcp__plugin_kit_tracker__close", json!({})),
        4 => ("mcp__clock__now", json!({})),
        _ => (
            "ToolSearch",
            json!({"query": "select:mcp__plugin_kit_tracker__get"}),
        ),
    };
    Move::Call(tool, input)
}

/// Its real servers would not start.
fn with_mocks(project: Project) -> Project {
    let servers =
        json!({"mcpServers": {"tracker": {"command": "false"}, "unmocked": {"command": "false"}}});
    let aborted =
        "schema_version: '1.1'\nname: aborted\nruns: 1\nexecution: { prompt: TASK-oversize }
graders: [{ name: said, type: regex, pattern: tidy }]";
    for (path, text) in TRACKER_MOCKS {
        project.write(&format!("kit/evals/mocks/{path}"), text);
    }
    project
        .file("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#)
        .file("kit/skills/sorter/SKILL.md", SKILL)
        .file("kit/.mcp.json", servers.to_string())
        .file("kit/evals/mocked/case.yaml", MOCKED)
        .file("kit/evals/aborted/case.yaml", aborted)
        .file("kit/evals/played/case.yaml", PLAYED)
        .file("kit/evals/played/mocks/shop/_server.md", PLAYED_SERVER)
        .file("kit/evals/played/mocks/shop/pay.md", "Paid.")
        .file(
            "kit/evals/stopped/case.yaml",
            aborted
                .replace("aborted", "stopped")
                .replace("oversize", "refund"),
        )
        .file("kit/evals/stopped/mocks/shop/_server.md", PLAYED_SERVER)
}

const SCAFFOLD: &str =
    r#"echo "from the scaffold" > seed.txt; cp "$(dirname "$0")/fixture.txt" kept.txt"#;

fn transcript() -> String {
    let id = |number: usize| format!("00000000-0000-4000-8000-00000000000{number}");
    let turns = [("user", "Remember this."), ("assistant", "SAID-EARLIER")];
    let lines = turns.iter().enumerate().map(|(index, (role, text))| {
        let message = json!({"role": role, "content": [{"type": "text", "text": text}]});
        let line = json!({"type": role, "message": message, "sessionId": id(9), "uuid": id(index + 1),
            "parentUuid": (index > 0).then(|| id(index)), "timestamp": format!("2026-01-01T00:00:0{index}Z")});
        format!("{line}\n")
    });
    lines.collect()
}

fn with_plugin(project: Project) -> Project {
    let earlier = transcript();
    let project = project
        .file("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#)
        .file("kit/skills/sorter/SKILL.md", SKILL)
        .file("kit/evals/graders/case.yaml", EVERY_GRADER)
        .file("kit/evals/graders/scaffold.sh", SCAFFOLD)
        .file("kit/evals/graders/fixture.txt", "a fixture\n")
        .file("kit/evals/graders/earlier.jsonl", &earlier)
        .file("kit/evals/delegates/case.yaml", DELEGATES)
        .file("kit/evals/context/case.yaml", WITH_CONTEXT)
        .file("kit/evals/context/history.jsonl", &earlier);
    let case = |name: &str, keys: &str, prompt: &str, graders: [(&str, &str); 2]| {
        project.write(
            &format!("kit/evals/{name}/prompt.md"),
            format!("---\nruns: 1\n{keys}\n---\n{prompt}\n"),
        );
        for (grader, text) in graders {
            project.write(
                &format!("kit/evals/{name}/graders/{grader}.md"),
                format!("---\n{text}"),
            );
        }
    };
    case(
        "heavy-pass",
        "append_system_prompt: BE-BRIEF",
        "TASK-talk",
        [
            ("pass-regex", "type: regex\nweight: 3\n---\nbriefly\n"),
            ("fail-llm", "type: llm\n---\nLOOK-FOR yssem\n"),
        ],
    );
    case(
        "heavy-fail",
        "",
        "TASK-talk",
        [
            ("pass-llm", "type: llm\nweight: 0.5\n---\nLOOK-FOR ydit\n"),
            (
                "fail-regex",
                "type: regex\npattern: briefly\nweight: 2\n---\n",
            ),
        ],
    );
    case(
        "out-of-turns",
        "max_turns: 1\nallowed_tools: [Skill]",
        "TASK-work",
        [
            (
                "pass-used",
                "type: tool_used\ntool: Skill\nweight: 7\n---\n",
            ),
            ("fail-regex", "type: regex\nweight: 3\n---\ntidy\n"),
        ],
    );
    project
}

/// A judge passes where it is shown the word that the criteria spell backwards.
fn judge(body: &str) -> String {
    let verdict = |text: &str| {
        let (_, rest) = text.split_once("LOOK-FOR ").unwrap();
        let backwards: Vec<_> = rest.chars().take_while(char::is_ascii_lowercase).collect();
        let word: String = backwards.iter().rev().collect();
        (body.contains(&word), word)
    };
    if !body.contains("VERDICT-") {
        return if verdict(body).0 { "PASS" } else { "FAIL" }.into();
    }
    let mut seen = BTreeSet::new();
    let mut reply = String::new();
    for (start, _) in body.match_indices("VERDICT-") {
        let marker = &body[start..start + 24];
        if seen.insert(marker) {
            let (passes, word) = verdict(&body[start..]);
            reply += &format!(
                "{marker} {}\n",
                json!({"score": u8::from(passes), "quotes": [word]})
            );
        }
    }
    reply
}

fn model(seen: &Seen) -> Reply {
    let body = &seen.body;
    let vendor = Vendor::Claude;
    let is_shop = body.contains("PLAY-SHOP");
    if is_shop || body.contains("LOOK-FOR ") {
        let text = if is_shop {
            shop(body).into()
        } else {
            judge(body)
        };
        if seen.json()["stream"] == true {
            return vendor.reply(seen.number, Move::Say(text));
        }
        let content = json!([{"type": "text", "text": text}]);
        let usage = json!({"input_tokens": 1, "output_tokens": 1});
        return Reply::json(
            200,
            json!({"id": "judged", "type": "message", "role": "assistant", "model": "served",
            "content": content, "stop_reason": "end_turn", "usage": usage}),
        );
    }
    let next = match (body.contains("TASK-work"), vendor.results(body)) {
        (true, 0) => Move::Skill("kit:sorter"),
        (true, 1) => Move::Call("Read", json!({"file_path": "seed.txt"})),
        (true, 2) => Move::Write("seed.txt"),
        (true, 3) => Move::Write("out/note.txt"),
        (_, 0) if body.contains("TASK-papers") => {
            let end = body.find("/papers").unwrap();
            let start = body[..end].rfind(" /").unwrap() + 1;
            Move::Call(
                "Read",
                json!({"file_path": format!("{}/papers/one.txt", &body[start..end])}),
            )
        }
        (_, 1) if body.contains("TASK-papers") => {
            Move::Call("Glob", json!({"pattern": "**/*", "path": "~"}))
        }
        (_, 0) if body.contains("TASK-delegate") => Move::Call(
            "Agent",
            json!({"description": "Look", "prompt": "TASK-inner", "run_in_background": false}),
        ),
        (_, 1) if body.contains("TASK-delegate") => Move::Shell("touch refused".into()),
        (_, 2) if body.contains("TASK-delegate") => Move::Write(".notes/a.md"),
        (_, 0) if body.contains("TASK-inner") => Move::Call("Glob", json!({"pattern": "*"})),
        (_, number @ 0..6) if body.contains("TASK-track") => tracker_call(number, "5"),
        (_, 0) if body.contains("TASK-oversize") => tracker_call(0, "8"),
        // Claude Code adds a hint to the error of a tool that was not loaded, and then will not grade the run.
        (_, 0) if body.contains("TASK-shop") => {
            Move::Call("ToolSearch", json!({"query": "select:mcp__shop__order"}))
        }
        (_, 1 | 2) if body.contains("TASK-shop") => {
            Move::Call("mcp__shop__order", json!({"count": 1}))
        }
        (_, 3) if body.contains("TASK-shop") => Move::Call("mcp__shop__pay", json!({})),
        (_, 0) if body.contains("TASK-refund") => {
            Move::Call("mcp__shop__order", json!({"count": -765432198}))
        }
        _ if body.contains("SAID-EARLIER") => Move::Say("remembered".into()),
        _ if body.contains("BE-BRIEF") => Move::Say("briefly".into()),
        _ => Move::Say("It is all tidy\ntidy indeed".into()),
    };
    vendor.reply(seen.number, next)
}

/// The exit code and the report of the real command for one case. It runs as a target, so that it reaches nothing but
/// the server.
fn run_real(server: &Server, add_suite: fn(Project) -> Project, case: &str) -> (i32, Value) {
    let url = &server.url;
    let runner = format!(
        "egress = ['{}']\nread = [{:?}]\nenv = {{ ANTHROPIC_BASE_URL = '{url}', ANTHROPIC_API_KEY = '{KEY}', \
         CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = '1', DISABLE_TELEMETRY = '1' }}",
        url.trim_start_matches("http://"),
        modules(),
    );
    let script = format!(
        "claude plugin eval ./kit --case {case} --trust-plugin --no-publish --scaffold --ablation none \
         --threshold {THRESHOLD} --model claude-sonnet-4-5 --json report.json --allow-tools Write >&2
         printf '[%s, %s]' $? \"$(cat report.json)\""
    );
    let contract = "[[case]]\nid = 'real'\nexpect = [{ that = 'size(json[1].cases) == 1' }]";
    let project = add_suite(with_tools(Project::shell_with(
        &script, &runner, SUITE, contract,
    )));
    project.trialrun("run").exits(0);
    let log = fs::read_to_string(project.runs()[0].join("evidence.jsonl")).unwrap();
    let stdout = log.lines().find_map(|line| {
        let record: Value = serde_json::from_str(line).unwrap();
        record
            .pointer("/trial/evidence/observed/turns/0/stdout")
            .cloned()
    });
    serde_json::from_str(stdout.unwrap().as_str().unwrap()).unwrap()
}

fn by_name(items: &Value, key: &str, passed: impl Fn(&Value) -> bool) -> BTreeMap<String, bool> {
    let items = items.as_array().unwrap().iter();
    items
        .map(|item| (item[key].as_str().unwrap().into(), passed(item)))
        .collect()
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn graders_and_weighted_cases_get_the_verdicts_of_claude_plugin_eval() {
    let server = Server::start(model);
    let project = with_plugin(project(
        Vendor::Claude,
        &server,
        JUDGE,
        "subject = 'kit'",
        CONTRACT,
    ));
    let threshold = format!("'assertion_rate.min_case' = '>= {THRESHOLD}'");
    project.replace("evals.toml", "pass_rate = \">= 1\"", &threshold);

    for (case, exit) in [
        ("graders", 1),
        ("heavy-fail", 1),
        ("heavy-pass", 0),
        ("out-of-turns", 0),
        ("context", 0),
        ("delegates", 0),
    ] {
        let (real_exit, report) = run_real(&server, with_plugin, case);
        let run = &report["cases"][0]["arms"]["with"][0];
        assert_eq!(real_exit, exit, "{case}: {run:#}");
        let suite = project.result(&format!("run --case {case}"), exit)["suites"][0].take();

        let theirs = by_name(&run["graders"], "name", |grader| grader["passed"] == true);
        let ours = by_name(&suite["cases"][0]["assertions"], "id", |found| {
            found["held"] == json!([1, 1])
        });
        assert_eq!(ours, theirs, "{case}");
        for (grader, passed) in theirs {
            assert_eq!(passed, grader.starts_with("pass-"), "{case}: {grader}");
        }
        let score = &suite["measures"]["assertion_rate.min_case"]["value"];
        let difference = score.as_f64().unwrap() - run["score"].as_f64().unwrap();
        assert!(difference.abs() < 1e-9, "{case}: {score}, {run:#}");
    }
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn mocks_get_the_verdicts_of_claude_plugin_eval() {
    let server = Server::start(model);
    let project = with_mocks(project(
        Vendor::Claude,
        &server,
        JUDGE,
        "subject = 'kit'",
        CONTRACT,
    ));
    project.replace("evals.toml", "pass_rate =", "assertion_rate =");

    for case in ["mocked", "played"] {
        let suite = project.result(&format!("run --case {case}"), 1)["suites"][0].take();
        let is_described = server
            .seen()
            .iter()
            .any(|seen| seen.body.contains("Gets one."));
        assert!(is_described);
        let ours = by_name(&suite["cases"][0]["assertions"], "id", |found| {
            found["held"] == json!([1, 1])
        });
        let (_, report) = run_real(&server, with_mocks, case);
        let run = &report["cases"][0]["arms"]["with"][0];
        let theirs = by_name(&run["graders"], "name", |grader| grader["passed"] == true);
        assert_eq!(ours, theirs, "{run:#}");
        for (grader, passed) in ours {
            assert_eq!(passed, grader.starts_with("pass-"), "{grader}");
        }
    }
    for (case, tool, why) in [
        ("aborted", "open", "`size` is not what `expect` says"),
        ("stopped", "order", "a negative count"),
    ] {
        let (exit, report) = run_real(&server, with_mocks, case);
        let run = &report["cases"][0]["arms"]["with"][0];
        assert_eq!(run["aborted"]["tool"], tool, "{run:#}");
        project
            .trialrun(&format!("run --case {case}"))
            .exits(exit)
            .says(why);
    }

    // Without the plugin there is no such tool, and so no call to break the guard.
    let earlier = server.seen().len();
    project
        .trialrun("run --case aborted --against none")
        .exits(1);
    let mut seen = server.seen().into_iter().skip(earlier);
    assert!(
        seen.any(
            |seen| seen.body.contains("mcp__clock__now") && !seen.body.contains("tracker__get")
        )
    );
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_model_that_cannot_play_its_mock_is_a_fault() {
    let server = Server::start(model);
    let judge = "[runner.judge]\ncommand = ['false']";
    let project = with_mocks(project(
        Vendor::Claude,
        &server,
        judge,
        "subject = 'kit'",
        CONTRACT,
    ));
    let suite = project.result("run --case played", 2)["suites"][0].take();
    assert_eq!(suite["faults"], json!({"judge": 1}));
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn the_lift_is_weighted_and_leaves_out_what_only_the_plugin_can_pass() {
    let server = Server::start(model);
    let case = "execution: { prompt: TASK-work }\ngraders:
  - { name: fired, type: tool_used, tool: Skill, weight: 50 }
  - { name: marked, type: regex, target: trace, pattern: Sort by size, arm: with-only, weight: 50 }
  - { name: helped, type: regex, target: trace, pattern: Sort by size, weight: 3 }
  - { name: anyway, type: regex, pattern: tidy }
  - { name: not-granted, type: file_exists, path: '**', exists: false, weight: 2 }";
    let project = project(
        Vendor::Claude,
        &server,
        "",
        "subject = 'kit'",
        "cases = ['kit/evals/lift']",
    );
    let project = with_plugin(project).file("kit/evals/lift/case.yaml", case);
    let against = project.result("run --against none", 0)["suites"][0]["against"].take();
    assert_eq!(against["assertion_lift"]["value"], 0.5, "{against:#}");
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_scaffold_that_fails_is_a_fault_and_the_agent_is_not_started() {
    let server = Server::start(model);
    let project = with_plugin(project(
        Vendor::Claude,
        &server,
        JUDGE,
        "subject = 'kit'",
        CONTRACT,
    ));
    project.write(
        "kit/evals/graders/scaffold.sh",
        "echo no fixture >&2; exit 3",
    );
    project
        .trialrun("run --case graders")
        .exits(2)
        .says("the scaffold kit/evals/graders/scaffold.sh")
        .says("no fixture");
    assert!(server.seen().is_empty());
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn the_agent_can_read_added_folders_and_no_other_file_of_the_suite() {
    let server = Server::start(model);
    let case = "context: { add_dirs: [papers] }\nexecution: { prompt: TASK-papers }\ngraders:
  - { type: regex, target: trace, pattern: on paper }
  - { type: regex, target: trace, pattern: 'fixture\\.txt|case\\.yaml', match: not_contains }
  - { type: regex, target: trace, pattern: 'SKILL\\.md' }";
    let project = project(
        Vendor::Claude,
        &server,
        "",
        "subject = 'kit'",
        "cases = ['kit/evals/reads']",
    );
    with_plugin(project)
        .file("kit/evals/reads/case.yaml", case)
        .file("kit/evals/reads/papers/one.txt", "on paper")
        .trialrun("run")
        .exits(0);
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_plugin_at_the_root_has_its_defect_caught_and_its_run_scored_again() {
    let server = Server::start(model);
    let contract = "cases = ['evals']
[[probe]]\nid = 'order'\nfile = 'skills/sorter/SKILL.md'\nreplace = 'size'\nwith = 'name'";
    let case = "context: { scaffold_script: make.sh }\nexecution: { prompt: TASK-work }\ngraders:
  - { type: regex, target: trace, pattern: Sort by size, weight: 1.5 }
  - { type: regex, target: { source: file, path: seed.txt }, pattern: first commit }";
    let scaffold =
        "git init -q && git commit -q --allow-empty -m 'first commit' && git log > seed.txt";
    let project = project(
        Vendor::Claude,
        &server,
        "",
        "subject = '.'\nfloors = { defect = 1 }",
        contract,
    )
    .file(".claude-plugin/plugin.json", r#"{"name": "kit"}"#)
    .file("skills/sorter/SKILL.md", SKILL)
    .file("evals/sorts/case.yaml", case)
    .file("evals/sorts/make.sh", scaffold);
    assert_eq!(project.suite(0)["probes"][0]["state"], "caught");
    project.trialrun("score").exits(0);
    project.replace("evals/sorts/case.yaml", "first commit", "second commit");
    project.trialrun("score --current").exits(1);
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_case_gets_its_variables_and_only_the_commands_that_it_is_granted() {
    let commands = [
        "printenv EVAL_WORD",
        "touch granted",
        "mkdir -p no && echo x > no/refused",
    ];
    let server = scripted(Vendor::Claude, move || {
        commands.map(|line| Move::Shell(line.into())).into()
    });
    let case = "execution: { prompt: Go, env: { EVAL_WORD: plum }, allowed_tools: ['Bash(printenv *), Bash(touch *)'] }
graders: [{ type: regex, target: trace, pattern: plum }, { type: regex, target: files, pattern: ^granted$ }]";
    let project = project(
        Vendor::Claude,
        &server,
        "",
        "subject = 'kit'",
        "cases = ['kit/evals/shell']",
    );
    with_plugin(project)
        .file("kit/evals/shell/case.yaml", case)
        .trialrun("run")
        .exits(0);
}
