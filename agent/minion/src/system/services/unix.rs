//! systemd, OpenWrt's procd, and SysV scripts.

use std::{fs, path::Path};

use skosh_os::Line;

use super::Service;
use crate::{
    job::JobContext,
    system::{Result, files::has_program},
};

const UNIT_FOLDERS: [&str; 3] =
    ["/lib/systemd/system", "/usr/lib/systemd/system", "/etc/systemd/system"];
const UNIT_KINDS: [&str; 9] =
    ["service", "socket", "device", "mount", "automount", "swap", "target", "path", "timer"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manager {
    Systemd,
    Procd,
    SysV,
}

fn entries(folder: &str) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned())
}

impl Manager {
    pub(super) fn find() -> Self {
        if Path::new("/run/systemd/system").is_dir() {
            Self::Systemd
        } else if Path::new("/etc/rc.common").is_file() && Path::new("/sbin/procd").is_file() {
            Self::Procd
        } else {
            Self::SysV
        }
    }
}

/// As in Salt, a unit that is not a service keeps its ending, as in `fstrim.timer`.
pub(crate) fn unit_name(file: &str) -> Option<String> {
    let (name, kind) = file.rsplit_once('.')?;
    UNIT_KINDS.contains(&kind).then(|| if kind == "service" { name } else { file }.into())
}

pub(super) fn names(_: &JobContext) -> Result<Vec<String>> {
    let is_script = |name: &String| {
        !name.starts_with('.') && !["README", "rc", "rcS", "skeleton"].contains(&&**name)
    };
    let mut names: Vec<_> = entries("/etc/init.d").filter(is_script).collect();
    if Manager::find() == Manager::Systemd {
        names.extend(UNIT_FOLDERS.into_iter().flat_map(entries).filter_map(|it| unit_name(&it)));
    }
    Ok(names)
}

impl Service<'_> {
    fn script(&self) -> String {
        format!("/etc/init.d/{}", self.name)
    }

    fn command(&self, verb: &str) -> Vec<String> {
        match self.manager {
            Manager::Systemd => vec!["systemctl".into(), verb.into(), self.name.into()],
            Manager::Procd if verb == "force-reload" => vec![self.script(), "reload".into()],
            // `service` keeps the agent's environment from the daemon.
            Manager::SysV if has_program("service") => {
                vec!["service".into(), self.name.into(), verb.into()]
            }
            _ => vec![self.script(), verb.into()],
        }
    }

    fn says_yes(&self, verb: &str) -> Result<bool> {
        Ok(self.job.launch(Line::Words(self.command(verb)), &[], &[])?.code == 0)
    }

    pub(super) fn control(&self, verb: &str) -> Result<()> {
        if !self.is_available()? {
            return Err(format!("The named service {} is not available", self.name).into());
        }
        if !["stop", "disable"].contains(&verb) {
            self.unmask()?;
        }
        let mut words = self.command(verb);
        if self.options.is_queued && self.manager == Manager::Systemd {
            words.insert(1, "--no-block".into());
        }
        let printed = self.job.launch(Line::Words(words), &[], &[])?;
        Ok(printed.success(&format!("The {verb} of {}", self.name)).map(drop)?)
    }

    /// The command, with time before it for the job's result to leave.
    pub(super) fn delayed(&self, verb: &str) -> Line {
        let pause = ["sh", "-c", "sleep 3; exec \"$@\"", "sh"].map(String::from);
        Line::Words(pause.into_iter().chain(self.command(verb)).collect())
    }

    /// Whether the service exists. This also has systemd load a unit that was just written or
    /// changed.
    pub(crate) fn is_available(&self) -> Result<bool> {
        if self.manager != Manager::Systemd {
            return Ok(Path::new(&self.script()).is_file());
        }
        let show = || {
            self.job.tool(&[
                "systemctl",
                "show",
                "-p",
                "LoadState",
                "-p",
                "NeedDaemonReload",
                self.name,
            ])
        };
        let mut about = show()?;
        let is_missing = |about: &str| about.contains("LoadState=not-found");
        if about.contains("NeedDaemonReload=yes") || is_missing(&about) && self.has_unit_file()? {
            self.job.tool(&["systemctl", "daemon-reload"])?;
            about = show()?;
        }
        Ok(!is_missing(&about))
    }

    fn has_unit_file(&self) -> Result<bool> {
        let name = self.name.trim_end_matches(".service");
        let units = self.job.tool(&["systemctl", "list-unit-files", "--no-legend"])?;
        let mut units = units.lines().filter_map(|line| unit_name(line.split(' ').next()?));
        Ok(units.any(|other| other == name) || Path::new(&self.script()).is_file())
    }

    pub(crate) fn is_running(&self) -> Result<bool> {
        match self.manager {
            Manager::Systemd => self.says_yes("is-active"),
            _ if let Some(pattern) = &self.options.signature => {
                let found = self.job.try_tool(&["pgrep", "-f", "--", pattern])?;
                Ok(found.code != 1 && !found.success("pgrep")?.is_empty())
            }
            _ if !self.is_available()? => Ok(false),
            // Only a script that procd supervises knows `running`. Any other prints its usage and
            // succeeds.
            Manager::Procd
                if fs::read(self.script())
                    .is_ok_and(|it| String::from_utf8_lossy(&it).contains("USE_PROCD")) =>
            {
                self.says_yes("running")
            }
            _ => self.says_yes("status"),
        }
    }

    pub(crate) fn is_enabled(&self) -> Result<bool> {
        if self.manager == Manager::Systemd {
            let answer = self.job.try_tool(&["systemctl", "is-enabled", self.name])?;
            if answer.stdout.trim() != "alias" {
                return Ok(answer.code == 0);
            }
            let unit = self.job.tool(&["systemctl", "show", "-p", "Id", self.name])?;
            let unit = unit.trim().trim_start_matches("Id=");
            return Ok(self.job.try_tool(&["systemctl", "is-enabled", unit])?.code == 0);
        }
        let starts_it = |link: String| link.starts_with('S') && link.get(3..) == Some(self.name);
        let levels = self.boot_levels()?;
        Ok(levels.iter().any(|level| entries(&format!("/etc/rc{level}.d")).any(starts_it)))
    }

    /// The run levels whose links a boot follows.
    fn boot_levels(&self) -> Result<Vec<String>> {
        if self.manager == Manager::Procd {
            return Ok(vec![String::new()]);
        } else if !has_program("runlevel") {
            return Ok(["S", "2", "3", "4", "5"].map(String::from).into());
        }
        // It prints the previous level and the present one, or only "unknown".
        let levels = self.job.try_tool(&["runlevel"])?.stdout;
        Ok(vec!["S".into(), levels.split_whitespace().nth(1).unwrap_or("2").into()])
    }

    pub(crate) fn is_disabled(&self) -> Result<bool> {
        // As in Salt, a script that does not exist is neither enabled nor disabled.
        Ok(!self.is_enabled()? && (self.manager != Manager::SysV || self.is_available()?))
    }

    pub(crate) fn set_enabled(&self, enables: bool) -> Result<()> {
        let verb = if enables { "enable" } else { "disable" };
        if self.manager != Manager::SysV {
            self.control(verb)
        } else if has_program("update-rc.d") {
            // A script that has no links yet can be neither enabled nor disabled.
            self.job.tool(&["update-rc.d", self.name, "defaults"])?;
            Ok(self.job.tool(&["update-rc.d", self.name, verb]).map(drop)?)
        } else {
            Ok(self
                .job
                .tool(&["chkconfig", self.name, if enables { "on" } else { "off" }])
                .map(drop)?)
        }
    }
}
