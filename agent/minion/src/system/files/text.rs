//! A text file as it was saved, so that an edit can put it back the same way.

use std::path::Path;

pub(crate) use skosh_data::encoding::Encoding;
use skosh_data::encoding::MARK;

use crate::system::Result;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Text {
    /// The text has no byte-order mark, and has `\n` for `\r\n` if every line ends so.
    pub body: String,
    encoding: Encoding,
    has_mark: bool,
    pub is_crlf: bool,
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
