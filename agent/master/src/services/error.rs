//! Why a minion's request fails. The minion shows these words in its job's result.

use std::{io, path::PathBuf, sync::Arc};

use skosh_core::{cause::Cause, wire::MAX_GRAINS};
use skosh_data::{
    text::{printable, quoted},
    units::format_size,
};
use skosh_host::settings::Unsupported;
use skosh_sls::{BadSetting, CallbackError, MAX_TEXT};

use super::{
    disk::Hung,
    gpg,
    mine::MAX_MINE_ANSWER,
    templates::{MAX_WAITING_BYTES, PATIENCE},
};
use crate::{bridge, driver::ClientError, hub, worker};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the master cannot read this request")]
    Malformed,
    #[error(transparent)]
    Hub(#[from] hub::Error),
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error(transparent)]
    Compiler(#[from] skosh_sls::Error),
    /// An error that has passed through one of the compiler's traits.
    #[error("{0}")]
    Files(CallbackError),
    #[error(transparent)]
    Worker(#[from] worker::Error),
    #[error("the master cannot read what it rendered: {0}")]
    Rendered(#[from] skosh_core::value::Error),
    #[error(transparent)]
    Stream(#[from] skosh_api::stream::Error),
    #[error("TLS failed: {0}")]
    Tls(io::Error),
    #[error(transparent)]
    Hung(#[from] Hung),
    #[error(transparent)]
    Gpg(#[from] gpg::Error),

    #[error(transparent)]
    Bridge(#[from] bridge::Error),
    #[error("this master is no bridge")]
    NoBridge,
    #[error("this master is a bridge, so the {0} is Salt's; ask `salt-run` there")]
    AtSalt(&'static str),
    #[error("On Salt's master, {0}")]
    SaltSetting(BadSetting),
    #[error("On the master, {0}")]
    Setting(BadSetting),
    #[error("On the minion, {0}")]
    MinionSetting(BadSetting),
    #[error(transparent)]
    Unsupported(Unsupported),
    #[error(
        "the pillar or a grain has `test: True`, which this minion is too old to honour; give test=True, or update the minion"
    )]
    DryRunByPillar,

    #[error("the master has {0} such requests in hand; try again")]
    Busy(usize),
    #[error("the master has {0} such requests of this minion's in hand; try again")]
    MinionBusy(usize),
    #[error("the master has too many downloads in hand; try again")]
    TooManyDownloads,
    #[error("the master cannot start a thread: {0}")]
    Thread(io::Error),
    #[error("the master failed; see `skosh-master log`")]
    ThreadDied,
    #[error("the master gave up on this request after {} seconds", PATIENCE.as_secs())]
    TimedOut,
    /// Nobody sees this one, since the job or the connection that asked has ended.
    #[error("this request is no longer wanted")]
    Abandoned,
    /// Nor this one, since the run starts again once there is a place for this many bytes.
    #[error("no more templates can wait")]
    NoPlace(usize),
    #[error(
        "the templates that wait on the master hold {} MiB; run this again, or in batches",
        MAX_WAITING_BYTES >> 20
    )]
    RoomFull,

    #[error(
        "the master has no grains of this minion's yet; start skosh-minion, or if it runs, read its log"
    )]
    NoGrains,
    #[error(
        "the master has no grains of this minion's, since they take over {} KiB. {}",
        MAX_GRAINS >> 10,
        Cause::GRAINS_TOO_LARGE.remedy()
    )]
    GrainsTooLarge,
    #[error("the minion's key is no longer accepted")]
    NotAccepted,
    #[error("{0} runs on the minion, whose agent is not connected; start skosh-minion")]
    AgentAbsent(String),
    /// The minion's own words for why a template's call failed.
    #[error("{0}")]
    CallFailed(String),
    /// Nobody sees this one, since the minion then makes the request itself.
    #[error("this plan depends on the machine")]
    NotPrefetchable,
    #[error(
        "the master no longer holds this run, and cannot compile the same state again; run this again"
    )]
    RunForgotten,

    #[error("the master's setting `mine_get` is wrong: {0}")]
    MineRules(skosh_data::regex::Error),
    #[error("the mine has over {} MiB for this target; narrow it", MAX_MINE_ANSWER >> 20)]
    MineAnswerTooLarge,
    #[error("a target that reads pillar is not supported while a pillar is rendered")]
    PillarTargetInPillar,

    #[error("the master cannot read {}: {}", quoted(.0), .1)]
    FileUnreadable(String, io::Error),
    #[error("{} is no longer on the file server", quoted(.0))]
    FileGone(String),
    #[error("{0} is longer than {MAX_TEXT} bytes")]
    TextTooLong(String),
    #[error(
        "the source has changed, or the master no longer holds what it rendered; run this again"
    )]
    SourceChanged,
    #[error(transparent)]
    Download(#[from] DownloadError),
    #[error(
        "the link to the master was lost, and the query's outcome with it; it was not repeated"
    )]
    QueryRepeated,
    #[error("the master cannot read its download: {0}")]
    DownloadUnreadable(io::Error),

    #[error("the master takes no files; set `file_recv: True` on it")]
    PushDisabled,
    #[error("the file is over the master's `file_recv_max_size` of {}", format_size(*.0))]
    PushTooLarge(u64),
    #[error(
        "pushed files would exceed the master's `file_recv_total_size` of {}; remove some",
        format_size(*.0)
    )]
    PushesFull(u64),
    #[error("the master cannot keep {}: {}", quoted(.0), .1)]
    PushUnwritable(String, io::Error),

    #[error(
        "the master cannot read {}: {}; put a release's archives and its SHA256SUMS in `update_dir`",
        .0.display(), .1
    )]
    SumsUnreadable(PathBuf, io::Error),
    #[error("the master cannot use {}: {}; copy it from the release again", .0.display(), .1)]
    BadArchive(PathBuf, io::Error),
    #[error("the master's archive was replaced meanwhile; run the job again")]
    ArchiveReplaced,

    /// Anything else that is wrong with what the minion asked for, as a finished sentence.
    #[error("{0}")]
    Invalid(String),
}

/// It can be cloned, since all who asked for a URL together get the same error.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}", printable(&format!("the master cannot download {url}: {why}")))]
pub(crate) struct DownloadError {
    url: Arc<str>,
    why: Arc<str>,
    /// Whether it was to be fetched only from a public address, and has none.
    pub is_not_public: bool,
}

impl DownloadError {
    /// Leaves any user and password out of the URL, since results are kept and shown.
    pub(super) fn new(url: &str, why: impl ToString) -> Self {
        let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
        let authority = rest.split('/').next().unwrap_or_default();
        let rest = authority.rfind('@').map_or(rest, |at| &rest[at + 1..]);
        Self {
            url: format!("{scheme}://{rest}").into(),
            why: why.to_string().into(),
            is_not_public: false,
        }
    }
}
