//! The mark: a file beside the store that says which store that is, and how many commits it has
//! had. SQLite alone takes a store whose write-ahead log is lost for a whole one. Format version 1:
//!
//! ```text
//! skosh-store 1 <the store's id, 16 hex digits> <commits, 20 digits> <their digest, 16 hex digits>
//! ```
//!
//! It is rewritten in place after each commit, and is not synced. So it can be behind the store or
//! unreadable, which proves nothing, but it is never ahead.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use skosh_core::{job::StoreId, wire::Digest};

use super::{Damage, with_ending};

/// How much of the file is read.
const LINE_ROOM: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mark {
    pub id: StoreId,
    pub commits: u64,
}

impl Mark {
    pub(super) fn path(store: &Path) -> PathBuf {
        with_ending(store, ".mark")
    }

    pub(super) fn read(store: &Path) -> Option<Self> {
        let mut text = String::new();
        File::open(Self::path(store)).ok()?.take(LINE_ROOM).read_to_string(&mut text).ok()?;
        Self::parse(&text)
    }

    pub(super) fn write(self, store: &Path) -> io::Result<()> {
        let mut options = File::options();
        let mut file = options.write(true).create(true).truncate(false).open(Self::path(store))?;
        file.write_all(self.line().as_bytes())
    }

    /// Fails unless `found` is the store that this mark was written for, with all of its commits.
    pub(super) fn check(self, found: Self) -> Result<(), Damage> {
        match self.commits.saturating_sub(found.commits) {
            _ if found.id != self.id => Err(Damage::OtherStore),
            0 => Ok(()),
            lost => Err(Damage::Behind(lost)),
        }
    }

    fn line(self) -> String {
        let digest = hex::encode(Digest::of(&[&self.id.0, &self.commits.to_be_bytes()]).0);
        format!("skosh-store 1 {} {:020} {digest}\n", hex::encode(self.id.0), self.commits)
    }

    fn parse(text: &str) -> Option<Self> {
        let mut words = text.split(' ').skip(2);
        let id = StoreId(hex::FromHex::from_hex(words.next()?).ok()?);
        let mark = Self { id, commits: words.next()?.parse().ok()? };
        text.starts_with(&mark.line()).then_some(mark)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("../../samples/store-v1.mark");

    #[test]
    fn the_sample_opens_but_not_with_a_digit_changed() {
        assert_eq!(Mark::parse(SAMPLE), Some(Mark { id: StoreId([1; 8]), commits: 777 }));
        assert_eq!(Mark::parse(&SAMPLE.replace("777", "877")), None);
    }
}
