//! What a minion asks of its master for states, pillar and files: the bodies and their replies.
//!
//! | Name | Body | Reply |
//! |---|---|---|
//! | `state.compile` | [`Compile`] | [`Compiled`] |
//! | `state.render` | [`Render`](crate::render::Render) | [`Compiled`] |
//! | `winrepo` | [`Request`](crate::winrepo::Request) | [`Reply`](crate::winrepo::Reply), or [`Compiled::Errors`] |
//! | `pillar` | [`Pillar`] | the minion's pillar, a map |
//! | `file.stat` | [`Source`] | [`Found`] |
//! | `file.list` | [`Source`], a `salt://` folder | the paths below it, with `/`; an empty folder ends in `/` |
//! | `file.read` | [`Read`] | bytes: fewer than asked only at the end of the file |
//! | `file.push` | [`Push`] | how many bytes of the file the master now holds |
//! | `pillar.orders`, `pillar.refresh` | empty | the [`PillarPolicy`](crate::policy::PillarPolicy), or nil if the pillar does not render |
//! | `schedule.return` | `jid`, `status`, `retcode`, `return` (packed), `schedule`, `fun`, `fun_args`, `metadata` | true, once it is on disk |
//!
//! `file.read` and `file.push` are also the names of [streams](crate::stream), which have the same
//! bodies, and carry all the rest of the file from the `offset` on, as records.
//!
//! The requests of [the mine](crate::mine) have a file of their own.
//!
//! Each body is a map. A reader ignores keys that it does not know, since a later release may add
//! some. Any request may arrive twice, because one that a lost connection left unanswered is
//! retried. A body that a job sends also has that job's id under [`JOB`], if it [names its job](names_job).

use skosh_core::wire::Digest;
use skosh_data::{
    map,
    value::{Map, Value},
};

use crate::plan::Hash;

pub const COMPILE: &str = "state.compile";
pub const RENDER: &str = "state.render";
pub const PILLAR: &str = "pillar";
pub const FILE_STAT: &str = "file.stat";
pub const FILE_LIST: &str = "file.list";
pub const FILE_READ: &str = "file.read";
pub const FILE_PUSH: &str = "file.push";
pub const PILLAR_POLICY: &str = "pillar.orders";
pub const REFRESH: &str = "pillar.refresh";
pub const SCHEDULED: &str = "schedule.return";
pub const WINREPO: &str = "winrepo";
/// Any answer to this shows that a master is connected.
pub const PING: &str = "ping";

/// How many bytes of a file a minion takes ahead of its disk, and a master ahead of its own.
pub const DOWNLOAD_CAPACITY: usize = 4 << 20;
pub const PUSH_CAPACITY: usize = 2 << 20;

/// The key of a body that says which job asks.
pub const JOB: &str = "job";

/// Whether the master must know which job asks: to choose the Salt master, or to warn its operator.
pub fn names_job(request: &str) -> bool {
    [COMPILE, RENDER, PILLAR, FILE_STAT, FILE_LIST, FILE_READ, crate::mine::GET, WINREPO]
        .contains(&request)
        || request == crate::http::QUERY
}

/// Whether the function of a [`Compile`] runs no state.
pub fn only_shows(function: &str) -> bool {
    function.starts_with("show_") || function.ends_with("_exists")
}

/// The most bytes of a file that travel in one request or reply.
pub const MAX_PIECE: usize = 256 * 1024;

/// The largest plan that a minion keeps, so that the master need not send it again.
pub const MAX_HELD: usize = 256 * 1024;

/// Identifies a request that the master expects a job to make, and whose reply it prefetches.
pub fn promise(jid: &str, name: &str, body: &[u8]) -> Digest {
    Digest::of(&[jid.as_bytes(), name.as_bytes(), body])
}

