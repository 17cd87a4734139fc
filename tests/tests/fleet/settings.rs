//! Salt's settings for state runs are honoured, or fail the jobs that they touch.

use std::fs;

use serde_json::{Value, json};
use skosh_tests::fleet::Master;

const ENVIRONMENTS: &str = "file_roots: {base: [base], dev: [dev]}\n\
    pillar_roots: {base: [pillar/base], dev: [pillar/dev], prod: [pillar/prod]}\n";

/// A highstate whose one state is named after its environment and its pillar's.
fn write_environments(master: &Master) {
    for env in ["base", "dev"] {
        master.write(&format!("{env}/top.sls"), &format!("{env}: {{'*': [app]}}"));
        let state = format!("{env}-{{{{ pillar.stage }}}}: test.succeed_with_changes");
        master.write(&format!("{env}/app.sls"), &state);
    }
    for env in ["base", "dev", "prod"] {
        master.write(&format!("pillar/{env}/top.sls"), &format!("{env}: {{'*': [stage]}}"));
        master.write(&format!("pillar/{env}/stage.sls"), &format!("stage: {env}"));
    }
}

/// Each state's result by its id.
#[track_caller]
fn results(master: &Master, words: &[&str]) -> Value {
    let returned = master.job(words)[words[0]].take();
    let results = returned.as_object().unwrap_or_else(|| panic!("{returned}")).values();
    results.map(|it| (it["__id__"].as_str().unwrap(), it["result"].clone())).collect()
}

#[test]
fn a_minions_settings_choose_its_environment_its_pillar_and_a_dry_run() {
    let master = Master::started(ENVIRONMENTS);
    write_environments(&master);
    let staging = master.minion("staging", "test: True\nsaltenv: dev\npillarenv: dev");
    let run = |words: &[&str]| results(&master, &[&["staging", "state.apply"], words].concat());
    assert_eq!(run(&[]), json!({"dev-dev": null}));
    assert_eq!(run(&["app", "test=False"]), json!({"dev-dev": true}));
    assert_eq!(run(&["saltenv=base", "pillarenv=prod"]), json!({"base-prod": null}));
    assert_eq!(master.job(&["-I", "stage:dev", "pillar.get", "stage"]), json!({"staging": "dev"}));
    let copy = staging.path("copy");
    master.job(&["staging", "cp.get_file", "salt://top.sls", copy.to_str().unwrap()]);
    assert!(fs::read_to_string(copy).unwrap().starts_with("dev:"));
    assert!(!staging.log().contains("no meaning"));

    let _follower = master.minion("follower", "pillarenv_from_saltenv: True");
    let run = |words: &[&str]| results(&master, &[&["follower", "state.apply"], words].concat());
    assert_eq!(run(&["saltenv=dev"]), json!({"dev-dev": true}));
    master.write("pillar/prod/stage.sls", "stage: prod\ntest: True");
    assert_eq!(run(&["app"]), json!({"base-prod": null}));
    assert_eq!(run(&["app", "test=False"]), json!({"base-prod": true}));
}

#[test]
fn a_masters_settings_reach_every_run() {
    let settings =
        "failhard: True\nstate_top: site.sls\njinja_sls_env: {variable_start_string: '<<'}";
    let master = Master::started(settings);
    let _till = master.minion("till", "shop.name: north");
    master.write("srv/salt/site.sls", "base: {'*': [app]}");
    let states = "<< salt['config.get']('shop.name') }}: {test.fail_without_changes: [failhard: False]}\n\
        second: test.fail_without_changes\nthird: test.nop";
    master.write("srv/salt/app.sls", states);
    assert_eq!(
        results(&master, &["till", "state.apply"]),
        json!({"north": false, "second": false})
    );
}

#[test]
fn failhard_on_a_minion_ends_its_run() {
    let master = Master::started("");
    let _till = master.minion("till", "failhard: True");
    master.write("srv/salt/app.sls", "first: test.fail_without_changes\nsecond: test.nop");
    assert_eq!(results(&master, &["till", "state.apply", "app"]), json!({"first": false}));
}

#[test]
fn a_setting_that_is_not_supported_fails_what_it_touches_and_is_reported() {
    let mut master = Master::started("");
    let till = master.minion("till", "providers: {file: other}\npillar_raise_on_missing: False");
    let file = till.path("file");
    master.write("srv/salt/app.sls", &format!("{}: file.managed\nother: test.nop", file.display()));
    let run = master.skosh(&["till", "state.apply", "app"]).stdout;
    assert!(run.contains("`providers` is not supported") && run.contains("Succeeded: 1"), "{run}");
    assert!(!file.exists());
    let doctor = till.verb(&["doctor"]);
    assert!(!doctor.status.success() && doctor.stdout.contains("`providers`"), "{doctor:?}");

    for (setting, words) in [
        ("ext_pillar: [cmd_yaml: x]", &["pillar.get", "a"][..]),
        ("gitfs_remotes: [/srv/git]", &["cp.get_file", "salt://app.sls", file.to_str().unwrap()]),
        ("master_tops: {ext_nodes: x}", &["state.apply"]),
        ("renderer: mako|yaml", &["state.apply", "app"]),
    ] {
        let (name, _) = setting.split_once(':').unwrap();
        master.configure(setting);
        master.reload();
        master.wait_for_log(&format!("`{name}`"));
        let failed = master.skosh(&[&["till"], words].concat());
        assert!(!failed.status.success() && failed.stdout.contains(name), "{failed:?}");
        assert_eq!(master.job(&["till", "cmd.run", "echo on"]), json!({"till": "on"}));
        let why = master.runner(&["manage.why"]).stdout;
        assert!(
            why.contains("minion: providers.") && why.contains(&format!("master: {name}.")),
            "{why}"
        );
    }
}

#[test]
fn config_get_looks_where_salt_does() {
    let master = Master::started("");
    let _till = master.minion("till", "db: {host: near}\ngrains: {db: {port: 1}, user: grain}");
    master.write("srv/pillar/top.sls", "base: {'*': [all]}");
    master.write("srv/pillar/all.sls", "db: {name: shop}\nmaster: {zone: north}");
    for (words, expected) in [
        (&["db", "default={user: app}"][..], json!({"host": "near"})),
        (&["db", "omit_opts=True"], json!({"port": 1})),
        (&["db", "merge=recurse"], json!({"host": "near", "port": 1, "name": "shop"})),
        (&["db:name"], json!("shop")),
        (&["user"], json!("root")),
        (&["zone"], json!("north")),
        (&["zone", "omit_master=True"], json!("")),
        (&["redis.port", "1"], json!(6379)),
    ] {
        assert_eq!(
            master.job(&[&["till", "config.get"], words].concat())["till"],
            expected,
            "{words:?}"
        );
    }
}

#[test]
fn call_local_reaches_no_master() {
    let master = Master::started("");
    let till = master.minion("till", "");
    master.write("srv/salt/app.sls", &format!("{}: file.managed", till.path("file").display()));
    let refused = till.verb(&["call", "--local", "state.apply", "app"]);
    assert!(!refused.status.success() && refused.stderr.contains("--local"), "{refused:?}");
    assert!(!till.path("file").exists());
    assert!(till.verb(&["call", "--local", "cmd.run", "echo"]).status.success());
}
