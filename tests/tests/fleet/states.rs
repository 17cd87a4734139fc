//! States and pillar from the master's own roots.

use std::fs;

use serde_json::{Value, json};
use skosh_tests::{
    fleet::{Master, Minion, json},
    process::{Process, wait_for},
    relay::Relay,
};

/// The one state's result in a return.
fn only(returned: &Value) -> &Value {
    let results = returned.as_object().filter(|results| results.len() == 1);
    results.unwrap_or_else(|| panic!("{returned}")).values().next().unwrap()
}

#[test]
fn states_apply_from_skosh_and_from_call_and_print_as_in_salt() {
    let master = Master::started("");
    let minion = master.minion("till", "grains: {site: north}");
    let motd = minion.path("motd");
    master.write("srv/pillar/top.sls", "base: {'G@site:north': [shop]}");
    master.write("srv/pillar/shop.sls", "greeting: Hello from {{ grains.id }}");
    master.write("srv/salt/top.sls", "base: {'I@greeting:Hello*': [motd]}");
    master.write("srv/salt/motd.jinja", "{{ pillar.greeting }}\n");
    let state = "file.managed: [source: 'salt://motd.jinja', template: jinja]";
    master.write("srv/salt/motd.sls", &format!("{}:\n  {state}", motd.display()));

    let dry = master.skosh(&["till", "state.apply", "test=True"]);
    assert!(dry.status.success() && dry.stdout.contains("      Result: None\n"), "{dry:?}");
    assert!(!motd.exists());
    let jid = master.start_job(&["till", "state.apply"]);
    assert_eq!(only(&master.outcome(&jid, "till"))["result"], true);
    assert_eq!(fs::read_to_string(&motd).unwrap(), "Hello from till\n");
    assert!(master.runner(&["jobs.lookup_jid", &jid]).stdout.contains("Succeeded: 1 (changed=1)"));

    minion.write("grains", "edited: today");
    master.write("srv/salt/motd.jinja", "{{ pillar.greeting }} {{ grains.edited }}\n");
    let called = minion.verb(&["call", "state.apply", "motd", "pillar={greeting: Bye}"]);
    assert!(called.status.success() && called.stdout.contains("Summary for local"), "{called:?}");
    assert!(called.stdout.contains("-Hello from till") && called.stdout.contains("+Bye today"));
    assert_eq!(master.job(&["till", "state.show_top"]), json!({"till": {"base": ["motd"]}}));

    let fail = ["state.single", "test.fail_without_changes", "name=no"];
    let failed = master.skosh(&[&["till"], &fail[..]].concat());
    assert!(
        failed.status.code() == Some(1) && failed.stdout.contains("Failed:    1"),
        "{failed:?}"
    );
    let code = |flags: &[&str]| minion.verb(&[flags, &fail].concat()).status.code();
    assert_eq!([code(&["call"]), code(&["call", "--retcode-passthrough"])], [Some(1), Some(2)]);
}

#[test]
fn a_render_error_names_file_and_line_and_new_roots_need_only_a_reload() {
    let mut master = Master::started("");
    let _minion = master.minion("till", "");
    master.write("srv/salt/app/map.jinja", "{% set a = 1 %}\n\n{% set b = nope.x %}");
    master.write("srv/salt/app/init.sls", "{% from 'app/map.jinja' import a %}");
    let broken = master.skosh(&["till", "state.apply", "app"]);
    assert_eq!(broken.status.code(), Some(1));
    for text in ["Data failed to compile:", "app/map.jinja, line 3"] {
        assert!(broken.stdout.contains(text), "{broken:?}");
    }

    master.write("mended/app.sls", "fine: test.nop");
    master.configure("file_roots: {dev: [mended]}");
    master.reload();
    master.wait_for_log("reloaded the settings");
    let mended = master.job(&["till", "state.apply", "app", "saltenv=dev"]);
    assert_eq!(only(&mended["till"])["__id__"], "fine");
}