/// Asks the master to compile states for this minion.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Compile {
    /// The function of `state` that asks, such as `highstate` or `show_sls`.
    pub function: String,
    /// For those that take SLS files: names with commas between, or a list.
    pub mods: Value,
    /// For `single`: such as `file.managed`.
    pub state: String,
    /// The `name` for `single`, the ids for `sls_id` and `id_exists`, the path for `top`, or the
    /// text for `template` and `template_str`.
    pub name: String,
    /// The arguments for `single`, or the data for `high`.
    pub arguments: Map,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// The master merges this over the minion's pillar.
    pub pillar: Map,
    pub exclude: Value,
    pub test: bool,
    /// Whether the job itself gave `test`. If not, `test: True` in pillar makes it a dry run.
    pub is_test_given: bool,
    /// The minion's settings, for `opts` and `config.get`. The first release sends none.
    pub config: Map,
    /// The static grains, as in [`Pillar`].
    pub grains: Map,
    /// The SHA-256 of the bytes of a plan that the minion still has.
    pub held: Option<Hash>,
    /// Whether the minion reads [version 2](crate::plan) of a plan, and answers a template's
    /// [questions](crate::render). The first release does neither.
    pub reads_version_2: bool,
    /// Whether the minion fetches a template or a list of hashes from a private address itself.
    pub fetches_urls: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Compiled {
    /// The bytes of a [`crate::plan::Plan`]. The minion may now read the files that it names.
    Plan(Vec<u8>),
    /// The plan is the one that the minion already holds. The minion may read its files too.
    Held,
    /// The pillar asks for a dry run, so the minion must ask again with `test`.
    DryRunOnly,
    /// The answer to a function that [only shows](only_shows).
    Shown(Value),
    /// Why nothing can run, in sentences.
    Errors(Vec<String>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pillar {
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// The static grains, which may be newer than those that the master has from the agent.
    pub grains: Map,
}

/// Where a file comes from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source {
    /// `salt://`, perhaps with `?saltenv=`, or `http://` or `https://`, as the user wrote it.
    pub url: String,
    pub env: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found {
    Missing,
    /// The master is still downloading or hashing the file. The minion should retry.
    Pending,
    /// The file exists, and the minion may now read it. `mode` is its permission bits on the
    /// master.
    File {
        hash: Hash,
        size: u64,
        mode: u32,
    },
}

/// Asks for a piece of a file that a plan or a [`Found`] named. The minion checks the hash of the
/// whole file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Read {
    pub hash: Hash,
    /// With this a restarted master, or another one, can find the file, unless it is a template's
    /// output.
    pub source: Source,
    pub offset: u64,
    /// At most [`MAX_PIECE`].
    pub length: usize,
}

/// A piece of a file for the master to keep. If `offset` is not the length that the master holds,
/// the piece is dropped and the minion resumes from the count in the reply. The first piece is
/// empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Push {
    /// A relative path, with `/` between its parts. The master must check it.
    pub path: String,
    /// The hash of the whole file. It names the partial file, and is checked before that is
    /// renamed.
    pub hash: Hash,
    pub size: u64,
    pub offset: u64,
    /// At most [`MAX_PIECE`].
    pub bytes: Vec<u8>,
}

fn text(body: &Value, key: &str) -> Option<String> {
    Some(body.get(key)?.as_str()?.to_owned())
}

fn number(body: &Value, key: &str) -> Option<u64> {
    body.get(key)?.as_int()?.try_into().ok()
}

fn hash(body: &Value, key: &str) -> Option<Hash> {
    body.get(key)?.as_bytes()?.try_into().ok()
}

fn any(body: &Value, key: &str) -> Value {
    body.get(key).cloned().unwrap_or_default()
}

fn map_at(body: &Value, key: &str) -> Map {
    body.get(key).and_then(Value::as_map).cloned().unwrap_or_default()
}

fn bytes(bytes: &[u8]) -> Value {
    Value::Bytes(bytes.to_vec())
}

impl Compile {
    pub fn into_value(self) -> Value {
        map! {
            "function" => self.function, "mods" => self.mods, "state" => self.state,
            "name" => self.name, "arguments" => self.arguments, "saltenv" => self.saltenv,
            "pillarenv" => self.pillarenv, "pillar" => self.pillar, "exclude" => self.exclude,
            "grains" => self.grains, "test" => self.test, "held" => self.held.map(|hash| bytes(&hash)),
            "test_given" => self.is_test_given, "config" => self.config,
            "plan_version" => if self.reads_version_2 { 2 } else { 1 },
            "fetches_urls" => self.fetches_urls,
        }
    }

    pub fn from_value(body: &Value) -> Option<Self> {
        Some(Self {
            function: text(body, "function")?,
            mods: any(body, "mods"),
            state: text(body, "state")?,
            name: text(body, "name")?,
            arguments: body.get("arguments")?.as_map()?.clone(),
            saltenv: text(body, "saltenv"),
            pillarenv: text(body, "pillarenv"),
            pillar: body.get("pillar")?.as_map()?.clone(),
            exclude: any(body, "exclude"),
            test: body.get("test")?.as_bool()?,
            is_test_given: body.get("test_given") == Some(&true.into()),
            config: map_at(body, "config"),
            grains: map_at(body, "grains"),
            held: hash(body, "held"),
            reads_version_2: number(body, "plan_version").is_some_and(|version| version >= 2),
            fetches_urls: body.get("fetches_urls") == Some(&true.into()),
        })
    }
}

impl Compiled {
    pub fn into_value(self) -> Value {
        match self {
            Self::Plan(plan) => map! { "plan" => Value::Bytes(plan) },
            Self::Held => map! { "held" => true },
            Self::DryRunOnly => map! { "dry_run_only" => true },
            Self::Shown(value) => map! { "shown" => value },
            Self::Errors(errors) => map! { "errors" => Value::from_iter(errors) },
        }
    }

