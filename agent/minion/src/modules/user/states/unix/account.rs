//! A user's ids, home, shell and comment.

use std::path::Path;

use skosh_data::value::{Map, Value};
use skosh_os::machine::{COMMENT_FIELDS, Group};

use super::{Action, Step, change, groups::Memberships};
use crate::{
    apply::State,
    job::arguments::{integer, text},
    modules::{accounts::accounts_of, user::functions::unix::comment},
    system::{
        Error,
        accounts::{NewUser, UserChange, check_field},
        files,
        files::Attributes,
    },
};

fn field<'a>(user: &'a Map, key: &str) -> &'a Value {
    user.get(key).unwrap_or(&Value::Nil)
}

/// To Salt, empty text asks for nothing.
fn given(state: &State<'_>, argument: &str) -> Option<String> {
    state.text(argument).filter(|text| !text.is_empty())
}

fn uid(state: &State<'_>) -> Result<Option<u32>, Error> {
    if given(state, "uid").is_some() { state.count("uid") } else { Ok(None) }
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

/// Refuses what cannot go into `/etc/passwd`, before any other change is made.
pub(super) fn check_texts(state: &State<'_>) -> Result<(), Error> {
    check_field("comment", &comment(&|key| state.text(key), &Map::new())?)?;
    ["home", "shell"]
        .into_iter()
        .try_for_each(|key| check_field(key, &given(state, key).unwrap_or_default()))
}

/// Refuses a change of an id that has not been allowed.
pub(super) fn check_ids(state: &State<'_>, user: &Map) -> Result<(), Error> {
    let ids = [
        ("uid", uid(state)?.map(Value::from), state.flag("allow_uid_change")),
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
    let step = |key, wanted: Option<Value>, change: &dyn Fn(String) -> UserChange| {
        let wanted = wanted.filter(|wanted| wanted != field(user, key))?;
        Some(Step::new(key, wanted.clone(), change(text(&wanted))))
    };
    let (home, moves) = (given(state, "home"), state.flag("persist_home"));
    let moved =
        step("home", home.clone().map(Value::from), &|path| UserChange::Home { path, moves });
    let mut steps = Vec::from_iter(moved);

    // The home is made under the old ids, since `usermod` hands it over when they change.
    let home = home.unwrap_or_else(|| text(field(user, "home")));
    if state.allows("createhome") && !Path::new(&home).is_dir() {
        let owner = Attributes::new(field(user, "uid"), field(user, "gid"), false)?;
        let action = Action::MakeHome(owner.with_mode(Some(0o755)));
        steps.push(Step { attribute: "homeDoesNotExist", value: home.into(), action });
    }
    if let Some(uid) = uid(state)? {
        let may_share = !state.allows("unique");
        steps.extend(step("uid", Some(uid.into()), &|_| UserChange::Uid { uid, may_share }));
    }
    steps.extend(step("gid", primary_group(state), &UserChange::Gid));
    steps.extend(step("shell", given(state, "shell").map(Value::from), &UserChange::Shell));

    let comment = comment(&|key| state.text(key), user)?;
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
        steps.push(Step::new(key, part.into(), UserChange::Comment(comment.clone())));
    }
    Ok(steps)
}

/// Adds the user, with everything but memberships and the password.
pub(super) fn add(state: &State<'_>, memberships: &Memberships) -> Result<(), Error> {
    let has_own_group = state.choice("usergroup");
    // `useradd` would fail to make a group that exists, so such a group becomes the primary one.
    let joins_own = has_own_group != Some(true)
        && memberships.requires(state.name)
        && accounts_of(state)?.makes_user_groups();
    let user = NewUser {
        uid: uid(state)?,
        may_share_uid: !state.allows("unique"),
        gid: given(state, "gid").or_else(|| joins_own.then(|| state.name.into())),
        has_own_group,
        home: given(state, "home"),
        makes_home: state.allows("createhome"),
        shell: given(state, "shell"),
        comment: Some(comment(&|key| state.text(key), &Map::new())?).filter(|it| !it.is_empty()),
        is_system: state.flag("system"),
        skips_lastlog: state.flag("nologinit"),
    };
    // An old `useradd` does not make the folders above the home.
    if let Some(home) = user.home.as_ref().filter(|_| user.makes_home) {
        let attributes = Attributes::default().with_mode(Some(0o755));
        files::make_folders(files::parent(&files::absolute(home)?), &attributes)?;
    }
    change(state, &UserChange::Add(user))
}
