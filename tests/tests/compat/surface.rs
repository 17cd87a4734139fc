//! What a program written against the release may rely on. Each list is read from the release itself.

use std::{collections::BTreeSet, fs, process::Command};

use serde_json::Value;
use skosh_api::catalogue::{CATALOGUE, is_fixed_function, is_fixed_state};
use skosh_tests::{
    fleet::{
        Build::{self, Current, Released},
        Master, Minion, json, released,
    },
    process::Process,
};

use crate::{accepted_minion, run, start_master};

type Names = BTreeSet<String>;

/// `at_least` keeps a list that was not found from passing as one that is kept.
#[track_caller]
fn assert_kept(what: &str, at_least: usize, list: impl Fn(Build) -> Names) {
    let (before, now) = (list(Released), list(Current));
    assert!(before.len() >= at_least, "too few {what} were found in the release: {before:?}");
    let lost: Vec<_> = before.difference(&now).collect();
    assert!(lost.is_empty(), "these {what} of the release are gone: {lost:?}");
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c))
        .map(|word| word.trim_end_matches('.'))
}

/// The rows of the tables in the release's manual page of that name, wherever in `docs/` it is.
fn released_rows(page: &str) -> Vec<Vec<String>> {
    let paths = ["docs", "docs/reference"].map(|folder| released(folder).join(page));
    let text = paths.iter().find_map(|path| fs::read_to_string(path).ok()).unwrap();
    let cells = |row: &str| row.split(" | ").map(String::from).collect();
    text.lines().filter_map(|line| line.strip_prefix("| ")).map(cells).collect()
}

/// The pieces of a table's cell that are written as code.
fn code(cell: &str) -> impl Iterator<Item = &str> {
    cell.split('`').skip(1).step_by(2)
}

#[test]
fn every_flag_and_runner_is_still_in_the_help() {
    let commands = "skosh, skosh-key, skosh-run, skosh-master, skosh-master log, \
        skosh-master restore, skosh-minion, xtask flash";
    assert_kept("flags and runners", 120, |build| {
        let mut names = Names::new();
        for line in commands.split(", ") {
            let mut line_words = line.split(' ');
            let mut command = Command::new(build.program(line_words.next().unwrap()));
            let help = Process::run(command.args(line_words).arg("--help")).stdout;
            let is_runner = |word: &str| line == "skosh-run" && word.contains('.');
            let found = words(&help).filter(|word| word.starts_with('-') || is_runner(word));
            names.extend(found.map(|word| format!("{line} {word}")));
        }
        names
    });
}

#[test]
fn no_program_can_take_over_a_released_function_or_state() {
    let pages =
        [("functions.md", is_fixed_function as fn(&str) -> _), ("states.md", is_fixed_state)];
    for (page, is_fixed) in pages {
        let rows = released_rows(page);
        let names = rows.iter().flat_map(|row| code(&row[0]));
        let is_built_in =
            |it: &&str| CATALOGUE.function(it).is_some() || CATALOGUE.state(it).is_some();
        let (fixed, open): (Vec<_>, Vec<_>) =
            names.filter(is_built_in).partition(|it| is_fixed(it));
        assert!(fixed.len() > 40 && open.is_empty(), "{page}: {open:?}");
    }
}

#[test]
fn every_function_is_still_offered_with_its_arguments_in_their_order() {
    let usages = |build| -> Vec<(String, Vec<String>)> {
        let mut minion = Minion::new("till", "127.0.0.1", "");
        minion.build = build;
        let help = json(&minion.verb(&["call", "--out=json", "sys.doc"]))["local"].take();
        let usage = |(name, help): (&String, &Value)| {
            let help = help.as_str().unwrap();
            let (_, usage) =
                help.split_once(&format!("{name}(")).unwrap_or_else(|| panic!("{help}"));
            let arguments = usage.lines().next().unwrap().trim_end_matches(')').split(", ");
            (name.clone(), arguments.filter(|it| !it.is_empty()).map(String::from).collect())
        };
        help.as_object().unwrap().iter().map(usage).collect()
    };
    let rows = released_rows("functions.md");
    // A refused argument held its position too, though the release's help leaves it out.
    let was_refused = |function: &str, argument: &str| {
        let name = argument.split('=').next().unwrap();
        let mut own = rows.iter().filter(|row| code(&row[0]).any(|it| it == function));
        own.any(|row| row.get(1).is_some_and(|cell| cell.contains(&format!("not `{name}`"))))
    };
    assert_kept("functions and arguments", 250, |build| {
        let mut names = Names::new();
        for (function, mut arguments) in usages(build) {
            arguments.retain(|argument| !was_refused(&function, argument));
            // An argument after a `*` is given by name, so its position does not matter.
            let by_position = arguments.iter().take_while(|it| !it.starts_with('*')).count();
            for (index, argument) in arguments.iter().enumerate() {
                // The release's help misstated this default: without the argument, apt decides.
                let argument =
                    argument.replace("install_recommends=True", "install_recommends=None");
                // An argument that was required may gain a default, so its bare name counts too.
                for form in [&argument, argument.split('=').next().unwrap()] {
                    names.insert(format!("{function} {form}"));
                    if index < by_position {
                        names.insert(format!("{function} {form} at {index}"));
                    }
                }
            }
            names.insert(function);
        }
        names
    });
}

