//! Adds, changes and removes a user in the files.

use std::path::{Path, PathBuf};

use super::{
    Defaults, Tables, check_free, check_new_name,
    home::{self, Ids},
};
use crate::{
    job::JobContext,
    system::{
        Result,
        accounts::{
            NOT_SET, NewUser, UserChange,
            table::{ADMINISTRATORS, COMMENT, GID, HASH, HOME, ID, MEMBERS, Row, SHELL},
        },
        files,
    },
};

/// The group of a user who has none of their own, which is `users` on most systems.
const SHARED_GID: u32 = 100;

fn today() -> String {
    (skosh_host::clock::wall().0 / 86_400_000_000).to_string()
}

/// Refuses a home or a shell that is not an absolute path.
fn absolute(text: &str) -> Result<&str> {
    if text.starts_with('/') { Ok(text) } else { Err(format!("'{text}' is not absolute").into()) }
}

fn ids(user: &Row) -> Result<Ids> {
    let ids = user.number(ID).zip(user.number(GID));
    ids.ok_or_else(|| format!("The ids of {} are not numbers", user.name()).into())
}

/// As shadow-utils does, this keeps a process from outliving the name, id or home of its user.
fn check_idle(name: &str, uid: u32) -> Result<()> {
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let pid = entry.file_name().to_str().and_then(|name| name.parse::<u32>().ok());
        if let Some(pid) = pid.filter(|_| home::is_owned(&entry.path(), uid)) {
            return Err(format!("The user {name} is currently used by process {pid}").into());
        }
    }
    Ok(())
}

fn add(job: &JobContext, mut tables: Tables, name: &str, user: &NewUser) -> Result<()> {
    let defaults = Defaults::read();
    let setting = |key, default| defaults.get(key).unwrap_or(default);
    check_new_name(&tables.passwd, name)?;
    let uid = match user.uid {
        Some(uid) => check_free(&tables.passwd, uid, user.may_share_uid)?,
        None => defaults.free_id(&tables.passwd, "UID", user.is_system, None)?,
    };
    let gid = match &user.gid {
        Some(group) => tables.gid_of(group)?,
        None if user.has_own_group.unwrap_or_else(|| defaults.makes_user_groups()) => {
            let gid = defaults.free_id(&tables.group, "GID", user.is_system, Some(uid))?;
            tables.add_group(name, gid)?;
            gid
        }
        None => tables.gid_of(setting("GROUP", "")).unwrap_or(SHARED_GID),
    };
    let home = user.home.clone().unwrap_or_else(|| format!("{}/{name}", setting("HOME", "/home")));
    let home = absolute(&home)?;
    let shell = user.shell.as_deref().map_or(Ok(setting("SHELL", "/bin/sh")), absolute)?;
    let comment = user.comment.as_deref().unwrap_or_default();
    let hash = if tables.shadow.exists() { "x" } else { "!" };
    tables.passwd.add(&format!("{name}:{hash}:{uid}:{gid}:{comment}:{home}:{shell}"));

    let ageing = [("PASS_MIN_DAYS", "0"), ("PASS_MAX_DAYS", "99999"), ("PASS_WARN_AGE", "7")];
    let ageing =
        ageing.map(|(key, default)| if user.is_system { "" } else { setting(key, default) });
    tables.shadow.add(&format!("{name}:!:{}:{}:::", today(), ageing.join(":")));
    tables.save()?;
    if user.makes_home {
        home::make(
            job,
            home.as_ref(),
            setting("SKEL", "/etc/skel"),
            (uid, gid),
            defaults.home_mode(),
        )?;
    }
    Ok(())
}

/// Takes a user out of all groups, and puts any new name in the same ones.
fn replace_member(tables: &mut Tables, old: &str, new: Option<&str>) {
    let replace = |row: &mut Row, field| {
        if row.list(field).iter().any(|user| user == old) {
            row.set_listed(field, old, false);
            new.inspect(|new| row.set_listed(field, new, true));
        }
    };
    tables.group.rows.iter_mut().for_each(|row| replace(row, MEMBERS));
    for row in &mut tables.gshadow.rows {
        replace(row, MEMBERS);
        replace(row, ADMINISTRATORS);
    }
}

