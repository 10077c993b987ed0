//! What `mutate` concludes of lines and files.

use std::collections::BTreeSet;

use serde_json::json;

use super::{AGENT, CASE, RULES, SKILL, items, listed, skill, skill_with, statuses, texts};
use crate::project::{Project, copy, repository};

#[test]
fn the_example_has_exactly_its_ten_ignored_rules_unprotected() {
    let project = Project::empty();
    copy(&repository().join("examples/mutation"), project.root());
    let result = project.result("mutate expenses", 0);
    let suite = &result["suites"][0];
    let is_rule = |text: &str| {
        text.starts_with("- ") || text.starts_with(|first: char| first.is_ascii_digit())
    };
    let mut rules = [0, 0];
    for line in items(&suite["mutation"][0]["lines"]) {
        let text = line["text"].as_str().unwrap();
        let ignored = text.contains("tell the claimant");
        assert_eq!(line["status"] == "unprotected", ignored, "{line}");
        assert!(
            !is_rule(text) || ignored || line["status"] == "protected",
            "{line}"
        );
        rules[usize::from(ignored)] += usize::from(is_rule(text));
    }
    assert_eq!(rules, [30, 10]);
    let exhaustive = items(&suite["probes"]).len() * items(&suite["cases"]).len() * 3;
    assert!(
        suite["launches"].as_u64().unwrap() as usize * 4 <= exhaustive,
        "{} of {exhaustive}",
        suite["launches"]
    );
}

#[test]
fn each_edit_is_a_probe_with_its_file_and_line() {
    let project = skill();
    let result = project.result("mutate s", 0);
    assert_eq!(statuses(&result), ["protected", "unprotected", "no-effect"]);
    let suite = &result["suites"][0];
    let probes = items(&suite["probes"])
        .iter()
        .map(|probe| json!([probe["file"], probe["line"], probe["state"]]));
    let expected = [(1, "caught"); 3]
        .into_iter()
        .chain([(2, "missed"); 3])
        .chain([(3, "unqualified")]);
    assert_eq!(
        probes.collect::<Vec<_>>(),
        expected
            .map(|(line, state)| json!([SKILL, line, state]))
            .collect::<Vec<_>>()
    );
    assert_eq!(suite["mutation"][0]["score"], 3.0 / 7.0);
    assert_eq!(project.read(SKILL), RULES);
    assert_eq!(project.result("score", 0)["suites"], result["suites"]);
    assert_eq!(
        project.result("score --current", 0)["suites"][0]["mutation"],
        suite["mutation"]
    );
}

#[test]
fn the_terminal_shows_the_source_as_text() {
    let project = skill().file(SKILL, RULES.replace("Think", "Think\x1b[J"));
    project
        .trialrun("mutate s")
        .exits(0)
        .says("skill/SKILL.md: score 0.42 (3 of 7 edits caught); lines: 1 protected, 1 unprotected, 1 no-effect")
        .says("protected   1 | - Always say `yes`.")
        .says("unprotected 2 | - Always sign `bot`.")
        .says("Always → Never (changes the answer to `a`)")
        .says("no-effect   3 | - Think")
        .says("trialrun mutate s --probe drop-item-")
        .never_says("\x1b");
}

#[test]
fn a_file_with_crlf_and_a_mark_gives_the_same_coverage() {
    let saved = skill().file(SKILL, format!("\u{feff}{}", RULES.replace('\n', "\r\n")));
    let [saved, plain] = [saved, skill()]
        .map(|project| project.result("mutate s", 0)["suites"][0]["mutation"].take());
    assert_eq!(saved, plain);
}

#[test]
fn one_miss_outweighs_a_catch_and_a_catch_outweighs_no_effect() {
    let agent =
        "grep -q Always skill/SKILL.md && echo yes; grep -o '[0-9]* times' skill/SKILL.md; true";
    let project =
        skill_with(agent, "", "repetitions = 1", CASE).file(SKILL, "- Always try 2 times.\n");
    assert_eq!(statuses(&project.result("mutate s", 0)), ["unprotected"]);
    project.write(SKILL, "- Always try 2 ways.\n");
    assert_eq!(statuses(&project.result("mutate s", 0)), ["protected"]);
}

