//! Compression of one body at a time, so that no two bodies share a dictionary.
//!
//! ```text
//! c1   raw deflate   zeros
//! ```
//!
//! No MessagePack value begins with `c1`, so the head of a message need not say which form its body
//! has. The zeros keep a body from being more than [`MAX_RATIO`] times shorter than what it holds.
//! So credit, which counts the bytes that travel, also bounds what the receiver must store.

use std::borrow::Cow;

use miniz_oxide::{deflate::compress_to_vec, inflate::decompress_to_vec_with_limit};

const MARK: u8 = 0xc1;
pub const MAX_RATIO: usize = 16;
/// A shorter body would save less than a packet's own headers take.
pub const MIN_LEN: usize = 512;

/// How long to search for matches. Each variant is one of zlib's levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    Quick = 2,
    Usual = 6,
}

impl Effort {
    /// The effort that keeps a body of this length from holding its thread up for long.
    pub fn for_len(len: usize) -> Self {
        if len <= 64 << 10 { Self::Usual } else { Self::Quick }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a deflated body is damaged, or holds more than it may")]
pub struct BadDeflate;

/// `None` if that would save no bytes.
pub fn deflate(plain: &[u8], effort: Effort) -> Option<Vec<u8>> {
    (plain.len() >= MIN_LEN).then_some(())?;
    let mut packed = compress_to_vec(plain, effort as u8);
    packed.insert(0, MARK);
    packed.resize(packed.len().max(plain.len().div_ceil(MAX_RATIO)), 0);
    packed.shrink_to_fit();
    (packed.len() < plain.len()).then_some(packed)
}

/// Undoes [`deflate`]. It stops as soon as the result would be longer than `limit`.
pub fn inflate(packed: &[u8], limit: usize) -> Result<Vec<u8>, BadDeflate> {
    let limit = limit.min(packed.len().saturating_mul(MAX_RATIO));
    let deflated = packed.strip_prefix(&[MARK]).ok_or(BadDeflate)?;
    decompress_to_vec_with_limit(deflated, limit).map_err(|_| BadDeflate)
}

/// The MessagePack of a body that came in either form.
pub fn plain_body(body: Cow<'_, [u8]>, limit: usize) -> Result<Cow<'_, [u8]>, BadDeflate> {
    if body.first() == Some(&MARK) { inflate(&body, limit).map(Cow::Owned) } else { Ok(body) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_deflated_only_where_that_saves_bytes() {
        let text = b"till ".repeat(200);
        let packed = deflate(&text, Effort::Usual).unwrap();
        assert_eq!(plain_body(packed.into(), text.len()).unwrap(), text);
        assert_eq!(plain_body(text[..].into(), 0).unwrap(), text);
        assert_eq!(deflate(&text[..MIN_LEN - 1], Effort::Usual), None);
        let hashes = (0..=255).flat_map(|byte| skosh_core::key::sha256(&[&[byte]]));
        assert_eq!(deflate(&Vec::from_iter(hashes), Effort::Usual), None);
    }

    #[test]
    fn a_body_cannot_inflate_past_its_limit_or_the_ratio() {
        let zeros = vec![0; 1 << 20];
        let packed = deflate(&zeros, Effort::Quick).unwrap();
        assert_eq!(packed.len(), zeros.len() / MAX_RATIO);
        assert_eq!(inflate(&packed, zeros.len()).as_ref(), Ok(&zeros));
        assert_eq!(inflate(&packed, zeros.len() - 1), Err(BadDeflate));
        assert_eq!(inflate(&packed[..packed.len() - 1], usize::MAX), Err(BadDeflate));
        assert_eq!(inflate(b"\xc1\xff\xff", 99), Err(BadDeflate));
    }
}
