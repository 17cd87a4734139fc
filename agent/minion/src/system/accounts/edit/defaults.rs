//! What `useradd` would read from `/etc/login.defs` and `/etc/default/useradd`.

use crate::system::{
    Result,
    accounts::table::{ID, Table},
};

/// The text of both files. A system may have neither.
pub(in crate::system::accounts) struct Defaults(String);

impl Defaults {
    pub(in crate::system::accounts) fn read() -> Self {
        let files = ["/etc/login.defs", "/etc/default/useradd"];
        let bytes = files.map(|path| std::fs::read(path).unwrap_or_default()).join(&b'\n');
        Self(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        let settings = self.0.lines().filter_map(|line| line.split_once([' ', '\t', '=']));
        settings.rev().find(|(name, _)| *name == key).map(|(_, value)| value.trim())
    }

    /// Systems with BusyBox have no such setting, and give each user a group.
    pub(in crate::system::accounts) fn makes_user_groups(&self) -> bool {
        self.get("USERGROUPS_ENAB").map_or(self.0.trim().is_empty(), |value| value == "yes")
    }

    pub(super) fn home_mode(&self) -> u32 {
        let octal = |key| u32::from_str_radix(self.get(key)?, 8).ok();
        octal("HOME_MODE").unwrap_or(0o777 & !octal("UMASK").unwrap_or(0o022))
    }

    /// An id for a new entry, where `kind` is `UID` or `GID`. Ids count up from the highest in use,
    /// or down from the lowest for the system's accounts, so that a leaver's files go to nobody new.
    pub(super) fn free_id(
        &self,
        table: &Table,
        kind: &str,
        is_system: bool,
        preferred: Option<u32>,
    ) -> Result<u32> {
        let bound = |key: &str, default| {
            self.get(&key.replace("ID", kind)).and_then(|it| it.parse().ok()).unwrap_or(default)
        };
        let first: u32 = bound("ID_MIN", 1000);
        let mut range = match is_system {
            true => bound("SYS_ID_MIN", 101)..=bound("SYS_ID_MAX", first.saturating_sub(1)),
            false => first..=bound("ID_MAX", 60_000),
        };
        let used = Vec::from_iter(table.entries().filter_map(|row| row.number(ID)));
        let in_range = used.iter().filter(|id| range.contains(id));
        let next = match is_system {
            true => in_range.min().and_then(|id| id.checked_sub(1)),
            false => in_range.max().and_then(|id| id.checked_add(1)),
        };
        let is_free = |id: &u32| !used.contains(id);
        let chosen = preferred.into_iter().chain(next).find(|id| range.contains(id) && is_free(id));
        let chosen =
            chosen.or_else(|| if is_system { range.rfind(is_free) } else { range.find(is_free) });
        chosen.ok_or_else(|| format!("No {kind} is free").into())
    }
}
