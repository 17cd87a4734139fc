//! Beacons, and events that wait for a master.

use std::{fs, io::Write};

use serde_json::{Value, json};
use skosh_tests::{
    fleet::{Master, Minion},
    process::{Process, wait_for},
};

/// What a master's stream has shown since this began to listen.
struct Stream(Process);

impl Stream {
    fn of(master: &Master) -> Self {
        let path = master.path("stream");
        drop(fs::remove_file(&path));
        let stream = Self(Process::spawn(master.command("skosh-run").arg("state.event"), &path));
        wait_for("the stream to be read", || {
            master.start_job(&["--queue", "1s", "till", "test.ping"]);
            stream.0.output().contains("/new")
        });
        stream
    }

    fn all(&self, tag: &str) -> Vec<Value> {
        let output = self.0.output();
        let events = output.lines().filter_map(|line| line.split_once('\t'));
        events.filter(|it| it.0 == tag).filter_map(|it| serde_json::from_str(it.1).ok()).collect()
    }

    #[track_caller]
    fn event(&self, tag: &str) -> Value {
        wait_for(&format!("the event {tag}"), || self.all(tag).into_iter().next())
    }
}

fn append(minion: &Minion, text: &str) {
    let file = fs::File::options().append(true).open(minion.path("app.log"));
    file.unwrap().write_all(text.as_bytes()).unwrap();
}

fn log_beacon(minion: &Minion) -> String {
    minion.write("app.log", "");
    format!("log: [file: {}, tags: {{bad: {{regex: ERR}}}}]", minion.path("app.log").display())
}

#[test]
fn beacons_come_from_settings_pillar_and_states_and_a_wrong_one_is_named() {
    let master = Master::started("reactor: ['salt/beacon/*/disk/': [salt://note.sls]]");
    let note = master.path("note");
    let arguments = format!("arg: [{}, {{{{ data['mount'] }}}}]", note.display());
    master.write(
        "srv/salt/note.sls",
        &format!("note: {{local.file.write: [tgt: {{{{ data['id'] }}}}, {arguments}]}}"),
    );
    master.write("srv/pillar/top.sls", "base: {till: [watch]}");
    master.write(
        "srv/pillar/watch.sls",
        "beacons: {memusage: [percent: 101%], ps: [processes: {no-such: stopped}]}",
    );
    let mut minion = master.minion("till", "");
    let stream = Stream::of(&master);
    minion.configure("beacons: {memusage: [percent: 0%], load: [averagez: {}]}");
    minion.reload();
    let run = |words: &[&str]| master.job(&[&["till"], words].concat())["till"].take();

    let memory = stream.event("salt/beacon/till/memusage/");
    assert!(memory["id"] == "till" && memory["memusage"].is_f64(), "{memory}");
    assert_eq!(stream.event("salt/beacon/till/ps/")["no-such"], "Stopped");
    minion.wait_for_log("the beacon 'load' will not run: it needs the option 'averages'");
    let listed = run(&["beacons.list", "return_yaml=False"]);
    assert_eq!(listed["load"][1], json!({"error": "it needs the option 'averages'"}));
    assert_eq!(
        run(&["beacons.delete", "ps"])["comment"],
        "Cannot delete beacon item ps, it is configured in pillar."
    );

    let state =
        "disk: {beacon.present: [beacon_module: diskusage, /: 0%, run_once: True, save: True]}";
    master.write("srv/salt/watch.sls", state);
    let comment =
        || run(&["state.apply", "watch"])["beacon_|-disk_|-disk_|-present"]["comment"].take();
    assert_eq!(comment(), "Adding disk to beacons\nBeacon disk saved");
    assert_eq!(stream.event("salt/beacon/till/disk/")["mount"], "/");
    wait_for("the reaction", || fs::read_to_string(&note).is_ok_and(|text| text == "/\n"));
    minion.configure("");
    minion.kill();
    minion.start();
    assert_eq!(comment(), "Job disk in correct state\nBeacon disk saved");

    // A beacon of another file does not stand in the way, but its removal would not last.
    minion.write("minion.d/a.conf", "beacons: {other: [beacon_module: memusage, percent: 101]}");
    minion.stop();
    minion.start();
    assert_eq!(run(&["beacons.save"])["result"], true);
    let removed = run(&["state.single", "beacon.absent", "other", "save=True"]).to_string();
    assert!(removed.contains("another settings file has beacons too"), "{removed}");
}

