//! The functions that keep copies of files in the minion's cache.

use skosh_data::value::Value;

use super::{env, find, list};
use crate::{
    job::{FunctionResult, JobContext, ok},
    modules::cp::cache::Cache,
    system::{
        Error, files,
        files::{Content, hash::Checksum, shown},
    },
};

/// The path of each copy, or false where there is no such file.
fn cache_all(job: &JobContext, urls: &[String]) -> Result<Vec<Value>, Error> {
    let (cache, mut paths) = (Cache::new(job, env(job))?, Vec::new());
    let checksum = job.arguments.text("source_hash").as_deref().map(Checksum::parse).transpose()?;
    let outcome = urls.iter().try_for_each(|url| {
        paths.push(match (find(job, url)?, cache.path_of(url)?) {
            (Some(Content::Local(path)), _) => shown(&path).into(),
            (Some(content), Some(path)) => {
                cache.put(&content, &path, checksum.as_ref().map(|checksum| (checksum, &**url)))?;
                shown(&path).into()
            }
            _ => false.into(),
        });
        Ok(())
    });
    cache.trim().and(outcome).map(|()| paths)
}

pub(super) fn cache_file(job: &JobContext) -> FunctionResult {
    ok(cache_all(job, &[job.arguments.text("path").unwrap_or_default()])?.pop())
}

pub(super) fn cache_files(job: &JobContext) -> FunctionResult {
    ok(cache_all(job, &job.arguments.list("paths"))?)
}

#[cfg(feature = "state")]
pub(super) fn cache_dir(job: &JobContext) -> FunctionResult {
    let url = job.arguments.text("path").unwrap_or_default();
    let (folder, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    let folder = folder.strip_prefix("salt://").unwrap_or(folder).trim_matches('/');
    let (include, exclude) = (job.arguments.get("include_pat"), job.arguments.get("exclude_pat"));
    let filter = skosh_data::path_filter::PathFilter::new(include, exclude, false);
    let (filter, mut urls) = (filter.map_err(Error::from)?, Vec::new());
    for relative in list(job, format!("salt://{folder}{query}"))? {
        let path = [folder, &relative].join("/");
        let path = path.trim_start_matches('/');
        if !path.ends_with('/') && filter.takes(path).map_err(Error::from)? {
            urls.push(format!("salt://{path}{query}"));
        }
    }
    ok(cache_all(job, &urls)?)
}

pub(super) fn is_cached(job: &JobContext) -> FunctionResult {
    let url = job.arguments.text("path").unwrap_or_default();
    let path = Cache::new(job, env(job))?.path_of(&url)?.filter(|path| files::is_taken(path));
    ok(path.as_deref().map(shown).unwrap_or_default())
}
