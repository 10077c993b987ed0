//! Limits, endings, and that nothing outlives its trial.

use std::{fs, process::Stdio};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};

use super::host::{Host, ONE_CASE, confined, each_confined, each_setting, heard};

/// Counts the processes on this host that `./probe escape PORT` has left running.
fn survivors(port: u16) -> usize {
    let escaped = format!("./probe\0escape\0{port}\0");
    let mut count = 0;
    for process in fs::read_dir("/proc").unwrap().flatten() {
        let command = fs::read(process.path().join("cmdline"));
        if command.is_ok_and(|command| command == escaped.as_bytes()) {
            count += 1;
        }
    }
    count
}

/// Checks that `script` ends in a fault of this class, whose message has `expected` in it.
fn assert_fault_mentions(host: &Host, script: &str, class: &str, expected: &str) {
    let fault = host.fault(script, class);
    let message = fault["message"].as_str().unwrap();
    assert!(message.contains(expected), "{message}");
}

/// Runs `script`, and returns the exit code and the signal that its evidence records.
fn exit_and_signal(host: &Host, script: &str) -> (Value, Value) {
    host.run(script);
    let turn = &host.evidence()[0]["observed"]["turns"][0];
    (turn["exit"].clone(), turn["signal"].clone())
}

/// The escaped process holds a connection, so its arrival proves that it lived and its end that it died.
#[test]
fn a_timeout_kills_the_whole_tree() {
    each_setting(|mut host| {
        let (listener, port) = host.listed_port();
        host.suite += "timeout = \"2s\"";
        let script = format!("./probe escape {port}; trap '' TERM; sleep 600");
        host.fault(&script, "timeout");
        listener.set_nonblocking(true).unwrap();
        let (connection, _) = listener.accept().expect("a child existed");
        heard(&connection);
        assert_eq!(survivors(port), 0);
    });
}

#[test]
fn a_grandchild_that_holds_the_output_open_is_killed_and_not_awaited() {
    each_setting(|mut host| {
        let (_listener, port) = host.listed_port();
        host.observe(&format!("./probe escape {port}"));
        assert_eq!(survivors(port), 0);
    });
}

/// The script ends before the child that it writes to has even started.
#[test]
fn output_that_passes_through_a_child_is_kept() {
    let script = "mkfifo $TMPDIR/out $TMPDIR/err
        forward() { exec <$1; i=0; while [ $i -lt 5000 ]; do i=$((i+1)); done; cat | cat; }
        forward $TMPDIR/out &
        forward $TMPDIR/err >&2 &
        sleep 600 &
        exec >$TMPDIR/out 2>$TMPDIR/err
        echo warning >&2";
    each_setting(|host| {
        let observed = host.observe(script);
        assert_eq!(observed["turns"][0]["stderr"], "warning\n");
    });
}

#[test]
fn a_leftover_that_never_rests_is_killed_and_causes_no_timeout() {
    let mut host = Host::new(confined().remove(0));
    host.suite += "timeout = \"1500ms\"";
    host.observe("while :; do :; done &");
}

/// Sends `signal` to trialrun in the middle of a trial, and checks that no process of the trial stays.
fn assert_nothing_outlives(signal: Signal, exit_code: Option<i32>, leftover_folders: usize) {
    each_setting(|mut host| {
        let (listener, port) = host.listed_port();
        let mut command = host.command(&format!("./probe escape {port}; sleep 600"), "");
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut run = command.spawn().unwrap();
        let _alive = listener.accept().unwrap();

        kill(Pid::from_raw(run.id() as i32), signal).unwrap();
        assert_eq!(run.wait().unwrap().code(), exit_code);
        assert_eq!(host.leftovers().len(), leftover_folders);
        // This run also clears what was left, and gives the other's init process time to finish.
        host.observe("");
        assert!((0..10_000).any(|_| survivors(port) == 0));
    });
}

#[test]
fn nothing_outlives_an_interrupted_run() {
    assert_nothing_outlives(Signal::SIGINT, Some(130), 0);
}

#[test]
fn nothing_outlives_a_closed_terminal() {
    assert_nothing_outlives(Signal::SIGHUP, Some(130), 0);
}

#[test]
fn nothing_outlives_a_killed_run() {
    assert_nothing_outlives(Signal::SIGKILL, None, 1);
}

#[test]
fn a_flood_of_output_is_a_resource_fault() {
    each_setting(|host| {
        assert_fault_mentions(&host, "cat /dev/zero", "resource", "stdout");
        assert_fault_mentions(&host, "cat /dev/zero >&2", "resource", "stderr");
    });
}

#[test]
fn a_large_prompt_may_go_unread_or_be_echoed() {
    each_confined(|mut host| {
        let prompt = "x".repeat(300_000);
        host.contract = ONE_CASE.replace("\"x\"", &format!("\"{prompt}\""));
        host.observe("");
        let observed = host.observe("cat >&2");
        let echoed = observed["turns"][0]["stderr"].as_str().unwrap();
        assert_eq!(echoed.len(), prompt.len());
    });
}

#[test]
fn a_signal_is_no_exit_code_and_a_status_cannot_be_forged() {
    each_confined(|host| {
        let signalled = exit_and_signal(&host, "echo held; kill -TERM $$");
        assert_eq!(signalled, (json!(null), json!(15)));
        let exited = exit_and_signal(&host, "exit 143");
        assert_eq!(exited, (json!(143), json!(null)));
        let forgery = "exec 2>/dev/null
            for fd in 3 4 5 6 7 8 9; do
                head -c 24 /dev/zero >&$fd
                head -c 24 /dev/zero > /proc/$PPID/fd/$fd
            done
            kill -KILL $PPID; exit 7";
        assert_eq!(exit_and_signal(&host, forgery), (json!(7), json!(null)));
    });
}

#[test]
fn memory_is_limited_by_what_is_resident_in_all_processes() {
    each_setting(|mut host| {
        host.suite += "memory = \"48MiB\"\ntimeout = \"60s\"";
        host.observe("./probe reserve 65536");
        let two_halves = "./probe fill 32 & ./probe fill 32";
        assert_fault_mentions(&host, two_halves, "resource", "`memory`");
    });
}

#[test]
fn what_a_target_leaves_is_recorded_but_never_followed_or_awaited() {
    each_setting(|host| {
        let note = host.write("elsewhere/note", "private words");
        let observed = host.observe(&format!(
            "mkfifo fifo $TRIALRUN_REPORT
            ./probe serve socket >/dev/null
            ln -s {note} link
            ln -s {note}/.. folder
            head -c 5000000 /dev/zero > large
            mkdir locked; echo x > locked/file; chmod 0 locked/file locked"
        ));
        let expected = json!({
            "fifo": "special",
            "socket": "special",
            "link": {"link": note},
            "folder": {"link": format!("{note}/..")},
            "large": {"oversize": {"size": 5_000_000}},
            "locked/file": {"text": "x\n"},
        });
        assert_eq!(observed["files"], expected);
    });
}

#[test]
fn a_program_that_cannot_start_is_a_fault() {
    each_setting(|mut host| {
        host.program("project/broken", "#!/no/such/interpreter\n");
        host.command = r#"["./broken"]"#.into();
        assert_fault_mentions(&host, "", "launch", "broken");
    });
}
