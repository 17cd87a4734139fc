//! `mount.mounted`.

use std::path::Path;

use skosh_data::regex::{Flags, Regex};

use crate::{
    apply::{Done, State, Success, Verdict, Would},
    modules::mount::{
        active,
        fstab::{Entry, Fstab, Outcome},
        options::{Rules, is_bind},
        states::{config, entry, persist, tools},
    },
    system::{Error, files},
};

fn wanted(state: &State<'_>) -> Result<Entry, Error> {
    let (device, kind) = (state.required("device")?, state.required("fstype")?);
    let wanted = entry(state, [&device, state.name, &kind], ["opts", "dump", "pass_num"]);
    files::absolute(&wanted.point)?;
    wanted.check().map(|()| wanted)
}

fn rules(state: &State<'_>, kind: &str) -> Rules {
    let lists = ["hidden_opts", "extra_mount_invisible_options", "extra_mount_invisible_keys"];
    let hidden = lists.map(|argument| state.texts(argument).join(",")).join(",");
    let translations =
        state.get("extra_mount_translate_options").as_map().cloned().unwrap_or_default();
    let mut rules = Rules { hidden: hidden.split(',').map(Into::into).collect(), translations };
    rules.hide_for(kind, state.get("extra_mount_ignore_fs_keys"));
    rules
}

