//! The modules that the kernel has, and those that a boot loads.

use std::path::{Path, PathBuf};

use skosh_os::folder::Folder;

use crate::{
    job::{JobContext, plain_word},
    system::{
        Result, files,
        files::{Attributes, Text, Walk, has_program},
    },
};

/// A module's name as the kernel has it. Tools take a dash in it for an underscore.
pub(super) fn canonical(text: &str) -> String {
    text.split_whitespace().next().unwrap_or_default().replace('-', "_")
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort_unstable();
    names.dedup();
    names
}

/// The words of each line of `lsmod`: a name, a size, a count, and any modules that use it.
pub(super) fn table(job: &JobContext) -> Result<Vec<Vec<String>>> {
    let printed = job.tool(&["lsmod"])?;
    let rows =
        printed.lines().map(|line| Vec::from_iter(line.split_whitespace().map(String::from)));
    Ok(rows.filter(|row| row.len() > 2 && row[0] != "Module").collect())
}

pub(super) fn loaded(job: &JobContext) -> Result<Vec<String>> {
    Ok(sorted(table(job)?.into_iter().map(|mut row| row.swap_remove(0)).collect()))
}

fn folder() -> PathBuf {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    Path::new("/lib/modules").join(release.trim())
}

fn name_of(file: &str) -> Option<String> {
    Some(canonical(file.rsplit('/').next()?.split_once(".ko")?.0))
}

pub(super) fn built_in() -> Vec<String> {
    let list = std::fs::read_to_string(folder().join("modules.builtin")).unwrap_or_default();
    list.lines().filter_map(name_of).collect()
}

pub(super) fn available() -> Result<Vec<String>> {
    let (mut names, path) = (built_in(), folder());
    if let Ok(folder) = Folder::open(&path) {
        Walk::new(&path).visit(&folder, usize::MAX, &mut |entry, _| {
            names.extend(name_of(&entry.name.to_string_lossy()));
            Ok(())
        })?;
    }
    Ok(sorted(names))
}

fn boot_list() -> &'static Path {
    let has_systemd = has_program("systemctl") && has_program("localectl");
    Path::new(if has_systemd { "/etc/modules-load.d/salt_managed.conf" } else { "/etc/modules" })
}

pub(super) fn persistent() -> Result<Vec<String>> {
    let mut names = Vec::from_iter(Text::read(boot_list(), None)?.body.lines().map(canonical));
    names.retain(|name| !name.is_empty() && !name.starts_with('#'));
    Ok(sorted(names))
}

/// Gives each line of the boot's list to `edit`, and adds `last` if no line has become that.
fn edit_boot_list(edit: &dyn Fn(&str) -> Option<String>, last: Option<&str>) -> Result<()> {
    let (path, text) = (boot_list(), Text::read(boot_list(), None)?);
    let mut lines = Vec::from_iter(text.body.lines().filter_map(edit));
    lines.extend(last.filter(|last| lines.iter().all(|line| line != last)).map(String::from));
    files::make_folders(files::parent(path), &Attributes::default())?;
    text.write(path, &String::from_iter(lines.iter().flat_map(|line| [line, "\n"])))
}

/// Runs a tool on a module and any parameters. Returns the modules that came or went.
fn run(job: &JobContext, tool: &str, module: &str) -> Result<Vec<String>> {
    let mut words = vec![tool];
    for word in plain_word("module name", module)?.split_whitespace() {
        words.push(plain_word("module name", word)?);
    }
    let before = loaded(job)?;
    job.tool(&words)?;
    let after = loaded(job)?;
    let all = before.iter().chain(&after);
    Ok(all.filter(|name| before.contains(name) != after.contains(name)).cloned().collect())
}

/// Returns the modules that changed, in the kernel or for the next boot.
pub(super) fn load(job: &JobContext, module: &str, persists: bool) -> Result<Vec<String>> {
    let (mut changed, name) = (run(job, "modprobe", module)?, canonical(module));
    if persists && !persistent()?.contains(&name) {
        let is_commented =
            |line: &str| line.strip_prefix('#').is_some_and(|rest| rest.trim() == module);
        edit_boot_list(
            &|line| Some(if is_commented(line) { module } else { line }.into()),
            Some(module),
        )?;
        changed.push(name);
    }
    Ok(sorted(changed))
}

/// Returns the modules that changed, in the kernel or for the next boot.
pub(super) fn remove(
    job: &JobContext,
    module: &str,
    persists: bool,
    comments: bool,
) -> Result<Vec<String>> {
    let name = canonical(plain_word("module name", module)?);
    let is_listed = persists && persistent()?.contains(&name);
    let needs_tool = !is_listed || loaded(job)?.contains(&name);
    let mut changed = if needs_tool { run(job, "rmmod", &name)? } else { Vec::new() };
    if is_listed {
        let edit = |line: &str| match canonical(line) == name {
            true => comments.then(|| format!("#{line}")),
            false => Some(line.into()),
        };
        edit_boot_list(&edit, None)?;
        changed.push(name);
    }
    Ok(sorted(changed))
}
