//! A kept plan behind a bridge.

use std::fs;

use serde_json::json;
use skosh_tests::{process::wait_for, salt::Salt};

#[test]
fn a_schedule_uses_the_kept_plan_while_the_bridge_is_there_and_salt_is_not() {
    let Some(installed) = Salt::find() else { return };
    let mut salt = installed.master(json!({}));
    let bridge = salt.bridge("");
    let mut till = salt.bridged_minion(&bridge, "till", "keep_plan: True");
    let motd = till.path("motd");
    salt.write("states/top.sls", "base: {till: [motd]}");
    salt.write(
        "states/motd.sls",
        &format!("{}: {{file.managed: [source: 'salt://motd']}}", motd.display()),
    );
    salt.write("states/motd", "open");
    bridge.job(&["till", "state.apply"]);
    assert_eq!(fs::read_to_string(&motd).unwrap(), "open");

    salt.stop();
    till.stop();
    till.write("motd", "spoilt");
    till.configure("keep_plan: True\nschedule: {mend: {function: state.apply, days: 1}}");
    till.start();
    wait_for("the repair", || fs::read_to_string(&motd).unwrap() == "open");
    till.wait_for_log("the kept plan was applied");
}
