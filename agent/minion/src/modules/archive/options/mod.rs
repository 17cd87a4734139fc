//! How an archive is to be unpacked.
//!
//! Salt unpacks with Python's libraries, or with the `tar` or `unzip` command where the state has
//! `options`. The four differ in what they restore, so each has its own defaults here.

mod filter;
mod tar;
mod transform;
mod unzip;

use std::path::PathBuf;

use self::{filter::Filter, transform::Transform};
use super::{
    entry::{Entry, Kind},
    error::{Error, Result},
    name,
    read::compression::Compression,
};

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Format {
    #[default]
    Tar,
    Zip,
}

/// What Salt would unpack with.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Tool {
    /// Python's libraries. They write into a file that exists, which so keeps what is not restored.
    #[default]
    Library,
    Command,
}

/// What happens to a file that is already in an entry's place.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum OldFiles {
    #[default]
    Replace,
    ReplaceIfOlder,
    Keep,
    /// It is kept, and the state fails once the other entries are out.
    KeepAndFail,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Owners {
    #[default]
    Ignored,
    /// By name where this machine has the name, and else by number.
    ByName,
    ByNumber,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Modes {
    #[default]
    Exact,
    /// Without the set-id and sticky bits.
    Plain,
    /// Without those, and without what the umask takes.
    Masked,
    Ignored,
}

/// The entries that get the archive's times. Each choice includes those before it.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) enum Times {
    #[default]
    None,
    Files,
    Folders,
    Links,
}

#[derive(Default)]
pub(super) struct Options {
    pub format: Format,
    pub tool: Tool,
    pub password: Option<String>,
    /// The compression that an option says the archive has.
    pub compression: Option<Compression>,
    /// The command line of `--use-compress-program`.
    pub decoder: Option<String>,
    /// Whether to read on after an end mark, for tar files that were joined.
    pub ignores_zeros: bool,

    pub filter: Filter,
    transforms: Vec<Transform>,
    pub strip_components: usize,
    /// The folder that `--one-top-level` puts everything in.
    top_level: Option<PathBuf>,
    drops_folders: bool,
    lowers_case: bool,

    pub old_files: OldFiles,
    /// Whether an entry that is not there yet is left out.
    pub only_refreshes: bool,
    /// Whether a folder that exists keeps its owner, mode and time.
    pub keeps_old_folders: bool,
    pub keeps_links_to_folders: bool,

    pub owners: Owners,
    pub modes: Modes,
    pub times: Times,
    /// Which extended attributes are restored, if any are.
    pub labels: Option<Filter>,
    wants_access_lists: bool,
    wants_security_contexts: bool,
}

/// Where an entry goes.
pub(super) struct Placement {
    /// The path below the destination.
    pub path: PathBuf,
    /// A link's target, or the path below the destination of a hard link's other name.
    pub target: PathBuf,
}

impl Options {
    /// `line` is the state's `options`, and `file_name` that of the archive.
    pub(super) fn for_tar(line: Option<&str>, file_name: &str) -> Result<Self> {
        let is_root = skosh_os::files::own_user_id() == 0;
        let owners = if is_root { Owners::ByName } else { Owners::Ignored };
        let Some(line) = line else {
            return Ok(Self { owners, times: Times::Folders, ..Self::default() });
        };
        let modes = if is_root { Modes::Exact } else { Modes::Masked };
        let defaults =
            Self { tool: Tool::Command, owners, modes, times: Times::Links, ..Self::default() };
        tar::parse(words(line)?, file_name, defaults)
    }

    pub(super) fn for_zip(line: Option<&str>, restores_modes: bool) -> Result<Self> {
        let zip = Self { format: Format::Zip, ..Self::default() };
        let Some(line) = line else {
            let modes = if restores_modes { Modes::Exact } else { Modes::Ignored };
            return Ok(Self { modes, ..zip });
        };
        let (tool, modes, times) = (Tool::Command, Modes::Plain, Times::Folders);
        unzip::parse(words(line)?, Self { tool, modes, times, keeps_old_folders: true, ..zip })
    }

    /// Whether a folder keeps the set-group-id bit that it gets from its parent.
    pub(super) fn inherits_group_bit(&self) -> bool {
        self.modes == Modes::Masked || self.modes == Modes::Plain && self.owners == Owners::Ignored
    }

    /// The entry's name in the form that the tool matches against patterns.
    pub(super) fn name_to_match(&self, entry: &Entry) -> String {
        match self.format {
            Format::Tar => name::shown(name::trimmed(&entry.name)),
            Format::Zip => name::shown(&entry.name),
        }
    }

    /// Where an entry goes, or `None` if it is left out. This fails for one that cannot be unpacked
    /// as was asked.
    pub(super) fn place(&self, entry: &Entry) -> Result<Option<Placement>> {
        let is_dropped = self.drops_folders && entry.is_folder();
        if is_dropped || !self.filter.admits(&self.name_to_match(entry)) {
            return Ok(None);
        } else if self.wants_access_lists && entry.has_access_list {
            return Err(Error::Unsupported("Restoring an access list by '--acls'".into()));
        } else if self.wants_security_contexts && entry.has_security_context {
            return Err(Error::Unsupported("Restoring a context by '--selinux'".into()));
        }
        let renamed = self.transformed(name::trimmed(&entry.name), |scope| scope.names)?;
        let path = match self.path_of(&renamed)? {
            None if entry.is_folder() => self.top_level.clone(),
            path => path,
        };
        let Some(path) = path else { return Ok(None) };
        if path.as_os_str().is_empty() && !entry.is_folder() {
            return Err(Error::BadName(name::shown(&entry.name)));
        }
        let target = match &entry.kind {
            Kind::Link(target) => {
                name::native(&self.transformed(target, |scope| scope.links)?)?.into()
            }
            Kind::HardLink(other) => {
                let renamed = self.transformed(other, |scope| scope.hard_links)?;
                self.path_of(&renamed)?.ok_or_else(|| Error::Escapes(name::shown(other)))?
            }
            _ => PathBuf::new(),
        };
        Ok(Some(Placement { path, target }))
    }

    fn transformed(&self, name: &[u8], covers: fn(&transform::Scope) -> bool) -> Result<Vec<u8>> {
        let mut transforms = self.transforms.iter().filter(|it| covers(&it.scope));
        transforms.try_fold(name.into(), |name: Vec<u8>, transform| transform.apply(&name))
    }

    /// Returns `None` for a name of which nothing is left once its first parts are stripped.
    fn path_of(&self, name: &[u8]) -> Result<Option<PathBuf>> {
        let Some(mut name) = name::stripped(name, self.strip_components) else { return Ok(None) };
        if self.lowers_case {
            name.make_ascii_lowercase();
        }
        let path = name::relative(&name)?;
        Ok(Some(match &self.top_level {
            Some(top) if !path.starts_with(top) => top.join(path),
            _ if self.drops_folders => path.file_name().unwrap_or_default().into(),
            _ => path,
        }))
    }
}

fn words(line: &str) -> Result<Vec<String>> {
    skosh_os::words::split(line).map_err(|error| Error::BadOptions(error.to_string()))
}

impl From<lexopt::Error> for Error {
    fn from(error: lexopt::Error) -> Self {
        Self::BadOptions(error.to_string())
    }
}
