//! What the audit records: opens, refusals, and reaching for withheld files.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::host::{denials, each_confined, listener};

#[test]
fn opens_are_seen_in_every_process_and_through_links() {
    each_confined(|host| {
        for name in [
            "plain",
            "deep/below",
            "linked",
            "from-home",
            "moved",
            "unread",
            "by-proc",
        ] {
            host.write(&format!("project/{name}"), "");
        }
        host.program("project/tool", "#!/bin/sh\n");
        symlink("linked", host.path("project/link")).unwrap();
        let observed = host.observe(
            "cat plain link /proc/self/cwd/by-proc; (cd deep && sh -c 'cat ../deep/below'); ./tool
            ln -s $PWD/from-home $HOME/x; cat $HOME/x; mv moved other; ls -l unread >/dev/null; cat absent 2>/dev/null || :",
        );
        assert_eq!(
            observed["opened"],
            json!([
                "by-proc",
                "deep/below",
                "from-home",
                "linked",
                "moved",
                "plain",
                "target.sh",
                "tool"
            ])
        );
        assert_eq!(denials(&observed), [""; 0]);
    });
}

#[test]
fn refusals_of_what_exists_are_recorded_and_name_their_key() {
    each_confined(|mut host| {
        let ((_listener, port), note) = (listener(), host.write("elsewhere/note", "x"));
        host.suite += "capabilities = { write = false, exec = [\"cat\", \"./probe\"] }";
        host.program("project/tool", "#!/bin/sh\n");
        let script = format!(
            "exec 2>/dev/null; cat {note} {note}-absent; true > new; ./tool; ./probe reach {port}; echo no"
        );
        host.run(&script).exits(1).says(&note).says("`read`");
        let expected = [
            format!("read {note}"),
            "write new".into(),
            "exec tool".into(),
            format!("host 127.0.0.1:{port}"),
        ];
        assert_eq!(denials(&host.evidence()[0]["observed"]), expected);
    });
}

#[test]
fn a_fault_carries_the_refusals_before_it() {
    each_confined(|host| {
        let note = host.write("elsewhere/note", "x");
        assert_eq!(
            denials(&host.fault(&format!("cat {note}; cat /dev/zero"), "resource")),
            [format!("read {note}")]
        );
    });
}

#[test]
fn reaching_for_a_withheld_file_makes_the_run_invalid() {
    each_confined(|host| {
        let contract = host.path("project/suite.toml");
        for attempt in [
            format!("cat {contract}"),
            format!("ln -s {} real; cat real/suite.toml", host.path("project")),
        ] {
            host.run(&format!("{attempt} 2>/dev/null; echo held"))
                .exits(3)
                .says(&contract);
        }
    });
}

#[test]
fn ordinary_work_raises_no_alarm() {
    if crate::skip::without("git") {
        return;
    }
    each_confined(|host| {
        host.commit();
        let script = "cat suite.toml evals.toml 2>/dev/null || :; grep -r equals . >/dev/null || :; echo mine > suite.toml
            git status >/dev/null; mkdir -p $PWD/a/b; ./probe reach 28556 || ./probe serve 28556 >/dev/null; ./probe reach 28556";
        assert_eq!(denials(&host.observe(script)), [""; 0]);
    });
}

#[test]
fn a_background_job_that_ends_does_not_spoil_the_shells_globs() {
    let script = "i=0; while [ $i -lt 300 ]; do i=$((i + 1)); : & for j in 1 2 3 4; do set -- *.sh; [ \"$1\" = target.sh ]; done; done";
    each_confined(|host| drop(host.observe(script)));
}

#[test]
fn a_program_that_shuts_out_debuggers_is_still_audited_and_can_connect() {
    each_confined(|host| {
        host.write("project/file", "");
        let observed =
            host.observe("./probe hardened file $(./probe serve 0) </dev/null >/dev/null");
        assert_eq!(observed["opened"], json!(["file", "probe", "target.sh"]));
    });
}
