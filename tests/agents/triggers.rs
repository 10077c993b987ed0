//! Trigger sets, on skills that compete.

use serde_json::json;

use crate::{
    model::{Move, Vendor},
    server::Server,
    setup::{for_each_cli, project},
    skills::{SUBJECT, skill},
};

fn a_trigger_set_gives_both_rates_and_the_winner(vendor: Vendor) {
    let server = Server::start(move |seen| {
        let next = match vendor.results(&seen.body) {
            0 if seen.body.contains("WANT-refund") => Move::Skill("refund"),
            0 if seen.body.contains("WANT-return") => Move::Skill("return"),
            _ => Move::Say("done".into()),
        };
        vendor.reply(seen.number, next)
    });
    let set = json!([
        {"query": "WANT-refund", "should_trigger": true},
        {"query": "WANT-return", "should_trigger": true},
        {"query": "WANT-refund by mistake", "should_trigger": false},
        {"query": "WANT-return rightly", "should_trigger": false},
        {"query": "Nothing", "should_trigger": false},
    ]);
    let suite = format!("{SUBJECT}\ntype = 'routing'\nworkspace = 'empty'");
    let project = project(vendor, &server, "", &suite, "cases = ['triggers.json']")
        .file("triggers.json", set.to_string())
        .file("skills/refund/SKILL.md", skill("refund", ""))
        .file("skills/return/SKILL.md", skill("return", ""));
    let thresholds = "pass_rate = '>= 0', trigger_recall = '>= 0.5', false_trigger_rate = '<= 0.4'";
    project.replace("evals.toml", "pass_rate = \">= 1\"", thresholds);
    project
        .trialrun("run")
        .exits(0)
        .says("skill loaded in 2 of 5 trials (instead: return in 1)");
    // A trial that loads the skill makes no second call, and one that loads its sibling does.
    assert_eq!(server.seen().len(), 7);

    let suite = project.result("report", 0)["suites"][0].take();
    assert_eq!(
        suite["skill"],
        json!({"trials": 5, "offered": 5, "loaded": 2, "instead": {"return": 1}})
    );
    assert_eq!(suite["measures"]["trigger_recall"]["value"], 0.5);
    assert_eq!(suite["measures"]["false_trigger_rate"]["value"], 1.0 / 3.0);
    assert_eq!(suite["usage"]["input_tokens"], 700);
}

fn among_many_siblings_the_tested_description_is_sent_whole(vendor: Vendor) {
    let server = Server::start(move |seen| {
        let next = match vendor.results(&seen.body) {
            0 if seen.body.contains("LAST-WORD") => Move::Skill("refund"),
            _ => Move::Say("done".into()),
        };
        vendor.reply(seen.number, next)
    });
    let suite = format!("{SUBJECT}\ntype = 'routing'\nworkspace = 'empty'");
    let set = json!([{"query": "Money back", "should_trigger": true}]);
    let project = project(vendor, &server, "", &suite, "cases = ['triggers.json']")
        .file("triggers.json", set.to_string());
    let more = "  and then some more words".repeat(20);
    let add_siblings = |count| {
        for number in 0..count {
            let name = format!("other-{number}");
            let text = skill(&name, &format!("{more}\n"));
            project.write(&format!("skills/{name}/SKILL.md"), text);
        }
    };
    add_siblings(50);
    let text = skill("refund", &format!("{more} <R&D> \"LAST-WORD\"\n"));
    project.write("skills/refund/SKILL.md", text);
    assert_eq!(project.suite(0)["measures"]["trigger_recall"]["value"], 1.0);

    // Codex has no room for so many, and the description that it cuts is not blamed.
    add_siblings(150);
    let exit = if vendor == Vendor::Codex { 2 } else { 0 };
    let ran = project.trialrun("run").exits(exit);
    assert_eq!(ran.stdout.contains("cut short"), vendor == Vendor::Codex);
}

for_each_cli!(
    a_trigger_set_gives_both_rates_and_the_winner,
    among_many_siblings_the_tested_description_is_sent_whole
);
