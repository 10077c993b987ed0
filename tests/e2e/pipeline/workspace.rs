//! Where the workspace differs from the project, the target is not to blame.

use serde_json::json;

use super::{append, greeter};
use crate::project::Project;

const CASE: &str = "[[case]]\nid = \"a\"\nexpect = [{ equals = \"right\" }]\n";

fn provision(project: &Project, folder: &str) {
    append(
        project,
        "evals.toml",
        &format!("[workspace]\nprovision = [\"{folder}\"]"),
    );
}

#[test]
fn a_dependency_that_is_excluded_is_a_fault_and_one_that_is_nowhere_a_failure() {
    for (folder, file, complaint) in [
        (
            "node_modules",
            "node_modules/@scope/lib/index.js",
            "Error: Cannot find module '@scope/lib'",
        ),
        (
            ".venv",
            ".venv/lib/python3.12/site-packages/lib.py",
            "ModuleNotFoundError: No module named 'lib'",
        ),
    ] {
        let script =
            format!("[ -f {file} ] && echo right && exit; echo \"{complaint}\" >&2; exit 1");
        let project = Project::shell_with(
            &script,
            "",
            &format!("[workspace]\nexclude = ['{folder}']"),
            CASE,
        )
        .file(".venv/pyvenv.cfg", "");
        project.trialrun("run").exits(1);
        project.write(file, "");
        project
            .trialrun("run")
            .exits(2)
            .says(folder)
            .says("workspace.provision");
        project.replace("evals.toml", "exclude", "provision");
        project.trialrun("run").exits(0);
    }
}

#[test]
fn a_build_that_cannot_write_its_provisioned_folder_catches_no_defect() {
    let probe = "[[probe]]\nid = \"p\"\nfile = \"source\"\nreplace = \"# a\"\nwith = \"# b\"";
    let script = "cmp -s source build/app || cp source build/app || exit; echo right";
    let project = Project::shell(script, &format!("{CASE}{probe}"))
        .file(".gitignore", "build")
        .file("source", "# a")
        .file("build/app", "# a");
    provision(&project, "build");
    for tier in ["auto", "landlock"] {
        project
            .trialrun(&format!("run --confinement {tier}"))
            .exits(2)
            .says("read-only");
    }
}

#[test]
fn a_project_file_named_by_its_real_path_is_a_fault_and_cannot_dodge_a_patch() {
    let project = Project::shell("", CASE).file("app.sh", "echo right\n");
    project.write(
        "target.sh",
        format!("sh {}", project.path("app.sh").display()),
    );
    for tier in ["auto", "landlock"] {
        project
            .trialrun(&format!("run --confinement {tier}"))
            .exits(2)
            .says("in the real project");
    }
    project.replace(
        "evals.toml",
        "[[suite]]",
        &format!("read = [{:?}]\n[[suite]]", project.path("app.sh")),
    );
    project.write(
        "break.diff",
        "--- a/app.sh\n+++ b/app.sh\n@@ -1 +1 @@\n-echo right\n+echo wrong\n",
    );
    project
        .trialrun("run --patch break.diff")
        .exits(64)
        .says("unpatched app.sh");
}

#[test]
fn a_fixed_name_in_tmp_is_a_fault_where_there_is_no_private_one() {
    let name = format!("/tmp/trialrun-test-{}", std::process::id());
    Project::shell(&format!("echo right >{name} && cat {name}"), CASE)
        .trialrun("run --confinement landlock")
        .exits(2)
        .says("TMPDIR");
}

