//! The host's limits that are tight enough to break an ordinary program. Every trial inherits them.

use std::path::Path;

use nix::sys::{
    resource::{RLIM_INFINITY, Resource, getrlimit},
    statvfs::{FsFlags, statvfs},
};

use crate::{
    format::{HostResource, Obstacle},
    sandbox::limits::ORIGINAL_FILE_LIMIT,
};

/// Each limit, with the least value that hosts usually have.
const USUAL_LIMITS: [(HostResource, Resource, u64); 7] = [
    (HostResource::OpenFiles, Resource::RLIMIT_NOFILE, 1024),
    (HostResource::Processes, Resource::RLIMIT_NPROC, 4096),
    (
        HostResource::AddressSpace,
        Resource::RLIMIT_AS,
        RLIM_INFINITY,
    ),
    (HostResource::Data, Resource::RLIMIT_DATA, RLIM_INFINITY),
    (HostResource::Stack, Resource::RLIMIT_STACK, 8 << 20),
    (HostResource::CpuTime, Resource::RLIMIT_CPU, RLIM_INFINITY),
    (
        HostResource::FileSize,
        Resource::RLIMIT_FSIZE,
        RLIM_INFINITY,
    ),
];

/// `work` is the folder on the host that holds the workspace.
pub fn find(work: &Path) -> Vec<Obstacle> {
    let mut found = Vec::new();
    for (resource, kernel_name, usual) in USUAL_LIMITS {
        // trialrun has raised its own limit on open files.
        let limits = match resource {
            HostResource::OpenFiles => *ORIGINAL_FILE_LIMIT,
            _ => getrlimit(kernel_name).ok(),
        };
        if let Some((value, _hard)) = limits
            && value < usual
        {
            found.push(Obstacle::HostLimit { resource, value });
        }
    }
    if statvfs(work).is_ok_and(|disk| disk.flags().contains(FsFlags::ST_NOEXEC)) {
        found.push(Obstacle::NoExec);
    }
    found
}
