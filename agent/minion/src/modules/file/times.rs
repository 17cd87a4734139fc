//! Setting a file's times, for `file.touch`.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use skosh_data::value::Value;
use skosh_os::files as os;

use crate::{
    job::{Failure, arguments::integer},
    system::{
        Error,
        files::{At, Place},
    },
};

/// When a file was last read and last changed. `None` stands for now.
pub(super) struct Times([Option<Duration>; 2]);

impl Times {
    /// Each is given in seconds since 1970.
    pub(super) fn new(read: &Value, changed: &Value) -> Result<Self, Failure> {
        let parse = |time: &Value| {
            let seconds = match time {
                Value::Nil => return Ok(None),
                Value::Float(seconds) => Some(*seconds),
                other => integer(other).map(|seconds| seconds as f64),
            };
            // The year 9999 is within what every system's clock can hold.
            let span = seconds.filter(|it| (0.0..2.5e11).contains(it)).map(Duration::from_secs_f64);
            span.map(Some).ok_or(Failure::invocation("atime and mtime must be integers".into()))
        };
        Ok(Self([parse(read)?, parse(changed)?]))
    }

    /// Sets them, on a new and empty file if there is none.
    pub(super) fn touch(&self, path: &Path) -> Result<(), Error> {
        if !path.exists() {
            Place::behind(path)?.create_empty()?;
        }
        let now = SystemTime::now();
        let [read, changed] = self.0.map(|time| time.map_or(now, |it| SystemTime::UNIX_EPOCH + it));
        os::set_times(path, read, changed).at(path)
    }
}