#[test]
fn an_item_takes_no_credit_for_the_item_inside_it() {
    let project = skill().file(
        SKILL,
        "- Think hard.\n  Really hard.\n  - Always say `yes`.\n",
    );
    assert_eq!(
        statuses(&project.result("mutate s", 0)),
        ["no-effect", "no-effect", "protected"]
    );
}

#[test]
fn a_fault_is_never_protection() {
    let agent = format!("grep -q Never skill/SKILL.md && exit 75\n{AGENT}");
    let project = skill_with(
        &agent,
        "fault_exit_codes = [75]\nretries = 0",
        "repetitions = 1",
        CASE,
    );
    let result = project.result("mutate s", 2);
    assert_eq!(
        statuses(&result),
        ["unmeasured", "unprotected", "no-effect"]
    );
    assert_eq!(result["suites"][0]["mutation"][0]["caught"], 2);
    project.trialrun("mutate s --min-score 0.5").exits(2);
}

#[test]
fn a_target_that_fails_clean_protects_nothing() {
    let result = skill_with("cat skill/SKILL.md >/dev/null", "", "repetitions = 1", CASE)
        .result("mutate s", 1);
    assert_eq!(statuses(&result), ["unmeasured"; 3]);
    assert_eq!(result["suites"][0]["launches"], 1);
}

#[test]
fn a_file_that_no_trial_opened_costs_nothing_and_still_counts() {
    let project = skill().file("skill/notes.md", "Never guess.\n");
    let (whole, narrow) = (
        project.result("mutate s", 0),
        project.result("mutate s --file '**/SKILL.md'", 0),
    );
    let [whole, narrow] = [&whole["suites"][0], &narrow["suites"][0]];
    assert_eq!(texts(&whole["mutation"][1]["lines"], "status"), ["unread"]);
    assert_eq!(whole["launches"], narrow["launches"]);
    assert_eq!(
        (
            &whole["strength"]["defect"]["total"],
            &narrow["strength"]["defect"]["total"]
        ),
        (&json!(10), &json!(7))
    );
    project
        .trialrun("mutate s")
        .says("no clean trial opened or inlined it");
}

#[test]
fn a_file_that_the_prompt_inlines_is_edited() {
    let contract = format!("prompt = \"{{{{ read('prompt.txt') }}}}\"\n{CASE}");
    let project = Project::shell("grep -q Always && echo yes; true", &contract)
        .file("prompt.txt", "Always agree.\n");
    assert_eq!(statuses(&project.result("mutate s", 0)), ["protected"]);
}

#[test]
fn the_likely_witness_is_tried_first() {
    let case = |word| {
        format!("[[case]]\nid = \"{word}\"\ninput = \"{word}\"\nexpect = [{{ equals = \"1\" }}]\n")
    };
    let words = ["apple", "berry", "cherry", "damson"];
    let project = skill_with(
        "grep -c \"$(cat)\" skill/SKILL.md; true",
        "",
        "repetitions = 1",
        &words.map(case).concat(),
    );
    project.write(
        SKILL,
        words.map(|word| format!("- Ripe {word}.\n")).concat(),
    );
    // Four shared clean trials, then for each edit one that qualifies, one restored and one that votes.
    assert_eq!(
        project.result("mutate s", 0)["suites"][0]["launches"],
        4 + 4 * 3
    );
}

#[test]
fn held_out_cases_are_never_launched() {
    let held_out = "[[case]]\nid = \"b\"\nsplit = \"held-out\"\ninput = \"x\"\nexpect = [{ contains = \"bot\" }]\n";
    let project = skill_with(AGENT, "", "repetitions = 1", &format!("{CASE}{held_out}"));
    assert_eq!(statuses(&project.result("mutate s", 0))[1], "unprotected");
    let log = std::fs::read_to_string(project.runs()[0].join("evidence.jsonl")).unwrap();
    assert!(log.contains("\"case\":\"a\"") && !log.contains("\"case\":\"b\""));
}

