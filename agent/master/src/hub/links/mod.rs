//! Minions' connections: their bytes in and out, their deadlines, and their ends.

mod chunks;
mod handshakes;
mod intake;
mod presence;
mod requests;
mod streams;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    net::IpAddr,
};

use skosh_api::stream::Mux;
use skosh_core::{
    cause::Cause,
    key::PublicKey,
    master::{Connection, Event, Memory},
    pins::Hints,
    time::Instant,
    wire::{Capabilities, Hello, MAX_FRAME, Role, Transmit},
};
use skosh_data::calendar::WallTime;

pub use self::{
    chunks::UNFINISHED_LIFETIME,
    handshakes::{MAX_HANDSHAKES, MAX_STRANGERS_BY_ADDRESS},
    intake::MAX_UNFINISHED_BYTES,
    presence::MAX_CALLERS,
    requests::{MAX_REQUESTS, MinionRequest, RequestId},
};
use self::{
    chunks::{BodyId, Unfinished},
    requests::OpenRequest,
};
pub(super) use self::{
    intake::Room,
    presence::{Claim, Presence},
    requests::ReplyTo,
};
use super::{Now, Peer, send_buffer::SendBuffer, storage::Storage};
use crate::store::{JobRowId, KeyName};

/// A minion that leaves this many bytes unread loses its connection.
pub const MAX_UNREAD: usize = 256 << 10;
/// No more jobs or chunks are queued for a minion that has this many bytes still to read.
const QUEUE_AHEAD: usize = 64 << 10;
/// How many addresses are remembered as having refused this master's key.
const MAX_DISTRUSTED_BY: usize = 1024;
/// The most unfinished jobs that a minion can ask for at a time.
const MAX_WINDOW: u8 = 32;
/// How long a refusal counts as current. Whoever was refused retries well within this.
const CURRENT_FOR_MICROS: u64 = 180 * 1_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LinkStats {
    pub opened: u64,
    pub ended: u64,
    pub bytes_received: u64,
    /// Bytes that were queued for minions, whether or not they have been written yet.
    pub bytes_sent: u64,
    /// Requests that were passed to the driver, including prefetched ones.
    pub requests: u64,
    /// Long bodies from minions that went on from where a lost connection left them.
    pub resumed: u64,
}

pub(super) struct Links {
    links: BTreeMap<Peer, Box<Link>>,
    /// The links that have not sent a hello yet.
    pub handshakes: handshakes::Handshakes,
    /// For each known key that has connected since the master started.
    presence: HashMap<KeyName, Presence>,
    /// For each key whose last connection ended in the middle of a long body.
    unfinished: BTreeMap<KeyName, Unfinished>,
    last_body: BodyId,
    pub intake: intake::Intake,
    /// Addresses from which a minion refused this master's key, and when.
    distrusted_by: BTreeMap<IpAddr, WallTime>,
    timers: BTreeSet<(Instant, Peer)>,
    /// The links that the next flush must look at.
    touched: BTreeSet<Peer>,
    /// Every frame is built here, so that an idle connection needs no buffer.
    scratch: Box<[u8]>,
    stats: LinkStats,
}

struct Link {
    core: Connection,
    address: IpAddr,
    /// The start of a frame whose rest has not arrived.
    partial_frame: Vec<u8>,
    output: SendBuffer,
    /// Its entry among the timers. That may be earlier than its deadline, but never later.
    timer: Instant,
    /// The long body that is coming in, whose chunks are in the store.
    incoming: Option<BodyId>,
    session: Option<Session>,
    /// The one long body that is going out in chunks, and how many of its bytes have gone.
    transfer: Option<(BodyOwner, usize)>,
    requests: Vec<OpenRequest>,
    /// Most minions never open a stream, so this is made with the first.
    streams: Option<Box<Mux>>,
    is_told_to_stay_plain: bool,
}

