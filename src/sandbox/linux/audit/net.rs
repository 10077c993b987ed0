//! Decides where a trial's sockets may bind and connect.
//!
//! The audit makes every connection itself, on a duplicate of the caller's socket. Where the trial
//! shares the host's network it binds for the trial too, and translates ports and abstract names so
//! that trials neither collide nor reach each other.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    os::fd::{AsFd, AsRawFd, OwnedFd},
    path::Path,
    sync::{Arc, Mutex},
    thread,
};

use nix::{
    Result,
    errno::Errno,
    fcntl::{FcntlArg, fcntl},
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::{
        socket::{self, SockaddrStorage, UnixAddr, getsockopt, sockopt},
        stat::fstat,
    },
};

use super::{
    address::{EncodedAddress, SocketTarget, in_family_of, is_local, local_address},
    call::{CallAnswer, TrappedCall},
    context::{AuditContext, is_routine},
    paths::FinalLink,
    sockets,
};
use crate::{
    digest::Digest,
    format::{DenialKind, KernelFeature},
    sandbox::{
        audit::PortLog,
        egress::loopback_addresses,
        files::descriptor_path,
        linux::{jail::Jail, socket_table::SocketTable, tcp_table},
        locking::lock,
    },
};

const DNS_PORT: u16 = 53;

/// Sockets leave state in a private network, such as closing connections, that the next trial must not meet.
fn note_network_use(context: &mut AuditContext) {
    if !context.jail.shares_host() {
        context.log.dirtied_enclosure = true;
    }
}

/// On the host's network an abstract name stands for one that no other trial can ask for.
fn private_name(jail: &Jail, name: &[u8]) -> Result<UnixAddr> {
    let secret = jail.init.filter_token().to_ne_bytes();
    let digest = Digest::of([&secret, name].concat());
    UnixAddr::new_abstract(digest.hex().as_bytes())
}

/// A connection that has been allowed, and is yet to be made.
struct AllowedConnection {
    socket: OwnedFd,
    issued: Arc<Mutex<SocketTable>>,
    address: EncodedAddress,
    /// The handle by which `address` names a socket file. It must stay open until the connection is made.
    _socket_file: Option<OwnedFd>,
}

impl AllowedConnection {
    fn make(self) -> Result<CallAnswer> {
        let outcome = self.address.connect(&self.socket);
        // The trial may try again on a socket that was refused.
        if outcome.is_ok() || (outcome == Err(Errno::EINPROGRESS) && !is_hung_up(&self.socket)) {
            lock(&self.issued).forget(fstat(&self.socket)?.st_ino);
        }
        outcome.map(|()| CallAnswer::Done)
    }
}

fn is_hung_up(socket: &OwnedFd) -> bool {
    let mut watched = [PollFd::new(socket.as_fd(), PollFlags::empty())];
    poll(&mut watched, PollTimeout::ZERO).is_ok_and(|ready| ready > 0)
}

pub fn connect(context: &mut AuditContext, call: &TrappedCall) -> Result<CallAnswer> {
    let given = EncodedAddress::from_call(call, 1)?;
    if sockets::is_udp(context.jail, call) {
        return Err(refuse_udp(context, &given));
    }
    let mut socket_file = None;
    let address = match given.target()? {
        SocketTarget::Internet(address) => EncodedAddress::internet(route(context, address)?),
        SocketTarget::UnixAbstract(name) if context.jail.shares_host() => {
            EncodedAddress::of(&private_name(context.jail, name)?)
        }
        SocketTarget::UnixAbstract(_) | SocketTarget::Other => given,
        SocketTarget::UnixPath(path) => {
            let file = socket_file.insert(own_socket_file(context, call, path)?);
            EncodedAddress::of(&UnixAddr::new(&descriptor_path(file))?)
        }
    };
    let connection = AllowedConnection {
        socket: sockets::hold(context.jail, call)?.ok_or(Errno::EISCONN)?,
        issued: context.jail.socket_table.clone(),
        address,
        _socket_file: socket_file,
    };
    if fcntl(&connection.socket, FcntlArg::F_GETFL)? & libc::O_NONBLOCK != 0 {
        return connection.make();
    }
    // The audit must not wait, since the listener may first have to make calls of its own.
    let call = call.clone();
    match thread::Builder::new().spawn(move || call.answer(connection.make())) {
        Ok(_) => Ok(CallAnswer::Later),
        Err(_) => Err(Errno::EAGAIN),
    }
}

