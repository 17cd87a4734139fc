//! What an archive held, kept in the state folder so that later runs need not fetch it.
//!
//! A note that is missing or cannot be read costs a download. It also costs `source_hash_update`
//! its memory, as an emptied cache does in Salt.
//!
//! ```text
//! archives/HASH   [version = 2, [digest, ...], tracked digest or nil, is unfinished, [[type, name], ...]]
//!                 [version = 1, digest, [name, ...]]
//! ```

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use skosh_data::value::Value;
use skosh_host::durable;

use super::listing::{Item, Listing, Type};
use crate::{job::arguments::text, system::files};

const VERSION: i64 = 2;
/// The most notes that are kept. At the limit they are all dropped.
const MAX_NOTES: usize = 256;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Note {
    /// Digests of the archive that was listed, in hexadecimal. Its SHA-256 comes first.
    pub digests: Vec<String>,
    /// A digest of the archive as the last run with `source_hash_update` found it.
    pub tracked: Option<String>,
    /// An extraction began and did not end, so that files which exist may be old ones.
    pub is_unfinished: bool,
    pub listing: Listing,
}

impl Note {
    /// Where the note is for a state with this name, source and options.
    pub(super) fn path(state_dir: &Path, key: [&str; 3]) -> PathBuf {
        let hash = files::hash::sha256(key.join("\n").as_bytes());
        state_dir.join("archives").join(hex::encode(&hash[..16]))
    }

    pub(super) fn read(path: &Path) -> Option<Self> {
        Self::decode(&fs::read(path).ok()?)
    }

    pub(super) fn write(&self, path: &Path) -> io::Result<()> {
        let folder = files::parent(path);
        if !path.exists() && fs::read_dir(folder).is_ok_and(|notes| notes.count() >= MAX_NOTES) {
            fs::remove_dir_all(folder)?;
        }
        durable::make_private_dir(folder)?;
        durable::write(path, self.encode())
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        match Value::decode(bytes).ok()?.as_list()? {
            [Value::Int(1), digest, Value::List(names)] => {
                let item = |name| Item { kind: Type::Unknown, name: text(name).into() };
                Some(Self {
                    digests: vec![text(digest)],
                    tracked: Some(text(digest)).filter(|digest| !digest.is_empty()),
                    is_unfinished: false,
                    listing: Listing(names.iter().map(item).collect()),
                })
            }
            [Value::Int(VERSION), digests, tracked, is_unfinished, items] => Some(Self {
                digests: digests.as_list()?.iter().map(text).collect(),
                tracked: tracked.as_str().map(Into::into),
                is_unfinished: is_unfinished.as_bool()?,
                listing: Listing(items.as_list()?.iter().map(decode_item).collect::<Option<_>>()?),
            }),
            _ => None,
        }
    }

    fn encode(&self) -> Vec<u8> {
        let item = |Item { kind, name }: &Item| {
            Value::List(vec![(*kind as i64).into(), Value::Bytes(name.clone())])
        };
        let fields = vec![
            VERSION.into(),
            self.digests.iter().map(String::as_str).collect(),
            self.tracked.as_deref().into(),
            self.is_unfinished.into(),
            self.listing.0.iter().map(item).collect(),
        ];
        Value::List(fields).encode()
    }
}

fn decode_item(item: &Value) -> Option<Item> {
    let [Value::Int(number), Value::Bytes(name)] = item.as_list()? else { return None };
    let types = [Type::Folder, Type::File, Type::Link, Type::Unknown];
    Some(Item { kind: types.into_iter().find(|kind| *kind as i64 == *number)?, name: name.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn note(items: &[(Type, &[u8])]) -> Note {
        let items = items.iter().map(|&(kind, name)| Item { kind, name: name.into() });
        let (digests, tracked) = (vec!["ab".into()], Some("ab".into()));
        Note { digests, tracked, is_unfinished: false, listing: Listing(items.collect()) }
    }

    #[test]
    fn the_sample_of_each_version_opens() {
        let first = include_bytes!("../../../samples/archive-note-v1.bin");
        let wanted = note(&[(Type::Unknown, b"app"), (Type::Unknown, b"app/tool")]);
        assert_eq!(Note::decode(first), Some(wanted));

        let second = include_bytes!("../../../samples/archive-note-v2.bin");
        let wanted =
            note(&[(Type::Folder, b"app"), (Type::File, b"app/\xe9"), (Type::Link, b"app/l")]);
        assert_eq!(wanted.encode(), second);
        assert_eq!(Note::decode(second), Some(wanted));
    }

    #[test]
    fn all_notes_are_dropped_at_the_limit() {
        let dir = tempfile::tempdir().unwrap();
        let folder = dir.path().join("archives");
        let count_after = |name: &str| {
            Note::default().write(&folder.join(name)).unwrap();
            fs::read_dir(&folder).unwrap().count()
        };
        assert_eq!(count_after("first"), 1);
        (2..MAX_NOTES).for_each(|number| fs::write(folder.join(number.to_string()), "").unwrap());
        assert_eq!(["last", "first", "another"].map(count_after), [MAX_NOTES, MAX_NOTES, 1]);
    }
}
