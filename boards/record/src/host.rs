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
    ///
    /// It works on bytes, since the searches of `str` would cost firmware a kilobyte.
    pub fn parse(text: &'a str) -> Option<(Self, u16)> {
        if let Ok(ip) = text.parse::<Ipv6Addr>() {
            return Some((Self::Ip(ip.into()), DEFAULT_PORT));
        }
        let bytes = text.as_bytes();
        let digits = bytes.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let (host, port) = match bytes.split_at_checked(bytes.len() - digits)? {
            ([host @ .., b':'], digits) => {
                let add =
                    |port: u32, digit: &u8| (port * 10 + u32::from(digit - b'0')).min(1 << 16);
                (host, u16::try_from(digits.iter().fold(0, add)).ok().filter(|&port| port > 0)?)
            }
            _ => (bytes, DEFAULT_PORT),
        };
        let is_of_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
        let host = match host {
            [b'[', inner @ .., b']'] => {
                Self::Ip(str::from_utf8(inner).ok()?.parse::<Ipv6Addr>().ok()?.into())
            }
            _ if host.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.')) => {
                Self::Ip(str::from_utf8(host).ok()?.parse::<Ipv4Addr>().ok()?.into())
            }
            _ if host.iter().all(is_of_name) => Self::Name(str::from_utf8(host).ok()?),
            _ => return None,
        };
        Some((host, port))
    }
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
