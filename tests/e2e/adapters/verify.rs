use super::{KEY, LIVE, case, faults};
use crate::project::Project;

fn verified(checks: &str) -> String {
    format!("[[case]]\nid = \"a\"\ninput = \"x\"\nverify = [{checks}]\n")
}

fn test_writer(test: &str) -> Project {
    let checks = r#"
        { id = "fixed", command = ["sh", "test.sh"] },
        { id = "seeded", command = ["sh", "test.sh"], exit = "nonzero", edit = { file = "add.sh", replace = "+", with = "-" } },
    "#;
    Project::shell(
        &format!("cat > test.sh <<'END'\n{test}\nEND"),
        &verified(checks),
    )
    .file("add.sh", "echo $(($1 + $2))")
}

#[test]
fn generated_tests_must_pass_on_the_fixed_code_and_fail_on_a_seeded_regression() {
    test_writer("[ $(sh add.sh 2 2) = 4 ]").suite(0);
    test_writer("[ $(sh add.sh 2 0) = 2 ]")
        .trialrun("run")
        .exits(1)
        .says("seeded");
    test_writer("false").trialrun("run").exits(1).says("fixed");
}

#[test]
fn hidden_files_come_only_after_the_target_and_each_check_has_its_own_copy() {
    let checks = r#"
        { id = "first", command = ["sh", "check.sh"], files = { "check.sh" = "hidden.sh" } },
        { id = "second", command = ["sh", "check.sh"], files = { "check.sh" = "hidden.sh" } },
    "#;
    let project = Project::shell("ls > seen; echo 'exit 1' > check.sh", &verified(checks));
    project
        .file(
            "hidden.sh",
            "grep -q target.sh seen && ! grep -q hidden seen && rm seen",
        )
        .suite(0);
}

#[test]
fn a_check_that_did_not_finish_never_counts_as_nonzero() {
    let checks = [
        (r#"["no-such-program"]"#, "launch"),
        (r#"["sh", "-c", "no-such-program"]"#, "launch"),
        (r#"["sh", "-c", "kill -9 $$"]"#, "resource"),
        (r#"["sleep", "60"], timeout = "200ms""#, "timeout"),
    ];
    for (command, class) in checks {
        let check = format!("{{ id = \"v\", exit = \"nonzero\", command = {command} }}");
        faults(&Project::shell("true", &verified(&check)), class);
    }
}

#[test]
fn a_missing_tool_is_the_hosts_fault_and_a_missing_product_is_the_targets() {
    let check = |line| {
        verified(&format!(
            "{{ id = \"v\", command = [\"sh\", \"-c\", \"{line}\"] }}"
        ))
    };
    faults(&Project::shell("true", &check("no-such-program")), "launch");
    Project::shell("true", &check("./never-built")).suite(1);
}

#[test]
fn an_edit_that_no_longer_fits_fails_the_trial() {
    let check = r#"{ id = "v", command = ["false"], exit = "nonzero", edit = { file = "a", replace = "x", with = "y" } }"#;
    Project::shell("rm a", &verified(check))
        .file("a", "x")
        .suite(1);
}

#[test]
fn a_check_gets_no_secret() {
    let check = r#"{ id = "v", command = ["sh", "-c", "[ -s had ] && [ -z \"$KEY\" ]"] }"#;
    Project::shell_with(
        "printf %s $KEY > had",
        "secrets = [\"KEY\"]",
        LIVE,
        &verified(check),
    )
    .env("KEY", KEY)
    .suite(0);
}

#[test]
fn an_oracle_program_may_say_no_by_its_exit_code_but_not_yes() {
    let oracle = |script| {
        Project::shell(
            "echo right",
            &case("\"x\"", r#"{ command = ["sh", "oracle.sh"] }"#),
        )
        .file("oracle.sh", script)
    };
    oracle("grep -q '\"right\"' && echo true || { echo false; exit 1; }").suite(0);
    oracle("echo false; exit 1").suite(1);
    faults(
        &oracle("grep -q '\"right\"' || { echo false; exit; }; echo true; exit 1"),
        "judge",
    );
}
