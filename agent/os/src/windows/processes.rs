//! The machine's processes, without WMI.

use std::{
    ffi::c_void,
    io,
    os::windows::io::{AsRawHandle, OwnedHandle},
    ptr::{null, null_mut},
};

use windows_sys::{
    Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation},
    Win32::{
        Foundation::{ERROR_INVALID_PARAMETER, FILETIME},
        Security::{GetTokenInformation, LookupAccountSidW, TOKEN_QUERY, TOKEN_USER, TokenUser},
        System::{
            Diagnostics::{
                Debug::ReadProcessMemory,
                ToolHelp::{
                    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW,
                    TH32CS_SNAPPROCESS,
                },
            },
            ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS},
            Threading::{
                GetProcessTimes, OpenProcess, OpenProcessToken, PEB, PROCESS_BASIC_INFORMATION,
                PROCESS_QUERY_INFORMATION, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_TERMINATE,
                PROCESS_VM_READ, QueryFullProcessImageNameW, RTL_USER_PROCESS_PARAMETERS,
                TerminateProcess,
            },
        },
    },
};

use super::{check, fetch_text, own, usage::seconds, wide_text};
use crate::{Process, Signal, words};

/// The seconds from 1601, where Windows begins to count, to 1970.
const EPOCH: f64 = 11_644_473_600.0;

fn open(pid: u32, rights: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the call opens a handle for us.
    unsafe { own(OpenProcess(rights, 0, pid)) }
}

pub(super) fn table() -> io::Result<Vec<PROCESSENTRY32W>> {
    let mut row =
        PROCESSENTRY32W { dwSize: size_of::<PROCESSENTRY32W>() as u32, ..Default::default() };
    let mut rows = Vec::new();
    // SAFETY: the handle is opened for us, and `row` states its size.
    unsafe {
        let table = own(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0))?;
        let mut more = Process32FirstW(table.as_raw_handle(), &mut row);
        while more != 0 {
            rows.push(row);
            more = Process32NextW(table.as_raw_handle(), &mut row);
        }
    }
    Ok(rows)
}

/// Every process, in the order of their ids. One that cannot be opened has no times or sizes.
pub fn list() -> io::Result<Vec<Process>> {
    let mut all = Vec::<Process>::new();
    for row in table()? {
        let index = all.partition_point(|other| other.pid < row.th32ProcessID);
        all.insert(index, describe(&row));
    }
    Ok(all)
}

