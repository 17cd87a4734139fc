//! The states of `grains`.

use skosh_data::{
    map,
    output::{is_equal, is_truthy, python_str},
    value::Value,
};

use super::{
    edit::{Target, contains, spread},
    file::Editor,
};
use crate::{
    apply::{Done, State, StateError, Verdict, Would},
    modules::registry::StateBodies,
};

pub(super) const BODIES: StateBodies = &[
    ("grains.absent", absent),
    ("grains.append", append),
    ("grains.exists", exists),
    ("grains.list_absent", list_absent),
    ("grains.list_present", list_present),
    ("grains.present", present),
];

/// The grain that a state is about.
struct Grain<'a> {
    editor: Editor<'a>,
    /// Its path, with `:` between the parts.
    name: String,
    old: Option<Value>,
}

impl<'a> Grain<'a> {
    fn of(state: &State<'a>) -> Result<Self, StateError> {
        let delimiter = state.text("delimiter").filter(|it| !it.is_empty());
        let name = state.name.replace(delimiter.as_deref().unwrap_or(":"), ":");
        let editor = Editor::open(state.job)?;
        Ok(Self { old: editor.get(&name, ":").cloned(), editor, name })
    }

    fn not_a_list(&self) -> Verdict {
        Err(format!("Grain {} is not a valid list", self.name).into())
    }

    fn missing(&self) -> String {
        format!("Grain {} does not exist", self.name)
    }
}

/// The argument `value`, which may be null but must be written.
fn value<'a>(state: &State<'a>) -> Result<&'a Value, StateError> {
    if state.low.arguments.get("value").is_none() {
        state.required("value")?;
    }
    Ok(state.get("value"))
}

fn exists(state: &mut State<'_>) -> Verdict {
    Grain::of(state)?.old.ok_or("Grain does not exist")?;
    Ok(Done("Grain exists".into()))
}

fn present(state: &mut State<'_>) -> Verdict {
    let (value, Grain { editor, name, old }) = (value(state)?, Grain::of(state)?);
    match old {
        Some(old) if is_equal(&old, value) => return Ok(Done("Grain is already set".into())),
        Some(_) if state.test => {
            state.change("changed", map! { &name[..] => value.clone() });
            return Ok(Would(format!("Grain {name} is set to be changed")));
        }
        None if state.test => {
            state.change("new", &name[..]);
            return Ok(Would(format!("Grain {name} is set to be added")));
        }
        _ => {}
    }
    let target = Target { force: state.flag("force"), ..Target::new(&name, ":") };
    let grain = target.plan(&editor, value.clone())?;
    editor.store(&grain, false, true)?;
    state.changes = grain;
    Ok(Done(format!("Set grain {name} to {}", python_str(value))))
}

fn absent(state: &mut State<'_>) -> Verdict {
    let (grain, destructive) = (Grain::of(state)?, state.flag("destructive"));
    match &grain.old {
        None => return Ok(Done(grain.missing())),
        Some(Value::Nil) if !destructive => return Ok(Done("Grain is already set".into())),
        Some(_) => {}
    }
    let Grain { editor, name, .. } = grain;
    if !state.test {
        let target = Target { force: state.flag("force"), destructive, ..Target::new(&name, ":") };
        let grain = target.plan(&editor, Value::Nil)?;
        editor.store(&grain, destructive, true)?;
    }
    state.change(if destructive { "deleted" } else { "grain" }, &name[..]);
    if !destructive {
        state.change("value", Value::Nil);
    }
    Ok(match (state.test, destructive) {
        (true, true) => Would(format!("Grain {name} is set to be deleted")),
        (true, false) => Would(format!("Value for grain {name} is set to be deleted (None)")),
        (false, true) => Done(format!("Grain {name} was deleted")),
        (false, false) => Done(format!("Value for grain {name} was set to None")),
    })
}

fn append(state: &mut State<'_>) -> Verdict {
    let (value, grain) = (value(state)?, Grain::of(state)?);
    let (name, shown) = (&grain.name, python_str(value));
    let (items, forecast) = match &grain.old {
        None => return Err(grain.missing().into()),
        Some(Value::List(items)) if contains(items, value) => {
            return Ok(Done(format!("Value {shown} is already in the list for grain {name}")));
        }
        Some(Value::List(items)) => (
            [items, spread(value)].concat(),
            format!("Value {shown} in grain {name} is set to be added"),
        ),
        Some(old) if state.flag("convert") => (
            [old, value].into_iter().skip(usize::from(*old == Value::Nil)).cloned().collect(),
            format!("Grain {name} is set to be converted to list and value {shown} will be added"),
        ),
        Some(_) => return grain.not_a_list(),
    };
    if !state.test {
        Target::new(name, ":").put(grain.editor, items.into())?;
    }
    state.change("added", value.clone());
    let done = format!("Value {shown} was added to grain {name}");
    Ok(if state.test { Would(forecast) } else { Done(done) })
}

fn list_present(state: &mut State<'_>) -> Verdict {
    let (value, grain) = (value(state)?, Grain::of(state)?);
    let (name, old) = (&grain.name, grain.old.clone().unwrap_or("".into()));
    let mut items = match &old {
        Value::List(items) => items.clone(),
        other if is_truthy(other) => return grain.not_a_list(),
        _ => Vec::new(),
    };
    let had = items.len();
    for item in spread(value) {
        if !contains(&items, item) {
            items.push(item.clone());
        }
    }
    let shown = match (&items[had..], value) {
        ([], _) => {
            let shown = python_str(value);
            return Ok(Done(format!("Value {shown} is already in grain {name} (or pending)")));
        }
        (added, Value::List(_)) => python_str(&added.to_vec().into()),
        _ => python_str(value),
    };
    if state.test {
        state.change("new", old);
        return Ok(Would(match had {
            0 => format!("Grain {name} is set to be added"),
            _ => format!("Value {shown} is set to be appended to grain {name}"),
        }));
    }
    state.change("new", Target::new(name, ":").put(grain.editor, items.into())?);
    Ok(Done(format!("Append value {shown} to grain {name}")))
}

fn list_absent(state: &mut State<'_>) -> Verdict {
    let (value, grain) = (value(state)?, Grain::of(state)?);
    let mut items = match grain.old.as_ref().filter(|old| is_truthy(old)) {
        None => return Ok(Done(grain.missing())),
        Some(Value::List(items)) => items.clone(),
        Some(_) => return grain.not_a_list(),
    };
    let (name, mut comments, mut deleted) = (&grain.name, Vec::new(), Vec::new());
    for unwanted in spread(value) {
        let (shown, is_there) = (python_str(unwanted), contains(&items, unwanted));
        items.retain(|item| !is_equal(item, unwanted));
        deleted.extend(is_there.then(|| unwanted.clone()));
        comments.push(match (is_there, state.test) {
            (false, _) => format!("Value {shown} is absent from grain {name}"),
            (true, true) => format!("Value {shown} in grain {name} is set to be deleted"),
            (true, false) => format!("Value {shown} was deleted from grain {name}"),
        });
    }
    if deleted.is_empty() {
        return Ok(Done(comments.join("\n")));
    } else if !state.test {
        Target::new(name, ":").put(grain.editor, items.into())?;
    }
    state.change("deleted", deleted);
    Ok(if state.test { Would } else { Done }(comments.join("\n")))
}
