//! Dispatch, the simplest functions, and the harness that the tests of other modules use.

mod arguments_read;
mod manual;
#[cfg(feature = "default")]
mod registry;
mod source;

use std::{path::PathBuf, pin::Pin, rc::Rc};

use skosh_api::call::Call;
use skosh_data::{
    args, map,
    value::{Map, Value},
};
use smol::{block_on, future::poll_once};
use tempfile::TempDir;

use super::{is_read_only, run};
use crate::{
    job::{Job, Return, Shared, arguments, running, workers::within},
    testing::{self, PATIENCE},
};

/// An agent's functions, called with the words of a command line.
pub(crate) struct Minion {
    pub dir: TempDir,
    pub shared: Rc<Shared>,
}

pub(crate) type Running = Pin<Box<dyn Future<Output = Return>>>;

impl Minion {
    pub(crate) fn new(yaml: &str) -> Self {
        let (dir, settings) = testing::settings(yaml);
        Self { dir, shared: Shared::new(settings) }
    }

    #[cfg(all(unix, feature = "default"))]
    pub(crate) fn settings(&self) -> skosh_host::settings::MinionSettings {
        (*self.shared.settings()).clone()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn start(&self, jid: &str, words: &[&str]) -> Running {
        let arguments: Vec<String> = words[1..].iter().map(|&word| word.into()).collect();
        let mut call = Call { arguments: args::parse(&arguments), context: Map::new() };
        call.context.insert("user", "ann");
        let job = run(
            self.shared.clone(),
            Job { jid: jid.into(), fun: words[0].into(), call, master: None },
        );
        Box::pin(async { within(PATIENCE, job).await.expect("the job never ended") })
    }

    pub(crate) fn call(&self, words: &[&str]) -> Return {
        block_on(self.start("0", words))
    }

    #[track_caller]
    pub(crate) fn ok(&self, words: &[&str]) -> Value {
        let Return { value, retcode } = self.call(words);
        assert_eq!(retcode, 0, "{value:?}");
        value
    }

    #[track_caller]
    pub(crate) fn text(&self, words: &[&str]) -> String {
        self.ok(words).as_str().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn error(&self, words: &[&str]) -> String {
        let Return { value, retcode } = self.call(words);
        assert_eq!(retcode, 1, "{value:?}");
        value.as_str().unwrap().into()
    }

    /// The jobs that have begun, after each has had the chance to.
    fn begun(&self, jobs: &mut [Running]) -> Vec<String> {
        jobs.iter_mut().rev().for_each(|job| assert_eq!(block_on(poll_once(job)), None));
        let listed = self.ok(&["saltutil.running"]);
        let begun = listed.as_list().unwrap().iter().filter(|job| job.get("queued").is_none());
        begun.map(|job| arguments::text(job.get("jid").unwrap())).collect()
    }
}

pub(crate) fn list(items: &[&str]) -> Value {
    items.iter().copied().collect()
}

#[test]
fn the_test_functions_answer_as_salts_do() {
    let minion = Minion::new("");
    assert_eq!(minion.ok(&["test.ping"]), true.into());
    assert_eq!(minion.ok(&["test.true"]), true.into());
    assert_eq!(minion.ok(&["test.false"]), false.into());
    assert_eq!(minion.ok(&["test.sleep", "0.01"]), true.into());
    assert_eq!(minion.ok(&["test.echo", "text=[a, b]"]), list(&["a", "b"]));
    assert_eq!(minion.ok(&["test.version"]), env!("CARGO_PKG_VERSION").into());
    let echoed = minion.ok(&["test.arg", "a", "n=2"]);
    assert_eq!(echoed.get("args"), Some(&list(&["a"])));
    assert_eq!(echoed.get("kwargs").unwrap().get("n"), Some(&2.into()));
    assert_eq!(echoed.get("kwargs").unwrap().get("__pub_user"), Some(&"ann".into()));
}

#[test]
fn a_map_that_denies_success_is_a_failure() {
    let minion = Minion::new("");
    assert_eq!(minion.call(&["test.echo", "{result: False}"]).retcode, 1);
    assert_eq!(minion.call(&["test.echo", "{success: True}"]).retcode, 0);
}

#[test]
fn a_wrong_function_is_named_with_the_help_of_those_that_start_alike() {
    let minion = Minion::new("");
    let advice = "Use cmd.run, or a program in modules.d, for what Skosh lacks.";
    assert_eq!(minion.error(&["no.such"]), format!("'no.such' is not available. {advice}"));
    let Return { value, retcode } = minion.call(&["test.pi"]);
    let help = minion.ok(&["sys.doc", "test.ping"]).get("test.ping").cloned();
    let said = format!("'test.pi' is not available. The nearest name is test.ping. {advice}");
    assert_eq!(value, map! { "test.ping" => help, "test.pi" => said });
    assert_eq!(retcode, 1);
}

#[test]
fn wrong_arguments_are_named_in_salts_words() {
    let minion = Minion::new("");
    let usage = |words: &[&str]| minion.error(words).lines().next().unwrap().to_owned();
    let start = "Passed invalid arguments to test.echo: echo()";
    assert_eq!(
        usage(&["test.echo"]),
        format!("{start} missing 1 required positional argument: 'text'")
    );
    assert_eq!(
        usage(&["test.echo", "a", "b"]),
        format!("{start} takes 1 positional argument but 2 were given")
    );
    assert_eq!(
        usage(&["test.echo", "a", "text=b"]),
        format!("{start} got multiple values for argument 'text'")
    );
    assert_eq!(
        minion.error(&["test.ping", "x=1"]),
        "ERROR executing 'test.ping': The following keyword arguments are not valid: x=1"
    );
    for length in ["soon", "-1", "[1]"] {
        assert!(minion.error(&["test.sleep", length]).contains("'length' must be a number"));
    }
}

#[test]
fn an_argument_of_salts_that_is_not_honoured_fails_by_name() {
    let minion = Minion::new("");
    assert_eq!(
        minion.error(&["cmd.run", "echo a", "windows_codepage=850"]),
        "ERROR executing 'cmd.run': The argument 'windows_codepage' is not supported by Skosh"
    );
    assert_eq!(
        minion.ok(&["cmd.run", "echo a", "windows_codepage=None", "template=None"]),
        "a".into()
    );
}

#[test]
fn salts_facts_about_a_job_are_tolerated() {
    assert_eq!(Minion::new("").ok(&["test.ping", "__pub_jid=1"]), true.into());
}

#[test]
fn modules_can_be_disabled_or_whitelisted() {
    for yaml in
        ["disable_modules: [cmd]", "disable_modules: [cmdmod]", "whitelist_modules: [sys, test]"]
    {
        let minion = Minion::new(yaml);
        assert_eq!(minion.error(&["cmd.run", "echo a"]), "'cmd.run' is not available.");
        assert_eq!(minion.ok(&["sys.list_functions", "cmd", "test.ping"]), list(&["test.ping"]));
    }
    let minion = Minion::new("disable_modules: [test.echo]");
    assert_eq!(minion.error(&["test.echo", "a"]), "'test.echo' is not available.");
    assert_eq!(minion.ok(&["test.ping"]), true.into());
}

#[test]
fn a_module_that_is_disabled_while_a_job_waits_is_not_run() {
    let minion = Minion::new("process_count_max: 1");
    let mut jobs =
        [minion.start("1", &["test.sleep", "999"]), minion.start("2", &["test.sleep", "0"])];
    assert_eq!(minion.begun(&mut jobs), ["1"]);
    minion.shared.set_settings(testing::settings("disable_modules: [test]").1);
    assert_eq!(block_on(&mut jobs[1]).value, "'test.sleep' is not available.".into());
}

#[test]
fn functions_are_listed_by_module_name_or_glob() {
    let minion = Minion::new("");
    for pattern in ["agent", "agent.", "a?ent.*"] {
        let expected = list(&["agent.configure", "agent.restart", "agent.update"]);
        assert_eq!(minion.ok(&["sys.list_functions", pattern]), expected);
    }
    assert!(minion.ok(&["sys.list_functions"]).as_list().unwrap().contains(&"log.tail".into()));
    let help = "\n    Returns its argument.\n\n    test.echo(text)\n    ";
    assert_eq!(minion.ok(&["sys.doc", "test.echo"]), map! { "test.echo" => help });
}

#[test]
fn grains_are_read_by_path_with_a_default() {
    let minion = Minion::new("");
    let grains = map! { "site" => map! { "rack" => 4 }, "host" => "till7" };
    minion.shared.set_grains(grains.as_map().unwrap().clone());
    assert_eq!(minion.ok(&["grains.items"]), grains);
    assert_eq!(minion.ok(&["grains.ls"]), list(&["host", "site"]));
    assert_eq!(minion.ok(&["grains.get", "site:rack"]), 4.into());
    assert_eq!(minion.ok(&["grains.get", "site/rack", "delimiter=/"]), 4.into());
    assert_eq!(minion.ok(&["grains.get", "none"]), "".into());
    assert_eq!(minion.ok(&["grains.get", "none", "7"]), 7.into());
    assert_eq!(minion.ok(&["grains.item", "site:rack", "x"]), map! { "site:rack" => 4, "x" => "" });
    assert_eq!(minion.ok(&["grains.item", "host", "sanitize=True"]), map! { "host" => "MINION" });
}

#[test]
fn only_what_changes_nothing_and_ends_at_once_is_read_only() {
    for name in ["test.ping", "log.tail", "saltutil.kill_job", "saltutil.term_job", "no such"] {
        assert!(is_read_only(name), "{name}");
    }
    assert!(!is_read_only("test.sleep") && !is_read_only("cmd.run"));
}

#[test]
fn a_job_is_listed_from_the_call_until_it_is_dropped() {
    let minion = Minion::new("");
    let jid = "20261225041008123456";
    let mut job = [minion.start(jid, &["test.sleep", "999"])];
    assert_eq!(minion.ok(&["saltutil.find_job", jid]).get("queued"), Some(&true.into()));
    minion.begun(&mut job);
    let about = map! {
        "user" => "ann", "jid" => jid, "fun" => "test.sleep", "arg" => vec![999.into()], "ret" => "",
        "pid" => std::process::id(),
    };
    assert_eq!(minion.ok(&["saltutil.find_job", jid]), about);
    assert_eq!(minion.ok(&["saltutil.running"]), vec![about].into());
    drop(job);
    assert_eq!(minion.ok(&["saltutil.find_job", jid]), map! {});
    assert_eq!(minion.ok(&["saltutil.term_job", jid]), "".into());
}

#[test]
fn jobs_past_the_limit_start_in_the_order_in_which_they_came() {
    let minion = Minion::new("process_count_max: 2");
    let mut jobs =
        Vec::from(["1", "2", "3", "4", "5"].map(|jid| minion.start(jid, &["test.sleep", "999"])));
    assert_eq!(minion.begun(&mut jobs), ["1", "2"]);
    drop(jobs.remove(1));
    assert_eq!(minion.begun(&mut jobs), ["1", "3"]);
    minion.shared.set_settings(testing::settings("process_count_max: 3").1);
    assert_eq!(minion.begun(&mut jobs), ["1", "3", "4"]);
}

#[test]
fn a_waiting_job_is_woken_when_its_turn_comes() {
    let minion = Minion::new("process_count_max: 1");
    let executor = smol::LocalExecutor::new();
    let jobs =
        ["1", "2", "3"].map(|jid| executor.spawn(minion.start(jid, &["test.sleep", "0.01"])));
    for job in jobs {
        assert_eq!(block_on(executor.run(job)).value, true.into());
    }
}

#[test]
fn a_job_past_the_most_that_may_wait_is_refused_but_a_ping_is_not() {
    let minion = Minion::new("");
    let mut jobs: Vec<_> =
        (0..running::MAX_JOBS).map(|_| minion.start("1", &["test.sleep", "0"])).collect();
    assert!(minion.error(&["test.sleep", "0"]).contains("1024 others are running or waiting"));
    assert_eq!(minion.ok(&["test.ping"]), true.into());
    jobs.drain(..running::MAX_JOBS - 1);
    assert_eq!(block_on(jobs.remove(0)).value, true.into());
}

#[test]
fn a_sleeping_or_waiting_job_can_be_ended() {
    let minion = Minion::new("process_count_max: 1");
    let mut jobs = ["1", "2"].map(|jid| minion.start(jid, &["test.sleep", "9000000000000000000"]));
    minion.begun(&mut jobs);
    let [sleeping, waiting] = jobs;
    assert_eq!(minion.ok(&["saltutil.kill_job", "2"]), "Signal 9 sent to job 2 at pid 0".into());
    let never_began = "ERROR: The job was ended by signal 9 before it began";
    assert_eq!(block_on(waiting), Return { value: never_began.into(), retcode: 1 });
    minion.ok(&["saltutil.term_job", "1"]);
    let ended = "ERROR: The job was ended by signal 15";
    assert_eq!(block_on(sleeping), Return { value: ended.into(), retcode: 1 });
}

#[test]
fn the_tail_of_the_log_is_bounded() {
    let minion = Minion::new("");
    for lines in ["-1", "all", &(super::log::functions::MAX_LINES + 1).to_string()] {
        assert!(
            minion.error(&["log.tail", lines]).contains("'lines' must be a number from 0 to 10000")
        );
    }
}
