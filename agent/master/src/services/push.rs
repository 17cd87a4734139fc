//! `file.push`: files that minions send, kept where Salt keeps them and within a bound.
//!
//! ```text
//! STATE_DIR/minions/ID/files/PATH        whole, and checked against its hash
//! STATE_DIR/minions/ID/partial/KEY.SIZE  on its way; it counts as SIZE from the start
//! ```

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    rc::Rc,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use sha2::{Digest, Sha256};
use skosh_api::{
    plan::Hash,
    requests::{PUSH_CAPACITY, Push},
    stream::Stream,
};
use skosh_data::{
    text::{is_unsafe, quoted},
    value::Value,
};
use skosh_host::{durable, settings::FileSettings};

use super::{Error, Services, disk, sha256, streams::patiently};
use crate::hub::MinionRequest;

const MAX_PATH: usize = 1024;
const MAX_DEPTH: usize = 32;
/// What a file or folder counts as besides its bytes, so that their number is bounded too.
const BLOCK: u64 = 4096;
/// How long a partial file keeps its room without growing.
const PARTIAL_LIFETIME: Duration = Duration::from_secs(3600);
/// How long a measurement of all pushed files stands, with what has begun since added to it.
const MEASUREMENT_LIFETIME: Duration = Duration::from_secs(60);
/// A file is flushed each time that it has grown by this much, so that no flush looks like a hang.
const FLUSH_INTERVAL: u64 = 8 << 20;

/// When the pushed files were last measured, and the most room that they can have taken since.
type Taken = Option<(Instant, u64)>;

#[derive(Default)]
pub(super) struct Pushes {
    /// One piece is stored at a time, so that no two pushes count the same free space.
    turn: smol::lock::Mutex<()>,
    /// Its lock also keeps a piece from overtaking one that was given up as hung.
    taken: Arc<Mutex<Taken>>,
}

pub(super) async fn push(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let push = Push::from_value(&asked.body).ok_or(Error::Malformed)?;
    store(&services, &asked.minion, push).await.map(|held| (held as i64).into())
}

/// Stores all of a file from an offset on. The minion then asks how much is held.
pub(super) async fn take(
    services: &Rc<Services>,
    asked: &MinionRequest,
    stream: &Stream,
) -> Result<(), Error> {
    let mut next = Push::from_value(&asked.body).ok_or(Error::Malformed)?;
    stream.widen(PUSH_CAPACITY);
    while let Some(record) = patiently(stream.read_record()).await? {
        let (bytes, offset) = (record.into_plain()?, next.offset);
        next.offset = offset.saturating_add(bytes.len() as u64);
        let piece = Push { offset, bytes, ..next.clone() };
        if store(services, &asked.minion, piece).await? != next.offset {
            break;
        }
    }
    Ok(())
}

async fn store(services: &Services, minion: &str, push: Push) -> Result<u64, Error> {
    let (setup, id) = (services.setup(), minion.to_owned());
    let (_turn, taken) = (services.pushes.turn.lock().await, services.pushes.taken.clone());
    let work = move || {
        let root = setup.settings.state_dir.join("minions");
        disk::touch(&root);
        let mut taken = taken.lock().unwrap_or_else(PoisonError::into_inner);
        receive(&setup.settings.files, &root, &id, &push, &mut taken)
    };
    services.disk.run("pushed files", "", work).await
}

fn check_path(path: &str) -> Result<(), Error> {
    let is_name = |part: &str| {
        !["", ".", ".."].contains(&part) && !part.contains(|c| c == '\\' || is_unsafe(c))
    };
    if path.len() > MAX_PATH || path.split('/').count() > MAX_DEPTH {
        Err(Error::Invalid(format!(
            "a pushed path can have {MAX_PATH} bytes and {MAX_DEPTH} parts at most"
        )))
    } else if !path.split('/').all(is_name) {
        Err(Error::Invalid(format!("{} is not a plain relative path", quoted(path))))
    } else {
        Ok(())
    }
}

