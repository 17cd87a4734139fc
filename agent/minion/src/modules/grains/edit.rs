//! Changes a value inside a grain, by a path such as `site:rack`.

use skosh_data::{
    map,
    output::{is_equal, python_str},
    value::{Map, Value},
};

use super::file::Editor;
use crate::job::{Failure, FunctionResult, JobContext, arguments::text, ok};

const USE_FORCE: &str = "Use 'force=True' to overwrite.";

/// Where a value goes, and what may be lost to put it there.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub path: &'a str,
    pub delimiter: &'a str,
    /// A list, a map, or a plain value that is in the way, may be replaced.
    pub force: bool,
    /// Nil removes the key.
    pub destructive: bool,
}

pub(super) fn contains(items: &[Value], wanted: &Value) -> bool {
    items.iter().any(|item| is_equal(item, wanted))
}

/// The items of a list, or else the value alone.
pub(super) fn spread(value: &Value) -> &[Value] {
    value.as_list().unwrap_or(std::slice::from_ref(value))
}

impl<'a> Target<'a> {
    pub(super) fn new(path: &'a str, delimiter: &'a str) -> Self {
        Self { path, delimiter, force: false, destructive: false }
    }

    /// The grain that the path begins with, as it would be with `value` at the path's end. The
    /// error says what is in the way.
    fn grain_with(self, editor: &Editor<'_>, mut value: Value) -> Result<Map, Failure> {
        let mut path = self.path;
        while let Some((above, key)) = path.rsplit_once(self.delimiter) {
            let mut parent = editor.get(above, self.delimiter).cloned().unwrap_or(map! {});
            match &mut parent {
                Value::Map(map) if value == Value::Nil && self.destructive => drop(map.remove(key)),
                Value::Map(map) => map.insert(key, value),
                Value::List(items) => put_in_list(items, key, value),
                plain if self.force || plain.as_str() == Some(key) => {
                    *plain = map! { key => value };
                }
                plain => {
                    return Err(format!(
                        "The key '{above}' value is '{}', which is different from the provided \
                         key '{key}'. {USE_FORCE}",
                        python_str(plain)
                    )
                    .into());
                }
            }
            (path, value) = (above, parent);
        }
        Ok(Map(vec![(path.into(), value)]))
    }

    /// Stores the value, and returns the whole grain that holds it.
    pub(super) fn put(self, editor: Editor<'_>, value: Value) -> Result<Map, Failure> {
        let grain = self.grain_with(&editor, value)?;
        editor.store(&grain, self.destructive, true)?;
        Ok(grain)
    }

    /// What `grains.set` would store, which is nothing if the value is there already.
    pub(super) fn plan(self, editor: &Editor<'_>, value: Value) -> Result<Map, Failure> {
        let is_nested = |value: &Value| matches!(value, Value::List(_) | Value::Map(_));
        let removes = value == Value::Nil && self.destructive;
        let obstacle = match editor.get(self.path, self.delimiter) {
            Some(old) if is_equal(old, &value) && !removes => return Ok(Map::new()),
            Some(old) if is_nested(old) => Some("but"),
            Some(old) if is_nested(&value) && *old != Value::Nil => Some("and the given value"),
            _ => None,
        };
        match obstacle.filter(|_| !self.force) {
            Some(what) => Err(format!(
                "The key '{}' exists {what} is a dict or a list. {USE_FORCE}",
                self.path
            )
            .into()),
            None => self.grain_with(editor, value),
        }
    }
}

/// In a list, a key is that of a map among the items, an item that becomes such a map, or an index.
fn put_in_list(items: &mut Vec<Value>, key: &str, value: Value) {
    let mut is_placed = false;
    for item in items.iter_mut() {
        match item {
            Value::Map(map) if map.get(key).is_some() => map.insert(key, value.clone()),
            Value::Str(word) if word == key => *item = map! { key => value.clone() },
            _ => continue,
        }
        is_placed = true;
    }
    match key.parse().ok().and_then(|index: usize| items.get_mut(index)) {
        _ if is_placed => {}
        Some(item) => *item = value,
        None => items.push(map! { key => value }),
    }
}

/// The path and its delimiter.
fn path_of(job: &JobContext) -> (String, String) {
    (text(job.arguments.get("key")), job.arguments.text("delimiter").unwrap_or(":".into()))
}

pub(super) fn set(job: &JobContext) -> FunctionResult {
    set_to(job, job.arguments.get("val").clone(), job.arguments.flag("destructive")?)
}

pub(super) fn delval(job: &JobContext) -> FunctionResult {
    set_to(job, Value::Nil, job.arguments.flag("destructive")?)
}

pub(super) fn set_to(job: &JobContext, value: Value, destructive: bool) -> FunctionResult {
    let ((path, delimiter), editor) = (path_of(job), Editor::open(job)?);
    let force = job.arguments.flag("force")?;
    let target = Target { force, destructive, ..Target::new(&path, &delimiter) };
    let (comment, changes, result) = match target.plan(&editor, value) {
        Err(why) => (why.to_string(), Map::new(), false),
        Ok(grain) if grain.is_empty() => ("Grain is already set".into(), grain, true),
        Ok(grain) => {
            editor.store(&grain, destructive, true)?;
            (String::new(), grain, true)
        }
    };
    ok(map! { "comment" => comment, "changes" => changes, "result" => result })
}

pub(super) fn append(job: &JobContext) -> FunctionResult {
    let ((path, delimiter), editor) = (path_of(job), Editor::open(job)?);
    let (value, converts) = (job.arguments.get("val"), job.arguments.flag("convert")?);
    let mut items = match editor.get(&path, &delimiter) {
        None => Vec::new(),
        Some(Value::List(items)) => items.clone(),
        Some(Value::Nil) if converts => Vec::new(),
        Some(other) if converts => vec![other.clone()],
        Some(_) => return ok(format!("The key {path} is not a valid list")),
    };
    if contains(&items, value) {
        return ok(format!("The val {} was already in the list {path}", python_str(value)));
    }
    items.extend_from_slice(spread(value));
    ok(Target::new(&path, &delimiter).put(editor, items.into())?)
}

pub(super) fn remove(job: &JobContext) -> FunctionResult {
    let ((path, delimiter), editor) = (path_of(job), Editor::open(job)?);
    let value = job.arguments.get("val");
    let mut items = match editor.get(&path, &delimiter) {
        None => Vec::new(),
        Some(Value::List(items)) => items.clone(),
        Some(_) => return ok(format!("The key {path} is not a valid list")),
    };
    let Some(index) = items.iter().position(|item| is_equal(item, value)) else {
        return ok(format!("The val {} was not in the list {path}", python_str(value)));
    };
    items.remove(index);
    ok(Target::new(&path, &delimiter).put(editor, items.into())?)
}
