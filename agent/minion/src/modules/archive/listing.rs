//! What an archive holds, and how much of that the destination has.
//!
//! As in Salt, a listing heeds `--strip-components` and no other option. So an entry that is
//! excluded or renamed is always missing, and such a state needs `if_missing` to settle.

use std::{
    collections::BTreeSet,
    fs::File,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use super::{
    entry::{Entry, Kind},
    error::{Error, Result},
    name,
    options::{Format, Options},
    read,
};
use crate::{job::JobContext, system::files::At};

/// The most entries that an archive may have.
const MAX_MEMBERS: usize = 200_000;
/// The most bytes that their names may take together.
const MAX_NAME_BYTES: usize = 32 << 20;

/// The numbers are those of a stored note.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Type {
    Folder = 0,
    /// Anything that is neither a folder nor a link.
    File = 1,
    Link = 2,
    /// The first version of the note did not record types.
    Unknown = 3,
}

/// A name has no slash at either end.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Item {
    pub kind: Type,
    pub name: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Listing(pub BTreeSet<Item>);

/// How a destination differs from a listing.
#[derive(Default)]
pub(super) struct Survey<'a> {
    pub is_any_missing: bool,
    pub of_wrong_type: Vec<&'a Item>,
}

/// Counts entries and their names against the bounds.
#[derive(Default)]
struct Tally {
    members: usize,
    name_bytes: usize,
}

impl Tally {
    fn add(&mut self, name_length: usize) -> Result<()> {
        self.members += 1;
        self.name_bytes += name_length;
        if self.members > MAX_MEMBERS {
            return Err(Error::TooLarge { what: "entries", limit: MAX_MEMBERS });
        } else if self.name_bytes > MAX_NAME_BYTES {
            return Err(Error::TooLarge { what: "bytes of names", limit: MAX_NAME_BYTES });
        }
        Ok(())
    }
}

impl Item {
    pub(super) fn path(&self) -> Result<PathBuf> {
        name::relative(&self.name)
    }

    /// The name as Salt reports it, with a slash after a folder's.
    pub(super) fn shown(&self) -> String {
        name::shown(&self.name) + if self.kind == Type::Folder { "/" } else { "" }
    }

    fn first_part(&self) -> &[u8] {
        self.name.split(|byte| *byte == b'/').next().unwrap_or_default()
    }

    fn is_at_top(&self) -> bool {
        !self.name.contains(&b'/')
    }
}

impl Listing {
    /// Reads the whole archive, and fails if any entry is damaged or cannot be unpacked.
    pub(super) fn read(job: &JobContext, archive: &File, options: &Options) -> Result<Self> {
        let (mut listing, mut tally) = (Self::default(), Tally::default());
        read::each_entry(job, archive, options, &mut |entry, _| {
            tally.add(entry.name.len())?;
            options.place(&entry)?;
            listing.add(&entry, options)
        })?;
        Ok(listing)
    }

    fn add(&mut self, entry: &Entry, options: &Options) -> Result<()> {
        let Some(name) = name::stripped(&entry.name, options.strip_components) else {
            return Ok(());
        };
        name::relative(&name)?;
        let kind = match entry.kind {
            Kind::Folder => Type::Folder,
            Kind::Link(_) => Type::Link,
            _ => Type::File,
        };
        // Many zip files have no entries for their folders, so Salt adds each file's own.
        if let (Format::Zip, Type::File) = (options.format, kind)
            && let Some(slash) = name.iter().rposition(|byte| *byte == b'/')
        {
            self.0.insert(Item { kind: Type::Folder, name: name[..slash].into() });
        }
        self.0.insert(Item { kind, name });
        Ok(())
    }

    /// The folders and files at the top, by Salt's rule: a folder counts if it has an entry of its
    /// own, or if everything is in it.
    pub(super) fn top_level(&self) -> BTreeSet<Item> {
        let counts = |item: &&Item| item.is_at_top() && item.kind <= Type::File;
        let mut top = BTreeSet::new();
        top.extend(self.0.iter().filter(counts).cloned());
        let first = self.0.first().map(Item::first_part);
        let is_inside = |item: &Item| Some(item.first_part()) == first && !item.is_at_top();
        if self.0.iter().all(is_inside) {
            top.extend(first.map(|name| Item { kind: Type::Folder, name: name.into() }));
        }
        top
    }

    pub(super) fn has_one_top_folder_at_most(&self) -> bool {
        let top = self.top_level();
        top.len() <= 1 && top.iter().all(|item| item.kind == Type::Folder)
    }

    /// The first part of every name. For names that start with `./` it is the destination itself.
    pub(super) fn first_parts(&self) -> Result<BTreeSet<PathBuf>> {
        let mut parts = BTreeSet::new();
        for item in &self.0 {
            parts.insert(name::relative(item.first_part())?);
        }
        Ok(parts)
    }

    /// What the archive puts directly in the destination.
    pub(super) fn children(&self) -> Result<BTreeSet<PathBuf>> {
        let mut children = BTreeSet::new();
        for item in &self.0 {
            children.extend(item.path()?.iter().next().map(PathBuf::from));
        }
        Ok(children)
    }

    pub(super) fn survey(&self, root: &Path) -> Result<Survey<'_>> {
        let mut survey = Survey::default();
        for item in &self.0 {
            // The root's own path then ends in a slash, so a link in its place counts as a folder.
            let path = root.join(item.path()?);
            let found = match path.symlink_metadata() {
                Ok(about) if about.is_symlink() => Type::Link,
                Ok(about) if about.is_dir() => Type::Folder,
                Ok(_) => Type::File,
                // What is in a folder of the wrong type does not count a second time.
                Err(error) if error.kind() == ErrorKind::NotADirectory => {
                    survey.is_any_missing |= survey.of_wrong_type.is_empty();
                    continue;
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    survey.is_any_missing = true;
                    continue;
                }
                Err(error) => Err(error).at(&path)?,
            };
            if ![found, Type::Unknown].contains(&item.kind) {
                survey.of_wrong_type.push(item);
            }
        }
        Ok(survey)
    }
}

impl Survey<'_> {
    pub(super) fn is_whole(&self) -> bool {
        !self.is_any_missing && self.of_wrong_type.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_and_their_names_are_counted_up_to_the_limits() {
        let mut tally = Tally::default();
        (0..MAX_MEMBERS).for_each(|_| tally.add(1).unwrap());
        assert_eq!(tally.add(1).unwrap_err().to_string(), "The archive has over 200000 entries");
        let mut tally = Tally::default();
        tally.add(MAX_NAME_BYTES).unwrap();
        assert!(tally.add(1).unwrap_err().to_string().ends_with("bytes of names"));
    }
}
