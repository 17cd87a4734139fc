//! The functions that add to a file, or look into it.

use std::{fs::OpenOptions, path::Path};

use super::{lines, name, path};
use crate::{
    job::{
        Failure, FunctionResult, JobContext,
        arguments::{integer, invalid, text},
        ok,
    },
    modules::file::{patching, paths, times::Times},
    system::files::{self, At, Place, Text, hash, hash::Checksum, shown},
};

pub(super) fn append(job: &JobContext) -> FunctionResult {
    let (place, (added, count)) = (Place::behind(&path(job)?)?, lines(job));
    let bytes = place.read()?;
    let old = Text::decode(&bytes, None, &place.path)?;
    let gap = if old.body.is_empty() || old.body.ends_with('\n') { "" } else { "\n" };
    let new = old.encode(&[&old.body, gap, &added].concat())?;
    place.append(new.get(bytes.len()..).unwrap_or_default())?;
    ok(format!("Wrote {count} lines to \"{}\"", name(job)))
}

pub(super) fn prepend(job: &JobContext) -> FunctionResult {
    let (path, (added, count)) = (path(job)?, lines(job));
    let old = Text::read(&path, None)?;
    old.write(&path, &(added + &old.body))?;
    ok(format!("Prepended {count} lines to \"{}\"", name(job)))
}

pub(super) fn contains(job: &JobContext) -> FunctionResult {
    let (path, wanted) = (files::expand(&name(job)), text(job.arguments.get("text")));
    ok(path.is_file() && Text::read(&path, None)?.body.contains(wanted.trim()))
}

pub(super) fn grep(job: &JobContext) -> FunctionResult {
    let mut words = vec!["grep".into()];
    for option in &job.arguments.rest {
        let mut split = patching::words(option)?;
        if split.len() > 1 {
            return Err(Failure::invocation(format!(
                "Passing multiple command line arguments in a single string is not supported, \
                 please pass the following arguments separately: {}",
                text(option)
            )));
        }
        words.append(&mut split);
    }
    words.extend(["-e".into(), text(job.arguments.get("pattern")), "--".into()]);
    let (named, count) = (path(job)?, words.len());
    words.extend(paths::glob(&named)?.iter().map(|path| shown(path)));
    words.extend((words.len() == count).then(|| shown(&named)));
    ok(patching::run_all(job, words)?)
}

pub(super) fn patch(job: &JobContext) -> FunctionResult {
    if !files::has_program("patch") {
        return Err(
            "patch executable not found. Is the distribution's patch package installed?".into()
        );
    }
    let [target, patch] = ["originalfile", "patchfile"].map(|it| paths::argument(job, it));
    let mut options = patching::words(job.arguments.get("options"))?;
    options.extend(job.arguments.flag("dry_run")?.then(|| "--dry-run".into()));
    ok(patching::run(job, &target?, &patch?, options)?)
}

pub(super) fn touch(job: &JobContext) -> FunctionResult {
    let times = Times::new(job.arguments.get("atime"), job.arguments.get("mtime"))?;
    times.touch(&paths::argument(job, "name")?)?;
    ok(true)
}

pub(super) fn truncate(job: &JobContext) -> FunctionResult {
    let length = integer(job.arguments.get("length")).and_then(|length| length.try_into().ok());
    let length = length.ok_or_else(|| invalid("length", "must be a whole number, 0 or more"))?;
    let path = path(job)?;
    OpenOptions::new().write(true).open(&path).and_then(|file| file.set_len(length)).at(&path)?;
    ok(None::<bool>)
}

pub(super) fn get_sum(job: &JobContext) -> FunctionResult {
    if path(job)?.is_file() { super::get_hash(job) } else { ok("File not found") }
}

pub(super) fn check_hash(job: &JobContext) -> FunctionResult {
    let given = text(job.arguments.get("file_hash")).replace(':', "=");
    let Checksum { kind, hex: wanted } = Checksum::parse(&given)?;
    let path: &Path = &path(job)?;
    ok(hex::encode(hash::of_file(job, path, kind)?) == wanted)
}
