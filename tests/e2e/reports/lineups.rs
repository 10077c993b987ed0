//! Runners, models, prompts and arms side by side.

use serde_json::json;

use crate::project::Project;

/// The model `small` fails the hard cases, unless it is told to think.
const TARGET: &str = r#"case "$TRIALRUN_MODEL $(cat)" in *think*) echo yes;; small*hard*) echo no;; *) echo yes;; esac"#;
const RUNNER: &str = "command = [\"sh\", \"target.sh\"]\nmodel = \"large\"";
const PROMPTS: &str = "prompts = { bare = \"{{ input }}\", guided = \"think: {{ input }}\" }";

/// Two easy cases, `hard` hard ones, and one that is held out.
fn project(hard: usize, suite: &str) -> Project {
    let mut contract = String::from("expect = [{ equals = \"yes\" }]\n");
    for (tag, cases) in [("easy", 2), ("hard", hard)] {
        for number in 0..cases {
            contract += &format!(
                "[[case]]\nid = \"{tag}{number}\"\ninput = \"{tag} {number}\"\ntags = [\"{tag}\"]\n"
            );
        }
    }
    contract += "[[case]]\nid = \"kept\"\ninput = \"hard\"\nsplit = \"held-out\"\ntags = [\"hard\", \"sealed-tag\"]\n";
    let suite = format!("repetitions = 1\nthresholds = {{ pass_rate = \">= 1\" }}\n{suite}");
    Project::with_runner(RUNNER, &suite, &contract).file("target.sh", TARGET)
}

#[test]
fn models_are_set_side_by_side_in_every_report() {
    let project = project(8, "");
    let finding = "`large` is better than `small`: lift +0.80 [0.12, 1.00]";
    project
        .trialrun("run --model small --model large --model small --markdown r.md --html r.html")
        .exits(1)
        .says("pass_rate              0.20 [0.05, 0.51]   1.00 [0.72, 1.00]")
        .says("tag hard               0/8                 8/8")
        .says("95th-percentile time")
        .says(finding)
        .says("trialrun run s --runner=local --case=hard0 --model=small\n");
    let markdown = project.read("r.md");
    assert!(
        markdown.contains("| tag `hard` | 0/8 | 8/8 |"),
        "{markdown}"
    );
    assert!(markdown.contains(finding) && project.read("r.html").contains(finding));
    project.trialrun("score --current").exits(1).says(finding);
}

#[test]
fn more_models_need_more_evidence() {
    let project = project(6, "");
    project
        .trialrun("run --model small --model large")
        .says("is better than");
    project
        .trialrun("run --model small --model large --model other")
        .says("`large` cannot be told from `small`")
        .says("allows for 3 pairs")
        .never_says("is better than");
}

#[test]
fn a_fault_makes_no_winner_and_a_timeout_counts_as_time() {
    let project = project(1, "timeout = \"1s\"");
    let hangs = r#"case "$TRIALRUN_MODEL $(cat)" in small*hard*) sleep 30;; esac; echo yes"#;
    project.write("target.sh", hangs);
    let result = project.result("run --model small --model large", 2);
    let lineup = &result["lineups"][0];
    assert_eq!(lineup["pairs"][0]["outcome"], "undecided");
    assert_eq!(lineup["arms"][0]["duration_ms"]["p95"], 1000);
    assert!(lineup["arms"][0]["duration_ms"]["median"].as_u64().unwrap() < 1000);
    project.trialrun("report").says("cannot be compared");
}

#[test]
fn held_out_cases_count_under_no_tag_until_revealed() {
    let project = project(1, "");
    let reports = "--markdown r.md --html r.html --json r.json --junit r.xml";
    project
        .trialrun(&format!(
            "run --split all --model small --model large {reports}"
        ))
        .says("tag hard               0/1 ")
        .never_says("sealed-tag");
    for file in ["r.md", "r.html", "r.json", "r.xml"] {
        assert!(!project.read(file).contains("sealed-tag"), "{file}");
    }
    project
        .trialrun("report --reveal")
        .says("tag hard               0/2 ")
        .says("tag sealed-tag");
}