#[test]
fn only_min_score_makes_it_a_gate() {
    let probe =
        format!("[[probe]]\nid = \"p\"\nfile = \"{SKILL}\"\nreplace = \"yes\"\nwith = \"no\"\n");
    let project = skill_with(
        AGENT,
        "",
        "repetitions = 1\nfloors = { defect = 1.0 }",
        &format!("{CASE}{probe}"),
    );
    assert!(!texts(&project.result("mutate s", 0)["suites"][0]["probes"], "id").contains(&"p"));
    project.trialrun("mutate s --min-score 0.42").exits(0);
    project
        .trialrun("mutate s --min-score 0.43")
        .exits(11)
        .says("3 of 7 caught");
    project
        .trialrun("mutate s --min-score 80")
        .exits(64)
        .says("from 0 to 1");
}

#[test]
fn an_adopted_edit_is_a_probe_that_run_judges_alike() {
    let project = skill().file(
        SKILL,
        format!("{RULES}- Think \"hard\".\n\n## Again\n\n- Think hard.\n"),
    );
    let judged = project.result("mutate s", 0)["suites"][0]["probes"].take();
    let adopt: String = texts(&judged, "id")
        .iter()
        .map(|id| format!(" --adopt {id}"))
        .collect();
    let tables = project
        .trialrun(&format!("mutate s{adopt}"))
        .exits(0)
        .stdout;
    project.write("suite.toml", project.read("suite.toml") + &tables);
    let outcomes = |probes| {
        texts(probes, "id")
            .into_iter()
            .zip(texts(probes, "state"))
            .collect::<BTreeSet<_>>()
    };
    let kept = project.suite(11)["probes"].take();
    assert_eq!(outcomes(&kept), outcomes(&judged));
    project
        .trialrun("mutate s --adopt nonsense")
        .exits(64)
        .says("`--list` shows the ids");
}

#[test]
fn a_live_suite_is_told_its_cost_first() {
    let agent = format!("echo '{{\"usage\": {{\"cost\": 0.5}}}}' > \"$TRIALRUN_REPORT\"\n{AGENT}");
    let project = skill_with(
        &agent,
        "model = \"m\"",
        "thresholds = { pass_rate = \">= 1\" }\nmax_repetitions = 3",
        CASE,
    );
    project
        .trialrun("mutate s --max-launches 0 --quiet")
        .exits(2)
        .says("7 edits: at most 66 launches, ");
    let ran = project.trialrun("mutate s --json -").exits(0);
    assert!(ran.json()["suites"][0]["launches"].as_u64().unwrap() <= 66);
    assert_eq!(
        statuses(&ran.json()),
        ["protected", "unprotected", "no-effect"]
    );
    project
        .trialrun("mutate s --max-cost 1")
        .exits(2)
        .says("at most 66 launches (about $33.00 ");
    skill().trialrun("mutate s").never_says("at most");
}

#[test]
fn a_secret_in_the_source_is_not_stored() {
    let project = skill_with(
        AGENT,
        "secrets = [\"KEY\"]",
        "repetitions = 1\nthresholds = { pass_rate = \">= 1\" }",
        CASE,
    );
    let secret = "sk-abcdefghijklmnopqrstuvwxyzabcdefghijklmnop";
    let project = project.env("KEY", secret).file(
        SKILL,
        format!("- The key for the service is {secret}.\n{RULES}"),
    );
    assert_eq!(items(&listed(&project, "")).len(), 8);
    let ran = project
        .trialrun("mutate s --json -")
        .exits(0)
        .never_says(&secret[..12]);
    assert_eq!(
        statuses(&ran.json()),
        ["no-effect", "protected", "unprotected", "no-effect"]
    );
    for file in std::fs::read_dir(&project.runs()[0]).unwrap() {
        assert!(
            !std::fs::read_to_string(file.unwrap().path())
                .unwrap()
                .contains(&secret[..12])
        );
    }
}
