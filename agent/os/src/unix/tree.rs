//! Finding and signalling all that a command has started.
//!
//! A process belongs to the tree if it is in the command's session, or shares a session with a
//! member, or is a member's child. A daemon escapes all three by forking twice, so it is also
//! recognised by a variable in its environment, where the kernel shows that.

use std::{
    io,
    process::{self, Child, Command},
    sync::atomic::{AtomicUsize, Ordering},
    time::SystemTime,
};

use rustix::process::{Pid, RawPid, Signal as OsSignal, kill_process, kill_process_group};

use super::kernel;
use crate::{Launch, Signal};

const MARK_VARIABLE: &str = "SKOSH_COMMAND_ID";

/// How many times the process table is read while a tree keeps growing.
const MAX_SEARCHES: usize = 32;

/// One row of the process table.
pub(super) struct Process {
    pub pid: RawPid,
    pub parent: RawPid,
    pub session: RawPid,
    /// When it began, on any scale that grows with time.
    pub began: u64,
    /// Whether it is in uninterruptible sleep, in which case reading its environment could hang
    /// too.
    pub stuck: bool,
}

pub struct Tree {
    root: RawPid,
    /// The whole `NAME=value` entry, unless daemons are to be spared.
    mark: Option<String>,
}

impl Tree {
    pub(crate) fn spawn(mut command: Command, launch: &Launch) -> io::Result<(Child, Self)> {
        static SPAWNED: AtomicUsize = AtomicUsize::new(0);
        // The time tells this agent's marks from those of an earlier one with the same pid.
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let id = format!("{}-{time}-{}", process::id(), SPAWNED.fetch_add(1, Ordering::Relaxed));
        if !launch.clean_env {
            command.env(MARK_VARIABLE, &id);
        }
        // SAFETY: this installs no handler. The signal is reset because an agent that was started
        // with it ignored would lose its children's exit codes.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        let child = command.spawn()?;
        let tree = Self { root: child.id() as RawPid, mark: Some(format!("{MARK_VARIABLE}={id}")) };
        Ok((child, tree))
    }

    /// From now on the daemons that have left the command's session no longer belong to the tree.
    pub fn spare_daemons(&mut self) {
        self.mark = None;
    }

    /// Signals the whole tree. The tree is stopped first, so that nothing forks or loses its parent
    /// during the search.
    pub fn signal(&self, signal: Signal) {
        let mut members = vec![self.root];
        send(-self.root, OsSignal::STOP);
        for _ in 0..MAX_SEARCHES {
            let known = members.len();
            self.search(&mut members);
            if members.len() == known {
                break;
            }
            members.iter().skip(known).for_each(|&pid| send(pid, OsSignal::STOP));
        }
        // The process group is signalled too, for a system with no process table to read.
        members.push(-self.root);
        let signal = match signal {
            Signal::Terminate => OsSignal::TERM,
            Signal::Kill => OsSignal::KILL,
        };
        for signal in [signal, OsSignal::CONT] {
            members.iter().for_each(|&pid| send(pid, signal));
        }
    }

    fn search(&self, members: &mut Vec<RawPid>) {
        let mut others = kernel::processes();
        let root = others.iter().find(|process| process.pid == self.root);
        let root_began = root.map_or(0, |root| root.began);
        others.retain(|other| other.began >= root_began && other.pid != process::id() as RawPid);
        let mut sessions = vec![self.root];
        let mut first_pass = true;
        loop {
            let before = others.len();
            others.retain(|other| {
                let known = members.contains(&other.pid);
                let belongs = known
                    || members.contains(&other.parent)
                    || sessions.contains(&other.session)
                    || first_pass
                        && !other.stuck
                        && self
                            .mark
                            .as_ref()
                            .is_some_and(|mark| kernel::has_variable(other.pid, mark));
                if belongs && !known {
                    members.push(other.pid);
                }
                // Session 0 stands for any that began outside this namespace.
                if belongs && other.session > 0 && !sessions.contains(&other.session) {
                    sessions.push(other.session);
                }
                !belongs
            });
            first_pass = false;
            if others.len() == before {
                return;
            }
        }
    }
}

/// Signals a process, or a group if `pid` is negative. A failure is ignored, because a process that
/// has ended meanwhile needs no signal.
fn send(pid: RawPid, signal: OsSignal) {
    let Some(id) = Pid::from_raw(pid.abs()) else { return };
    let _ended = if pid < 0 { kill_process_group(id, signal) } else { kill_process(id, signal) };
}
