//! Writes a template's values as Python's libraries do. These cannot be the outputters of
//! `skosh_data`, which know nothing of tuples, sets or shared values, and have no errors.

pub(crate) mod document;
pub(crate) mod json;
pub(crate) mod pretty;
pub(crate) mod xml;
pub(crate) mod yaml;
mod yaml_emitter;
