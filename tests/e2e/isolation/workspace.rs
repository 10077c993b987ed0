//! Workspaces behave like ordinary folders, and each trial gets a fresh one.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;

use super::host::{Host, ONE_CASE, confined, denials, each_confined, each_setting};

const PLANTED: &str =
    "[[probe]]\nid = \"p\"\nfile = \"answer\"\nreplace = \"held\"\nwith = \"lost\"\n";

/// Also the `namespaces` tier with copies.
fn each_mode(test: impl Fn(Host)) {
    each_setting(&test);
    for mut host in confined()
        .into_iter()
        .filter(|setting| setting.tier == "namespaces")
        .map(Host::new)
    {
        host.manifest = "[workspace]\nmode = \"copy\"\n".into();
        test(host);
    }
}

fn plant(host: &Host, files: &[&str]) {
    for file in files {
        host.write(&format!("project/{file}"), "old\n");
    }
}

#[test]
fn changes_are_told_from_what_was_merely_touched() {
    each_mode(|host| {
        plant(
            &host,
            &[
                "same",
                "edited",
                "sly",
                "gone",
                "tree/a",
                "tree/deep/b",
                "again/a",
                "again/b",
                "file",
                "folder/a",
                "mode",
            ],
        );
        let observed = host.observe(
            "echo old > same; echo more >> edited; cp -p sly $TMPDIR/was; echo new > sly; touch -r $TMPDIR/was sly
            rm -r gone tree again file folder; mkdir again file; echo old > again/a; echo new > folder; chmod +x mode",
        );
        let expected = json!({"edited": {"text": "old\nmore\n"}, "sly": {"text": "new\n"}, "folder": {"text": "new\n"}, "mode": {"text": "old\n"}});
        assert_eq!(observed["files"], expected);
        assert_eq!(
            observed["deleted"],
            json!([
                "again/b",
                "file",
                "folder/a",
                "gone",
                "tree/a",
                "tree/deep/b"
            ])
        );
    });
}

#[test]
fn nothing_of_one_trial_reaches_the_next() {
    each_mode(|mut host| {
        plant(&host, &["edited", "sly", "gone", "tree/a", "locked/a"]);
        host.write("project/extra.txt", "x");
        let second = ONE_CASE
            .replace(
                "\"a\"",
                "\"b\"\nfiles = { \"new/given\" = \"extra.txt\", edited = \"extra.txt\" }",
            )
            .replace("\"x\"", "\"given\"");
        (host.suite, host.contract) = ("repetitions = 3".into(), format!("{ONE_CASE}{second}"));
        let segments = if host.setting.tier == "off" {
            ""
        } else {
            "./probe segment 77 && echo segment; ./probe segment 77 make"
        };
        let script = format!(
            r#"[ $(cat) = given ] && rm -r new && echo old > edited
            [ "$(cat edited sly gone tree/a locked/a | uniq -c)" = "      5 old" ] || echo content
            find . $HOME $TMPDIR -mindepth 1 | grep -vE '^./(edited|sly|gone|tree|tree/a|locked|locked/a|probe|target.sh)$'
            find . $HOME $TMPDIR -type d ! -perm -700; {segments}
            echo new >> edited; cp -p sly was; echo new > sly; touch -r was sly; rm -r gone tree; ln -s / tree
            mkdir -p a/b $HOME/c $TMPDIR/d; chmod 0 a/b a locked $HOME/c $TMPDIR; echo held"#
        );
        host.run_with(&script, "-j 1").exits(0);
    });
}

#[test]
fn a_project_folder_can_be_renamed() {
    each_mode(|host| {
        plant(&host, &["old/a", "old/deep/b"]);
        let observed =
            host.observe("echo new > old/c; ./probe rename old/deep old/lower; ./probe rename old new; [ ! -e old ]");
        assert_eq!(
            observed["files"],
            json!({"new/a": {"text": "old\n"}, "new/lower/b": {"text": "old\n"}, "new/c": {"text": "new\n"}})
        );
        assert_eq!(observed["deleted"], json!(["old/a", "old/deep/b"]));
    });
}

