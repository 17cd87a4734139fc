//! `skosh-run state.check`, which reads files and needs no running master.

use std::{
    ffi::OsString,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use skosh_data::{os_family, text::quoted, value::Map};
use skosh_host::settings::{TemplateLimits, Unsupported};
use skosh_sls::{
    Rules,
    check::{Finding, Severity},
};

use super::{ConfigFlag, Error, Printer};
use crate::{
    control::Packed,
    runners::Arguments,
    worker::{self, Check},
};

/// What the master's settings say about one environment's trees.
#[derive(Default)]
struct Trees {
    states: Option<Vec<PathBuf>>,
    pillar: Vec<PathBuf>,
    settings: Map,
    /// These are unknown on a bridge, where they are Salt's.
    nodegroups: Option<Map>,
    limits: TemplateLimits,
    /// The settings that make jobs fail.
    unsupported: Vec<Unsupported>,
}

/// Checks `dir`, or else an environment of `file_roots`, and likewise `pillar_dir`. Fails if
/// anything there would fail in a run.
pub(super) fn run(
    arguments: &Arguments,
    config: &ConfigFlag,
    output: &Printer,
) -> Result<ExitCode, Error> {
    let text = |name| arguments.iter().find(|(given, _)| given == name).map(|(_, text)| &text[..]);
    let env = text("saltenv").unwrap_or("base");
    let mut trees = match (Trees::of(config, env), text("dir")) {
        // Anyone may check a folder, also a user who cannot read the master's settings.
        (Err(error), Some(_)) => {
            drop(writeln!(io::stderr(), "Checking without the master's settings: {error}"));
            Trees::default()
        }
        (trees, _) => trees?,
    };
    let states = text("dir").map(|dir| vec![dir.into()]).or(trees.states.take());
    let missing = || Error::Usage(format!("`file_roots` has no environment {}", quoted(env)));
    let states = roots(states.ok_or_else(missing)?, "a state tree")?;
    // A master needs no pillar, so a folder for it that only the settings name may be missing.
    trees.pillar.retain(|folder| folder.exists());
    let pillar = text("pillar_dir").map_or(trees.pillar, |dir| vec![dir.into()]);
    let pillar = roots(pillar, "a pillar tree")?;
    if let Some(name) = text("os_family").map(os_family::spelling)
        && os_family::of(name) != name
    {
        let family = os_family::of(name);
        return Err(Error::Usage(format!(
            "{name} is no family: give os={name}, or os_family={family}"
        )));
    }
    let check = Check {
        env: env.into(),
        states,
        pillar,
        settings: Packed::new(&trees.settings.into()),
        nodegroups: trees.nodegroups.map(|it| Packed::new(&it.into())),
        os: text("os").map(Into::into),
        os_family: text("os_family").map(Into::into),
    };
    let mut report = smol::block_on(worker::check(check, trees.limits))?;
    report.findings.extend(trees.unsupported.iter().map(|setting| Finding {
        path: "settings".into(),
        line: 0,
        severity: Severity::Error,
        message: setting.to_string(),
    }));
    match output.outputter {
        Some(_) => output.print(&report.to_value()),
        None => output.write(&report.to_string()),
    }
    Ok(u8::from(report.count(Severity::Error) > 0).into())
}

fn roots(folders: Vec<PathBuf>, what: &str) -> Result<Vec<OsString>, Error> {
    if let Some(missing) = folders.iter().find(|folder| !folder.is_dir()) {
        let missing = missing.display();
        return Err(Error::Usage(format!("{missing} is not a folder; name the root of {what}")));
    }
    Ok(folders.into_iter().map(Into::into).collect())
}

impl Trees {
    fn of(config: &ConfigFlag, env: &str) -> Result<Self, Error> {
        let settings = config.load()?.settings;
        let folders = |all: Vec<(String, _)>| all.into_iter().find(|it| it.0 == env).map(|it| it.1);
        Rules::read(&settings.written).map_err(|bad| Error::Usage(bad.to_string()))?;
        Ok(Self {
            unsupported: settings.failing().cloned().collect(),
            settings: settings.written,
            limits: settings.templates,
            states: folders(settings.files.file_roots),
            pillar: folders(settings.files.pillar_roots).unwrap_or_default(),
            nodegroups: (!settings.salt.is_on()).then_some(settings.nodegroups),
        })
    }
}
