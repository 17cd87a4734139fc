//! The functions of `skosh-run`. They run in the master, return values and never print, so that
//! every front can offer them.
//!
//! A runner reads the hub a page at a time, and gives its value in [`Piece`]s at its reader's pace.
//! So it holds neither the master's thread for long, nor more of the history than a page. To end
//! one, drop its future.

mod budget;
mod context;
mod data;
mod jobs;
mod manage;
mod queue;
mod reactor;
mod record;
mod survey;
mod table;
mod times;

use std::{pin::Pin, rc::Rc};

use skosh_api::bind::{self, Given, Kind, Parameter, REST, Repeats};
use skosh_data::{text::quoted, units::BadAmount};
use smol::channel::Sender;

use self::context::Context;
pub(crate) use self::{
    budget::Budget,
    manage::{describe_keys, key_state},
    queue::by_minion,
    table::RUNNERS,
};
use crate::{
    control::{EventView, KeyRow, RunnerCall, pieces::Piece},
    driver::{ClientError, Driver},
    hub,
    services::{self, Services},
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{} is not available", quoted(.0))]
    NotAvailable(String),
    #[error("{} has no argument {}", .0, quoted(.1))]
    UnknownArgument(&'static str, String),
    #[error("{} is one argument too many", quoted(.0))]
    TooManyArguments(String),
    #[error("{0} needs `{1}`")]
    MissingArgument(&'static str, &'static str),
    #[error("`{}` is True or False, not {}", .0, quoted(.1))]
    NotAFlag(&'static str, String),
    #[error("`{}` is a whole number, not {}", .0, quoted(.1))]
    NotANumber(&'static str, String),
    #[error("`{}` is a time in UTC such as '2026-03-16 19:00', not {}", .0, quoted(.1))]
    NotATime(&'static str, String),
    #[error("`{}` is a length of time such as 7d, or a past time in UTC such as '2026-03-16 19:00', not {}", .0, quoted(.1))]
    NotAPeriod(&'static str, String),
    #[error("no minion of this job matches the target, so nothing was cancelled")]
    NotAmongItsMinions,
    #[error("`{0}` is a map, such as '{{ticket: 7}}'")]
    NotAMap(&'static str),
    #[error("the results differ in over {} MiB; narrow the target", survey::MAX_SURVEY_BYTES >> 20)]
    SurveyTooLarge,
    #[error(
        "the runners that are at work would hold over {} MiB; try again when one has ended",
        budget::MAX_RUNNER_BYTES >> 20
    )]
    NoRoom,
    #[error(transparent)]
    Services(#[from] services::Error),
    #[error(transparent)]
    Refused(#[from] hub::Error),
    #[error(transparent)]
    NotADuration(#[from] BadAmount),
    #[error(transparent)]
    Hub(#[from] ClientError),
    #[error("skosh-master gave an answer that does not fit the request")]
    UnexpectedReply,
}

/// What a runner returns.
pub(crate) enum Output {
    /// The pieces that it has given make up its value.
    Value {
        /// Set if that holds minions' returns from this function, whose outputter then suits it.
        returned_by: Option<String>,
        /// Lines for a person, which are no part of the data.
        notes: Vec<String>,
    },
    /// Rows for a table. [`describe_keys`] makes data of them.
    Keys(Vec<KeyRow>),
    /// The caller is to be sent the events whose tags match, until it leaves.
    Events { tags: String, view: EventView },
}

impl Output {
    const VALUE: Self = Self::Value { returned_by: None, notes: Vec::new() };
}

/// Each given parameter's text. It is kept as typed, since an id or a jid can look like a number.
/// Each further positional argument has the name of [`REST`].
pub(crate) type Arguments = Vec<(String, String)>;

type Start = fn(&mut Context) -> Pin<Box<dyn Future<Output = Result<Output, Error>> + '_>>;

pub(crate) struct Runner {
    pub name: &'static str,
    pub parameters: &'static [Parameter],
    pub help: &'static str,
    /// `None` for [`STATE_CHECK`].
    start: Option<Start>,
}

/// The one runner that the command runs itself: it reads the caller's files, and needs no master.
pub(crate) const STATE_CHECK: &str = "state.check";
/// The runner whose value the command also prints as differences.
pub(crate) const SURVEY_DIFF: &str = "survey.diff";
/// The runners whose value has, under each id, one row or a list of rows with the same columns.
pub(crate) const TABULAR: [&str; 4] =
    ["cache.grains", "jobs.queued", "manage.history", "state.drift"];

impl Runner {
    pub(crate) fn named(name: &str) -> Result<&'static Self, Error> {
        RUNNERS.iter().find(|it| it.name == name).ok_or_else(|| Error::NotAvailable(name.into()))
    }

    /// The name and the parameters, as `--help` shows them.
    pub(crate) fn usage(&self) -> String {
        let show = |parameter: &Parameter| match parameter.kind {
            Kind::Required => format!(" {}", parameter.name.to_uppercase()),
            Kind::Rest => " [ARGUMENT...]".into(),
            Kind::Extra => " [NAME=VALUE...]".into(),
            _ => format!(" [{}=]", parameter.name),
        };
        format!("{}{}", self.name, self.parameters.iter().map(show).collect::<String>())
    }

    pub(crate) fn bind<'a>(
        &self,
        given: impl IntoIterator<Item = Given<&'a str, &'a str>>,
    ) -> Result<Arguments, Error> {
        let parameters = self.parameters.iter().copied();
        let binding = bind::bind(parameters, given, |key, name| *key == name, Repeats::LastWins);
        let binding = binding.checked().map_err(|error| match error {
            bind::Error::Unknown(name, _) => Error::UnknownArgument(self.name, name.into()),
            bind::Error::TooMany(word) | bind::Error::Repeated(word) => {
                Error::TooManyArguments(word.into())
            }
            bind::Error::Missing(name) => Error::MissingArgument(self.name, name),
        })?;
        let slots = binding.slots.into_iter().filter_map(|it| Some((it.parameter.name, it.value?)));
        let rest = binding.rest.into_iter().map(|text| (REST.name, text));
        Ok(slots
            .chain(rest)
            .chain(binding.extra)
            .map(|(name, it)| (name.into(), it.into()))
            .collect())
    }
}

/// The runner waits whenever `reader` is full, and closes it at its end.
pub(crate) async fn run(
    driver: &Rc<Driver>,
    services: &Rc<Services>,
    budget: &Budget,
    mut call: RunnerCall,
    reader: Sender<Vec<Piece>>,
) -> Result<Output, Error> {
    let runner = Runner::named(&call.function)?;
    let start = runner.start.ok_or_else(|| Error::NotAvailable(runner.name.into()))?;
    let is_rest = |(name, _): &_| name == REST.name && runner.parameters.contains(&REST);
    let (rest, named): (Arguments, Arguments) = call.arguments.into_iter().partition(is_rest);
    call.arguments =
        runner.bind(named.iter().map(|(name, it)| Given::Named(&name[..], &it[..])))?;
    call.arguments.extend(rest);
    let mut context = Context::new((driver, services, budget), runner, call, reader);
    let mut output = start(&mut context).await?;
    if let Output::Value { notes, .. } = &mut output {
        notes.extend(context.has_missed.then(|| "No accepted minion matches the target.".into()));
    }
    context.send_batch().await;
    Ok(output)
}

fn events(call: &Context) -> Result<Output, Error> {
    let view = EventView {
        count: call.number("count")?.unwrap_or(-1),
        quiet: call.flag("quiet", false)?,
        pretty: call.flag("pretty", false)?,
    };
    Ok(Output::Events { tags: call.text("tagmatch").unwrap_or("*").into(), view })
}
