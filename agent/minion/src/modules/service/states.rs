//! The states of `service`.

use std::time::Duration;

use skosh_data::value::Value;

#[cfg(unix)]
use super::masks;
use crate::{
    apply::{Done, State, Verdict, Would},
    job::arguments::text,
    modules::registry::StateBodies,
    system::{
        Error,
        services::{Options, Service},
    },
};

pub(super) const BODIES: StateBodies = &[
    ("service.dead", dead),
    ("service.disabled", disabled),
    ("service.enabled", enabled),
    #[cfg(unix)]
    ("service.masked", |state| masks::keep(state, true)),
    ("service.mod_watch", mod_watch),
    ("service.running", running),
    #[cfg(unix)]
    ("service.unmasked", |state| masks::keep(state, false)),
];

fn service<'a>(state: &State<'a>) -> Result<Service<'a>, Error> {
    let mut service = Service::new(state.job, state.name)?;
    service.options = Options {
        signature: state.text("sig").filter(|pattern| !pattern.is_empty()),
        is_queued: state.flag("no_block"),
        unmasks: state.flag("unmask"),
        unmasks_runtime: state.flag("unmask_runtime"),
    };
    Ok(service)
}

fn not_available(name: &str) -> String {
    format!("The named service {name} is not available")
}

/// A missing service does not fail a dry run, since an earlier state may install it.
fn not_yet(name: &str, done: &str) -> Verdict {
    Ok(Would(format!(
        "Service {name} not present; if created in this state run, it would have been {done}"
    )))
}

fn init_delay(state: &State<'_>) -> Result<Duration, Error> {
    let seconds = state.text("init_delay").map_or(Some(0.0), |seconds| seconds.parse().ok());
    // The bound keeps the moment within what a clock can hold.
    let seconds = seconds.filter(|seconds| (0.0..=f64::from(u32::MAX)).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| "The argument 'init_delay' must be a number of seconds, 0 or more".into())
}

/// To Salt, text is true only if it is `true` or a number above 0, and a bare number asks for nothing.
fn enable(state: &State<'_>) -> Option<bool> {
    match state.get("enable") {
        Value::Str(word) => {
            Some(word.eq_ignore_ascii_case("true") || word.parse::<u32>().is_ok_and(|it| it > 0))
        }
        other => other.as_bool(),
    }
}

fn is_set(service: &Service<'_>, enables: bool) -> Result<bool, Error> {
    if enables { service.is_enabled() } else { service.is_disabled() }
}

/// Enables or disables the service. `status` is how the comment describes whether it is running.
fn set_boot(state: &mut State<'_>, service: &Service<'_>, enables: bool, status: &str) -> Verdict {
    let (name, word) = (state.name, if enables { "enabled" } else { "disabled" });
    if is_set(service, enables)? {
        return Ok(Done(format!("Service {name} is already {word}, and is {status}")));
    } else if state.test {
        return Ok(Would(format!("Service {name} set to be {word}")));
    }
    service.set_enabled(enables)?;
    if !is_set(service, enables)? {
        return Err(format!("Service {name} could not be {word}, and is {status}").into());
    }
    state.change(name, true);
    Ok(Done(format!("Service {name} has been {word}, and is {status}")))
}

const AS_DESIRED: &str = "in the desired state";

fn running(state: &mut State<'_>) -> Verdict {
    #[cfg(unix)]
    if state.flag("unmask") {
        let line = masks::lift(state);
        return Ok(match keep(state, true)? {
            Done(comment) => Done(format!("{comment}\n{line}")),
            Would(comment) => Would(format!("{comment}\n{line}")),
        });
    }
    keep(state, true)
}

fn dead(state: &mut State<'_>) -> Verdict {
    keep(state, false)
}

fn keep(state: &mut State<'_>, runs: bool) -> Verdict {
    let (name, service) = (state.name, service(state)?);
    let word = |running, dead| if runs { running } else { dead };
    if state.has("enabled") {
        return Err(format!(
            "Service {name} uses non-existent option \"enabled\".  Perhaps \"enable\" option was intended?"
        ).into());
    } else if !service.is_available()? {
        return match runs {
            _ if state.test => not_yet(name, word("started", "stopped")),
            true => Err(not_available(name).into()),
            false => Ok(Done(not_available(name))),
        };
    }
    let (enable, delay) = (enable(state), init_delay(state)?);
    if service.is_running()? == runs {
        return match enable {
            Some(enables) if !is_set(&service, enables)? => {
                set_boot(state, &service, enables, AS_DESIRED)
            }
            _ => Ok(Done(format!("The service {name} is already {}", word("running", "dead")))),
        };
    } else if state.test {
        return Ok(Would(format!("Service {name} is set to {}", word("start", "be killed"))));
    }
    // Windows will not start a service that is disabled.
    if cfg!(windows) && runs && enable == Some(true) {
        set_boot(state, &service, true, AS_DESIRED)?;
    }
    let outcome = service.act(word("start", "stop"));
    if outcome.is_ok() {
        state.job.sleep(delay)?;
    }
    let is_running = service.is_running()?;
    if is_running == runs {
        state.change(name, runs);
    }
    // As in Salt, the next boot is set up even if the service has failed now.
    let status = if is_running { "running" } else { "dead" };
    let boot = enable.map(|enables| set_boot(state, &service, enables, status)).transpose();
    let failure = format!("Service {name} failed to {}", word("start", "die"));
    outcome.map_err(|problem| format!("{failure}\n{problem}"))?;
    if is_running != runs {
        return Err(failure.into());
    }
    let mut comment = match boot? {
        Some(Done(comment) | Would(comment)) => comment,
        None if runs => format!("Started service {name}"),
        None => format!("Service {name} was killed"),
    };
    if runs && !delay.is_zero() {
        comment += &format!("\nDelayed return for {} seconds", text(state.get("init_delay")));
    }
    Ok(Done(comment))
}

fn enabled(state: &mut State<'_>) -> Verdict {
    let service = service(state)?;
    match service.is_available()? {
        true => set_boot(state, &service, true, AS_DESIRED),
        false if state.test => not_yet(state.name, "enabled"),
        false => Err(not_available(state.name).into()),
    }
}

fn disabled(state: &mut State<'_>) -> Verdict {
    let service = service(state)?;
    match service.is_available()? {
        true => set_boot(state, &service, false, AS_DESIRED),
        false => Ok(Done(not_available(state.name))),
    }
}

fn mod_watch(state: &mut State<'_>) -> Verdict {
    let service = service(state)?;
    let (verb, done) = match (state.low.function.as_str(), service.is_running()?) {
        ("dead", false) => return Ok(Done("Service is already stopped".into())),
        ("dead", true) => ("stop", "stopped"),
        ("running", false) => ("start", "started"),
        ("running", true) if !state.flag("reload") || cfg!(windows) => ("restart", "restarted"),
        ("running", true) if state.flag("force") => ("force-reload", "forcefully reloaded"),
        ("running", true) => ("reload", "reloaded"),
        (other, _) => return Err(format!("Unable to trigger watch for service.{other}").into()),
    };
    if state.test {
        return Ok(Would(format!("Service is set to be {done}")));
    }
    let delay = init_delay(state)?;
    if verb == "start" && !service.is_own() {
        // As in Salt, this clears what a crash has left, such as a pid file. It may well fail.
        drop(service.act("stop"));
    }
    let outcome = service.act(verb);
    state.change(state.name, outcome.is_ok());
    outcome.map_err(|problem| format!("Failed to {verb} the service\n{problem}"))?;
    state.job.sleep(delay)?;
    Ok(Done(format!("Service {done}")))
}
