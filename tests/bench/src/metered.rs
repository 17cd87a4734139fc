//! Bytes on a metered link. Each minion has relays of its own, whose ports tell its packets apart.

use std::{process::Command, thread::sleep, time::Duration};

use serde_json::json;
use skosh_tests::{fleet::Minion, relay::Relay};

use crate::{
    measure::{print_beside, time_command},
    meter::{Meter, Traffic},
    pair::{self, Operator, PING, STATES},
};

/// The word with which this program runs again, in a network namespace of its own.
pub const INSIDE: &str = "metered-inside";
/// Long enough for what follows a start to have crossed the link.
const SETTLE: Duration = Duration::from_secs(15);
/// Long enough for the last acknowledgement of a job.
const AFTERMATH: Duration = Duration::from_millis(500);
/// A whole number of either system's heartbeats and retries.
const WINDOW_MINUTES: u32 = 2;
const WINDOWS_A_DAY: f64 = (24 * 60 / WINDOW_MINUTES) as f64;
const DROPS_A_DAY: f64 = 24.0 * 6.0;
const IDS: [&str; 3] = ["idle", "pending", "dropping"];

pub fn measure() {
    // Packets of Ethernet's size, where loopback would carry 64 KiB in one.
    let script = r#"ip link set lo up mtu 1500 gso_max_segs 1 && exec "$0" "$1""#;
    let mut inside = Command::new("unshare");
    inside.args(["--map-root-user", "--net", "sh", "-c", script]);
    assert!(inside.arg(std::env::current_exe().unwrap()).arg(INSIDE).status().unwrap().success());
}

/// The links of one system's minions, in the order of [`IDS`].
struct Links<'a>(&'a Meter, [Vec<Relay>; 3]);

impl<'a> Links<'a> {
    fn to(meter: &'a Meter, ports: &[u16]) -> Self {
        Self(meter, IDS.map(|_| ports.iter().map(|&port| Relay::to(port)).collect()))
    }

    fn read(&self, link: usize) -> Traffic {
        self.0.read(&Vec::from_iter(self.1[link].iter().map(Relay::port)))
    }

    /// On the idle minion's link. The least of three, since a heartbeat may fall into any one.
    fn cost(&self, mut work: impl FnMut()) -> Traffic {
        let costs = [(); 3].map(|()| {
            let before = self.read(0);
            work();
            sleep(AFTERMATH);
            self.read(0) - before
        });
        costs.into_iter().min_by(|a, b| a.payload.total_cmp(&b.payload)).unwrap()
    }

    fn job(&self, master: &impl Operator, call: &[&str]) -> Traffic {
        self.cost(|| _ = time_command(&mut master.order(IDS[0], call)))
    }
}

pub fn measure_inside() {
    let (meter, scratch) = (Meter::start(), tempfile::tempdir().unwrap());
    let (master, salt) = (pair::skosh_master(scratch.path()), pair::salt_master(scratch.path()));
    let ours = Links::to(&meter, &[master.port]);
    let theirs = Links::to(&meter, &[salt.address().port(), salt.publish_port()]);

    let mut minions = [0, 1, 2].map(|n| Minion::started(IDS[n], &ours.1[n][0].address(), ""));
    for id in [IDS[0], IDS[2]] {
        master.accept(id);
    }
    let settings = |n: usize| {
        let [requests, publishes] = [0, 1].map(|at| theirs.1[n][at].port());
        // The last is Salt's default, which the kit shortens.
        json!({"master_port": requests, "publish_port": publishes, "acceptance_wait_time": 10})
    };
    let mut salt_minion = salt.minion(IDS[0], settings(0));
    let _others = (salt.start_minion(IDS[1], settings(1)), salt.minion(IDS[2], settings(2)));

    sleep(SETTLE);
    let both = [&theirs, &ours];
    let read_all = || both.map(|links| [0, 1, 2].map(|link| links.read(link)));
    let before = read_all();
    both.iter().flat_map(|links| &links.1[2]).for_each(Relay::cut);
    sleep(Duration::from_secs(60) * WINDOW_MINUTES);
    let after = read_all();
    let [idle, pending, dropping] =
        [0, 1, 2].map(|link| [0, 1].map(|system| after[system][link] - before[system][link]));
    time_command(&mut salt.order(IDS[2], PING));
    time_command(&mut master.order(IDS[2], PING));

    let [ping, states] =
        [PING, STATES].map(|call| [theirs.job(&salt, call), ours.job(&master, call)]);
    let sign_in = [
        theirs.cost(|| {
            salt_minion.stop();
            salt_minion = salt.start_minion(IDS[0], settings(0));
            // It is up well within this, and no heartbeat is due yet.
            sleep(Duration::from_secs(8));
        }),
        ours.cost(|| {
            minions[0].kill();
            master.wait_for_row(IDS[0], "state", "down");
            minions[0].start();
            master.wait_for_minion(IDS[0]);
        }),
    ];
    time_command(&mut salt.order(IDS[0], PING));

    let row = |name, unit, figure: &dyn Fn(usize) -> f64| (name, unit, figure(0), figure(1));
    let a_day = |traffic: Traffic| traffic.ip * WINDOWS_A_DAY / 1000.0;
    print_beside(&[
        row("TCP payload of one ping", "B", &|n| ping[n].payload),
        row("TCP payload of a sign-in", "B", &|n| sign_in[n].payload),
        row("TCP payload of an idle minute", "B", &|n| idle[n].payload / f64::from(WINDOW_MINUTES)),
        row("IP bytes a day, idle", "kB", &|n| a_day(idle[n])),
        row("IP bytes a day, pending", "kB", &|n| a_day(pending[n])),
        row("IP bytes a day, dropped every 10 minutes", "kB", &|n| {
            a_day(idle[n]) + (dropping[n] - idle[n]).ip * DROPS_A_DAY / 1000.0
        }),
        row("IP bytes of a nightly run of 100 states", "kB", &|n| states[n].ip / 1000.0),
    ]);
}
