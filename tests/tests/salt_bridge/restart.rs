//! A bridge that restarts while Salt is slow to give pillars.

use std::fs;

use serde_json::json;
use skosh_tests::{
    fleet::Minion,
    process::wait_for,
    salt::{Salt, printed},
};

const DEVICES: usize = 30;

/// While the file `SLOW` exists each pillar takes 3 s, and that of `till-0` does not render.
const PILLAR: &str = "
{% if salt['file.file_exists']('SLOW') %}
{% do salt['test.sleep'](3) %}
{% if grains.id == 'till-0' %}{{ no.such }}{% endif %}
{% endif %}
minion_blackout: {{ grains.id == 'till-0' }}";

#[test]
fn after_a_restart_jobs_do_not_wait_for_pillar_and_the_last_blackout_holds() {
    let Some(installed) = Salt::find() else { return };
    let salt = installed.master(json!({"auto_accept": true}));
    let slow = salt.root().join("slow");
    salt.write("pillar/top.sls", "base: {'*': [slow]}");
    salt.write("pillar/slow.sls", &PILLAR.replace("SLOW", slow.to_str().unwrap()));
    let mut bridge = salt.bridge("");
    let ids: Vec<_> = (0..DEVICES).map(|number| format!("till-{number}")).collect();
    let _devices: Vec<_> =
        ids.iter().map(|id| Minion::started(id, &bridge.address(), "")).collect();
    ids.iter().for_each(|id| bridge.wait_for_salt(&salt, id, "up"));

    bridge.stop();
    fs::write(&slow, "").unwrap();
    bridge.start_capped();
    bridge.wait_for_salt(&salt, &ids[1], "up");
    let answers = printed(&salt.run("salt", &["--out=json", "--static", "*", "test.ping"]));
    assert!(ids[1..].iter().all(|id| answers[id] == true), "{answers}");
    assert!(answers["till-0"].as_str().unwrap().contains("blackout mode"), "{answers}");
    let by_pillar = || bridge.skosh(&["--preview-target", "-I", "minion_blackout:False"]);
    assert!(by_pillar().stderr.contains("whose pillar the bridge does not have: till-"));

    fs::remove_file(slow).unwrap();
    wait_for("every pillar", || !by_pillar().stderr.contains("does not have"));
    assert!(by_pillar().stdout.contains("till-1"));
}
