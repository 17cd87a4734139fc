//! Salt's words for the entries of an access list on Windows, and what they change in one.

use skosh_data::{
    text::quoted,
    value::{Map, Value},
};
use skosh_os::folder::AccessEntry;

use crate::{apply::each, job::arguments::text, system::Error};

const PERMISSIONS: [(&str, u32); 22] = [
    ("full_control", 0x1f_01ff),
    ("modify", 0x13_01bf),
    ("read_execute", 0x12_00a9),
    ("read", 0x12_0089),
    ("write", 0x10_0116),
    ("list_folder", 0x1),
    ("read_data", 0x1),
    ("create_files", 0x2),
    ("write_data", 0x2),
    ("create_folders", 0x4),
    ("append_data", 0x4),
    ("read_ea", 0x8),
    ("write_ea", 0x10),
    ("traverse_folder", 0x20),
    ("execute_file", 0x20),
    ("delete_subfolders_files", 0x40),
    ("read_attributes", 0x80),
    ("write_attributes", 0x100),
    ("delete", 0x1_0000),
    ("read_permissions", 0x2_0000),
    ("change_permissions", 0x4_0000),
    ("take_ownership", 0x8_0000),
];

/// What in a folder an entry applies to, with Windows's flags for that. The first is the default.
const REACHES: [(&str, u32); 7] = [
    ("this_folder_subfolders_files", 0x3),
    ("this_folder_only", 0x0),
    ("this_folder_files", 0x1),
    ("this_folder_subfolders", 0x2),
    ("files_only", 0x9),
    ("subfolders_only", 0xa),
    ("subfolders_files", 0xb),
];

/// One item of `win_perms` or `win_deny_perms`.
pub(super) struct Item {
    entry: AccessEntry,
    /// The account's name, and how Salt reports the entry.
    name: String,
    told: Map,
}

pub(super) type LookUp<'a> = &'a dyn Fn(&str) -> Result<String, Error>;

/// Reads a map from accounts to their `perms` and `applies_to`. `sid` finds an account.
pub(super) fn parse(given: &Value, denies: bool, sid: LookUp<'_>) -> Result<Vec<Item>, Error> {
    const FORM: &str = "Windows permissions must be a map from each account to a map with 'perms'";
    let bits = |table: &[(&str, u32)], word: &Value| {
        let found = table.iter().find(|(name, _)| name.eq_ignore_ascii_case(&text(word)));
        found
            .map(|(_, bits)| *bits)
            .ok_or_else(|| format!("Invalid permission specified: {}", quoted(&text(word))))
    };
    let mut items = Vec::new();
    if *given == Value::Nil {
        return Ok(items);
    }
    for (name, about) in given.as_map().ok_or(FORM)?.iter() {
        let words = about.get("perms").filter(|words| !each(words).is_empty()).ok_or(FORM)?;
        let (name, mut told, mut mask) = (text(name), Map::new(), 0);
        told.insert("permissions", words.clone());
        for word in each(words) {
            mask |= bits(&PERMISSIONS, word)?;
        }
        let mut flags = REACHES[0].1;
        if let Some(reach) = about.get("applies_to") {
            flags = bits(&REACHES, reach)?;
            told.insert("applies_to", reach.clone());
        }
        items.push(Item {
            entry: AccessEntry { sid: sid(&name)?, denies, flags, mask },
            name,
            told,
        });
    }
    Ok(items)
}

/// Makes each item the only entry of its kind for its account, and adds that to the `changes`. If it
/// `resets`, the entries that no item is for are removed, and returned.
pub(super) fn apply(
    entries: &mut Vec<AccessEntry>,
    items: &[Item],
    is_folder: bool,
    resets: bool,
    changes: &mut Map,
) -> Vec<AccessEntry> {
    let is_for =
        |item: &Item, it: &AccessEntry| it.sid == item.entry.sid && it.denies == item.entry.denies;
    let is_stray =
        |entry: &mut AccessEntry| resets && !items.iter().any(|item| is_for(item, entry));
    let removed = entries.extract_if(.., is_stray).collect();
    for item in items {
        // Nothing inherits from a file, and Windows drops such flags there.
        let flags = if is_folder { item.entry.flags } else { 0 };
        let wanted = AccessEntry { flags, ..item.entry.clone() };
        if entries.iter().filter(|entry| is_for(item, entry)).eq([&wanted]) {
            continue;
        }
        entries.retain(|entry| !is_for(item, entry));
        // Windows goes by the first entry that decides, so those that deny come first.
        let (index, kind) =
            if wanted.denies { (0, "deny_perms") } else { (entries.len(), "grant_perms") };
        entries.insert(index, wanted);
        let mut told = changes.get(kind).and_then(Value::as_map).cloned().unwrap_or_default();
        told.insert(item.name.as_str(), item.told.clone());
        changes.insert(kind, told);
    }
    removed
}

#[cfg(test)]
mod tests {
    use skosh_data::yaml::load;

    use super::*;

    fn items(text: &str, denies: bool) -> Result<Vec<Item>, Error> {
        parse(&load(text).unwrap(), denies, &|name| Ok(name.to_uppercase()))
    }

    #[test]
    fn entries_are_replaced_once_with_those_that_deny_first() {
        let entry =
            |sid: &str, denies, flags, mask| AccessEntry { sid: sid.into(), denies, flags, mask };
        let mut wanted = items("{ann: {perms: read, applies_to: files_only}}", false).unwrap();
        wanted.extend(items("{ann: {perms: [delete, write_ea]}}", true).unwrap());
        let (bob, mut changes) = (entry("BOB", false, 0, 1), Map::new());
        let mut entries = vec![entry("ANN", false, 0, 1), bob.clone()];
        assert_eq!(apply(&mut entries, &wanted, true, false, &mut changes), []);
        let (denial, grant) = (entry("ANN", true, 3, 0x1_0010), entry("ANN", false, 9, 0x12_0089));
        assert_eq!(entries, [denial, bob.clone(), grant]);
        assert_eq!(changes.len(), 2);

        let mut changes = Map::new();
        assert_eq!(apply(&mut entries, &wanted, true, true, &mut changes), [bob]);
        assert_eq!((entries.len(), changes.len()), (2, 0));
        apply(&mut entries, &wanted, false, false, &mut changes);
        assert!(entries.iter().all(|entry| entry.flags == 0));
    }

    #[test]
    fn a_wrong_word_or_form_is_an_error() {
        for wrong in [
            "[ann]",
            "{ann: read}",
            "{ann: {perms: []}}",
            "{ann: {perms: all}}",
            "{ann: {perms: read, applies_to: x}}",
        ] {
            assert!(items(wrong, false).is_err(), "{wrong}");
        }
    }
}
