//! The states that change the minion itself: its grains, environment and schedule.

use serde_json::json;

use super::Pair;
use crate::modules::{environ::change::MAX_ENVIRONMENT, saved_setting::MAX_SAVED};

#[test]
fn a_list_inside_a_grain_is_kept_and_a_damaged_file_is_left_alone() {
    let pair = Pair::new("");
    pair.succeeds("grains.list_present: [name: 'site:doors', value: [a, b]]");
    pair.succeeds("grains.list_absent: [name: 'site:doors', value: a]");
    assert_eq!(pair.json(&["grains.get", "site"]), json!({"doors": ["b"]}));
    pair.fails("grains.present: [name: site, value: 1]", "force=True");
    pair.fails("grains.present: [name: site]", "Missing parameter value");
    pair.write("grains", "- a list", 0o644);
    pair.fails("grains.present: [name: role, value: till]", "was left as it is");
    assert_eq!(pair.read("grains"), b"- a list");
}

#[test]
fn a_variable_lasts_for_its_job_unless_it_is_set_for_the_minion() {
    let pair = Pair::new("");
    let sls = "a: {environ.setenv: [name: SKOSH_TILL, value: '7']}\n\
               b: {cmd.run: [name: 'echo $SKOSH_TILL']}\n\
               c: {cmd.run: [name: 'echo $SKOSH_TILL', clean_env: true]}";
    let results = pair.apply(sls, &[]);
    assert_eq!(["b", "c"].map(|id| results[id]["changes"]["stdout"].clone()), ["7", ""]);
    assert_eq!(pair.json(&["environ.has_value", "SKOSH_TILL"]), false);

    pair.succeeds("environ.setenv: [value: {SKOSH_TILL: '8'}, update_minion: true]");
    assert_eq!(pair.json(&["cmd.run", "echo $SKOSH_TILL"]), "8");
    assert_eq!(std::env::var_os("SKOSH_TILL"), None);
    let sls = "a: {environ.setenv: [value: {A: b}, clear_all: true, false_unsets: true]}\n\
               b: {module.run: [environ.items: []]}";
    assert_eq!(pair.apply(sls, &[])["b"]["changes"]["environ.items"], json!({"A": "b"}));
}

#[test]
fn a_wrong_or_overlong_variable_sets_none() {
    let pair = Pair::new("");
    pair.fails("environ.setenv: [value: {SKOSH_A: b, c=d: e}, update_minion: true]", "cannot name");
    pair.fails("environ.setenv: [value: {SKOSH_A: b, c: 1}, update_minion: true]", "text or False");
    let of_length = |length: usize| {
        format!(
            "environ.setenv: [name: SKOSH_A, value: {}, update_minion: true]",
            "x".repeat(length - 7)
        )
    };
    pair.fails(&of_length(MAX_ENVIRONMENT + 1), "would pass");
    assert_eq!(pair.json(&["environ.get", "SKOSH_A"]), "");
    pair.succeeds(&of_length(MAX_ENVIRONMENT));
}

#[test]
fn an_entry_that_would_not_run_or_fit_is_not_saved() {
    let pair = Pair::new("");
    let entry =
        |more: &str| format!("schedule.present: [name: \"a: b\", function: test.echo, {more}]");
    pair.fails(&entry("when: never"), "will not run");
    pair.fails(&entry("days: 1, returner: mysql"), "not supported");
    pair.fails("schedule.present: [name: enabled, function: a.b, days: 1]", "cannot name a job");
    assert!(!pair.path("minion.d").exists());

    let with_text = |length| entry(&format!("days: 1, job_args: [{}]", "x".repeat(length)));
    pair.succeeds(&with_text(1));
    let room = MAX_SAVED + 1 - pair.read("minion.d/_schedule.conf").len();
    pair.fails(&with_text(room + 1), "longer than");
    pair.succeeds(&with_text(room));
    assert_eq!(pair.succeeds(&with_text(room)), "Job a: b in correct state");
    assert_eq!(pair.mode("minion.d/_schedule.conf"), 0o600);
}

#[test]
fn a_change_that_another_file_will_undo_is_warned_of() {
    let pair = Pair::new("");
    pair.write("minion.d/site.conf", "schedule: {a: {function: test.ping, days: 1}}", 0o644);
    pair.json(&["schedule.reload"]);
    let result = pair.apply("a: schedule.absent", &[])["a"].take();
    assert_eq!(result["changes"], json!({"a": "removed"}));
    assert!(result["warnings"][0].as_str().unwrap().contains("Another settings file"), "{result}");
}

#[test]
fn an_event_carries_its_data_and_waits_for_a_change() {
    let pair = Pair::new("");
    let sls = "a: test.succeed_with_changes\nb: {event.wait: [data: {x: 1}]}\n\
               c: {event.wait: [data: {x: 2}, y: 3, with_pillar: [site], watch: [test: a]]}";
    pair.apply(sls, &[]);
    let asked = pair.asked.borrow();
    let sent = asked.iter().filter(|it| it.0 == "event.send").map(|it| super::as_json(&it.1));
    let data = json!({"pillar": {"site": {"rack": 4}}, "y": 3, "x": 2});
    assert_eq!(sent.collect::<Vec<_>>(), [json!({"tag": "c", "data": data, "queued": true})]);
}
