//! A program of its own, because a process has only one logger.

use skosh_api::call::Call;
use skosh_data::args;
use skosh_host::{logger, settings::MinionSettings};
use skosh_minion::{
    job::{Job, Shared},
    modules as functions,
};

#[test]
fn the_tail_of_the_log_names_a_failed_command_but_not_its_arguments() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("minion"), format!("root_dir: '{}'", dir.path().display()))
        .unwrap();
    let settings = MinionSettings::load(dir.path()).unwrap().settings;
    logger::start(&settings.log);
    let context = Shared::new(settings);
    let call = |fun: &str, words: &[String]| {
        let call = Call { arguments: args::parse(words), ..Call::default() };
        let job = Job { jid: "1".into(), fun: fun.into(), call, master: None };
        smol::block_on(functions::run(context.clone(), job)).value
    };

    log::info!("an older line");
    call("cmd.run", &["echo secret&& exit 3".into()]);
    call("cmd.run", &["exit 4".into(), "output_loglevel=quiet".into()]);
    let tail = call("log.tail", &["1".into()]);
    let [line] = tail.as_list().unwrap() else { panic!("{tail:?}") };
    assert!(
        line.as_str().unwrap().ends_with("command 'echo' failed with return code 3"),
        "{line:?}"
    );
    let whole = format!("{:?}", call("log.tail", &[]));
    assert!(whole.contains("an older line") && !whole.contains("secret"), "{whole}");
}
