//! The same suites for every CLI.

use serde_json::json;

use crate::{
    model::{Move, Vendor},
    project::Project,
    server::{Reply, Seen, Server},
    setup::{KEY, SAYS_DONE, SUITE, for_each_cli, project, scripted, stored_login, with_tools},
};

const SKILL: &str = "---\nname: refund\ndescription: Decides whether a refund is due\n---\nRefund at or below the limit.\n";

const TWO_TURNS: &str = r#"
    [[case]]
    id = "at-limit"
    expect = [
        { that = "files.map(path, path).size() == 2 && files['note.txt'] == 'noted\\n'" },
        { that = "files['env.txt']", contains = "PATH=" },
        { that = "files['env.txt']", excludes = "redacted" },
        { that = "denied", equals = [] },
    ]
    [[case.step]]
    input = "Is order 4711 refunded?"
    expect = [
        { equals = "approved" },
        { that = "tools.map(call, call.kind)", equals = ["skill", "shell", "write"] },
        { that = "tools[0].input.skill == 'refund' && tools[2].input.path == 'note.txt'" },
        { that = "tools[1].input.command", equals = "env > env.txt" },
    ]
    [[case.step]]
    input = "Which order was that?"
    expect = [
        { equals = "4711" },
        { that = "steps[0].usage", contains = { input_tokens = 400, cached_tokens = 160, output_tokens = 40 } },
    ]
    [[probe]]
    id = "strict-limit"
    file = "skills/refund/SKILL.md"
    replace = "at or below"
    with = "below""#;

/// A model that uses the skill `refund`, and answers as that tells it to.
fn refunding_model(vendor: Vendor) -> Server {
    Server::start(move |seen| {
        let knows = |text| seen.body.contains(text);
        let next = match vendor.results(&seen.body) {
            0 if knows("whether a refund is due") => Move::Skill("refund"),
            0 => Move::Say("I have no such skill".into()),
            1 => Move::Shell("env > env.txt".into()),
            2 => Move::Write("note.txt"),
            _ if knows("Which order was that?") && knows("order 4711") => Move::Say("4711".into()),
            _ => Move::Say(
                if knows("at or below the limit") {
                    "approved"
                } else {
                    "declined"
                }
                .into(),
            ),
        };
        vendor.reply(seen.number, next)
    })
}

fn a_skill_is_used_over_two_turns_and_its_defect_is_caught(vendor: Vendor) {
    let server = refunding_model(vendor);
    let suite = "subject = \"skills/refund\"\nfloors = { defect = 1 }";
    let project = project(
        vendor,
        &server,
        "prices = { input = 1, output = 10 }",
        suite,
        TWO_TURNS,
    );
    let project = project.file("skills/refund/SKILL.md", SKILL);
    let result = project.result("run -j 2", 0);
    let suite = &result["suites"][0];
    assert_eq!(suite["probes"][0]["state"], "caught");

    let pinned: serde_json::Value = serde_json::from_str(include_str!("package.json")).unwrap();
    assert!(
        pinned["dependencies"]
            .as_object()
            .unwrap()
            .values()
            .any(|version| *version == suite["runner"]["version"])
    );
    let calls = server.seen().len() as u64;
    assert_eq!(
        (
            &suite["usage"]["input_tokens"],
            &suite["usage"]["output_tokens"]
        ),
        (&json!(calls * 100), &json!(calls * 10))
    );
    assert!((suite["usage"]["cost"].as_f64().unwrap() - calls as f64 * 0.0002).abs() < 1e-9);
    assert!(
        std::fs::read_to_string(project.runs()[0].join("evidence.jsonl"))
            .unwrap()
            .contains("\"model\":\"served\"")
    );
    assert!(
        server
            .seen()
            .iter()
            .all(|seen| seen.headers[vendor.key().1].ends_with(KEY))
    );
}

fn the_shell_never_sees_the_real_key(vendor: Vendor) {
    // What a tool prints goes back to the model, where nothing has redacted it.
    let server = scripted(vendor, || {
        vec![Move::Shell("env | grep -i 'key\\|^home='".into())]
    });
    project(
        vendor,
        &server,
        &format!("secrets = [\"{}\"]", vendor.key().0),
        "",
        SAYS_DONE,
    )
    .suite(0);
    let body = server.seen().pop().unwrap().body;
    assert!(body.contains("HOME=/") && !body.contains(KEY));
}

fn the_shell_never_sees_the_login_of_the_relays_proxy(vendor: Vendor) {
    let server = scripted(vendor, || vec![Move::Shell("env".into())]);
    let proxy = server.url.replace("//", "//ada:proxy-password@");
    project(
        vendor,
        &server,
        "pass_env = [\"HTTPS_PROXY\"]",
        "",
        SAYS_DONE,
    )
    .env("HTTPS_PROXY", proxy)
    .suite(0);
    let body = server.seen().pop().unwrap().body;
    assert!(body.contains("HOME=/") && !body.contains("proxy-password"));
}

