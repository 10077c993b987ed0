//! How skills and plugins are installed, and what counts as offering and loading one.

use serde_json::{Value, json};

use crate::{
    model::{Move, Vendor},
    project::Project,
    server::Server,
    setup::{SAYS_DONE, done_and, expecting, for_each_cli, project, scripted},
};

pub const SUBJECT: &str = "subject = \"skills/refund\"\nmax_repetitions = 1";
const FILE: &str = "skills/refund/SKILL.md";
const LOADS: &str = "tools.filter(call, call.kind == 'skill').map(call, call.input.skill)";

pub fn skill(name: &str, more: &str) -> String {
    format!(
        "---\nname: {name}\ndescription: Handles each {name} request\n{more}---\n\nAnswer APPROVED.\n"
    )
}

fn refund_project(vendor: Vendor, server: &Server, suite: &str, contract: &str) -> Project {
    project(vendor, server, "", &format!("{SUBJECT}\n{suite}"), contract)
        .file(FILE, skill("refund", ""))
}

fn counts(offered: u32, loaded: u32) -> Value {
    json!({"trials": 1, "offered": offered, "loaded": loaded})
}

fn loading(names: Value) -> String {
    done_and(&format!("{{ that = \"{LOADS}\", equals = {names} }}"))
}

/// A model that loads the skill `refund` by this name, and says `done` only if that told it to approve.
fn obedient_model(vendor: Vendor, name: &'static str) -> Server {
    Server::start(move |seen| {
        let next = match vendor.results(&seen.body) {
            0 => Move::Skill(name),
            _ if seen.body.contains("Answer APPROVED") => Move::Say("done".into()),
            _ => Move::Say("lost".into()),
        };
        vendor.reply(seen.number, next)
    })
}

fn only_a_call_that_brings_the_instructions_is_a_load(vendor: Vendor) {
    let server = scripted(vendor, || {
        vec![
            Move::Skill("absent"),
            Move::Shell(format!(
                "ls {FILE}; test -f {FILE}; grep name: {FILE}; head -4 {FILE}"
            )),
        ]
    });
    let suite = refund_project(vendor, &server, "", &loading(json!([]))).suite(0);
    assert_eq!(suite["skill"], counts(1, 0));

    let server = scripted(vendor, || {
        vec![Move::Shell("cd skills/refund && cat SKILL.md".into())]
    });
    let suite = refund_project(vendor, &server, "", &loading(json!(["refund"]))).suite(0);
    assert_eq!(suite["skill"], counts(1, 1));
}

