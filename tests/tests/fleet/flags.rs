//! The flags that Salt's users type.

use std::{fs, time::Instant};

use serde_json::json;
use skosh_tests::fleet::{Master, json};

const STATES: &str = "same: test.succeed_without_changes\nnew: test.succeed_with_changes\n";

#[test]
fn a_state_run_is_as_short_as_the_flags_or_the_settings_ask() {
    let master = Master::started("state_verbose: False");
    let minion = master.minion("till", "state_output: terse\nstate_output_profile: False");
    master.write("srv/salt/two.sls", STATES);
    let skosh =
        |flags: &[&str]| master.skosh(&[flags, &["till", "state.apply", "two"]].concat()).stdout;
    let shown =
        |printed: String| ["ID: same", "ID: new", "Name: same"].map(|it| printed.contains(it));
    assert_eq!(shown(skosh(&[])), [false, true, false]);
    assert_eq!(shown(skosh(&["--state-verbose=True"])), [true, true, false]);
    assert_eq!(
        shown(skosh(&["--state-verbose", "true", "--state_output=changes"])),
        [false, true, true]
    );

    let call =
        |flags: &[&str]| minion.verb(&[&["call", "state.apply", "two"], flags].concat()).stdout;
    let line = "  Name: new - Function: test.succeed_with_changes - Result: Changed\n";
    assert!(call(&["--state-verbose=False"]).starts_with(&format!("local:\n{line}\nSummary")));
    assert_eq!(shown(call(&["--state-output", "full"])), [true, true, false]);
    let grains = json(&minion.verb(&["call", "-g", "--out=json"]));
    assert_eq!(grains["local"]["id"], "till");
    let local = minion.verb(&["call", "--local", "state.apply", "two"]);
    assert!(!local.status.success() && local.stderr.contains("leave out --local"), "{local:?}");
}

#[test]
fn flags_choose_who_runs_a_job_and_when() {
    let master = Master::started("");
    let _minions = [("a", ""), ("b", ""), ("c", "disable_modules: [cmd]")]
        .map(|(id, it)| master.minion(id, it));
    assert_eq!(master.job(&["--preview-target", "[ab]"]), json!(["a", "b"]));
    assert_eq!(master.ask(&["jobs.list_jobs"]), json!({}));
    assert_eq!(master.skosh(&["--preview-target", "z"]).status.code(), Some(2));
    assert_eq!(master.job(&["--subset=1", "*", "test.ping"]).as_object().unwrap().len(), 1);
    assert_eq!(master.job(&["--subset=3", "*", "cmd.run", "echo x"]), json!({"a": "x", "b": "x"}));
    assert!(
        master.skosh(&["--subset=1", "c", "cmd.run", "true"]).stderr.contains("has the function")
    );

    let start = Instant::now();
    let guarded = master.skosh(&[
        "--batch-safe-limit=3",
        "--batch-safe-size=1",
        "--batch-wait=1",
        "*",
        "test.ping",
    ]);
    assert!(guarded.status.success() && start.elapsed().as_secs() >= 2, "{guarded:?}");
    assert!(
        guarded.stdout.contains("switching to batch") && guarded.stdout.contains("run on ['c']")
    );
    master.configure("batch_safe_limit: 3");
    assert!(!master.skosh(&["[ab]", "test.ping"]).stdout.contains("batch"));
    assert!(master.skosh(&["--queue=1h", "*", "test.ping"]).stderr.contains("`batch_safe_limit`"));
    let rollout = master.start_job(&["--batch-safe-size=2", "*", "test.ping"]);
    assert_eq!(master.ask(&["jobs.progress", &rollout])["batch"], 2);

    let each = |id| json!({"test.echo": "1,2", "grains.get": id, "test.ping": true});
    for flags in [&["-b", "2"][..], &["--batch-safe-limit=0"]] {
        let words =
            [flags, &["*", "test.echo,grains.get,test.ping", "1,2", ",", "id", ","]].concat();
        assert_eq!(master.job(&words), json!({"a": each("a"), "b": each("b"), "c": each("c")}));
    }
    let failed = master.skosh(&["a", "test.retcode,test.ping", ","]);
    assert!(!failed.status.success() && failed.stdout.contains("test.ping"), "{failed:?}");
}

