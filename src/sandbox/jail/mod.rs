//! A keeper with one tier's confinement set up around it.

mod filter;
mod mounts;
mod rules;
mod traps;

use std::{
    fs, io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

pub use mounts::check_overlay_store;
use nix::{
    sys::resource::{Resource, getrlimit, setrlimit},
    unistd::{getegid, geteuid},
};
pub use rules::{capability_rules, landlock_version};
pub use traps::{Access, Attribute, Named, Trap};

use super::{
    Sandbox,
    cell::Cell,
    folder::{self, Folder},
    keeper::{FIRST_GIFT, Keeper, Script},
    program::Program,
    view::View,
};
use crate::format::{Confinement, Limits};

/// The limit on open files that trialrun was started with, which programs get back.
static DESCRIPTORS: LazyLock<Option<(u64, u64)>> =
    LazyLock::new(|| getrlimit(Resource::RLIMIT_NOFILE).ok());

/// Each trial in flight takes about a dozen, and the usual soft limit is 1,024.
pub fn allow_many_descriptors() {
    if let Some((_, hard)) = *DESCRIPTORS {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
}

/// The folders that belong to one trial.
#[derive(Clone)]
pub struct Places {
    pub work: PathBuf,
    pub home: PathBuf,
    pub temp: PathBuf,
    pub shared_memory: PathBuf,
}

impl Places {
    pub fn below(folder: &Path) -> Self {
        let [work, home, temp, shared_memory] =
            ["work", "home", "tmp", "shm"].map(|name| folder.join(name));
        Self {
            work,
            home,
            temp,
            shared_memory,
        }
    }

    pub fn mounted() -> Self {
        Self {
            temp: "/tmp".into(),
            shared_memory: "/dev/shm".into(),
            ..Self::below("/trial".as_ref())
        }
    }

    /// All but the workspace.
    pub fn private(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.home, &self.temp, &self.shared_memory].into_iter()
    }
}

pub struct Jail {
    pub tier: Confinement,
    pub view: Arc<View>,
    /// What programs see as `/`.
    pub root: Folder,
    /// Where that is among the keeper's mounts, in the `namespaces` tier.
    pub mount_point: Option<PathBuf>,
    pub seen: Places,
    /// Where the filter hands over system calls.
    pub listener: Option<Arc<OwnedFd>>,
    /// The Landlock rules that stand in for mounts.
    pub rules: Option<Arc<OwnedFd>>,
    /// What mounts need below the temporary folder.
    in_temp: Vec<(PathBuf, u32)>,
    pub keeper: Keeper,
}

impl Jail {
    pub fn new(sandbox: &Sandbox, cell: &Cell, view: Arc<View>) -> io::Result<Self> {
        let tier = sandbox.confinement;
        let rules = (tier == Confinement::Landlock)
            .then(|| rules::view_rules(&view, &cell.host))
            .transpose()?
            .map(Arc::new);
        let (keeper, mount_point) = match tier {
            Confinement::Namespaces => (keeper_in_namespaces()?, Some(cell.path().join("root"))),
            _ => (Keeper::new(0)?, None),
        };
        let (mut script, mut root) = (Script::default(), PathBuf::from("/"));
        if let Some(point) = &mount_point {
            fs::create_dir_all(point)?;
            mounts::root(&mut script, point, &view, cell);
            root = format!("/proc/{}/root", keeper.pid()).into();
            root.extend(point.iter().skip(1));
        }
        let listener = match tier {
            Confinement::Off => None,
            _ => Some(Arc::new(filter::install(&keeper, script, tier)?)),
        };
        let in_temp = if mount_point.is_some() {
            listing(&cell.host.temp)?
        } else {
            Vec::new()
        };
        let (root, seen) = (Folder::open(&root)?, cell.seen.clone());
        Ok(Self {
            tier,
            view,
            root,
            mount_point,
            seen,
            listener,
            rules,
            in_temp,
            keeper,
        })
    }

    /// Puts the workspace in place, and opens it as programs will see it.
    pub fn attach(&self, sandbox: &Sandbox, cell: &Cell) -> io::Result<Folder> {
        if let Some(point) = &self.mount_point {
            self.keeper
                .run(&mounts::workspace(point, &self.view, sandbox, cell)?)?;
        }
        self.work()
    }

    pub fn work(&self) -> io::Result<Folder> {
        Ok(self.root.child(inside(&self.seen.work))?)
    }

    pub fn detach(&self) -> io::Result<()> {
        self.mount_point.as_ref().map_or(Ok(()), |point| {
            self.keeper
                .run(&mounts::unmount(&point.join(inside(&self.seen.work))))
        })
    }

    pub fn mounts_in_temp(&self) -> bool {
        !self.in_temp.is_empty()
    }

    /// False if emptying `temp` is needed, and would take mounts with it.
    pub fn has_bare_temp(&self, temp: &Path) -> bool {
        self.in_temp.is_empty() || listing(temp).is_ok_and(|now| now == self.in_temp)
    }

    /// The steps from a new process to the program. Its gifts are three streams, then `rules` sets of Landlock rules.
    pub fn launch_script(&self, program: &Program, limits: &Limits, rules: usize) -> Script {
        let mut script = Script::default();
        for stream in 0..3 {
            script.must(
                "connect the standard streams",
                libc::SYS_dup3,
                &[FIRST_GIFT + stream, stream],
            );
        }
        script.must("start a session", libc::SYS_setsid, &[]);
        if let Some(point) = &self.mount_point {
            let point = script.text(point);
            script.must("enter the sandbox", libc::SYS_chroot, &[point]);
        }
        let work = script.text(&self.seen.work);
        script.must("enter the workspace", libc::SYS_chdir, &[work]);
        let descriptors = DESCRIPTORS.map(|(soft, hard)| (libc::RLIMIT_NOFILE, [soft, hard]));
        // One byte past the limit on writes is enough for the meter to see that it was broken.
        let fixed = [
            (libc::RLIMIT_CORE, [0; 2]),
            (libc::RLIMIT_FSIZE, [limits.writes.saturating_add(1); 2]),
        ];
        // Only a user namespace counts the trial's tasks apart from the user's. Threads count too, hence the slack.
        let tasks = self
            .mount_point
            .as_ref()
            .map(|_| (libc::RLIMIT_NPROC, [limits.processes.saturating_mul(8); 2]));
        for (resource, limit) in fixed.into_iter().chain(descriptors).chain(tasks) {
            let limit = script.array(limit.into());
            script.may(libc::SYS_prlimit64, &[0, resource as usize, limit]);
        }
        if self.tier != Confinement::Off {
            // With no_new_privs, which the keeper has, not even root's `execve` brings any back.
            const VERSION_3: u32 = 0x2008_0522;
            let (header, none) = (
                script.array(vec![VERSION_3, 0]),
                script.array(vec![0u32; 6]),
            );
            script.must("drop capabilities", libc::SYS_capset, &[header, none]);
        }
        for rules in 0..rules {
            script.must(
                "apply Landlock rules",
                libc::SYS_landlock_restrict_self,
                &[FIRST_GIFT + 3 + rules],
            );
        }
        script.may(
            libc::SYS_prctl,
            &[libc::PR_SET_PDEATHSIG as usize, libc::SIGKILL as usize],
        );
        let none = script.array(vec![0u64]);
        script.must(
            "unblock signals",
            libc::SYS_rt_sigprocmask,
            &[libc::SIG_SETMASK as usize, none, 0, 8],
        );
        let variables = program
            .env
            .iter()
            .map(|(name, value)| [name.as_os_str(), value].join("=".as_ref()));
        let args = [
            script.text(&program.file),
            script.texts(&program.argv),
            script.texts(variables),
        ];
        script.must(
            format!("start `{}`", program.argv[0]),
            libc::SYS_execve,
            &args,
        );
        script
    }

    /// A TCP socket in the network that programs see, of the kind that suits `address`.
    pub fn socket(&self, address: std::net::SocketAddr) -> io::Result<OwnedFd> {
        let family = if address.is_ipv4() {
            libc::AF_INET
        } else {
            libc::AF_INET6
        };
        let mut script = Script::default();
        script.must(
            "open a socket",
            libc::SYS_socket,
            &[family as usize, libc::SOCK_STREAM as usize],
        );
        self.keeper.fetch(&script)
    }
}

/// An absolute path, as seen from `/`.
pub fn inside(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

fn listing(folder: &Path) -> io::Result<Vec<(PathBuf, u32)>> {
    let mut found = Vec::new();
    folder::visit(folder, &mut |path, metadata| {
        found.push((path.into(), super::stamp::Stamp::of(metadata).mode));
        Ok(())
    })?;
    found.sort();
    Ok(found)
}

fn keeper_in_namespaces() -> io::Result<Keeper> {
    use libc::{CLONE_NEWIPC, CLONE_NEWNET, CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWUSER};
    let unavailable = |error| io::Error::other(format!("user namespaces are unavailable: {error}"));
    let keeper =
        Keeper::new(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC)
            .map_err(unavailable)?;
    let write =
        |file: &str, text: String| fs::write(format!("/proc/{}/{file}", keeper.pid()), text);
    write("setgroups", "deny".into()).map_err(unavailable)?;
    for (file, id) in [
        ("uid_map", geteuid().as_raw()),
        ("gid_map", getegid().as_raw()),
    ] {
        // Root maps everyone if it may, so that it can mount a project below another user's home.
        let everyone = geteuid().is_root() && write(file, format!("0 0 {}", u32::MAX)).is_ok();
        if !everyone {
            write(file, format!("{id} {id} 1")).map_err(unavailable)?;
        }
    }
    Ok(keeper)
}