#[test]
fn a_verify_program_gets_the_workspace_as_the_target_left_it() {
    each_mode(|mut host| {
        plant(&host, &["kept", "gone", "tree/a", "tree/b"]);
        host.write("project/hidden.txt", "hidden\n");
        let check = "[ $(cat kept tree/c link/hidden | tr -d '\\n') = oldnewhidden -a -x tool -a ! -e gone -a ! -e tree/a -a ! -e $HOME/x ]";
        host.contract += &format!(
            "[[verify]]\nid = \"v\"\ncommand = [\"sh\", \"-c\", {check:?}]\neditable = [\"**\"]\nfiles = {{ \"link/hidden\" = \"hidden.txt\" }}"
        );
        let outside = host.path("home");
        host.observe(&format!(
            "rm -r gone tree; mkdir tree; echo new > tree/c; touch tool $HOME/x; chmod +x tool; ln -s {outside} link"
        ));
        assert!(!host.world.path("home/hidden").exists());
    });
}

#[test]
fn git_works_and_tells_neither_answers_nor_the_arm() {
    if crate::skip::without("git") {
        return;
    }
    each_mode(|mut host| {
        host.write("project/answer", "held\n");
        host.contract += PLANTED;
        host.commit();
        let script = "{ git status --porcelain; git diff; git fsck --unreachable; git log --format=%s --name-only; } > $HOME/seen 2>&1
            git show HEAD:answer; echo x > new; git add new; git commit -qm mine && git log --oneline | wc -l >> $HOME/seen; cp $HOME/seen .";
        host.run(script).exits(0).says("1/1 planted");
        for trial in host.evidence() {
            let seen = "Initial commit\n\nanswer\nprobe\ntarget.sh\n2\n";
            assert_eq!(
                trial["observed"]["files"],
                json!({"new": {"text": "x\n"}, "seen": {"text": seen}})
            );
        }
    });
}

#[test]
fn a_planted_edit_gets_past_a_build_cache() {
    each_mode(|mut host| {
        host.write("project/answer", "held\n");
        host.write("project/.gitignore", "build\n");
        // One cache goes by which is newer, as make does; the other by whole seconds and size, as Python's does.
        host.write("project/build/made", "held\n");
        let key = std::os::unix::fs::MetadataExt::mtime(
            &fs::metadata(host.path("project/answer")).unwrap(),
        );
        host.manifest = format!(
            "{}\nprovision = [\"build\"]",
            if host.manifest.is_empty() {
                "[workspace]"
            } else {
                &host.manifest
            }
        );
        host.contract += PLANTED;
        let script = format!(
            "if [ answer -nt build/made -a $(date -r answer +%s) != {key} ]; then cat answer; else cat build/made; fi"
        );
        host.run(&script).exits(0).says("1/1 planted");
    });
}

#[test]
fn odd_names_work_everywhere() {
    if crate::skip::without("git") {
        return;
    }
    const ODD: &str = "a b,c:'d\"\né\\";
    each_mode(|mut host| {
        plant(&host, &[&format!("{ODD}/{ODD}")]);
        host.write(&format!("data/{ODD}/file"), "");
        // Shared memory is another file system than the project's.
        let elsewhere = tempfile::tempdir_in("/dev/shm")
            .or_else(|_| tempfile::tempdir())
            .unwrap();
        fs::set_permissions(
            &elsewhere,
            std::os::unix::fs::PermissionsExt::from_mode(0o777),
        )
        .unwrap();
        symlink(elsewhere.path(), host.path(ODD)).unwrap();
        host.env.push(("TMPDIR", host.path(ODD)));
        host.runner = format!("read = [{}]", json!(host.path(&format!("data/{ODD}"))));
        host.commit();
        let odd = shlex::try_quote(ODD).unwrap();
        let observed = host.observe(&format!(
            "cat {}/{odd}/file; git status --porcelain; echo new >> {odd}/{odd}",
            host.path("data")
        ));
        assert_eq!(
            observed["files"],
            json!({format!("{ODD}/{ODD}"): {"text": "old\nnew\n"}})
        );
    });
}