/// Who is at the other end. It comes from the handshake, and no later message can change it.
pub(super) struct Session {
    pub name: KeyName,
    pub address: IpAddr,
    pub role: Role,
    pub memory: Memory,
    pub max_call: usize,
    pub max_jobs: usize,
    pub version: Box<str>,
    pub target: Box<str>,
    /// The minion's account of its last absence: why it left, and what kept it away.
    pub absence: (Cause, Cause),
    pub pins: Hints,
    capabilities: Capabilities,
}

impl Session {
    /// Whether it is a board that keeps its pillar's `board` map.
    pub(super) fn keeps_settings(&self) -> bool {
        self.capabilities.contains(Capabilities::BOARD)
    }

    /// Whether it is an agent that can go on with a long body on its next connection.
    fn resumes(&self) -> bool {
        self.role == Role::AGENT && self.capabilities.contains(Capabilities::RESUME)
    }
}

/// The message that a long body belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BodyOwner {
    Job(JobRowId),
    Reply(ReplyTo),
}

/// Whether a refusal that was `seen` then still explains an absence.
fn is_current(seen: WallTime, now: WallTime) -> bool {
    now.0.saturating_sub(seen.0) < CURRENT_FOR_MICROS
}

impl Links {
    pub(super) fn new() -> Self {
        Self {
            links: BTreeMap::new(),
            handshakes: Default::default(),
            presence: HashMap::new(),
            unfinished: BTreeMap::new(),
            last_body: 0,
            intake: Default::default(),
            distrusted_by: BTreeMap::new(),
            timers: BTreeSet::new(),
            touched: BTreeSet::new(),
            scratch: vec![0; MAX_FRAME].into(),
            stats: LinkStats::default(),
        }
    }

    pub(super) fn stats(&self) -> LinkStats {
        self.stats
    }

    /// Every link that the driver has yet to close, including those that have ended.
    pub(super) fn peers(&self) -> impl ExactSizeIterator<Item = Peer> {
        self.links.keys().copied()
    }

    pub(super) fn add(&mut self, peer: Peer, address: IpAddr, core: Connection, now: Instant) {
        let (address, timer) = (address.to_canonical(), core.deadline());
        let (partial_frame, output, incoming, session, transfer, requests) = Default::default();
        let link = Link {
            core,
            address,
            partial_frame,
            output,
            timer,
            incoming,
            session,
            transfer,
            requests,
            streams: None,
            is_told_to_stay_plain: false,
        };
        self.links.insert(peer, Box::new(link));
        self.handshakes.begin(peer, address, now);
        self.timers.insert((timer, peer));
        self.stats.opened += 1;
    }

    /// Forgets a link that has ended and been closed.
    pub(super) fn remove(&mut self, peer: Peer) {
        self.links.remove(&peer);
    }

    /// The link, unless it has ended.
    fn live(&mut self, peer: Peer) -> Option<&mut Link> {
        self.links.get_mut(&peer).map(|link| &mut **link).filter(|link| !link.output.is_ending())
    }

    pub(super) fn begin_session(
        &mut self,
        peer: Peer,
        key: PublicKey,
        hello: &Hello<'_>,
        pins: Hints,
    ) -> Option<&Session> {
        let link = self.live(peer)?;
        Some(link.session.insert(Session {
            name: KeyName { id: hello.id.into(), key },
            address: link.address,
            role: hello.role,
            memory: Memory { boot: hello.boot, highest: hello.highest },
            max_call: hello.max_call as usize,
            max_jobs: hello.max_jobs.min(MAX_WINDOW).into(),
            version: hello.version.into(),
            target: hello.target.into(),
            absence: (hello.ended, hello.obstacle),
            pins,
            capabilities: hello.capabilities,
        }))
    }

    /// `None` before the hello, and once the link has ended.
    pub(super) fn session(&self, peer: Peer) -> Option<&Session> {
        self.links.get(&peer)?.session.as_ref()
    }

    pub(super) fn last_heard(&self, peer: Peer) -> Option<Instant> {
        self.links.get(&peer)?.core.last_heard()
    }

