//! The wording of a fault that an obstacle caused.

use std::path::Path;

use bytesize::ByteSize;

use super::quote::truncate;
use crate::format::{HostResource, KernelFeature, Obstacle};

/// Says what the obstacle is, and how to remove it.
pub fn describe(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::OutsideSignal { signal } => {
            format!("signal {signal} came from outside the trial")
        }
        Obstacle::LeftOut { path } => format!(
            "{path} is ignored or excluded, and so not in the workspace: track it, or add it to `workspace.provision`"
        ),
        Obstacle::HiddenModule { name, place } if place.starts_with('/') => format!(
            "`{name}` is in {place}: list that in the runner's `read`, and name it in its `env`"
        ),
        Obstacle::HiddenModule { name, place } => {
            format!(
                "`{name}` is in {place}, which is ignored or excluded: add that to `workspace.provision`"
            )
        }
        Obstacle::UninstalledModule { name, listed_in } => format!(
            "`{name}` is listed in {listed_in}, and is not installed: install the project's dependencies"
        ),
        Obstacle::UninstalledPackages {
            module,
            packages,
            listed_in,
        } => format!(
            "`{module}` may belong to a package that is listed in {listed_in}, and is not installed ({}): install the \
             project's dependencies",
            truncate(&packages.join(", "))
        ),
        Obstacle::RealProjectFile { path } => format!(
            "it looked for {path} in the real project, as an editable install or an absolute path does, and must use the \
             workspace's: name it by a relative path, as with env = {{ PYTHONPATH = \"src\" }}"
        ),
        Obstacle::UnreadablePath { path } => {
            format!("{path} is outside the workspace: list it in the runner's `read`")
        }
        Obstacle::UnwritablePath { path }
            if Path::new(path).parent() == Some(Path::new("/tmp")) =>
        {
            format!(
                "it tried to write {path}, and only the `namespaces` tier has a private /tmp: let it use TMPDIR"
            )
        }
        Obstacle::UnwritablePath { path } => format!(
            "it tried to write {path}, and a trial may write only in its workspace, HOME and TMPDIR"
        ),
        Obstacle::ProvisionedPath { path } => format!(
            "it tried to write {path}, and installed packages and `workspace.provision` folders are read-only: let it write elsewhere"
        ),
        Obstacle::AbsentScript { path } if path.starts_with("..") => format!(
            "the script `{path}` is outside the workspace: give its absolute path, and list it in the runner's `read`"
        ),
        Obstacle::AbsentScript { path } => {
            format!("the script `{path}` does not exist, or is withheld")
        }
        Obstacle::UnpassedVariable {
            name,
            file: Some(file),
        } => format!(
            "{name} is set in {file}, which is ignored or excluded: give the runner `env_file = \"{file}\"`"
        ),
        Obstacle::UnpassedVariable { name, file: None } => format!(
            "{name} is set here, and the trial was not given it: name it in the runner's `pass_env` or `secrets`"
        ),
        Obstacle::HostLimit { resource, value } => describe_limit(*resource, *value),
        Obstacle::Suspension { ms } => format!("trialrun was suspended for {ms} ms"),
        Obstacle::Unavailable { feature } => describe_feature(*feature).into(),
        Obstacle::LongTempPath { length } => format!(
            "the trial's TMPDIR has {length} characters, and a socket's path may have only 107: set TMPDIR to a shorter \
             folder, or use the `namespaces` tier"
        ),
        Obstacle::WritesLimit { bytes } => format!(
            "no file may grow beyond {}: the suite's `writes` sets the limit",
            ByteSize(*bytes)
        ),
        Obstacle::NoExec => {
            "the temporary folder is mounted `noexec`: set TMPDIR to another".into()
        }
    }
}

fn describe_limit(resource: HostResource, value: u64) -> String {
    let (what, flag) = match resource {
        HostResource::OpenFiles => ("open files", 'n'),
        HostResource::Processes => ("processes", 'u'),
        HostResource::AddressSpace => ("bytes of address space", 'v'),
        HostResource::Data => ("bytes of data", 'd'),
        HostResource::Stack => ("bytes of stack", 's'),
        HostResource::FileSize => ("bytes in a file", 'f'),
        HostResource::CpuTime => ("seconds of CPU time", 't'),
    };
    format!("this host allows only {value} {what}: raise `ulimit -{flag}`")
}

fn describe_feature(feature: KernelFeature) -> &'static str {
    match feature {
        KernelFeature::Namespaces => {
            "it tried to start a sandbox of its own, and a trial cannot make namespaces: turn the program's sandbox off"
        }
        KernelFeature::Udp => "it tried to use UDP, which only the `namespaces` tier allows",
        KernelFeature::UnixDatagrams => {
            "it tried to use a Unix datagram socket, and a trial gets those only as a pair"
        }
        KernelFeature::SystemVIpc => {
            "it tried to use System V IPC or a message queue, which only the `namespaces` tier allows"
        }
        KernelFeature::ExtendedAttributes => {
            "it tried to change a file's extended attributes, which a trial cannot"
        }
    }
}
