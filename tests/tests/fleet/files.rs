//! Files from the master's roots, from the web by way of the master, and to the master.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;
use skosh_tests::{fleet::Master, transfer, web::WebServer};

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
fn the_master_downloads_from_its_own_loopback_only_where_a_setting_allows() {
    let closed = WebServer::start(&[("/", "private")]);
    let away = format!("-> {}", closed.url("/"));
    let open =
        WebServer::start(&[("/file", "{{ grains.id }}"), ("/near", "-> /file"), ("/away", &away)]);
    let mut master = Master::started("");
    let minion = master.minion("till", "");
    let got = minion.path("got");
    let get = |master: &Master, path| {
        master.skosh(&["till", "cp.get_url", &open.url(path), got.to_str().unwrap()]).stdout
    };
    assert!(get(&master, "/file").contains("download_allow_local") && open.requests() == 0);

    master.configure(&format!("download_allow_local: ['{}']", open.address));
    master.reload();
    master.wait_for_log("reloaded the settings");
    assert!(get(&master, "/away").contains(&format!("{} is a loopback", closed.address)));
    assert!(closed.requests() == 0 && !got.exists());
    get(&master, "/near");
    assert_eq!(fs::read_to_string(&got).unwrap(), "{{ grains.id }}");

    let (name, source) =
        (format!("name={}", got.display()), format!("source={}", open.url("/file")));
    master.job(&[
        "till",
        "state.single",
        "file.managed",
        &name,
        &source,
        "template=jinja",
        "skip_verify=True",
    ]);
    assert_eq!(fs::read_to_string(&got).unwrap(), "till");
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
