//! The file `interrupted` in `state_dir`. A minion that stops does not kill the command of a state,
//! which may be a package manager, or the one that restarts the minion. It leaves this note, so
//! that no later run overlaps that command. Format version 1, in text:
//!
//! ```text
//! skosh-interrupted 1 PID BEGAN JID     BEGAN is the start of that process, in seconds since 1970
//! ```

use std::{fs, path::Path};

use skosh_data::value::Value;
use skosh_host::{disk, durable};
use skosh_os::processes;

use crate::job::{Shared, arguments::text};

const FILE: &str = "interrupted";
const HEADING: &str = "skosh-interrupted 1 ";
/// How far two readings of a process's start may differ, in seconds.
const LEEWAY: u64 = 2;

/// Leaves the note if a state run has a command running. The agent calls this as it stops.
pub(crate) fn note(shared: &Shared) {
    for job in shared.describe_jobs() {
        let [fun, jid] = ["fun", "jid"].map(|key| job.get(key).map(text).unwrap_or_default());
        let pid = job.get("pid").and_then(Value::as_int).unwrap_or(0) as u32;
        if !super::is_run(&fun) || [0, std::process::id()].contains(&pid) {
            continue;
        }
        let state_dir = &shared.settings().state_dir;
        let path = state_dir.join(FILE);
        let write = move || {
            let began = start_of(pid)?;
            log::warn!("job {jid} is interrupted, and its command goes on as PID {pid}");
            durable::write(path, format!("{HEADING}{pid} {began} {jid}\n")).ok()
        };
        drop(disk::call(state_dir, write));
    }
}

/// Describes the noted command if it is still running, and otherwise removes the note.
pub(super) fn find(state_dir: &Path) -> Option<String> {
    let path = state_dir.join(FILE);
    let stored = fs::read_to_string(&path).ok()?;
    let is_running = |&(pid, began, _): &(u32, u64, &str)| {
        start_of(pid).is_some_and(|start| start.abs_diff(began) <= LEEWAY)
    };
    let Some((pid, _, jid)) = parse(&stored).filter(is_running) else {
        drop(fs::remove_file(path));
        return None;
    };
    Some(format!(
        "The minion was stopped during the state run with jid {jid}, whose command is still \
         running as PID {pid}. Wait for it, end it, or add queue=True"
    ))
}

fn parse(stored: &str) -> Option<(u32, u64, &str)> {
    let mut words = stored.strip_prefix(HEADING)?.split_whitespace();
    Some((words.next()?.parse().ok()?, words.next()?.parse().ok()?, words.next()?))
}

/// When a process that is still running began. That tells it from a later one with the same id.
fn start_of(pid: u32) -> Option<u64> {
    let all = processes::list().ok()?;
    all.iter().find(|it| it.pid == pid && it.status != "zombie").map(|it| it.began as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_opens_and_is_removed_since_its_command_is_gone() {
        let sample = include_str!("../../../../samples/interrupted-v1.txt");
        assert_eq!(parse(sample), Some((412, 1_767_254_400, "20260101080000123456")));
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(FILE), sample).unwrap();
        assert!(find(dir.path()).is_none() && !dir.path().join(FILE).exists());
    }
}
