//! How many round trips a job costs on a slow link.

use std::time::Duration;

use skosh_tests::{fleet::Minion, relay::Relay};

use crate::{
    measure::whole_command,
    pair::{self, Operator, PING, STATES},
};

pub fn measure() {
    let scratch = tempfile::tempdir().unwrap();
    let master = pair::skosh_master(scratch.path());
    let relay = Relay::to(master.port);
    let _minion = Minion::started("x", &relay.address(), "");
    master.accept("x");
    let times = |round_trip: u64| {
        relay.delay(Duration::from_millis(round_trip / 2));
        [PING, STATES].map(|call| whole_command(7, master.order("x", call)))
    };
    let undelayed = times(0);

    println!("\n| Round trip | `test.ping` | 100 states, no change |\n|---|---|---|");
    for round_trip in [50, 600] {
        let times = times(round_trip);
        let [ping, states] = [0, 1].map(|call| {
            let trips = (times[call] - undelayed[call]) / round_trip as f64;
            format!("{:.0} ms: {trips:.1} round trips", times[call])
        });
        println!("| {round_trip} ms | {ping} | {states} |");
    }
}