/// No promise rests on this: a stand-in for a UDP socket cannot send, whatever the answer.
pub fn send_to(context: &mut AuditContext, call: &TrappedCall) -> Result<CallAnswer> {
    if !sockets::is_udp(context.jail, call) {
        return Ok(CallAnswer::Proceed);
    }
    Err(refuse_udp(context, &EncodedAddress::from_call(call, 4)?))
}

/// Beyond loopback, what a datagram lacks is the network.
fn refuse_udp(context: &mut AuditContext, destination: &EncodedAddress) -> Errno {
    match destination.target() {
        Ok(SocketTarget::Internet(address)) if !is_local(address) => refuse_host(context, address),
        _ => context.refuse(KernelFeature::Udp),
    }
}

fn refuse_host(context: &mut AuditContext, wanted: SocketAddr) -> Errno {
    // Only the proxy looks names up, so the name that was wanted is never seen here.
    let name = match wanted.port() {
        DNS_PORT => "a host by name".to_owned(),
        port => SocketAddr::new(wanted.ip().to_canonical(), port).to_string(),
    };
    context.log.deny(DenialKind::Host, name);
    Errno::ENETUNREACH
}

/// Makes a handle for a socket file, if it is in a place where only the trial can have made it.
fn own_socket_file(context: &mut AuditContext, call: &TrappedCall, path: &Path) -> Result<OwnedFd> {
    let path = context.resolve(call, None, path, FinalLink::Follow)?;
    let mut private_folders = context.jail.dirs.seen.private();
    let is_private = private_folders.any(|folder| path.starts_with(folder));
    if context.is_own(&path) && (is_private || context.is_writable(&path)) {
        return context.jail.handle(&path);
    }
    if path.canonicalize().is_ok_and(|real| !is_routine(&real)) {
        let name = path.to_string_lossy().into_owned();
        context.log.deny(DenialKind::Host, name);
    }
    Err(Errno::ENOENT)
}

/// Finds the real address for one that the trial wants to connect to.
fn route(context: &mut AuditContext, wanted: SocketAddr) -> Result<SocketAddr> {
    let ip = wanted.ip().to_canonical();
    let port = wanted.port();
    if !is_local(wanted) {
        return Err(refuse_host(context, wanted));
    }
    note_network_use(context);
    let entries = context.audit.egress.iter();
    let on_this_port = entries.filter(|entry| entry.port == port);
    let listed: Vec<_> = on_this_port.flat_map(loopback_addresses).collect();
    let is_proxy = context.log.ports.proxy == Some(port);
    let mut own_servers = context.jail.ports().real_addresses(port);
    if listed.is_empty() && own_servers.is_empty() && !is_proxy && port != DNS_PORT {
        note_attempt(&mut context.log.ports, wanted);
    }
    // In a private network, whatever is on loopback is meant for the trial.
    if !context.jail.shares_host() {
        return Ok(wanted);
    }
    let may_reach_host = listed.contains(&ip) || (is_proxy && ip == Ipv4Addr::LOCALHOST);
    if own_servers.is_empty() && may_reach_host {
        return Ok(wanted);
    }
    // A server on the very address comes first, but one on any loopback address will do.
    own_servers.sort_by_key(|real| real.ip().to_canonical() != ip);
    own_servers
        .into_iter()
        .find_map(|real| in_family_of(wanted, real))
        .ok_or(Errno::ECONNREFUSED)
}

/// An attempt counts as refused only if it would have reached something on the host.
fn note_attempt(ports: &mut PortLog, address: SocketAddr) {
    let port = address.port();
    if !ports.served.contains(&port) && !ports.tried.contains_key(&port) {
        let on_host = tcp_table::listens_on(port).then_some(address);
        ports.tried.insert(port, on_host);
    }
}

