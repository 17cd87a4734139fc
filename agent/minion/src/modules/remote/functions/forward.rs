//! `remote.forward`: a connection to one host and port, each time that the operator asks for one.

use std::{cell::Cell, io};

use async_io::Async;
use skosh_api::{
    remote::{CONNECTION, FORWARD, MAX_CONNECTIONS},
    stream,
};
use skosh_data::value::Map;
use skosh_host::relay::relay;
use smol::{LocalExecutor, future::FutureExt, lock::Semaphore};

use super::{Ending, MAX_SESSIONS, Session};
use crate::{
    job::{
        FunctionResult, Invocation,
        arguments::{integer, invalid},
        context::host_word,
        workers::Workers,
    },
    system::web,
};

static DIALLERS: Workers = Workers::new("forwarded connections", MAX_SESSIONS * MAX_CONNECTIONS);

pub(super) async fn forward(invocation: &Invocation<'_>) -> FunctionResult {
    let host = invocation.arguments.text("host").unwrap_or_default();
    let port = integer(invocation.arguments.get("port")).and_then(|port| port.try_into().ok());
    let target = (host_word(&host)?, port.ok_or_else(|| invalid("port", "must be a port"))?);
    let session = Session::begin(invocation)?;
    let (orders, count) = (session.open(FORWARD, Map::new()), Cell::new(0_u32));
    let places = Semaphore::new(MAX_CONNECTIONS);
    // Dropping it ends every connection.
    let connections = LocalExecutor::new();
    let serve = async {
        while let Some(bytes) = orders.read().await? {
            for _ in bytes {
                let (place, session) = (places.acquire().await, &session);
                count.update(|count| count.saturating_add(1));
                let task = async move {
                    carry(session, target).await;
                    drop(place);
                };
                connections.spawn(task).detach();
            }
        }
        Ok(stream::Error::Closed)
    };
    let ended = async { Ending::Stream(serve.await.unwrap_or_else(|error| error)) };
    // The wait for a free place must not hide the operator's leaving.
    let left = async { Ending::Stream(orders.closed().await) };
    let ending = connections.run(ended.or(left).or(session.signalled())).await;
    drop(connections);
    Ok(session.into_return(ending, Map(vec![("connections".into(), count.get().into())])))
}

async fn carry(session: &Session<'_>, (host, port): (&str, u16)) {
    let (stream, own) = (session.open(CONNECTION, Map::new()), host.to_owned());
    let dial = Box::new(move || web::connect(&own, port, web::CONNECT_PATIENCE));
    let dialled: io::Result<_> = DIALLERS.run(dial).await.flatten();
    match dialled.and_then(Async::new) {
        // Both ends of the connection see a failure as a reset.
        Ok(socket) => drop(relay(socket, stream, &session.traffic).await),
        Err(error) => stream.fail(&format!("the minion cannot reach {host}:{port}: {error}")),
    }
}
