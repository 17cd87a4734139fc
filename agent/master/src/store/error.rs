//! Why the store cannot be used. Each message follows the store's name, and says what to do.

use std::io;

use rusqlite::{ErrorCode, ffi};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}; check its disk, and that the master's user may write there")]
    Sqlite(rusqlite::Error),
    #[error("{0}; check its disk, and that the master's user may write there")]
    Io(#[from] io::Error),
    #[error("its disk is full; free some space there, or lower `job_cache_size` and reload")]
    Full,
    #[error("{0}. {remedy}", remedy = .0.remedy())]
    Damaged(Damage),
    #[error("it has version {0}, which only a later skosh-master can read")]
    LaterVersion(usize),
    #[error("it was deleted or replaced just now, and has been written again; try once more")]
    Rewritten,
    #[error(
        "another program has been reading it for so long that its write-ahead log has outgrown \
         `job_cache_size`; end that program, which may be a backup"
    )]
    HeldByReader,
}

/// What is wrong with a store that held a master's keys and jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("it is gone, although a master has run here")]
    Missing,
    #[error("it is empty")]
    Empty,
    #[error("it is not a SQLite file, or its start has been overwritten")]
    NotSqlite,
    #[error("it is damaged or cut short")]
    Pages,
    #[error("it is some other program's database")]
    Foreign,
    #[error("it is another master's, or the `-wal` file beside it is")]
    OtherStore,
    #[error("it lacks its last commits ({0}): it is an old copy, or its `-wal` file was lost")]
    Behind(u64),
    #[error("its folder was deleted or replaced while the master ran")]
    FolderGone,
}

impl Damage {
    /// The damage that an error from SQLite shows, if it shows any.
    pub(super) fn shown_by(error: &rusqlite::Error) -> Option<Self> {
        let error = error.sqlite_error()?;
        match (error.code, error.extended_code.get()) {
            (ErrorCode::NotADatabase, _) => Some(Self::NotSqlite),
            (ErrorCode::DatabaseCorrupt, _) | (_, ffi::SQLITE_IOERR_SHORT_READ) => {
                Some(Self::Pages)
            }
            _ => None,
        }
    }

    fn remedy(self) -> String {
        let as_it_is = match self {
            Self::OtherStore | Self::Behind(_) => {
                "`skosh-master accept-store` goes on with it as it is, "
            }
            _ => "",
        };
        format!(
            "With the master stopped, `skosh-master restore --force FILE` puts a backup in its \
             place, {as_it_is}and `skosh-master new-store` starts afresh with no minion accepted"
        )
    }
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::Damaged(damage)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let code = error.sqlite_error().map(|error| error.extended_code.get());
        match (Damage::shown_by(&error), code) {
            (Some(damage), _) => Self::Damaged(damage),
            (_, Some(ffi::SQLITE_FULL | ffi::SQLITE_IOERR_SHMSIZE)) => Self::Full,
            _ => Self::Sqlite(error),
        }
    }
}
