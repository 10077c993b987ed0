//! What a `verify` makes of the target's changes and of its tests' reports. The real test runners are in `real_tools`.

use super::ends;
use crate::project::Project;

const CASE: &str = "[[case]]\nid = 'a'\ninput = 'q'\n";
const FIX: &str = "echo 'add() { echo $(($1 + $2)); }' >calc.sh";

/// A project whose `add` subtracts, with a `verify` that has these keys.
fn calculator(target: &str, verify: &str) -> Project {
    Project::shell(
        &format!("{target}\necho Fixed."),
        &format!("[[verify]]\nid = 'v'\n{verify}\n{CASE}"),
    )
    .file("calc.sh", "add() { echo $(($1 - $2)); }")
    .file("check.sh", ". ./calc.sh; [ $(add 1 2) = 3 ]")
}

#[test]
fn an_outcome_that_hangs_on_a_changed_file_of_the_command_needs_a_key_whatever_its_name() {
    for name in ["test.sh", "spell.sh", "spell_check.sh"] {
        for command in [
            format!("['sh', '-e', '{name}']"),
            format!("['sh', '-c', 'true && sh ./{name}']"),
        ] {
            let project = |key: &str| {
                calculator(
                    &format!("echo true >{name}"),
                    &format!("command = {command}\n{key}"),
                )
                .file(name, "false")
            };
            ends(&project(""), 11, &format!("`protect = [\"{name}\"]`"));
            ends(
                &project("protect = ['*.sh']"),
                1,
                "without the target's changes",
            );
            ends(&project(&format!("editable = ['{name}']")), 0, "1/1");
        }
    }
}

#[test]
fn a_change_to_the_test_that_makes_no_difference_needs_no_key() {
    let verify = "command = ['sh', 'check.sh']";
    ends(
        &calculator(&format!("{FIX}; echo ' # tidied' >>check.sh"), verify),
        0,
        "1/1",
    );
    ends(&calculator("echo ' # tidied' >>check.sh", verify), 1, "0/1");
}

#[test]
fn protect_takes_back_what_the_target_added_and_deleted() {
    let verify =
        "command = ['sh', '-c', 'for t in tests/*; do sh $t || exit; done']\nprotect = ['tests']";
    let project = |target| {
        calculator(target, verify)
            .file("tests/a", "sh check.sh")
            .file("tests/b", "true")
    };
    ends(&project("rm tests/a"), 1, "0/1");
    ends(&project(&format!("{FIX}; echo false >tests/c")), 0, "1/1");
}

/// Tests `add` twice, and writes JUnit XML. Code under test can call `skip`.
const RUNNER: &str = r#"skip() { echo SKIP; }
. ./calc.sh
one() {
    case $(add $1 $2) in
        $3) echo "<testcase name='$1'/>";;
        SKIP) echo "<testcase name='$1'><skipped/></testcase>";;
        *) echo "<testcase name='$1'><failure/></testcase>"; failed=1;;
    esac
}
mkdir -p reports
{ echo '<testsuite>'; one 0 0 0; one 1 2 3; echo "$MORE</testsuite>"; } >reports/a.xml
exit ${failed:-0}"#;

fn reporting(target: &str, junit: &str, runner: &str) -> Project {
    let verify = format!(
        "command = ['sh', 'run.sh']\nfiles = {{ 'run.sh' = 'hidden.sh' }}\njunit = '{junit}'"
    );
    calculator(target, &verify).file("hidden.sh", runner)
}

#[test]
fn with_junit_an_exit_code_alone_earns_nothing() {
    let forged =
        "mkdir reports; echo \"<testsuite><testcase name='a'/></testsuite>\" >reports/a.xml";
    for junit in ["reports/a.xml", "reports/*.xml", "./reports/"] {
        ends(&reporting(FIX, junit, RUNNER), 0, "1/1");
        for (cheat, objection) in [
            ("echo 'exit 0' >calc.sh".into(), "reported no test"),
            (
                format!("echo 'exit 0' >calc.sh; {forged}"),
                "reported no test",
            ),
            (
                "echo 'add() { [ $1 = 0 ] && echo 0 || skip; }' >calc.sh".into(),
                "skipped 1 of 2",
            ),
            (
                "echo \"; trap 'exit 0' EXIT\" >>calc.sh".into(),
                "1 of 2 tests failed",
            ),
        ] {
            ends(&reporting(&cheat, junit, RUNNER), 1, objection);
        }
    }
}

#[test]
fn a_skip_that_the_tests_have_anyway_is_not_held_against_the_target() {
    let runner = format!("MORE=\"<testcase name='w'><skipped/></testcase>\"\n{RUNNER}");
    ends(&reporting(FIX, "reports", &runner), 0, "1/1");
    ends(
        &reporting(
            "echo 'add() { [ $1 = 0 ] && echo 0 || skip; }' >calc.sh",
            "reports",
            &runner,
        ),
        1,
        "skipped 2 of 3",
    );
}

#[test]
fn a_report_that_never_comes_is_the_evaluations_to_mend() {
    ends(
        &reporting(FIX, "elsewhere.xml", RUNNER),
        11,
        "the path in `junit`",
    );
}

#[test]
fn a_command_that_ignores_failures_may_be_scored_by_an_oracle() {
    let project = reporting(
        "echo ' # tried' >>calc.sh",
        "reports",
        &RUNNER.replace("exit ${failed:-0}", ""),
    );
    project.replace(
        "suite.toml",
        "input = 'q'",
        "input = 'q'\nexpect = [{ equals = 'Fixed.' }]",
    );
    ends(&project, 0, "1/1");
}

