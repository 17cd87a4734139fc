//! Why the hub refuses a request. Operators and minions are shown these words.

use skosh_core::job::{MAX_FUNCTION_LEN, MAX_JID_LEN};
use skosh_data::text::quoted;

use super::{
    KeyStorageError, MAX_KEYS, MAX_MINE_BYTES, MAX_MINE_ENTRIES, MAX_OPERATORS, MAX_ROLLOUTS,
};
use crate::{control::FrameError, store, target};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the master's store: {0}")]
    StoreUnreadable(#[from] store::Error),
    #[error("the master cannot write its store: {0}")]
    StoreUnwritable(store::Error),
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error(transparent)]
    Target(#[from] target::Error),
    #[error("the master is serving {MAX_OPERATORS} commands already; try again")]
    TooManyOperators,
    #[error("too many requests wait behind a pillar target")]
    Backlog,

    #[error("the key of {0} has changed since it was listed; nothing was done")]
    KeyChanged(String),
    #[error("{0} has several keys; delete them, and let the right machine offer its key again")]
    SeveralKeys(String),
    #[error("{0} is rejected, or has another key; delete that first. Nothing was done")]
    IdTaken(String),
    #[error("at most {MAX_KEYS} keys can be expected. Nothing was done")]
    TooManyExpected,
    #[error("with `salt_master`, keys are accepted in Salt")]
    SaltAcceptsKeys,

    #[error("this master has no key file")]
    NoKeyFile,
    #[error(transparent)]
    KeyStorage(#[from] KeyStorageError),
    #[error("the master has only one key; see --rotate-master-key")]
    NotRotating,
    #[error(
        "the new key is still unknown to {0} of the minions, which would be shut out; \
         `skosh-key -l stale` lists them. Wait for them, delete their keys, or add --force"
    )]
    StaleMinions(usize),

    #[error("{} is not a function: a name has 1 to {MAX_FUNCTION_LEN} bytes", quoted(.0))]
    BadFunction(String),
    #[error("{} is not a job id: use up to {MAX_JID_LEN} letters, digits, '_' or '-'", quoted(.0))]
    BadJid(String),
    #[error("the job id {0} has been used already")]
    JidUsed(String),
    #[error("a job can be queued for at most 366 days")]
    LifetimeTooLong,
    #[error("the arguments nest too deeply")]
    ArgumentsTooDeep,
    #[error(
        "too many jobs are unfinished; see `skosh-run jobs.active` and `jobs.queued`, and end some with `jobs.cancel`"
    )]
    TooManyJobs,
    #[error(
        "{MAX_ROLLOUTS} rollouts are unfinished; see `skosh-run jobs.queued`, and end one with `jobs.cancel`"
    )]
    TooManyRollouts,
    #[error("job {0} is no rollout, which takes `--async -b`; `jobs.cancel` withdraws any job")]
    NoRollout(String),
    #[error("the rollout {0} has finished")]
    RolloutOver(String),
    #[error("there is no job {}; the history keeps a job for `keep_jobs_seconds`", quoted(.0))]
    NoSuchJob(String),
    #[error("the master cannot read this request")]
    MalformedReport,
    #[error("its job id is taken")]
    NoFreeJid,
    #[error(
        "a minion can keep {MAX_MINE_ENTRIES} entries and {} KiB in the mine, so nothing was stored; see mine.delete",
        MAX_MINE_BYTES >> 10
    )]
    MineFull,

    #[error("there is no such master")]
    NoSuchSaltMaster,
    #[error("the key is gone")]
    KeyGone,
    #[error("another Salt master accepts another machine under this id")]
    RivalKey,
}
