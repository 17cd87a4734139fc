//! A bridge that restarts while Salt is slow to give pillars.

use std::fs;

use serde_json::json;
use skosh_tests::{fleet::Minion, process::wait_for, salt::Salt};

#[test]
fn after_a_restart_jobs_do_not_wait_for_pillar_and_the_last_blackout_holds() {
    let Some(installed) = Salt::find() else { return };
    let salt = installed.master(json!({}));
    // While this file exists, no pillar comes. There are more devices than connections to Salt.
    let (hold, ids) =
        (salt.root().join("hold"), ["dark", "till-1", "till-2", "till-3", "till-4", "till-5"]);
    let wait = format!("while [ -e {} ]; do sleep 0.2; done", hold.display());
    salt.write("pillar/top.sls", "base: {'*': [slow]}");
    salt.write(
        "pillar/slow.sls",
        &format!(
            "{{% do salt['cmd.shell']('{wait}') %}}\nminion_blackout: {{{{ grains.id == 'dark' }}}}"
        ),
    );
    let mut bridge = salt.bridge("");
    let _devices = ids.map(|id| Minion::started(id, &bridge.address(), ""));
    salt.accept_through(&bridge, &ids);

    bridge.stop();
    fs::write(&hold, "").unwrap();
    bridge.start_capped();
    ids.iter().for_each(|id| bridge.wait_for_salt(&salt, id, "up"));
    let answers = skosh_tests::salt::printed(
        &salt.run("salt", &["--out=json", "--static", "*", "test.ping"]),
    );
    assert!(ids[1..].iter().all(|id| answers[id] == true), "{answers}");
    assert!(answers["dark"].as_str().unwrap().contains("blackout mode"), "{answers}");
    assert_eq!(bridge.ask(&["cache.pillar"]), json!({}));
    let by_pillar = || bridge.skosh(&["--preview-target", "-I", "minion_blackout:True"]);
    assert!(by_pillar().stderr.contains("whose pillar the bridge does not have: dark, till-1"));

    fs::remove_file(hold).unwrap();
    wait_for("every pillar", || by_pillar().stderr.is_empty());
    assert!(by_pillar().stdout.contains("dark"));
}
