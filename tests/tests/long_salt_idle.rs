//! Heartbeats against a real Salt master, whose clock cannot be hurried.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use skosh_salt::{Identity, Master, Publish, Seen, Settings};
use skosh_tests::{process::PATIENCE, salt::Salt};
use smol::{Timer, block_on, future};

/// Several times what either end lets a silent peer live.
const IDLE: Duration = Duration::from_secs(300);

#[test]
fn a_subscription_and_a_session_outlive_five_idle_minutes() {
    let Some(installed) = Salt::find() else { return };
    let salt = installed.master(json!({"auto_accept": true}));
    let address = salt.address();
    let resolver = Arc::new(move || Ok(vec![address]));
    let master = Master::new(Settings { resolver, fingerprints: Vec::new(), pin: None }).unwrap();
    let identity = Identity::derive(&[7; 32], "idle", &[1; 32]).unwrap();
    let session = block_on(master.sign_in(&identity)).unwrap();
    let mut subscriber = block_on(master.subscribe(Seen::default())).unwrap();
    let mut listen = |limit| {
        block_on(future::or(async { Some(subscriber.next().await.unwrap()) }, async {
            Timer::after(limit).await;
            None
        }))
    };

    assert!(listen(IDLE).is_none());
    salt.run("salt", &["--async", "idle", "test.ping"]);
    assert!(matches!(listen(PATIENCE), Some(Publish::Job(_))));
    block_on(session.announce_start()).unwrap();
}
