//! The machine's service manager. Everything here blocks.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use self::unix::names;
#[cfg(windows)]
use self::windows::names;
use crate::job::{JobContext, plain_word};
#[cfg(unix)]
use crate::system::Result;

/// The agent's own service.
const OWN: &str = "skosh-minion";

pub(crate) struct Service<'a> {
    job: &'a JobContext,
    #[cfg(unix)]
    manager: unix::Manager,
    name: &'a str,
}

impl<'a> Service<'a> {
    pub(crate) fn new(job: &'a JobContext, name: &'a str) -> Result<Self> {
        // It may become a path below /etc/init.d.
        if plain_word("service name", name)?.contains(['/', '\\', '"']) || name.starts_with('.') {
            return Err(format!("'{name}' is not a valid service name").into());
        }
        Ok(Self {
            job,
            #[cfg(unix)]
            manager: unix::Manager::find(),
            name,
        })
    }

    /// `verb` is `start`, `stop`, `restart`, `reload` or `force-reload`.
    pub(crate) fn act(&self, verb: &str) -> Result<()> {
        if self.name.trim_end_matches(".service") == OWN && ["stop", "restart"].contains(&verb) {
            // Done now, it would end this very job.
            return Ok(self.job.run_afterwards(self.delayed(verb))?);
        }
        self.control(verb)
    }
}

pub(crate) fn all(job: &JobContext) -> Result<Vec<String>> {
    let mut sorted = Vec::new();
    for name in names(job)? {
        if let Err(place) = sorted.binary_search(&name) {
            sorted.insert(place, name);
        }
    }
    Ok(sorted)
}
