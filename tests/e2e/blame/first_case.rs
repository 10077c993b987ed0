//! Preflight stops a suite only for a fault that other cases share.

use serde_json::Value;

use crate::project::Project;

/// Runs the cases `a` to `f` against a target that answers in prose for those that match `pattern`.
fn run_with_prose_for(pattern: &str, flags: &str) -> Value {
    let script = format!("read -r id; case $id in {pattern}) echo Sorry;; *) echo 1;; esac");
    let mut contract = String::from("output = 'json'\nexpect = [{ that = 'json == 1' }]\n");
    for id in ["f", "c", "a", "e", "b", "d"] {
        contract += &format!("[[case]]\nid = '{id}'\ninput = '{id}'\n");
    }
    let mut result = Project::shell(&script, &contract).result(&format!("run {flags}"), 2);
    result["suites"][0].take()
}

#[test]
fn a_fault_on_the_first_cases_spoils_no_more_than_one_on_the_last() {
    for jobs in ["-j 1", "-j 4"] {
        for (pattern, measured) in [("a", 5), ("f", 5), ("a|b", 4), ("e|f", 4)] {
            let suite = run_with_prose_for(pattern, jobs);
            assert_eq!(
                suite["trials"]["completed"], measured,
                "{pattern} at {jobs}"
            );
        }
    }
}

#[test]
fn a_fault_that_three_cases_share_stops_the_suite() {
    let suite = run_with_prose_for("*", "");
    assert_eq!(suite["trials"]["completed"], 0);
    assert_eq!(suite["faults"]["parser"], 3);
}
