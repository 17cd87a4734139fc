//! A file of keys, which root edits inside a folder that its user controls.
//!
//! That user could make any name there a link to one of root's files. So a link is followed for
//! writing only if the folder that holds it belongs to root or to the agent.

use std::path::{Path, PathBuf};

use skosh_os::{
    folder::{Folder, ITSELF, Kind},
    machine::Account,
};

use crate::{
    job::JobContext,
    system::{
        Result, files,
        files::{At, Attributes, Draft, Entry, Place, Text},
    },
};

pub(in crate::modules) struct KeyFile {
    pub path: PathBuf,
    pub(super) user: Option<Account>,
    saved: Text,
    /// Whether what was read came through a link that is not trusted.
    is_behind_link: bool,
    pub(super) lines: Vec<String>,
}

/// Whether the entry is a link that may be followed. One that may not is an error.
fn is_trusted_link(entry: Entry<'_>) -> Result<bool> {
    let is_link = entry.find()?.is_some_and(|status| status.kind == Kind::Link);
    let owner = Entry::new(entry.folder, ITSELF).status()?.uid;
    if is_link && ![0, skosh_os::files::own_user_id()].contains(&owner) {
        return Err(format!("{} is a link in a user's folder", entry.path().display()).into());
    }
    Ok(is_link)
}

/// Where the file is. Missing folders are made if there are attributes for the last of them.
fn locate(path: &Path, last_folder: Option<&Attributes>) -> Result<Place> {
    let mut folder = Folder::open("/".as_ref()).at(path)?;
    let mut names = files::parent(path).iter().skip(1).peekable();
    while let Some(name) = names.next() {
        let entry = Entry::new(&folder, name);
        folder = match last_folder {
            _ if is_trusted_link(entry)? => Folder::open(&entry.path()).at(path)?,
            Some(attributes) if entry.find()?.is_none() => {
                folder.make_folder(name, 0o755).at(path)?;
                let made = entry.enter()?;
                if names.peek().is_none() {
                    attributes.apply_to(Entry::new(&made, ITSELF))?;
                }
                made
            }
            _ => entry.enter()?,
        };
    }
    let name = path.file_name().unwrap_or_default().into();
    let place = Place { folder: folder.into(), name, path: path.into() };
    if is_trusted_link(place.entry())? { Place::behind(path) } else { Ok(place) }
}

impl KeyFile {
    /// A file that does not exist is empty.
    pub(super) fn read(path: PathBuf, user: Option<Account>) -> Result<Self> {
        let (bytes, is_behind_link) = match path.is_file().then(|| locate(&path, None)) {
            None => (Vec::new(), false),
            Some(Ok(place)) => (place.read()?, false),
            Some(Err(_)) => (files::read(&path)?, true),
        };
        let saved = Text::decode(&bytes, None, &path)?;
        let lines = saved.body.lines().map(Into::into).collect();
        Ok(Self { path, user, saved, is_behind_link, lines })
    }

    /// Writes the lines. A new file is its user's alone, and `hands_over` makes an old one theirs.
    pub(super) fn save(&self, job: &JobContext, hands_over: bool) -> Result<()> {
        let (mut owner, path) = (Attributes::default(), &self.path);
        if let Some(user) = self.user.as_ref().filter(|_| skosh_os::is_root()) {
            (owner.uid, owner.gid) = (Some(user.uid), Some(user.gid));
        }
        let private = |mode| owner.with_mode(self.user.as_ref().map(|_| mode));
        let home = self.user.as_ref().map(|user| Path::new(&user.home));
        if let Some(home) = home.filter(|home| path.starts_with(home) && !home.is_dir()) {
            return Err(format!("The home {} does not exist", home.display()).into());
        }
        let had_folder = files::parent(path).is_dir();
        let place = locate(path, Some(&private(0o700)))?;
        if self.is_behind_link {
            return Err(format!("{} changed while it was being read", path.display()).into());
        }
        let body = String::from_iter(self.lines.iter().flat_map(|line| [line, "\n"]));
        let bytes = self.saved.encode(&body)?;
        if place.file_status()?.is_some() {
            place.rewrite(&bytes)?;
            return if hands_over { place.apply(&owner) } else { Ok(()) };
        }
        Draft::holding(&place, &bytes)?.commit(&private(0o600))?;
        // Under SELinux, sshd reads only files that have its label.
        if files::has_program("restorecon") {
            let made = if had_folder { path } else { files::parent(path) };
            job.try_tool(&["restorecon", "-R", &files::shown(made)])?;
        }
        Ok(())
    }
}
