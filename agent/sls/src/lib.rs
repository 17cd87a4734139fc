//! Compiles Salt's top files, pillar and states into a flat plan. This crate has no stable API.
//!
//! Every call blocks, and reaches the world only through [`Files`], [`Matcher`], [`Machine`],
//! [`Mine`] and [`Keyring`]. Call it on a thread with a stack of [`STACK_SIZE`], in a process that
//! may die: the limits here give plain errors, but do not hold minijinja's parser. [`Compiler`] runs
//! these steps:
//!
//! | Module | What it does |
//! |---|---|
//! | `top` | Matches the top files' targets, to find the minion's SLS files |
//! | `render` | Turns one file into data, through `jinja`, YAML or JSON, and `gpg` |
//! | `high` | Follows the includes, and checks the form of each declaration |
//! | `low` | Applies `extend`, `use`, `exclude` and `names`, leaving one low state for each call |
//! | `order` | Resolves the requisites, and sorts the states as Salt would run them |
//! | `sources` | Hashes the files that the states name, and renders their templates, or defers that to their turn |
//!
//! [`render_pillar`] shares the first two. [`render_reactions`] reads a reactor's file, and [`check`]
//! reads a tree without rendering it. Below them all, `tree` finds files by SLS name or URL, and
//! [`Roots`] serves them from local folders. A master's settings reach every step as [`Rules`].

pub mod check;
mod compiler;
mod error;
mod gpg;
mod high;
mod jinja;
mod low;
mod machine;
mod order;
mod pillar;
mod reaction;
mod render;
mod requisites;
mod roots;
mod rules;
mod sources;
mod top;
mod tree;
mod winrepo;

use std::{collections::HashMap, sync::Arc};

pub use compiler::{Compiler, Options};
pub use error::{CallbackError, Error, Limit};
pub use jinja::{JinjaOptions, JinjaSettings};
pub use machine::Replay;
pub use pillar::{pillar_top, render_pillar};
pub use reaction::{Client, Event, Reaction, Reactions, render_reactions};
pub use roots::Roots;
pub use rules::{BadSetting, Rules};
use serde::{Deserialize, Serialize};
use skosh_api::plan::{Hash, LowState, Plan};
use skosh_data::{
    args::Arguments,
    value::{Map, Value},
};
pub use tree::parse_salt_url;

/// This is enough stack for the deepest nesting that the limits below allow, in an unoptimised
/// build.
pub const STACK_SIZE: usize = 16 << 20;
/// The longest template or SLS file, and the longest text that one may render to, in bytes.
pub const MAX_TEXT: usize = 4 << 20;
/// The work that one template may do, with all that it imports: a unit is one step, or 256 bytes.
pub const MAX_FUEL: u64 = 50_000_000;
/// The most bytes that the values of one template may take at one time.
pub const MAX_TEMPLATE_MEMORY: usize = 256 << 20;
/// How deep a template's tags, expressions, macro calls and includes may nest, all counted together.
pub const MAX_RECURSION: usize = 1000;
/// The longest expression of `json_query`, in bytes. Its parser recurses without a bound of its own.
pub const MAX_QUERY_LEN: usize = 1024;
/// How deep lists and dicts may nest, so that a plan can always be encoded.
pub const MAX_DEPTH: usize = skosh_data::yaml::MAX_DEPTH;
/// How deep SLS files may include one another.
pub const MAX_INCLUDE_DEPTH: usize = 64;
/// How often one compilation may ask the minion something.
pub const MAX_MACHINE_CALLS: usize = 1000;
/// The most states in a plan.
pub const MAX_STATES: usize = 20_000;
/// The most requisites in a plan, once `sls:` targets and globs are expanded.
pub const MAX_REQUISITES: usize = 1_000_000;
/// The most bytes that all the file templates of one plan may render to.
pub const MAX_RENDERED: usize = 64 << 20;
/// The most files in one environment of local roots.
pub const MAX_FILES: usize = 200_000;
/// How deep the folders of local roots may nest.
pub const MAX_FOLDER_DEPTH: usize = 256;

/// A file server. Paths are relative, with `/` between their parts, and never hold `..`.
pub trait Files: Send + Sync {
    fn environments(&self) -> Result<Vec<String>, CallbackError>;

    /// Lists every file, and every empty directory with a `/` at its end, in any order.
    fn list(&self, env: &str) -> Result<Vec<String>, CallbackError>;

