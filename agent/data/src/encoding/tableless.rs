//! Decodes for a build without the feature `code-pages`. Any decoder of `encoding_rs` would bring in
//! the tables of all, which take 180 kB on a router.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Windows-1252 from 0x80 to 0x9f. The rest of it is Latin-1.
const WESTERN: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

/// `encoding` is UTF-8, UTF-16, or else the Windows-1252 of a settings file.
pub(super) fn strictly<'a>(encoding: &'static Encoding, bytes: &'a [u8]) -> Option<Cow<'a, str>> {
    if encoding == UTF_8 {
        return str::from_utf8(bytes).ok().map(Cow::Borrowed);
    } else if encoding != UTF_16LE && encoding != UTF_16BE {
        let special = |byte: u8| WESTERN.chars().nth(byte.checked_sub(0x80)?.into());
        return Some(bytes.iter().map(|byte| special(*byte).unwrap_or((*byte).into())).collect());
    }
    let unit = if encoding == UTF_16LE { u16::from_le_bytes } else { u16::from_be_bytes };
    let (units, []) = bytes.as_chunks() else { return None };
    char::decode_utf16(units.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
}

#[test]
fn it_decodes_as_encoding_rs_does() {
    let every_byte = Vec::from_iter(0..=0xff);
    let samples: [&[u8]; 5] =
        [&every_byte, b"a\0=\xd8\0\xde", b"\xd8=\xde\0", "é".as_bytes(), b"a"];
    for encoding in [UTF_8, UTF_16BE, UTF_16LE, encoding_rs::WINDOWS_1252] {
        for bytes in samples {
            let expected = encoding.decode_without_bom_handling_and_without_replacement(bytes);
            assert_eq!(strictly(encoding, bytes), expected, "{encoding:?} {bytes:?}");
        }
    }
}
