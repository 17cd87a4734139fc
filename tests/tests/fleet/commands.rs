//! Running jobs: targets, outputs, runners and what a wrong command gets.

use std::fs;

use serde_json::json;
use skosh_tests::{
    fleet::{Master, Minion, json},
    process::{Process, wait_for},
    terminal::Terminal,
};

#[test]
fn a_minion_goes_from_pending_to_answering_and_both_ends_survive_a_restart() {
    let mut master = Master::started("");
    let mut minion = Minion::started("till", &master.address(), "log_size: 64KiB");
    master.wait_for_row("till", "state", "pending");
    assert_eq!(
        master.key(&["-L"]).stdout,
        "Accepted Keys:\nDenied Keys:\nUnaccepted Keys:\ntill\nRejected Keys:\n"
    );
    let early = master.skosh(&["*", "test.ping"]);
    assert_eq!(
        early.stdout,
        "No minions matched the target. No command was sent, no jid was assigned.\n"
    );
    assert!(
        early.status.code() == Some(2) && early.stderr.contains("till: key pending"),
        "{early:?}"
    );
    assert!(!minion.wait_for_status("key pending").status.success());

    master.accept("till");
    let uname = Process::run(std::process::Command::new("uname").arg("-a")).stdout;
    let done = master.skosh(&["*", "cmd.run", "uname -a"]);
    assert_eq!((done.stdout, done.status.code()), (format!("till:\n    {uname}"), Some(0)));
    assert!(minion.wait_for_status(": connected since").status.success());

    let jid = master.start_job(&["till", "test.echo", "remembered"]);
    master.outcome(&jid, "till");
    master.stop();
    minion.stop();
    minion.start();
    master.start();
    assert_eq!(master.job(&["till", "cmd.run", "echo again"]), json!({"till": "again"}));
    assert_eq!(master.outcome(&jid, "till"), "remembered");

    let folder = minion.log_file().parent().unwrap().read_dir().unwrap();
    assert_eq!(
        folder.map(|file| file.unwrap().metadata().unwrap().len()).collect::<Vec<_>>(),
        [64 << 10]
    );
    assert!(
        master.job(&["till", "log.tail"]).to_string().contains("(cmd.run) ends with return code 0")
    );
}

#[test]
fn each_kind_of_target_selects_its_minions() {
    let master = Master::started("nodegroups:\n  front: 'G@role:till and not till-2'\n");
    let _minions = [("till-1", "till"), ("till-2", "till"), ("0777", "gateway")]
        .map(|(id, role)| master.minion(id, &format!("grains: {{role: {role}, id: till-1}}")));
    let cases: [(&[&str], &[&str]); 11] = [
        (&["*"], &["0777", "till-1", "till-2"]),
        (&["till-[2-9]"], &["till-2"]),
        (&["0777"], &["0777"]),
        (&["-L", "0777,till-2"], &["0777", "till-2"]),
        (&["-E", r"till-\d"], &["till-1", "till-2"]),
        (&["-G", "role:gate*"], &["0777"]),
        (&["-G", "id:till-1"], &["till-1"]),
        (&["-P", "role:t.ll"], &["till-1", "till-2"]),
        (&["-S", "127.0.0.0/8"], &["0777", "till-1", "till-2"]),
        (&["-C", "G@role:gateway or E@.*-1"], &["0777", "till-1"]),
        (&["-N", "front"], &["till-1"]),
    ];
    for (target, expected) in cases {
        let answers = master.job(&[target, &["test.ping"]].concat());
        assert_eq!(
            answers,
            expected.iter().map(|&id| (id, true)).collect::<serde_json::Value>(),
            "{target:?}"
        );
    }
    assert_eq!(master.skosh(&["-S", "127.9.0.0/16", "test.ping"]).status.code(), Some(2));
}

#[test]
fn an_absent_minion_is_reported_with_its_cause() {
    let master = Master::started("");
    let (_here, mut gone) = (master.minion("here", ""), master.minion("gone", ""));
    gone.stop();
    master.wait_for_row("gone", "cause", "stopped cleanly");

    let done = master.skosh(&["-t", "1", "--summary", "-L", "gone,typo", "test.ping"]);
    for text in [
        "gone:\n    Minion did not return. [Not connected]\n    Last seen 20",
        "at 127.0.0.1: stopped cleanly.",
        "No minion with this id",
        "did not return: 2",
    ] {
        assert!(done.stdout.contains(text), "{text} in {done:?}");
    }
    assert_eq!(done.status.code(), Some(1));
    assert_eq!(master.ask(&["manage.status"]), json!({"up": ["here"], "down": ["gone"]}));
    assert_eq!(
        [master.ask(&["manage.up"]), master.ask(&["manage.down"])],
        [json!(["here"]), json!(["gone"])]
    );
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(
        master.ask(&["manage.versions"]),
        json!({"Minion offline": {"gone": false}, "Up to date": {"here": version}, "Master": version})
    );
    assert!(master.runner(&["manage.why"]).stdout.contains("1 up, 1 down\n\nstopped cleanly (1)"));
}

