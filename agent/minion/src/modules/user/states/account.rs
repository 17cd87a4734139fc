//! A user's ids, home, shell and comment.

use std::{fs, path::Path};

use skosh_data::value::{Map, Value};
use skosh_os::machine::{COMMENT_FIELDS, Group};

use super::{Action, Step, groups::Memberships};
use crate::{
    apply::State,
    job::arguments::{integer, text},
    modules::accounts::run,
    system::{Error, files, files::Attributes},
};

fn field<'a>(user: &'a Map, key: &str) -> &'a Value {
    user.get(key).unwrap_or(&Value::Nil)
}

/// To Salt, empty text asks for nothing.
fn given(state: &State<'_>, argument: &str) -> Option<String> {
    state.text(argument).filter(|text| !text.is_empty())
}

fn uid(state: &State<'_>) -> Result<Option<Value>, Error> {
    Ok(if given(state, "uid").is_some() { state.count("uid")?.map(Value::from) } else { None })
}

/// The primary group that an existing user should have. It is a number, unless there is no group
/// of that name yet.
pub(super) fn primary_group(state: &State<'_>) -> Option<Value> {
    if let Some(own) = Group::named(state.name).filter(|_| state.flag("usergroup")) {
        return Some(own.gid.into());
    }
    let name = given(state, "gid")?;
    let number = integer(state.get("gid")).or_else(|| Some(Group::named(&name)?.gid.into()));
    Some(number.map_or(name.into(), Value::from))
}

pub(super) fn check_comment(state: &State<'_>) -> Result<(), Error> {
    let separate = COMMENT_FIELDS.into_iter().filter(|key| *key != "other");
    match separate.filter_map(|key| state.text(key)).find(|part| part.contains(',')) {
        Some(part) => Err(format!("Unsupported char ',' in {part}").into()),
        None => Ok(()),
    }
}

/// The whole comment, with the parts that are not given as `user` has them.
fn comment(state: &State<'_>, user: &Map) -> String {
    let part = |key| state.text(key).or_else(|| user.get(key).map(text)).unwrap_or_default();
    COMMENT_FIELDS.map(part).join(",").trim_end_matches(',').into()
}

/// Refuses a change of an id that has not been allowed.
pub(super) fn check_ids(state: &State<'_>, user: &Map) -> Result<(), Error> {
    let ids = [
        ("uid", uid(state)?, state.flag("allow_uid_change")),
        ("gid", primary_group(state), state.flag("allow_gid_change")),
    ];
    let mut refusals = String::new();
    for (key, wanted, is_allowed) in ids {
        if let Some(wanted) = wanted.filter(|wanted| !is_allowed && wanted != field(user, key)) {
            refusals += &format!(
                "\n- Changing {key} ({} -> {}) not permitted, set allow_{key}_change to True to \
                 force this change. Note that this will not change file ownership.",
                text(field(user, key)),
                text(&wanted)
            );
        }
    }
    if refusals.is_empty() {
        return Ok(());
    }
    let heading = "Encountered error checking for needed changes. Additional info follows:";
    Err(format!("{heading}\n{refusals}").into())
}

pub(super) fn steps(state: &State<'_>, user: &Map) -> Result<Vec<Step>, Error> {
    let change = |key, option, wanted: Option<Value>| {
        let wanted = wanted.filter(|wanted| wanted != field(user, key))?;
        Some(Step::running(key, wanted.clone(), &["usermod", option, &text(&wanted)]))
    };
    let home = given(state, "home");
    let option = if state.flag("persist_home") { "-md" } else { "-d" };
    let mut steps = Vec::from_iter(change("home", option, home.clone().map(Value::from)));

    // The home is made under the old ids, since `usermod` hands it over when they change.
    let home = home.unwrap_or_else(|| text(field(user, "home")));
    if state.allows("createhome") && !Path::new(&home).is_dir() {
        let owner = Attributes::new(field(user, "uid"), field(user, "gid"), false)?;
        let action = Action::MakeHome(owner.with_mode(Some(0o755)));
        steps.push(Step { attribute: "homeDoesNotExist", value: home.into(), action });
    }
    steps.extend(change("uid", if state.allows("unique") { "-u" } else { "-ou" }, uid(state)?));
    steps.extend(change("gid", "-g", primary_group(state)));
    steps.extend(change("shell", "-s", given(state, "shell").map(Value::from)));

    let comment = comment(state, user);
    for key in COMMENT_FIELDS {
        let Some(part) = state.text(key).filter(|part| *part != text(field(user, key))) else {
            continue;
        };
        if comment.contains(char::REPLACEMENT_CHARACTER) {
            let name = state.name;
            return Err(format!(
                "The comment of {name} is not in UTF-8, and an edit would damage it"
            )
            .into());
        }
        steps.push(Step::running(key, part, &["usermod", "-c", &comment]));
    }
    Ok(steps)
}

/// Whether `useradd` gives each user a group of the same name by default.
fn makes_user_groups() -> bool {
    let settings = fs::read("/etc/login.defs").unwrap_or_default();
    let settings = String::from_utf8_lossy(&settings);
    settings
        .lines()
        .find(|line| line.starts_with("USERGROUPS_ENAB"))
        .is_some_and(|it| it.contains("yes"))
}

/// Adds the user, with everything but memberships and the password.
pub(super) fn add(state: &State<'_>, memberships: &Memberships) -> Result<(), Error> {
    let (uid, home) = (uid(state)?.as_ref().map(text), given(state, "home"));
    let (usergroup, makes_home) = (state.choice("usergroup"), state.allows("createhome"));
    // `useradd` would fail to make a group that exists, so such a group becomes the primary one.
    let joins_own =
        usergroup != Some(true) && memberships.requires(state.name) && makes_user_groups();
    let gid = given(state, "gid").or_else(|| joins_own.then(|| state.name.into()));
    let comment = Some(comment(state, &Map::new())).filter(|comment| !comment.is_empty());
    let shell = given(state, "shell");

    let mut words = vec!["useradd", if makes_home { "-m" } else { "-M" }];
    for (option, value) in
        [("-u", &uid), ("-g", &gid), ("-d", &home), ("-s", &shell), ("-c", &comment)]
    {
        words.extend(value.iter().flat_map(|value| [option, value]));
    }
    let flags = [
        ("-U", usergroup == Some(true) && gid.is_none()),
        ("-N", usergroup == Some(false)),
        ("-o", uid.is_some() && !state.allows("unique")),
        ("-r", state.flag("system")),
        ("-l", state.flag("nologinit")),
    ];
    words.extend(flags.into_iter().filter_map(|(flag, is_wanted)| is_wanted.then_some(flag)));
    // An old `useradd` does not make the folders above the home.
    if let Some(home) = home.as_ref().filter(|_| makes_home) {
        let attributes = Attributes::default().with_mode(Some(0o755));
        files::make_folders(files::parent(&files::absolute(home)?), &attributes)?;
    }
    run(state, &words)
}
