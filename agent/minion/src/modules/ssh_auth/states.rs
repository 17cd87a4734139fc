//! The states of `ssh_auth`.

use crate::{
    apply::{Done, State, Verdict, Would},
    modules::{
        registry::StateBodies,
        ssh::authorized::{Authorized, Key, Status},
    },
    system::Error,
};

pub(super) const BODIES: StateBodies =
    &[("ssh_auth.absent", absent), ("ssh_auth.manage", manage), ("ssh_auth.present", present)];

fn source(state: &State<'_>) -> Option<String> {
    state.text("source").filter(|source| !source.is_empty())
}

/// The keys of the source if there is one, and otherwise those that these texts give.
fn keys(state: &State<'_>, texts: &[String]) -> Result<Vec<Key>, Error> {
    let options = state.texts("options");
    if let Some(url) = source(state) {
        return Key::all_in(state.job, &state.content(&url)?, &url, &options);
    }
    let (kind, comment) = (state.text("enc"), state.text("comment").unwrap_or_default());
    texts.iter().map(|text| Key::given(text, kind.as_deref(), &comment, &options)).collect()
}

fn file(state: &State<'_>) -> Result<(String, Authorized), Error> {
    let user = state.required("user")?;
    let file = Authorized::read(&user, state.text("config").as_deref())?;
    Ok((user, file))
}

fn save(state: &State<'_>, file: &Authorized) -> Result<(), Error> {
    file.save(state.job)
        .map_err(|problem| format!("Failed to change the ssh keys. {problem}").into())
}

/// What a result calls the keys: the key itself, or the state's name if they come from a source.
fn label(state: &State<'_>, keys: &[Key]) -> String {
    keys.first().filter(|_| source(state).is_none()).map_or(state.name, |key| &key.data).into()
}

fn change_word(status: Status) -> &'static str {
    if status == Status::Update { "Updated" } else { "New" }
}

fn comment(state: &State<'_>, status: Status, key: &str, user: &str) -> String {
    let verb = if status == Status::Update { "updated" } else { "added" };
    match status {
        Status::Exists => {
            format!("The authorized host key {key} is already present for user {user}")
        }
        _ if state.test => format!("Key {key} for user {user} is set to be {verb}"),
        _ => format!("The authorized host key {key} for user {user} was {verb}"),
    }
}

fn present(state: &mut State<'_>) -> Verdict {
    let (keys, (user, mut file)) = (keys(state, &[state.name.into()])?, file(state)?);
    let (label, mut most, mut forecast) = (label(state, &keys), Status::Exists, String::new());
    for key in &keys {
        key.check_kind()?;
        let status = file.set(key);
        if status != Status::Exists {
            forecast += &format!("Set to {}: {}\n", status.word(), key.data);
            most = if status > most { status } else { most };
        }
    }
    let comment = comment(state, most, &label, &user);
    match (most, source(state).filter(|_| state.test)) {
        (Status::Exists, Some(url)) => {
            Ok(Done(format!("All host keys in file {url} are already present")))
        }
        (Status::Exists, None) => Ok(Done(comment)),
        (_, Some(_)) => Ok(Would(forecast)),
        _ if state.test => Ok(Would(comment)),
        _ => {
            save(state, &file)?;
            state.change(&label, change_word(most));
            Ok(Done(comment))
        }
    }
}

fn absent(state: &mut State<'_>) -> Verdict {
    let (mut keys, (user, mut file)) = (keys(state, &[state.name.into()])?, file(state)?);
    let label = label(state, &keys);
    keys.retain(|key| file.remove(&key.data));
    match (keys.is_empty(), state.test, source(state)) {
        (true, false, _) => Ok(Done("Key not present".into())),
        (true, true, None) => Ok(Done("Key is already absent".into())),
        (true, true, Some(url)) => {
            Ok(Done(format!("All host keys in file {url} are already absent")))
        }
        (false, true, None) => Ok(Would(format!("Key {label} for user {user} is set for removal"))),
        (false, true, Some(_)) => {
            Ok(Would(keys.iter().map(|key| format!("Set to remove: {}\n", key.data)).collect()))
        }
        (false, false, _) => {
            save(state, &file)?;
            state.change(&label, "Removed");
            Ok(Done("Key removed".into()))
        }
    }
}

fn manage(state: &mut State<'_>) -> Verdict {
    state.required("ssh_keys")?;
    let (keys, (user, mut file)) = (keys(state, &state.texts("ssh_keys"))?, file(state)?);
    let (mut changes, mut comments) = (Vec::new(), Vec::new());
    for old in file.keys() {
        if keys.iter().all(|key| key.data != old.data) && file.remove(&old.data) {
            comments.extend(state.test.then(|| format!("{} Key set for removal", old.data)));
            changes.push((old.data, "Key removed"));
        }
    }
    for key in keys {
        key.check_kind()?;
        let status = file.set(&key);
        if status == Status::Exists || state.test {
            comments.push(comment(state, status, &key.data, &user));
        }
        changes.extend((status != Status::Exists).then(|| (key.data, change_word(status))));
    }
    if !changes.is_empty() && state.test {
        return Ok(Would(comments.join("\n")));
    } else if !changes.is_empty() {
        save(state, &file)?;
    }
    changes.into_iter().for_each(|(key, word)| state.change(&key, word));
    Ok(Done(comments.join("\n")))
}
