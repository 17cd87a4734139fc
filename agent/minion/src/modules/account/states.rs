//! `user.present` and `group.present`, through `useradd` and its kin.

use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_os::{
    Line, machine,
    machine::{Account, COMMENT_FIELDS, Group},
};

use crate::{
    apply::{Done, State, Verdict, Would},
    job::{
        arguments::{integer, text},
        plain_word,
    },
    system::{Error, files, files::Text},
};

/// A colon or a comma would be read as the start of another field or name.
fn valid<'a>(what: &str, name: &'a str) -> Result<&'a str, Error> {
    match plain_word(what, name)?.contains([':', ',']) {
        true => Err(format!("'{name}' is not a valid {what}").into()),
        false => Ok(name),
    }
}

fn names(state: &State<'_>, argument: &str, what: &str) -> Result<Vec<String>, Error> {
    let mut sorted = Vec::new();
    for name in state.texts(argument) {
        add(&mut sorted, valid(what, &name)?);
    }
    Ok(sorted)
}

fn add(sorted: &mut Vec<String>, name: &str) {
    if let Err(place) = sorted.binary_search(&name.to_owned()) {
        sorted.insert(place, name.into());
    }
}

/// Runs `program options... name`.
fn run(state: &State<'_>, program: &str, options: Vec<String>) -> Result<(), Error> {
    let words = [program.to_owned()].into_iter().chain(options).chain([state.name.into()]);
    Ok(state.work.launch(Line::Words(words.collect()), &[], &[])?.success(program).map(drop)?)
}

fn forecast(kind: &str, changes: &Map) -> String {
    let lines = changes.iter().map(|(key, value)| format!("{}: {}\n", text(key), text(value)));
    format!("The following {kind} attributes are set to be changed:\n{}", lines.collect::<String>())
}

pub(crate) fn group(state: &mut State<'_>) -> Verdict {
    let (name, gid) = (valid("group name", state.name)?, state.count("gid")?);
    let [members, joining, leaving] =
        ["members", "addusers", "delusers"].map(|it| names(state, it, "user name"));
    let (members, joining, leaving) = (members?, joining?, leaving?);
    if state.has("members") && (state.has("addusers") || state.has("delusers"))
        || joining.iter().any(|it| leaving.contains(it))
    {
        return Err("Conflicting options: \"members\" goes with neither \"addusers\" nor \"delusers\", and no user can be in both of those".into());
    }
    let old = Group::named(name);
    let mut now = Vec::new();
    old.iter().flat_map(|old| &old.members).for_each(|member| add(&mut now, member));
    let mut wanted = if state.has("members") { members } else { now.clone() };
    joining.iter().for_each(|member| add(&mut wanted, member));
    wanted.retain(|member| !leaving.contains(member));
    let gid = gid.filter(|gid| old.as_ref().is_none_or(|old| old.gid != *gid));

    let mut changes = Map::new();
    changes.0.extend(gid.map(|gid| ("gid".into(), gid.into())));
    if wanted != now && state.has("members") {
        changes.insert("members", state.get("members").clone());
    }
    for (key, list, is_member) in [("addusers", joining, false), ("delusers", leaving, true)] {
        let list: Vec<_> =
            list.into_iter().filter(|it| now.contains(it) == is_member).map(Value::from).collect();
        changes.0.extend((!list.is_empty()).then(|| (key.into(), list.into())));
    }
    match old {
        Some(_) if changes.is_empty() => {
            return Ok(Done(format!("Group {name} is present and up to date")));
        }
        Some(_) if state.test => return Ok(Would(forecast("group", &changes))),
        None if state.test => return Ok(Would(format!("Group {name} set to be added"))),
        _ => {}
    }

    let mut options = gid.map(|gid| vec!["-g".into(), gid.to_string()]).unwrap_or_default();
    options.extend((gid.is_some() && state.flag("non_unique")).then(|| "-o".into()));
    if old.is_none() {
        options.extend(state.flag("system").then(|| "-r".into()));
        run(state, "groupadd", options)?;
    } else if gid.is_some() {
        run(state, "groupmod", options)?;
    }
    if wanted != now {
        run(state, "gpasswd", vec!["--members".into(), wanted.join(",")])?;
    }
    if old.is_some() {
        state.change("Final", "All changes applied successfully");
        return Ok(Done(forecast("group", &changes)));
    }
    let new = Group::named(name).ok_or_else(|| format!("Failed to create new group {name}"))?;
    let about = map! { "name" => name, "passwd" => "x", "gid" => new.gid, "members" => Value::from_iter(new.members) };
    state.changes = about.as_map().cloned().unwrap_or_default();
    Ok(Done(format!("New group {name} created")))
}

const REDACTED: &str = "XXX-REDACTED-XXX";

/// The hash that the account should be given, if it has not got it.
fn new_password(state: &State<'_>, exists: bool) -> Result<Option<String>, Error> {
    let wanted =
        if state.flag("empty_password") { Some(String::new()) } else { state.text("password") };
    let Some(wanted) = wanted else { return Ok(None) };
    if wanted.contains(|letter: char| letter == ':' || letter.is_control()) {
        return Err("The password must be a hash, as in /etc/shadow".into());
    } else if !exists {
        return Ok(Some(wanted));
    }
    let shadow = Text::read("/etc/shadow".as_ref(), None)?.body;
    let now = shadow
        .lines()
        .find_map(|line| line.strip_prefix(state.name)?.strip_prefix(':')?.split(':').next());
    let is_unset = now.is_none_or(|now| ["", "!", "!!", "*"].contains(&now));
    Ok(Some(wanted)
        .filter(|wanted| now != Some(wanted) && (is_unset || state.allows("enforce_password"))))
}