/// Returns how many bytes of the file are now held.
fn receive(
    settings: &FileSettings,
    root: &Path,
    id: &str,
    push: &Push,
    taken: &mut Taken,
) -> Result<u64, Error> {
    if !settings.file_recv {
        return Err(Error::PushDisabled);
    }
    if push.size > settings.file_recv_max_size {
        return Err(Error::PushTooLarge(settings.file_recv_max_size));
    }
    check_path(&push.path)?;
    skosh_core::id::check(id).map_err(|error| Error::Invalid(error.to_string()))?;
    if push.offset.saturating_add(push.bytes.len() as u64) > push.size {
        return Err(Error::Invalid("a piece goes past the end of its file".into()));
    }
    let key = hex::encode(sha256(&[&push.hash[..], push.path.as_bytes()].concat()));
    let partial = root.join(id).join("partial").join(format!("{key}.{}", push.size));
    let whole = root.join(id).join("files").join(&push.path);
    let failed = |error| Error::PushUnwritable(push.path.clone(), error);

    if !partial.exists() {
        // This is a repeat of the last piece, or a file that has not changed.
        if whole.metadata().is_ok_and(|found| found.len() == push.size)
            && hash_of(&whole).is_ok_and(|hash| hash == push.hash)
        {
            return Ok(push.size);
        }
        durable::make_private_dir(root).map_err(failed)?;
        let wanted = push.size + BLOCK * (push.path.split('/').count() as u64 + 3);
        if !reserve(root, wanted, settings.file_recv_total_size, taken).map_err(failed)? {
            return Err(Error::PushesFull(settings.file_recv_total_size));
        }
    }
    append(&partial, &whole, push).map_err(failed)
}

/// Measuring takes time for each file that is there, so it is done afresh only now and then, and
/// before a refusal, since operators remove what they have read.
fn reserve(root: &Path, wanted: u64, limit: u64, taken: &mut Taken) -> io::Result<bool> {
    let (measured, bytes) = match *taken {
        Some((at, bytes)) if at.elapsed() < MEASUREMENT_LIFETIME && bytes + wanted <= limit => {
            (at, bytes)
        }
        _ => (Instant::now(), room_taken(root)?),
    };
    let fits = bytes + wanted <= limit;
    *taken = Some((measured, if fits { bytes + wanted } else { bytes }));
    Ok(fits)
}

fn append(partial: &Path, whole: &Path, push: &Push) -> io::Result<u64> {
    let make_folder = |file: &Path| file.parent().map_or(Ok(()), fs::create_dir_all);
    make_folder(partial)?;
    let mut file = OpenOptions::new().append(true).create(true).open(partial)?;
    if file.metadata()?.len() == push.offset {
        file.write_all(&push.bytes)?;
    }
    let held = file.metadata()?.len();
    if held < push.size {
        if held / FLUSH_INTERVAL != held.saturating_sub(push.bytes.len() as u64) / FLUSH_INTERVAL {
            file.sync_data()?;
        }
        return Ok(held);
    }
    let put_in_place = || {
        if hash_of(partial)? != push.hash {
            return Err(io::Error::other("it changed while it was being sent"));
        }
        file.sync_all()?;
        make_folder(whole)?;
        fs::rename(partial, whole)
    };
    put_in_place().map(|()| held).inspect_err(|_| drop(fs::remove_file(partial)))
}

fn hash_of(path: &Path) -> io::Result<Hash> {
    let mut file = disk::Watched(File::open(path)?, path);
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 64 << 10]);
    while let len @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..len]);
    }
    Ok(hasher.finalize().into())
}

