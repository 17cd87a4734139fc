//! Where a master is. An address is kept in typed parts, so brackets are never lost or doubled.

use std::{
    fmt, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6, ToSocketAddrs},
};

use skosh_data::text::quoted;

/// The limits of DNS for a whole name and for one label. A zone's name has the same limit as a
/// label.
const MAX_NAME_LEN: usize = 253;
const MAX_LABEL_LEN: usize = 63;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MasterAddress {
    host: Host,
    port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Host {
    /// A DNS name, in lower case.
    Name(String),
    V4(Ipv4Addr),
    V6(Ipv6Addr, Zone),
}

/// The interface that a link-local IPv6 address is reached through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Zone {
    /// The interface's index, or zero if the address has no zone.
    Index(u32),
    Name(String),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is not a master's address: {why}", quoted(.text))]
pub struct BadAddress {
    text: String,
    why: &'static str,
}

impl MasterAddress {
    /// Reads a name, an IPv4 address, or an IPv6 address that is bare or in brackets and may have
    /// a zone; each may be followed by `:port`. Text that is a whole IPv6 address has no port.
    pub fn from_text(text: &str, default_port: u16) -> Result<Self, BadAddress> {
        let (host, port) =
            split(text.trim()).map_err(|why| BadAddress { text: text.into(), why })?;
        Ok(Self { host, port: port.unwrap_or(default_port) })
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The socket address, if it is known without a look-up.
    pub fn literal(&self) -> Option<SocketAddr> {
        match self.host {
            Host::V4(ip) => Some((ip, self.port).into()),
            Host::V6(ip, Zone::Index(zone)) => {
                Some(SocketAddrV6::new(ip, self.port, 0, zone).into())
            }
            Host::Name(_) | Host::V6(_, Zone::Name(_)) => None,
        }
    }

    /// Resolves to at least one address, of either family, in the system's order. This blocks.
    pub fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        if let Some(address) = self.literal() {
            return Ok(vec![address]);
        }
        // The resolver also turns a zone's name into its index, which changes when the interface is
        // plugged in again.
        let mut found = Vec::new();
        for address in (self.host.to_string().as_str(), self.port).to_socket_addrs()? {
            if !found.contains(&address) {
                found.push(address);
            }
        }
        if found.is_empty() {
            return Err(io::Error::new(io::ErrorKind::NotFound, "the name has no address"));
        }
        Ok(found)
    }
}

fn split(text: &str) -> Result<(Host, Option<u16>), &'static str> {
    if text.contains('/') {
        return Err("write the host alone, or host:port, with no '/'");
    }
    let (host, port) = if text.starts_with('[') {
        let inner = text.trim_start_matches('[');
        let (host, after) = inner.split_once(']').ok_or("its '[' is never closed")?;
        let rest = after.trim_start_matches(']');
        if text.len() - inner.len() != 1 + after.len() - rest.len() {
            return Err("its brackets do not pair up");
        }
        match rest.strip_prefix(':') {
            None if !rest.is_empty() => return Err("only ':port' can follow the ']'"),
            port => (host, port),
        }
    } else {
        match text.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') => (host, Some(port)),
            // A port can follow bare IPv6 where it cannot be taken for the last group.
            Some((host, port)) if v6(text).is_none() && v6(host).is_some() => (host, Some(port)),
            _ => (text, None),
        }
    };
    let port = port.map(|port| number(port).and_then(|n| u16::try_from(n).ok()).filter(|&n| n > 0));
    let host = parse_host(host)?;
    Ok((host, port.map(|port| port.ok_or("a port is a number from 1 to 65535")).transpose()?))
}

fn parse_host(text: &str) -> Result<Host, &'static str> {
    if text.is_empty() {
        return Err("it names no host");
    }
    if text.contains(':') {
        return v6(text).ok_or("write an IPv6 address like 2001:db8::1 or [fe80::1%eth0]:4507");
    }
    // Resolvers would read `10.1` and `010.0.0.1` as addresses that nobody meant.
    if text.bytes().all(|b| b.is_ascii_digit() || b == b'.') {
        let why = "an IPv4 address is four numbers up to 255, without leading zeros";
        return text.parse().map(Host::V4).map_err(|_| why);
    }
    if text.contains([',', ' ']) {
        return Err("a name has no spaces or commas; write several masters as a list, like [a, b]");
    }
    let name = text.strip_suffix('.').unwrap_or(text);
    if name.len() > MAX_NAME_LEN || !name.split('.').all(is_label) {
        return Err("a name is ASCII letters, digits, '-' and '_', in parts joined by dots");
    }
    Ok(Host::Name(text.to_ascii_lowercase()))
}

