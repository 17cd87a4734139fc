use std::fs;

use proptest::prelude::*;
use skosh_core::time::Duration;
use skosh_data::{output::python_repr, seeded};

use super::{
    document::{MAX_FILES, MAX_KEYS},
    file::MAX_FILE_LEN,
    *,
};

/// In the manner of Salt's stock file: mostly comments, with a few lines brought to life.
const STOCK: &str = "\
##### Main settings #####
#########################
# Which master?  Don't leave it as \"salt\": {that} is [only] a guess.
#master: salt
master: master.example.com   # für Köln

#master_finger: ''
#grains:
#  roles:
#    - till
id: 0777
ipv6:

disable_modules:
- cmd
#- file
";

fn folder(files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    dir
}

/// The settings and the notes, or the error. Messages lose the folder's name.
fn minion_in(files: &[(&str, &[u8])]) -> Result<(MinionSettings, Vec<String>), Error> {
    let dir = folder(files);
    let local = |text: String| text.replace(&dir.path().join("").display().to_string(), "");
    let loaded = MinionSettings::load(dir.path()).map_err(|error| Error {
        file: local(error.file.display().to_string()).into(),
        message: local(error.message),
        ..error
    })?;
    let notes = loaded.notes.iter().map(|note| local(format!("{} {note}", note.level))).collect();
    Ok((
        MinionSettings {
            config_dir: PathBuf::new(),
            written: Default::default(),
            ..loaded.settings
        },
        notes,
    ))
}

fn minion(text: &str) -> Result<(MinionSettings, Vec<String>), Error> {
    minion_in(&[("minion", text.as_bytes())])
}

fn masters(settings: &MinionSettings) -> Vec<String> {
    settings.masters.iter().map(ToString::to_string).collect()
}

#[test]
fn a_file_loads_the_same_however_it_was_saved() {
    let clean = minion(STOCK).unwrap();
    assert_eq!(masters(&clean.0), ["master.example.com:4507"]);
    assert_eq!(clean.0.id.as_deref(), Some("0777"));
    assert_eq!(clean.0.disable_modules, ["cmd"]);

    let (crlf, marked) = (STOCK.replace('\n', "\r\n"), format!("\u{feff}{STOCK}"));
    let forms: [Vec<u8>; 8] = [
        marked.clone().into(),
        crlf.clone().into(),
        STOCK.replace('\n', "\r").into(),
        format!("{STOCK}\x1a\0\0").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        crlf.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        crlf.chars().map(|c| c as u8).collect(),
    ];
    for (index, bytes) in forms.iter().enumerate() {
        assert_eq!(minion_in(&[("minion", bytes)]).as_ref(), Ok(&clean), "form {index}");
    }
}

#[test]
fn a_value_in_windows_1252_is_read_with_a_warning() {
    let (settings, notes) = minion_in(&[("minion", b"grains:\n  till: K\xf6ln \x80")]).unwrap();
    assert_eq!(settings.grains.get("till"), Some(&"Köln €".into()));
    assert!(notes[0].starts_with("WARN minion, line 2: this is not UTF-8"), "{notes:?}");
}

#[test]
fn nothing_and_next_to_nothing_give_the_defaults() {
    let defaults = minion_in(&[]).unwrap();
    assert_eq!((defaults.0.outbox_size, defaults.0.process_count_max), (2 << 20, 16));
    for text in ["", "\u{feff}", "---\n", "master:\nid:\ngrains:", "master_alive_interval: 0"] {
        assert_eq!(minion(text).as_ref(), Ok(&defaults), "{text}");
    }
    let missing = folder(&[]).path().join("none");
    let error = MasterSettings::load(&missing).unwrap_err();
    assert!(error.file == missing && error.message.starts_with("there is no such folder"));
}

