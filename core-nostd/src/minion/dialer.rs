//! Which master to dial, and when: back-off, failover and failback.

use heapless::Vec;

use crate::{
    backoff::Backoff,
    cause::Cause,
    job::StoreId,
    time::{Duration, Instant},
};

/// How many masters a minion can be given.
pub const MAX_MASTERS: usize = 8;
/// A connection resets the back-off once it has lasted this long, or has finished a job.
pub const STABLE_AFTER: Duration = Duration::from_secs(60);
/// The longest wait before a retry that a master can impose.
pub const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// How long a standby master has to ask about its jobs before the minion disconnects.
const STANDBY_LINGER: Duration = Duration::from_secs(5);
/// How long a device with one connection waits to be accepted before it tries its next master.
const UNACCEPTED_LINGER: Duration = Duration::from_secs(60);

/// A master's index in the settings, from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// The minion connects to every master at once.
    All,
    /// The minion uses one master at a time, starting with `first`. With `failback`, it tries
    /// `first` again at that interval. It also connects briefly to a standby master to deliver
    /// results that wait for it.
    Failover { first: Slot, failback: Option<Duration> },
    /// This is failover for a device that cannot hold a second connection even for a moment.
    Single,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// This master is not dialled while another one serves.
    Standby,
    Waiting {
        until: Instant,
    },
    /// This state lasts from the look-up of the name until the verdict.
    Connecting,
    /// The minion is connected, but its key is pending or denied.
    Unaccepted,
    Connected,
}

/// The status of the link to one master.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    pub state: State,
    /// When a connection last began or ended. Failed attempts do not move it.
    pub since: Instant,
    /// The latest thing to have gone wrong.
    pub cause: Cause,
    /// What keeps the minion from Salt, as a bridge has reported on the present connection.
    pub salt: Cause,
}

pub(super) struct Master {
    report: Report,
    backoff: Backoff,
    last_failed: Instant,
    /// The store that answered here last.
    store: Option<StoreId>,
    /// Whether the present connection is the minion's one connection to that store.
    holds_store: bool,
    /// This and `obstacle` are reported in the next hello.
    pub ended: Cause,
    pub obstacle: Cause,
    /// This and `retry_after` are set by the present connection.
    pub finished_a_job: bool,
    pub retry_after: Duration,
}

pub(super) struct Dialer {
    masters: Vec<Master, MAX_MASTERS>,
    policy: Policy,
    /// The master in use, when only one is.
    current: usize,
}

impl Dialer {
    pub(super) fn new(count: usize, policy: Policy, seed: u32, ended: Cause, now: Instant) -> Self {
        let master = |index: usize| Master {
            report: Report {
                state: State::Waiting { until: now },
                since: now,
                cause: Cause::NONE,
                salt: Cause::NONE,
            },
            backoff: Backoff::new(seed ^ index as u32),
            last_failed: now,
            store: None,
            holds_store: false,
            ended,
            obstacle: Cause::NONE,
            finished_a_job: false,
            retry_after: Duration::ZERO,
        };
        let mut dialer = Self { masters: Vec::new(), policy, current: 0 };
        if let Policy::Failover { first: Slot(first), .. } = dialer.policy
            && first < count
        {
            dialer.current = first;
        }
        for index in 0..count.min(MAX_MASTERS) {
            let _has_room = dialer.masters.push(master(index));
        }
        dialer
    }

    pub(super) fn master(&mut self, slot: Slot) -> Option<&mut Master> {
        self.masters.get_mut(slot.0)
    }

    /// When `slot` is to be dialled next, if at all. `has_results` tells whether results wait for a
    /// store. Given `None`, it tells whether they wait for any store that is not known to be at one
    /// of the addresses.
    fn due(&self, slot: usize, has_results: &dyn Fn(Option<StoreId>) -> bool) -> Option<Instant> {
        let master = self.masters.get(slot)?;
        let State::Waiting { until } = master.report.state else { return None };
        match self.policy {
            Policy::All => Some(until),
            _ if slot == self.current => Some(until),
            _ if self.masters.get(self.current)?.report.state == State::Connecting => None,
            // A master that has not accepted the key is no reason to stop trying the others.
            Policy::Failover { .. }
                if self.masters.get(self.current)?.report.state == State::Unaccepted =>
            {
                Some(until)
            }
            Policy::Failover { .. } if has_results(master.store) => Some(until),
            Policy::Failover { first, failback: Some(interval) } if first.0 == slot => {
                Some(until.max(master.last_failed + interval))
            }
            _ => None,
        }
    }

    pub(super) fn next_due(
        &self,
        has_results: &dyn Fn(Option<StoreId>) -> bool,
    ) -> Option<(Instant, usize)> {
        (0..self.masters.len()).filter_map(|slot| Some((self.due(slot, has_results)?, slot))).min()
    }

