//! Real minions behind a real skosh-master, against a real Salt. A Salt master is costly, so each
//! test takes one through many steps.

mod beacons;
mod calls;
mod daily;
mod mine;
mod outages;
mod printing;
mod repair;
mod restart;
mod shapes;
mod trees;

use serde_json::json;
use skosh_tests::{
    fleet::Minion,
    relay::Relay,
    remote,
    salt::{Salt, SaltMaster},
};

#[test]
fn a_device_and_skoshs_commands_answer_as_salts_own_do() {
    let Some(installed) = Salt::find() else { return };
    let salt = installed.master(json!({}));
    calls::write_files(&salt);
    let bridge = salt.bridge("");
    let _till = salt.bridged_minion(&bridge, "till-1", "grains: {shop: 7}");
    let _real = salt.minion("real", json!({"grains": {"shop": 7}}));
    shapes::compare(&salt, &bridge, "till-1");
    printing::compare(&salt, &bridge, "till-1");
    calls::compare(&salt, "till-1", "real");
}

#[test]
fn a_device_behind_a_bridge_is_followed_and_reached_from_that_bridge() {
    let Some(installed) = Salt::find() else { return };
    let salt = installed.master(json!({}));
    let bridge = salt.bridge("");
    let relay = Relay::to(bridge.port);
    let _till = Minion::started("till", &relay.address(), "");
    salt.accept_through(&bridge, &["till"]);
    assert_eq!(bridge.skosh(&["--follow", "till", "cmd.run", "echo live"]).stdout, "till: live\n");
    remote::check_shell(&bridge, &relay, "till");
    remote::check_forward(&bridge, &relay, "till");
}

/// Publishes with `salt --async`, and returns the job's id.
#[track_caller]
fn start_job(salt: &SaltMaster, words: &[&str]) -> String {
    let done = salt.run("salt", &[&["--async"], words].concat());
    let jid = done.stdout.trim().strip_prefix("Executed command with job ID: ");
    jid.unwrap_or_else(|| panic!("{done:?}")).into()
}

/// A command that ends once `gate` exists.
fn wait_at(gate: &std::path::Path) -> String {
    format!("until [ -e {} ]; do sleep 0.2; done; echo through", gate.display())
}
