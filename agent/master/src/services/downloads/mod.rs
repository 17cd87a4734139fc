//! Downloads for minions, which have no TLS. Those that ask for a URL together share one download.

mod cache;
mod client;
pub(super) mod query;
#[cfg(test)]
mod tests;

use std::{
    cell::RefCell,
    collections::HashMap,
    fs::File,
    io::Read,
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use async_io::Timer;
use skosh_api::{plan::Hash, requests::Found};
use skosh_host::settings::FileSettings;
use skosh_sls::MAX_TEXT;
use smol::{
    future::FutureExt,
    lock::{OnceCell, Semaphore},
};

use self::cache::Cache;
use super::{Error, Setup, error::DownloadError};
use crate::hub::MAX_REQUESTS;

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

/// Downloads a template or a list of hashes. It blocks.
pub(super) fn text(settings: &FileSettings, url: &str) -> Result<Vec<u8>, DownloadError> {
    let mut bytes = Vec::new();
    let body = client::get(settings, url, MAX_TEXT_TIME)?.into_reader();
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
}

pub(super) struct Downloads {
    by_url: RefCell<HashMap<String, Download>>,
    running: Arc<Semaphore>,
    cache: Arc<Cache>,
}

impl Default for Downloads {
    fn default() -> Self {
        let running = Semaphore::new(MAX_RUNNING).into();
        Self { by_url: RefCell::default(), running, cache: Arc::default() }
    }
}

impl Downloads {
    pub(super) fn cached(&self, hash: Hash) -> Option<Arc<File>> {
        self.cache.get(hash)
    }

    /// Fetches the URL into the cache. An earlier download is never reused, since the file may
    /// have changed.
    pub(super) async fn fetch(
        &self,
        setup: Arc<Setup>,
        minion: &Rc<str>,
        url: &str,
    ) -> Result<Found, Error> {
        let completion = self.join(setup, minion, url)?;
        let finished = async {
            let found = completion.wait().await.1.clone();
            self.by_url
                .borrow_mut()
                .retain(|_, other| !Arc::ptr_eq(&other.completion, &completion));
            Ok(found?)
        };
        let pending = async {
            Timer::after(WAIT).await;
            Ok(Found::Pending)
        };
        finished.or(pending).await
    }

    fn join(&self, setup: Arc<Setup>, minion: &Rc<str>, url: &str) -> Result<Completion, Error> {
        let mut by_url = self.by_url.borrow_mut();
        by_url.retain(|_, old| {
            old.completion.get().is_none_or(|(ended, _)| ended.elapsed() < UNCLAIMED)
        });
        if let Some(download) = by_url.get(url) {
            return Ok(download.completion.clone());
        }
        let own = by_url.values().filter(|download| download.minion == *minion).count();
        if by_url.len() >= MAX_QUEUED || own >= MAX_REQUESTS {
            return Err(Error::TooManyDownloads);
        }
        let completion = Arc::new(OnceCell::new());
        by_url.insert(
            url.into(),
            Download { minion: minion.clone(), completion: completion.clone() },
        );
        let (url, finish) = (url.to_owned(), completion.clone());
        let (running, cache) = (self.running.clone(), self.cache.clone());
        // The download outlives the request, since the minion asks again, over a new connection if
        // need be.
        let task = async move {
            let _turn = running.acquire().await;
            let found = smol::unblock(move || download(&setup, &cache, &url)).await;
            let _ = finish.set((Instant::now(), found)).await;
        };
        smol::spawn(task).detach();
        Ok(completion)
    }
}

fn download(setup: &Setup, cache: &Cache, url: &str) -> Result<Found, DownloadError> {
    let (folder, files) = (&setup.settings.state_dir, &setup.settings.files);
    let body = client::get(files, url, MAX_FILE_TIME)?;
    let announced = body.content_length().unwrap_or(0);
    cache
        .add(folder, files.download_cache_size, announced, &mut body.into_reader())
        .map(|(hash, size)| Found::File { hash, size, mode: 0o644 })
        .map_err(|error| DownloadError::new(url, error))
}
