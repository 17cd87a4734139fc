//! The contents of files, by the hashes that minions have been told.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use skosh_api::plan::Hash;

use super::downloads::Wanted;

/// The most memory that all entries may take. The least recently used are evicted first.
pub(super) const MAX_BYTES: usize = 256 << 20;
/// What an entry is taken to cost besides its own bytes.
const OVERHEAD: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Content {
    /// A template's output.
    Rendered(Rc<[u8]>),
    /// A file on the file server.
    Stored { env: String, path: String },
    /// A download, which is in the cache or else is fetched from this URL again.
    Downloaded(Wanted),
}

impl Content {
    fn cost(&self) -> usize {
        OVERHEAD
            + match self {
                Self::Rendered(bytes) => bytes.len(),
                Self::Stored { env, path } => env.len() + path.len(),
                Self::Downloaded(wanted) => wanted.url.len(),
            }
    }
}

/// A hash, and the one minion that may read it if not all may.
type Key = (Hash, Option<Rc<str>>);

pub(super) struct Contents {
    entries: HashMap<Key, (u64, Content)>,
    by_use: BTreeMap<u64, Key>,
    uses: u64,
    bytes: usize,
    limit: usize,
}

impl Contents {
    pub(super) fn new(limit: usize) -> Self {
        Self { entries: HashMap::new(), by_use: BTreeMap::new(), uses: 0, bytes: 0, limit }
    }

    /// Lets a minion read `content`. The file server is open to every minion. Anything else is for
    /// this one alone, since it can hold pillar or come from a URL that does.
    pub(super) fn offer(&mut self, minion: &Rc<str>, hash: Hash, content: Content) {
        let reader = (!matches!(content, Content::Stored { .. })).then(|| minion.clone());
        self.put((hash, reader), content);
    }

    pub(super) fn get(&mut self, minion: &Rc<str>, hash: Hash) -> Option<Content> {
        let keys = [(hash, Some(minion.clone())), (hash, None)];
        let key = keys.into_iter().find(|key| self.entries.contains_key(key))?;
        let content = self.take(&key)?;
        self.put(key, content.clone());
        Some(content)
    }

    fn put(&mut self, key: Key, content: Content) {
        self.take(&key);
        self.uses += 1;
        self.bytes += content.cost();
        self.by_use.insert(self.uses, key.clone());
        self.entries.insert(key, (self.uses, content));
        while self.bytes > self.limit
            && let Some((_, oldest)) = self.by_use.pop_first()
        {
            self.take(&oldest);
        }
    }

    fn take(&mut self, key: &Key) -> Option<Content> {
        let (used, content) = self.entries.remove(key)?;
        self.by_use.remove(&used);
        self.bytes -= content.cost();
        Some(content)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_file_server_is_open_to_other_minions() {
        let (mut contents, owner, other) = (Contents::new(MAX_BYTES), "a".into(), "b".into());
        let stored = Content::Stored { env: "base".into(), path: "p".into() };
        let all = [stored, Content::Rendered([1].into()), Content::Downloaded(Wanted::default())];
        for (index, content) in all.into_iter().enumerate() {
            let hash = [index as u8; 32];
            contents.offer(&owner, hash, content.clone());
            assert_eq!(contents.get(&owner, hash), Some(content));
            assert_eq!(contents.get(&other, hash).is_some(), index == 0);
        }
    }

    #[test]
    fn at_the_limit_the_longest_unused_goes() {
        let (mut contents, minion) = (Contents::new(2 * (OVERHEAD + 10)), "a".into());
        for hash in [1, 2, 1, 3] {
            contents.offer(&minion, [hash; 32], Content::Rendered([0; 10].into()));
        }
        let held = [1, 2, 3].map(|hash| contents.get(&minion, [hash; 32]).is_some());
        assert_eq!(held, [true, false, true]);
        assert_eq!((contents.bytes, contents.by_use.len()), (contents.limit, 2));
    }
}
