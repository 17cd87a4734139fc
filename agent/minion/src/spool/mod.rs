//! The files `events` and `reports` in `state_dir`, in which requests wait for a master. The agent
//! and `skosh-minion call` both add to them, and the agent delivers them. Each is a
//! [sealed file](crate::system::sealed) that exists only while something waits. Format version 1:
//!
//! ```text
//! "SKSP" 1 | {items: [{key, body, first, last, count}, ...], dropped}
//! ```

mod queue;

use std::{fs::File, io, path::Path};

use skosh_api::{event, requests::SCHEDULED};
use skosh_core::board::EVENT;
use skosh_data::value::Value;
use skosh_host::{disk, durable, settings::MinionSettings};

pub(crate) use self::queue::{Item, Queue};
use crate::{
    job::{Failure, Shared},
    system::sealed::{self, Head},
};

const HEAD: Head = b"SKSP\x01";
/// The most bytes of requests in one file. It is less where `outbox_size` says that space is scarce.
const MAX_SPOOLED: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Spool {
    pub file: &'static str,
    /// The name of the request that delivers an item.
    pub request: &'static str,
}

pub(crate) const EVENTS: Spool = Spool { file: "events", request: EVENT };
/// The results of local runs of the kept plan. They are apart, so that no flood of events evicts one.
pub(crate) const REPORTS: Spool = Spool { file: "reports", request: SCHEDULED };

/// Whether anything waits. It may block.
pub(crate) fn is_in_use(state_dir: &Path) -> bool {
    [EVENTS, REPORTS].iter().any(|spool| state_dir.join(spool.file).exists())
}

pub(crate) fn room(settings: &MinionSettings) -> usize {
    MAX_SPOOLED.min((settings.outbox_size / 2) as usize)
}

impl Spool {
    /// Takes `delivered` out of the file, adds `later`, and returns what then waits.
    pub(crate) fn update(
        self,
        settings: &MinionSettings,
        delivered: Queue,
        later: Queue,
    ) -> io::Result<Queue> {
        let (path, room) = (settings.state_dir.join(self.file), room(settings));
        disk::call(&settings.state_dir, move || {
            if later.is_empty() && !path.exists() {
                return Ok(Queue::default());
            }
            durable::make_private_dir(crate::system::files::parent(&path))?;
            // On a disk that has no locks, two writers are still less of a risk than none.
            let lock = File::create(path.with_file_name("spool.lock"));
            let lock = lock.and_then(|file| file.lock().map(|()| file));
            let updated = rewrite(&path, &delivered, later, room);
            // A command that is just starting may hold a copy of the descriptor.
            drop(lock.and_then(|file| file.unlock()));
            updated
        })?
    }

    /// Keeps a request on the disk until a master has taken it.
    pub(crate) fn keep(self, shared: &Shared, body: &Value) -> Result<(), Failure> {
        let (settings, item) = (shared.settings(), Item::new(body, body));
        if self == EVENTS {
            event::check(&shared.id(), body).map_err(|why| why.to_string())?;
        }
        let kept = match item.body.len() <= room(&settings) {
            true => {
                self.update(&settings, Queue::default(), Queue { items: vec![item], dropped: 0 })
            }
            false => Err(io::Error::other("it is too large")),
        };
        let path = settings.state_dir.join(self.file);
        kept.map_err(|error| {
            format!("it cannot wait for a master in {}: {error}", path.display())
        })?;
        shared.daemon().inspect(|daemon| daemon.review_spools());
        Ok(())
    }
}

fn rewrite(path: &Path, delivered: &Queue, later: Queue, room: usize) -> io::Result<Queue> {
    let (mut queue, before) = match sealed::read(HEAD, path) {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            log::warn!("{} was damaged, and what waited in it is lost", path.display());
            (Queue { items: Vec::new(), dropped: 1 }, Value::Nil)
        }
        stored => stored.map(|stored| (Queue::from_value(&stored), stored))?,
    };
    queue.remove(delivered);
    queue.append(later, room);
    let after = queue.to_value();
    if after != before {
        sealed::write(HEAD, path, &after)?;
    }
    Ok(queue)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use skosh_data::map;

    use super::*;

    #[test]
    fn the_sample_opens_and_a_damaged_file_is_counted_as_a_loss() {
        let sample = include_bytes!("../../samples/spool-v1.bin");
        let (_dir, settings) = crate::testing::settings("");
        let path = settings.state_dir.join(EVENTS.file);
        let read = |bytes: &[u8]| {
            fs::create_dir_all(&settings.state_dir).unwrap();
            fs::write(&path, bytes).unwrap();
            EVENTS.update(&settings, Queue::default(), Queue::default()).unwrap()
        };
        let queue = read(sample);
        let event = Value::decode(&queue.items[0].body).unwrap();
        assert_eq!(event.get("tag"), Some(&"shop/door".into()));
        assert_eq!((queue.items[0].count, queue.dropped), (2, 3));
        assert_eq!(sealed::encode(HEAD, &queue.to_value()), sample);
        assert!(EVENTS.update(&settings, queue, Queue::default()).unwrap().is_empty());
        assert!(!is_in_use(&settings.state_dir));
        assert_eq!(read(&sample[1..]), Queue { items: Vec::new(), dropped: 1 });
    }

    #[test]
    fn a_request_that_could_never_fit_or_be_sent_is_refused_and_evicts_nothing() {
        for (yaml, room) in [("outbox_size: 1GiB", MAX_SPOOLED), ("outbox_size: 256KiB", 128 << 10)]
        {
            let (_dir, settings) = crate::testing::settings(yaml);
            let shared = Shared::new(settings.clone());
            let keep = |len: usize| REPORTS.keep(&shared, &Value::Bytes(vec![0; len - 5]));
            keep(room).unwrap();
            assert!(keep(room + 1).unwrap_err().to_string().ends_with("it is too large"));
            let waiting = REPORTS.update(&settings, Queue::default(), Queue::default()).unwrap();
            assert_eq!((waiting.bytes(), waiting.dropped), (room, 0));
            assert!(EVENTS.keep(&shared, &map! { "tag" => "salt/key" }).is_err());
        }
    }
}