fn describe(row: &PROCESSENTRY32W) -> Process {
    let pid = row.th32ProcessID;
    let [mut began, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    let mut memory = PROCESS_MEMORY_COUNTERS::default();
    // Windows 7 tells the sizes only to one who may read the memory.
    let opened = open(pid, PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_VM_READ);
    if let Ok(process) = opened.or_else(|_| open(pid, PROCESS_QUERY_LIMITED_INFORMATION)) {
        // SAFETY: the handle is open, and the times and the counters are ours to fill.
        unsafe {
            GetProcessTimes(
                process.as_raw_handle(),
                &mut began,
                &mut ended,
                &mut kernel,
                &mut user,
            );
            let size = size_of_val(&memory) as u32;
            K32GetProcessMemoryInfo(process.as_raw_handle(), &mut memory, size);
        }
    }
    Process {
        pid,
        parent: row.th32ParentProcessID,
        name: wide_text(&row.szExeFile),
        status: "running",
        threads: row.cntThreads,
        began: (seconds(began) - EPOCH).max(0.0),
        user_time: seconds(user),
        system_time: seconds(kernel),
        resident: memory.WorkingSetSize as i64,
        virtual_size: memory.PagefileUsage as i64,
    }
}

/// Where the line cannot be read, as a 64-bit process's by a 32-bit agent, this is only the program.
pub fn command_line(pid: u32) -> Vec<String> {
    let split = stored_line(pid).and_then(|line| words::split_native(&line).ok());
    split.unwrap_or_else(|| program(pid).into_iter().collect())
}

/// Windows 7 has no call for this, so the line is read from the process's memory.
fn stored_line(pid: u32) -> Option<String> {
    let owned = open(pid, PROCESS_QUERY_INFORMATION | PROCESS_VM_READ).ok()?;
    let process = owned.as_raw_handle();
    let (mut basics, mut block) = (PROCESS_BASIC_INFORMATION::default(), PEB::default());
    let mut parameters = RTL_USER_PROCESS_PARAMETERS::default();
    // SAFETY: each call fills a buffer of ours, of the size that it is told. The pointers that are
    // read belong to the other process, and are only handed back to the system.
    unsafe {
        let read = |from: *mut c_void, into: *mut c_void, size| {
            check(ReadProcessMemory(process, from, into, size, null_mut())).ok()
        };
        let (into, size) = ((&raw mut basics).cast(), size_of_val(&basics) as u32);
        NtQueryInformationProcess(process, ProcessBasicInformation, into, size, null_mut());
        read(basics.PebBaseAddress.cast(), (&raw mut block).cast(), size_of::<PEB>())?;
        let size = size_of_val(&parameters);
        read(block.ProcessParameters.cast(), (&raw mut parameters).cast(), size)?;
        let mut line = vec![0_u16; usize::from(parameters.CommandLine.Length) / 2];
        read(parameters.CommandLine.Buffer.cast(), line.as_mut_ptr().cast(), line.len() * 2)?;
        Some(wide_text(&line))
    }
}

pub fn program(pid: u32) -> Option<String> {
    let owned = open(pid, PROCESS_QUERY_LIMITED_INFORMATION).ok()?;
    let process = owned.as_raw_handle();
    // SAFETY: the handle is open, and `fetch_text` passes a buffer and its length.
    fetch_text(&|text, size| unsafe { QueryFullProcessImageNameW(process, 0, text, size) }).ok()
}

/// Its user, as `DOMAIN\name`.
pub fn owner(pid: u32) -> Option<String> {
    let process = open(pid, PROCESS_QUERY_LIMITED_INFORMATION).ok()?;
    // The buffer is made of `u64`, for the alignment of the pointer in it.
    let (mut token, mut buffer, mut needed) = (null_mut(), [0_u64; 32], 0);
    let (mut name, mut domain, mut kind) = ([0; 256], [0; 256], 0);
    // SAFETY: the token is opened for us, each buffer has the stated size, and after a success
    // `buffer` holds a `TOKEN_USER` with the id that it points to.
    unsafe {
        check(OpenProcessToken(process.as_raw_handle(), TOKEN_QUERY, &mut token)).ok()?;
        let (token, into) = (own(token).ok()?, buffer.as_mut_ptr().cast());
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, into, 256, &mut needed))
            .ok()?;
        let id = into.cast::<TOKEN_USER>().read().User.Sid;
        let (name, domain) = (name.as_mut_ptr(), domain.as_mut_ptr());
        check(LookupAccountSidW(null(), id, name, &mut 256, domain, &mut 256, &mut kind)).ok()?;
    }
    Some(format!("{}\\{}", wide_text(&domain), wide_text(&name)))
}

/// Ends the process, with the signal's number as its exit code. Returns false if there is none.
pub fn signal(pid: u32, signal: i32) -> io::Result<bool> {
    if ![Signal::Terminate as i32, Signal::Kill as i32].contains(&signal) {
        return Err(io::Error::other("a signal other than 9 and 15 is not supported on Windows"));
    }
    match open(pid, PROCESS_TERMINATE) {
        Err(error) if error.raw_os_error() == Some(ERROR_INVALID_PARAMETER as i32) => Ok(false),
        // SAFETY: the handle is open.
        opened => check(unsafe { TerminateProcess(opened?.as_raw_handle(), signal as u32) })
            .map(|()| true),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Launch, Line, Output, usage};

    #[test]
    fn a_process_is_described_and_ended() {
        let line = Line::of(&["cmd", "/c", "set", "/p", "till="]);
        let launch =
            Launch { line, has_input: true, output: Output::Together, ..Launch::default() };
        let (mut child, started) = launch.spawn().unwrap();
        let found = list().unwrap().into_iter().find(|it| it.pid == started.pid).unwrap();
        assert_eq!((&found.name.to_lowercase()[..], found.parent), ("cmd.exe", std::process::id()));
        assert!(found.began >= usage::boot_time().unwrap() as f64);
        assert_eq!(command_line(std::process::id()).len(), std::env::args().len());
        assert!(program(found.pid).unwrap().to_lowercase().ends_with("cmd.exe"));
        assert!(owner(found.pid).unwrap().ends_with(&crate::user_name().unwrap()));
        assert!(signal(found.pid, 1).is_err() && signal(found.pid, 15).unwrap());
        assert_eq!(child.wait().unwrap().code(), Some(15));
    }

    #[test]
    fn the_machines_figures_are_read() {
        assert!(usage::processor_times(false).unwrap()[0].get("idle").is_some());
        let drive = usage::mounts().unwrap().remove(0);
        assert!(usage::space(&drive.point).unwrap().total > 0 && !drive.kind.is_empty());
    }
}
