//! What a master and a minion say to each other. It does no I/O. Internal to Skosh: no stable API.

pub mod bind;
pub mod call;
pub mod catalogue;
pub mod config;
pub mod contents;
pub mod deflate;
pub mod event;
pub mod firmware;
pub mod http;
pub mod listed;
pub mod mine;
pub mod plan;
pub mod policy;
pub mod release;
pub mod remote;
pub mod render;
pub mod requests;
pub mod schedule;
pub mod stream;
pub mod url;
pub mod winrepo;
