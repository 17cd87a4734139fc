//! An encoding that a file is read in and saved in.

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

use super::{Error, MARK, code_page::CodePage, strictly};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf16Le,
    Utf16Be,
    Utf32Le,
    Utf32Be,
    Ascii,
    /// Each byte is one character, so a file in any code page survives an edit.
    Latin1,
    Page(&'static CodePage),
}

impl Encoding {
    /// Looks an encoding up by Python's name, and tells whether that name writes a byte-order mark.
    pub fn named(name: &str) -> Result<(Self, bool), Error> {
        Ok(match name.to_ascii_lowercase().replace(['-', '_', ' '], "").as_str() {
            "utf8" | "u8" | "utf" | "cp65001" => (Self::Utf8, false),
            "utf8sig" => (Self::Utf8, true),
            "utf16" | "u16" => (Self::Utf16Le, true),
            "utf16le" => (Self::Utf16Le, false),
            "utf16be" => (Self::Utf16Be, false),
            "utf32" | "u32" => (Self::Utf32Le, true),
            "utf32le" => (Self::Utf32Le, false),
            "utf32be" => (Self::Utf32Be, false),
            "ascii" | "usascii" => (Self::Ascii, false),
            "latin1" | "latin" | "l1" | "iso88591" => (Self::Latin1, false),
            other => match CodePage::named(other) {
                Some(page) => (Self::Page(page), false),
                None => return Err(Error::UnknownName(name.into())),
            },
        })
    }

    /// The encoding that the byte-order mark at the start of `bytes` names.
    pub fn marked(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0xef, 0xbb, 0xbf, ..] => Some(Self::Utf8),
            [0xff, 0xfe, 0, 0, ..] => Some(Self::Utf32Le),
            [0, 0, 0xfe, 0xff, ..] => Some(Self::Utf32Be),
            [0xff, 0xfe, ..] => Some(Self::Utf16Le),
            [0xfe, 0xff, ..] => Some(Self::Utf16Be),
            _ => None,
        }
    }

    /// The encoding in which to edit a file: UTF-16 or UTF-32 if it is marked so, UTF-8 if it is
    /// valid, and otherwise Latin-1, which loses no byte.
    pub fn of(bytes: &[u8]) -> Self {
        match Self::marked(bytes) {
            Some(marked) if marked != Self::Utf8 => marked,
            _ if str::from_utf8(bytes).is_ok() => Self::Utf8,
            _ => Self::Latin1,
        }
    }

    /// Decodes `bytes` and keeps any [`MARK`]. `None` if they are malformed.
    pub fn decode(self, bytes: &[u8]) -> Option<String> {
        // `encoding_rs` does not know UTF-32.
        let utf32 = |number: fn([u8; 4]) -> u32| match bytes.as_chunks() {
            (units, []) => units.iter().map(|unit| char::from_u32(number(*unit))).collect(),
            _ => None,
        };
        let text = match self {
            Self::Utf8 => strictly(UTF_8, bytes),
            Self::Utf16Le => strictly(UTF_16LE, bytes),
            Self::Utf16Be => strictly(UTF_16BE, bytes),
            Self::Utf32Le => return utf32(u32::from_le_bytes),
            Self::Utf32Be => return utf32(u32::from_be_bytes),
            Self::Ascii => strictly(UTF_8, bytes).filter(|text| text.is_ascii()),
            Self::Latin1 => Some(encoding_rs::mem::decode_latin1(bytes)),
            Self::Page(page) => strictly(page.table(), bytes),
        };
        text.map(Into::into)
    }

    /// Decodes `bytes` in the encoding that [`of`](Self::of) finds. `None` if they are malformed or
    /// hold a NUL, which is the sign of a binary file.
    pub fn guess(bytes: &[u8]) -> Option<String> {
        Self::of(bytes).decode(bytes).filter(|text| !text.contains('\0'))
    }

    pub fn encode(self, text: &str, with_mark: bool) -> Result<Vec<u8>, Error> {
        self.encode_handling(text, with_mark, "strict")
    }

    /// `handler` is Python's name for what becomes of a character that the encoding lacks.
    pub fn encode_handling(
        self,
        text: &str,
        with_mark: bool,
        handler: &str,
    ) -> Result<Vec<u8>, Error> {
        let is_exact = !matches!(self, Self::Page(page) if !page.is_exact());
        if !is_exact && handler != "strict" {
            return Err(Error::UnknownHandler(handler.into()));
        }
        let mut out = Vec::with_capacity(text.len());
        for character in with_mark.then_some(MARK).into_iter().chain(text.chars()) {
            if self.push(character, &mut out) {
                continue;
            } else if !is_exact {
                return Err(Error::UnknownCharacter(character));
            }
            // Every encoding that can lack a character writes ASCII as it is.
            out.extend(substitute(character, handler)?.bytes());
        }
        Ok(out)
    }

    /// Adds the character's bytes to `out`, or returns false if the encoding lacks it.
    fn push(self, character: char, out: &mut Vec<u8>) -> bool {
        let (code, mut units) = (u32::from(character), [0; 2]);
        let units = character.encode_utf16(&mut units).iter();
        match self {
            Self::Utf8 => out.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            Self::Utf16Le => out.extend(units.flat_map(|unit| unit.to_le_bytes())),
            Self::Utf16Be => out.extend(units.flat_map(|unit| unit.to_be_bytes())),
            Self::Utf32Le => out.extend(code.to_le_bytes()),
            Self::Utf32Be => out.extend(code.to_be_bytes()),
            _ if character.is_ascii() => out.push(code as u8),
            Self::Latin1 if code <= 0xff => out.push(code as u8),
            Self::Ascii | Self::Latin1 => return false,
            // The condition keeps the encoders out of a build that has no code pages.
            Self::Page(page) => return cfg!(feature = "code-pages") && page.push(character, out),
        }
        true
    }
}