    /// Lists the symbolic links below a directory, in any order. [`Self::list`] has what they lead to.
    fn links(&self, env: &str, directory: &str) -> Result<Vec<Link>, CallbackError>;

    /// Reads a whole file. One longer than [`MAX_TEXT`] is an error.
    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallbackError>;

    /// Reads up to `len` bytes from the start of a file of any length. One that is missing has none.
    fn read_start(&self, env: &str, path: &str, len: usize) -> Result<Vec<u8>, CallbackError>;

    fn hash(&self, env: &str, path: &str) -> Result<Option<Stat>, CallbackError>;

    /// Downloads a template or a list of hashes from an `http://` or `https://` URL. It may be at
    /// most [`MAX_TEXT`] bytes.
    fn download(&self, url: &str) -> Result<Vec<u8>, CallbackError> {
        Err(error::invalid!("this master does not download {url}").into())
    }

    /// Called before a file is parsed or rendered, so that a crash can be laid to that file. An error
    /// becomes the file's own. Otherwise [`Self::end`] follows, perhaps after other files within it.
    fn begin(&self, _path: &str) -> Result<(), CallbackError> {
        Ok(())
    }

    fn end(&self) {}
}

/// A symbolic link on a file server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// Its path below the directory that was asked for.
    pub path: String,
    pub target: String,
    /// Whether it leads out of its root. Salt keeps no such link as a link.
    pub leads_outside: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    pub hash: Hash,
    pub size: u64,
    /// Permission bits.
    pub mode: u32,
}

pub trait Matcher: Send + Sync {
    /// Whether the minion is a target. `kind` is Salt's `tgt_type`.
    fn matches(
        &self,
        kind: &str,
        expression: &str,
        minion: &Minion,
        pillar: &Value,
    ) -> Result<bool, CallbackError>;
}

/// The minion itself, for the calls in a template that only it can answer.
pub trait Machine: Send + Sync {
    /// Runs a function and gives its return, whatever its exit code. An error means that the call
    /// could not be made.
    fn call(&self, function: &str, arguments: &Arguments) -> Result<Value, CallbackError>;
}

/// The master's mine, as the minion of a compilation may read it.
pub trait Mine: Send + Sync {
    fn get(&self, query: skosh_api::mine::Query) -> Result<Value, CallbackError>;
}

/// The keys that open the secrets in pillar.
pub trait Keyring: Send + Sync {
    /// The plain text of one PGP message.
    fn decrypt(&self, message: &str) -> Result<Vec<u8>, CallbackError>;
}

/// The minion that a compilation is for.
#[derive(Clone, Debug, Default)]
pub struct Minion {
    pub id: String,
    pub grains: Value,
    /// What templates find in `opts` and `config.get`, beside the id and the environments.
    pub config: Map,
}

/// A tree of states or of pillar, as one minion sees it.
#[derive(Clone)]
pub struct Site {
    pub files: Arc<dyn Files>,
    pub matcher: Arc<dyn Matcher>,
    pub minion: Minion,
    pub rules: Arc<Rules>,
    /// Only a tree of pillar has one, since any minion may ask for any file of states.
    pub keyring: Option<Arc<dyn Keyring>>,
    /// Without one, `mine.get` is asked of the minion like any other function.
    pub mine: Option<Arc<dyn Mine>>,
}

impl Site {
    /// A site with Salt's default settings.
    pub fn new(files: Arc<dyn Files>, matcher: Arc<dyn Matcher>, minion: Minion) -> Self {
        Self { files, matcher, minion, rules: Arc::default(), keyring: None, mine: None }
    }
}

/// Why nothing can run. Salt returns such a list of sentences, with exit code 1.
pub type Errors = Vec<String>;

#[derive(Debug, Default)]
pub struct Compiled {
    pub plan: Plan,
    /// The content that each hash in the plan refers to.
    pub contents: HashMap<Hash, Content>,
    /// There is none unless the plan defers a state.
    pub deferred: Option<Deferred>,
}

/// What [`Compiler::finish`] needs, when the turn of a deferred state comes.
#[derive(Clone, Debug, Default)]
pub struct Deferred {
    /// The states as they were written, by the hashes that the plan gives them.
    pub states: HashMap<Hash, LowState>,
    /// The grains and the pillar as the SLS files left them.
    pub grains: Value,
    pub pillar: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    /// A template's output. It may hold pillar, so it is for this minion alone.
    Rendered(#[serde(with = "serde_bytes")] Vec<u8>),
    /// A file on the file server, as it is.
    Stored { env: String, path: String },
}
