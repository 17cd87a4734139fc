//! The functions of `skosh-run`. They run in the master, return values and never print, so that
//! every front can offer them.
//!
//! A runner reads the hub a page at a time, and gives its value in [`Piece`]s at its reader's pace.
//! So it holds neither the master's thread for long, nor more of the history than a page. To end
//! one, drop its future.

mod context;
mod jobs;
mod manage;

use std::{pin::Pin, rc::Rc};

use skosh_api::bind::{self, Given, Kind, Literal, Parameter, Repeats, required};
use skosh_data::{text::quoted, units::BadAmount};
use smol::channel::Sender;

use self::context::Context;
pub(crate) use self::manage::{describe_keys, key_state};
use crate::{
    control::{EventView, KeyRow, RunnerCall, pieces::Piece},
    driver::{ClientError, Driver},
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

const fn optional(name: &'static str) -> Parameter {
    bind::optional(name, Literal::Nil)
}

const JID: &[Parameter] = &[required("jid")];
const SURVEY: &[Parameter] = &[optional("tgt"), optional("tgt_type"), optional("timeout")];

pub(crate) const RUNNERS: &[Runner] = &[
    Runner {
        name: "jobs.active",
        parameters: &[],
        help: "The jobs that minions are running now",
        start: Some(|call| Box::pin(jobs::active(call))),
    },
    Runner {
        name: "jobs.exit_success",
        parameters: JID,
        help: "Whether each minion finished a job with success",
        start: Some(|call| Box::pin(jobs::exit_success(call))),
    },
    Runner {
        name: "jobs.last_run",
        parameters: &[optional("function"), optional("target")],
        help: "The latest job, with its results",
        start: Some(|call| Box::pin(jobs::last_run(call))),
    },
    Runner {
        name: "jobs.list_job",
        parameters: JID,
        help: "A job, its minions and its results",
        start: Some(|call| Box::pin(jobs::list_job(call))),
    },
    Runner {
        name: "jobs.list_jobs",
        parameters: &[optional("search_function"), optional("search_target")],
        help: "The jobs in the history",
        start: Some(|call| Box::pin(jobs::list_jobs(call))),
    },
    Runner {
        name: "jobs.list_jobs_filter",
        parameters: &[required("count"), optional("filter_find_job")],
        help: "The latest jobs",
        start: Some(|call| Box::pin(jobs::list_jobs_filter(call))),
    },
    Runner {
        name: "jobs.lookup_jid",
        parameters: &[required("jid"), optional("returned"), optional("missing")],
        help: "What each minion returned for a job",
        start: Some(|call| Box::pin(jobs::lookup_jid(call))),
    },
    Runner {
        name: "jobs.print_job",
        parameters: JID,
        help: "A job and its results, under its id",
        start: Some(|call| Box::pin(jobs::print_job(call))),
    },
    Runner {
        name: "manage.down",
        parameters: SURVEY,
        help: "The minions that do not answer",
        start: Some(|call| Box::pin(manage::down(call))),
    },
    Runner {
        name: "manage.status",
        parameters: SURVEY,
        help: "Which minions answer and which do not",
        start: Some(|call| Box::pin(manage::status(call))),
    },
    Runner {
        name: "manage.up",
        parameters: SURVEY,
        help: "The minions that answer",
        start: Some(|call| Box::pin(manage::up(call))),
    },
    Runner {
        name: "manage.versions",
        parameters: &[],
        help: "The minions' versions beside the master's",
        start: Some(|call| Box::pin(manage::versions(call))),
    },
    Runner {
        name: "manage.why",
        parameters: &[optional("tgt"), optional("tgt_type")],
        help: "Each minion's state, and the cause of any trouble",
        start: Some(|call| Box::pin(manage::why(call))),
    },
    Runner {
        name: STATE_CHECK,
        parameters: &[
            optional("dir"),
            optional("saltenv"),
            optional("pillar_dir"),
            optional("os"),
            optional("os_family"),
        ],
        help: "What in a tree of states or its pillar would not work here, by file and line",
        start: None,
    },
    Runner {
        name: "state.event",
        parameters: &[
            optional("tagmatch"),
            optional("count"),
            optional("quiet"),
            optional("pretty"),
        ],
        help: "Prints events as they happen",
        start: Some(|call| Box::pin(std::future::ready(events(call)))),
    },
];

impl Runner {
    pub(crate) fn named(name: &str) -> Result<&'static Self, Error> {
        RUNNERS.iter().find(|it| it.name == name).ok_or_else(|| Error::NotAvailable(name.into()))
    }

    /// The name and the parameters, as `--help` shows them.
    pub(crate) fn usage(&self) -> String {
        let show = |parameter: &Parameter| match parameter.kind {
            Kind::Required => format!(" {}", parameter.name.to_uppercase()),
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
        let slots = binding.slots.into_iter();
        Ok(slots
            .filter_map(|slot| Some((slot.parameter.name.into(), slot.value?.into())))
            .collect())
    }
}

/// The runner waits whenever `reader` is full, and closes it at its end.
pub(crate) async fn run(
    driver: &Rc<Driver>,
    mut call: RunnerCall,
    reader: Sender<Vec<Piece>>,
) -> Result<Output, Error> {
    let runner = Runner::named(&call.function)?;
    let start = runner.start.ok_or_else(|| Error::NotAvailable(runner.name.into()))?;
    let given = call.arguments.iter().map(|(name, text)| Given::Named(&name[..], &text[..]));
    call.arguments = runner.bind(given)?;
    let mut context = Context::new(driver, call, reader);
    let output = start(&mut context).await?;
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
