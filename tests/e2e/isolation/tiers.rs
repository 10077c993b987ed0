//! Choosing a tier on hosts that lack something, and a host whose disk is full.

use std::{io, os::unix::process::CommandExt, process::Command};

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};

use super::host::{Host, ONE_CASE, confined};
use crate::project::Ran;

fn has(tier: &str) -> bool {
    confined().iter().any(|setting| setting.tier == tier)
}

/// Refuses new user namespaces, as Docker's filter does, and perhaps Landlock too.
fn restricted(mut command: Command, without_landlock: bool) -> Ran {
    let step = |code: u32, k: u32, jt, jf| libc::sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    };
    let mut filter = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0, 0),
        step(
            BPF_JMP | BPF_JEQ,
            libc::SYS_landlock_create_ruleset as u32,
            if without_landlock { 3 } else { 4 },
            0,
        ),
        step(BPF_JMP | BPF_JEQ, libc::SYS_clone as u32, 0, 3),
        step(BPF_LD | BPF_W | BPF_ABS, 16, 0, 0),
        step(BPF_JMP | BPF_JSET, libc::CLONE_NEWUSER as u32, 0, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0),
    ];
    let install = move || {
        let program = libc::sock_fprog {
            len: filter.len() as u16,
            filter: filter.as_mut_ptr(),
        };
        nix::sys::prctl::set_no_new_privs()?;
        // SAFETY: the program outlives the call.
        let result = unsafe {
            libc::prctl(
                libc::PR_SET_SECCOMP,
                libc::SECCOMP_MODE_FILTER,
                &raw const program,
            )
        };
        if result == 0 {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
    };
    // SAFETY: it makes only system calls.
    unsafe { command.pre_exec(install) }
        .output()
        .unwrap()
        .into()
}

#[test]
fn auto_takes_the_best_tier_that_works_and_never_off() {
    for mut setting in confined()
        .into_iter()
        .filter(|setting| setting.tier == "landlock")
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
            restricted(run(), false).exits(0).json()["confinement"],
            "landlock"
        );
        restricted(run(), true)
            .exits(2)
            .says("user namespaces are unavailable")
            .says("Landlock is unavailable");
        restricted(host.trialrun("run --confinement namespaces"), false)
            .exits(2)
            .says("user namespaces are unavailable");
        assert_eq!(
            restricted(host.trialrun("run --confinement off --json -"), true)
                .exits(0)
                .json()["confinement"],
            "off"
        );
        restricted(host.trialrun("doctor"), false)
            .says("user namespaces are unavailable")
            .says("`landlock`");
    }
}

#[test]
fn a_full_disk_is_a_fault_and_finished_trials_survive() {
    if !has("namespaces") {
        return;
    }
    for setting in confined()
        .into_iter()
        .filter(|setting| setting.user.is_none())
    {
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
