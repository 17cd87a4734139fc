//! `skosh-salt` against a real Salt master. A master takes seconds to start, so each test takes one
//! through several steps.

use std::{fs, net::SocketAddr, sync::Arc};

use serde_json::{Value as Json, json};
use skosh_core::key::Fingerprint;
use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_salt::{
    CallResult, Dropped, Error, Identity, Job, Master, Publish, Seen, Session, Settings,
    Subscriber, Unaccepted,
};
use skosh_tests::{
    process::{Finished, PATIENCE, Process, wait_for},
    salt::{Salt, SaltMaster, printed},
};
use smol::{Timer, block_on, future};

fn identity(id: &str, device_key: u8) -> Identity {
    Identity::derive(&[7; 32], id, &[device_key; 32]).unwrap()
}

fn client_with(address: SocketAddr, fingerprints: Vec<Fingerprint>, pin: Option<String>) -> Master {
    Master::new(Settings { resolver: Arc::new(move || Ok(vec![address])), fingerprints, pin })
        .unwrap()
}

fn client(salt: &SaltMaster) -> Master {
    client_with(salt.address(), Vec::new(), None)
}

fn verdict(master: &Master, identity: &Identity) -> Option<Unaccepted> {
    match block_on(master.sign_in(identity)) {
        Ok(_) => None,
        Err(Error::NotAccepted(why)) => Some(why),
        Err(error) => panic!("{error}"),
    }
}

fn next(subscriber: &mut Subscriber) -> Result<Publish, Error> {
    block_on(future::or(subscriber.next(), async {
        Timer::after(PATIENCE).await;
        panic!("no publish came")
    }))
}

fn next_job(subscriber: &mut Subscriber) -> Job {
    match next(subscriber).unwrap() {
        Publish::Job(job) => *job,
        Publish::Dropped(why) => panic!("a publish was dropped: {why}"),
    }
}

fn answer(session: &Session, job: &Job, values: &[Value], retcode: i32) {
    let outcome = |value: &Value| CallResult { value: value.clone(), retcode, outputter: None };
    let outcomes: Vec<_> = values.iter().map(outcome).collect();
    block_on(session.send_return(&job.receipt, &outcomes)).unwrap();
}

/// Runs `salt` while `minions` plays their part.
fn salt_with(salt: &SaltMaster, arguments: &[&str], minions: impl FnOnce()) -> Finished {
    let mut command = salt.command("salt", &["--out=json"]);
    command.args(arguments);
    let running = std::thread::spawn(move || Process::run(&mut command));
    minions();
    running.join().unwrap()
}

/// A restart rotates the cluster key, and without their files the session keys change too.
fn stop_and_forget_sessions(salt: &mut SaltMaster) {
    salt.stop();
    fs::remove_dir_all(salt.root().join("var/cache/salt/master/sessions")).unwrap();
}

#[test]
fn two_ids_live_beside_a_real_minion_from_pending_to_deleted() {
    let Some(installed) = Salt::find() else { return };
    let mut salt = installed.master(json!({}));
    let master = client(&salt);
    let [one, two] = keys_are_pending_then_accepted_rejected_or_denied(&salt, &master);
    fingerprints_are_those_of_salt_key(&salt, &master);
    pillar_comes_from_grains_and_grains_reach_the_cache(&salt, &one);
    events_reach_the_bus(&salt, &one);

    let real = salt.minion("real", json!({}));
    let mut subscriber = block_on(master.subscribe(Seen::default())).unwrap();
    jobs_are_answered_as_a_real_minion_answers(&salt, &mut subscriber, &one);
    drop(real);
    a_large_failure_is_reported(&salt, &mut subscriber, &two);

    stop_and_forget_sessions(&mut salt);
    assert!(matches!(next(&mut subscriber), Err(Error::Closed | Error::Io(_))));
    assert!(matches!(block_on(two.announce_start()), Err(Error::Connect(..))));
    salt.run("salt-key", &["--yes", "--delete", "one", "--rotate-aes-key=False"]);
    salt.start();
    let mut subscriber = block_on(master.subscribe(subscriber.seen().clone())).unwrap();
    let done = salt_with(&salt, &["two", "test.ping"], || {
        answer(&two, &next_job(&mut subscriber), &[true.into()], 0);
    });
    assert_eq!(printed(&done), json!({"two": true}));
    assert!(two.is_confirmed());
    assert!(matches!(block_on(one.confirm()), Err(Error::NotAccepted(Unaccepted::Pending))));
}

