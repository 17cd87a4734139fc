//! Downloads for minions, which have no TLS. Those that ask for a URL together share one download,
//! and so do those that ask for it with the checksum that it had.

mod cache;
mod client;
mod proxy;
pub(super) mod query;
mod resume;
#[cfg(test)]
mod tests;
pub(super) mod tls;

use std::{
    cell::RefCell,
    collections::HashMap,
    io::{self, Read},
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use async_io::Timer;
use sha2::digest::DynDigest;
use skosh_api::{
    http::{NOT_PUBLIC, Terms, WARNING},
    plan::Hash,
    requests::{self, Found},
};
use skosh_data::{map, value::Value};
use skosh_host::settings::FileSettings;
use skosh_sls::MAX_TEXT;
use smol::{
    future::FutureExt,
    lock::{OnceCell, Semaphore},
};

use self::{cache::Cache, resume::Resuming};
use super::{
    Error, Services, Setup,
    disk::{self, Progress},
    error::DownloadError,
    files,
    pool::Pool,
};
use crate::hub::{MAX_REQUESTS, MinionRequest};

/// How many downloads run at once.
const MAX_RUNNING: usize = 8;
/// How many may run or wait.
const MAX_QUEUED: usize = 256;
/// How long a request waits before the minion is told to ask again.
const WAIT: Duration = Duration::from_secs(20);
/// How long the outcome of a download that nobody was waiting for is kept for the next to ask.
const UNCLAIMED: Duration = Duration::from_secs(60);
/// The longest that a file may take, and a template or a list of hashes.
const MAX_FILE_TIME: Duration = Duration::from_secs(6 * 3600);
const MAX_TEXT_TIME: Duration = Duration::from_secs(120);

const MODE: u32 = 0o644;
const CACHE_AREA: &str = "downloads";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Wanted {
    pub url: String,
    pub terms: Terms,
}

/// The reply to a request for a URL, once that has been dealt with.
pub(super) fn reply(
    services: &Services,
    asked: &MinionRequest,
    outcome: Result<Value, Error>,
) -> Result<Value, Error> {
    if let (Ok(_), Some(warning)) = (&outcome, asked.body.get(WARNING).and_then(Value::as_str)) {
        services.driver.with_hub(|hub, _| {
            let job = hub.named_job(asked)?;
            hub.warn_followers(job, &asked.minion, warning);
            Some(())
        });
    }
    match outcome {
        Err(Error::Download(error)) if error.is_not_public => Ok(map! { NOT_PUBLIC => true }),
        other => other,
    }
}

/// Fails if `path` hangs, so that no thread for the web is lost to it.
async fn probe(services: &Services, area: &str, path: PathBuf) -> Result<(), Error> {
    let look = move || {
        disk::touch(&path);
        Ok(path.exists())
    };
    services.disk.run(area, "", look).await.map(drop)
}

async fn check_authorities(services: &Services) -> Result<(), Error> {
    let Some(bundle) = services.setup().settings.files.ca_bundle.clone() else { return Ok(()) };
    probe(services, "ca_bundle", bundle).await
}

/// Fails if a path that a download needs hangs.
pub(super) async fn check_disks(services: &Services) -> Result<(), Error> {
    check_authorities(services).await?;
    probe(services, CACHE_AREA, services.setup().settings.state_dir.clone()).await
}

/// Reads part of a download that is in the cache, and does `then` with it on the same thread.
pub(super) async fn piece<T: Send + 'static>(
    services: &Services,
    read: requests::Read,
    then: impl FnOnce(Vec<u8>) -> T + Send + 'static,
) -> Result<T, Error> {
    let (cache, setup) = (services.downloads.cache.clone(), services.setup());
    let work = move || {
        disk::touch(&setup.settings.state_dir);
        let file = cache.get(read.hash).ok_or(Error::SourceChanged)?;
        files::piece(&file, &read).map(then).map_err(Error::DownloadUnreadable)
    };
    services.disk.run(CACHE_AREA, "", work).await
}

/// Downloads a template or a list of hashes.
pub(super) async fn fetch_text(
    services: &Services,
    minion: &str,
    wanted: Wanted,
) -> Result<Vec<u8>, Error> {
    check_authorities(services).await?;
    let setup = services.setup();
    services.downloads.texts.run(minion, move || Ok(text(&setup.settings.files, &wanted)?)).await
}

fn text(settings: &FileSettings, wanted: &Wanted) -> Result<Vec<u8>, DownloadError> {
    let (mut bytes, url) = (Vec::new(), &wanted.url);
    let body = Resuming::get(settings, wanted, MAX_TEXT_TIME)?;
    match body.take(MAX_TEXT as u64 + 1).read_to_end(&mut bytes) {
        Ok(..=MAX_TEXT) => Ok(bytes),
        Ok(_) => Err(DownloadError::new(url, format!("it is longer than {MAX_TEXT} bytes"))),
        Err(error) => Err(DownloadError::new(url, error)),
    }
}

/// When a download ended, and how.
type Completion = Arc<OnceCell<(Instant, Result<Found, DownloadError>)>>;

struct Download {
    /// The minion that asked first.
    minion: Rc<str>,
    completion: Completion,
    progress: Arc<Progress>,
}

