//! What each tier launches, and the replay of baselines where it launches nothing.

use serde_json::{Value, json};

use super::{Model, numbered};
use crate::{
    pipeline::{append, column, greeter},
    project::{Project, copy},
};

/// The local suite `s`, and the suite `live` on two models, with three open cases and a held-out one.
fn mixed(model: &Model) -> Project {
    let held_out = "[[case]]\nid = \"hidden\"\nsplit = \"held-out\"\ninput = \"h\"\nexpect = [{ equals = \"right\" }]";
    let cases = numbered(3).replace("id = \"c1\"", "id = \"c1\"\nsmoke = true");
    let project = greeter("", "")
        .file("live.toml", format!("schema = 1\n{cases}{held_out}"))
        .file("guide/SKILL.md", "Be right.");
    let suite = "id = \"live\"\nsubject = \"guide\"\ncontract = \"live.toml\"\nrunner = [\"one\", \"two\"]\nthresholds = { \"pass^3\" = \">= 0.6\" }";
    append(
        &project,
        "evals.toml",
        &format!(
            "[[suite]]\n{suite}\n[runner.one]\n{0}\n[runner.two]\n{0}",
            model.runner()
        ),
    );
    project
}

fn model() -> Model {
    Model::start(|_| Ok("right".into()))
}

#[test]
fn each_tier_launches_what_it_pays_for() {
    let model = model();
    let project = mixed(&model);
    let result = project.result("run --tier deterministic", 0);
    assert_eq!(
        (
            model.calls(),
            column(&result["suites"], "id"),
            column(&result["skipped"], "runner")
        ),
        (0, vec!["s"], vec!["one", "two"])
    );

    let result = project.result("run --tier smoke", 0);
    assert_eq!((model.calls(), &result["partial"]), (1, &json!(true)));
    assert_eq!(
        (
            column(&result["suites"][1]["cases"], "id"),
            &result["suites"][0]["launches"]
        ),
        (vec!["c1"], &json!(11))
    );
    project.trialrun("accept").exits(64);

    assert_eq!(
        (
            project.result("run --tier full", 0)["partial"].as_bool(),
            model.calls()
        ),
        (Some(false), 4 * 3 * 2)
    );
    project.replace(
        "evals.toml",
        "id = \"live\"",
        "id = \"live\"\ntier = \"full\"",
    );
    project
        .trialrun("run --tier smoke")
        .exits(0)
        .says("needs the full tier");
    assert_eq!(model.calls(), 0);
}

#[test]
fn the_deterministic_tier_replays_live_baselines_and_says_when_one_is_stale() {
    let model = model();
    let project = mixed(&model);
    project.trialrun("run").exits(0);
    project.trialrun("accept").exits(0);
    model.calls();
    let replay = |exit| -> Value {
        project.result("run --tier deterministic", exit)["skipped"][0]["replay"].take()
    };
    assert_eq!(
        (&replay(0)["stale"], &replay(0)["message"]),
        (
            &json!([]),
            &json!("replayed, its baseline meets today's thresholds")
        )
    );

    let baseline = project.read("baselines/live/one.json");
    project.write(
        "baselines/live/one.json",
        baseline.replace("\"right\"", "\"wrong\""),
    );
    assert_eq!(replay(3)["verdict"], "invalid");
    project.write(
        "baselines/live/one.json",
        format!("\u{feff}{}", baseline.replace('\n', "\r\n")),
    );

    project.replace("live.toml", "equals = \"right\"", "equals = \"very right\"");
    assert_eq!(replay(1)["verdict"], "fail");
    project.write("guide/SKILL.md", "Be very right.");
    assert_eq!(replay(0)["stale"], json!(["subject"]));
    project.replace("live.toml", "input = \"1\"", "input = \"one\"");
    project
        .trialrun("run --tier deterministic")
        .exits(0)
        .says("stale")
        .says("prompts");
    assert_eq!(model.calls(), 0);
}

