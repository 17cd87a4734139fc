//! What one minion may keep in the mine.

use skosh_data::{output::python_str, value::Map};

use super::Error;
use crate::store::Store;

/// How many entries one minion may have.
pub const MAX_MINE_ENTRIES: usize = 128;
/// How many bytes those may take between them, with their names.
pub const MAX_MINE_BYTES: usize = 256 << 10;

/// A change to one minion's entries.
#[derive(Clone, Debug, PartialEq)]
pub enum MineChange {
    /// Adds entries, or replaces those of the same names. With `clear`, all others go.
    Send {
        entries: Map,
        clear: bool,
    },
    Delete(String),
}

impl MineChange {
    /// Makes all of the change, or none.
    pub(super) fn write(&self, minion: &str, store: &mut Store) -> Result<(), Error> {
        let (entries, clear) = match self {
            Self::Send { entries, clear } if entries.len() <= MAX_MINE_ENTRIES => (entries, *clear),
            Self::Send { .. } => return Err(Error::MineFull),
            Self::Delete(name) => {
                store.delete_mine_entry(minion, name);
                return Ok(());
            }
        };
        let new: Vec<_> =
            entries.iter().map(|(name, it)| (python_str(name), it.encode())).collect();
        let mut sizes = if clear { Vec::new() } else { store.mine_sizes(minion)? };
        sizes.retain(|(name, _)| new.iter().all(|(other, _)| other != name));
        sizes.extend(new.iter().map(|(name, entry)| (name.clone(), entry.len())));
        let bytes: usize = sizes.iter().map(|(name, len)| name.len() + len).sum();
        if sizes.len() > MAX_MINE_ENTRIES || bytes > MAX_MINE_BYTES {
            return Err(Error::MineFull);
        }
        if clear {
            store.delete_mine(minion);
        }
        new.iter().for_each(|(name, entry)| store.save_mine_entry(minion, name, entry));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use skosh_core::job::StoreId;
    use skosh_data::value::Value;

    use super::*;

    #[test]
    fn a_minions_entries_are_bounded_in_number_and_size_and_a_refusal_changes_nothing() {
        let database = rusqlite::Connection::open_in_memory().unwrap();
        let mut store = Store::new(database, StoreId([0; 8])).unwrap();
        let mut send = |entries: Vec<(Value, Value)>, clear| {
            let written = MineChange::Send { entries: Map(entries), clear }.write("a", &mut store);
            (written.is_ok(), store.mine_sizes("a").unwrap().len())
        };
        let many = (0..MAX_MINE_ENTRIES as i64).map(|name| (name.into(), true.into())).collect();
        assert_eq!(send(many, false), (true, MAX_MINE_ENTRIES));
        assert_eq!(send(vec![("0".into(), false.into())], false), (true, MAX_MINE_ENTRIES));
        assert_eq!(send(vec![("more".into(), true.into())], false), (false, MAX_MINE_ENTRIES));
        // The name takes one byte, and the head of the text five.
        let large = |len: usize| vec![("x".into(), "x".repeat(len - 6).into())];
        assert_eq!(send(large(MAX_MINE_BYTES + 1), true), (false, MAX_MINE_ENTRIES));
        assert_eq!(send(large(MAX_MINE_BYTES), true), (true, 1));
        assert_eq!(send(vec![("y".into(), true.into())], false), (false, 1));
    }
}