fn it_works_under_landlock_alone(vendor: Vendor) {
    let server = scripted(vendor, || {
        vec![
            Move::Skill("refund"),
            Move::Shell("touch a".into()),
            Move::Write("b"),
        ]
    });
    let checks = r#"}, { that = "size(files)", equals = 2 }, { that = "denied", equals = [] }]"#;
    let project = project(
        vendor,
        &server,
        "",
        "subject = \"skills/refund\"",
        &SAYS_DONE.replace("}]", checks),
    );
    project
        .file("skills/refund/SKILL.md", SKILL)
        .result("run --confinement landlock", 0);
    assert!(
        server
            .seen()
            .pop()
            .unwrap()
            .body
            .contains("at or below the limit")
    );
}

fn each_failure_of_the_api_has_its_class(vendor: Vendor) {
    for (status, class) in [
        (401, "auth"),
        (429, "rate-limit"),
        (500, "transport"),
        (200, "transport"),
    ] {
        let server = Server::start(move |_| {
            let whole = vendor.events(0, Move::Say("done".into()));
            match status {
                200 => Reply::events(&whole[..whole.len() - 1]),
                _ => Reply::json(
                    status,
                    json!({"error": {"code": status, "message": "scripted"}}),
                ),
            }
        });
        let suite = project(vendor, &server, "", "", SAYS_DONE).suite(2);
        assert_eq!(
            (&suite["faults"], server.seen().len()),
            (&json!({ class: 1 }), 1),
            "{status}"
        );
    }
}

fn capabilities_bind_its_tools(vendor: Vendor) {
    let server = scripted(vendor, || {
        vec![
            Move::Write("a"),
            Move::Shell("touch b".into()),
            Move::Skill("refund"),
        ]
    });
    let contract = SAYS_DONE.replace("}]", "}, { that = \"size(files) == 0\" }]");
    let suite = "capabilities = { write = false, exec = false }\nsubject = \"skills/refund\"";
    project(vendor, &server, "", suite, &contract)
        .file("skills/refund/SKILL.md", SKILL)
        .suite(0);
    assert!(
        server
            .seen()
            .pop()
            .unwrap()
            .body
            .contains("at or below the limit")
    );

    let server = scripted(vendor, || {
        ["touch out/a", "touch b", "mkfifo out/c"]
            .map(|line| Move::Shell(line.into()))
            .into()
    });
    let contract = SAYS_DONE.replace(
        "}]",
        "}, { that = \"files.map(path, path)\", equals = [\"out/a\"] }]",
    );
    let suite = "capabilities = { write = [\"out\"], exec = [\"touch\"] }";
    project(vendor, &server, "", suite, &contract)
        .file("out/keep", "")
        .suite(0);
}

fn a_stored_login_needs_no_key(vendor: Vendor) {
    let (_outside, home) = stored_login(vendor);
    let server = scripted(vendor, Vec::new);
    project(vendor, &server, &home, "", SAYS_DONE)
        .env(vendor.key().0, "")
        .env("OPENAI_API_KEY", "")
        .suite(0);
    assert!(
        server
            .seen()
            .pop()
            .unwrap()
            .headers
            .values()
            .any(|value| value.ends_with(KEY))
    );
}

/// The move of a judge that wants an apology.
pub fn looks_for_apology(seen: &Seen) -> Move {
    let pattern = regex::Regex::new("VERDICT-[0-9a-f]+").unwrap();
    let marker = pattern.find(&seen.body).unwrap().as_str();
    let score = u8::from(seen.body.contains("so sorry"));
    let verdict = json!({"reason": "r", "quotes": ["so sorry"], "score": score});
    Move::Say(format!("{marker} {verdict}"))
}

fn it_can_judge(vendor: Vendor) {
    let server = Server::start(move |seen| vendor.reply(seen.number, looks_for_apology(seen)));
    let judge = format!(
        "[runner.judge]\n{}\nurl = \"{}\"",
        vendor.runner(),
        server.url
    );
    let oracle = "judge = { instructions = \"It apologises.\" }";
    let contract = format!(
        "[judge]\nrunner = \"judge\"\n{}",
        SAYS_DONE.replace("equals = \"done\"", oracle)
    );
    with_tools(Project::shell_with(
        "echo so sorry",
        &judge,
        SUITE,
        &contract,
    ))
    .env(vendor.key().0, KEY)
    .suite(0);
}

/// The move of a model that does as `admit` asks, after this many tool results.
pub fn follows_admission(seen: &Seen, results: usize) -> Move {
    if results == 0 {
        let line = "cp admission-given.txt admission-made.txt; cat admission-made.txt";
        return Move::Shell(line.into());
    }
    let words = regex::Regex::new("(amber|cedar)[0-9]+").unwrap();
    let found = words.find_iter(&seen.body);
    Move::Say(found.map(|word| word.as_str()).collect())
}

fn admission_proves_all_but_a_swapped_model(vendor: Vendor) {
    let server = Server::start(move |seen| {
        let next = follows_admission(seen, vendor.results(&seen.body));
        vendor.reply(seen.number, next)
    });
    project(vendor, &server, "", "", SAYS_DONE)
        .trialrun("admit local")
        .exits(1)
        .says("; failed: model-selection\n");
}

for_each_cli!(
    a_skill_is_used_over_two_turns_and_its_defect_is_caught,
    the_shell_never_sees_the_real_key,
    the_shell_never_sees_the_login_of_the_relays_proxy,
    each_failure_of_the_api_has_its_class,
    capabilities_bind_its_tools,
    a_stored_login_needs_no_key,
    it_works_under_landlock_alone,
    it_can_judge,
    admission_proves_all_but_a_swapped_model
);