#[test]
fn flags_choose_what_is_printed_and_where() {
    let master = Master::started("show_timeout: False");
    let (_a, mut b) = (master.minion("a", "grains: {note: '=1+1'}"), master.minion("b", ""));
    let csv = master.skosh(&["--out=csv", "*", "grains.item", "note"]);
    assert_eq!(csv.stdout, "id,note\na,'=1+1\nb,\n");
    let progress = master.skosh(&["--progress", "*", "test.echo", "unseen"]);
    assert!(progress.stderr.contains("2 of 2 returned") && !progress.stdout.contains("unseen"));
    assert_eq!(master.skosh(&["-d", "*", "test.ping"]).stdout.matches("test.ping:").count(), 1);
    let typed = master.job(&["--no-parse=x,y", "a", "test.arg_clean", "x=010", "z=010"]);
    assert_eq!(typed["a"]["kwargs"], json!({"x": "010", "z": 10}));

    master.job(&["--metadata", "{ticket: 7}", "a", "test.true"]);
    let found = master.ask(&["jobs.list_jobs", "search_metadata={ticket: 7}"]);
    let jobs: Vec<_> = found.as_object().unwrap().values().map(|job| &job["Function"]).collect();
    assert_eq!(jobs, ["test.true"]);

    let file = master.path("printed");
    let to_file = |flags: &[&str]| {
        let words = [
            "--out=newline_values_only",
            "--out-file",
            file.to_str().unwrap(),
            "a",
            "test.echo",
            "x",
        ];
        assert_eq!(master.skosh(&[flags, &words].concat()).stdout, "");
        fs::read_to_string(&file).unwrap()
    };
    assert_eq!(
        [to_file(&[]), to_file(&["--out-file-append"]), to_file(&[])],
        ["x\n", "x\nx\n", "x\n"]
    );
    let key = json(&master.key(&["-p", "a", "--out=json"]))["minions"]["a"].take();
    assert!(
        key.as_str().unwrap().len() == 64
            && master.key(&["-P"]).stdout.contains(key.as_str().unwrap())
    );

    b.stop();
    assert_eq!(master.job(&["-t1", "b", "test.ping"]), json!({}));
    assert!(master.job(&["-t1", "--show-timeout", "b", "test.ping"])["b"].is_string());
}

#[test]
fn a_flag_that_is_lacking_or_wrong_says_so_and_runs_nothing() {
    let master = Master::started("");
    let minion = master.minion("till", "");
    let skosh = |flags: &[&str]| master.skosh(&[flags, &["till", "test.ping"]].concat());
    for (done, named) in [
        (skosh(&["--return=mysql"]), "Salt's flag --return is not supported"),
        (skosh(&["-a", "pam"]), "Salt's flag -a is not supported"),
        (master.key(&["--gen-keys", "x"]), "Salt's flag --gen-keys is not supported"),
        (master.runner(&["--async", "manage.up"]), "Salt's flag --async is not supported"),
        (minion.verb(&["call", "--file-root=/srv", "test.ping"]), "--file-root is not supported"),
        (minion.verb(&["call", "--state-output=short", "test.ping"]), "not a state output"),
        (skosh(&["--state-output=short"]), "not a state output"),
        (skosh(&["--state-verbose=maybe"]), "True or False"),
        (skosh(&["--out-file=/no/such/folder"]), "cannot write /no/such/folder"),
        (skosh(&["--batch-wait=1"]), "needs a batch run"),
        (skosh(&["--async", "--max-failures=1"]), "--max-failures needs a batch run"),
        (skosh(&["-b1", "--max-failures=0"]), "a number above zero"),
        (skosh(&["-b1", "--queue=1h"]), "add --async"),
        (skosh(&["--subset=0"]), "--subset"),
        (master.skosh(&["--async", "till", "test.ping,test.true", ","]), "compound command"),
    ] {
        assert!(!done.status.success() && done.stderr.contains(named), "{named} in {done:?}");
        assert!(!done.stderr.contains("similar argument"), "{done:?}");
    }
    assert_eq!(master.ask(&["jobs.list_jobs"]), json!({}));
    for report in [master.skosh(&["--versions-report"]), master.runner(&["--versions-report"])] {
        assert!(
            report.status.success() && report.stdout.contains("Follows Salt: 3008"),
            "{report:?}"
        );
    }
}
