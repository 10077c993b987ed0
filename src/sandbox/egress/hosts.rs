//! Which hosts and addresses an `egress` list allows.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs},
    time::Duration,
};

use crate::policy::Endpoint;

const PATIENCE: Duration = Duration::from_secs(15);

/// The loopback addresses that an entry names, if any.
pub fn loopback_addresses(endpoint: &Endpoint) -> Vec<IpAddr> {
    match endpoint.host.parse::<IpAddr>() {
        Ok(ip) if ip.is_loopback() => vec![ip],
        _ if endpoint.host == "localhost" => {
            vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
        }
        _ => Vec::new(),
    }
}

fn names(entry: &Endpoint, wanted: &Endpoint) -> bool {
    let by_wildcard = entry
        .host
        .strip_prefix('*')
        .is_some_and(|suffix| wanted.host.len() > suffix.len() && wanted.host.ends_with(suffix));
    let by_address = wanted.host.parse().is_ok_and(|ip| is_address(entry, ip));
    let as_loopback = wanted.host == "localhost" && !loopback_addresses(entry).is_empty();
    entry.port == wanted.port
        && (entry.host == wanted.host || by_wildcard || by_address || as_loopback)
}

fn is_address(entry: &Endpoint, ip: IpAddr) -> bool {
    entry.host.parse::<IpAddr>().map(|own| own.to_canonical()) == Ok(ip.to_canonical())
        || loopback_addresses(entry).contains(&ip)
}

fn is_public(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(ip) => {
            let reserved = matches!(
                ip.octets(),
                [0, ..]
                    | [100, 64..128, ..]
                    | [192, 0, 0, _]
                    | [198, 18 | 19, ..]
                    | [224..=255, ..]
            );
            !(reserved || ip.is_private() || ip.is_loopback() || ip.is_link_local())
        }
        IpAddr::V6(ip) => match ip.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => first & 0xe000 == 0x2000,
        },
    }
}

/// Whoever controls a listed name must not be able to point it at the local network.
fn may_reach(listed: &[Endpoint], address: SocketAddr) -> bool {
    is_public(address.ip())
        || listed
            .iter()
            .any(|entry| entry.port == address.port() && is_address(entry, address.ip()))
}

/// Fails with `PermissionDenied` if the list does not allow it. A name that is not listed is not even looked up.
pub fn dial(listed: &[Endpoint], wanted: &Endpoint) -> io::Result<TcpStream> {
    let mut outcome = Err(io::ErrorKind::PermissionDenied.into());
    if listed.iter().any(|entry| names(entry, wanted)) {
        for address in (&*wanted.host, wanted.port)
            .to_socket_addrs()?
            .filter(|address| may_reach(listed, *address))
        {
            outcome = outcome.or_else(|_| {
                TcpStream::connect_timeout(&address, PATIENCE).map_err(io::Error::other)
            });
        }
    }
    outcome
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

    #[test]
    fn a_wildcard_covers_only_names_below_it() {
        let covers = |host| names(&entry("*.example.test"), &entry(host));
        assert!(covers("a.example.test") && covers("a.b.example.test"));
        assert!(
            !covers("example.test")
                && !covers("badexample.test")
                && !covers("a.example.test.other")
        );
        assert!(!names(
            &entry("example.test"),
            &Endpoint {
                port: 80,
                ..entry("example.test")
            }
        ));
    }

    #[test]
    fn a_private_address_must_itself_be_listed() {
        let reaches =
            |host, ip: &str| may_reach(&[entry(host)], (ip.parse::<IpAddr>().unwrap(), 443).into());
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
            assert!(!reaches("example.test", ip), "{ip}");
            assert!(reaches(ip, ip), "{ip}");
        }
        assert!(reaches("example.test", "203.0.113.7") && reaches("example.test", "2001:db8::1"));
        assert!(reaches("localhost", "127.0.0.1") && !reaches("localhost", "10.1.2.3"));
    }
}
