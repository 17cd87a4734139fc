//! The minion's entry in Windows' service manager, and its life as that service.

use std::{
    ffi::{OsStr, c_void},
    fmt::Display,
    io,
    path::Path,
    ptr::{null, null_mut},
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicPtr, Ordering},
    },
};

use smol::channel::Sender;
pub use windows_sys::Win32::Foundation::ERROR_SERVICE_DATABASE_LOCKED;
use windows_sys::Win32::{
    Foundation::{
        ERROR_CALL_NOT_IMPLEMENTED, ERROR_INVALID_LEVEL, ERROR_SERVICE_DOES_NOT_EXIST,
        ERROR_SERVICE_SPECIFIC_ERROR, NO_ERROR,
    },
    Storage::FileSystem::{MOVEFILE_DELAY_UNTIL_REBOOT, MoveFileExW},
    System::{
        EventLog::{
            DeregisterEventSource, EVENTLOG_ERROR_TYPE, RegisterEventSourceW, ReportEventW,
        },
        Services::*,
    },
};

use super::{check, files::wide_path as wide, services::Handle};
use crate::Control;

const NAME: &str = "skosh-minion";
const DISPLAY_NAME: &str = "Skosh minion";
const DESCRIPTION: &str = "Runs the jobs that a Skosh master sends to this machine.";
/// Windows repeats the last action for every further failure.
const RESTART_AFTER_MILLIS: u32 = 5000;

impl Handle {
    /// Opens the service manager. Only an administrator may open it `to_change` something.
    pub fn manager(to_change: bool) -> io::Result<Self> {
        let rights = if to_change { SC_MANAGER_ALL_ACCESS } else { SC_MANAGER_CONNECT };
        // SAFETY: null means this machine and its one database.
        Self::new(unsafe { OpenSCManagerW(null(), null(), rights) })
    }

    /// Opens Skosh's service, if it is installed. `self` must be the manager.
    pub fn service(&self, to_change: bool) -> io::Result<Option<Self>> {
        let rights = if to_change { SERVICE_ALL_ACCESS } else { SERVICE_QUERY_STATUS };
        let name = wide(NAME.as_ref());
        // SAFETY: the handle is open, and the name ends in a NUL.
        match Self::new(unsafe { OpenServiceW(self.0, name.as_ptr(), rights) }) {
            Err(error) if error.raw_os_error() == Some(ERROR_SERVICE_DOES_NOT_EXIST as i32) => {
                Ok(None)
            }
            opened => opened.map(Some),
        }
    }

    /// Creates or updates the service, to start at boot and again after any failure. `self` must be
    /// the manager.
    pub fn register(&self, command_line: &OsStr) -> io::Result<Self> {
        let [name, display_name, mut description] =
            [NAME, DISPLAY_NAME, DESCRIPTION].map(|text| wide(text.as_ref()));
        let line = wide(command_line.as_ref());
        let (kind, start, errors) =
            (SERVICE_WIN32_OWN_PROCESS, SERVICE_AUTO_START, SERVICE_ERROR_NORMAL);
        let mut restart = SC_ACTION { Type: SC_ACTION_RESTART, Delay: RESTART_AFTER_MILLIS };
        let on_failure = SERVICE_FAILURE_ACTIONSW {
            cActions: 1,
            lpsaActions: &mut restart,
            ..Default::default()
        };
        let on_any_failure = SERVICE_FAILURE_ACTIONS_FLAG { fFailureActionsOnNonCrashFailures: 1 };
        let description = SERVICE_DESCRIPTIONW { lpDescription: description.as_mut_ptr() };
        let extras: [(u32, *const c_void); 3] = [
            (SERVICE_CONFIG_DESCRIPTION, (&raw const description).cast()),
            (SERVICE_CONFIG_FAILURE_ACTIONS, (&raw const on_failure).cast()),
            (SERVICE_CONFIG_FAILURE_ACTIONS_FLAG, (&raw const on_any_failure).cast()),
        ];
        let (line, shown, none) = (line.as_ptr(), display_name.as_ptr(), null());
        // SAFETY: the handles are open, every text ends in a NUL or is null for "the default", and
        // each extra is of its stated kind.
        unsafe {
            let service = match self.service(true)? {
                Some(service) => check(ChangeServiceConfigW(
                    service.0,
                    kind,
                    start,
                    errors,
                    line,
                    none,
                    null_mut(),
                    none,
                    none,
                    none,
                    shown,
                ))
                .map(|()| service),
                None => Self::new(CreateServiceW(
                    self.0,
                    name.as_ptr(),
                    shown,
                    SERVICE_ALL_ACCESS,
                    kind,
                    start,
                    errors,
                    line,
                    none,
                    null_mut(),
                    none,
                    none,
                    none,
                )),
            }?;
            for (kind, extra) in extras {
                match check(ChangeServiceConfig2W(service.0, kind, extra)) {
                    // Wine does not know them all.
                    Err(error) if error.raw_os_error() == Some(ERROR_INVALID_LEVEL as i32) => {}
                    changed => changed?,
                }
            }
            Ok(service)
        }
    }

