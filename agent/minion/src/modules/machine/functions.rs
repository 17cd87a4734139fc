//! `disk`, `environ`, `network`, `status`, `system` and `user`: the machine itself.

use std::net::{IpAddr, Ipv4Addr};

use skosh_data::{
    calendar::WallTime,
    map,
    value::{Map, Value},
};
use skosh_os::{Interface, machine};

use crate::{
    job::{
        FunctionResult, Invocation, JobContext,
        arguments::{integer, invalid},
        ok,
    },
    system::Error,
};

pub(crate) fn environ_get(request: &Invocation<'_>) -> FunctionResult {
    let key = request.arguments.text("key").filter(|key| !key.contains(['=', '\0']));
    let found = key.and_then(std::env::var_os).map(|value| value.to_string_lossy().as_ref().into());
    ok(found.unwrap_or_else(|| request.arguments.get("default").clone()))
}

fn told<T>(result: std::io::Result<T>) -> Result<T, Error> {
    Ok(result.map_err(|error| error.to_string())?)
}

pub(crate) fn disk_usage(_: &JobContext) -> FunctionResult {
    ok(told(machine::disks())?)
}

pub(crate) fn meminfo(_: &JobContext) -> FunctionResult {
    ok(told(machine::memory())?)
}

#[cfg(unix)]
pub(crate) fn loadavg(_: &JobContext) -> FunctionResult {
    let [one, five, fifteen] = told(machine::load())?;
    ok(map! { "1-min" => one, "5-min" => five, "15-min" => fifteen })
}

pub(crate) fn uptime(_: &JobContext) -> FunctionResult {
    let seconds = told(machine::uptime())?;
    let since = WallTime(skosh_host::clock::wall().0.saturating_sub(seconds * 1_000_000));
    let (iso, seconds) = (since.to_string().replace(' ', "T").replace('Z', ""), seconds as i64);
    ok(map! {
        "seconds" => seconds, "since_iso" => iso, "since_t" => (since.0 / 1_000_000) as i64,
        "days" => seconds / 86_400, "time" => format!("{}:{}", seconds / 3600 % 24, seconds / 60 % 60),
    })
}

pub(crate) fn user_info(work: &JobContext) -> FunctionResult {
    ok(machine::user(&work.arguments.text("name").unwrap_or_default()).unwrap_or_default())
}

fn netmask(prefix: u32) -> u32 {
    u32::MAX.checked_shl(32 - prefix.min(32)).unwrap_or(0)
}

pub(crate) fn interfaces(_: &JobContext) -> FunctionResult {
    let mut all = Map::new();
    for Interface { name, is_up, hardware, addresses } in told(machine::interfaces())? {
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
        let hardware: Vec<_> = hardware.chunks(1).map(crate::system::files::hash::hex).collect();
        let mut about = Map::new();
        about.insert("up", is_up);
        about.insert("hwaddr", hardware.join(":"));
        for (family, list) in
            [("inet", inet), ("inet6", inet6)].into_iter().filter(|(_, list)| !list.is_empty())
        {
            about.insert(family, list);
        }
        all.insert(name, about);
    }
    ok(all)
}

pub(crate) fn ip_addrs(work: &JobContext) -> FunctionResult {
    let given = &work.arguments;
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
    for Interface { name, addresses, .. } in told(machine::interfaces())? {
        let is_named = names.iter().any(|pattern| skosh_data::glob::matches(pattern, &name));
        for (address, _) in addresses.into_iter().filter(|_| is_named || names.is_empty()) {
            let IpAddr::V4(address) = address else { continue };
            let is_private =
                address.is_private() || address.is_loopback() || address.is_link_local();
            let is_wanted = (with_loopback || is_named || !address.is_loopback())
                && (address.to_bits() ^ network.to_bits()) & netmask(prefix) == 0
                && kind.as_deref().is_none_or(|kind| (kind == "private") == is_private);
            if let (true, Err(place)) = (is_wanted, found.binary_search(&address)) {
                found.insert(place, address);
            }
        }
    }
    ok(found.iter().map(Ipv4Addr::to_string).collect::<Value>())
}

pub(crate) fn reboot(work: &JobContext) -> FunctionResult {
    let given = &work.arguments;
    let delay = ["at_time", "timeout"]
        .map(|name| given.get(name))
        .into_iter()
        .find(|it| **it != Value::Nil);
    let delay = delay.map(|delay| integer(delay).filter(|delay| (0..=100_000).contains(delay)));
    let delay = delay
        .map(|delay| delay.ok_or_else(|| invalid("at_time", "must be a number of minutes")))
        .transpose()?;
    if cfg!(windows) {
        // Salt waits five minutes there.
        let seconds = delay.unwrap_or(5) * if given.flag("in_seconds")? { 1 } else { 60 };
        work.tool(&["shutdown", "/r", "/f", "/t", &seconds.to_string()])?;
        return ok(true);
    } else if given.flag("in_seconds")? {
        return Err(invalid("in_seconds", "is only for Windows"));
    }
    let minutes = delay.unwrap_or(0);
    ok(match crate::system::files::has_program("shutdown") {
        true if minutes == 0 => work.tool(&["shutdown", "-r", "now"])?,
        true => work.tool(&["shutdown", "-r", &format!("+{minutes}")])?,
        // BusyBox's, which can only wait in the foreground.
        false if minutes == 0 => work.tool(&["reboot"])?,
        false => return Err(invalid("at_time", "needs the program shutdown")),
    })
}
