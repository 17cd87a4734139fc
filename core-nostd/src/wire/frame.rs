//! The clear parts of the stream: the preamble, and the length before each frame.

use crate::cause::Cause;

pub(crate) const VERSION: u8 = 1;
/// Each end's first bytes, and the Noise prologue, which binds the version into the handshake.
pub(crate) const PREAMBLE: [u8; 5] = [b'S', b'K', b'S', b'H', VERSION];
pub(crate) const LENGTH_PREFIX: usize = 2;
/// The first byte of ZeroMQ's greeting, which its sockets send without being asked.
const ZMTP_SIGNATURE: u8 = 0xff;

/// Whether `bytes` hold the whole preamble. Fails at the first wrong byte.
pub(crate) fn check_preamble(bytes: &[u8]) -> Result<bool, Cause> {
    match bytes.iter().zip(PREAMBLE).position(|(&found, wanted)| found != wanted) {
        None => Ok(bytes.len() >= PREAMBLE.len()),
        Some(0) if bytes.first() == Some(&ZMTP_SIGNATURE) => Err(Cause::SALT_PORT),
        Some(index) if index == PREAMBLE.len() - 1 => Err(Cause::VERSION_MISMATCH),
        Some(_) => Err(Cause::NOT_SKOSH),
    }
}

/// The content of the first frame, if it is all there. One larger than `limit` is refused by its
/// length alone, before any of it is waited for.
pub(crate) fn split(bytes: &mut [u8], limit: usize) -> Result<Option<&mut [u8]>, Cause> {
    let Some((prefix, rest)) = bytes.split_first_chunk_mut() else { return Ok(None) };
    let len = usize::from(u16::from_be_bytes(*prefix));
    if LENGTH_PREFIX + len > limit { Err(Cause::GARBLED) } else { Ok(rest.get_mut(..len)) }
}

/// Writes a frame whose content `fill` writes and measures. Returns the frame's whole length.
pub(crate) fn write(
    out: &mut [u8],
    fill: impl FnOnce(&mut [u8]) -> Option<usize>,
) -> Option<usize> {
    let (prefix, content) = out.split_first_chunk_mut()?;
    let len = fill(content)?;
    *prefix = u16::try_from(len).ok()?.to_be_bytes();
    Some(LENGTH_PREFIX + len)
}

/// Writes the preamble, and returns the room after it.
pub(crate) fn write_preamble(out: &mut [u8]) -> Option<&mut [u8]> {
    let (preamble, rest) = out.split_first_chunk_mut()?;
    *preamble = PREAMBLE;
    Some(rest)
}