    /// Counts `len` new bytes, and gives back the partial frame that they continue.
    pub(super) fn begin_input(&mut self, peer: Peer, len: usize) -> Option<Vec<u8>> {
        let partial = std::mem::take(&mut self.live(peer)?.partial_frame);
        self.handshakes.note_input(peer);
        self.stats.bytes_received += len as u64;
        Some(partial)
    }

    /// Decrypts the first frame of `bytes` in place, and returns its length and its meaning. `None`
    /// if the frame is not whole, or the link has ended.
    pub(super) fn read_frame<'a>(
        &mut self,
        peer: Peer,
        bytes: &'a mut [u8],
        now: Instant,
    ) -> Option<(usize, Option<Event<'a>>)> {
        let input = self.live(peer)?.core.handle_input(bytes, now);
        (input.consumed > 0).then_some((input.consumed, input.event))
    }

    /// Keeps the bytes that were not a whole frame.
    pub(super) fn end_input(&mut self, peer: Peer, rest: &[u8]) {
        if let Some(link) = self.live(peer) {
            link.partial_frame = rest.to_vec();
        }
        // Credit or an outcome may have made room for more jobs.
        self.touch(peer);
    }

    /// Queues the frame that `write` makes, if it makes one.
    pub(super) fn send(
        &mut self,
        peer: Peer,
        write: impl FnOnce(&mut Connection, &mut [u8]) -> Option<usize>,
    ) -> Option<()> {
        let link = self.links.get_mut(&peer).filter(|link| !link.output.is_ending())?;
        let len = write(&mut link.core, &mut self.scratch)?;
        link.output.tail().extend_from_slice(&self.scratch[..len]);
        self.touched.insert(peer);
        self.stats.bytes_sent += len as u64;
        Some(())
    }

    /// Whether more may be queued. If not, the link is touched once its output has been written.
    pub(super) fn has_room(&mut self, peer: Peer) -> bool {
        self.live(peer).is_some_and(|link| link.output.has_room(QUEUE_AHEAD))
    }

    /// Sends what it can of a body that is too long to go inside its message. Returns `Some` once
    /// the message may follow.
    pub(super) fn send_ahead(
        &mut self,
        peer: Peer,
        owner: BodyOwner,
        body: &[u8],
        now: Instant,
    ) -> Option<()> {
        let link = self.live(peer)?;
        if link.core.fits_inline(body.len()) {
            return Some(());
        }
        let (current, mut offset) =
            *link.transfer.get_or_insert_with(|| (owner, link.core.first_offset(body, now)));
        (current == owner).then_some(())?;
        while offset < body.len() {
            self.has_room(peer).then_some(())?;
            self.send(peer, |core, out| core.send_chunk(body, &mut offset, out, now))?;
            self.live(peer)?.transfer = Some((owner, offset));
        }
        self.live(peer)?.transfer = None;
        Some(())
    }

    pub(super) fn is_transferring(&self, peer: Peer) -> bool {
        self.links.get(&peer).is_some_and(|link| link.transfer.is_some())
    }

    /// Gives up a job's long body that is on its way out, unless the job is still `wanted`.
    pub(super) fn cancel_job_transfer(&mut self, peer: Peer, wanted: impl Fn(JobRowId) -> bool) {
        if let Some(link) = self.live(peer) {
            link.transfer
                .take_if(|(owner, _)| matches!(owner, BodyOwner::Job(job) if !wanted(*job)));
        }
    }

    /// Asks the minion for a sign of life, at the next [`transmit`](Self::transmit).
    pub(super) fn ping(&mut self, peer: Peer) {
        self.live(peer).into_iter().for_each(|link| link.core.ping());
    }

    /// Has the next [`transmit`](Self::transmit) tell the minion why its link ends.
    pub(super) fn say_goodbye(&mut self, peer: Peer, cause: Cause) {
        self.live(peer).into_iter().for_each(|link| link.core.close(cause));
    }

    /// Queues the frames that the protocol itself has to send. Returns a cause if the link must
    /// end.
    pub(super) fn transmit(&mut self, peer: Peer, now: Instant) -> Option<Cause> {
        let mut end = None;
        let mut next = |core: &mut Connection, out: &mut [u8]| match core.poll_transmit(out, now) {
            Transmit::Bytes(len) => Some(len),
            Transmit::Idle => None,
            Transmit::End(cause) => {
                end = Some(cause);
                None
            }
        };
        while self.send(peer, &mut next).is_some() {}

        let link = self.live(peer)?;
        let end = end.or((link.output.len() > MAX_UNREAD).then_some(Cause::NOT_READING));
        let deadline = link.core.deadline();
        if end.is_none() && deadline < link.timer {
            let later = std::mem::replace(&mut link.timer, deadline);
            self.timers.remove(&(later, peer));
            self.timers.insert((deadline, peer));
        }
        end
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.timers.first().map(|&(due, _)| due)
    }

    /// Takes the earliest timer. The caller must [`transmit`](Self::transmit) on its link.
    pub(super) fn pop_timer(&mut self) -> Option<Peer> {
        let (_, peer) = self.timers.pop_first()?;
        self.live(peer)?.timer = Instant::from_millis(u64::MAX);
        Some(peer)
    }

    /// Ends the link without a goodbye. Returns its session, if it had got that far.
    pub(super) fn end(
        &mut self,
        peer: Peer,
        cause: Cause,
        storage: &mut Storage,
        now: Now,
    ) -> Option<Session> {
        self.set_chunks_aside(peer, storage, now.steady);
        let link = self.live(peer)?;
        link.output.end();
        (link.transfer, link.requests, link.streams) = (None, Vec::new(), None);
        let (address, timer, session) = (link.address, link.timer, link.session.take());
        self.timers.remove(&(timer, peer));
        self.touch(peer);
        self.stats.ended += 1;
        if session.is_none() {
            self.handshakes.end(peer, false, now.steady);
            self.note_failed_handshake(address, cause, now.wall);
        }
        session
    }

    fn note_failed_handshake(&mut self, address: IpAddr, cause: Cause, now: WallTime) {
        match cause {
            // These are port scans, health checks and the losers of a race between addresses.
            Cause::CLOSED | Cause::MASTER_STOPPED => {
                log::debug!("{address} left during the handshake")
            }
            Cause::NOT_SKOSH | Cause::SALT_PORT => {
                log::info!("dropped {address}: it is not a Skosh minion")
            }
            Cause::MASTER_KEY_CHANGED => {
                log::warn!(
                    "a minion at {address} does not trust this master's key. {}",
                    cause.remedy()
                );
                if self.distrusted_by.len() < MAX_DISTRUSTED_BY
                    || self.distrusted_by.contains_key(&address)
                {
                    self.distrusted_by.insert(address, now);
                }
            }
            _ => log::info!("dropped {address}: {cause}"),
        }
    }

    /// When a minion at `address` last refused this master's key, if that was recently.
    pub(super) fn distrusted_at(&self, address: IpAddr, now: WallTime) -> Option<WallTime> {
        self.distrusted_by.get(&address).copied().filter(|&seen| is_current(seen, now))
    }

    pub(super) fn expire_distrust(&mut self, now: WallTime) {
        self.distrusted_by.retain(|_, seen| is_current(*seen, now));
    }

    pub(super) fn output(&mut self, peer: Peer) -> Option<&mut SendBuffer> {
        self.links.get_mut(&peer).map(|link| &mut link.output)
    }

    pub(super) fn touch(&mut self, peer: Peer) {
        self.touched.insert(peer);
    }

    pub(super) fn touched(&self) -> Vec<Peer> {
        self.touched.iter().copied().collect()
    }

    /// Lets the driver write all that has been queued, and names the links that it has work on. Call
    /// it only after the commit.
    pub(super) fn release(&mut self) -> BTreeSet<Peer> {
        let has_work = |output: &mut SendBuffer| {
            output.release();
            output.len() > 0 || output.has_ended()
        };
        let touched = std::mem::take(&mut self.touched).into_iter();
        touched.filter(|&peer| self.output(peer).is_some_and(has_work)).collect()
    }
}
