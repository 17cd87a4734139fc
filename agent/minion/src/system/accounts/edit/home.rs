//! A user's home, as `useradd`, `usermod` and `userdel` treat it.

use std::path::Path;

use skosh_os::folder::{Folder, ITSELF, Status};

use crate::{
    job::JobContext,
    system::{
        Result, files,
        files::{At, Attributes, Copier, Entry, Place, Walk},
    },
};

/// A user's id, and that of the primary group.
pub(super) type Ids = (u32, u32);

fn owner(uid: Option<u32>, gid: Option<u32>) -> Attributes {
    let mut attributes = Attributes::default();
    (attributes.uid, attributes.gid) = (uid, gid);
    attributes
}

/// Makes a home from the skeleton. One that exists is left as it is.
pub(super) fn make(
    job: &JobContext,
    home: &Path,
    skeleton: &str,
    ids: Ids,
    mode: u32,
) -> Result<()> {
    if files::is_taken(home) {
        return Ok(());
    }
    let owner = owner(Some(ids.0), Some(ids.1)).with_mode(Some(mode));
    files::make_folders(files::parent(home), &Attributes::default().with_mode(Some(0o755)))?;
    if !Path::new(skeleton).is_dir() {
        return files::make_folders(home, &owner);
    }
    let copier =
        Copier { owner: Some(&owner), keeps_times: false, check: &|| Ok(job.check_running()?) };
    copier.copy_over(Place::behind(skeleton.as_ref())?.entry(), Place::of(home)?.entry())
}

/// Whether the folder is the user's own, unlike the `/` or `/var` of a system account.
pub(super) fn is_owned(home: &Path, uid: u32) -> bool {
    home.symlink_metadata().is_ok_and(|about| about.is_dir() && Status::of(&about).uid == uid)
}

/// Gives the new ids to whatever has the old ones, in a home that is the user's own.
pub(super) fn hand_over(home: &Path, old: Ids, new: Ids) -> Result<()> {
    if !is_owned(home, old.0) || old.0 == 0 {
        return Ok(());
    }
    let mut change = |entry: Entry<'_>, status: &Status| {
        let (uid, gid) =
            ((status.uid == old.0).then_some(new.0), (status.gid == old.1).then_some(new.1));
        entry.folder.set_owner(entry.name, uid, gid).at(&entry.path())
    };
    let folder = Folder::open(home).at(home)?;
    let itself = Entry::new(&folder, ITSELF);
    change(itself, &itself.status()?)?;
    Walk::new(home).visit(&folder, usize::MAX, &mut change)
}
