//! Salt's filters for addresses and networks, by the rules of Python's `ipaddress`.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use super::Filter::{self, Bare, Plain};
use crate::jinja::{
    budget,
    error::{Result, error, fail},
    python::{Argument, Arguments, Value, operators::Operator, print},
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

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "is_ip" => Plain(|value, options| is_address(value, options, None)),
        "is_ipv4" => Plain(|value, options| is_address(value, options, Some(4))),
        "is_ipv6" => Plain(|value, options| is_address(value, options, Some(6))),
        "ipaddr" => Plain(|value, options| select(value, options, None)),
        "ipv4" => Plain(|value, options| select(value, options, Some(4))),
        "ipv6" => Plain(|value, options| select(value, options, Some(6))),
        "ip_host" => Plain(|value, arguments| {
            each(value, arguments, |it| {
                Ok(Address { prefix: Some(it.prefix()), ..it }.to_string().into())
            })
        }),
        "network_hosts" => Plain(|value, arguments| each(value, arguments, hosts)),
        "network_size" => Plain(|value, arguments| {
            each(value, arguments, |it| {
                Operator::Power.apply(&2.into(), &Value::Int(it.host_bits().into()))
            })
        }),
        "ipwrap" => Bare(|value| match value {
            Value::List(_) | Value::Tuple(_) => {
                Value::list(value.items()?.iter().map(bracketed).collect::<Result<Vec<_>>>()?)
            }
            _ => bracketed(value),
        }),
        "filter_by_networks" => Plain(filter_by_networks),
        "mac_str_to_bytes" => Bare(|value| {
            let text = value.expect_str()?;
            let separator = text.get(2..3).filter(|_| text.len() == 17);
            let digits = separator.map_or(text.to_owned(), |separator| text.replace(separator, ""));
            let bytes = hex::decode(digits).ok().filter(|bytes| bytes.len() == 6);
            bytes.map(|bytes| Value::bytes(&bytes)).ok_or_else(|| error!("Invalid MAC address"))
        }),
        _ => return None,
    })
}

