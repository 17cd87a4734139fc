//! `git`: repositories and their settings.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "git", functions: FUNCTIONS, states: STATES };

const ONLY_FOR_WINDOWS: &str = "it goes with `user` on Windows, where that is refused";

// Salt's signatures put these in different orders, and each group here is stored once.
const CWD: &[Parameter] = &[required("cwd")];
const OPTS: &[Parameter] = &[optional("opts", Text("")), optional("git_opts", Text(""))];
const USER: &[Parameter] =
    &[optional("user", Nil), optional("password", Nil).no_effect(ONLY_FOR_WINDOWS)];
const IDENTITY: &[Parameter] = &[optional("identity", Nil)];
const LOGIN: &[Parameter] = &[optional("https_user", Nil), optional("https_pass", Nil)];
const QUIET: &[Parameter] =
    &[optional("ignore_retcode", Bool(false)).no_effect("git's failures are not logged")];
const SALTENV: &[Parameter] = &[optional("saltenv", Text("base"))];
const ENCODING: &[Parameter] = &[optional("output_encoding", Nil).refused()];
const FILENAME: &[Parameter] = &[required("filename")];
const REV: &[Parameter] = &[optional("rev", Nil)];
const HEAD: &[Parameter] = &[optional("rev", Text("HEAD"))];
const ORIGIN: &[Parameter] = &[optional("remote", Text("origin"))];
const REF: &[Parameter] = &[optional("ref", Nil)];
const FORCE: &[Parameter] = &[optional("force", Bool(false))];
const REDACT: &[Parameter] = &[optional("redact_auth", Bool(true))];
const KEY: &[Parameter] = &[required("key")];
const VALUE_REGEX: &[Parameter] = &[optional("value_regex", Nil)];
const ANY_CWD: &[Parameter] = &[optional("cwd", Nil)];
const GLOBAL: &[Parameter] = &[NAMED_ONLY, optional("global", Bool(false))];
const ALL: &[Parameter] = &[optional("all", Bool(false))];

const fn function(
    name: &'static str,
    summary: &'static str,
    parameters: &'static [&'static [Parameter]],
) -> Function {
    Function { name, summary, parameters, ..Function::DEFAULT }
}

const FUNCTIONS: &[Function] = &[
    function("git.add", "Runs `git add`.", &[CWD, FILENAME, OPTS, USER, QUIET, ENCODING]),
    function(
        "git.branch",
        "Runs `git branch`.",
        &[CWD, &[optional("name", Nil)], OPTS, USER, QUIET, ENCODING],
    ),
    function(
        "git.checkout",
        "Runs `git checkout`.",
        &[CWD, REV, FORCE, OPTS, USER, QUIET, ENCODING],
    ),
    function(
        "git.clone",
        "Clones a repository.",
        &[
            CWD,
            &[optional("url", Nil), optional("name", Nil)],
            OPTS,
            USER,
            IDENTITY,
            LOGIN,
            QUIET,
            SALTENV,
            ENCODING,
        ],
    ),
    function(
        "git.commit",
        "Runs `git commit`.",
        &[CWD, &[required("message")], OPTS, USER, &[optional("filename", Nil)], QUIET, ENCODING],
    ),
    function(
        "git.config_get",
        "Returns a setting's value.",
        &[KEY, ANY_CWD, USER, QUIET, ENCODING, GLOBAL, ALL],
    ),
    function(
        "git.config_get_regexp",
        "Returns the settings that match.",
        &[KEY, VALUE_REGEX, ANY_CWD, USER, QUIET, ENCODING, GLOBAL],
    ),
    function(
        "git.config_set",
        "Sets a setting.",
        &[
            KEY,
            &[optional("value", Nil), optional("multivar", Nil)],
            ANY_CWD,
            USER,
            QUIET,
            ENCODING,
            GLOBAL,
            &[optional("add", Bool(false))],
        ],
    ),
    function(
        "git.config_unset",
        "Removes a setting.",
        &[KEY, VALUE_REGEX, ANY_CWD, USER, QUIET, ENCODING, GLOBAL, ALL],
    ),
    function("git.current_branch", "Returns the current branch.", &[CWD, USER, QUIET, ENCODING]),
    function("git.describe", "Runs `git describe`.", &[CWD, HEAD, USER, QUIET, ENCODING]),
    function(
        "git.diff",
        "Runs `git diff`.",
        &[
            CWD,
            &[optional("item1", Nil), optional("item2", Nil)],
            OPTS,
            USER,
            &[
                optional("no_index", Bool(false)).refused(),
                optional("cached", Bool(false)),
                optional("paths", Nil),
            ],
            ENCODING,
        ],
    ),
    function(
        "git.fetch",
        "Fetches, and returns the references that moved.",
        &[
            CWD,
            &[optional("remote", Nil)],
            FORCE,
            &[optional("refspecs", Nil)],
            OPTS,
            USER,
            IDENTITY,
            QUIET,
            SALTENV,
            ENCODING,
        ],
    ),
    function(
        "git.init",
        "Runs `git init`.",
        &[
            CWD,
            &[
                optional("bare", Bool(false)),
                optional("template", Nil),
                optional("separate_git_dir", Nil),
                optional("shared", Nil),
            ],
            OPTS,
            USER,
            QUIET,
            ENCODING,
        ],
    ),
    function(
        "git.is_worktree",
        "Says whether a folder is in an added worktree.",
        &[CWD, USER, ENCODING],
    ),
    function(
        "git.list_branches",
        "Lists the branches.",
        &[CWD, &[optional("remote", Bool(false))], USER, QUIET, ENCODING],
    ),
    function("git.list_tags", "Lists the tags.", &[CWD, USER, QUIET, ENCODING]),
    function(
        "git.ls_remote",
        "Returns a remote's references.",
        &[ANY_CWD, ORIGIN, REF, OPTS, USER, IDENTITY, LOGIN, QUIET, ENCODING, SALTENV],
    ),
    function("git.merge", "Runs `git merge`.", &[CWD, REV, OPTS, USER, IDENTITY, QUIET, ENCODING]),
    function(
        "git.pull",
        "Runs `git pull`.",
        &[CWD, OPTS, USER, IDENTITY, QUIET, SALTENV, ENCODING],
    ),
    function(
        "git.push",
        "Runs `git push`.",
        &[CWD, &[optional("remote", Nil)], REF, OPTS, USER, IDENTITY, QUIET, SALTENV, ENCODING],
    ),
    function(
        "git.rebase",
        "Runs `git rebase`.",
        &[CWD, &[optional("rev", Text("master"))], OPTS, USER, QUIET, ENCODING],
    ),
    function(
        "git.remote_get",
        "Returns a remote's addresses.",
        &[CWD, ORIGIN, USER, REDACT, QUIET, ENCODING],
    ),
    function(
        "git.remote_refs",
        "Returns the references at an address.",
        &[
            &[required("url"), optional("heads", Bool(false)), optional("tags", Bool(false))],
            USER,
            IDENTITY,
            LOGIN,
            QUIET,
            ENCODING,
            SALTENV,
            &[NAMED_ONLY, optional("filter", Nil)],
        ],
    ),
    function(
        "git.remote_set",
        "Sets a remote's addresses.",
        &[
            CWD,
            &[required("url")],
            ORIGIN,
            USER,
            LOGIN,
            &[
                optional("push_url", Nil),
                optional("push_https_user", Nil),
                optional("push_https_pass", Nil),
            ],
            QUIET,
            ENCODING,
        ],
    ),
    function(
        "git.remotes",
        "Returns every remote's addresses.",
        &[CWD, USER, REDACT, QUIET, ENCODING],
    ),
    function("git.reset", "Runs `git reset`.", &[CWD, OPTS, USER, IDENTITY, QUIET, ENCODING]),
    function("git.rev_parse", "Runs `git rev-parse`.", &[CWD, REV, OPTS, USER, QUIET, ENCODING]),
    function(
        "git.revision",
        "Returns a revision's hash.",
        &[CWD, HEAD, &[optional("short", Bool(false))], USER, QUIET, ENCODING],
    ),
    function("git.rm", "Runs `git rm`.", &[CWD, FILENAME, OPTS, USER, QUIET, ENCODING]),
    function(
        "git.stash",
        "Runs `git stash`.",
        &[CWD, &[optional("action", Text("save"))], OPTS, USER, QUIET, ENCODING],
    ),
    function("git.status", "Returns the files that have changed.", &[CWD, USER, QUIET, ENCODING]),
    function(
        "git.submodule",
        "Runs `git submodule`.",
        &[CWD, &[required("command")], OPTS, USER, IDENTITY, QUIET, SALTENV, ENCODING],
    ),
    function(
        "git.tag",
        "Runs `git tag`.",
        &[
            CWD,
            &[required("name"), optional("ref", Text("HEAD")), optional("message", Nil)],
            OPTS,
            USER,
            QUIET,
            ENCODING,
        ],
    ),
    function("git.version", "Returns git's version.", &[&[optional("versioninfo", Bool(false))]]),
];

