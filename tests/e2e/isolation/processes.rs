//! Limits, endings, and that nothing outlives its trial.

use std::{
    collections::BTreeMap,
    process::Stdio,
    sync::Arc,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;
use trialrun::{
    format::{FaultClass, Limits},
    layer::Layer,
    policy::{Policy, WorkspaceMode},
    sandbox::{Launch, Sandbox, Snapshot},
};

use super::host::{ONE_CASE, confined, each_confined, each_setting, heard};

/// The escaped process holds a connection, so its arrival proves that it lived and its end that it died.
#[test]
fn a_timeout_kills_the_whole_tree() {
    each_setting(|mut host| {
        let (listener, port) = host.listed_port();
        host.suite += "timeout = \"2s\"";
        host.fault(
            &format!("./probe escape {port}; trap '' TERM; sleep 600"),
            "timeout",
        );
        listener.set_nonblocking(true).unwrap();
        heard(&listener.accept().expect("a child existed").0);
        assert_eq!(survivors(port), 0);
    });
}

fn survivors(port: u16) -> usize {
    let commands = std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    commands
        .filter(|command| *command == format!("./probe\0escape\0{port}\0").as_bytes())
        .count()
}

#[test]
fn a_grandchild_that_holds_the_output_open_is_killed_and_not_awaited() {
    each_setting(|mut host| {
        let (_listener, port) = host.listed_port();
        host.observe(&format!("./probe escape {port}"));
        assert_eq!(survivors(port), 0);
    });
}

#[test]
fn nothing_outlives_an_interrupted_or_killed_run() {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        each_setting(|mut host| {
            let (listener, port) = host.listed_port();
            let mut command = host.command(&format!("./probe escape {port}; sleep 600"), "");
            let mut run = command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            let _alive = listener.accept().unwrap();
            kill(Pid::from_raw(run.id() as i32), signal).unwrap();
            assert_eq!(
                run.wait().unwrap().code(),
                (signal == Signal::SIGINT).then_some(130)
            );
            assert_eq!(
                host.leftovers().len(),
                usize::from(signal == Signal::SIGKILL)
            );
            // This run also clears what was left, and gives the other's keeper time to finish.
            host.observe("");
            assert!((0..10_000).any(|_| survivors(port) == 0));
        });
    }
}

#[test]
fn a_flood_of_output_is_a_resource_fault() {
    each_setting(|host| {
        for (flood, stream) in [("cat /dev/zero", "stdout"), ("cat /dev/zero >&2", "stderr")] {
            assert!(
                host.fault(flood, "resource")["message"]
                    .as_str()
                    .unwrap()
                    .contains(stream)
            );
        }
    });
}

#[test]
fn a_large_prompt_may_go_unread_or_be_echoed() {
    each_confined(|mut host| {
        host.contract = ONE_CASE.replace("\"x\"", &format!("\"{}\"", "x".repeat(300_000)));
        host.observe("");
        assert_eq!(
            host.observe("cat >&2")["turns"][0]["stderr"]
                .as_str()
                .unwrap()
                .len(),
            300_000
        );
    });
}

#[test]
fn a_signal_is_no_exit_code_and_a_status_cannot_be_forged() {
    each_confined(|host| {
        let ending = |script| {
            host.run(script);
            let turn = &host.evidence()[0]["observed"]["turns"][0];
            (turn["exit"].clone(), turn["signal"].clone())
        };
        assert_eq!(ending("echo held; kill -TERM $$"), (json!(null), json!(15)));
        assert_eq!(ending("exit 143"), (json!(143), json!(null)));
        let forgery = "exec 2>/dev/null; for fd in 3 4 5 6 7 8 9; do head -c 24 /dev/zero >&$fd; head -c 24 /dev/zero > /proc/$PPID/fd/$fd; done
            kill -KILL $PPID; exit 7";
        assert_eq!(ending(forgery), (json!(7), json!(null)));
    });
}

#[test]
fn memory_is_limited_by_what_is_resident_in_all_processes() {
    each_setting(|mut host| {
        host.suite += "memory = \"48MiB\"\ntimeout = \"60s\"";
        host.observe("./probe reserve 65536");
        assert!(
            host.fault("./probe fill 32 & ./probe fill 32", "resource")["message"]
                .as_str()
                .unwrap()
                .contains("`memory`")
        );
    });
}

#[test]
fn processes_and_writes_are_limited() {
    for setting in confined()
        .into_iter()
        .filter(|setting| setting.user.is_none())
    {
        let tier = serde_json::from_value(json!(setting.tier)).unwrap();
        let sandbox =
            Sandbox::open(Arc::new(Snapshot::default()), tier, WorkspaceMode::Auto).unwrap();
        let policy = Policy {
            limits: Limits {
                processes: 8,
                writes: 100_000,
                ..Limits::default()
            },
            ..Policy::default()
        };
        let fault = |script: &str| {
            let argv = ["sh", "-c", script].map(String::from).into();
            let launch = Launch {
                argv,
                env: BTreeMap::new(),
                deadline: Instant::now() + Duration::from_secs(60),
            };
            sandbox
                .workspace(&Layer::default(), &policy)
                .unwrap()
                .run(&launch, &[])
                .err()
                .map(|fault| fault.class)
        };
        assert_eq!(
            fault("for i in 1 2 3 4 5 6 7 8 9; do sleep 600 & done; wait"),
            Some(FaultClass::Resource)
        );
        assert_eq!(
            fault("cat /dev/zero > big; echo done"),
            Some(FaultClass::Resource)
        );
        assert_eq!(
            fault("for place in . $HOME $TMPDIR; do head -c 40000 /dev/zero > $place/part; done"),
            Some(FaultClass::Resource)
        );
        assert_eq!(fault("head -c 90000 /dev/zero > fits"), None);
    }
}

#[test]
fn what_a_target_leaves_is_recorded_but_never_followed_or_awaited() {
    each_setting(|host| {
        let note = host.write("elsewhere/note", "private words");
        let observed = host.observe(&format!(
            "mkfifo fifo $TRIALRUN_REPORT; ./probe serve socket >/dev/null; ln -s {note} link; ln -s {note}/.. folder
            head -c 5000000 /dev/zero > large; mkdir locked; echo x > locked/file; chmod 0 locked/file locked"
        ));
        let expected = json!({
            "fifo": "special", "socket": "special", "link": {"link": note}, "folder": {"link": format!("{note}/..")},
            "large": {"oversize": {"size": 5_000_000}}, "locked/file": {"text": "x\n"},
        });
        assert_eq!(observed["files"], expected);
    });
}

#[test]
fn a_program_that_cannot_start_is_a_fault() {
    each_setting(|mut host| {
        host.program("project/broken", "#!/no/such/interpreter\n");
        host.command = r#"["./broken"]"#.into();
        assert!(
            host.fault("", "launch")["message"]
                .as_str()
                .unwrap()
                .contains("broken")
        );
    });
}
