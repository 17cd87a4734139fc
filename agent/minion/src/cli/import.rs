//! `skosh-minion import`: makes our settings from a Salt minion's, and only ever reads Salt's.

use std::{fs, io::Write, path::Path};

use log::Level;
use skosh_api::schedule;
use skosh_data::{
    output,
    output::{Format, Style},
    text::printable,
    value::{Map, Value},
    yaml::Node,
};
use skosh_host::{
    address::MasterAddress,
    durable, settings,
    settings::{DEFAULT_PORT, Daemon, Document, KeyKind, MinionSettings, Support},
};

use crate::cli::Error;

/// What a Salt minion dials when its settings name no master.
const SALTS_DEFAULT_MASTER: &str = "salt";

/// Settings that must come over whole, or else the import fails.
const ESSENTIAL: [&str; 5] = ["id", "grains", "user", "disable_modules", "whitelist_modules"];
/// The settings that shape the id and the grains, and so are read together with those.
const SHAPING: &[&str] = &[
    "append_domain",
    "minion_id_lowercase",
    "minion_id_remove_domain",
    "id_function",
    "grains_deep_merge",
];

/// Writes `config_dir/minion`, and tells `out` what it kept, and what it left out and why. On an
/// error nothing is written.
pub fn run(
    salt_dir: &Path,
    config_dir: &Path,
    master: Option<&str>,
    out: &mut dyn Write,
) -> Result<(), Error> {
    // On Windows people name `C:\salt`, and the settings are one folder down.
    let salt_dir = [salt_dir.into(), salt_dir.join("conf")]
        .into_iter()
        .find(|dir| ["minion", "minion.d", "minion_id"].iter().any(|name| dir.join(name).exists()))
        .ok_or_else(|| {
            let dir = salt_dir.display();
            format!("{dir} holds no Salt minion's settings; name a folder like /etc/salt")
        })?;
    check_destination(&salt_dir, config_dir)?;

    let mut import = Import::default();
    let mut salt = Document::read(&salt_dir, "minion")?;
    import.masters(&mut salt, master)?;
    import.schedule(&mut salt, config_dir);
    import.others(&mut salt, config_dir)?;
    import.essentials(salt, &salt_dir)?;
    check_loads(config_dir, &to_yaml(&import.kept))?;
    import.kept.0.append(&mut import.kept_with_remark.0);
    check_drop_ins(config_dir, &import.kept)?;

    let path = config_dir.join("minion");
    let source = printable(&salt_dir.to_string_lossy()).into_owned();
    let text = format!("# Imported from Salt's settings in {source}\n{}", to_yaml(&import.kept));
    fs::create_dir_all(config_dir).and_then(|()| durable::write(&path, text.as_bytes())).map_err(
        |error| format!("cannot write {}: {error}; choose another folder with -c", path.display()),
    )?;
    // The work is done, so a closed pipe is no reason to report a failure.
    let _ = out.write_all(import.report(&path).as_bytes());
    Ok(())
}

#[derive(Default)]
struct Import {
    kept: Map,
    /// Settings that draw a note at each start, but whose loss would change results in silence.
    kept_with_remark: Map,
    /// Each reason, with the settings that it applies to.
    left_out: Vec<(String, Vec<String>)>,
    remarks: Vec<String>,
}

