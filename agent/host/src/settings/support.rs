//! What becomes of each of Salt's settings that bears on a job.
//!
//! A setting of Salt's that is not in [`TABLE`], and that no line of `minion.rs` or `master.rs`
//! reads, cannot change a result on that daemon.

use std::fmt;

use skosh_data::{
    glob,
    output::python_str,
    yaml::{Kind, Node},
};

use self::{
    Class::{Fails, Honoured, Lacking, MasterDecides},
    Daemon::{Master, Minion},
};
use super::{items, names::is_on};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Daemon {
    Minion,
    Master,
}

#[derive(Clone, Copy)]
enum Class {
    /// The setting is read from the daemon's `written` settings.
    Honoured,
    /// As in Salt, a minion takes this setting from its master and not from its own files.
    MasterDecides,
    /// The setting asks for a feature that Skosh lacks, and that no job's result depends on.
    Lacking,
    /// The functions and states that match these patterns would give another result, so they fail.
    Fails(&'static str),
}

/// Stands for the modules that the setting's own keys name.
const ITS_KEYS: &str = "KEY.*";
const FILES: &str = "state.* cp.get_*";
const PILLAR: &str = "state.* pillar.*";
const STATE_REPORTS: &str = "state_output state_verbose state_output_diff state_output_profile \
    state_output_pct state_output_terse state_output_exclude state_tabular";

/// A name may be followed by `=` and the one value that asks for nothing. Otherwise any empty or
/// false value does.
const TABLE: &[(Daemon, Class, &str)] = &[
    (
        Minion,
        Honoured,
        "test saltenv environment pillarenv pillarenv_from_saltenv failhard state_queue \
         pillar_merge_lists pillar_mask_output allow_undefined master_tops_first autosign_grains \
         grains_deep_merge pillar_source_merging_strategy backup_mode hosts.file \
         winrepo_source_dir mine_functions beacons",
    ),
    (Minion, Honoured, STATE_REPORTS),
    (
        Minion,
        MasterDecides,
        "state_top state_top_saltenv top_file_merging_strategy default_top env_order renderer \
         state_auto_order jinja_env jinja_sls_env jinja_trim_blocks jinja_lstrip_blocks \
         pillar_includes_override_sls decrypt_pillar ext_pillar",
    ),
    (Minion, Fails("state.* pillar.* cp.*"), "file_client=remote"),
    (
        Minion,
        Fails(PILLAR),
        "pass_to_ext_pillars append_domain minion_id_lowercase minion_id_remove_domain id_function",
    ),
    (Minion, Fails("state.* pillar.get"), "pillar_raise_on_missing"),
    (
        Minion,
        Fails("state.*"),
        "disabled_requisites snapper_states state_data grains_dirs metadata_server_grains \
         use_yamlloader_old",
    ),
    (Minion, Fails("pkg.*"), "yum_provider"),
    (Minion, Fails(ITS_KEYS), "providers"),
    (
        Minion,
        Fails("cmd.* cp.* file.* pkg.* reg.* service.* state.*"),
        "module_executors=direct_call",
    ),
    (
        Minion,
        Lacking,
        "engines return returner cache_jobs state_events start_event_grains \
         grains_refresh_every grains_refresh_pre_exec module_dirs states_dirs render_dirs \
         returner_dirs utils_dirs proxy_host state_compress_ids",
    ),
    (
        Master,
        Honoured,
        "failhard state_top state_top_saltenv top_file_merging_strategy default_top env_order \
         renderer state_auto_order jinja_env jinja_sls_env jinja_trim_blocks jinja_lstrip_blocks \
         allow_undefined pillarenv pillarenv_from_saltenv pillar_merge_lists \
         pillar_source_merging_strategy pillar_includes_override_sls decrypt_pillar \
         decrypt_pillar_default decrypt_pillar_delimiter decrypt_pillar_renderers gpg_keydir",
    ),
    (Master, Honoured, STATE_REPORTS),
    (
        Master,
        Honoured,
        "batch_safe_limit batch_safe_size cli_summary show_jid show_timeout mine_get",
    ),
    (Master, Fails(PILLAR), "ext_pillar pillar_opts pillar_raise_on_missing use_yamlloader_old"),
    (
        Master,
        Fails(FILES),
        "fileserver_backend=roots gitfs_remotes hgfs_remotes svnfs_remotes \
         fileserver_followsymlinks=True fileserver_ignoresymlinks",
    ),
    (
        Master,
        Fails(
            "state.highstate state.show_highstate state.show_lowstate state.show_states state.show_top state.top",
        ),
        "master_tops",
    ),
    (
        Master,
        Lacking,
        "engines schedule event_return ext_job_cache master_job_cache=local_cache \
         state_events presence_events peer peer_run autosign_file autosign_grains_dir open_mode \
         order_masters syndic_master rest_cherrypy rest_tornado module_dirs runner_dirs \
         state_compress_ids",
    ),
];

/// A setting that is set, and that Skosh cannot honour.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsupported {
    pub daemon: Daemon,
    pub name: &'static str,
    /// Patterns for the functions and states that fail because of it. There may be none.
    pub fails: Vec<String>,
}

