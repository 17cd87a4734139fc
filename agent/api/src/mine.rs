//! The mine: results that minions leave with their master, for other minions to read.
//!
//! | Request | Body | Reply |
//! |---|---|---|
//! | `mine.send` | `data`, a map of entries by name; `clear`, whether all others go | true, once it is on disk |
//! | `mine.delete` | `fun`, a name | true, likewise |
//! | `mine.get` | [`Query`] | `{id: result}`, or `{name: {id: result}}` for several names |
//!
//! An entry is a function's result, or as in Salt a map that also says who may read it.

use skosh_data::{
    map,
    output::{is_truthy, python_str},
    value::{Map, Value},
};

pub const SEND: &str = "mine.send";
pub const DELETE: &str = "mine.delete";
pub const GET: &str = "mine.get";

/// The setting, and the key of pillar, that lists what `mine.update` sends.
pub const FUNCTIONS: &str = "mine_functions";

const DATA: &str = "__data__";
const MARK: &str = "__saltmine_acl__";
const READERS: &str = "allow_tgt";
const READERS_TYPE: &str = "allow_tgt_type";

/// The arguments of `mine.get`.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub tgt: Value,
    /// One name, several with commas between, or a list.
    pub fun: Value,
    pub tgt_type: String,
    pub exclude_minion: bool,
}

impl Query {
    pub fn into_value(self) -> Value {
        map! {
            "tgt" => self.tgt, "fun" => self.fun, "tgt_type" => self.tgt_type,
            "exclude_minion" => self.exclude_minion,
        }
    }

    pub fn from_value(body: &Value) -> Option<Self> {
        Some(Self {
            tgt: body.get("tgt")?.clone(),
            fun: body.get("fun")?.clone(),
            tgt_type: body.get("tgt_type")?.as_str()?.into(),
            exclude_minion: body.get("exclude_minion")?.as_bool()?,
        })
    }

    /// The names asked for, and whether the answer has a level for them.
    pub fn names(&self) -> (Vec<String>, bool) {
        let mut names: Vec<String> = match &self.fun {
            Value::List(names) => names.iter().map(python_str).collect(),
            text => python_str(text).split(',').map(String::from).collect(),
        };
        names.sort();
        names.dedup();
        let is_by_name = names.len() > 1 || self.fun.as_list().is_some();
        (names, is_by_name)
    }
}

/// Moves `allow_tgt` and its type out of a function's named arguments.
pub fn take_readers(named: &mut Map) -> Map {
    let mut readers = Map::new();
    for key in [READERS, READERS_TYPE] {
        named.remove(key).filter(is_truthy).into_iter().for_each(|it| readers.insert(key, it));
    }
    readers
}

/// The entry for a result. One that only looks like an entry with readers is wrapped too.
pub fn entry(result: Value, mut readers: Map) -> Value {
    if readers.get(READERS).is_none() && result.get(MARK).is_none() {
        return result;
    }
    readers.insert(DATA, result);
    readers.insert(MARK, 1);
    readers.into()
}

/// The target of the minions that may read an entry, and its type. `None` if all may.
pub fn readers(entry: &Value) -> Option<(&Value, String)> {
    let target = entry.get(MARK).and(entry.get(READERS))?;
    Some((target, entry.get(READERS_TYPE).map_or("glob".into(), python_str)))
}

pub fn result(entry: Value) -> Value {
    match entry {
        Value::Map(mut map) if map.get(MARK).is_some() => map.remove(DATA).unwrap_or_default(),
        plain => plain,
    }
}
