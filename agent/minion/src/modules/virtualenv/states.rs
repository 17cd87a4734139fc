//! `virtualenv.managed`.

use std::path::Path;

use skosh_data::{
    map,
    value::{Map, Value},
};

use super::create::create;
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::{
        pip::command::{Pip, packages, python_in},
        program::{Given, Runner},
        registry::StateBodies,
    },
    system::{Result, files},
};

pub(super) const BODIES: StateBodies = &[("virtualenv.managed", managed)];

/// These arguments have `pip_` before the names that `pip.install` has for them.
const PREFIXED: [&str; 7] = [
    "pip_pkgs",
    "pip_upgrade",
    "pip_ignore_installed",
    "pip_exists_action",
    "pip_no_cache_dir",
    "pip_cache_dir",
    "pip_download_cache",
];

fn pip_arguments(state: &State<'_>, path: &Path) -> Map {
    let mut arguments = state.low.arguments.clone();
    for name in PREFIXED {
        arguments.insert(name.trim_start_matches("pip_"), state.get(name).clone());
    }
    arguments.insert("bin_env", files::shown(path));
    arguments
}

fn python_version(state: &State<'_>, path: &Path) -> Result<String> {
    let python = python_in(path).ok_or_else(|| format!("{} has no python", path.display()))?;
    let runner = Runner::new(state.job, Given(&state.low.arguments));
    let printed = runner.run(&[files::shown(&python), "-V".into()])?;
    // Python 2 prints it on its standard error.
    Ok(printed.stdout + &printed.stderr)
}

fn managed(state: &mut State<'_>) -> Verdict {
    let (name, path, clears) = (state.name, state.path()?, state.flag("clear"));
    let (arguments, exists) = (pip_arguments(state, &path), python_in(&path).is_some());
    let given = Given(&arguments);
    for url in given.list("requirements").iter().filter(|url| url.starts_with("salt://")) {
        state.find(url)?.ok_or_else(|| format!("pip requirements file '{url}' not found"))?;
    }
    if exists && clears {
        let frozen = Pip::new(state.job, given, None)?.freeze()?;
        state.change("cleared_packages", Value::from_iter(frozen));
        state.change("old", python_version(state, &path)?);
    }
    let comment = match (exists, clears) {
        (true, false) if state.test => {
            return Ok(Done(format!("Virtualenv {name} is already created")));
        }
        (true, true) if state.test => {
            return Ok(Would(format!("Virtualenv {name} is set to be cleared")));
        }
        _ if state.test => return Ok(Would(format!("Virtualenv {name} is set to be created"))),
        (true, false) => "virtualenv exists",
        (_, true) => "Cleared existing virtualenv",
        (false, false) => "Created new virtualenv",
    };
    if !exists || clears {
        let made = create(state.job, &path, Given(&state.low.arguments));
        let printed = made.map_err(|problem| format!("Failed to create virtualenv: {problem}"))?;
        if printed.code != 0 {
            return Err((printed.stdout + &printed.stderr).into());
        }
        state.change("new", python_version(state, &path)?);
    }
    if given.flag("requirements") || given.flag("pkgs") {
        fill(state, given).map_err(|problem| format!("{comment}\n{problem}"))?;
    }
    Ok(Done(comment.into()))
}

/// Installs the packages, and reports what changed even if pip fails.
fn fill(state: &mut State<'_>, given: Given<'_>) -> Result<()> {
    let pip = Pip::new(state.job, given, Some(state.env()))?;
    let before = pip.freeze()?;
    let printed = pip.install(given, &packages(given))?;
    let after = pip.freeze()?;
    let only_in = |these: &[String], those: &[String]| {
        let lines = these.iter().filter(|line| !those.contains(line));
        let lines: Vec<Value> = lines.map(|line| line.as_str().into()).collect();
        if lines.is_empty() { Value::from("") } else { lines.into() }
    };
    if before != after {
        let (new, old) = (only_in(&after, &before), only_in(&before, &after));
        state.change("packages", map! { "new" => new, "old" => old });
    }
    if printed.code == 0 {
        Ok(())
    } else {
        Err(format!("{}\n{}", printed.stdout, printed.stderr).into())
    }
}
