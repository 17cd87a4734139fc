//! Names for temporary files and folders, and the sweeping of those that a crash has left.
//!
//! ```text
//! .skosh-OWNER RUN RANDOM   8, 8 and 16 hex digits, from a running minion
//! .skosh-RANDOM             from `skosh-minion call`; with `.part`, the draft of one file
//! ```
//!
//! Only one agent runs on a `state_dir`, so a name with this minion's mark and another run's is
//! certainly a leftover. A folder is swept before the first temporary name in it is used, so
//! crashes cannot pile them up.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock, PoisonError},
    time::Duration,
};

use skosh_os::{files as os, folder::Folder};

use super::hash;
use crate::{job::workers, system::Result};

const PREFIX: &str = ".skosh-";
/// A name with no owner's mark is a leftover once it has not been written to for this long.
const MAX_UNMARKED_AGE: Duration = Duration::from_secs(7 * 86_400);
/// In the system's temporary folder, the leftovers of the latest run stay for this long.
const MAX_SPARED_AGE: Duration = Duration::from_secs(3600);
/// How many swept folders are remembered, so that they are not read again for each file.
const REMEMBERED: usize = 64;

/// The marks of this minion and of this run. Only the agent has them.
static MARKS: OnceLock<[String; 2]> = OnceLock::new();
static SWEPT: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Marks all later names as this agent's, and sweeps the system's temporary folder.
pub(crate) fn claim(state_dir: &Path, id: &str) {
    let mark = |bytes: &[u8]| hex::encode(&hash::sha256(bytes)[..4]);
    let owner = [state_dir.as_os_str().as_encoded_bytes(), id.as_bytes()].concat();
    let run = [skosh_host::clock::wall().0, std::process::id().into()].map(u64::to_le_bytes);
    MARKS.get_or_init(|| [mark(&owner), mark(run.as_flattened())]);
    let sweep_temporary = || drop(Folder::open(&std::env::temp_dir()).inspect(sweep_once));
    drop(workers::spawn(Box::new(sweep_temporary)));
}

/// A new path in the system's temporary folder, unless another is given.
pub(super) fn new_path(inside: Option<&Path>) -> Result<PathBuf> {
    let mut tag = [0; 8];
    getrandom::fill(&mut tag).map_err(|error| format!("No random numbers: {error}"))?;
    let inside = inside.map_or_else(std::env::temp_dir, Into::into);
    drop(Folder::open(&inside).inspect(sweep_once));
    let marks = MARKS.get().map(|marks| marks.concat()).unwrap_or_default();
    Ok(inside.join(format!("{PREFIX}{marks}{}", hex::encode(tag))))
}

pub(super) fn sweep_once(folder: &Folder) {
    let swept = || SWEPT.lock().unwrap_or_else(PoisonError::into_inner);
    if swept().iter().any(|path| path == folder.path()) {
        return;
    }
    let mut found = leftovers(folder, MARKS.get());
    // A command that outlived the last run may still need its script or its package.
    let is_recent =
        |it: &&Leftover| it.age < MAX_SPARED_AGE && folder.path() == std::env::temp_dir();
    match found.iter().filter(is_recent).min_by_key(|it| it.age).map(|it| it.run.clone()) {
        Some(last) => found.retain(|it| it.run != last),
        None => {
            let mut swept = swept();
            swept.insert(0, folder.path().into());
            swept.truncate(REMEMBERED);
        }
    }
    for Leftover { name, .. } in found {
        if folder.remove_tree(&name).is_ok() {
            let path = folder.path().join(name);
            log::info!("removed {}, which an earlier run left behind", path.display());
        }
    }
}

struct Leftover {
    name: OsString,
    /// The mark of the run that made it, if it has one.
    run: Option<String>,
    age: Duration,
}

fn leftovers(folder: &Folder, marks: Option<&[String; 2]>) -> Vec<Leftover> {
    let judge = |name: OsString| {
        let rest = name.to_str()?.strip_prefix(PREFIX)?;
        let status = folder.status(&name).ok()?;
        let age = status.modified.elapsed().unwrap_or_default();
        let run = match (rest.bytes().take_while(u8::is_ascii_hexdigit).count(), marks) {
            (32.., Some([owner, own_run])) => {
                Some(rest.strip_prefix(owner)?.get(..own_run.len()).filter(|run| run != own_run)?)
            }
            (16, _) if age > MAX_UNMARKED_AGE && status.uid == os::own_user_id() => None,
            _ => return None,
        };
        Some(Leftover { run: run.map(Into::into), name, age })
    };
    folder.names().into_iter().flatten().flatten().filter_map(judge).collect()
}

#[cfg(test)]
mod tests {
    use std::{fs, time::SystemTime};

    use super::*;

    #[test]
    fn only_this_minions_earlier_runs_and_old_unmarked_names_are_swept() {
        let dir = tempfile::tempdir().unwrap();
        let (old, young) = (MAX_UNMARKED_AGE * 101 / 100, MAX_UNMARKED_AGE * 99 / 100);
        let cases = [
            (".skosh-aaaaaaaa000000000123456789abcdef.ps1", Duration::ZERO, false),
            (".skosh-aaaaaaaa111111110123456789abcdef", old, true),
            (".skosh-bbbbbbbb000000000123456789abcdef", old, true),
            (".skosh-0123456789abcdef.part", old, false),
            (".skosh-fedcba9876543210.part", young, true),
            (".skosh-notes", old, true),
        ];
        for (name, age, _) in cases {
            let file = fs::File::create(dir.path().join(name)).unwrap();
            file.set_modified(SystemTime::now() - age).unwrap();
        }
        let marks = ["aaaaaaaa".into(), "11111111".into()];
        let found = leftovers(&Folder::open(dir.path()).unwrap(), Some(&marks));
        for (name, _, is_kept) in cases {
            assert_eq!(found.iter().all(|it| it.name != name), is_kept, "{name}");
        }
    }
}
