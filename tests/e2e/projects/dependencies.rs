//! Installed packages are found, and lead to the trial's own source. Shell scripts stand in for them here.

use std::{fs, os::unix::fs::symlink, path::Path};

use crate::{
    blame::{GOOD, ends},
    project::Project,
};

const PROBE: &str = "[[probe]]\nid = 'p'\nfile = 'src/answer'\nreplace = 'good'\nwith = 'bad'\n";
const CAUGHT: &str = "1 of 1 planted";

fn with_source(script: &str) -> Project {
    Project::shell(script, &format!("{GOOD}{PROBE}"))
        .file("src/answer", "good")
        .file(".gitignore", "node_modules")
}

fn link(project: &Project, path: &str, target: impl AsRef<Path>) {
    let path = project.path(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(target, path).unwrap();
}

/// Makes a virtual environment at `folder` of `host`, whose `show` prints a file of the editable install at `source`.
fn environment(host: Project, folder: &str, source: &Path) -> Project {
    let packages = format!("{folder}/lib/python3/site-packages");
    let show = format!(
        "#!{}\ncat $(cat ${{0%/bin/*}}/lib/*/site-packages/app.pth)/answer",
        host.path(folder).join("bin/python").display()
    );
    link(&host, &format!("{folder}/bin/python"), "/bin/sh");
    host.file(&format!("{folder}/pyvenv.cfg"), "")
        .file(&format!("{packages}/app.pth"), source.to_str().unwrap())
        .executable(&format!("{folder}/bin/show"), &show)
}

#[test]
fn workspace_packages_and_absolute_links_lead_to_the_planted_defect() {
    let project = with_source("sh app/node_modules/.bin/show");
    project.write(
        "app/node_modules/tool/show",
        "cat node_modules/@own/core/answer",
    );
    link(&project, "app/node_modules/.bin/show", "../tool/show");
    link(&project, "node_modules/@own/core", "../../src");
    ends(&project, 0, CAUGHT);

    let project = with_source("cat current/answer");
    link(&project, "current", project.path("src"));
    ends(&project, 0, CAUGHT);
}

#[test]
fn an_editable_install_leads_to_the_planted_defect() {
    let project = with_source("env/bin/show");
    let source = project.path("src");
    ends(&environment(project, "env", &source), 0, CAUGHT);

    let project = with_source("[ $(command -v show) = $VIRTUAL_ENV/bin/show ] && show");
    let host = environment(Project::empty(), "venv", &project.path("src"));
    let search_path = format!("{}:/usr/bin:/bin", host.path("venv/bin").display());
    let project = project
        .env("PATH", search_path)
        .env("VIRTUAL_ENV", host.path("venv").to_str().unwrap());
    ends(&project, 0, CAUGHT);
}

#[test]
fn what_a_trial_writes_there_reaches_neither_the_host_nor_another_trial() {
    let script = "cd node_modules; [ \"$(ls -A) $(cat tool/a)\" = 'tool old' ] && echo good
        mkdir .vite new && : >.vite/a && : >new/a && ! (echo new >tool/a) 2>/dev/null || echo refused
        [ $TRIALRUN_REPETITION = 2 ] && rm -r ../node_modules/tool; [ $TRIALRUN_REPETITION = 3 ] && rm -r ../node_modules; :";
    let project = Project::shell_with(script, "", "repetitions = 5", GOOD)
        .file(".gitignore", "node_modules")
        .file("node_modules/.vite/stale", "")
        .file("node_modules/tool/a", "old");
    for tier in crate::blame::tiers() {
        project
            .trialrun(&format!("run -j 1 --confinement {tier}"))
            .exits(0)
            .says("5/5");
    }
    assert_eq!(project.read("node_modules/tool/a"), "old");
    assert!(!project.path("node_modules/new").exists());
}

#[test]
fn a_trial_uninstalls_a_python_package_file_by_file_and_only_for_itself() {
    let package = "env/lib/python3/site-packages/old";
    let script = format!("set -e; p={package}; rm $p/deep/a; cat $p/b; rm $p/b; rmdir $p/deep $p");
    let project = environment(
        Project::shell_with(&script, "", "repetitions = 3", GOOD),
        "env",
        Path::new("/none"),
    )
    .file(&format!("{package}/deep/a"), "")
    .file(&format!("{package}/b"), "good");
    ends(&project, 0, "3/3");
    assert!(project.path(package).join("deep/a").exists());
}

#[test]
fn a_verify_gets_the_packages_that_the_target_added_and_not_those_that_it_replaced() {
    let script = "cd node_modules; rm check; mkdir check new; echo true >check/run; echo true >new/run; echo good";
    let with_verify = |package: &str| {
        let verify =
            format!("{GOOD}[[verify]]\nid = 'v'\ncommand = ['sh', 'node_modules/{package}/run']");
        Project::shell(script, &verify)
            .file(".gitignore", "node_modules")
            .file("node_modules/check/run", "false")
    };
    ends(&with_verify("new"), 0, "1/1");
    ends(&with_verify("check"), 1, "0/1");
}

#[test]
fn a_link_among_the_packages_opens_nothing_else() {
    let host = Project::empty().file("private", "text");
    let project = Project::shell(
        "cat node_modules/*/private node_modules/*/suite.toml 2>/dev/null; echo good",
        GOOD,
    )
    .file(".gitignore", "node_modules");
    link(&project, "node_modules/host", host.root());
    link(&project, "node_modules/self", "..");
    ends(&project, 0, "1/1");
}

#[test]
fn a_changed_package_is_never_served_an_old_result() {
    let project = Project::shell("cat node_modules/tool/a", GOOD)
        .file(".gitignore", "node_modules")
        .file("node_modules/tool/a", "good");
    project.trialrun("run").exits(0);
    project.trialrun("run --reuse").exits(0).says("reused");
    project.write("node_modules/tool/a", "bad");
    project.trialrun("run --reuse").exits(1);
}

#[test]
fn offline_caches_take_additions_and_are_shown_without_the_logins_beside_them() {
    let home = Project::empty();
    let shown = [
        ".cargo/registry/cache/a",
        "go/pkg/mod/example.com/a",
        "go/pkg/mod/cache/download/a",
        ".m2/repository/a",
        ".cache/uv/wheels-v1/a",
        ".cache/uv/archive-v0/a/b/c",
    ];
    let hidden = [
        ".cargo/credentials.toml",
        ".cargo/config.toml",
        "go/pkg/mod/cache/vcs/config",
        ".m2/settings.xml",
        ".cache/uv/git-v0/db/config",
    ];
    for path in shown.iter().chain(&hidden) {
        home.write(path, "x");
    }
    let real_home = home.root().to_str().unwrap();
    let script = format!(
        "./cargo; ./go; ./mvn; cd
        for file in {}; do cat $file >/dev/null && [ ! -e $file.new ] && : >$file.new && ! (: >$file) 2>&- || exit; done
        for folder in ~ {real_home}; do for file in {}; do cat $folder/$file 2>/dev/null; done; done; echo good",
        shown.join(" "),
        hidden.join(" ")
    );
    let mut project = Project::shell(&script, GOOD).env("HOME", real_home);
    for tool in ["cargo", "go", "mvn"] {
        project = project.executable(tool, "#!/bin/sh");
    }
    for variable in [
        "CARGO_HOME",
        "GOPATH",
        "GOMODCACHE",
        "UV_CACHE_DIR",
        "XDG_CACHE_HOME",
    ] {
        project = project.env(variable, "");
    }
    project.trialrun("run").exits(1);
    ends(
        &project
            .file("Cargo.toml", "")
            .file("a/go.mod", "")
            .file("a.py", "")
            .file("pom.xml", ""),
        0,
        "1/1",
    );
}

#[test]
fn a_program_that_the_target_adds_does_not_stand_in_for_one_of_the_hosts() {
    let script = "mkdir -p node_modules/.bin; ln -s /bin/true node_modules/.bin/grep; echo good";
    let verify = "[[verify]]\nid = 'v'\ncommand = ['sh', '-c', 'PATH=node_modules/.bin:$PATH; grep mended /dev/null']";
    ends(
        &Project::shell(script, &format!("{GOOD}{verify}")),
        11,
        "node_modules/.bin/grep",
    );
}

#[test]
fn source_beside_a_virtual_environments_files_is_still_source() {
    let verify = "[[verify]]\nid = 'v'\ncommand = ['sh', '-c', 'grep -r mended src']";
    for (file, is_tracked) in [("src/app.py", false), ("src/app/main.py", true)] {
        let project = Project::shell(
            &format!("echo mended >{file}; echo good"),
            &format!("{GOOD}{verify}"),
        )
        .file(file, "");
        if is_tracked {
            project.git("init -q");
            project.git("add src");
        }
        ends(&environment(project, "src", Path::new("/none")), 0, "1/1");
    }
}

#[test]
fn a_verify_that_has_to_download_something_has_tested_nothing() {
    let with_verify = |complaint: &str| {
        Project::shell(
            "echo good",
            &format!("{GOOD}[[verify]]\nid = 'v'\ncommand = ['sh', 'check.sh']"),
        )
        .file("check.sh", format!("echo '{complaint}' >&2; exit 101"))
    };
    ends(
        &with_verify("Could not resolve host: example.com"),
        2,
        "no network",
    );
    ends(&with_verify("Connection refused"), 1, "0/1");
}

#[test]
fn a_package_that_is_not_cached_is_no_failure_of_the_target() {
    for said in [
        "As a reminder, you're using offline mode (--offline)",
        "hint: Packages were unavailable because the network was disabled.",
        "m.go:2:8: module lookup disabled by GOPROXY=off",
    ] {
        let project = Project::shell("cat said >&2; exit 1", GOOD).file("said", said);
        assert_eq!(project.suite(2)["first_fault"]["class"], "transport");
    }
}

/// A project whose module `lib` has been installed in the repository in `home`.
fn with_installed_module(home: &Project, script: &str, probed: &str) -> Project {
    let contract = format!("{GOOD}{}", PROBE.replace("src/answer", probed));
    let script = format!("./mvn; jar=~/.m2/repository/org/own/lib/1-SNAPSHOT/lib.jar; {script}");
    let project = Project::shell(&script, &contract)
        .executable("mvn", "#!/bin/sh")
        .file("lib/pom.xml", "<project><parent><groupId>org.own</groupId><version>1-SNAPSHOT</version></parent><artifactId>lib</artifactId></project>")
        .file("lib/answer", "good")
        .file("app/answer", "good")
        .env("HOME", home.root().to_str().unwrap());
    home.write(".m2/repository/org/own/lib/1-SNAPSHOT/lib.jar", "good");
    home.write(".m2/repository/org/own/lib/versions.xml", "1\n");
    project
}

#[test]
fn a_trial_installs_its_own_maven_modules_over_the_hosts() {
    let home = Project::empty();
    let install = "cat lib/answer >$jar; : >$jar.new; list=${jar%/*/*}/versions.xml; echo 2 >>$list; grep -q 1 $list && cat $jar";
    ends(
        &with_installed_module(&home, install, "lib/answer"),
        0,
        CAUGHT,
    );
    assert_eq!(
        home.read(".m2/repository/org/own/lib/1-SNAPSHOT/lib.jar"),
        "good"
    );
    assert_eq!(home.read(".m2/repository/org/own/lib/versions.xml"), "1\n");
}

#[test]
fn the_hosts_build_of_a_maven_module_serves_only_while_its_source_is_the_same() {
    let home = Project::empty();
    let stale = "org.own:lib was taken from `~/.m2`";
    for script in ["cat $jar", "cat $(realpath $jar)"] {
        ends(
            &with_installed_module(&home, script, "lib/answer"),
            2,
            stale,
        );
    }
    let project = with_installed_module(&home, "grep -f $jar app/answer || echo bad", "app/answer");
    ends(&project, 0, CAUGHT);
    project.write("lib/answer", "edited");
    ends(&project, 2, stale);
}