fn v6(text: &str) -> Option<Host> {
    let (ip, zone) = text.split_once('%').unwrap_or((text, "0"));
    let zone = match number(zone) {
        Some(index) => Zone::Index(index),
        None if is_label(&zone.replace('.', "_")) => Zone::Name(zone.into()),
        None => return None,
    };
    Some(Host::V6(ip.parse().ok()?, zone))
}

fn is_label(text: &str) -> bool {
    (1..=MAX_LABEL_LEN).contains(&text.len())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_'))
}

fn number(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// An IPv6 address is shown without brackets, which are needed only before a port.
impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::V4(ip) => ip.fmt(f),
            Self::V6(ip, Zone::Index(0)) => ip.fmt(f),
            Self::V6(ip, Zone::Index(index)) => write!(f, "{ip}%{index}"),
            Self::V6(ip, Zone::Name(name)) => write!(f, "{ip}%{name}"),
        }
    }
}

impl fmt::Display for MasterAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            host @ Host::V6(..) => write!(f, "[{host}]:{}", self.port),
            host => write!(f, "{host}:{}", self.port),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use skosh_data::seeded;

    use super::*;

    fn parse(text: &str) -> Result<MasterAddress, BadAddress> {
        MasterAddress::from_text(text, 4507)
    }

    #[test]
    fn every_spelling_is_read() {
        let cases = [
            (" Salt.Example.com ", "salt.example.com:4507"),
            ("salt_1.:80", "salt_1.:80"),
            ("192.0.2.1:1", "192.0.2.1:1"),
            ("[192.0.2.1]", "192.0.2.1:4507"),
            ("2001:DB8:0::1", "[2001:db8::1]:4507"),
            ("[[::1]]:9", "[::1]:9"),
            ("::1:80", "[::1:80]:4507"),
            ("::1:14507", "[::1]:14507"),
            ("1:2:3:4:5:6:7:8:9", "[1:2:3:4:5:6:7:8]:9"),
            ("fe80::1%eth0.7:9", "[fe80::1%eth0.7]:9"),
            ("[fe80::1%12]", "[fe80::1%12]:4507"),
        ];
        for (text, printed) in cases {
            assert_eq!(parse(text).unwrap().to_string(), printed);
        }
    }

    #[test]
    fn a_wrong_address_is_named_with_its_fault() {
        let longest = &"abc.".repeat(64)[..MAX_NAME_LEN];
        assert!(parse(longest).is_ok());
        #[rustfmt::skip]
        let cases = [
            ("", "no host"), ("a:", "a port is"), ("a:0", "a port is"), ("a:65536", "a port is"),
            ("tcp://a", "no '/'"), ("[::1", "never closed"), ("[[::1]", "pair up"), ("a, b", "a list"),
            ("[::1]9", "':port'"), ("1::2::3", "IPv6"), ("::1%", "IPv6"), ("010.0.0.1", "IPv4"),
            ("10.1", "IPv4"), ("a..b", "ASCII"), ("köln", "ASCII"), (&format!("{longest}x"), "ASCII"),
        ];
        for (text, fault) in cases {
            assert!(
                parse(text).unwrap_err().to_string().contains(fault),
                "{text}: {:?}",
                parse(text)
            );
        }
    }

    #[test]
    fn a_literal_resolves_to_itself_with_its_zone() {
        let expected: SocketAddr = "[fe80::1%3]:9".parse().unwrap();
        assert_eq!(parse("[fe80::1%3]:9").unwrap().resolve().unwrap(), [expected]);
        assert_eq!(parse("salt").unwrap().literal(), None);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_zone_by_name_resolves_to_its_index() {
        let expected: SocketAddr = "[fe80::1%1]:4507".parse().unwrap();
        assert_eq!(parse("fe80::1%lo").unwrap().resolve().unwrap(), [expected]);
    }

    proptest! {
        #![proptest_config(seeded::config())]

        #[test]
        fn ipv6_survives_every_spelling(
            groups in prop::array::uniform8(prop_oneof![Just(0), any::<u16>()]),
            zone in "(%[1-9][0-9]?|%eth[0-9])?",
            port in 1..=u16::MAX,
        ) {
            let host = format!("{}{zone}", Ipv6Addr::from(groups));
            let printed = format!("[{host}]:{port}");
            for text in [&host, &format!("[{host}]"), &format!("[[{host}]]"), &printed] {
                prop_assert_eq!(&MasterAddress::from_text(text, port).unwrap().to_string(), &printed);
            }
        }

        #[test]
        fn whatever_is_read_survives_printing(text in r"\[{0,2}[a1Bf:.%ö-]{0,9}\]{0,2}(:[0-9]{1,5})?") {
            if let Ok(address) = parse(&text) {
                prop_assert_eq!(MasterAddress::from_text(&address.to_string(), 1), Ok(address));
            }
        }
    }
}
