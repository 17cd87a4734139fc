//! A compiled state run. The master sends it, and the minion applies its low states in order.
//!
//! It is one MessagePack value. Equal plans have equal bytes, so a hash of the bytes identifies a
//! plan.
//!
//! ```text
//! plan       [version = 1, [low, ...]]
//! low        [state, function, id, name, sls, env, {arguments}, [requisite, ...], [file, ...], error | nil]
//! requisite  [kind, index of a low state]
//! file       [source, path, sha256 (32 bytes), size, mode]
//! ```
//!
//! Items past the end of a list belong to a later release and are ignored. A change that an older
//! minion must not overlook needs a new version, or a new kind of requisite.

use skosh_data::value::{Map, Value};

pub const VERSION: i64 = 1;

/// A SHA-256 digest.
pub type Hash = [u8; 32];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// The low states, in the order in which Salt would run them.
    pub states: Vec<LowState>,
}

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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Requisite {
    pub kind: RequisiteKind,
    /// The index of the target. It is always an earlier state, except for
    /// [`RequisiteKind::Listen`].
    pub index: usize,
}

/// The compiler has reversed the `_in` forms into these. The numbers are part of the wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
}

impl RequisiteKind {
    /// Each kind with Salt's name for it, at the index of its number.
    pub const ALL: [(Self, &'static str); 10] = [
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
        Value::List(vec![VERSION.into(), self.states.iter().map(LowState::to_value).collect()])
            .encode()
    }

    /// Every requisite in the result has an index in range, and all but listeners point backwards.
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let value = Value::decode(bytes).map_err(|_| Error::Malformed)?;
        let mut fields = Fields::of(value)?;
        if fields.number()? != VERSION as u64 {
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

    fn to_value(&self) -> Value {
        let names = [&self.state, &self.function, &self.id, &self.name, &self.sls, &self.env];
        let mut items: Vec<Value> = names.iter().map(|name| name.as_str().into()).collect();
        let requisite =
            |r: &Requisite| Value::List(vec![(r.kind as i64).into(), (r.index as i64).into()]);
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
            low.requisites.push(Requisite { kind, index: index as usize });
        }
        for item in fields.list()? {
            let mut fields = Fields::of(item)?;
            let (source, path, hash) = (fields.text()?, fields.text()?, fields.next());
            let hash = hash.as_bytes().and_then(|hash| hash.try_into().ok());
            let hash = hash.ok_or(Error::Malformed)?;
            let (size, mode) = (fields.number()?, fields.number()? as u32);
            low.files.push(File { source, path, hash, size, mode });
        }
        low.error = fields.text().ok();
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

    fn number(&mut self) -> Result<u64, Error> {
        self.next().as_int().and_then(|number| number.try_into().ok()).ok_or(Error::Malformed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(kind: RequisiteKind, index: usize) -> Plan {
        let first = LowState {
            state: "file".into(),
            function: "managed".into(),
            id: "i".into(),
            name: "/n".into(),
            sls: "s".into(),
            env: "base".into(),
            arguments: Map(vec![("mode".into(), 644.into())]),
            files: vec![File { source: "u".into(), hash: [b'h'; 32], size: 3, ..File::default() }],
            ..LowState::default()
        };
        let requisites = vec![Requisite { kind, index }];
        Plan {
            states: vec![
                first,
                LowState { requisites, error: Some("e".into()), ..LowState::default() },
            ],
        }
    }

    const GOLDEN: &[u8] = b"\x92\x01\x92\
        \x9a\xa4file\xa7managed\xa1i\xa2/n\xa1s\xa4base\x81\xa4mode\xcd\x02\x84\x90\
        \x91\x95\xa1u\xa0\xc4\x20hhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhh\x03\x00\xc0\
        \x9a\xa0\xa0\xa0\xa0\xa0\xa0\x80\x91\x92\x02\x00\x90\xa1e";

    #[test]
    fn a_plan_has_golden_bytes() {
        let plan = plan(RequisiteKind::Watch, 0);
        assert_eq!(plan.encode(), GOLDEN);
        assert_eq!(plan.states[0].tag(), "file_|-i_|-/n_|-managed");
        assert_eq!(Plan::decode(GOLDEN), Ok(plan));
        for (number, (kind, _)) in RequisiteKind::ALL.into_iter().enumerate() {
            assert_eq!(kind as usize, number);
        }
    }

    #[test]
    fn only_a_listener_may_point_forwards() {
        let decode = |kind, index| Plan::decode(&plan(kind, index).encode()).err();
        assert_eq!(decode(RequisiteKind::Require, 1), Some(Error::Malformed));
        assert_eq!(decode(RequisiteKind::Listen, 1), None);
        assert_eq!(decode(RequisiteKind::Listen, 2), Some(Error::Malformed));
    }

    #[test]
    fn a_cut_plan_and_a_later_version_are_refused() {
        for len in 0..GOLDEN.len() {
            assert_eq!(Plan::decode(&GOLDEN[..len]), Err(Error::Malformed));
        }
        assert_eq!(Plan::decode(b"\x92\x02\x90"), Err(Error::TooNew));
    }
}