    pub fn delete(self) -> io::Result<()> {
        // SAFETY: the handle is open.
        check(unsafe { DeleteService(self.0) })
    }
}

/// Deletes a file at the next boot. This is for a program that is running, and so cannot be deleted
/// now.
pub fn delete_at_boot(path: &Path) -> io::Result<()> {
    let path = wide(path);
    // SAFETY: the path ends in a NUL.
    check(unsafe { MoveFileExW(path.as_ptr(), null(), MOVEFILE_DELAY_UNTIL_REBOOT) })
}

/// Runs the service, and returns whether it failed.
type ServiceMain = Box<dyn FnOnce() -> bool + Send>;

// These are statics because the service manager passes no context to the service's entry point.
static SERVICE_MAIN: Mutex<Option<ServiceMain>> = Mutex::new(None);
static CONTROLS: OnceLock<Sender<Control>> = OnceLock::new();
static STATUS_HANDLE: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

/// Runs `run` as the service, which is reported as running first. An error goes to the event log.
pub fn serve<E: Display>(
    controls: Sender<Control>,
    run: impl FnOnce() -> Result<(), E> + Send + 'static,
) -> io::Result<()> {
    let run: ServiceMain =
        Box::new(|| run().inspect_err(|why| log_event(&why.to_string())).is_err());
    let _ = (CONTROLS.set(controls), SERVICE_MAIN.lock().map(|mut slot| slot.replace(run)));
    let mut name = wide(NAME.as_ref());
    let entry =
        SERVICE_TABLE_ENTRYW { lpServiceName: name.as_mut_ptr(), lpServiceProc: Some(main) };
    // SAFETY: the table ends with an empty entry, and the call returns only when the service has.
    check(unsafe { StartServiceCtrlDispatcherW([entry, Default::default()].as_ptr()) })
}

extern "system" fn main(_: u32, _: *mut *mut u16) {
    let name = wide(NAME.as_ref());
    // SAFETY: the name ends in a NUL.
    let handle = unsafe { RegisterServiceCtrlHandlerExW(name.as_ptr(), Some(control), null()) };
    STATUS_HANDLE.store(handle, Ordering::Release);
    report(SERVICE_RUNNING, false);
    let run = SERVICE_MAIN.lock().ok().and_then(|mut slot| slot.take());
    let has_failed = run.is_some_and(|run| run());
    report(SERVICE_STOPPED, has_failed);
}

extern "system" fn control(control: u32, _: u32, _: *mut c_void, _: *mut c_void) -> u32 {
    let Some(controls) = CONTROLS.get() else { return NO_ERROR };
    match control {
        SERVICE_CONTROL_STOP | SERVICE_CONTROL_SHUTDOWN => {
            report(SERVICE_STOP_PENDING, false);
            controls.close();
        }
        SERVICE_CONTROL_PARAMCHANGE => _ = controls.try_send(Control::Reload),
        SERVICE_CONTROL_INTERROGATE => {}
        _ => return ERROR_CALL_NOT_IMPLEMENTED,
    }
    NO_ERROR
}

fn report(state: u32, has_failed: bool) {
    let accepted = SERVICE_ACCEPT_STOP | SERVICE_ACCEPT_SHUTDOWN | SERVICE_ACCEPT_PARAMCHANGE;
    let status = SERVICE_STATUS {
        dwServiceType: SERVICE_WIN32_OWN_PROCESS,
        dwCurrentState: state,
        dwControlsAccepted: if state == SERVICE_RUNNING { accepted } else { 0 },
        dwWin32ExitCode: if has_failed { ERROR_SERVICE_SPECIFIC_ERROR } else { NO_ERROR },
        dwServiceSpecificExitCode: has_failed.into(),
        dwCheckPoint: 0,
        dwWaitHint: if state == SERVICE_STOP_PENDING { 5000 } else { 0 },
    };
    // SAFETY: the manager checks the handle.
    unsafe { SetServiceStatus(STATUS_HANDLE.load(Ordering::Acquire), &status) };
}

fn log_event(text: &str) {
    let [name, text] = [NAME, text].map(|text| wide(text.as_ref()));
    // SAFETY: both texts end in a NUL, and a null source makes the other calls fail harmlessly.
    unsafe {
        let source = RegisterEventSourceW(null(), name.as_ptr());
        ReportEventW(source, EVENTLOG_ERROR_TYPE, 0, 1, null_mut(), 1, 0, &text.as_ptr(), null());
        DeregisterEventSource(source);
    }
}