#[test]
fn masters_are_read_in_every_spelling() {
    let cases: [(&str, &[&str]); 6] = [
        ("master: [a, 'b:1', A]\nmaster_port: 9", &["a:9", "b:1"]),
        ("master: [::1]:9 # here", &["[::1]:9"]),
        ("master: [[::1]]", &["[::1]:4507"]),
        ("master: 2001:db8::", &["[2001:db8::]:4507"]),
        ("master: 1:2:3:4:5:6:7:8", &["[1:2:3:4:5:6:7:8]:4507"]),
        ("master:\n- [::1]:9\n- fe80::1%eth0\n-", &["[::1]:9", "[fe80::1%eth0]:4507"]),
    ];
    for (text, expected) in cases {
        assert_eq!(masters(&minion(text).unwrap().0), expected);
    }
    assert!(minion("master: a:4506").unwrap().1[0].contains("has Salt's port"));
    assert!(minion("master: ::1:4507").unwrap().1[0].ends_with("write [::1]:4507"));
}

#[test]
fn drop_ins_join_each_other_and_replace_the_main_file() {
    let (settings, _) = minion_in(&[
        ("minion", b"id: main\nmaster: [m]\ninclude: extra"),
        ("minion.d/20.conf", b"id: later\nmaster: [b]\ngrains: {site: {row: 2}}"),
        ("minion.d/10.conf", b"id: early\nmaster: [a]\ngrains: {site: {rack: 1}}"),
        ("minion.d/30.conf.bak", b"id: old"),
        ("minion.d/._10.conf", b"\0\x05\x16"),
        ("extra", b"user: till"),
        ("grains", b"site: lost\nrole: till"),
    ])
    .unwrap();
    assert_eq!(masters(&settings), ["a:4507", "b:4507"]);
    assert_eq!((settings.id.as_deref(), settings.user.as_deref()), (Some("later"), Some("till")));
    let grains = python_repr(&settings.grains.into());
    assert_eq!(grains, "{'site': {'rack': 1, 'row': 2}, 'role': 'till'}");
}

#[test]
fn a_fault_in_a_joined_list_names_its_own_file() {
    let files: [(_, &[u8]); 2] =
        [("minion.d/a.conf", b"\nmaster: [a b]"), ("minion.d/b.conf", b"master: [b]")];
    assert!(minion_in(&files).unwrap_err().to_string().contains("a.conf, line 2: master: 'a b'"));
}

#[test]
fn the_id_file_is_cleaned_and_damage_stops_nothing() {
    for bytes in [&b"\xef\xbb\xbf1e3 \r\n"[..], b"1e3\0\0", b"\xff\xfe1\0e\x003\0", b"\n1e3"] {
        assert_eq!(minion_in(&[("minion_id", bytes)]).unwrap().0.id.as_deref(), Some("1e3"));
    }
    let (settings, notes) = minion_in(&[("minion_id", &[0; 9]), ("grains", &[0; 9])]).unwrap();
    assert_eq!((settings.id, notes.len()), (None, 2));
}

#[test]
fn keys_that_do_nothing_are_accounted_for() {
    let text =
        "mastre: a\nrecon_max: 1\nschedule: {a: {}}\nstartup_state: x\nipv6: True\nsudo_user: ''";
    let expected = [
        "WARN minion, line 3: schedule: 'a' will not run: it needs a `function`",
        "WARN minion, line 1: there is no setting 'mastre'; did you mean 'master'?",
        "WARN minion, line 4: there is no setting 'startup_state'; did you mean 'startup_states'?",
        "INFO These Salt settings have no meaning here, and can go: recon_max, ipv6, sudo_user",
    ];
    assert_eq!(minion(text).unwrap().1, expected);
    assert!(minion_in(&[("minion.txt", b"")]).unwrap().1[0].contains("is not read"));
}

#[test]
fn settings_for_runs_are_read_without_a_note() {
    let (settings, notes) = minion("test: True\nenvironment: 1.10\nfailhard: False").unwrap();
    let expected = RunSettings { test: true, saltenv: Some("1.10".into()), ..Default::default() };
    assert_eq!((settings.runs, notes.len()), (expected, 0));
    let (settings, _) = minion("saltenv: dev\nenvironment: old\npillarenv: ''").unwrap();
    assert_eq!((settings.runs.saltenv.as_deref(), settings.runs.pillarenv), (Some("dev"), None));
    let notes = minion("state_top: other.sls").unwrap().1;
    assert_eq!(notes, ["INFO As in Salt, these settings count only on the master: state_top"]);
}

