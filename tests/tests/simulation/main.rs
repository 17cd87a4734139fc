//! The real core of both ends, and the master's real hub and store, on virtual time.
//!
//! `world` joins them by a network that can fail. `faults` drives it by seed and checks what must
//! hold whatever happened; the other modules script one behaviour each.

mod bounds;
mod device;
mod faults;
mod jobs;
mod month;
mod poor_links;
mod queue;
mod queue_faults;
mod record;
mod salt;
mod scheduled;
mod seeds;
mod server;
mod stats;
mod streams;
mod templates;
mod trial;
mod world;
