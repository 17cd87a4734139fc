use std::sync::atomic::{AtomicUsize, Ordering};

use skosh_data::{map, output::python_str};
use skosh_os::Interface;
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
    let [_resolver, local @ ..] = &SOURCES;
    let grains = block_on(gather_from(local, PATIENCE, "till7", &settings("").1));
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
    let grains = block_on(gather_from(&[&BROKEN, &NAMED], PATIENCE, "till7", &settings("").1));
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
        let grains =
            block_on(gather_from(&[&HUNG], Duration::from_millis(1), "a", &settings("").1));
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
        let grains = block_on(gather_from(&[&COUNTER], PATIENCE, "a", &settings("").1));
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

fn interface(name: &str, addresses: &[&str]) -> Interface {
    let addresses = addresses.iter().map(|address| (address.parse().unwrap(), 8)).collect();
    Interface { name: name.into(), is_up: true, hardware: vec![2, 0, 0, 0, 0, 0xab], addresses }
}

#[test]
fn addresses_are_sorted_by_number_without_repeats_and_listed_by_interface() {
    let interfaces = [
        interface("a", &["fe80::1", "127.0.0.10"]),
        interface("b", &["127.0.0.9", "::1", "127.0.0.10"]),
    ];
    let mut grains = Map::new();
    network::insert_interfaces(&mut grains, &interfaces);
    let shown = |name| python_str(grains.get(name).unwrap());
    assert_eq!(shown("ipv4"), "['127.0.0.9', '127.0.0.10']");
    assert_eq!(shown("ipv6"), "['::1', 'fe80::1']");
    assert_eq!(shown("ip6_interfaces"), "{'a': ['fe80::1'], 'b': ['::1']}");
    assert!(shown("ip_interfaces").starts_with("{'a': ['127.0.0.10', 'fe80::1'], "));
    assert!(shown("hwaddr_interfaces").starts_with("{'a': '02:00:00:00:00:ab', "));
}

#[test]
fn a_thousand_interfaces_cost_only_the_grains_that_list_them() {
    static MANY: Source = Source::new("ipv4", |grains| {
        let all: Vec<_> =
            (0..1000).map(|n| interface(&format!("veth{n:07}"), &["fe80::1"])).collect();
        network::insert_interfaces(grains, &all);
        Ok(())
    });
    let grains = block_on(gather_from(&[&MANY], PATIENCE, "a", &settings("").1));
    assert_eq!(grains.get("ip_interfaces"), None);
    assert_eq!(grains.get("ipv6"), Some(&vec!["fe80::1".into()].into()));
    assert!(grains.get("skosh_errors").unwrap().get("ip_interfaces").is_some());
}

#[test]
fn an_id_has_the_number_and_skosh_the_version_that_salt_gives() {
    let grains = block_on(gather_from(&[], PATIENCE, "a", &settings("").1));
    let shown = ["server_id", "saltversion", "saltversioninfo"].map(|it| grains.get(it).unwrap());
    assert_eq!(shown.map(python_str), ["804145339", "3008.6", "[3008, 6]"]);
}

#[cfg(unix)]
mod site {
    use std::{fs, os::unix::fs::PermissionsExt};

    use super::{programs::*, *};

    fn run(deadline: Duration, scripts: &[(&str, &str)]) -> (Value, String) {
        let (folder, mut grains) = (tempfile::tempdir().unwrap(), Map::new());
        for (name, script) in scripts {
            // The shell writes it, since a file that this process has had open may still be busy.
            let mut write = std::process::Command::new("sh");
            let path = folder.path().join(name);
            write.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#]).arg(&path).arg(script);
            assert!(write.status().unwrap().success());
            let mode = if name.ends_with(".json") { 0o644 } else { 0o755 };
            fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        }
        let problems = run_all(folder.path(), deadline, &mut grains).err();
        (grains.into(), problems.map(|it| it.to_string()).unwrap_or_default())
    }

    #[test]
    fn programs_give_grains_in_the_order_of_their_names() {
        let scripts = [
            ("20-lane", r#"printf '\357\273\277{"lane": 2}\r\n'"#),
            ("10-role", r#"echo '{"lane": 1, "roles": ["till"]}'; echo noise >&2"#),
            ("30-none", "true"),
            ("20-lane~", r#"echo '{"lane": 3}'"#),
            (".hidden", "exit 1"),
        ];
        let expected = map! { "lane" => 2, "roles" => vec!["till".into()] };
        assert_eq!(run(PATIENCE, &scripts), (expected, String::new()));
    }

    #[test]
    fn a_failing_program_is_named_and_costs_only_its_own_grains() {
        let scripts = [
            ("a", r#"echo '{"a": 1}'; echo no reader >&2; exit 3"#),
            ("b", "echo '[1]'"),
            ("c", r#"echo '{"c": 1}'"#),
            ("d.json", ""),
        ];
        let (grains, problems) = run(PATIENCE, &scripts);
        assert_eq!(grains, map! { "c" => 1 });
        let expected = "a failed with code 3: 'no reader'; b printed '[1]', which is not a JSON \
                        map; d.json did not run";
        assert!(problems.starts_with(expected), "{problems}");
        let hung = run(Duration::from_millis(10), &[("slow", "sleep 600")]);
        assert_eq!(hung.1, "slow took more than 10ms");
    }

    #[test]
    fn the_programs_and_their_output_are_bounded() {
        let spaces = |count: usize| format!("printf '%{count}s' '{{}}'");
        let half = spaces(MAX_PRINTED / 2);
        assert_eq!(run(PATIENCE, &[("a", &half), ("b", &half)]).1, "");
        let over = run(PATIENCE, &[("a", &half), ("b", &spaces(MAX_PRINTED / 2 + 1))]);
        assert!(over.1.starts_with("b passed the"), "{}", over.1);

        let names: Vec<_> = (0..=MAX_PROGRAMS).map(|it| it.to_string()).collect();
        let scripts: Vec<_> = names.iter().map(|name| (&name[..], "true")).collect();
        assert_eq!(run(PATIENCE, &scripts[1..]).1, "");
        assert_eq!(run(PATIENCE, &scripts).1, "it has more than 32 programs");
    }
}
