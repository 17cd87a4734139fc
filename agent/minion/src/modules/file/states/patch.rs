//! `file.patch`, which runs the machine's `patch`.

use std::path::Path;

use skosh_data::{
    output::{self, Format, Style},
    value::{Map, Value},
};

use crate::{
    apply::{Done, State, StateError, Verdict, Would},
    job::arguments::{integer, text},
    modules::file::patching,
    system::{
        files,
        files::{Attributes, Scratch, shown},
    },
};

/// The state passes these itself.
const RESERVED: [&str; 6] = ["-N", "--forward", "-r", "--reject-file", "-o", "--output"];

pub(super) fn patch(state: &mut State<'_>) -> Verdict {
    if !files::has_program("patch") {
        return Err("patch executable not found on minion".into());
    } else if state.flag("template") {
        return Err(super::needs_newer_master(state));
    }
    let path = target(state)?;
    for old in state.pick(&["hash", "dry_run_first"]).iter().map(|(old, _)| text(old)) {
        let warning = format!("The '{old}' argument is no longer used and has been ignored.");
        state.warnings.push(warning.into());
    }
    let (kept_rejects, options) = (reject_file(state)?, options(state, path.is_dir())?);
    let (url, checksum) = state.source()?.ok_or("Missing parameter source for state file.patch")?;
    let scratch = Scratch::new(None)?;
    let [patch, rejects, output] = ["patch", "rejects", "output"].map(|it| scratch.path().join(it));
    let rejects = kept_rejects.as_ref().filter(|_| !state.test).map_or(rejects, Into::into);
    let checksum = checksum.as_ref().map(|checksum| (checksum, url.as_str()));
    state.content(&url)?.save(state.job, &patch, checksum, &Attributes::default())?;

    let job = state.job;
    let run = |patch: &Path, more: &[&str]| {
        let words = options.iter().map(String::as_str).chain(more.iter().copied());
        patching::run(job, &path, patch, words.map(String::from).collect())
    };
    let trial = run(&patch, &["-N", "-r", &shown(&rejects), "-o", &shown(&output)])?;
    if code(&trial) != 0 {
        let complaint = trial.get("stderr").map(text).unwrap_or_default();
        return if !complaint.is_empty() && code(&trial) == 2 {
            Err(complaint.into())
        } else if code(&run(&patch, &["-R", "-f", "--dry-run"])?) == 0 {
            Ok(Done("Patch was already applied".into()))
        } else {
            Err(unclean(trial, kept_rejects.is_some()))
        };
    } else if state.test {
        state.changes = trial;
        return Ok(Would("The patch would be applied".into()));
    }
    state.changes = run(&patch, &[])?;
    match code(&state.changes) {
        0 => Ok(Done("Patch successfully applied".into())),
        _ => Err("Failed to apply patch".into()),
    }
}

fn target(state: &State<'_>) -> Result<std::path::PathBuf, StateError> {
    let (name, path) = (state.name, files::expand(state.name));
    if name.is_empty() {
        Err("A file/directory to be patched is required".into())
    } else if !path.has_root() {
        Err(format!("{name} is not an absolute path").into())
    } else if !path.exists() {
        Err(format!("{name} does not exist").into())
    } else {
        Ok(path)
    }
}

fn reject_file(state: &State<'_>) -> Result<Option<String>, StateError> {
    match state.text("reject_file") {
        Some(name) if !Path::new(&name).has_root() => {
            Err(format!("'{name}' is not an absolute path").into())
        }
        Some(name) if !files::parent(name.as_ref()).is_dir() => Err(format!(
            "Parent directory for reject_file '{name}' either does not exist, or is not a directory"
        )
        .into()),
        name => Ok(name),
    }
}

/// The words of `options`, with one `-p` for a folder and none for a file.
fn options(state: &State<'_>, is_folder: bool) -> Result<Vec<String>, StateError> {
    let mut words = patching::words(state.get("options"))?.into_iter();
    let (mut kept, mut reserved, mut strip) = (Vec::new(), Vec::new(), state.count("strip")?);
    while let Some(word) = words.next() {
        let (option, level) = match (word.strip_prefix("-p"), word.strip_prefix("--strip")) {
            (Some(level), _) => ("-p", Some(level.into())),
            (_, Some(rest)) => {
                ("-strip", rest.strip_prefix('=').map(Into::into).or_else(|| words.next()))
            }
            _ => {
                let is_reserved = RESERVED.iter().any(|start| word.starts_with(start));
                if is_reserved { &mut reserved } else { &mut kept }.push(word);
                continue;
            }
        };
        strip = Some(level.and_then(|level: String| level.parse().ok()).ok_or_else(|| {
            format!(
                "Invalid format for '{option}' CLI option. Consider using the 'strip' option for \
                 this state."
            )
        })?);
    }
    if !reserved.is_empty() {
        let all = reserved.join(", ");
        return Err(format!("The following CLI options are not allowed: {all}").into());
    }
    kept.extend(strip.filter(|_| is_folder).map(|level| format!("-p{level}")));
    Ok(kept)
}

fn code(ran: &Map) -> i64 {
    ran.get("retcode").and_then(integer).unwrap_or(1)
}

fn unclean(trial: Map, keeps_rejects: bool) -> StateError {
    let hint = match keeps_rejects {
        true => "",
        false => {
            " Run state again using the reject_file option to save rejects to a persistent file."
        }
    };
    let style = Style { format: Format::Nested, colour: false, indent: None };
    let said = output::render(&Value::Map(trial), &style);
    format!("Patch would not apply cleanly, no changes made. Results of dry-run are below.{hint}\n\n{said}")
        .into()
}
