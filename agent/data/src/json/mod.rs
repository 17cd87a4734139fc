//! JSON to and from [`Value`](crate::value::Value). `serde_json` parses it. The writer is our own,
//! because Salt's output follows Python in its spacing, its floats and its keys.

mod read;
mod write;

pub use self::{
    read::{Error, parse, parse_output},
    write::write,
};
