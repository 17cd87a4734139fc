//! systemd's masks, which keep a unit from being started at all.

use std::path::Path;

use super::{
    Service,
    unix::{Manager, unit_name},
};
use crate::{
    job::JobContext,
    system::{Error, Result, files::has_program},
};

/// Runs `systemctl`, which can mask a unit even where systemd is not running, as in an image.
pub(crate) fn systemctl(job: &JobContext, words: &[&str]) -> Result<String> {
    if !has_program("systemctl") {
        return Err(Error::unsupported(format!("{} is not supported without systemd", job.fun)));
    }
    Ok(job.tool(&[&["systemctl"], words].concat())?)
}

impl Service<'_> {
    /// The name with its kind, as in `cron.service`.
    pub(crate) fn unit(&self) -> String {
        [self.name, if unit_name(self.name).is_some() { "" } else { ".service" }].concat()
    }

    pub(crate) fn is_masked(&self, is_runtime: bool) -> bool {
        let folder = if is_runtime { "/run/systemd/system" } else { "/etc/systemd/system" };
        Path::new(folder).join(self.unit()).read_link().is_ok_and(|to| to == Path::new("/dev/null"))
    }

    pub(crate) fn set_masked(&self, masks: bool, is_runtime: bool) -> Result<()> {
        if self.is_masked(is_runtime) == masks {
            return Ok(());
        }
        let unit = self.unit();
        let mut words = vec![if masks { "mask" } else { "unmask" }, &unit];
        words.extend(is_runtime.then_some("--runtime"));
        systemctl(self.job, &words).map(drop)
    }

    /// Lifts the masks that the options name.
    pub(super) fn unmask(&self) -> Result<()> {
        for (is_asked, is_runtime) in
            [(self.options.unmasks, false), (self.options.unmasks_runtime, true)]
        {
            if is_asked && self.manager == Manager::Systemd {
                self.set_masked(false, is_runtime)?;
            }
        }
        Ok(())
    }
}
