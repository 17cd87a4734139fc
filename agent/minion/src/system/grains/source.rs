//! One source of grains, which may fail or hang.

use std::{
    io,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::Instant,
};

use skosh_data::value::Map;
use smol::lock::OnceCell;

use crate::job::workers;

/// A source has one thread at most: whoever asks while it is still busy waits for that same answer.
pub(super) struct Source {
    /// Its main grain, by which `skosh_errors` names it.
    pub name: &'static str,
    probe: Probe,
    latest: Mutex<Option<Inquiry>>,
}

#[derive(Clone, Copy)]
enum Probe {
    Machine(fn(&mut Map) -> io::Result<()>),
    /// It is given the folder of the settings.
    Site(fn(&Path, &mut Map) -> io::Result<()>),
}

/// What a source found. It may have found some grains before it failed.
#[derive(Clone)]
pub(super) struct Answer {
    pub grains: Map,
    pub error: Option<String>,
}

/// An answer that is on its way.
#[derive(Clone, Default)]
pub(super) struct Inquiry(Arc<OnceCell<Answer>>);

impl Source {
    pub(super) const fn new(name: &'static str, probe: fn(&mut Map) -> io::Result<()>) -> Self {
        Self { name, probe: Probe::Machine(probe), latest: Mutex::new(None) }
    }

    pub(super) const fn of_site(
        name: &'static str,
        probe: fn(&Path, &mut Map) -> io::Result<()>,
    ) -> Self {
        Self { name, probe: Probe::Site(probe), latest: Mutex::new(None) }
    }

    /// A site's grains choose its states, so no job may run before they have had their full time.
    pub(super) fn is_of_site(&self) -> bool {
        matches!(self.probe, Probe::Site(_))
    }

    /// `config_dir` is the folder of the settings.
    pub(super) fn ask(&self, config_dir: &Path) -> Inquiry {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(open) = latest.as_ref().filter(|inquiry| !inquiry.0.is_initialized()) {
            return open.clone();
        }
        let inquiry = latest.insert(Inquiry::default()).clone();
        let (probe, on_thread, config_dir) = (self.probe, inquiry.clone(), config_dir.to_owned());
        let started = workers::spawn(Box::new(move || {
            let mut grains = Map::new();
            let result = match probe {
                Probe::Machine(probe) => probe(&mut grains),
                Probe::Site(probe) => probe(&config_dir, &mut grains),
            };
            on_thread.answer(grains, result.err());
        }));
        if let Err(error) = started {
            inquiry.answer(Map::new(), Some(error));
        }
        inquiry
    }
}

impl Inquiry {
    fn answer(&self, grains: Map, error: Option<io::Error>) {
        self.0.get_or_init_blocking(|| Answer { grains, error: error.map(|e| e.to_string()) });
    }

    pub(super) async fn wait(self, until: Instant) -> Answer {
        let limit = until.saturating_duration_since(Instant::now());
        let late = || Answer { grains: Map::new(), error: Some("no answer in time".into()) };
        workers::within(limit, self.0.wait()).await.map_or_else(late, Answer::clone)
    }
}
