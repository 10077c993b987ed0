//! The file tree of the `namespaces` tier: an empty root that holds only what the view shows.

use std::{
    collections::BTreeSet,
    ffi::CString,
    fs, io,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
};

use libc::{MS_BIND, MS_NODEV, MS_NOEXEC, MS_NOSUID, MS_RDONLY, MS_REC};

use super::inside;
use crate::sandbox::{
    Sandbox,
    cell::Cell,
    folder,
    keeper::Script,
    view::{DEVICES, View},
};

const HERE: usize = libc::AT_FDCWD as usize;
const READ_ONLY: u64 = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID;
/// The trial has its own of these, so the host's is never mounted there.
const OWN: &[&str] = &["/proc", "/dev", "/tmp", "/trial"];

/// An overlay marks replaced folders with an attribute, and without it would fail in the middle of a trial.
pub fn check_overlay_store(folder: &Path) -> io::Result<()> {
    let (path, name) = (
        CString::new(folder.as_os_str().as_bytes())?,
        c"user.trialrun",
    );
    // SAFETY: both are C strings, and the value is empty.
    if unsafe { libc::setxattr(path.as_ptr(), name.as_ptr(), name.as_ptr().cast(), 0, 0) } != 0 {
        return Err(io::Error::other(
            "the temporary folder's file system cannot hold an overlay",
        ));
    }
    Ok(())
}

struct Tree<'a> {
    script: &'a mut Script,
    point: &'a Path,
    made: BTreeSet<PathBuf>,
    /// Folders of our own, to be made read-only once all is in them.
    blank: Vec<PathBuf>,
}

impl<'a> Tree<'a> {
    fn new(script: &'a mut Script, point: &'a Path) -> Self {
        Self {
            script,
            point,
            made: BTreeSet::from(["/".into()]),
            blank: Vec::new(),
        }
    }

    fn place(&mut self, path: &Path) -> usize {
        self.script.text(self.point.join(inside(path)))
    }

    /// Makes something to mount on. It may well exist already.
    fn make(&mut self, path: &Path, is_folder: bool) {
        if self.made.insert(path.into()) {
            path.parent()
                .into_iter()
                .for_each(|parent| self.make(parent, true));
            let place = self.place(path);
            match is_folder {
                true => self.script.may(libc::SYS_mkdirat, &[HERE, place, 0o755]),
                false => self
                    .script
                    .may(libc::SYS_mknodat, &[HERE, place, libc::S_IFREG as usize]),
            }
        }
    }

    fn link(&mut self, path: &Path, target: &Path) {
        path.parent()
            .into_iter()
            .for_each(|parent| self.make(parent, true));
        let args = [self.script.text(target), HERE, self.place(path)];
        self.script.may(libc::SYS_symlinkat, &args);
    }

    fn mount(&mut self, kind: &str, path: &Path, flags: libc::c_ulong, options: &str) {
        self.make(path, true);
        let name = self.script.text(kind);
        let args = [
            name,
            self.place(path),
            name,
            (flags | MS_NOSUID) as usize,
            self.script.text(options),
        ];
        self.script.must(
            format!("mount {kind} on {}", path.display()),
            libc::SYS_mount,
            &args,
        );
    }

    fn bind(&mut self, source: &Path, path: &Path) {
        self.make(path, source.is_dir());
        let args = [
            self.script.text(source),
            self.place(path),
            0,
            (MS_BIND | MS_REC) as usize,
        ];
        self.script.must(
            format!("mount {}", source.display()),
            libc::SYS_mount,
            &args,
        );
    }

    fn restrict(&mut self, path: &Path, attributes: u64, flags: libc::c_int) {
        let args = [
            HERE,
            self.place(path),
            flags as usize,
            self.script.array(vec![attributes, 0, 0, 0]),
            32,
        ];
        self.script.must(
            format!("make {} read-only (Linux 5.12 can)", path.display()),
            libc::SYS_mount_setattr,
            &args,
        );
    }

    /// Shows or hides, at `path`, what the host has at `source`.
    fn rule(&mut self, source: &Path, path: &Path, shown: bool) {
        if !shown && source.is_dir() {
            self.mount("tmpfs", path, 0, "mode=111");
            self.blank.push(path.into());
        } else if shown || source.exists() {
            // A device on a mount that forbids devices cannot be opened, even by its owner.
            self.bind(if shown { source } else { "/dev/null".as_ref() }, path);
            self.restrict(path, READ_ONLY | libc::MOUNT_ATTR_NODEV, libc::AT_RECURSIVE);
        }
    }

    /// As `rule`, one entry at a time where the folder as a whole would cover the trial's own.
    fn rule_around_own(&mut self, view: &View, path: &Path, shown: bool) {
        if path.starts_with("/proc") || path.starts_with("/trial") || path == Path::new("/dev") {
            return;
        }
        if !OWN.iter().any(|own| Path::new(own).starts_with(path)) {
            return self.rule(path, path, shown);
        }
        for child in folder::names(path)
            .unwrap_or_default()
            .iter()
            .map(|name| path.join(name))
            .filter(|child| view.shows(child))
        {
            match fs::read_link(&child) {
                Ok(target) => self.link(&child, &target),
                Err(_) if child.is_dir() || child.is_file() => {
                    self.rule_around_own(view, &child, true)
                }
                Err(_) => {}
            }
        }
    }

