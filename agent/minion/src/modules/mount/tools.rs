//! Runs `mount`, `umount` and `swapon`.

use std::path::Path;

use skosh_data::value::{Map, Value};

use super::fstab::Entry;
use crate::{
    job::{JobContext, arguments::text, plain_word},
    system::{Result, files, files::Attributes},
};

pub(super) struct Tools<'a> {
    pub job: &'a JobContext,
    /// Who runs them, and owns a new mount point.
    pub user: Option<String>,
}

impl Tools<'_> {
    fn run(&self, words: &[&str]) -> Result<()> {
        let Some(user) = &self.user else { return Ok(self.job.tool(words).map(drop)?) };
        let named = Map(vec![
            ("runas".into(), user.as_str().into()),
            ("python_shell".into(), false.into()),
        ]);
        let ran = self
            .job
            .call("cmd.run_all", vec![Value::from_iter(words.iter().copied())], named)?
            .value;
        match ran.get("retcode").and_then(Value::as_int) {
            Some(0) => Ok(()),
            _ => Err(text(ran.get("stderr").unwrap_or(&ran)).into()),
        }
    }

    pub(super) fn make_point(&self, point: &str) -> Result<()> {
        if Path::new(point).exists() {
            return Ok(());
        }
        let owner = Attributes::new(&self.user.clone().into(), &Value::Nil, false)?;
        files::make_folders(&files::absolute(point)?, &owner)
    }

    /// With no device, `mount` takes all but the place from `/etc/fstab`.
    pub(super) fn mount(&self, entry: &Entry) -> Result<()> {
        let mut words = vec!["mount"];
        if !entry.device.is_empty() {
            for (option, value) in [("-o", &entry.options), ("-t", &entry.kind)] {
                words.extend([option, value].into_iter().filter(|_| !value.is_empty()));
            }
            words.push(plain_word("device", &entry.device)?);
        }
        words.push(plain_word("mount point", &entry.point)?);
        self.run(&words)
    }

    pub(super) fn remount(&self, entry: &Entry) -> Result<()> {
        self.mount(&Entry { options: format!("{},remount", entry.options), ..entry.clone() })
    }

    /// `target` is a place or a device. A lazy unmount does not wait for those who use it.
    pub(super) fn unmount(&self, target: &str, is_lazy: bool) -> Result<()> {
        let target = plain_word("mount point", target)?;
        if is_lazy { self.run(&["umount", "-l", target]) } else { self.run(&["umount", target]) }
    }
}

pub(super) fn swap_on(job: &JobContext, device: &str, priority: Option<&str>) -> Result<()> {
    let mut words = vec!["swapon", plain_word("device", device)?];
    words.extend(priority.into_iter().flat_map(|priority| ["-p", priority]));
    Ok(job.tool(&words).map(drop)?)
}