impl Import {
    fn masters(&mut self, salt: &mut Document, given: Option<&str>) -> Result<(), Error> {
        let theirs = salt.remove("master");
        if let Some(given) = given {
            let address = MasterAddress::from_text(given, DEFAULT_PORT)?;
            self.kept.insert("master", address.to_string());
            if theirs.is_some() {
                self.leave_out("master", "--master replaces it");
            }
            return Ok(());
        }
        let is_function = |(key, value): &(Node, Node)| {
            key.text() == Some("master_type") && value.text() == Some("func")
        };
        if salt.entries.iter().any(is_function) {
            return Err(
                "Salt finds its master with a Python function; give one with --master".into()
            );
        }
        let mut hosts: Vec<Value> = Vec::new();
        for node in theirs.iter().flat_map(settings::items) {
            let address =
                MasterAddress::from_text(node.text().unwrap_or_default(), 0).map_err(|why| {
                    salt.error(node.line, format!("master: {why}; or give one with --master"))
                        .to_string()
                })?;
            if address.port() != 0 {
                self.leave_out(&format!("the port of {address}"), PORTS);
            }
            let host = address.host().to_string().into();
            if !hosts.contains(&host) {
                hosts.push(host);
            }
        }
        let value = match &hosts[..] {
            [] => SALTS_DEFAULT_MASTER.into(),
            [only] => only.clone(),
            _ => hosts.into(),
        };
        self.kept.insert("master", value);
        self.remarks.push(format!(
            "The master is where Salt's was: skosh-master must listen there on port {DEFAULT_PORT}."
        ));
        Ok(())
    }

    /// Keeps the entries that will run, and `startup_states` together with its `sls_list`.
    fn schedule(&mut self, salt: &mut Document, config_dir: &Path) {
        let mut kept = Map::new();
        match salt.remove("schedule").map(|node| node.to_value()) {
            Some(Value::Map(all)) => {
                for ((name, options), entry) in all.iter().zip(schedule::parse_entries(&all)) {
                    let shown = output::python_str(name);
                    let label = format!("the schedule's {shown}");
                    match entry {
                        _ if shown.starts_with("__") => self.leave_out(&label, "it is Salt's own"),
                        Some(Err(why)) => self.leave_out(&label, &why.to_string()),
                        _ => kept.insert(name.clone(), options.clone()),
                    }
                }
            }
            Some(_) => self.leave_out("schedule", "it is not a map"),
            None => {}
        }
        if !kept.is_empty() {
            self.kept.insert("schedule", kept);
        }
        let pair = |name: &str| Some((name.into(), salt.remove(name)?.to_value()));
        let startup = Map(["startup_states", "sls_list"].into_iter().filter_map(pair).collect());
        match load(config_dir, &to_yaml(&startup)).unwrap_or_default().first() {
            Some(note) => {
                let text = note.to_string();
                let why = text.split_once("startup_states: ").map_or(&text[..], |it| it.1);
                self.leave_out("startup_states", why);
            }
            None => self.kept.0.extend(startup.0),
        }
    }

    /// Judges every setting but the essential ones, which alone stay in `salt`.
    fn others(&mut self, salt: &mut Document, config_dir: &Path) -> Result<(), Error> {
        for (key, value) in std::mem::take(&mut salt.entries) {
            let name = key.text().unwrap_or_default();
            if ESSENTIAL.contains(&name) || SHAPING.contains(&name) {
                salt.entries.push((key, value));
                continue;
            }
            if let Some(reason) = belongs_to_salt(name) {
                self.leave_out(name, reason);
                continue;
            }
            if value.is_nil() {
                self.leave_out(name, "no value was given");
                continue;
            }
            // Only the loader knows what is a valid setting, so each is loaded by itself.
            let is_env = matches!(name, "saltenv" | "environment" | "pillarenv");
            let typed = if is_env { value.to_text_value() } else { value.to_value() };
            let alone = Map(vec![(name.into(), typed)]);
            let kind = settings::classify_key(Daemon::Minion, name, &value);
            match (load(config_dir, &to_yaml(&alone)), kind) {
                (Ok(notes), _) if notes.is_empty() => self.kept.0.extend(alone.0),
                (_, KeyKind::Restriction(why)) => {
                    let message = format!("{name}: {why}, in a copy of Salt's settings");
                    return Err(salt.error(key.line, message).to_string().into());
                }
                (Err(error), _) => {
                    self.leave_out(name, error.message.trim_start_matches(&format!("{name}: ")));
                }
                (_, KeyKind::ForJobs(Support::Unsupported(it))) if it.fails.is_empty() => {
                    self.leave_out(name, "Skosh does not support what it asks for");
                }
                (_, KeyKind::ForJobs(Support::Unsupported(it))) => {
                    self.keep_with_remark(alone, format!("Warning: {it}"));
                }
                (_, KeyKind::ForJobs(Support::MasterDecides)) => {
                    let remark = format!("As in Salt, {name} counts only on the master.");
                    self.keep_with_remark(alone, remark);
                }
                (_, KeyKind::Unknown) => {
                    let name = printable(name);
                    let remark = format!("There is no setting {name}; it is kept for config.get.");
                    self.keep_with_remark(alone, remark);
                }
                (_, KeyKind::ForJobs(Support::Honoured | Support::Idle) | KeyKind::Meaningless) => {
                    self.leave_out(name, "it has no meaning in Skosh");
                }
            }
        }
        Ok(())
    }

