//! `sysctl.present`, on Linux.

use std::path::Path;

use crate::{
    apply::{Done, State, Verdict, Would},
    modules::registry::StateBodies,
    system::{
        files,
        files::{At, Attributes, Text},
    },
};

pub(super) const BODIES: StateBodies = &[("sysctl.present", present)];

fn is_same(a: &str, b: &str) -> bool {
    a.split_whitespace().eq(b.split_whitespace())
}

fn present(state: &mut State<'_>) -> Verdict {
    let (name, value) = (state.name, state.required("value")?);
    if value.contains(['\n', '\r']) {
        return Err(format!("The value of {name} must be one line").into());
    }
    // In a dotted name, a slash stands for a dot inside one part, such as an interface's name.
    let swap = |letter| match letter {
        '.' => '/',
        '/' => '.',
        other => other,
    };
    let is_dotted = name.find(['.', '/']).is_some_and(|at| name[at..].starts_with('.'));
    let live = files::below(
        "/proc/sys".as_ref(),
        &if is_dotted { name.chars().map(swap).collect() } else { name.to_owned() },
    )?;
    let has_systemd = Path::new("/run/systemd/system").is_dir();
    let default = if has_systemd { "/etc/sysctl.d/99-salt.conf" } else { "/etc/sysctl.conf" };
    let config = files::absolute(&state.text("config").unwrap_or_else(|| default.into()))?;

    let old = Text::read(&config, None)?;
    let (entry, mut new, mut is_listed) = (format!("{name} = {value}\n"), String::new(), false);
    if !config.exists() {
        new += "#\n# Kernel sysctl configuration\n#\n";
    }
    for line in old.body.split_inclusive('\n') {
        let setting = line.split_once('=').filter(|(key, _)| key.trim() == name);
        is_listed |= setting.is_some();
        new += if setting.is_some_and(|(_, now)| !is_same(now, &value)) { &entry } else { line };
    }
    if !is_listed {
        new.extend([if new.is_empty() || new.ends_with('\n') { "" } else { "\n" }, &entry]);
    }
    let is_live = std::fs::read_to_string(&live).is_ok_and(|now| is_same(&now, &value));
    if is_live && new == old.body {
        return Ok(Done(format!("Sysctl value {name} = {value} is already set")));
    } else if state.test && is_live {
        return Ok(Would(format!(
            "Sysctl value is currently set on the running system but not in a config file. Sysctl option {name} set to be changed to {value} in config file."
        )));
    } else if state.test {
        return Ok(Would(format!("Sysctl option {name} set to be changed to {value}")));
    }
    // The kernel is written first, so that a value that it refuses is not saved for the next boot.
    if !is_live {
        let written = std::fs::write(&live, format!("{value}\n")).at(&live);
        written.map_err(|problem| format!("Failed to set {name} to {value}: {problem}"))?;
    }
    if new != old.body {
        files::make_folders(files::parent(&config), &Attributes::default())?;
        old.write(&config, &new)?;
    }
    state.change(name, state.get("value").clone());
    Ok(Done(format!("Updated sysctl value {name} = {value}")))
}
