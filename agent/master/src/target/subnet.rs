//! Targets by address, which are judged by the grains `ipv4` and `ipv6`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use skosh_data::{text::quoted, value::Value};

use super::Fault;

#[derive(Clone, Debug)]
pub(super) struct Subnet {
    network: IpAddr,
    prefix: u32,
}

impl Subnet {
    /// Reads an address alone, or with a prefix length or an IPv4 mask behind a `/`.
    pub(super) fn parse(text: &str) -> Result<Self, Fault> {
        let (address, size) = text.split_once('/').map_or((text, None), |(a, b)| (a, Some(b)));
        let network: IpAddr = address.parse().map_err(|_| {
            Fault::Syntax(format!("{} is not an IP address or a subnet", quoted(text)))
        })?;
        let bits = if network.is_ipv4() { Ipv4Addr::BITS } else { Ipv6Addr::BITS };
        let prefix = size
            .map_or(Some(bits), |size| prefix_length(size, network.is_ipv4()))
            .filter(|&prefix| prefix <= bits)
            .ok_or_else(|| {
                Fault::Syntax(format!("after the '/' comes a prefix length from 0 to {bits}"))
            })?;
        match truncate(network, prefix) {
            first if first == network => Ok(Self { network, prefix }),
            first => Err(Fault::Syntax(format!(
                "{text} has host bits set; the subnet is {first}/{prefix}"
            ))),
        }
    }

    pub(super) fn matches(&self, grains: &Value) -> bool {
        let addresses = match grains.get(if self.network.is_ipv4() { "ipv4" } else { "ipv6" }) {
            Some(Value::List(addresses)) => addresses,
            Some(one) => std::slice::from_ref(one),
            None => &[],
        };
        addresses
            .iter()
            .filter_map(|address| address.as_str()?.split('%').next()?.parse().ok())
            .any(|address| truncate(address, self.prefix) == self.network)
    }
}

fn prefix_length(text: &str, may_be_mask: bool) -> Option<u32> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return text.parse().ok();
    }
    let mask = text.parse::<Ipv4Addr>().ok().filter(|_| may_be_mask)?.to_bits();
    // A mask may be written as `255.255.255.0`, or as its inverse `0.0.0.255`.
    [mask, !mask]
        .into_iter()
        .find(|mask| mask.leading_ones() == mask.count_ones())
        .map(u32::count_ones)
}

/// `address` with all but its first `prefix` bits cleared.
fn truncate(address: IpAddr, prefix: u32) -> IpAddr {
    match address {
        IpAddr::V4(ip) => (ip & Ipv4Addr::from_bits(!u32::MAX.unbounded_shr(prefix))).into(),
        IpAddr::V6(ip) => (ip & Ipv6Addr::from_bits(!u128::MAX.unbounded_shr(prefix))).into(),
    }
}