/// An address, with the length of its network's prefix if that was given.
#[derive(Clone)]
struct Address {
    ip: IpAddr,
    /// The `%eth0` of an IPv6 address.
    zone: String,
    prefix: Option<u32>,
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
    fn of(value: &Value) -> Result<Option<Self>> {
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

    fn version(&self) -> i128 {
        if self.ip.is_ipv4() { 4 } else { 6 }
    }

    fn width(&self) -> u32 {
        if self.ip.is_ipv4() { 32 } else { 128 }
    }

    fn prefix(&self) -> u32 {
        self.prefix.unwrap_or(self.width())
    }

    fn host_bits(&self) -> u32 {
        self.width() - self.prefix()
    }

    fn host_mask(&self) -> u128 {
        u128::MAX.checked_shr(128 - self.host_bits()).unwrap_or(0)
    }

    fn bits(&self) -> u128 {
        match self.ip {
            IpAddr::V4(ip) => ip.to_bits().into(),
            IpAddr::V6(ip) => ip.to_bits(),
        }
    }

    fn is_in(&self, network: &Self) -> bool {
        self.version() == network.version()
            && (self.bits() ^ network.bits()) & !network.host_mask() == 0
    }

    /// Whether it is in every class that a text such as `private, ll` names.
    fn is_in_classes(&self, classes: &Argument) -> Result<bool> {
        let is_in_class = |name: &str| {
            let Some((_, networks)) = CLASSES.iter().find(|(names, _)| names.contains(&name))
            else {
                return true;
            };
            // An IPv4 address that is mapped into IPv6 is as private as it was.
            let own = Self {
                ip: if name == "private" { self.ip.to_canonical() } else { self.ip },
                ..self.clone()
            };
            networks.split(' ').filter_map(Self::parse).any(|network| own.is_in(&network))
        };
        let holds = |name: &str| match name.trim() {
            "global" | "public" => !is_in_class("private"),
            name => is_in_class(name),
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

/// The value as an address, if it is one of this version and in these classes.
fn accepted(value: &Value, classes: &Argument, version: Option<i128>) -> Result<Option<Address>> {
    let address =
        Address::of(value)?.filter(|it| version.is_none_or(|wanted| it.version() == wanted));
    let Some(address) = address else { return Ok(None) };
    Ok(address.is_in_classes(classes)?.then_some(address))
}

fn is_address(value: &Value, arguments: Arguments, version: Option<i128>) -> Result<Value> {
    let [classes] = arguments.bind(["options"])?;
    Ok(accepted(value, &classes, version)?.is_some().into())
}

/// Those of a list's items that are accepted, with IPv4 first. `None` if the value is no list.
fn accepted_items(
    value: &Value,
    classes: &Argument,
    version: Option<i128>,
) -> Result<Option<Vec<Address>>> {
    if !matches!(value, Value::List(_) | Value::Tuple(_) | Value::Generator(_)) {
        return Ok(None);
    }
    let items = value.items()?;
    let each = items.iter().filter_map(|item| accepted(item, classes, version).transpose());
    let mut addresses = each.collect::<Result<Vec<_>>>()?;
    addresses.sort_by_key(Address::version);
    Ok(Some(addresses))
}

fn accepted_text(
    value: &Value,
    classes: &Argument,
    version: Option<i128>,
) -> Result<Option<Address>> {
    if value.usable()?.expect_bytes().is_ok() {
        accepted(value, classes, version)
    } else {
        Ok(None)
    }
}

fn select(value: &Value, arguments: Arguments, version: Option<i128>) -> Result<Value> {
    let [classes] = arguments.bind(["options"])?;
    match accepted_items(value, &classes, version)? {
        Some(addresses) => Value::list(addresses.iter().map(Address::to_string)),
        None => Ok(accepted_text(value, &classes, version)?.map(|it| it.to_string()).into()),
    }
}

/// Describes one address, or each of a list. With none to describe, the result is `None`.
fn each(
    value: &Value,
    arguments: Arguments,
    describe: fn(Address) -> Result<Value>,
) -> Result<Value> {
    let [classes, version] = arguments.bind(["options", "version"])?;
    let version = version.optional_int()?.filter(|version| *version != 0);
    match accepted_items(value, &classes, version)? {
        Some(addresses) if addresses.is_empty() => Ok(Value::None),
        Some(addresses) => {
            Value::list(addresses.into_iter().map(describe).collect::<Result<Vec<_>>>()?)
        }
        None => accepted_text(value, &classes, version)?.map_or(Ok(Value::None), describe),
    }
}

fn hosts(network: Address) -> Result<Value> {
    budget::check_list(network.host_mask().try_into().unwrap_or(usize::MAX))?;
    let (mut first, mut last) =
        (network.bits() & !network.host_mask(), network.bits() | network.host_mask());
    if network.host_bits() > 1 {
        first += 1;
        last -= u128::from(network.ip.is_ipv4());
    }
    Value::list((first..=last).map(|bits| {
        let ip = if network.ip.is_ipv4() {
            Ipv4Addr::from(bits as u32).into()
        } else {
            Ipv6Addr::from(bits).into()
        };
        Address { ip, zone: String::new(), prefix: None }.to_string()
    }))
}

fn bracketed(value: &Value) -> Result<Value> {
    match Address::of(value)?.filter(|address| address.ip.is_ipv6()) {
        Some(address) if address.prefix.is_some() => fail!("'{address}' is not an address alone"),
        Some(address) => Ok(format!("[{address}]").into()),
        None => Ok(value.clone()),
    }
}

fn filter_by_networks(values: &Value, arguments: Arguments) -> Result<Value> {
    let networks = arguments.one("networks")?;
    if networks.is_none() {
        return Ok(values.clone());
    }
    let checked = |value: &Value, what: &str, fits: fn(&Address) -> bool| match Address::of(value)?
        .filter(fits)
    {
        Some(address) => Ok(address),
        None => fail!("{} does not appear to be an IPv4 or IPv6 {what}", print::repr(value)?),
    };
    let network = |value: &Value| checked(value, "network", |it| it.bits() & it.host_mask() == 0);
    let networks = networks.items()?.iter().map(network).collect::<Result<Vec<_>>>()?;
    let within = |addresses: &Value| {
        let mut kept = Vec::new();
        for value in addresses.items()? {
            for network in &networks {
                let address = checked(&value, "address", |it| it.prefix.is_none())?;
                kept.extend(address.is_in(network).then(|| value.clone()));
                budget::spend(1)?;
            }
        }
        Value::list(kept)
    };
    let Value::Dict(interfaces) = values else { return within(values) };
    let filtered =
        interfaces.pairs()?.into_iter().map(|(name, addresses)| Ok((name, within(&addresses)?)));
    Value::dict(filtered.collect::<Result<Vec<_>>>()?)
}
