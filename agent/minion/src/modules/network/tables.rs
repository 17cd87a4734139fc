//! Linux's tables of routes, neighbours and sockets. They are read from `/proc`, since a small
//! machine has no `netstat` or `arp`.

use std::{
    fs,
    net::{IpAddr, Ipv6Addr},
};

use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_os::usage::proc;

use crate::job::{
    Failure, FunctionResult, JobContext,
    arguments::{invalid, text},
    ok,
};

/// The states of a TCP socket, which the kernel numbers from 1.
const STATES: &str = "ESTABLISHED SYN_SENT SYN_RECV FIN_WAIT1 FIN_WAIT2 TIME_WAIT CLOSE CLOSE_WAIT \
    LAST_ACK LISTEN CLOSING";

/// Gives `visit` the words of each line of a table. A kernel with no IPv6 lacks its tables.
fn each_row(name: &str, visit: &mut dyn FnMut(&[&str]) -> Option<()>) -> Result<(), Failure> {
    let table = match proc(&format!("net/{name}")) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound && name.contains('6') => {
            return Ok(());
        }
        table => table?,
    };
    // A heading is passed over, since it does not parse.
    table.lines().for_each(|line| _ = visit(&line.split_whitespace().collect::<Vec<_>>()));
    Ok(())
}

fn hex_number(digits: &str) -> Option<u32> {
    u32::from_str_radix(digits, 16).ok()
}

/// Reads an address that is written as words of 32 bits, each in the machine's byte order.
fn address(digits: &str) -> Option<IpAddr> {
    let word =
        |index: usize| Some(hex_number(digits.get(index * 8..index * 8 + 8)?)?.to_ne_bytes());
    if digits.len() == 8 {
        return Some(word(0)?.into());
    }
    Some(<[u8; 16]>::try_from([word(0)?, word(1)?, word(2)?, word(3)?].concat()).ok()?.into())
}

fn endpoint(text: &str) -> Option<(IpAddr, u32)> {
    let (host, port) = text.split_once(':')?;
    address(host).zip(hex_number(port))
}

/// The letters that `netstat` has for the flags of a route.
fn flags(digits: &str) -> Option<String> {
    const LETTERS: [(u32, char); 7] = [
        (1, 'U'),
        (0x200, '!'),
        (2, 'G'),
        (4, 'H'),
        (0x10, 'D'),
        (0x4_0000, 'A'),
        (0x20_0000, 'n'),
    ];
    let bits = hex_number(digits)?;
    Some(LETTERS.iter().filter(|(bit, _)| bits & bit != 0).map(|(_, letter)| letter).collect())
}

pub(super) fn routes(job: &JobContext, only_default: bool) -> FunctionResult {
    let (wanted, mut all) = (job.arguments.text("family"), Vec::new());
    if let Some(family) = wanted.as_ref().filter(|it| !matches!(&it[..], "inet" | "inet6")) {
        return Err(format!("Invalid address family {family}").into());
    }
    let mut add = |family: &str,
                   [destination, gateway, netmask, flags]: [String; 4],
                   device: &str| {
        let is_default = netmask == "0.0.0.0" || destination == "::/0";
        if wanted.as_ref().is_none_or(|wanted| wanted == family) && (is_default || !only_default) {
            all.push(map! {
                "addr_family" => family, "destination" => destination, "gateway" => gateway,
                "netmask" => netmask, "flags" => flags, "interface" => device,
            });
        }
    };
    each_row("route", &mut |row| {
        let [device, destination, gateway, bits, _, _, _, mask, ..] = row else { return None };
        let shown = |digits| Some(address(digits)?.to_string());
        add("inet", [shown(destination)?, shown(gateway)?, shown(mask)?, flags(bits)?], device);
        Some(())
    })?;
    each_row("ipv6_route", &mut |row| {
        let [destination, prefix, _, _, gateway, _, _, _, bits, device] = row else { return None };
        let read = |digits| u128::from_str_radix(digits, 16).ok().map(Ipv6Addr::from_bits);
        let destination = format!("{}/{}", read(destination)?, hex_number(prefix)?);
        add(
            "inet6",
            [destination, read(gateway)?.to_string(), String::new(), flags(bits)?],
            device,
        );
        Some(())
    })?;
    ok(all)
}