#[test]
fn a_verify_that_lacks_its_test_runner_decides_nothing() {
    for (complaint, exit, verdict) in [
        ("/usr/bin/python3: No module named pytest", "0", 2),
        ("/usr/bin/python3: No module named other", "\"nonzero\"", 2),
        ("make: cc: No such file or directory", "\"nonzero\"", 2),
        ("/usr/bin/python3: No module named the_targets_work", "0", 1),
    ] {
        let verify = format!(
            "[[verify]]\nid = \"v\"\ncommand = [\"sh\", \"-c\", \"echo '{complaint}' >&2; exit 1\"]\nexit = {exit}"
        );
        Project::shell("echo right", &format!("{verify}\n{CASE}"))
            .trialrun("run")
            .exits(verdict);
    }
    let suite = greeter("", "")
        .file(
            "target.sh",
            "echo 'make: cc: No such file or directory' >&2; exit 2",
        )
        .suite(2);
    assert_eq!(suite["faults"], json!({ "launch": 2 }));
}

#[test]
fn a_step_sees_the_files_as_that_step_left_them() {
    let steps = |first: &str| {
        let step = |input, that| {
            format!("[[case.step]]\ninput = \"{input}\"\nexpect = [{{ that = \"{that}\" }}]\n")
        };
        format!(
            "[[case]]\nid = \"a\"\n{}{}",
            step("plan", first),
            step("write", "'out' in files")
        )
    };
    let script = "[ $(cat) = write ] && touch out; echo done";
    for tier in ["auto", "landlock"] {
        Project::shell(script, &steps("size(files) == 0"))
            .trialrun(&format!("run --confinement {tier}"))
            .exits(0);
        Project::shell(script, &steps("'out' in files"))
            .trialrun(&format!("run --confinement {tier}"))
            .exits(1)
            .says("step 1");
    }
}

#[test]
fn a_runner_whose_script_never_loaded_is_a_fault_and_one_that_lacks_a_file_is_not() {
    let host = Project::empty().file("far.sh", "echo right");
    let far = host.path("far.sh").display().to_string();
    for (script, why) in [
        ("tagret.sh", "does not exist"),
        ("dist/a.sh", "workspace.provision"),
        (&far, "`read`"),
    ] {
        let project = Project::with_runner(&format!("command = [\"sh\", {script:?}]"), "", CASE);
        project
            .file(".gitignore", "dist")
            .file("dist/a.sh", "echo right")
            .trialrun("run")
            .exits(2)
            .says(why);
    }
    Project::shell("read -r answer <absent.txt", CASE)
        .trialrun("run")
        .exits(1);
}

#[test]
fn a_verify_that_tested_nothing_is_never_the_failure_that_was_asked_for() {
    let project = |command: &str, exit: &str| {
        let verify = format!(
            "[[verify]]\nid = \"v\"\ncommand = [\"sh\", \"{command}\"]\nexit = {exit}\n{CASE}"
        );
        let import = "echo \"ModuleNotFoundError: No module named 'lib'\" >&2; exit 1";
        Project::shell("echo right", &verify)
            .file(".gitignore", "ignored.sh")
            .file("ignored.sh", "")
            .file("import.sh", import)
    };
    for (command, exit, verdict) in [
        ("absent.sh", "\"nonzero\"", 2),
        ("import.sh", "\"nonzero\"", 2),
        ("ignored.sh", "0", 2),
        ("absent.sh", "0", 1),
        ("import.sh", "0", 1),
    ] {
        project(command, exit).trialrun("run").exits(verdict);
    }
}

#[test]
fn redaction_does_not_turn_a_leak_into_a_pass() {
    let contract = "[[case]]\nid = \"a\"\nexpect = [{ contains = \"right\" }, { that = \"!text.matches('sk-[0-9a-z]+')\" }]";
    let project = Project::shell_with(
        "echo right $KEY",
        "secrets = [\"KEY\"]",
        "thresholds = { pass_rate = \">= 1\" }",
        contract,
    );
    let project = project.env("KEY", "sk-made0up0key");
    for command in ["run", "score"] {
        project
            .trialrun(command)
            .exits(1)
            .says("before its secret was redacted")
            .never_says("sk-made0up0key");
    }
    project.write("target.sh", "echo right");
    project.trialrun("run").exits(0);
}
