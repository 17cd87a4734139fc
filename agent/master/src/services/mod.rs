//! The master's side of states: pillar, compiling, and the files that minions fetch and push.
//!
//! The handlers run on the master's one thread, and give all that blocks to a [`Pool`]. Each kind of
//! work has its own, so that a compilation which waits for its minion holds up no file or pillar.

mod compile;
mod contents;
mod downloads;
mod files;
mod main_thread;
mod pillar;
mod pool;
mod push;
mod salt;
pub(crate) mod updates;

use std::{cell::RefCell, sync::Arc};

use sha2::{Digest, Sha256};
use skosh_api::plan::Hash;
use skosh_host::settings::MasterSettings;
use skosh_sls::Roots;
use smol::lock::Semaphore;

pub(crate) use self::{
    compile::compile,
    files::{list, read, stat},
    pillar::{match_pillars, orders, pillar, review},
    push::push,
};
use self::{contents::Contents, downloads::Downloads, pool::Pool, salt::Pieces};

/// How many compilations run at once. Most of them wait, for a minion or for Salt.
const COMPILERS: usize = 16;
/// How many pillars are rendered at once, and how many files are hashed, listed or read.
const READERS: usize = 8;

/// What lasts as long as the master runs.
pub(crate) struct States {
    setup: RefCell<Arc<Setup>>,
    contents: RefCell<Contents>,
    downloads: Downloads,
    pieces: RefCell<Pieces>,
    compilers: Pool,
    pillars: Pool,
    /// Taken before a review decodes its minion's grains, so that a whole fleet waits cheaply.
    reviews: Semaphore,
    readers: Pool,
    /// One thread, so that no two pushes count the same free room.
    receiver: Pool,
}

/// What a reload replaces. Work that has begun ends under the old one.
struct Setup {
    settings: MasterSettings,
    file_roots: Arc<Roots>,
    pillar_roots: Arc<Roots>,
}

impl Setup {
    fn new(settings: &MasterSettings) -> Arc<Self> {
        Arc::new(Self {
            file_roots: Roots::new(settings.files.file_roots.clone()).into(),
            pillar_roots: Roots::new(settings.files.pillar_roots.clone()).into(),
            settings: settings.clone(),
        })
    }
}

impl States {
    pub(crate) fn new(settings: &MasterSettings) -> Self {
        Self {
            setup: RefCell::new(Setup::new(settings)),
            contents: RefCell::new(Contents::new(contents::MAX_BYTES)),
            downloads: Downloads::default(),
            pieces: RefCell::default(),
            compilers: Pool::new(COMPILERS),
            pillars: Pool::new(READERS),
            reviews: Semaphore::new(READERS),
            readers: Pool::new(READERS),
            receiver: Pool::new(1),
        }
    }

    pub(crate) fn reload(&self, settings: &MasterSettings) {
        self.setup.replace(Setup::new(settings));
    }

    fn setup(&self) -> Arc<Setup> {
        self.setup.borrow().clone()
    }
}

fn malformed() -> String {
    "the master cannot read this request".into()
}

fn sha256(bytes: &[u8]) -> Hash {
    Sha256::digest(bytes).into()
}
