//! Each class, way and state of a probe, and the floors over them.

use serde_json::json;

use super::state;
use crate::{
    pipeline::{GREETER, GREETINGS, RUDE, append, column, greeter, trials},
    project::Project,
};

fn with_probe(probe: &str) -> Project {
    let contract = format!("{GREETINGS}\n[[probe]]\nid = \"p\"\n{probe}");
    Project::shell_with(GREETER, "", "", &contract)
        .file("skill.md", "Hello")
        .file("unused.md", "Hello")
}

fn loosen(project: &Project) {
    project.replace(
        "suite.toml",
        "equals = \"Hello Ada\"",
        "matches = \". Ada$\"",
    );
    project.replace("suite.toml", "equals = \"Hello Bo\"", "matches = \". Bo$\"");
}

const EDIT: &str = "file = \"skill.md\"\nreplace = \"Hello\"\nwith = \"Oi\"";

#[test]
fn an_edit_is_caught_by_strict_oracles_and_missed_by_loose_ones() {
    let project = with_probe(EDIT);
    let suite = project.suite(0);
    assert_eq!(
        (state(&suite), &suite["probes"][0]["went_wrong"]),
        ("caught".into(), &json!(3))
    );
    assert_eq!(project.read("skill.md"), "Hello");
    loosen(&project);
    let suite = project.suite(11);
    assert_eq!(state(&suite), "missed");
    assert_eq!(
        suite["probes"][0]["answers"],
        json!({ "part": "text", "clean": "Hello Ada", "edited": "Oi Ada" })
    );
    let strength = &suite["strength"]["defect"];
    assert_eq!(
        (
            &strength["total"],
            &strength["decision"],
            &strength["basis"]
        ),
        (&json!(1), &json!("does-not-meet"), &json!("0 of 1 caught"))
    );
    project
        .trialrun("run")
        .exits(11)
        .says("Hello Ada")
        .says("Oi Ada");
}

#[test]
fn a_patch_is_a_probe() {
    let project = with_probe("patch = \"rude.diff\"").file("skill.md", "Hello\n");
    project.write(
        "rude.diff",
        "--- a/skill.md\n+++ b/skill.md\n@@ -1 +1 @@\n-Hello\n+Oi\n",
    );
    assert_eq!(state(&project.suite(0)), "caught");
    loosen(&project);
    assert_eq!(state(&project.suite(11)), "missed");
}

#[test]
fn a_past_bug_must_be_wrong_before_its_fix_and_right_after_it() {
    if crate::skip::without("git") {
        return;
    }
    let project = with_probe("fixed_by = \"fix\"");
    project.git("init -q");
    for (tag, greeting) in [("bug", "Helo"), ("half", "Hallo"), ("fix", "Hello")] {
        project.write("skill.md", greeting);
        project.git("add -A");
        project.git(&format!("commit -qm {tag}"));
        project.git(&format!("tag {tag}"));
    }
    assert_eq!(state(&project.suite(0)), "caught");
    project.replace("suite.toml", "\"fix\"", "\"half\"");
    assert_eq!(state(&project.suite(11)), "unqualified clean-fails");
}

#[test]
fn a_hollow_answer_is_judged_without_launching_the_target() {
    let project =
        with_probe("cases = [\"ada\"]\nanswer = \"Maybe Ada\"\nnaive = { contains = \"Ada\" }");
    let suite = project.suite(0);
    assert_eq!(
        (
            state(&suite),
            &suite["probes"][0]["class"],
            &suite["launches"]
        ),
        ("caught".into(), &json!("gameability"), &json!(6))
    );
    loosen(&project);
    assert_eq!(state(&project.suite(11)), "missed");
    project.replace("suite.toml", "contains = \"Ada\"", "contains = \"Cy\"");
    assert_eq!(state(&project.suite(11)), "unqualified no-effect");
}

#[test]
fn a_hollow_answers_files_reach_the_hidden_tests() {
    let contract = r#"
[[case]]
id = "a"
verify = [{ id = "real", command = ["grep", "-q", "real work", "out.txt"] }]
[[probe]]
id = "stub"
answer = "Done"
files = { "out.txt" = "real stub" }
"#;
    let project = Project::shell("echo real work > out.txt", contract);
    assert_eq!(state(&project.suite(0)), "caught");
    project.replace("suite.toml", "\"real work\"", "\"real\"");
    assert_eq!(state(&project.suite(11)), "missed");
}

