//! `pkg.installed`.

use skosh_data::value::Map;

use super::{NOTHING_ASKED, Request, has_empty_list};
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::pkg::{arguments, holds},
    system::{
        Error, files, packages,
        packages::{
            Inventory, Offer, Options, PackageFile, Requirement, Tolerance, Wanted, change,
        },
    },
};

/// Salt names the packages that it installed if their names fit in this many bytes, and those that
/// were there already if they are at most this many.
const SHORT_LIST: usize = 20;

/// The wanted packages, by what each needs.
#[derive(Default)]
struct Plan {
    present: Vec<Wanted>,
    targets: Vec<Wanted>,
    /// The file of each target, if they come from `sources` and this is not a dry run.
    files: Vec<PackageFile>,
    /// These are installed, and must no longer be marked for purging.
    to_unpurge: Vec<String>,
}

pub(super) fn installed(state: &mut State<'_>) -> Verdict {
    if has_empty_list(state) {
        return Ok(Done(NOTHING_ASKED.into()));
    }
    let mut request = Request::read(state)?;
    let options = arguments::options(&*request.manager, &|name| state.get(name))?;
    let is_refreshed = resolve_latest(state, &mut request, &options)?;
    if state.flag("hold") && !request.manager.kind().has_holds() {
        return Err(request.manager.lacks("The argument 'hold'").into());
    }
    let plan = plan(state, &request, &options)?;

    if plan.targets.is_empty() && plan.to_unpurge.is_empty() {
        let is_pinned = request.wanted.iter().any(|package| package.requirement.is_some());
        let more = if is_pinned { " and are at the desired version" } else { "" };
        let mut lines = vec![format!("All specified packages are already installed{more}")];
        let is_pending = keep_holds(state, &request, &request.before, &mut lines)?;
        return Ok(if is_pending { Would } else { Done }(lines.join(".\n")));
    } else if state.test {
        return forecast(state, &request, &plan, &options);
    }

    let outcome = install(state, &request, &plan, &options, is_refreshed);
    let after = request.conclude_install(state, outcome)?;
    request.before.add_reinstalled(&plan.targets, &options, &mut state.changes);
    let failed = failures(state, &request, &plan, &after)?;
    if !failed.is_empty() {
        let failed = labels(&failed);
        return Err(format!("The following packages failed to install/update: {failed}").into());
    }
    unpurge(state, &request, &plan)?;
    let mut lines = summary(&plan);
    keep_holds(state, &request, &after, &mut lines)?;
    Ok(Done(lines.join("\n")))
}

fn labels(packages: &[Wanted]) -> String {
    packages.iter().map(Wanted::label).collect::<Vec<_>>().join(", ")
}

fn exact_version(package: &Wanted) -> Option<&str> {
    package.requirement.as_ref().and_then(Requirement::exact)
}

fn tolerance(state: &State<'_>) -> Tolerance {
    Tolerance {
        ignores_epoch: state.choice("ignore_epoch"),
        allows_updates: state.flag("allow_updates"),
    }
}

/// Replaces the version `latest` with a real one. Says whether there was any, which is when the
/// lists have had their refresh.
fn resolve_latest(
    state: &State<'_>,
    request: &mut Request,
    options: &Options,
) -> Result<bool, Error> {
    let is_latest = |package: &Wanted| exact_version(package) == Some("latest");
    if !request.wanted.iter().any(is_latest) {
        return Ok(false);
    }
    super::refresh(state, &*request.manager, options)?;
    for package in request.wanted.iter_mut().filter(|package| is_latest(package)) {
        let installed = request.before.installed.get(&package.name);
        let offer = request.manager.offer(state.job, &package.name, installed, options)?;
        let version = match &offer {
            Offer::Version(version) => Some(version.as_str()),
            Offer::Nothing => installed.rsplit(',').next(),
            Offer::Unknown => None,
        };
        *package =
            Wanted { is_forced: offer == Offer::Unknown, ..Wanted::new(&package.name, version)? };
    }
    Ok(true)
}

fn plan(state: &State<'_>, request: &Request, options: &Options) -> Result<Plan, Error> {
    let Request { manager, wanted, before } = request;
    let mut plan = Plan::default();
    for package in wanted {
        let is_whole = !before.half_installed.contains(&package.name);
        let versions = if is_whole { before.installed.get(&package.name) } else { "" };
        let package =
            &Wanted { is_forced: package.is_forced || options.reinstalls, ..package.clone() };
        let mut is_met =
            !package.is_forced && package.accepts(&**manager, versions, tolerance(state));
        if let Some(source) = package.source.as_ref().filter(|_| is_met || !state.test) {
            match state.find(source)?.map(|content| PackageFile::new(source, content)) {
                Some(file) => {
                    is_met =
                        is_met && has_file(state, request, package, &file, versions)? == Some(true);
                    plan.files.extend((!is_met).then_some(file));
                }
                // An installer is often deleted once it has run, and Salt does not look for it.
                None if is_met && manager.file_query().is_none() => {}
                None => return Err(Error::source_not_found(files::redacted(source))),
            }
        }
        if is_met && before.marked_for_purge.contains(&package.name) {
            plan.to_unpurge.push(package.name.clone());
        }
        if is_met { &mut plan.present } else { &mut plan.targets }.push(package.clone());
    }
    Ok(plan)
}

