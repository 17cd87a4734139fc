//! What a command starts with: its program, environment and identity, and nothing of the agent's.

use std::{
    env,
    ffi::c_int,
    io, mem,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
    ptr,
};

use rustix::{
    fs::Mode,
    process::{RawGid, RawUid, Resource, geteuid, getrlimit, setsid, umask},
};

use super::{
    account::{self, Account},
    check, kernel,
};
use crate::{Error, Launch, Line, words};

/// The `PATH` of commands when the agent was started with none.
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The service manager meant these for the agent alone.
const SERVICE_VARIABLES: [&str; 3] = ["NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC"];

/// The highest signal of any supported kernel, which is that of MIPS.
const LAST_SIGNAL: c_int = 127;

/// Where the kernel cannot close all descriptors at once, this many are tried at most.
const MAX_DESCRIPTORS: u64 = 65_536;

/// Builds the command, without its streams and the job's own variables. Also returns the home of
/// the user who runs it.
pub(crate) fn command(launch: &Launch) -> Result<(Command, Option<PathBuf>), Error> {
    let shell = match &launch.shell {
        Some(shell) if is_program(shell) => shell.clone(),
        Some(shell) => return Err(Error::NoSuchShell(shell.clone())),
        None => default_shell(),
    };
    let mut words = match &launch.line {
        Line::Words(words) => words.clone(),
        Line::Text(text) if launch.through_shell => vec![text.clone()],
        Line::Text(text) => words::split(text)?,
    };
    if launch.through_shell {
        words.splice(..0, [shell.clone(), "-c".into()]);
    }
    let (program, arguments) = words.split_first().ok_or(Error::EmptyCommand)?;
    let mut command = Command::new(program);
    command.args(arguments);

    if launch.clean_env {
        command.env_clear();
    }
    for name in SERVICE_VARIABLES {
        command.env_remove(name);
    }
    super::zone::keep_from(&mut command);
    let has_path = env::var_os("PATH").is_some_and(|path| !path.is_empty());
    let needs_path = if launch.clean_env { launch.prepend_path.is_some() } else { !has_path };
    if needs_path {
        command.env("PATH", DEFAULT_PATH);
    }

    let find = |name: &String| Account::named(name).ok_or_else(|| Error::NoSuchUser(name.clone()));
    let account = launch.user.as_ref().map(find).transpose()?;
    let home = match &account {
        Some(Account { name, home, .. }) => {
            command.envs([("USER", name), ("LOGNAME", name), ("HOME", home), ("SHELL", &shell)]);
            Some(home.into())
        }
        None => env::home_dir(),
    };
    let identity = Identity::of(account, launch.group.as_deref())?;
    let mask = launch.umask.map(|bits| Mode::from_bits_retain(bits as _));
    let open_limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let descriptors = open_limit.min(MAX_DESCRIPTORS);
    // SAFETY: the closure makes only system calls; it neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(move || {
            detach(descriptors as c_int)?;
            if let Some(mask) = mask {
                umask(mask);
            }
            identity.assume()
        });
    }
    Ok((command, home))
}

/// Returns `SHELL`, as Salt does, unless that is a service account's placeholder for having no
/// shell.
pub fn default_shell() -> String {
    usable_shell(env::var("SHELL").ok())
}

/// The shell that this process's user gets at a login.
pub fn login_shell() -> String {
    usable_shell(Account::current().map(|account| account.shell))
}

fn usable_shell(shell: Option<String>) -> String {
    let refuses = |shell: &str| shell.ends_with("/nologin") || shell.ends_with("/false");
    shell.filter(|shell| !refuses(shell) && is_program(shell)).unwrap_or_else(|| "/bin/sh".into())
}

/// Whether the path leads to a file that can be run.
pub fn is_program(path: &str) -> bool {
    let file = Path::new(path).metadata();
    file.is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// This runs in the child. It starts a session of its own, which no terminal can hang up on, and
/// drops the signal settings and open files that the agent has or inherited.
fn detach(descriptors: c_int) -> io::Result<()> {
    setsid()?;
    // SAFETY: system calls on this process alone, with a signal set that lives on this stack. They
    // fail harmlessly for numbers that are no signal or no open file.
    unsafe {
        for signal in 1..=LAST_SIGNAL {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none = mem::zeroed();
        libc::sigemptyset(&mut none);
        check(libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut()))?;
        // The descriptors are marked rather than closed, since one of them reports a failed `exec`
        // to the parent.
        if !kernel::close_all_on_exec() {
            for descriptor in 3..descriptors {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
        }
    }
    Ok(())
}

/// The ids to change to, looked up beforehand because the child may not allocate.
struct Identity {
    user: Option<(RawUid, Vec<RawGid>)>,
    gid: Option<RawGid>,
}

impl Identity {
    fn of(account: Option<Account>, group: Option<&str>) -> Result<Self, Error> {
        let find = |name| account::group_id(name).ok_or_else(|| Error::NoSuchGroup(name.into()));
        let mut identity = Self { user: None, gid: group.map(find).transpose()? };
        let own_uid = geteuid().as_raw();
        match account {
            Some(account) if own_uid == 0 => {
                let mut groups = account.groups();
                groups.truncate(kernel::MAX_GROUPS);
                identity.gid = identity.gid.or(Some(account.gid));
                identity.user = Some((account.uid, groups));
            }
            Some(Account { uid, name, .. }) if uid != own_uid => {
                return Err(Error::NotRoot(name));
            }
            _ => {}
        }
        Ok(identity)
    }

    /// This runs in the child. The user is changed last, since that gives up the right to change
    /// the others. `rustix` has these calls only for Linux.
    fn assume(&self) -> io::Result<()> {
        // SAFETY: system calls on this process alone, with a list of the stated length.
        unsafe {
            if let Some(gid) = self.gid {
                check(libc::setgid(gid))?;
            }
            if let Some((uid, groups)) = &self.user {
                check(libc::setgroups(groups.len() as _, groups.as_ptr()))?;
                check(libc::setuid(*uid))?;
            }
        }
        Ok(())
    }
}
