//! The functions of `network`.

use std::net::{IpAddr, Ipv4Addr};

use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_os::{Interface, facts, machine};

use super::{addresses, probes};
#[cfg(unix)]
use super::{hostname, tables};
use crate::{
    job::{Failure, FunctionResult, JobContext, arguments::text, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
};

pub(super) const BODIES: FunctionBodies = &[
    #[cfg(unix)]
    ("network.active_tcp", Blocking(tables::active_tcp)),
    #[cfg(unix)]
    ("network.arp", Blocking(tables::arp)),
    ("network.connect", Blocking(probes::connect)),
    #[cfg(unix)]
    ("network.default_route", Blocking(|job| tables::routes(job, true))),
    ("network.dig", Blocking(probes::dig)),
    ("network.get_fqdn", Blocking(|_| ok(facts::full_name()?))),
    ("network.get_hostname", Blocking(|_| ok(skosh_os::host_name()))),
    #[cfg(unix)]
    ("network.get_route", Blocking(tables::get_route)),
    ("network.hw_addr", Blocking(hw_addr)),
    ("network.hwaddr", Blocking(hw_addr)),
    ("network.in_subnet", Blocking(addresses::in_subnet)),
    ("network.interface", Blocking(|job| about(job, |it| it.get("inet")))),
    (
        "network.interface_ip",
        Blocking(|job| about(job, |it| it.get("inet")?.as_list()?.first()?.get("address"))),
    ),
    ("network.interfaces", Blocking(|_| ok(interfaces()?))),
    ("network.ip_addrs", Blocking(|job| addresses::list(job, true))),
    ("network.ip_addrs6", Blocking(|job| addresses::list(job, false))),
    ("network.ip_networks", Blocking(|job| addresses::networks(job, "interface", true))),
    ("network.ip_networks6", Blocking(|job| addresses::networks(job, "interface", false))),
    ("network.ipaddrs", Blocking(|job| addresses::list(job, true))),
    ("network.ipaddrs6", Blocking(|job| addresses::list(job, false))),
    #[cfg(unix)]
    ("network.mod_hostname", Blocking(hostname::change)),
    ("network.netstat", Blocking(cfg_select! { unix => tables::netstat, _ => probes::netstat })),
    ("network.ping", Blocking(probes::ping)),
    #[cfg(unix)]
    ("network.routes", Blocking(|job| tables::routes(job, false))),
    ("network.subnets", Blocking(|job| addresses::networks(job, "interfaces", true))),
    ("network.subnets6", Blocking(|job| addresses::networks(job, "interfaces", false))),
    ("network.traceroute", Blocking(probes::traceroute)),
    ("network.wol", Blocking(probes::wol)),
];

fn netmask(prefix: u32) -> u32 {
    u32::MAX.checked_shl(32 - prefix.min(32)).unwrap_or(0)
}

fn interfaces() -> Result<Map, Failure> {
    let mut all = Map::new();
    for interface in machine::interfaces()? {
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
    Ok(all)
}

fn hw_addr(job: &JobContext) -> FunctionResult {
    about(job, |interface| interface.get("hwaddr"))
}

/// A part of the description of the interface that the job names.
fn about(job: &JobContext, part: fn(&Value) -> Option<&Value>) -> FunctionResult {
    let (name, all) = (text(job.arguments.get("iface")), interfaces()?);
    let Some(interface) = all.get(&name) else {
        let names = all.iter().map(|(name, _)| text(name)).collect::<Vec<_>>().join("\", \"");
        return ok(format!("Interface \"{name}\" not in available interfaces: \"{names}\""));
    };
    ok(part(interface).cloned().unwrap_or("".into()))
}