#[test]
fn a_mebibyte_comes_back_whole_and_a_long_argument_goes_out_whole() {
    let master = Master::started("");
    let minion = master.minion("till", "");
    let text: String = (0..1 << 17).map(|line| format!("{line:07}.")).collect();
    fs::write(minion.path("big"), &text).unwrap();
    assert!(
        master.job(&["till", "cmd.run", &format!("cat {}", minion.path("big").display())])["till"]
            == text
    );

    let words = ["a", "b", "c"].map(|name| format!("{name}=x{}", &text[..100_000]));
    let echoed = master.job(&["till", "test.arg", &words[0], &words[1], &words[2]]);
    assert!(echoed["till"]["kwargs"]["c"] == words[2][2..]);
}

#[test]
fn each_outputter_prints_salts_layout_and_the_exit_code_follows_the_minions() {
    let master = Master::started("");
    let _minion = master.minion("till", "");
    for (format, expected) in [
        ("nested", "till:\n    ----------\n    on:\n        - -1\n"),
        ("yaml", "till:\n  'on':\n  - -1\n"),
        ("txt", "till: {'on': [-1]}\n"),
        ("json", "{\n    \"till\": {\n        \"on\": [\n            -1\n        ]\n    }\n}\n"),
    ] {
        assert_eq!(
            master.skosh(&["till", "test.echo", "{'on': [-1]}", "--out", format]).stdout,
            expected
        );
    }
    let failed = master.skosh(&["till", "cmd.run", r"printf 'a\033[2Jb'; exit 3"]);
    assert_eq!((&failed.stdout[..], failed.status.code()), ("till:\n    a?[2Jb\n", Some(1)));
}

#[test]
fn a_batch_never_runs_more_minions_at_once_than_it_was_told() {
    let master = Master::started("");
    let _minions = ["a", "b", "c"].map(|id| master.minion(id, ""));
    // A second minion in the folder at the same time would fail to make it.
    let turn =
        format!("mkdir {0} && sleep 0.2 && rmdir {0} && echo alone", master.path("turn").display());
    let done = master.skosh(&["-b", "34%", "*", "cmd.run", &turn]);
    let expected = ["a", "b", "c"]
        .map(|id| format!("\nExecuting run on ['{id}']\n\n{id}:\n    alone\n"))
        .concat();
    assert_eq!((done.stdout, done.status.code()), (expected, Some(0)));

    let stopped = master.skosh(&["-b", "1", "--failhard", "*", "cmd.run", "false"]);
    assert!(
        stopped.stderr.contains("Not run on: ['b', 'c']") && !stopped.status.success(),
        "{stopped:?}"
    );
}

#[test]
fn a_job_can_be_found_while_it_runs_ended_and_looked_up_afterwards() {
    let master = Master::started("");
    let _minion = master.minion("till", "");
    let jid = master.start_job(&["till", "cmd.run", "exec sleep 600"]);
    let active =
        wait_for("the job to be active", || master.ask(&["jobs.active"]).get(&jid).cloned());
    assert_eq!((&active["Function"], &active["Returned"]), (&json!("cmd.run"), &json!([])));
    assert_eq!(master.job(&["till", "saltutil.find_job", &jid])["till"]["tgt"], "till");
    assert_eq!(master.ask(&["jobs.lookup_jid", &jid]), json!({}));
    assert_eq!(
        master.ask(&["jobs.lookup_jid", &jid, "missing=True"]),
        json!({"till": "Minion did not return"})
    );

    master.job(&["till", "saltutil.kill_job", &jid]);
    master.outcome(&jid, "till");
    assert_eq!(master.ask(&["jobs.exit_success", &jid]), json!({"till": false}));
    let job = master.ask(&["jobs.list_job", &jid]);
    assert_eq!(
        (&job["Minions"], &job["Arguments"], &job["Target-type"]),
        (&json!(["till"]), &json!(["exec sleep 600"]), &json!("glob"))
    );
    assert_eq!(master.ask(&["jobs.print_job", &jid])[&jid]["Result"], job["Result"]);
    assert_eq!(
        master.ask(&["jobs.last_run", "function=cmd.*"]),
        master.ask(&["jobs.print_job", &jid])
    );
    assert_eq!(
        master.ask(&["jobs.list_jobs", "search_function=cmd.run"]).as_object().unwrap().len(),
        1
    );
    assert_eq!(master.ask(&["jobs.list_jobs_filter", "1"])[0]["Function"], "saltutil.kill_job");
}

