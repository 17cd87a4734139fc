//! The functions of `log`.

use skosh_data::value::Value;
use skosh_host::logger;

use crate::{
    job::{Failure, Invocation, Pending, arguments, workers::Workers},
    modules::registry::{FunctionBodies, FunctionBody::Later},
};

pub(super) const BODIES: FunctionBodies = &[("log.tail", Later(tail))];

/// The most lines that one call returns.
pub(in crate::modules) const MAX_LINES: i64 = 10_000;

static READERS: Workers = Workers::new("readings of the log", 8);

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
            Err(error) => Err(Failure::Execution(format!("{problem}: {error}"))),
        }
    })
}
