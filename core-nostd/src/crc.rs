//! The one CRC-32 (Ethernet's and zlib's) behind every stored record and serial frame.

/// A start checks the whole ledger. The larger table takes 16 kB, which boards and routers lack.
type Table = ::crc::Table<{ if cfg!(target_pointer_width = "64") { 16 } else { 1 } }>;

static CRC_32: ::crc::Crc<u32, Table> = ::crc::Crc::<u32, Table>::new(&::crc::CRC_32_ISO_HDLC);

pub(crate) type Digest = ::crc::Digest<'static, u32, Table>;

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
