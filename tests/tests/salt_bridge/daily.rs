use serde_json::json;
use skosh_tests::salt::Salt;

#[test]
fn a_device_is_accepted_in_salt_and_answers() {
    let Some(installed) = Salt::find() else { return };
    let salt = installed.master(json!({}));
    let bridge = salt.bridge("");
    let _till = salt.bridged_minion(&bridge, "till-1", "");
    assert_eq!(salt.json("salt", &["*", "test.ping"]), json!({"till-1": true}));
    assert_eq!(salt.json("salt", &["*", "saltutil.refresh_grains"]), json!({"till-1": true}));
}