#[test]
fn a_setting_that_would_change_a_result_stops_only_what_it_touches() {
    let stopped = |text: &str, function| {
        let (settings, _) = minion(text).unwrap();
        Unsupported::stopping(&settings.unsupported, function).map(|setting| setting.name)
    };
    assert_eq!(stopped("file_client: local", "state.apply"), Some("file_client"));
    assert_eq!(stopped("file_client: local", "cmd.run"), None);
    assert_eq!(stopped("providers: {pkg: apk}", "pkg.installed"), Some("providers"));
    assert_eq!(stopped("providers: {pkg: apk}", "service.running"), None);
    assert_eq!(stopped("id: a\nappend_domain: shop", "state.sls"), Some("append_domain"));
    for idle in [
        "file_client: remote",
        "module_executors: [direct_call]",
        "disabled_requisites: []",
        "id: a.shop\nappend_domain: shop\nminion_id_lowercase: True",
        "engines: [test]",
    ] {
        assert_eq!(stopped(idle, "state.apply"), None, "{idle}");
    }
    let notes = minion("engines: [test]").unwrap().1;
    assert!(
        notes[0].starts_with("WARN minion, line 1: the minion's setting `engines`"),
        "{notes:?}"
    );

    let on_master = |text: &str| {
        let loaded = MasterSettings::load(folder(&[("master", text.as_bytes())]).path());
        loaded.unwrap().settings.unsupported.len()
    };
    assert_eq!(on_master("fileserver_backend: [roots]\nfileserver_followsymlinks: true"), 0);
    assert_eq!(on_master("fileserver_backend: [roots, git]\nfileserver_followsymlinks: no"), 2);
}