    pub(super) fn report(
        &self,
        slot: Slot,
        has_results: &dyn Fn(Option<StoreId>) -> bool,
    ) -> Option<Report> {
        let mut report = self.masters.get(slot.0)?.report;
        if let State::Waiting { .. } = report.state {
            report.state = self
                .due(slot.0, has_results)
                .map_or(State::Standby, |until| State::Waiting { until });
        }
        Some(report)
    }

    pub(super) fn connected_store(&self, slot: Slot) -> Option<StoreId> {
        self.masters.get(slot.0).filter(|master| master.report.state == State::Connected)?.store
    }

    pub(super) fn handle_dialled(&mut self, slot: Slot) {
        if let Some(master) = self.master(slot) {
            master.report.state = State::Connecting;
        }
    }

    /// Makes `slot` the one connection to `store`, unless another is.
    pub(super) fn take_store(&mut self, slot: Slot, store: StoreId) -> bool {
        let free = !self.is_connected(store);
        if let Some(master) = self.master(slot) {
            (master.store, master.holds_store) = (Some(store), free);
        }
        free
    }

    pub(super) fn is_connected(&self, store: StoreId) -> bool {
        self.masters.iter().any(|master| master.holds_store && master.store == Some(store))
    }

    pub(super) fn knows(&self, store: StoreId) -> bool {
        self.masters.iter().any(|master| master.store == Some(store))
    }

    /// How long after its verdict an idle connection is closed in favour of another master, or
    /// `None` if it stays open.
    pub(super) fn linger(&self, slot: Slot) -> Option<Duration> {
        let unaccepted = self.masters.get(slot.0)?.report.state == State::Unaccepted;
        match self.policy {
            Policy::All => None,
            _ if slot.0 != self.current => Some(STANDBY_LINGER),
            Policy::Single if unaccepted && self.masters.len() > 1 => Some(UNACCEPTED_LINGER),
            _ => None,
        }
    }

    /// Records a verdict that leaves the connection open.
    pub(super) fn handle_verdict(&mut self, slot: Slot, refusal: Cause, now: Instant) {
        let serving = self
            .masters
            .get(self.current)
            .is_some_and(|master| master.report.state == State::Connected);
        let Some(master) = self.masters.get_mut(slot.0) else { return };
        master.report.since = now;
        if refusal != Cause::NONE {
            (master.report.state, master.report.cause) = (State::Unaccepted, refusal);
            return;
        }
        master.report.state = State::Connected;
        (master.ended, master.obstacle) = (Cause::NONE, Cause::NONE);
        let preferred =
            matches!(self.policy, Policy::Failover { first, failback: Some(_) } if first == slot);
        if preferred || !serving {
            self.current = slot.0;
        }
    }

    pub(super) fn handle_salt(&mut self, slot: Slot, cause: Cause) {
        if let Some(master) = self.master(slot) {
            master.report.salt = cause;
        }
    }

    /// Returns the store that is no longer connected, if this connection held one.
    pub(super) fn handle_ended(
        &mut self,
        slot: Slot,
        cause: Cause,
        now: Instant,
    ) -> Option<StoreId> {
        let master = self.masters.get_mut(slot.0)?;
        let was = master.report;
        master.report.salt = Cause::NONE;
        if was.state != State::Connecting {
            master.report.since = now;
            if master.finished_a_job || now.since(was.since) >= STABLE_AFTER {
                master.backoff.reset();
            }
        }
        *(if was.state == State::Connected { &mut master.ended } else { &mut master.obstacle }) =
            cause;
        let pause = if cause == Cause::SAME_MASTER {
            MAX_RETRY_AFTER
        } else {
            master.retry_after.min(MAX_RETRY_AFTER)
        };
        let until = now + pause + master.backoff.next_wait();
        (master.report.state, master.report.cause) = (State::Waiting { until }, cause);
        (master.last_failed, master.finished_a_job, master.retry_after) =
            (now, false, Duration::ZERO);
        let released = master.store.filter(|_| core::mem::take(&mut master.holds_store));

        // Other addresses of the same master were suspended only while this one worked.
        for twin in
            self.masters.iter_mut().filter(|twin| released.is_some() && twin.store == released)
        {
            if let (State::Waiting { until }, Cause::SAME_MASTER) =
                (&mut twin.report.state, twin.report.cause)
            {
                *until = now + twin.backoff.next_wait();
            }
        }
        if slot.0 == self.current {
            self.current = self.successor();
        }
        released
    }

    /// Returns the master that can serve soonest. Among equals it is the next in the list.
    fn successor(&self) -> usize {
        let slots = self.masters.iter().enumerate();
        let in_turn = slots.cycle().skip(self.current + 1).take(self.masters.len());
        let soonest = in_turn.min_by_key(|(_, master)| match master.report.state {
            // `None` sorts first.
            State::Connected => None,
            State::Waiting { until } => Some(until),
            _ => Some(Instant::START),
        });
        soonest.map_or(0, |(slot, _)| slot)
    }
}