pub(super) fn get_route(job: &JobContext) -> FunctionResult {
    let destination = text(job.arguments.get("ip"));
    destination.parse::<IpAddr>().map_err(|_| invalid("ip", "must be an IPv4 or IPv6 address"))?;
    let program = job.which("ip")?.ok_or("ip is not installed")?;
    let route = job.tool(&[&program, "route", "get", &destination])?;
    let after = |key| route.split_whitespace().skip_while(|word| *word != key).nth(1);
    ok(map! {
        "destination" => destination, "gateway" => after("via"), "interface" => after("dev"),
        "source" => after("src"),
    })
}

pub(super) fn arp(_: &JobContext) -> FunctionResult {
    const COMPLETE: u32 = 2;
    let mut all = Map::new();
    each_row("arp", &mut |row| {
        let [address, _, bits, hardware, ..] = row else { return None };
        (hex_number(bits.strip_prefix("0x")?)? & COMPLETE != 0)
            .then(|| all.insert(*hardware, *address))
    })?;
    ok(all)
}

pub(super) fn active_tcp(_: &JobContext) -> FunctionResult {
    let mut all = Map::new();
    for table in ["tcp", "tcp6"] {
        each_row(table, &mut |row| {
            let [_, local, remote, "01", ..] = row else { return None };
            let (local, remote) = (endpoint(local)?, endpoint(remote)?);
            let connection = map! {
                "local_addr" => local.0.to_canonical().to_string(), "local_port" => local.1,
                "remote_addr" => remote.0.to_canonical().to_string(), "remote_port" => remote.1,
            };
            all.0.push(((all.len() as i64).into(), connection));
            Some(())
        })?;
    }
    ok(all)
}

/// The inode of each open socket with `pid/name` of a process that holds it, ordered by inode.
fn socket_owners() -> Result<Vec<(u64, String)>, Failure> {
    let mut owners = Vec::<(u64, String)>::new();
    for process in skosh_os::processes::list()? {
        for entry in
            fs::read_dir(format!("/proc/{}/fd", process.pid)).into_iter().flatten().flatten()
        {
            let target = fs::read_link(entry.path()).unwrap_or_default();
            let inode =
                target.to_str().and_then(|it| it.strip_prefix("socket:[")?.strip_suffix(']'));
            if let Some(inode) = inode.and_then(|inode| inode.parse().ok())
                && let Err(index) = owners.binary_search_by_key(&inode, |it| it.0)
            {
                owners.insert(index, (inode, format!("{}/{}", process.pid, process.name)));
            }
        }
    }
    Ok(owners)
}

pub(super) fn netstat(_: &JobContext) -> FunctionResult {
    let (owners, mut all) = (socket_owners()?, Vec::<Value>::new());
    let shown = |text: &str| match endpoint(text)? {
        (address, 0) => Some(format!("{address}:*")),
        (address, port) => Some(format!("{address}:{port}")),
    };
    for table in ["tcp", "tcp6", "udp", "udp6"] {
        each_row(table, &mut |row| {
            let [_, local, remote, state, queues, _, _, user, _, inode, ..] = row else {
                return None;
            };
            let (sent, received) = queues.split_once(':')?;
            let owner = owners.binary_search_by_key(&inode.parse().ok()?, |it| it.0);
            let mut socket = map! {
                "proto" => table, "recv-q" => hex_number(received)?.to_string(),
                "send-q" => hex_number(sent)?.to_string(), "local-address" => shown(local)?,
                "remote-address" => shown(remote)?, "user" => *user, "inode" => *inode,
                "program" => owner.map_or("-", |index| &owners[index].1),
            };
            if let (Value::Map(socket), true) = (&mut socket, table.starts_with("tcp")) {
                socket.insert(
                    "state",
                    STATES.split(' ').nth(hex_number(state)?.checked_sub(1)? as usize),
                );
            }
            all.push(socket);
            Some(())
        })?;
    }
    ok(all)
}
