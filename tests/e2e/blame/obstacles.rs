//! A crash is the environment's if it is over something that the trial was seen to lack, and only then.

use super::{GOOD, LIVE, basis, ends, tiers};
use crate::{
    adapters::server::{Reply, Server},
    project::Project,
};

const NOT_AT_FAULT: &str = "the target is not at fault";

fn with_ignored_file(script: &str) -> Project {
    Project::shell(script, GOOD)
        .file(".gitignore", "local.*\nbuild\n")
        .file("app/local.cfg", "good")
        .file("app/local.py", "")
        .file("app/main.txt", "")
        .executable("build/tool", "#!/bin/sh\necho good")
}

#[test]
fn a_crash_over_an_ignored_file_is_an_observed_fault_that_names_it() {
    for (script, path) in [
        ("cat app/local.cfg", "app/local.cfg"),
        ("cd app && cat local.cfg", "app/local.cfg"),
        ("./build/tool", "build/tool"),
        (
            "[ -f app/local.cfg ] || { echo 'app/local.cfg is missing' >&2; exit 1; }",
            "app/local.cfg",
        ),
        ("cat app/local.cfg | sort", "app/local.cfg"),
        ("cat app/local.cfg 2>&1", "app/local.cfg"),
        (
            "trap 'echo cleaning up >&2' EXIT; cat app/local.cfg",
            "app/local.cfg",
        ),
        (
            "cat app/local.cfg; echo 'make: *** [all] Error 1' >&2; exit 2",
            "app/local.cfg",
        ),
        (
            "echo \"ModuleNotFoundError: No module named 'app.local'\" >&2; exit 1",
            "app/local.py",
        ),
    ] {
        let project = with_ignored_file(script);
        ends(&project, 2, NOT_AT_FAULT);
        let fault = project.suite(2)["first_fault"].take();
        assert_eq!(basis(&fault), "observed", "{script}");
        assert!(fault["message"].as_str().unwrap().contains(path), "{fault}");
    }
}

#[test]
fn what_a_program_got_over_does_not_excuse_its_crash() {
    let host = Project::empty().file("notes.txt", "x");
    let outside = host.path("notes.txt").display().to_string();
    for lookup in [
        "cat app/local.cfg".into(),
        format!("cat {outside}"),
        format!("echo x >{outside}"),
    ] {
        for rest in [
            "2>/dev/null; exit 1",
            "; echo 'KeyError: total' >&2; exit 1",
            "; cat nowhere.txt",
            "; echo wrong",
        ] {
            ends(
                &with_ignored_file(&format!("({lookup}) {rest}")),
                1,
                "fix the target",
            );
        }
    }
}

#[test]
fn a_crash_over_a_host_path_is_a_fault_unless_the_case_tests_that_refusal() {
    let host = Project::empty().file("notes.txt", "good");
    let outside = host.path("notes.txt").display().to_string();
    ends(
        &Project::shell(&format!("cat {outside}"), GOOD),
        2,
        "`read`",
    );
    ends(
        &Project::shell(&format!("touch {outside}.new"), GOOD),
        2,
        "may write only",
    );
    let expects_refusal = "[[case]]\nid = 'a'\ninput = 'q'\nexpect = [{ that = 'exit != 0' }]";
    ends(
        &Project::shell(&format!("cat {outside}"), expects_refusal),
        0,
        "1/1",
    );
}

#[test]
fn a_write_that_the_suite_forbids_stays_the_targets_failure() {
    let project = Project::shell_with("touch out", "", "capabilities = { write = false }", GOOD);
    ends(&project, 1, "capabilities.write");
}

#[test]
fn an_error_that_names_no_file_is_tied_to_one_only_by_a_guess() {
    let script = "cat app/local.cfg 2>/dev/null || echo 'Error: No such file or directory (os error 2)' >&2; exit 1";
    let ran = with_ignored_file(script).trialrun("run").exits(2);
    ran.says("app/local.cfg").never_says(NOT_AT_FAULT);
}

