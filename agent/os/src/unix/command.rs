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

use super::{
    account::{self, Account},
    check, kernel, words,
};
use crate::{Launch, Line};

/// For an agent that was started with no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The service manager meant these for the agent alone.
const SERVICE_VARIABLES: [&str; 3] = ["NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC"];

/// The highest signal of any supported kernel, which is that of MIPS.
const LAST_SIGNAL: c_int = 127;

/// Where the kernel cannot close all descriptors at once, this many are tried at most.
const MAX_DESCRIPTORS: libc::c_long = 65_536;

/// The command without its streams and the user's own variables, and the home of whoever runs it.
pub(crate) fn command(launch: &Launch) -> Result<(Command, Option<PathBuf>), String> {
    let shell = match &launch.shell {
        Some(shell) if is_program(shell) => shell.clone(),
        Some(shell) => return Err(format!("The shell {shell} is not available")),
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
    let (program, arguments) = words.split_first().ok_or("The command is empty")?;
    let mut command = Command::new(program);
    command.args(arguments);

    if launch.clean_env {
        command.env_clear();
    }
    for name in SERVICE_VARIABLES {
        command.env_remove(name);
    }
    let has_path = env::var_os("PATH").is_some_and(|path| !path.is_empty());
    let needs_path = if launch.clean_env { launch.prepend_path.is_some() } else { !has_path };
    if needs_path {
        command.env("PATH", DEFAULT_PATH);
    }

    let find =
        |name: &String| Account::named(name).ok_or(format!("User '{name}' is not available"));
    let account = launch.user.as_ref().map(find).transpose()?;
    let home = match &account {
        Some(Account { name, home, .. }) => {
            command.envs([("USER", name), ("LOGNAME", name), ("HOME", home), ("SHELL", &shell)]);
            Some(home.into())
        }
        None => env::home_dir(),
    };
    let (identity, umask) = (Identity::of(account, launch.group.as_deref())?, launch.umask);
    // SAFETY: `sysconf` only reads a limit.
    let descriptors = match unsafe { libc::sysconf(libc::_SC_OPEN_MAX) } {
        limit @ 0..MAX_DESCRIPTORS => limit,
        _ => MAX_DESCRIPTORS,
    };
    // SAFETY: the closure makes only system calls; it neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(move || {
            leave_the_agent(descriptors as c_int)?;
            if let Some(umask) = umask {
                libc::umask(libc::mode_t::from(umask));
            }
            identity.assume()
        });
    }
    Ok((command, home))
}

/// `SHELL`, as in Salt, unless that is a service account's way of having none.
fn default_shell() -> String {
    let refuses = |shell: &str| shell.ends_with("/nologin") || shell.ends_with("/false");
    let shell = env::var("SHELL").ok().filter(|shell| !refuses(shell) && is_program(shell));
    shell.unwrap_or_else(|| "/bin/sh".into())
}

fn is_program(path: &str) -> bool {
    let file = Path::new(path).metadata();
    file.is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// Runs in the child. It gets a session of its own, which no terminal can hang up on, and sheds the
/// signal settings and open files that the agent has, or was itself started with.
fn leave_the_agent(descriptors: c_int) -> io::Result<()> {
    // SAFETY: system calls on this process alone, with a signal set that lives on this stack. They
    // fail harmlessly for numbers that are no signal or no open file.
    unsafe {
        check(libc::setsid())?;
        for signal in 1..=LAST_SIGNAL {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none = mem::zeroed();
        libc::sigemptyset(&mut none);
        check(libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut()))?;
        // Marked and not closed, since one of them carries the news of a failed `exec`.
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
    user: Option<(libc::uid_t, Vec<libc::gid_t>)>,
    gid: Option<libc::gid_t>,
}

impl Identity {
    fn of(account: Option<Account>, group: Option<&str>) -> Result<Self, String> {
        let find = |name| account::group_id(name).ok_or(format!("Group '{name}' is not available"));
        let mut identity = Self { user: None, gid: group.map(find).transpose()? };
        // SAFETY: `geteuid` only reads an id.
        let own_uid = unsafe { libc::geteuid() };
        match account {
            Some(account) if own_uid == 0 => {
                let mut groups = account.groups();
                groups.truncate(kernel::MAX_GROUPS);
                identity.gid = identity.gid.or(Some(account.gid));
                identity.user = Some((account.uid, groups));
            }
            Some(Account { uid, name, .. }) if uid != own_uid => {
                return Err(format!("Cannot run as '{name}': the minion does not run as root"));
            }
            _ => {}
        }
        Ok(identity)
    }

    /// Runs in the child. The user comes last, since it takes the right to change the others.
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
