//! The functions of `log`.

use log::Level;
use skosh_data::value::Value;
use skosh_host::logger;

use crate::{
    job::{Failure, FunctionResult, Invocation, Pending, arguments, ok, workers::Workers},
    modules::registry::{
        FunctionBodies,
        FunctionBody::{Later, Now},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("log.critical", Now(|it| write(it, Level::Error))),
    ("log.debug", Now(|it| write(it, Level::Debug))),
    ("log.error", Now(|it| write(it, Level::Error))),
    ("log.exception", Now(|it| write(it, Level::Error))),
    ("log.info", Now(|it| write(it, Level::Info))),
    ("log.tail", Later(tail)),
    ("log.warning", Now(|it| write(it, Level::Warn))),
];

/// The most lines that one call returns.
pub(in crate::modules) const MAX_LINES: i64 = 10_000;

static READERS: Workers = Workers::new("readings of the log", 8);

fn write(invocation: &Invocation<'_>, level: Level) -> FunctionResult {
    log::log!(level, "{}", arguments::text(invocation.arguments.get("message")));
    ok(true)
}

fn tail<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async {
        let lines = arguments::integer(invocation.arguments.get("lines"));
        let lines = lines.filter(|lines| (0..=MAX_LINES).contains(lines)).ok_or_else(|| {
            arguments::invalid("lines", &format!("must be a number from 0 to {MAX_LINES}"))
        })?;
        let file = invocation.shared.settings().log.file.clone();
        let problem = format!("Cannot read the log {}", file.display());
        match READERS.run(Box::new(move || logger::tail(&file, lines as usize))).await.flatten() {
            Ok(lines) => Ok(lines.into_iter().collect::<Value>().into()),
            Err(error) => Err(Failure::from(format!("{problem}: {error}"))),
        }
    })
}
