//! A leading `<think>` block is `reasoning`, and no part of the answer.

use regex::Regex;
use serde_json::json;

use crate::{
    model::{Move, Vendor},
    project::Project,
    server::Server,
    setup::{KEY, SUITE, expecting, for_each_cli, project, with_tools},
};

fn only_what_follows_the_thinking_is_scored(vendor: Vendor) {
    let server = Server::start(move |seen| {
        let is_right = seen.body.contains("End on yes.");
        let draft = json!({"approve": !is_right});
        let answer = json!({ "approve": is_right });
        let text = format!("<think>\nPerhaps:\n```json\n{draft}\n```\n</think>\n{answer}");
        vendor.reply(seen.number, Move::Say(text))
    });
    let contract = r#"
        [[case]]
        id = "right-after-a-wrong-draft"
        input = "End on yes."
        expect = [{ that = "json.approve" }, { excludes = "Perhaps" }, { that = "reasoning", contains = "Perhaps" }]
        [[case]]
        id = "wrong-after-a-right-draft"
        input = "End on no."
        expect = [{ that = "json.approve" }]"#;
    let cases = project(vendor, &server, "", "", contract).suite(1)["cases"].take();
    assert_eq!(cases[0]["passed"], 1, "{cases:#}");
    assert_eq!(cases[1]["failed"], 1, "{cases:#}");
}

fn a_judges_draft_is_not_its_verdict(vendor: Vendor) {
    let server = Server::start(move |seen| {
        let pattern = Regex::new("VERDICT-[0-9a-f]+").unwrap();
        let marker = pattern.find(&seen.body).unwrap().as_str();
        let draft = json!({"reason": "r", "quotes": ["go away"], "score": 1});
        let verdict = json!({"reason": "r", "quotes": ["go away"], "score": 0});
        let text = format!("<think>{marker} {draft}</think>\n{marker} {verdict}");
        vendor.reply(seen.number, Move::Say(text))
    });
    let judge = format!(
        "[runner.judge]\n{}\nurl = \"{}\"",
        vendor.runner(),
        server.url
    );
    let case = expecting(r#"{ judge = { instructions = "It is polite." } }"#);
    let contract = format!("[judge]\nrunner = \"judge\"\n{case}");
    let project = Project::shell_with("echo go away", &judge, SUITE, &contract);
    let suite = with_tools(project).env(vendor.key().0, KEY).suite(1);
    assert_eq!(suite["cases"][0]["failed"], 1);
}

for_each_cli!(
    only_what_follows_the_thinking_is_scored,
    a_judges_draft_is_not_its_verdict
);