#[test]
fn each_model_has_its_own_baseline_and_trials() {
    let project = project(1, "");
    project.trialrun("run").exits(0);
    let run = "run --reuse --model large --model ../a/b --model ../a:b --model Big --model big";
    let reused = |result: serde_json::Value| -> Vec<_> {
        let suites = result["suites"].as_array().unwrap().iter();
        suites
            .map(|suite| suite["trials"]["reused"].clone())
            .collect()
    };
    assert_eq!(reused(project.result(run, 0)), [3, 0, 0, 0, 0]);
    assert_eq!(reused(project.result(run, 0)), [3; 5]);
    project.trialrun("accept").exits(0);
    let files = std::fs::read_dir(project.path("baselines/s")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().to_string_lossy().to_lowercase());
    let names: std::collections::BTreeSet<_> = names.collect();
    assert_eq!(names.len(), 5, "{names:?}");
    assert!(names.contains("local.json") && names.contains("local@big.json"));
    project.trialrun("compare").exits(0);
}

#[test]
fn shards_merge_to_the_same_comparison() {
    let project = project(8, PROMPTS);
    let run = "run --model small --model large";
    project
        .trialrun(&format!("{run} --shard 1/2"))
        .never_says("better");
    project.trialrun(&format!("{run} --shard 2/2"));
    let folders: Vec<_> = project
        .runs()
        .iter()
        .map(|run| run.display().to_string())
        .collect();
    let merged = project.result(&format!("merge {}", folders.join(" ")), 1);
    let pairs = &merged["lineups"][0]["pairs"];
    assert_eq!(pairs.as_array().unwrap().len(), 6);
    assert_eq!(*pairs, project.result(run, 1)["lineups"][0]["pairs"]);
}

#[test]
fn a_suite_varies_its_prompt() {
    let project = project(8, PROMPTS);
    project.replace("evals.toml", "large", "small");
    project
        .trialrun("run s")
        .exits(1)
        .says("`guided` is better than `bare`")
        .says("trialrun run s.bare --case=hard0");
    project.trialrun("accept").exits(0);
    assert!(project.path("baselines/s.guided/local.json").exists());
    assert_eq!(project.result("run s.guided", 0)["lineups"], json!(null));

    project.replace("evals.toml", "think: ", "think well: ");
    let suites = &project.result("run --reuse", 1)["suites"];
    assert_eq!(suites[0]["trials"]["reused"], 10);
    assert_eq!(suites[1]["trials"]["reused"], 0);
}

#[test]
fn a_waiver_holds_for_every_prompt() {
    let waiver = "[[waiver]]\nsuite = \"s\"\nitem = \"case:hard0\"\nowner = \"ada\"\nreason = \"It is being mended.\"\nexpires = \"2999-01-01\"";
    let project = project(1, &format!("{PROMPTS}\n{waiver}"));
    project.trialrun("run --model small").exits(0);
}

#[test]
fn a_bad_prompt_is_located_in_the_manifest() {
    for (prompts, message) in [
        ("{}", "`prompts` is empty"),
        (
            "{ \"a/b\" = \"{{ input }}\" }",
            "cannot be the name of a prompt",
        ),
        ("{ a = \"{{ input\" }", "invalid template"),
        ("{ a = \"{{ data.answer }}\" }", "data"),
        ("{ a = \"{{ read('suite.toml') }}\" }", "suite.toml"),
        ("{ a = 1 }", "string"),
    ] {
        project(1, &format!("prompts = {prompts}"))
            .trialrun("check")
            .exits(10)
            .says(message)
            .says("evals.toml:11");
    }
}

#[test]
fn the_models_of_a_runner_share_its_concurrency() {
    let project = project(0, "").file("target.sh", "sleep 0.3; echo yes");
    project.replace("evals.toml", "model =", "concurrency = 1\nmodel =");
    let result = project.result("run -j 8 --model a --model b", 0);
    assert!(result["duration_ms"].as_u64().unwrap() >= 4 * 300);
}

#[test]
fn trials_that_one_model_added_do_not_count_in_the_comparison() {
    let project = project(1, "against = \"none\"\nsubject = \"skill.md\"");
    project.replace("evals.toml", "repetitions = 1", "repetitions = 2");
    project.replace("evals.toml", ">= 1", ">= 0.4");
    project.write("skill.md", "Say yes.");
    let result = project.result("run --model small --model large", 0);
    // Both took many rounds to tell their own arms apart, and in all of those the hard case differs.
    assert!(result["suites"][0]["cases"][2]["failed"].as_u64().unwrap() > 8);
    assert_eq!(result["lineups"][0]["arms"].as_array().unwrap().len(), 4);
    assert_eq!(result["lineups"][0]["pairs"][0]["outcome"], "undecided");
}
