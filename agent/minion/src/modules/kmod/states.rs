//! The states of `kmod`.

use super::kernel::{self, canonical};
use crate::{
    apply::{Done, State, Verdict, Would},
    job::plain_word,
    modules::registry::StateBodies,
    system::Error,
};

pub(super) const BODIES: StateBodies = &[("kmod.absent", absent), ("kmod.present", present)];

fn modules(state: &State<'_>) -> Result<Vec<String>, Error> {
    let all = if state.get("mods").as_list().is_some() {
        state.texts("mods")
    } else {
        vec![state.name.into()]
    };
    for name in &all {
        if plain_word("module name", name)?.contains([' ', '/', '#']) {
            return Err(format!("'{name}' is not a valid module name").into());
        }
    }
    Ok(all)
}

/// Parts the modules into those that meet a condition, and the others.
fn sort_out(names: Vec<String>, is_met: &dyn Fn(&String) -> bool) -> (Vec<String>, Vec<String>) {
    names.into_iter().partition(|name| is_met(&canonical(name)))
}

/// A line such as `Kernel modules a, b are unavailable`. With no names there is none.
fn line(start: &str, names: &[String], end: &str) -> Option<String> {
    let (plural, verb) = if names.len() > 1 { ("s", " are ") } else { ("", " is ") };
    let verb = if end.is_empty() { "" } else { verb };
    (!names.is_empty()).then(|| format!("{start} module{plural} {}{verb}{end}", names.join(", ")))
}

/// Works on each module, even after one has failed. `words` are the verb, the word for a change,
/// and how the line about the successes begins.
fn work_on(
    state: &mut State<'_>,
    names: Vec<String>,
    [verb, change, start]: [&str; 3],
    work: &dyn Fn(&str) -> Result<Vec<String>, Error>,
    lines: &mut Vec<String>,
) -> bool {
    let (mut done, mut failures) = (Vec::new(), Vec::new());
    for name in names {
        match work(&name) {
            Ok(changed) => {
                changed.iter().for_each(|module| state.change(module, change));
                // It may have changed already, as a dependency of an earlier one.
                match state.changes.get(&canonical(&name)) {
                    Some(_) => done.push(name),
                    None => failures.push(format!("Failed to {verb} kernel module {name}")),
                }
            }
            Err(problem) => {
                failures.push(format!("Failed to {verb} kernel module {name}: {problem}"))
            }
        }
    }
    let has_succeeded = failures.is_empty();
    lines.extend(line(start, &done, "").into_iter().chain(failures));
    has_succeeded
}

fn present(state: &mut State<'_>) -> Verdict {
    let (job, names, persists) = (state.job, modules(state)?, state.flag("persist"));
    let (loaded, listed) =
        ([kernel::loaded(job)?, kernel::built_in()].concat(), kernel::persistent()?);
    let (met, lacking) =
        sort_out(names, &|it| loaded.contains(it) && (!persists || listed.contains(it)));
    let mut lines = Vec::from_iter(line("Kernel", &met, "already present"));
    if lacking.is_empty() {
        return Ok(Done(lines.concat()));
    } else if state.test {
        lines.extend(line("Kernel", &lacking, "set to be loaded"));
        return Ok(Would(lines.join("\n")));
    }
    let available = kernel::available()?;
    let (lacking, unknown) = sort_out(lacking, &|it| available.contains(it));
    lines.extend(line("Kernel", &unknown, "unavailable"));
    let load = |name: &str| kernel::load(job, name, persists);
    match work_on(state, lacking, ["load", "loaded", "Loaded kernel"], &load, &mut lines)
        && unknown.is_empty()
    {
        true => Ok(Done(lines.join("\n"))),
        false => Err(lines.join("\n").into()),
    }
}

fn absent(state: &mut State<'_>) -> Verdict {
    let (job, persists, comments) = (state.job, state.flag("persist"), state.allows("comment"));
    let names = modules(state)?;
    let (loaded, listed) = (kernel::loaded(job)?, kernel::persistent()?);
    let (met, left) =
        sort_out(names, &|it| !(loaded.contains(it) || persists && listed.contains(it)));
    let Some(forecast) = line("Kernel", &left, "set to be removed") else {
        return Ok(Done(line("Kernel", &met, "already removed").unwrap_or_default()));
    };
    if state.test {
        return Ok(Would(forecast));
    }
    let (remove, mut lines) =
        (|name: &str| kernel::remove(job, name, persists, comments), Vec::new());
    match work_on(state, left, ["remove", "removed", "Removed kernel"], &remove, &mut lines) {
        true => Ok(Done(lines.join("\n"))),
        false => Err(lines.join("\n").into()),
    }
}