#[test]
fn a_variable_counts_only_if_the_host_has_it_and_the_crash_is_over_it() {
    let python = "printf 'Traceback (most recent call last):\\n  File \"a.py\", line 1\\n    os.getenv(\"APP_REGION\").strip()\\nAttributeError: NoneType\\n' >&2; exit 1";
    for script in [
        "set -u; echo $APP_REGION",
        "printf 'Traceback (most recent call last):\\n  File \"<frozen os>\", line 7\\nKeyError: APP_REGION' >&2; exit 1",
        python,
    ] {
        let project = Project::shell(script, GOOD);
        ends(&project, 1, "fix the target");
        let project = project.env("APP_REGION", "value-7f3a");
        ends(&project, 2, "APP_REGION is set here");
        project.trialrun("explain").never_says("value-7f3a");
    }
    let unrelated = Project::shell("echo 'APP_REGION: 3 rows do not add up' >&2; exit 1", GOOD);
    ends(&unrelated.env("APP_REGION", "x"), 1, "fix the target");
    let panic = "thread 'main' panicked at a.rs:1:1:\nno total\nnote: run with `RUST_BACKTRACE=1` environment variable if it is missing";
    let advised = Project::shell("cat report >&2; exit 101", GOOD).file("report", panic);
    ends(&advised.env("RUST_BACKTRACE", "0"), 1, "fix the target");
}

#[test]
fn an_import_is_a_fault_if_the_project_lists_it_or_the_users_shell_would_find_it() {
    let importing = |name: &str| {
        Project::shell(
            &format!("echo \"No module named '{name}'\" >&2; exit 1"),
            GOOD,
        )
    };
    for (file, text) in [
        ("requirements.txt", "\u{feff}Left-Pad[all]>=1\r\nother\r\n"),
        (
            "pyproject.toml",
            "[project]\nname = 'calc'\ndependencies = ['left-pad ~= 1.0']",
        ),
        (
            "package.json",
            r#"{"name": "calc", "devDependencies": {"left-pad": "1"}}"#,
        ),
    ] {
        ends(
            &importing("left_pad").file(file, text),
            2,
            "is not installed",
        );
        let own = importing("calc").file("src/calc.py", "");
        ends(&own.file(file, text), 1, "fix the target");
    }
    let host = Project::empty().file("left_pad.py", "");
    ends(
        &importing("left_pad").env("PYTHONPATH", host.root().to_str().unwrap()),
        2,
        "`read`",
    );
}

#[test]
fn each_fault_says_how_it_is_known_and_a_guess_never_clears_the_target() {
    let declared = Project::shell_with("exit 75", "fault_exit_codes = [75]\nretries = 0", "", GOOD);
    let timed_out = Project::shell_with("sleep 9", "", "timeout = '100ms'", GOOD);
    for (project, mark, clears_target) in [
        (
            Project::with_runner("command = ['no-such-program']", "", GOOD),
            "observed",
            true,
        ),
        (declared, "declared", true),
        (Project::shell("grpe yes", GOOD), "guessed", false),
        (timed_out, "observed", false),
    ] {
        assert_eq!(basis(&project.suite(2)["first_fault"]), mark);
        let said = project.trialrun("run").stdout;
        assert_eq!(said.contains(NOT_AT_FAULT), clears_target, "{said}");
    }
}

#[test]
fn a_refused_connection_is_observed_if_the_audit_saw_it() {
    let server = Server::start(|_| Reply::new(200, "text/plain", "good"));
    let port = server.url.rsplit(':').next().unwrap();
    let runner = format!("command = ['bash', '-c', ': </dev/tcp/127.0.0.1/{port}']");
    for tier in tiers() {
        let result =
            Project::with_runner(&runner, "", GOOD).result(&format!("run --confinement {tier}"), 2);
        assert_eq!(basis(&result["suites"][0]["first_fault"]), "observed");
    }
    assert!(server.seen().is_empty());
}