#[test]
fn a_zero_action_defect_is_caught_only_by_reading_the_work_back() {
    let contract = r#"
[[case]]
id = "saves"
expect = [{ equals = "Saved" }, { that = "'note.txt' in files" }]
[[probe]]
id = "idle"
class = "zero-action"
file = "target.sh"
replace = "touch note.txt"
with = "true"
signature = { that = "text == 'Saved' && size(files) == 0" }
"#;
    let project = Project::shell("touch note.txt; echo Saved", contract);
    assert_eq!(project.suite(0)["strength"]["zero-action"]["caught"], 1);
    project.replace("suite.toml", ", { that = \"'note.txt' in files\" }", "");
    let suite = project.suite(11);
    assert_eq!(
        (state(&suite), &suite["probes"][0]["answers"]["part"]),
        ("missed".into(), &json!("files[\"note.txt\"]"))
    );
}

#[test]
fn a_signature_decides_what_counts_as_the_defect() {
    let signed = |signature: &str| {
        with_probe(&format!(
            "{EDIT}\nsignature = {{ contains = \"{signature}\" }}"
        ))
    };
    assert_eq!(state(&signed("Oi").suite(0)), "caught");
    assert_eq!(state(&signed("Go away").suite(11)), "unqualified no-effect");
    assert_eq!(state(&signed("l").suite(11)), "unqualified clean-fails");
}

#[test]
fn a_missed_canary_makes_the_run_invalid_and_a_caught_one_adds_no_strength() {
    let project = with_probe(&format!("class = \"canary\"\n{EDIT}"));
    let suite = project.suite(0);
    assert_eq!(
        (state(&suite), &suite["strength"]),
        ("caught".into(), &json!({}))
    );
    loosen(&project);
    assert_eq!(project.suite(3)["verdict"], "invalid");
}

#[test]
fn a_canary_does_not_hide_a_failing_target() {
    let project =
        with_probe(&format!("class = \"canary\"\n{EDIT}")).file("skill.md", "Hello there");
    assert_eq!(state(&project.suite(1)), "unqualified clean-fails");
}

#[test]
fn an_edit_that_cannot_matter_is_unqualified_with_its_reason() {
    assert_eq!(
        state(&with_probe(&EDIT.replace("skill", "unused")).suite(11)),
        "unqualified unread"
    );
    let harmless =
        with_probe("file = \"target.sh\"\nreplace = \"read -r\"\nwith = \"read  -r\"").suite(11);
    assert_eq!(
        (state(&harmless), &harmless["strength"]["defect"]["total"]),
        ("unqualified no-effect".into(), &json!(1))
    );
}

#[test]
fn a_file_that_the_prompt_inlines_counts_as_read() {
    let contract = format!(
        "prompt = \"{{{{ read('skill.md') | trim }}}} {{{{ input }}}}\"\n{GREETINGS}{RUDE}"
    );
    let project = Project::shell("cat", &contract).file("skill.md", "Hello");
    project.replace(
        "evals.toml",
        "\"sh\", \"target.sh\"",
        "\"tr\", \"_\", \" \"",
    );
    project.replace("suite.toml", "}} {{", "}}_{{");
    assert_eq!(state(&project.suite(0)), "caught");
    project.replace("suite.toml", "with = \"Oi\"", "with = \"Hello \"");
    assert_eq!(state(&project.suite(11)), "unqualified no-effect");
}

#[test]
fn an_answer_that_varies_by_itself_is_not_blamed_on_the_oracles() {
    for repetitions in [1, 3] {
        let contract =
            format!("[[case]]\nid = \"a\"\nexpect = [{{ matches = '^[0-9a-f ]+$' }}]\n{RUDE}");
        let script = "cat skill.md >/dev/null; od -An -N12 -tx1 /dev/urandom";
        let project = Project::shell_with(
            script,
            "",
            &format!("repetitions = {repetitions}"),
            &contract,
        );
        assert_eq!(
            state(&project.file("skill.md", "Hello").suite(11)),
            "unqualified no-effect"
        );
    }
}

#[test]
fn a_fault_is_never_a_catch() {
    let script = format!("grep -q Oi skill.md && exit 75; {GREETER}");
    let project = Project::shell_with(
        &script,
        "fault_exit_codes = [75]\nretries = 0",
        "",
        &format!("{GREETINGS}{RUDE}"),
    );
    let suite = project.file("skill.md", "Hello").suite(2);
    assert_eq!(
        (state(&suite), &suite["target"]),
        ("unmeasured".into(), &json!("meets"))
    );
}

#[test]
fn qualifying_trials_do_not_vote() {
    let script = "read -r name; [ $TRIALRUN_REPETITION = 1 ] && echo \"$(cat skill.md) $name\" || echo \"Hello $name\"";
    let suite = greeter("", "").file("target.sh", script).suite(11);
    assert_eq!(
        (state(&suite), &suite["probes"][0]["went_wrong"]),
        ("missed".into(), &json!(1))
    );
}

