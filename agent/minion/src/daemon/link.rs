//! One attempt at one master: the dial, and the connection for as long as it lasts.

use std::{
    future::poll_fn,
    io,
    net::TcpStream,
    ops::Range,
    pin::{Pin, pin},
    rc::Rc,
    task::Poll,
};

use async_io::{Async, Timer};
use skosh_core::{
    cause::Cause,
    minion::{Connection, Event, Slot, State},
    wire::{MAX_FRAME, Notice, Transmit},
};
use skosh_data::value::Value;
use skosh_host::{address::MasterAddress, clock, entropy};
use smol::{
    future::{self, FutureExt},
    io::{AsyncRead, AsyncWrite},
};

use super::agent::Agent;
use crate::{
    daemon::{dial::Failure, tunnel},
    job::{requests::Gathered, streams::Carrier},
};

/// The most output that may wait for the socket. Past it the connection ends. It is more than all
/// the short results in the ledger plus a window of chunks, so only a master that keeps asking and
/// never reads can reach it.
const MAX_UNWRITTEN: usize = 2 << 20;
/// Streams add no more data while this much output waits for the socket.
const STREAMS_AHEAD: usize = 128 << 10;
/// The most that is read at once while streams are open. Otherwise it is one frame.
const STREAMS_READ_SIZE: usize = 128 << 10;

pub(super) async fn run(agent: Rc<Agent>, slot: Slot) {
    let Some(address) = agent.shared.settings().masters.get(slot.0).cloned() else { return };
    let failure = match open(&agent, slot, &address).await {
        Ok(mut link) => {
            let failure = link.serve().await;
            agent.keep_unfinished(slot, link.gathered.chunks);
            failure
        }
        Err(failure) => failure,
    };
    match failure.cause {
        Cause::STOPPED | Cause::RELOADED | Cause::RESTARTING => {}
        Cause::RECONFIGURED | Cause::CHANGE_UNDONE => {}
        Cause::STANDBY | Cause::SAME_MASTER => log::info!("master {address}: {failure}"),
        _ => log::warn!("master {address}: {failure}"),
    }
    agent.handle_ended(slot, failure);
}

async fn open<'a>(
    agent: &'a Rc<Agent>,
    slot: Slot,
    address: &'a MasterAddress,
) -> Result<Link<'a>, Failure> {
    // The keys are made before the dial, so that a minion with no entropy does not connect at all.
    let no_entropy = |error: io::Error| Failure::new(Cause::NO_ENTROPY, &error);
    let ephemeral = entropy::key().map_err(no_entropy)?;
    let key = agent.files.borrow_mut().key().map_err(no_entropy)?;
    let closing = async {
        loop {
            match agent.closing.get() {
                Some(cause) => return Err(cause.into()),
                None => agent.changed.listen().await,
            }
        }
    };
    let (proxy, attempt) = (agent.shared.settings().proxy.clone(), agent.failures_in_a_row(slot));
    let stream = closing.or(tunnel::reach(slot, address, proxy.as_ref(), attempt)).await?;
    let connection = agent.core.borrow_mut().handle_connected(slot, &key, ephemeral, clock::now());
    Ok(Link {
        agent,
        slot,
        address,
        stream,
        connection,
        input: vec![0; MAX_FRAME],
        unread: 0..0,
        output: Vec::new(),
        gathered: Gathered::after(agent.take_unfinished(slot)),
        carrier: Carrier::new(),
        detail: String::new(),
    })
}

struct Link<'a> {
    agent: &'a Rc<Agent>,
    slot: Slot,
    address: &'a MasterAddress,
    stream: Async<TcpStream>,
    connection: Connection,
    input: Vec<u8>,
    /// The part of the input that has arrived and has not been acted on.
    unread: Range<usize>,
    output: Vec<u8>,
    gathered: Gathered,
    carrier: Carrier,
    /// Detail to add to the cause that the core gives when the connection ends.
    detail: String,
}

