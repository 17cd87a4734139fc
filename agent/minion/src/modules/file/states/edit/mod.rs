//! The states that edit a text file. An edit follows links, and keeps the file's encoding and line
//! ends. Those that are also functions do their work in `file::edit`.

mod comments;
mod extend;
mod keyvalue;
mod lines;
mod presence;

pub(super) use self::{
    comments::{comment, uncomment},
    extend::{append, prepend},
    keyvalue::keyvalue,
    lines::{accumulated, blockreplace, line, replace},
};