pub fn bind(context: &mut AuditContext, call: &TrappedCall) -> Result<CallAnswer> {
    // Binding to a path makes a file.
    context.log.may_have_written = true;
    note_network_use(context);
    let jail = context.jail;
    if sockets::is_udp(jail, call) {
        return Err(context.refuse(KernelFeature::Udp));
    }
    // An address is free again once the trial has closed its socket.
    jail.sockets().sweep(jail.init.pid());
    match EncodedAddress::from_call(call, 1)?.target()? {
        SocketTarget::UnixPath(path) => {
            let path = context.resolve(call, None, path, FinalLink::Keep)?;
            context.check_write(&path);
            Ok(CallAnswer::Proceed)
        }
        SocketTarget::UnixAbstract(name) if jail.shares_host() => {
            let socket = sockets::hold(jail, call)?.ok_or(Errno::EINVAL)?;
            socket::bind(socket.as_raw_fd(), &private_name(jail, name)?)?;
            Ok(CallAnswer::Done)
        }
        SocketTarget::Internet(address) if jail.shares_host() => {
            let socket = sockets::hold(jail, call)?.ok_or(Errno::EINVAL)?;
            bind_free_port(jail, &socket, address)?;
            Ok(CallAnswer::Done)
        }
        _ => Ok(CallAnswer::Proceed),
    }
}

/// Binds to a free loopback port of the host, which from then on stands for the `requested` one.
fn bind_free_port(jail: &Jail, socket: &OwnedFd, requested: SocketAddr) -> Result<()> {
    if !is_local(requested) {
        return Err(Errno::EADDRNOTAVAIL);
    }
    let ip = match requested.ip().to_canonical() {
        ip if ip.is_loopback() => ip,
        IpAddr::V6(_) if getsockopt(socket, sockopt::Ipv6V6Only)? => Ipv6Addr::LOCALHOST.into(),
        _ => Ipv4Addr::LOCALHOST.into(),
    };
    let mut ports = jail.ports();
    let taken = ports.real_addresses(requested.port());
    // The kernel refuses a port that is taken, unless both sockets have asked to share it.
    let same = taken.iter().find(|real| real.ip().to_canonical() == ip);
    let port = same.map_or(0, SocketAddr::port);
    let wanted = in_family_of(requested, SocketAddr::new(ip, port)).ok_or(Errno::EINVAL)?;
    socket::bind(socket.as_raw_fd(), &SockaddrStorage::from(wanted))?;
    let real = local_address(socket).ok_or(Errno::EINVAL)?;
    ports.add(socket, requested.port(), real)
}

pub fn listen(context: &mut AuditContext, call: &TrappedCall) -> Result<CallAnswer> {
    note_network_use(context);
    let jail = context.jail;
    let Some(socket) = sockets::hold(jail, call)? else {
        if sockets::listens_already(jail, call)? {
            return Ok(CallAnswer::Proceed);
        }
        return Err(Errno::EINVAL);
    };
    if let Some(address) = local_address(&socket) {
        let port = address.port();
        if port == 0 && jail.shares_host() {
            // Left alone, the kernel would pick a port on every interface.
            bind_free_port(jail, &socket, address)?;
        } else {
            let requested = jail.ports().requested_port(port).unwrap_or(port);
            context.log.ports.served.insert(requested);
        }
    }
    sockets::note_listening(jail, &socket)?;
    Ok(CallAnswer::Proceed)
}

/// Answers `getsockname` with the port that a server asked for, and not the one that it got.
pub fn own_address(jail: &Jail, call: &TrappedCall) -> Result<CallAnswer> {
    let Some(requested) = requested_address(jail, call) else {
        return Ok(CallAnswer::Proceed);
    };
    let encoded = EncodedAddress::internet(requested);
    let bytes = encoded.bytes();
    // As the kernel does, this cuts the address to the caller's room, and tells its full length.
    let length_field = call.pointer_arg(2);
    let room = u32::from_ne_bytes(call.read_array(length_field)?) as usize;
    call.write(call.pointer_arg(1), &bytes[..bytes.len().min(room)])?;
    call.write(length_field, &(bytes.len() as u32).to_ne_bytes())?;
    Ok(CallAnswer::Done)
}

fn requested_address(jail: &Jail, call: &TrappedCall) -> Option<SocketAddr> {
    let ports = jail.ports();
    if ports.is_empty() {
        return None;
    }
    let real = sockets::real_address(jail, call)?;
    let port = ports.requested_port(real.port())?;
    Some(SocketAddr::new(real.ip(), port))
}
