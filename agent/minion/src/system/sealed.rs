//! The shape of the minion's small files of data, each of which is replaced as a whole.
//!
//! ```text
//! head (four letters, and a version of 1 byte) | a MessagePack value | the first 8 bytes of the SHA-256 of all that
//! ```

use std::{fs, io, path::Path};

use skosh_core::wire::Digest;
use skosh_data::value::Value;

pub(crate) type Head = &'static [u8; 5];

pub(crate) fn encode(head: Head, value: &Value) -> Vec<u8> {
    let mut bytes = head.to_vec();
    value.encode_into(&mut bytes);
    bytes.extend(Digest::of(&[&bytes]).0);
    bytes
}

/// `None` if the bytes are damaged, or of another kind or version.
pub(crate) fn decode(head: Head, bytes: &[u8]) -> Option<Value> {
    let (content, digest) = bytes.split_last_chunk()?;
    (Digest::of(&[content]).0 == *digest).then_some(())?;
    Value::decode(content.strip_prefix(head)?).ok()
}

/// Gives nil for a file that is missing, and `InvalidData` for one that is damaged. It may block.
pub(crate) fn read(head: Head, path: &Path) -> io::Result<Value> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Value::Nil),
        bytes => decode(head, &bytes?)
            .ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "it is damaged")),
    }
}

/// Removes the file for nil. It may block.
pub(crate) fn write(head: Head, path: &Path, value: &Value) -> io::Result<()> {
    if *value != Value::Nil {
        return skosh_host::durable::write(path, encode(head, value));
    }
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.and_then(|()| skosh_host::durable::sync_folder_of(path)),
    }
}

/// The whole number under `key`, or 0.
pub(crate) fn number(fields: &Value, key: &str) -> i64 {
    fields.get(key).and_then(Value::as_int).unwrap_or(0)
}
