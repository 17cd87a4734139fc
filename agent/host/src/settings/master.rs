//! The master's settings.

use std::{
    net::IpAddr,
    path::{Path, PathBuf},
};

use skosh_core::time::Duration;
use skosh_data::{value::Map, yaml::Node};

use super::{
    DEFAULT_PORT, Daemon, Document, Error, FileSettings, Loaded, ReactorEntry, SaltSettings,
    TemplateLimits, Unsupported,
    loader::{Leftovers, Loader},
    read,
    read::Invalid,
};
use crate::logger;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_KEEP_RECORD: Duration = Duration::from_secs(90 * 86_400);
/// Ten years, which is what Salt's "for ever" becomes. `job_cache_size` still bounds the store.
const MAX_KEEP_JOBS: Duration = Duration::from_secs(3650 * 86_400);

#[derive(Clone, Debug, PartialEq)]
pub struct MasterSettings {
    pub config_dir: PathBuf,
    /// `None` listens on every address of both families.
    pub interface: Option<IpAddr>,
    pub ret_port: u16,
    pub auto_accept: bool,
    pub master_key_file: PathBuf,
    pub log: logger::Settings,
    pub state_dir: PathBuf,
    pub keep_jobs: Duration,
    /// How long each minion's absences and last highstate are kept.
    pub keep_record: Duration,
    pub job_cache_size: u64,
    /// Names and members are all text, as ids are.
    pub nodegroups: Map,
    /// How long commands wait for an answer, unless told otherwise.
    pub timeout: Duration,
    pub user: Option<String>,
    pub files: FileSettings,
    pub templates: TemplateLimits,
    pub reactor: Vec<ReactorEntry>,
    pub salt: SaltSettings,
    /// The folder of release archives and their `SHA256SUMS`.
    pub update_dir: PathBuf,
    /// Every setting as it was written. The compiler reads its rules from here, and pillar's
    /// templates see it as `opts`.
    pub written: Map,
    pub unsupported: Vec<Unsupported>,
}

impl MasterSettings {
    pub fn load(dir: &Path) -> Result<Loaded<Self>, Error> {
        Self::from_document(dir, Document::read(dir, "master")?)
    }

    /// The unsupported settings that make some jobs fail. A bridge has its files and pillar from
    /// Salt, so its own settings for them touch no job.
    pub fn failing(&self) -> impl Iterator<Item = &Unsupported> {
        self.unsupported.iter().filter(|setting| !setting.fails.is_empty() && !self.salt.is_on())
    }

    /// Loads settings for a command that only has to find the daemon's files, even if they are
    /// broken.
    pub fn locate(dir: &Path) -> Result<Self, Error> {
        super::load_or_paths(dir, "master", Self::from_document)
    }

    /// As [`load`](Self::load), with `document` in place of the folder's settings files.
    pub fn from_document(dir: &Path, document: Document) -> Result<Loaded<Self>, Error> {
        let mut from = Loader::new(dir, document)?;
        let state_dir = from.path("state_dir", Path::new("var/lib/skosh/master"))?;
        let salt = SaltSettings::read(&mut from, &state_dir)?;
        let auto_accept = |node: &Node| match read::flag(node)? {
            true if salt.is_on() => {
                Err("with `salt_master`, keys are accepted in Salt; remove the line".into())
            }
            flag => Ok(flag),
        };
        let mut settings = Self {
            config_dir: from.config_dir.clone(),
            interface: from.one("interface", &interface)?,
            ret_port: from.one("ret_port", &read::port)?.unwrap_or(DEFAULT_PORT),
            auto_accept: from.one("auto_accept", &auto_accept)?.unwrap_or(false),
            master_key_file: from.path("master_key_file", &state_dir.join("master.key"))?,
            log: from.log("master", 16 << 20)?,
            state_dir,
            keep_jobs: keep_jobs(&mut from)?,
            keep_record: from
                .one("keep_record", &|node| {
                    read::time(node, MAX_KEEP_JOBS.as_secs(), MAX_KEEP_JOBS)
                })?
                .unwrap_or(DEFAULT_KEEP_RECORD),
            job_cache_size: from
                .one("job_cache_size", &|node| read::size(node, 1 << 20..=1 << 40))?
                .unwrap_or(1 << 30),
            nodegroups: from.one("nodegroups", &nodegroups)?.unwrap_or_default(),
            timeout: from
                .one("timeout", &|node| read::time(node, 86_400, DEFAULT_TIMEOUT))?
                .unwrap_or(DEFAULT_TIMEOUT),
            user: from.one("user", &read::name)?,
            files: FileSettings::load(&mut from)?,
            templates: TemplateLimits::load(&mut from)?,
            reactor: super::reactor::entries(&mut from, salt.is_on()),
            salt,
            update_dir: from.path("update_dir", Path::new("srv/skosh/dist"))?,
            written: from.written.clone(),
            unsupported: Vec::new(),
        };
        let Leftovers { notes, unsupported } = from.finish(Daemon::Master)?;
        settings.unsupported = unsupported;
        Ok(Loaded { settings, notes })
    }
}

fn interface(node: &Node) -> Result<IpAddr, Invalid> {
    // Without quotes, `[::1]` is a list of one.
    let text = match super::items(node)[..] {
        [only] => read::text(only)?,
        _ => return Err("expected one address; remove the line to listen on all".into()),
    };
    text.trim_start_matches('[')
        .trim_end_matches(']')
        .parse()
        .map_err(|_| Invalid::expected("an IP address of this machine, like 0.0.0.0", text))
}

fn keep_jobs(from: &mut Loader) -> Result<Duration, Error> {
    let most = MAX_KEEP_JOBS.as_secs();
    // The older setting counts hours.
    let hours = from.one("keep_jobs", &|node| read::integer(node, 0..=most as i64 / 3600))?;
    let older = match hours.unwrap_or(24) {
        0 => MAX_KEEP_JOBS,
        hours => Duration::from_secs(hours as u64 * 3600),
    };
    let times = |node: &Node| read::time(node, most, MAX_KEEP_JOBS);
    Ok(from.one("keep_jobs_seconds", &times)?.unwrap_or(older))
}

fn nodegroups(node: &Node) -> Result<Map, Invalid> {
    let pair = |(name, members): &(Node, Node)| {
        let members = if members.is_nil() { members.to_value() } else { members.to_text_value() };
        (name.to_text_value(), members)
    };
    Ok(Map(read::map(node)?.iter().map(pair).collect()))
}
