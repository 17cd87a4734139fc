//! A text file as it was saved, so that an edit can put it back the same way.

use std::{borrow::Cow, path::Path};

pub(crate) use skosh_data::encoding::Encoding;
use skosh_data::encoding::MARK;

use crate::system::Result;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Text {
    /// The text has no byte-order mark, and has `\n` for `\r\n` if every line ends so.
    pub body: String,
    pub encoding: Encoding,
    has_mark: bool,
    pub is_crlf: bool,
}

impl Text {
    /// A file that does not exist is empty. The encoding is found out unless it is given.
    pub(crate) fn read(path: &Path, encoding: Option<Encoding>) -> Result<Self> {
        let bytes = if path.exists() { super::read(path)? } else { Vec::new() };
        Self::decode(&bytes, encoding, path)
    }

    /// `path` is for messages.
    pub(crate) fn decode(bytes: &[u8], given: Option<Encoding>, path: &Path) -> Result<Self> {
        use Encoding::{Utf16Be, Utf16Le, Utf32Be, Utf32Le};
        let encoding = match (given, Encoding::of(bytes)) {
            // Python's `utf-16` and `utf-32` take the byte order from the mark.
            (None, found) | (Some(Utf16Le), found @ Utf16Be) | (Some(Utf32Le), found @ Utf32Be) => {
                found
            }
            (Some(given), _) => given,
        };
        let text = encoding.decode(bytes).filter(|text| given.is_some() || !text.contains('\0'));
        let text = text.ok_or_else(|| match given {
            Some(_) => format!("{} is not in the given encoding", path.display()),
            None => format!("{} is not a text file", path.display()),
        })?;
        let body = text.strip_prefix(MARK).unwrap_or(&text);
        let (ends, pairs) = (body.matches('\n').count(), body.matches("\r\n").count());
        let is_crlf = if ends == 0 { cfg!(windows) } else { ends == pairs };
        let has_mark = body.len() < text.len();
        let body = if is_crlf { body.replace("\r\n", "\n") } else { body.into() };
        Ok(Self { body, encoding, has_mark, is_crlf })
    }

    /// A body with the line ends that the file has.
    pub(crate) fn with_line_ends<'a>(&self, body: &'a str) -> Cow<'a, str> {
        if self.is_crlf { body.replace('\n', "\r\n").into() } else { body.into() }
    }

    /// Makes the saved text begin with a byte-order mark.
    pub(crate) fn add_mark(&mut self) {
        self.has_mark = true;
    }

    /// The bytes of `body`, saved as this text was.
    pub(crate) fn encode(&self, body: &str) -> Result<Vec<u8>> {
        Ok(self.encoding.encode(&self.with_line_ends(body), self.has_mark)?)
    }

    /// Replaces the file with `body`, saved as this text was.
    pub(crate) fn write(&self, path: &Path, body: &str) -> Result<()> {
        super::write(path, &self.encode(body)?)
    }
}
