//! The machine's service manager. Everything here blocks.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use self::unix::names;
#[cfg(windows)]
use self::windows::names;
use crate::job::{JobContext, plain_word};

/// The agent's own service.
const OWN: &str = "skosh-minion";

pub(crate) struct Service<'a> {
    work: &'a JobContext,
    #[cfg(unix)]
    manager: unix::Manager,
    name: &'a str,
}

impl<'a> Service<'a> {
    pub(crate) fn new(work: &'a JobContext, name: &'a str) -> Result<Self, String> {
        // It may become a path below /etc/init.d.
        if plain_word("service name", name)?.contains(['/', '\\', '"']) || name.starts_with('.') {
            return Err(format!("'{name}' is not a valid service name"));
        }
        Ok(Self {
            work,
            #[cfg(unix)]
            manager: unix::Manager::find(),
            name,
        })
    }

    /// `verb` is `start`, `stop`, `restart`, `reload` or `force-reload`.
    pub(crate) fn act(&self, verb: &str) -> Result<(), String> {
        if self.name.trim_end_matches(".service") == OWN && ["stop", "restart"].contains(&verb) {
            // Done now, it would end this very job.
            return self.work.run_afterwards(self.delayed(verb));
        }
        self.control(verb)
    }
}

pub(crate) fn all(work: &JobContext) -> Result<Vec<String>, String> {
    let mut sorted = Vec::new();
    for name in names(work)? {
        if let Err(place) = sorted.binary_search(&name) {
            sorted.insert(place, name);
        }
    }
    Ok(sorted)
}
