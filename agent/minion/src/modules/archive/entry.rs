//! One member of an archive, in terms that tar and zip share.

use std::time::SystemTime;

use skosh_os::folder::Special;

pub(super) struct Entry {
    /// The name as the archive has it. A folder's may end in a slash.
    pub name: Vec<u8>,
    pub kind: Kind,
    /// A zip file that was made on Windows has no modes.
    pub mode: Option<u32>,
    /// Such a file has this instead.
    pub is_read_only: bool,
    pub user: Account,
    pub group: Account,
    pub modified: Option<SystemTime>,
    /// The extended attributes, by name.
    pub labels: Vec<(String, Vec<u8>)>,
    pub has_access_list: bool,
    pub has_security_context: bool,
}

pub(super) enum Kind {
    File(Layout),
    Folder,
    /// A symbolic link, with its target.
    Link(Vec<u8>),
    /// Another name for the member that it names.
    HardLink(Vec<u8>),
    Special(Special),
}

/// How a file's data makes up its contents.
pub(super) enum Layout {
    /// The data is the contents, and has this size.
    Dense(u64),
    /// The same, but the file is sparse, and its holes are read as zeros.
    Padded(u64),
    /// The data is these pieces, one after another. The rest of the file is holes.
    Pieces { pieces: Vec<Piece>, size: u64 },
}

pub(super) struct Piece {
    pub offset: u64,
    pub length: u64,
}

/// A user or a group on the machine where the archive was made.
#[derive(Default)]
pub(super) struct Account {
    pub id: Option<u32>,
    pub name: String,
}

impl Entry {
    pub(super) fn new(name: Vec<u8>, kind: Kind) -> Self {
        Self {
            name,
            kind,
            mode: None,
            is_read_only: false,
            user: Account::default(),
            group: Account::default(),
            modified: None,
            labels: Vec::new(),
            has_access_list: false,
            has_security_context: false,
        }
    }

    pub(super) fn is_folder(&self) -> bool {
        matches!(self.kind, Kind::Folder)
    }
}