    fn keep_with_remark(&mut self, setting: Map, remark: String) {
        self.kept_with_remark.0.extend(setting.0);
        self.remarks.push(remark);
    }

    /// Takes the id and the grains from wherever Salt kept them, and the restrictions.
    fn essentials(&mut self, mut salt: Document, salt_dir: &Path) -> Result<(), Error> {
        let domain = salt.remove("append_domain");
        let domain = domain.as_ref().and_then(Node::text).filter(|domain| !domain.is_empty());
        let loaded = MinionSettings::from_document(salt_dir, salt)?;
        for rule in &loaded.settings.unsupported {
            self.kept_with_remark
                .insert(rule.name, loaded.settings.written.get(rule.name).cloned());
        }
        let MinionSettings { mut id, grains, user, disable_modules, whitelist_modules, .. } =
            loaded.settings;
        match (&mut id, domain) {
            (Some(id), Some(domain)) if !id.ends_with(domain) => {
                *id = format!("{}.{domain}", id.trim_end_matches('.'));
            }
            (None, Some(_)) => return Err("append_domain: Salt has no id yet; set `id`".into()),
            _ => {}
        }
        self.remarks.extend(loaded.notes.iter().map(|note| format!("Warning: {note}")));
        if id.is_none() {
            self.remarks.push("Salt had no id yet, so the host's name will be used.".into());
        }
        let (disabled, allowed) = (disable_modules.into_iter(), whitelist_modules.into_iter());
        let values = [id.into(), grains.into(), user.into(), disabled.collect(), allowed.collect()];
        for (name, value) in ESSENTIAL.into_iter().zip::<[Value; 5]>(values) {
            if output::is_truthy(&value) {
                self.kept.insert(name, value);
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, name: &str, reason: &str) {
        let name = printable(name).into_owned();
        match self.left_out.iter_mut().find(|(known, _)| known == reason) {
            Some((_, names)) => names.push(name),
            None => self.left_out.push((reason.into(), vec![name])),
        }
    }

    fn report(&self, path: &Path) -> String {
        let kept: Vec<_> = self.kept.iter().filter_map(|(name, _)| name.as_str()).collect();
        let mut text = format!("Wrote {}\nKept: {}\n", path.display(), kept.join(", "));
        for (reason, names) in &self.left_out {
            text.extend(["Left out ", &names.join(", "), ": ", reason, "\n"]);
        }
        self.remarks.iter().for_each(|remark| text.extend([remark, "\n"]));
        text + "Nothing of Salt's was changed.\n"
    }
}

const PORTS: &str = "Salt's ports speak Salt's protocol, and Skosh has one port of its own";

/// Why a setting that might well load must still not come over.
fn belongs_to_salt(name: &str) -> Option<&'static str> {
    Some(match name {
        "master_port" | "publish_port" | "ret_port" | "source_ret_port" | "source_publish_port" => {
            PORTS
        }
        "log_file" => "Salt still writes there, and Skosh's log is a ring of fixed size",
        "master_finger" | "verify_master_pubkey_sign" | "always_verify_signature" | "ssl" => {
            "it checks a Salt master's own key; to pin a Skosh master, set master_finger to what \
             `skosh-key -F` prints"
        }
        "root_dir" | "pki_dir" | "cachedir" | "sock_dir" | "pidfile" | "conf_file"
        | "extension_modules" | "key_logfile" => "it leads into Salt's folders",
        _ => return None,
    })
}

fn check_destination(salt_dir: &Path, config_dir: &Path) -> Result<(), Error> {
    let absolute = std::path::absolute(config_dir).unwrap_or_else(|_| config_dir.into());
    let existing = absolute.ancestors().find_map(|dir| dir.canonicalize().ok());
    if existing
        .zip(salt_dir.canonicalize().ok())
        .is_some_and(|(ours, salts)| ours.starts_with(salts))
    {
        let dir = config_dir.display();
        return Err(format!("{dir} is within Salt's folder; choose another with -c").into());
    }
    match ["minion", "minion_id"]
        .map(|name| config_dir.join(name))
        .iter()
        .find(|path| path.exists())
    {
        Some(path) => Err(format!(
            "{} exists; move it away, or choose another folder with -c",
            path.display()
        )
        .into()),
        None => Ok(()),
    }
}

/// A file in `minion.d` would silently win over what is imported, be that the id or a restriction.
fn check_drop_ins(config_dir: &Path, kept: &Map) -> Result<(), Error> {
    if !config_dir.exists() {
        return Ok(());
    }
    let ours = Document::read(config_dir, "minion")?;
    for (key, _) in &ours.entries {
        if let Some(name) = key.text().filter(|name| kept.get(name).is_some()) {
            let message = format!("{name}: this would override what is imported; remove it first");
            return Err(ours.error(key.line, message).to_string().into());
        }
    }
    Ok(())
}

fn check_loads(config_dir: &Path, text: &str) -> Result<(), Error> {
    let notes = load(config_dir, text).map_err(|error| error.message)?;
    match notes.iter().find(|note| note.level <= Level::Warn) {
        Some(note) => {
            Err(format!("nothing was written, since it would draw a warning: {note}").into())
        }
        None => Ok(()),
    }
}

fn load(config_dir: &Path, text: &str) -> Result<Vec<settings::Note>, settings::Error> {
    let document = Document::from_text(&config_dir.join("minion"), text)?;
    MinionSettings::from_document(config_dir, document).map(|loaded| loaded.notes)
}

fn to_yaml(settings: &Map) -> String {
    output::render(&settings.clone().into(), &Style { format: Format::Yaml, ..Style::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SALT_MINION: &str = "master: ['salt:4506', '[2001:db8::1]:4506']\nmaster_port: 4506\n\
        master_type: failover\nmaster_finger: 'aa:bb'\nlog_file: /var/log/salt/minion\n\
        root_dir: /opt/salt\nrecon_max: 9\nprocess_count_max: 500\n\
        schedule: {a: {}, b: {function: x.y, days: 1}, __mine_interval: {function: mine.update, days: 1}}\n\
        startup_states: sls\nsls_list: [base]\n\
        user: salt\ngrains: {rack: '04'}\n";

    /// A folder with `salt` and `skosh` in it, and `files`.
    fn machine(files: &[(&str, &str)]) -> tempfile::TempDir {
        let dir = tempfile::tempdir().unwrap();
        for folder in ["salt/minion.d", "skosh/minion.d"] {
            fs::create_dir_all(dir.path().join(folder)).unwrap();
        }
        files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
        dir
    }

    fn import(dir: &Path, master: Option<&str>) -> Result<String, Error> {
        let mut out = Vec::new();
        run(&dir.join("salt"), &dir.join("skosh"), master, &mut out)?;
        Ok(String::from_utf8(out).unwrap())
    }

    #[test]
    fn what_matters_is_kept_and_the_rest_is_explained() {
        let files = [
            ("salt/minion", SALT_MINION),
            ("salt/minion.d/lock.conf", "disable_modules: [cmd]"),
            ("salt/minion_id", "0777\n"),
            ("salt/grains", "site: Köln"),
        ];
        let dir = machine(&files);
        let report = import(dir.path(), None).unwrap();

        let written = fs::read_to_string(dir.path().join("skosh/minion")).unwrap();
        let expected = "disable_modules:\n- cmd\ngrains:\n  rack: '04'\n  site: Köln\nid: '0777'\n\
            master:\n- salt\n- 2001:db8::1\nmaster_type: failover\n\
            schedule:\n  b:\n    days: 1\n    function: x.y\nsls_list:\n- base\nstartup_states: sls\nuser: salt\n";
        assert_eq!(written.split_once('\n').unwrap().1, expected);
        assert_eq!(MinionSettings::load(&dir.path().join("skosh")).unwrap().notes, []);
        for reason in [
            "the port of [2001:db8::1]:4506, master_port: Salt's ports",
            "master_finger: it checks",
            "log_file: Salt still writes there",
            "root_dir: it leads into Salt's folders",
            "recon_max: it has no meaning",
            "process_count_max: expected",
            "the schedule's a: it needs a `function`",
            "the schedule's __mine_interval: it is Salt's own",
        ] {
            assert!(report.contains(reason), "{reason} in {report}");
        }
        for (name, text) in files {
            assert_eq!(fs::read_to_string(dir.path().join(name)).unwrap(), text);
        }
    }

    #[test]
    fn settings_that_bear_on_results_come_over() {
        let theirs = "id: till\nappend_domain: shop\ntest: True\nsaltenv: 1.10\nfailhard: True\n\
            providers: {pkg: apk}\nmysql.host: db\nbeacons: {load: []}\nengines: [test]\n";
        let dir = machine(&[("salt/minion", theirs)]);
        let report = import(dir.path(), None).unwrap();
        let settings = MinionSettings::load(&dir.path().join("skosh")).unwrap().settings;
        assert_eq!(settings.id.as_deref(), Some("till.shop"));
        assert!(settings.runs.test && settings.runs.failhard);
        assert_eq!(settings.runs.saltenv.as_deref(), Some("1.10"));
        assert_eq!(settings.announced().unsupported, ["providers"]);
        assert!(settings.written.get("beacons").is_some_and(|it| it.get("load").is_some()));
        assert_eq!(settings.written.get("mysql.host"), Some(&"db".into()));
        for remark in [
            "`providers` is not supported, so these fail",
            "Left out engines: Skosh does not support",
        ] {
            assert!(report.contains(remark), "{remark} in {report}");
        }
    }

    #[test]
    fn a_given_master_replaces_salts_and_nothing_is_overwritten() {
        let dir = machine(&[("salt/minion", SALT_MINION)]);
        import(dir.path(), Some("[::1]:9")).unwrap();
        assert!(import(dir.path(), None).unwrap_err().to_string().contains("exists"));
        let settings = MinionSettings::load(&dir.path().join("skosh")).unwrap().settings;
        assert_eq!(settings.masters, [MasterAddress::from_text("::1", 9).unwrap()]);
    }

    #[test]
    fn an_import_that_would_lose_something_writes_nothing() {
        let cases = [
            ("sudo_user: ops", "", None, "line 1: sudo_user"),
            ("id: a b", "", None, "cannot hold a space"),
            ("master_type: func", "", None, "--master"),
            ("id: a", "id: b", None, "would override"),
            ("id: a", "", Some("salt:4506"), "Salt's port"),
        ];
        for (theirs, ours, master, fault) in cases {
            let dir = machine(&[("salt/minion", theirs), ("skosh/minion.d/a.conf", ours)]);
            assert!(import(dir.path(), master).unwrap_err().to_string().contains(fault), "{fault}");
            assert!(!dir.path().join("skosh/minion").exists());
        }
    }

    #[test]
    fn the_folders_must_be_salts_and_another() {
        let dir = machine(&[]);
        let attempt =
            |from, to| run(&dir.path().join(from), &dir.path().join(to), None, &mut vec![]);
        assert!(
            attempt("none", "skosh")
                .unwrap_err()
                .to_string()
                .contains("holds no Salt minion's settings")
        );
        assert!(
            attempt("salt", "salt/new").unwrap_err().to_string().contains("within Salt's folder")
        );
    }
}