#[test]
fn a_minion_sees_only_its_own_pillar_and_targets_read_it() {
    let master = Master::started("");
    let _minions = [master.minion("db", ""), master.minion("till", "grains: {id: db}")];
    master.write("srv/pillar/top.sls", "base: {db: [db], 'G@id:db': [db], till: [till]}");
    master.write("srv/pillar/db.sls", "role: database\npassword: hunter2");
    master.write("srv/pillar/till.sls", "role: till");
    assert_eq!(
        master.job(&["*", "pillar.items"]),
        json!({"db": {"role": "database", "password": "hunter2"}, "till": {"role": "till"}})
    );
    let pinged = |flag, target| master.job(&[flag, target, "test.ping"]);
    assert_eq!(pinged("-I", "role:data*"), json!({"db": true}));
    assert_eq!(pinged("-J", "role:t.ll"), json!({"till": true}));
    assert_eq!(pinged("-C", "not I@role:database"), json!({"till": true}));
    assert_eq!(master.ask(&["manage.up", "role:till", "tgt_type=pillar"]), json!(["till"]));

    master.write("srv/pillar/till.sls", "{{ raise('hunter2') }}");
    for function in ["pillar.items", "state.apply"] {
        let shown = master.skosh(&["till", function]).stdout;
        assert!(
            shown.contains("Rendering SLS 'till' failed") && !shown.contains("hunter2"),
            "{shown}"
        );
    }
    master.wait_for_log("till.sls, line 1");
    assert_eq!(pinged("-C", "not I@role:none"), json!({"db": true}));

    master.write("srv/pillar/db.sls", "minion_blackout: True");
    assert!(master.skosh(&["db", "state.apply"]).stdout.contains("blackout mode"));
}

#[test]
fn a_template_asks_its_minion_though_every_place_for_a_job_is_taken() {
    let master = Master::started("");
    let minion = master.minion("till", "process_count_max: 1");
    let (gate, asked) = (minion.path("gate"), minion.path("asked"));
    let wait =
        format!("touch {}; until [ -e {} ]; do sleep 0.1; done", asked.display(), gate.display());
    let sls = "{{ salt['cmd.run']('echo till; exit 3', python_shell=True) }}: test.nop";
    master.write("srv/salt/ask.sls", &format!("{{% do salt['cmd.shell']('{wait}') %}}{sls}"));
    let jid = master.start_job(&["till", "state.apply", "ask"]);
    wait_for("the template's first call", || asked.exists());
    // More than the master sends a minion at a time.
    (0..33).for_each(|_| drop(master.start_job(&["till", "cmd.run", "true"])));
    fs::write(gate, "").unwrap();
    assert_eq!(only(&master.outcome(&jid, "till"))["__id__"], "till");

    master.write("srv/salt/ask.sls", "\n{{ salt['no.such']() }}: test.nop");
    let refused = master.skosh(&["till", "state.apply", "ask"]).stdout;
    assert!(
        refused.contains("line 2") && refused.contains("'no.such' is not available"),
        "{refused}"
    );
}

#[test]
fn an_unchanged_plan_is_not_sent_again() {
    let master = Master::started("");
    let relay = Relay::to(master.port);
    let minion = Minion::started("till", &relay.address(), "");
    master.accept("till");
    let state = "file.managed: [contents: {{ 'x' * 100000 }}, show_changes: False]";
    master.write("srv/salt/long.sls", &format!("{}:\n  {state}", minion.path("long").display()));
    let carried = || {
        let before = relay.bytes();
        assert_eq!(only(&master.job(&["till", "state.apply", "long"])["till"])["result"], true);
        relay.bytes() - before
    };
    let (first, second) = (carried(), carried());
    // The plan is deflated to a sixteenth.
    assert!(first > 6000 && second < 2000, "{first} bytes, then {second}");
}

