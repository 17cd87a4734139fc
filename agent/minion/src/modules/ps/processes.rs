//! The functions of `ps` that find, describe and signal processes.

use skosh_data::{
    map,
    regex::{self, Flags, Regex},
    text::quoted,
    value::{Map, Value},
};
use skosh_os::{Process, processes, usage};

use super::machine::percent;
use crate::job::{
    Failure, FunctionResult, JobContext,
    arguments::{integer, invalid, text},
    ok,
};

/// What `proc_info` can tell, by psutil's names.
const ATTRIBUTES: &str = "pid ppid name status num_threads create_time username cmdline exe \
    cpu_times memory_info memory_percent";

fn number(job: &JobContext, name: &str) -> Result<u32, Failure> {
    let number = integer(job.arguments.get(name)).and_then(|number| u32::try_from(number).ok());
    number.ok_or_else(|| invalid(name, "must be a whole number, 0 or more"))
}

/// The numbers of the lines in which Python's `re.search` finds the pattern.
pub(in crate::modules) fn matching(
    pattern: &str,
    lines: Vec<(u32, String)>,
) -> Result<Vec<u32>, Failure> {
    let failed = |error: regex::Error| Failure::from(error.to_string());
    let (pattern, mut found) = (Regex::new(pattern, Flags::default()).map_err(failed)?, Vec::new());
    for (key, line) in lines {
        found.extend(pattern.search(&line[..]).map_err(failed)?.map(|_| key));
    }
    Ok(found)
}

fn find(job: &JobContext, is_regex: bool) -> Result<Vec<u32>, Failure> {
    let (given, mut lines) = (&job.arguments, Vec::new());
    let (pattern, user, is_full) =
        (text(given.get("pattern")), given.text("user"), given.flag("full")?);
    for Process { pid, name, .. } in processes::list()? {
        let line = if is_full { processes::command_line(pid).join(" ") } else { name };
        if (is_regex || line.contains(&pattern))
            && (user.is_none() || user == processes::owner(pid))
        {
            lines.push((pid, line));
        }
    }
    if is_regex { matching(&pattern, lines) } else { Ok(lines.iter().map(|it| it.0).collect()) }
}

pub(super) fn get_pid_list(_: &JobContext) -> FunctionResult {
    ok(processes::list()?.iter().map(|process| process.pid).collect::<Value>())
}

pub(super) fn pgrep(job: &JobContext) -> FunctionResult {
    let found = find(job, job.arguments.flag("pattern_is_regex")?)?;
    ok((!found.is_empty()).then(|| Value::from_iter(found)))
}

fn send(job: &JobContext, pid: u32) -> Result<bool, Failure> {
    let sent = processes::signal(pid, number(job, "signal")? as i32);
    Ok(sent.map_err(|error| format!("Process {pid} cannot be signalled: {error}"))?)
}

pub(super) fn kill_pid(job: &JobContext) -> FunctionResult {
    ok(send(job, number(job, "pid")?)?)
}

pub(super) fn pkill(job: &JobContext) -> FunctionResult {
    // An empty pattern, as from a variable that was not set, is in the name of every process.
    if job.arguments.text("pattern").or(job.arguments.text("user")).is_none() {
        return Err(invalid("pattern", "must not be empty"));
    }
    number(job, "signal")?;
    let mut killed = Vec::new();
    for pid in find(job, false)? {
        killed.extend(send(job, pid)?.then(|| Value::from(pid)));
    }
    ok((!killed.is_empty()).then(|| map! { "killed" => killed }))
}

pub(super) fn status(job: &JobContext) -> FunctionResult {
    let wanted = job.arguments.text("status").ok_or("Filter is required for ps.status")?;
    let found = processes::list()?.into_iter().filter(|process| process.status == wanted);
    ok(found.map(|it| map! { "pid" => it.pid, "name" => it.name }).collect::<Value>())
}

fn attribute(process: &Process, name: &str) -> Result<Value, Failure> {
    let Process { pid, resident, .. } = *process;
    Ok(match name {
        "pid" => pid.into(),
        "ppid" => process.parent.into(),
        "name" => process.name.as_str().into(),
        "status" => process.status.into(),
        "num_threads" => process.threads.into(),
        "create_time" => process.began.into(),
        "username" => processes::owner(pid).into(),
        "cmdline" => Value::from_iter(processes::command_line(pid)),
        "exe" => processes::program(pid).into(),
        "cpu_times" => Value::from_iter([process.user_time, process.system_time]),
        "memory_info" => Value::from_iter([resident, process.virtual_size]),
        "memory_percent" => {
            let total = usage::memory()?.get("total").and_then(Value::as_int).unwrap_or(0);
            percent(resident as f64, total as f64).into()
        }
        _ => {
            let why =
                format!("The attribute {} is not supported. These are: {ATTRIBUTES}", quoted(name));
            return Err(Failure::from(why).unsupported());
        }
    })
}

pub(super) fn proc_info(job: &JobContext) -> FunctionResult {
    let (pid, mut names, mut about) =
        (number(job, "pid")?, job.arguments.list("attrs"), Map::new());
    let process = processes::list()?.into_iter().find(|process| process.pid == pid);
    let process = process.ok_or_else(|| format!("process PID not found (pid={pid})"))?;
    if names.is_empty() {
        names.extend(ATTRIBUTES.split(' ').map(Into::into));
    }
    for name in &names {
        about.insert(&name[..], attribute(&process, name)?);
    }
    ok(about)
}

pub(super) fn top(job: &JobContext) -> FunctionResult {
    let (count, before) = (number(job, "num_processes")?.max(1), processes::list()?);
    job.sleep(job.arguments.seconds("interval")?.unwrap_or_default())?;
    let mut busiest = Vec::<(f64, Process)>::new();
    for process in processes::list()? {
        let Ok(index) = before.binary_search_by_key(&process.pid, |it| it.pid) else { continue };
        let spent = |it: &Process| it.user_time + it.system_time;
        let spent = spent(&process) - spent(&before[index]);
        busiest.insert(busiest.partition_point(|other| other.0 >= spent), (spent, process));
        busiest.truncate(count as usize);
    }
    let describe = |(_, it): (f64, Process)| {
        let words = processes::command_line(it.pid);
        map! {
            "cmd" => if words.is_empty() { it.name.into() } else { Value::from_iter(words) },
            "user" => processes::owner(it.pid), "status" => it.status, "pid" => it.pid,
            "create_time" => it.began,
            "cpu" => map! { "user" => it.user_time, "system" => it.system_time },
            "mem" => map! { "rss" => it.resident, "vms" => it.virtual_size },
        }
    };
    ok(busiest.into_iter().map(describe).collect::<Value>())
}

#[cfg(unix)]
pub(super) fn psaux(job: &JobContext) -> FunctionResult {
    let (name, listing) = (text(job.arguments.get("name")), job.tool(&["ps", "aux"])?);
    // The command that has asked for this holds the pattern too.
    let lines: Vec<_> = listing.lines().filter(|line| !line.contains("ps.psaux")).collect();
    let found = matching(&name, (0..).zip(lines.iter().map(|&line| line.into())).collect())?;
    let count = format!("{} occurrence(s).", found.len());
    let found = found.into_iter().map(|index: u32| lines[index as usize]).collect();
    ok(vec![name.into(), found, count.into()])
}
