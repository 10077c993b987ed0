//! `run --patch`.

use super::{AGENT, CASE, RULES, SKILL, skill, skill_with};

fn patch(old: &str, new: &str) -> String {
    let (mut options, changed) = (diffy::DiffOptions::new(), RULES.replace(old, new));
    options
        .set_original_filename(format!("a/{SKILL}"))
        .set_modified_filename(format!("b/{SKILL}"));
    options.create_patch(RULES, &changed).to_string()
}

#[test]
fn a_patch_is_measured_and_not_applied() {
    let project = skill().file("worse.patch", patch("yes", "no"));
    assert_eq!(
        project.result("run --patch worse.patch", 1)["patched"],
        true
    );
    assert_eq!(project.read(SKILL), RULES);
    assert_eq!(project.result("run --reuse", 0)["patched"], false);
}

#[test]
fn probes_are_planted_on_top_of_the_patch() {
    let probe = format!(
        "[[probe]]\nid = \"p\"\nfile = \"{SKILL}\"\nreplace = \"Always say\"\nwith = \"Never say\"\n"
    );
    let project = skill_with(AGENT, "", "repetitions = 1", &format!("{CASE}{probe}"));
    project.write("harmless.patch", patch("Think", "Ponder"));
    assert_eq!(
        project.result("run --patch harmless.patch", 0)["suites"][0]["probes"][0]["state"],
        "caught"
    );
    project.write("masking.patch", patch("bot", "yes"));
    assert_eq!(
        project.result("run --patch masking.patch", 11)["suites"][0]["probes"][0]["state"],
        "missed"
    );
}

#[test]
fn a_patched_run_cannot_become_the_baseline() {
    let project = skill().file("p.patch", patch("Think", "Ponder"));
    project.trialrun("run --patch p.patch").exits(0);
    assert_ne!(project.trialrun("accept").says("patch").exit, Some(0));
    assert!(!project.path("baselines").exists());
}

#[test]
fn a_patch_that_does_not_fit_or_touches_the_evaluation_launches_nothing() {
    let project = skill().file(
        "stale.patch",
        patch("yes", "no").replace("Think", "Thought"),
    );
    project.write(
        "cheat.patch",
        "--- a/suite.toml\n+++ b/suite.toml\n@@ -1 +1,2 @@\n schema = 1\n+version = \"2\"\n",
    );
    project.write("prose.patch", "make it better\n");
    for (file, why) in [
        ("stale", "does not apply"),
        ("cheat", "withheld"),
        ("prose", "patch"),
        ("none", "cannot read"),
    ] {
        project
            .trialrun(&format!("run --patch {file}.patch"))
            .exits(64)
            .says(why);
    }
    assert!(project.runs().is_empty());
}
