//! The grains of the machine's names and addresses.

use std::{
    io,
    net::{IpAddr, ToSocketAddrs},
};

use skosh_data::value::{Map, Value};
use skosh_os::{Interface, facts};

/// These grow with the number of interfaces, of which a host of containers has hundreds.
pub(super) const BY_INTERFACE: [&str; 4] =
    ["hwaddr_interfaces", "ip_interfaces", "ip4_interfaces", "ip6_interfaces"];

pub(super) fn addresses(grains: &mut Map) -> io::Result<()> {
    insert_interfaces(grains, &facts::interfaces()?);
    facts::network(grains)
}

pub(super) fn insert_interfaces(grains: &mut Map, interfaces: &[Interface]) {
    let addresses = |it: &Interface| it.addresses.iter().map(|(address, _)| *address).collect();
    insert_families(grains, ["ipv4", "ipv6"], interfaces.iter().flat_map::<Vec<_>, _>(addresses));
    let mut tables = BY_INTERFACE.map(|_| Map::new());
    for interface in interfaces {
        let (ipv4, ipv6): (Vec<_>, _) = addresses(interface).into_iter().partition(IpAddr::is_ipv4);
        let both = ipv4.iter().chain(&ipv6);
        let row = [interface.hardware_address().into(), texts(both), texts(&ipv4), texts(&ipv6)];
        for (table, value) in tables.iter_mut().zip(row) {
            table.0.push((interface.name.as_str().into(), value));
        }
    }
    BY_INTERFACE.into_iter().zip(tables).for_each(|(name, table)| grains.insert(name, table));
}

/// Asks the resolver for the host's full name, and then for that name's addresses.
pub(super) fn resolve(grains: &mut Map) -> io::Result<()> {
    let name = facts::full_name()?;
    insert_names(grains, &name);
    // As in Salt, a name that has no address gives two empty lists.
    let found = (name, 0).to_socket_addrs().into_iter().flatten();
    insert_families(grains, ["fqdn_ip4", "fqdn_ip6"], found.map(|address| address.ip()));
    Ok(())
}

pub(super) fn insert_names(grains: &mut Map, full_name: &str) {
    let (host, domain) = full_name.split_once('.').unwrap_or((full_name, ""));
    grains.insert("fqdn", full_name);
    grains.insert("host", host);
    grains.insert("domain", domain);
}

fn insert_families(grains: &mut Map, names: [&str; 2], addresses: impl Iterator<Item = IpAddr>) {
    let mut addresses: Vec<_> = addresses.collect();
    addresses.sort_unstable();
    addresses.dedup();
    for (name, is_ipv4) in names.into_iter().zip([true, false]) {
        grains.insert(name, texts(addresses.iter().filter(|it| it.is_ipv4() == is_ipv4)));
    }
}

fn texts<'a>(addresses: impl IntoIterator<Item = &'a IpAddr>) -> Value {
    addresses.into_iter().map(IpAddr::to_string).collect()
}
