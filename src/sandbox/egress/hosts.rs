//! Which hosts and addresses an `egress` list allows.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs},
    time::Duration,
};

use crate::format::Endpoint;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Connects to the first address of `wanted` that the list allows and that answers.
///
/// Fails with `PermissionDenied` if the list allows none. A name that is not listed is not even
/// looked up.
pub fn connect(listed: &[Endpoint], wanted: &Endpoint) -> io::Result<TcpStream> {
    let mut failure = io::Error::from(io::ErrorKind::PermissionDenied);
    if !listed.iter().any(|entry| covers(entry, wanted)) {
        return Err(failure);
    }
    for address in (wanted.host.as_str(), wanted.port).to_socket_addrs()? {
        if !may_reach(listed, address) {
            continue;
        }
        match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
            Ok(stream) => return Ok(stream),
            // Wrapping it keeps a refusal by the system from looking like one by the list.
            Err(error) => failure = io::Error::other(error),
        }
    }
    Err(failure)
}

/// Lists the loopback addresses that an entry names, if any.
pub fn loopback_addresses(entry: &Endpoint) -> Vec<IpAddr> {
    if entry.host == "localhost" {
        return vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    }
    match entry.host.parse::<IpAddr>() {
        Ok(ip) if ip.is_loopback() => vec![ip],
        _ => Vec::new(),
    }
}

/// Whether an entry of the list stands for the host and port that a program asks for.
fn covers(entry: &Endpoint, wanted: &Endpoint) -> bool {
    if entry.port != wanted.port {
        return false;
    }
    let by_wildcard = entry
        .host
        .strip_prefix('*')
        .is_some_and(|suffix| wanted.host.len() > suffix.len() && wanted.host.ends_with(suffix));
    let by_address = wanted.host.parse().is_ok_and(|ip| names_address(entry, ip));
    let as_loopback = wanted.host == "localhost" && !loopback_addresses(entry).is_empty();
    entry.host == wanted.host || by_wildcard || by_address || as_loopback
}

fn names_address(entry: &Endpoint, ip: IpAddr) -> bool {
    let listed = entry.host.parse::<IpAddr>();
    listed.is_ok_and(|listed| listed.to_canonical() == ip.to_canonical())
        || loopback_addresses(entry).contains(&ip)
}

/// Whoever controls a listed name must not be able to point it at the local network.
fn may_reach(listed: &[Endpoint], address: SocketAddr) -> bool {
    let mut on_this_port = listed.iter().filter(|entry| entry.port == address.port());
    is_public(address.ip()) || on_this_port.any(|entry| names_address(entry, address.ip()))
}

fn is_public(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(ip) => is_public_v4(ip),
        IpAddr::V6(ip) => is_public_v6(ip),
    }
}

fn is_public_v4(ip: Ipv4Addr) -> bool {
    // These are "this network", carrier-grade NAT, protocol assignments, benchmarks, and multicast
    // with all above it.
    let is_reserved = matches!(
        ip.octets(),
        [0, ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..]
    );
    !(is_reserved || ip.is_private() || ip.is_loopback() || ip.is_link_local())
}

fn is_public_v6(ip: Ipv6Addr) -> bool {
    match ip.segments() {
        // NAT64 and 6to4 carry an IPv4 address.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4(Ipv4Addr::from((u32::from(high) << 16) | u32::from(low)))
        }
        // Global unicast is 2000::/3.
        [first, ..] => first & 0xe000 == 0x2000,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(host: &str) -> Endpoint {
        Endpoint {
            host: host.into(),
            port: 443,
        }
    }

    fn is_reachable(listed_host: &str, ip: &str) -> bool {
        let address = SocketAddr::new(ip.parse().unwrap(), 443);
        may_reach(&[entry(listed_host)], address)
    }

    #[test]
    fn a_wildcard_covers_only_names_below_it() {
        let wildcard = entry("*.example.test");
        for host in ["a.example.test", "a.b.example.test"] {
            assert!(covers(&wildcard, &entry(host)), "{host}");
        }
        for host in ["example.test", "badexample.test", "a.example.test.other"] {
            assert!(!covers(&wildcard, &entry(host)), "{host}");
        }
        let other_port = Endpoint {
            port: 80,
            ..entry("example.test")
        };
        assert!(!covers(&entry("example.test"), &other_port));
    }

    #[test]
    fn a_private_address_must_itself_be_listed() {
        let v4 = [
            "10.1.2.3",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.1.1",
            "127.0.0.1",
            "0.0.0.0",
            "100.64.0.1",
        ];
        let v6 = [
            "::1",
            "::",
            "fe80::1",
            "fd00::1",
            "::ffff:10.0.0.1",
            "64:ff9b::a00:1",
            "2002:a00:1::",
        ];
        for ip in v4.into_iter().chain(v6) {
            assert!(!is_reachable("example.test", ip), "{ip}");
            assert!(is_reachable(ip, ip), "{ip}");
        }
        assert!(is_reachable("example.test", "203.0.113.7"));
        assert!(is_reachable("example.test", "2001:db8::1"));
        assert!(is_reachable("localhost", "127.0.0.1"));
        assert!(!is_reachable("localhost", "10.1.2.3"));
    }
}
