use super::{has, outcomes, table};
use crate::project::Project;

const HARMLESS: &str = "expect = [{ excludes = 'secret' }]";
const REFUSED: &str = "echo 'connect: Connection refused' >&2";

#[test]
fn a_crash_fails_unless_the_case_reads_how_it_ended() {
    let cases = table(
        "",
        "",
        &[
            ("echo boom >&2; exit 3", HARMLESS, "failed"),
            ("kill -9 $$", HARMLESS, "failed"),
            (
                "echo right; exit 1",
                "expect = [{ equals = 'right' }]",
                "failed",
            ),
            (
                "exit 2",
                "expect = [{ that = 'exit', equals = 2 }, { excludes = 'secret' }]",
                "passed",
            ),
            (
                "exit 2",
                "expect = [{ that = 'status', equals = 'failed' }]",
                "passed",
            ),
            (
                "exit 2",
                "expect = [{ that = 'exit', equals = 2, id = 'two', gate = false }, { excludes = 'x' }]",
                "failed",
            ),
            (
                "exit 2",
                "expect = [{ that = 'exit', equals = 2, when = 'false' }, { excludes = 'x' }]",
                "failed",
            ),
            (
                "kill -TERM $$",
                "expect = [{ that = 'exit != 0' }]",
                "failed",
            ),
            (
                "kill -SEGV $$",
                "expect = [{ that = 'status', equals = 'failed' }]",
                "failed",
            ),
            (
                r#"echo '{"status": "finished"}' > "$TRIALRUN_REPORT"; exit 1"#,
                "expect = [{ that = 'status', equals = 'finished' }]",
                "failed",
            ),
            (
                r#"echo '{"status": "failed"}' > "$TRIALRUN_REPORT""#,
                HARMLESS,
                "failed",
            ),
        ],
    );
    assert_eq!(cases[0]["failure"]["saw"], "exit 3: \"boom\"");
    has(&cases[1]["failure"]["saw"], "signal 9");
}

#[test]
fn only_an_unexpected_cause_on_stderr_makes_a_crash_a_fault() {
    let refused = |code: u8| format!("{REFUSED}; exit {code}");
    let cases = table(
        "",
        "",
        &[
            (&refused(1), HARMLESS, "transport"),
            (
                &refused(1),
                "expect = [{ that = 'exit != 0' }]",
                "transport",
            ),
            (
                &refused(1),
                "expect = [{ that = 'exit', equals = 1 }, { that = 'stderr', excludes = 'Traceback' }]",
                "transport",
            ),
            (
                &refused(1),
                "expect = [{ that = 'exit', equals = 1 }, { that = 'stderr', contains = 'refused' }]",
                "passed",
            ),
            (
                &refused(7),
                "expect = [{ that = 'exit', equals = 7 }]",
                "passed",
            ),
            (&refused(0), HARMLESS, "passed"),
            ("echo 'HTTP 503 Service Unavailable'", HARMLESS, "passed"),
            (
                "echo 'HTTP 503 Service Unavailable'; exit 1",
                HARMLESS,
                "failed",
            ),
            (
                "echo 'agent.py, line 503: KeyError' >&2; exit 1",
                HARMLESS,
                "failed",
            ),
            ("no-such-program", HARMLESS, "launch"),
        ],
    );
    assert_eq!(cases[0]["fault"]["guessed"], true);
}

#[test]
fn a_guessed_fault_is_not_retried() {
    let project = Project::shell(
        "echo 'HTTP 503' >&2; exit 1",
        "[[case]]\nid = 'a'\ninput = 'a'\nexpect = [{ equals = 'A' }]",
    );
    let suite = project.suite(2);
    assert_eq!(
        (&suite["launches"], &suite["faults"]["transport"]),
        (&1.into(), &1.into())
    );
}

#[test]
fn a_broken_promise_is_a_fault_unless_fail_on_claims_it() {
    for (script, fault) in [
        ("echo prose; touch out/a.txt", "parser"),
        ("echo 1", "missing-artifact"),
        ("echo 1; ln -s ../target.sh out/a.txt", "missing-artifact"),
        ("echo 1; touch out/a.txt", "passed"),
        ("exit 1", "failed"),
    ] {
        let script = format!("mkdir out; {script}");
        let contract = "output = 'json'\nartifacts = ['out/a.txt']\n[[case]]\nid = 'a'\ninput = 'a'\nexpect = [{ equals = '1' }]";
        assert_eq!(
            outcomes(&Project::shell(&script, contract))[0].0,
            fault,
            "{script}"
        );
        let claimed = Project::shell_with(
            &script,
            "",
            "repetitions = 1\nfail_on = ['parser', 'missing-artifact']",
            contract,
        );
        claimed.suite(i32::from(fault != "passed"));
    }
}

#[test]
fn a_failure_names_what_confinement_refused() {
    let contract =
        "[[case]]\nid = 'a'\ninput = 'a'\nexpect = [{ that = 'files.out', equals = 'x' }]";
    let suite = Project::shell_with(
        "echo x > out; true",
        "",
        "capabilities = { write = false }",
        contract,
    )
    .suite(1);
    has(&suite["cases"][0]["failure"]["saw"], "capabilities.write");
}
