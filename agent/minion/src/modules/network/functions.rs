//! The functions of `network`.

use std::net::{IpAddr, Ipv4Addr};

use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_os::{Interface, machine};

use crate::{
    job::{FunctionResult, JobContext, arguments::invalid, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
};

pub(super) const BODIES: FunctionBodies =
    &[("network.interfaces", Blocking(interfaces)), ("network.ip_addrs", Blocking(ip_addrs))];

fn netmask(prefix: u32) -> u32 {
    u32::MAX.checked_shl(32 - prefix.min(32)).unwrap_or(0)
}

fn interfaces(_: &JobContext) -> FunctionResult {
    let mut all = Map::new();
    for interface in machine::interfaces().map_err(|error| error.to_string())? {
        let hardware = interface.hardware_address();
        let Interface { name, is_up, addresses, .. } = interface;
        let (mut inet, mut inet6) = (Vec::new(), Vec::new());
        for (address, prefix) in addresses {
            match address {
                IpAddr::V4(v4) => {
                    let text = |bits| Ipv4Addr::from_bits(bits).to_string();
                    let has_broadcast = !v4.is_loopback() && prefix < 31;
                    inet.push(map! {
                        "address" => v4.to_string(), "netmask" => text(netmask(prefix)),
                        "broadcast" => has_broadcast.then(|| text(v4.to_bits() | !netmask(prefix))),
                        "label" => name.as_str(),
                    });
                }
                IpAddr::V6(v6) => {
                    let scope = if v6.is_loopback() {
                        "host"
                    } else if v6.is_unicast_link_local() {
                        "link"
                    } else {
                        "global"
                    };
                    inet6.push(map! { "address" => v6.to_string(), "prefixlen" => prefix.to_string(), "scope" => scope });
                }
            }
        }
        let mut about = Map::new();
        about.insert("up", is_up);
        about.insert("hwaddr", hardware);
        for (family, list) in
            [("inet", inet), ("inet6", inet6)].into_iter().filter(|(_, list)| !list.is_empty())
        {
            about.insert(family, list);
        }
        all.insert(name, about);
    }
    ok(all)
}

fn ip_addrs(job: &JobContext) -> FunctionResult {
    let given = &job.arguments;
    let (names, with_loopback, kind) =
        (given.list("interface"), given.flag("include_loopback")?, given.text("type"));
    let network = given.text("cidr").map(|cidr| {
        let (address, prefix) = cidr.split_once('/').unwrap_or((&cidr, "32"));
        let network = address
            .parse::<Ipv4Addr>()
            .ok()
            .zip(prefix.parse().ok().filter(|prefix| *prefix <= 32));
        network.ok_or_else(|| invalid("cidr", "must be such as 10.0.0.0/8"))
    });
    let (network, prefix) = network.transpose()?.unwrap_or((Ipv4Addr::UNSPECIFIED, 0));
    let mut found = Vec::new();
    for Interface { name, addresses, .. } in
        machine::interfaces().map_err(|error| error.to_string())?
    {
        let is_named = names.iter().any(|pattern| skosh_data::glob::matches(pattern, &name));
        for (address, _) in addresses.into_iter().filter(|_| is_named || names.is_empty()) {
            let IpAddr::V4(address) = address else { continue };
            let is_private =
                address.is_private() || address.is_loopback() || address.is_link_local();
            let is_wanted = (with_loopback || is_named || !address.is_loopback())
                && (address.to_bits() ^ network.to_bits()) & netmask(prefix) == 0
                && kind.as_deref().is_none_or(|kind| (kind == "private") == is_private);
            if let (true, Err(index)) = (is_wanted, found.binary_search(&address)) {
                found.insert(index, address);
            }
        }
    }
    ok(found.iter().map(Ipv4Addr::to_string).collect::<Value>())
}
