//! The states of `mount`, apart from `mount.mounted`.

mod mounted;

use super::{
    active,
    fstab::{Entry, Fstab, Outcome},
    tools::{Tools, swap_on},
};
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::registry::StateBodies,
    system::Error,
};

pub(super) const BODIES: StateBodies = &[
    ("mount.fstab_absent", fstab_absent),
    ("mount.fstab_present", fstab_present),
    ("mount.mod_watch", mounted::mod_watch),
    ("mount.mounted", mounted::mounted),
    ("mount.swap", swap),
    ("mount.unmounted", unmounted),
];

fn config(state: &State<'_>) -> String {
    state.text("config").unwrap_or_else(|| "/etc/fstab".into())
}

fn tools<'a>(state: &State<'a>) -> Tools<'a> {
    Tools { job: state.job, user: state.text("user") }
}

fn without_end_slash(point: &str) -> &str {
    if point == "/" { point } else { point.trim_end_matches('/') }
}

/// An entry whose last three fields come from the arguments of these names.
fn entry(state: &State<'_>, [device, point, kind]: [&str; 3], rest: [&str; 3]) -> Entry {
    let options = Some(state.texts(rest[0]).join(",")).filter(|options| !options.is_empty());
    let [dump, pass] = [rest[1], rest[2]].map(|it| state.text(it).unwrap_or_else(|| "0".into()));
    Entry::new(&[
        device,
        without_end_slash(point),
        kind,
        options.as_deref().unwrap_or("defaults"),
        &dump,
        &pass,
    ])
}

/// Saves an entry that was set, and gives what that adds to the comment.
fn persist(state: &mut State<'_>, fstab: &Fstab, outcome: Outcome) -> Result<&'static str, Error> {
    let (change, comment) = match outcome {
        Outcome::Present => return Ok(""),
        Outcome::New => ("new", ". Added new entry to the fstab."),
        Outcome::Change => ("update", ". Updated the entry in the fstab."),
    };
    fstab.save()?;
    state.change("persist", change);
    Ok(comment)
}

fn swap(state: &mut State<'_>) -> Verdict {
    let (name, mut fstab) = (state.name, Fstab::read(Some(&config(state)))?);
    let wanted = Entry::new(&[name, "none", "swap", "defaults"]);
    let outcome =
        if state.allows("persist") { fstab.set(&wanted, &[], false)? } else { Outcome::Present };
    let device = active::resolve(state.job, name).map(|device| active::real(&device));
    // In a dry run an earlier state may be about to make the device.
    let device = if state.test { device.unwrap_or_default() } else { device? };
    let mut comment = format!("Swap {name} already active");
    if active::swaps()?.get(&device).is_none() {
        if state.test {
            return Ok(Would(format!("Swap {name} is set to be activated")));
        }
        let failed = format!("Swap {name} failed to activate");
        swap_on(state.job, &device, None).map_err(|problem| format!("{failed}\n{problem}"))?;
        state.changes =
            active::swaps()?.get(&device).and_then(|it| it.as_map()).ok_or(failed)?.clone();
        comment = format!("Swap {name} activated");
    } else if state.test && outcome != Outcome::Present {
        return Ok(Would(format!(
            "Swap {name} is set to be added to the fstab and to be activated"
        )));
    }
    Ok(Done(comment + persist(state, &fstab, outcome)?))
}

fn unmounted(state: &mut State<'_>) -> Verdict {
    let (name, device, config) =
        (without_end_slash(state.name), state.text("device"), config(state));
    let mut comment = String::from("Target was already unmounted");
    if active::at(name)?.is_some() {
        if state.test {
            return Ok(Would(format!("Mount point {name} is mounted but should not be")));
        }
        tools(state).unmount(device.as_deref().unwrap_or(name), false)?;
        state.change("umount", true);
        comment = "Target was successfully unmounted".into();
    }
    if !state.flag("persist") {
        return Ok(Done(comment));
    }
    let mut fstab = Fstab::read(Some(&config))?;
    if !fstab.remove(name, device.as_deref()) {
        let which = device.filter(|_| fstab.entries().any(|it| it.point == name));
        let which = which.map(|device| format!(" for device {device}")).unwrap_or_default();
        return Ok(Done(format!("{comment}. fstab entry{which} not found")));
    } else if state.test {
        return Ok(Would(format!(
            "Mount point {name} is unmounted but needs to be purged from {config} to be made persistent"
        )));
    }
    fstab.save()?;
    state.change("persist", "purged");
    Ok(Done(comment + ". Removed target from fstab"))
}

/// The state's device, named in the way that `mount_by` asks for.
fn spelt_device(state: &State<'_>) -> Result<String, Error> {
    let (name, way) = (state.name, state.text("mount_by").unwrap_or_default());
    let tag = way.to_uppercase();
    if way.is_empty() || name.starts_with(&format!("{tag}=")) {
        return Ok(name.into());
    }
    let device = active::resolve(state.job, name)?;
    if tag == "DEVICE" {
        return Ok(device);
    }
    let value = active::tag(state.job, &device, &tag);
    Ok(format!(
        "{tag}={}",
        value.ok_or_else(|| format!("Device {name} cannot be converted to {way}"))?
    ))
}

fn fstab_present(state: &mut State<'_>) -> Verdict {
    let (name, config) = (state.name, config(state));
    let (device, point, kind) =
        (spelt_device(state)?, state.required("fs_file")?, state.required("fs_vfstype")?);
    let wanted = entry(state, [&device, &point, &kind], ["fs_mntops", "fs_freq", "fs_passno"]);
    let (point, mut fstab) = (&wanted.point, Fstab::read(Some(&config))?);
    let outcome = fstab.set(&wanted, &state.texts("match_on"), state.flag("not_change"))?;
    let is_it =
        |mounted: Entry| active::is_same_device(state.job, &wanted, &mounted).unwrap_or(false);
    let mounts = outcome == Outcome::New
        && state.allows("mount")
        && kind != "swap"
        && !active::at(point)?.is_some_and(is_it);
    let words = if state.test {
        ["is already", "will be written", "will be updated", "Will mount"]
    } else {
        ["was already", "added", "updated", "Mounted"]
    };
    let mut comment = format!("{point} entry {} in {config}.", words[outcome as usize]);
    if outcome == Outcome::Present {
        return Ok(Done(comment));
    } else if !state.test {
        fstab.save()?;
        state.change("persist", if outcome == Outcome::New { "new" } else { "change" });
    }
    if mounts {
        if !state.test {
            let mounted = Tools { job: state.job, user: None }.mount(&wanted);
            mounted.map_err(|problem| format!("{comment}\nError while mounting: {problem}"))?;
        }
        comment += &format!("\n{} {name} on {point}", words[3]);
    }
    Ok(if state.test { Would(comment) } else { Done(comment) })
}

fn fstab_absent(state: &mut State<'_>) -> Verdict {
    let (point, config) = (state.required("fs_file")?, config(state));
    let (point, mut fstab) = (without_end_slash(&point), Fstab::read(Some(&config))?);
    if !fstab.remove(point, Some(&spelt_device(state)?)) {
        return Ok(Done(format!("{point} entry is already missing in {config}.")));
    } else if state.test {
        return Ok(Would(format!("{point} entry will be removed from {config}.")));
    }
    fstab.save()?;
    state.change("persist", "removed");
    Ok(Done(format!("{point} entry removed from {config}.")))
}
