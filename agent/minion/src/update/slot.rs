//! Downloads a build into the free slot.

use std::{fs::File, io, path::PathBuf};

use skosh_api::{
    release::{self, Offer},
    stream::Stream,
};
use skosh_data::{map, value::Value};
use skosh_host::durable;

use super::{
    Error, RestartLock,
    record::{Build, SLOTS},
};
use crate::{
    build_info,
    job::{Invocation, requests::RequestError, workers::Workers},
    system::files::{
        pieces::Feed,
        resumable::{Resumable, Step},
    },
};

static WRITERS: Workers = Workers::new("writes of an update", 4);

/// A build on its way into a slot. The part that has come is named for the whole's hash, so a later
/// job for the same build goes on from there.
#[derive(Clone)]
pub(crate) struct Download {
    dir: PathBuf,
    pub(crate) build: Build,
}

impl Download {
    pub(crate) fn new(lock: &RestartLock, offer: &Offer) -> Self {
        let is_first_taken = lock.record.active.as_ref().is_some_and(|own| own.slot == SLOTS[0]);
        let (version, sha256) = (offer.version.clone(), offer.sha256.clone());
        let build = Build { slot: SLOTS[usize::from(is_first_taken)], version, sha256 };
        Self { dir: lock.dir.clone(), build }
    }

    fn folder(&self) -> PathBuf {
        self.dir.join(self.build.slot)
    }

    fn part(&self) -> PathBuf {
        self.folder().join(format!("{}.part", self.build.sha256))
    }

    /// Fetches the program from the job's master, and leaves it ready to run.
    pub(crate) async fn fetch(&self, request: &Invocation<'_>, offer: &Offer) -> Result<(), Error> {
        let size = offer.size;
        let mut part = self.on_disk(move |download| download.open_part(size)).await?;
        if part.received() > 0 {
            log::info!("the download of {} goes on from byte {}", offer.version, part.received());
        }
        let (mut feed, mut bytes) = (Feed::default(), Vec::new());
        loop {
            let step;
            let latest = std::mem::take(&mut bytes);
            let write = move |_: &Self| part.write(&latest).and_then(|()| Ok((part.step()?, part)));
            (step, part) = self.on_disk(write).await?;
            match step {
                Step::Fetch(offset) => bytes = piece(request, offer, &mut feed, offset).await?,
                Step::Complete => {
                    drop(part);
                    return self.on_disk(Self::finish).await;
                }
                Step::WrongHash => {
                    drop(part);
                    self.build.remove(&self.dir);
                    return Err(Error::WrongHash);
                }
            }
        }
    }

    /// Does `work` on a thread. A failure frees the space that the download took.
    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let own = self.clone();
        let work = move || work(&own).inspect_err(|_| own.build.remove(&own.dir));
        let done = WRITERS.run(Box::new(work)).await.flatten();
        done.map_err(|error| Error::Store(self.folder(), error))
    }

    /// Unless a part of this build is there already, whatever else the slot held is cleared.
    fn open_part(&self, size: u64) -> io::Result<Resumable> {
        if !self.part().exists() {
            self.build.remove(&self.dir);
            durable::make_private_dir(&self.dir)?;
            durable::make_private_dir(self.folder())?;
        }
        let part = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.part())?;
        // No program matches an offer whose hash is not one.
        let hash = hex::FromHex::from_hex(&self.build.sha256).unwrap_or_default();
        Resumable::open(part, size, hash, &|| true)
    }

    /// Makes a program of the part.
    fn finish(&self) -> io::Result<()> {
        let part = self.part();
        skosh_os::files::set_mode(&part, 0o755)?;
        File::options().write(true).open(&part)?.sync_all()?;
        let program = self.build.program(&self.dir);
        durable::rename(part.as_ref(), &program)?;
        durable::sync_folder_of(&program)
    }
}

async fn piece(
    request: &Invocation<'_>,
    offer: &Offer,
    feed: &mut Feed,
    offset: u64,
) -> Result<Vec<u8>, Error> {
    let body = map! {
        "target" => build_info::target(),
        "version" => &offer.version[..],
        "sha256" => &offer.sha256[..],
        "offset" => offset as i64,
    };
    if !feed.is_at(offset) {
        let (stream, unopened) = Stream::new(release::READ, body.clone());
        *feed = Feed::new(stream, offset);
        request.job.open(unopened);
    }
    let streamed = async { feed.next().await.map_err(|it| RequestError::Refused(it.to_string())) };
    if let Some(piece) = request.unless_signalled(streamed).await? {
        return Ok(piece);
    }
    match request.ask_master(release::READ, &body).await? {
        Value::Bytes(piece) if !piece.is_empty() => Ok(piece),
        _ => Err(Error::CutShort),
    }
}
