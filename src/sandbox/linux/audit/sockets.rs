//! Makes sockets for a trial, and gets hold of those that its calls are about.
//!
//! A datagram socket could send anywhere, so in its place a trial gets one that has connections. That serves the two
//! things that most programs want one for: asking about the network's interfaces, and talking within a pair.

use std::{
    net::SocketAddr,
    os::fd::{AsRawFd, OwnedFd},
};

use nix::{
    Result,
    errno::Errno,
    sys::{
        socket::{self, AddressFamily, SockFlag, SockType, UnixAddr},
        stat::fstat,
    },
};

use super::{
    address::local_address,
    call::{CallAnswer, TrappedCall},
    context::AuditContext,
};
use crate::{
    format::KernelFeature,
    sandbox::linux::{
        jail::Jail,
        socket_table::{IssuedSocket, SOCKET_TYPE_BITS, SocketAccess},
        tcp_table,
    },
};

/// The filter has checked the family, the type and the protocol.
pub fn make(context: &mut AuditContext, call: &TrappedCall) -> Result<CallAnswer> {
    let family = AddressFamily::from_i32(call.int_arg(0)).ok_or(Errno::EAFNOSUPPORT)?;
    let wanted = SockType::try_from(call.int_arg(1) & SOCKET_TYPE_BITS)?;
    let kind = match (family, wanted) {
        (AddressFamily::Unix, SockType::Datagram) => {
            return Err(context.refuse(KernelFeature::UnixDatagrams));
        }
        (_, SockType::Datagram) => SockType::Stream,
        _ => wanted,
    };
    let file = socket::socket(family, kind, own_flags(call), None)?;
    let issued = match wanted {
        SockType::Datagram => IssuedSocket::UdpStandIn,
        _ => IssuedSocket::Held(duplicate(&file)?),
    };
    let mut table = context.jail.sockets();
    if table.is_due_for_sweep() {
        table.sweep(context.jail.init.pid());
    }
    table.insert(fstat(&file)?.st_ino, issued);
    let flags = call.int_arg(1);
    Ok(CallAnswer::Opened { file, flags })
}

/// Answers the call for a pair of datagram sockets, with a pair that keeps messages apart as those do.
pub fn make_pair(call: &TrappedCall) -> Result<CallAnswer> {
    let (first, second) = socket::socketpair(
        AddressFamily::Unix,
        SockType::SeqPacket,
        None,
        own_flags(call),
    )?;
    let mut numbers = Vec::new();
    for end in [first, second] {
        // They belong to the host's network. One that has a name cannot take another there.
        socket::bind(end.as_raw_fd(), &UnixAddr::new_unnamed())?;
        numbers.extend(call.give_descriptor(&end, call.int_arg(1))?.to_ne_bytes());
    }
    call.write(call.pointer_arg(3), &numbers)?;
    Ok(CallAnswer::Done)
}

/// The flags for trialrun's own descriptor of a socket that the call asks for.
fn own_flags(call: &TrappedCall) -> SockFlag {
    SockFlag::from_bits_truncate(call.int_arg(1)) | SockFlag::SOCK_CLOEXEC
}

fn duplicate(socket: &OwnedFd) -> Result<OwnedFd> {
    socket.try_clone().map_err(|_| Errno::EMFILE)
}

pub fn is_udp(jail: &Jail, call: &TrappedCall) -> bool {
    let table = jail.sockets();
    if table.is_empty() {
        return false;
    }
    let issued = call.socket_inode().ok().and_then(|inode| table.get(inode));
    matches!(issued, Some(IssuedSocket::UdpStandIn))
}

/// Gets a descriptor for the socket that a call is about. Returns `None` if that is connected or listens, and the audit
/// has let go of it.
pub fn hold(jail: &Jail, call: &TrappedCall) -> Result<Option<OwnedFd>> {
    if jail.socket_access == SocketAccess::Duplicate {
        return call.duplicate_descriptor(call.int_arg(0)).map(Some);
    }
    match jail.sockets().get(call.socket_inode()?) {
        Some(IssuedSocket::Held(socket)) => duplicate(socket).map(Some),
        _ => Ok(None),
    }
}

pub fn listens_already(jail: &Jail, call: &TrappedCall) -> Result<bool> {
    let table = jail.sockets();
    Ok(matches!(
        table.get(call.socket_inode()?),
        Some(IssuedSocket::Listening(_))
    ))
}

/// Lets go of a socket that is about to listen.
pub fn note_listening(jail: &Jail, socket: &OwnedFd) -> Result<()> {
    if jail.socket_access == SocketAccess::Issue {
        let listening = IssuedSocket::Listening(local_address(socket));
        jail.sockets().insert(fstat(socket)?.st_ino, listening);
    }
    Ok(())
}

/// Finds the host's address that the socket of a call is bound to.
pub fn real_address(jail: &Jail, call: &TrappedCall) -> Option<SocketAddr> {
    if let Some(socket) = hold(jail, call).ok()? {
        return local_address(&socket);
    }
    let inode = call.socket_inode().ok()?;
    match jail.sockets().get(inode) {
        Some(IssuedSocket::Listening(address)) => *address,
        Some(_) => None,
        // The audit has never had a socket that was accepted, and has let go of one that is connected.
        None => tcp_table::local_address(inode),
    }
}
