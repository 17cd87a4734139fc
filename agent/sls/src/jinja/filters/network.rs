//! Salt's filters for addresses and networks.

use super::Filter::{self, Bare, Plain};
use crate::jinja::{
    address::Address,
    budget,
    error::{Result, error, fail},
    python::{Argument, Arguments, Value, operators::Operator},
};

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
    let (mut first, mut last) = (network.first().bits(), network.last().bits());
    if network.host_bits() > 1 {
        first += 1;
        last -= u128::from(network.ip.is_ipv4());
    }
    Value::list((first..=last).map(|bits| network.with_bits(bits).to_string()))
}

pub(super) fn bracketed(value: &Value) -> Result<Value> {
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
    let networks = networks.items()?.iter().map(Address::network).collect::<Result<Vec<_>>>()?;
    let within = |addresses: &Value| {
        let mut kept = Vec::new();
        for value in addresses.items()? {
            for network in &networks {
                let address = Address::alone(&value)?;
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
