//! Addresses and networks, by the rules of Python's `ipaddress`.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use super::{
    error::{Result, fail},
    python::{Argument, Value, print},
};

/// The networks that make up each class of address, under all the names that Salt has for it.
const CLASSES: [(&[&str], &str); 7] = [
    (
        &["private"],
        "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 \
         192.0.0.170/31 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 \
         240.0.0.0/4 ::/127 ::ffff:0:0/96 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10",
    ),
    (&["link-local", "link_local", "linklocal", "ll"], "169.254.0.0/16 fe80::/10"),
    (&["loopback", "lo"], "127.0.0.0/8 ::1"),
    (&["multicast"], "224.0.0.0/4 ff00::/8"),
    (
        &["reserved"],
        "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9",
    ),
    (&["site-local", "site_local", "sl"], "fec0::/10"),
    (&["unspecified"], "0.0.0.0 ::"),
];

/// An address, with the length of its network's prefix if that was given.
#[derive(Clone)]
pub(crate) struct Address {
    pub(crate) ip: IpAddr,
    /// The `%eth0` of an IPv6 address.
    pub(crate) zone: String,
    pub(crate) prefix: Option<u32>,
}

impl Address {
    fn parse(text: &str) -> Option<Self> {
        let (host, prefix) =
            text.split_once('/').map_or((text, None), |(host, it)| (host, Some(it)));
        let (ip, zone) = host.split_at(host.find('%').unwrap_or(host.len()));
        let mut address = Self { ip: ip.parse().ok()?, zone: zone.into(), prefix: None };
        if !zone.is_empty() && (address.ip.is_ipv4() || zone.len() == 1 || zone[1..].contains('%'))
        {
            return None;
        }
        if let Some(prefix) = prefix {
            let is_digits = prefix.bytes().all(|byte| byte.is_ascii_digit());
            let length = if is_digits {
                prefix.parse().ok()
            } else {
                mask_length(prefix).filter(|_| address.ip.is_ipv4())
            };
            address.prefix = Some(length.filter(|length| *length <= address.width())?);
        }
        Some(address)
    }

    /// Python also takes a number, or the bytes of one, for an address.
    pub(crate) fn of(value: &Value) -> Result<Option<Self>> {
        let ip = match (value.usable()?, value.as_int()) {
            (Value::Str(text) | Value::Markup(text), _) => return Ok(Self::parse(text)),
            (Value::Bytes(bytes), _) => {
                let short = <[u8; 4]>::try_from(&**bytes).map(IpAddr::from);
                short.or(<[u8; 16]>::try_from(&**bytes).map(IpAddr::from)).ok()
            }
            (_, Some(number @ 0..=0xffff_ffff)) => Some(Ipv4Addr::from(number as u32).into()),
            (_, Some(number @ 0..)) => Some(Ipv6Addr::from(number as u128).into()),
            _ => None,
        };
        Ok(ip.map(|ip| Self { ip, zone: String::new(), prefix: None }))
    }

    /// Python's `ip_address`.
    pub(crate) fn alone(value: &Value) -> Result<Self> {
        Self::checked(value, "address", |it| it.prefix.is_none())
    }

    /// Python's `ip_network`, which refuses an address that has any of its host's bits set.
    pub(crate) fn network(value: &Value) -> Result<Self> {
        Self::checked(value, "network", |it| it.bits() & it.host_mask() == 0)
    }

    pub(crate) fn checked(value: &Value, what: &str, fits: fn(&Self) -> bool) -> Result<Self> {
        match Self::of(value)?.filter(fits) {
            Some(address) => Ok(address),
            None => fail!("{} does not appear to be an IPv4 or IPv6 {what}", print::repr(value)?),
        }
    }

    /// Another address of the same version. Bits beyond its width are dropped.
    pub(crate) fn with_bits(&self, bits: u128) -> Self {
        let ip = match self.ip {
            IpAddr::V4(_) => Ipv4Addr::from(bits as u32).into(),
            IpAddr::V6(_) => Ipv6Addr::from(bits).into(),
        };
        Self { ip, zone: String::new(), prefix: None }
    }

    /// The first address of its network.
    pub(crate) fn first(&self) -> Self {
        self.with_bits(self.bits() & !self.host_mask())
    }

    /// The last address of its network.
    pub(crate) fn last(&self) -> Self {
        self.with_bits(self.bits() | self.host_mask())
    }

    pub(crate) fn version(&self) -> i128 {
        if self.ip.is_ipv4() { 4 } else { 6 }
    }

    fn width(&self) -> u32 {
        if self.ip.is_ipv4() { 32 } else { 128 }
    }

    pub(crate) fn prefix(&self) -> u32 {
        self.prefix.unwrap_or(self.width())
    }

    pub(crate) fn host_bits(&self) -> u32 {
        self.width() - self.prefix()
    }

    pub(crate) fn host_mask(&self) -> u128 {
        u128::MAX.checked_shr(128 - self.host_bits()).unwrap_or(0)
    }

    pub(crate) fn bits(&self) -> u128 {
        match self.ip {
            IpAddr::V4(ip) => ip.to_bits().into(),
            IpAddr::V6(ip) => ip.to_bits(),
        }
    }

    pub(crate) fn is_in(&self, network: &Self) -> bool {
        self.version() == network.version()
            && (self.bits() ^ network.bits()) & !network.host_mask() == 0
    }

    /// As in Salt, every address is in a class that has no such name.
    pub(crate) fn is_in_class(&self, name: &str) -> bool {
        let Some((_, networks)) = CLASSES.iter().find(|(names, _)| names.contains(&name)) else {
            return true;
        };
        // An IPv4 address that is mapped into IPv6 is as private as it was.
        let ip = if name == "private" { self.ip.to_canonical() } else { self.ip };
        let own = Self { ip, ..self.clone() };
        networks.split(' ').filter_map(Self::parse).any(|network| own.is_in(&network))
    }

    /// Whether it is in every class that a text such as `private, ll` names.
    pub(crate) fn is_in_classes(&self, classes: &Argument) -> Result<bool> {
        let holds = |name: &str| match name.trim() {
            "global" | "public" => !self.is_in_class("private"),
            name => self.is_in_class(name),
        };
        Ok(!classes.flag(false)? || classes.text()?.split(',').all(holds))
    }
}

/// The length of the prefix that a netmask or a host mask stands for.
fn mask_length(mask: &str) -> Option<u32> {
    let bits = mask.parse::<Ipv4Addr>().ok()?.to_bits();
    [bits, !bits].into_iter().find(|it| it.leading_ones() == it.count_ones()).map(u32::count_ones)
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ip {
            IpAddr::V6(ip) if ip.to_ipv4_mapped().is_some() => {
                write!(f, "::ffff:{:x}:{:x}", ip.segments()[6], ip.segments()[7])?;
            }
            ip => ip.fmt(f)?,
        }
        f.write_str(&self.zone)?;
        self.prefix.map_or(Ok(()), |prefix| write!(f, "/{prefix}"))
    }
}
