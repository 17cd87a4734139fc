//! Where a master is.

use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use skosh_core::wire::DEFAULT_PORT;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host<'a> {
    Ip(IpAddr),
    Name(&'a str),
}

impl<'a> Host<'a> {
    /// Reads a name or an address, with or without a port. IPv6 needs brackets to have one.
    pub fn parse(text: &'a str) -> Option<(Self, u16)> {
        if let Ok(ip) = text.parse::<Ipv6Addr>() {
            return Some((Self::Ip(ip.into()), DEFAULT_PORT));
        }
        let (host, port) = match text.rsplit_once(':') {
            Some((host, digits)) if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                (host, digits.parse().ok().filter(|&port| port > 0)?)
            }
            _ => (text, DEFAULT_PORT),
        };
        let host = match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(inner) => Self::Ip(inner.parse::<Ipv6Addr>().ok()?.into()),
            None if host.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.')) => {
                Self::Ip(host.parse::<Ipv4Addr>().ok()?.into())
            }
            None if host.bytes().all(is_name_byte) => Self::Name(host),
            None => return None,
        };
        Some((host, port))
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_read_and_no_other() {
        let ip = |text: &str| Host::Ip(text.parse().unwrap());
        for (text, host, port) in [
            ("skosh-2.example.com", Host::Name("skosh-2.example.com"), 4507),
            ("m1:65535", Host::Name("m1"), 65535),
            ("192.0.2.1", ip("192.0.2.1"), 4507),
            ("192.0.2.1:9", ip("192.0.2.1"), 9),
            ("2001:db8::1:80", ip("2001:db8::1:80"), 4507),
            ("[::1]", ip("::1"), 4507),
            ("[::1]:9", ip("::1"), 9),
        ] {
            assert_eq!(Host::parse(text), Some((host, port)));
        }
        for text in [
            "",
            ":9",
            "a:",
            "a:0",
            "a:65536",
            "a:99999999999",
            "10.1",
            "[a]",
            "a b",
            "tcp://a",
            "ö",
        ] {
            assert_eq!(Host::parse(text), None, "{text}");
        }
    }
}
