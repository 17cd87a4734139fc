//! Finding and signalling all that a command has started.
//!
//! A process belongs to the tree if it is in the command's session, or shares a session with or was
//! born of one that belongs. A daemon escapes all three by forking twice, so it is also known by a
//! variable in its environment, where the kernel shows that.

use std::{
    ffi::c_int,
    io,
    process::{self, Child, Command},
    sync::atomic::{AtomicUsize, Ordering},
    time::SystemTime,
};

use libc::pid_t;

use super::kernel;
use crate::{Launch, Signal};

const MARK_VARIABLE: &str = "SKOSH_COMMAND_ID";

/// How often the process table is read while a tree keeps growing.
const MAX_SEARCHES: usize = 32;

/// One row of the process table.
pub(super) struct Process {
    pub pid: pid_t,
    pub parent: pid_t,
    pub session: pid_t,
    /// When it began, on any scale that grows with time.
    pub began: u64,
    /// Asleep in the kernel, where asking for its environment could hang too.
    pub stuck: bool,
}

pub struct Tree {
    root: pid_t,
    /// The whole `NAME=value` entry.
    mark: String,
}

impl Tree {
    pub(crate) fn plant(mut command: Command, launch: &Launch) -> io::Result<(Child, Self)> {
        static PLANTED: AtomicUsize = AtomicUsize::new(0);
        // The time tells this agent's marks from those of an earlier one with the same pid.
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let id = format!("{}-{time}-{}", process::id(), PLANTED.fetch_add(1, Ordering::Relaxed));
        if !launch.clean_env {
            command.env(MARK_VARIABLE, &id);
        }
        // SAFETY: sets no handler. An agent that was started with this signal ignored would have
        // its children's exit codes thrown away.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        let child = command.spawn()?;
        let tree = Self { root: child.id() as pid_t, mark: format!("{MARK_VARIABLE}={id}") };
        Ok((child, tree))
    }

    /// The tree is first held still, so that nothing forks or loses its parent during the search.
    pub fn signal(&self, signal: Signal) {
        let mut members = vec![self.root];
        send(-self.root, libc::SIGSTOP);
        for _ in 0..MAX_SEARCHES {
            let known = members.len();
            self.search(&mut members);
            if members.len() == known {
                break;
            }
            members.iter().skip(known).for_each(|&pid| send(pid, libc::SIGSTOP));
        }
        // The group is for a system with no process table to read.
        members.push(-self.root);
        for signal in [signal as c_int, libc::SIGCONT] {
            members.iter().for_each(|&pid| send(pid, signal));
        }
    }

    fn search(&self, members: &mut Vec<pid_t>) {
        let mut others = kernel::processes();
        let root = others.iter().find(|process| process.pid == self.root);
        let root_began = root.map_or(0, |root| root.began);
        others.retain(|other| other.began >= root_began && other.pid != process::id() as pid_t);
        let mut sessions = vec![self.root];
        let mut first_pass = true;
        loop {
            let before = others.len();
            others.retain(|other| {
                let known = members.contains(&other.pid);
                let belongs = known
                    || members.contains(&other.parent)
                    || sessions.contains(&other.session)
                    || first_pass && !other.stuck && kernel::has_variable(other.pid, &self.mark);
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

/// A process that has gone meanwhile needs no signal, so failure is of no interest.
fn send(pid: pid_t, signal: c_int) {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(pid, signal) };
}
