//! The runners that show what a master holds, and the functions that list what a minion has.
//! `salt_bridge` compares their shapes with Salt's.

use serde_json::json;
use skosh_tests::fleet::Master;

#[test]
fn runners_answer_for_a_minion_that_is_away_and_can_remove_it() {
    let master = Master::started("");
    master.write("srv/pillar/top.sls", "base: {'*': [shop]}");
    master.write("srv/pillar/shop.sls", "lane: {{ grains['lane'] }}");
    let [_a, _b, mut c] = [("a", 1), ("b", 1), ("c", 2)]
        .map(|(id, lane)| master.minion(id, &format!("grains: {{lane: {lane}}}")));
    let report = master.runner(&["survey.diff", "*", "grains.get", "lane", "default=none"]).stdout;
    assert!(
        report.contains("['a', 'b']") && report.contains("--- a\n+++ c\n@@ -1 +1 @@\n-1\n+2\n"),
        "{report}"
    );

    c.stop();
    master.wait_for_row("c", "state", "down");
    assert_eq!(master.ask(&["cache.grains", "lane:2", "grain"])["c"]["lane"], 2);
    assert_eq!(
        master.ask(&["cache.pillar", "[a, c]", "list"]),
        json!({"a": {"lane": 1}, "c": {"lane": 2}})
    );
    assert_eq!(master.ask(&["pillar.show_pillar", "c", "lane=9"]), json!({"lane": 9}));
    assert_eq!(master.ask(&["manage.present"]), json!(["a", "b"]));
    assert_eq!(
        master.ask(&["manage.present", "subset=b,c", "show_ip=True"]),
        json!({"b": "127.0.0.1"})
    );
    assert_eq!(master.ask(&["manage.not_present"]), json!(["c"]));

    let jobs = |bound: &str| master.ask(&["jobs.list_jobs", bound]);
    let start =
        jobs("start_time=2020-01-01").as_object().unwrap().values().next().unwrap()["StartTime"]
            .clone();
    assert_eq!(
        jobs(&format!("end_time={}", start.as_str().unwrap())).as_object().unwrap().len(),
        1
    );
    assert_eq!(
        [jobs("end_time=2020, Mar 16"), jobs("start_time=2999-01-01")],
        [json!({}), json!({})]
    );
    assert!(master.runner(&["jobs.list_jobs", "start_time=soon"]).stderr.contains("not 'soon'"));

    assert_eq!(master.ask(&["manage.down", "removekeys=True"]), json!(["c"]));
    assert_eq!(master.keys()["minions"], json!(["a", "b"]));
}

#[test]
fn a_program_in_modules_d_is_listed_and_an_unknown_name_points_to_it() {
    let master = Master::started("");
    let minion = master.minion("till", "");
    minion.write("modules.d/drawer", "");
    minion.write("modules.d/drawer.bak", "");
    let ask = |words: &[&str]| master.job(&[&["till"], words].concat())["till"].take();
    assert_eq!(
        ask(&["sys.list_functions", "drawer.open", "test.ping"]),
        json!(["drawer.*", "test.ping"])
    );
    assert_eq!(ask(&["sys.list_modules", "dra*"]), json!(["drawer"]));
    master.write(
        "srv/salt/a.sls",
        "{{ 'drawer.open' in salt }}-{{ 'door.open' in salt }}: file.manged",
    );
    assert!(ask(&["state.show_sls", "a"])["True-False"].is_object());

    let advice = "The nearest name is file.managed. Use cmd.run, or a program in modules.d";
    assert!(ask(&["state.apply", "a"]).to_string().contains(advice));
    assert!(master.runner(&["state.check"]).stdout.contains(advice));
    assert!(ask(&["state.top", "../top.sls"]).to_string().contains("not within the file server"));
}

#[test]
fn running_jobs_can_be_found_by_function_and_ended_together() {
    let master = Master::started("");
    let minion = master.minion("till", "");
    let ask = |words: &[&str]| master.job(&[&["till"], words].concat())["till"].take();
    let jids = [&["test.sleep", "600"][..], &["state.single", "cmd.run", "sleep 600"]]
        .map(|words| master.start_job(&[&["till"], words].concat()));
    jids.iter().for_each(|jid| minion.wait_for_log(jid));
    assert_eq!(ask(&["saltutil.is_running", "test.*"])[0]["jid"], jids[0]);
    assert!(ask(&["state.running"])[0].as_str().unwrap().ends_with(&jids[1]));
    assert!(ask(&["state.template_str", "a: test.nop"]).to_string().contains("is running"));
    assert!(
        ask(&["saltutil.signal_job", &jids[0], "1"]).as_str().unwrap().contains("not supported")
    );
    assert_eq!(ask(&["saltutil.term_all_jobs"]).as_array().unwrap().len(), 2);
    for jid in &jids {
        assert!(master.outcome(jid, "till").to_string().contains("signal 15"));
    }
}
