//! What takes a bridge minutes against a real Salt: a large fleet, and a long silence.

use std::time::Duration;

use serde_json::{Map, Value, json};
use skosh_tests::{fleet::Minion, process::wait_within, salt::Salt};

const DEVICES: usize = 500;
/// Each device needs an RSA key made and a pillar compiled, on a machine that may be busy.
const JOINING: Duration = Duration::from_secs(1200);
/// Several times what either end lets a silent peer live.
const IDLE: Duration = Duration::from_secs(300);

#[test]
fn five_hundred_devices_all_answer_one_ping() {
    let Some(installed) = Salt::find() else { return };
    let salt = installed.master(json!({"auto_accept": true}));
    let bridge = salt.bridge("");
    let ids: Vec<_> = (0..DEVICES).map(|number| format!("till-{number}")).collect();
    let small = "log_size: 16KiB\noutbox_size: 64KiB";
    let _minions: Vec<_> =
        ids.iter().map(|id| Minion::started(id, &bridge.address(), small)).collect();

    let address = salt.address().to_string();
    let count_up = || {
        let rows = bridge.ask(&["manage.why"]);
        rows.as_array().unwrap().iter().filter(|row| row["salt"][&address] == "up").count()
    };
    let joined = wait_within(JOINING, || {
        // Asking is not free at this size.
        std::thread::sleep(Duration::from_secs(2));
        count_up() == DEVICES
    });
    assert!(joined.is_some(), "only {} joined", count_up());
    let expected: Map<_, _> = ids.into_iter().map(|id| (id, true.into())).collect();
    assert_eq!(salt.json("salt", &["*", "test.ping"]), Value::Object(expected));
}

#[test]
fn a_device_answers_after_five_idle_minutes() {
    let Some(installed) = Salt::find() else { return };
    let salt = installed.master(json!({}));
    let bridge = salt.bridge("");
    let _till = salt.bridged_minion(&bridge, "till-1", "");
    let before = bridge.log();
    std::thread::sleep(IDLE);
    assert_eq!(salt.json("salt", &["till-1", "test.ping"]), json!({"till-1": true}));
    let troubles = |log: &str| log.matches(&format!("Salt master {}:", salt.address())).count();
    assert_eq!(troubles(&bridge.log()), troubles(&before), "it lost Salt in between");
}
