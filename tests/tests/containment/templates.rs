//! Templates that crash, wait or are large.

use std::{fs, path::Path, process::Command};

use rustix::process::{Pid, kill_process};
use serde_json::{Value, json};
use skosh_tests::{
    fleet::{Master, Minion, program},
    process::{Process, Signal, capped, wait_for},
};

const GOOD: &str = "fine: test.succeed_without_changes\n";
/// The call leaves its process's id in the minion's folder, and then outlasts any test.
const SLEEPY: &str = "{% do salt['cmd.run']('echo $$ >> ' ~ grains.folder ~ '/calls; exec sleep 900') %}\n\
    {% do salt['cmd.run']('touch ' ~ grains.folder ~ '/second-call') %}\n";

/// minijinja's parser recurses for each `not`.
fn too_deep() -> String {
    format!("{{{{ {}1 }}}}", "not ".repeat(200_000))
}

fn started(settings: &str) -> Master {
    let mut master = Master::new(&format!("auto_accept: True\n{settings}"));
    master.write("srv/salt/good.sls", GOOD);
    master.write("srv/salt/sleepy.sls", SLEEPY);
    master.spawn_capped();
    master.wait_until_ready();
    master
}

fn minion(master: &Master, id: &str) -> Minion {
    let mut minion = Minion::new(id, &master.address(), "");
    minion.configure(&format!("grains: {{folder: {}}}\n", minion.dir().display()));
    minion.spawn_capped();
    master.wait_for_minion(id);
    minion
}

fn results(returned: &Value) -> Vec<bool> {
    let states = returned.as_object().unwrap_or_else(|| panic!("{returned}"));
    states.values().map(|state| state["result"] == true).collect()
}

/// What the minion `m` returns for an SLS file of this text.
fn apply(master: &Master, text: &str) -> Value {
    master.write("srv/salt/a.sls", text);
    master.job(&["m", "state.apply", "a"])["m"].take()
}

#[track_caller]
fn assert_runs_states(master: &Master, id: &str) {
    assert_eq!(results(&master.job(&[id, "state.apply", "good"])[id]), [true]);
}

#[track_caller]
fn assert_says(returned: &Value, words: &str) {
    assert!(returned.to_string().contains(words), "{returned} does not say {words:?}");
}

/// A process that has ended and has not been reaped does not count.
fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// The ids of the master's worker processes.
fn workers(master: &mut Master) -> Vec<String> {
    let parent = format!("PPid:\t{}\n", master.running().id());
    let all = fs::read_dir("/proc").unwrap().flatten();
    let is_child = |folder: &Path| {
        fs::read_to_string(folder.join("status")).is_ok_and(|status| status.contains(&parent))
    };
    let children = all.filter(|entry| is_child(&entry.path()));
    children
        .map(|entry| entry.file_name().into_string().unwrap())
        .filter(|it| is_running(it))
        .collect()
}

/// Waits until the minion has begun this many calls of [`SLEEPY`], and gives the last one's process.
fn wait_for_call(minion: &Minion, count: usize) -> String {
    wait_for("the template's call", || {
        let calls = fs::read_to_string(minion.path("calls")).ok()?;
        calls.lines().nth(count - 1).map(String::from)
    })
}

#[test]
fn a_pillar_that_would_crash_the_master_at_each_start_fails_by_name() {
    let mut master = started("");
    master.write("srv/pillar/top.sls", "base: {bad: [deep, cycle, wide]}");
    master.write("srv/pillar/deep.sls", &too_deep());
    master.write("srv/pillar/cycle.sls", "{% set n=namespace(a=1) %}{% set n.a=n %}{{ n }}");
    master.write("srv/pillar/wide.sls", "{{ '%9999999999d' % 1 }}");
    let _minions = ["bad", "other"].map(|id| minion(&master, id));
    master.kill();
    master.spawn_capped();
    master.wait_until_ready();

    let returned = &master.job(&["bad", "state.apply", "good"])["bad"];
    for name in ["deep", "cycle", "wide"] {
        assert_says(returned, &format!("Rendering SLS '{name}' failed"));
    }
    master.wait_for_log("deep.sls nests deeper than fits `template_stack_size`, 16 MiB");
    assert_runs_states(&master, "other");
}

