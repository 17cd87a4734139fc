//! Everything that the master decides. The hub has no sockets, files or clock, so a simulator can
//! drive it.
//!
//! A driver uses it in this order:
//!
//! 1. Add a peer for each connection, and pass its bytes to [`Hub::handle_input`].
//! 2. When no more input is ready, and at [`Hub::deadline`], call [`Hub::flush`].
//! 3. Write out [`Hub::output`] for each peer that the flush names.
//! 4. Carry out each [`Action`] from [`Hub::poll_action`].
//!
//! No byte leaves before the next flush, and a flush commits first. So a job is on disk before it
//! is sent, a result is on disk before it is acknowledged, and all that is ready shares one commit.
//!
//! The state is divided among parts with private fields. No part knows [`Hub`], which lives in
//! `coordinator` and holds only the steps that span several parts.
//!
//! | Part | Owns |
//! |---|---|
//! | `storage` | The store, and which output depends on its next commit |
//! | `keys` | Minions' keys and grains, expected keys, and the master's own key |
//! | `links` | Minions' connections, their requests, and which connection holds each key |
//! | `jobs` | Unfinished jobs, each one's progress on each minion, the queue and the rollouts |
//! | `mine` | Nothing in memory: it bounds what each minion keeps in the store |
//! | `policies` | What each minion's pillar says about blackout and schedules |
//! | `record` | Each minion's share of the store for its absences and its last highstate |
//! | `salt` | What each Salt master has said of each key, and which jobs came from Salt |
//! | `subscribers` | Operators' connections, and the results and events that they or the reactor wait for |
//! | `watchers` | The streams between running jobs and their operators |

mod coordinator;
mod diagnosis;
mod error;
mod jobs;
mod keys;
mod links;
mod mine;
mod policies;
mod record;
mod salt;
mod send_buffer;
mod storage;
mod subscribers;
mod watchers;

use std::{collections::BTreeSet, rc::Rc};

use skosh_api::stream::Stream;
use skosh_core::time::{Duration, Instant};
use skosh_data::{calendar::WallTime, value::Map};

pub use self::{
    coordinator::{Drift, History, Hub, Progress},
    error::Error,
    jobs::{
        JobStats, MAX_OPEN_BYTES, MAX_OPEN_JOBS, MAX_OPEN_RUNS, MAX_OVERRUN, MAX_ROLLOUTS,
        Obstacle, ROLLOUT_PATIENCE, RunState,
    },
    keys::{
        KeyStorage, KeyStorageError, MAX_KEYS, MAX_UNACCEPTED, MAX_UNACCEPTED_BY_ADDRESS,
        UNACCEPTED_LIFETIME,
    },
    links::{
        LinkStats, MAX_CALLERS, MAX_HANDSHAKES, MAX_REQUESTS, MAX_STRANGERS_BY_ADDRESS,
        MAX_UNFINISHED_BYTES, MAX_UNREAD, MinionRequest, RequestId, UNFINISHED_LIFETIME,
    },
    mine::{MAX_MINE_BYTES, MAX_MINE_ENTRIES, MineChange},
    record::{MAX_ABSENCES, MAX_HIGHSTATE_BYTES},
    salt::{
        Command, DROP_PATIENCE, KeySnapshot, MAX_PILLAR_BYTES, PendingReturn, Return,
        SALT_JOB_LIFETIME, STAND_IN_AFTER, SaltMaster,
    },
    storage::StoreStats,
    subscribers::{
        Event, Losses, MAX_CHAIN, MAX_OPERATORS, MAX_UNREAD_EVENTS, NextEvent, REACTOR_USER,
        ReactorStats, SubscriberStats,
    },
    watchers::{MAX_OUTPUTS, MAX_SPLICES},
};
use crate::{control::RunnerCall, store::KeyName, target::Target};

/// The settings that the hub acts on. They can change while it runs.
#[derive(Clone, Debug)]
pub struct Policy {
    pub auto_accept: bool,
    pub nodegroups: Map,
    pub keep_jobs: Duration,
    pub keep_record: Duration,
    pub job_cache_size: u64,
}

/// A reading of both clocks. Timers use only `steady`, since the wall clock can step.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub steady: Instant,
    pub wall: WallTime,
}

impl Now {
    fn wall_time_of(self, past: Instant) -> WallTime {
        self.before(self.steady.since(past))
    }

    pub(crate) fn before(self, age: Duration) -> WallTime {
        WallTime(self.wall.0.saturating_sub(age.as_millis().saturating_mul(1000)))
    }
}

/// Names one connection. A hub never reuses a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Peer(u64);

/// Work that the hub leaves to its driver, because it blocks or needs a socket.
#[derive(Debug)]
pub enum Action {
    /// Serve a minion's request, then call [`Hub::handle_reply`] or [`Hub::handle_unsupported`].
    Serve(MinionRequest),
    /// Serve a stream that a minion has opened, and call [`Hub::handle_stream_use`] after each use of it.
    ServeStream(MinionRequest, Stream),
    /// Find the minions that a pillar target matches, then call [`Hub::handle_pillar_matches`].
    MatchPillars(PillarQuery),
    /// Render this minion's pillar, then call [`Hub::handle_review`].
    ReviewPillar(KeyName),
    /// Run a runner for an operator, then call [`Hub::handle_runner_ended`].
    Run(Peer, RunnerCall),
    /// Have the bridge look at these keys, for which it may have something to tell Salt.
    WakeBridge(BTreeSet<KeyName>),
}

/// A target that reads pillar. The operator's request waits until the driver has matched it.
#[derive(Debug)]
pub struct PillarQuery {
    pub peer: Peer,
    pub target: Target,
    /// The id of every accepted minion.
    pub minions: Vec<Rc<str>>,
}

/// The answer to a [`PillarQuery`].
#[derive(Debug, Default)]
pub struct PillarMatches {
    pub matched: BTreeSet<String>,
    /// The minions whose pillar does not render, so that the target could not be tried on them.
    pub broken: Vec<String>,
}

/// Totals since the hub was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    pub links: LinkStats,
    pub jobs: JobStats,
    pub subscribers: SubscriberStats,
    pub store: StoreStats,
}
