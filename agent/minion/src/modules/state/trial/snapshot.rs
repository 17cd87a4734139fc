//! Files, links and folders as they were before a run. Each has an entry of its own, so an undo
//! touches nothing that the run has not changed, even in a folder that it has.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    time::SystemTime,
};

use skosh_data::{map, value::Value};
use skosh_host::durable;
use skosh_os::folder::{Folder, Kind, Status};

use super::targets::Target;
use crate::{
    job::{JobContext, arguments::text},
    system::{
        Result,
        files::{self, At, Attributes, Draft, Place, Walk, hash, shown},
        sealed::number,
    },
};

/// The most bytes of files that a trial saves, and the most files, links and folders.
const MAX_BYTES: u64 = 64 << 20;
const MAX_ENTRIES: usize = 10_000;

/// The kinds, at the index by which each is stored.
const KINDS: [Kind; 4] = [Kind::File, Kind::Folder, Kind::Link, Kind::Special];

struct Saved {
    path: String,
    /// `None` if nothing had that name.
    old: Option<Status>,
    /// Where a link led.
    link: String,
    /// Whether the state that is running has added it.
    is_fresh: bool,
}

pub(super) struct Snapshot {
    /// Where the copies of the files' contents are.
    pub folder: PathBuf,
    /// These are in the order of their paths, so a folder comes before all that is in it.
    entries: Vec<Saved>,
}

fn status(path: &Path) -> Option<Status> {
    path.symlink_metadata().ok().as_ref().map(Status::of)
}

/// The path with no link among its folders, so that one file has one entry.
fn real(path: &Path) -> PathBuf {
    let mut above = path.ancestors().skip(1).filter(|_| cfg!(unix));
    let resolved =
        above.find_map(|it| Some(fs::canonicalize(it).ok()?.join(path.strip_prefix(it).ok()?)));
    resolved.map_or(path.into(), |it| files::normalised(&it))
}

/// Gives `visit` each target, the missing folders above it, and what a whole one holds.
fn each_path(targets: &[Target], visit: &mut dyn FnMut(&Path) -> Result<()>) -> Result<()> {
    for target in targets {
        let path = real(&target.path);
        visit(&path)?;
        path.ancestors().skip(1).take_while(|it| !files::is_taken(it)).try_for_each(&mut *visit)?;
        if target.is_whole && status(&path).is_some_and(|it| it.kind == Kind::Folder) {
            let folder = Folder::open(&path).at(&path)?;
            Walk::new(&path).visit(&folder, usize::MAX, &mut |entry, _| visit(&entry.path()))?;
        }
    }
    Ok(())
}

impl Snapshot {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    fn copy_of(&self, path: &str) -> PathBuf {
        self.folder.join(hex::encode(hash::sha256(path.as_bytes())))
    }

    /// Where the path's entry belongs, unless it has one.
    fn vacancy(&self, path: &str) -> Option<usize> {
        self.entries.binary_search_by(|it| it.path.as_str().cmp(path)).err()
    }

    /// Saves what no earlier state has.
    pub(super) fn save(&mut self, job: &JobContext, targets: &[Target]) -> Result<()> {
        durable::make_private_dir(&self.folder).at(&self.folder)?;
        let size =
            |old: Option<Status>| old.filter(|it| it.kind == Kind::File).map_or(0, |it| it.size);
        let mut bytes: u64 = self.entries.iter().map(|it| size(it.old)).sum();
        each_path(targets, &mut |path| {
            let name =
                path.to_str().ok_or_else(|| format!("{} is not in UTF-8", path.display()))?;
            let (Some(index), old) = (self.vacancy(name), status(path)) else { return Ok(()) };
            bytes += size(old);
            if bytes > MAX_BYTES || self.entries.len() >= MAX_ENTRIES {
                return Err(format!(
                    "with {name} it would save over {} MiB or {MAX_ENTRIES} files",
                    MAX_BYTES >> 20
                )
                .into());
            }
            if old.is_some_and(|it| it.kind == Kind::File) {
                let private = Attributes::default().with_mode(cfg!(unix).then_some(0o600));
                let copy = Place::of(&self.copy_of(name))?;
                Draft::copying(job, &copy, &Place::of(path)?.open()?)?.commit(&private)?;
            }
            let link = fs::read_link(path).map(|it| shown(&it)).unwrap_or_default();
            self.entries.insert(index, Saved { path: name.into(), old, link, is_fresh: true });
            Ok(())
        })
    }