#[test]
fn the_manual_names_every_setting_that_bears_on_jobs() {
    let page = include_str!("../../../../docs/reference/settings.md");
    let missing: Vec<_> =
        support::names().filter(|name| !page.contains(&format!("`{name}`"))).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn startup_states_that_cannot_run_are_named() {
    let (settings, notes) = minion("startup_states: sls\nsls_list: [a, b]").unwrap();
    let names = skosh_data::value::Value::from_iter(["a", "b"]);
    assert_eq!(
        (settings.startup_states.unwrap().arguments.positional, notes.len()),
        (vec![names], 0)
    );
    for (value, fault) in [("top", "not 'top'"), ("sls", "`sls_list`")] {
        let (settings, notes) = minion(&format!("startup_states: {value}")).unwrap();
        assert!(settings.startup_states.is_none() && notes[0].contains(fault), "{notes:?}");
    }
    assert_eq!(minion("startup_states: ''").unwrap().1, [""; 0]);
}

#[test]
fn restrictions_are_read_or_refused() {
    assert_eq!(minion("disable_modules: cmd, File").unwrap().0.disable_modules, ["cmd", "file"]);
    for key in ["sudo_user", "cmd_blacklist_glob", "verify_master_pubkey_sign"] {
        let error = minion(&format!("{key}: x")).unwrap_err().to_string();
        assert!(error.starts_with(&format!("minion, line 1: {key}: ")), "{error}");
    }
    for text in ["publisher_acl: {ops: [test.ping]}", "disable_modules: [cmd]"] {
        assert!(MasterSettings::load(folder(&[("master", text.as_bytes())]).path()).is_err());
    }
}

#[test]
fn faults_are_named_with_a_remedy() {
    let cases = [
        ("master:salt", "with a space after the ':'"),
        ("grains:\n\ta: 1", "line 2: it is indented with a tab; use spaces"),
        ("master:\u{a0}a", "line 1: it has a no-break"),
        ("grains:\n\u{a0}\u{a0}a: 1", "line 2: it has a no-break"),
        ("\0\0\0", "filled with NUL bytes"),
        ("id: a b", "an id cannot hold a space"),
        ("state_dir: \"C:\\temp\"", "in single quotes"),
        ("master_failback: maybe", "expected True or False"),
        ("include: minion", "leads back to itself"),
        (&format!("master_finger: {}", ["ab"; 16].join(":")), "a Salt master's RSA key"),
    ];
    for (text, fault) in cases {
        assert!(minion(text).unwrap_err().to_string().contains(fault), "{:?}", minion(text));
    }
}

#[test]
fn every_bound_holds_at_its_edge() {
    let list = |count, item: &dyn Fn(usize) -> String| (0..count).map(item).collect::<String>();
    let edges: [(usize, &dyn Fn(usize) -> String); 8] = [
        (MAX_MASTERS, &|n| format!("master: [{}]", list(n, &|i| format!("m{i},")))),
        (MAX_MASTER_FINGERS, &|n| {
            format!("master_finger: [{}]", list(n, &|i| format!("{i:064},")))
        }),
        (MAX_PROCESS_COUNT, &|n| format!("process_count_max: {n}")),
        (3600, &|n| format!("master_alive_interval: {n}")),
        (4 << 20, &|n| format!("max_output: {n}")),
        (1024, &|n| format!("outbox_size: {n} MiB")),
        (MAX_FILE_LEN, &|n| "#".repeat(n)),
        (MAX_KEYS, &|n| list(n, &|i| format!("auth_{i}: 1\n"))),
    ];
    for (most, text) in edges {
        assert!(minion(&text(most)).is_ok() && minion(&text(most + 1)).is_err(), "{most}");
    }
    assert!(minion("log_size: 16KiB").is_ok() && minion("log_size: 16383").is_err());
    let names: Vec<_> = (0..=MAX_FILES).map(|i| format!("minion.d/{i}.conf")).collect();
    let files: Vec<_> = names.iter().map(|name| (name.as_str(), &b""[..])).collect();
    assert!(minion_in(&files[1..]).is_ok() && minion_in(&files).is_err());
}

#[test]
fn root_dir_moves_the_masters_paths() {
    let text = "root_dir: root\ninterface: [::1]\nkeep_jobs: 2\nnodegroups: {7: [0777, no]}";
    let dir = folder(&[("master", text.as_bytes())]);
    let Loaded { settings, notes } = MasterSettings::load(dir.path()).unwrap();
    assert_eq!(notes, []);
    assert_eq!(settings.log.file, dir.path().join("root/var/log/skosh/master"));
    assert_eq!(settings.master_key_file, dir.path().join("root/var/lib/skosh/master/master.key"));
    assert_eq!(settings.interface, "::1".parse().ok());
    assert_eq!(settings.keep_jobs, Duration::from_secs(7200));
    assert_eq!(python_repr(&settings.nodegroups.into()), "{'7': ['0777', 'no']}");
}

#[test]
fn salt_masters_are_bounded_and_leave_no_room_for_auto_accept() {
    let load = |text: &str| {
        let loaded = MasterSettings::load(folder(&[("master", text.as_bytes())]).path());
        loaded.map(|loaded| loaded.settings.salt).map_err(|error| error.to_string())
    };
    let salt = load("salt_master: [a, 'b:1']").unwrap();
    assert_eq!(salt.masters.iter().map(|it| it.to_string()).collect::<Vec<_>>(), ["a:4506", "b:1"]);
    assert!(!load("auto_accept: true").unwrap().is_on());
    assert!(
        load("salt_master: a\nauto_accept: true")
            .unwrap_err()
            .to_string()
            .contains("accepted in Salt")
    );
    assert!(load("salt_master_finger: 'ab:cd'").unwrap_err().to_string().contains("salt-key -F"));
    let many =
        |count| (0..count).fold("salt_master:".to_owned(), |text, n| format!("{text}\n- m{n}"));
    assert!(load(&many(MAX_SALT_MASTERS)).is_ok() && load(&many(MAX_SALT_MASTERS + 1)).is_err());
}

#[test]
fn on_openwrt_state_is_kept_out_of_ram() {
    let (settings, _) =
        minion_in(&[("minion", b"root_dir: ."), ("etc/openwrt_release", b"")]).unwrap();
    assert!(settings.state_dir.ends_with("etc/skosh/state"));
}

proptest! {
    #![proptest_config(seeded::config())]

    #[test]
    fn any_file_loads_or_is_named_in_one_safe_line(text in seeded::awkward_text()) {
        for message in minion(&text).map_or_else(|error| vec![error.to_string()], |(_, notes)| notes) {
            prop_assert!(message.contains("minion") && printable(&message) == message, "{message}");
        }
    }
}
