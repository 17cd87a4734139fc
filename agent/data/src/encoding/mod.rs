//! Bytes to text and back. `encoding_rs` recognises the byte-order marks and does the decoding.
//!
//! | For | Use |
//! |---|---|
//! | A file that is only read, such as an SLS | [`decode`] |
//! | A settings file | [`decode_settings`] |
//! | A file that is edited, and saved as it was | [`Encoding`] |
//! | A Windows program's output | [`decode_marked_utf16le`] |

mod code_page;
mod named;
#[cfg(any(test, not(feature = "code-pages")))]
mod tableless;

use std::borrow::Cow;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

#[cfg(not(feature = "code-pages"))]
use self::tableless::strictly;
pub use self::{code_page::CodePage, named::Encoding};

/// The byte-order mark, once it is decoded.
pub const MARK: char = '\u{feff}';

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("line {line}: the text is not UTF-8")]
    NotUtf8 { line: usize },
    #[error("it is neither UTF-8 nor whole UTF-16; save it as UTF-8")]
    NotUtf16,
    #[error("The encoding '{0}' is not supported by Skosh")]
    UnknownName(String),
    #[error("The encoding_errors '{0}' is not supported by Skosh with this encoding")]
    UnknownHandler(String),
    #[error("The character '{0}' is not supported by Skosh in this encoding")]
    UnknownCharacter(char),
    #[error("The file's encoding cannot hold the character '{0}'")]
    CannotHold(char),
}

impl Error {
    /// Whether Python could do what was asked.
    pub fn is_unsupported(&self) -> bool {
        matches!(self, Self::UnknownName(_) | Self::UnknownHandler(_) | Self::UnknownCharacter(_))
    }
}

#[cfg(feature = "code-pages")]
fn strictly<'a>(encoding: &'static encoding_rs::Encoding, bytes: &'a [u8]) -> Option<Cow<'a, str>> {
    encoding.decode_without_bom_handling_and_without_replacement(bytes)
}

/// Drops half a UTF-16 unit from the end.
fn whole_units(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len() & !1]
}

/// Decodes UTF-8, or the encoding that a byte-order mark names. The mark is removed.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    let (encoding, mark_len) = encoding_rs::Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let bytes = &bytes[mark_len..];
    if encoding != UTF_8 {
        return strictly(encoding, whole_units(bytes)).ok_or(Error::NotUtf16);
    }
    strictly(encoding, bytes).ok_or_else(|| {
        let valid = &bytes[..encoding_rs::Encoding::utf8_valid_up_to(bytes)];
        Error::NotUtf8 { line: 1 + valid.iter().filter(|&&byte| byte == b'\n').count() }
    })
}

/// Decodes `bytes` if they begin with the mark of UTF-16LE. Malformed units become U+FFFD.
pub fn decode_marked_utf16le(bytes: &[u8]) -> Option<String> {
    encoding_rs::Encoding::for_bom(bytes).filter(|(marked, _)| *marked == UTF_16LE)?;
    Some(UTF_16LE.decode_with_bom_removal(whole_units(bytes)).0.into_owned())
}

#[derive(Debug, PartialEq, Eq)]
pub struct SettingsText {
    /// Its lines end in `\n`, and it has no byte-order marks.
    pub text: String,
    /// The first line where something other than a comment was read as Windows-1252.
    pub guessed_line: Option<usize>,
}

/// Decodes a settings file however an editor saved it, since a minion that cannot read its settings
/// is out of reach. This is the only decoder with fallbacks.
pub fn decode_settings(bytes: &[u8]) -> Result<SettingsText, Error> {
    let encoding = match bytes {
        // These are the marks of UTF-32.
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => return Err(Error::NotUtf16),
        // UTF-16 without a mark shows in the zero bytes of its first two characters.
        [1..=0xff, 0, 1..=0xff, 0, ..] => UTF_16LE,
        [0, 1..=0xff, 0, 1..=0xff, ..] => UTF_16BE,
        _ => encoding_rs::Encoding::for_bom(bytes).map_or(UTF_8, |(marked, _)| marked),
    };
    let from_utf16 = (encoding != UTF_8).then(|| strictly(encoding, bytes).ok_or(Error::NotUtf16));
    let from_utf16 = from_utf16.transpose()?;
    let bytes = from_utf16.as_deref().map_or(bytes, str::as_bytes);

    let (mut text, mut guessed_line) = (String::with_capacity(bytes.len()), None);
    for (index, mut line) in lines(bytes).enumerate() {
        // Joining files with `cat` or `copy` leaves marks at the start of later lines.
        while let Some(rest) = line.strip_prefix("\u{feff}".as_bytes()) {
            line = rest;
        }
        match str::from_utf8(line) {
            Ok(line) => text.push_str(line),
            Err(error) => {
                if !has_comment(&line[..error.valid_up_to()]) {
                    guessed_line.get_or_insert(index + 1);
                }
                // The five unassigned bytes decode to control characters, which YAML refuses even
                // in a comment. They are common in other code pages.
                let line = strictly(WINDOWS_1252, line).unwrap_or_default();
                text.push_str(&line.replace(|c| matches!(c, '\u{80}'..='\u{9f}'), "\u{fffd}"));
            }
        }
        text.push('\n');
    }
    // DOS ends a file with Ctrl-Z, and some writers pad it with NULs. A file of only NULs is left
    // as it is, so that the caller can report the damage.
    let kept = text[..text.len() - 1].trim_end_matches(['\0', '\x1a']).len();
    if kept > 0 || !text.starts_with('\0') {
        text.truncate(kept);
    }
    Ok(SettingsText { text, guessed_line })
}

/// Splits at LF, CRLF, a lone CR, and the CRCRLF of a file that was converted twice.
fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == b'\n').flat_map(|mut line| {
        while let Some(rest) = line.strip_suffix(b"\r") {
            line = rest;
        }
        line.split(|&byte| byte == b'\r')
    })
}

fn has_comment(line: &[u8]) -> bool {
    line.starts_with(b"#") || line.windows(2).any(|pair| matches!(pair, b" #" | b"\t#"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_names_the_encoding_and_is_removed() {
        for bytes in
            [&b"\xc3\xb6"[..], b"\xef\xbb\xbf\xc3\xb6", b"\xff\xfe\xf6\0", b"\xfe\xff\0\xf6"]
        {
            assert_eq!(decode(bytes), Ok("ö".into()), "{bytes:?}");
        }
        assert_eq!(decode(b"\xff\xfea\0\n"), Ok("a".into()));
        assert_eq!(decode(b"a\nb\n\xf6"), Err(Error::NotUtf8 { line: 3 }));
        assert_eq!(decode(b"\xff\xfe\0\xd8a\0"), Err(Error::NotUtf16));
        assert_eq!(decode_marked_utf16le(b"\xff\xfe\0\xd8a\0b").unwrap(), "\u{fffd}a");
        assert_eq!(decode_marked_utf16le(b"a\0"), None);
    }

    #[test]
    fn only_the_lines_of_settings_that_are_not_utf8_are_read_as_windows_1252() {
        let read = decode_settings(b"# \x81\x40\r\na: \xc3\xb6\rb: \x80").unwrap();
        assert_eq!(read.text, "# \u{fffd}@\na: ö\nb: €");
        assert_eq!(read.guessed_line, Some(3));
        for bytes in [&b"\xff\xfe\0\0a\0\0\0"[..], b"a\0b\0c"] {
            assert_eq!(decode_settings(bytes), Err(Error::NotUtf16));
        }
    }
}
