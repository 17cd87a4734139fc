//! A compiled state run. The master sends it, and the minion applies its low states in order.
//!
//! It is one MessagePack value. Equal plans have equal bytes, so a hash of the bytes identifies a
//! plan.
//!
//! ```text
//! plan       [version, [low, ...]]
//! low        [state, function, id, name, sls, env, {arguments}, [requisite, ...], [file, ...], error | nil,
//!             role, deferred (32 bytes) | nil, has slots]
//! requisite  [kind, index of a low state, turn]
//! file       [source, path, sha256 (32 bytes), size, mode]
//! role       nil | true for a check | the index of this state's check
//! ```
//!
//! Version 2 added a low state's last three items, a requisite's last, and the kind `prereq`. They
//! are left out where they say nothing, and a plan that needs none of them has version 1.
//!
//! Items past the end of a list belong to a later release and are ignored. A change that an older
//! minion must not overlook needs a new version, or a new kind of requisite.

pub mod slots;
#[cfg(test)]
mod tests;

use skosh_data::value::{Map, Value};

/// The module and the function of a state that stands for a `listen` whose target does not exist.
pub const LISTEN_ERROR: &str = "Listen_Error";

/// A SHA-256 digest.
pub type Hash = [u8; 32];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// The low states, in the order in which Salt would run them.
    pub states: Vec<LowState>,
}

/// The module, id, name and function of Salt's one failing state, which stands for a highstate with
/// nothing in it.
pub const NO_STATES: [&str; 4] = ["no", "states", "states", "None"];

/// One call of one state function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LowState {
    /// The module, such as `file` in `file.managed`.
    pub state: String,
    /// The function, such as `managed` in `file.managed`.
    pub function: String,
    pub id: String,
    pub name: String,
    /// This is empty for `state.single`.
    pub sls: String,
    pub env: String,
    /// The arguments as they were written, without those that the compiler has consumed: `name`,
    /// `names`, `order`, the requisites, and for templated states `template`, `context` and
    /// `defaults`.
    ///
    /// - `contents_pillar` and `contents_grains` have become `contents`, and a templated
    ///   `contents` is rendered. The sources of `file.append` and `file.prepend` have become `text`.
    /// - The `sources` of `file.blockreplace`, the `dataset` of `file.serialize` and the
    ///   `encoded_data` of `file.decode` are the bytes to write.
    /// - `file.accumulated` keeps its `require_in` and `watch_in`.
    /// - A `cmd.script` always has a `source`.
    /// - A `source` list has lost the `salt://` entries that do not exist, and all after the first
    ///   that does. One entry left is plain text. Look each up with [`LowState::file`]: one that is
    ///   not there is a path on the minion, or a URL.
    /// - A `source_hash` that named a file on the master is `TYPE=HEX`.
    pub arguments: Map,
    pub requisites: Vec<Requisite>,
    pub files: Vec<File>,
    /// If this is set, the state fails with this comment once its requisites let it run.
    pub error: Option<String>,
    pub role: Role,
    /// If this is set, the master has not yet looked at the state's sources and templates. The
    /// minion [asks for them](crate::render) by this hash when the state is about to run.
    pub deferred: Option<Hash>,
    /// Whether the name or the arguments were written with [`slots`]. Text that the master has put
    /// there is never one, whatever it looks like.
    pub has_slots: bool,
}

/// The target of a `prereq` is in the plan twice: first as a check, and later as itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Plain,
    /// A dry run, which tells the states with the `prereq` whether this one would change anything.
    Check,
    /// The state whose check has this index.
    Checked(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Requisite {
    pub kind: RequisiteKind,
    /// The index of the target. It is always an earlier state, except for
    /// [`RequisiteKind::Listen`].
    pub index: usize,
    /// Listeners react in the order of their lowest turn whose target changed. For other kinds it
    /// is 0.
    pub turn: u32,
}

/// The compiler has reversed the `_in` forms into these. The numbers are part of the wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RequisiteKind {
    Require = 0,
    RequireAny = 1,
    /// On a state that has no `mod_watch`, this means `Require`.
    Watch = 2,
    WatchAny = 3,
    Onchanges = 4,
    OnchangesAny = 5,
    Onfail = 6,
    OnfailAny = 7,
    OnfailAll = 8,
    /// If the target changed, this state's `mod_watch` runs as `listener_ID` after the last state.
    Listen = 9,
    /// The target is a [check](Role::Check), and this state runs only if that predicts a change.
    Prereq = 10,
}

