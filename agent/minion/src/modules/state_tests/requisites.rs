//! Requisites, conditions and the other arguments that every state takes. The expected values are
//! Salt's.

use serde_json::{Value as Json, json};

use super::Pair;

/// The IDs in the order in which they ran. One that its requisites held back is in brackets.
fn story(results: &Json) -> String {
    let mut results: Vec<_> = results.as_object().unwrap().iter().collect();
    results.sort_by_key(|(_, result)| result["__run_num__"].as_i64());
    let told = results.iter().map(|(id, result)| match result["__state_ran__"] == false {
        true => format!("({id})"),
        false => id.to_string(),
    });
    told.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_prereq_runs_before_its_target_and_only_if_that_would_change() {
    let pair = Pair::new("");
    let sls = "deploy: {file.managed: [name: '@/app', contents: new]}\n\
               drain: {cmd.run: [name: 'test ! -e @/app && echo drained >> @/log', prereq: [file: deploy]]}";
    assert_eq!(pair.apply(sls, &["test=True"])["drain"]["result"], Json::Null);
    assert_eq!(story(&pair.apply(sls, &[])), "drain deploy");
    let second = pair.apply(sls, &[]);
    assert_eq!(story(&second), "(drain) deploy");
    assert_eq!(second["drain"]["comment"], "No changes detected");
    assert_eq!((pair.read("app"), pair.read("log")), (b"new\n".into(), b"drained\n".into()));
}

#[test]
fn a_failed_prereq_holds_its_target_back_and_a_failed_check_fails_the_prereq() {
    let pair = Pair::new("");
    let sls = "deploy: {file.managed: [name: '@/app', contents: new, prereq_in: [test: drain]]}\n\
               drain: test.fail_without_changes";
    let deploy = &pair.apply(sls, &[])["deploy"];
    assert_eq!((&deploy["result"], &deploy["changes"]), (&Json::Null, &json!({})));
    assert!(!pair.path("app").exists());

    let sls = "bad: test.fail_without_changes\n\
               deploy: {test.succeed_with_changes: [require: [bad]]}\n\
               drain: {test.nop: [prereq: [deploy]]}";
    let results = pair.apply(sls, &[]);
    assert_eq!(story(&results), "bad (deploy) (drain)");
    assert_eq!(results["drain"]["comment"], "One or more requisite failed: site.deploy");
}

#[test]
fn listeners_react_in_the_order_in_which_they_were_named() {
    let sls = "a: test.nop\nb: test.nop\nquiet: {test.nop: [listen_in: [test: nobody]]}\n\
               change: {test.succeed_with_changes: [listen_in: [test: b, test: a]]}";
    assert_eq!(story(&Pair::new("").apply(sls, &[])), "a b quiet change listener_b listener_a");
}

#[test]
fn use_passes_on_the_any_forms_and_extend_replaces_the_in_forms() {
    let pair = Pair::new("");
    let sls = "still: test.nop\nmodel: {test.nop: [onchanges_any: [still]]}\n\
               copy: {test.nop: [use: [test: model]]}";
    assert_eq!(story(&pair.apply(sls, &[])), "still (model) (copy)");

    let sls = "a: test.nop\nb: test.nop\nbad: {test.fail_without_changes: [require_in: [test: a]]}\n\
               extend: {bad: {test: [require_in: [test: b]]}}";
    assert_eq!(story(&pair.apply(sls, &[])), "a bad (b)");
}

#[test]
fn a_condition_that_is_no_command_is_ignored_with_a_warning() {
    let pair = Pair::new("");
    let result = &pair.apply("it: {test.succeed_with_changes: [onlyif: false]}", &[])["it"];
    assert_eq!(
        result["warnings"],
        json!(["The onlyif False is no command and has no `fun`: it was ignored"])
    );
    assert_eq!(result["comment"], "Success!");
    assert_eq!(
        pair.succeeds("test.fail_without_changes: [creates: []]"),
        "All files in creates exist"
    );
}

#[test]
fn a_function_in_a_condition_sees_the_pillar_of_the_run() {
    let sls = "it: {test.nop: [unless: [{fun: pillar.get, key: done}]]}";
    let results = Pair::new("").apply(sls, &["pillar={done: true}"]);
    assert_eq!(results["it"]["comment"], "unless condition is true");
}

#[test]
fn check_cmd_does_not_hide_a_refusal() {
    let state = "module.run: [cmd.run: [x, {windows_codepage: true}], check_cmd: 'true']";
    Pair::new("").fails(state, "windows_codepage");
}

#[test]
fn slots_are_filled_when_their_state_runs_and_never_in_text_from_pillar() {
    let pair = Pair::new("");
    let sls = "first: {cmd.run: [name: 'echo made > @/in']}\n\
               it:\n  file.managed:\n  - name: __slot__:salt:test.echo(@/o) ~ ut\n  \
               - contents: __slot__:salt:cmd.run_all('cat @/in').stdout\n  \
               - onlyif: [{fun: file.file_exists, args: ['__slot__:salt:test.echo(@/in)']}]";
    assert_eq!(pair.apply(sls, &[])["it"]["name"], pair.fill("@/out"));
    assert_eq!(pair.read("out"), b"made\n");

    pair.fails("test.nop: [comment: '__slot__:salt:no.such()']", "'no.such' is not available");
    pair.fails("test.nop: [comment: '__slot__:test.ping']", "is not of the form");
    let templated = "file.managed: [name: '@/a', template: jinja, contents: '__slot__:salt:a.b()']";
    pair.fails(templated, "A slot is not supported");
    let pillar = "pillar={text: \"__slot__:salt:cmd.run('touch @/ran')\"}";
    let from_pillar =
        pair.apply("it: {file.managed: [name: '@/a', contents_pillar: text]}", &[pillar]);
    assert!(from_pillar["it"]["result"] == false && !pair.path("ran").exists());
}

#[test]
fn no_log_masks_a_result_and_fire_event_sends_it() {
    let pair = Pair::new("");
    let result = &pair
        .apply("it: {cmd.run: [name: echo secret, no_log: true, fire_event: done]}", &[])["it"];
    assert_eq!(
        (&result["changes"]["stdout"], &result["changes"]["retcode"]),
        (&json!("**********"), &json!(0))
    );
    let (name, event) = pair.asked.borrow_mut().pop().unwrap();
    let event = super::as_json(&event);
    assert_eq!((&*name, &event["data"]["ret"]), ("event.send", result));
    let tag = event["tag"].as_str().unwrap();
    assert!(tag.starts_with("salt/state_result/0/") && tag.ends_with("/done"), "{tag}");
}

#[test]
fn a_failure_that_is_handled_or_parallel_does_not_end_the_run() {
    let pair = Pair::new("");
    for (stop, retcode) in [("false", 0), ("true", 2)] {
        let sls = format!(
            "a: test.fail_without_changes\nb: {{test.nop: [onfail: [a], onfail_stop: {stop}]}}"
        );
        pair.write("site.sls", sls, 0o644);
        assert_eq!(pair.call(&["state.apply", "site"]).retcode, retcode);
    }
    let sls = "a: {test.fail_without_changes: [parallel: true, failhard: true]}\nb: test.nop";
    assert_eq!(story(&pair.apply(sls, &[])), "a b");
}

#[test]
fn a_mock_run_calls_no_state() {
    let pair = Pair::new("");
    let results = pair.apply("it: {cmd.run: [name: 'touch @/a']}", &["mock=True"]);
    assert!(results["it"]["comment"] == "Not called, mocked" && !pair.path("a").exists());
}

#[test]
fn module_run_finds_a_nested_failure_and_stops_at_an_exception() {
    let pair = Pair::new("");
    pair.fails("module.run: [test.arg: [{inner: {retcode: 3}}]]", "'test.arg' failed");
    pair.fails("module.run: [file.read: ['@/none'], cmd.run: ['touch @/a']]", "'file.read' failed");
    assert!(!pair.path("a").exists());
}
