//! What a minion sends next. Nothing is queued: each frame is made from the state when asked for.

use super::{
    Connection, Host, Minion, Request, Slot,
    connection::{Open, Source, Stage, Timer, Transfer},
};
use crate::{
    cause::Cause,
    job::{StoreId, Ticket},
    ledger::BodyCursor,
    pins::Hints,
    ring::Storage,
    time::Instant,
    wire::{
        Hello, Outcome, Prefix, Role, Transmit,
        channel::Channel,
        frame::{self, PREAMBLE},
        greeting::{self, Welcome},
        message::Message,
        noise::Handshake,
    },
};

/// The arguments of one `poll_transmit`.
struct Output<'a, H> {
    host: &'a H,
    out: &'a mut [u8],
    now: Instant,
}

impl<S: Storage, const JOBS: usize> Minion<S, JOBS> {
    /// Writes the next frame into `out`, and acts on any deadline that has passed.
    pub fn poll_transmit(
        &mut self,
        connection: &mut Connection,
        out: &mut [u8],
        host: &impl Host,
        now: Instant,
    ) -> Transmit {
        let (due, timer) = self.next_timer(connection);
        match timer {
            Timer::Abort(cause) if due <= now => connection.abort(cause),
            Timer::Leave if due <= now => connection.close(Cause::STANDBY),
            _ => {}
        }
        if let Some(ending) = &mut connection.ending {
            let farewell = match &mut connection.stage {
                _ if !core::mem::take(&mut ending.tell) => None,
                Stage::Open(open) => open.channel.send(&Message::Bye(ending.cause), &[], out, now),
                // A master that is not trusted is sent only an empty frame.
                _ if ending.cause == Cause::MASTER_KEY_CHANGED => frame::write(out, |_| Some(0)),
                Stage::Handshake { .. } => None,
            };
            return farewell.map_or(Transmit::End(ending.cause), Transmit::Bytes);
        }
        match &mut connection.stage {
            Stage::Handshake { noise, .. } if !noise.is_our_turn() => Transmit::Idle,
            Stage::Handshake { noise, welcome, .. } => {
                let prefix = welcome.and_then(|_| Prefix::of(host.unfinished()));
                let written = match *welcome {
                    None => write_opening(noise, &Hints::of(&self.pins), out),
                    Some(welcome) => self.write_hello(connection.slot, noise, welcome, prefix, out),
                };
                if let (Some(ciphers), Some(welcome)) = (noise.ciphers(), *welcome) {
                    let max_frame = self.config.max_frame.min(welcome.max_frame).into();
                    let mut channel = Channel::new(ciphers, max_frame, now);
                    prefix.into_iter().for_each(|prefix| channel.inherit(prefix));
                    connection.stage = Stage::Open(Open::new(channel, welcome));
                }
                if written.is_none() {
                    connection.abort(Cause::GARBLED);
                }
                written.map_or(Transmit::End(Cause::GARBLED), Transmit::Bytes)
            }
            Stage::Open(open) => {
                let len = match self.next_bare_message(
                    open,
                    timer == Timer::Heartbeat && due <= now,
                    now,
                ) {
                    Some(message) => open.channel.send(&message, &[], out, now),
                    None if core::mem::take(&mut open.pins_due) => {
                        let hints = Hints::of(&self.pins);
                        open.channel.send(&Message::Trusts, hints.as_bytes(), out, now)
                    }
                    None if open.accepted => {
                        self.write_body(connection.slot, open, &mut Output { host, out, now })
                    }
                    None => None,
                };
                len.map_or(Transmit::Idle, Transmit::Bytes)
            }
        }
    }

    fn is_serving(&self, open: &Open) -> bool {
        open.accepted && self.config.role == Role::AGENT
    }

