//! Templates that are rendered at their state's turn, by a real master.

use std::fs;

use skosh_tests::{
    fleet::{Master, Minion},
    process::wait_for,
};

/// A state that writes a template to the file `name` in the minion's folder.
fn templated(minion: &Minion, name: &str) -> String {
    let arguments = "source: 'salt://t', template: jinja";
    format!("{name}: {{file.managed: [name: {}, {arguments}]}}\n", minion.path(name).display())
}

fn read(minion: &Minion, name: &str) -> String {
    fs::read_to_string(minion.path(name)).unwrap()
}

#[test]
fn grains_and_pillar_change_only_when_a_state_changes_or_reloads_them() {
    let master = Master::started("");
    let minion = master.minion("till", "");
    master.write("srv/pillar/top.sls", "base: {'*': [shop]}");
    master.write("srv/pillar/shop.sls", "rack: {{ grains.get('rack', 'none') }}");
    master.write("srv/salt/t", "{{ grains.get('rack') }} {{ pillar.rack }} {{ pillar.given }}");
    let states = [
        &templated(&minion, "before"),
        "set: {module.run: [grains.setval: [rack, r4]]}\n",
        &templated(&minion, "between"),
        "early: {test.nop: [reload_pillar: true]}\n",
        &templated(&minion, "still"),
        "reload: {test.nop: [reload_grains: true, reload_pillar: true]}\n",
        &templated(&minion, "after"),
    ];
    master.write("srv/salt/site.sls", &states.concat());
    master.job(&["till", "state.apply", "site", "pillar={given: x}"]);
    let written = ["before", "between", "still", "after"].map(|name| read(&minion, name));
    assert_eq!(written, ["None none x", "r4 none x", "r4 none x", "r4 r4 x"]);
}

#[test]
fn a_late_template_sees_what_the_sls_files_changed_in_grains_and_pillar() {
    let master = Master::started("");
    let minion = master.minion("till", "");
    let changes =
        "{% do salt['grains.setval']('rack', 'r4') %}{% do pillar.update({'port': 80}) %}";
    master.write("srv/salt/site.sls", &format!("{changes}{}", templated(&minion, "out")));
    master.write("srv/salt/t", "{{ salt['test.echo'](grains.rack) }} {{ pillar.port }}");
    master.job(&["till", "state.apply", "site"]);
    assert_eq!(read(&minion, "out"), "r4 80");
}

#[test]
fn call_answers_its_templates_itself_when_the_agent_is_away() {
    let master = Master::started("");
    let mut minion = master.minion("till", "");
    minion.stop();
    master.wait_for_log("till is gone");
    let count = format!("echo >> {0}; wc -l < {0}", minion.path("calls").display());
    let ask = format!("{{{{ salt['cmd.shell']('{count}') }}}}");
    master.write("srv/salt/t", &format!("{ask} {ask}"));
    master.write(
        "srv/salt/site.sls",
        &format!("call-{ask}: test.nop\n{}", templated(&minion, "out")),
    );
    let called = minion.verb(&["call", "state.apply", "site"]);
    assert!(called.status.success() && called.stdout.contains("ID: call-1"), "{called:?}");
    assert_eq!(read(&minion, "out"), "2 3");
}

#[test]
fn a_master_that_restarts_in_mid_run_compiles_it_again_or_says_that_it_cannot() {
    let mut master = Master::started("");
    let minion = master.minion("till", "");
    let (began, gate) = (minion.path("began"), minion.path("gate"));
    let wait =
        format!("touch {}; until rm {}; do sleep 0.1; done", began.display(), gate.display());
    let sls = format!("wait: {{cmd.run: [name: '{wait}']}}\n{}", templated(&minion, "out"));
    master.write("srv/salt/t", "{{ salt['test.echo']('asked') }}");
    let mut interrupted = |later_sls: &str| {
        master.write("srv/salt/site.sls", &sls);
        let jid = master.start_job(&["till", "state.apply", "site"]);
        wait_for("the first state", || fs::remove_file(&began).is_ok());
        master.stop();
        master.write("srv/salt/site.sls", later_sls);
        master.start();
        fs::write(&gate, "").unwrap();
        master.outcome(&jid, "till").to_string()
    };
    let changed = interrupted(&sls.replace("template:", "context: {new: 1}, template:"));
    assert!(changed.contains("no longer holds this run") && !minion.path("out").exists());
    let same = interrupted(&sls);
    assert_eq!(read(&minion, "out"), "asked", "{same}");
}
