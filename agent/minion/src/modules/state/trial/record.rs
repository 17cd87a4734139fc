//! The folder `trial` in `state_dir`, which exists only during a trial. It has a copy of each saved
//! file, named by the SHA-256 of its path, and the [sealed file](crate::system::sealed) `record`.
//! Format version 1:
//!
//! ```text
//! "SKTR" 1 | {jid, seconds, waits, has_plan, states: [tag, ...], watchers: the bytes of a plan,
//!             files: [{path} if it was missing, else {path, kind, uid, gid, mode, link}, ...],
//!             return and retcode: once the run has ended}
//! kind       0 a file, 1 a folder, 2 a link, 3 a special file
//! ```

use std::{fs, path::Path};

use skosh_api::plan::Plan;
use skosh_data::{map, value::Value};
use skosh_host::{disk, settings::MinionSettings};

use super::snapshot::Snapshot;
use crate::{
    job::{Return, arguments::text},
    system::{
        Result,
        files::At,
        sealed::{self, Head, number},
    },
};

const FOLDER: &str = "trial";
const FILE: &str = "record";
const HEAD: Head = b"SKTR\x01";

pub(super) struct Record {
    pub jid: String,
    pub seconds: u32,
    /// How often the wait for a master has begun.
    pub waits: u32,
    /// Whether the run has staged a plan for `keep_plan`.
    pub has_plan: bool,
    pub files: Snapshot,
    /// The keys in the run's result of the states whose files those are.
    pub states: Vec<String>,
    pub watchers: Plan,
    pub returned: Option<Return>,
}

impl Record {
    pub(super) fn new(state_dir: &Path, jid: &str, seconds: u32) -> Self {
        Self::from_value(state_dir, &map! { "jid" => jid, "seconds" => seconds })
    }

    /// `None` if there is none, or it cannot be read. Like all here but [`recover`], it may block.
    pub(super) fn read(state_dir: &Path) -> Option<Self> {
        let stored = sealed::read(HEAD, &state_dir.join(FOLDER).join(FILE)).ok()?;
        (stored != Value::Nil).then(|| Self::from_value(state_dir, &stored))
    }

    fn from_value(state_dir: &Path, stored: &Value) -> Self {
        let field = |key| stored.get(key).unwrap_or(&Value::Nil);
        let list = |key| field(key).as_list().unwrap_or_default();
        let returned =
            Return { value: field("return").clone(), retcode: number(stored, "retcode") as i32 };
        Self {
            jid: text(field("jid")),
            seconds: number(stored, "seconds") as u32,
            waits: number(stored, "waits") as u32,
            has_plan: *field("has_plan") == true.into(),
            files: Snapshot::from_values(state_dir.join(FOLDER), list("files")),
            states: list("states").iter().map(text).collect(),
            watchers: Plan::decode(field("watchers").as_bytes().unwrap_or_default())
                .unwrap_or_default(),
            returned: Some(returned).filter(|it| it.value != Value::Nil),
        }
    }

    fn to_value(&self) -> Value {
        let returned = self.returned.as_ref();
        map! {
            "jid" => &*self.jid, "seconds" => self.seconds, "waits" => self.waits,
            "has_plan" => self.has_plan, "states" => Value::from_iter(self.states.clone()),
            "watchers" => Value::Bytes(self.watchers.encode()), "files" => self.files.to_value(),
            "return" => returned.map(|it| it.value.clone()), "retcode" => returned.map(|it| it.retcode),
        }
    }

    pub(super) fn write(&self) -> Result<()> {
        let path = self.files.folder.join(FILE);
        sealed::write(HEAD, &path, &self.to_value()).at(&path)
    }

    /// Ends the trial. The record goes first, so that it never lacks a copy.
    pub(super) fn remove(&self) -> Result<()> {
        let path = self.files.folder.join(FILE);
        sealed::write(HEAD, &path, &Value::Nil).at(&path)?;
        drop(fs::remove_dir_all(&self.files.folder));
        Ok(())
    }
}

/// The id of the job whose trial is not over.
pub(crate) fn pending(state_dir: &Path) -> Option<String> {
    Record::read(state_dir).map(|record| record.jid)
}

/// Does as [`pending`] for an agent that is starting, and clears away what a crash has left.
pub(crate) fn recover(settings: &MinionSettings) -> Option<String> {
    let state_dir = settings.state_dir.clone();
    let look = move || {
        let (folder, jid) = (state_dir.join(FOLDER), pending(&state_dir));
        match (&jid, folder.join(FILE).exists()) {
            (Some(_), _) => {}
            (None, true) => log::error!(
                "the record in {} is damaged, so that state run cannot be undone",
                folder.display()
            ),
            (None, false) => drop(fs::remove_dir_all(folder)),
        }
        jid
    };
    disk::call(&settings.state_dir, look).ok()?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_opens_and_is_written_as_it_was() {
        let sample = include_bytes!("../../../../samples/trial-v1.bin");
        let record = Record::from_value(Path::new("/"), &sealed::decode(HEAD, sample).unwrap());
        assert_eq!((&*record.jid, record.seconds, record.waits), ("20270104020000123456", 120, 1));
        assert_eq!(record.watchers.states[1].full_name(), "service.running");
        assert!(!record.files.is_empty() && record.returned.is_some());
        assert_eq!(sealed::encode(HEAD, &record.to_value()), sample);
    }
}
