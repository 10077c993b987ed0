//! What works outside works in a trial, or is a fault that names the refusal.

use crate::{
    blame::{GOOD, ends},
    isolation::host::{Host, each_confined},
    project::Project,
};

#[test]
fn what_runtimes_do_as_a_matter_of_course_works() {
    each_confined(|host| {
        host.observe(
            "./probe life; ./probe pair; ./probe interface; ./probe tmpfile; ./probe terminal",
        );
    });
}

#[track_caller]
fn is_named(host: &Host, script: &str, refusal: &str) {
    host.run(script).exits(2).says(refusal);
}

#[test]
fn a_crash_over_a_refused_feature_is_a_fault_that_names_it() {
    each_confined(|host| {
        is_named(&host, "./probe unshare", "cannot make namespaces");
        is_named(&host, "./probe mailbox", "Unix datagram socket");
        is_named(&host, "./probe attribute target.sh", "extended attributes");
        for (script, refusal) in [
            ("./probe udp 9999", "UDP"),
            ("./probe segment 7 make", "System V IPC"),
            ("mktemp /tmp/x.XXXXXX >/dev/null", "private /tmp"),
        ] {
            if host.setting.tier == "landlock" {
                is_named(&host, script, refusal);
            } else {
                host.observe(script);
            }
        }
    });
}

#[test]
fn a_refusal_that_the_target_got_over_does_not_excuse_its_crash() {
    each_confined(|host| {
        let refused =
            "./probe unshare; ./probe mailbox; ./probe udp 9999; ./probe attribute target.sh";
        for error in [
            "division by zero",
            "upload: file too large",
            "name too long",
        ] {
            host.run(&format!("{refused}; echo {error} >&2; exit 1"))
                .exits(1);
        }
    });
}

#[test]
fn a_nameless_file_past_the_limit_on_writes_is_a_fault() {
    let script = "trap '' XFSZ; exec 3>big; rm big; head -c 3000000 /dev/zero >&3 && echo good";
    ends(
        &Project::shell_with(script, "", "repetitions = 1\nwrites = '1MiB'", GOOD),
        2,
        "`writes` sets the limit",
    );
}

#[test]
fn a_socket_path_that_only_the_trials_tmpdir_makes_too_long_is_a_fault() {
    each_confined(|host| {
        let script = "echo '[7:7:0101/0.1:FATAL:a.cc:1] Socket path too long: '$TMPDIR >&2
                      echo '[8:8:0101/0.2:ERROR:b.cc:2] write: Broken pipe (32)' >&2; exit 1";
        match host.setting.tier {
            "landlock" => is_named(&host, script, "set TMPDIR to a shorter folder"),
            _ => drop(host.run(script).exits(1)),
        }
    });
}
