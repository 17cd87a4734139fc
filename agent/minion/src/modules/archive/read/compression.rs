//! Tells how a tar file is compressed, and decodes it.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek},
};

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use lzma_rust2::{LzmaReader, XzReader};

/// The most memory that an xz or lzma stream may ask for. `xz -9` needs 65 MiB.
pub(super) const MAX_DECODER_MEMORY: u32 = 256 << 20;

/// Where a tar header has the word that marks it.
const TAR_MARK_AT: usize = 257;
const TAR_MARK: &[u8] = b"ustar";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::modules::archive) enum Compression {
    None,
    Gzip,
    Bzip2,
    Xz,
    Lzma,
    /// Only the program of this name can decode it.
    Program(&'static str),
}

/// The bytes that each kind starts with.
const SIGNATURES: [(&[u8], Compression); 8] = [
    (GZIP, Compression::Gzip),
    (BZIP2, Compression::Bzip2),
    (b"\xfd7zXZ\0", Compression::Xz),
    (b"\x5d\0", Compression::Lzma),
    (b"\x28\xb5\x2f\xfd", Compression::Program("zstd")),
    (b"LZIP", Compression::Program("lzip")),
    (b"\x89LZO", Compression::Program("lzop")),
    (b"\x1f\x9d", Compression::Program("gzip")),
];
const GZIP: &[u8] = b"\x1f\x8b";
const BZIP2: &[u8] = b"BZh";

impl Compression {
    /// Goes by the file's first bytes, as tar and Salt do, and leaves it at its start.
    pub(in crate::modules::archive) fn of(mut file: &File) -> io::Result<Self> {
        let mut start = Vec::new();
        file.rewind()?;
        file.take((TAR_MARK_AT + TAR_MARK.len()) as u64).read_to_end(&mut start)?;
        file.rewind()?;
        let is_plain = start.get(TAR_MARK_AT..) == Some(TAR_MARK);
        let found = SIGNATURES.iter().find(|(first, _)| !is_plain && start.starts_with(first));
        Ok(found.map_or(Self::None, |(_, compression)| *compression))
    }

    /// Whether the option that asks for this kind lets tar read the other.
    pub(in crate::modules::archive) fn can_read(self, other: Self) -> bool {
        let decoder = |kind| match kind {
            Self::Lzma => Self::Xz,
            Self::Program("gzip") => Self::Gzip,
            kind => kind,
        };
        decoder(self) == decoder(other)
    }

    pub(super) fn decoder(self, file: &File) -> io::Result<Box<dyn Read + '_>> {
        let (input, max_kib) = (BufReader::new(file), MAX_DECODER_MEMORY >> 10);
        Ok(match self {
            Self::None | Self::Program(_) => Box::new(input),
            Self::Gzip => {
                Box::new(Members::new(input, GZIP, GzDecoder::new, GzDecoder::into_inner))
            }
            Self::Bzip2 => {
                Box::new(Members::new(input, BZIP2, BzDecoder::new, BzDecoder::into_inner))
            }
            Self::Xz => Box::new(XzReader::new_mem_limit(input, true, max_kib)),
            Self::Lzma => Box::new(LzmaReader::new_mem_limit(input, max_kib, None)?),
        })
    }
}

/// Decodes compressed files that were joined, as `pigz` and `pbzip2` write them. The crates' own
/// readers for that fail at padding after the last one, which tapes and some packers leave.
struct Members<R, D> {
    decoder: Option<D>,
    signature: &'static [u8],
    open: fn(R) -> D,
    close: fn(D) -> R,
}

impl<R, D> Members<R, D> {
    fn new(input: R, signature: &'static [u8], open: fn(R) -> D, close: fn(D) -> R) -> Self {
        Self { decoder: Some(open(input)), signature, open, close }
    }
}

impl<R: BufRead, D: Read> Read for Members<R, D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut decoder) = self.decoder.take() {
            let count = decoder.read(buffer);
            if !matches!(count, Ok(0)) || buffer.is_empty() {
                self.decoder = Some(decoder);
                return count;
            }
            let mut input = (self.close)(decoder);
            if input.fill_buf()?.first() == self.signature.first() {
                self.decoder = Some((self.open)(input));
            }
        }
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_stream_that_asks_for_too_much_memory_is_refused() {
        let opens = |dictionary: u32| {
            let mut file = tempfile::tempfile().unwrap();
            let header = [&[0x5d][..], &dictionary.to_le_bytes(), &[0xff; 8], &[0; 16]].concat();
            file.write_all(&header).unwrap();
            Compression::of(&file).unwrap().decoder(&file).is_ok()
        };
        // The decoder's own tables count too.
        assert!(opens(MAX_DECODER_MEMORY - (1 << 20)));
        assert!(!opens(MAX_DECODER_MEMORY));
    }
}
