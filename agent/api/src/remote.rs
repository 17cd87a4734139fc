//! The streams between a running job and the operator who gave it.
//!
//! The minion opens each with the body `{job}`, and only for a job whose context has [`WATCHED`].
//!
//! | Name | To the operator | From the operator |
//! |---|---|---|
//! | [`OUTPUT`] | Lines of text | Nothing |
//! | [`SHELL`] | What the shell prints | Records of [`KEYS`] and of a [`Size`] |
//! | [`FORWARD`] | Nothing | One byte for each [`CONNECTION`] that it wants |
//! | [`CONNECTION`] | What the server sends | What the client sends |

use crate::stream::Record;

/// The key of a job's context which says that an operator waits for its streams.
pub const WATCHED: &str = "watched";

pub const OUTPUT: &str = "job.output";
/// These two are also the names of their jobs' functions.
pub const SHELL: &str = "remote.shell";
pub const FORWARD: &str = "remote.forward";
pub const CONNECTION: &str = "remote.connection";

/// The key of a [`SHELL`]'s body which says whether it has a terminal.
pub const HAS_TERMINAL: &str = "terminal";
/// The kind of the records that hold what the operator types.
pub const KEYS: u8 = 0;

/// How many connections one forwarded port carries at a time. Further ones wait their turn.
pub const MAX_CONNECTIONS: usize = 16;
/// How many bytes of a forwarded connection each program takes ahead of its reader.
pub const CONNECTION_CAPACITY: usize = 512 << 10;

/// The size of a terminal, in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub rows: u16,
    pub columns: u16,
}

impl Size {
    pub const KIND: u8 = 1;

    pub fn to_bytes(self) -> [u8; 4] {
        (u32::from(self.rows) << 16 | u32::from(self.columns)).to_be_bytes()
    }

    pub fn from_record(record: &Record) -> Option<Self> {
        let (&[rows, columns], []) = record.bytes.as_chunks() else { return None };
        let [rows, columns] = [rows, columns].map(u16::from_be_bytes);
        (record.kind == Self::KIND).then_some(Self { rows, columns })
    }
}
