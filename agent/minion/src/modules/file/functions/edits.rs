//! The functions that edit or search a text file with a regular expression.

use skosh_data::regex::{Flags, Regex};

use super::{name, path};
use crate::{
    job::{Failure, FunctionResult, JobContext, ok},
    modules::file::{
        edit::{block, comment::Comments, line::Edit, replace},
        given::Given,
    },
    system::{Error, files, files::Text},
};

/// The arguments, for a file that exists or may be missing.
fn given(job: &JobContext, may_be_missing: bool) -> Result<Given<'_>, Failure> {
    match may_be_missing || path(job)?.exists() {
        true => Ok(Given::to_function(job)),
        false => Err(Failure::invocation(format!("File not found: {}", name(job)))),
    }
}

pub(super) fn replace(job: &JobContext) -> FunctionResult {
    let given = given(job, job.arguments.flag("ignore_if_missing")?)?;
    if !given.flag("search_only") {
        return ok(replace::replace(&given)?);
    } else if given.flag("append_if_not_found") || given.flag("prepend_if_not_found") {
        let problem = "search_only cannot be used with append/prepend_if_not_found";
        return Err(Failure::invocation(problem.into()));
    }
    ok(replace::search(&given, Flags::NONE)?)
}

pub(super) fn search(job: &JobContext) -> FunctionResult {
    let given = given(job, job.arguments.flag("ignore_if_missing")?)?;
    ok(replace::search(&given, Flags::MULTILINE.when(given.flag("multiline")))?)
}

pub(super) fn line(job: &JobContext) -> FunctionResult {
    if path(job)?.is_file() {
        let given = Given::to_function(job);
        let edit = Edit::of(&given)?;
        ok(edit.perform()?)
    } else if job.arguments.flag("quiet")? {
        ok(false)
    } else {
        Err(format!("File \"{}\" does not exists or is not a file.", name(job)).into())
    }
}

pub(super) fn blockreplace(job: &JobContext) -> FunctionResult {
    let given = given(job, false)?;
    ok(block::replace_block(&given, &given.text("content").unwrap_or_default())?)
}

pub(super) fn comment_line(job: &JobContext, adds: bool) -> FunctionResult {
    let given = given(job, false)?;
    let comments = Comments::of(&given)?;
    let (new, diff) = comments.apply(adds)?;
    comments.save(&new)?;
    if diff.is_empty() { ok(false) } else { ok(diff) }
}

pub(super) fn contains_regex(job: &JobContext) -> FunctionResult {
    let [pattern, marks] = ["regex", "lchar"].map(|it| job.arguments.text(it).unwrap_or_default());
    let regex = Regex::new(&pattern, Flags::NONE).map_err(Error::from)?;
    let path = files::expand(&name(job));
    if path.is_file() {
        for line in Text::read(&path, None)?.body.split_inclusive('\n') {
            let line = line.trim_start_matches(|letter| marks.contains(letter));
            if regex.search(line).map_err(Error::from)?.is_some() {
                return ok(true);
            }
        }
    }
    ok(false)
}
