//! The processes that render templates, so that no file of a tree can end or stall the master.
//!
//! A worker is this same program, started again with [`FLAG`]. It does one [`Task`] at a time, under
//! limits of memory, stack and processor time. For files, minions and secrets it makes a [`Call`] to
//! the process that started it, so ending a worker at any moment is safe.
//!
//! | Module | Job |
//! |---|---|
//! | `process` | Starts a worker, talks to it, and says why it died |
//! | `child` | The worker's own `main`: its limits, and its end of the connection |
//! | `tasks`, `reactions`, `check` | What it does for minions, for the reactor, and for `state.check` |
//! | `shared` | The files that it need not ask for again |
//! | `messages` | What the two ends say |

mod check;
mod child;
mod messages;
mod process;
mod reactions;
mod shared;
mod tasks;

pub(crate) use self::{
    check::{Check, check},
    child::main_if_asked,
    messages::{Answer, Call, Deferred, Output, Pillar, Plan, States, Step, Subject, Task},
    process::{Death, Error, Event, Worker},
    reactions::{Deed, React},
    shared::Sharing,
    tasks::{jinja_settings, options},
};

/// The first argument of a worker. Its limits follow.
const FLAG: &str = "--template-worker";

/// The longest message to or from a worker, in bytes. Text that is read as a frame's length comes
/// to more than this, which is how a dying worker's last words are told from a message.
const MAX_MESSAGE: usize = 128 << 20;
