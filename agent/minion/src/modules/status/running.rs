//! The functions of `status` about processes, users, disks and the time.

use skosh_data::{map, value::Map};
use skosh_os::{Process, processes};

use crate::{
    job::{FunctionResult, JobContext, arguments::text, ok},
    modules::ps,
};

/// The user and the command line. As `ps` does, it puts the name of a kernel's thread in brackets.
fn user_and_line(process: &Process) -> (String, String) {
    let line = processes::command_line(process.pid).join(" ");
    let line = if line.is_empty() && cfg!(unix) { format!("[{}]", process.name) } else { line };
    (processes::owner(process.pid).unwrap_or_default(), line)
}

pub(super) fn procs(job: &JobContext) -> FunctionResult {
    let (list, mut all) = (processes::list()?, Map::new());
    if job.arguments.flag("count")? {
        return ok(list.len() as i64);
    }
    for process in list {
        let (user, line) = user_and_line(&process);
        let (domain, name) = user.split_once('\\').unwrap_or(("", &user));
        all.0.push(match cfg!(windows) {
            true => (
                process.pid.into(),
                map! { "cmd" => line, "name" => process.name, "user" => name, "user_domain" => domain },
            ),
            false => (process.pid.to_string().into(), map! { "user" => &user[..], "cmd" => line }),
        });
    }
    ok(all)
}

#[cfg(unix)]
pub(super) fn pid(job: &JobContext) -> FunctionResult {
    let mut lines = Vec::new();
    // The command line of `skosh-minion call` holds the pattern too.
    let is_agent =
        job.on_agent_thread(|it, _| it.shared.daemon().is_some().into(), false.into())?;
    let left_out = (is_agent != true.into()).then(std::process::id);
    for process in processes::list()?.iter().filter(|it| Some(it.pid) != left_out) {
        let (user, line) = user_and_line(process);
        lines.push((process.pid, format!("{user} {} {line}", process.pid)));
    }
    let found = ps::processes::matching(&text(job.arguments.get("sig")), lines)?;
    ok(found.iter().map(u32::to_string).collect::<Vec<_>>().join("\n"))
}

#[cfg(unix)]
pub(super) fn w(job: &JobContext) -> FunctionResult {
    let describe = |line: &str| {
        let (mut words, mut row) = (line.split_whitespace(), Map::new());
        for name in ["user", "tty", "login", "idle", "jcpu", "pcpu"] {
            row.insert(name, words.next());
        }
        row.insert("what", words.collect::<Vec<_>>().join(" "));
        row
    };
    ok(job.tool(&["w", "-fh"])?.lines().map(describe).collect::<skosh_data::value::Value>())
}

#[cfg(unix)]
pub(super) fn time(job: &JobContext) -> FunctionResult {
    let now = skosh_host::clock::wall().0 / 1_000_000;
    ps::machine::formatted(now as i64, &text(job.arguments.get("format")))
}

pub(super) fn diskusage(job: &JobContext) -> FunctionResult {
    let mut wanted: Vec<_> = job.arguments.rest.iter().map(text).collect();
    wanted.extend(job.arguments.text("path"));
    if cfg!(windows) {
        return ok(ps::machine::disk_usage(wanted.last().map_or("c:/", String::as_str))?);
    }
    let (mut paths, kinds): (Vec<_>, _) = wanted.into_iter().partition(|it| it.starts_with('/'));
    let wants_all = paths.is_empty() && kinds.is_empty();
    for mount in skosh_os::usage::mounts()? {
        let is_named = kinds.iter().any(|kind| skosh_data::glob::matches(kind, &mount.kind));
        // Asking about an automount point would mount it.
        paths.extend(((wants_all || is_named) && mount.kind != "autofs").then_some(mount.point));
    }
    let mut all = Map::new();
    for path in paths.into_iter().filter(|path| std::path::Path::new(path).exists()) {
        let space = skosh_os::usage::space(&path).ok();
        let (available, total) = space.map(|it| (it.available, it.total)).unzip();
        all.insert(path, map! { "available" => available, "total" => total });
    }
    ok(all)
}
