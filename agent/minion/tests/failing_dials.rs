//! In a process of its own, so that nothing else moves the counts.
#![cfg(target_os = "linux")]

use std::{
    fs, io,
    net::{TcpListener, TcpStream},
};

use skosh_core::{cause::Cause, minion::Slot};
use skosh_host::address::MasterAddress;
use skosh_minion::daemon::dial::dial;

#[test]
fn memory_threads_and_handles_stay_flat_over_a_hundred_thousand_failures() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    // A port that is in use but does not listen.
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let refusing = MasterAddress::from_text(&client.local_addr().unwrap().to_string(), 0).unwrap();
    let unknown = MasterAddress::from_text("master.invalid", 4507).unwrap();
    let fail = |attempts| {
        for attempt in 0..attempts {
            let (address, cause) = if attempt % 50 == 0 {
                (&unknown, Cause::NAME_NOT_FOUND)
            } else {
                (&refusing, Cause::REFUSED)
            };
            let dialled = smol::block_on(dial(
                Slot(0),
                address,
                |_| Err(io::ErrorKind::NotFound.into()),
                attempt,
            ));
            assert_eq!(dialled.unwrap_err().cause, cause);
        }
        let pages: usize = fs::read_to_string("/proc/self/statm")
            .unwrap()
            .split(' ')
            .nth(1)
            .unwrap()
            .parse()
            .unwrap();
        let count = |folder| fs::read_dir(folder).unwrap().count();
        (pages, count("/proc/self/task"), count("/proc/self/fd"))
    };
    let (before, after) = (fail(1000), fail(100_000));
    // Less than 11 bytes a failure, and room for look-up threads that are still on their way out.
    assert!(
        after.0 < before.0 + 256 && after.1 <= before.1 + 4 && after.2 == before.2,
        "{before:?} became {after:?}"
    );
}
