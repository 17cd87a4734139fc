//! The states of `system`, which Salt has only on Windows.

use skosh_os::computer;

use super::windows;
use crate::{
    apply::{Done, State, Success, Verdict, Would},
    modules::registry::StateBodies,
};

pub(super) const BODIES: StateBodies = &[
    ("system.computer_desc", computer_desc),
    ("system.computer_name", computer_name),
    ("system.hostname", hostname),
    ("system.reboot", |it| stop(it, true, it.allows("only_on_pending_reboot"))),
    ("system.shutdown", |it| stop(it, it.flag("reboot"), it.flag("only_on_pending_reboot"))),
];

fn computer_desc(state: &mut State<'_>) -> Verdict {
    let (name, old) = (state.name, computer::description());
    if old == name {
        return Ok(Done(format!("Computer description already set to '{name}'")));
    } else if state.test {
        return Ok(Would(format!("Computer description will be changed to '{name}'")));
    }
    windows::set_description(name)?;
    state.change("old", old);
    state.change("new", name);
    Ok(Done(format!("Computer description successfully changed to '{name}'")))
}

/// The verdict, unless the computer is to be renamed now. Windows ignores the case of its name.
fn without_renaming(state: &State<'_>, subject: &str, already: &str) -> Option<Success> {
    let (name, old) = (state.name, skosh_os::host_name());
    match computer::pending_name() {
        None if old.eq_ignore_ascii_case(name) => Some(Done(format!("{already} set to '{name}'"))),
        Some(next) if next.eq_ignore_ascii_case(name) => Some(Done(until_reboot(subject, name))),
        _ => state.test.then(|| Would(format!("Computer name will be changed to '{name}'"))),
    }
}

fn until_reboot(subject: &str, name: &str) -> String {
    let old = skosh_os::host_name();
    format!("The current {subject} is '{old}', but will be changed to '{name}' on the next reboot")
}

fn computer_name(state: &mut State<'_>) -> Verdict {
    if let Some(verdict) = without_renaming(state, "computer name", "Computer name already") {
        return Ok(verdict);
    }
    let (name, old) = (state.name, skosh_os::host_name());
    windows::set_computer_name(name)?;
    state.change("old", old);
    state.change("new", name);
    let wait = computer::pending_name().map(|_| " (reboot required for change to take effect)");
    Ok(Done(format!("Computer name successfully set to '{name}'{}", wait.unwrap_or_default())))
}

fn hostname(state: &mut State<'_>) -> Verdict {
    if let Some(verdict) = without_renaming(state, "hostname", "Hostname is already") {
        return Ok(verdict);
    }
    windows::set_computer_name(state.name)?;
    state.change("hostname", state.name);
    Ok(Done(until_reboot("hostname", state.name)))
}

fn stop(state: &mut State<'_>, reboots: bool, only_if_due: bool) -> Verdict {
    let action = if reboots { "reboot" } else { "shutdown" };
    if only_if_due && !computer::is_reboot_pending() {
        let [has, is] = if state.test { ["will be", "is"] } else { ["has been", "was"] };
        return Ok(Done(format!("System {action} {has} skipped because no reboot {is} pending")));
    } else if state.test {
        return Ok(Would(format!("Will attempt to schedule a {action}")));
    }
    let options = state.pick(&["message", "timeout", "in_seconds"]);
    state.call(&format!("system.{action}"), Vec::new(), options)?;
    state.change("old", "No reboot or shutdown was scheduled");
    state.change("new", format!("A {action} has been scheduled"));
    Ok(Done(format!("Request to {action} was successful")))
}
