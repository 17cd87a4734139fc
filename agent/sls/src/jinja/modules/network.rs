//! The functions of `network` that only work on their arguments.

use std::net::IpAddr;

use super::Function;
use crate::jinja::{
    address::Address,
    error::Result,
    python::{Arguments, Value, print},
};

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "network.calc_net" => |_, arguments| {
            let [address, mask] = arguments.bind(["ip_addr", "netmask"])?;
            let network = any_network(&match mask.given() {
                Some(mask) => {
                    format!("{}/{}", print::str(address.value()?)?, print::str(mask)?).into()
                }
                None => address.value()?.clone(),
            })?;
            Ok(format!("{}/{}", network.first(), network.prefix()).into())
        },
        "network.convert_cidr" => |_, cidr| {
            let network = any_network(&cidr.one("cidr")?)?;
            let mask = network.with_bits(!network.host_mask());
            let parts =
                [("network", network.first()), ("netmask", mask), ("broadcast", network.last())];
            Value::dict(parts.map(|(name, address)| (name, address.to_string().into())))
        },
        "network.ip_in_subnet" => |_, arguments| in_subnet(arguments).map(Value::from),
        "network.is_private" => |_, address| Ok(only(address)?.is_in_class("private").into()),
        "network.is_loopback" => |_, address| Ok(only(address)?.is_in_class("loopback").into()),
        "network.reverse_ip" => |_, address| Ok(reverse_name(only(address)?.ip).into()),
        _ => return None,
    })
}

fn only(arguments: Arguments) -> Result<Address> {
    Address::alone(&arguments.one("ip_addr")?)
}

/// A network that may be written as any of its addresses.
fn any_network(value: &Value) -> Result<Address> {
    Address::checked(value, "network", |_| true)
}

/// As in Salt, no address is in what is not a network.
fn in_subnet(arguments: Arguments) -> Result<bool> {
    let [addresses, cidr] = arguments.bind(["ip_addr", "cidr"])?;
    let (addresses, Ok(network)) = (addresses.value()?, Address::network(cidr.value()?)) else {
        return Ok(false);
    };
    let is_several = matches!(addresses, Value::List(_) | Value::Tuple(_));
    for address in if is_several { addresses.items()? } else { vec![addresses.clone()] } {
        if Address::alone(&address)?.is_in(&network) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The name under which DNS keeps an address's host name.
fn reverse_name(ip: IpAddr) -> String {
    match ip {
        IpAddr::V4(ip) => {
            let [a, b, c, d] = ip.octets();
            format!("{d}.{c}.{b}.{a}.in-addr.arpa")
        }
        IpAddr::V6(ip) => {
            let digits = hex::encode(ip.octets());
            digits.chars().rev().flat_map(|digit| [digit, '.']).collect::<String>() + "ip6.arpa"
        }
    }
}
