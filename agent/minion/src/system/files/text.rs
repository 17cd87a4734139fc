//! A text file as it was saved, so that an edit can put it back the same way.

use std::path::Path;

use crate::system::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Encoding {
    #[default]
    Utf8,
    Utf16Le,
    Utf16Be,
    /// A byte to a character. Any code page survives this, and new text is written as Latin-1.
    Latin1,
}

const MARK: char = '\u{feff}';

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Text {
    /// With no byte-order mark, and with `\n` for `\r\n` if every line ends so.
    pub body: String,
    encoding: Encoding,
    has_mark: bool,
    pub is_crlf: bool,
}

impl Encoding {
    /// By Python's name, and whether that writes a byte-order mark.
    pub(crate) fn named(name: &str) -> Result<(Self, bool)> {
        Ok(match name.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" => (Self::Utf8, false),
            "utf8sig" => (Self::Utf8, true),
            "utf16" => (Self::Utf16Le, true),
            "utf16le" => (Self::Utf16Le, false),
            "utf16be" => (Self::Utf16Be, false),
            "latin1" | "iso88591" => (Self::Latin1, false),
            _ => return Err(format!("The encoding '{name}' is not supported by Skosh").into()),
        })
    }

    fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0xff, 0xfe, ..] => Self::Utf16Le,
            [0xfe, 0xff, ..] => Self::Utf16Be,
            _ if str::from_utf8(bytes).is_ok() => Self::Utf8,
            _ => Self::Latin1,
        }
    }

    /// `None` for bytes that are not text.
    fn decode(self, bytes: &[u8]) -> Option<String> {
        let wide = |unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
            (pairs, []) => char::decode_utf16(pairs.iter().copied().map(unit))
                .map(|letter| letter.ok())
                .collect(),
            _ => None,
        };
        let text: Option<String> = match self {
            Self::Utf8 => str::from_utf8(bytes).ok().map(Into::into),
            Self::Utf16Le => wide(u16::from_le_bytes),
            Self::Utf16Be => wide(u16::from_be_bytes),
            Self::Latin1 => Some(bytes.iter().copied().map(char::from).collect()),
        };
        text.filter(|text| !text.contains('\0'))
    }

    /// With the line ends and the mark as they are. `None` for bytes that are not text.
    pub(crate) fn guess(bytes: &[u8]) -> Option<String> {
        Self::of(bytes).decode(bytes)
    }

    pub(crate) fn encode(self, text: &str, with_mark: bool) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(text.len());
        for letter in with_mark.then_some(MARK).into_iter().chain(text.chars()) {
            match self {
                Self::Utf8 => bytes.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes()),
                Self::Latin1 => bytes.push(letter.try_into().map_err(|_| {
                    format!("The file is not in Unicode, and cannot hold the character '{letter}'")
                })?),
                _ => letter.encode_utf16(&mut [0; 2]).iter().for_each(|unit| {
                    let unit = if self == Self::Utf16Be { unit.swap_bytes() } else { *unit };
                    bytes.extend_from_slice(&unit.to_le_bytes());
                }),
            }
        }
        Ok(bytes)
    }
}

impl Text {
    /// A file that does not exist is empty. The encoding is found out unless it is given.
    pub(crate) fn read(path: &Path, encoding: Option<Encoding>) -> Result<Self> {
        let bytes = if path.exists() { super::read(path)? } else { Vec::new() };
        Ok(Self::decode(&bytes, encoding)
            .ok_or_else(|| format!("{} is not a text file", path.display()))?)
    }

    fn decode(bytes: &[u8], given: Option<Encoding>) -> Option<Self> {
        let found = Encoding::of(bytes);
        let encoding = given.filter(|_| found != Encoding::Utf16Be).unwrap_or(found);
        let text = encoding.decode(bytes)?;
        let body = text.strip_prefix(MARK).unwrap_or(&text);
        let (ends, pairs) = (body.matches('\n').count(), body.matches("\r\n").count());
        let is_crlf = if ends == 0 { cfg!(windows) } else { ends == pairs };
        let has_mark = body.len() < text.len();
        let body = if is_crlf { body.replace("\r\n", "\n") } else { body.into() };
        Some(Self { body, encoding, has_mark, is_crlf })
    }

    /// A body with the line ends that the file has.
    pub(crate) fn with_line_ends(&self, body: &str) -> String {
        if self.is_crlf { body.replace('\n', "\r\n") } else { body.into() }
    }

    /// Replaces the file with `body`, saved as this text was.
    pub(crate) fn write(&self, path: &Path, body: &str) -> Result<()> {
        super::write(path, &self.encoding.encode(&self.with_line_ends(body), self.has_mark)?)
    }
}
