//! The mine, `salt-cp` and the runners. The same steps are taken twice: in Salt, with a device
//! beside a real minion, and on a standalone Skosh master with two minions of the same ids.

use std::fs;

use serde_json::{Value, json};
use skosh_tests::{
    fleet::Master,
    process::wait_for,
    salt::{Salt, SaltMaster},
};

const IDS: [&str; 2] = ["real", "till"];

/// Each is taken by both minions in turn. `OTHER` is the id of the one that is not asked.
const STEPS: &[&[&str]] = &[
    &["mine.valid"],
    &["mine.update"],
    &["mine.get", "*", "who"],
    &["mine.get", "*", "who", "exclude_minion=True"],
    &["mine.get", "*", "who,test.ping,none"],
    &["mine.get", "OTHER", "[who]"],
    &["mine.get", "[real, none]", "who", "list"],
    &["mine.get", "role:till", "who", "tgt_type=grain"],
    &["mine.get", "lane:lane-till", "who", "tgt_type=pillar"],
    &["mine.get", "lane:lane-*", "who", "tgt_type=pillar"],
    &["mine.get", "G@role:* and not r*", "who", "tgt_type=compound"],
    &["mine.get", "*", "for_tills"],
    &["mine.send", "private", "mine_function=grains.get", "role", "allow_tgt=OTHER"],
    &["mine.get", "*", "private"],
    &["mine.send", "grains.get", "none", "default=7"],
    &["mine.delete", "who"],
    &["mine.get", "*", "who,grains.get"],
    &["mine.update", "mine_functions=[test.true]"],
    &["state.show_sls", "peers"],
    &["mine.flush"],
    &["mine.get", "*", "test.true"],
];

const RUNNERS: &[&[&str]] = &[
    &["cache.mine", "*"],
    &["cache.pillar", "till"],
    &["fileserver.envs"],
    &["fileserver.file_list"],
    &["mine.get", "*", "who,for_tills"],
    &["pillar.show_pillar", "till", "role=other"],
    &["pillar.show_top", "till"],
    &["survey.hash", "*", "grains.get", "role"],
];

const PILLAR: &str = "
lane: lane-{{ grains['role'] }}
mine_functions:
  test.ping: []
  who: {mine_function: test.echo, text: overridden}
  for_tills: [{mine_function: grains.get}, role, {allow_tgt: 'role:till'}, {allow_tgt_type: grain}]
";

fn settings(id: &str) -> Value {
    json!({"grains": {"role": id}, "mine_functions": {"who": {"mine_function": "grains.get", "key": "id"}}})
}

#[test]
fn the_mine_and_the_runners_answer_as_salts_do_behind_a_bridge_and_standalone() {
    let Some(installed) = Salt::find() else { return };
    let salt = installed.master(json!({}));
    salt.write("pillar/top.sls", "base:\n  '*': [shop]\n  'role:x': [shop, match: grain]\n");
    salt.write("pillar/shop.sls", PILLAR);
    salt.write(
        "states/peers.sls",
        "{{ salt['mine.get']('*', 'test.true') | sort | join }}: test.nop",
    );
    salt.write("states/sub/file", "");
    let yaml = |id| {
        settings(id)
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, it)| format!("{name}: {it}\n"))
            .collect::<String>()
    };
    let bridge = salt.bridge("");
    let till = salt.bridged_minion(&bridge, "till", &yaml("till"));
    let _real = salt.minion("real", settings("real"));
    let roots =
        |name, folder| format!("{name}: {{base: ['{}']}}\n", salt.root().join(folder).display());
    let alone =
        Master::started(&(roots("file_roots", "states") + &roots("pillar_roots", "pillar")));
    let _minions = IDS.map(|id| alone.minion(id, &yaml(id)));

    // No job is needed for the first update.
    let both = json!({"real": "real", "till": "till"});
    wait_for("Salt's mine", || salt.json("salt-run", &["mine.get", "*", "who"]) == both);
    wait_for("Skosh's mine", || alone.ask(&["mine.get", "*", "who"]) == both);
    compare_runners(&salt, &alone);
    compare_steps(&salt, &alone);
    assert!(bridge.runner(&["cache.mine"]).stderr.contains("ask `salt-run`"));

    salt.write("hi", "hi");
    let hi = salt.root().join("hi");
    for (name, flags) in [("a", &[][..]), ("b", &["-C"]), ("c", &["-C", "-n"])] {
        let dest = till.path(name).to_str().unwrap().to_owned();
        let printed =
            salt.json("salt-cp", &[flags, &["till", hi.to_str().unwrap(), &dest]].concat());
        assert_eq!(printed, json!({"till": {&dest: true}}));
        assert_eq!(fs::read_to_string(dest).unwrap(), "hi");
    }
}

fn compare_runners(salt: &SaltMaster, alone: &Master) {
    let salts = salt.python(&format!(
        "import salt.runner, salt.utils.secret
runner = salt.runner.RunnerClient(client.opts)
result = [runner.cmd(words[0], words[1:], print_event=False) for words in {}]
result = salt.utils.secret.expose(result)",
        json!(RUNNERS)
    ));
    for (words, salts) in RUNNERS.iter().zip(salts.as_array().unwrap()) {
        assert_eq!(&alone.ask(words), salts, "{words:?}");
    }
}

fn compare_steps(salt: &SaltMaster, alone: &Master) {
    for steps in STEPS.chunks(7) {
        let mut calls = Vec::new();
        for (step, [id, other]) in
            steps.iter().flat_map(|step| [(step, IDS), (step, [IDS[1], IDS[0]])])
        {
            let words = step.iter().map(|word| word.replace("OTHER", other));
            calls.push([id.to_owned()].into_iter().chain(words).collect::<Vec<_>>());
        }
        // A real minion returns before its data has reached the master.
        let salts = salt.python(&format!(
            "import salt.utils.args, time
result = []
for id, fun, *words in {}:
    result.append(client.cmd(id, fun, salt.utils.args.parse_input(words)))
    time.sleep(1 if id == 'real' and result[-1][id] is True else 0)",
            json!(calls)
        ));
        for (call, salts) in calls.iter().zip(salts.as_array().unwrap()) {
            assert_eq!(
                &alone.job(&call.iter().map(String::as_str).collect::<Vec<_>>()),
                salts,
                "{call:?}"
            );
        }
    }
}
