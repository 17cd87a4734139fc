//! The web as the minion reaches it. [`skosh_api::http`] says which side fetches a URL, and why.
//! Everything here blocks.

mod connection;
mod download;
mod reply;

use std::{
    io,
    net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs},
    time::Duration,
};

use skosh_api::{
    http::{NOT_PUBLIC, Terms, WARNING, is_private},
    url::Url,
};
use skosh_data::value::{Map, Value};

#[cfg(feature = "http")]
pub(crate) use self::connection::exchange;
pub(crate) use self::download::{Download, download};
use crate::job::{Failure, JobContext};

/// How long each of a host's addresses is given to accept. It is Salt's figure.
pub(crate) const CONNECT_PATIENCE: Duration = Duration::from_secs(20);

/// Why the minion has no reply of its own.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// Nothing was sent, so the master may try in its place.
    #[error(transparent)]
    Unreachable(io::Error),
    #[error(transparent)]
    Failed(#[from] io::Error),
}

fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    // The names in this crate's tests are made up, and no resolver may be asked for them.
    if cfg!(test) && host != "localhost" && host.parse::<IpAddr>().is_err() {
        return Err(io::ErrorKind::NotFound.into());
    }
    (host, port).to_socket_addrs().map(Vec::from_iter)
}

/// Tries each of the host's addresses for as long as `patience`.
pub(crate) fn connect(host: &str, port: u16, patience: Duration) -> io::Result<TcpStream> {
    let mut outcome = Err(io::Error::other("the host has no address"));
    for address in resolve(host, port)? {
        outcome = TcpStream::connect_timeout(&address, patience);
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

/// A request's body with further keys.
pub(crate) fn with_keys(mut body: Value, keys: Map) -> Value {
    if let Value::Map(fields) = &mut body {
        fields.0.extend(keys.0);
    }
    body
}

/// Which side has dealt with a URL.
pub(crate) enum Fetched<T> {
    Here(T),
    /// The master's reply.
    ByMaster(Value),
}

/// Has the right side deal with a URL. `ask` sends the master a request with these keys added, and
/// `here` is told whether the URL's own address is private.
pub(crate) fn from_either_side<T>(
    job: &JobContext,
    url: &Url,
    terms: &Terms,
    ask: &mut dyn FnMut(Map) -> Result<Value, Failure>,
    here: &mut dyn FnMut(bool) -> Result<T, Error>,
) -> Result<Result<Fetched<T>, io::Error>, Failure> {
    let mut ask = |only_public, warning: Option<&str>| {
        let mut keys = Map::new();
        Terms { only_public, ..terms.clone() }.add_to(&mut keys);
        keys.0.extend(warning.map(|text| (WARNING.into(), text.into())));
        ask(keys)
    };
    let addresses = resolve(&url.host, url.port).unwrap_or_default();
    let is_private = addresses.iter().any(|address| is_private(address.ip()));
    if !is_private {
        let reply = ask(true, None)?;
        if reply.get(NOT_PUBLIC).is_none() {
            return Ok(Ok(Fetched::ByMaster(reply)));
        }
    }
    let outcome = here(is_private);
    job.check_running()?;
    let why = match outcome {
        Ok(fetched) => return Ok(Ok(Fetched::Here(fetched))),
        Err(Error::Failed(error)) => return Ok(Err(error)),
        Err(Error::Unreachable(why)) => why,
    };
    let unreached = format!("minion cannot reach {} ({why})", url.origin());
    let warning = format!("The {unreached}, so the master used that address on its own network");
    let reply = ask(false, Some(&warning)).map_err(|it| format!("the {unreached}, and {it}"))?;
    log::warn!("job {}: {warning}", job.jid);
    job.warnings.add(warning.into());
    Ok(Ok(Fetched::ByMaster(reply)))
}
