//! A skosh-master that is a bridge to a real Salt.

use std::fs;

use crate::{
    fleet::{Master, Minion},
    process::wait_for,
    salt::SaltMaster,
};

impl SaltMaster {
    /// The setting that makes a skosh-master a bridge to this Salt master.
    pub fn as_setting(&self) -> String {
        format!("salt_master: {}\n", self.address())
    }

    /// A started skosh-master, with `settings` besides.
    pub fn bridge(&self, settings: &str) -> Master {
        Master::started(&(self.as_setting() + settings))
    }

    /// Whether `salt-key` has the id in `list`: `minions`, `minions_pre` or `minions_denied`.
    pub fn has_key(&self, list: &str, id: &str) -> bool {
        self.root().join("etc/salt/pki/master").join(list).join(id).exists()
    }

    /// Accepts the ids with `salt-key` once they are pending, and waits until they take Salt's jobs.
    #[track_caller]
    pub fn accept_through(&self, bridge: &Master, ids: &[&str]) {
        for id in ids {
            wait_for(&format!("{id} in salt-key"), || self.has_key("minions_pre", id));
        }
        self.change_keys("--accept", &ids.join(","));
        ids.iter().for_each(|id| bridge.wait_for_salt(self, id, "up"));
    }

    /// A minion behind `bridge`, started and accepted in Salt.
    #[track_caller]
    pub fn bridged_minion(&self, bridge: &Master, id: &str, settings: &str) -> Minion {
        let minion = Minion::started(id, &bridge.address(), settings);
        self.accept_through(bridge, &[id]);
        minion
    }
}

impl Master {
    /// Waits until `manage.why` says `wanted` of the id at that Salt master: `up`, or a cause.
    #[track_caller]
    pub fn wait_for_salt(&self, salt: &SaltMaster, id: &str, wanted: &str) {
        let address = salt.address().to_string();
        wait_for(&format!("{id} to be `{wanted}` at Salt"), || {
            let rows = self.ask(&["manage.why", id]);
            rows.as_array()
                .is_some_and(|rows| rows.iter().any(|row| row["salt"][&address] == wanted))
        });
    }

    /// Gives another bridge this one's key and secret, so that both can serve the same devices.
    pub fn share_secret_with(&self, other: &Self) {
        self.share_key_with(other);
        let file = |master: &Self| master.state_dir().join("bridge.secret");
        fs::copy(file(self), file(other)).unwrap();
    }
}
