//! Every runner, in the order of the names.

use skosh_api::bind::{self, EXTRA, Literal, Parameter, REST, required};

use super::{
    Runner, STATE_CHECK, SURVEY_DIFF, data, events, jobs, manage, queue, reactor, record, survey,
};
use crate::control::queue::Steering;

const fn optional(name: &'static str) -> Parameter {
    bind::optional(name, Literal::Nil)
}

const JID: &[Parameter] = &[required("jid")];
const SURVEY: &[Parameter] = &[optional("tgt"), optional("tgt_type"), optional("timeout")];
const TARGET: &[Parameter] = &[optional("tgt"), optional("tgt_type")];
const PRESENCE: &[Parameter] = &[optional("subset"), optional("show_ip")];
const POOLS: &[Parameter] =
    &[required("tgt"), required("fun"), REST, optional("tgt_type"), optional("survey_sort"), EXTRA];

pub(crate) const RUNNERS: &[Runner] = &[
    Runner {
        name: "cache.grains",
        parameters: &[optional("tgt"), optional("tgt_type"), optional("grains")],
        help: "The grains that each minion last sent, or only those named",
        start: Some(|call| Box::pin(data::grains(call))),
    },
    Runner {
        name: "cache.mine",
        parameters: TARGET,
        help: "All that each minion has in the mine",
        start: Some(|call| Box::pin(data::mines(call))),
    },
    Runner {
        name: "cache.pillar",
        parameters: TARGET,
        help: "Each minion's pillar",
        start: Some(|call| Box::pin(data::pillars(call))),
    },
    Runner {
        name: "fileserver.envs",
        parameters: &[],
        help: "The environments of `file_roots`",
        start: Some(|call| Box::pin(data::envs(call))),
    },
    Runner {
        name: "fileserver.file_list",
        parameters: &[optional("saltenv")],
        help: "The files of one environment",
        start: Some(|call| Box::pin(data::file_list(call))),
    },
    Runner {
        name: "jobs.active",
        parameters: &[],
        help: "The jobs that minions are running now",
        start: Some(|call| Box::pin(jobs::active(call))),
    },
    Runner {
        name: "jobs.cancel",
        parameters: &[required("jid"), optional("tgt"), optional("tgt_type")],
        help: "Withdraws a job where it has not started, and says where that came too late",
        start: Some(|call| Box::pin(queue::cancel(call))),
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
        parameters: &[
            optional("search_function"),
            optional("search_target"),
            optional("search_metadata"),
            optional("start_time"),
            optional("end_time"),
        ],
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
        name: "jobs.pause",
        parameters: JID,
        help: "Starts no more minions of a rollout",
        start: Some(|call| Box::pin(queue::hold(call, Steering::Pause))),
    },
    Runner {
        name: "jobs.print_job",
        parameters: JID,
        help: "A job and its results, under its id",
        start: Some(|call| Box::pin(jobs::print_job(call))),
    },
    Runner {
        name: "jobs.progress",
        parameters: JID,
        help: "How far a job or a rollout has come on each minion",
        start: Some(|call| Box::pin(queue::progress(call))),
    },
    Runner {
        name: "jobs.queued",
        parameters: TARGET,
        help: "The jobs that wait for each minion, and why",
        start: Some(|call| Box::pin(queue::queued(call))),
    },
    Runner {
        name: "jobs.resume",
        parameters: JID,
        help: "Goes on with a rollout that is paused, or that failures have stopped",
        start: Some(|call| Box::pin(queue::hold(call, Steering::Resume))),
    },
    Runner {
        name: "manage.alived",
        parameters: PRESENCE,
        help: "The same as manage.present",
        start: Some(|call| Box::pin(manage::presence(call, true))),
    },
    Runner {
        name: "manage.down",
        parameters: &[
            optional("tgt"),
            optional("tgt_type"),
            optional("timeout"),
            optional("removekeys"),
        ],
        help: "The minions that do not answer",
        start: Some(|call| Box::pin(manage::down(call))),
    },
    Runner {
        name: "manage.history",
        parameters: &[
            optional("tgt"),
            optional("tgt_type"),
            optional("since"),
            optional("summary"),
        ],
        help: "Each minion's absences, with their lengths and causes",
        start: Some(|call| Box::pin(record::history(call))),
    },
    Runner {
        name: "manage.not_present",
        parameters: PRESENCE,
        help: "The accepted minions that are not connected",
        start: Some(|call| Box::pin(manage::presence(call, false))),
    },
    Runner {
        name: "manage.present",
        parameters: PRESENCE,
        help: "The minions that are connected",
        start: Some(|call| Box::pin(manage::presence(call, true))),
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
        parameters: TARGET,
        help: "Each minion's state, and the cause of any trouble",
        start: Some(|call| Box::pin(manage::why(call))),
    },
    Runner {
        name: "mine.get",
        parameters: &[required("tgt"), required("fun"), optional("tgt_type")],
        help: "What the minions have in the mine under a name",
        start: Some(|call| Box::pin(data::mine_get(call))),
    },
    Runner {
        name: "pillar.show_pillar",
        parameters: &[optional("minion"), optional("saltenv"), optional("pillarenv"), EXTRA],
        help: "The pillar that a minion would get, with any other arguments as its grains",
        start: Some(|call| Box::pin(data::show_pillar(call))),
    },
    Runner {
        name: "pillar.show_top",
        parameters: &[optional("minion"), optional("saltenv")],
        help: "The top file of pillar, as it renders for a minion",
        start: Some(|call| Box::pin(data::show_top(call))),
    },
    Runner {
        name: "reactor.list",
        parameters: &[],
        help: "The tags that the reactor acts on, with their files",
        start: Some(|call| Box::pin(reactor::list(call))),
    },
    Runner {
        name: "reactor.status",
        parameters: &[],
        help: "How many events the reactor has taken, and whose it has dropped",
        start: Some(|call| Box::pin(reactor::status(call))),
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
        name: "state.drift",
        parameters: &[optional("tgt"), optional("tgt_type"), optional("details")],
        help: "Each minion's last highstate: when, and what failed, changed or would change",
        start: Some(|call| Box::pin(record::drift(call))),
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
    Runner {
        name: SURVEY_DIFF,
        parameters: POOLS,
        help: "As survey.hash, and shows how each result differs from the commonest",
        start: Some(|call| Box::pin(survey::pools(call))),
    },
    Runner {
        name: "survey.hash",
        parameters: POOLS,
        help: "Runs a function, and groups the minions by its result",
        start: Some(|call| Box::pin(survey::pools(call))),
    },
];
