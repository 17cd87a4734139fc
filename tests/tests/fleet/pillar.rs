//! Secrets, blackouts, and pillar that does not render.

use std::{fs, os::unix::fs::DirBuilderExt, path::PathBuf, process::Command};

use serde_json::json;
use skosh_tests::{
    fleet::Master,
    process::{self, Finished, Process},
};

/// A folder with one new key. Dropping it ends the agent that `gpg` started for that folder.
struct Keyring(PathBuf);

impl Keyring {
    fn new(folder: PathBuf) -> Option<Self> {
        if Command::new("gpg").arg("--version").output().is_err() {
            process::skip("gpg");
            return None;
        }
        fs::DirBuilder::new().mode(0o700).create(&folder).unwrap();
        let keyring = Self(folder);
        keyring.gpg(&["--passphrase=", "--quick-generate-key", "pillar", "future-default"]);
        Some(keyring)
    }

    fn gpg(&self, words: &[&str]) -> Finished {
        let mut gpg = Command::new("gpg");
        let done = Process::run(gpg.arg("--homedir").arg(&self.0).arg("--batch").args(words));
        assert!(done.status.success(), "{done:?}");
        done
    }

    /// The message, as a quoted YAML text.
    fn encrypt(&self, secret: &str) -> String {
        let file = self.0.join("plain");
        fs::write(&file, secret).unwrap();
        let words = ["--armor", "--output=-", "--recipient=pillar", "--encrypt"];
        json!(self.gpg(&[&words[..], &[file.to_str().unwrap()]].concat()).stdout).to_string()
    }
}

impl Drop for Keyring {
    fn drop(&mut self) {
        Process::run(Command::new("gpgconf").arg("--homedir").arg(&self.0).args(["--kill", "all"]));
    }
}

#[track_caller]
fn assert_fails(master: &Master, words: &[&str], cause: &str) {
    let done = master.skosh(words);
    assert!(!done.status.success() && done.stdout.contains(cause), "{done:?}");
}

#[test]
fn secrets_are_decrypted_or_the_run_fails() {
    let master = Master::started("decrypt_pillar: ['vault:db']");
    let Some(keyring) = Keyring::new(master.path("gpgkeys")) else { return };
    let _till = master.minion("till", "");
    let secret = keyring.encrypt("hunter2\n");
    master.write("srv/pillar/top.sls", "base: {'*': [piped, keyed]}");
    master.write("srv/pillar/piped.sls", &format!("#!yaml|gpg\npins: [{secret}, 0]"));
    master.write("srv/pillar/keyed.sls", &format!("vault: {{db: {{password: {secret}}}}}"));
    assert_eq!(
        master.job(&["till", "pillar.items"])["till"],
        json!({"pins": ["hunter2", 0], "vault": {"db": {"password": "hunter2"}}})
    );
    let masked = master.job(&["till", "pillar.item", "pins", "unmask=False"]);
    assert_eq!(masked["till"], json!({"pins": ["**********", 0]}));

    master.write("srv/salt/app.sls", &format!("#!yaml|gpg\na: {{test.nop: [name: {secret}]}}"));
    assert_fails(&master, &["till", "state.apply", "app"], "outside the master's pillar");
    let given = format!("pillar={{vault: {{db: {secret}}}}}");
    assert_fails(&master, &["till", "state.apply", "app", &given], "Failed to decrypt");

    let damaged = "-----BEGIN PGP MESSAGE----- x -----END PGP MESSAGE-----";
    master.write("srv/pillar/keyed.sls", &format!("vault: {{db: '{damaged}'}}"));
    assert_fails(
        &master,
        &["till", "state.apply", "app"],
        "Failed to decrypt pillar key 'vault:db'",
    );
    master.wait_for_log("gpg could not decrypt");
}

#[test]
fn a_pillar_that_does_not_render_is_never_taken_for_an_empty_one() {
    let master = Master::started("");
    let _minions = [master.minion("db", "pillar_mask_output: True"), master.minion("till", "")];
    master.write("srv/pillar/top.sls", "base: {'*': [all], till: [broken]}");
    master.write("srv/pillar/all.sls", "role: shop");
    master.write("srv/pillar/broken.sls", "{{ nothing }}");
    for words in [&["pillar.get", "role"][..], &["pillar.items"], &["config.get", "role"]] {
        assert_fails(&master, &[&["till"], words].concat(), "Rendering SLS 'broken' failed");
    }
    assert_fails(&master, &["till", "saltutil.refresh_pillar"], "Pillar failed to render");
    for batch in [&[][..], &["-b", "1"]] {
        let done = master.skosh(&[batch, &["-I", "role:shop", "pillar.items"]].concat());
        assert!(done.stderr.contains("pillar does not render: till"), "{done:?}");
        assert!(done.stdout.contains("**********"), "{done:?}");
    }
}

#[test]
fn one_bad_line_of_a_top_file_matches_nobody() {
    let master = Master::started("");
    let _till = master.minion("till", "");
    let top = "base: {'G@osfullname:Some Other Linux': [other], gone: [match: nodegroup, other], '*': [all]}";
    master.write("srv/pillar/top.sls", top);
    master.write("srv/pillar/all.sls", "role: shop");
    master.write("srv/salt/top.sls", top);
    assert_eq!(master.job(&["till", "pillar.items"]), json!({"till": {"role": "shop"}}));
    assert_eq!(master.job(&["till", "state.show_top"]), json!({"till": {"base": ["all"]}}));
    master.wait_for_log("Some Other Linux");

    master.write("srv/pillar/top.sls", "base:\n  'id:till':\n    - match:\u{a0}grain\n    - all");
    assert_fails(&master, &["till", "pillar.items"], "no-break");
}

#[test]
fn a_blackout_holds_through_a_restart_with_a_pillar_that_no_longer_renders() {
    let mut master = Master::started("");
    let _till = master.minion("till", "");
    master.write("srv/pillar/top.sls", "base: {'*': [rules]}");
    master.write(
        "srv/pillar/rules.sls",
        "minion_blackout: True\nminion_blackout_whitelist: [test.ping]",
    );
    master.job(&["till", "saltutil.refresh_pillar"]);
    master.write("srv/pillar/rules.sls", "{{ nothing }}");
    master.kill();
    master.start();
    master.wait_for_minion("till");
    assert_fails(&master, &["till", "cmd.run", "true"], "blackout");

    master.write("srv/pillar/rules.sls", "");
    master.job(&["till", "saltutil.refresh_pillar"]);
    assert_eq!(master.job(&["till", "cmd.run", "echo on"]), json!({"till": "on"}));
}

#[test]
fn a_grain_begins_a_blackout_and_refreshing_the_pillar_ends_it() {
    let master = Master::started("");
    let till = master.minion("till", "");
    till.write("grains", "minion_blackout: True\nminion_blackout_whitelist: [test.echo]");
    master.job(&["till", "saltutil.refresh_pillar"]);
    assert_fails(&master, &["till", "cmd.run", "true"], "False in its grains");
    assert_eq!(master.job(&["till", "test.echo", "here"]), json!({"till": "here"}));
    assert!(till.verb(&["call", "cmd.run", "echo"]).status.success());

    till.write("grains", "");
    master.job(&["till", "saltutil.refresh_pillar"]);
    assert_eq!(master.job(&["till", "cmd.run", "echo on"]), json!({"till": "on"}));
}
