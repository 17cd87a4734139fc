//! `skosh-remote forward`.

use std::{
    cell::RefCell,
    collections::VecDeque,
    net::{Ipv4Addr, TcpListener},
    process::ExitCode,
    str::FromStr,
};

use async_io::Async;
use skosh_api::{
    remote::{FORWARD, MAX_CONNECTIONS},
    stream,
};
use skosh_data::{
    args::Arguments,
    value::{Map, Value},
};
use skosh_host::relay::{self, Traffic, relay};
use smol::{LocalExecutor, future::FutureExt, lock::Semaphore};

use super::{Flags, Session};
use crate::cli::{Error, print, warn};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Ports {
    local: u16,
    host: String,
    port: u16,
}

impl FromStr for Ports {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let (local, rest) = text.split_once(':')?;
            let (host, port) = rest.rsplit_once(':')?;
            let host = Some(host.trim_matches(['[', ']'])).filter(|it| !it.is_empty())?.into();
            let port = port.parse().ok().filter(|&port| port > 0)?;
            Some(Self { local: local.parse().ok()?, host, port })
        };
        read().ok_or(
            "write it like 8080:localhost:80, with ports up to 65535; only the first may be 0",
        )
    }
}

pub(super) fn run(flags: &Flags, id: &str, ports: &Ports) -> Result<ExitCode, Error> {
    let Ports { local, host, port } = ports;
    let listener = Async::<TcpListener>::bind((Ipv4Addr::LOCALHOST, *local))
        .map_err(|error| Error::Usage(format!("cannot listen on port {local}: {error}")))?;
    let positional = vec![Value::from(&host[..]), u32::from(*port).into()];
    let session = flags.begin(id, FORWARD, &Arguments { positional, named: Map::new() })?;
    session.run(async {
        let orders = session.next_stream().await?.stream;
        let address = listener.get_ref().local_addr()?;
        print(&format!("Forwarding {address} to {host}:{port} from {id}. Ctrl-C ends it.\n"));
        let (places, traffic) = (Semaphore::new(MAX_CONNECTIONS), Traffic::default());
        // All connections lead to the same place, so any stream will do for the one that waits longest.
        let (waiting, connections) = (RefCell::new(VecDeque::new()), LocalExecutor::new());
        let accept = async {
            loop {
                let place = places.acquire().await;
                let (socket, _) = listener.accept().await?;
                waiting.borrow_mut().push_back((socket, place));
                orders.write(&[0]);
            }
        };
        let connect = async {
            loop {
                let stream = session.next_stream().await?.stream;
                let Some((socket, place)) = waiting.borrow_mut().pop_front() else { continue };
                let (session, traffic) = (&session, &traffic);
                let carry = async move {
                    report(session, relay(socket, stream, traffic).await);
                    drop(place);
                };
                connections.spawn(carry).detach();
            }
        };
        let ended = async {
            match orders.closed().await {
                // The job's answer follows, and says why.
                stream::Error::Closed => std::future::pending().await,
                other => Err(session.failure(other).await),
            }
        };
        ended.or(connections.run(accept.or(connect))).await
    })
}

/// A connection that either of its ends has reset is no news.
fn report(session: &Session, outcome: Result<(), relay::Error>) {
    if let Err(relay::Error::Stream(stream::Error::Failed(why))) = outcome {
        warn(&session.about_minion(&why).to_string());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_are_written_as_for_ssh() {
        let ports = |host: &str| Ok(Ports { local: 0, host: host.into(), port: 80 });
        assert_eq!(["0:till:80", "0:[::1]:80"].map(str::parse), [ports("till"), ports("::1")]);
        for wrong in ["80", "80:till", "80::80", "80:till:0", "65536:till:80", "a:till:80"] {
            assert!(wrong.parse::<Ports>().is_err(), "{wrong}");
        }
    }
}
