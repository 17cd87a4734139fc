//! What minions ask of their master: plans, pillar, files, downloads, updates, events and the mine.
//!
//! The handlers run on the master's one thread, and give all that blocks to a [`Pool`]. Each kind
//! of work has its own, so that a compilation which waits for its minion holds up no file or
//! pillar.

mod calls;
mod compile;
mod contents;
mod downloads;
mod error;
mod events;
mod files;
mod gpg;
mod inputs;
mod inspect;
mod main_thread;
mod mine;
mod pillar;
mod pool;
mod push;
mod render;
mod requests;
mod runs;
mod salt;
mod setup;
mod updates;
mod winrepo;

use std::{cell::RefCell, rc::Rc, sync::Arc};

use sha2::{Digest, Sha256};
use skosh_api::plan::Hash;
use skosh_host::settings::MasterSettings;
use smol::lock::Semaphore;

use self::{
    contents::Contents,
    downloads::{Downloads, query::Queries},
    pool::Pool,
    runs::Runs,
    salt::{Pieces, Sizes},
    setup::Setup,
    updates::Updates,
};
pub(crate) use self::{
    error::Error,
    pillar::{match_pillars, review},
    requests::serve,
};
use crate::{
    bridge::Bridge,
    driver::Driver,
    hub::{MinionRequest, SaltMaster},
    store::{self, Store},
};

/// How many compilations run at once. Most of them wait, for a minion or for Salt.
const COMPILERS: usize = 16;
/// How many pillars are rendered at once, and how many files are hashed, listed or read.
const READERS: usize = 8;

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
    compilers: Pool,
    pillars: Pool,
    /// A review takes a permit before it decodes its minion's grains, so that a whole fleet waits
    /// cheaply.
    reviews: Semaphore,
    readers: Pool,
    /// It has one thread, so that no two pushes count the same free space.
    receiver: Pool,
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
            compilers: Pool::new(COMPILERS),
            pillars: Pool::new(READERS),
            reviews: Semaphore::new(READERS),
            readers: Pool::new(READERS),
            receiver: Pool::new(1),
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

/// Makes the [`Setup`], and reports the settings in it that make jobs fail.
fn set_up(settings: &MasterSettings, driver: &Driver) -> Arc<Setup> {
    let setup = Setup::new(settings);
    if let Some(bad) = setup.bad_setting() {
        log::warn!("states and pillar fail, since {bad}");
    }
    driver.with_hub(|hub, _| hub.set_unsupported_settings(setup.failing_settings()));
    setup
}

fn sha256(bytes: &[u8]) -> Hash {
    Sha256::digest(bytes).into()
}