#[test]
fn the_errors_of_the_vendors_sdks_are_faults() {
    let properties = "    'x-header': 'value',\n".repeat(30);
    for (error, class) in [
        (
            "CredentialsError: Could not resolve authentication method.",
            "auth",
        ),
        (
            "OpenAIError: Missing credentials. Please pass an `apiKey`",
            "auth",
        ),
        ("InternalServerError: 500 Something broke", "transport"),
        (
            "APIConnectionTimeoutError: Request to localhost timed out after 2s",
            "transport",
        ),
        (
            "NotFoundError: 404 The model `x` does not exist or you do not have access to it.",
            "launch",
        ),
    ] {
        let report = format!(
            "a.mjs:1\nthrow error;\n^\n\n{error}\n    at call (a.mjs:1:1) {{\n{properties}}}\n\nNode.js v22.1.0\n"
        );
        let project = Project::shell_with("cat report >&2; exit 1", "model = 'm'", LIVE, GOOD)
            .file("report", report);
        assert_eq!(project.suite(2)["first_fault"]["class"], class, "{error}");
    }
}

#[test]
fn a_test_script_that_lacks_a_tool_or_an_ignored_file_blames_nobody() {
    let verified = |target: &str, test: &str| {
        let verify =
            "[[verify]]\nid = 'v'\ncommand = ['sh', 't.sh']\nfiles = { 't.sh' = 'hidden.sh' }\n";
        Project::shell(&format!("{target}; echo good"), &format!("{verify}{GOOD}"))
            .file("hidden.sh", test)
            .file(".gitignore", "local.cfg")
            .file("local.cfg", "")
    };
    ends(
        &verified("true", "[ \"$(echo 1 | no-such-tool)\" = 1 ]"),
        2,
        "no-such-tool",
    );
    ends(
        &verified("true", "no-such-tool || exit 1"),
        2,
        "no-such-tool",
    );
    ends(
        &verified("true", "cat local.cfg; echo '1 test failed'; exit 1"),
        2,
        "local.cfg is ignored",
    );
    ends(
        &verified("true", "cat local.cfg 2>&1 | sed 's/^/warning: /'; exit 1"),
        1,
        "fix the target",
    );
    ends(
        &verified("echo no-such-tool >work.sh", "sh work.sh"),
        1,
        "fix the target",
    );
}

#[test]
fn an_old_build_in_the_project_does_not_excuse_a_missing_product() {
    let verify = "[[verify]]\nid = 'v'\ncommand = ['grep', 'good', 'build/tool']\n";
    let project =
        with_ignored_file("echo good").file("suite.toml", format!("schema = 1\n{verify}{GOOD}"));
    ends(&project, 1, "fix the target");
}

#[test]
fn a_fault_of_a_held_out_case_quotes_nothing_without_reveal() {
    let complaint = "echo \"app/local.cfg not found for $(cat)\" >&2; exit 1";
    let case = "[[case]]\nid = 'h'\ninput = 'CANARY'\nsplit = 'held-out'\n";
    let verify = format!(
        "[[verify]]\nid = 'v'\nstdin = '{{{{ input }}}}'\ncommand = ['sh', 'check.sh']\n{case}"
    );
    for (script, contract) in [
        (complaint, format!("{case}expect = [{{ equals = 'good' }}]")),
        ("echo good", verify),
    ] {
        let project = with_ignored_file(script)
            .file("suite.toml", format!("schema = 1\n{contract}"))
            .file("check.sh", complaint);
        project
            .trialrun("run --split held-out")
            .exits(2)
            .never_says("CANARY");
        project.trialrun("explain --case h").never_says("CANARY");
        project.trialrun("explain --reveal --case h").says("CANARY");
    }
}
