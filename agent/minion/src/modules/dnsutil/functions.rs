//! The functions of `dnsutil`.

use std::net::{IpAddr, ToSocketAddrs};

use skosh_data::value::{Map, Value};

use crate::{
    job::{FunctionResult, JobContext, arguments::text, context::host_word, ok},
    modules::registry::{
        FunctionBodies,
        FunctionBody::{Blocking, Now},
    },
    system::files::{self, Text},
};

pub(super) const BODIES: FunctionBodies = &[
    ("dnsutil.A", Blocking(|job| look_up(job, "A"))),
    ("dnsutil.AAAA", Blocking(|job| look_up(job, "AAAA"))),
    ("dnsutil.check_ip", Now(|it| ok(is_address(&text(it.arguments.get("ip_addr")))))),
    ("dnsutil.parse_hosts", Blocking(parse_hosts)),
];

fn is_address(text: &str) -> bool {
    let (address, prefix) = text.split_once('/').unwrap_or((text, "32"));
    matches!(
        (address.parse(), prefix.parse::<u32>()),
        (Ok(IpAddr::V4(_)), Ok(1..=32)) | (Ok(IpAddr::V6(_)), Ok(8..=128))
    )
}

fn look_up(job: &JobContext, record: &str) -> FunctionResult {
    let (host, server) = (text(job.arguments.get("host")), job.arguments.text("nameserver"));
    let host = host_word(&host)?;
    if let Some(dig) = job.which("dig")? {
        let server =
            server.map(|server| host_word(&server).map(|it| format!("@{it}"))).transpose()?;
        let mut words = vec![&dig[..], "+short", "-q", host, "-t", record];
        words.extend(server.as_deref());
        return ok(job
            .try_tool(&words)?
            .stdout
            .lines()
            .filter(|it| is_address(it))
            .collect::<Value>());
    } else if server.is_some() {
        return Err("This function requires dig, which is not currently available".into());
    }
    let found = (host, 0).to_socket_addrs().into_iter().flatten();
    let found = found.filter(|address| address.is_ipv4() == (record == "A"));
    let found: Vec<Value> = found.map(|address| address.ip().to_string().into()).collect();
    if found.is_empty() { ok(format!("Unable to resolve {host}")) } else { ok(found) }
}

fn parse_hosts(job: &JobContext) -> FunctionResult {
    let hosts = match job.arguments.text("hosts") {
        Some(hosts) => hosts,
        None => {
            let path = files::absolute(&text(job.arguments.get("hostsfile")))?;
            if !path.is_file() {
                return ok("Error: hosts data was not found");
            }
            Text::read(&path, None)?.body
        }
    };
    let mut all = Map::new();
    for line in hosts.lines() {
        let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
        let Some(address) = words.next() else { continue };
        let mut names = all.get(address).and_then(Value::as_list).unwrap_or_default().to_vec();
        names.extend(words.map(Value::from));
        all.insert(address, names);
    }
    ok(all)
}
