//! `file.cached` and `file.not_cached`.

use skosh_data::map;

use crate::{
    apply::{Done, State, Verdict, Would},
    modules::cp::cache::Cache,
    system::{
        Error, files,
        files::{Content, hash, hash::Checksum},
    },
};

pub(super) fn cached(state: &mut State<'_>) -> Verdict {
    let (url, name, job) = (state.name, files::redacted(state.name), state.job);
    let is_checked = state.flag("source_hash") && !state.flag("skip_verify");
    let checksum = state.text("source_hash").filter(|_| is_checked);
    let checksum = checksum.as_deref().map(Checksum::parse).transpose()?;
    if files::is_web(url) && !is_checked && !state.flag("skip_verify") && !state.flag("use_etag") {
        return Err(format!(
            "Unable to verify upstream hash of source file {name}, please set source_hash or set \
             skip_verify or use_etag to True"
        )
        .into());
    }
    let (cache, content) = (Cache::new(job, state.env())?, state.content(url)?);
    let Some(path) = cache.path_of(url)? else {
        if let (Some(checksum), Content::Local(path)) = (&checksum, &content) {
            checksum.verify(job, path, url)?;
        }
        return Ok(Done(format!("File {name} is present on the minion")));
    };
    let kind = checksum.as_ref().map_or("sha256", |checksum| checksum.kind);
    let digest = || Ok::<_, Error>(hex::encode(hash::of_file(job, &path, kind)?));
    let old = digest().ok();
    if state.test {
        let is_right = checksum.is_none_or(|checksum| Some(checksum.hex) == old);
        return Ok(match is_right && content.is_at(job, &path)? {
            true => Done(format!("File already cached: {name}")),
            false => Would(format!("File will be cached: {name}")),
        });
    }
    cache.put(&content, &path, checksum.as_ref().map(|checksum| (checksum, url)))?;
    cache.trim()?;
    let new = digest()?;
    if old.as_ref() != Some(&new) {
        state.change("hash", map! { "old" => old, "new" => new.as_str() });
    }
    Ok(Done(match is_checked {
        true => format!("File is already cached to {} with hash {new}", path.display()),
        false => format!("File is cached to {}", path.display()),
    }))
}

pub(super) fn not_cached(state: &mut State<'_>) -> Verdict {
    let name = files::redacted(state.name);
    let Some(path) = Cache::new(state.job, state.env())?.path_of(state.name)? else {
        return Ok(Done(format!("File {name} is a local path, no action taken")));
    };
    if !path.is_file() {
        return Ok(Done(format!("{name} is not cached")));
    }
    state.change("deleted", true);
    if state.test {
        return Ok(Would(format!("{} would be deleted", path.display())));
    }
    files::remove(&path)?;
    Ok(Done(format!("{} was deleted", path.display())))
}
