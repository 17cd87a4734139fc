//! What a minion does with the bytes that a master sends.

use super::{
    Connection, Event, Host, Minion, Slot,
    connection::{Open, Stage},
};
use crate::{
    cause::Cause,
    job::{Status, Ticket},
    key::Fingerprint,
    ledger::{Admission, JobKind},
    pins::Succession,
    ring::Storage,
    time::{Duration, Instant},
    wire::{
        Input, MIN_FRAME, Role, Verdict,
        frame::{self, PREAMBLE},
        greeting::Welcome,
        message::Message,
    },
};

impl<S: Storage, const JOBS: usize> Minion<S, JOBS> {
    /// Takes at most one frame from the front of `bytes`, decrypting it in place. Nothing that a
    /// master sends can do more than end this connection.
    pub fn handle_input<'b>(
        &mut self,
        connection: &mut Connection,
        bytes: &'b mut [u8],
        host: &impl Host,
        now: Instant,
    ) -> Input<Event<'b>> {
        let available = bytes.len();
        let input = match &mut connection.stage {
            _ if connection.ending.is_some() => return Input::skip(available),
            Stage::Handshake { .. } => self.handle_welcome(connection, bytes),
            Stage::Open(open) => self.handle_frame(connection.slot, open, bytes, host, now),
        };
        input.unwrap_or_else(|cause| {
            connection.abort(cause);
            Input::skip(available)
        })
    }

    #[inline(never)]
    fn handle_welcome(
        &mut self,
        connection: &mut Connection,
        bytes: &mut [u8],
    ) -> Result<Input<Event<'static>>, Cause> {
        let Stage::Handshake { noise, preamble_seen, welcome: welcomed @ None } =
            &mut connection.stage
        else {
            return Ok(Input::skip(0));
        };
        if !*preamble_seen {
            *preamble_seen = frame::check_preamble(bytes)?;
            return Ok(Input::skip(if *preamble_seen { PREAMBLE.len() } else { 0 }));
        }
        let Some(message) = frame::split(bytes, MIN_FRAME)? else { return Ok(Input::skip(0)) };
        let consumed = frame::LENGTH_PREFIX + message.len();
        let mut buffer = [0; MIN_FRAME];
        let welcome =
            noise.read(message, &mut buffer).and_then(Welcome::decode).ok_or(Cause::GARBLED)?;
        let fingerprint = noise.peer().ok_or(Cause::GARBLED)?.fingerprint();

        // The pin is checked here, before the minion reveals its own key and id.
        let first_ever = self.pins.is_empty() && self.pins.push(fingerprint).is_ok();
        if !self.pins.contains(&fingerprint) {
            connection.close(Cause::MASTER_KEY_CHANGED);
            return Ok(Input { consumed, event: Some(Event::Distrusted(fingerprint)) });
        }
        if !self.dialer.take_store(connection.slot, welcome.store) {
            return Err(Cause::SAME_MASTER);
        }
        *welcomed = Some(welcome);
        Ok(Input { consumed, event: first_ever.then_some(Event::Pinned(fingerprint)) })
    }

    #[inline(never)]
    fn handle_frame<'b>(
        &mut self,
        slot: Slot,
        open: &mut Open,
        bytes: &'b mut [u8],
        host: &impl Host,
        now: Instant,
    ) -> Result<Input<Event<'b>>, Cause> {
        if open.refusal.is_some() {
            return Ok(Input::skip(0));
        }
        let heard = open.channel.last_heard;
        let received = open.channel.receive(bytes, open.channel.max_frame, now)?;
        if received.consumed > 0 || open.channel.last_heard > heard {
            open.pinged = None;
        }
        let Some((message, tail)) = received.message else {
            return Ok(Input::skip(received.consumed));
        };
        let (store, max_call) = (open.welcome.store, self.config.max_call as usize);
        let event = match message {
            Message::Pong => None,
            Message::Verdict(verdict) => Some(self.handle_verdict(slot, open, verdict, now)?),
            Message::Salt(cause) => {
                self.dialer.handle_salt(slot, cause);
                None
            }
            Message::Holds(prefix) => {
                open.channel.peer_holds = Some(prefix);
                None
            }
            _ if !open.accepted => return Err(Cause::GARBLED),
            Message::Chunk { offset } => {
                Some(Event::Chunk(open.channel.gather(offset, tail, max_call)?))
            }
            Message::Reply { id, ok, chunked } => {
                let body = open.channel.body(chunked, tail, max_call)?;
                let notice = open.replies.read(id, ok);
                Some(notice.map_or(Event::Reply { id, ok, body }, |it| Event::Notice(it, body)))
            }
            Message::Notice { notice, chunked } => {
                Some(Event::Notice(notice, open.channel.body(chunked, tail, max_call)?))
            }
            Message::Unsupported { id } => Some(Event::Unsupported { id }),
            Message::Stream => Some(Event::Stream(tail)),
            _ if self.config.role != Role::AGENT => return Err(Cause::GARBLED),
            Message::Job { job, chunked } => {
                let call = open.channel.body(chunked, tail, max_call)?;
                let is_connected = |store| self.dialer.is_connected(store);
                let kind = match host.is_read_only(job.function) {
                    true => JobKind::ReadOnly,
                    false if host.is_urgent(job.function) => JobKind::Urgent,
                    false => JobKind::Ordinary,
                };
                match self.ledger.admit(store, &job, kind, &is_connected, now) {
                    Admission::Run => {
                        let ticket = Ticket { store, number: job.number };
                        Some(Event::Run { ticket, jid: job.jid, function: job.function, call })
                    }
                    Admission::Known => None,
                    Admission::Refuse(status) => {
                        open.refusal = Some((job.number, status));
                        None
                    }
                }
            }
            Message::NewKey { retired } => {
                let (&[old, new], []) = tail.as_chunks() else { return Err(Cause::GARBLED) };
                let (old, new) = (Fingerprint(old), Fingerprint(new));
                Some(Event::NewKey(Succession { old, new, retired }))
            }
            Message::Ask(number) => {
                open.refusal = (!self.ledger.holds(Ticket { store, number }))
                    .then_some((number, Status::UNKNOWN));
                None
            }
            Message::Stored(number) => {
                self.ledger.forget(Ticket { store, number });
                self.note_finished_job(slot);
                None
            }
            _ => return Err(Cause::GARBLED),
        };
        Ok(Input { consumed: received.consumed, event })
    }

    fn handle_verdict(
        &mut self,
        slot: Slot,
        open: &mut Open,
        verdict: Verdict,
        now: Instant,
    ) -> Result<Event<'static>, Cause> {
        if verdict.retry_after_secs > 0 {
            if let Some(master) = self.dialer.master(slot) {
                master.retry_after = Duration::from_secs(verdict.retry_after_secs.into());
            }
            return Err(verdict.refusal);
        }
        open.judged.get_or_insert(now);
        (open.accepted, open.grains) = (verdict.refusal == Cause::NONE, verdict.grains);
        self.dialer.handle_verdict(slot, verdict.refusal, now);
        Ok(Event::Verdict(verdict.refusal))
    }

    pub(super) fn note_finished_job(&mut self, slot: Slot) {
        if let Some(master) = self.dialer.master(slot) {
            master.finished_a_job = true;
        }
    }
}
