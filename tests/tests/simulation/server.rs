//! A master: the hub over a store in memory, which can be killed, filled, copied and put back.

use std::{cell::RefCell, collections::BTreeMap, sync::Once};

use rusqlite::{Connection, backup::Backup, ffi};
use skosh_core::{
    job::{Status, StoreId},
    key::SecretKey,
    time::{Duration, Instant},
};
use skosh_data::{calendar::WallTime, value::Value};
use skosh_master::{
    control::{
        self, KeyRow, MAX_REPLY, Packed, Publication, Reply, Request, Targeting, queue::Pace,
    },
    hub::{Action, Hub, MinionRequest, Now, Peer, Policy},
    store::Store,
};

/// When every simulation begins, in microseconds since 1970.
const EPOCH: u64 = 1_800_000_000_000_000;

pub struct Server {
    pub hub: Option<Hub>,
    pub policy: Policy,
    /// The store while the master is down.
    disk: Option<Connection>,
    copy: Option<Connection>,
    id: StoreId,
    /// Added to the wall clock, in microseconds.
    pub clock_step: i64,
}

impl Server {
    pub fn new(index: usize) -> Self {
        let policy = Policy {
            auto_accept: true,
            nodegroups: Default::default(),
            keep_jobs: Duration::from_secs(86_400),
            keep_record: Duration::from_secs(90 * 86_400),
            job_cache_size: 1 << 30,
        };
        let id = StoreId([index as u8; 8]);
        let mut server =
            Self { hub: None, policy, disk: Some(blank_store(id)), copy: None, id, clock_step: 0 };
        server.start(Instant::START);
        server
    }

    pub fn now(&self, steady: Instant) -> Now {
        Now {
            steady,
            wall: WallTime(
                (EPOCH + steady.as_millis() * 1000).saturating_add_signed(self.clock_step),
            ),
        }
    }

    pub fn hub(&mut self) -> &mut Hub {
        self.hub.as_mut().expect("the master is up")
    }

    pub fn start(&mut self, now: Instant) {
        if let Some(disk) = self.disk.take() {
            let store = Store::new(disk, self.id).unwrap();
            self.hub = Some(
                Hub::new(
                    SecretKey::from_bytes([0xee; 32]),
                    store,
                    self.policy.clone(),
                    self.now(now),
                )
                .unwrap(),
            );
        }
    }

    /// Loses all that is not committed.
    pub fn kill(&mut self) {
        if let Some(hub) = self.hub.take() {
            self.disk = Some(hub.into_store().into_database());
        }
    }

    pub fn database(&self) -> &Connection {
        self.disk.as_ref().unwrap_or_else(|| self.hub.as_ref().unwrap().store().database())
    }

    pub fn set_full(&self, full: bool) {
        // Setting it has every statement prepared again, which takes an eighth of a run.
        let mut is_full = self.database().prepare_cached("PRAGMA query_only").unwrap();
        if is_full.query_one([], |row| row.get(0)) != Ok(full) {
            self.database().pragma_update(None, "query_only", full).unwrap();
        }
    }

    /// Copies the store, unless writes are waiting for their commit.
    pub fn take_copy(&mut self) {
        if self.database().is_autocommit() {
            self.copy = Some(copy_of(self.database()));
        }
    }

    /// Puts the copy in place of the store of a master that is down. Unless `declared`, the master
    /// is not told. Returns whether there was a copy.
    pub fn restore(&mut self, declared: bool) -> bool {
        let Some(copy) = &self.copy else { return false };
        let mut store = Store::new(copy_of(copy), self.id).unwrap();
        if declared {
            store.declare_restored();
            store.commit().unwrap();
        }
        self.disk = Some(store.into_database());
        true
    }

    /// Every outcome in the store, by job id and minion.
    pub fn outcomes(&self) -> BTreeMap<(String, String), (Status, Vec<u8>)> {
        let mut query = self
            .database()
            .prepare("SELECT jid, minion, status, body FROM results JOIN jobs ON job = place")
            .unwrap();
        let rows = query.query_map([], |row| {
            Ok(((row.get(0)?, row.get(1)?), (Status(row.get(2)?), row.get(3)?)))
        });
        let mut outcomes = BTreeMap::new();
        for (job, outcome) in rows.unwrap().map(Result::unwrap) {
            assert!(outcomes.insert(job, outcome).is_none(), "an outcome is recorded twice");
        }
        outcomes
    }

