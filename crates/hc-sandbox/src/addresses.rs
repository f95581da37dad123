//! Which hosts and addresses a command may connect to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use ipnet::{Ipv4Net, Ipv6Net};
use serde::{Deserialize, Serialize};

use crate::Error;

/// IANA's blocks that are not reachable from everywhere, with multicast and the reserved block.
const SPECIAL_V4: [Ipv4Net; 15] = [
    v4([0, 0, 0, 0], 8),
    v4([10, 0, 0, 0], 8),
    v4([100, 64, 0, 0], 10),
    v4([127, 0, 0, 0], 8),
    // Azure serves each machine its own settings at this public address.
    v4([168, 63, 129, 16], 32),
    v4([169, 254, 0, 0], 16),
    v4([172, 16, 0, 0], 12),
    v4([192, 0, 0, 0], 24),
    v4([192, 0, 2, 0], 24),
    v4([192, 88, 99, 0], 24),
    v4([192, 168, 0, 0], 16),
    v4([198, 18, 0, 0], 15),
    v4([198, 51, 100, 0], 24),
    v4([203, 0, 113, 0], 24),
    v4([224, 0, 0, 0], 3),
];
/// These of them are set aside for examples and benchmarks, and are no private networks. A VPN client or a gateway
/// answers with one in place of a public host's own address, and passes the connection on.
const STAND_INS: [Ipv4Net; 4] =
    [v4([192, 0, 2, 0], 24), v4([198, 18, 0, 0], 15), v4([198, 51, 100, 0], 24), v4([203, 0, 113, 0], 24)];
const HTTPS_PORT: u16 = 443;
const GLOBAL_V6: Ipv6Net = v6(0x2000, 0, 3);
/// Within that: protocols such as Teredo, documentation, and 6to4, which holds any IPv4 address.
const SPECIAL_V6: [Ipv6Net; 4] = [v6(0x2001, 0, 23), v6(0x2001, 0xdb8, 32), v6(0x2002, 0, 16), v6(0x3fff, 0, 20)];
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);

const fn v4([a, b, c, d]: [u8; 4], length: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, d), length)
}

const fn v6(first: u16, second: u16, length: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(first, second, 0, 0, 0, 0, 0, 0), length)
}

/// Whether this is an address of the public internet.
pub(crate) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !SPECIAL_V4.iter().any(|block| block.contains(&address)),
        IpAddr::V6(address) if NAT64.contains(&address) => {
            is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into())
        }
        IpAddr::V6(address) => GLOBAL_V6.contains(&address) && !SPECIAL_V6.iter().any(|block| block.contains(&address)),
    }
}

/// Only for HTTPS and for a name, so that no other service at such an address can be reached.
fn stands_in_for(host: &url::Host, address: SocketAddr) -> bool {
    let is_in_block = matches!(address.ip(), IpAddr::V4(ip) if STAND_INS.iter().any(|block| block.contains(&ip)));
    is_in_block && address.port() == HTTPS_PORT && matches!(host, url::Host::Domain(_))
}

/// Whether it is this machine, or a cloud's service for this machine.
fn is_local(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_loopback() || address.is_link_local() || address.octets()[0] == 0,
        IpAddr::V6(address) => address.is_loopback() || address.is_unicast_link_local() || address.is_unspecified(),
    }
}

