//! What minions ask of their master: plans, pillar, files, downloads, updates, events and the mine.
//!
//! The handlers run on the master's one thread, and never block it. Templates go to worker
//! processes by way of `templates`, calls to a disk go to `disk`, and those to the web to a `pool`.

mod calls;
mod compile;
mod contents;
mod disk;
mod downloads;
mod error;
mod events;
mod file_server;
mod files;
mod gpg;
mod inputs;
mod inspect;
mod mine;
mod pillar;
mod pool;
mod push;
mod queue;
mod reactions;
mod render;
mod requests;
mod runs;
mod salt;
mod setup;
mod streams;
mod templates;
mod updates;
mod winrepo;

use std::{cell::RefCell, rc::Rc, sync::Arc, time::Duration};

use async_io::Timer;
use sha2::{Digest, Sha256};
use skosh_api::plan::Hash;
use skosh_host::settings::MasterSettings;
use smol::{future::FutureExt, lock::Semaphore};

use self::{
    contents::Contents,
    disk::Disk,
    downloads::{Downloads, query::Queries},
    push::Pushes,
    requests::Requests,
    runs::Runs,
    salt::{Pieces, Sizes},
    setup::Setup,
    templates::Templates,
    updates::Updates,
};
pub(crate) use self::{
    error::Error,
    pillar::{match_pillars, review},
    requests::serve,
    streams::serve_stream,
};
use crate::{
    bridge::Bridge,
    driver::Driver,
    hub::{MinionRequest, SaltMaster},
    store::{self, Store},
};

/// How many pillars are reviewed, secrets decrypted, or answers gathered from the mine at once.
const AT_ONCE: usize = 8;
const TENDING_INTERVAL: Duration = Duration::from_secs(5);

/// What the handlers share. It lasts as long as the master runs.
pub(crate) struct Services {
    driver: Rc<Driver>,
    bridge: Option<Bridge>,
    setup: RefCell<Arc<Setup>>,
    contents: RefCell<Contents>,
    runs: RefCell<Runs>,
    downloads: Downloads,
    queries: Queries,
    updates: Updates,
    pieces: RefCell<Pieces>,
    sizes: RefCell<Sizes>,
    requests: Requests,
    streams: streams::Streams,
    templates: Templates,
    disk: Disk,
    pushes: Pushes,
    /// A review takes a permit before it joins its lane, so that a whole fleet can wait.
    reviews: Semaphore,
    decryptions: Semaphore,
    mine_reads: Semaphore,
}

impl Services {
    pub(crate) fn new(
        settings: &MasterSettings,
        driver: Rc<Driver>,
        bridge: Option<Bridge>,
    ) -> Self {
        let setup = RefCell::new(set_up(settings, &driver));
        Self {
            driver,
            bridge,
            setup,
            contents: RefCell::new(Contents::new(contents::MAX_BYTES)),
            runs: RefCell::new(Runs::new(runs::MAX_RUN_BYTES)),
            downloads: Downloads::default(),
            queries: Queries::default(),
            updates: Updates::default(),
            pieces: RefCell::default(),
            sizes: RefCell::default(),
            requests: Requests::default(),
            streams: streams::Streams::default(),
            templates: Templates::new(),
            disk: Disk::default(),
            pushes: Pushes::default(),
            reviews: Semaphore::new(AT_ONCE),
            decryptions: Semaphore::new(AT_ONCE),
            mine_reads: Semaphore::new(AT_ONCE),
        }
    }

    /// Lets go of idle workers and ended jobs. It runs as long as the master does.
    pub(crate) async fn tend(self: Rc<Self>) {
        loop {
            Timer::after(TENDING_INTERVAL).await;
            self.templates.dismiss_old_workers();
            self.requests.tidy();
        }
    }

    pub(crate) fn reload(&self, settings: &MasterSettings) {
        self.setup.replace(set_up(settings, &self.driver));
    }

    /// There is one if `salt_master` is set.
    pub(crate) fn bridge(&self) -> Option<&Bridge> {
        self.bridge.as_ref()
    }

    /// The Salt master that a request is served from, if this is a bridge.
    fn salt_master(&self, asked: &MinionRequest) -> Option<SaltMaster> {
        self.bridge()?.choose(&asked.minion, asked.sender)
    }

    fn read_store<T>(&self, read: impl FnOnce(&Store) -> store::Result<T>) -> Result<T, Error> {
        self.driver.read_hub(|hub| read(hub.store())).map_err(|error| Error::Hub(error.into()))
    }

    fn setup(&self) -> Arc<Setup> {
        self.setup.borrow().clone()
    }
}

/// Makes the [`Setup`], reports the settings in it that make jobs fail, and gives the hub its part.
fn set_up(settings: &MasterSettings, driver: &Driver) -> Arc<Setup> {
    let setup = Setup::new(settings);
    if let Some(bad) = setup.bad_setting() {
        log::warn!("states and pillar fail, since {bad}");
    }
    driver.with_hub(|hub, _| hub.set_unsupported_settings(setup.failing_settings()));
    let tags = settings.reactor.iter().map(|entry| entry.tag.clone());
    driver.with_hub(|hub, _| hub.set_reactor_tags(tags.collect()));
    setup
}

/// The result of `work`, unless that takes longer than `limit`.
async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    let late = async {
        Timer::after(limit).await;
        None
    };
    async { Some(work.await) }.or(late).await
}

fn sha256(bytes: &[u8]) -> Hash {
    Sha256::digest(bytes).into()
}
