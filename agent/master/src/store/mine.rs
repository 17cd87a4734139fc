//! The mine in the store. None of it is kept in memory.

use rusqlite::params;

use super::{Result, Store};

impl Store {
    /// The name and the size of each of a minion's entries, by name.
    pub fn mine_sizes(&self, minion: &str) -> Result<Vec<(String, usize)>> {
        let sql = "SELECT name, length(entry) FROM mine WHERE minion = ? ORDER BY name";
        Ok(self.rows(sql, [minion], |row| Ok((row.get(0)?, row.get::<_, u32>(1)? as usize)))?)
    }

    /// The minions that have an entry of this name, by id.
    pub fn mine_senders(&self, name: &str) -> Result<Vec<String>> {
        let sql = "SELECT minion FROM mine WHERE name = ? ORDER BY minion";
        Ok(self.rows(sql, [name], |row| row.get(0))?)
    }

    pub fn mine_entry(&self, minion: &str, name: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT entry FROM mine WHERE minion = ? AND name = ?";
        Ok(self.rows(sql, [minion, name], |row| row.get(0))?.pop())
    }

    pub fn save_mine_entry(&mut self, minion: &str, name: &str, entry: &[u8]) {
        let sql = "REPLACE INTO mine (minion, name, entry) VALUES (?, ?, ?)";
        self.write(sql, params![minion, name, entry]);
    }

    pub fn delete_mine_entry(&mut self, minion: &str, name: &str) {
        self.write("DELETE FROM mine WHERE minion = ? AND name = ?", [minion, name]);
    }

    pub fn delete_mine(&mut self, minion: &str) {
        self.write("DELETE FROM mine WHERE minion = ?", [minion]);
    }
}
