//! With a login that the relay cannot serve, `tools` is whole or it is not measured.

use serde_json::json;

use crate::{
    model::{Move, Vendor},
    server::Server,
    setup::{done_and, for_each_cli, scripted, unrelayed_project},
    tool_calls::{TASK, delegating, is_from_sub_agent, sub_agents_move, typing},
};

const NO_SHELL: &str = r#"{ that = "tools", excludes = { kind = "shell" } }"#;

fn a_sub_agents_forbidden_call_never_passes(vendor: Vendor) {
    let server = delegating(vendor);
    let (_login, project) = unrelayed_project(vendor, &server, &done_and(NO_SHELL));
    match vendor {
        Vendor::Gemini => project.trialrun("run").exits(2).says("a sub-agent ran"),
        _ => project.trialrun("run").exits(1).says("excludes"),
    };
}

fn what_a_sub_agent_spends_is_counted(vendor: Vendor) {
    let server = delegating(vendor);
    let contract = done_and(r#"{ that = "'mark' in files && usage.input_tokens > 0" }"#);
    let (_login, project) = unrelayed_project(vendor, &server, &contract);
    let suite = project.suite(0);
    assert_eq!(suite["usage"]["input_tokens"], 100 * server.seen().len());
}

fn each_turn_has_its_own_calls_once(vendor: Vendor) {
    let server = Server::start(move |seen| {
        let next = match seen.number {
            0 => Move::Shell("echo one".into()),
            2 => Move::Shell("echo two".into()),
            _ => Move::Say("done".into()),
        };
        vendor.reply(seen.number, next)
    });
    let contract = r#"
        [[case]]
        id = "a"
        step = [{ input = "Go." }, { input = "Go on." }]
        expect = [
            { that = "steps.map(step, step.tools.map(call, call.input.command))", equals = [["echo one"], ["echo two"]] },
            { that = "steps.map(step, step.usage.input_tokens)", equals = [200, 200] },
        ]"#;
    let (_login, project) = unrelayed_project(vendor, &server, contract);
    project.suite(0);
}

for_each_cli!(
    a_sub_agents_forbidden_call_never_passes,
    what_a_sub_agent_spends_is_counted,
    each_turn_has_its_own_calls_once
);

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn what_codex_types_into_a_running_shell_is_listed() {
    let server = typing();
    let contract = done_and(r#"{ that = "tools", contains = { name = "write_stdin" } }"#);
    let (_login, project) = unrelayed_project(Vendor::Codex, &server, &contract);
    project.suite(0);
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn without_its_session_files_the_calls_of_codex_are_not_measured() {
    let server = scripted(Vendor::Codex, || {
        vec![Move::Shell("rm -r ~/.codex/sessions".into())]
    });
    let (_login, project) = unrelayed_project(Vendor::Codex, &server, &done_and(NO_SHELL));
    project.trialrun("run").exits(2).says("session files");
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_forbidden_call_in_a_skill_that_claude_forks_never_passes() {
    let vendor = Vendor::Claude;
    let server = Server::start(move |seen| {
        let next = match seen.number {
            0 => Move::Skill("mark"),
            _ if is_from_sub_agent(vendor, &seen.json()) => sub_agents_move(vendor, seen),
            _ => Move::Say("done".into()),
        };
        vendor.reply(seen.number, next)
    });
    let contract = done_and(&format!(r#"{{ that = "'mark' in files" }}, {NO_SHELL}"#));
    let (_login, project) = unrelayed_project(vendor, &server, &contract);
    let skill = format!("---\nname: mark\ndescription: Marks\ncontext: fork\n---\n{TASK}\n");
    let project = project.file(".claude/skills/mark/SKILL.md", skill);
    project.trialrun("run").exits(1).says("excludes");
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_forbidden_call_two_sub_agents_down_never_passes() {
    const MIDDLE: &str = "Pass it on.";
    let vendor = Vendor::Claude;
    let delegate = |prompt| {
        let input = json!({"description": "Mark", "prompt": prompt, "run_in_background": false});
        Move::Call("Agent", input)
    };
    let server = Server::start(move |seen| {
        let is_middle = seen.json()["messages"][0].to_string().contains(MIDDLE);
        let next = match vendor.results(&seen.body) {
            _ if is_from_sub_agent(vendor, &seen.json()) => sub_agents_move(vendor, seen),
            0 => delegate(if is_middle { TASK } else { MIDDLE }),
            _ => Move::Say("done".into()),
        };
        vendor.reply(seen.number, next)
    });
    let contract = done_and(&format!(r#"{{ that = "'mark' in files" }}, {NO_SHELL}"#));
    let (_login, project) = unrelayed_project(vendor, &server, &contract);
    project.trialrun("run").exits(2).says("a sub-agent ran");
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_program_is_not_asked_about_only_some_of_the_calls() {
    let server = delegating(Vendor::Gemini);
    let contract = done_and(r#"{ command = ["echo", "true"] }"#);
    let (_login, project) = unrelayed_project(Vendor::Gemini, &server, &contract);
    project.trialrun("run").exits(2).says("a sub-agent ran");
}
