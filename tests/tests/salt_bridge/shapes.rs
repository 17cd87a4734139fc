//! `skosh-run` and `skosh-key` must print what Salt's own commands do. Both masters hold the same
//! job and the same keys, so they can be asked the same questions.

use serde_json::{Value, json};
use skosh_tests::{fleet::Master, process::wait_for, salt::SaltMaster};

use crate::start_job;

pub fn compare(salt: &SaltMaster, bridge: &Master, id: &str) {
    let jid = start_job(salt, &[id, "cmd.run_stdout", "echo shape", "cwd=/"]);
    bridge.outcome(&jid, id);
    let of_device = format!("tgt={id}");
    let questions: [&[&str]; 10] = [
        &["jobs.lookup_jid", &jid],
        &["jobs.list_job", &jid],
        &["jobs.print_job", &jid],
        &["jobs.exit_success", &jid],
        &["jobs.list_jobs", "search_function=cmd.run_stdout", &format!("search_target={id}")],
        &["jobs.last_run", "function=cmd.run_stdout"],
        &["jobs.list_jobs_filter", "1"],
        &["manage.status", &of_device],
        &["manage.up", &of_device],
        &["manage.down", &of_device],
    ];
    let script = format!(
        "import salt.runner
runner = salt.runner.RunnerClient(client.opts)
result = [runner.cmd(words[0], words[1:], print_event=False) for words in {}]",
        json!(questions)
    );
    let salts = wait_for("Salt to have the result", || {
        Some(salt.python(&script)).filter(|it| it[0][id] == "shape")
    });

    let mut differences = Vec::new();
    let mut check = |what: &str, ours: Value, salts: Value| {
        if ours != salts {
            differences.push(format!("{what}\n  Skosh: {ours}\n  Salt:  {salts}"));
        }
    };
    for (index, question) in questions.iter().enumerate() {
        let [ours, salts] = [bridge.ask(question), salts[index].clone()].map(|mut answer| {
            if question[0] == "jobs.list_jobs_filter" {
                // The latest job may be a runner's own, which only Salt records.
                answer = json!(
                    answer[0]
                        .as_object()
                        .unwrap()
                        .keys()
                        .collect::<std::collections::BTreeSet<_>>()
                );
            }
            mask_times(&mut answer);
            answer
        });
        check(question[0], ours, salts);
    }

    let text = |printed: String| json!(printed.replace("real\n", ""));
    check("-L", text(bridge.key(&["-L"]).stdout), text(salt.run("salt-key", &["-L"]).stdout));
    let mut keys = salt.json("salt-key", &["-L"]);
    keys["minions"].as_array_mut().unwrap().retain(|key| key != "real");
    check("-L --out=json", bridge.keys(), keys);
    let masked = |printed: String| json!(printed.replace(|c: char| c.is_ascii_hexdigit(), "0"));
    check(
        "-f",
        masked(bridge.key(&["-f", id]).stdout),
        masked(salt.run("salt-key", &["-f", id]).stdout),
    );
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// Each master notes the start by its own clock.
fn mask_times(value: &mut Value) {
    for (name, field) in value.as_object_mut().into_iter().flatten() {
        match field.as_str().filter(|_| name == "StartTime") {
            Some(time) => *field = time.replace(char::is_alphanumeric, "0").into(),
            None => mask_times(field),
        }
    }
}