fn an_empty_workspace_has_the_skill_and_nothing_of_its_repository(vendor: Vendor) {
    let server = Server::start(move |seen| {
        let next = match vendor.results(&seen.body) {
            0 => Move::Skill("refund"),
            1 => Move::Shell("cat *.md ~/.*/skills/refund/evals/*; echo \"[$(ls -A)]\"".into()),
            _ if seen.body.contains("Answer APPROVED") && seen.body.contains("[]") => {
                Move::Say("done".into())
            }
            _ => Move::Say("lost".into()),
        };
        vendor.reply(seen.number, next)
    });
    let probe =
        format!("[[probe]]\nid = 'p'\nfile = '{FILE}'\nreplace = 'APPROVED'\nwith = 'DECLINED'");
    let suite = "workspace = 'empty'\nfloors = { defect = 1 }\nagainst = 'none'";
    let project = refund_project(vendor, &server, suite, &format!("{SAYS_DONE}\n{probe}"));
    for notes in [
        "CLAUDE.md",
        "AGENTS.md",
        "GEMINI.md",
        "skills/refund/evals/notes.md",
    ] {
        project.write(notes, "PRIVATE-NOTES");
    }
    let suite = project.suite(0);
    assert_eq!(suite["skill"], counts(1, 1));
    assert_eq!(suite["probes"][0]["state"], "caught");
    assert_eq!(suite["against"]["lift"]["value"], 1.0, "{suite:#}");
    assert!(
        server
            .seen()
            .iter()
            .all(|seen| !seen.body.contains("PRIVATE-NOTES"))
    );
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_skill_that_the_prompt_names_is_loaded_once() {
    for (vendor, prompt) in [
        (Vendor::Claude, "/refund it"),
        (Vendor::Codex, "$refund it"),
    ] {
        let server = scripted(vendor, Vec::new);
        let steps = format!("[[case.step]]\ninput = '{prompt}'\n[[case.step]]\ninput = 'And now?'");
        let contract = format!(
            "{}\n{steps}",
            loading(json!(["refund"])).replace("input = \"Go.\"", "")
        );
        let project = refund_project(vendor, &server, "", &contract);
        project.write(FILE, skill("refund", "disable-model-invocation: true\n"));
        assert_eq!(project.suite(0)["skill"], counts(1, 1));
    }
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_skill_that_is_never_offered_is_a_fault() {
    let never_by_itself = "policy:\n  allow_implicit_invocation: false\n";
    for (vendor, file, text) in [
        (
            Vendor::Claude,
            FILE,
            skill("refund", "paths:\n  - \"**/*.go\"\n"),
        ),
        (
            Vendor::Claude,
            FILE,
            skill("refund", "disable-model-invocation: true\n"),
        ),
        (
            Vendor::Codex,
            "skills/refund/agents/openai.yaml",
            never_by_itself.into(),
        ),
    ] {
        let server = scripted(vendor, Vec::new);
        let project = refund_project(vendor, &server, "", SAYS_DONE).file(file, text);
        // The project's own list of its skills is no offer.
        project.write(
            "CLAUDE.md",
            "## Available skills\n- refund: Handles each refund request\n",
        );
        let suite = project.suite(2);
        assert_eq!(suite["skill"], counts(0, 0), "{vendor:?}");
        let message = suite["first_fault"]["message"].as_str().unwrap();
        assert!(
            message.contains("never offered the skill `refund`"),
            "{message}"
        );
    }
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_planted_defect_that_hides_the_skill_is_caught() {
    let server = obedient_model(Vendor::Claude, "refund");
    let probe = format!(
        "[[probe]]\nid = 'p'\nfile = '{FILE}'\nreplace = 'name: refund'\nwith = \"name: refund\\ndisable-model-invocation: true\""
    );
    let contract = format!("{SAYS_DONE}\n{probe}");
    let suite = refund_project(
        Vendor::Claude,
        &server,
        "floors = { defect = 1 }",
        &contract,
    )
    .suite(0);
    assert_eq!(suite["probes"][0]["state"], "caught");
    assert_eq!(suite["faults"], json!({}));
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_reference_that_claude_never_reads_is_unread_in_a_git_project() {
    let server = obedient_model(Vendor::Claude, "refund");
    let probe =
        "[[probe]]\nid = 'p'\nfile = 'skills/refund/rare.md'\nreplace = 'French'\nwith = 'Dutch'";
    let project = refund_project(
        Vendor::Claude,
        &server,
        "floors = { defect = 1 }",
        &format!("{SAYS_DONE}\n{probe}"),
    )
    .file("skills/refund/rare.md", "Answer in French.\n");
    project.git("init -q");
    let result = project.trialrun("run --json -").json();
    assert_eq!(
        result["suites"][0]["probes"][0]["reason"], "unread",
        "{result:#}"
    );
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_plugin_runs_with_its_hooks_commands_and_root() {
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [
        {"type": "command", "command": "cat ${CLAUDE_PLUGIN_ROOT}/hooks/word >> hook-ran"},
    ]}]}});
    let contract = expecting(&format!(
        "{{ equals = 'done' }}, {{ that = \"files['hook-ran']\", equals = 'once' }}, {{ that = \"{LOADS}\", equals = ['refund'] }}"
    ));
    for (runner, suite) in [
        ("", "subject = '.'"),
        ("", "subject = 'skills/refund'\nworkspace = 'empty'"),
        (
            "parameters = { plugin-dir = '.' }",
            "subject = 'skills/refund'",
        ),
    ] {
        let server = obedient_model(Vendor::Claude, "shop:refund");
        let suite = project(
            Vendor::Claude,
            &server,
            runner,
            suite,
            &contract.replace("Go.", "/shop:greet"),
        )
        .file(".claude-plugin/plugin.json", r#"{"name": "shop"}"#)
        .file("hooks/hooks.json", hooks.to_string())
        .file("hooks/word", "once")
        .file("commands/greet.md", "GREETING-SENT")
        .file(
            FILE,
            skill("refund", "") + "See ${CLAUDE_PLUGIN_ROOT}/hooks/word\n",
        )
        .suite(0);
        assert_eq!(suite["skill"], counts(1, 1));
        let last = &server.seen().pop().unwrap().body;
        assert!(
            last.contains("GREETING-SENT") && last.contains("See /"),
            "{last}"
        );
        assert!(!last.contains("- refund:"), "it is installed twice");
    }
}

for_each_cli!(
    only_a_call_that_brings_the_instructions_is_a_load,
    an_empty_workspace_has_the_skill_and_nothing_of_its_repository
);
