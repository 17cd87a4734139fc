//! Several masters, addresses of both families, and links that go silent.

use serde_json::json;
use skosh_tests::{
    fleet::{Master, Minion},
    relay::Relay,
};

/// Masters of one fleet, none of them running, and the setting that lists them.
fn fleet<const N: usize>() -> ([Master; N], String) {
    let mut masters = [(); N].map(|()| Master::new("auto_accept: true"));
    masters[0].start();
    masters[0].stop();
    masters[1..].iter().for_each(|other| masters[0].share_key_with(other));
    let list = format!("{:?}", masters.each_ref().map(Master::address));
    (masters, list)
}

#[test]
fn with_all_masters_down_it_says_so_and_joins_each_as_it_comes() {
    let ([first, mut second, mut third], list) = fleet();
    let mut minion = Minion::started("till", &list, "");
    for master in [&first, &second, &third] {
        minion.wait_for_log(&format!("master {}: refused", master.address()));
    }
    let status = minion.wait_for_status("next attempt: within 30 s");
    assert!(!status.status.success() && minion.running().is_running());

    for master in [&mut third, &mut second] {
        master.start();
        assert_eq!(master.wait_for_row("till", "state", "up")["note"], "Was away: refused.");
    }
    // One job given to both runs once.
    let count = format!("echo ran >> {0}; cat {0}", minion.path("count").display());
    let [once, again] = [&second, &third]
        .map(|master| master.job(&["--jid", "twice", "till", "cmd.run", &count])["till"].clone());
    assert_eq!(once, "ran");
    assert!(again.as_str().unwrap().starts_with("Job not run again"), "{again}");
    assert!(minion.verb(&["status"]).status.success());
}

#[test]
fn failover_leaves_a_dead_master_and_failback_returns_to_it() {
    let ([mut first, mut second], list) = fleet();
    first.start();
    second.start();
    let minion = Minion::started(
        "till",
        &list,
        "master_type: failover\nmaster_failback: True\nmaster_failback_interval: 1",
    );
    first.wait_for_minion("till");
    minion.wait_for_status(&format!("master {}: standby", second.address()));

    first.kill();
    second.wait_for_minion("till");
    first.start();
    assert_eq!(first.job(&["till", "test.ping"]), json!({"till": true}));
    second.wait_for_row("till", "cause", "standby");
}

#[test]
fn every_spelling_of_an_ipv6_address_reaches_a_master_that_has_no_other() {
    let master = Master::started("auto_accept: true\ninterface: '::1'");
    let port = master.port;
    let spellings = [
        "::1".into(),
        "'[::1]'".into(),
        format!("'[::1]:{port}'"),
        format!("'[[::1]]:{port}'"),
        "0:0:0:0:0:0:0:1".into(),
        "'::1%1'".into(),
    ];
    for (index, spelling) in spellings.iter().enumerate() {
        let id = format!("till-{index}");
        let minion = Minion::started(&id, spelling, &format!("master_port: {port}"));
        assert_eq!(master.wait_for_row(&id, "state", "up")["address"], "::1", "{spelling}");
        minion.wait_for_status(&format!("]:{port}: connected"));
    }
}

#[test]
fn a_master_listens_on_both_families_with_no_setting() {
    let master = Master::started("interface:");
    for (id, host, address) in [("four", "127.0.0.1", "127.0.0.1"), ("six", "[::1]", "::1")] {
        let _minion = Minion::started(id, &format!("'{host}:{}'", master.port), "");
        assert_eq!(master.wait_for_row(id, "state", "pending")["address"], address);
    }
}

#[test]
fn both_ends_notice_a_link_that_swallows_all_bytes() {
    let master = Master::started("auto_accept: true");
    let relay = Relay::to(master.port);
    let minion = Minion::started("till", &relay.address(), "master_alive_interval: 1");
    master.wait_for_minion("till");
    relay.swallow(true);
    master.wait_for_row("till", "cause", "heartbeat lost");
    relay.swallow(false);
    minion.wait_for_log("heartbeat lost");
    assert!(
        master.wait_for_row("till", "state", "up")["note"]
            .as_str()
            .unwrap()
            .starts_with("Was away: heartbeat lost")
    );
}