pub(super) struct Downloads {
    by_url: RefCell<HashMap<Wanted, Download>>,
    running: Arc<Semaphore>,
    cache: Arc<Cache>,
    texts: Pool,
}

impl Default for Downloads {
    fn default() -> Self {
        let running = Semaphore::new(MAX_RUNNING).into();
        Self {
            by_url: RefCell::default(),
            running,
            cache: Arc::default(),
            texts: Pool::new(MAX_RUNNING),
        }
    }
}

impl Downloads {
    pub(super) fn has(&self, hash: Hash) -> bool {
        self.cache.has(hash)
    }

    /// Fetches the URL into the cache. The file may have changed, so an earlier download is
    /// reused only if it had the checksum that is wanted.
    pub(super) async fn fetch(
        &self,
        setup: Arc<Setup>,
        minion: &Rc<str>,
        wanted: &Wanted,
    ) -> Result<Found, Error> {
        if let Some((hash, size)) = self.cache.verified(wanted) {
            return Ok(Found::File { hash, size, mode: MODE });
        }
        let completion = self.join(setup, minion, wanted)?;
        let finished = async {
            let found = completion.wait().await.1.clone();
            self.by_url
                .borrow_mut()
                .retain(|_, other| !Arc::ptr_eq(&other.completion, &completion));
            Ok(found?)
        };
        let pending = async {
            Timer::after(WAIT).await;
            // All downloads share one disk, and this one may be waiting behind one that hangs there.
            self.by_url.borrow().values().try_for_each(|download| download.progress.check())?;
            Ok(Found::Pending)
        };
        finished.or(pending).await
    }

    fn join(
        &self,
        setup: Arc<Setup>,
        minion: &Rc<str>,
        wanted: &Wanted,
    ) -> Result<Completion, Error> {
        let mut by_url = self.by_url.borrow_mut();
        by_url.retain(|_, old| {
            old.completion.get().is_none_or(|(ended, _)| ended.elapsed() < UNCLAIMED)
        });
        if let Some(download) = by_url.get(wanted) {
            return Ok(download.completion.clone());
        }
        let own = by_url.values().filter(|download| download.minion == *minion).count();
        if by_url.len() >= MAX_QUEUED || own >= MAX_REQUESTS {
            return Err(Error::TooManyDownloads);
        }
        let (completion, progress) = (Arc::new(OnceCell::new()), Arc::<Progress>::default());
        by_url.insert(
            wanted.clone(),
            Download {
                minion: minion.clone(),
                completion: completion.clone(),
                progress: progress.clone(),
            },
        );
        let (wanted, finish) = (wanted.clone(), completion.clone());
        let (running, cache) = (self.running.clone(), self.cache.clone());
        // The download outlives the request, since the minion asks again, over a new connection if
        // need be.
        let task = async move {
            let _turn = running.acquire().await;
            let found =
                smol::unblock(move || progress.watch(|| download(&setup, &cache, &wanted))).await;
            let _ = finish.set((Instant::now(), found)).await;
        };
        smol::spawn(task).detach();
        Ok(completion)
    }
}

/// A body that is being copied into a folder. Only the time between its reads is the disk's.
struct Body<'a, R>(R, &'a Path);

impl<R: Read> Read for Body<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        disk::leave();
        let read = self.0.read(buffer);
        disk::touch(self.1);
        read
    }
}

fn download(setup: &Setup, cache: &Cache, wanted: &Wanted) -> Result<Found, DownloadError> {
    let (folder, files) = (&setup.settings.state_dir, &setup.settings.files);
    let body = Resuming::get(files, wanted, MAX_FILE_TIME)?;
    let announced = body.announced.unwrap_or(0);
    disk::touch(folder);
    let mut body = Checked { reader: Body(body, folder), hasher: hasher_for(&wanted.terms) };
    let added = cache.add(folder, files.download_cache_size, announced, &mut body);
    let (hash, size) = added.map_err(|error| DownloadError::new(&wanted.url, error))?;
    let mut digest = hash.to_vec();
    if let Some(mut hasher) = body.hasher {
        digest.resize(hasher.output_size(), 0);
        // It has just been given the right size.
        let _ = hasher.finalize_into_reset(&mut digest);
    }
    if wanted.terms.checksum == Some(hex::encode(digest)) {
        cache.note_verified(wanted, hash);
    }
    Ok(Found::File { hash, size, mode: MODE })
}

/// A checksum's length says its kind. The cache works out the SHA-256 by itself.
fn hasher_for(terms: &Terms) -> Option<Box<dyn DynDigest>> {
    Some(match terms.checksum.as_ref()?.len() {
        32 => Box::new(md5::Md5::default()),
        40 => Box::new(sha1::Sha1::default()),
        56 => Box::new(sha2::Sha224::default()),
        96 => Box::new(sha2::Sha384::default()),
        128 => Box::new(sha2::Sha512::default()),
        _ => return None,
    })
}

struct Checked<R> {
    reader: R,
    hasher: Option<Box<dyn DynDigest>>,
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.reader.read(buffer)?;
        self.hasher.iter_mut().for_each(|hasher| hasher.update(&buffer[..len]));
        Ok(len)
    }
}
