//! A URL means what it means on the minion, whose network here is not the master's.

use std::{fs, process::Command};

use serde_json::Value;
use skosh_tests::{
    fleet::{Master, Minion, json},
    process::{Process, free_port},
    site::Site,
    transfer::noise,
    web::WebServer,
};

/// The result of `file.managed` for the minion's file `got`.
fn manage(master: &Master, minion: &Minion, url: &str, more: &[&str]) -> Value {
    let [name, source] =
        [format!("name={}", minion.path("got").display()), format!("source={url}")];
    let run =
        master.job(&[&["till", "state.single", "file.managed", &name, &source], more].concat());
    run["till"].as_object().unwrap_or_else(|| panic!("{run}")).values().next().unwrap().clone()
}

#[test]
fn a_private_address_is_the_shops_and_head_offices_only_with_a_warning() {
    let closed = WebServer::start(&[("/", "private")]);
    let away = format!("-> {}", closed.url("/"));
    let office = WebServer::start(&[("/p.csv", "office {{ grains.id }}"), ("/away", &away)]);
    let (url, port) = (office.url("/p.csv"), office.address.port());
    let mut master = Master::started("");
    let site = Site::of(&master);
    let minion = site.minion(&master, "till");
    let got = || fs::read_to_string(minion.path("got")).unwrap();
    let get = |master: &Master, url: &str| master.skosh(&["till", "cp.get_url", url, "dest=None"]);
    let refusal = get(&master, &url).stdout;
    assert!(
        refusal.contains("the minion cannot reach") && refusal.contains("download_allow_local")
    );
    assert_eq!(office.requests(), 0);

    master.configure(&format!("download_allow_local: ['{}']", office.address));
    master.reload();
    master.wait_for_log("reloaded the settings");
    assert!(get(&master, &office.url("/away")).stdout.contains("is a loopback"));
    assert_eq!(closed.requests(), 0);
    let warning = "so the master used that address on its own network";
    let done = get(&master, &url);
    assert!(done.stdout.contains("office") && done.stderr.contains(warning), "{done:?}");
    for (more, text) in
        [("makedirs=True", "office {{ grains.id }}"), ("template=jinja", "office till")]
    {
        let result = manage(&master, &minion, &url, &["skip_verify=True", more]);
        assert!(result["warnings"][0].to_string().contains(warning) && got() == text, "{result}");
    }

    minion.write("www/p.csv", "shop {{ grains.id }}");
    minion.write(
        "www/sums",
        "sha256=d5f8e1c8b6e0d1c5a0f4f8f0e6b1c0d2e3f4a5b6c7d8e9f0a1b2c3d4e5f60718 p.csv",
    );
    let words = ["python3", "-m", "http.server", "--bind", "127.0.0.1", &port.to_string()];
    let (_shop, before) = (site.serve(&words, &minion.path("www"), port), office.requests());
    for (more, text) in [("makedirs=True", "shop {{ grains.id }}"), ("template=jinja", "shop till")]
    {
        let result = manage(&master, &minion, &url, &["skip_verify=True", more]);
        assert!(result["warnings"].is_null() && got() == text, "{result}");
    }
    let listed = manage(&master, &minion, &url, &[&format!("source_hash={}", office.url("/sums"))]);
    assert!(listed["comment"].to_string().contains("(d5f8e1c8"), "{listed}");
    assert!(get(&master, &office.url("/away")).stdout.contains("the minion cannot download"));
    assert_eq!(office.requests(), before, "a server that answers has the last word");
    assert!(
        fs::read_dir(minion.state_dir()).unwrap().all(|it| !format!("{it:?}").contains(".skosh-"))
    );
}

#[test]
fn https_at_the_shop_is_spoken_by_the_master_and_dialled_by_the_minion() {
    let mut master = Master::started("");
    let site = Site::of(&master);
    let (minion, port, large) = (site.minion(&master, "till"), free_port(), noise(3 << 20));
    minion.write("www/page", "shop");
    fs::write(minion.path("www/large"), &large).unwrap();
    let made = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=nas -addext subjectAltName=IP:127.0.0.1";
    let mut openssl = Command::new("openssl");
    assert!(
        Process::run(openssl.args(made.split(' ')).current_dir(minion.path("www")))
            .status
            .success()
    );
    let line = format!("openssl s_server -WWW -key key -cert cert -accept 127.0.0.1:{port}");
    let _server = site.serve(&Vec::from_iter(line.split(' ')), &minion.path("www"), port);
    let url = |path: &str| format!("https://127.0.0.1:{port}/{path}");

    let distrusted = manage(&master, &minion, &url("page"), &["skip_verify=True"]);
    assert!(distrusted["comment"].to_string().contains("is self-signed"), "{distrusted}");
    let archive = format!("source={}", url("a.tar"));
    let extract =
        ["archive.extracted", "name=/none", &archive, "skip_verify=True", "verify_ssl=False"];
    let ignored = master.job(&[&["till", "state.single"], &extract[..]].concat()).to_string();
    assert!(ignored.contains("it was ignored") && ignored.contains("is self-signed"), "{ignored}");
    let trusted = manage(&master, &minion, &url("page"), &["skip_verify=True", "verify_ssl=False"]);
    assert_eq!(fs::read_to_string(minion.path("got")).unwrap_or(trusted.to_string()), "shop");

    master.configure(&format!("ca_bundle: {}", minion.path("www/cert").display()));
    master.reload();
    master.wait_for_log("reloaded the settings");
    let result = manage(&master, &minion, &url("large"), &["skip_verify=True"]);
    assert!(
        result["warnings"].is_null() && fs::read(minion.path("got")).unwrap() == large,
        "{result}"
    );
    assert_eq!(master.job(&["till", "http.query", &url("page")])["till"]["body"], "shop");
    let misnamed = master.job(&["till", "http.query", &format!("https://localhost:{port}/page")]);
    assert!(misnamed["till"]["error"].to_string().contains("not valid for name"), "{misnamed}");
    let mut call =
        site.inside(minion.own_command().args(["call", "--out=json", "http.query", &url("page")]));
    assert_eq!(json(&Process::run(&mut call))["local"]["body"], "shop");
}
