//! What each kind of work costs the daemons at its usual size, and at ten times that.

use std::fs;

use skosh_tests::fleet::{Master, Minion};

use crate::{
    crowd::Crowd,
    measure::{allow_many_files, succeeds, until},
    pair::{Operator, PING},
    usage::Usage,
};

/// The most that ten times the work may cost, in time or in memory.
const MOST_GROWTH: f64 = 15.0;
/// Short work is repeated, since the kernel counts time in steps of 10 ms.
const ROUNDS: u32 = 10;

/// Its name, its usual size, and how to do and measure it.
type Work = (&'static str, usize, fn(usize) -> Usage);

const WORK: &[Work] = &[
    ("States, each requiring the last", 500, states),
    ("Hosts in pillar, merged from two files and looked up one by one", 2000, pillar),
    ("Files in a folder that `file.recurse` cleans", 2000, folder),
    ("Kilobytes of a file that is edited", 400, edit),
    ("Megabytes of a file that is fetched", 20, download),
    ("Jobs queued for 32 absent minions", 800, queue),
    ("Jobs that are run and then listed", 1000, history),
    ("Minions that join and are pinged", 500, minions),
];

pub fn measure() {
    allow_many_files();
    println!(
        "\n| Work | Usual size | CPU | At ten times | Ratio | Peak memory | At ten times | Ratio |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let mut too_steep = Vec::new();
    for &(name, size, work) in WORK {
        let (usual, large) = (work(size), work(10 * size));
        let (time, memory) = (large.cpu_ms / usual.cpu_ms, large.peak_mib / usual.peak_mib);
        println!(
            "| {name} | {size} | {:.0} ms | {:.0} ms | {time:.1} | {:.1} MiB | {:.1} MiB | {memory:.1} |",
            usual.cpu_ms, large.cpu_ms, usual.peak_mib, large.peak_mib
        );
        too_steep.extend((time.max(memory) > MOST_GROWTH).then_some(name));
    }
    assert!(too_steep.is_empty(), "these grow more than {MOST_GROWTH} times: {too_steep:?}");
}

/// One run of a job that `prepare` has set up, and that has run once before.
fn repeated(prepare: impl FnOnce(&Master, &Minion) -> Vec<String>) -> Usage {
    let mut master = Master::started("");
    let mut minion = master.minion("a", "");
    let call = prepare(&master, &minion);
    let call: Vec<_> = call.iter().map(String::as_str).collect();
    let daemons = [master.running().id(), minion.running().id()];
    let run = || assert!(succeeds(&mut master.order("a", &call)), "{:?}", master.order("a", &call));
    run();
    let usage = Usage::of(&daemons, || (0..ROUNDS).for_each(|_| run()));
    Usage { cpu_ms: usage.cpu_ms / f64::from(ROUNDS), ..usage }
}

fn apply(master: &Master, sls: &str) -> Vec<String> {
    master.write("srv/salt/work.sls", sls);
    vec!["state.apply".into(), "work".into()]
}

fn states(count: usize) -> Usage {
    repeated(|master, minion| {
        let folder = minion.dir().display();
        let state = |n| {
            let arguments = format!("name: {folder}/{n}, contents: a{n}, require: [s{}]", n - 1);
            format!("s{n}:\n  file.managed: [{arguments}]\n")
        };
        apply(master, &format!("s0: test.nop\n{}", (1..count).map(state).collect::<String>()))
    })
}

fn pillar(count: usize) -> Usage {
    repeated(|master, _| {
        master.write("srv/pillar/top.sls", "base: {'*': [address, rack]}");
        for field in ["address", "rack"] {
            let hosts: String = (0..count).map(|n| format!("  h{n}: {{{field}: {n}}}\n")).collect();
            master.write(&format!("srv/pillar/{field}.sls"), &format!("hosts:\n{hosts}"));
        }
        let each = "{% for h in pillar.hosts %}# {{ salt['pillar.get']('hosts')[h].rack }}\n";
        apply(master, &format!("{each}{{% endfor %}}done: test.nop\n"))
    })
}

fn folder(count: usize) -> Usage {
    repeated(|master, minion| {
        (0..count).for_each(|n| master.write(&format!("srv/salt/site/{n}"), &n.to_string()));
        let site = minion.path("site");
        apply(
            master,
            &format!("{}:\n  file.recurse: [source: salt://site, clean: True]", site.display()),
        )
    })
}

fn edit(kilobytes: usize) -> Usage {
    repeated(|master, minion| {
        minion.write(
            "list",
            &(0..kilobytes * 100).map(|n| format!("k{n:06}=v\n")).collect::<String>(),
        );
        let edits = [
            "replace: [pattern: '^k000001=.*', repl: k000001=w",
            "line: [content: k000002=w, match: k000002=, mode: replace",
            "keyvalue: [key: k000003, value: w",
            "append: [text: last=w",
        ];
        let path = minion.path("list");
        let state = |(n, edit)| format!("e{n}:\n  file.{edit}, name: {}]\n", path.display());
        apply(master, &edits.into_iter().enumerate().map(state).collect::<String>())
    })
}

fn download(megabytes: usize) -> Usage {
    let mut master = Master::started("");
    let mut minion = master.minion("a", "");
    master.write("srv/salt/large", &"0123456789".repeat(megabytes * 100_000));
    let (copy, daemons) = (minion.path("copy"), [master.running().id(), minion.running().id()]);
    let mut fetch = master.order("a", &["cp.get_file", "salt://large", copy.to_str().unwrap()]);
    let usage = Usage::of(&daemons, || assert!(succeeds(&mut fetch)));
    assert_eq!(fs::metadata(copy).unwrap().len(), megabytes as u64 * 1_000_000);
    usage
}

fn queue(count: usize) -> Usage {
    let mut master = Master::started("");
    let ids: Vec<_> = (0..32).map(|n| format!("till-{n}")).collect();
    let mut minions: Vec<_> = ids.iter().map(|id| master.minion(id, "")).collect();
    minions.iter_mut().for_each(|minion| minion.stop());
    Usage::of(&[master.running().id()], || {
        let queue_for = |id: &String| master.start_job(&["--queue", "1h", id, "test.echo", "a"]);
        let jids: Vec<_> = ids.iter().cycle().take(count).map(queue_for).collect();
        minions.iter_mut().for_each(|minion| minion.start());
        for (jid, id) in jids[count - ids.len()..].iter().zip(&ids) {
            assert_eq!(master.outcome(jid, id), "a");
        }
    })
}

fn history(count: usize) -> Usage {
    let mut master = Master::started("auto_accept: true");
    let crowd = Crowd::join(master.port, 10, None);
    until(10, || crowd.connected() == 10);
    Usage::of(&[master.running().id()], || {
        (0..count).for_each(|_| assert!(succeeds(&mut master.order("*", PING))));
        assert_eq!(master.ask(&["jobs.list_jobs"]).as_object().unwrap().len(), count);
    })
}

fn minions(count: usize) -> Usage {
    let mut master = Master::started("auto_accept: true");
    master.write("srv/pillar/top.sls", "base: {'*': [till]}");
    master.write("srv/pillar/till.sls", "name: {{ grains.id }}");
    let mut crowd = None;
    Usage::of(&[master.running().id()], || {
        let crowd = crowd.insert(Crowd::join(master.port, count, None));
        until(10, || crowd.connected() == count);
        (0..ROUNDS).for_each(|_| assert!(succeeds(&mut master.order("*", PING))));
    })
}