fn keys_are_pending_then_accepted_rejected_or_denied(
    salt: &SaltMaster,
    master: &Master,
) -> [Session; 2] {
    let [one, two, unwanted] = ["one", "two", "unwanted"].map(|id| identity(id, 1));
    for identity in [&one, &two, &unwanted] {
        assert_eq!(verdict(master, identity), Some(Unaccepted::Pending));
    }
    assert!(matches!(block_on(master.subscribe(Seen::default())), Err(Error::NoSession)));
    salt.change_keys("--reject", "unwanted");
    salt.change_keys("--accept", "*");
    let sessions = [&one, &two].map(|identity| block_on(master.sign_in(identity)).unwrap());
    assert_eq!(verdict(master, &unwanted), Some(Unaccepted::Refused));
    assert_eq!(verdict(master, &identity("two", 2)), Some(Unaccepted::Refused));
    sessions
}

fn fingerprints_are_those_of_salt_key(salt: &SaltMaster, master: &Master) {
    let listed = salt.json("salt-key", &["--finger-all"]);
    let finger = |list: &str, name: &str| -> Fingerprint {
        listed[list][name].as_str().unwrap_or_else(|| panic!("{listed}")).parse().unwrap()
    };
    let one = identity("one", 1);
    assert!(one.fingerprints().contains(&finger("minions", "one")));
    assert!(identity("two", 2).fingerprints().contains(&finger("minions_denied", "two")));

    let right = finger("local", "master.pub");
    assert_eq!(verdict(&client_with(salt.address(), vec![right], None), &one), None);
    assert_eq!(verdict(&client_with(salt.address(), Vec::new(), master.pin()), &one), None);
    let wrong = client_with(salt.address(), vec![finger("minions", "one")], None);
    let refused = block_on(wrong.sign_in(&one));
    assert!(matches!(refused, Err(Error::WrongFingerprint(found)) if found.contains(&right)));
    assert_eq!(wrong.pin(), None);

    let other_key =
        fs::read_to_string(salt.root().join("etc/salt/pki/master/minions/two")).unwrap();
    let misled = client_with(salt.address(), Vec::new(), Some(other_key));
    assert!(matches!(block_on(misled.sign_in(&one)), Err(Error::KeyChanged(_))));
}

fn pillar_comes_from_grains_and_grains_reach_the_cache(salt: &SaltMaster, one: &Session) {
    salt.write("pillar/top.sls", "base: {one: [till]}");
    salt.write("pillar/till.sls", "greeting: {{ grains.id }} in {{ grains.site }}");
    let grains = Map(vec![("id".into(), "two".into()), ("site".into(), "Malmö".into())]);
    let pillar =
        block_on(one.pillar(skosh_salt::PillarRequest { grains, ..Default::default() })).unwrap();
    assert_eq!(Value::Map(pillar), map! { "greeting" => "one in Malmö" });
    assert_eq!(salt.json("salt-run", &["cache.grains", "one"])["one"]["site"], "Malmö");
}

fn events_reach_the_bus(salt: &SaltMaster, one: &Session) {
    let mut command = salt.command("salt-run", &["state.event", "*one/*"]);
    let bus = Process::spawn(command.env("PYTHONUNBUFFERED", "1"), &salt.root().join("events"));
    let seen = |tag: &str| -> Option<Json> {
        let output = bus.output();
        serde_json::from_str(output.lines().find_map(|line| line.strip_prefix(tag))?).ok()
    };
    // Nothing says when the listener is ready.
    wait_for("the start event", || {
        block_on(one.announce_start()).unwrap();
        seen("salt/minion/one/start")
    });
    block_on(one.send_event("till/one/drawer", map! { "open" => true })).unwrap();
    let event = wait_for("our event", || seen("till/one/drawer"));
    assert_eq!((&event["id"], &event["data"]), (&json!("one"), &json!({"open": true})));
}