#[test]
fn a_file_that_passes_a_limit_of_its_process_fails_alone_and_names_the_limit() {
    let mut master = started("template_memory_size: 32MiB\ntemplate_cpu_time: 1\n");
    let minion = minion(&master, "m");
    let large =
        "{% set l = [] %}{% for n in range(200) %}{% do l.append(' ' * 2 ** 20) %}{% endfor %}";
    assert_says(
        &apply(&master, large),
        "a.sls needs more memory than `template_memory_size`, 32 MiB",
    );
    let slow = "{% for a in range(99999) %}{% for b in range(99999) %}{% do '%s' % b %}{% endfor %}{% endfor %}";
    assert_says(&apply(&master, slow), "a.sls takes the run past `template_cpu_time`, 1 s");
    master.wait_for_log("a worker for m died, since a.sls takes the run past");

    // The files from here on need more than a second in a build without optimisation.
    master.configure("auto_accept: True\ntemplate_stack_size: 1MiB\n");
    master.reload();
    master.wait_for_log("reloaded the settings");
    let deep = format!("{{{{ {}1 }}}}", "not ".repeat(50_000));
    (0..4).for_each(|n| master.write(&format!("srv/salt/{n}.jinja"), &deep));
    assert_says(
        &apply(&master, "{% import '0.jinja' as it %}"),
        "a.sls, line 1: 0.jinja nests deeper",
    );
    let folder = minion.dir().display();
    let files = |count: usize| {
        let state = |n| {
            format!(
                "{folder}/{n}: {{file.managed: [source: 'salt://{n}.jinja', template: jinja]}}\n"
            )
        };
        GOOD.to_owned() + &(0..count).map(state).collect::<String>()
    };
    let three = apply(&master, &files(3));
    assert_eq!(results(&three).iter().filter(|&&has_worked| has_worked).count(), 1, "{three}");
    assert_says(&three, "2.jinja nests deeper than fits `template_stack_size`, 1 MiB");
    assert_says(&apply(&master, &files(4))[0], "Rendering failed: 3.jinja nests deeper");

    let call = format!("{{% do salt['cmd.run']('echo once >> {folder}/calls') %}}\n");
    assert_says(&apply(&master, &(call + &files(1)))[0], "Rendering failed: 0.jinja nests deeper");
    assert_eq!(fs::read_to_string(minion.path("calls")).unwrap(), "once\n");
}

#[test]
fn the_check_reports_a_file_that_is_too_deep_and_goes_on() {
    let master = Master::new("template_stack_size: 1MiB\n");
    let chain = "{% elif 1 %}".repeat(50_000);
    master.write("srv/salt/a.sls", &format!("{{% if 1 %}}{chain}{{% endif %}}"));
    master.write("srv/salt/b.sls", "b: no.such_state");
    master.write("srv/pillar/a.sls", "a: 1");
    let done = Process::run(&mut capped(master.command("skosh-run").arg("state.check")));
    assert_eq!(done.status.code(), Some(1), "{done:?}");
    for finding in ["a.sls:1: error: a.sls nests deeper", "b.sls:1: error: ", "Errors: 2."] {
        assert!(done.stdout.contains(finding), "{done:?}");
    }
}

#[test]
fn minions_whose_templates_sleep_hold_up_no_other_and_kill_job_ends_their_calls() {
    let mut master = started("");
    let sleepers: Vec<_> = (0..20).map(|n| minion(&master, &format!("sleeper-{n}"))).collect();
    let _other = minion(&master, "other");
    let jid = master.start_job(&["sleeper-*", "state.apply", "sleepy"]);
    let calls: Vec<_> = sleepers.iter().map(|minion| wait_for_call(minion, 1)).collect();
    assert_runs_states(&master, "other");
    assert!(workers(&mut master).len() >= sleepers.len());

    master.job(&["sleeper-*", "saltutil.kill_job", &jid]);
    wait_for("the calls to end", || !calls.iter().any(|pid| is_running(pid)));
    assert!(!sleepers.iter().any(|minion| minion.path("second-call").exists()));

    // This time each call returns, so each run goes on and leaves its worker idle.
    let jid = master.start_job(&["sleeper-*", "state.apply", "sleepy"]);
    let calls: Vec<_> = sleepers.iter().map(|minion| wait_for_call(minion, 2)).collect();
    for (n, pid) in calls.iter().enumerate() {
        kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
        master.outcome(&jid, &format!("sleeper-{n}"));
    }
    assert!(sleepers.iter().all(|minion| minion.path("second-call").exists()));
    assert!(workers(&mut master).len() <= 16);
    wait_for("every worker to leave", || workers(&mut master).is_empty());
}

