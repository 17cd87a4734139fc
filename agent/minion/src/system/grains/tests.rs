use std::sync::atomic::{AtomicUsize, Ordering};

use skosh_data::map;
use smol::block_on;

use super::*;
use crate::testing::{PATIENCE, eventually, settings};

static NAMED: Source = Source::new("fqdn", |grains| {
    insert_names(grains, "till7.shop.example");
    Ok(())
});

fn hang(_: &mut Map) -> io::Result<()> {
    loop {
        std::thread::park();
    }
}

#[test]
fn the_system_tells_its_grains() {
    let [local @ .., _resolver] = &SOURCES;
    let grains = block_on(gather_from(local, PATIENCE, "till7", &Map::new()));
    assert_eq!(grains.get("skosh_errors"), None);
    let names = "id os os_family osfullname osarch kernel kernelrelease cpuarch host nodename fqdn \
        skoshversion";
    for name in names.split(' ') {
        assert!(grains.get(name).and_then(Value::as_str).is_some_and(|t| !t.is_empty()), "{name}");
    }
    for name in ["num_cpus", "mem_total"] {
        assert!(grains.get(name).and_then(Value::as_int) > Some(0), "{name}");
    }
    assert!(grains.get("ipv4").and_then(Value::as_list).unwrap().contains(&"127.0.0.1".into()));
}

#[test]
fn static_grains_stand_on_top_of_all_but_the_id() {
    let (_dir, settings) = settings("grains: {os: Till, id: other, roles: [a]}");
    let grains = block_on(gather_quick("till7", &settings));
    assert_eq!(grains.get("os"), Some(&"Till".into()));
    assert_eq!(grains.get("roles"), Some(&vec!["a".into()].into()));
    assert_eq!(grains.get("id"), Some(&"till7".into()));
    assert_eq!(grains.get("fqdn"), Some(&skosh_os::host_name().into()));
}

#[test]
fn a_failing_source_is_named_and_costs_only_its_own_grains() {
    static BROKEN: Source = Source::new("os", |grains| {
        grains.insert("os", "Linux");
        Err(io::Error::other("no release file"))
    });
    let grains = block_on(gather_from(&[&BROKEN, &NAMED], PATIENCE, "till7", &Map::new()));
    assert_eq!(grains.get("skosh_errors"), Some(&map! { "os" => "no release file" }));
    assert_eq!(grains.get("os"), Some(&"Linux".into()));
    assert_eq!(grains.get("host"), Some(&"till7".into()));
    assert_eq!(grains.get("domain"), Some(&"shop.example".into()));
}

#[test]
fn a_hung_source_is_named_and_keeps_one_thread_however_often_it_is_asked() {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    static HUNG: Source = Source::new("fqdn", |grains| {
        THREADS.fetch_add(1, Ordering::Relaxed);
        hang(grains)
    });
    for _ in 0..50 {
        let grains = block_on(gather_from(&[&HUNG], Duration::from_millis(1), "a", &Map::new()));
        assert_eq!(grains.get("skosh_errors"), Some(&map! { "fqdn" => "no answer in time" }));
        assert_eq!(grains.get("fqdn"), Some(&skosh_os::host_name().into()));
        eventually(|| THREADS.load(Ordering::Relaxed) > 0);
    }
    assert_eq!(THREADS.load(Ordering::Relaxed), 1);
}

#[test]
fn a_source_that_has_answered_is_asked_afresh() {
    static ASKED: AtomicUsize = AtomicUsize::new(0);
    static COUNTER: Source = Source::new("count", |grains| {
        grains.insert("count", ASKED.fetch_add(1, Ordering::Relaxed) as i64);
        Ok(())
    });
    for count in 0..3 {
        let grains = block_on(gather_from(&[&COUNTER], PATIENCE, "a", &Map::new()));
        assert_eq!(grains.get("count"), Some(&count.into()));
    }
}

#[test]
fn the_default_id_is_the_full_name_if_there_is_a_good_one_in_time() {
    static HUNG: Source = Source::new("fqdn", hang);
    static LOOPBACK: Source = Source::new("fqdn", |grains| {
        insert_names(grains, "localhost.localdomain");
        Ok(())
    });
    assert_eq!(block_on(id_from(&NAMED, PATIENCE)), "till7.shop.example");
    assert_eq!(block_on(id_from(&LOOPBACK, PATIENCE)), skosh_os::host_name());
    assert_eq!(block_on(id_from(&HUNG, Duration::from_millis(1))), skosh_os::host_name());
}

#[test]
fn addresses_are_sorted_by_number_without_repeats() {
    let found = ["127.0.0.10", "fe80::1", "127.0.0.9", "::1", "127.0.0.10"];
    let mut grains = Map::new();
    insert_addresses(&mut grains, found.map(|address| address.parse().unwrap()).into());
    let list = |addresses: [&str; 2]| addresses.into_iter().collect::<Value>();
    let (ipv4, ipv6) = (list(["127.0.0.9", "127.0.0.10"]), list(["::1", "fe80::1"]));
    assert_eq!(Value::Map(grains), map! { "ipv4" => ipv4, "ipv6" => ipv6 });
}