/// Whether the name of the device that is mounted is one that the state allows.
fn is_device_allowed(state: &State<'_>, mounted: &Entry) -> Result<bool, Error> {
    let real = active::real(&mounted.device);
    for pattern in state.texts("device_name_regex") {
        let regex = Regex::new(&pattern, Flags::default())?;
        if regex.match_start(&mounted.device)?.or(regex.match_start(&real)?).is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Gives a mount other options. Returns how Salt names the way in which that was done.
fn apply_options(state: &State<'_>, wanted: &Entry) -> Result<&'static str, Error> {
    let (tools, mut wanted) = (tools(state), wanted.clone());
    if ["nfs", "cvfs"].contains(&wanted.kind.as_str()) || wanted.kind.starts_with("fuse") {
        tools.unmount(&wanted.point, false).or_else(|_| tools.unmount(&wanted.point, true))?;
        return tools.mount(&wanted).map(|()| "unmount and mount");
    }
    // A remount clears the limits that a bind mount took from its source, unless they are named.
    if is_bind(&wanted) && state.allows("bind_mount_copy_active_opts") {
        let source = active::holding(&wanted.device)?.unwrap_or_default();
        for limit in ["nodev", "noexec", "nosuid"].into_iter().filter(|it| source.has_option(it)) {
            wanted.options.insert_str(0, &format!("{limit},"));
        }
    }
    tools.remount(&wanted).map(|()| "remount")
}

/// Corrects a mount that is there. Returns nothing if it was another device, and is now unmounted.
fn correct(
    state: &mut State<'_>,
    wanted: &Entry,
    mounted: &Entry,
    saved: Option<&Entry>,
) -> Result<Option<Success>, Error> {
    let mut comment = String::from("Target was already mounted");
    let device = &wanted.device;
    if is_device_allowed(state, mounted)? {
        if mounted.device != *device {
            comment = format!(
                "An umount will not be forced because device matched device_name_regex: {}",
                mounted.device
            );
        }
    } else if !active::is_same_device(state.job, wanted, mounted)? {
        if state.test {
            let comment = "An umount would have been forced because devices do not match.";
            return Ok(Some(Would(format!("{comment}  Watched: {device}"))));
        }
        tools(state)
            .unmount(&mounted.point, false)
            .map_err(|problem| format!("Unable to unmount\n{problem}"))?;
        let change = "Forced unmount because devices don't match.";
        state.change("umount", format!("{change} Wanted: {device}, current: {}", mounted.device));
        return Ok(None);
    }
    let changed = rules(state, &wanted.kind).differences(wanted, mounted, saved).join(",");
    if !changed.is_empty() && state.test {
        return Ok(Some(Would(format!(
            "Remount would be forced because options ({changed}) changed"
        ))));
    } else if !changed.is_empty() {
        let way = apply_options(state, wanted)?;
        state.change("umount", format!("Forced {way} because options ({changed}) changed"));
    }
    Ok(Some(Done(comment)))
}

/// Deals with a place where nothing is mounted.
fn fill(state: &mut State<'_>, wanted: &Entry) -> Verdict {
    let (name, makes, mounts) = (&wanted.point, state.flag("mkmnt"), state.allows("mount"));
    let exists = Path::new(name).exists();
    let forecast = match (mounts, exists, makes) {
        (true, true, _) => "would be mounted",
        (true, false, true) => "would be created and mounted",
        (true, false, false) => "does not exist and would not be created",
        (false, true, _) if state.test => return Ok(Done(format!("{name} would not be mounted"))),
        (false, true, _) => return Ok(Done(format!("{name} not mounted"))),
        (false, false, true) => "would be created, but not mounted",
        (false, false, false) => "does not exist and would neither be created nor mounted",
    };
    if state.test {
        return Ok(Would(format!("{name} {forecast}")));
    } else if !exists && !makes {
        return if mounts {
            Err("Mount directory is not present".into())
        } else {
            Ok(Done(format!("{name} not present and not mounted")))
        };
    }
    tools(state).make_point(name)?;
    if !mounts {
        return Ok(Done(format!("{name} was created, not mounted")));
    }
    tools(state).mount(wanted)?;
    // With `nofail`, `mount` succeeds even if the device is missing.
    if active::at(name)?.is_none() {
        return Ok(Done(format!("{name} not mounted")));
    }
    state.change("mount", true);
    Ok(Done("Target was successfully mounted".into()))
}

pub(super) fn mounted(state: &mut State<'_>) -> Verdict {
    let (wanted, mounts) = (wanted(state)?, state.allows("mount"));
    let name = &wanted.point;
    // The entry is worked out first, so that a mistake in it stops the state before any mount.
    let (mut fstab, persists) = (Fstab::read(Some(&config(state)))?, state.allows("persist"));
    let saved = fstab.entries().find(|entry| persists && entry.point == *name);
    let outcome =
        persists.then(|| fstab.set(&wanted, &state.texts("match_on"), false)).transpose()?;
    let corrected = match active::at(name)? {
        Some(mounted) if mounts => correct(state, &wanted, &mounted, saved.as_ref())?,
        Some(_) => Some(Done(String::new())),
        None => None,
    };
    let comment = match corrected.map_or_else(|| fill(state, &wanted), Ok)? {
        Done(comment) => comment,
        forecast => return Ok(forecast),
    };
    let is_mounted = if mounts { " is mounted, but" } else { "" };
    Ok(match outcome {
        None => Done(comment),
        Some(Outcome::Present) => Done(comment + ". Entry already exists in the fstab."),
        Some(Outcome::New) if state.test => Would(format!(
            "{comment}. {name}{is_mounted} needs to be written to the fstab in order to be made persistent."
        )),
        Some(Outcome::Change) if state.test => {
            Would(format!("{comment}. The {name} fstab entry must be updated."))
        }
        Some(outcome) => Done(comment + persist(state, &fstab, outcome)?),
    })
}

pub(super) fn mod_watch(state: &mut State<'_>) -> Verdict {
    if state.low.function != "mounted" {
        return Ok(Done(format!("Watch not supported in {} at this time", state.low.function)));
    }
    let (name, wanted) = (state.name, wanted(state)?);
    if state.test {
        return Ok(Done(format!("{name} would be remounted")));
    }
    let outcome = match active::at(&wanted.point)? {
        Some(_) => tools(state).remount(&wanted),
        None => tools(state).mount(&wanted),
    };
    outcome.map_err(|problem| format!("{name} failed to remount: {problem}"))?;
    Ok(Done(format!("{name} remounted")))
}