    fn seal(mut self) {
        for path in std::mem::take(&mut self.blank) {
            self.restrict(&path, READ_ONLY, 0);
        }
    }
}

/// Builds all but the workspace at `point`, and brings up loopback.
pub fn root(script: &mut Script, point: &Path, view: &View, cell: &Cell) {
    let mut tree = Tree::new(script, point);
    tree.mount("tmpfs", "/".as_ref(), 0, "mode=755");
    tree.blank.push("/".into());
    tree.make(&cell.seen.work, true);
    // Read-only, since root's files there answer to root's user id alone. It hides the keeper.
    tree.mount(
        "proc",
        "/proc".as_ref(),
        MS_RDONLY | MS_NODEV | MS_NOEXEC,
        "hidepid=ptraceable",
    );
    tree.mount(
        "devpts",
        "/dev/pts".as_ref(),
        MS_NOEXEC,
        "newinstance,ptmxmode=666,mode=600",
    );
    for device in DEVICES
        .iter()
        .map(Path::new)
        .filter(|device| device.exists())
    {
        tree.bind(device, device);
        tree.restrict(device, READ_ONLY, 0);
    }
    let links = [
        ("ptmx", "pts/ptmx"),
        ("fd", "/proc/self/fd"),
        ("stdin", "fd/0"),
        ("stdout", "fd/1"),
        ("stderr", "fd/2"),
    ];
    for (name, target) in links {
        tree.link(&Path::new("/dev").join(name), target.as_ref());
    }
    for (source, path) in cell.host.private().zip(cell.seen.private()) {
        tree.bind(source, path);
    }
    for (path, &shown) in &view.rules {
        tree.rule_around_own(view, path, shown);
    }
    for (path, target) in view.links.iter().filter(|(path, _)| !view.shows(path)) {
        tree.link(path, target);
    }
    tree.seal();

    let socket = crate::sandbox::keeper::FIRST_GIFT;
    let mut request = [0u8; size_of::<libc::ifreq>()];
    request[..2].copy_from_slice(b"lo");
    request[libc::IFNAMSIZ] = libc::IFF_UP as u8;
    let request = script.array(request.into());
    script.must(
        "open a socket",
        libc::SYS_socket,
        &[libc::AF_INET as usize, libc::SOCK_DGRAM as usize],
    );
    script.must(
        "bring up loopback",
        libc::SYS_ioctl,
        &[socket, libc::SIOCSIFFLAGS as usize, request],
    );
}

/// Mounts the workspace, and the provisioned folders in it.
pub fn workspace(point: &Path, view: &View, sandbox: &Sandbox, cell: &Cell) -> io::Result<Script> {
    let (mut script, snapshot) = (Script::default(), &cell.ground.snapshot);
    let here = script.text(cell.path());
    script.must("enter the trial's folder", libc::SYS_chdir, &[here]);
    let mut tree = Tree::new(&mut script, point);
    tree.made.insert(cell.seen.work.clone());
    match sandbox.overlay.as_ref().filter(|_| cell.ground.is_overlay) {
        Some(furniture) => {
            // Links spare quoting the paths, and keep them out of the mount table.
            for (name, target) in [("furniture", furniture), ("project", &snapshot.content)] {
                if !cell.path().join(name).is_symlink() {
                    symlink(target, cell.path().join(name))?;
                }
            }
            // A volatile overlay refuses a state folder that has been used.
            let state = cell.path().join("state");
            folder::remove(&state)?;
            fs::create_dir(state)?;
            let options =
                "lowerdir=furniture:project,upperdir=work,workdir=state,userxattr,volatile";
            tree.mount(
                "overlay",
                &cell.seen.work,
                libc::MS_NOATIME | MS_NODEV,
                options,
            );
        }
        None => tree.bind(&cell.host.work, &cell.seen.work),
    }
    for folder in &snapshot.origin.provision {
        let (source, path) = (
            snapshot.origin.root.join(folder).canonicalize()?,
            cell.seen.work.join(folder),
        );
        tree.rule(&source, &path, view.shows(&source));
        for (below, &shown) in view.below(&source) {
            tree.rule(
                below,
                &path
                    .iter()
                    .chain(below.iter().skip(source.iter().count()))
                    .collect::<PathBuf>(),
                shown,
            );
        }
    }
    tree.seal();
    Ok(script)
}

pub fn unmount(path: &Path) -> Script {
    let mut script = Script::default();
    let path = script.text(path);
    script.must(
        "unmount the workspace",
        libc::SYS_umount2,
        &[path, libc::MNT_DETACH as usize],
    );
    script
}
