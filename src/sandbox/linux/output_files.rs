//! Follows trialrun's own output to the files that it ends up in.

use std::{fs, iter, os::unix::fs::PermissionsExt, path::PathBuf};

use nix::unistd::Pid;

use super::procfs;
use crate::sandbox::files::recursive;

/// A filter is a child of the shell that started trialrun, perhaps through `make` or `cargo run`.
const MOST_GENERATIONS: usize = 4;

pub fn find() -> Vec<PathBuf> {
    let streams = ["/proc/self/fd/1", "/proc/self/fd/2"];
    let mut sinks: Vec<_> = streams.into_iter().flat_map(fs::read_link).collect();
    // A pipe's name is not a path, but such as `pipe:[7]`.
    if sinks.iter().any(|sink| sink.is_relative()) {
        let ancestors = iter::successors(Some(Pid::this()), |&process| procfs::parent_of(process));
        let relatives = ancestors
            .take(MOST_GENERATIONS + 1)
            .flat_map(procfs::children);
        // Children are listed in the order in which they were started, which is that of the pipeline.
        for process in relatives {
            let stdin = fs::read_link(format!("/proc/{process}/fd/0"));
            if stdin.is_ok_and(|stdin| {
                stdin.to_string_lossy().starts_with("pipe:") && sinks.contains(&stdin)
            }) {
                sinks.extend(open_for_writing(process));
            }
        }
    }
    sinks.retain(|sink| sink.is_absolute() && sink.is_file());
    sinks
}

/// The mode of a descriptor's link tells how it was opened.
fn open_for_writing(process: Pid) -> impl Iterator<Item = PathBuf> {
    const OWNER_WRITES: u32 = 0o200;
    recursive::readable_entries(format!("/proc/{process}/fd"))
        .filter(|link| {
            link.metadata()
                .is_ok_and(|link| link.permissions().mode() & OWNER_WRITES != 0)
        })
        .flat_map(|link| fs::read_link(link.path()))
}
