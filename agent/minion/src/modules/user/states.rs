//! The states of `user`.

use skosh_data::value::{Map, Value};
use skosh_os::{
    Line, machine,
    machine::{Account, COMMENT_FIELDS, Group},
};

use crate::{
    apply::{Done, State, Verdict, Would},
    job::arguments::{integer, text},
    modules::{
        accounts::{add, forecast, names, run, valid},
        registry::StateBodies,
    },
    system::{Error, files, files::Text},
};

pub(super) const BODIES: StateBodies = &[("user.present", present)];

const REDACTED: &str = "XXX-REDACTED-XXX";

/// The password hash that the account should be given, unless it has it already.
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

fn present(state: &mut State<'_>) -> Verdict {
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

    // This collects the attributes that differ, each with its option for `useradd` and `usermod`.
    let (mut changes, mut options) = (Map::new(), Vec::<String>::new());
    let [home, shell] = ["home", "shell"].map(|key| state.text(key).map(Value::from));
    for (key, option, wanted, may_change) in [
        ("uid", "-u", state.count("uid")?.map(Value::from), state.flag("allow_uid_change")),
        ("gid", "-g", gid, state.flag("allow_gid_change")),
        ("home", "-d", home, true),
        ("shell", "-s", shell, true),
    ] {
        let Some(wanted) = wanted.filter(|wanted| had(key) != Some(wanted)) else { continue };
        if let Some(now) = had(key).filter(|_| !may_change) {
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
        // The hash goes on standard input, since any user can read a command's arguments.
        Some(hash) => {
            let line = format!("{name}:{hash}\n");
            state
                .job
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
