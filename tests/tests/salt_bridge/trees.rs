//! A device gets the top file, environment and pillar that a real minion gets, from the Salt master
//! that sent its job.

use std::{fs, io::Write, os::unix::fs::PermissionsExt, process::Command};

use serde_json::{Value, json};
use skosh_tests::{
    fleet::{Master, Minion},
    process::{Process, wait_for},
    salt::{Salt, SaltMaster},
};

/// Pillar that only Python can make.
const CLOCK: &str = "import datetime\n\
    def ext_pillar(minion_id, pillar):\n    \
    return {'opened': datetime.datetime(2024, 1, 2, 3, 4, 5)}\n";

#[test]
fn salts_settings_mean_the_same_for_a_device_as_for_a_minion() {
    let Some(installed) = Salt::find() else { return };
    let trees = tempfile::tempdir().unwrap();
    let roots = |tree: &str| -> Value {
        let root = |env: &'static str| (env, json!([trees.path().join(tree).join(env)]));
        ["base", "dev", "prod"].into_iter().map(root).collect()
    };
    let write = |path: &str, text: &str| {
        let path = trees.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    for env in ["base", "dev", "prod"] {
        write(&format!("pillar/{env}/site.sls"), &format!("{env}: {{'*': [stage]}}"));
        write(&format!("pillar/{env}/stage.sls"), &format!("stage: {env}\nseen: [{env}]"));
        write(&format!("states/{env}/site.sls"), &format!("{env}: {{'*': [app]}}"));
        let name = "{{ pillar.stage }} {{ pillar.seen|join('+') }} {{ pillar.opened }}";
        let states = format!("z-{env}: {{test.nop: [name: \"{name}\"]}}\nm-{env}: test.nop");
        write(&format!("states/{env}/app.sls"), &states);
    }
    write("states/base/external.sls", "external: test.nop");
    write("states/base/hard.sls", "a: test.fail_without_changes\nb: test.nop");
    write("modules/pillar/clock.py", CLOCK);
    write(
        "modules/tops/by_role.py",
        "def top(opts, grains):\n    return {'base': [grains['role']]}\n",
    );
    let salt = installed.master(json!({
        "file_roots": roots("states"),
        "pillar_roots": roots("pillar"),
        "module_dirs": [trees.path().join("modules")],
        "ext_pillar": [{"clock": []}],
        "master_tops": {"by_role": true},
        "env_order": ["dev", "base"],
        "state_top": "site.sls",
        "state_auto_order": false,
        "failhard": true,
        "pillarenv_from_saltenv": true,
        "pillar_merge_lists": true,
        "pillar_cache": true,
    }));
    let bridge = salt.bridge("");
    let own = json!({"grains": {"role": "external"}, "master_tops_first": true});
    let _till = salt.bridged_minion(&bridge, "till", &own.to_string());
    let _real = salt.minion("real", own);

    let same = |words: &[&str]| {
        let returned = salt.json("salt", &[&["-L", "till,real"], words].concat());
        assert_eq!(outline(&returned["till"]), outline(&returned["real"]), "{words:?}");
        outline(&returned["till"])
    };
    assert_eq!(same(&["state.show_top"]), json!({"dev": ["app"], "base": ["external", "app"]}));
    same(&["state.apply"]);
    let staged = same(&["state.apply", "app", "saltenv=dev"]).to_string();
    assert!(staged.contains("dev dev 2024-01-02 03:04:05"), "{staged}");
    same(&["state.apply", "app", "pillar={seen: [given]}"]);
    assert_eq!(same(&["state.apply", "hard"]), json!([["a", false]]));

    write("pillar/prod/stage.sls", "stage: edited");
    same(&["saltutil.refresh_pillar", "wait=True"]);
    assert_eq!(same(&["pillar.get", "stage", "unmask=True"]), "edited");

    let refused = salt.json("salt", &["--module-executors=[splay]", "till", "cmd.run", "true"]);
    assert!(refused["till"].as_str().unwrap().contains("`module_executors`"), "{refused}");
}

/// The name and result of each state in the order of running, or any other return as it is.
fn outline(returned: &Value) -> Value {
    let mut states: Vec<_> = returned.as_object().into_iter().flat_map(|it| it.values()).collect();
    if states.first().is_none_or(|state| state.get("__run_num__").is_none()) {
        return returned.clone();
    }
    states.sort_by_key(|state| state["__run_num__"].as_u64());
    states.iter().map(|state| json!([state["name"], state["result"]])).collect()
}

#[test]
fn each_job_is_served_by_the_master_that_sent_it_and_states_fail_over() {
    let Some(installed) = Salt::find() else { return };
    let [mut one, mut two] = [(); 2].map(|()| installed.master(json!({})));
    let bridge = Master::started(&format!("salt_master: [{}, {}]", one.address(), two.address()));
    let till = Minion::started("till", &bridge.address(), "");
    let file = till.path("file");
    for (salt, name) in [(&one, "one"), (&two, "two")] {
        salt.write("pillar/top.sls", "base: {'*': [own]}");
        salt.write("pillar/own.sls", &format!("master: {name}"));
        salt.write("states/text", name);
        let state = format!("file.managed: [name: {}, source: 'salt://text']", file.display());
        salt.write("states/app.sls", &format!("{name}-{{{{ pillar.master }}}}:\n  {state}"));
        salt.accept_through(&bridge, &["till"]);
    }
    let assert_from = |name: &str, returned: Value| {
        assert!(returned.to_string().contains(&format!("_|-{name}-{name}_|-")), "{returned}");
        assert_eq!(fs::read_to_string(&file).unwrap(), name);
    };
    let apply = ["till", "state.apply", "app"];
    // The second of two equal runs is compiled before the device asks.
    for (salt, name) in [(&two, "two"), (&one, "one"), (&two, "two")] {
        assert_from(name, salt.json("salt", &apply));
    }
    assert_eq!(two.json("salt", &["till", "pillar.get", "master"]), json!({"till": "two"}));
    assert_from("one", bridge.job(&apply));

    one.stop();
    bridge.wait_for_salt(&one, "till", "Salt unreachable");
    assert_from("two", two.json("salt", &apply));
    assert_from("two", bridge.job(&apply));

    a_declined_return_holds_up_no_later_one(&mut two, &bridge);
}

fn a_declined_return_holds_up_no_later_one(salt: &mut SaltMaster, bridge: &Master) {
    salt.write("etc/master.d/signed.conf", "require_minion_sign_messages: true");
    salt.stop();
    bridge.wait_for_salt(salt, "till", "Salt unreachable");
    salt.start();
    bridge.wait_for_salt(salt, "till", "up");
    let jid = crate::start_job(salt, &["till", "test.echo", "kept"]);
    bridge.wait_for_log("gave up a return of till");
    assert_eq!(bridge.outcome(&jid, "till"), "kept");
}

#[test]
fn a_device_is_accepted_by_its_grains_and_gets_modes_from_gitfs() {
    let Some(installed) = Salt::find() else { return };
    let folder = tempfile::tempdir().unwrap();
    let repository = folder.path().join("repository");
    fs::create_dir(&repository).unwrap();
    fs::write(repository.join("tool"), "#!/bin/sh\n").unwrap();
    let commit = "chmod +x tool && git init -q -b master && git add . && \
        git -c user.name=test -c user.email=test@localhost commit -q -m tool";
    assert!(
        Process::run(Command::new("sh").args(["-c", commit]).current_dir(&repository))
            .status
            .success()
    );
    if installed.call_local(folder.path(), json!({}), &["test.version"]).as_str() < Some("3008") {
        return writeln!(std::io::stderr(), "skipped: gitfs needs a Python library before 3008")
            .unwrap();
    }
    let salt = installed.master(json!({
        "autosign_grains_dir": "grains",
        "fileserver_backend": ["gitfs"],
        "gitfs_provider": "gitcli",
        "gitfs_remotes": [format!("file://{}", repository.display())],
    }));
    salt.write("grains/token", "north\n");
    let bridge = salt.bridge("");
    let till = bridge.minion("till", "autosign_grains: [token]\ngrains: {token: north}");
    bridge.wait_for_salt(&salt, "till", "up");

    let name = format!("name={}", till.path("tool").display());
    let words = ["till", "state.single", "file.managed", &name, "source=salt://tool", "mode=keep"];
    wait_for("gitfs to have fetched", || bridge.skosh(&words).status.success());
    assert_eq!(till.path("tool").metadata().unwrap().permissions().mode() & 0o777, 0o755);
}