#[test]
fn toolchains_on_the_path_work_with_a_private_home() {
    each_confined(|mut host| {
        let home = host.path("home");
        let reads = |file: String| format!("#!/bin/sh\ncat {file}\n");
        host.program(
            "home/.pyenv/shims/python",
            &format!("#!/bin/sh\nexec {home}/.pyenv/versions/3/bin/python\n"),
        );
        host.program(
            "home/.pyenv/versions/3/bin/python",
            &reads(host.write("home/.pyenv/versions/3/lib/os.py", "")),
        );
        host.program(
            "home/.nvm/versions/node/v1/lib/node_modules/npm/cli.js",
            &reads(host.write("home/.nvm/versions/node/v1/include/node.h", "")),
        );
        host.program("home/.nvm/versions/node/v1/bin/node", "#!/bin/sh\n");
        symlink(
            "../lib/node_modules/npm/cli.js",
            host.path("home/.nvm/versions/node/v1/bin/npm"),
        )
        .unwrap();
        host.write("home/.rustup/settings.toml", "");
        host.program(
            "home/.cargo/bin/rustup",
            &reads("$RUSTUP_HOME/settings.toml".into()),
        );
        host.program(
            "home/conda/bin/conda",
            &reads(host.write("home/conda/conda-meta/history", "")),
        );
        // An activated environment in the project, whose interpreter is not on the path itself.
        host.write("project/.gitignore", ".venv\n");
        let (settings, library) = (
            host.write("project/.venv/pyvenv.cfg", ""),
            host.write("home/.local/share/uv/3/lib/os.py", ""),
        );
        host.program("project/.venv/bin/activate", "");
        symlink(
            host.program(
                "home/.local/share/uv/3/bin/python3",
                &reads(format!("{settings} {library}")),
            ),
            host.path("project/.venv/bin/python3"),
        )
        .unwrap();
        host.put_on_path(&[
            "home/.pyenv/shims",
            "home/.nvm/versions/node/v1/bin",
            "home/.cargo/bin",
            "home/conda/bin",
            "project/.venv/bin",
        ]);
        let observed = host.observe(&format!(
            "python; npm; rustup; conda; python3; [ $HOME != {home} ]"
        ));
        assert_eq!(denials(&observed), [""; 0]);
    });
}

#[test]
fn the_runners_own_program_works_wherever_it_is() {
    each_confined(|mut host| {
        let (interpreter, neighbour) = (
            host.program("tools/shell", "#!/bin/sh\nexec sh \"$@\"\n"),
            host.write("home/neighbour", "x"),
        );
        let agent = host.program(
            "home/agent",
            &format!("#!{interpreter}\ncat {neighbour} 2>/dev/null || echo held\n"),
        );
        host.command = format!("[{agent:?}]");
        host.run("").exits(0);
        // In the project, it is the workspace's version that runs.
        host.command = format!(
            "[{:?}]",
            host.program("project/answer", "#!/bin/sh\necho held\n")
        );
        host.contract += PLANTED;
        host.run("").exits(0).says("1/1 planted");
    });
}

#[test]
fn home_files_are_copies() {
    each_confined(|mut host| {
        host.write("home/login/deep/token", "first-token");
        host.runner = format!("home = {{ \".tool\" = {:?} }}", host.path("home/login"));
        host.suite += "thresholds = { pass_rate = \">= 1\" }";
        host.observe("grep -q first $HOME/.tool/deep/token; echo changed > $HOME/.tool/deep/token");
        assert_eq!(host.world.read("home/login/deep/token"), "first-token");
    });
}

#[test]
fn terminals_and_shared_memory_work() {
    each_confined(|host| {
        drop(
            host.observe(
                "./probe terminal; ./probe semaphore /lock; echo x > /dev/stderr; touch /dev/shm/trialrun-test",
            ),
        )
    });
    assert!(!std::path::Path::new("/dev/shm/trialrun-test").exists());
}

#[test]
fn a_shim_works_where_its_helpers_may_not_run() {
    each_confined(|mut host| {
        let real = host.program(
            "home/.pyenv/versions/3/bin/python",
            "#!/bin/sh\necho held\n",
        );
        host.program(
            "home/.pyenv/bin/pyenv",
            &format!("#!/bin/sh\necho {real} | cat\n"),
        );
        host.program(
            "home/.pyenv/shims/python",
            "#!/bin/sh\nexec $(pyenv which python)\n",
        );
        host.put_on_path(&["home/.pyenv/shims", "home/.pyenv/bin"]);
        host.command = r#"["python"]"#.into();
        host.suite += "capabilities = { exec = false }";
        host.run("").exits(0);
    });
}
