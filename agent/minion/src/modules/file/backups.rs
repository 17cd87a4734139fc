//! The copies that `backup: minion` keeps of a file's earlier contents, under Salt's names.

use std::path::{Component, Path, PathBuf};

use skosh_data::calendar::{Civil, WallTime};
use skosh_os::{
    folder::{Folder, Kind, Status},
    machine,
};

use crate::{
    job::JobContext,
    system::{
        Result, files,
        files::{Attributes, Draft, Place, Store, Walk},
    },
};

/// The most backups of one file.
pub(crate) const MAX_BACKUPS: usize = 20;

const WEEKDAYS_FROM_1970: [&str; 7] = ["Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"];
const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
/// The length of what follows the file's own name, such as `_Thu_Jan_01_00:00:00_000000_1970`.
const STAMP_LEN: usize = 32;

pub(super) struct Backups {
    pub store: Store,
    folder: PathBuf,
    name: String,
}

pub(super) struct Backup {
    pub path: PathBuf,
    pub status: Status,
    /// When it was made, as Salt shows that.
    pub time: String,
}

impl Backups {
    pub(super) fn of(job: &JobContext, path: &Path) -> Result<Self> {
        let (store, path) = (Store::new(job, "file_backup")?, files::normalised(path));
        let mut folder = store.root.clone();
        for part in files::parent(&path).components() {
            match part {
                Component::Normal(name) => folder.push(name),
                Component::Prefix(_) => {
                    folder.push(files::shown(part.as_ref()).replace([':', '\\', '?'], "_"));
                }
                _ => {}
            }
        }
        Ok(Self {
            store,
            folder,
            name: files::shown(path.file_name().unwrap_or_default().as_ref()),
        })
    }

    /// The newest comes first.
    pub(super) fn list(&self) -> Result<Vec<Backup>> {
        let mut all: Vec<Backup> = Vec::new();
        let Ok(folder) = Folder::open(&self.folder) else { return Ok(all) };
        for (name, status) in Walk::new(&self.folder).list(&folder, 0)? {
            let text = name.to_string_lossy();
            let stamp = text.strip_prefix(&self.name).filter(|stamp| stamp.len() == STAMP_LEN);
            let parts: Vec<&str> = stamp.unwrap_or_default().split('_').collect();
            if let (["", weekday, month, day, clock, micros, year], Kind::File) =
                (&parts[..], status.kind)
            {
                let time = format!("{weekday} {month} {day} {year} {clock}.{micros}");
                let index = all.partition_point(|other| other.status.modified > status.modified);
                all.insert(index, Backup { path: self.folder.join(&name), status, time });
            }
        }
        Ok(all)
    }

    /// Copies the file with its owner and mode, and evicts what is then beyond the bounds.
    pub(super) fn add(&self, job: &JobContext, file: &Place) -> Result<()> {
        let now =
            skosh_host::clock::wall().0.saturating_add_signed(machine::utc_offset() * 1_000_000);
        let Civil { year, month, day, hour, minute, second, micros } = WallTime(now).utc();
        let weekday = WEEKDAYS_FROM_1970[(now / 86_400_000_000 % 7) as usize];
        let (month, colon) =
            (MONTHS[(month as usize + 11) % 12], if cfg!(windows) { '-' } else { ':' });
        let path = self.folder.join(format!(
            "{}_{weekday}_{month}_{day:02}_{hour:02}{colon}{minute:02}{colon}{second:02}_{micros:06}_{year}",
            self.name
        ));
        let attributes = Attributes::like(&file.entry().status()?);
        self.store.put(&path, &|| {
            Draft::copying(job, &Place::of(&path)?, &file.open()?)?.commit(&attributes)
        })?;
        for old in self.list()?.iter().filter(|old| old.path != path).skip(MAX_BACKUPS - 1) {
            self.store.remove(&old.path)?;
        }
        self.store.trim()
    }
}