impl Unsupported {
    /// The first of `settings` that keeps a function or a state from running.
    pub fn stopping<'a>(
        settings: impl IntoIterator<Item = &'a Self>,
        function: &str,
    ) -> Option<&'a Self> {
        settings
            .into_iter()
            .find(|it| it.fails.iter().any(|pattern| glob::matches(pattern, function)))
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let owner = if self.daemon == Minion { "minion" } else { "master" };
        write!(f, "the {owner}'s setting `{}` is not supported, so ", self.name)?;
        match self.fails.is_empty() {
            true => f.write_str("what it asks for does not happen"),
            false => write!(f, "these fail until it is removed: {}", self.fails.join(", ")),
        }
    }
}

impl std::error::Error for Unsupported {}

/// What a daemon makes of one setting of the table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Support {
    Honoured,
    MasterDecides,
    /// Skosh lacks the setting, but its value asks for nothing.
    Idle,
    Unsupported(Unsupported),
}

/// `None` for a setting that is not in the table.
pub(super) fn of(daemon: Daemon, wanted: &str, value: &Node) -> Option<Support> {
    let (name, idle_value, class) = rows(daemon).find(|(name, ..)| *name == wanted)?;
    let patterns = match class {
        Honoured => return Some(Support::Honoured),
        MasterDecides => return Some(Support::MasterDecides),
        _ if is_idle(value, idle_value) => return Some(Support::Idle),
        Lacking => "",
        Fails(patterns) => patterns,
    };
    let fails = match &value.kind {
        Kind::Map(entries) if patterns == ITS_KEYS => {
            entries.iter().filter_map(|(key, _)| Some(format!("{}.*", key.text()?))).collect()
        }
        _ if patterns == ITS_KEYS => Vec::new(),
        _ => patterns.split_whitespace().map(String::from).collect(),
    };
    Some(Support::Unsupported(Unsupported { daemon, name, fails }))
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    rows(Minion).chain(rows(Master)).map(|(name, ..)| name)
}

fn rows(wanted: Daemon) -> impl Iterator<Item = (&'static str, Option<&'static str>, Class)> {
    let rows = TABLE.iter().filter(move |(daemon, ..)| *daemon == wanted);
    rows.flat_map(|&(_, class, names)| {
        names.split_whitespace().map(move |word| match word.split_once('=') {
            Some((name, idle_value)) => (name, Some(idle_value), class),
            None => (word, None, class),
        })
    })
}

fn is_idle(value: &Node, idle_value: Option<&str>) -> bool {
    match idle_value {
        Some(idle) => items(value).iter().all(|item| python_str(&item.to_value()) == idle),
        None => !is_on(value),
    }
}
