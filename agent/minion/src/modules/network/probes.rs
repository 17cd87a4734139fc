//! The functions of `network` that reach out to another machine.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket},
    time::Duration,
};

use skosh_data::{
    map,
    output::is_truthy,
    value::{Map, Value},
};

use crate::job::{
    Failure, FunctionResult, JobContext, Return,
    arguments::{integer, invalid, text},
    context::{ToolOutput, host_word},
    ok,
};

/// Runs a tool whose last word is the job's host.
fn run(job: &JobContext, tool: &str, options: &[&str]) -> Result<ToolOutput, Failure> {
    let host = text(job.arguments.get("host"));
    let host = host_word(&host)?;
    let program = job.which(tool)?.ok_or_else(|| format!("{tool} is not installed"))?;
    job.try_tool(&[&[&program[..]], options, &[host]].concat())
}

fn printed(ran: ToolOutput) -> FunctionResult {
    Ok(Return { value: (ran.stdout + &ran.stderr).trim_end().into(), retcode: ran.code })
}

pub(super) fn dig(job: &JobContext) -> FunctionResult {
    printed(run(job, "dig", &[])?)
}

pub(super) fn ping(job: &JobContext) -> FunctionResult {
    let given = &job.arguments;
    let timeout = if is_truthy(given.get("timeout")) { given.seconds("timeout")? } else { None };
    let millis = timeout.map(|timeout| timeout.as_millis() as u64);
    // On Windows the time is in milliseconds, and is for each of the four.
    let wait = millis.map(|it| if cfg!(windows) { it / 4 } else { it.div_ceil(1000) }.to_string());
    let [count, limit] = if cfg!(windows) { ["-n", "-w"] } else { ["-c", "-W"] };
    let mut options = vec![count, "4"];
    options.extend(wait.iter().flat_map(|wait| [limit, wait]));
    let wants_boolean = given.flag("return_boolean")?;
    let ran = run(job, "ping", &options)?;
    if wants_boolean { ok(ran.code == 0) } else { printed(ran) }
}

pub(super) fn traceroute(job: &JobContext) -> FunctionResult {
    let tool = if cfg!(windows) { "tracert" } else { "traceroute" };
    ok(run(job, tool, &[])?.success(tool)?.lines().filter_map(hop).collect::<Value>())
}

/// Reads ` 1  gate (10.0.0.1)  0.3 ms  0.2 ms *`, or Windows's ` 1  <1 ms  2 ms  *  gate [10.0.0.1]`.
fn hop(line: &str) -> Option<Map> {
    let words: Vec<_> = line.split_whitespace().collect();
    let (count, mut hop) = (words.first()?.parse::<u32>().ok()?, Map::new());
    let is_address = |word: &str| word.parse::<std::net::IpAddr>().is_ok();
    let bare = |word| str::trim_matches(word, ['(', ')', '[', ']']);
    hop.insert("count", count);
    match words.iter().position(|word| is_address(bare(word))) {
        None => hop.insert("hostname", "*"),
        Some(at) => {
            hop.insert("hostname", words[if is_address(words[at]) { at } else { at - 1 }]);
            hop.insert("ip", bare(words[at]));
        }
    }
    let delays = words.windows(2).filter(|pair| pair[1] == "ms");
    for (number, pair) in (1..).zip(delays) {
        hop.insert(format!("ms{number}"), pair[0].trim_start_matches('<').parse::<f64>().ok());
    }
    Some(hop)
}

#[cfg(windows)]
pub(super) fn netstat(job: &JobContext) -> FunctionResult {
    let socket = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [proto @ ("TCP" | "UDP"), local, remote, ref state @ .., pid] => Some(map! {
            "local-address" => local, "proto" => proto, "remote-address" => remote,
            "state" => (!state.is_empty()).then(|| state.join(" ")), "program" => pid,
        }),
        _ => None,
    };
    ok(job.tool(&["netstat", "-nao"])?.lines().filter_map(socket).collect::<Value>())
}

fn port(job: &JobContext, name: &str) -> Result<u16, Failure> {
    let port = integer(job.arguments.get(name)).and_then(|port| u16::try_from(port).ok());
    port.ok_or_else(|| invalid(name, "must be a number from 1 to 65535"))
}

fn udp_socket(peer: SocketAddr) -> io::Result<UdpSocket> {
    let any =
        if peer.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    UdpSocket::bind(SocketAddr::new(any, 0))
}

/// A port of UDP counts as open only if something answers.
fn probe_udp(peer: SocketAddr, timeout: Duration) -> io::Result<()> {
    let socket = udp_socket(peer)?;
    socket.set_read_timeout(Some(timeout))?;
    socket.connect(peer)?;
    socket.send(b"\n")?;
    socket.recv(&mut [0; 2048]).map(drop)
}

pub(super) fn connect(job: &JobContext) -> FunctionResult {
    let given = &job.arguments;
    let report =
        |result: bool, comment: String| ok(map! { "result" => result, "comment" => comment });
    if let Some(name) = ["host", "port"].into_iter().find(|name| !is_truthy(given.get(name))) {
        return report(false, format!("Required argument, {name}, is missing."));
    }
    let (host, port, family) = (text(given.get("host")), port(job, "port")?, given.text("family"));
    let proto = if given.text("proto").as_deref() == Some("udp") { "udp" } else { "tcp" };
    let timeout = given.seconds("timeout")?.filter(|timeout| !timeout.is_zero());
    let timeout = timeout.ok_or_else(|| invalid("timeout", "must be more than 0"))?;
    let other_family = |it: &SocketAddr| if it.is_ipv4() { "ipv6" } else { "ipv4" };
    let mut found = (&host[..], port).to_socket_addrs().into_iter().flatten();
    let Some(peer) = found.find(|peer| family.as_deref() != Some(other_family(peer))) else {
        return report(false, format!("Unable to resolve host {host} on {proto} port {port}"));
    };
    let is_open = match proto {
        "udp" => probe_udp(peer, timeout).is_ok(),
        _ => TcpStream::connect_timeout(&peer, timeout).is_ok(),
    };
    let verdict = if is_open { "Successfully connected" } else { "Unable to connect" };
    report(is_open, format!("{verdict} to {host} ({}) on {proto} port {port}", peer.ip()))
}

pub(super) fn wol(job: &JobContext) -> FunctionResult {
    let mut address = [0; 6];
    let digits = text(job.arguments.get("mac")).replace([':', '-', '.'], "");
    hex::decode_to_slice(digits, &mut address)
        .map_err(|_| invalid("mac", "must be such as 00:1b:21:3a:4f:5c"))?;
    let (host, port) = (text(job.arguments.get("bcast")), port(job, "destport")?);
    let peer = (&host[..], port).to_socket_addrs()?.next().ok_or("The host has no address")?;
    let socket = udp_socket(peer)?;
    socket.set_broadcast(true)?;
    socket.send_to(&[vec![0xff; 6], address.repeat(16)].concat(), peer)?;
    ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hops_of_both_systems_are_read() {
        let gate = map! { "count" => 1, "hostname" => "gate", "ip" => "10.0.0.1", "ms1" => 1.0, "ms2" => 2.5 };
        for line in
            [" 1  gate (10.0.0.1)  1.0 ms *  2.5 ms", " 1  <1 ms  *  2.5 ms  gate [10.0.0.1]"]
        {
            assert_eq!(Value::from(hop(line)), gate);
        }
        assert_eq!(Value::from(hop(" 2  * * *")), map! { "count" => 2, "hostname" => "*" });
        assert_eq!(hop("traceroute to gate (10.0.0.1), 30 hops max"), None);
    }
}
