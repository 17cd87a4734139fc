//! What streams give an operator: live output, shells, forwarded ports, and a shop's own web.

mod follow;
mod sessions;
mod sites;

use skosh_tests::{
    fleet::{Master, Minion},
    relay::Relay,
};

/// A master, and its minion `till` behind a relay.
fn fleet(settings: &str) -> (Master, Relay, Minion) {
    let master = Master::started("");
    let relay = Relay::to(master.port);
    let minion = Minion::started("till", &relay.address(), settings);
    master.accept("till");
    (master, relay, minion)
}
