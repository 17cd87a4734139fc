//! What each end can read beyond version 1 of the wire.

use core::ops::BitOr;

use serde::{Deserialize, Serialize};

/// A set of features, sent in each greeting. A new kind of message goes only to a peer that has its
/// bit, and without the bit the older way still works. Bits of later versions are ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capabilities(u32);

impl Capabilities {
    pub const NONE: Self = Self(0);
    /// The minion acts on [notices](super::Notice), and reads them as a kind of their own.
    pub const NOTICES: Self = Self(1);
    /// The minion sends the rest of a long body whose [start](super::Prefix) the master has.
    pub const RESUME: Self = Self(2);
    /// The minion keeps its pillar's `board` map, and wants [`Notice::BOARD`](super::Notice::BOARD).
    pub const BOARD: Self = Self(4);
    /// The minion opens [streams](crate::stream), or the master takes them.
    pub const STREAMS: Self = Self(8);
    /// The peer reads a body that is deflated.
    pub const DEFLATE: Self = Self(16);

    pub const fn contains(self, wanted: Self) -> bool {
        self.0 & wanted.0 == wanted.0
    }
}

impl BitOr for Capabilities {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
