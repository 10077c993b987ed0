//! What an oracle means does not depend on the words in its text.

use crate::project::Project;

/// Accepts a baseline, adds an oracle, and checks whether the baseline is then replayed.
fn is_replayed_with(oracle: &str) -> bool {
    let contract = "[[case]]\nid = 'a'\ninput = 1\nexpect = [{ contains = 'x' }]";
    let project = Project::shell_with("echo usage: x", "", "tier = 'full'", contract);
    project.trialrun("run").exits(0);
    project.trialrun("accept").exits(0);
    project.replace("suite.toml", "}]", &format!("}}, {oracle}]"));
    let ran = project.trialrun("run --tier deterministic");
    if ran.stdout.contains("read timings or usage") {
        return false;
    }
    ran.says("replayed, its baseline meets");
    true
}

#[test]
fn only_an_oracle_that_reads_timings_turns_replay_off() {
    assert!(is_replayed_with("{ contains = 'usage' }"));
    assert!(is_replayed_with(
        "{ that = \"!text.contains('duration_ms')\" }"
    ));
    assert!(is_replayed_with(
        "{ each = 'steps', that = 'item.exit == 0' }"
    ));
    assert!(!is_replayed_with("{ that = 'duration_ms < 9000' }"));
    assert!(!is_replayed_with(
        "{ each = 'steps', that = '[item].all(s, s.duration_ms < 9000)' }"
    ));
    assert!(!is_replayed_with(
        "{ that = 'steps.all(s, s.duration_ms < 9000)' }"
    ));
    assert!(!is_replayed_with(
        "{ each = 'steps', that = 'item.duration_ms < 9000' }"
    ));
}
