//! The states of `ssh_known_hosts`.

use skosh_data::value::Value;

use crate::{
    apply::{Done, State, Verdict, Would},
    modules::{registry::StateBodies, ssh::known_hosts::Host},
    system::Error,
};

pub(super) const BODIES: StateBodies =
    &[("ssh_known_hosts.absent", absent), ("ssh_known_hosts.present", present)];

fn host(state: &State<'_>) -> Result<Host, Error> {
    let given = |argument: &str| state.text(argument).filter(|text| !text.is_empty());
    Host::read(state.name, &given, state.allows("hash_known_hosts"))
}

fn lacks_user(host: &Host) -> bool {
    host.user.as_ref().is_some_and(|user| skosh_os::files::user_id(user).is_none())
}

fn present(state: &mut State<'_>) -> Verdict {
    let (name, host) = (state.name, host(state)?);
    let config = host.config();
    host.given_key()?;
    // In a dry run an earlier state may be about to add the user.
    if state.test && lacks_user(&host) {
        return Ok(Would(format!("Key for {name} is set to be added to {config}")));
    }
    let mut file = host.file()?;
    let old = host.stored(&file);
    if state.test && old.iter().any(|key| host.accepts(key)) {
        return Ok(Done(format!("Host {name} is already in {config}")));
    } else if state.test {
        let verb = if old.is_empty() { "added to" } else { "updated in" };
        return Ok(Would(format!("Key for {name} is set to be {verb} {config}")));
    }
    let Some(new) = host.set(state.job, &mut file)? else {
        return Ok(Done(format!("{name} already exists in {config}")));
    };
    state.change("old", host.describe(&old)?);
    state.change("new", host.describe(&new)?);
    let key = new.first().map_or("", |key| &key.data);
    Ok(Done(match (&host.key, &host.fingerprint, &host.kind) {
        (Some(_), ..) => format!("{name}'s key saved to {config} (key: {key})"),
        (_, Some(sum), _) => format!("{name}'s key saved to {config} (fingerprint: {sum})"),
        (.., Some(kind)) => format!("{name}'s {kind} key saved to {config} (key: {key})"),
        _ => format!("{name}'s key(s) saved to {config}"),
    }))
}

fn absent(state: &mut State<'_>) -> Verdict {
    let (name, host) = (state.name, host(state)?);
    let file = (!lacks_user(&host)).then(|| host.file()).transpose()?;
    let Some(mut file) = file.filter(|file| !host.stored(file).is_empty()) else {
        return Ok(Done("Host is already absent".into()));
    };
    if state.test {
        return Ok(Would(format!("Key for {name} is set to be removed from {}", host.config())));
    }
    let old = host.describe(&host.stored(&file))?;
    let comment = host.remove(state.job, &mut file)?;
    state.change("old", old);
    state.change("new", Value::Nil);
    Ok(Done(comment))
}