    /// After a state has run: adds what it has made in whole folders, and forgets what it has left
    /// alone. Returns whether anything was left to add.
    pub(super) fn settle(&mut self, targets: &[Target], has_run: bool) -> bool {
        drop(each_path(if has_run { targets } else { &[] }, &mut |path| {
            let path = shown(path);
            if let Some(index) =
                self.vacancy(&path).filter(|_| self.entries.len() < 2 * MAX_ENTRIES)
            {
                self.entries
                    .insert(index, Saved { path, old: None, link: String::new(), is_fresh: true });
            }
            Ok(())
        }));
        let mut has_added = false;
        for entry in std::mem::take(&mut self.entries) {
            if entry.is_fresh && self.is_unchanged(&entry) {
                drop(fs::remove_file(self.copy_of(&entry.path)));
                continue;
            }
            has_added |= entry.is_fresh;
            self.entries.push(Saved { is_fresh: false, ..entry });
        }
        has_added
    }

    fn is_unchanged(&self, Saved { path, old, link, .. }: &Saved) -> bool {
        let traits = |it: Option<Status>| it.map(|it| (it.kind, it.uid, it.gid, it.mode));
        traits(status(path.as_ref())) == traits(*old)
            && match old.map(|it| it.kind) {
                Some(Kind::File) => {
                    has_same_contents(path.as_ref(), &self.copy_of(path)).unwrap_or(false)
                }
                Some(Kind::Link) => fs::read_link(path).is_ok_and(|it| it == Path::new(link)),
                _ => true,
            }
    }

    /// Puts everything back, and returns the paths that are as they were, and why others are not.
    /// It can be repeated after a power cut, and nothing ends it half way.
    pub(super) fn restore(&self) -> [Vec<Value>; 2] {
        let (mut restored, mut faults) = (Vec::new(), Vec::new());
        let old = self.entries.iter().filter(|it| it.old.is_some());
        for entry in old.chain(self.entries.iter().rev().filter(|it| it.old.is_none())) {
            match self.restore_one(entry) {
                Ok(()) => restored.push(entry.path.as_str().into()),
                Err(why) => faults.push(why.to_string().into()),
            }
        }
        [restored, faults]
    }

    fn restore_one(&self, entry: &Saved) -> Result<()> {
        let path = Path::new(&entry.path);
        let (now, is_redirected) = (status(path).map(|it| it.kind), real(path) != path);
        let Some(old) = entry.old else {
            return match now {
                // The folder that held it has become a link again, and it has gone with that.
                _ if is_redirected => Ok(()),
                // What another program has put in a new folder is not the run's to remove.
                Some(Kind::Folder) => fs::remove_dir(path).at(path),
                Some(_) => files::remove(path).and_then(|_| durable::sync_folder_of(path).at(path)),
                None => Ok(()),
            };
        };
        if is_redirected {
            return Err(format!("{} is now behind a link", entry.path).into());
        } else if self.is_unchanged(entry) {
            return Ok(());
        }
        let (place, attributes) = (Place::of(path)?, Attributes::like(&old));
        match old.kind {
            Kind::File => {
                // Its time is not put back, since that is how programs see that they must read it again.
                let (copy, mut draft) = (self.copy_of(&entry.path), Draft::holding(&place, &[])?);
                File::open(&copy)
                    .and_then(|mut it| io::copy(&mut it, &mut draft.file))
                    .at(&copy)?;
                if now == Some(Kind::Folder) {
                    files::remove(path)?;
                }
                draft.commit(&attributes)
            }
            Kind::Link => files::link_over(place.entry(), entry.link.as_ref(), &attributes),
            kind if now == Some(kind) => place.apply(&attributes),
            Kind::Folder => {
                files::remove(path).and_then(|_| files::make_folders(path, &attributes))
            }
            Kind::Special => {
                Err(format!("{} was a special file, which is not made again", entry.path).into())
            }
        }?;
        durable::sync_folder_of(path).at(path)
    }