#[test]
fn a_job_that_outlasts_the_timeout_is_waited_for_under_a_progress_line() {
    let master = Master::started("");
    let _minion = master.minion("till", "");
    let terminal = Terminal::open();
    let gate = master.path("gate");
    let script = format!("until [ -e {} ]; do sleep 0.1; done; echo late", gate.display());
    let mut command = master.command("skosh");
    let mut skosh = terminal.spawn(
        command
            .args(["-t", "5", "till", "cmd.run", &script])
            .env("TERM", "xterm")
            .env_remove("NO_COLOR"),
    );
    wait_for("the progress line", || {
        terminal.screen().contains("0 of 1 returned after 6 s; waiting for till")
            || terminal.screen().contains("after 9 s")
    });
    fs::write(gate, "").unwrap();
    assert!(skosh.wait().success());
    wait_for("the result, in colour, over the line", || {
        terminal.screen().rsplit("\r\x1b[K").next().unwrap().contains("\x1b[0;32mlate")
    });
}

#[test]
fn events_show_a_job_and_its_return() {
    let master = Master::started("");
    let _minion = master.minion("till", "");
    let mut listener = Process::spawn(
        master.command("skosh-run").args(["state.event", "salt/job/*/ret/*", "count=1"]),
        &master.path("events"),
    );
    wait_for("an event", || {
        master.job(&["till", "test.echo", "hi"])["till"] == "hi" && !listener.is_running()
    });
    let output = listener.output();
    let (tag, data) = output.split_once('\t').unwrap();
    let data: serde_json::Value = serde_json::from_str(data).unwrap();
    assert_eq!(tag, format!("salt/job/{}/ret/till", data["jid"].as_str().unwrap()));
    assert_eq!(
        (&data["return"], &data["fun_args"], &data["success"]),
        (&json!("hi"), &json!(["hi"]), &json!(true))
    );
}

#[test]
fn a_wrong_function_argument_target_or_flag_is_named_and_fails() {
    let master = Master::started("");
    let minion = master.minion("till", "");
    let cases = [
        (master.skosh(&["till", "test.pong"]), "'test.pong' is not available."),
        (master.skosh(&["till", "test.echo"]), "'text'"),
        (master.skosh(&["till", "cmd.run", "true", "tiemout=3"]), "tiemout"),
        (master.skosh(&["till", &"f".repeat(65)]), "is not a function"),
        (master.skosh(&["-E", "till(", "test.ping"]), "till("),
        (master.skosh(&["-S", "10.0.0.0/33", "test.ping"]), "10.0.0.0/33"),
        (master.skosh(&["-N", "back", "test.ping"]), "back"),
        (master.skosh(&["-b", "0", "till", "test.ping"]), "batch size"),
        (master.skosh(&["--queue", "soon", "till", "test.ping"]), "soon"),
        (master.skosh(&["--out", "xml", "till", "test.ping"]), "xml"),
        (master.runner(&["manage.wyh"]), "Did you mean manage.why?"),
        (master.runner(&["jobs.lookup_jid"]), "needs `jid`"),
        (master.runner(&["jobs.lookup_jid", "123"]), "there is no job '123'"),
        (master.runner(&["manage.down", "remove=True"]), "no argument 'remove'"),
        (master.key(&["-y", "-a", "nobody"]), "'nobody' does not match any unaccepted keys"),
        (minion.verb(&["staus"]), "did you mean status"),
        (minion.verb(&["call", "test.pong"]), "'test.pong' is not available."),
        (Master::new("").skosh(&["*", "test.ping"]), "skosh-master is not running"),
        (Master::new("ret_port: many").verb(&[]), "test.conf, line 1"),
        (Minion::new("till", "", "").verb(&[]), "no master is set"),
        (
            Minion::new("till", &master.address(), "user: someone-else").verb(&[]),
            "start skosh-minion as that user",
        ),
        (Master::new("user: someone-else").verb(&[]), "start skosh-master as that user"),
    ];
    for (done, named) in cases {
        assert!(
            !done.status.success() && format!("{}{}", done.stdout, done.stderr).contains(named),
            "{named} in {done:?}"
        );
    }
}

#[test]
fn call_needs_neither_a_master_nor_the_daemon() {
    let minion = Minion::new("0777", "", "grains: {role: till}");
    let call = |words: &[&str]| minion.verb(&[&["call", "--out=json"], words].concat());
    assert_eq!(
        json(&call(&["grains.item", "id", "role"])),
        json!({"local": {"id": "0777", "role": "till"}})
    );
    assert_eq!(json(&call(&["test.arg", "-1"]))["local"]["args"], json!([-1]));
    assert_eq!(call(&["--retcode-passthrough", "cmd.run", "exit 7"]).status.code(), Some(7));
    assert!(!minion.state_dir().exists());
}