#[cfg(target_os = "linux")]
#[test]
fn inotify_can_pass_over_what_a_state_run_changes() {
    let master = Master::started("");
    let mut minion = Minion::new("till", &master.address(), "");
    minion.write("etc/first", "");
    let etc = minion.path("etc").display().to_string();
    minion.configure(&format!(
        "beacons: {{inotify: [files: {{{etc}: {{mask: [moved_to]}}}}, disable_during_state_run: True]}}"
    ));
    minion.start();
    master.accept("till");
    let stream = Stream::of(&master);
    minion.wait_for_log("the beacon 'inotify' is watching");
    master.job(&["till", "state.single", "file.managed", &format!("{etc}/managed"), "contents=x"]);
    assert!(minion.path("etc/managed").exists());

    let tag = format!("salt/beacon/till/inotify/{etc}");
    let first = wait_for("a change that is not a state's", || {
        minion.write("new", "");
        fs::rename(minion.path("new"), minion.path("etc/by-hand")).unwrap();
        stream.all(&tag).into_iter().next()
    });
    assert_eq!(json!([first["path"], first["change"]]), json!([etc + "/by-hand", "IN_MOVED_TO"]));
}

#[test]
fn events_wait_through_an_outage_and_restarts_of_both_ends_and_repeats_fold() {
    let mut master = Master::started("");
    let mut minion = master.minion("till", "");
    master.stop();
    minion.stop();
    let schedule = "schedule: {hello: {function: event.send, args: [shop/opened], days: 1}}";
    minion.configure(&format!("beacons: {{{}}}\n{schedule}", log_beacon(&minion)));
    minion.start();
    minion.wait_for_log("the beacon 'log' is watching");
    minion.wait_for_log("schedule 'hello') ends with return code 0");
    append(&minion, "ERR paper\nERR ink\nERR paper\n");
    let waiting = minion.state_dir().join("events");
    wait_for("the events on the disk", || {
        String::from_utf8_lossy(&fs::read(&waiting).unwrap()).contains("ERR ink")
    });
    minion.kill();
    for _ in 0..2 {
        let sent = minion.verb(&["call", "event.send", "shop/door", "open=True"]);
        assert!(sent.status.success(), "{sent:?}");
    }
    let forged = minion.verb(&["call", "event.send", "salt/key"]);
    assert!(
        !forged.status.success() && forged.stderr.contains("belongs to a master"),
        "{forged:?}"
    );

    master.start();
    let stream = Stream::of(&master);
    minion.configure("");
    minion.start();
    let door = stream.event("shop/door")["data"].take();
    assert_eq!(json!([door["open"], door["_count"]]), json!([true, 2]));
    assert!(door["_first"].as_str().unwrap() <= door["_last"].as_str().unwrap(), "{door}");
    assert_eq!(stream.event("shop/opened")["data"]["_count"], 1);
    let lines = stream.all("salt/beacon/till/log/bad");
    let lines: Vec<_> = lines.iter().map(|it| json!([it["raw"], it["_count"], it["id"]])).collect();
    assert_eq!(lines, [json!(["ERR ink", 1, "till"]), json!(["ERR paper", 2, "till"])]);
    wait_for("the file to go", || !waiting.exists());
}

#[test]
fn a_flood_loses_only_its_oldest_events_and_they_are_counted() {
    let master = Master::started("");
    let mut minion = master.minion("till", "");
    minion.configure(&format!("beacons: {{{}}}", log_beacon(&minion)));
    minion.reload();
    minion.wait_for_log("the beacon 'log' is watching");
    let stream = Stream::of(&master);
    // One poll reads them all, since the file takes its name only when it is whole.
    minion.write("new", &String::from_iter((0..1200).map(|it| format!("ERR {it}\n"))));
    fs::rename(minion.path("new"), minion.path("app.log")).unwrap();

    assert_eq!(stream.event("skosh/minion/till/events/dropped")["data"]["count"], 200);
    wait_for("the last line", || stream.0.output().contains("ERR 1199"));
    let lines = stream.all("salt/beacon/till/log/bad");
    let expected = (200..1200).map(|it| json!(format!("ERR {it}")));
    assert!(lines.iter().map(|it| it["raw"].clone()).eq(expected));
}
