//! The store's files under a running master. SQLite would go on writing to one that was deleted,
//! replaced or overwritten, so each commit first looks at what their names lead to.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use skosh_host::durable;

use super::{Damage, Error, Result, Store, free_ending, open, space::Space, with_ending};
use crate::waiting::Waiting;

pub(super) struct Files {
    path: Arc<Path>,
    /// Where the path's links end. SQLite keeps its log beside that.
    real: PathBuf,
    /// As the store last left them.
    seen: Listing,
    pub space: Space,
}

#[derive(Clone, Copy)]
struct Listing {
    folder: Option<Entry>,
    store: Option<Entry>,
    wal: Option<Entry>,
}

#[derive(Clone, Copy, PartialEq)]
struct Entry {
    inode: (u64, u64),
    len: u64,
    modified: (i64, i64),
}

/// What someone else has done to the files.
enum Change {
    FolderGone,
    /// The store's name leads to no file, or its log's name not to its log.
    Deleted,
    Replaced,
    Written,
}

fn entry(path: &Path) -> io::Result<Option<Entry>> {
    match fs::metadata(path) {
        Ok(it) => Ok(Some(Entry {
            inode: (it.dev(), it.ino()),
            len: it.len(),
            modified: (it.mtime(), it.mtime_nsec()),
        })),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

fn is_same(one: Option<Entry>, other: Option<Entry>) -> bool {
    one.map(|it| it.inode) == other.map(|it| it.inode)
}

fn len(entry: Option<Entry>) -> u64 {
    entry.map_or(0, |it| it.len)
}

impl Listing {
    fn of(store: &Path) -> io::Result<Self> {
        let folder = entry(store.parent().unwrap_or(store))?;
        Ok(Self { folder, store: entry(store)?, wal: entry(&with_ending(store, "-wal"))? })
    }
}

impl Files {
    /// The store must be open.
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        let real = std::path::absolute(durable::behind_links(path)?)?;
        Ok(Self { path: path.into(), seen: Listing::of(&real)?, real, space: Space::default() })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn wait(&self) -> Waiting {
        Waiting::on(self.path.clone())
    }

    pub(super) fn store_len(&self) -> u64 {
        len(self.seen.store)
    }

    pub(super) fn wal_len(&self) -> u64 {
        len(self.seen.wal)
    }

    /// Call it after the store has written to its files, so that this is not taken for a change.
    pub(super) fn note_own_writes(&mut self) {
        let _waiting = self.wait();
        let Ok(now) = Listing::of(&self.real) else { return };
        for (seen, now) in [(&mut self.seen.store, now.store), (&mut self.seen.wal, now.wal)] {
            if is_same(*seen, now) {
                *seen = now;
            }
        }
    }

    fn change(&self) -> io::Result<Option<Change>> {
        let _waiting = self.wait();
        let (now, seen) = (Listing::of(&self.real)?, self.seen);
        Ok(if !is_same(now.folder, seen.folder) {
            Some(Change::FolderGone)
        } else if now.store.is_some() && !is_same(now.store, seen.store) {
            Some(Change::Replaced)
        } else if now.store.is_none() || !is_same(now.wal, seen.wal) {
            Some(Change::Deleted)
        } else {
            // An open transaction may lengthen the log.
            (now.store != seen.store || len(now.wal) < len(seen.wal)).then_some(Change::Written)
        })
    }
}

impl Store {
    /// Whether a commit would find that someone else has changed the files.
    pub fn is_disturbed(&self) -> bool {
        let has_changed = |files: &Files| matches!(files.change(), Ok(Some(_)));
        self.damage().is_none() && self.files.as_ref().is_some_and(has_changed)
    }

    /// Makes sure that a commit will reach the files that the next start opens.
    pub(super) fn check_files(&mut self) -> Result<()> {
        let Some(files) = self.files.as_ref().filter(|_| self.damage().is_none()) else {
            return Ok(());
        };
        let (_waiting, had_writes) = (files.wait(), self.has_writes());
        let checked = match files.change()? {
            None => return Ok(()),
            Some(Change::FolderGone) => Err(Damage::FolderGone.into()),
            Some(Change::Written) => self.examine_again(),
            Some(change) => (self.rewrite(matches!(change, Change::Replaced)))
                .and_then(|()| if had_writes { Err(Error::Rewritten) } else { Ok(()) }),
        };
        if let Err(Error::Damaged(damage)) = checked {
            self.note_damage(damage);
        }
        checked
    }

    /// A file's time can change with no harm done, so only its contents decide.
    fn examine_again(&mut self) -> Result<()> {
        self.db.release_memory()?;
        open::examine(&self.db, Some(self.mark))?;
        self.files.iter_mut().for_each(Files::note_own_writes);
        Ok(())
    }

    /// Writes the store again from the files that are still open, which have every commit.
    fn rewrite(&mut self, is_replaced: bool) -> Result<()> {
        self.roll_back();
        let Some(Files { path, real, space, .. }) = &self.files else { return Ok(()) };
        let (path, real, limit) = (path.clone(), real.clone(), space.limit());
        let aside = with_ending(&real, &free_ending(std::slice::from_ref(&real)));
        open::replace(&real, &mut |draft| {
            open::vacuum_into(&self.db, draft)?;
            fs::File::open(draft)?.sync_all()?;
            if is_replaced {
                fs::rename(&real, &aside)?;
            }
            // The new file must not be read through the old one's log. These may be gone already.
            ["-wal", "-shm"].iter().for_each(|it| drop(fs::remove_file(with_ending(&real, it))));
            Ok(())
        })?;
        self.db = Self::new(open::connect(&real)?, self.mark.id)?.db;
        self.files = Some(Files::of(&path)?);
        limit.into_iter().for_each(|limit| self.set_limit(limit));
        let (path, aside) = (path.display(), aside.display());
        match is_replaced {
            true => log::error!(
                "{path} was replaced under the running master, which has put its own back and moved \
                 the other to {aside}. To use another store, stop the master first"
            ),
            false => log::error!(
                "{path} or its log was deleted under the running master, which has written it again \
                 with nothing lost. To start afresh, stop the master and run `skosh-master new-store`"
            ),
        }
        Ok(())
    }

    pub(super) fn write_mark(&self) {
        if let Some(files) = &self.files {
            let _waiting = files.wait();
            // A mark that is behind does no harm, and the next commit writes it again.
            let _ = self.mark.write(&files.path);
        }
    }
}
