//! The states of `pip`.

use skosh_data::{value::Value, version::python::Version};

use super::{
    command::{Pip, normalised},
    requirement::Requirement,
};
use crate::{
    apply::{Done, State, Verdict, Would},
    job::arguments::text,
    modules::{program::Given, registry::StateBodies},
    system::Result,
};

pub(super) const BODIES: StateBodies =
    &[("pip.installed", installed), ("pip.removed", removed), ("pip.uptodate", uptodate)];

fn pip_for<'a>(state: &State<'a>) -> Result<Pip<'a>> {
    Pip::new(state.job, Given(&state.low.arguments), Some(state.env()))
}

/// The packages of `pkgs`, where a map has a name and its conditions, or else the state's name.
fn wanted(state: &State<'_>) -> Result<Vec<Requirement>> {
    let line = |item: &Value| match item.as_map().map(|pairs| &pairs.0[..]) {
        Some([(name, conditions)]) => format!("{} {}", text(name), text(conditions)),
        _ => text(item),
    };
    match state.get("pkgs") {
        _ if !state.flag("pkgs") => Ok(vec![Requirement::parse(state.name)?]),
        Value::List(items) => items.iter().map(|item| Requirement::parse(&line(item))).collect(),
        _ => Err("pkgs argument must be formatted as a list".into()),
    }
}

/// Whether the installed version of a package needs no change.
fn is_met(state: &State<'_>, pip: &Pip<'_>, package: &Requirement, version: &str) -> Result<bool> {
    if state.flag("force_reinstall") || state.flag("ignore_installed") || !package.accepts(version)
    {
        return Ok(false);
    } else if !state.flag("upgrade") {
        return Ok(true);
    }
    let available = pip.available(&package.name, Given(&state.low.arguments))?;
    let (Some(available), Some(installed)) = (available, Version::parse(version)) else {
        return Ok(false);
    };
    let takes_prereleases =
        state.flag("pre_releases") || package.conditions.contains(|c: char| "abcd".contains(c));
    let is_upgrade = |offer: Version| {
        offer.compare(&installed).is_gt() && (takes_prereleases || !offer.is_prerelease())
    };
    Ok(!available
        .iter()
        .any(|it| package.accepts(it) && Version::parse(it).is_some_and(is_upgrade)))
}

fn installed(state: &mut State<'_>) -> Verdict {
    let failed = |problem| format!("Error installing '{}': {problem}", state.name);
    let pip = pip_for(state).map_err(failed)?;
    if state.flag("requirements") || state.flag("editable") {
        return from_files(state, &pip);
    }
    let (wanted, before) = (wanted(state)?, pip.installed().map_err(failed)?);
    let (mut targets, mut comment) = (Vec::new(), String::new());
    for package in &wanted {
        match before.get(&package.name).map(text) {
            Some(version) if is_met(state, &pip, package, &version)? => {
                comment += &format!("Python package {} was already installed\n", package.text);
            }
            _ => targets.push(package),
        }
    }
    let lines: Vec<_> = targets.iter().map(|package| package.text.clone()).collect();
    if targets.is_empty() {
        let more = if state.flag("upgrade") { " and up-to-date" } else { "" };
        return Ok(Done(format!("{comment}All specified packages are already installed{more}")));
    } else if state.test {
        return Ok(Would(match wanted.len() {
            1 => format!("Python package {} is set to be installed", lines.concat()),
            _ => format!("Python package(s) set to be installed:\n{}", lines.join("\n")),
        }));
    }
    let printed = pip.install(Given(&state.low.arguments), &lines)?;
    if printed.code != 0 {
        let (lines, stdout, stderr) = (lines.join(", "), printed.stdout, printed.stderr);
        return Err(format!(
            "{comment}Failed to install packages: {lines}. Error: {stdout} {stderr}"
        )
        .into());
    }
    let (after, is_forced) =
        (pip.installed()?, state.flag("force_reinstall") || state.flag("ignore_installed"));
    for Requirement { text: line, name, .. } in targets {
        match after.get(name) {
            _ if name.is_empty() => state.change(&format!("{line}==???"), "Installed"),
            Some(version) if is_forced || before.get(name) != Some(version) => {
                state.change(&format!("{name}=={}", text(version)), "Installed");
            }
            Some(_) => {}
            None => comment += &format!("pip does not list {line}, but reported no error\n"),
        }
    }
    Ok(Done(comment + "All packages were successfully installed"))
}

/// With `requirements` or `editable`, only pip can tell what is needed.
fn from_files(state: &mut State<'_>, pip: &Pip<'_>) -> Verdict {
    let given = Given(&state.low.arguments);
    let (requirements, editable) = (given.text("requirements"), given.text("editable"));
    let comment = |of_file: &str, of_checkout: &str| {
        let parts = [(&requirements, of_file), (&editable, of_checkout)];
        let filled =
            |(value, form): (&Option<String>, &str)| Some(form.replace("{}", value.as_ref()?));
        parts.into_iter().filter_map(filled).collect::<Vec<_>>().join(" ")
    };
    if state.test {
        return Ok(Would(comment(
            "Requirements file '{}' will be processed.",
            "Package will be installed in editable mode (i.e. setuptools \"develop mode\") from {}.",
        )));
    }
    let printed = pip.install(given, &[])?;
    if printed.code != 0 {
        let what = comment(
            "Unable to process requirements file \"{}\"",
            "Unable to install from VCS checkout {}.",
        );
        return Err(format!("{what} Error: {} {}", printed.stdout, printed.stderr).into());
    }
    let mut of_file = "Requirements were already installed.";
    if requirements.is_some() && printed.stdout.contains("Successfully installed") {
        of_file = "Successfully processed requirements file {}.";
        state.change("requirements", true);
    }
    if editable.is_some() {
        state.change("editable", true);
    }
    Ok(Done(comment(of_file, "Package successfully installed from VCS checkout {}.")))
}

fn removed(state: &mut State<'_>) -> Verdict {
    let name = state.name;
    let failed = |problem| format!("Error uninstalling '{name}': {problem}");
    let pip = pip_for(state).map_err(failed)?;
    let is_installed =
        || pip.installed().map(|all| all.get(&normalised(name)).is_some()).map_err(failed);
    if !is_installed()? {
        return Ok(Done("Package is not installed.".into()));
    } else if state.test {
        return Ok(Would(format!("Package {name} is set to be removed")));
    }
    let printed = pip.uninstall(Given(&state.low.arguments), &[name.into()])?;
    // pip succeeds and leaves a package that is outside its environment.
    if printed.code != 0 || is_installed()? {
        return Err(
            format!("Could not remove package. {} {}", printed.stdout, printed.stderr).into()
        );
    }
    state.change(name, "Removed");
    Ok(Done("Package was successfully removed.".into()))
}

fn uptodate(state: &mut State<'_>) -> Verdict {
    let pip = pip_for(state)?;
    let outdated = pip.outdated()?;
    if outdated.is_empty() {
        return Ok(Done("System is already up-to-date.".into()));
    } else if state.test {
        return Ok(Would("System update will be performed".into()));
    }
    let (changes, is_whole, complaints) = pip.upgrade(&outdated)?;
    state.changes = changes;
    if is_whole { Ok(Done("Upgrade successful.".into())) } else { Err(complaints.into()) }
}
