//! Reads one beacon's options. Nothing here touches the machine.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use skosh_api::schedule;
use skosh_data::{
    regex::{Flags, Regex},
    text::{printable, quoted},
    units::parse_duration,
    value::{Map, Value},
};

use super::{figures, lines, services};
use crate::job::{Failure, arguments::text};

/// The shortest time between two polls, which is also the usual one.
pub(super) const TICK: Duration = Duration::from_secs(1);

/// What a poll has found: for each event, the end of its tag and its data.
pub(super) type Findings = Vec<(String, Value)>;

/// It may block, and it remembers what it needs of earlier polls.
type Poll = dyn FnMut(&mut Findings) -> Result<(), Failure> + Send;

pub(super) enum Probe {
    /// It is shared with the thread that polls.
    Blocking(Arc<Mutex<Box<Poll>>>),
    Services(Vec<services::Service>),
}

impl Probe {
    pub(super) fn blocking(poll: Box<Poll>) -> Self {
        Self::Blocking(Arc::new(poll.into()))
    }
}

type Reader = fn(&mut Options) -> Result<Probe, Failure>;

/// Salt's names for the kinds of beacon that this system has.
pub(super) const KINDS: &[(&str, Reader)] = &[
    #[cfg(not(target_os = "macos"))]
    ("diskusage", figures::diskusage),
    #[cfg(target_os = "linux")]
    ("inotify", super::inotify::read),
    #[cfg(unix)]
    ("load", figures::load),
    ("log", lines::read),
    #[cfg(not(target_os = "macos"))]
    ("memusage", figures::memusage),
    #[cfg(not(target_os = "macos"))]
    ("ps", figures::ps),
    ("service", services::read),
];

pub(super) struct Entry {
    pub kind: &'static str,
    pub probe: Probe,
    pub interval: Duration,
    pub is_enabled: bool,
    pub runs_once: bool,
    pub pauses_for_states: bool,
}

impl Entry {
    pub(super) fn read(name: &str, options: &Value) -> Result<Self, Failure> {
        if name.is_empty() || name.contains(char::is_control) {
            return Err("that cannot name a beacon".into());
        }
        let mut options = Options::of("its options", options)?;
        let kind = options.take("beacon_module").map_or(name.into(), |kind| text(&kind));
        let Some(&(kind, read)) = KINDS.iter().find(|(other, _)| *other == kind) else {
            let kinds: Vec<_> = KINDS.iter().map(|(kind, _)| *kind).collect();
            let (kind, kinds) = (quoted(&kind), kinds.join(", "));
            return Err(format!("Skosh has no beacon {kind} on this system. It has {kinds}").into());
        };
        // Salt's manual has `enable: True` in its states, though only `enabled` is ever read.
        options.0.0.retain(|pair| *pair != ("enable".into(), true.into()));
        let entry = Self {
            kind,
            interval: options.seconds("interval")?.max(TICK),
            is_enabled: options.flag("enabled")?.unwrap_or(true),
            runs_once: options.flag("run_once")?.unwrap_or(false),
            pauses_for_states: options.flag("disable_during_state_run")?.unwrap_or(false),
            probe: read(&mut options)?,
        };
        options.finish().map(|()| entry)
    }
}

pub(super) fn complain(name: &str, why: &Failure) {
    log::error!("the beacon {} will not run: {}", quoted(name), printable(&why.to_string()));
}

/// The options that have not been read yet.
pub(super) struct Options(pub Map);

impl Options {
    /// Takes a map, or a list of maps as Salt has it. `what` is for the message.
    pub(super) fn of(what: &str, given: &Value) -> Result<Self, Failure> {
        let mut all = Map::new();
        for item in given.as_list().unwrap_or(std::slice::from_ref(given)) {
            match item {
                Value::Map(map) => map.iter().for_each(|it| all.insert(it.0.clone(), it.1.clone())),
                Value::Nil => {}
                other => return Err(expected(what, "names with values", other)),
            }
        }
        Ok(Self(all))
    }

    /// The form that Salt has.
    pub(super) fn into_list(self) -> Value {
        self.0.0.into_iter().map(|pair| Map(vec![pair])).collect()
    }

    pub(super) fn take(&mut self, key: &str) -> Option<Value> {
        self.0.remove(key).filter(|value| *value != Value::Nil)
    }

    pub(super) fn required(&mut self, key: &str) -> Result<Value, Failure> {
        self.take(key).ok_or_else(|| format!("it needs the option '{key}'").into())
    }

    /// The things that a beacon watches, each by its name and with its own options.
    pub(super) fn subjects(&mut self, key: &str) -> Result<Vec<(String, Value)>, Failure> {
        let Self(subjects) = Self::of(key, &self.required(key)?)?;
        Ok(subjects.0.into_iter().map(|(name, value)| (text(&name), value)).collect())
    }

    pub(super) fn flag(&mut self, key: &str) -> Result<Option<bool>, Failure> {
        let read =
            |value| schedule::flag(&value).map_err(|_| expected(key, "True or False", &value));
        self.take(key).map(read).transpose()
    }

    /// It is zero if the option is not there.
    pub(super) fn seconds(&mut self, key: &str) -> Result<Duration, Failure> {
        let given = self.take(key).unwrap_or_default();
        if let Some(span) = given.as_str().and_then(|text| parse_duration(text).ok()) {
            return Ok(Duration::from_millis(span.as_millis().min(u32::MAX.into())));
        }
        Ok(crate::job::arguments::seconds(key, &given)?.unwrap_or_default())
    }

    /// Fails on an option that nothing has read.
    pub(super) fn finish(self) -> Result<(), Failure> {
        match self.0.iter().next() {
            Some((key, _)) => Err(no_option(key)),
            None => Ok(()),
        }
    }
}

pub(super) fn no_option(key: &Value) -> Failure {
    format!("it has no option {}", quoted(&text(key))).into()
}

pub(super) fn expected(what: &str, wanted: &str, found: &Value) -> Failure {
    format!("{}: expected {wanted}, not {}", printable(what), quoted(&text(found))).into()
}

/// Reads a number, which may end in `%`.
pub(super) fn number(what: &str, value: &Value) -> Result<f64, Failure> {
    let number = text(value).trim_end_matches('%').trim().parse::<f64>().ok();
    number.filter(|number| number.is_finite()).ok_or_else(|| expected(what, "a number", value))
}

pub(super) fn regex(pattern: &str) -> Result<Regex, Failure> {
    Regex::new(pattern, Flags::default()).map_err(|why| why.to_string().into())
}

pub(super) fn matches_start(regex: &Regex, text: &str) -> Result<bool, Failure> {
    Ok(regex.match_start(text).map_err(|error| error.to_string())?.is_some())
}