pub(crate) fn user(state: &mut State<'_>) -> Verdict {
    let name = valid("user name", state.name)?;
    let old = machine::user(name);
    let had = |key: &str| old.as_ref().and_then(|old| old.get(key));
    let mut groups = names(state, "groups", "group name")?;
    let missing: Vec<_> = groups.iter().filter(|it| Group::named(it).is_none()).cloned().collect();
    if !missing.is_empty() && !state.test {
        return Err(format!("The following group(s) are not present: {}", missing.join(",")).into());
    }
    let optional = names(state, "optional_groups", "group name")?;
    optional.iter().filter(|it| Group::named(it).is_some()).for_each(|it| add(&mut groups, it));
    let gid = match state.get("gid") {
        Value::Nil => None,
        gid => match (integer(gid), Group::named(&text(gid))) {
            (Some(number), _) => Some(number.into()),
            (None, Some(group)) => Some(group.gid.into()),
            (None, None) if state.test => Some(gid.clone()),
            (None, None) => return Err(format!("Group {} is not available", text(gid)).into()),
        },
    };

    // What differs, each with its option of `useradd` and `usermod`.
    let (mut changes, mut options) = (Map::new(), Vec::<String>::new());
    let [home, shell] = ["home", "shell"].map(|key| state.text(key).map(Value::from));
    for (key, option, wanted) in [
        ("uid", "-u", state.count("uid")?.map(Value::from)),
        ("gid", "-g", gid),
        ("home", "-d", home),
        ("shell", "-s", shell),
    ] {
        let Some(wanted) = wanted.filter(|wanted| had(key) != Some(wanted)) else { continue };
        if let Some(now) =
            had(key).filter(|_| key.ends_with("id") && !state.flag(&format!("allow_{key}_change")))
        {
            return Err(format!(
                "Changing {key} ({} -> {}) not permitted, set allow_{key}_change to True to force this change. Note that this will not change file ownership.",
                text(now),
                text(&wanted)
            ).into());
        }
        options.extend([option.into(), text(&wanted)]);
        changes.insert(key, wanted);
    }
    if state.has("groups") || state.has("optional_groups") {
        let now: Vec<_> =
            crate::apply::each(had("groups").unwrap_or(&Value::Nil)).iter().map(text).collect();
        let primary = Account::named(name).and_then(|account| Group::numbered(account.gid));
        let stays = |it: &&String| {
            !state.allows("remove_groups") || primary.as_ref().is_some_and(|own| own.name == **it)
        };
        let mut all = groups.clone();
        now.iter().filter(stays).for_each(|it| add(&mut all, it));
        if all != now {
            options.extend((old.is_some() && !state.allows("remove_groups")).then(|| "-a".into()));
            options.extend(["-G".into(), groups.join(",")]);
            changes.insert("groups", Value::from_iter(all));
        }
    }
    let mut comment = Vec::new();
    for key in COMMENT_FIELDS {
        let now = had(key).map(text).unwrap_or_default();
        let wanted = state.text(key).unwrap_or_else(|| now.clone());
        if wanted.contains(',') && key != "other" {
            return Err(format!("Unsupported char ',' in {wanted}").into());
        } else if wanted != now {
            changes.insert(key, wanted.as_str());
        }
        comment.push(wanted);
    }
    if COMMENT_FIELDS.iter().any(|key| changes.get(key).is_some()) {
        options.extend(["-c".into(), comment.join(",").trim_end_matches(',').into()]);
    }
    let password = new_password(state, old.is_some())?;
    changes.0.extend(password.as_ref().map(|_| ("passwd".into(), REDACTED.into())));
    match old {
        Some(_) if changes.is_empty() => {
            return Ok(Done(format!("User {name} is present and up to date")));
        }
        Some(_) if state.test => return Ok(Would(forecast("user", &changes))),
        None if state.test && missing.is_empty() => {
            return Ok(Would(format!("User {name} set to be added")));
        }
        None if state.test => {
            return Ok(Would(format!(
                "User {name} set to be added (pending groups: {})",
                missing.join(",")
            )));
        }
        _ => {}
    }

    let mut option = |word: &str, is_wanted: bool| options.extend(is_wanted.then(|| word.into()));
    option("-o", changes.get("uid").is_some() && !state.allows("unique"));
    if old.is_none() {
        option(if state.allows("createhome") { "-m" } else { "-M" }, true);
        option("-r", state.flag("system"));
        option(
            if state.flag("usergroup") { "-U" } else { "-N" },
            state.has("usergroup") && !state.has("gid"),
        );
        if let Some(home) = state.text("home").filter(|_| state.allows("createhome")) {
            files::make_folders(files::parent(&files::absolute(&home)?), &Default::default())?;
        }
        run(state, "useradd", options)?;
    } else {
        option("-m", changes.get("home").is_some() && state.flag("persist_home"));
        if !options.is_empty() {
            run(state, "usermod", options)?;
        }
    }
    match &password {
        Some(hash) if hash.is_empty() => run(state, "passwd", vec!["-d".into()])?,
        // On its input, since any user can read a command's arguments.
        Some(hash) => {
            let line = format!("{name}:{hash}\n");
            state
                .work
                .launch(Line::of(&["chpasswd", "-e"]), &[], line.as_bytes())?
                .success("chpasswd")?;
        }
        None => {}
    }
    state.changes =
        machine::user(name).ok_or_else(|| format!("Failed to create new user {name}"))?;
    state.changes.0.retain(|(key, value)| had(&text(key)) != Some(value));
    if password.is_some() {
        state.change(if old.is_some() { "passwd" } else { "password" }, REDACTED);
    }
    if old.is_none() && !state.allows("createhome") {
        state.change("home", "");
    }
    Ok(Done(if old.is_some() {
        format!("Updated user {name}")
    } else {
        format!("New user {name} created")
    }))
}