/// The space that pushed files take. Partial files that have expired are deleted on the way.
fn room_taken(root: &Path) -> io::Result<u64> {
    let (mut taken, mut folders): (u64, Vec<PathBuf>) = (0, vec![root.into()]);
    while let Some(folder) = folders.pop() {
        let holds_partials = folder.ends_with("partial") && folder.ancestors().nth(2) == Some(root);
        for entry in fs::read_dir(&folder)? {
            disk::touch(&folder);
            let entry = entry?;
            let (path, found) = (entry.path(), entry.metadata()?);
            taken += BLOCK;
            if found.is_dir() {
                folders.push(path);
            } else if !holds_partials {
                taken += found.len();
            } else if found.modified()?.elapsed().is_ok_and(|age| age > PARTIAL_LIFETIME) {
                fs::remove_file(path)?;
            } else {
                let promised = path.extension().and_then(|size| size.to_str()?.parse().ok());
                taken += promised.unwrap_or(found.len());
            }
        }
    }
    Ok(taken)
}

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, time::SystemTime};

    use skosh_host::settings::MasterSettings;
    use tempfile::TempDir;

    use super::*;

    struct Receiver(TempDir, FileSettings, RefCell<Taken>);

    impl Receiver {
        fn new() -> Self {
            let dir = tempfile::tempdir().unwrap();
            let text = "file_recv: True\nfile_recv_max_size: 1\nfile_recv_total_size: 2MiB";
            fs::write(dir.path().join("master"), text).unwrap();
            let settings = MasterSettings::load(dir.path()).unwrap().settings.files;
            Self(dir, settings, RefCell::default())
        }

        fn send(&self, push: &Push) -> Result<u64, Error> {
            receive(&self.1, &self.0.path().join("minions"), "m", push, &mut self.2.borrow_mut())
        }

        fn path(&self, below: &str) -> PathBuf {
            self.0.path().join("minions/m").join(below)
        }
    }

    fn piece(path: &str, offset: u64, bytes: &[u8]) -> Push {
        Push { path: path.into(), hash: sha256(b"abcdef"), size: 6, offset, bytes: bytes.into() }
    }

    #[test]
    fn a_file_appears_only_whole_however_its_pieces_repeat() {
        let receiver = Receiver::new();
        for (offset, bytes, held) in [(0, "", 0), (0, "abc", 3), (0, "abc", 3), (5, "f", 3)] {
            assert_eq!(receiver.send(&piece("a/b", offset, bytes.as_bytes())).unwrap(), held);
        }
        assert!(!receiver.path("files/a/b").exists());
        assert_eq!([(); 2].map(|()| receiver.send(&piece("a/b", 3, b"def")).unwrap()), [6, 6]);
        assert_eq!(fs::read(receiver.path("files/a/b")).unwrap(), b"abcdef");
        assert!(
            receiver.send(&piece("c", 0, b"abcdeX")).unwrap_err().to_string().contains("changed")
        );
        assert!(
            receiver
                .send(&piece("c", 0, b"abcdefg"))
                .unwrap_err()
                .to_string()
                .contains("past the end")
        );
        assert_eq!(fs::read_dir(receiver.path("partial")).unwrap().count(), 0);
    }

    #[test]
    fn only_a_plain_relative_path_is_taken() {
        let (long, deep) = ("x".repeat(MAX_PATH + 1), "x/".repeat(MAX_DEPTH) + "x");
        for path in
            ["", "/a", "../a", "a/../../b", "a//b", "./a", "a\\b", "a\0", "a\n", &long, &deep]
        {
            assert!(check_path(path).is_err(), "{path}");
        }
        assert_eq!(
            [&long[1..], &deep[2..], "Program Files/..a"].map(|path| check_path(path).is_ok()),
            [true; 3]
        );
    }

    #[test]
    fn room_is_bounded_from_the_first_piece_and_a_stale_partial_gives_it_back() {
        let receiver = Receiver::new();
        let begin = |path, size| receiver.send(&Push { size, ..piece(path, 0, b"") });
        assert!(begin("a", (1 << 20) + 1).unwrap_err().to_string().contains("file_recv_max_size"));
        assert_eq!(begin("a", 1 << 20).unwrap(), 0);
        assert!(begin("b", 1 << 20).unwrap_err().to_string().contains("file_recv_total_size"));
        let partial =
            fs::read_dir(receiver.path("partial")).unwrap().next().unwrap().unwrap().path();
        File::open(partial)
            .unwrap()
            .set_modified(SystemTime::now() - 2 * PARTIAL_LIFETIME)
            .unwrap();
        assert_eq!(begin("b", 1 << 20).unwrap(), 0);
    }
}
