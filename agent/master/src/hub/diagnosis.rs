//! What the master can say about a key, and about why its minion is not answering.

use std::rc::Rc;

use skosh_api::config::{Announced, DISK_ERROR, ERRORS_GRAIN, SETTINGS_ERROR};
use skosh_core::cause::Cause;
use skosh_data::{calendar::WallTime, text::printable};

use super::{
    Now,
    keys::{Key, Keys},
    links::Links,
    policies::Policies,
    salt::Salt,
};
use crate::{
    control::{KeyRow, SaltRow},
    store::KeyName,
};

/// The minion's own words on its disk and its settings, which name the path at fault.
fn faults(cause: Cause, name: &KeyName, key: &Key) -> Vec<String> {
    if !matches!(cause, Cause::DISK_DEGRADED | Cause::OLD_SETTINGS) {
        return Vec::new();
    }
    let grains = key.grains(&name.id);
    let fault = |kind| Some(printable(grains.get(ERRORS_GRAIN)?.get(kind)?.as_str()?).into_owned());
    let sentence = |kind| Some(format!("Its {kind}: {}.", fault(kind)?));
    [DISK_ERROR, SETTINGS_ERROR].into_iter().filter_map(sentence).collect()
}

/// A read-only view of the parts that each know something about a minion.
#[derive(Clone, Copy)]
pub(super) struct Diagnosis<'a> {
    pub keys: &'a Keys,
    pub links: &'a Links,
    pub salt: &'a Salt,
    pub policies: &'a Policies,
    pub now: Now,
}

impl Diagnosis<'_> {
    pub(super) fn key_row(self, name: &KeyName) -> Option<KeyRow> {
        let Self { keys, links, salt, now, .. } = self;
        let (key, presence, link) = (keys.get(name)?, links.presence(name), links.link_of(name));
        let record = key.record();
        let heard = link.and_then(|peer| links.last_heard(peer));
        let last_seen = heard.map_or(record.last_seen, |heard| now.wall_time_of(heard));
        let distrust = record.address.and_then(|address| links.distrusted_at(address, now.wall));

        let (cause, note) = match presence.duplicate(now.wall) {
            _ if !key.is_accepted() => (record.state.refusal(), None),
            Some(address) if heard.is_some() => {
                (Cause::DUPLICATE, Some(format!("The other machine is at {address}.")))
            }
            _ if heard.is_some() => (presence.health, describe_absence(presence.absence)),
            // Such a minion stops before it names itself, so its address is all there is to go by.
            _ if distrust.is_some_and(|seen| seen >= last_seen) => (
                Cause::MASTER_KEY_CHANGED,
                Some(format!("Going by its address only; it left with: {}.", record.cause)),
            ),
            _ => (record.cause, None),
        };
        // Salt's trouble explains a key that is not accepted here, or one with no other trouble.
        let salt = salt.rows(name, link);
        let is_salts_turn = key.is_unaccepted() || cause == Cause::NONE;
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
            note: note
                .into_iter()
                .chain(faults(cause, name, key))
                .chain(self.unsupported_settings(name, key))
                .collect::<Vec<_>>()
                .join(" "),
            salt,
        })
    }

    /// A sentence for each of the two daemons whose settings make some of the minion's jobs fail.
    fn unsupported_settings(self, name: &KeyName, key: &Key) -> impl Iterator<Item = String> {
        let of_minion = match key.may_have_grain(Announced::GRAIN) {
            true => Announced::from_grains(&key.grains(&name.id)).unsupported.join(", "),
            false => String::new(),
        };
        [("minion", of_minion), ("master", self.policies.unsupported_settings.join(", "))]
            .into_iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(owner, names)| {
                format!(
                    "Some jobs fail on unsupported settings of the {owner}: {}.",
                    printable(&names)
                )
            })
    }

    /// The lines that follow "Minion did not return".
    pub(super) fn why_silent(self, id: &Rc<str>) -> String {
        let Some(row) = self.keys.owner(id).and_then(|(name, _)| self.key_row(name)) else {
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
        // A reinstalled machine is the likeliest reason for an absence, and shows only under its
        // new key.
        let is_replaced = (self.keys.under(id))
            .any(|(other, _)| other.key.0 != row.key && self.links.link_of(other).is_some());
        let cause = if is_replaced { Cause::KEY_DENIED } else { row.cause };
        format!("{seen}: {cause}. {} {}", cause.sentence(), cause.remedy())
    }
}

/// A minion's own account of its last absence, if it gave one.
pub(super) fn describe_absence(absence: (Cause, Cause)) -> Option<String> {
    match absence {
        (Cause::NONE, Cause::NONE) => None,
        (cause, Cause::NONE) | (Cause::NONE, cause) => Some(format!("Was away: {cause}.")),
        (ended, obstacle) => Some(format!("Was away: {ended}, then {obstacle}.")),
    }
}
