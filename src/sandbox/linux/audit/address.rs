//! Socket addresses: reading them from a call, and converting between their forms.

use std::{
    ffi::OsStr,
    net::{IpAddr, SocketAddr},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

use nix::{
    Result,
    errno::Errno,
    sys::socket::{SockaddrLike, SockaddrStorage, getsockname},
};

use super::call::TrappedCall;

/// What an address stands for.
pub enum SocketTarget<'a> {
    Internet(SocketAddr),
    UnixPath(&'a Path),
    UnixAbstract(&'a [u8]),
    /// Netlink, no name, or the request to disconnect.
    Other,
}

/// The bytes of a C `sockaddr`: two for the family, and then what that family needs.
pub struct EncodedAddress(Vec<u8>);

impl EncodedAddress {
    /// Copies the address in the argument at `position`. Its length is in the next.
    pub fn from_call(call: &TrappedCall, position: usize) -> Result<Self> {
        let length = call.int_arg(position + 1);
        if !(2..=128).contains(&length) {
            return Err(Errno::EINVAL);
        }
        let mut bytes = vec![0; length as usize];
        call.read(call.pointer_arg(position), &mut bytes)?;
        Ok(Self(bytes))
    }

    pub fn of(address: &impl SockaddrLike) -> Self {
        let length = address.len() as usize;
        // SAFETY: an address is that many initialised bytes.
        let bytes = unsafe { std::slice::from_raw_parts(address.as_ptr().cast(), length) };
        Self(bytes.to_vec())
    }

    pub fn internet(address: SocketAddr) -> Self {
        Self::of(&SockaddrStorage::from(address))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Fails if the address is too short for its family.
    pub fn target(&self) -> Result<SocketTarget<'_>> {
        let family = u16::from_ne_bytes(self.field(0)?);
        let ip = match i32::from(family) {
            libc::AF_INET => IpAddr::from(self.field::<4>(4)?),
            libc::AF_INET6 => IpAddr::from(self.field::<16>(8)?),
            libc::AF_UNIX => return Ok(unix_target(&self.0[2..])),
            _ => return Ok(SocketTarget::Other),
        };
        let port = u16::from_be_bytes(self.field(2)?);
        Ok(SocketTarget::Internet(SocketAddr::new(ip, port)))
    }

    fn field<const N: usize>(&self, offset: usize) -> Result<[u8; N]> {
        let bytes = self.0.get(offset..).and_then(<[u8]>::first_chunk);
        bytes.copied().ok_or(Errno::EINVAL)
    }

    pub fn connect(&self, socket: &OwnedFd) -> Result<()> {
        let length = self.0.len() as libc::socklen_t;
        // SAFETY: the address is that many bytes.
        let result = unsafe { libc::connect(socket.as_raw_fd(), self.0.as_ptr().cast(), length) };
        Errno::result(result)?;
        Ok(())
    }
}

fn unix_target(name: &[u8]) -> SocketTarget<'_> {
    match name {
        [] => SocketTarget::Other,
        [0, rest @ ..] => SocketTarget::UnixAbstract(rest),
        _ => {
            let path = name.split(|&byte| byte == 0).next().unwrap_or_default();
            SocketTarget::UnixPath(Path::new(OsStr::from_bytes(path)))
        }
    }
}

/// Returns the address that a socket is bound to, if it is an internet socket.
pub fn local_address(socket: &OwnedFd) -> Option<SocketAddr> {
    let address: SockaddrStorage = getsockname(socket.as_raw_fd()).ok()?;
    if let Some(v4) = address.as_sockaddr_in() {
        return Some(SocketAddr::V4((*v4).into()));
    }
    let v6 = address.as_sockaddr_in6()?;
    Some(SocketAddr::V6((*v6).into()))
}

/// Converts `address` to the family of `model`. An IPv6 address has no IPv4 form.
pub fn in_family_of(model: SocketAddr, address: SocketAddr) -> Option<SocketAddr> {
    let ip = match (model, address.ip().to_canonical()) {
        (SocketAddr::V6(_), IpAddr::V4(ip)) => ip.to_ipv6_mapped().into(),
        (SocketAddr::V4(_), IpAddr::V6(_)) => return None,
        (_, ip) => ip,
    };
    Some(SocketAddr::new(ip, address.port()))
}

/// Whether an address is on loopback, or is the wildcard, which leads there too.
pub fn is_local(address: SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    ip.is_loopback() || ip.is_unspecified()
}
