//! Keys, presence and grains in the store.

use std::{net::IpAddr, rc::Rc};

use rusqlite::params;
use skosh_core::{
    cause::Cause,
    job::JobNumber,
    key::{Fingerprint, PublicKey},
    pins::Hints,
};
use skosh_data::calendar::WallTime;

use super::{Result, Store, time};
use crate::control::KeyState;

/// An id may be claimed by several keys, so it takes both to name one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyName {
    pub id: Rc<str>,
    pub key: PublicKey,
}

#[derive(Clone, Debug, PartialEq)]
pub struct KeyRecord {
    pub state: KeyState,
    /// No job has been sent with a higher number.
    pub last_number: JobNumber,
    pub last_seen: WallTime,
    pub address: Option<IpAddr>,
    pub version: Box<str>,
    pub target: Box<str>,
    /// Why its connection ended, or [`Cause::NONE`] while it has one.
    pub cause: Cause,
    /// The master keys that it last said it trusts.
    pub pins: Hints,
}

impl Store {
    /// Every key, with its grains if it is accepted.
    pub fn keys(&self) -> Result<Vec<(KeyName, KeyRecord, Vec<u8>)>> {
        let sql = "SELECT keys.id, key, state, epoch, count, last_seen, address, version, target, cause, grains, pins
                   FROM keys LEFT JOIN grains ON grains.id = keys.id AND state = 1";
        Ok(self.rows(sql, [], |row| {
            let name = KeyName { id: row.get(0)?, key: PublicKey(row.get(1)?) };
            let record = KeyRecord {
                state: KeyState::ALL
                    .get(usize::from(row.get::<_, u8>(2)?))
                    .copied()
                    .unwrap_or(KeyState::Rejected),
                last_number: JobNumber { epoch: row.get(3)?, count: row.get(4)? },
                last_seen: time(row, 5)?,
                address: row.get::<_, Option<String>>(6)?.and_then(|address| address.parse().ok()),
                version: row.get(7)?,
                target: row.get(8)?,
                cause: Cause(row.get(9)?),
                pins: Hints::read(&row.get::<_, Vec<u8>>(11)?),
            };
            Ok((name, record, row.get::<_, Option<_>>(10)?.unwrap_or_default()))
        })?)
    }

    pub fn save_key(&mut self, name: &KeyName, record: &KeyRecord) {
        let KeyRecord {
            state,
            last_number: JobNumber { epoch, count },
            last_seen,
            address,
            version,
            target,
            cause,
            pins,
        } = record;
        let address = address.map(|address| address.to_string());
        self.write(
            "REPLACE INTO keys
             (id, key, state, epoch, count, last_seen, address, version, target, cause, pins)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                name.id,
                name.key.0,
                *state as u8,
                epoch,
                count,
                last_seen.0 as i64,
                address,
                version,
                target,
                cause.0,
                pins.as_bytes()
            ],
        );
    }

    pub fn save_last_number(&mut self, name: &KeyName, JobNumber { epoch, count }: JobNumber) {
        self.write(
            "UPDATE OR FAIL keys SET epoch = ?, count = ? WHERE id = ? AND key = ?",
            params![epoch, count, name.id, name.key.0],
        );
    }

    pub fn delete_key(&mut self, name: &KeyName) {
        self.write("DELETE FROM keys WHERE id = ? AND key = ?", params![name.id, name.key.0]);
        self.write("DELETE FROM salt_keys WHERE id = ? AND key = ?", params![name.id, name.key.0]);
        self.write(
            "DELETE FROM salt_accepted WHERE id = ? AND key = ?",
            params![name.id, name.key.0],
        );
    }

    /// The keys that are accepted as soon as they come.
    pub fn expected(&self) -> Result<Vec<(Rc<str>, Fingerprint)>> {
        let sql = "SELECT id, fingerprint FROM expected";
        Ok(self.rows(sql, [], |row| Ok((row.get(0)?, Fingerprint(row.get(1)?))))?)
    }

    /// Sets the key that is expected under `id`, or with `None` withdraws it.
    pub fn save_expected(&mut self, id: &str, fingerprint: Option<Fingerprint>) {
        match fingerprint {
            Some(it) => self
                .write("REPLACE INTO expected (id, fingerprint) VALUES (?, ?)", params![id, it.0]),
            None => self.write("DELETE FROM expected WHERE id = ?", [id]),
        };
    }

    /// Each id that is in blackout, with that blackout as MessagePack.
    pub fn blackouts(&self) -> Result<Vec<(Rc<str>, Vec<u8>)>> {
        let sql = "SELECT id, policy FROM blackouts";
        Ok(self.rows(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?)
    }

    /// Sets the blackout of `id`, or with `None` lifts it.
    pub fn save_blackout(&mut self, id: &str, policy: Option<&[u8]>) {
        match policy {
            Some(it) => {
                self.write("REPLACE INTO blackouts (id, policy) VALUES (?, ?)", params![id, it])
            }
            None => self.write("DELETE FROM blackouts WHERE id = ?", [id]),
        };
    }

    pub fn save_grains(&mut self, id: &str, grains: &[u8]) {
        self.write("REPLACE INTO grains (id, grains) VALUES (?, ?)", params![id, grains]);
    }

    pub fn delete_grains(&mut self, id: &str) {
        self.write("DELETE FROM grains WHERE id = ?", [id]);
    }
}
