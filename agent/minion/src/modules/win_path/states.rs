//! The states of `win_path`.

use skosh_data::map;

use super::{
    folders::{self, Folders},
    functions,
};
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::registry::StateBodies,
};

pub(super) const BODIES: StateBodies = &[("win_path.absent", absent), ("win_path.exists", exists)];

fn absent(state: &mut State<'_>) -> Verdict {
    let (name, folder) = (state.name, folders::named(state.name)?);
    if Folders::of_machine()?.position(&folder).is_none() {
        return Ok(Done(format!("{name} is not in the PATH")));
    } else if state.test {
        return Ok(Would(format!("{name} would be removed from the PATH")));
    }
    folders::edit(state.job, &|path| path.remove(&folder))?;
    state.change("removed", name);
    Ok(Done(format!("Removed {name} from the PATH")))
}

fn exists(state: &mut State<'_>) -> Verdict {
    let (name, index) = (folders::named(state.name)?, functions::index(state.get("index"))?);
    let before = Folders::of_machine()?;
    let mut after = before.clone();
    after.add(&name, index);
    // As in Salt, places are counted from the end if the index is.
    let place = |path: &Folders| {
        let end = if index.is_some_and(i64::is_negative) { path.0.len() } else { 0 };
        path.position(&name).map(|at| at as i64 - end as i64)
    };
    let (old, new) = (place(&before), place(&after).unwrap_or_default());
    let at = index.map(|_| format!(" at index {new}")).unwrap_or_default();
    if after == before {
        return Ok(Done(format!("{name} already exists in the PATH{at}.")));
    } else if !state.test {
        folders::edit(state.job, &|path| path.add(&name, index))?;
    }
    let reported = (index.is_some() || !state.test).then_some(new);
    state.change("index", map! { "old" => old, "new" => reported });
    Ok(match (old, state.test) {
        (Some(old), true) => Would(format!("{name} would be moved from index {old} to {new}.")),
        (Some(old), false) => Done(format!("Moved {name} from index {old} to {new}.")),
        (None, true) => Would(format!("{name} would be added to the PATH{at}.")),
        (None, false) => Done(format!("Added {name} to the PATH{at}.")),
    })
}