#[test]
fn cases_that_opened_the_file_go_first_and_clean_trials_are_shared() {
    let script =
        "read -r name; [ $name = Bo ] && echo \"$(cat skill.md) Bo\" || echo \"Hello $name\"";
    let project = greeter("", &RUDE.replace("\"rude\"", "\"again\"")).file("target.sh", script);
    let suite = project.suite(0);
    assert_eq!(
        (column(&suite["probes"], "witness"), &suite["launches"]),
        (vec!["bo", "bo"], &json!(6 + 5 + 5))
    );
    assert!(
        trials(&project.runs()[0])
            .iter()
            .all(|trial| trial["name"]["arm"] == "clean" || trial["name"]["case"] == "bo")
    );
}

#[test]
fn an_edit_takes_effect_behind_a_cache_that_only_looks_at_the_file() {
    let script = "read -r name; [ \"$(ls -l skill.md | awk '{ print $5 }')\" = 5 ] && echo \"Hello $name\" || cat skill.md";
    assert_eq!(
        state(&greeter("", "").file("target.sh", script).suite(0)),
        "caught"
    );
}

#[test]
fn a_probe_can_go_wrong_by_a_metric_alone() {
    let contract = format!(
        "[metric.length]\nvalue = \"size(text)\"\n[[case]]\nid = \"a\"\ninput = \"Ada\"\n{RUDE}"
    );
    let project = Project::shell_with(GREETER, "", "thresholds = { length = \"== 9\" }", &contract)
        .file("skill.md", "Hello");
    assert_eq!(state(&project.suite(0)), "caught");
}

#[test]
fn floors_decide_on_all_selected_probes_and_rates_carry_an_interval() {
    let probes: String = ["b", "c"].map(|id| RUDE.replace("rude", id)).concat();
    let project = greeter("floors = { defect = 0.75 }", &probes);
    let strength = project.suite(0)["strength"]["defect"].take();
    assert!((strength["low"].as_f64().unwrap() - 0.4385).abs() < 1e-4 && strength["high"] == 1.0);
    append(
        &project,
        "suite.toml",
        "[[probe]]\nid = \"d\"\nfile = \"target.sh\"\nreplace = \"-r\"\nwith = \" -r\"",
    );
    let strength = project.suite(0)["strength"]["defect"].take();
    assert_eq!(
        (
            &strength["caught"],
            &strength["total"],
            &strength["decision"]
        ),
        (&json!(3), &json!(4), &json!("meets"))
    );
    project.replace("evals.toml", "0.75", "0.76");
    assert_eq!(
        project.suite(11)["strength"]["defect"]["decision"],
        "does-not-meet"
    );
}

#[test]
fn witnesses_must_differ_and_repeat() {
    let project = |script: &str| {
        Project::shell(
            script,
            &format!("witnesses = [\"ada\", \"bo\"]\n{GREETINGS}"),
        )
    };
    assert_eq!(
        project("read -r name; echo Hello $name").suite(0)["launches"],
        3
    );
    let deaf = project("echo Hello Ada");
    assert_eq!(deaf.suite(3)["target"], "unmeasured");
    deaf.trialrun("run").exits(3).says("got the same answer");

    // 32 oracles on as many random bits cannot all repeat.
    let bits: String = (0..32)
        .map(|bit| format!("[[expect]]\nthat = \"text.charAt({bit}) < '8'\"\n"))
        .collect();
    let random = project("od -An -N16 -tx1 /dev/urandom | tr -d ' '");
    append(&random, "suite.toml", &bits);
    random.trialrun("run").exits(3).says("when sent again");
}

#[test]
fn an_edit_through_a_link_reaches_the_file_under_both_names() {
    for (edited, read) in [("link.md", "skill.md"), ("skill.md", "link.md")] {
        let contract = format!("{GREETINGS}{}", RUDE.replace("skill.md", edited));
        let opening = Project::shell(&GREETER.replace("skill.md", read), &contract);
        let inlining = Project::shell(
            "tr _ ' '",
            &format!("prompt = \"{{{{ read('{read}') }}}}_{{{{ input }}}}\"\n{contract}"),
        );
        for project in [opening, inlining].map(|project| project.file("skill.md", "Hello")) {
            std::os::unix::fs::symlink("skill.md", project.path("link.md")).unwrap();
            assert_eq!(state(&project.suite(0)), "caught");
            project.replace("suite.toml", "with = \"Oi\"", "with = \"Hello\\n\"");
            assert_ne!(
                state(&project.trialrun("run --json -").json()["suites"][0]),
                "unqualified unread"
            );
        }
    }
}
