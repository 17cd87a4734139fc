//! The functions of `status` about masters.

use std::{
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use skosh_data::value::Value;
use skosh_host::{address::MasterAddress, settings::DEFAULT_PORT};

use crate::job::{Failure, FunctionResult, Invocation, JobContext, ok};

/// How long each address of a master is given to accept.
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

/// The addresses of the master that the job names. There are none if its name does not resolve.
fn addresses(job: &JobContext) -> Vec<SocketAddr> {
    let port = job.settings.masters.first().map_or(DEFAULT_PORT, MasterAddress::port);
    let named =
        job.arguments.text("master").and_then(|it| MasterAddress::from_text(&it, port).ok());
    named.and_then(|master| master.resolve().ok()).unwrap_or_default()
}

fn is_connected(job: &JobContext, addresses: &[SocketAddr]) -> Result<bool, Failure> {
    let connected = |invocation: &Invocation<'_>, _| {
        let daemon = invocation.shared.daemon();
        let masters = 0..invocation.shared.settings().masters.len();
        masters.map(|slot| daemon.as_ref().is_some_and(|it| it.is_connected_to(slot))).collect()
    };
    let connected = job.on_agent_thread(connected, Value::Nil)?;
    let masters = job.settings.masters.iter().zip(connected.as_list().unwrap_or_default());
    let mut theirs =
        masters.filter(|it| *it.1 == true.into()).flat_map(|it| it.0.resolve()).flatten();
    Ok(theirs.any(|address| addresses.contains(&address)))
}

pub(super) fn master(job: &JobContext) -> FunctionResult {
    let addresses = addresses(job);
    if addresses.is_empty() { ok(Value::Nil) } else { ok(is_connected(job, &addresses)?) }
}

pub(super) fn ping_master(job: &JobContext) -> FunctionResult {
    let addresses = addresses(job);
    let accepts = |address| TcpStream::connect_timeout(address, CONNECT_PATIENCE).is_ok();
    ok(is_connected(job, &addresses)? || addresses.iter().any(accepts))
}
