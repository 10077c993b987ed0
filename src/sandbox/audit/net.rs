//! Decides where a trial's sockets may bind and connect.

use std::{
    ffi::OsStr,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::PathBuf,
    thread,
};

use nix::{
    Result,
    errno::Errno,
    fcntl::{FcntlArg, fcntl},
    sys::socket::{
        self, SockaddrLike, SockaddrStorage, UnixAddr, getsockname, getsockopt, sockopt,
    },
};

use super::{
    Audit, Hearing,
    call::{Answer, Call},
    files::is_routine,
};
use crate::{
    digest::Digest,
    format::{Confinement, DenialKind},
    sandbox::{
        egress::loopback_addresses,
        folder::held,
        jail::{Jail, inside},
        lock,
    },
};

enum Address {
    Internet(SocketAddr),
    File(PathBuf),
    Abstract(Vec<u8>),
    /// Netlink, no name, or the request to disconnect.
    Other,
}

fn internet(address: &SockaddrStorage) -> Option<SocketAddr> {
    let v4 = address
        .as_sockaddr_in()
        .map(|v4| SocketAddr::V4((*v4).into()));
    v4.or_else(|| {
        address
            .as_sockaddr_in6()
            .map(|v6| SocketAddr::V6((*v6).into()))
    })
}

fn local_address(socket: &OwnedFd) -> Option<SocketAddr> {
    internet(&getsockname(socket.as_raw_fd()).ok()?)
}

/// The address that `bind` or `connect` was given, understood and as it is.
fn address(call: &Call) -> Result<(Address, Vec<u8>)> {
    let length = usize::try_from(call.int(2))
        .ok()
        .filter(|length| (2..=128).contains(length))
        .ok_or(Errno::EINVAL)?;
    let bytes = call.read(call.args[1], length)?;
    let at = |ip: Option<IpAddr>| {
        ip.map(|ip| Address::Internet((ip, u16::from_be_bytes([bytes[2], bytes[3]])).into()))
    };
    let address = match (
        i32::from(u16::from_ne_bytes([bytes[0], bytes[1]])),
        &bytes[2..],
    ) {
        (libc::AF_INET, _) => at(bytes
            .get(4..)
            .and_then(<[u8]>::first_chunk::<4>)
            .map(|ip| (*ip).into())),
        (libc::AF_INET6, _) => at(bytes
            .get(8..)
            .and_then(<[u8]>::first_chunk::<16>)
            .map(|ip| (*ip).into())),
        (libc::AF_UNIX, [0, name @ ..]) => Some(Address::Abstract(name.into())),
        (libc::AF_UNIX, path @ [_, ..]) => path
            .split(|&byte| byte == 0)
            .next()
            .map(|path| Address::File(OsStr::from_bytes(path).into())),
        _ => Some(Address::Other),
    };
    Ok((address.ok_or(Errno::EINVAL)?, bytes))
}

fn bytes_of(address: &impl SockaddrLike) -> Vec<u8> {
    // SAFETY: an address is that many initialised bytes.
    unsafe { std::slice::from_raw_parts(address.as_ptr().cast(), address.len() as usize) }.to_vec()
}

/// `address` in the form that a socket takes which was given `like`.
fn in_family_of(like: SocketAddr, address: SocketAddr) -> Option<SocketAddr> {
    let ip = match (like, address.ip().to_canonical()) {
        (SocketAddr::V6(_), IpAddr::V4(ip)) => ip.to_ipv6_mapped().into(),
        (SocketAddr::V4(_), IpAddr::V6(_)) => return None,
        (_, ip) => ip,
    };
    Some((ip, address.port()).into())
}

fn is_local(address: SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    ip.is_loopback() || ip.is_unspecified()
}

