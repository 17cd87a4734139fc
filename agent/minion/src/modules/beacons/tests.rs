use std::{
    fs::{self, File},
    io::Write,
    time::{Duration, Instant},
};

use skosh_data::{map, value::Value, yaml};

use super::{
    MAX_BEACONS,
    entry::{Entry, Findings, Options, Probe},
    figures::LoadLimits,
    inotify::MAX_WATCHES,
    lines::{MAX_LINE, MAX_READ},
};
use crate::modules::tests::Minion;

/// One beacon, of a minion whose folder is `@`.
struct Beacon {
    minion: Minion,
    probe: Probe,
}

impl Beacon {
    fn new(kind: &str, options: &str) -> Self {
        let minion = Minion::new("");
        let options = options.replace('@', minion.dir.path().to_str().unwrap());
        Self { probe: Entry::read(kind, &yaml::load(&options).unwrap()).unwrap().probe, minion }
    }

    fn try_poll(&mut self) -> (Findings, Option<String>) {
        let (found, outcome) =
            smol::block_on(super::watch::poll(&mut self.probe, &self.minion.shared));
        (found, outcome.err().map(|why| why.to_string()))
    }

    /// Each event's end of the tag and the named fields, with spaces between.
    fn poll(&mut self, fields: &[&str]) -> Vec<String> {
        let (found, fault) = self.try_poll();
        assert_eq!(fault, None);
        let line = |(end, data): (String, Value)| {
            let fields = fields.iter().map(|it| crate::job::arguments::text(data.get(it).unwrap()));
            let line = [end].into_iter().chain(fields).collect::<Vec<_>>().join(" ");
            line.replace(self.minion.dir.path().to_str().unwrap(), "@").trim().to_owned()
        };
        found.into_iter().map(line).collect()
    }

    fn append(&self, name: &str, text: &str) {
        let path = self.minion.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = File::options().create(true).append(true).open(path).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }
}

const NONE: [&str; 0] = [];

#[test]
fn a_wrong_entry_is_named_with_its_fault() {
    for (kind, options, fault) in [
        ("wtmp", "[]", "Skosh has no beacon 'wtmp' on this system. It has diskusage, inotify,"),
        ("memusage", "[]", "it needs the option 'percent'"),
        ("memusage", "[percent: most]", "percent: expected a number, not 'most'"),
        ("memusage", "[percent: 5, intervall: 3]", "it has no option 'intervall'"),
        ("memusage", "[percent: 5, interval: -1]", "'interval' must be a number of seconds"),
        ("memusage", "[7]", "its options: expected names with values, not '7'"),
        ("diskusage", "[interval: 5]", "it needs a mount point"),
        ("diskusage", "['(': 5%]", "'($' is not"),
        ("diskusage", "[/: 5%, intervall: 3]", "it has no option 'intervall'"),
        ("load", "[averages: {1m: 3}]", "1m: expected a list of two numbers"),
        ("load", "[averages: {2m: [0, 1]}]", "it has no option '2m'"),
        ("ps", "[processes: {sh: up}]", "sh: expected 'running' or 'stopped'"),
        ("service", "[services: {a: {onchange: true}}]", "it has no option 'onchange'"),
        ("log", "[file: log, tags: {}]", "not an absolute path"),
        ("inotify", "[files: {/a: {mask: [write]}}]", "mask: expected a name like 'modify'"),
    ] {
        let found = Entry::read(kind, &yaml::load(options).unwrap()).err().unwrap().to_string();
        assert!(found.contains(fault), "{options}: {found}");
    }
}

#[test]
fn figures_fire_at_their_limits_and_not_below() {
    let disks =
        Beacon::new("diskusage", "['/pro[c]': 0%, /sy: 0%, /: 101%]").poll(&["mount", "diskusage"]);
    assert!(!disks.is_empty() && disks.iter().all(|it| it == "/proc 0.0"), "{disks:?}");
    assert_eq!(Beacon::new("memusage", "[percent: 0%]").poll(&["memusage"]).len(), 1);
    assert_eq!(Beacon::new("memusage", "[percent: 101]").poll(&[]), NONE);
    let load = Beacon::new("load", "[averages: {5m: [9999, 9999]}]").poll(&["1m", "5m", "15m"]);
    assert_eq!(load.len(), 1);

    let own =
        skosh_os::processes::list().unwrap().into_iter().find(|it| it.pid == std::process::id());
    let own = own.unwrap().name;
    let found = |a, b| {
        Beacon::new("ps", &format!("[processes: {{{own}: {a}, no-such: {b}}}]")).try_poll().0
    };
    let both = [map! { &*own => "Running" }, map! { "no-such" => "Stopped" }];
    assert_eq!(found("running", "stopped"), both.map(|data| (String::new(), data)));
    assert_eq!(found("stopped", "running"), []);
}

