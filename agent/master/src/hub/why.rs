//! What the master can say of why a minion is not answering.

use std::rc::Rc;

use skosh_core::{cause::Cause, time::Instant};
use skosh_data::calendar::WallTime;

use super::Hub;
use crate::{
    control::{KeyRow, SaltRow},
    store::KeyName,
};

/// How long a refusal from a copy of a minion, or of this master's key, counts as current. Whoever
/// was refused tries again well within this.
const CURRENT_FOR_MICROS: u64 = 180 * 1_000_000;

impl Hub {
    pub(super) fn key_row(&self, name: &KeyName) -> Option<KeyRow> {
        let device = self.fleet.get(name)?;
        let record = &device.record;
        let heard = device.link.and_then(|peer| self.links.get(&peer)?.core.last_heard());
        let last_seen = heard.map_or(record.last_seen, |heard| self.wall_time_of(heard));
        let duplicate = device.duplicate.filter(|&(_, seen)| self.is_current(seen));
        let distrust = record.address.and_then(|address| self.distrusted_by.get(&address));

        let (cause, note) = match duplicate {
            _ if !device.is_accepted() => (record.state.refusal(), None),
            Some((address, _)) if heard.is_some() => {
                (Cause::DUPLICATE, Some(format!("The other machine is at {address}.")))
            }
            _ if heard.is_some() => (device.health, account(device.absence)),
            // That minion stops before it names itself, so its address is all there is to go by.
            _ if distrust.is_some_and(|&seen| self.is_current(seen) && seen >= last_seen) => (
                Cause::MASTER_KEY_CHANGED,
                Some(format!("Going by its address only; it left with: {}.", record.cause)),
            ),
            _ => (record.cause, None),
        };
        // Salt has the say over keys that nobody here has ruled on. Else it is the last thing to check.
        let salt = self.salt_rows(name);
        let is_salts_turn = device.is_unaccepted() || cause == Cause::NONE;
        let (cause, note) = match salt.iter().find(|row| is_salts_turn && row.trouble.is_some()) {
            Some(SaltRow { master, trouble, .. }) => {
                let colon = if trouble.detail.is_empty() { "" } else { ": " };
                (trouble.cause, Some(format!("Salt master {master}{colon}{}.", trouble.detail)))
            }
            None => (cause, note),
        };
        Some(KeyRow {
            id: name.id.to_string(),
            key: name.key.0,
            state: record.state,
            connected: heard.is_some(),
            last_seen: last_seen.0,
            address: record.address,
            version: record.version.to_string(),
            cause,
            note: note.unwrap_or_default(),
            salt,
        })
    }

    /// The lines that follow "Minion did not return".
    pub(super) fn why_silent(&self, id: &Rc<str>) -> String {
        let Some(row) = self.fleet.owner(id).and_then(|(name, _)| self.key_row(name)) else {
            return "No minion with this id has connected. Check the spelling against `skosh-key -L`.".into();
        };
        let seen = format!(
            "Last seen {}{}",
            WallTime(row.last_seen),
            row.address.map(|address| format!(" at {address}")).unwrap_or_default()
        );
        if row.is_up() {
            return format!("{seen}. Its connection is open, but silent.");
        }
        // A reinstalled machine is the likeliest reason for an absence, and shows only under its new key.
        let replaced =
            self.fleet.under(id).any(|(name, other)| name.key.0 != row.key && other.link.is_some());
        let cause = if replaced { Cause::KEY_DENIED } else { row.cause };
        format!("{seen}: {cause}. {} {}", cause.sentence(), cause.remedy())
    }

    pub(super) fn is_current(&self, seen: WallTime) -> bool {
        self.now.wall.0.saturating_sub(seen.0) < CURRENT_FOR_MICROS
    }

    pub(super) fn wall_time_of(&self, past: Instant) -> WallTime {
        WallTime(self.now.wall.0.saturating_sub(self.now.steady.since(past).as_millis() * 1000))
    }
}

/// A minion's own account of its last absence, if it gave one.
pub(super) fn account(absence: (Cause, Cause)) -> Option<String> {
    match absence {
        (Cause::NONE, Cause::NONE) => None,
        (cause, Cause::NONE) | (Cause::NONE, cause) => Some(format!("Was away: {cause}.")),
        (ended, obstacle) => Some(format!("Was away: {ended}, then {obstacle}.")),
    }
}