/// Whether the version in the file is among the installed `versions`, if it is known.
fn has_file(
    state: &State<'_>,
    request: &Request,
    package: &Wanted,
    file: &PackageFile,
    versions: &str,
) -> Result<Option<bool>, Error> {
    let Some(version) = file.version(state.job, &*request.manager, &package.name)? else {
        return Ok(None);
    };
    let tolerance = Tolerance { allows_updates: false, ..tolerance(state) };
    let accepts = |wanted: Wanted| wanted.accepts(&*request.manager, versions, tolerance);
    Ok(Some(version == versions || accepts(Wanted::new(&package.name, Some(&version))?)))
}

fn forecast(state: &mut State<'_>, request: &Request, plan: &Plan, options: &Options) -> Verdict {
    let mut lines = Vec::new();
    for package in &plan.targets {
        let new = match exact_version(package) {
            Some(version) => Offer::Version(version.into()),
            None if package.source.is_some() || package.requirement.is_some() => Offer::Unknown,
            None => request.manager.offer(state.job, &package.name, "", options)?,
        };
        let new = if let Offer::Version(version) = &new { version } else { "installed" };
        state.change(&package.name, change(request.before.installed.get(&package.name), new));
    }
    if !plan.targets.is_empty() {
        let names: Vec<_> = plan.targets.iter().map(|package| package.name.as_str()).collect();
        lines.push(format!(
            "The following packages would be installed/updated: {}",
            names.join(", ")
        ));
    }
    if !plan.to_unpurge.is_empty() {
        plan.to_unpurge.iter().for_each(|name| state.change(name, change("", "installed")));
        lines.push(format!(
            "The following packages would have their selection status changed from 'purge' to \
             'install': {}",
            plan.to_unpurge.join(", ")
        ));
    }
    Ok(Would(lines.join("\n")))
}

fn install(
    state: &State<'_>,
    request: &Request,
    plan: &Plan,
    options: &Options,
    is_refreshed: bool,
) -> Result<(), Error> {
    let (job, manager) = (state.job, &*request.manager);
    #[cfg(unix)]
    arguments::preseed(job, manager, &|name| state.get(name), &state.env())?;
    if !plan.files.is_empty() {
        // A router that is given files is often offline, and there a refresh would fail.
        if manager.file_query().is_some() {
            super::refresh(state, manager, options)?;
        }
        manager.install_files(job, &plan.files, options)
    } else if !plan.targets.is_empty() {
        if !is_refreshed && !packages::are_all_offered(job, manager, &plan.targets, options)? {
            super::refresh(state, manager, options)?;
        }
        packages::install(job, manager, &request.before, &plan.targets, options)
    } else {
        Ok(())
    }
}

/// The targets that are still not as asked, although the package manager has succeeded.
fn failures(
    state: &State<'_>,
    request: &Request,
    plan: &Plan,
    after: &Inventory,
) -> Result<Vec<Wanted>, Error> {
    let mut failed = Vec::new();
    for (index, package) in plan.targets.iter().enumerate() {
        let versions = after.installed.get(&package.name);
        let mut is_met = !after.half_installed.contains(&package.name)
            && package.accepts(&*request.manager, versions, tolerance(state));
        match plan.files.get(index).filter(|_| is_met) {
            Some(file) if request.manager.file_query().is_some() => {
                is_met = has_file(state, request, package, file, versions)? == Some(true);
            }
            Some(file) => file.note(state.job, &package.name, versions)?,
            None => {}
        }
        failed.extend((!is_met).then(|| package.clone()));
    }
    Ok(failed)
}

fn unpurge(state: &mut State<'_>, request: &Request, plan: &Plan) -> Result<(), Error> {
    let mut changes = Map::new();
    for name in &plan.to_unpurge {
        request.manager.set_held(state.job, name, false)?;
        changes.insert(name.as_str(), change(request.before.installed.get(name), ""));
    }
    if !changes.is_empty() {
        state.change("purge_desired", changes);
    }
    Ok(())
}

fn summary(Plan { targets, present, .. }: &Plan) -> Vec<String> {
    let installed = match (labels(targets), targets.len()) {
        (_, 0) => None,
        (names, _) if names.len() < SHORT_LIST => {
            Some(format!("The following packages were installed/updated: {names}"))
        }
        (_, 1) => Some("1 targeted package was installed/updated.".into()),
        (_, count) => Some(format!("{count} targeted packages were installed/updated.")),
    };
    let present = match present.len() {
        0 => None,
        1..=SHORT_LIST => {
            Some(format!("The following packages were already installed: {}", labels(present)))
        }
        count => Some(format!("{count} targeted packages were already installed")),
    };
    installed.into_iter().chain(present).collect()
}

/// Sets or lifts the holds, and adds a line for each package. Says whether a dry run left one undone.
fn keep_holds(
    state: &mut State<'_>,
    request: &Request,
    now: &Inventory,
    lines: &mut Vec<String>,
) -> Result<bool, Error> {
    // To Salt, `hold` with no value lifts a hold.
    if state.low.arguments.get("hold").is_none() || !request.manager.kind().has_holds() {
        return Ok(false);
    }
    let mut is_pending = false;
    for Wanted { name, .. } in &request.wanted {
        let outcome =
            holds::set(state.job, &*request.manager, now, name, state.flag("hold"), state.test)?;
        lines.push(outcome.comment);
        is_pending |= state.test && outcome.change.is_some();
        if let Some(change) =
            outcome.change.filter(|_| !state.test && state.changes.get(name).is_none())
        {
            state.change(name, change);
        }
    }
    Ok(is_pending)
}
