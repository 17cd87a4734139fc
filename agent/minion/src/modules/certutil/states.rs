//! The states of `certutil`.

use super::functions;
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::registry::StateBodies,
    system::files,
};

pub(super) const BODIES: StateBodies =
    &[("certutil.add_store", |it| keep(it, true)), ("certutil.del_store", |it| keep(it, false))];

fn keep(state: &mut State<'_>, is_wanted: bool) -> Verdict {
    let (name, store) = (files::redacted(state.name), state.required("store")?);
    let certificate = functions::read(state.job, state.name, &state.env())?;
    let (settled, change, done) =
        if is_wanted { ("present", "added", "Added") } else { ("absent", "removed", "Removed") };
    if functions::open(&store, false)?.find(&certificate).is_some() == is_wanted {
        return Ok(Done(format!("Certificate already {settled}: {name}")));
    } else if state.test {
        return Ok(Would(format!("Certificate will be {change}: {name}")));
    }
    functions::put(&store, &certificate, is_wanted)?;
    state.change(change, name.as_str());
    Ok(Done(format!("{done} certificate: {name}")))
}
