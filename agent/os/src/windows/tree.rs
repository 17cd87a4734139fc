//! Finding and ending all that a command has started.
//!
//! A job object holds the whole tree, orphans too. Windows 7 cannot put one job inside another, so
//! an agent that is itself in one can only follow parents in the process table. That is done in any
//! case, for the processes that asked to leave the job.

use std::{
    io,
    os::windows::{
        io::{AsHandle, AsRawHandle, OwnedHandle},
        process::CommandExt,
    },
    process::{Child, Command},
    ptr::null,
};

use windows_sys::Win32::{
    Foundation::FILETIME,
    System::{
        Diagnostics::ToolHelp::{
            CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
        },
        JobObjects::{
            AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
            JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
            SetInformationJobObject, TerminateJobObject,
        },
        Threading::{
            CREATE_NO_WINDOW, CREATE_SUSPENDED, GetProcessTimes, OpenProcess, OpenThread,
            PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_TERMINATE, ResumeThread,
            THREAD_SUSPEND_RESUME, TerminateProcess,
        },
    },
};

use super::{check, own};
use crate::{Launch, Signal};

/// How many times the process table is read while a tree keeps growing.
const MAX_SEARCHES: usize = 32;

pub struct Tree {
    root: Process,
    job: Option<OwnedHandle>,
}

/// The handle keeps the pid from being given to another process.
struct Process {
    pid: u32,
    handle: OwnedHandle,
}

impl Tree {
    /// The command gets a console of its own, so closing a window cannot end it. It starts
    /// suspended until it is in the job object, so that none of its children can start outside.
    pub(crate) fn spawn(mut command: Command, _: &Launch) -> io::Result<(Child, Self)> {
        let mut child = command.creation_flags(CREATE_NO_WINDOW | CREATE_SUSPENDED).spawn()?;
        let spawned = child.as_handle().try_clone_to_owned().and_then(|handle| {
            let job = enclose(&handle).ok();
            resume(child.id())?;
            Ok(Self { root: Process { pid: child.id(), handle }, job })
        });
        match spawned {
            Ok(tree) => Ok((child, tree)),
            Err(error) => child.kill().and(Err(error)),
        }
    }

    /// This does nothing, since a service is never a part of the tree that asked for its start.
    pub fn spare_daemons(&mut self) {}

    /// Windows cannot ask a process to end, so either signal kills the tree, with its number as the
    /// exit code.
    pub fn signal(&self, signal: Signal) {
        // The table is read before anything ends, while every parent is still in it, and again
        // afterwards for what was born meanwhile.
        let mut members: Vec<Process> = Vec::new();
        for search in 0..MAX_SEARCHES {
            let known = members.len();
            let mut table = parents().unwrap_or_default();
            table.retain(|(pid, _)| members.iter().all(|member| member.pid != *pid));
            while let Some(child) = self.take_child(&mut table, &members) {
                members.push(child);
            }
            if search > 0 && members.len() == known {
                break;
            }
            [&self.root].into_iter().chain(&members).for_each(|member| member.end(signal));
        }
        if let Some(job) = &self.job {
            // SAFETY: the handle is open.
            unsafe { TerminateJobObject(job.as_raw_handle(), signal as u32) };
        }
    }

    /// Takes from the table a child of the root or of one of `members`.
    fn take_child(&self, table: &mut Vec<(u32, u32)>, members: &[Process]) -> Option<Process> {
        for parent in members.iter().chain([&self.root]) {
            while let Some(row) = table.iter().position(|(_, its_parent)| *its_parent == parent.pid)
            {
                // A process that is older than its parent is the child of an earlier process with
                // the same pid.
                let child = Process::open(table.swap_remove(row).0);
                if let Some(child) = child.filter(|child| child.began() >= parent.began()) {
                    return Some(child);
                }
            }
        }
        None
    }
}

impl Process {
    fn open(pid: u32) -> Option<Self> {
        let rights = PROCESS_TERMINATE | PROCESS_QUERY_LIMITED_INFORMATION;
        // SAFETY: the call opens a handle for us.
        Some(Self { pid, handle: unsafe { own(OpenProcess(rights, 0, pid)) }.ok()? })
    }

    fn began(&self) -> (u32, u32) {
        let [mut began, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
        let process = self.handle.as_raw_handle();
        // SAFETY: the handle is open, and the four times are ours to fill.
        unsafe { GetProcessTimes(process, &mut began, &mut ended, &mut kernel, &mut user) };
        (began.dwHighDateTime, began.dwLowDateTime)
    }

    /// A failure is ignored, because the process may have ended already.
    fn end(&self, signal: Signal) {
        // SAFETY: the handle is open.
        unsafe { TerminateProcess(self.handle.as_raw_handle(), signal as u32) };
    }
}

/// Puts the process in a new job object. Closing that ends nothing, and an installer that needs a
/// job of its own may leave it.
fn enclose(process: &OwnedHandle) -> io::Result<OwnedHandle> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    let (kind, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
    // SAFETY: the first call opens a handle for us, and `limits` is of the stated kind and size.
    unsafe {
        let job = own(CreateJobObjectW(null(), null()))?;
        check(SetInformationJobObject(
            job.as_raw_handle(),
            kind,
            (&raw const limits).cast(),
            size,
        ))?;
        check(AssignProcessToJobObject(job.as_raw_handle(), process.as_raw_handle()))?;
        Ok(job)
    }
}

/// The standard library keeps the first thread's handle to itself, so that thread is looked up.
fn resume(pid: u32) -> io::Result<()> {
    let mut row = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    let mut result = Err(io::Error::other("the new process has no thread"));
    // SAFETY: each handle is opened for us, and `row` states its size.
    unsafe {
        let table = own(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0))?;
        let mut more = Thread32First(table.as_raw_handle(), &mut row);
        while more != 0 {
            // A virus scanner may have added threads of its own.
            if row.th32OwnerProcessID == pid
                && let Ok(thread) = own(OpenThread(THREAD_SUSPEND_RESUME, 0, row.th32ThreadID))
                && ResumeThread(thread.as_raw_handle()) != u32::MAX
            {
                result = Ok(());
            }
            more = Thread32Next(table.as_raw_handle(), &mut row);
        }
    }
    result
}

/// The pid of every process, and that of its parent.
fn parents() -> io::Result<Vec<(u32, u32)>> {
    let rows = super::processes::table()?;
    Ok(rows.iter().map(|row| (row.th32ProcessID, row.th32ParentProcessID)).collect())
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind;

    use crate::{Launch, Line, Output, Signal, testing::eventually};

    #[test]
    fn with_no_job_object_the_tree_is_found_by_its_parents() {
        let launch = Launch {
            // The innermost shell waits for input that never comes.
            line: Line::Text(r#"cmd /c cmd /c "echo ready & set /p x=""#.into()),
            through_shell: true,
            has_input: true,
            output: Output::Together,
            ..Launch::default()
        };
        let (mut child, mut started) = launch.spawn().unwrap();
        let output = started.stdout.unwrap();
        let read = || output.try_read(&mut [0; 64]).map_err(|error| error.kind());
        eventually(|| read() != Err(ErrorKind::WouldBlock));
        assert!(child.try_wait().unwrap().is_none());

        started.tree.job = None;
        started.tree.signal(Signal::Kill);
        assert_eq!(child.wait().unwrap().code(), Some(9));
        // The pipe ends only when the last of the shells has.
        eventually(|| read() == Ok(0));
    }
}