#[test]
fn every_state_and_argument_in_the_released_manual_still_passes_the_check() {
    let rows = released_rows("states.md");
    let states = rows.iter().filter(|row| row.len() == 4 && row[0].contains('.'));
    let mut uses = Vec::new();
    for row in states {
        for state in code(&row[0]) {
            uses.push(format!("{state}:\n    - name: x"));
            for argument in code(&row[2]) {
                // The check reads this value, which a run would have refused too.
                let value = if argument == "encoding" { "utf-8" } else { "x" };
                uses.push(format!("{state}:\n    - {argument}: {value}"));
            }
        }
    }
    assert_kept("states and arguments", 200, |build| {
        let mut master = Master::new("");
        master.build = build;
        for (index, line) in uses.iter().enumerate() {
            master.write(&format!("srv/salt/use{index}.sls"), &format!("id{index}:\n  {line}\n"));
        }
        master.write("srv/salt/control.sls", "control:\n  file.managed:\n    - no_such: x\n");
        let checked = master.runner(&["state.check"]);
        let report = checked.stdout + &checked.stderr;
        assert!(report.contains("control.sls"), "{report}");
        let passes = |index: &usize| !report.contains(&format!("use{index}.sls"));
        (0..uses.len()).filter(passes).map(|index| uses[index].clone()).collect()
    });
}

#[test]
fn every_setting_in_the_released_manual_is_still_read() {
    let rows = released_rows("settings.md");
    let rows = rows.iter().filter(|row| row.len() == 3);
    let settings: Vec<_> = rows.flat_map(|row| code(&row[0])).collect();
    assert_kept("settings", 50, |build| {
        let (mut master, mut minion) = (Master::new(""), Minion::new("till", "127.0.0.1", ""));
        (master.build, minion.build) = (build, build);
        // No setting takes this value, so a daemon that reads one refuses it by name.
        let mut read = Names::new();
        for name in &settings {
            let wrong = format!("{name}: [[{{a: [b]}}]]");
            master.configure(&wrong);
            minion.configure(&wrong);
            let backup = master.verb(&["backup", master.path("backup").to_str().unwrap()]);
            for (role, done) in
                [("master", backup), ("minion", minion.verb(&["call", "test.ping"]))]
            {
                if done.stderr.contains(&format!("line 1: {name}: ")) {
                    read.insert(format!("{role} {name}"));
                }
            }
        }
        read
    });
}

/// Adds the path and the type of everything in `value`.
fn describe(value: &Value, path: String, fields: &mut Names) {
    match value {
        Value::Object(map) => map.iter().for_each(|(key, value)| {
            let is_jid = key.len() == 20 && key.bytes().all(|byte| byte.is_ascii_digit());
            describe(value, format!("{path}/{}", if is_jid { "JID" } else { key }), fields);
        }),
        Value::Array(items) => {
            items.iter().for_each(|it| describe(it, format!("{path}[]"), fields))
        }
        Value::String(_) => drop(fields.insert(format!("{path}: text"))),
        Value::Number(_) => drop(fields.insert(format!("{path}: number"))),
        Value::Bool(_) => drop(fields.insert(format!("{path}: boolean"))),
        Value::Null => {}
    }
    fields.insert(path);
}

#[test]
fn every_json_field_is_still_there_with_its_type() {
    assert_kept("JSON fields", 300, |build| {
        let master = start_master(build, "");
        let settings = "schedule: {a: {function: test.ping, days: 1, run_on_start: False}}";
        let minion = accepted_minion(build, &master, "till", settings);
        let finished = master.start_job(&["till", "cmd.run_all", "echo done"]);
        master.outcome(&finished, "till");
        let running = master.start_job(&["till", "cmd.run", "sleep 600"]);
        minion.wait_for_log(&running);

        let mut fields = Names::new();
        let runners = "jobs.active, jobs.exit_success JID, jobs.last_run function=cmd.run_all, \
            jobs.list_job JID, jobs.list_jobs, jobs.list_jobs_filter 5, jobs.lookup_jid JID, \
            jobs.print_job JID, manage.down, manage.status, manage.up, manage.versions, manage.why";
        for line in runners.split(", ") {
            let words = line.replace("JID", &finished);
            describe(&master.ask(&Vec::from_iter(words.split(' '))), line.into(), &mut fields);
        }
        let functions = "grains.items, saltutil.running, status.uptime, status.loadavg, \
            disk.usage, file.stats /, log.tail, schedule.list return_yaml=False, \
            state.single test.succeed_with_changes name=a";
        for line in functions.split(", ") {
            describe(&run(&master, &Vec::from_iter(line.split(' '))), line.into(), &mut fields);
        }
        describe(&master.keys(), "keys".into(), &mut fields);
        describe(&json(&master.key(&["-F", "--out=json"])), "fingerprints".into(), &mut fields);
        describe(&json(&minion.verb(&["status", "--out=json"])), "status".into(), &mut fields);
        fields
    });
}
