//! Other services, through the Service Control Manager.

use std::{
    io,
    ptr::{null, null_mut},
};

use windows_sys::Win32::{
    Foundation::ERROR_SERVICE_DOES_NOT_EXIST,
    System::Services::{
        ChangeServiceConfigW, CloseServiceHandle, ControlService, OpenSCManagerW, OpenServiceW,
        QueryServiceStatus, SC_HANDLE, SC_MANAGER_CONNECT, SERVICE_AUTO_START,
        SERVICE_CHANGE_CONFIG, SERVICE_CONTROL_STOP, SERVICE_DISABLED, SERVICE_NO_CHANGE,
        SERVICE_PAUSED, SERVICE_QUERY_STATUS, SERVICE_RUNNING, SERVICE_START, SERVICE_STATUS,
        SERVICE_STOP, SERVICE_STOPPED, StartServiceW,
    },
};

use super::{check, files::wide_path};

pub struct Handle(pub(super) SC_HANDLE);

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Stopped,
    Changing,
    Running,
}

impl Handle {
    pub(super) fn new(handle: SC_HANDLE) -> io::Result<Self> {
        check((!handle.is_null()).into()).map(|()| Self(handle))
    }

    fn open(name: &str, rights: u32) -> io::Result<Self> {
        let name = wide_path(name.as_ref());
        // SAFETY: the null arguments are optional, and `name` ends in a NUL.
        unsafe {
            let manager = Self::new(OpenSCManagerW(null(), null(), SC_MANAGER_CONNECT))?;
            Self::new(OpenServiceW(manager.0, name.as_ptr(), rights | SERVICE_QUERY_STATUS))
        }
    }

    /// Opens a service for queries, or returns `None` if there is no such service.
    pub fn to_query(name: &str) -> io::Result<Option<Self>> {
        match Self::open(name, 0) {
            Err(error) if error.raw_os_error() == Some(ERROR_SERVICE_DOES_NOT_EXIST as i32) => {
                Ok(None)
            }
            opened => opened.map(Some),
        }
    }

    pub fn to_control(name: &str) -> io::Result<Self> {
        Self::open(name, SERVICE_START | SERVICE_STOP | SERVICE_CHANGE_CONFIG)
    }

    pub fn phase(&self) -> io::Result<Phase> {
        let mut status = SERVICE_STATUS::default();
        // SAFETY: the handle is open, and the call fills `status`.
        check(unsafe { QueryServiceStatus(self.0, &mut status) })?;
        Ok(match status.dwCurrentState {
            SERVICE_STOPPED => Phase::Stopped,
            SERVICE_RUNNING | SERVICE_PAUSED => Phase::Running,
            _ => Phase::Changing,
        })
    }

    pub fn start(&self) -> io::Result<()> {
        // SAFETY: the handle is open, and there are no arguments.
        check(unsafe { StartServiceW(self.0, 0, null()) })
    }

    pub fn stop(&self) -> io::Result<()> {
        // SAFETY: the handle is open, and the call fills the status.
        check(unsafe {
            ControlService(self.0, SERVICE_CONTROL_STOP, &mut SERVICE_STATUS::default())
        })
    }

    /// Makes the service start at boot, or else disables it.
    pub fn set_automatic(&self, automatic: bool) -> io::Result<()> {
        let start = if automatic { SERVICE_AUTO_START } else { SERVICE_DISABLED };
        let (same, none) = (SERVICE_NO_CHANGE, null());
        // SAFETY: the handle is open, and a null argument leaves its setting as it is.
        check(unsafe {
            ChangeServiceConfigW(
                self.0,
                same,
                start,
                same,
                none,
                none,
                null_mut(),
                none,
                none,
                none,
                none,
            )
        })
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and is not used again.
        unsafe { CloseServiceHandle(self.0) };
    }
}
