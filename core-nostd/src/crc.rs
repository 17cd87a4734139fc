//! The one CRC-32 (Ethernet's and zlib's) behind every stored record and serial frame.

/// Firmware has more time than flash, and does without the kilobyte of table.
#[cfg(target_os = "none")]
type Table = ::crc::NoTable;
#[cfg(not(target_os = "none"))]
type Table = ::crc::Table<1>;

static CRC_32: ::crc::Crc<u32, Table> = ::crc::Crc::<u32, Table>::new(&::crc::CRC_32_ISO_HDLC);

pub(crate) type Digest = ::crc::Digest<'static, u32, Table>;

/// A checksum that has taken in `parts`, and can take more.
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