#[test]
fn a_tree_is_checked_with_no_master_running() {
    let master = Master::new("");
    master.write("srv/salt/good.sls", "a: test.nop\n");
    let clean = master.runner(&["state.check"]);
    assert!(clean.status.success() && clean.stdout.contains("can run: 1 of 1"), "{clean:?}");

    master.write("other/bad.sls", "a: test.nop\n\nb:\n  lvm.lv_present: []\n");
    let check = |words: &[&str]| {
        let mut command = master.command("skosh-run");
        Process::run(command.current_dir(master.dir()).arg("state.check").args(words))
    };
    let found = check(&["other"]);
    assert!(
        found.status.code() == Some(1) && found.stdout.starts_with("bad.sls:4: error:"),
        "{found:?}"
    );
    assert_eq!(json(&check(&["other", "--out=json"]))["errors"], 1);
    master.write("srv/pillar/top.sls", "base:\n  'G@os:Some Other Linux': []\n");
    master.write("srv/salt/good.sls", "a: pkg.installed\n");
    let found = check(&["os_family=Arch"]).stdout;
    assert!(found.starts_with("good.sls:1: error: the package manager of Arch"), "{found}");
    assert!(found.contains("pillar:top.sls:2: error: the target 'G@os:Some Other"), "{found}");
    assert!(check(&["nowhere"]).stderr.contains("nowhere is not a folder"));
    assert!(check(&["os_family=ubuntu"]).stderr.contains("give os=Ubuntu, or os_family=Debian"));

    let lacking = Master::new("ext_pillar: [git: x]");
    lacking.write("srv/salt/good.sls", "a: test.nop\n");
    let found = lacking.runner(&["state.check"]);
    let refusal = "settings: error: the master's setting `ext_pillar` is not supported";
    assert!(found.status.code() == Some(1) && found.stdout.starts_with(refusal), "{found:?}");
}

#[test]
fn a_repeated_run_needs_no_request_unless_its_templates_call_the_machine() {
    let master = Master::started("");
    let relay = Relay::to(master.port);
    let minion = Minion::started("till", &relay.address(), "master_alive_interval: 600");
    master.accept("till");
    let (motd, calls) = (minion.path("motd"), minion.path("calls"));
    let set = |text: &str| {
        let state = format!("{}:\n  file.managed: [contents: {text}]", motd.display());
        master.write("srv/salt/motd.sls", &state);
    };
    let apply = |more: &[&str]| {
        let returned = master.job(&[&["till", "state.apply", "motd"], more].concat());
        assert_eq!(only(&returned["till"])["result"], true);
        fs::read_to_string(&motd).unwrap()
    };
    set("first");
    assert_eq!(apply(&[]), "first\n");

    // The same plan and then a new one, while nothing that the minion says gets through.
    for text in ["first", "second"] {
        set(text);
        fs::remove_file(&motd).unwrap();
        relay.hold_upstream(true);
        let jid = master.start_job(&["till", "state.apply", "motd"]);
        wait_for("the run", || fs::read_to_string(&motd).is_ok_and(|it| it.trim() == text));
        relay.hold_upstream(false);
        assert_eq!(only(&master.outcome(&jid, "till"))["result"], true);
    }

    // A guess that the minion's newer grains make wrong is not used.
    set("{{ grains.get('rack', 'none') }}x");
    assert_eq!(apply(&[]), "nonex\n");
    master.job(&["till", "grains.setval", "rack", "r4"]);
    assert_eq!(apply(&[]), "r4x\n");

    // However the plan was guessed at, each run calls the machine once.
    set(&format!("{{{{ salt.cmd.shell('echo call | tee -a {}') }}}}", calls.display()));
    assert_eq!([apply(&[]), apply(&[])], ["call\n", "call\n"]);
    assert_eq!(fs::read_to_string(&calls).unwrap(), "call\ncall\n");

    // A request too long to be remembered is only asked for.
    let long = format!("pillar={{long: {}}}", "x".repeat(4096));
    set("{{ pillar.long | length }}x");
    assert_eq!([apply(&[&long]), apply(&[&long])], ["4096x\n", "4096x\n"]);
}
