//! `archive`: unpacking tar and zip archives, with no help from the system's own tools.
//!
//! An archive is read twice. The first pass lists it and checks all of it, so that a damaged one
//! changes nothing. The second writes its entries straight into the destination.
//!
//! | Module | Job |
//! |---|---|
//! | `states` | Decides whether to extract, and reports |
//! | `request`, `options` | The state's arguments, and what its `options` mean to tar or unzip |
//! | `source`, `note` | Fetches the archive, and remembers it so that later runs need not |
//! | `read`, `entry`, `name` | Turns either format into entries, and their names into paths |
//! | `listing` | What an archive holds, against what the destination does |
//! | `unpack`, `contents`, `attributes`, `ownership` | Writes entries, and sets their owners |
//! | `destination` | Finds each entry's place, which is never outside the folder |

mod attributes;
mod contents;
mod destination;
mod entry;
mod error;
mod listing;
mod name;
mod note;
mod options;
mod ownership;
mod read;
mod request;
mod source;
mod states;
mod unpack;

use super::registry::Module;

pub(super) const MODULE: Module = Module { states: states::BODIES, ..Module::named("archive") };
