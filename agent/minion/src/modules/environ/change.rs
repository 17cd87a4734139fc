//! Checks and makes a change to the job's environment.

use skosh_data::{
    output::is_truthy,
    text::quoted,
    value::{Map, Value},
};

use crate::job::{Failure, Invocation, JobContext, arguments::text, environment::normalised};

/// The most bytes of names and values that a job, or the whole minion, may have set. No command
/// could start if one variable were twice as long.
pub(in crate::modules) const MAX_ENVIRONMENT: usize = 64 << 10;

const MACHINE_KEY: &str = r"SYSTEM\CurrentControlSet\Control\Session Manager\Environment";

pub(super) struct Change {
    /// Each variable's new text, or nil to remove it.
    pub new: Map,
    /// The environment before the change.
    pub old: Value,
}

impl Change {
    /// In `wanted`, False empties a variable, or removes it if `unsets`. So does `clears`, to every
    /// variable that is not wanted.
    pub(super) fn new(
        job: &JobContext,
        wanted: &Map,
        unsets: bool,
        clears: bool,
    ) -> Result<Self, Failure> {
        let (old, mut new) = (job.variables()?, Map::new());
        let cleared = Value::from((!unsets).then_some(""));
        for (name, _) in old.as_map().iter().flat_map(|old| old.iter()).filter(|_| clears) {
            new.insert(name.clone(), cleared.clone());
        }
        for (name, value) in wanted.iter() {
            let name = text(name);
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(format!("{} cannot name a variable", quoted(&name)).into());
            }
            let value = match value {
                Value::Bool(false) => cleared.clone(),
                Value::Str(text) if !text.contains('\0') => value.clone(),
                _ => {
                    let name = quoted(&name);
                    return Err(format!("The value of {name} must be text or False").into());
                }
            };
            new.remove(&normalised(&name));
            new.insert(name, value);
        }
        Ok(Self { new, old })
    }
}

/// Makes the change, and returns the variables that it set.
pub(super) fn apply(
    job: &JobContext,
    Change { new, .. }: Change,
    is_for_minion: bool,
    permanent: &Value,
) -> Result<Map, Failure> {
    let request = vec![new.clone().into(), is_for_minion.into()];
    if job.on_agent_thread(lay_over, request.into())? != true.into() {
        return Err(format!("The variables that are set would pass {MAX_ENVIRONMENT} bytes").into());
    }
    for (name, value) in new.iter().filter(|_| cfg!(windows) && is_truthy(permanent)) {
        let (hive, key) = match permanent.as_str() {
            Some("HKLM") => ("HKLM", MACHINE_KEY),
            _ => ("HKCU", "Environment"),
        };
        let mut arguments = vec![hive.into(), key.into(), name.clone()];
        arguments.extend(value.as_str().map(Value::from));
        let function = if *value == Value::Nil { "reg.delete_value" } else { "reg.set_value" };
        job.call(function, arguments, Map::new())?;
    }
    Ok(new)
}

/// Takes a list of the variables, and of whether later jobs get them. It returns whether they fit.
fn lay_over(invocation: &Invocation<'_>, request: Value) -> Value {
    let Some([Value::Map(new), is_for_minion]) = request.as_list() else { return false.into() };
    let layers = [invocation.job.environment(), &invocation.shared.environment];
    let mut changed = Vec::new();
    for layer in layers.iter().take(1 + usize::from(is_truthy(is_for_minion))) {
        let mut all = layer.borrow().clone();
        new.iter().for_each(|(name, value)| all.insert(normalised(&text(name)), value.clone()));
        let length = |value: &Value| value.as_str().map_or(0, str::len);
        if all.iter().map(|it| length(&it.0) + length(&it.1)).sum::<usize>() > MAX_ENVIRONMENT {
            return false.into();
        }
        changed.push(all);
    }
    layers.iter().zip(changed).for_each(|(layer, all)| drop(layer.replace(all)));
    true.into()
}
