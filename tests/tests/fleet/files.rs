//! Files from the master's roots, from the web, and to the master.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;
use skosh_tests::{
    fleet::{Master, Minion},
    relay::Relay,
    transfer,
    web::WebServer,
};

#[test]
fn salt_urls_reach_the_roots_and_nothing_outside_them() {
    let master = Master::started("");
    let minion = master.minion("till", "");
    master.write("srv/salt/app/conf/a.txt", "inside");
    master.write("srv/secret", "outside");
    symlink("../../secret", master.path("srv/salt/app/link")).unwrap();
    symlink("..", master.path("srv/salt/up")).unwrap();
    let got = minion.path("got");
    let place = got.to_str().unwrap();

    let absolute = format!("salt://{}", master.path("srv/secret").display());
    let outside =
        ["salt://../secret", "salt://app/../../secret", "salt://..\\secret", "salt://app/link"];
    for url in
        outside.into_iter().chain(["salt://up/secret", "salt://secret?saltenv=..", &absolute])
    {
        master.skosh(&["till", "cp.get_file", url, place]);
        let (name, source) = (format!("name={place}"), format!("source={url}"));
        let state = master.skosh(&["till", "state.single", "file.managed", &name, &source]);
        assert!(state.stdout.contains("Failed:    1") && !got.exists(), "{url}: {state:?}");
    }
    assert_eq!(
        master.job(&["till", "cp.get_file", "salt://app/conf/a.txt", place]),
        json!({"till": place})
    );
    assert_eq!(fs::read_to_string(&got).unwrap(), "inside");
    master.job(&["till", "cp.get_dir", "salt://app", minion.dir().to_str().unwrap()]);
    assert!(minion.path("app/conf/a.txt").exists() && !minion.path("app/link").exists());
}

#[test]
fn the_minion_itself_downloads_from_a_local_address() {
    let web = WebServer::start(&[("/file", "{{ grains.id }}"), ("/near", "-> /file")]);
    let master = Master::started("");
    let minion = master.minion("till", "");
    let got = minion.path("got");
    master.job(&["till", "cp.get_url", &web.url("/near"), got.to_str().unwrap()]);
    assert_eq!(fs::read_to_string(&got).unwrap(), "{{ grains.id }}");
    master.job(&["till", "cp.get_template", &web.url("/file"), got.to_str().unwrap()]);
    assert_eq!(fs::read_to_string(&got).unwrap(), "till");
}

#[test]
fn files_and_results_are_deflated_until_the_minion_reads_the_mine() {
    let master = Master::started("file_recv: True");
    let relay = Relay::to(master.port);
    let minion = Minion::started("till", &relay.address(), "");
    master.accept("till");
    let (text, got) =
        (String::from_iter((0..100_000).map(|it| format!("{it:09}\n"))), minion.path("got"));
    master.write("srv/salt/text", &text);
    let share = |words: &[&str]| {
        let before = relay.bytes();
        assert!(master.skosh(&[&["till"], words].concat()).status.success());
        (relay.bytes() - before) as f64 / text.len() as f64
    };
    let place = got.to_str().unwrap();
    let [get, push, read] =
        [&["cp.get_file", "salt://text", place][..], &["cp.push", place], &["file.read", place]];
    let shares = [get, push, read].map(share);
    assert!(shares.iter().all(|&share| share < 0.3), "{shares:?}");
    let kept = master.state_dir().join(format!("minions/till/files{place}"));
    assert!(fs::read_to_string(kept).unwrap() == text);
    share(&["mine.get", "*", "any"]);
    assert!(share(read) > 1.0 && master.job(&[&["till"], read].concat())["till"] == *text);
}

#[test]
fn a_push_goes_on_where_its_link_was_cut() {
    let master = Master::started("file_recv: True");
    let relay = Relay::to(master.port);
    let minion = Minion::started("till", &relay.address(), "");
    master.accept("till");
    let (bytes, path) = (transfer::noise(6 << 20), minion.path("large"));
    fs::write(&path, &bytes).unwrap();
    relay.cut_every(2 << 20);
    let jid = master.start_job(&["till", "cp.push", path.to_str().unwrap(), "upload_path=/large"]);
    assert_eq!(master.outcome(&jid, "till"), true);
    assert!(fs::read(master.state_dir().join("minions/till/files/large")).unwrap() == bytes);
}

#[test]
fn a_file_is_pushed_only_with_file_recv_and_within_its_bounds() {
    let mut master = Master::started("");
    let minion = master.minion("till", "");
    let (log, large) = (minion.path("log"), minion.path("large"));
    let text = "a line\n".repeat(100_000);
    fs::write(&log, &text).unwrap();
    fs::write(&large, text.repeat(2)).unwrap();
    let (log, large) = (log.to_str().unwrap(), large.to_str().unwrap());
    assert!(master.skosh(&["till", "cp.push", log]).stdout.contains("file_recv"));
    assert!(!master.state_dir().join("minions").exists());

    master.configure("file_recv: True\nfile_recv_max_size: 1");
    master.reload();
    master.wait_for_log("reloaded the settings");
    assert_eq!(master.job(&["till", "cp.push", log]), json!({"till": true}));
    let kept = master.state_dir().join(format!("minions/till/files{log}"));
    assert!(fs::read_to_string(kept).unwrap() == text);
    assert!(master.skosh(&["till", "cp.push", large]).stdout.contains("file_recv_max_size"));
    master.skosh(&["till", "cp.push", log, "upload_path=/../../escaped"]);
    assert!(!master.state_dir().join("minions/escaped").exists());
}

#[test]
fn a_large_file_cut_near_its_end_resumes_in_flat_memory() {
    transfer::cut_and_resume(24 << 20);
}