fn substitute(character: char, handler: &str) -> Result<String, Error> {
    Ok(match (handler, u32::from(character)) {
        ("ignore", _) => String::new(),
        ("replace", _) => "?".into(),
        ("xmlcharrefreplace", code) => format!("&#{code};"),
        ("backslashreplace", code @ ..=0xff) => format!("\\x{code:02x}"),
        ("backslashreplace", code @ ..=0xffff) => format!("\\u{code:04x}"),
        ("backslashreplace", code) => format!("\\U{code:08x}"),
        ("strict" | "surrogateescape" | "surrogatepass", _) => {
            return Err(Error::CannotHold(character));
        }
        _ => return Err(Error::UnknownHandler(handler.into())),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edited_file_is_written_back_byte_for_byte() {
        let code_page = Vec::from_iter(1..=0xff);
        let marked: [&[u8]; 4] =
            [b"\xef\xbb\xbfa", b"\xff\xfe=\xd8\0\xde", b"\xfe\xff\0a", b"\xff\xfe\0\0a\0\0\0"];
        for bytes in marked.into_iter().chain([&code_page[..]]) {
            let text = Encoding::guess(bytes).unwrap();
            let body = text.trim_start_matches(MARK);
            assert_eq!(Encoding::of(bytes).encode(body, body != text).unwrap(), bytes);
        }
        assert_eq!([&b"a\0"[..], b"\xff\xfea"].map(Encoding::guess), [None, None]);
    }

    #[test]
    fn text_is_encoded_as_python_does_or_refused() {
        let encode = |name, text, handler| {
            let (encoding, with_mark) = Encoding::named(name)?;
            encoding.encode_handling(text, with_mark, handler)
        };
        let written: [(_, _, _, &[u8]); 7] = [
            ("cp1252", "€ä", "strict", b"\x80\xe4"),
            ("Windows-1252", "\u{81}ж", "replace", b"??"),
            ("koi8_r", "жä", "ignore", b"\xd6"),
            ("ascii", "ä€😀", "backslashreplace", br"\xe4\u20ac\U0001f600"),
            ("latin-1", "ä€", "xmlcharrefreplace", b"\xe4&#8364;"),
            ("cp932", "あ", "strict", b"\x82\xa0"),
            ("utf-32", "a", "unused", b"\xff\xfe\0\0a\0\0\0"),
        ];
        for (name, text, handler, bytes) in written {
            assert_eq!(encode(name, text, handler).unwrap(), bytes, "{name}");
        }
        assert_eq!(encode("latin1", "€", "strict"), Err(Error::CannotHold('€')));
        let refused =
            [("cp437", "a", "strict"), ("ascii", "ä", "namereplace"), ("cp932", "ⅰ", "strict")];
        for (name, text, handler) in refused {
            assert!(encode(name, text, handler).unwrap_err().is_unsupported(), "{name}");
        }
    }
}
