//! Running the machine's `patch`, for the state and the function of that name.

use std::path::Path;

use skosh_data::value::{Map, Value};

use crate::{
    job::{Failure, JobContext, arguments::text},
    system::files::shown,
};

/// Reads options, which are a list or a line of words.
pub(super) fn words(options: &Value) -> Result<Vec<String>, Failure> {
    match options {
        Value::Nil => Ok(Vec::new()),
        Value::List(words) => Ok(words.iter().map(text).collect()),
        line => Ok(skosh_os::words::split(&text(line)).map_err(|error| error.to_string())?),
    }
}

/// Patches a file or a folder. Both paths are absolute, so neither can be taken for an option.
pub(super) fn run(
    job: &JobContext,
    target: &Path,
    patch: &Path,
    options: Vec<String>,
) -> Result<Map, Failure> {
    let has = |short: &str, long: &str| {
        options.iter().any(|word| word.starts_with(short) || word.starts_with(long))
    };
    let mut words = vec!["patch"];
    words.extend(options.iter().map(String::as_str));
    let (target_name, patch) = (shown(target), shown(patch));
    for (is_needed, word) in [
        (!has("-N", "--forward"), "--forward"),
        (!has("-r", "--reject-file"), "--reject-file=-"),
        (target.is_dir() && !has("-p", "--strip"), "--strip=0"),
        (true, "-i"),
        (true, &patch),
        (target.is_dir(), "-d"),
        (true, &target_name),
    ] {
        words.extend(is_needed.then_some(word));
    }
    run_all(job, words.into_iter().map(String::from).collect())
}

/// Runs a program with no shell between, and returns what `cmd.run_all` does.
pub(super) fn run_all(job: &JobContext, words: Vec<String>) -> Result<Map, Failure> {
    let mut named = Map::new();
    named.insert("python_shell", false);
    named.insert("ignore_retcode", true);
    let ran = job.call("cmd.run_all", vec![Value::from_iter(words)], named)?;
    Ok(if let Value::Map(ran) = ran.value { ran } else { Map::new() })
}
