//! The grains `dns`, `ip_gw`, `ip4_gw` and `ip6_gw`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use skosh_data::{
    map,
    value::{Map, Value},
};

use super::Root;

pub(super) fn describe(grains: &mut Map, root: Root<'_>) {
    // Where systemd resolves names, `/etc` has only the address of its stub.
    let files = ["/run/systemd/resolve/resolv.conf", "/etc/resolv.conf"];
    if let Some(text) = files.iter().find_map(|path| root.text(path)) {
        grains.insert("dns", resolver(&text));
    }
    let gateways = [
        ("ip4_gw", root.text("/proc/net/route").and_then(|table| ipv4_gateway(&table))),
        ("ip6_gw", root.text("/proc/net/ipv6_route").and_then(|table| ipv6_gateway(&table))),
    ];
    grains.insert("ip_gw", gateways.iter().any(|(_, gateway)| gateway.is_some()));
    for (grain, gateway) in gateways {
        // A default route through a tunnel has no gateway, and the grain is then just true.
        let address = gateway.filter(|it| !it.is_unspecified()).map(|it| it.to_string().into());
        grains.insert(grain, address.unwrap_or(Value::Bool(gateway.is_some())));
    }
}

fn resolver(text: &str) -> Value {
    let (mut servers, mut options, mut networks) = (Vec::new(), Vec::new(), Vec::new());
    let (mut domain, mut search) = ("", Vec::new());
    for line in text.lines() {
        let words: Vec<_> =
            line.split_whitespace().take_while(|word| !word.starts_with(['#', ';'])).collect();
        let [keyword, first, ..] = words[..] else { continue };
        match &*keyword.to_lowercase() {
            "nameserver" => add_new(&mut servers, first.parse::<IpAddr>().ok()),
            "domain" => domain = first,
            "search" => search = words.into_iter().skip(1).collect(),
            "sortlist" => add_new(&mut networks, words.into_iter().filter_map(network)),
            // Salt keeps only the first option of a line.
            "options" => add_new(&mut options, [first]),
            _ => {}
        }
    }
    let servers_that = |wanted: fn(&IpAddr) -> bool| {
        servers.iter().filter(|it| wanted(it)).map(IpAddr::to_string).collect::<Value>()
    };
    map! {
        "nameservers" => servers_that(|_| true),
        "ip4_nameservers" => servers_that(IpAddr::is_ipv4),
        "ip6_nameservers" => servers_that(IpAddr::is_ipv6),
        "sortlist" => Value::from_iter(networks),
        "domain" => domain,
        "search" => Value::from_iter(search),
        "options" => Value::from_iter(options),
    }
}

fn add_new<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

/// An entry of `sortlist` as `ADDRESS/MASK`. An address without a mask has that of its class.
fn network(word: &str) -> Option<String> {
    let (address, mask) = word.split_once('/').map_or((word, None), |(it, mask)| (it, Some(mask)));
    let address: Ipv4Addr = address.parse().ok()?;
    let of_length = |bits: u32| Ipv4Addr::from_bits(u32::MAX.unbounded_shl(32 - bits.min(32)));
    let mask = match (mask, address.octets()) {
        (Some(mask), _) => mask.parse().ok().or_else(|| mask.parse().ok().map(of_length))?,
        (None, [..128, ..]) => of_length(8),
        (None, [..192, ..]) => of_length(16),
        (None, _) => of_length(24),
    };
    Some(format!("{}/{mask}", address & mask))
}

/// The kernel prints each address as a number in the machine's own byte order.
fn ipv4_gateway(table: &str) -> Option<IpAddr> {
    table.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "00000000", gateway, _, _, _, _, "00000000", ..] => {
            Some(u32::from_str_radix(gateway, 16).ok()?.to_ne_bytes().into())
        }
        _ => None,
    })
}

/// The table always has a default route on `lo`, which refuses everything.
fn ipv6_gateway(table: &str) -> Option<IpAddr> {
    table.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "00", _, _, gateway, .., device] if device != "lo" => {
            Some(Ipv6Addr::from_bits(u128::from_str_radix(gateway, 16).ok()?).into())
        }
        _ => None,
    })
}
