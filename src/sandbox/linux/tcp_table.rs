//! The TCP sockets of the host's network, as `/proc/net` lists them.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    net::{IpAddr, SocketAddr},
};

use super::socket_diag;

const TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];

struct TcpSocket {
    local: SocketAddr,
    listens: bool,
    inode: u64,
}

pub fn listens_on(port: u16) -> bool {
    // Listeners come first, so the rest of a table need not be read.
    let listeners = |table| sockets_in(table).take_while(|socket| socket.listens);
    TABLES
        .into_iter()
        .flat_map(listeners)
        .any(|socket| socket.local.port() == port)
}

/// Finds the own address of a connection.
pub fn local_address(inode: u64) -> Option<SocketAddr> {
    if let Ok(address) = socket_diag::local_address(inode) {
        return address;
    }
    let mut sockets = TABLES.into_iter().flat_map(sockets_in);
    Some(sockets.find(|socket| socket.inode == inode)?.local)
}

fn sockets_in(table: &str) -> impl Iterator<Item = TcpSocket> {
    let file = File::open(table).into_iter();
    let rows = file.flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    rows.filter_map(|row| parse_row(&row))
}

fn parse_row(row: &str) -> Option<TcpSocket> {
    const LISTENING: &str = "0A";
    let columns: Vec<_> = row.split_whitespace().collect();
    let [_, local, _, state, _, _, _, _, _, inode, ..] = columns[..] else {
        return None;
    };
    let (ip, port) = local.split_once(':')?;
    Some(TcpSocket {
        local: SocketAddr::new(parse_ip(ip)?, u16::from_str_radix(port, 16).ok()?),
        listens: state == LISTENING,
        inode: inode.parse().ok()?,
    })
}

/// The kernel prints each four bytes of an address as a number in the host's byte order.
fn parse_ip(digits: &str) -> Option<IpAddr> {
    let mut bytes = Vec::new();
    for word in hex::decode(digits).ok()?.as_chunks().0 {
        bytes.extend(u32::from_be_bytes(*word).to_ne_bytes());
    }
    match <[u8; 4]>::try_from(bytes) {
        Ok(v4) => Some(v4.into()),
        Err(bytes) => Some(<[u8; 16]>::try_from(bytes).ok()?.into()),
    }
}
