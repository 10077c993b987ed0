//! Changes to a file's mode, owner and times, which Landlock does not govern.

use std::{fs, path::Path};

use nix::{
    Result,
    errno::Errno,
    fcntl::{AT_FDCWD, OFlag, open},
    sys::{
        stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, utimensat},
        time::TimeSpec,
    },
    unistd::{getegid, geteuid},
};

use super::{
    Hearing,
    call::{Answer, Call},
    files::is_routine,
    paths,
};
use crate::{
    format::Confinement,
    sandbox::{
        folder::held,
        jail::{Attribute, Named, inside},
    },
};

impl Hearing<'_> {
    pub(super) fn attribute(
        &mut self,
        call: &Call,
        attribute: Attribute,
        named: Named,
        value: usize,
        flags: Option<usize>,
    ) -> Result<Answer> {
        self.record.wrote = true;
        let follow = flags.is_none_or(|flags| call.int(flags) & libc::AT_SYMLINK_NOFOLLOW == 0);
        if self.jail.tier == Confinement::Namespaces && self.record.writable.is_none() {
            // Read-only mounts see to it.
            let _ = self
                .locate(call, named, follow)
                .map(|path| self.check_write(&path));
            return Ok(Answer::Proceed);
        }
        let written = named
            .1
            .map(|position| call.path(position))
            .transpose()?
            .filter(|path| path != Path::new(""));
        let file = match (written, named.0) {
            (Some(path), folder) => self
                .jail
                .root
                .handle(inside(&self.locate_path(call, folder, &path, follow)?))?,
            (None, Some(descriptor)) => {
                let link = call.process().join(format!("fd/{}", call.int(descriptor)));
                open(&link, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())
                    .map_err(|_| Errno::EBADF)?
            }
            (None, None) => return Err(Errno::ENOENT),
        };
        call.still_waits()?;
        // What counts is the file that is held, wherever the path may lead by now.
        let path = paths::as_seen(
            self.jail,
            fs::read_link(held(&file)).map_err(|_| Errno::EBADF)?,
        );
        let is_nameless = path.is_relative()
            || path
                .to_str()
                .is_some_and(|path| path.starts_with("/memfd:"));
        if !is_nameless && !self.is_writable(&path) {
            self.check_write(&path);
            return if is_routine(&path) && path.starts_with("/dev") {
                Ok(Answer::Done)
            } else {
                Err(Errno::EPERM)
            };
        }
        match attribute {
            Attribute::Mode => fchmodat(
                AT_FDCWD,
                &held(&file),
                Mode::from_bits_truncate(call.int(value) as u32),
                FchmodatFlags::FollowSymlink,
            ),
            // Its files are its own already, and it may give none away.
            Attribute::Owner => {
                let keeps =
                    |position, own: u32| [u32::MAX, own].contains(&(call.int(position) as u32));
                if keeps(value, geteuid().as_raw()) && keeps(value + 1, getegid().as_raw()) {
                    Ok(())
                } else {
                    Err(Errno::EPERM)
                }
            }
            Attribute::Times => {
                let [accessed, modified] = times(call, call.args[value])?;
                utimensat(
                    AT_FDCWD,
                    &held(&file),
                    &accessed,
                    &modified,
                    UtimensatFlags::FollowSymlink,
                )
            }
        }
        .map(|()| Answer::Done)
    }
}

fn times(call: &Call, address: u64) -> Result<[TimeSpec; 2]> {
    if address == 0 {
        return Ok([TimeSpec::UTIME_NOW; 2]);
    }
    let bytes = call.read(address, 32)?;
    let number = |index: usize| i64::from_ne_bytes(bytes.as_chunks().0[index]);
    Ok([
        TimeSpec::new(number(0), number(1)),
        TimeSpec::new(number(2), number(3)),
    ])
}
