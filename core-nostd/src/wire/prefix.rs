//! How a long body goes on from where a lost connection left it.
//!
//! The receiver says how many bytes it has, and their digest. If the sender's next long body begins
//! with those bytes, it sends only the rest. Neither end needs to remember which body that was, and
//! a wrong guess costs nothing but the usual start from zero.

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::Digest;
use crate::time::Duration;

/// How long after a connection opens a sender may still rely on a [`Prefix`]. The receiver keeps the
/// bytes for at least twice as long.
pub const RESUME_WINDOW: Duration = Duration::from_secs(600);

/// The start of a long body, as its receiver has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prefix {
    pub len: u32,
    pub digest: Digest,
}

impl Prefix {
    /// `None` for no bytes, which are not worth a mention.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let len = u32::try_from(bytes.len()).ok().filter(|&len| len > 0)?;
        Some(Self { len, digest: Digest::of(&[bytes]) })
    }

    /// Whether a body begins with these bytes. `read` fills its buffer from the given offset of the
    /// body, which may be in flash, or returns false.
    pub(crate) fn begins(
        self,
        scratch: &mut [u8],
        read: &mut dyn FnMut(usize, &mut [u8]) -> bool,
    ) -> bool {
        let (mut hash, mut offset) = (Sha256::new(), 0);
        while offset < self.len as usize {
            let len = scratch.len().min(self.len as usize - offset);
            let Some(piece) = scratch.get_mut(..len).filter(|_| len > 0) else { return false };
            if !read(offset, piece) {
                return false;
            }
            hash.update(piece);
            offset += len;
        }
        hash.finalize_reset().starts_with(&self.digest.0)
    }
}
