//! `skosh-run state.check`, which reads files and needs no running master.

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use skosh_data::{
    os_family,
    text::quoted,
    value::{Map, Value},
};
use skosh_host::settings::Unsupported;
use skosh_sls::{
    CallbackError, Matcher, Minion, Roots, Rules, STACK_SIZE,
    check::{Finding, Severity, Subject, System, check},
};

use super::{ConfigFlag, Error, Printer};
use crate::{
    runners::Arguments,
    target::{Kind, Target},
};

/// What the master's settings say about one environment's trees.
#[derive(Default)]
struct Trees {
    states: Option<Vec<PathBuf>>,
    pillar: Vec<PathBuf>,
    rules: Rules,
    targets: Targets,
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
    let states = roots(env, states.ok_or_else(missing)?, "a state tree")?;
    // A master needs no pillar, so a folder for it that only the settings name may be missing.
    trees.pillar.retain(|folder| folder.exists());
    let pillar = text("pillar_dir").map_or(trees.pillar, |dir| vec![dir.into()]);
    let pillar = roots(env, pillar, "a pillar tree")?;
    if let Some(name) = text("os_family").map(os_family::spelling)
        && os_family::of(name) != name
    {
        let family = os_family::of(name);
        return Err(Error::Usage(format!(
            "{name} is no family: give os={name}, or os_family={family}"
        )));
    }
    let system = System::new(text("os"), text("os_family"));

    let subject = Subject {
        states: &states,
        pillar: &pillar,
        env,
        rules: &trees.rules,
        matcher: &trees.targets,
        system: system.as_ref(),
    };
    let mut report = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE);
        thread.spawn_scoped(scope, || check(subject))?.join().map_err(|_| Error::CheckPanicked)
    })??;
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

fn roots(env: &str, folders: Vec<PathBuf>, what: &str) -> Result<Roots, Error> {
    if let Some(missing) = folders.iter().find(|folder| !folder.is_dir()) {
        let missing = missing.display();
        return Err(Error::Usage(format!("{missing} is not a folder; name the root of {what}")));
    }
    Ok(Roots::new(vec![(env.into(), folders)]))
}

impl Trees {
    fn of(config: &ConfigFlag, env: &str) -> Result<Self, Error> {
        let settings = config.load()?.settings;
        let folders = |all: Vec<(String, _)>| all.into_iter().find(|it| it.0 == env).map(|it| it.1);
        Ok(Self {
            unsupported: settings.failing().cloned().collect(),
            rules: Rules::read(&settings.written).map_err(|bad| Error::Usage(bad.to_string()))?,
            states: folders(settings.files.file_roots),
            pillar: folders(settings.files.pillar_roots).unwrap_or_default(),
            targets: Targets {
                nodegroups: (!settings.salt.is_on()).then_some(settings.nodegroups),
            },
        })
    }
}

/// Reads targets strictly: a run only logs a wrong one.
#[derive(Default)]
struct Targets {
    /// These are unknown on a bridge, where they are Salt's.
    nodegroups: Option<Map>,
}

impl Matcher for Targets {
    fn matches(
        &self,
        kind: &str,
        expression: &str,
        minion: &Minion,
        pillar: &Value,
    ) -> Result<bool, CallbackError> {
        if self.nodegroups.is_none() && (kind == "nodegroup" || expression.contains("N@")) {
            return Ok(false);
        }
        let nodegroups = self.nodegroups.clone().unwrap_or_default();
        let target = Target::parse(kind.parse::<Kind>()?, &expression.into(), ":", &nodegroups)?;
        Ok(target.matches(&minion.id, &minion.grains, pillar))
    }
}