impl RequisiteKind {
    /// Each kind with Salt's name for it, at the index of its number.
    pub const ALL: [(Self, &'static str); 11] = [
        (Self::Require, "require"),
        (Self::RequireAny, "require_any"),
        (Self::Watch, "watch"),
        (Self::WatchAny, "watch_any"),
        (Self::Onchanges, "onchanges"),
        (Self::OnchangesAny, "onchanges_any"),
        (Self::Onfail, "onfail"),
        (Self::OnfailAny, "onfail_any"),
        (Self::OnfailAll, "onfail_all"),
        (Self::Listen, "listen"),
        (Self::Prereq, "prereq"),
    ];
}

/// A file that the minion fetches from the master by its hash, if it needs it. Templates are
/// already rendered.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct File {
    /// The entry of `source` or `sources` that this file is for. For `cmd.script` it may be the
    /// name.
    pub source: String,
    /// This is empty, except for `file.recurse`. There it is the path below the source, written
    /// with `/`, of an entry that passed `include_pat`, `exclude_pat` and `maxdepth`. An empty
    /// directory ends in `/`.
    pub path: String,
    pub hash: Hash,
    pub size: u64,
    /// The permission bits on the master, for `mode: keep`.
    pub mode: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the plan of states is malformed")]
    Malformed,
    #[error("the plan of states is of a later version: update this minion")]
    TooNew,
}

impl Plan {
    /// Applies the setting `failhard`: every state has that argument, unless it has its own.
    pub fn fail_hard(&mut self) {
        let undecided =
            self.states.iter_mut().filter(|low| low.arguments.get("failhard").is_none());
        undecided.for_each(|low| low.arguments.insert("failhard", true));
    }

    pub fn encode(&self) -> Vec<u8> {
        let version = if self.states.iter().any(LowState::needs_version_2) { 2 } else { 1 };
        Value::List(vec![version.into(), self.states.iter().map(LowState::to_value).collect()])
            .encode()
    }

    /// Every requisite in the result has an index in range, and all but listeners point backwards.
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let value = Value::decode(bytes).map_err(|_| Error::Malformed)?;
        let mut fields = Fields::of(value)?;
        if !matches!(fields.number()?, 1 | 2) {
            return Err(Error::TooNew);
        }
        let items = fields.list()?;
        let count = items.len();
        let mut states = Vec::with_capacity(count);
        for item in items {
            states.push(LowState::read(item, states.len(), count)?);
        }
        Ok(Self { states })
    }
}

impl LowState {
    /// The name of the state function, such as `file.managed`.
    pub fn full_name(&self) -> String {
        [&*self.state, &self.function].join(".")
    }

    /// The key of this state's result in Salt's return.
    pub fn tag(&self) -> String {
        [&*self.state, &self.id, &self.name, &self.function].join("_|-")
    }

    /// The contents that stand for `source`, if the master has them.
    pub fn file(&self, source: &str) -> Option<&File> {
        self.files.iter().find(|file| file.source == source && file.path.is_empty())
    }

    /// Whether the state may set a grain, which the rest of the run sees without a reload.
    pub fn sets_grains(&self) -> bool {
        let keys = self.arguments.iter().filter_map(|(key, _)| key.as_str());
        match &*self.state {
            "grains" => self.function != "exists",
            "module" => keys.chain([&*self.name]).any(crate::catalogue::sets_grains),
            _ => false,
        }
    }

    fn needs_version_2(&self) -> bool {
        self.role != Role::Plain || self.deferred.is_some() || self.has_slots
    }

