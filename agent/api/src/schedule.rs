//! The entries of a `schedule`, parsed from Salt's options. Both daemons report mistakes in the
//! same words.

use std::fmt::Display;

use skosh_data::{
    args::Arguments,
    calendar::{BadMoments, Moments},
    output::python_str,
    text,
    text::quoted,
    value::{Map, Value},
};

/// The most entries in the settings, and separately in the pillar. Each further one is reported.
pub const MAX_ENTRIES: usize = 64;
/// The most times in one `when`.
const MAX_TIMES: usize = 64;
/// The most that `maxrunning` can be.
const MAX_RUNNING: u64 = 16;
/// The longest interval or splay, in seconds.
const MAX_SECONDS: u64 = 3660 * 86_400;
/// The key that turns the whole schedule on or off. It sits beside the entries.
pub const ENABLED: &str = "enabled";

const UNITS: [(&str, u64); 4] =
    [("seconds", 1), ("minutes", 60), ("hours", 3600), ("days", 86_400)];
const OPTIONS: &str = "function args job_args kwargs job_kwargs seconds minutes hours days when \
    once cron splay maxrunning run_on_start enabled return_job metadata name jid_include";

/// Why an entry will not run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("a schedule can have at most {MAX_ENTRIES} entries")]
    TooManyEntries,
    #[error("it needs {0}")]
    Missing(&'static str),
    #[error("its interval must be a second or more")]
    ZeroInterval,
    /// One of the errors below, with the option that it is about.
    #[error("{}: {why}", text::printable(.key))]
    InOption { key: String, why: Box<Error> },
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("expected a whole number from {least} to {most}, not {}", quoted(.text))]
    Number { text: String, least: u64, most: u64 },
    #[error("expected True or False, not {}", quoted(.0))]
    Flag(String),
    #[error("an entry has only one of an interval, `when`, `once` and `cron`")]
    SecondTiming,
    #[error("there can be at most {MAX_TIMES} times")]
    TooManyTimes,
    #[error(transparent)]
    Moments(#[from] BadMoments),
    #[error("Skosh does not support it")]
    Unsupported,
    #[error("Skosh does not support it; did you mean '{0}'?")]
    Misspelt(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub function: String,
    pub arguments: Arguments,
    pub timing: Timing,
    /// The least and the most seconds by which a run is delayed.
    pub splay: (u64, u64),
    pub maxrunning: usize,
    pub run_on_start: bool,
    pub enabled: bool,
    pub return_job: bool,
    /// A map, or nil.
    pub metadata: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Timing {
    /// An interval, in seconds.
    Every(u64),
    At(Vec<Moments>),
}

/// Parses each key of a schedule, in order. A valid [`ENABLED`] key gives `None`.
pub fn parse_entries(schedule: &Map) -> Vec<Option<Result<Entry, Error>>> {
    let mut count = 0;
    let parse = |(name, options): &(Value, Value)| {
        if name.as_str() == Some(ENABLED) {
            return flag(options).err().map(Err);
        }
        count += 1;
        Some(match count {
            ..=MAX_ENTRIES => Entry::parse(options),
            _ => Err(Error::TooManyEntries),
        })
    };
    schedule.iter().map(parse).collect()
}

/// The message that reports an invalid entry.
pub fn complaint(name: &Value, why: &dyn Display) -> String {
    format!("{} will not run: {why}", quoted(&python_str(name)))
}

impl Entry {
    /// An entry that runs only when the minion starts.
    pub fn at_start(function: &str, positional: Vec<Value>) -> Self {
        Self {
            function: function.into(),
            arguments: Arguments { positional, named: Map::new() },
            timing: Timing::At(Vec::new()),
            splay: (0, 0),
            maxrunning: 1,
            run_on_start: true,
            enabled: true,
            return_job: true,
            metadata: Value::Nil,
        }
    }

    pub fn parse(options: &Value) -> Result<Self, Error> {
        let options =
            options.as_map().ok_or(Error::Expected("options like 'function: test.ping'"))?;
        let (mut entry, mut run_on_start) = (Self::at_start("", Vec::new()), None);
        for (key, value) in options.iter().filter(|(_, value)| *value != Value::Nil) {
            let key = python_str(key);
            let taken = match &key[..] {
                "run_on_start" => flag(value).map(|flag| run_on_start = Some(flag)),
                _ => entry.take(&key, value),
            };
            taken.map_err(|why| Error::InOption { key, why: why.into() })?;
        }
        if entry.function.is_empty() {
            return Err(Error::Missing("a `function`"));
        }
        // These functions can restart the minion, so running them at each start would be a loop.
        let restarts = ["system.", "agent."].iter().any(|name| entry.function.starts_with(name));
        let is_interval = matches!(entry.timing, Timing::Every(_));
        entry.run_on_start = run_on_start.unwrap_or(is_interval && !restarts);
        match &entry.timing {
            Timing::Every(0) => Err(Error::ZeroInterval),
            Timing::At(moments) if moments.is_empty() && !entry.run_on_start => {
                Err(Error::Missing("`seconds`, `minutes`, `hours`, `days`, `when` or `cron`"))
            }
            _ => Ok(entry),
        }
    }

    fn take(&mut self, key: &str, value: &Value) -> Result<(), Error> {
        let is_untimed = self.timing == Timing::At(Vec::new());
        if let Some((_, unit)) = UNITS.iter().find(|(name, _)| *name == key) {
            let so_far = match self.timing {
                Timing::Every(seconds) => seconds,
                _ if is_untimed => 0,
                _ => return Err(Error::SecondTiming),
            };
            self.timing = Timing::Every(so_far + unit * number(value, 0, MAX_SECONDS / unit)?);
            return Ok(());
        }
        match (key, value) {
            ("function", Value::Str(name)) if name.len() <= skosh_core::job::MAX_FUNCTION_LEN => {
                self.function.clone_from(name);
            }
            ("function", _) => return Err(Error::Expected("the name of one function")),
            ("args" | "job_args", Value::List(list)) => self.arguments.positional.clone_from(list),
            ("args" | "job_args", _) => return Err(Error::Expected("a list")),
            ("kwargs" | "job_kwargs", Value::Map(named)) => self.arguments.named.clone_from(named),
            ("metadata", Value::Map(_)) => self.metadata = value.clone(),
            ("kwargs" | "job_kwargs" | "metadata", _) => return Err(Error::Expected("a map")),
            ("when" | "once" | "cron", _) if !is_untimed => return Err(Error::SecondTiming),
            ("cron", _) => self.timing = Timing::At(vec![Moments::from_cron(&python_str(value))?]),
            ("when" | "once", _) => {
                let times = value.as_list().unwrap_or(std::slice::from_ref(value));
                if times.len() > MAX_TIMES {
                    return Err(Error::TooManyTimes);
                }
                let mut all = Vec::new();
                for time in times {
                    all.push(match Moments::from_when(&python_str(time))? {
                        Moments::Recurring(_) if key == "once" => {
                            return Err(Error::Expected("a date"));
                        }
                        moments => moments,
                    });
                }
                self.timing = Timing::At(all);
            }
            ("splay", Value::Map(span)) => {
                let (2, Some(start), Some(end)) = (span.len(), span.get("start"), span.get("end"))
                else {
                    return Err(Error::Expected("seconds, or `start` and `end`"));
                };
                let start = number(start, 0, MAX_SECONDS)?;
                self.splay = (start, number(end, start, MAX_SECONDS)?);
            }
            ("splay", _) => self.splay = (0, number(value, 0, MAX_SECONDS)?),
            ("maxrunning", _) => self.maxrunning = number(value, 1, MAX_RUNNING)? as usize,
            (ENABLED, _) => self.enabled = flag(value)?,
            ("return_job", _) => self.return_job = flag(value)?,
            // Salt's `schedule.add` writes these two into every entry.
            ("name", _) | ("jid_include", Value::Bool(true)) => {}
            _ => {
                let near = text::nearest(key, &mut OPTIONS.split(' ').filter(|name| *name != key));
                return Err(near.map_or(Error::Unsupported, Error::Misspelt));
            }
        }
        Ok(())
    }
}

fn number(value: &Value, least: u64, most: u64) -> Result<u64, Error> {
    let text = python_str(value);
    text.parse().ok().filter(|number| (least..=most).contains(number)).ok_or(Error::Number {
        text,
        least,
        most,
    })
}

pub fn flag(value: &Value) -> Result<bool, Error> {
    match &python_str(value).to_ascii_lowercase()[..] {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        other => Err(Error::Flag(other.into())),
    }
}

#[cfg(test)]
mod tests {
    use skosh_data::{map, yaml};

    use super::*;

    fn parse(options: &str) -> Result<Entry, Error> {
        Entry::parse(&yaml::parse(&format!("{{{options}}}"), 1).unwrap().to_value())
    }

    #[test]
    fn salts_options_are_read() {
        let entry = parse(
            "function: cmd.run, job_args: [ls], kwargs: {cwd: /}, hours: 1, seconds: '5', \
             splay: {start: 2, end: 9}, maxrunning: 3, return_job: no, name: a, jid_include: true",
        );
        let mut expected = Entry::at_start("cmd.run", vec!["ls".into()]);
        expected.arguments.named.insert("cwd", "/");
        (expected.timing, expected.splay) = (Timing::Every(3605), (2, 9));
        assert_eq!(entry, Ok(Entry { maxrunning: 3, return_job: false, ..expected }));
    }

    #[test]
    fn only_an_interval_that_restarts_nothing_runs_at_the_start_by_default() {
        for (options, runs) in [
            ("function: a.b, days: 1", true),
            ("function: a.b, days: 1, run_on_start: false", false),
            ("function: system.reboot, days: 1", false),
            ("function: a.b, cron: '@daily'", false),
            ("function: a.b, run_on_start: true", true),
        ] {
            assert_eq!(parse(options).unwrap().run_on_start, runs, "{options}");
        }
    }

    #[test]
    fn what_is_wrong_or_unsupported_is_named() {
        let times = |count| format!("when: [{}]", "5pm,".repeat(count));
        for (options, fault) in [
            ("minuts: 1", "minuts: Skosh does not support it; did you mean 'minutes'?"),
            ("days: 1, returner: mysql", "returner: Skosh does not support it"),
            ("days: 1, range: {start: 8am, end: 5pm}", "range: Skosh does not"),
            ("days: 1, jid_include: false", "jid_include: Skosh does not"),
            ("days: 1, cron: '@daily'", "cron: an entry has only one of"),
            ("when: 5pm, days: 1", "days: an entry has only one of"),
            ("days: 3661", "days: expected a whole number from 0 to 3660"),
            ("seconds: 0", "its interval must be"),
            ("days: 1, maxrunning: 17", "maxrunning: expected a whole number from 1 to 16"),
            ("days: 1, splay: {start: 9, end: 2}", "splay: expected a whole number from 9"),
            ("days: 1, args: ls", "args: expected a list"),
            ("once: 5pm", "once: expected a date"),
            (&times(MAX_TIMES + 1), "when: there can be at most 64"),
            ("splay: 1", "it needs `seconds`"),
        ] {
            let why = parse(&format!("function: a.b, {options}")).unwrap_err().to_string();
            assert!(why.starts_with(fault), "{why}");
        }
        assert!(parse(&format!("function: a.b, {}", times(MAX_TIMES))).is_ok());
        assert_eq!(parse("days: 1").unwrap_err().to_string(), "it needs a `function`");
    }

    #[test]
    fn entries_past_the_limit_are_named() {
        let entry = |n| ((n as i64).into(), map! { "function" => "a.b", "days" => 1 });
        let mut schedule = Map(vec![(ENABLED.into(), true.into())]);
        schedule.0.extend((0..=MAX_ENTRIES).map(entry));
        let [None, .., Some(Ok(_)), Some(Err(why))] = &parse_entries(&schedule)[..] else {
            panic!()
        };
        assert!(why.to_string().contains("at most 64"));
    }
}