#[test]
fn a_replay_has_todays_waivers_and_knows_a_changed_runner() {
    let model = Model::start(|prompt| Ok(if prompt == "0" { "right" } else { "wrong" }.into()));
    let project = Project::with_runner(
        &model.runner(),
        "thresholds = { pass_rate = \">= 1\" }",
        &numbered(2),
    );
    let plain = project.read("evals.toml");
    append(
        &project,
        "evals.toml",
        "[[waiver]]\nsuite = \"s\"\nitem = \"case:c1\"\nowner = \"support team\"\nreason = \"known gap\"\nexpires = 2999-01-01",
    );
    project.trialrun("run").exits(0);
    project.trialrun("accept").exits(0);
    project.trialrun("run --tier deterministic").exits(0);
    project.write("evals.toml", &plain);
    project.trialrun("run --tier deterministic").exits(1);
    project.replace("evals.toml", "/v1", "/v2");
    assert_eq!(
        project.result("run --tier deterministic", 0)["skipped"][0]["replay"]["stale"],
        json!(["runner or model"])
    );
    project.write("evals.toml", &plain);
    project.write("agent.txt", "With no subject, any file may be the target.");
    assert_eq!(
        project.result("run --tier deterministic", 0)["skipped"][0]["replay"]["stale"],
        json!(["workspace"])
    );
}

/// Whatever makes `--reuse` launch again must also make a baseline stale, and nothing else about a runner may.
#[test]
fn a_baseline_and_a_trial_agree_on_what_identifies_a_runner() {
    let changes = [
        ("secrets = [\"MADE_UP_KEY\"]", true),
        ("pass_env = [\"MADE_UP_KEY\"]", true),
        ("prices = { input = 1, output = 2 }", true),
        ("parameters = { temperature = 0 }", true),
        ("label = \"other\"", false),
        ("concurrency = 1", false),
    ];
    let model = model();
    let project = Project::with_runner(
        &model.runner(),
        "thresholds = { pass_rate = \">= 1\" }",
        &numbered(1),
    )
    .env("MADE_UP_KEY", "made-up-key");
    project.trialrun("run").exits(0);
    project.trialrun("accept").exits(0);
    let original = project.read("evals.toml");
    for (key, identifies) in changes {
        project.write(
            "evals.toml",
            original.replace("[[suite]]", &format!("{key}\n[[suite]]")),
        );
        let stale =
            project.result("run --tier deterministic", 0)["skipped"][0]["replay"]["stale"].take();
        assert_eq!(
            stale == json!(["runner or model"]),
            identifies,
            "{key}: {stale}"
        );
        model.calls();
        project.trialrun("run --reuse").exits(0);
        assert_eq!(model.calls() > 0, identifies, "{key}");
    }
}

#[test]
fn a_baseline_from_the_first_release_is_held_to_the_settings_that_it_has() {
    let model = model();
    let project = Project::with_runner(
        &model.runner(),
        "thresholds = { pass_rate = \">= 1\" }",
        &numbered(1),
    );
    project.trialrun("run").exits(0);
    project.trialrun("accept").exits(0);
    let mut baseline: Value =
        serde_json::from_str(&project.read("baselines/s/local.json")).unwrap();
    baseline
        .as_object_mut()
        .unwrap()
        .remove("declared")
        .unwrap();
    baseline["scorer_version"] = json!(1);
    project.write(
        "baselines/s/local.json",
        baseline.to_string().replace("\"right\"", "\"wrong\""),
    );
    project
        .trialrun("run --tier deterministic")
        .exits(3)
        .says("altered");
    project.write("baselines/s/local.json", baseline.to_string());

    let stale =
        || project.result("run --tier deterministic", 0)["skipped"][0]["replay"]["stale"].take();
    assert_eq!(stale(), json!([]));
    project.replace("evals.toml", "model = \"m\"", "model = \"other\"");
    assert_eq!(stale(), json!(["runner or model"]));
}

#[test]
fn a_baseline_is_as_fresh_in_a_checkout_with_another_name() {
    let project = Project::shell_with(
        "echo right",
        "read = [\".\"]",
        "tier = \"full\"",
        &numbered(1),
    );
    project.trialrun("run").exits(0);
    project.trialrun("accept").exits(0);
    let elsewhere = Project::empty();
    copy(project.root(), elsewhere.root());
    let replay = elsewhere.result("run --tier deterministic", 0)["skipped"][0]["replay"].take();
    assert_eq!(replay["stale"], json!([]));
}
