//! The mine of a standalone master. `salt_bridge` compares its answers with Salt's.

use std::fs;

use serde_json::{Value, json};
use skosh_tests::{
    fleet::{Master, Minion},
    process::wait_for,
};

const PEERS: &str = "{{ salt['mine.get']('*', 'who') | dictsort | map('last') | join(' ') }}";

fn get(master: &Master, reader: &str, words: &[&str]) -> Value {
    master.job(&[&[reader, "mine.get"], words].concat())[reader].take()
}

#[test]
fn the_mine_fills_by_itself_outlasts_a_restart_and_goes_with_a_key() {
    let mut master = Master::started("");
    master.write("srv/pillar/top.sls", "base: {'*': [peers], b: [mine]}");
    master.write(
        "srv/pillar/mine.sls",
        "mine_functions: {who: [{mine_function: test.echo}, pillar]}",
    );
    let by_runner = "{{ salt.saltutil.runner('mine.get', tgt='*', fun='who') | length }}";
    master.write("srv/pillar/peers.sls", &format!("peers: '{PEERS}'\ncount: {by_runner}"));
    let a = master.minion("a", "mine_functions: {who: {mine_function: test.echo, text: settings}}");
    let mut b = master.minion("b", "");
    let both = json!({"a": "settings", "b": "pillar"});
    wait_for("both minions' entries", || master.ask(&["mine.get", "*", "who"]) == both);
    assert_eq!(master.ask(&["jobs.list_jobs"]), json!({}));

    b.stop();
    master.stop();
    master.start();
    master.wait_for_minion("a");
    assert_eq!(
        master.job(&["a", "pillar.items"])["a"],
        json!({"peers": "settings pillar", "count": 2})
    );
    let file = |name: &str| {
        let path = a.path(name).display().to_string();
        format!("{path}:\n  file.managed: [source: 'salt://peers', template: jinja]\n")
    };
    master.write("srv/salt/peers", PEERS);
    let change = "change:\n  module.run:\n    - mine.send: [who, new, mine_function: test.echo]\n";
    master.write(
        "srv/salt/run.sls",
        &format!("# {PEERS}\n{}{change}{}", file("before"), file("after")),
    );
    let run = master.skosh(&["a", "state.apply", "run"]);
    assert!(run.status.success(), "{run:?}");
    let written = ["before", "after"].map(|name| fs::read_to_string(a.path(name)).unwrap());
    assert_eq!(written.map(|it| it.trim().to_owned()), ["settings pillar", "new pillar"]);
    assert_eq!(master.ask(&["jobs.list_jobs", "search_function=mine.*"]), json!({}));

    assert!(master.key(&["-y", "-d", "b"]).status.success());
    assert_eq!(get(&master, "a", &["*", "who"]), json!({"a": "new"}));
}

#[test]
fn each_master_gets_the_update_even_if_it_comes_late() {
    let (first, mut second) =
        (Master::started("auto_accept: true"), Master::new("auto_accept: true"));
    first.share_key_with(&second);
    let masters = format!("[{}, {}]", first.address(), second.address());
    let _till = Minion::started("till", &masters, "mine_functions: {test.ping: []}");
    let is_filled =
        |master: &Master| master.ask(&["mine.get", "*", "test.ping"]) == json!({"till": true});
    wait_for("the first master's mine", || is_filled(&first));
    second.start();
    wait_for("the second master's mine", || is_filled(&second));
}

#[test]
fn a_reader_gets_only_what_it_may_and_a_mistake_is_named() {
    let master = Master::started("mine_get: {a: ['.*'], b: [open]}");
    master.write("srv/pillar/top.sls", "base: {a: [secret]}");
    master.write("srv/pillar/secret.sls", "secret: swordfish");
    let _minions = ["a", "b"].map(|id| master.minion(id, ""));
    for name in ["open", "closed"] {
        master.job(&["a", "mine.send", name, "mine_function=test.ping"]);
    }
    assert_eq!(get(&master, "b", &["a", "open,closed"]), json!({"open": {"a": true}}));
    assert_eq!(get(&master, "b", &["I@secret:swordfish", "open", "compound"]), json!({"a": true}));
    assert_eq!(get(&master, "b", &["J@secret:s.* or I@secret:s*", "open", "compound"]), json!({}));

    let large = format!("text={}", "x".repeat(100_000));
    let send_large =
        |name| master.skosh(&["a", "mine.send", name, "mine_function=test.echo", &large]);
    assert!(send_large("one").status.success() && send_large("two").status.success());
    let listed = "mine_functions=[no.such, test.true, mine.update]";
    for (done, named) in [
        (send_large("three"), "256 KiB in the mine"),
        (master.skosh(&["a", "mine.get", "a and", "open", "compound"]), "a and"),
        (master.skosh(&["a", "mine.get", "secret:s", "open", "pillar_pcre"]), "not supported"),
        (master.skosh(&["a", "mine.send", "test.ping", "allow_tgt=(", "allow_tgt_type=pcre"]), "("),
        (master.skosh(&["a", "mine.update", listed]), "no.such: 'no.such' is not available"),
    ] {
        assert!(!done.status.success() && done.stdout.contains(named), "{named} in {done:?}");
    }
    let kept = master.ask(&["cache.mine", "a"])["a"].take();
    assert!(kept.as_object().unwrap().keys().eq(["closed", "one", "open", "test.true", "two"]));

    master.write("srv/pillar/secret.sls", "x: {{ salt['mine.get']('x:y', 'open', 'pillar') }}");
    assert!(master.job(&["a", "pillar.items"])["a"]["_errors"].is_array());
    master.wait_for_log("not supported while a pillar is rendered");
}

#[test]
fn an_answer_past_its_limit_asks_for_a_narrower_target() {
    let mut master = Master::started("");
    let _a = master.minion("a", "");
    master.stop();
    let path = master.state_dir().join("store.db");
    let mut store = skosh_master::store::Store::open(&path).unwrap();
    let entry = skosh_data::value::Value::from("x".repeat(250 << 10)).encode();
    (10..39).for_each(|number| store.save_mine_entry(&format!("m{number}"), "large", &entry));
    store.commit().unwrap();
    drop(store);
    master.start();
    assert!(master.runner(&["mine.get", "*", "large"]).stderr.contains("over 7 MiB"));
    master.wait_for_minion("a");
    assert_eq!(
        get(&master, "a", &["m* and not m10", "large", "compound"]).as_object().unwrap().len(),
        28
    );
}
