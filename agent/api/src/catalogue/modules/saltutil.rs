//! `saltutil`: watching and ending jobs, and refreshing grains and pillar.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "saltutil", functions: FUNCTIONS, states: &[] };

const NO_CACHE: &str = "the pillar is always compiled anew, by a Salt master too";
const ALWAYS_WAITS: &str = "it always waits until the refresh is done";
const NO_MODULES: &str = "there are no Python modules to sync";

const FUNCTIONS: &[Function] = &[
    Function {
        name: "saltutil.find_job",
        summary: "Describes a job that is running or waiting, or returns an empty map.",
        parameters: &[&[required("jid")]],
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
    Function {
        name: "saltutil.term_job",
        summary: "Asks a job to end, and sends SIGTERM to every process that it started.",
        parameters: &[&[required("jid")]],
        read_only: true,
        urgent: true,
        ..Function::DEFAULT
    },
];