    pub(super) fn to_value(&self) -> Value {
        let describe = |Saved { path, old, link, .. }: &Saved| match old {
            None => map! { "path" => &**path },
            Some(old) => map! {
                "path" => &**path, "kind" => KINDS.iter().position(|it| *it == old.kind).map(|it| it as u32),
                "uid" => old.uid, "gid" => old.gid, "mode" => old.mode, "link" => &**link,
            },
        };
        self.entries.iter().map(describe).collect()
    }

    pub(super) fn from_values(folder: PathBuf, stored: &[Value]) -> Self {
        let entry = |fields: &Value| {
            let [path, link] =
                ["path", "link"].map(|key| fields.get(key).map(text).unwrap_or_default());
            let [uid, gid, mode] = ["uid", "gid", "mode"].map(|key| number(fields, key) as u32);
            let kind = fields.get("kind").and_then(|it| KINDS.get(it.as_int()? as usize));
            let old = kind.map(|&kind| Status {
                kind,
                uid,
                gid,
                mode,
                size: 0,
                modified: SystemTime::UNIX_EPOCH,
            });
            Saved { path, old, link, is_fresh: false }
        };
        Self { folder, entries: stored.iter().map(entry).collect() }
    }
}

fn has_same_contents(one: &Path, other: &Path) -> io::Result<bool> {
    let files = [File::open(one)?, File::open(other)?];
    loop {
        let mut pieces = [Vec::new(), Vec::new()];
        for (file, piece) in files.iter().zip(&mut pieces) {
            file.take(64 << 10).read_to_end(piece)?;
        }
        if pieces[0] != pieces[1] || pieces[0].is_empty() {
            return Ok(pieces[0] == pieces[1]);
        }
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    /// A job that needs no agent, since nothing here calls one.
    fn with_job(test: impl FnOnce(&JobContext, Snapshot, &Path)) {
        let (dir, settings) = crate::testing::settings("");
        let ((calls, _called), (_answer, answers)) =
            (smol::channel::bounded(1), smol::channel::bounded(1));
        let (arguments, jid, fun, deadline, is_watched, warnings) = Default::default();
        let job = JobContext {
            arguments,
            settings: settings.into(),
            jid,
            fun,
            calls,
            answers,
            deadline,
            is_watched,
            warnings,
        };
        let root = fs::canonicalize(dir.path()).unwrap();
        test(&job, Snapshot::from_values(root.join("copies"), &[]), &root);
    }

    #[test]
    fn nothing_is_saved_past_either_bound() {
        with_job(|job, mut snapshot, root| {
            let target = |name: &str| [Target { path: root.join(name), is_whole: false }];
            for (name, len) in [("large", MAX_BYTES), ("byte", 1)] {
                File::create(root.join(name)).unwrap().set_len(len).unwrap();
            }
            snapshot.save(job, &target("large")).unwrap();
            assert!(
                snapshot.save(job, &target("byte")).unwrap_err().to_string().contains("64 MiB")
            );
            let missing =
                Vec::from_iter((1..MAX_ENTRIES).flat_map(|it| target(&format!("z{it:05}"))));
            snapshot.save(job, &missing).unwrap();
            assert!(snapshot.save(job, &target("one-more")).is_err());
        });
    }

    #[test]
    fn a_folder_that_took_a_links_place_goes_without_harm_to_the_links_target() {
        with_job(|job, mut snapshot, root| {
            fs::create_dir(root.join("target")).unwrap();
            fs::write(root.join("target/file"), "kept").unwrap();
            std::os::unix::fs::symlink("target", root.join("link")).unwrap();
            let targets = [Target { path: root.join("link"), is_whole: true }];
            snapshot.save(job, &targets).unwrap();
            fs::remove_file(root.join("link")).unwrap();
            fs::create_dir(root.join("link")).unwrap();
            fs::write(root.join("link/file"), "new").unwrap();
            assert!(snapshot.settle(&targets, true));
            for _ in 0..2 {
                assert_eq!(snapshot.restore().map(|it| it.len()), [2, 0]);
                assert_eq!(fs::read_to_string(root.join("link/file")).unwrap(), "kept");
            }
        });
    }
}