fn jobs_are_answered_as_a_real_minion_answers(
    salt: &SaltMaster,
    subscriber: &mut Subscriber,
    one: &Session,
) {
    let done = salt_with(salt, &["-L", "one,real", "test.echo,test.ping", "hej,"], || {
        let job = next_job(subscriber);
        assert_eq!((&*job.target_type, &job.target), ("list", &Value::from_iter(["one", "real"])));
        let [(first, echo), (second, _)] = &job.calls[..] else { panic!("{job:?}") };
        assert_eq!([first, second], ["test.echo", "test.ping"]);
        answer(one, &job, &[echo.positional[0].clone(), true.into()], 0);
    });
    let both = json!({"test.echo": "hej", "test.ping": true});
    assert_eq!(printed(&done), json!({"one": both, "real": both}));
    assert!(done.status.success(), "{done:#?}");
}

fn a_large_failure_is_reported(salt: &SaltMaster, subscriber: &mut Subscriber, two: &Session) {
    // Salt trims what is past its `max_event_size`, 1 MiB.
    let large = "å".repeat(400_000);
    let arguments = ["--metadata={queue: 2h}", "tw?", "cmd.run", "ls", "timeout=5"];
    let done = salt_with(salt, &arguments, || {
        let job = next_job(subscriber);
        let (fun, arguments) = &job.calls[0];
        assert_eq!((&**fun, &arguments.positional[..]), ("cmd.run", &["ls".into()][..]));
        assert_eq!(arguments.named.get("timeout"), Some(&5.into()));
        assert_eq!(job.metadata, map! { "queue" => "2h" });
        answer(two, &job, &[large.as_str().into()], 3);
    });
    assert!(printed(&done) == json!({"two": large}));
    assert_eq!(done.status.code(), Some(1));
}

#[test]
fn a_filtering_master_gives_each_job_once_and_a_lost_session_key_is_replaced() {
    let Some(installed) = Salt::find() else { return };
    let mut salt = installed.master(json!({
        "auto_accept": true,
        "zmq_filtering": true,
        "publish_signing_algorithm": "PKCS1v15-SHA224",
        "request_server_ttl": 600,
    }));
    let master = client(&salt);
    let sessions = ["one", "two"].map(|id| block_on(master.sign_in(&identity(id, 1))).unwrap());
    let mut subscriber = block_on(master.subscribe(Seen::default())).unwrap();

    // A batch run pings both, then sends each its turn: since 3008 under one job id.
    let mut batch = salt.command("salt", &["--batch-size=1", "*", "test.true"]);
    let mut batch = Process::spawn(&mut batch, &salt.root().join("batch"));
    let ping = next_job(&mut subscriber);
    sessions.iter().for_each(|session| answer(session, &ping, &[true.into()], 0));
    for _ in &sessions {
        let job = next_job(&mut subscriber);
        let is_target = |session: &&Session| job.target == Value::from_iter([session.id()]);
        answer(sessions.iter().find(is_target).expect("one id"), &job, &[true.into()], 0);
    }
    assert!(batch.wait().success());

    stop_and_forget_sessions(&mut salt);
    salt.write("etc/master.d/unsigned.conf", "sign_pub_messages: false");
    salt.start();
    block_on(sessions[0].announce_start()).unwrap();
    assert_eq!(sessions.each_ref().map(Session::is_confirmed), [true, false]);

    let mut subscriber = block_on(master.subscribe(subscriber.seen().clone())).unwrap();
    salt.run("salt", &["--async", "*", "test.ping"]);
    assert!(matches!(next(&mut subscriber), Ok(Publish::Dropped(Dropped::Unsigned))));
}

#[test]
fn a_master_on_the_tcp_transport_is_named_as_such() {
    let Some(installed) = Salt::find() else { return };
    let salt = installed.master(json!({"transport": "tcp"}));
    let error = block_on(client(&salt).sign_in(&identity("one", 1))).err().expect("a refusal");
    assert!(error.to_string().contains("`transport: zeromq`"), "{error}");
}
