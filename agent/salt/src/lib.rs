//! A client for Salt's own minion protocol: version 3, over ZeroMQ. It signs in any number of ids
//! through a few shared connections. Internal to Skosh: no stable API.
//!
//! Everything but [`Identity`] stays on one thread. No task is spawned: work is done while a future
//! is awaited, and RSA's private operations go to smol's blocking pool. The caller paces requests,
//! and retries after an [`Error`].
//!
//! # Layers
//!
//! From the bottom up:
//!
//! - [`zmtp`] speaks ZeroMQ, and `pool` shares a few request connections among all ids.
//! - `seal` is Salt's symmetric envelope. `public_key` and `identity` are the two sides' RSA keys.
//! - `sign_in` builds and verifies a sign-in. `master` keeps what all ids learn from one.
//! - `session` makes one accepted id's requests, and `files` adds those to Salt's file server.
//! - `subscriber` receives jobs. `job` parses them, and `seen` refuses replays.
//!
//! # Calling order
//!
//! 1. For each id, [`Identity::derive`] once and [`Identity::from_stored`] ever after, both inside
//!    [`smol::unblock`].
//! 2. For each Salt master, [`Master::new`].
//! 3. [`Master::sign_in`] for each id, again every ten seconds or so until it gives a [`Session`].
//!    Store [`Master::pin`] when it changes.
//! 4. Once there is a session, [`Master::subscribe`], and keep awaiting [`Subscriber::next`], which
//!    also answers heartbeats. Store [`Subscriber::seen`] before acting on a job. After an error,
//!    subscribe again with that same [`Seen`].
//! 5. For each new session, [`Session::pillar`], which is how grains reach Salt's cache, and then
//!    [`Session::announce_start`].
//! 6. Every job goes to every subscriber, so match its target yourself. For each id that matches,
//!    [`Session::confirm`], run the job, and [`Session::send_return`].
//!
//! [`Error::NotAccepted`] from a session means that Salt has withdrawn the key: drop the session
//! and go back to step 3.

mod error;
mod files;
mod identity;
mod job;
mod master;
mod mine;
mod pool;
mod public_key;
mod seal;
mod seen;
mod session;
mod sign_in;
mod subscriber;
#[cfg(test)]
mod testing;
pub mod zmtp;

pub use error::{Dropped, Error, Unaccepted};
pub use files::{FileHash, FileStat};
pub use identity::Identity;
pub use job::{CallResult, Job, Receipt};
pub use master::{Master, Settings};
pub use pool::Resolver;
pub use public_key::Fingerprints;
pub use seen::Seen;
pub use session::{PillarRequest, Session};
pub use subscriber::{Publish, Subscriber};

/// The most bytes in all the frames of one ZeroMQ message, in either direction.
const MAX_MESSAGE: usize = 32 << 20;
