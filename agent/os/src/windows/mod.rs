//! Windows, from 7 SP1 and Server 2008 R2 up. Every call made here exists on those.

pub mod access;
pub mod accounts;
pub mod certificates;
mod command;
pub mod computer;
mod controls;
pub mod facts;
pub mod files;
pub(super) mod folder;
pub mod machine;
pub mod own_service;
mod pipe;
pub(super) mod process;
pub mod processes;
pub mod registry;
pub mod rights;
mod serial;
pub mod services;
mod setup_facts;
pub mod shortcut;
mod tree;
pub mod usage;
mod view;

use std::{
    io,
    net::{SocketAddr, TcpStream},
    os::windows::io::{FromRawHandle, OwnedHandle},
    process::ExitStatus,
};

use async_io::Async;
use skosh_data::encoding::decode_marked_utf16le;
use socket2::{Domain, Socket, Type};
use windows_sys::{
    Win32::{
        Foundation::{HANDLE, INVALID_HANDLE_VALUE},
        Globalization::{CP_OEMCP, MultiByteToWideChar, WideCharToMultiByte},
        System::{
            SystemInformation::{ComputerNameDnsHostname, GetComputerNameExW},
            WindowsProgramming::GetUserNameW,
        },
    },
    core::BOOL,
};

pub(super) use self::command::command;
pub use self::{controls::controls, pipe::Pipe, serial::SerialPort, tree::Tree, view::View};

pub(super) const PATH_SEPARATOR: &str = ";";

/// No variable sets the locale here.
pub(super) const LOCALE_VARIABLES: &str = "";

/// Opens a connection that no command inherits. async-io's own would be, and a command that
/// outlived the agent would keep it open.
pub async fn connect(address: SocketAddr) -> io::Result<Async<TcpStream>> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    match socket.connect(&address.into()) {
        Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
        _ => {}
    }
    let stream = Async::new_nonblocking(TcpStream::from(socket))?;
    stream.writable().await?;
    stream.get_ref().take_error()?.map_or(Ok(stream), Err)
}

/// Whether the system has no more sockets to give.
pub fn is_out_of_handles(error: &std::io::Error) -> bool {
    use windows_sys::Win32::Networking::WinSock::{WSAEMFILE, WSAENOBUFS};
    [WSAEMFILE, WSAENOBUFS].map(Some).contains(&error.raw_os_error())
}

/// The name that the machine was given. This never blocks.
pub fn host_name() -> String {
    // SAFETY: `fetch_text` passes a buffer and its length.
    fetch_text(&|text, size| unsafe { GetComputerNameExW(ComputerNameDnsHostname, text, size) })
        .unwrap_or_else(|_| "localhost".into())
}

/// The account that this process runs as, if it has a name.
pub fn user_name() -> Option<String> {
    // SAFETY: `fetch_text` passes a buffer and its length.
    fetch_text(&|text, size| unsafe { GetUserNameW(text, size) }).ok()
}

/// Whether the path leads to a file that can be run. Here only its name would tell more.
pub fn is_program(path: &str) -> bool {
    std::path::Path::new(path).is_file()
}

pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

/// Decodes a command's output. One byte becomes at most three. This never blocks.
///
/// A command's console is a new one, and so has the OEM code page. Some programs write UTF-8, or
/// UTF-16 with a byte-order mark, regardless. Text in a code page is almost never valid as either.
pub fn decode_output(bytes: &[u8]) -> String {
    decode_marked_utf16le(bytes).unwrap_or_else(|| match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => decode_code_page(CP_OEMCP, bytes),
    })
}

/// Text as a console program reads it from a pipe. What its code page lacks becomes `?`.
pub fn encode_input(text: &str) -> Vec<u8> {
    let wide = Vec::from_iter(text.encode_utf16());
    // No code page takes more than three bytes for a unit.
    let mut bytes = vec![0; 3 * wide.len()];
    let [from, to] = [wide.len(), bytes.len()].map(|len| i32::try_from(len).unwrap_or(0));
    let (default, is_used) = (std::ptr::null(), std::ptr::null_mut());
    // SAFETY: the buffers hold `from` and `to` items.
    let len = unsafe {
        WideCharToMultiByte(
            CP_OEMCP,
            0,
            wide.as_ptr(),
            from,
            bytes.as_mut_ptr(),
            to,
            default,
            is_used,
        )
    };
    bytes.truncate(len as usize);
    bytes
}

fn decode_code_page(page: u32, bytes: &[u8]) -> String {
    let mut wide = vec![0; bytes.len()];
    let size = i32::try_from(bytes.len()).unwrap_or(0);
    // SAFETY: both buffers hold `size` items.
    match unsafe { MultiByteToWideChar(page, 0, bytes.as_ptr(), size, wide.as_mut_ptr(), size) } {
        0 => String::from_utf8_lossy(bytes).into_owned(),
        count => String::from_utf16_lossy(wide.split_at(count as usize).0),
    }
}

fn units(bytes: &[u8]) -> Vec<u16> {
    bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect()
}

/// The text before the first NUL.
fn wide_text(wide: &[u16]) -> String {
    String::from_utf16_lossy(wide.split(|&unit| unit == 0).next().unwrap_or_default())
}

/// # Safety
/// `pointer` is null or points to text that ends in a NUL.
unsafe fn pointer_text(pointer: *const u16) -> String {
    // SAFETY: the caller's promise: nothing past the NUL is read.
    let units = (0..).map_while(|at| unsafe { (!pointer.is_null()).then(|| *pointer.add(at)) });
    String::from_utf16_lossy(&units.take_while(|&unit| unit != 0).collect::<Vec<_>>())
}

/// Makes a call that fills a buffer with a name or a short path, and returns that text.
fn fetch_text(call: &dyn Fn(*mut u16, *mut u32) -> BOOL) -> io::Result<String> {
    let mut text = [0; 512];
    check(call(text.as_mut_ptr(), &mut (text.len() as u32)))?;
    Ok(wide_text(&text))
}

fn check(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Checks the result of a call that returns its error code.
fn check_code(code: u32) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code as i32)) }
}

/// # Safety
/// `handle` has just come from a call that either opens one for the caller or sets the last error.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_is_decoded_from_a_code_page_unless_it_is_unicode() {
        assert_eq!(decode_code_page(850, b"Datentr\x84ger"), "Datenträger");
        assert_eq!(decode_code_page(932, b"\x93\xfa\x96\x7b"), "日本");
        assert_eq!(decode_output(b"\x84"), decode_code_page(CP_OEMCP, b"\x84"));
        assert_eq!(decode_output("ä€".as_bytes()), "ä€");
        assert_eq!(decode_output(b"\xff\xfea\0\xac\x20"), "a€");
        assert_eq!(decode_output(b""), "");
    }
}