fn remove(mut tables: Tables, name: &str, with_home: bool) -> Result<()> {
    let user = tables.passwd.entry(name)?;
    let (home, (uid, gid)) = (PathBuf::from(user.get(HOME)), ids(user)?);
    tables.passwd.remove(name);
    tables.shadow.remove(name);
    replace_member(&mut tables, name, None);
    let is_own = |group: &Row| group.number(ID) == Some(gid) && group.get(MEMBERS).is_empty();
    let is_needed = tables.passwd.with_number(GID, gid).is_some();
    if tables.group.find(name).is_some_and(is_own)
        && !is_needed
        && Defaults::read().makes_user_groups()
    {
        tables.remove_group(name);
    }
    let is_shared =
        tables.passwd.entries().any(|other| Path::new(other.get(HOME)).starts_with(&home));
    let removes_home = with_home && home.is_absolute() && files::is_taken(&home);
    if removes_home && (is_shared || !home::is_owned(&home, uid)) {
        return Err(format!("The home {} is not that of {name} alone", home.display()).into());
    }
    tables.save()?;
    if removes_home {
        files::remove(&home)?;
    }
    if with_home {
        files::remove(&files::below("/var/mail".as_ref(), name)?)?;
    }
    Ok(())
}

fn set_groups(tables: &mut Tables, user: &str, names: &[String], appends: bool) -> Result<()> {
    names.iter().try_for_each(|group| tables.group.entry(group).map(drop))?;
    for group in Vec::from_iter(tables.group.entries().map(|row| row.name().to_owned())) {
        let is_wanted = names.contains(&group);
        if is_wanted || !appends {
            tables.set_member(&group, user, is_wanted)?;
        }
    }
    Ok(())
}

fn change_password(row: &mut Row, change: &UserChange) -> Result<()> {
    let old = row.get(HASH).to_owned();
    match change {
        UserChange::Hash(hash) => {
            row.set(HASH, hash);
            if !hash.is_empty() {
                row.set(HASH + 1, &today());
            }
        }
        UserChange::Lock(false) if old == "!" => {
            return Err("Unlocking the account would leave it with no password".into());
        }
        UserChange::Lock(locks) => {
            let unlocked = old.strip_prefix('!').unwrap_or(&old);
            row.set(HASH, &[if *locks { "!" } else { "" }, unlocked].concat());
        }
        UserChange::Days(index, NOT_SET) => row.set(HASH + 1 + index, ""),
        UserChange::Days(index, days) => row.set(HASH + 1 + index, &days.to_string()),
        _ => {}
    }
    Ok(())
}

pub(in crate::system::accounts) fn change_user(
    job: &JobContext,
    name: &str,
    change: &UserChange,
) -> Result<()> {
    let mut tables = Tables::read()?;
    if let UserChange::Add(user) = change {
        return add(job, tables, name, user);
    }
    let user = tables.passwd.entry(name)?;
    let (home, old) = (PathBuf::from(user.get(HOME)), ids(user)?);
    if let UserChange::Remove { is_forced: false, .. }
    | UserChange::Name(_)
    | UserChange::Uid { .. }
    | UserChange::Home { .. } = change
    {
        check_idle(name, old.0)?;
    }
    let mut new = old;
    match change {
        UserChange::Remove { with_home, .. } => return remove(tables, name, *with_home),
        UserChange::Uid { uid, may_share } => new.0 = check_free(&tables.passwd, *uid, *may_share)?,
        UserChange::Gid(group) => new.1 = tables.gid_of(group)?,
        UserChange::Shell(shell) => user.set(SHELL, absolute(shell)?),
        UserChange::Comment(comment) => user.set(COMMENT, comment),
        UserChange::Groups { names, appends } => set_groups(&mut tables, name, names, *appends)?,
        UserChange::Home { path, moves } => {
            user.set(HOME, absolute(path)?);
            if *moves && home::is_owned(&home, old.0) {
                if files::is_taken(path.as_ref()) {
                    return Err(format!("The folder {path} already exists").into());
                }
                files::move_over(&home, path.as_ref())?;
            }
        }
        UserChange::Name(new) => {
            check_new_name(&tables.passwd, new)?;
            tables.passwd.rename(name, new);
            tables.shadow.rename(name, new);
            replace_member(&mut tables, name, Some(new));
        }
        _ => change_password(tables.shadow.entry(name)?, change)?,
    }
    if new == old {
        return tables.save();
    }
    let user = tables.passwd.entry(name)?;
    user.set(ID, &new.0.to_string());
    user.set(GID, &new.1.to_string());
    tables.save()?;
    home::hand_over(&home, old, new)
}
