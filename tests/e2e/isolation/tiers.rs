//! Choosing a tier on hosts that lack something, and a host whose disk is full.

use std::{os::unix::process::CommandExt, process::Command};

use super::{
    host::{Host, OFF, ONE_CASE, Setting, confined},
    outer,
};
use crate::project::Ran;

fn has(tier: &str) -> bool {
    confined().iter().any(|setting| setting.tier == tier)
}

fn in_docker(mut command: Command, also_refused: &[libc::c_long]) -> Ran {
    outer::in_docker(&mut command);
    outer::without_calls(&mut command, also_refused);
    command.output().unwrap().into()
}

const LANDLOCK: &[libc::c_long] = &[libc::SYS_landlock_create_ruleset];

#[test]
fn auto_takes_the_best_tier_that_works_and_never_off() {
    for mut setting in confined()
        .into_iter()
        .filter(|setting| setting.tier == "landlock" && !setting.in_docker)
    {
        setting.tier = "auto";
        let host = Host::new(setting);
        let run = || host.command("echo held", "--json -");
        let best = if has("namespaces") {
            "namespaces"
        } else {
            "landlock"
        };
        assert_eq!(
            Ran::from(run().output().unwrap()).exits(0).json()["confinement"],
            best
        );
        assert_eq!(
            in_docker(run(), &[]).exits(0).json()["confinement"],
            "landlock"
        );
        in_docker(run(), LANDLOCK)
            .exits(2)
            .says("user namespaces are unavailable")
            .says("Landlock is unavailable");
        in_docker(host.trialrun("run --confinement namespaces"), &[])
            .exits(2)
            .says("user namespaces are unavailable");
        assert_eq!(
            in_docker(host.trialrun("run --confinement off --json -"), LANDLOCK)
                .exits(0)
                .json()["confinement"],
            "off"
        );
        in_docker(host.trialrun("doctor"), &[])
            .says("user namespaces are unavailable")
            .says("`landlock`");
    }
}

#[test]
fn a_tier_in_which_trials_could_not_connect_is_not_chosen() {
    if !has("landlock") {
        return;
    }
    let host = Host::new(Setting {
        tier: "auto",
        ..OFF
    });
    let script = "./probe serve 8123 >/dev/null && ./probe reach 8123 && echo held";

    let mut command = host.command(script, "--json -");
    outer::without_calls(&mut command, &[libc::SYS_pidfd_getfd]);
    assert_eq!(
        Ran::from(command.output().unwrap()).exits(0).json()["confinement"],
        "landlock"
    );

    for args in ["run", "doctor"] {
        in_docker(host.trialrun(args), &[libc::SYS_process_vm_readv])
            .exits(2)
            .says("process_vm_readv");
        let mut command = host.trialrun(args);
        outer::in_mirrored_wsl(&mut command);
        Ran::from(command.output().unwrap())
            .exits(2)
            .says("mirrored networking");
    }
}

#[test]
fn a_full_disk_is_a_fault_and_finished_trials_survive() {
    if !has("namespaces") {
        return;
    }
    for setting in confined().into_iter().filter(|setting| setting.is_plain()) {
        let mut host = Host::new(setting);
        host.contract += &ONE_CASE
            .replace("\"a\"", "\"b\"")
            .replace("\"x\"", "\"fill\"");
        let mut command = host.command(
            "[ $(cat) = x ] || cat /dev/zero > big 2>/dev/null; [ -s big ] || echo held",
            "-j 1",
        );
        let (temp, user, group) = (
            host.path("tmp"),
            nix::unistd::geteuid(),
            nix::unistd::getegid(),
        );
        let maps = [
            ("setgroups", "deny".into()),
            ("uid_map", format!("{user} {user} 1")),
            ("gid_map", format!("{group} {group} 1")),
        ];
        let maps = maps.map(|(file, text): (_, String)| (format!("/proc/self/{file}"), text));
        let small_disk = move || {
            nix::sched::unshare(
                nix::sched::CloneFlags::CLONE_NEWUSER | nix::sched::CloneFlags::CLONE_NEWNS,
            )?;
            maps.iter()
                .try_for_each(|(file, text)| std::fs::write(file, text))?;
            Ok(nix::mount::mount(
                Some("tmpfs"),
                &*temp,
                Some("tmpfs"),
                nix::mount::MsFlags::empty(),
                Some("size=2m"),
            )?)
        };
        // SAFETY: it makes only system calls; short paths are converted on the stack.
        Ran::from(unsafe { command.pre_exec(small_disk) }.output().unwrap())
            .exits(2)
            .says("is full");
        let evidence = host.evidence();
        assert_eq!(evidence[0]["observed"]["turns"][0]["stdout"], "held\n");
        assert_eq!(evidence[1]["fault"]["class"], "resource");
    }
}
