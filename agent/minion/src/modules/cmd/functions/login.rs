//! The environment that `runas` brings: what the user would have after logging in.

use std::time::Duration;

use skosh_os::{Launch, Line, Output};

use crate::{
    job::{Failure, running, running::RunningJob},
    system::process,
};

/// How long a login may take. It is Salt's figure.
const MAX_LOGIN_TIME: Duration = Duration::from_secs(10);
/// The most that a login may print, with its environment.
const MAX_LOGIN_OUTPUT: usize = 1 << 20;

/// This stands on both sides of the environment, since a profile may print anything.
const MARK: &str = "--skosh-environment--";
/// These always describe the user, whatever the profile or `env` say.
const IDENTITY: [&str; 2] = ["HOME", "USER"];

/// Puts the variables of the user's login under those that the command was given. As in Salt, the
/// command runs without them if the login fails.
pub(super) async fn with_environment(
    mut launch: Launch,
    job: &RunningJob,
) -> Result<Launch, Failure> {
    let Some(user) = &launch.user else { return Ok(launch) };
    // Only root can log in without a password. A name that is no user's never reaches `su`.
    if skosh_os::is_root() && !user.starts_with('-') {
        let shell = launch.shell.clone().unwrap_or_else(skosh_os::default_shell);
        let found = log_in(user, &shell, job).await;
        if let Some(signal) = job.last_signal() {
            return Err(running::ended(signal, " before its command began"));
        }
        match found {
            Some(variables) => drop(launch.env.splice(..0, variables)),
            None => log::debug!("the login environment of '{user}' could not be read"),
        }
    }
    launch.env.retain(|(name, _)| !IDENTITY.contains(&name.as_str()));
    Ok(launch)
}

async fn log_in(user: &str, shell: &str, job: &RunningJob) -> Option<Vec<(String, String)>> {
    // The `env` of an old BusyBox has no `-0`.
    let script =
        format!("echo {MARK}; /usr/bin/env -0 || /bin/cat /proc/self/environ; echo {MARK}");
    let line = Line::of(&["su", "-s", shell, "-", user, "-c", &script]);
    let su = Launch { line, output: Output::Apart, ..Launch::default() };
    let ran = process::foreground(su, Some(job), Some(MAX_LOGIN_TIME), &[], MAX_LOGIN_OUTPUT).await;
    variables(&ran.ok()?.stdout)
}

fn variables(printed: &str) -> Option<Vec<(String, String)>> {
    let (_, rest) = printed.split_once(MARK).filter(|_| printed.len() <= MAX_LOGIN_OUTPUT)?;
    let (listed, _) = rest.trim_start().rsplit_once(MARK)?;
    let pairs = listed.split('\0').filter_map(|pair| pair.split_once('='));
    Some(pairs.map(|(name, value)| (name.into(), value.into())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_list_between_the_marks_counts() {
        let printed = format!("X=greeting\n{MARK}\nA=b=c\nd\0E=\0{MARK}\n");
        let wanted = Some(vec![("A".into(), "b=c\nd".into()), ("E".into(), String::new())]);
        assert_eq!(variables(&printed), wanted);
        assert_eq!(variables(&format!("{MARK}\nA=b\0")), None);

        let padded = |length: usize| printed.clone() + &" ".repeat(length - printed.len());
        assert_eq!(variables(&padded(MAX_LOGIN_OUTPUT)), wanted);
        assert_eq!(variables(&padded(MAX_LOGIN_OUTPUT + 1)), None);
    }
}