impl Link<'_> {
    async fn serve(&mut self) -> Failure {
        loop {
            if let Some(cause) = self.advance() {
                // A goodbye is small. If even that does not fit the socket, nobody is listening.
                let _ = io::Write::write(&mut self.stream.get_ref(), &self.output);
                return Failure { cause, detail: std::mem::take(&mut self.detail) };
            }
            self.agent.stirred.notify(1);
            if let Err(error) = self.wait().await {
                return match error.kind() {
                    io::ErrorKind::UnexpectedEof => Cause::CLOSED.into(),
                    _ => Failure::new(Cause::CLOSED, &error),
                };
            }
            future::yield_now().await;
        }
    }

    /// Lets the core send and receive all that it can. Returns the cause if the connection is over.
    fn advance(&mut self) -> Option<Cause> {
        let agent = self.agent;
        if let Some(cause) = agent.closing.get() {
            self.connection.close(cause);
        }
        // A job's stream is opened ahead of its result, so that its watcher knows to wait for it.
        self.transmit_streams(0);
        let mut frame = [0; MAX_FRAME];
        loop {
            let view = agent.view(&self.connection, &self.gathered.chunks);
            let transmit = agent.core.borrow_mut().poll_transmit(
                &mut self.connection,
                &mut frame,
                &view,
                clock::now(),
            );
            drop(view);
            match transmit {
                Transmit::Bytes(len) => self.output.extend_from_slice(&frame[..len]),
                Transmit::End(cause) => return Some(cause),
                Transmit::Idle if self.output.len() > MAX_UNWRITTEN => {
                    return Some(Cause::NOT_READING);
                }
                Transmit::Idle if self.take_frame() => {}
                Transmit::Idle => break,
            }
        }
        self.transmit_streams(STREAMS_AHEAD);
        self.tidy_input();
        if !self.connection.is_gathering(clock::now()) {
            self.gathered.chunks = Vec::new();
        }
        agent.release_results();
        None
    }

    fn transmit_streams(&mut self, limit: usize) {
        let streams = &self.agent.shared.requests.streams;
        self.carrier.transmit(streams, &mut self.connection, &mut self.output, limit);
    }

    /// Moves what is unread to the front, and gives the buffer the size that suits the traffic.
    fn tidy_input(&mut self) {
        self.input.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        let size = if self.carrier.is_idle() { MAX_FRAME } else { STREAMS_READ_SIZE };
        self.input.resize(size.max(self.unread.end), 0);
        self.input.shrink_to_fit();
    }

    /// Acts on the first frame of the input, and returns whether there was a whole one.
    fn take_frame(&mut self) -> bool {
        let (agent, address) = (self.agent, self.address);
        let mut core = agent.core.borrow_mut();
        let is_return = core
            .report(self.slot)
            .is_some_and(|report| report.state == State::Connecting && report.cause != Cause::NONE);
        let before = core.report(self.slot).map(|report| report.salt);
        let view = agent.view(&self.connection, &self.gathered.chunks);
        let bytes = &mut self.input[self.unread.clone()];
        let input = core.handle_input(&mut self.connection, bytes, &view, clock::now());
        drop(view);
        let salt = core.report(self.slot).map(|report| report.salt);
        drop(core);
        if let Some(salt) = salt.filter(|_| salt != before) {
            match salt {
                Cause::NONE => log::info!("master {address}: nothing stands in the way to Salt"),
                _ => log::warn!("master {address}: {}", Failure::from(salt)),
            }
            agent.notify();
        }
        match input.event {
            None => {}
            Some(Event::Pinned(fingerprint)) => {
                log::info!("from now on trusts only the key of master {address}: {fingerprint}");
                agent.files.borrow_mut().pin(fingerprint);
                agent.assess_health();
            }
            Some(Event::NewKey(succession)) => agent.learn(&succession, &mut self.connection),
            Some(Event::Distrusted(fingerprint)) => {
                self.detail = format!("it offers {fingerprint}")
            }
            Some(Event::Verdict(Cause::NONE)) => {
                log::info!("master {address}: connected");
                agent.pass_trial();
                agent.keep_change(Cause::NONE);
                agent.review_policy(self.connection.store(), None);
                // Whatever cut the link may have changed the machine's addresses too.
                if is_return {
                    agent.gather_grains();
                }
                agent.notify();
            }
            Some(Event::Verdict(refusal)) => {
                log::warn!("master {address}: {}", Failure::from(refusal));
                agent.notify();
            }
            Some(Event::Run { ticket, jid, function, call }) => {
                agent.run_job(ticket, jid, function, &self.gathered.take(call))
            }
            Some(Event::Notice(Notice::POLICY, body)) => {
                let digest = Value::decode(&self.gathered.take(body)).unwrap_or_default();
                agent.review_policy(self.connection.store(), digest.as_bytes());
            }
            Some(Event::Stream(frame)) => self.carrier.handle_frame(frame, &mut self.connection),
            Some(event) => agent.shared.requests.handle_event(event, &mut self.gathered),
        }
        self.unread.start += input.consumed;
        input.consumed > 0
    }

    /// Returns when bytes have moved, the deadline has come, or the agent has news.
    async fn wait(&mut self) -> io::Result<()> {
        let changed = self.agent.changed.listen().or(self.agent.shared.requests.added.listen());
        let mut changed = pin!(changed.or(self.carrier.changed()));
        let mut deadline =
            Timer::at(clock::to_std(self.agent.core.borrow().deadline(&self.connection)));
        poll_fn(|cx| {
            let mut stream = Pin::new(&mut self.stream);
            // A stream that always has more to write must not keep the input from being read.
            let mut has_written = false;
            if !self.output.is_empty()
                && let Poll::Ready(written) = stream.as_mut().poll_write(cx, &self.output)
            {
                self.output = self.output.split_off(written?);
                has_written = true;
            }
            if has_written && self.carrier.is_idle() {
                return Poll::Ready(Ok(()));
            }
            let room = &mut self.input[self.unread.end..];
            if !room.is_empty()
                && let Poll::Ready(read) = stream.poll_read(cx, room)
            {
                let len = read?;
                self.unread.end += len;
                return Poll::Ready(if len > 0 {
                    Ok(())
                } else {
                    Err(io::ErrorKind::UnexpectedEof.into())
                });
            }
            if has_written || changed.as_mut().poll(cx).is_ready() {
                Poll::Ready(Ok(()))
            } else {
                deadline.poll(cx).map(|_| Ok(()))
            }
        })
        .await
    }
}
