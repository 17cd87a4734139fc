//! Runs a package manager with nobody to answer it, and waits while another holds its lock.

use skosh_os::Line;

use super::{
    Options, PackageFile,
    lock::{LOCK_PAUSE, once_unlocked},
};
use crate::{
    job::{JobContext, context::ToolOutput},
    system::Result,
};

/// How apt, dpkg (in two ways), opkg, apk and zypper say that another process has the lock. dnf waits by
/// itself.
const BUSY: [&[&str]; 6] = [
    &["E: Could not get lock"],
    &["dpkg: error:", "locked by another process"],
    &["dpkg: error:", "lock is locked"],
    &["Could not lock", "Resource temporarily unavailable"],
    &["Unable to lock database", "tempora"],
    &["System management is locked"],
];

const UNATTENDED: [(&str, &str); 4] = [
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("APT_LISTBUGS_FRONTEND", "none"),
    ("APT_LISTCHANGES_FRONTEND", "none"),
    ("UCF_FORCE_CONFFOLD", "1"),
];

/// A command that changes packages or their lists.
pub(crate) struct Command<'a> {
    words: Vec<String>,
    environment: Vec<(&'a str, &'a str)>,
    input: &'a str,
    /// The exit codes besides 0 that mean success.
    successes: &'static [i32],
}

impl<'a> Command<'a> {
    /// The program and its first arguments.
    pub(crate) fn new(words: &[&str]) -> Self {
        Self { words: Vec::new(), environment: UNATTENDED.into(), input: "", successes: &[] }
            .words(words)
    }

    pub(crate) fn words(mut self, words: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for word in words {
            self.words.push(word.as_ref().to_owned());
        }
        self
    }

    pub(super) fn flag(self, flag: &str, is_wanted: bool) -> Self {
        self.words(is_wanted.then_some(flag))
    }

    pub(super) fn files(self, job: &JobContext, files: &[PackageFile]) -> Result<Self> {
        Ok(self.words(files.iter().map(|file| file.path(job)).collect::<Result<Vec<_>>>()?))
    }

    pub(super) fn environment(mut self, options: &'a Options) -> Self {
        let given = options.environment.iter();
        self.environment.extend(given.map(|(name, value)| (name.as_str(), value.as_str())));
        self
    }

    pub(crate) fn input(self, input: &'a str) -> Self {
        Self { input, ..self }
    }

    pub(super) fn succeeding(self, successes: &'static [i32]) -> Self {
        Self { successes, ..self }
    }

    pub(crate) fn run(self, job: &JobContext) -> Result<()> {
        self.output(job).map(drop)
    }

    pub(super) fn output(self, job: &JobContext) -> Result<String> {
        let line = || Line::Words(self.words.clone());
        let attempt = || Ok(job.launch(line(), &self.environment, self.input.as_bytes())?);
        let printed = once_unlocked(attempt, why_busy, || Ok(job.sleep(LOCK_PAUSE)?))?;
        if self.successes.contains(&printed.code) {
            return Ok(printed.stdout);
        }
        Ok(printed.success(self.words.first().map_or("", String::as_str))?)
    }
}

fn why_busy(printed: &ToolOutput) -> Option<&str> {
    let says_busy =
        |line: &&str| BUSY.iter().any(|signs| signs.iter().all(|sign| line.contains(sign)));
    printed.stderr.lines().find(says_busy).filter(|_| printed.code != 0)
}

#[cfg(test)]
mod tests {
    use super::{super::lock::MAX_LOCK_WAIT, *};

    const APT_BUSY: &str = "E: Could not get lock /var/lib/apt/lists/lock. It is held by process 7";

    /// Fails `failures` times with this message. Gives the outcome and the number of pauses.
    fn outcome(stderr: &str, failures: u64) -> (Result<i32>, u64) {
        let (mut attempts, mut pauses) = (0, 0);
        let attempt = || {
            attempts += 1;
            let code = if attempts > failures { 0 } else { 100 };
            Ok(ToolOutput { code, stdout: String::new(), stderr: stderr.into() })
        };
        let pause = || {
            pauses += 1;
            Ok(())
        };
        (once_unlocked(attempt, why_busy, pause).map(|printed| printed.code), pauses)
    }

    #[test]
    fn a_lock_is_waited_for_up_to_the_bound() {
        let most = MAX_LOCK_WAIT.as_secs() / LOCK_PAUSE.as_secs();
        assert!(matches!(outcome(APT_BUSY, most), (Ok(0), pauses) if pauses == most));
        let (failure, pauses) = outcome(APT_BUSY, most + 1);
        let message = failure.unwrap_err().to_string();
        assert!(message.contains("30 minutes") && message.ends_with(APT_BUSY), "{message}");
        assert_eq!(pauses, most);
    }

    #[test]
    fn only_a_busy_lock_is_waited_for() {
        for busy in [
            "dpkg: error: dpkg frontend lock was locked by another process with pid 7",
            " * opkg_conf_load: Could not lock /var/lock/opkg.lock: Resource temporarily unavailable.",
            "ERROR: Unable to lock database: temporary error (try again later)",
        ] {
            assert!(matches!(outcome(busy, 1), (Ok(0), 1)), "{busy}");
        }
        for other in
            ["E: Unable to locate package x", "ERROR: Unable to lock database: Permission denied"]
        {
            assert!(matches!(outcome(other, 1), (Ok(100), 0)), "{other}");
        }
    }
}
