//! Gives what an archive put in the destination to the state's `user` and `group`.

use std::path::{Path, PathBuf};

use skosh_os::folder::{Kind, Status};

use super::{destination::Destination, error::Result, listing::Listing, request::Request};
use crate::{
    job::JobContext,
    system::{
        self, files,
        files::{Attributes, Entry, Walk},
    },
};

#[derive(Default)]
pub(super) struct Ownership {
    /// Whether any owner was changed, or in a dry run would be.
    pub is_changed: bool,
    pub missing: Vec<PathBuf>,
}

struct Enforcer<'a> {
    job: &'a JobContext,
    owner: &'a Attributes,
    is_dry: bool,
    outcome: Ownership,
}

pub(super) fn enforce(
    job: &JobContext,
    request: &Request,
    listing: &Listing,
    is_dry: bool,
) -> Result<Ownership> {
    let Request { root, owner, enforce_ownership_on: chosen, .. } = request;
    if owner.uid.or(owner.gid).is_none() {
        return Ok(Ownership::default());
    }
    let paths = match chosen {
        Some(path) => vec![path.clone()],
        None => Vec::from_iter(listing.first_parts()?),
    };
    let mut enforcer = Enforcer { job, owner, is_dry, outcome: Ownership::default() };
    for path in paths {
        match files::is_taken(&root.join(&path)) {
            true => enforcer.enforce_at(root, &path, chosen.is_some())?,
            false => enforcer.outcome.missing.push(root.join(path)),
        }
    }
    Ok(enforcer.outcome)
}

impl Enforcer<'_> {
    /// Only a link that the user named is followed, and only inside the destination.
    fn enforce_at(&mut self, root: &Path, path: &Path, follows_link: bool) -> Result<()> {
        let destination = Destination::open(root)?;
        let place = destination.find(path)?;
        let status = place.entry().status()?;
        // As in Salt, a file at the top loses its set-id bits to a new owner, and others keep them.
        let top_mode = (status.kind == Kind::File).then_some(status.mode & 0o1777);
        self.give(place.entry(), &status, top_mode)?;
        if status.kind == Kind::Folder || follows_link && root.join(path).is_dir() {
            let folder = destination.enter(path)?;
            let mut give = |entry: Entry<'_>, status: &Status| self.give(entry, status, None);
            Walk::new(folder.path()).visit(&folder, usize::MAX, &mut give)?;
        }
        Ok(())
    }

    /// Changes one entry's owner, and with that its mode if one is given.
    fn give(&mut self, entry: Entry<'_>, status: &Status, mode: Option<u32>) -> system::Result<()> {
        self.job.check_running()?;
        let differs = |wanted: Option<u32>, id| wanted.is_some_and(|wanted| wanted != id);
        if differs(self.owner.uid, status.uid) || differs(self.owner.gid, status.gid) {
            self.outcome.is_changed = true;
            if !self.is_dry {
                self.owner.with_mode(mode).apply_to(entry)?;
            }
        }
        Ok(())
    }
}