#[test]
fn load_tells_each_poll_outside_its_range_or_only_each_crossing() {
    let told = |more: &str| {
        let options = yaml::load(&format!("[averages: {{1m: [1, 2]}}, {more}]")).unwrap();
        let mut limits = LoadLimits::read(&mut Options::of("", &options).unwrap()).unwrap();
        [3.0, 3.0, 2.0, 3.0, 0.5, 0.5].map(|load| u8::from(limits.are_passed_by([load, 9.0, 9.0])))
    };
    assert_eq!(told("onchangeonly: False"), [1, 1, 0, 1, 1, 1]);
    assert_eq!(told("onchangeonly: True"), [1, 0, 0, 1, 1, 0]);
    assert_eq!(told("onchangeonly: True, emitatstartup: False"), [0, 0, 0, 1, 1, 0]);
}

#[test]
fn a_service_is_told_always_or_at_a_change_that_lasts() {
    let told = |options: &str| {
        let beacon = Beacon::new("service", &format!("[services: {{a: {{{options}}}}}]"));
        let Probe::Services(mut services) = beacon.probe else { panic!() };
        let mut now = Instant::now();
        [1, 1, 0, 1, 0, 0, 0].map(|runs| {
            now += Duration::from_secs(1);
            u8::from(services[0].tells(runs == 1, now))
        })
    };
    assert_eq!(told(""), [1; 7]);
    assert_eq!(told("is_running_state: False"), [0, 0, 1, 0, 1, 1, 1]);
    assert_eq!(told("onchangeonly: True"), [1, 0, 1, 1, 1, 0, 0]);
    assert_eq!(told("onchangeonly: True, emitatstartup: False"), [0, 0, 1, 1, 1, 0, 0]);
    assert_eq!(told("onchangeonly: True, is_running_state: False"), [0, 0, 1, 0, 1, 0, 0]);
    assert_eq!(told("onchangeonly: True, delay: 2"), [0, 0, 0, 0, 0, 0, 1]);

    let mut beacon = Beacon::new("service", "[services: {no-such: {uncleanshutdown: '@'}}]");
    let status = map! { "running" => false, "uncleanshutdown" => true };
    let data = map! { "no-such" => status, "service_name" => "no-such" };
    assert_eq!(beacon.try_poll(), (vec![("no-such".into(), data)], None));
}

#[test]
fn a_log_is_followed_from_its_end_and_through_a_rotation() {
    let mut log = Beacon::new("log", "[file: '@/log', tags: {bad: {regex: 'E.R'}}]");
    log.append("log", "ERR old\n");
    assert_eq!(log.poll(&[]), NONE);
    log.append("log", "no ERR\nERR one\r\nERR t");
    assert_eq!(log.poll(&["raw", "match", "error"]), ["bad ERR one yes"]);
    log.append("log", "wo\n");
    assert_eq!(log.poll(&["raw"]), ["bad ERR two"]);
    fs::rename(log.minion.path("log"), log.minion.path("log.1")).unwrap();
    assert!(log.try_poll().1.unwrap().contains("No such file"));
    log.append("log", &format!("ERR new\n{}\n", "x".repeat(99)));
    assert_eq!(log.poll(&["raw"]), ["bad ERR new"]);
    fs::write(log.minion.path("log"), "ERR cut\n").unwrap();
    assert_eq!(log.poll(&["raw"]), ["bad ERR cut"]);

    log.append("log", &format!("{}\nERR next\n", "ERR ".repeat(MAX_READ / 4 + 1)));
    assert_eq!(log.try_poll().0[0].1.get("raw").unwrap().as_str().unwrap().len(), MAX_LINE);
    assert_eq!(log.poll(&["raw"]), ["bad ERR next"]);
}