impl Hearing<'_> {
    fn shares_host(&self) -> bool {
        self.jail.tier == Confinement::Landlock
    }

    /// On the host's network an abstract name stands for one that no other trial can ask for.
    fn private_name(&self, name: &[u8]) -> Result<UnixAddr> {
        UnixAddr::new_abstract(
            Digest::of([&self.jail.keeper.pass().to_ne_bytes(), name].concat())
                .hex()
                .as_bytes(),
        )
    }

    pub(super) fn connect(&mut self, call: &Call) -> Result<Answer> {
        let (address, given) = address(call)?;
        let (destination, file) = match address {
            Address::Internet(address) => {
                (bytes_of(&SockaddrStorage::from(self.route(address)?)), None)
            }
            Address::Abstract(name) if self.shares_host() => {
                (bytes_of(&self.private_name(&name)?), None)
            }
            Address::Abstract(_) | Address::Other => (given, None),
            Address::File(path) => {
                let path = self.locate_path(call, None, &path, true)?;
                if !self.is_own(&path, false)
                    || !self
                        .jail
                        .seen
                        .private()
                        .any(|place| path.starts_with(place))
                        && !self.is_writable(&path)
                {
                    if path.canonicalize().is_ok_and(|real| !is_routine(&real)) {
                        self.record
                            .deny(DenialKind::Host, path.to_string_lossy().into());
                    }
                    return Err(Errno::ENOENT);
                }
                let file = self.jail.root.handle(inside(&path))?;
                (bytes_of(&UnixAddr::new(&held(&file))?), Some(file))
            }
        };
        let socket = call.borrow(call.int(0))?;
        let waits = fcntl(&socket, FcntlArg::F_GETFL)? & libc::O_NONBLOCK == 0;
        let connect = move || {
            let _held = file;
            // SAFETY: the address is that many bytes.
            let result = unsafe {
                libc::connect(
                    socket.as_raw_fd(),
                    destination.as_ptr().cast(),
                    destination.len() as u32,
                )
            };
            Errno::result(result).map(|_| Answer::Done)
        };
        if !waits {
            return connect();
        }
        // The listener may first have to make calls of its own.
        let call = call.clone();
        thread::Builder::new()
            .spawn(move || call.answer(connect()))
            .map(|_| Answer::Later)
            .map_err(|_| Errno::EAGAIN)
    }

    fn route(&mut self, address: SocketAddr) -> Result<SocketAddr> {
        let (ip, port) = (address.ip().to_canonical(), address.port());
        if !is_local(address) {
            // Only the proxy looks names up, so the name that was wanted is never seen here.
            self.record.deny(
                DenialKind::Host,
                if port == 53 {
                    "a host by name".into()
                } else {
                    SocketAddr::new(ip, port).to_string()
                },
            );
            return Err(Errno::ENETUNREACH);
        }
        self.record.wore_jail |= !self.shares_host();
        let listed: Vec<_> = self
            .audit
            .egress
            .iter()
            .filter(|endpoint| endpoint.port == port)
            .flat_map(loopback_addresses)
            .collect();
        let is_proxy = self.record.ports.proxy == Some(port);
        let mut own = self.record.ports.find(port);
        if listed.is_empty() && own.is_empty() && !is_proxy && port != 53 {
            self.record.ports.note_attempt(address);
        }
        if !self.shares_host()
            || own.is_empty() && (listed.contains(&ip) || is_proxy && ip == Ipv4Addr::LOCALHOST)
        {
            return Ok(address);
        }
        own.sort_by_key(|real| real.ip().to_canonical() != ip);
        own.into_iter()
            .find_map(|real| in_family_of(address, real))
            .ok_or(Errno::ECONNREFUSED)
    }

    pub(super) fn bind(&mut self, call: &Call) -> Result<Answer> {
        self.record.wrote = true;
        self.record.wore_jail |= !self.shares_host();
        match address(call)?.0 {
            Address::File(path) => {
                let path = self.locate_path(call, None, &path, false)?;
                self.check_write(&path);
                Ok(Answer::Proceed)
            }
            Address::Abstract(name) if self.shares_host() => socket::bind(
                call.borrow(call.int(0))?.as_raw_fd(),
                &self.private_name(&name)?,
            )
            .map(|()| Answer::Done),
            Address::Internet(address) if self.shares_host() => self
                .bind_free_port(&call.borrow(call.int(0))?, address)
                .map(|()| Answer::Done),
            _ => Ok(Answer::Proceed),
        }
    }

    fn bind_free_port(&mut self, socket: &OwnedFd, asked: SocketAddr) -> Result<()> {
        let ip = match asked.ip().to_canonical() {
            _ if !is_local(asked) => return Err(Errno::EADDRNOTAVAIL),
            ip if ip.is_loopback() => ip,
            IpAddr::V6(_) if getsockopt(socket, sockopt::Ipv6V6Only)? => Ipv6Addr::LOCALHOST.into(),
            _ => Ipv4Addr::LOCALHOST.into(),
        };
        if self
            .record
            .ports
            .find(asked.port())
            .iter()
            .any(|real| real.ip().to_canonical() == ip)
        {
            return Err(Errno::EADDRINUSE);
        }
        let any_port = in_family_of(asked, (ip, 0).into()).ok_or(Errno::EINVAL)?;
        socket::bind(socket.as_raw_fd(), &SockaddrStorage::from(any_port))?;
        self.record.ports.add(
            socket,
            asked.port(),
            local_address(socket).ok_or(Errno::EINVAL)?,
        )
    }

    pub(super) fn listen(&mut self, call: &Call) -> Result<Answer> {
        self.record.wore_jail |= !self.shares_host();
        let socket = call.borrow(call.int(0));
        match socket.as_ref().ok().and_then(local_address) {
            // Left alone, the kernel would pick a port on every interface.
            Some(address) if address.port() == 0 && self.shares_host() => {
                self.bind_free_port(&socket?, address)?
            }
            Some(address) => self.record.ports.served.extend(
                self.record
                    .ports
                    .asked_for(address.port())
                    .or(Some(address.port())),
            ),
            None => {}
        }
        Ok(Answer::Proceed)
    }

    /// Tells a server the port that it asked for.
    pub(super) fn own_address(&self, call: &Call) -> Result<Answer> {
        let socket = (!self.record.ports.is_empty())
            .then(|| call.borrow(call.int(0)).ok())
            .flatten();
        let real = socket.as_ref().and_then(local_address);
        let Some(asked) = real.and_then(|real| {
            Some(SocketAddr::new(
                real.ip(),
                self.record.ports.asked_for(real.port())?,
            ))
        }) else {
            return Ok(Answer::Proceed);
        };
        let (bytes, room) = (
            bytes_of(&SockaddrStorage::from(asked)),
            call.read(call.args[2], 4)?,
        );
        call.write(
            call.args[1],
            &bytes[..bytes
                .len()
                .min(u32::from_ne_bytes(room.as_chunks().0[0]) as usize)],
        )?;
        call.write(call.args[2], &(bytes.len() as u32).to_ne_bytes())
            .map(|()| Answer::Done)
    }
}

impl Audit {
    pub fn allow_proxy(&self, port: u16) {
        lock(&self.record).ports.proxy = Some(port);
    }

    /// Connects to a loopback port of the trial, over IPv4 or else IPv6.
    pub fn connect(&self, jail: &Jail, port: u16) -> io::Result<TcpStream> {
        let addresses = match jail.tier {
            Confinement::Landlock => lock(&self.record).ports.find(port),
            _ => vec![
                (Ipv4Addr::LOCALHOST, port).into(),
                (Ipv6Addr::LOCALHOST, port).into(),
            ],
        };
        let attempt = |address: SocketAddr| {
            let socket = jail.socket(address)?;
            socket::connect(socket.as_raw_fd(), &SockaddrStorage::from(address))?;
            io::Result::Ok(TcpStream::from(socket))
        };
        addresses
            .into_iter()
            .find_map(|address| attempt(address).ok())
            .ok_or_else(|| Errno::ECONNREFUSED.into())
    }
}
