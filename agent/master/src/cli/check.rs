//! `skosh-run state.check`, which reads files and needs no running master.

use std::{path::Path, process::ExitCode};

use skosh_api::plan::SUPPORT;
use skosh_data::{text::quoted, value::Map};
use skosh_sls::{
    Roots, STACK_SIZE,
    check::{Severity, check},
};

use super::{ConfigFlag, OutputFlags, print};

/// Checks `dir`, or else an environment of `file_roots`. Fails if anything there would.
pub(super) fn run(
    arguments: &Map,
    config: &ConfigFlag,
    output: &OutputFlags,
) -> Result<ExitCode, String> {
    let text = |name| arguments.get(name)?.as_str();
    let env = text("saltenv").unwrap_or("base");
    let folders = match text("dir") {
        Some(dir) => vec![Path::new(dir).to_owned()],
        None => {
            let found =
                config.load()?.settings.files.file_roots.into_iter().find(|(name, _)| name == env);
            found.ok_or_else(|| format!("`file_roots` has no environment {}", quoted(env)))?.1
        }
    };
    if let Some(missing) = folders.iter().find(|folder| !folder.is_dir()) {
        return Err(format!(
            "{} is not a folder; name the root of a state tree",
            missing.display()
        ));
    }
    let (roots, env) = (Roots::new(vec![(env.into(), folders)]), env.to_owned());
    let thread = std::thread::Builder::new().stack_size(STACK_SIZE);
    let checking =
        thread.spawn(move || check(&roots, &env, &SUPPORT)).map_err(|error| error.to_string())?;
    let report = checking.join().map_err(|_| "the check failed")??;
    match output.out {
        Some(_) => output.print(&report.to_value()),
        None => print(&report.to_string()),
    }
    Ok(u8::from(report.count(Severity::Error) > 0).into())
}
