//! The functions for what `backup: minion` has kept.

use skosh_data::{map, value::Map};

use super::{name, path};
use crate::{
    job::{
        Failure, FunctionResult, JobContext,
        arguments::{integer, text},
        ok,
    },
    modules::file::backups::{Backup, Backups},
    system::files::{Content, Place, shown},
};

pub(super) fn list_backups(job: &JobContext) -> FunctionResult {
    let limit = integer(job.arguments.get("limit")).and_then(|limit| limit.try_into().ok());
    let (all, mut listed) = (Backups::of(job, &path(job)?)?.list()?, Map::new());
    for (id, Backup { path, status, time }) in (0..).zip(all).take(limit.unwrap_or(usize::MAX)) {
        let size = status.size as i64;
        listed
            .insert(id, map! { "Backup Time" => time, "Size" => size, "Location" => shown(&path) });
    }
    ok(listed)
}

pub(super) fn restore_backup(job: &JobContext) -> FunctionResult {
    with_backup(job, &|backups, backup| {
        let place = Place::behind(&path(job)?)?;
        // The new backup may evict this one, so it is read first.
        let draft = Content::Local(backup.path.clone()).stage(job, &place, None)?;
        if place.file_status()?.is_some() {
            backups.add(job, &place)?;
            draft.commit_as_edit()?;
        } else {
            draft.commit(&crate::system::files::Attributes::like(&backup.status))?;
        }
        Ok(format!("Successfully restored {} to {}", backup.path.display(), name(job)))
    })
}

pub(super) fn delete_backup(job: &JobContext) -> FunctionResult {
    with_backup(job, &|backups, backup| {
        backups.store.remove(&backup.path)?;
        Ok(format!("Successfully removed {}", backup.path.display()))
    })
}

type Action<'a> = &'a dyn Fn(&Backups, &Backup) -> Result<String, Failure>;

fn with_backup(job: &JobContext, action: Action<'_>) -> FunctionResult {
    let (backups, id) = (Backups::of(job, &path(job)?)?, text(job.arguments.get("backup_id")));
    let all = backups.list()?;
    let outcome = match id.parse().map(|index: usize| all.get(index)) {
        Ok(Some(backup)) => Ok(action(&backups, backup)?),
        Ok(None) => Err(format!("backup_id '{id}' does not exist for {}", name(job))),
        Err(_) => Err(format!("Invalid backup_id '{id}'")),
    };
    ok(map! { "result" => outcome.is_ok(), "comment" => outcome.unwrap_or_else(|why| why) })
}