    pub fn to_value(&self) -> Value {
        let names = [&self.state, &self.function, &self.id, &self.name, &self.sls, &self.env];
        let mut items: Vec<Value> = names.iter().map(|name| name.as_str().into()).collect();
        let requisite = |it: &Requisite| -> Value {
            let turn = Some(i64::from(it.turn)).filter(|turn| *turn > 0);
            [it.kind as i64, it.index as i64].into_iter().chain(turn).collect()
        };
        let file = |file: &File| {
            Value::List(vec![
                file.source.as_str().into(),
                file.path.as_str().into(),
                Value::Bytes(file.hash.to_vec()),
                (file.size as i64).into(),
                file.mode.into(),
            ])
        };
        items.push(self.arguments.clone().into());
        items.push(self.requisites.iter().map(requisite).collect());
        items.push(self.files.iter().map(file).collect());
        items.push(self.error.as_deref().into());
        if self.needs_version_2() {
            items.push(match self.role {
                Role::Plain => Value::Nil,
                Role::Check => true.into(),
                Role::Checked(index) => (index as i64).into(),
            });
            items.push(self.deferred.map(|hash| Value::Bytes(hash.into())).into());
            items.push(self.has_slots.into());
        }
        items.into()
    }

    fn read(value: Value, position: usize, count: usize) -> Result<Self, Error> {
        let mut fields = Fields::of(value)?;
        let mut low = Self::default();
        let Self { state, function, id, name, sls, env, .. } = &mut low;
        for text in [state, function, id, name, sls, env] {
            *text = fields.text()?;
        }
        let Value::Map(arguments) = fields.next() else { return Err(Error::Malformed) };
        low.arguments = arguments;
        for item in fields.list()? {
            let mut fields = Fields::of(item)?;
            let kind = usize::try_from(fields.number()?).ok();
            let kind = kind.and_then(|kind| RequisiteKind::ALL.get(kind)).ok_or(Error::TooNew)?.0;
            let index = fields.number()?;
            if index >= if kind == RequisiteKind::Listen { count } else { position } as u64 {
                return Err(Error::Malformed);
            }
            let turn = fields.number().unwrap_or(0) as u32;
            low.requisites.push(Requisite { kind, index: index as usize, turn });
        }
        for item in fields.list()? {
            let mut fields = Fields::of(item)?;
            let (source, path) = (fields.text()?, fields.text()?);
            let hash = fields.hash()?.ok_or(Error::Malformed)?;
            let (size, mode) = (fields.number()?, fields.number()? as u32);
            low.files.push(File { source, path, hash, size, mode });
        }
        low.error = fields.text().ok();
        low.role = match fields.next() {
            Value::Nil => Role::Plain,
            Value::Bool(true) => Role::Check,
            Value::Int(index) if (0..position as i64).contains(&index) => {
                Role::Checked(index as usize)
            }
            _ => return Err(Error::Malformed),
        };
        low.deferred = fields.hash()?;
        low.has_slots = fields.next() == Value::Bool(true);
        Ok(low)
    }
}

/// The items of a list, taken in turn.
struct Fields(std::vec::IntoIter<Value>);

impl Fields {
    fn of(value: Value) -> Result<Self, Error> {
        let Value::List(items) = value else { return Err(Error::Malformed) };
        Ok(Self(items.into_iter()))
    }

    fn next(&mut self) -> Value {
        self.0.next().unwrap_or_default()
    }

    fn list(&mut self) -> Result<std::vec::IntoIter<Value>, Error> {
        Ok(Self::of(self.next())?.0)
    }

    fn text(&mut self) -> Result<String, Error> {
        if let Value::Str(text) = self.next() { Ok(text) } else { Err(Error::Malformed) }
    }

    fn hash(&mut self) -> Result<Option<Hash>, Error> {
        match self.next() {
            Value::Nil => Ok(None),
            hash => {
                hash.as_bytes().and_then(|it| it.try_into().ok()).map(Some).ok_or(Error::Malformed)
            }
        }
    }

    fn number(&mut self) -> Result<u64, Error> {
        self.next().as_int().and_then(|number| number.try_into().ok()).ok_or(Error::Malformed)
    }
}
