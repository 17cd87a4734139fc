//! What the master remembers of the state runs whose plans defer a state.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use skosh_api::{plan::Hash, requests::Compile};

use super::{
    contents::{Content, Contents},
    sha256,
};
use crate::{control::Packed, worker::Deferred};

/// The most memory that all runs may take. What was used least recently is evicted first.
pub(super) const MAX_RUN_BYTES: usize = 128 << 20;

/// What a run's templates see. As in Salt, it changes only when a state of the run changes it.
#[derive(Serialize, Deserialize)]
pub(super) struct RunData {
    pub grains: Packed,
    pub pillar: Packed,
    /// How many states had reloaded the pillar when this one was rendered.
    pub pillar_reloads: u32,
}

/// Everything is kept encoded, so that its size is known, and for the one minion that it is about.
pub(super) struct Runs(Contents);

/// A run is known by the request that began it.
fn key_of(run: &Compile) -> Hash {
    sha256(&Compile { held: None, ..run.clone() }.into_value().encode())
}

impl Runs {
    pub(super) fn new(limit: usize) -> Self {
        Self(Contents::new(limit))
    }

    pub(super) fn begin(&mut self, minion: &Rc<str>, run: &Compile, deferred: Deferred) {
        let Deferred { states, grains, pillar } = deferred;
        for (hash, state) in states {
            self.put(minion, hash, state.into_vec());
        }
        self.set_data(minion, run, &RunData { grains, pillar, pillar_reloads: 0 });
    }

    pub(super) fn set_data(&mut self, minion: &Rc<str>, run: &Compile, data: &RunData) {
        // A `RunData` always serialises.
        self.put(minion, key_of(run), postcard::to_stdvec(data).unwrap_or_default());
    }

    pub(super) fn data(&mut self, minion: &Rc<str>, run: &Compile) -> Option<RunData> {
        postcard::from_bytes(&self.get(minion, key_of(run))?).ok()
    }

    fn put(&mut self, minion: &Rc<str>, key: Hash, bytes: Vec<u8>) {
        self.0.offer(minion, key, Content::Rendered(bytes.into()));
    }

    /// A deferred state, by the hash that its plan gives it.
    pub(super) fn get(&mut self, minion: &Rc<str>, key: Hash) -> Option<Rc<[u8]>> {
        if let Content::Rendered(bytes) = self.0.get(minion, key)? { Some(bytes) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_kept_for_its_own_minion_until_the_limit_evicts_it() {
        let (mut runs, run) = (Runs::new(MAX_RUN_BYTES), Compile::default());
        let minions: [Rc<str>; 2] = ["a".into(), "b".into()];
        let deferred = |hash| Deferred {
            states: [([hash; 32], vec![7].into())].into(),
            grains: Packed::default(),
            pillar: Packed(vec![0; MAX_RUN_BYTES / 2]),
        };
        runs.begin(&minions[0], &run, deferred(1));
        assert_eq!(runs.get(&minions[0], [1; 32]), Some([7].into()));
        assert!(runs.get(&minions[1], [1; 32]).is_none() && runs.data(&minions[1], &run).is_none());

        runs.begin(&minions[1], &run, deferred(2));
        assert_eq!(minions.map(|minion| runs.data(&minion, &run).is_some()), [false, true]);
    }
}
