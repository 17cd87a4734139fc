//! `pkg.latest`.

use super::{NOTHING_ASKED, Request, has_empty_list};
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::pkg::arguments,
    system::{
        packages,
        packages::{Offer, Options, Wanted, change},
    },
};

/// Salt counts the packages that are up to date, and does not name them, if they are more than this.
const SHORT_LIST: usize = 10;

pub(super) fn latest(state: &mut State<'_>) -> Verdict {
    if has_empty_list(state) {
        return Ok(Done(NOTHING_ASKED.into()));
    }
    let mut request = Request::read(state)?;
    request.wanted.iter_mut().for_each(|package| package.requirement = None);
    let Request { manager, wanted, before } = &request;
    let options =
        Options { upgrades: true, ..arguments::options(&**manager, &|name| state.get(name))? };
    super::refresh(state, &**manager, &options)?;

    let (mut targets, mut offers, mut current) = (Vec::new(), Vec::new(), Vec::new());
    for package @ Wanted { name, .. } in wanted {
        let old = before.installed.get(name);
        match manager.offer(state.job, name, old, &options)? {
            Offer::Nothing if old.is_empty() => {
                return Err(format!("No information found for '{name}'.").into());
            }
            Offer::Nothing => current.push(name.as_str()),
            offer => {
                targets.push(package.clone());
                offers.push((name.as_str(), offer));
            }
        }
    }
    let names = sorted(offers.iter().map(|(name, _)| *name));
    if targets.is_empty() {
        return Ok(Done(match current[..] {
            [only] => format!("Package {only} is already up-to-date"),
            _ if current.len() > SHORT_LIST => {
                format!("All {} packages are up-to-date.", current.len())
            }
            _ => format!("All packages are up-to-date ({}).", sorted(current)),
        }));
    } else if state.test {
        for (name, offer) in &offers {
            let new = if let Offer::Version(version) = offer { version } else { "latest" };
            state.change(name, change(before.installed.get(name), new));
        }
        let rest = up_to_date(&current, '\n', "are");
        return Ok(Would(format!(
            "The following packages would be installed/upgraded: {names}{rest}"
        )));
    }

    #[cfg(unix)]
    arguments::preseed(state.job, &**manager, &|name| state.get(name), &state.env())?;
    let outcome = packages::install(state.job, &**manager, before, &targets, &options);
    let after = request.conclude_install(state, outcome)?;
    offers.retain(|(name, offer)| match offer {
        Offer::Version(version) => !after.installed.get(name).split(',').any(|it| it == version),
        _ => after.installed.get(name).is_empty(),
    });
    if !offers.is_empty() {
        let failed = sorted(offers.iter().map(|(name, _)| *name));
        return Err(format!("The following packages failed to update: {failed}").into());
    }
    let rest = up_to_date(&current, ' ', "were");
    Ok(Done(format!("The following packages were successfully installed/upgraded: {names}{rest}")))
}

fn sorted<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = Vec::from_iter(names);
    names.sort_unstable();
    names.join(", ")
}

/// The end of a comment, which tells of the packages that needed nothing.
fn up_to_date(names: &[&str], separator: char, verb: &str) -> String {
    match names.len() {
        0 => String::new(),
        1..=SHORT_LIST => {
            let names = sorted(names.iter().copied());
            format!("{separator}The following packages {verb} already up-to-date: {names}")
        }
        count => format!("{separator}{count} packages {verb} already up-to-date"),
    }
}
