//! The machine's own addresses, and the networks that they are in.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use skosh_data::{glob, value::Value};
use skosh_os::{Interface, machine};

use crate::job::{
    Failure, FunctionResult, JobContext,
    arguments::{invalid, text},
    ok,
};

/// An address, and the length of its network's prefix.
type Prefixed = (IpAddr, u32);

fn parse(cidr: &str) -> Option<Prefixed> {
    let (address, prefix) = cidr.split_once('/').map_or((cidr, None), |it| (it.0, Some(it.1)));
    let address: IpAddr = address.parse().ok()?;
    let longest = if address.is_ipv4() { 32 } else { 128 };
    let of_mask = |mask: &str| Some(mask.parse::<Ipv4Addr>().ok()?.to_bits().leading_ones());
    let prefix = prefix.map_or(Some(longest), |prefix| prefix.parse().ok().or(of_mask(prefix)))?;
    (prefix <= longest).then_some((address, prefix))
}

/// The first address of the network.
fn first((address, prefix): Prefixed) -> IpAddr {
    let mask = !u128::MAX.checked_shr(prefix).unwrap_or(0);
    match address {
        IpAddr::V4(v4) => Ipv4Addr::from_bits(v4.to_bits() & (mask >> 96) as u32).into(),
        IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits() & mask).into(),
    }
}

fn contains(network: Prefixed, address: IpAddr) -> bool {
    first(network) == first((address, network.1))
}

/// The addresses of the interfaces that match one of `patterns`, or of all if there are none.
fn of_interfaces(patterns: &[String]) -> Result<Vec<Prefixed>, Failure> {
    let is_named = |it: &Interface| {
        patterns.is_empty() || patterns.iter().any(|pattern| glob::matches(pattern, &it.name))
    };
    Ok(machine::interfaces()?.into_iter().filter(is_named).flat_map(|it| it.addresses).collect())
}

fn insert_in_order(found: &mut Vec<Prefixed>, item: Prefixed) {
    if let Err(index) = found.binary_search(&item) {
        found.insert(index, item);
    }
}

pub(super) fn list(job: &JobContext, is_ipv4: bool) -> FunctionResult {
    let (given, mut found) = (&job.arguments, Vec::new());
    let (names, kind) = (given.list("interface"), given.text("type"));
    let with_loopback = given.flag("include_loopback")? || !names.is_empty() && is_ipv4;
    let network = given.text("cidr").map(|cidr| parse(&cidr));
    let network = network.map(|it| it.ok_or_else(|| invalid("cidr", "must be such as 10.0.0.0/8")));
    let network = network.transpose()?;
    for (address, _) in of_interfaces(&names)?.into_iter().filter(|it| it.0.is_ipv4() == is_ipv4) {
        let is_private = address.is_loopback()
            || matches!(address, IpAddr::V4(v4) if v4.is_private() || v4.is_link_local());
        if (with_loopback || !address.is_loopback())
            && network.is_none_or(|network| contains(network, address))
            && kind.as_deref().is_none_or(|kind| (kind == "private") == is_private)
        {
            insert_in_order(&mut found, (address, 0));
        }
    }
    ok(found.iter().map(|(address, _)| address.to_string()).collect::<Value>())
}

/// The argument `chooser` names the interfaces.
pub(super) fn networks(job: &JobContext, chooser: &str, is_ipv4: bool) -> FunctionResult {
    let (with_loopback, mut found) = (job.arguments.flag("include_loopback")?, Vec::new());
    for (address, prefix) in of_interfaces(&job.arguments.list(chooser))? {
        if address.is_ipv4() == is_ipv4 && (with_loopback || !address.is_loopback()) {
            insert_in_order(&mut found, (first((address, prefix)), prefix));
        }
    }
    ok(found.iter().map(|(address, prefix)| format!("{address}/{prefix}")).collect::<Value>())
}

pub(super) fn in_subnet(job: &JobContext) -> FunctionResult {
    // As in Salt, an address whose host's part is not zero is no network.
    let network = parse(&text(job.arguments.get("cidr"))).filter(|it| first(*it) == it.0);
    let mut own = of_interfaces(&[])?.into_iter().filter(|(address, _)| !address.is_loopback());
    ok(network.is_some_and(|network| own.any(|(address, _)| contains(network, address))))
}
