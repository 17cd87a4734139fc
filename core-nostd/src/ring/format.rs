//! The ring's bytes, version 1. Numbers are little-endian.
//!
//! ```text
//! sector  | header | record | record | seal | (left alone) | record | erased ...          |
//!                                                          ^ a multiple of the sync unit
//! header  | 89 'S' 'K' 'R' | version | write unit | log2 sync unit | 0 |
//!         | sector size: 4 | sectors: 4 | sequence number: 4 | CRC-32 of all before: 4 |
//! record  | length: 2 | length ^ 0x5AC3: 2 | CRC-32: 4 | payload |
//! seal    a record with the length 0xFFFF and no payload
//! ```
//!
//! Each is padded with 0xFF to the write unit. Sequence number `n` lives in sector `n % sectors`.
//! A record's CRC covers the sequence number, its offset in the sector, its length and its payload,
//! so it is valid in one place and for one turn of the ring only.

use super::{Error, Geometry, Position};
use crate::crc;

/// How every sector starts. The first byte keeps text from being taken for a ring.
pub const MAGIC: [u8; 4] = *b"\x89SKR";
pub const SECTOR_HEADER: usize = 24;
const VERSION: u8 = 1;

pub(super) const RECORD_HEADER: u32 = 8;
pub(super) const SEAL: u16 = u16::MAX;
pub(super) const MAX_PAYLOAD: u32 = SEAL as u32 - 1;
pub(super) const MAX_WRITE_UNIT: usize = 32;
pub(super) const MIN_SECTOR_SIZE: u32 = 128;
/// Neither erased flash nor zeros can pass for a length and its check.
const LENGTH_CHECK: u16 = 0x5AC3;

/// A sector's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub geometry: Geometry,
    pub sequence: u32,
}

impl Header {
    pub(super) fn encode(self) -> [u8; SECTOR_HEADER] {
        let Geometry { sector_size, sectors, write_unit, sync_unit } = self.geometry;
        let mut words = [
            MAGIC,
            [VERSION, write_unit as u8, sync_unit.trailing_zeros() as u8, 0],
            sector_size.to_le_bytes(),
            sectors.to_le_bytes(),
            self.sequence.to_le_bytes(),
            [0; 4],
        ];
        let [covered @ .., check] = &mut words;
        *check = crc::checksum(&[covered.as_flattened()]).to_le_bytes();
        words.as_flattened().try_into().unwrap_or_default()
    }

    /// Returns `None` unless the bytes are a valid header.
    pub fn decode(bytes: &[u8; SECTOR_HEADER]) -> Result<Option<Self>, Error> {
        let [covered @ .., check] = bytes.as_chunks::<4>().0 else { return Ok(None) };
        let &[MAGIC, [version, write_unit, sync_shift, _], sector_size, sectors, sequence] =
            covered
        else {
            return Ok(None);
        };
        if crc::checksum(&[covered.as_flattened()]).to_le_bytes() != *check {
            return Ok(None);
        }
        if version != VERSION {
            return Err(Error::Version);
        }
        let geometry = Geometry {
            sector_size: u32::from_le_bytes(sector_size),
            sectors: u32::from_le_bytes(sectors),
            write_unit: write_unit.into(),
            sync_unit: 1u32.wrapping_shl(sync_shift.into()),
        };
        let sequence = u32::from_le_bytes(sequence);
        Ok((geometry.is_usable() && sequence < u32::MAX).then_some(Self { geometry, sequence }))
    }
}

/// Starts a record's checksum. The caller adds the payload.
pub(super) fn record_digest(at: Position, len: u16) -> crc::Digest {
    crc::digest(&[&at.sector.to_le_bytes(), &at.offset.to_le_bytes(), &len.to_le_bytes()])
}

pub(super) fn encode_record_header(len: u16, crc: u32) -> [u8; RECORD_HEADER as usize] {
    let ([a, b], [c, d]) = (len.to_le_bytes(), (len ^ LENGTH_CHECK).to_le_bytes());
    let [e, f, g, h] = crc.to_le_bytes();
    [a, b, c, d, e, f, g, h]
}

/// Returns the length and the CRC, if the length passes its check.
pub(super) fn decode_record_header(bytes: [u8; RECORD_HEADER as usize]) -> Option<(u16, u32)> {
    let [a, b, c, d, crc @ ..] = bytes;
    let len = u16::from_le_bytes([a, b]);
    (len ^ LENGTH_CHECK == u16::from_le_bytes([c, d])).then_some((len, u32::from_le_bytes(crc)))
}

/// Rounds up to a multiple of `unit`, a power of two, without the division that small cores lack.
pub(super) const fn align(offset: u32, unit: u32) -> u32 {
    offset.wrapping_add(unit).wrapping_sub(1) & unit.wrapping_neg()
}
