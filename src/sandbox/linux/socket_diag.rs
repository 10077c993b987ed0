//! Asks the kernel about the host's TCP connections through `sock_diag`, which is many times quicker than `/proc/net`.

use std::{
    net::{IpAddr, SocketAddr},
    os::fd::AsRawFd,
};

use nix::{
    Result,
    errno::Errno,
    sys::socket::{self, AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType},
};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
/// One bit for each TCP state, less `TIME_WAIT` and `LISTEN`.
const CONNECTION_STATES: u32 = 0xfff & !(1 << 6 | 1 << 10);

// The sizes of `nlmsghdr` and `inet_diag_sockid`, and the places of fields in `inet_diag_msg`.
const HEADER_SIZE: usize = 16;
const SOCKET_ID_SIZE: usize = 48;
const PORT_AT: usize = 4;
const ADDRESS_AT: usize = 8;
const INODE_AT: usize = 68;

/// Finds the own address of a connection. Fails on a kernel without `tcp_diag`.
pub fn local_address(inode: u64) -> Result<Option<SocketAddr>> {
    match find(libc::AF_INET, inode)? {
        None => find(libc::AF_INET6, inode),
        found => Ok(found),
    }
}

fn find(family: i32, inode: u64) -> Result<Option<SocketAddr>> {
    let kernel = socket::socket(
        AddressFamily::Netlink,
        SockType::Datagram,
        SockFlag::SOCK_CLOEXEC,
        SockProtocol::NetlinkSockDiag,
    )?;
    socket::send(kernel.as_raw_fd(), &request(family), MsgFlags::empty())?;
    let mut buffer = vec![0; 32 << 10];
    loop {
        let length = socket::recv(kernel.as_raw_fd(), &mut buffer, MsgFlags::empty())?;
        let mut rest = &buffer[..length];
        while !rest.is_empty() {
            let size = u32::from_ne_bytes(field(rest, 0)?) as usize;
            let body = rest.get(HEADER_SIZE..size).ok_or(Errno::EBADMSG)?;
            // Any other message is the last, and holds zero or an error number.
            if u16::from_ne_bytes(field(rest, 4)?) != SOCK_DIAG_BY_FAMILY {
                return match i32::from_ne_bytes(field(body, 0)?) {
                    0 => Ok(None),
                    error => Err(Errno::from_raw(-error)),
                };
            }
            if u64::from(u32::from_ne_bytes(field(body, INODE_AT)?)) == inode {
                return address_in(body, family).map(Some);
            }
            rest = rest.get(size.next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

fn request(family: i32) -> Vec<u8> {
    let mut body = vec![family as u8, libc::IPPROTO_TCP as u8, 0, 0];
    body.extend(CONNECTION_STATES.to_ne_bytes());
    body.extend([0; SOCKET_ID_SIZE]);
    let mut message = ((HEADER_SIZE + body.len()) as u32).to_ne_bytes().to_vec();
    message.extend(SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    message.extend(((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes());
    message.resize(HEADER_SIZE, 0);
    [message, body].concat()
}

fn address_in(body: &[u8], family: i32) -> Result<SocketAddr> {
    let ip = match family {
        libc::AF_INET => IpAddr::from(field::<4>(body, ADDRESS_AT)?),
        _ => IpAddr::from(field::<16>(body, ADDRESS_AT)?),
    };
    Ok(SocketAddr::new(
        ip,
        u16::from_be_bytes(field(body, PORT_AT)?),
    ))
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Result<[u8; N]> {
    let field = bytes.get(at..).and_then(<[u8]>::first_chunk);
    field.copied().ok_or(Errno::EBADMSG)
}