    pub fn from_value(reply: Value) -> Option<Self> {
        let Value::Map(reply) = reply else { return None };
        reply.0.into_iter().find_map(|(key, value)| match (key.as_str()?, value) {
            ("plan", Value::Bytes(plan)) => Some(Self::Plan(plan)),
            ("held", _) => Some(Self::Held),
            ("dry_run_only", _) => Some(Self::DryRunOnly),
            ("shown", value) => Some(Self::Shown(value)),
            ("errors", Value::List(errors)) => {
                Some(Self::Errors(errors.iter().map(skosh_data::output::python_str).collect()))
            }
            _ => None,
        })
    }
}

impl Pillar {
    pub fn into_value(self) -> Value {
        map! { "saltenv" => self.saltenv, "pillarenv" => self.pillarenv, "grains" => self.grains }
    }

    pub fn from_value(body: &Value) -> Self {
        Self {
            saltenv: text(body, "saltenv"),
            pillarenv: text(body, "pillarenv"),
            grains: map_at(body, "grains"),
        }
    }
}

impl Source {
    pub fn into_value(self) -> Value {
        map! { "url" => self.url, "env" => self.env }
    }

    pub fn from_value(body: &Value) -> Option<Self> {
        Some(Self { url: text(body, "url")?, env: text(body, "env")? })
    }
}

impl Found {
    pub fn into_value(self) -> Value {
        match self {
            Self::Missing => Value::Nil,
            Self::Pending => map! { "pending" => true },
            Self::File { hash, size, mode } => {
                map! { "hash" => bytes(&hash), "size" => size as i64, "mode" => mode }
            }
        }
    }

    pub fn from_value(reply: &Value) -> Option<Self> {
        Some(match reply {
            Value::Nil => Self::Missing,
            _ if reply.get("pending").is_some() => Self::Pending,
            _ => Self::File {
                hash: hash(reply, "hash")?,
                size: number(reply, "size")?,
                mode: number(reply, "mode")?.try_into().ok()?,
            },
        })
    }
}

impl Read {
    pub fn into_value(self) -> Value {
        map! {
            "hash" => bytes(&self.hash), "source" => self.source.into_value(),
            "offset" => self.offset as i64, "length" => self.length as i64,
        }
    }

    pub fn from_value(body: &Value) -> Option<Self> {
        Some(Self {
            hash: hash(body, "hash")?,
            source: Source::from_value(body.get("source")?)?,
            offset: number(body, "offset")?,
            length: number(body, "length")?.try_into().ok().filter(|len| *len <= MAX_PIECE)?,
        })
    }
}

impl Push {
    pub fn into_value(self) -> Value {
        map! {
            "path" => self.path, "hash" => bytes(&self.hash), "size" => self.size as i64,
            "offset" => self.offset as i64, "bytes" => Value::Bytes(self.bytes),
        }
    }

    pub fn from_value(body: &Value) -> Option<Self> {
        Some(Self {
            path: text(body, "path")?,
            hash: hash(body, "hash")?,
            size: number(body, "size")?,
            offset: number(body, "offset")?,
            bytes: body.get("bytes")?.as_bytes().filter(|piece| piece.len() <= MAX_PIECE)?.to_vec(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_body_and_reply_reads_back() {
        let compile = Compile {
            function: "sls".into(),
            mods: "a,b".into(),
            saltenv: Some("dev".into()),
            held: Some([7; 32]),
            reads_version_2: true,
            ..Compile::default()
        };
        assert_eq!(Compile::from_value(&compile.clone().into_value()), Some(compile));
        let errors = Compiled::Errors(vec!["no".into()]);
        for reply in [
            Compiled::Plan(vec![1]),
            Compiled::Held,
            Compiled::DryRunOnly,
            Compiled::Shown(map! {}),
            errors,
        ] {
            assert_eq!(Compiled::from_value(reply.clone().into_value()), Some(reply));
        }
        let pillar = Pillar {
            saltenv: Some("qa".into()),
            pillarenv: Some("dev".into()),
            grains: Map(vec![("a".into(), 1.into())]),
        };
        assert_eq!(Pillar::from_value(&pillar.clone().into_value()), pillar);
        let file = Found::File { hash: [1; 32], size: 1 << 40, mode: 0o755 };
        for found in [Found::Missing, Found::Pending, file] {
            assert_eq!(Found::from_value(&found.into_value()), Some(found));
        }
    }

    #[test]
    fn a_piece_past_the_limit_is_refused() {
        for (length, fits) in [(MAX_PIECE, true), (MAX_PIECE + 1, false)] {
            let source = Source { url: "salt://a".into(), env: "base".into() };
            let read = Read { source, offset: 9, length, ..Read::default() };
            assert_eq!(Read::from_value(&read.clone().into_value()), fits.then_some(read));
            let push = Push { path: "a/b".into(), bytes: vec![0; length], ..Push::default() };
            assert_eq!(Push::from_value(&push.clone().into_value()), fits.then_some(push));
        }
    }
}
