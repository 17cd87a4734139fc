//! A device's beacons at Salt's reactors.

use std::fs;

use serde_json::{Value, json};
use skosh_tests::{
    fleet::Minion,
    process::{Process, wait_for},
    salt::Salt,
};

const REACTOR: &str = "\
note:
  local.file.write:
    - tgt: real
    - arg: [ROOT/{{ data['id'] }}-{{ data['raw'] | replace(' ', '-') }}, '{{ tag }}']
";

/// The beacons of the device and of a real minion, which both take them from Salt's pillar.
const PILLAR: &str = "\
beacons:
  log: [file: ROOT/app.log, tags: {bad: {regex: ERR}}]
  memusage: [percent: 0%, interval: 2]
  diskusage: [/: 0%, interval: 2]
  load: [averages: {1m: [9998, 9999], 5m: [0, 9999], 15m: [0, 9999]}, interval: 2]
  ps: [processes: {no-such: stopped}, interval: 2]
";

/// The data with only the type of each figure, and without what tells when and from whom.
fn shape(mut data: Value) -> Value {
    let fields = data.as_object_mut().unwrap();
    fields.retain(|key, _| !key.starts_with('_'));
    for (key, value) in fields.iter_mut().filter(|(key, value)| value.is_f64() || *key == "id") {
        *value = json!(key);
    }
    data
}

#[test]
fn a_beacon_is_as_a_real_minions_and_fires_a_reactor_even_after_an_outage() {
    let Some(installed) = Salt::find() else { return };
    let mut salt =
        installed.master(json!({"reactor": [{"salt/beacon/till/log/bad": ["salt://note.sls"]}]}));
    let root = salt.root().to_owned();
    for (path, text) in
        [("states/note.sls", REACTOR), ("pillar/watch.sls", PILLAR), ("app.log", "x\n")]
    {
        salt.write(path, &text.replace("ROOT", root.to_str().unwrap()));
    }
    salt.write("pillar/top.sls", "base: {'*': [watch]}");
    let mut listen = salt.command("salt-run", &["state.event"]);
    let bus = Process::spawn(listen.env("PYTHONUNBUFFERED", "1"), &root.join("bus"));
    let mut bridge = salt.bridge("");
    let mut till = Minion::started("till", &bridge.address(), "");
    salt.accept_through(&bridge, &["till"]);
    let real = salt.minion("real", json!({}));
    till.wait_for_log("the beacon 'log' is watching");

    let log = |line: &str| {
        let mut file = fs::File::options().append(true).open(root.join("app.log")).unwrap();
        std::io::Write::write_all(&mut file, line.as_bytes()).unwrap();
    };
    for end in ["memusage/", "diskusage/", "load/", "ps/", "log/bad"] {
        let [ours, salts] = ["till", "real"].map(|id| {
            wait_for(&format!("{end} of {id}"), || {
                let (output, tag) = (bus.output(), format!("salt/beacon/{id}/{end}\t"));
                let data = output
                    .lines()
                    .find_map(|line| serde_json::from_str(line.strip_prefix(&tag)?).ok());
                if data.is_none() && end == "log/bad" {
                    log("ERR paper\n");
                    std::thread::sleep(std::time::Duration::from_secs(1));
                }
                data
            })
        });
        assert_eq!(shape(ours), shape(salts));
    }
    let noted = |name: &str| {
        fs::read_to_string(root.join(name)).is_ok_and(|it| it == "salt/beacon/till/log/bad\n")
    };
    wait_for("the reaction", || noted("till-ERR-paper"));

    // This line is seen while the bridge is away, and then the device starts again too.
    let waiting = till.state_dir().join("events");
    let waits = |line: &str| {
        String::from_utf8_lossy(&fs::read(&waiting).unwrap_or_default()).contains(line)
    };
    bridge.stop();
    log("ERR ink\n");
    wait_for("the event on the disk", || waits("ERR ink"));
    till.kill();
    bridge.start();
    till.start();
    wait_for("the reaction to what waited", || noted("till-ERR-ink"));
    drop((real, bus));

    // An event waits for Salt as well, and the bridge does not take it meanwhile.
    salt.stop();
    assert_eq!(bridge.job(&["till", "event.send", "shop/door"])["till"], true);
    assert!(waits("shop/door"));
    salt.start();
    wait_for("its delivery", || !waits("shop/door"));
}
