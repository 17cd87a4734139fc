//! `saltutil`: watching and ending jobs, and refreshing grains and pillar.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "saltutil", functions: FUNCTIONS, states: &[] };

const NO_CACHE: &str = "the pillar is always compiled anew, by a Salt master too";
const ALWAYS_WAITS: &str = "it always waits until the refresh is done";
const NO_MODULES: &str = "there are no Python modules to sync";

const SYNC: &[Parameter] = &[
    optional("saltenv", Nil).no_effect(NO_MODULES),
    optional("refresh", Bool(true)).no_effect(NO_MODULES),
    optional("extmod_whitelist", Nil).no_effect(NO_MODULES),
    optional("extmod_blacklist", Nil).no_effect(NO_MODULES),
];

const fn sync(name: &'static str) -> Function {
    let summary = "Returns an empty list: there are no Python modules to sync.";
    Function { name, summary, parameters: &[SYNC], read_only: true, ..Function::DEFAULT }
}

const FUNCTIONS: &[Function] = &[
    Function {
        name: "saltutil.clear_cache",
        summary: "Removes the cached files, and what the minion remembers of archives.",
        ..Function::DEFAULT
    },
    Function {
        name: "saltutil.find_job",
        summary: "Describes a job that is running or waiting, or returns an empty map.",
        parameters: &[&[required("jid")]],
        read_only: true,
        urgent: true,
        ..Function::DEFAULT
    },
    Function {
        name: "saltutil.is_running",
        summary: "Describes the other jobs whose function matches a glob.",
        parameters: &[&[required("fun")]],
        read_only: true,
        urgent: true,
        ..Function::DEFAULT
    },
    Function {
        name: "saltutil.kill_all_jobs",
        summary: "Does what saltutil.kill_job does to every other job.",
        read_only: true,
        urgent: true,
        ..Function::DEFAULT
    },
    Function {
        name: "saltutil.kill_job",
        summary: "Ends a job, and sends SIGKILL to every process that it started.",
        parameters: &[&[required("jid")]],
        read_only: true,
        urgent: true,
        ..Function::DEFAULT
    },
    Function {
        name: "saltutil.refresh_grains",
        summary: "Gathers the grains again, reads the static ones again, and refreshes the pillar.",
        parameters: &[&[
            NAMED_ONLY,
            optional("refresh_pillar", Bool(true)),
            optional("clean_pillar_cache", Bool(false)).no_effect(NO_CACHE),
        ]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "saltutil.refresh_modules",
        summary: "Returns True: `modules.d` is read anew for each call.",
        parameters: &[&[
            NAMED_ONLY,
            optional("async", Bool(true)).no_effect("there is nothing to wait for"),
        ]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "saltutil.refresh_pillar",
        summary: "Has the pillar compiled again, and returns once that is done.",
        parameters: &[&[
            optional("wait", Bool(false)).no_effect(ALWAYS_WAITS),
            optional("timeout", Int(30)).no_effect(ALWAYS_WAITS),
            optional("clean_cache", Bool(true)).no_effect(NO_CACHE),
        ]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "saltutil.running",
        summary: "Describes every other job that is running or waiting.",
        read_only: true,
        urgent: true,
        ..Function::DEFAULT
    },
    Function {
        name: "saltutil.signal_job",
        summary: "Ends a job with the signal 15 or 9.",
        parameters: &[&[required("jid"), required("sig")]],
        read_only: true,
        urgent: true,
        ..Function::DEFAULT
    },
    Function {
        name: "saltutil.sync_all",
        summary: "Refreshes the pillar and returns empty lists: there are no Python modules to sync.",
        parameters: &[&[
            optional("saltenv", Nil).no_effect(NO_MODULES),
            optional("refresh", Bool(true)),
            optional("extmod_whitelist", Nil).no_effect(NO_MODULES),
            optional("extmod_blacklist", Nil).no_effect(NO_MODULES),
            optional("clean_pillar_cache", Bool(false)).no_effect(NO_CACHE),
        ]],
        needs_master: true,
        ..Function::DEFAULT
    },
    sync("saltutil.sync_beacons"),
    sync("saltutil.sync_engines"),
    sync("saltutil.sync_executors"),
    Function {
        name: "saltutil.sync_grains",
        summary: "Refreshes the grains and the pillar, and returns an empty list.",
        parameters: &[&[
            SYNC[0],
            optional("refresh", Bool(true)),
            SYNC[2],
            SYNC[3],
            optional("clean_pillar_cache", Bool(false)).no_effect(NO_CACHE),
        ]],
        needs_master: true,
        ..Function::DEFAULT
    },
    sync("saltutil.sync_log_handlers"),
    sync("saltutil.sync_matchers"),
    sync("saltutil.sync_modules"),
    sync("saltutil.sync_output"),
    sync("saltutil.sync_outputters"),
    sync("saltutil.sync_proxymodules"),
    sync("saltutil.sync_renderers"),
    sync("saltutil.sync_returners"),
    sync("saltutil.sync_serializers"),
    sync("saltutil.sync_states"),
    sync("saltutil.sync_utils"),
    Function {
        name: "saltutil.term_all_jobs",
        summary: "Does what saltutil.term_job does to every other job.",
        read_only: true,
        urgent: true,
        ..Function::DEFAULT
    },
    Function {
        name: "saltutil.term_job",
        summary: "Asks a job to end, and sends SIGTERM to every process that it started.",
        parameters: &[&[required("jid")]],
        read_only: true,
        urgent: true,
        ..Function::DEFAULT
    },
];