#[test]
fn a_run_ends_with_its_connection_or_its_scheduled_job() {
    let master = started("");
    let minion = minion(&master, "m");
    let mut call = minion.own_command();
    let caller = Process::spawn(call.args(["call", "state.apply", "sleepy"]), &minion.path("call"));
    let first = wait_for_call(&minion, 1);
    drop(caller);
    wait_for("the first call to end", || !is_running(&first));

    master.job(&[
        "m",
        "schedule.add",
        "s",
        "function=state.apply",
        "job_args=[sleepy]",
        "seconds=3600",
    ]);
    master.start_job(&["m", "schedule.run_job", "s"]);
    let second = wait_for_call(&minion, 2);
    let running = master.job(&["m", "saltutil.running"]);
    let run = running["m"].as_array().unwrap().iter().find(|job| job["fun"] == "state.apply");
    master.job(&["m", "saltutil.kill_job", run.unwrap()["jid"].as_str().unwrap()]);
    wait_for("the second call to end", || !is_running(&second));
    assert!(!minion.path("second-call").exists());
}

#[test]
fn workers_outlast_the_masters_file_and_not_the_master() {
    let mut master = Master::new("auto_accept: True\n");
    master.write("srv/salt/good.sls", GOOD);
    master.write(
        "srv/salt/spin.sls",
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
    );
    // Another process makes the copy, since a file that this one had open for writing could not run.
    let copy = master.path("skosh-master");
    assert!(
        Process::run(Command::new("cp").arg(program("skosh-master")).arg(&copy)).status.success()
    );
    let mut command = Command::new(&copy);
    command.arg("-c").arg(master.dir());
    master.spawn(&mut capped(&command));
    master.wait_until_ready();
    fs::remove_file(&copy).unwrap();
    let _minion = minion(&master, "m");
    assert_runs_states(&master, "m");

    master.start_job(&["m", "state.apply", "spin"]);
    let is_busy = |pid: &String| {
        let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
        threads
            .flat_map(|it| fs::read_to_string(it.path().join("stat")))
            .any(|it| it.contains(") R "))
    };
    let worker = wait_for("a busy worker", || workers(&mut master).into_iter().find(is_busy));
    master.running().signal(Signal::KILL);
    wait_for("the worker to end", || !is_running(&worker));
}

/// Each of these takes minutes of processor time if its cost grows with the square of its size.
#[test]
fn large_pillars_and_plans_take_time_in_line_with_their_size() {
    let master = started("template_cpu_time: 15\n");
    let hosts = |name| {
        format!("hosts:\n{{% for n in range(40000) %}}  {name}{{{{ n }}}}: 1\n{{% endfor %}}")
    };
    master.write("srv/pillar/top.sls", "base: {large: [a, b]}");
    master.write("srv/pillar/a.sls", &hosts("a"));
    master.write("srv/pillar/b.sls", &hosts("b"));
    let _minions = ["large", "m"].map(|id| minion(&master, id));
    master.write(
        "srv/salt/sum.sls",
        "{% set n = namespace(sum=0) %}{% for h in salt['pillar.get']('hosts') %}\
        {% set n.sum = n.sum + salt['pillar.get']('hosts')[h] %}{% endfor %}sum-{{ n.sum }}: test.nop",
    );
    assert_says(&master.job(&["large", "state.show_sls", "sum"]), "sum-80000");

    master.write(
        "srv/salt/chain.sls",
        "{% for n in range(9000) %}\ns{{ n }}: {test.nop: [name: n{{ n }}, \
        require_in: [test: n{{ n + 1 }}], onfail_in: [n{{ n + 1 }}]]}{% endfor %}\nn9000: test.nop",
    );
    assert_eq!(master.job(&["m", "state.id_exists", "s1", "chain"]), json!({ "m": true }));
}