    #[inline(never)]
    fn write_hello(
        &mut self,
        slot: Slot,
        noise: &mut Handshake,
        welcome: Welcome,
        prefix: Option<Prefix>,
        out: &mut [u8],
    ) -> Option<usize> {
        let (ended, obstacle) =
            self.dialer.master(slot).map(|master| (master.ended, master.obstacle))?;
        let hello = Hello {
            id: &self.config.id,
            role: self.config.role,
            version: self.config.version,
            target: self.config.target,
            capabilities: self.config.capabilities,
            max_frame: self.config.max_frame.min(welcome.max_frame),
            max_call: self.config.max_call,
            max_jobs: self.config.max_jobs,
            heartbeat_secs: self.heartbeat_secs(),
            boot: self.boot?,
            highest: self.ledger.highest(welcome.store),
            ended,
            obstacle,
        };
        let mut buffer = [0; _];
        let payload = greeting::encode_hello(&hello, prefix, &mut buffer)?;
        frame::write(out, |content| noise.write(payload, content))
    }

    /// Returns the next message without a body. These are sent before any that has one.
    fn next_bare_message(
        &self,
        open: &mut Open,
        heartbeat_due: bool,
        now: Instant,
    ) -> Option<Message<'static>> {
        if heartbeat_due {
            open.pinged = Some(now);
            return Some(Message::Ping);
        }
        if let Some((number, status)) = open.refusal.take() {
            let outcome = Outcome { number, status, retcode: 1, kept_as: None };
            return Some(Message::Outcome { outcome, chunked: false });
        }
        if self.is_serving(open) && open.health != self.health() {
            open.health = self.health();
            return Some(Message::Health(open.health));
        }
        open.channel.upkeep()
    }

    /// Writes a short body if one is waiting, so that a long one delays nothing. Otherwise writes
    /// the next chunk of a long one.
    #[inline(never)]
    fn write_body(
        &mut self,
        slot: Slot,
        open: &mut Open,
        output: &mut Output<'_, impl Host>,
    ) -> Option<usize> {
        let host = output.host;
        // Each round that sends nothing has cut a result or dropped a transfer, so this ends.
        for _ in 0..=JOBS + 1 {
            let short = self.waiting(open, host).find(|body| open.channel.fits_inline(body.len));
            let mut body = short.or(open.transfer).or_else(|| self.waiting(open, host).next())?;
            let chunked = short.is_none();
            if chunked && let Some(prefix) = open.channel.take_prefix(output.now) {
                self.skip_prefix(prefix, &mut body, open.welcome.store, output);
            }
            let written = if chunked && body.sent < body.len {
                let len = open.channel.next_chunk_len(body.len - body.sent)?;
                let message = Message::Chunk { offset: body.sent as u32 };
                let written = self.write_piece(open, &message, &mut body, len, output);
                open.transfer = written.map(|_| body);
                written
            } else {
                if chunked {
                    open.transfer = None;
                }
                self.write_head(slot, open, &mut body, chunked, output)
            };
            match (written, body.source) {
                (Some(len), _) => return Some(len),
                (None, Source::Result(cursor)) => self.ledger.cut(cursor.ticket),
                (None, _) => {}
            }
        }
        None
    }

    /// Counts the start of a body as sent, if that is what the master has.
    #[inline(never)]
    fn skip_prefix(
        &mut self,
        prefix: Prefix,
        body: &mut Transfer,
        store: StoreId,
        output: &mut Output<'_, impl Host>,
    ) {
        let (mut resumed, host) = (Transfer { sent: prefix.len as usize, ..*body }, output.host);
        let fits = resumed.sent <= resumed.len;
        let mut read =
            |offset, to: &mut [u8]| self.read_piece(&mut resumed, offset, to, store, host);
        if fits && prefix.begins(output.out, &mut read) {
            *body = resumed;
        }
    }

    /// The bodies that this master has yet to be sent, grains first.
    fn waiting(&self, open: &Open, host: &impl Host) -> impl Iterator<Item = Transfer> {
        let grains = self.grains.filter(|&digest| open.grains != Some(digest));
        let grains = grains.map(|digest| (Source::Grains(digest), host.grains().len()));
        let results = self.ledger.unsent(open.welcome.store).map(|(ticket, ending)| {
            let (cursor, len) = (BodyCursor { ticket, position: ending.stored_at }, ending.len);
            match host
                .deflated_result(ticket)
                .filter(|_| held(host, ticket, len as usize).is_some())
            {
                Some(deflated) => (Source::DeflatedResult(ticket), deflated.len()),
                None => (Source::Result(cursor), len as usize),
            }
        });
        let request = host.request(open.welcome.store, open.last_request);
        let request = request.map(|request| (Source::Request(request.id), request.body.len()));
        let serving = self.is_serving(open);
        let bodies = grains.into_iter().chain(results).filter(move |_| serving).chain(request);
        bodies.map(|(source, len)| Transfer { source, len, sent: 0 })
    }

    /// Writes the message that a body belongs to, with the body unless that went ahead in chunks.
    fn write_head(
        &mut self,
        slot: Slot,
        open: &mut Open,
        body: &mut Transfer,
        chunked: bool,
        output: &mut Output<'_, impl Host>,
    ) -> Option<usize> {
        let left = body.len - body.sent;
        match body.source {
            Source::Grains(digest) => {
                let len =
                    self.write_piece(open, &Message::Grains { chunked }, body, left, output)?;
                open.grains = Some(digest);
                Some(len)
            }
            Source::Request(id) => {
                let name = offered(output.host, open.welcome.store, id)?.name;
                let len = self.write_piece(
                    open,
                    &Message::Request { id, name, chunked },
                    body,
                    left,
                    output,
                )?;
                open.last_request = id;
                Some(len)
            }
            Source::Result(BodyCursor { ticket, .. }) | Source::DeflatedResult(ticket) => {
                let mut jid = Default::default();
                let outcome = self.ledger.outcome(ticket, &mut jid)?;
                let len = self.write_piece(
                    open,
                    &Message::Outcome { outcome, chunked },
                    body,
                    left,
                    output,
                )?;
                self.ledger.mark_sent(ticket);
                if outcome.kept_as.is_none() {
                    self.note_finished_job(slot);
                }
                Some(len)
            }
        }
    }

    /// Sends `message` with the next `len` bytes of `body`, if they are still available.
    fn write_piece(
        &mut self,
        open: &mut Open,
        message: &Message<'_>,
        body: &mut Transfer,
        len: usize,
        output: &mut Output<'_, impl Host>,
    ) -> Option<usize> {
        if body.len > open.welcome.max_body as usize {
            return None;
        }
        let (host, store, offset) = (output.host, open.welcome.store, body.sent);
        let mut fill = |tail: &mut [u8]| self.read_piece(body, offset, tail, store, host);
        let written = open.channel.send_with(message, len, &mut fill, output.out, output.now)?;
        body.sent += len;
        Some(written)
    }

    /// Fills `to` from an offset of the body, and returns whether those bytes are still available.
    fn read_piece(
        &mut self,
        body: &mut Transfer,
        offset: usize,
        to: &mut [u8],
        store: StoreId,
        host: &impl Host,
    ) -> bool {
        let whole = match &mut body.source {
            Source::Grains(digest) => (self.grains == Some(*digest)).then(|| host.grains()),
            Source::Request(id) => offered(host, store, *id).map(|request| request.body),
            Source::DeflatedResult(ticket) => host.deflated_result(*ticket),
            Source::Result(cursor) => match held(host, cursor.ticket, body.len) {
                None => return self.ledger.read_body(cursor, offset, to),
                result => result,
            },
        };
        let piece = whole.and_then(|whole| whole.get(offset..offset + to.len()));
        piece.map(|piece| to.copy_from_slice(piece)).is_some()
    }
}

/// Returns a result from the host's memory, unless the ledger has marked it as cut.
fn held(host: &impl Host, ticket: Ticket, len: usize) -> Option<&[u8]> {
    host.result(ticket).filter(|result| result.len() == len)
}

/// Returns a request, unless the host has withdrawn it.
fn offered(host: &impl Host, store: StoreId, id: u32) -> Option<Request<'_>> {
    host.request(store, id.checked_sub(1)?).filter(|request| request.id == id)
}

fn write_opening(noise: &mut Handshake, hints: &Hints, out: &mut [u8]) -> Option<usize> {
    let mut buffer = [0; _];
    let payload = greeting::encode_hints(hints, &mut buffer);
    let len = frame::write(frame::write_preamble(out)?, |content| noise.write(payload, content))?;
    Some(PREAMBLE.len() + len)
}
