//! `skosh-run state.check`, which reads files and needs no running master.

use std::{path::Path, process::ExitCode};

use skosh_api::catalogue::CATALOGUE;
use skosh_data::text::quoted;
use skosh_sls::{
    Roots, STACK_SIZE,
    check::{Severity, check},
};

use super::{ConfigFlag, Error, OutputFlags, print};
use crate::runners::Arguments;

/// Checks `dir`, or else an environment of `file_roots`. Fails if anything there would fail in a
/// run.
pub(super) fn run(
    arguments: &Arguments,
    config: &ConfigFlag,
    output: &OutputFlags,
) -> Result<ExitCode, Error> {
    let text = |name| arguments.iter().find(|(given, _)| given == name).map(|(_, text)| &text[..]);
    let env = text("saltenv").unwrap_or("base");
    let folders = match text("dir") {
        Some(dir) => vec![Path::new(dir).to_owned()],
        None => {
            let found =
                config.load()?.settings.files.file_roots.into_iter().find(|(name, _)| name == env);
            let missing =
                || Error::Usage(format!("`file_roots` has no environment {}", quoted(env)));
            found.ok_or_else(missing)?.1
        }
    };
    if let Some(missing) = folders.iter().find(|folder| !folder.is_dir()) {
        return Err(Error::Usage(format!(
            "{} is not a folder; name the root of a state tree",
            missing.display()
        )));
    }
    let (roots, env) = (Roots::new(vec![(env.into(), folders)]), env.to_owned());
    let thread = std::thread::Builder::new().stack_size(STACK_SIZE);
    let checking = thread.spawn(move || check(&roots, &env, &CATALOGUE))?;
    let report = checking.join().map_err(|_| Error::CheckPanicked)??;
    match output.out {
        Some(_) => output.print(&report.to_value()),
        None => print(&report.to_string()),
    }
    Ok(u8::from(report.count(Severity::Error) > 0).into())
}
