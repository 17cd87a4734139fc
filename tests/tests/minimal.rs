//! The minion that is built with `--no-default-features`, against a real master.

use std::{env, fs, process::Command};

use serde_json::json;
use skosh_tests::fleet::{Master, Minion};

#[test]
fn it_has_commands_files_grains_the_log_and_updates_and_names_what_it_lacks() {
    let program = env::var_os("SKOSH_TEST_MINIMAL").expect("run `cargo xtask test minimal`");
    let master = Master::started("");
    let mut minion =
        Minion::new("till", &master.address(), "grains: {site: north}\nbeacons: {load: []}");
    let mut command = Command::new(program);
    command.arg("-c").arg(minion.dir());
    minion.spawn(&mut command);
    master.accept("till");
    let run = |words: &[&str]| master.job(&[&["till"], words].concat())["till"].take();

    assert_eq!(run(&["test.ping"]), true);
    assert_eq!(run(&["cmd.run", "echo hello"]), "hello");
    assert_eq!(run(&["grains.item", "site"]), json!({"site": "north"}));
    master.write("srv/salt/motd", "Hello");
    let motd = minion.path("motd");
    run(&["cp.get_file", "salt://motd", motd.to_str().unwrap()]);
    assert_eq!(fs::read_to_string(&motd).unwrap(), "Hello");
    assert_eq!(run(&["file.file_exists", motd.to_str().unwrap()]), true);
    assert!(run(&["log.tail"]).to_string().contains("starts as till"));
    assert!(run(&["agent.update"]).as_str().unwrap().contains("`update_dir`"));

    minion.wait_for_log("`beacons` will not run: this build leaves out the module 'beacons'");
    for function in ["beacons.list", "pkg.list_pkgs", "service.get_all"] {
        let answer = run(&[function]).to_string();
        assert!(answer.contains(&format!("'{function}' is not available")), "{answer}");
        assert!(!run(&["sys.list_functions"]).as_array().unwrap().contains(&json!(function)));
    }
}
