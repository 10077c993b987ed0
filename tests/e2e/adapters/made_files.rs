//! The files that a target made: kept whole, written out, and shown to a judge.

use std::fs;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use super::{KEY, LIVE, case, faults, model::saying, says_yes, server::Server};
use crate::project::Project;

const IMAGE: &[u8] = b"\x89PNG\r\n\x1a\n\0\xffchart";
const DRAWS: &str =
    "mkdir out; cp source out/chart.png; echo hi > out/a.txt; ln -s source link; echo yes";

fn painter(runner: &str, suite: &str, contract: &str) -> Project {
    Project::shell_with(DRAWS, runner, suite, contract).file("source", IMAGE)
}

fn kept_in_newest_run(project: &Project) -> Vec<std::path::PathBuf> {
    let entries = fs::read_dir(project.runs().last().unwrap().join("files"));
    let entries = entries.into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// The image, as `explain` writes it from the newest run.
fn exported(project: &Project) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let command = format!("explain --case a --files {}", folder.path().display());
    project.trialrun(&command).exits(0);
    fs::read(folder.path().join("out/chart.png")).ok()
}

#[test]
fn they_are_stored_once_and_explain_writes_them_out() {
    let project = painter("", "repetitions = 3", &says_yes());
    project.suite(0);
    let kept = kept_in_newest_run(&project);
    assert_eq!(kept.len(), 1);
    project
        .trialrun("explain --case a --files got")
        .exits(0)
        .says("link is left out")
        .says("wrote 2 files");
    assert_eq!(fs::read(project.path("got/out/chart.png")).unwrap(), IMAGE);
    assert_eq!(project.read("got/out/a.txt"), "hi\n");
    project
        .trialrun("explain --case a --files got")
        .exits(64)
        .says("not empty");

    fs::write(&kept[0], b"\xff").unwrap();
    assert_eq!(exported(&project), None);

    // They may be right answers, so later targets do not see them.
    project.write("target.sh", "test -e got/out/a.txt || echo yes");
    project.suite(0);
}

#[test]
fn they_follow_a_trial_that_is_reused_or_merged() {
    let project = painter("", "repetitions = 1", &says_yes());
    project.suite(0);
    let reused = project.result("run --reuse", 0);
    assert_eq!(reused["suites"][0]["trials"]["reused"], 1);
    assert_eq!(exported(&project).unwrap(), IMAGE);

    project.trialrun("run --shard 1/1").exits(0);
    let shard = project.runs().pop().unwrap();
    project
        .trialrun(&format!("merge {}", shard.display()))
        .exits(0);
    assert_eq!(exported(&project).unwrap(), IMAGE);
}

#[test]
fn those_of_a_held_out_case_need_reveal() {
    let contract = format!("{}split = \"held-out\"", says_yes());
    let project = painter("", "repetitions = 1", &contract);
    project.trialrun("run --split all").exits(0);
    project
        .trialrun("explain --case a --files got")
        .exits(64)
        .says("--reveal");
    assert!(!project.path("got").exists());
    project
        .trialrun("explain --case a --files got --reveal")
        .exits(0);
    assert!(project.path("got/out/chart.png").exists());
}

#[test]
fn one_that_holds_a_secret_is_not_kept() {
    let script = r#"printf '\377%s' "$TOKEN" > plain.bin
printf '\377\376%s' "$(echo "$TOKEN" | sed 's/./&%/g')" | tr % '\000' > wide.bin
printf '\377fine' > fine.bin; echo yes"#;
    let project =
        Project::shell_with(script, "secrets = [\"TOKEN\"]", LIVE, &says_yes()).env("TOKEN", KEY);
    project.suite(0);
    let kept = kept_in_newest_run(&project);
    let contents: Vec<_> = kept.iter().map(|path| fs::read(path).unwrap()).collect();
    assert_eq!(contents, [b"\xfffine"]);
}

fn judged(judge_runner: &str, judge_keys: &str) -> Project {
    let contract = format!(
        "[judge]\nrunner = \"judge\"\n{judge_keys}\n{}",
        case("\"x\"", "{ judge = \"The chart has a title.\" }")
    );
    let runner = format!("secrets = [\"TOKEN\"]\n[runner.judge]\n{judge_runner}");
    painter(&runner, LIVE, &contract).env("TOKEN", KEY)
}

#[test]
fn a_judge_with_images_sees_them() {
    let model = Server::start(|seen| {
        let marker = regex::Regex::new("VERDICT-[0-9a-f]+").unwrap();
        let url = format!("data:image/png;base64,{}", STANDARD.encode(IMAGE));
        let parts = serde_json::from_str::<serde_json::Value>(&seen.body).unwrap()["messages"][0]["content"].take();
        let sees = parts
            .as_array()
            .is_some_and(|parts| parts.iter().any(|part| part["image_url"]["url"] == url));
        let verdict =
            json!({"reason": "looked", "quotes": ["out/chart.png"], "score": u8::from(sees)});
        saying(&format!(
            "{} {verdict}",
            marker.find(&seen.body).unwrap().as_str()
        ))
    });
    let runner = format!("adapter = \"chat\"\nmodel = \"m\"\nurl = \"{}\"", model.url);
    judged(&runner, "").suite(1);
    let project = judged(&runner, "images = true");
    project.suite(0);
    project.trialrun("score").exits(0);

    // An image that cannot be shown is not graded blind.
    project.write(
        "target.sh",
        format!("{DRAWS}; echo $TOKEN >> out/chart.png"),
    );
    faults(&project, "judge");

    judged("command = [\"cat\"]", "images = true")
        .trialrun("check")
        .exits(10)
        .says("cannot be sent images");
}
