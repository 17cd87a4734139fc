//! A board as a real Salt master sees it, through the bridge.

use serde_json::json;
use skosh_tests::{board::Board, salt::Salt};

#[test]
fn a_microbit_is_accepted_in_salt_key_and_answers_salt() {
    let Some(installed) = Salt::find() else { return };
    let salt = installed.master(json!({}));
    let bridge = salt.bridge("");
    let board = Board::flashed("microbit", "gate", &bridge, &["--grain", "site=oslo"]);
    salt.accept_through(&bridge, &["gate"]);
    let list = bridge.path("fingerprints.txt");
    std::fs::write(&list, format!("spare: {}", board.fingerprint())).unwrap();
    assert!(bridge.key(&["--expect", list.to_str().unwrap()]).stderr.contains("accepted in Salt"));
    for (words, wanted) in [
        (&["*", "test.ping"][..], json!(true)),
        (&["-G", "site:oslo", "grains.get", "productname"], json!("microbit")),
        (&["gate", "gpio.write", "3", "value=True"], json!(true)),
        (&["gate", "gpio.read", "3"], json!(1)),
    ] {
        assert_eq!(salt.json("salt", words), json!({ "gate": wanted }), "{words:?}");
    }
}
