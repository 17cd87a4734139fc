//! `win_owner`, `win_perms`, `win_deny_perms`, `win_inheritance` and `win_perms_reset`.

use std::path::Path;

use skosh_data::{
    map,
    text::quoted,
    value::{Map, Value},
};
use skosh_os::{
    access::{self, Access},
    folder::{Folder, Kind},
};

use super::list::{self, Item};
use crate::{
    apply::State,
    job::arguments::text,
    modules::file::states::user,
    system::{
        Result,
        files::{At, Walk, shown},
    },
};

/// An account that an earlier state is about to add has no SID yet in a dry run.
const NOT_YET: &str = "S-1-0-0";

pub(super) struct Rights {
    /// The owner's name and SID.
    owner: Option<(String, String)>,
    items: Vec<Item>,
    inherits: Option<bool>,
    resets: bool,
}

impl Rights {
    pub(super) fn of(state: &State<'_>) -> Result<Option<Self>> {
        if state.flag("attrs") {
            return Err("The 'attrs' option is not supported on Windows".into());
        }
        let sid = |name: &str| match access::sid_of(name) {
            Err(_) if state.test => Ok(NOT_YET.into()),
            found => {
                found.map_err(|_| format!("Invalid user/group or sid: {}", quoted(name)).into())
            }
        };
        let owner = if state.has("win_owner") { state.get("win_owner") } else { user(state) };
        let owner = (*owner != Value::Nil).then(|| text(owner));
        let owner = owner.map(|name| sid(&name).map(|sid| (name, sid))).transpose()?;
        let mut items = list::parse(state.get("win_deny_perms"), true, &sid)?;
        items.extend(list::parse(state.get("win_perms"), false, &sid)?);
        let (inherits, resets) = (state.choice("win_inheritance"), state.flag("win_perms_reset"));
        let asks = owner.is_some() || !items.is_empty() || inherits.is_some() || resets;
        Ok(asks.then_some(Self { owner, items, inherits, resets }))
    }

    pub(super) fn keep(&self, state: &mut State<'_>, path: &Path) -> Result<()> {
        let changes = self.keep_one(path, state.test)?;
        state.changes.0.extend(changes.0);
        if state.low.function != "directory" || !state.flag("recurse") {
            return Ok(());
        }
        let (words, depth) = (state.texts("recurse"), state.count("max_depth")?);
        let levels = depth.map_or(usize::MAX, |depth| depth as usize);
        let has = |word: &str| words.iter().any(|other| other == word);
        Walk::new(path).visit(&Folder::open(path).at(path)?, levels, &mut |entry, status| {
            let ignored = if status.kind == Kind::Folder { "ignore_dirs" } else { "ignore_files" };
            if status.kind == Kind::Link || has(ignored) {
                return Ok(());
            }
            let changes = self.keep_one(&entry.path(), state.test)?;
            if !changes.is_empty() && has("silent") {
                state.change("recursion", "Changes silenced");
            } else if !changes.is_empty() {
                state.changes.0.push((shown(&entry.path()).into(), changes.into()));
            }
            Ok(state.job.check_running()?)
        })
    }

    fn keep_one(&self, path: &Path, is_dry_run: bool) -> Result<Map> {
        let (mut access, mut changes) = (Access::of(path).at(path)?, Map::new());
        if let Some(inherits) = self.inherits.filter(|wanted| *wanted != access.inherits) {
            changes.insert("inheritance", inherits);
            access.set_inherits(inherits);
        }
        let removed =
            list::apply(&mut access.own, &self.items, path.is_dir(), self.resets, &mut changes);
        if !removed.is_empty() {
            let mut told = Map::new();
            for entry in removed {
                let kind = if entry.denies { "deny" } else { "grant" };
                told.insert(
                    access::name_of(&entry.sid),
                    map! { kind => format!("{:#x}", entry.mask) },
                );
            }
            changes.insert("remove_perms", told);
        }
        if !changes.is_empty() && !is_dry_run {
            access.save(path).at(path)?;
        }
        if let Some((name, sid)) = self.owner.as_ref().filter(|(_, sid)| *sid != access.owner) {
            changes.insert("owner", name.as_str());
            if !is_dry_run {
                access::set_owner(path, sid).at(path)?;
            }
        }
        Ok(changes)
    }
}
