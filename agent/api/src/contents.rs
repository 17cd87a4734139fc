//! How the `contents` of `file.managed` become a file's bytes. The minion does this, unless they
//! are a template, are for a code page or are given as bytes. Then the master does, and sends the
//! finished bytes.

use skosh_data::{
    encoding::{self, Encoding},
    output::{is_truthy, python_str},
    text::split_lines,
    value::Value,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "'contents' value would result in empty contents. Set allow_empty to True to allow the \
         managed file to be empty."
    )]
    Empty,
    #[error(
        "Contents specified by contents/contents_pillar/contents_grains is not a string or list of \
         strings, and is not binary data. SLS is likely malformed."
    )]
    NoLines,
    /// Salt writes the name of a Python class into the file. Nearly always the quotes were forgotten.
    #[error("A map is not supported by Skosh as a file's text: quote a line that has a colon")]
    Map,
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub may_be_empty: bool,
    pub ends_in_newline: bool,
    pub is_windows: bool,
}

impl Layout {
    /// The lines of a value, or of each item of a list, with the system's line ends.
    pub fn text(self, contents: &Value) -> Result<String, Error> {
        let parts = match contents {
            empty if !is_truthy(empty) && !self.may_be_empty => return Err(Error::Empty),
            Value::List(items) if items.is_empty() => return Err(Error::NoLines),
            Value::List(items) => items,
            one => std::slice::from_ref(one),
        };
        let mut text = String::new();
        for part in parts {
            for line in split_lines(&text_of(part)?) {
                text.extend([line, if self.is_windows { "\r\n" } else { "\n" }]);
            }
        }
        if !self.ends_in_newline {
            text.truncate(text.trim_end_matches(['\r', '\n']).len());
        }
        Ok(text)
    }
}

/// A value, or one item of a list, as text for a file.
pub fn text_of(value: &Value) -> Result<String, Error> {
    if value.as_map().is_some() { Err(Error::Map) } else { Ok(python_str(value)) }
}

/// The encoding that the argument `encoding` names, and whether it writes a byte-order mark.
pub fn encoding(name: &Value) -> Result<(Encoding, bool), encoding::Error> {
    if is_truthy(name) { Encoding::named(&python_str(name)) } else { Ok(Default::default()) }
}

/// Encodes by the arguments `encoding` and `encoding_errors`.
pub fn encode(text: &str, name: &Value, errors: &Value) -> Result<Vec<u8>, encoding::Error> {
    let (encoding, with_mark) = encoding(name)?;
    encoding.encode_handling(text, with_mark, errors.as_str().unwrap_or("strict"))
}