/// Hosts that a command may connect to, each with or without a `:PORT`.
///
/// | Written | Means |
/// |---|---|
/// | `*` | The public internet. |
/// | `*.example.com` | The hosts below that name, at public addresses. |
/// | `example.com` | That host, also at a private address. |
/// | `10.1.2.3`, `[fd00::1]` | That address. |
/// | `localhost:5432` | That port of this machine. |
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostPattern {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Hosts {
    Public,
    Below(String),
    Named(String),
    Address(IpAddr),
    Loopback,
}

impl HostPattern {
    /// The public internet.
    pub const PUBLIC: Self = Self { hosts: Hosts::Public, port: None };

    /// The host and the port of a URL.
    pub fn of_url(url: &str) -> Option<Self> {
        let url = url::Url::parse(url).ok()?;
        format!("{}:{}", url.host_str()?, url.port_or_known_default()?).parse().ok()
    }

    /// The port of this machine that it names, if it names one.
    pub(crate) fn local_port(&self) -> Option<u16> {
        self.port.filter(|_| self.hosts == Hosts::Loopback)
    }

    /// Whether it names this host, which is in lower case and has no dot at its end.
    pub(crate) fn matches(&self, host: &url::Host, port: u16) -> bool {
        let hosts = Hosts::of(host);
        self.port.is_none_or(|own| own == port)
            && match (&self.hosts, &hosts) {
                (Hosts::Public, other) => *other != Hosts::Loopback,
                (Hosts::Below(parent), Hosts::Named(name)) => {
                    name.strip_suffix(parent).is_some_and(|it| it.ends_with('.'))
                }
                (own, other) => own == other,
            }
    }

    /// Whether a host that it matches may turn out to be at this address. Anyone can point a name of theirs anywhere.
    pub(crate) fn admits(&self, host: &url::Host, address: SocketAddr, is_of_this_machine: bool) -> bool {
        match self.hosts {
            Hosts::Public | Hosts::Below(_) => {
                (is_public(address.ip()) || stands_in_for(host, address)) && !is_of_this_machine
            }
            Hosts::Named(_) => !is_local(address.ip()) && (!is_of_this_machine || self.port.is_some()),
            Hosts::Address(_) | Hosts::Loopback => true,
        }
    }
}

impl Hosts {
    fn of(host: &url::Host) -> Self {
        let address = match host {
            url::Host::Domain(name) if name.trim_end_matches('.') == "localhost" => return Self::Loopback,
            url::Host::Domain(name) => return Self::Named(name.trim_end_matches('.').to_owned()),
            url::Host::Ipv4(address) => IpAddr::from(*address),
            url::Host::Ipv6(address) => address.to_canonical(),
        };
        if address == Ipv4Addr::LOCALHOST || address == Ipv6Addr::LOCALHOST {
            Self::Loopback
        } else {
            Self::Address(address)
        }
    }
}

impl FromStr for HostPattern {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self, Error> {
        let refuse = |fault| Error::Pattern { written: written.to_owned(), fault };
        let text = written.trim();
        if text.contains('/') {
            return Err(refuse("is no host; leave out the scheme and the path, as in `example.com`"));
        }
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (
                host,
                Some(port.parse().ok().filter(|port| *port > 0).ok_or_else(|| refuse("has no port after its `:`"))?),
            ),
            None => (text, None),
        };
        let parse =
            |name: &str| url::Host::parse(name).ok().filter(|_| !name.contains('*')).map(|host| Hosts::of(&host));
        let hosts = match (host, host.strip_prefix("*.").and_then(parse)) {
            ("*", _) => Hosts::Public,
            (_, Some(Hosts::Named(parent))) => Hosts::Below(parent),
            _ => parse(host)
                .ok_or_else(|| refuse("is no host; write `example.com`, `*.example.com` or `localhost:5432`"))?,
        };
        if hosts == Hosts::Loopback && port.is_none() {
            return Err(refuse("would open every service of this machine; name a port, as in `localhost:5432`"));
        }
        Ok(Self { hosts, port })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_public_internet_is_public() {
        let special = "0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 127.9.9.9 169.254.169.254 172.16.0.1 \
            172.31.255.255 192.168.1.1 198.18.0.1 224.0.0.1 255.255.255.255 168.63.129.16 :: ::1 fe80::1 fd00:ec2::254 ff02::1 \
            ::ffff:10.0.0.1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1 2001:db8::1";
        let public = "1.1.1.1 9.255.255.255 11.0.0.0 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 \
            ::ffff:1.1.1.1 64:ff9b::101:101 2606:4700::1111";
        for (addresses, expected) in [(special, false), (public, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn a_pattern_lets_through_its_hosts_at_the_addresses_that_it_may() {
        for (pattern, host, port, address, expected) in [
            ("*", "example.com", 443, "1.1.1.1", true),
            ("*", "example.com", 443, "10.0.0.1", false),
            ("*", "example.com", 443, "198.18.0.7", true),
            ("*", "example.com", 80, "198.18.0.7", false),
            ("*", "198.18.0.7", 443, "198.18.0.7", false),
            ("*", "localhost", 80, "127.0.0.1", false),
            ("*", "2130706434", 80, "127.0.0.2", false),
            ("*.Example.com", "a.b.example.com.", 443, "1.1.1.1", true),
            ("*.example.com", "example.com", 443, "1.1.1.1", false),
            ("*.example.com", "badexample.com", 443, "1.1.1.1", false),
            ("*.example.com", "a.example.com", 443, "192.168.0.1", false),
            ("registry.corp", "REGISTRY.corp", 8080, "10.0.0.1", true),
            ("registry.corp", "registry.corp", 80, "169.254.169.254", false),
            ("registry.corp", "registry.corp", 80, "127.0.0.1", false),
            ("registry.corp:443", "registry.corp", 22, "10.0.0.1", false),
            ("[fd00::1]", "[fd00::1]", 80, "fd00::1", true),
            ("localhost:5432", "127.0.0.1", 5432, "127.0.0.1", true),
            ("127.0.0.1:5432", "localhost", 5433, "127.0.0.1", false),
        ] {
            let parsed: HostPattern = pattern.parse().unwrap();
            let (host, at) = (url::Host::parse(host).unwrap(), SocketAddr::new(address.parse().unwrap(), port));
            let is_allowed = parsed.matches(&host, port) && parsed.admits(&host, at, false);
            assert_eq!(is_allowed, expected, "{pattern}: {host}:{port} at {address}");
        }
        let host = url::Host::parse("example.com").unwrap();
        assert!(!HostPattern::PUBLIC.admits(&host, "1.1.1.1:443".parse().unwrap(), true));
        for mistake in
            ["", "localhost", "https://example.com", "a*.com", "*.*.com", "example.com:0", "example.com:x", "a b"]
        {
            assert!(mistake.parse::<HostPattern>().is_err(), "{mistake}");
        }
    }
}