#[test]
fn inotify_tells_changes_in_salts_words_and_watches_new_folders() {
    let options = "[files: {'@/w': {recurse: True, auto_add: True, \
                   exclude: ['@/w/no', '*.tmp', {'\\.swp$': {regex: True}}]}, '@/one': }]";
    let mut beacon = Beacon::new("inotify", options);
    let changes = |beacon: &mut Beacon| beacon.poll(&["path", "change"]);
    beacon.append("w/old/file", "");
    assert_eq!(changes(&mut beacon), NONE);
    for name in ["w/old/file", "w/not", "w/a.tmp", "w/a.swp", "w/new/inner", "one"] {
        beacon.append(name, "x");
    }
    let told = [
        "@/w/old @/w/old/file IN_MODIFY",
        "@/w @/w/new IN_CREATE|IN_ISDIR",
        "@/w/new @/w/new/inner IN_CREATE",
    ];
    assert_eq!(changes(&mut beacon), told);
    fs::remove_file(beacon.minion.path("w/new/inner")).unwrap();
    beacon.append("one", "x");
    assert_eq!(changes(&mut beacon), ["@/w/new @/w/new/inner IN_DELETE", "@/one @/one IN_MODIFY"]);

    fs::rename(beacon.minion.path("one"), beacon.minion.path("one.1")).unwrap();
    beacon.append("one", "x");
    assert_eq!(changes(&mut beacon), NONE);
    beacon.append("one.1", "x");
    beacon.append("one", "x");
    assert_eq!(changes(&mut beacon), ["@/one @/one IN_MODIFY"]);
}

#[test]
fn inotify_coalesces_if_asked_and_names_what_is_past_its_limit() {
    let mut beacon = Beacon::new(
        "inotify",
        "[coalesce: True, files: {'@/w': {mask: [modify], auto_add: True}}]",
    );
    beacon.append("w/a", "");
    beacon.poll(&[]);
    ["w/a", "w/b", "w/a"].into_iter().for_each(|name| beacon.append(name, "x"));
    assert_eq!(beacon.poll(&["path"]), ["@/w @/w/a", "@/w @/w/b"]);

    (1..MAX_WATCHES).for_each(|it| fs::create_dir(beacon.minion.path(&format!("w/{it}"))).unwrap());
    assert_eq!(beacon.poll(&[]), NONE);
    fs::create_dir(beacon.minion.path("w/last")).unwrap();
    assert!(beacon.try_poll().1.unwrap().ends_with("last is not watched: 4096 others are"));
}

#[test]
fn jobs_change_the_beacons_up_to_the_limit_and_save_them() {
    let minion = Minion::new("");
    let comment = |words: &[&str]| {
        minion.call(words).value.get("comment").unwrap().as_str().unwrap().to_owned()
    };
    assert!(comment(&["beacons.add", "memusage", "[percent: x]"]).contains("invalid, not adding"));
    let forecast = comment(&["beacons.add", "memusage", "[percent: 5]", "test=True"]);
    assert_eq!(forecast, "Beacon: memusage would be added.");
    assert_eq!(minion.text(&["beacons.list"]), "beacons: {}\n");
    assert!(
        comment(&["beacons.add", "memusage", "[percent: 5]"])
            .starts_with("Added beacon: memusage.")
    );
    let modified = minion.ok(&["beacons.modify", "memusage", "[percent: 6]"]);
    let diff = modified.get("changes").and_then(|it| it.get("diff")?.as_str()).unwrap();
    assert!(diff.ends_with("-percent:5\n+percent:6\n"), "{diff}");
    comment(&["beacons.disable_beacon", "memusage"]);
    comment(&["beacons.save"]);
    let saved = fs::read_to_string(minion.path("minion.d/beacons.conf")).unwrap();
    assert_eq!(saved, "beacons:\n  memusage:\n  - percent: 6\n  - enabled: false\n");

    let add = |it: usize| {
        comment(&["beacons.add", &format!("b{it}"), "[beacon_module: memusage, percent: 5]"])
    };
    assert!((1..MAX_BEACONS).all(|it| add(it).starts_with("Added")));
    assert!(add(0).ends_with("at most 64 beacons"));
    let pillar =
        skosh_api::policy::PillarPolicy::of(&map! { "beacons" => map! { "more" => Vec::new() } });
    assert_eq!(super::in_effect(&minion.shared.settings(), &pillar.unwrap()).len(), MAX_BEACONS);
    comment(&["beacons.disable"]);
    assert_eq!(super::in_effect(&minion.shared.settings(), &Default::default()), []);
    comment(&["beacons.reset"]);
    assert_eq!(minion.ok(&["beacons.list", "False"]), map! {});
}

#[test]
fn an_interval_may_have_a_unit() {
    let options = skosh_data::yaml::load("[percent: 5, interval: 10m]").unwrap();
    assert_eq!(super::entry::Entry::read("memusage", &options).unwrap().interval.as_secs(), 600);
}
