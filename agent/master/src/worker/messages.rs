//! What a worker and the process that started it say to each other, in the frames of
//! [`control`](crate::control). Both ends are the same build, so none of it is kept stable.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use skosh_api::plan::Hash;
use skosh_sls::{Content, Link, Stat, check::Report};

use super::{Check, Deed, React, Sharing};
use crate::control::Packed;

/// What begins a task. `T` is the [`Task`], or a reference to it.
#[derive(Serialize, Deserialize)]
pub(super) struct Order<T> {
    pub task: T,
    pub sharing: Option<Sharing>,
    /// The files that have ended a worker at this task, each with the error that it now gives.
    pub fatal: Vec<(String, String)>,
    /// The position of the log's level in [`log::LevelFilter::iter`].
    pub log_level: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    States(Subject, States),
    Pillar(Subject, Pillar),
    React(Subject, React),
    Check(Check),
}

/// The minion that a tree is rendered for, and the settings of the master whose tree it is.
#[derive(Serialize, Deserialize)]
pub(crate) struct Subject {
    pub id: String,
    pub grains: Packed,
    pub settings: Packed,
    pub nodegroups: Packed,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct States {
    /// The minion's [`Compile`](skosh_api::requests::Compile).
    pub request: Packed,
    pub pillar: Packed,
    pub master_tops: Packed,
    pub step: Step,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Step {
    /// Does what the request's function says.
    Compile,
    /// Resolves one of [`Deferred::states`], with the sources that the minion has sent.
    Finish { state: ByteBuf, files: Packed },
    /// Answers a [`Request`](skosh_api::winrepo::Request).
    Winrepo(Packed),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Pillar {
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    pub overrides: Packed,
    pub test: bool,
    /// Whether only the top file is wanted.
    pub only_top: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Output {
    Plan(Plan),
    Value(Packed),
    Report(Report),
    /// The entries of a reactor's file, each with its id.
    Deeds(Vec<(String, Deed)>),
    /// What is wrong with the tree, in sentences that the asker may see.
    Errors(Vec<String>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    pub encoded: ByteBuf,
    pub contents: Vec<(Hash, Content)>,
    pub deferred: Option<Deferred>,
}

/// As [`skosh_sls::Deferred`], with each state encoded as a plan of its own.
#[derive(Serialize, Deserialize)]
pub(crate) struct Deferred {
    pub states: Vec<(Hash, ByteBuf)>,
    pub grains: Packed,
    pub pillar: Packed,
}

/// From a worker. Only a [`Call`] is answered.
#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Call(Call),
    /// The work on a file begins, perhaps within the work on another.
    Begin(String),
    End,
    /// The position of the level in [`log::Level::iter`], and the line.
    Log(usize, String),
    Done(Output),
}

/// The methods of the compiler's traits.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Call {
    Environments,
    List { env: String },
    Links { env: String, directory: String },
    Read { env: String, path: String },
    ReadStart { env: String, path: String, len: usize },
    Hash { env: String, path: String },
    Download { url: String },
    Minion { function: String, arguments: Packed },
    Mine { query: Packed },
    Decrypt { message: String },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Names(Vec<String>),
    Links(Vec<Link>),
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    Stat(Stat),
    /// There is no such file.
    Missing,
    Value(Packed),
    Failed(String),
}
