//! The runners that read the record, with 10,000 minions that have been off every night for 90 days.

use std::path::Path;

use rusqlite::{Connection, params};
use skosh_data::{map, value::Value};
use skosh_tests::fleet::Master;

use crate::{
    crowd::Crowd,
    measure::{allow_many_files, milliseconds, until, whole_command},
};

const MINIONS: usize = 10_000;
const DAYS: i64 = 90;
const HOUR: i64 = 3_600_000_000;

pub fn measure() {
    allow_many_files();
    let mut master = Master::started("auto_accept: true");
    let crowd = Crowd::join(master.port, MINIONS, None);
    until(200, || {
        master.ask(&["cache.grains", "grains=kernel"]).as_object().unwrap().len() == MINIONS
    });
    master.stop();
    until(10, || crowd.connected() == 0);
    let store = master.state_dir().join("store.db");
    fill(&store);
    master.start();
    until(10, || crowd.connected() == MINIONS);

    let mut jid = String::new();
    let rollout = milliseconds(|| {
        jid = master.start_job(&["--queue", "1h", "-b", "1%", "*", "test.echo", "a"]);
        until(200, || master.ask(&["jobs.progress", &jid])["state"] == "finished");
    });
    drop(crowd);
    until(200, || master.ask(&["manage.present"]).as_array().unwrap().is_empty());
    master.start_job(&["--queue", "1h", "*", "state.apply"]);

    println!("\n| `skosh-run` | JSON | CSV | Table |\n|---|---|---|---|");
    for query in [
        "cache.grains",
        "state.drift",
        "state.drift till-00007 details=True",
        "manage.history",
        "manage.history since=90d summary=True",
        "manage.history till-00007 since=90d",
        "manage.history since=90d",
        "jobs.queued",
    ] {
        let times = ["--out=json", "--out=csv", "--out=table"].map(|format| {
            let mut command = master.command("skosh-run");
            command.arg(format).args(query.split(' '));
            format!("{:.0} ms", whole_command(3, command))
        });
        println!("| `{query}` | {} |", times.join(" | "));
    }
    let summary = master.ask(&["manage.history", "till-00007", "since=90d", "summary=True"]);
    assert_eq!(summary["till-00007"]["absences"], DAYS + 2, "and the restart, and this absence");
    let size = store.metadata().unwrap().len() >> 20;
    println!(
        "\nThe store takes {size} MiB. A rollout in batches of 1% took {:.1} s.",
        rollout / 1000.0
    );
}

/// Writes what the master would have, a day at a time. One minion in ten has drifted.
fn fill(store: &Path) {
    let mut store = Connection::open(store).unwrap();
    let (writes, now) = (store.transaction().unwrap(), skosh_host::clock::wall().0 as i64);
    for day in (0..DAYS).rev() {
        let (sql, ended) = (
            "INSERT INTO absences SELECT id, ?, ?, 15, 15, 0 FROM keys",
            now - (24 * day + 1) * HOUR,
        );
        writes.execute(sql, [ended, ended - 12 * HOUR]).unwrap();
    }
    let state = map! { "result" => true, "changes" => map! { "diff" => "+a line\n".repeat(200) } };
    let drifted = (1, vec!["motd".into()], map! { "file_|-motd_|-/etc/motd_|-managed" => state });
    for (ids, (changed, names, details)) in [("*[^7]", (0, Vec::new(), map! {})), ("*7", drifted)] {
        let names = Value::from_iter([Vec::new(), names, Vec::new()]);
        let sql = "INSERT INTO highstates SELECT id, ?, '1', 0, 100, 0, ?, 0, ?, ? FROM keys WHERE id GLOB ?";
        writes.execute(sql, params![now, changed, names.encode(), details.encode(), ids]).unwrap();
    }
    writes.commit().unwrap();
}