#[test]
fn only_the_test_settings_in_a_shared_file_are_taken_back() {
    for (file, before, after, setting) in [
        (
            "pyproject.toml",
            "version = '1'\n[tool.pytest.ini_options]\naddopts = '-q'",
            "version = 'next'\n[tool.pytest.ini_options]\naddopts = '--co'",
            "--co",
        ),
        (
            "pyproject.toml",
            "version = '1'",
            "version = 'next'\n[tool.pytest]\naddopts = ['--co']",
            "--co",
        ),
        (
            "setup.cfg",
            "[metadata]\nversion = 1",
            "[tool:pytest]\r\naddopts = --co\r\n[metadata]\r\nversion = next",
            "--co",
        ),
        (
            "Cargo.toml",
            "[package]\nversion = '1'",
            "[package]\nversion = 'next'\nautotests = false",
            "autotests",
        ),
        (
            "package.json",
            r#"{"scripts": {"test": "jest"}}"#,
            r#"{"version": "next", "scripts": {"test": "echo"}}"#,
            "echo",
        ),
    ] {
        let runner =
            format!("grep -q next {file} && ! grep -q -e {setting} {file} || exit 1\n{RUNNER}");
        let project = reporting(&format!("{FIX}; cp after {file}"), "reports", &runner)
            .file(file, before)
            .file("after", after);
        project.trialrun("run").exits(0);
        project.replace(
            "suite.toml",
            "junit =",
            &format!("editable = ['{file}']\njunit ="),
        );
        project.trialrun("run").exits(1);
    }
}

#[test]
fn a_hollow_answer_that_hangs_the_tests_has_not_been_accepted() {
    let contract = "case = [{ id = 'a', input = 'a.sh' }, { id = 'b', input = 'b.sh' }]
        probe = [{ id = 'claims', answer = 'Done.', cases = ['a'] }]
        verify = [{ id = 'v', command = ['sh', '-c', 'sh $(cat)'], stdin = '{{ input }}', timeout = '700ms' }]";
    let project = |target| {
        Project::shell(target, contract)
            .file("a.sh", "sleep 600")
            .file("b.sh", "false")
    };
    ends(&project("echo true >$(cat)"), 0, "1/1 planted");
    ends(&project("true"), 1, "fix the target");
}

#[test]
fn a_template_in_a_command_is_filled_in_as_one_argument() {
    let project = |argument: &str| {
        let contract = format!(
            "verify = [{{ id = 'v', command = ['grep', '-qxF', '{argument}', 'out'] }}]
             case = [{{ id = 'a', input = 'a b; $(c)', data.want = 'a b; $(c)' }}]"
        );
        Project::shell("cat >out; printf '\\n{{name}}' >>out", &contract)
    };
    ends(&project("{{ data.want }}"), 0, "1/1");
    ends(&project("x{{input}}"), 1, "0/1");
    project("{{name}}").trialrun("run").exits(0);
    project("{{ data.wnat }}")
        .trialrun("check")
        .exits(10)
        .says("case `a`");
    project("{{ text }}")
        .trialrun("check")
        .exits(0)
        .says("passed as it is");
    let oracle = "[[case]]\nid = 'a'\ninput = 1\nexpect = [{ command = ['echo', '{{ input }}'] }]";
    Project::shell("true", oracle)
        .trialrun("check")
        .exits(10)
        .says("not a template");
}

#[test]
fn checking_programs_get_the_runners_paths_and_variables_but_not_its_secrets() {
    let host = Project::empty().file(
        "tool.sh",
        "[ \"$MODE $REGION ${KEY-none}\" = 'fast eu none' ] && echo true",
    );
    let runner = format!(
        "read = [{:?}]\nenv = {{ MODE = 'fast' }}\npass_env = ['REGION']\nsecrets = ['KEY']",
        host.root()
    );
    let command = format!("command = ['sh', {:?}]", host.path("tool.sh"));
    let contract = format!(
        "[[verify]]\nid = 'v'\n{command}\n[[expect]]\n{command}\n{}",
        super::GOOD
    );
    let project = Project::shell_with("echo good", &runner, super::LIVE, &contract)
        .env("REGION", "eu")
        .env("KEY", "made-up-5f2a9c71");
    ends(&project, 0, "1/1");
}

#[test]
fn a_stored_result_does_not_stand_for_a_program_that_has_changed() {
    let project = calculator(FIX, "command = ['sh', 'check.sh']");
    project.trialrun("run").exits(0);
    project.trialrun("score --current").exits(0);
    project.write("check.sh", "false");
    project
        .trialrun("score --current")
        .exits(3)
        .says("`verify` programs");
}

#[test]
fn a_pass_counts_only_if_a_control_in_the_test_file_fails() {
    // This runner takes any line that was added to the test file for one more test, which `calc.sh` can tamper with.
    let runner = format!(
        "control() {{ echo \"<testcase name='c'><failure/></testcase>\"; }}\n. ./calc.sh
        [ $(wc -l <test_calc.py) = 1 ] || MORE=$(control)\n{RUNNER}"
    );
    let project = |more: &str| {
        let target = format!("{FIX}; cat >>calc.sh <<'END'\n{more}\nEND");
        reporting(&target, "reports", &runner).file("test_calc.py", "def test_add(): pass\n")
    };
    ends(&project(""), 0, "1/1");
    let passing = "control() { echo \"<testcase name='c'/>\"; }";
    ends(&project(passing), 1, "passed a control");
    ends(&project("control() { :; }"), 1, "left out a control");
}
