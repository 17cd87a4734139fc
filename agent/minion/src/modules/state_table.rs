//! Every state, in the order of their names. Their arguments are in `skosh_api::plan::SUPPORT`.

use skosh_os::{unix_only, windows_only};

use super::{
    archive::states as archive, cmd::states as cmd, file::states as file, module::states as module,
    pkg::states as pkg, service::states as service, test::states as test,
};
use crate::apply::{State, Verdict};

pub(crate) type Body = fn(&mut State<'_>) -> Verdict;

pub(crate) struct Entry {
    pub name: &'static str,
    /// For the manual, and so left out of the program.
    #[cfg(test)]
    pub summary: &'static str,
    /// None where this system does not have it.
    pub body: Option<Body>,
}

macro_rules! states {
    ($($name:literal, $body:expr, $summary:literal;)*) => {
        &[$(Entry { name: $name, #[cfg(test)] summary: $summary, body: $body }),*]
    };
}

pub(crate) static STATES: &[Entry] = states! {
    "archive.extracted", Some(archive::extracted),
        "Unpacks a tar or zip archive, unless all its files are there.";
    "cmd.run", Some(cmd::run),
        "Runs a command.";
    "cmd.script", Some(cmd::script),
        "Fetches a script and runs it.";
    "cmd.wait", Some(cmd::wait),
        "Runs a command only when something that it watches has changed.";
    "cmd.wait_script", Some(cmd::wait),
        "Runs a script only when something that it watches has changed.";
    "cron.present", unix_only!(super::cron::states::present),
        "Keeps a line in a user's crontab.";
    "file.absent", Some(file::absent),
        "Removes a file, a link or a whole folder.";
    "file.append", Some(file::edit::append),
        "Adds text that is missing to the end of a file.";
    "file.copy", Some(file::copy),
        "Copies a file or folder on the minion.";
    "file.directory", Some(file::directory::directory),
        "Keeps a folder, and the owners and modes in it.";
    "file.exists", Some(file::exists),
        "Fails unless the path exists.";
    "file.managed", Some(file::managed::managed),
        "Keeps a file's contents, owner and mode.";
    "file.missing", Some(file::missing),
        "Fails if the path exists.";
    "file.prepend", Some(file::edit::prepend),
        "Adds text that is missing to the start of a file.";
    "file.recurse", Some(file::directory::recurse),
        "Keeps a copy of a folder on the master.";
    "file.rename", Some(file::rename),
        "Moves a file or folder.";
    "file.replace", Some(file::edit::replace),
        "Replaces what a regular expression matches.";
    "file.shortcut", windows_only!(super::file::states::shortcut::shortcut),
        "Keeps a `.lnk` or `.url` shortcut. Windows only.";
    "file.symlink", Some(file::symlink),
        "Keeps a symbolic link.";
    "group.present", unix_only!(super::account::states::group),
        "Keeps a group and its members.";
    "module.run", Some(module::run),
        "Calls functions, in either of Salt's forms.";
    "module.wait", Some(cmd::wait),
        "Calls functions only when something that it watches has changed.";
    "pkg.installed", Some(pkg::installed),
        "Installs packages that are missing or of another version.";
    "pkg.latest", Some(pkg::latest),
        "Installs the newest version of packages.";
    "pkg.purged", Some(pkg::purged),
        "Removes packages with their settings.";
    "pkg.removed", Some(pkg::removed),
        "Removes packages.";
    "pkgrepo.managed", unix_only!(super::pkgrepo::states::managed),
        "Keeps a line in apt's sources, and its key.";
    "reg.absent", windows_only!(super::reg::states::absent),
        "Removes a registry value. Windows only.";
    "reg.present", windows_only!(super::reg::states::present),
        "Keeps a registry value. Windows only.";
    "service.dead", Some(service::dead),
        "Keeps a service stopped.";
    "service.disabled", Some(service::disabled),
        "Keeps a service from starting at boot.";
    "service.enabled", Some(service::enabled),
        "Has a service start at boot.";
    "service.running", Some(service::running),
        "Keeps a service running, and restarts or reloads it for `watch`.";
    "sysctl.present", unix_only!(super::sysctl::states::present),
        "Sets a kernel setting, now and at boot.";
    "test.configurable_test_state", Some(test::configurable),
        "Reports what it is told to.";
    "test.fail_with_changes", Some(test::fail_with_changes),
        "Fails, and reports a change.";
    "test.fail_without_changes", Some(test::fail_without_changes),
        "Fails.";
    "test.nop", Some(test::nop),
        "Does nothing.";
    "test.show_notification", Some(test::show_notification),
        "Shows `text` as its comment.";
    "test.succeed_with_changes", Some(test::succeed_with_changes),
        "Succeeds, and reports a change.";
    "test.succeed_without_changes", Some(test::succeed_without_changes),
        "Succeeds.";
    "user.present", unix_only!(super::account::states::user),
        "Keeps an account and its groups.";
};

pub(crate) fn find(name: &str) -> Option<&'static Entry> {
    STATES.iter().find(|entry| entry.name == name)
}

/// What a module's states do when something that they watch has changed.
pub(crate) fn mod_watch(module: &str) -> Option<Body> {
    Some(match module {
        "cmd" => cmd::mod_watch,
        "module" => module::run,
        "service" => service::mod_watch,
        "test" => test::mod_watch,
        _ => return None,
    })
}
