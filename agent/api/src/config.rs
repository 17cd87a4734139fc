//! A minion's settings as `config.get`, templates and its master see them.

use skosh_data::{
    output::{is_truthy, python_str},
    value::{Map, Value},
    yaml,
};

/// The grain in which a minion says what is wrong with it, and its keys for a disk that fails and
/// for settings files that are broken.
pub const ERRORS_GRAIN: &str = "skosh_errors";
pub const DISK_ERROR: &str = "disk";
pub const SETTINGS_ERROR: &str = "settings";

/// Salt's defaults for a minion. They are found before a grain or a pillar key of the same name.
const DEFAULTS: &str = "{
    acceptance_wait_time: 10, auth_timeout: 5, auth_tries: 7, auto_accept: true, backup_mode: '',
    cache: localfs, cache_jobs: false, default_include: 'minion.d/*.conf', default_top: base,
    disable_modules: [], discovery: false, engines: [], env_order: [], failhard: false,
    features: {}, file_client: remote, fileserver_backend: [roots], fips_mode: false,
    hash_type: sha256, interface: 0.0.0.0, ipc_mode: ipc, ipv6: null, keysize: 2048, local: false,
    lock_saltenv: false, log_level: warning, master_finger: '', master_type: str,
    mine_enabled: true, mine_interval: 60, module_dirs: [], multiprocessing: true,
    open_mode: false, password: null, pillar_merge_lists: false, pillar_opts: false,
    pillar_source_merging_strategy: smart, pillarenv: null, pillarenv_from_saltenv: false,
    providers: {}, proxy_host: '', proxy_password: '', proxy_port: 0, proxy_username: '',
    renderer: 'jinja|yaml', root_dir: /, saltenv: null, schedule: {}, sls_list: [], ssl: null,
    startup_states: '', state_aggregate: false, state_auto_order: true, state_events: false,
    state_output: full, state_queue: false, state_top: top.sls, state_verbose: true, sudo_user: '',
    test: false, top_file_merging_strategy: merge, transport: zeromq, user: root, username: null
}";

/// What Salt's `config.get` has built in. They are found only after grains and pillar.
const FALLBACKS: &str = "{
    aliases.file: /etc/aliases, ca.cert_base_path: /etc/pki, ldap.anonymous: true, ldap.attrs: null,
    ldap.binddn: '', ldap.bindpw: '', ldap.no_verify: false, ldap.port: '389', ldap.scope: 2,
    ldap.server: localhost, ldap.tls: false, ldap.uri: '', mongo.db: salt, mongo.password: '',
    mongo.port: 27017, mongo.user: '', redis.db: '0', redis.host: salt, redis.port: 6379,
    solr.baseurl: /solr, solr.cores: [], solr.host: localhost, solr.port: '8983', solr.type: master,
    test.foo: unconfigured, virt: {tunnel: false, images: /srv/salt-images}
}";

/// Salt's `opts`: the settings that are `written`, over its defaults.
pub fn opts(written: &Map) -> Map {
    let mut opts = parsed(DEFAULTS);
    written.iter().for_each(|(name, value)| opts.insert(name.clone(), value.clone()));
    opts
}

/// The last place in which `config.get` looks.
pub fn fallbacks() -> Map {
    parsed(FALLBACKS)
}

fn parsed(text: &str) -> Map {
    if let Ok(Value::Map(map)) = yaml::load(text) { map } else { Map::new() }
}

/// The settings that a master must know while no job tells it of them. They travel as a grain, so
/// the master keeps them through a restart and learns of each change.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Announced {
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// The names of the grains that a bridge shows to Salt when it signs in.
    pub autosign_grains: Vec<String>,
    /// The names of the settings that make some jobs fail.
    pub unsupported: Vec<String>,
}

impl Announced {
    pub const GRAIN: &str = "skosh_settings";

    pub fn from_grains(grains: &Value) -> Self {
        let field = |name| grains.get(Self::GRAIN)?.get(name);
        let text = |name| Some(field(name)?.as_str()?.to_owned());
        let list = |name| {
            field(name).and_then(Value::as_list).into_iter().flatten().map(python_str).collect()
        };
        Self {
            saltenv: text("saltenv"),
            pillarenv: text("pillarenv"),
            autosign_grains: list("autosign_grains"),
            unsupported: list("unsupported"),
        }
    }

    /// Adds the grain, unless there is nothing to announce, as on most minions.
    pub fn add_to(self, grains: &mut Map) {
        let mut fields = Map::new();
        fields.insert("saltenv", self.saltenv);
        fields.insert("pillarenv", self.pillarenv);
        fields.insert("autosign_grains", Value::from_iter(self.autosign_grains));
        fields.insert("unsupported", Value::from_iter(self.unsupported));
        fields.0.retain(|(_, value)| is_truthy(value));
        if !fields.is_empty() {
            grains.insert(Self::GRAIN, fields);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn written_settings_win_over_salts_defaults() {
        let opts = opts(&Map(vec![("user".into(), "till".into())]));
        assert_eq!(opts.get("user"), Some(&"till".into()));
        assert_eq!(opts.get("renderer"), Some(&"jinja|yaml".into()));
        assert_eq!(fallbacks().get("redis.port"), Some(&6379.into()));
    }

    #[test]
    fn the_grain_reads_back_and_is_absent_when_it_would_be_empty() {
        let mut grains = Map::new();
        Announced::default().add_to(&mut grains);
        assert!(grains.is_empty());
        let announced = Announced {
            pillarenv: Some("dev".into()),
            unsupported: vec!["providers".into()],
            ..Announced::default()
        };
        announced.clone().add_to(&mut grains);
        assert_eq!(Announced::from_grains(&grains.into()), announced);
    }
}