const PASSWORD: Arguments = NoEffect(&["password"], ONLY_FOR_WINDOWS);
const OUTPUT_ENCODING: Arguments = Refused(&["output_encoding"]);
const CLONING: Arguments = Honoured(&["target", "user", "identity", "https_user", "https_pass"]);
const UPDATING: Arguments =
    Honoured(&["rev", "remote", "force_checkout", "force_clone", "submodules"]);

const STATES: &[State] = &[
    State {
        name: "git.cloned",
        summary: "Clones a repository once, and keeps it on a branch.",
        arguments: &[CLONING, Honoured(&["branch"]), PASSWORD, OUTPUT_ENCODING],
        ..State::DEFAULT
    },
    State {
        name: "git.config_set",
        summary: "Keeps one of git's settings.",
        arguments: &[
            Honoured(&["value", "multivar", "repo", "user", "global"]),
            PASSWORD,
            OUTPUT_ENCODING,
        ],
        ..State::DEFAULT
    },
    State {
        name: "git.config_unset",
        summary: "Removes the settings of git that match.",
        arguments: &[
            Honoured(&["value_regex", "repo", "user", "global", "all"]),
            PASSWORD,
            OUTPUT_ENCODING,
        ],
        ..State::DEFAULT
    },
    State {
        name: "git.detached",
        summary: "Keeps a clone at a revision, on no branch.",
        arguments: &[
            CLONING,
            UPDATING,
            Honoured(&["fetch_remote", "hard_reset"]),
            PASSWORD,
            OUTPUT_ENCODING,
        ],
        ..State::DEFAULT
    },
    State {
        name: "git.latest",
        summary: "Keeps a clone at the remote's branch, tag or commit.",
        arguments: &[
            CLONING,
            UPDATING,
            Honoured(&[
                "branch",
                "update_head",
                "force_fetch",
                "force_reset",
                "bare",
                "mirror",
                "fetch_tags",
                "sync_tags",
                "depth",
                "refspec_branch",
                "refspec_tag",
            ]),
            PASSWORD,
            OUTPUT_ENCODING,
        ],
        ..State::DEFAULT
    },
    State {
        name: "git.present",
        summary: "Makes an empty repository.",
        arguments: &[
            Honoured(&["force", "bare", "template", "separate_git_dir", "shared", "user"]),
            PASSWORD,
            OUTPUT_ENCODING,
        ],
        ..State::DEFAULT
    },
];
