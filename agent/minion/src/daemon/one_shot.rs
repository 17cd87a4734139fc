//! A connection that takes no jobs, as `doctor` and `call` make beside a running agent.

use std::{convert::Infallible, net::TcpStream, time::Duration};

use async_io::{Async, Timer};
use skosh_core::{
    cause::Cause,
    minion::{Connection, Event, Minion, Slot},
    wire::{Capabilities, MAX_FRAME, Role, Transmit},
};
use skosh_host::{clock, entropy, key_file::Identity, settings::MinionSettings};
use smol::{
    future::FutureExt,
    io::{AsyncReadExt, AsyncWriteExt},
};

use crate::{
    daemon,
    daemon::{Error, JOBS, dial::Failure, ledger_file::LedgerFile, tunnel},
    identity,
    job::{
        requests::{Gathered, RequestError, Requests},
        streams::Carrier,
        workers::within,
    },
};

/// How often `call` goes round its masters again once one of them has let it in, and how long it
/// pauses between rounds: enough to ride out a restart.
const RETRIES: u32 = 30;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct OneShotConnection {
    core: Minion<LedgerFile, JOBS>,
    connection: Connection,
    stream: Async<TcpStream>,
}

impl OneShotConnection {
    pub(crate) fn new(
        settings: &MinionSettings,
        id: &str,
        identity: &Identity,
        role: Role,
        slot: Slot,
        stream: Async<TcpStream>,
    ) -> Result<Self, Failure> {
        let ephemeral = entropy::key().map_err(|error| Failure::new(Cause::NO_ENTROPY, &error))?;
        // This connection goes to the master that it is given, whatever the agent's failover policy
        // is.
        let config =
            identity::config(&MinionSettings { failover: false, ..settings.clone() }, id, role, 0);
        let pins = identity::pins(settings, Some(identity));
        let mut core =
            Minion::new(config, pins, daemon::open_ledger_to_read(settings), Cause::NONE, 0);
        let connection = core.handle_connected(slot, &identity.key, ephemeral, clock::now());
        Ok(Self { core, connection, stream })
    }

    /// Carries `requests` and their answers until the connection ends, and says why it did.
    pub(crate) async fn run(
        &mut self,
        requests: &Requests,
        watch: &mut dyn FnMut(&Event<'_>),
    ) -> Cause {
        let (mut input, mut gathered, mut frame) =
            (Vec::new(), Gathered::default(), vec![0; MAX_FRAME]);
        let (mut carrier, mut output) = (Carrier::new(), Vec::new());
        loop {
            let inflates = self.connection.master_has(Capabilities::DEFLATE);
            let transmit = self.core.poll_transmit(
                &mut self.connection,
                &mut frame,
                &requests.offer(inflates),
                clock::now(),
            );
            let patience = self.core.deadline(&self.connection).since(clock::now()).into();
            output.clear();
            match transmit {
                Transmit::End(cause) => return cause,
                Transmit::Bytes(len) => output.extend_from_slice(&frame[..len]),
                Transmit::Idle => {
                    carrier.transmit(&requests.streams, &mut self.connection, &mut output, 1);
                }
            }
            if !output.is_empty() {
                match within(patience, self.stream.write_all(&output)).await {
                    // After an error, reading finds any goodbye and then the end.
                    Some(_) => continue,
                    None => return Cause::HEARTBEAT_LOST,
                }
            }
            let taken = self.core.handle_input(
                &mut self.connection,
                &mut input,
                &requests.offer(inflates),
                clock::now(),
            );
            match taken.event {
                Some(Event::Stream(frame)) => carrier.handle_frame(frame, &mut self.connection),
                Some(event) => {
                    watch(&event);
                    requests.handle_event(event, &mut gathered);
                }
                None => {}
            }
            let consumed = taken.consumed;
            if input.drain(..consumed).count() > 0 {
                continue;
            }
            let added = async {
                requests.added.listen().or(carrier.changed()).await;
                None
            };
            match within(patience, self.stream.read(&mut frame)).or(added).await {
                Some(Ok(len @ 1..)) => input.extend_from_slice(&frame[..len]),
                Some(_) => return Cause::CLOSED,
                None => {}
            }
        }
    }
}

/// Connects as a caller when the first request is made, and fails the requests if no master will
/// have it.
pub(crate) async fn serve_requests(
    settings: &MinionSettings,
    id: &str,
    requests: &Requests,
) -> Infallible {
    let mut retries = 0;
    loop {
        while requests.offer(false).is_empty() {
            requests.added.listen().await;
        }
        let mut let_in = false;
        let why = try_each_master(settings, id, requests, &mut let_in)
            .await
            .unwrap_or_else(|error| error.to_string());
        retries = if let_in && retries == 0 { RETRIES } else { retries.saturating_sub(1) };
        if retries == 0 {
            requests.answer(None, Err(RequestError::NoMaster(why)));
        } else {
            Timer::after(RETRY_PAUSE).await;
        }
    }
}

/// Returns why the last attempt ended.
async fn try_each_master(
    settings: &MinionSettings,
    id: &str,
    requests: &Requests,
    let_in: &mut bool,
) -> Result<String, Error> {
    identity::check_master(settings)?;
    let stored = identity::load(settings)?.identity;
    let Some(identity) = stored else {
        return Ok(
            "this minion has no key yet; start skosh-minion, and accept its key on the master"
                .into(),
        );
    };
    let mut why = String::new();
    for (slot, address) in settings.masters.iter().enumerate() {
        let mut refusal = None;
        let attempt = async {
            let stream = tunnel::reach(Slot(slot), address, settings.proxy.as_ref(), 0).await?;
            let mut connection =
                OneShotConnection::new(settings, id, &identity, Role::CALLER, Slot(slot), stream)?;
            let mut watch = |event: &Event<'_>| match *event {
                Event::Verdict(Cause::NONE) => *let_in = true,
                Event::Verdict(verdict) => refusal = Some(verdict),
                _ => {}
            };
            Ok(connection.run(requests, &mut watch).await)
        };
        let failure = attempt
            .await
            .map_or_else(|failure| failure, |ended| Failure::from(refusal.unwrap_or(ended)));
        why = format!("master {address}: {failure}");
        if *let_in {
            break;
        }
    }
    Ok(why)
}
