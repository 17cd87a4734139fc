//! The one CRC-32 (Ethernet's and zlib's) behind every stored record and serial frame.

static CRC_32: ::crc::Crc<u32> = ::crc::Crc::<u32>::new(&::crc::CRC_32_ISO_HDLC);

pub(crate) type Digest = ::crc::Digest<'static, u32>;

/// Starts a checksum over `parts`, to which more bytes can be added.
pub(crate) fn digest(parts: &[&[u8]]) -> Digest {
    let mut digest = CRC_32.digest();
    for part in parts {
        digest.update(part);
    }
    digest
}

pub fn checksum(parts: &[&[u8]]) -> u32 {
    digest(parts).finalize()
}
