//! How soon a minion answers after its master was killed, and how long a stop takes.

use skosh_tests::{fleet::Master, process::Signal};

use crate::{
    measure::{milliseconds, succeeds, until},
    pair::{Operator, PING},
};

const ROUNDS: usize = 21;

pub fn measure() {
    let mut master = Master::started("");
    let mut minion = master.minion("x", "");
    let mut ping = master.order("x", PING);
    let mut times = [0.0; ROUNDS].map(|_| {
        assert!(succeeds(&mut ping));
        milliseconds(|| {
            master.kill();
            let mut command = master.own_command();
            master.spawn(&mut command);
            until(1, || succeeds(&mut ping));
        })
    });
    times.sort_by(f64::total_cmp);
    let (median, worst) = (times[ROUNDS / 2], times[ROUNDS - 1]);
    println!(
        "\nFrom kill -9 of the master to the next answer: median {median:.0} ms, worst {worst:.0} ms"
    );
    let [minion, master] = [minion.running(), master.running()].map(|process| {
        milliseconds(|| {
            process.signal(Signal::TERM);
            until(1, || !process.is_running());
        })
    });
    println!("From SIGTERM to the end: minion {minion:.0} ms, master {master:.0} ms");
}