    pub fn status(&self, jid: &str, minion: &str) -> Option<Status> {
        self.outcomes().remove(&(jid.into(), minion.into())).map(|(status, _)| status)
    }

    pub fn count(&self, table: &str) -> usize {
        self.database()
            .query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get::<_, u32>(0))
            .unwrap() as usize
    }

    pub fn send(&mut self, operator: Peer, request: &Request, now: Instant) {
        let (mut bytes, now) = (Vec::new(), self.now(now));
        control::encode(request, &mut bytes);
        self.hub().handle_input(operator, &mut bytes, now);
    }

    /// All that the hub has for an operator, who reads until there is no more.
    pub fn replies(&mut self, operator: Peer, now: Instant) -> Vec<Reply> {
        let (mut bytes, now) = (Vec::new(), self.now(now));
        loop {
            self.hub().flush(now);
            let output = self.hub().output(operator).to_vec();
            if output.is_empty() {
                let mut rest = &bytes[..];
                return std::iter::from_fn(|| control::decode(&mut rest, MAX_REPLY).unwrap())
                    .collect();
            }
            self.hub().handle_written(operator, output.len());
            bytes.extend(output);
        }
    }

    /// One request from an operator who then leaves.
    pub fn ask(&mut self, request: &Request, now: Instant) -> Reply {
        let operator = self.hub().add_operator();
        self.send(operator, request, now);
        let reply = self.replies(operator, now).remove(0);
        let now = self.now(now);
        self.hub().handle_closed(operator, now);
        reply
    }

    /// The next request from a minion that the hub has for its driver.
    pub fn take_request(&mut self) -> MinionRequest {
        match self.hub().poll_action() {
            Some(Action::Serve(request)) => request,
            other => panic!("{other:?}"),
        }
    }

    pub fn keys(&mut self, now: Instant) -> Vec<KeyRow> {
        let Reply::Keys(keys) = self.ask(&Request::Keys(None), now) else { panic!("no keys") };
        keys
    }
}

/// Migrating a blank store takes a quarter of a run, so each thread does it once for each id.
fn blank_store(id: StoreId) -> Connection {
    static SET_UP: Once = Once::new();
    // SQLite counts its memory under one lock, for which all threads would wait.
    // SAFETY: nothing has used SQLite yet, and other threads wait here meanwhile.
    SET_UP.call_once(|| _ = unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0) });
    thread_local!(static BLANK: RefCell<BTreeMap<[u8; 8], Connection>> = RefCell::default());
    let migrate = || Store::new(Connection::open_in_memory().unwrap(), id).unwrap().into_database();
    BLANK.with_borrow_mut(|blank| copy_of(blank.entry(id.0).or_insert_with(migrate)))
}

fn copy_of(database: &Connection) -> Connection {
    let mut copy = Connection::open_in_memory().unwrap();
    Backup::new(database, &mut copy).unwrap().step(-1).unwrap();
    copy
}

/// What a simulated job does: it takes `millis`, and returns about `result_len` bytes.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub function: &'static str,
    pub millis: u32,
    pub result_len: u32,
    pub argument_len: usize,
    pub lifetime_secs: u64,
}

impl Job {
    pub const QUICK: Self =
        Self { function: "cmd.run", millis: 0, result_len: 10, argument_len: 0, lifetime_secs: 5 };
    pub const PING: Self = Self { function: "test.ping", ..Self::QUICK };

    pub fn publication(self, target: &str) -> Publication {
        let arguments = vec![
            self.millis.into(),
            self.result_len.into(),
            Value::Bytes(vec![0; self.argument_len]),
        ];
        Publication {
            target: Targeting::new("glob", &target.into()),
            function: self.function.into(),
            arguments: Packed::new(&arguments.into()),
            user: "root".into(),
            jid: None,
            lifetime_ms: self.lifetime_secs * 1000,
            pace: Pace::AtOnce,
            timeout_ms: None,
            metadata: None,
            is_watched: false,
            is_from_template: false,
        }
    }
}
