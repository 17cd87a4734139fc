//! Two Salt masters and two bridges, and what happens when they, or keys, go away.

use std::fs;

use serde_json::json;
use skosh_tests::{
    fleet::{Master, Minion},
    process::wait_for,
    salt::{Salt, SaltMaster},
};

use crate::{start_job, wait_at};

struct Site {
    /// `till-1` and `till-2`.
    tills: [Minion; 2],
    bridge: Master,
    one: SaltMaster,
    two: SaltMaster,
}

#[test]
fn a_bridge_outlasts_outages_and_follows_salts_keys() {
    let Some(installed) = Salt::find() else { return };
    // So that a deleted key rotates Salt's own within seconds, and not a minute.
    let [one, two] = [(); 2].map(|()| installed.master(json!({"loop_interval": 2})));
    let bridge = Master::started(&format!("salt_master: [{}, {}]", one.address(), two.address()));
    let tills = ["till-1", "till-2"].map(|id| Minion::started(id, &bridge.address(), ""));
    for salt in [&one, &two] {
        salt.accept_through(&bridge, &["till-1", "till-2"]);
    }
    let mut site = Site { tills, bridge, one, two };
    site.a_result_is_held_through_a_restart_of_salt_and_of_the_bridge();
    site.a_job_that_comes_by_two_bridges_runs_once();
    site.a_deleted_key_gets_no_more_jobs();
    site.a_reinstalled_device_is_denied_until_its_old_key_is_deleted();
    site.an_unsigned_publish_is_dropped();
}

#[track_caller]
fn assert_answers(salt: &SaltMaster, id: &str) {
    assert_eq!(salt.json("salt", &[id, "test.ping"]), json!({id: true}));
}

impl Site {
    fn a_result_is_held_through_a_restart_of_salt_and_of_the_bridge(&mut self) {
        let gate = self.tills[0].path("gate");
        let jid = start_job(&self.one, &["till-1", "cmd.run", &wait_at(&gate)]);
        self.tills[0].wait_for_log(&format!("job {jid} (cmd.run) begins"));
        self.one.stop();
        let row = self.bridge.wait_for_row("till-1", "cause", "Salt unreachable");
        assert!(row["note"].as_str().unwrap().contains(&self.one.address().to_string()));
        self.tills[0].wait_for_status("salt: Salt unreachable");
        fs::write(gate, "").unwrap();
        assert_eq!(self.bridge.outcome(&jid, "till-1"), "through");

        self.bridge.kill();
        self.bridge.start();
        self.bridge.wait_for_minion("till-1");
        assert_eq!(self.bridge.job(&["till-1", "test.ping"]), json!({"till-1": true}));
        // The other Salt master is down, and was when the bridge started.
        self.bridge.wait_for_salt(&self.two, "till-1", "up");
        assert_answers(&self.two, "till-1");

        self.one.start();
        self.bridge.wait_for_salt(&self.one, "till-1", "up");
        wait_for("the held result in Salt's job cache", || {
            self.one.json("salt-run", &["jobs.lookup_jid", &jid]) == json!({"till-1": "through"})
        });
    }

    fn a_job_that_comes_by_two_bridges_runs_once(&mut self) {
        let wrong_finger = format!("salt_master_finger: '{}'", ["ab"; 32].join(":"));
        let mut other = Master::new(&(self.one.as_setting() + &wrong_finger));
        self.bridge.share_secret_with(&other);
        other.start();
        self.tills[0].configure(&format!(
            "master: [{}, {}]",
            self.bridge.address(),
            other.address()
        ));
        self.tills[0].reload();
        other.wait_for_salt(&self.one, "till-1", "Salt's key changed");
        other.stop();
        other.configure(&self.one.as_setting());
        other.start();
        // With no word from `salt-key`: it presents the key that Salt has accepted already.
        for bridge in [&other, &self.bridge] {
            bridge.wait_for_salt(&self.one, "till-1", "up");
        }

        let file = self.tills[0].path("count").display().to_string();
        let (first, second) = (format!("echo a >>{file}"), format!("echo b >>{file}; cat {file}"));
        let answer =
            self.one.json("salt", &["till-1", "cmd.retcode,cmd.run", &first, ",", &second]);
        assert_eq!(answer, json!({"till-1": {"cmd.retcode": 0, "cmd.run": "a\nb"}}));
        wait_for("the second copy to be turned down", || {
            [&other, &self.bridge].iter().any(|bridge| {
                let history = bridge.runner(&["jobs.last_run", "function=cmd.run"]).stdout;
                history.contains("Job lapsed") || history.contains("by another master")
            })
        });
        assert_eq!(fs::read_to_string(file).unwrap(), "a\nb\n");
    }

    fn a_deleted_key_gets_no_more_jobs(&self) {
        // Each job leaves a line in the log of each device that it reaches.
        let has_run = |till: &Minion, jid: &str| till.log().contains(&format!("job {jid}"));
        for salt in [&self.two, &self.one] {
            self.bridge.wait_for_salt(salt, "till-2", "up");
            salt.change_keys("--delete", "till-1");
            // Until then a Salt minion would go on getting jobs too.
            let request = salt.root().join("var/cache/salt/master/.dfn");
            wait_for("Salt to rotate its key", || !request.exists());
            let jid = start_job(salt, &["*", "cmd.run", "true"]);
            wait_for("the job at the other device", || has_run(&self.tills[1], &jid));
            self.bridge.wait_for_salt(salt, "till-1", "pending in Salt");
            assert!(!has_run(&self.tills[0], &jid));
            if std::ptr::eq(salt, &self.two) {
                assert_answers(&self.one, "till-1");
            }
        }
        assert_eq!(self.bridge.keys()["minions_pre"], json!(["till-1"]));
    }

    fn a_reinstalled_device_is_denied_until_its_old_key_is_deleted(&mut self) {
        self.tills[1].stop();
        self.tills[1] = Minion::started("till-2", &self.bridge.address(), "");
        let row = self.bridge.wait_for_row("till-2", "cause", "denied in Salt");
        assert!(row["remedy"].as_str().unwrap().contains("`salt-key -d ID`"));
        self.tills[1].wait_for_status("salt: denied in Salt");

        self.one.change_keys("--delete", "till-2");
        self.one.accept_through(&self.bridge, &["till-2"]);
        assert_answers(&self.one, "till-2");
        assert_eq!(self.bridge.keys()["minions_denied"], json!([]));
    }

    fn an_unsigned_publish_is_dropped(&mut self) {
        self.one.write("etc/master.d/unsigned.conf", "sign_pub_messages: false");
        self.one.stop();
        self.bridge.wait_for_salt(&self.one, "till-2", "Salt unreachable");
        self.one.start();
        self.bridge.wait_for_salt(&self.one, "till-2", "up");
        let jid = start_job(&self.one, &["till-2", "cmd.run", "true"]);
        self.bridge.wait_for_log("it is not signed");
        assert_eq!(self.bridge.job(&["till-2", "test.ping"]), json!({"till-2": true}));
        assert!(!self.tills[1].log().contains(&jid));
    }
}
